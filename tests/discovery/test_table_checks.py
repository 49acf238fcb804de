"""Notices about tables that would mislead a learner."""

import numpy as np
import pandas as pd
import pytest

from tests.assertions import has_notice
from tests.discovery.simulation import get_skeleton, simulate_frame
from workbench.discovery.learning import learn
from workbench.discovery.registry import LEARNERS


@pytest.mark.parametrize("method", LEARNERS)
def test_columns_never_observed_together_are_not_adjacent(method):
    for seed in range(5):
        frame = simulate_frame("a>b a>c b>c b>d c>d", row_count=600, seed=seed)
        frame.loc[:299, "b"] = frame.loc[300:, "c"] = np.nan
        result = learn(frame, method, seed=seed)
        assert frozenset("bc") not in get_skeleton(result.graph.edges)
        assert has_notice(result.notices, "untestable_pairs", columns=("b", "c"))


@pytest.mark.parametrize(
    ("kind", "copy_count", "expected"), [("mixed", 2, True), ("mixed", 1, False), ("categories", 1, False)]
)
def test_duplicate_rows_are_reported_unless_chance_explains_them(kind, copy_count, expected):
    frame = pd.concat([simulate_frame("a>b b>c", kind, 300)] * copy_count, ignore_index=True)
    assert has_notice(learn(frame).notices, "duplicate_rows") == expected


def test_exact_sum_is_reported_with_its_columns():
    frame = simulate_frame("a>b b>c d", row_count=300)
    assert not has_notice(learn(frame).notices, "exact_sum")
    notices = learn(frame.assign(total=frame.a + frame.d)).notices
    assert has_notice(notices, "exact_sum", columns=("a", "d", "total"))

"""Checks of a reviewed graph against the data: tests of its implied conditional independences, and BIC changes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.caching import memoize
from workbench.graph.causal_graph import Pair, make_pair
from workbench.graph.districts import find_conditioning_sets, sort_topologically
from workbench.progress import track_progress
from workbench.review.reviewed_graph import ReviewedGraph
from workbench.stats.nonlinear_tests import run_nonlinear_tests
from workbench.stats.preparation import PreparedTable
from workbench.stats.significance import SIGNIFICANCE_LEVEL, compute_holm_threshold


class ImpliedIndependenceTest(NamedTuple):
    """The result of testing whether `a` and `b` are independent given `conditioning_set`."""

    a: str
    b: str
    conditioning_set: tuple[str, ...]
    p_value: float  # NaN if not testable
    bic_gain: float  # from adding an edge between `a` and `b`


@dataclass(frozen=True)
class GraphCheck:
    tested_count: int
    untestable_count: int
    violations: tuple[ImpliedIndependenceTest, ...]  # rejected after Holm's correction, by descending BIC gain


@memoize(maxsize=4096)
def run_candidate_tests(
    prepared_data: PreparedTable, name: str, conditioning_set: tuple[str, ...], candidates: tuple[str, ...]
) -> tuple[ImpliedIndependenceTest, ...]:
    """Test whether each of `candidates` is independent of the variable `name` given `conditioning_set`."""
    if not candidates:
        return ()
    prepared_data, given = prepared_data.select_mechanism(name, conditioning_set)
    get_index = prepared_data.get_column_index
    conditioning_indices = list(map(get_index, given))
    test_indices = np.array([[*conditioning_indices, get_index(other), get_index(name)] for other in candidates])
    statistics, df, row_counts, p_values = run_nonlinear_tests(prepared_data, test_indices)
    gains = (statistics - df * np.log(np.maximum(row_counts, 1))) / 2
    return tuple(
        ImpliedIndependenceTest(candidate, name, conditioning_set, p_value, gain)
        for candidate, p_value, gain in zip(candidates, p_values.tolist(), gains.tolist(), strict=True)
    )


def _is_lagged_variable(reviewed_graph: ReviewedGraph, name: str) -> bool:
    """Return whether `name` is lagged. Such variables lack some of their parents, so they are not tested."""
    return reviewed_graph.pdag.time_axis.get_lag(name) > 0


def check_graph(prepared_data: PreparedTable, reviewed_graph: ReviewedGraph) -> GraphCheck:
    """Test the ordered local Markov property of `reviewed_graph` on `prepared_data`.

    Each variable is tested against each topological predecessor outside its conditioning set.
    """
    order = sort_topologically(reviewed_graph.extension)
    conditioning_sets = find_conditioning_sets(reviewed_graph.extension)
    tests: list[ImpliedIndependenceTest] = []
    for index, name in enumerate(track_progress(order, "Testing the graph")):
        if not _is_lagged_variable(reviewed_graph, name):
            candidates = tuple(sorted(set(order[:index]) - set(conditioning_sets[name])))
            tests += run_candidate_tests(prepared_data, name, conditioning_sets[name], candidates)
    testable = [test for test in tests if not math.isnan(test.p_value)]
    threshold = compute_holm_threshold(test.p_value for test in testable)
    violations = sorted((test for test in testable if test.p_value < threshold), key=lambda test: -test.bic_gain)
    return GraphCheck(len(testable), len(tests) - len(testable), tuple(violations))


def compute_bic_change(prepared_data: PreparedTable, before: ReviewedGraph, after: ReviewedGraph) -> float:
    """Return the BIC of `after` minus that of `before`; positive if the data favour `after`.

    Each family's score is the sum of the gains from adding its parents one at a time.
    """

    def score_family(name: str, conditioning_set: tuple[str, ...]) -> float:
        return sum(
            run_candidate_tests(prepared_data, name, conditioning_set[:k], (conditioning_set[k],))[0].bic_gain
            for k in range(len(conditioning_set))
        )

    old_sets, new_sets = find_conditioning_sets(before.extension), find_conditioning_sets(after.extension)
    changed = (name for name in new_sets if new_sets[name] != old_sets[name] and not _is_lagged_variable(after, name))
    return sum(score_family(name, new_sets[name]) - score_family(name, old_sets[name]) for name in changed)


def find_new_violations(
    prepared_data: PreparedTable, before: ReviewedGraph, after: ReviewedGraph, reviewed_pairs: Collection[Pair]
) -> list[ImpliedIndependenceTest]:
    """Return the independences near `reviewed_pairs` that the data reject in `after` but not in `before`.

    The tests are Bonferroni-corrected, and sorted by descending BIC gain.
    """
    old, new = (
        (sort_topologically(graph.extension), find_conditioning_sets(graph.extension)) for graph in (before, after)
    )
    endpoints = {name for pair in reviewed_pairs for name in pair if name in after.pdag.nodes}
    neighbourhood = endpoints.union(*(before.pdag.neighbors[name] | after.pdag.neighbors[name] for name in endpoints))

    def find_violation(pair: Pair, order: Sequence[str], conditioning_sets: dict) -> ImpliedIndependenceTest | None:
        predecessor, successor = sorted(pair, key=order.index)
        if predecessor in conditioning_sets[successor] or _is_lagged_variable(after, successor):
            return None
        test = run_candidate_tests(prepared_data, successor, conditioning_sets[successor], (predecessor,))[0]
        return test if test.p_value * len(endpoints) * len(neighbourhood) < SIGNIFICANCE_LEVEL else None

    pairs = sorted({make_pair(a, b) for a in endpoints for b in neighbourhood if a != b})
    violations = (test for pair in pairs if (test := find_violation(pair, *new)) and not find_violation(pair, *old))
    return sorted(violations, key=lambda test: -test.bic_gain)

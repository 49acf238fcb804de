"""The interface and the registry of the conditional independence tests that constraint-based learners use."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Protocol

import numpy as np

from workbench.discovery.task import DiscoveryTask
from workbench.kernels.columns import EncodedColumns, allocate_scratch
from workbench.stats.independence import IndependenceResults, run_independence_tests


class IndependenceTest(Protocol):
    @property
    def cost(self) -> int:
        """The approximate time of one test, in rows of a pooled test."""

    def run_tests(self, tests: np.ndarray) -> IndependenceResults:
        """Run one test for each row of `tests`: the column indices of the conditioning set, then of the pair."""


class _PooledTest:
    def __init__(self, task: DiscoveryTask, columns: EncodedColumns) -> None:
        self.columns, self.scratch, self.cost = columns, allocate_scratch(columns), columns.codes.shape[1]

    def run_tests(self, tests: np.ndarray) -> IndependenceResults:
        return run_independence_tests(self.columns, tests, self.scratch)


# By priority. A factory returns None if its test does not apply to the task.
INDEPENDENCE_TESTS: dict[str, Callable[[DiscoveryTask, EncodedColumns], IndependenceTest | None]] = {
    "within clusters": lambda task, _: task.within_clusters,
    "pooled": _PooledTest,
}


def create_independence_test(task: DiscoveryTask, columns: EncodedColumns) -> IndependenceTest:
    return next(filter(None, (create_test(task, columns) for create_test in INDEPENDENCE_TESTS.values())))


def run_named_tests(
    run_tests: Callable[[np.ndarray], IndependenceResults], indices: Mapping[str, int], tests: Sequence[Sequence[str]]
) -> np.ndarray:
    """Return the p-value of each of `tests`, which list the names of the conditioning set and then of the pair."""
    p_values, lengths = np.empty(len(tests)), np.fromiter(map(len, tests), int)
    members = np.fromiter(map(indices.__getitem__, chain.from_iterable(tests)), np.int64)
    for length in set(lengths.tolist()):
        is_selected = lengths == length
        p_values[is_selected] = run_tests(members[np.repeat(is_selected, lengths)].reshape(-1, length)).p_value
    return p_values

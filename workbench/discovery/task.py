"""The input and output types that all structure learners share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from workbench.data.sampling_design import SamplingDesign
from workbench.data.timeseries.time_axis import TimeAxis
from workbench.discovery.clustered_data import WithinClusterTest
from workbench.discovery.learner import Learner
from workbench.discovery.time_series import TimeSeriesFeatures, prune_by_wald_test
from workbench.graph.causal_graph import CausalGraph
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.messages import Notice
from workbench.stats.preparation import EncodedCells


class EdgeConstraints(NamedTuple):
    """Background knowledge as Boolean matrices, indexed [cause, effect]."""

    allowed: np.ndarray
    forced: np.ndarray  # symmetric for a pair that must be adjacent in either direction

    @classmethod
    def from_knowledge(cls, knowledge: Knowledge, names: Sequence[str]) -> EdgeConstraints:
        allowed = knowledge.build_allowed_matrix(names)
        required_adjacency = build_adjacency_matrix([*knowledge.required, *knowledge.linked], names)
        return cls(allowed, (required_adjacency | required_adjacency.T) & allowed)

    @property
    def required(self) -> np.ndarray:
        """The forced edges whose direction is fixed."""
        return self.forced & ~self.forced.T

    @property
    def can_have_parents(self) -> np.ndarray:
        """For each column, whether any edge may point to it."""
        return self.allowed.sum(axis=0) > 0


@dataclass(frozen=True, eq=False)
class DiscoveryTask:
    """The input of a structure learner. `cells` and `constraints` are in the order of `names`."""

    names: tuple[str, ...]
    cells: EncodedCells
    knowledge: Knowledge
    constraints: EdgeConstraints
    design: SamplingDesign
    learner: Learner
    settings: Mapping[str, Any]
    initial_edges: tuple[DirectedEdge, ...] = ()
    thread_count: int = 1
    is_draft: bool = False  # a cheaper search suffices: for a bootstrap replicate or for imputation
    within_clusters: WithinClusterTest | None = None  # if set, the numeric columns of `cells` are centered by cluster
    series: TimeSeriesFeatures | None = None  # for lagged variables; only edges into the current step are learned
    original_levels: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # as in PreparedTable
    # For each column that is the indicator of an environment: the variables that were set in it.
    environment_targets: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def time_axis(self) -> TimeAxis:
        return self.series.time_axis if self.series else TimeAxis()

    @property
    def is_high_dimensional(self) -> bool:
        """Whether there are fewer than five rows per column, where standard penalties admit spurious edges."""
        column_count, row_count = self.cells.codes.shape
        return row_count < 5 * column_count

    def find_intervened_rows(self, codes: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
        """Return a mask of the rows of `codes` in which a column was set, keyed by the columns that share it."""
        columns_by_indicators: dict[tuple[int, ...], list[int]] = {}
        for name in sorted(frozenset[str]().union(*self.environment_targets.values())):
            indicators = (indicator for indicator, targets in self.environment_targets.items() if name in targets)
            columns_by_indicators.setdefault(tuple(map(self.names.index, indicators)), []).append(
                self.names.index(name)
            )
        return {tuple(names): codes[list(rows)].any(axis=0) for rows, names in columns_by_indicators.items()}

    def prune_time_series_edges(self, dag: np.ndarray) -> np.ndarray:
        """Return `dag`, indexed [parent, child], without the time series edges that fail the robust Wald test."""
        if self.series is None:
            return dag
        return prune_by_wald_test(self.series, self.names, self.cells, dag, self.constraints.forced, self.settings)


@dataclass(frozen=True, eq=False)
class LearnerOutput:
    """The output of a structure learner: a partially directed graph, and one DAG extension of it."""

    pdag: CausalGraph
    dag: frozenset[DirectedEdge]
    coefficients: Mapping[DirectedEdge, float] | None = None
    notices: tuple[Notice, ...] = ()
    is_model_confirmed: bool = False  # whether the data passed checks of the learner's model
    leanings: frozenset[DirectedEdge] = frozenset()  # undirected edges for which the data favor this direction
    environment_targets: Mapping[str, frozenset[str]] = field(default_factory=dict)  # the task's, and those found


def build_adjacency_matrix(edges: Sequence[DirectedEdge], names: Sequence[str]) -> np.ndarray:
    index_by_name = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)), bool)
    for source, target in edges:
        matrix[index_by_name[source], index_by_name[target]] = True
    return matrix


def extract_directed_edges(matrix: np.ndarray, names: Sequence[str]) -> frozenset[DirectedEdge]:
    return frozenset((names[source], names[target]) for source, target in np.argwhere(matrix).tolist())

"""Within-cluster tests of the edges of a DAG."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from workbench.graph.causal_graph import build_parent_map
from workbench.graph.knowledge import DirectedEdge
from workbench.progress import track_progress
from workbench.relational.grouped.comparison import is_pooled_outside_interval
from workbench.stats.significance import compute_holm_threshold
from workbench.stats.within_cluster import WithinClusterResult, run_within_cluster_test, to_variable_array

WithinClusterStatus = Literal["holds", "changes size", "changes sign", "vanishes", "is unclear", "is not testable"]
SUSPECT_STATUSES = ("changes size", "changes sign", "vanishes")
_MIN_RELATIVE_CHANGE = 1 / 3


@dataclass(frozen=True)
class WithinClusterEdgeResult:
    """The pooled and within-cluster tests of one edge, and the status that their comparison gives."""

    pooled: WithinClusterResult
    within: WithinClusterResult
    within_cluster_status: WithinClusterStatus


def check_edges_within_clusters(
    frame: pd.DataFrame, dag: Collection[DirectedEdge], clusters: np.ndarray
) -> dict[DirectedEdge, WithinClusterEdgeResult]:
    """Test each edge of `dag` given its target's other parents, both pooled and within `clusters`.

    The within-cluster p-values get Holm's correction over all edges.
    """
    parents, tests = build_parent_map(frame, dag), {}
    for source, target in track_progress(sorted(dag), "Testing each edge within groups"):
        names = (source, target, *sorted({*parents[target]} - {source}))
        x, y, *covariates = (to_variable_array(frame[name]) for name in names)
        pooled = run_within_cluster_test(x, y, covariates, np.minimum(clusters, 0), False)
        tests[source, target] = pooled, run_within_cluster_test(x, y, covariates, clusters)
    threshold = compute_holm_threshold(within.p_value for _, within in tests.values() if within.p_value is not None)

    def classify_edge(pooled: WithinClusterResult, within: WithinClusterResult) -> WithinClusterStatus:
        if within.p_value is None:
            return "is not testable"
        is_large_change = abs(within.correlation - pooled.correlation) > _MIN_RELATIVE_CHANGE * abs(pooled.correlation)
        differs = is_pooled_outside_interval(pooled, within) and is_large_change
        if within.p_value >= threshold:
            return "vanishes" if differs and abs(within.correlation) < abs(pooled.correlation) else "is unclear"
        return "changes sign" if within.correlation * pooled.correlation < 0 else "changes size" if differs else "holds"

    return {edge: WithinClusterEdgeResult(*results, classify_edge(*results)) for edge, results in tests.items()}

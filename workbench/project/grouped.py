"""Cached results that depend on a project's group (cluster) column."""

import numpy as np

from workbench.caching import memoize
from workbench.graph.knowledge import DirectedEdge
from workbench.project import results
from workbench.project.state import DatasetSource, ProjectState
from workbench.relational.grouped.edges import WithinClusterEdgeResult, check_edges_within_clusters
from workbench.stats.clusters import encode_clusters


@memoize(maxsize=3)
def get_cluster_codes(source: DatasetSource, group_column: str) -> np.ndarray:
    return encode_clusters(results.get_dataset(source).filtered_frame[group_column])


def get_within_cluster_edges(project: ProjectState) -> dict[DirectedEdge, WithinClusterEdgeResult]:
    """Return the within-cluster status of each edge of the reviewed DAG; empty without a group column."""
    if not (group_column := project.question.group):
        return {}
    return _compute_within_cluster_edges(project.source, group_column, results.get_reviewed_graph(project).dag)


@memoize(maxsize=4)
def _compute_within_cluster_edges(
    source: DatasetSource, group_column: str, dag: frozenset[DirectedEdge]
) -> dict[DirectedEdge, WithinClusterEdgeResult]:
    return check_edges_within_clusters(results.get_dataset(source).frame, dag, get_cluster_codes(source, group_column))

"""File exports of a project's graph, model and table."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from workbench.caching import memoize
from workbench.data.readers.documents import ExportedFile
from workbench.exchange.edge_list import build_reviewed_edge_table, serialize_graph_json
from workbench.exchange.graphs import graph_file
from workbench.exchange.pictures import PICTURE_FORMATS, picture_file
from workbench.messages import pluralize
from workbench.project import results
from workbench.project.permissions import require_permission
from workbench.project.state import ProjectState
from workbench.project.storage.tables import load_cells, serialize_cells
from workbench.review.ranking import RankedEdge
from workbench.review.statuses import ReviewStatus


def sanitize_file_stem(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-") or "graph"


def summarize_graph(ranked_edges: Sequence[RankedEdge]) -> str:
    edges = [ranked_edge.edge for ranked_edge in ranked_edges if ranked_edge.edge.is_direct]
    accepted_count = sum(edge.status in (ReviewStatus.CONFIRMED, ReviewStatus.ADDED) for edge in edges)
    undirected_count = sum(edge.settled_by is None for edge in edges)
    return (
        f"The graph has {pluralize(len(edges), 'edge')}: {accepted_count} confirmed or added by a reviewer, "
        f"and {undirected_count} with an unsettled direction."
    )


@memoize(maxsize=4)
def export_graph(project: ProjectState, format: str) -> ExportedFile:
    """Export the reviewed graph in `format`, a key of OUTPUT_FORMATS. Images use labels, other formats column names."""
    graph = results.get_reviewed_graph(project).graph
    edges = build_reviewed_edge_table(results.get_ranked_edges(project), results.get_reviewed_graph(project).pdag)
    if format in PICTURE_FORMATS:
        labels, positions, outcome = project.labels, results.get_node_positions(project), project.question.outcome
        return picture_file(
            graph, format, edges, title=project.name, labels=labels, positions=positions, outcome=outcome
        )
    if format != "json":
        return graph_file(graph, format, edges)
    document = serialize_graph_json(
        edges,
        {name: project.column_metadata[name] for name in results.get_reviewed_graph(project).pdag.nodes},
        project.log,
        name=project.name,
        data={"file": project.file_name, "sha256": project.source.sha256},
        overrides=[asdict(entry) for entry in project.override_log],
        **{"possible_colliders": [], **graph.graph},
    )
    return ExportedFile(document)


@memoize(maxsize=2)
def export_model(project: ProjectState, format: str) -> ExportedFile:
    from workbench.model.formats import model_file  # deferred: it imports numba

    return model_file(results.get_model(project), format)


def export_table(path: Path) -> ExportedFile:
    """Export the untyped text cells of the project at `path` as a Parquet file."""
    require_permission(path)
    return ExportedFile(serialize_cells(load_cells(path)))

"""Storing graphs as runs of a project."""

import sqlite3
from collections.abc import Iterable, Mapping

from workbench.data.experiments import Experiments
from workbench.discovery.bootstrap import EdgeStability
from workbench.exchange.graph_builder import ImportedGraph
from workbench.graph.causal_graph import make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import Notice
from workbench.project.state import IMPORTED_METHOD, LearningRequest, ProjectState
from workbench.project.storage.database import get_timestamp, write_transaction
from workbench.project.storage.records import RequestSchema, serialize_run_result, serialize_stability
from workbench.review.reviewed_graph import LearnedGraph


def add_run(
    project: ProjectState,
    request: LearningRequest,
    learned_graph: LearnedGraph,
    coefficients: Mapping[DirectedEdge, float],
    notices: Iterable[Notice] = (),
    experiments: Experiments | None = None,
) -> int:
    """Store a run and return its id.

    `project` is the state at the start of the run, so a concurrent change makes the run stale.
    """
    with write_transaction(project.path) as connection:
        return insert_run(connection, project, request, learned_graph, coefficients, notices, experiments)


def insert_run(
    connection: sqlite3.Connection,
    project: ProjectState,
    request: LearningRequest,
    learned_graph: LearnedGraph,
    coefficients: Mapping[DirectedEdge, float],
    notices: Iterable[Notice],
    experiments: Experiments | None = None,
) -> int:
    result_json = serialize_run_result(learned_graph, coefficients, notices, experiments, project.column_ids)
    row = [get_timestamp(), RequestSchema.encode_json(request), project.input_fingerprint, result_json]
    [(run_id,)] = connection.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, NULL) RETURNING id", row)
    return run_id


def set_run_stability(project: ProjectState, run_id: int, stability: EdgeStability) -> None:
    stability_json = serialize_stability(stability, project.column_ids)
    with write_transaction(project.path) as connection:
        connection.execute("UPDATE runs SET stability = ? WHERE id = ?", [stability_json, run_id])


def build_imported_run(file_name: str, graph: ImportedGraph) -> tuple[LearningRequest, LearnedGraph]:
    weights = {edge: abs(graph.weights.get(make_pair(*edge), 0.0)) for edge in sorted(graph.dag)}
    request = LearningRequest(IMPORTED_METHOD, {"file": file_name}, bootstrap=0)
    return request, LearnedGraph(graph.pattern, weights, is_imported=True)

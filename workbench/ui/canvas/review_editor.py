"""Server side of the review editor: the payload sent to the browser, and the handling of its events."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from workbench.graph.causal_graph import Pair, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import substitute_labels
from workbench.project import results
from workbench.project.facade import Project
from workbench.project.queue import ReviewQueue, compare_last_two_runs
from workbench.project.state import ProjectState
from workbench.relational.grouped.edges import SUSPECT_STATUSES, WithinClusterEdgeResult
from workbench.review.decision_log import Verdict, find_disputes
from workbench.review.statuses import ReviewStatus
from workbench.ui.canvas.component import Payload, build_node_payload
from workbench.ui.canvas.events import mount_review_editor, read_selected_edge_id

_COMPONENT_KEY = "review_editor"


def get_editor_selection(project: ProjectState) -> tuple[str, Pair | None]:
    """Return the sort order of the edge list and the selected pair, as last reported by the browser."""
    selected_ids = read_selected_edge_id(_COMPONENT_KEY).split("-")
    endpoints = [name for name, column_id in project.column_ids.items() if str(column_id) in selected_ids]
    return st.session_state.get("order", "weight"), make_pair(*endpoints) if len(endpoints) == 2 else None


def render_review_editor(
    project: ProjectState,
    order: str,
    queue: ReviewQueue,
    within_cluster_results: Mapping[DirectedEdge, WithinClusterEdgeResult],
) -> None:
    mount_review_editor(
        _COMPONENT_KEY,
        build_editor_payload(project, queue, within_cluster_results)
        | {"order": order, "requestedEdge": st.session_state.get("requested_edge")},
        project.log,
        lambda event: apply_editor_event(Project(project.path), event),
        project.labels,
    )


def build_editor_payload(
    project: ProjectState, queue: ReviewQueue, within_cluster_results: Mapping[DirectedEdge, WithinClusterEdgeResult]
) -> Payload:
    coefficients, ids = results.get_current_run(project).coefficients, project.column_ids
    disputed, new_pairs = find_disputes(project.log), compare_last_two_runs(project)[0]
    learned_graph, pdag, edges = results.get_learned_graph(project), results.get_reviewed_graph(project).pdag, []
    for ranked in queue.edges:
        edge = ranked.edge
        endpoints, pair = (edge.source, edge.target), make_pair(edge.source, edge.target)
        payload: Payload = {
            "from": ids[edge.source],
            "to": ids[edge.target],
            "status": edge.status,
            "orientedBy": edge.settled_by,
            "isOverridden": edge.is_overridden,
            "reason": edge.reason,
            "weight": ranked.weight and round(ranked.weight, 4),
            "sign": ranked.sign,
            "rowCount": ranked.row_count,
            "isConstrained": ranked.is_constrained,
            "stability": ranked.stability,
            "directionFraction": ranked.direction_share,
            "doubt": ranked.uncertainty,  # the browser looks up "weight", "doubt" and "impact" by the sort order
            "impact": queue.impacts.get(pair),
            "priority": queue.priorities.get(pair),
            "hasLatentConfounder": edge.has_hidden_cause,
            "mayBeConfounder": pair in pdag.circle_pairs,
            "mayHaveConfounder": pair in pdag.invisible_pairs,
            "looksConfounded": pair in learned_graph.suspected_pairs and edge.status is ReviewStatus.UNREVIEWED,
            "isLeaning": endpoints in learned_graph.leanings,
            "isDisputed": pair in disputed,
            "isNew": pair in new_pairs and edge.status is ReviewStatus.UNREVIEWED,
            "coefficient": coefficients.get(endpoints),
        }
        if result := within_cluster_results.get(endpoints):
            payload["withinCluster"] = {
                "status": result.within_cluster_status,
                "isSuspect": result.within_cluster_status in SUSPECT_STATUSES,
                "correlations": [result.pooled.correlation, result.within.correlation],
            }
        if project.lags:
            payload["shiftedEdges"] = [[ids[a], ids[b]] for a, b in project.time_axis.list_shifts(endpoints)[1:]]
            payload["isLagged"] = any(map(project.time_axis.get_lag, endpoints))
        edges.append(payload)
    bidirected_edges = learned_graph.pdag.bidirected_edges if project.lags else ()
    return {
        "viewId": project.id,
        "runId": project.runs[-1].id,
        "nodes": build_node_payload(project, results.get_node_positions(project)),
        "edges": edges,
        "bidirectedEdges": [[ids[a], ids[b]] for a, b in sorted(bidirected_edges)],
        "failureReason": substitute_labels(queue.failure_reason, project.labels),
    }


def apply_editor_event(project: Project, event: Mapping[str, Any]) -> None:
    """Apply a browser `event` (verdicts, undo, redo, node move or automatic layout) to `project`."""
    state = project.state
    name_by_id = {column_id: name for name, column_id in state.column_ids.items()}
    match event["kind"]:
        case "verdicts":
            verdicts = [
                Verdict(name_by_id[payload["from"]], name_by_id[payload["to"]], payload["statement"], payload["reason"])
                for payload in event["verdicts"]
            ]
            project.record_review_step(verdicts, event["reviewer"], event["resolves"], event["id"])
        case "undo" | "redo":
            project.record_review_step(event["kind"], event["reviewer"], event_id=event["id"])
        case "move":
            project.set_node_positions({name_by_id[event["node"]]: (event["x"], event["y"])})
        case "tidy":
            graph = results.get_reviewed_graph(state)
            project.set_node_positions(results.compute_graph_layout(graph.pdag.nodes, graph.dag, state.lags))

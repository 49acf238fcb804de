"""The review editor for relational dependencies: the payload sent to the browser, and its event handling."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import streamlit as st

from workbench.errors import ProjectStateError
from workbench.project.linked import edits, load_linked_project, results
from workbench.project.linked.state import LinkedProject
from workbench.relational.dependencies import Dependency
from workbench.relational.discovery import measure_dependency_strength
from workbench.relational.inflection import capitalize_first_letter
from workbench.relational.sentences import describe_dependency, format_attribute_subject
from workbench.review.dependencies import (
    DependencyVerdict,
    ReviewedDependency,
    list_linked_reversals,
    make_dependency_verdict,
)
from workbench.review.statuses import ReviewStatus
from workbench.ui.canvas.component import Payload
from workbench.ui.canvas.events import mount_review_editor, read_selected_edge_id

_COMPONENT_KEY = "dependency_editor"
_CURVATURE_STEP = 0.22  # additional curvature of each parallel edge between two attributes


def render_dependency_editor(project: LinkedProject) -> None:
    read_selected_edge_id(_COMPONENT_KEY)
    with st.container(), st.spinner("Measuring each dependency"):
        payload = build_dependency_payload(project)
    name_by_id = {node["id"]: node["label"] for node in payload["nodes"]}
    mount_review_editor(
        _COMPONENT_KEY,
        payload,
        project.log,
        lambda event: apply_dependency_event(load_linked_project(project.path), name_by_id, event),
        {},
    )


def _compute_stable_id(value: object) -> int:
    """Return a hash of `value` as an id that is unaffected by adding or removing attributes and dependencies."""
    return int(hashlib.sha256(repr(value).encode()).hexdigest()[:12], 16)


def _compute_edge_id(dependency: Dependency) -> str:
    return str(_compute_stable_id(tuple(dependency.undirected)))


def build_dependency_payload(project: LinkedProject) -> Payload:
    schema = results.get_relational_schema(project)
    reviewed_dependencies = results.get_reviewed_model(project).dependencies
    dependencies = [reviewed.dependency for reviewed in reviewed_dependencies]
    nodes, edges = [], []
    for name, (x, y) in results.get_attribute_positions(project).items():
        tooltip = capitalize_first_letter(format_attribute_subject(schema, name))
        nodes.append({"id": _compute_stable_id(name), "label": name, "tooltip": tooltip, "x": x, "y": y})
    for reviewed in reviewed_dependencies:
        dependency = reviewed.dependency
        parallel = sorted(other.undirected for other in dependencies if other.pair == dependency.pair)
        offset = 2 * parallel.index(dependency.undirected) - len(parallel) + 1
        sentences = {
            str(_compute_stable_id(orientation.cause)): describe_dependency(schema, orientation)
            for orientation in (dependency, dependency.reverse)
        }
        edges.append(
            {
                "id": _compute_edge_id(dependency),
                "from": _compute_stable_id(dependency.cause),
                "to": _compute_stable_id(dependency.effect),
                "curvature": _CURVATURE_STEP * offset / max(1, len(parallel) / 2),
                "sentences": sentences | {"undirected": describe_dependency(schema, dependency, is_oriented=False)},
                "status": reviewed.status,
                "orientedBy": reviewed.oriented_by,
                "reason": reviewed.reason,
                "isOverridden": reviewed.is_overridden,
                "isDisputed": reviewed.is_disputed,
                "hasConflict": reviewed.has_conflict,
            }
            | _build_evidence_payload(project, reviewed)
        )
    run_id = project.current_run.id if project.current_run else len(nodes)
    return {"viewId": project.id, "runId": run_id, "order": "weight", "hasPaths": True, "nodes": nodes, "edges": edges}


def _build_evidence_payload(project: LinkedProject, reviewed: ReviewedDependency) -> Payload:
    if not project.has_data:
        return {"weight": None, "diagnostic": "There are no data to measure it by."}
    association = measure_dependency_strength(
        results.get_means_test(project.source), results.get_relational_model(project), reviewed.dependency
    )
    diagnostics = ["Exploratory: found by testing averages."] * (reviewed.status is ReviewStatus.UNREVIEWED)
    diagnostics += ["The data point both ways here. Which is the cause?"] * reviewed.has_conflict
    run = project.current_run
    return {
        "weight": round(association.weight, 4) if association else None,
        "sign": association.sign if association else 0,
        "rowCount": association.row_count if association else 0,
        "isConstrained": bool(run and reviewed.dependency.undirected in run.required_dependencies),
        "diagnostic": " ".join(diagnostics),
    }


def apply_dependency_event(project: LinkedProject, name_by_id: Mapping[int, str], event: Mapping[str, Any]) -> None:
    """Apply a browser `event` (verdicts, undo, redo, path selection, node move or layout) to `project`."""
    path = project.path
    match event["kind"]:
        case "verdicts":
            verdicts = _parse_verdicts(project, event["verdicts"])
            edits.record_dependency_review_step(path, verdicts, event["reviewer"], event["resolves"], event["id"])
        case "undo" | "redo":
            edits.record_dependency_review_step(path, event["kind"], event["reviewer"], event_id=event["id"])
        case "choose path":
            st.session_state.update(adding=True, cause=name_by_id[event["from"]], effect=name_by_id[event["to"]])
        case "move":
            new_position = {name_by_id[event["node"]]: (event["x"], event["y"])}
            edits.set_attribute_positions(path, results.get_attribute_positions(project) | new_position)
        case "tidy":
            edits.set_attribute_positions(path, results.compute_attribute_layout(results.get_relational_model(project)))


def _parse_verdicts(project: LinkedProject, statements: Iterable[Mapping[str, Any]]) -> list[DependencyVerdict]:
    """Convert the browser's `statements` to verdicts, adding those for dependencies that must reverse with them."""
    reviewed_dependencies = results.get_reviewed_model(project).dependencies
    dependency_by_id = {_compute_edge_id(entry.dependency): entry.dependency for entry in reviewed_dependencies}
    verdicts = []
    for statement in statements:
        if (dependency := dependency_by_id.get(statement["id"])) is None:
            message = "That dependency is no longer in the model. Add it again if it belongs there."
            raise ProjectStateError(message, code="unknown_dependency")
        dependency = dependency if _compute_stable_id(dependency.cause) == statement["from"] else dependency.reverse
        verdict = make_dependency_verdict(dependency, statement["statement"], statement["reason"])
        verdicts += list_linked_reversals(verdict, reviewed_dependencies)
    return verdicts

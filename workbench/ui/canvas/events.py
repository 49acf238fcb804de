"""Mounting a review editor and receiving its events, for both single-table and relational projects."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.messages import substitute_labels
from workbench.review.decision_log import LogEntry, get_undo_redo_actions
from workbench.ui.canvas.component import mount_canvas


def read_selected_edge_id(key: str) -> str:
    """Return the id of the edge selected in the component `key`, or "".

    Also copies the reviewer's name and the sort order to the session state.
    """
    selection = st.session_state.get(key, {}).get("selection") or {}
    if "reviewer" in selection:
        st.session_state.reviewer, st.session_state.order = selection["reviewer"], selection["order"]
    return selection.get("edge") or ""


def mount_review_editor(
    key: str,
    payload: dict[str, Any],
    log: Sequence[LogEntry[Any]],
    apply_event: Callable[[Mapping[str, Any]], object],
    labels: Mapping[str, str],
) -> None:
    """Mount the editor with `payload`, and call `apply_event` once for each event that the browser sends."""

    def handle_events() -> None:
        # The browser resends each event until it is acknowledged, so none is lost while the server is busy or down.
        previous, acknowledged = st.session_state.get("acknowledged_events", {}), {}
        for event in (st.session_state[key].get("events") or {}).get("batch", ()):
            if event["id"] in previous:
                acknowledged[event["id"]] = previous[event["id"]]
            elif event["view"] == payload["viewId"]:  # another project's events are left for that project's editor
                acknowledged[event["id"]] = None
                try:
                    apply_event(event)
                except WorkbenchError as error:
                    acknowledged[event["id"]] = substitute_labels(error, labels)
        st.session_state.acknowledged_events = acknowledged

    undoable, redoable = get_undo_redo_actions(log, st.session_state.get("reviewer", ""))
    state = {
        "session": st.session_state.setdefault("editor_session_id", secrets.token_hex(8)),
        "acknowledged": st.session_state.get("acknowledged_events", {}),  # event id -> error message or None
        "canUndo": undoable is not None,
        "canRedo": redoable is not None,
    }
    mount_canvas(
        "review_editor", payload | state, key=key, on_events_change=handle_events, on_selection_change=lambda: None
    )

"""Replacing a project's table, and testing the existing verdicts against the new data."""

import streamlit as st

from workbench.data.variables import normalize_name
from workbench.messages import format_names, pluralize
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.review.decision_log import get_effective_verdicts
from workbench.ui import session
from workbench.ui.text import escape_markdown
from workbench.ui.uploading import TABLE_FORMATS_TEXT, render_table_uploader


def render_table_replacement(project: ProjectState) -> None:
    """Render an uploader for a new table, with selectors that map removed columns to added ones."""
    key = f"new_table:{project.id}:{st.session_state.get('replacements', 0)}"
    upload = render_table_uploader(f"{TABLE_FORMATS_TEXT}. Your settings and every verdict are kept.", key)
    if upload is None:
        return
    names = upload.cells.grid.column_names
    added = [name for name in names if name not in project.column_ids]
    removed = [name for name in project.columns if name not in names]
    removed_text = f"lacks {format_names(removed)}" if removed else "and every column of today’s table"
    added_text = f", and adds {format_names(added)}" if added else ""
    st.markdown(escape_markdown(f"It has {pluralize(upload.cells.grid.num_rows, 'row')}, {removed_text}{added_text}."))
    renames = {}
    with st.container(horizontal=True):
        for old in removed if added else ():
            index = next((i for i, name in enumerate(added) if normalize_name(name) == normalize_name(old)), None)
            label = f"{escape_markdown(project.labels[old])} is now called"
            if new := st.selectbox(label, added, index, placeholder="It is gone", key=f"{key}:{old}", width=260):
                renames[old] = new

    def apply_replacement() -> None:
        Project(project.path).replace_table(upload, renames)
        st.session_state.replacements = st.session_state.get("replacements", 0) + 1
        session.reset_column_editor()
        st.toast("The table is replaced. The top of this page says what that means for the verdicts.")

    session.render_action_button("Replace the table", apply_replacement, key="replace_table", type="primary")
    st.caption("The old rows are not kept. To keep them, first download the whole project on the Export page.")


def render_replacement_summary(project: ProjectState) -> None:
    """Render the columns that the new table lacks and the verdicts that it contradicts."""
    verdicts = [verdict for verdict in get_effective_verdicts(project.log).values() if verdict.is_definite]
    if removed := project.removed_columns:
        message = f"Gone from the new table: {format_names(sorted(removed), 20)}."
        if inactive_count := sum(not removed.isdisjoint(verdict.pair) for verdict in verdicts):
            message += f" Kept in case they come back: {pluralize(inactive_count, 'verdict')} on them."
        session.render_warning(message)
    if verdicts:
        render_contradicted_verdicts(project, "new rows")


def render_contradicted_verdicts(project: ProjectState, data_label: str) -> None:
    """Render the verdicts that the data contradict. `data_label` is the message's noun for the data."""
    from workbench.project.queue import find_project_contradictions

    with st.spinner("Testing the verdicts"):
        disputes = find_project_contradictions(project)
    if not disputes:
        st.success(f"The {data_label} dispute none of the verdicts.")
        return
    with st.container(border=True):
        count_text = pluralize(len(disputes), "verdict")
        st.markdown(f"**The {data_label} dispute {count_text}.** A verdict stands until a reviewer changes it.")
        session.render_notices(dispute.text for dispute in disputes)

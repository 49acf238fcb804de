"""The drawer that lists changes to a project's settings, with their authors and Undo buttons."""

from pathlib import Path

import streamlit as st

from workbench.project import history
from workbench.project.facade import Project
from workbench.project.history_text import describe_change
from workbench.project.permissions import get_actor
from workbench.ui import session
from workbench.ui.text import escape_markdown

_PAGE_SIZE = 15


def render_history_button(path: Path) -> None:
    if st.sidebar.button("History", key="history", icon=":material/history:", type="tertiary"):
        _render_history(path)


@st.dialog("History", position="right")
def _render_history(path: Path) -> None:
    st.caption("Changes to columns, bins, overrides and scenarios, newest first. Verdicts are undone on Review.")
    changes, project, actor = history.list_changes(path), session.load_open_project(), get_actor(path)
    column_names = {column_id: name for name, column_id in project.column_ids.items()} if project else {}
    if not changes:
        st.markdown("Nothing has been changed yet.")
    entry_container, page_count = st.container(), -(-len(changes) // _PAGE_SIZE)
    start = _PAGE_SIZE * (st.pagination(page_count, key="history_page") - 1) if page_count > 1 else 0
    for change in changes[start : start + _PAGE_SIZE]:
        role = "guest" if change.guest_id else "owner"
        author = f"{change.author} ({role})" if change.author else role.capitalize()
        with entry_container.container(border=True, horizontal=True, wrap=False, vertical_alignment="center"):
            st.markdown(
                f"{session.format_message(describe_change(change, column_names))}  \n"
                f":small[:gray[{escape_markdown(author)} · {change.time[:16].replace('T', ' ')} UTC]]",
                width="stretch",
            )
            if change.is_reversible and actor.can_modify(change.guest_id):
                st.button("Undo", key=f"undo:{change.id}", on_click=_undo_change, args=(path, change.id))


def _undo_change(path: Path, change_id: int) -> None:
    session.run_callback(Project(path).undo_change, change_id)
    session.reset_column_editor()
    st.rerun()  # rerun the whole page, not only the dialog

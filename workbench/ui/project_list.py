"""The Start page's list of projects, and the trash."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from workbench.messages import quote_name
from workbench.project import catalog, trash
from workbench.project.catalog import ProjectListing
from workbench.project.facade import Project
from workbench.ui import session
from workbench.ui.confirmation import confirm_action
from workbench.ui.text import escape_markdown


def render_project_list() -> None:
    if listings := catalog.scan_projects():
        st.header("Your projects")
    for listing in listings:
        _render_project_row(listing, _render_project_actions)
    if trashed := trash.list_trashed_projects():
        st.header("Trash")
        st.caption("Deleted projects stay here, whole, until you delete them for good.")
    for listing in trashed:
        _render_project_row(listing, _render_trash_actions)


def _render_project_row(listing: ProjectListing, render_actions: Callable[[ProjectListing], None]) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"row_{listing.path.stem}"):
        st.markdown(f"**{escape_markdown(listing.name)}**", width="stretch")
        st.caption(escape_markdown(listing.error_message or _format_modified_time(listing)), width="content")
        render_actions(listing)


def _format_modified_time(listing: ProjectListing) -> str:
    return f"Changed {listing.modified_time:%d %b %Y, %H:%M}"


def _render_project_actions(listing: ProjectListing) -> None:
    path, project_id = listing.path, listing.path.stem
    if st.button("Open", key=f"open:{project_id}", disabled=bool(listing.error_message)):
        session.open_project(path)
    with st.popover("Rename", disabled=bool(listing.error_message), key=f"rename:{project_id}"):
        st.text_input("Name", **session.bind_value(f"name:{project_id}", listing.name, Project(path).set_name))
    if st.button("Delete", key=f"delete:{project_id}"):
        title = f"Delete {quote_name(listing.name)}?"
        text = f"{_format_modified_time(listing)}. It moves to the trash, where you can restore it."
        confirm_action(title, text, "Move to the trash", partial(trash.trash_project, path), project_id)


def _render_trash_actions(listing: ProjectListing) -> None:
    path, project_id = listing.path, listing.path.stem
    session.render_action_button("Restore", trash.restore_project, path, key=f"restore:{project_id}")
    if st.button("Delete for good", key=f"purge:{project_id}"):
        title = f"Delete {quote_name(listing.name)} for good?"
        text = (
            f"{_format_modified_time(listing)}. Its table, verdicts and invitations are erased. This cannot be undone."
        )
        confirm_action(title, text, "Erase this project", partial(trash.purge_project, path), project_id)

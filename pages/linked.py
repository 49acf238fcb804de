"""Linked tables page: discover, review and orient dependencies across relational tables."""

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.project import jobs
from workbench.project.linked import load_linked_project, results
from workbench.ui import session
from workbench.ui.canvas import component
from workbench.ui.linked import (
    compare_view,
    directions_view,
    export_view,
    project_setup,
    review_view,
    row_view,
    tables_view,
)
from workbench.ui.progress import render_job_progress

_VIEWS = {
    "Dependencies": review_view.render_dependencies_tab,
    "Directions": directions_view.render_directions_tab,
    "Compare": compare_view.render_compare_tab,
    "One row": row_view.render_row_tab,
    "Export": export_view.render_export_tab,
}

st.title("Linked tables")
path = session.get_open_project_path("linked")
if path is None:
    st.markdown(
        "A cause can sit in another table: a product’s success may depend on the competence of its developers. "
        "The links between tables can also settle directions that one flat table cannot."
    )
    if session.is_owner():
        project_setup.render_relational_setup()
        project_setup.render_existing_projects()
    st.stop()

component.load_vis_library()
with st.container():  # always rendered, so that the progress bar does not remount the editor
    render_job_progress(path)
    if (job := jobs.get_latest_job(path)) and job.error:
        session.render_error(job.error)

project = load_linked_project(path)
try:
    with st.spinner("Linking the tables"):
        has_pairs = len(results.get_relational_schema(project).class_by_attribute) > 1
    failure_reason = "" if has_pairs else "A dependency needs two measured values. Add more on the Tables tab."
except WorkbenchError as error:
    failure_reason = f"First put this right on the Tables tab. {error}"
if project.has_data and not project.is_confirmed:
    failure_reason = failure_reason or "First confirm the keys on the Tables tab."

tab_key = f"linked_tab:{project.id}"
# Set once per session; otherwise the active tab would switch when the project changes.
default_tab = st.session_state.setdefault(f"first_{tab_key}", "Tables" if failure_reason else "Dependencies")
tables_tab, *other_tabs = st.tabs(["Tables", *_VIEWS], default=default_tab, key=tab_key, on_change="rerun")
if tables_tab.open:
    with tables_tab:
        tables_view.render_tables_tab(project, lambda: st.session_state.update({tab_key: "Dependencies"}))
for tab, render_tab in zip(other_tabs, _VIEWS.values(), strict=True):
    if tab.open:
        with tab:
            if failure_reason:
                session.render_info(failure_reason)
            else:
                render_tab(project)


@st.fragment(run_every=2)
def poll_project_changes() -> None:
    """Rerun the page when the stored project changes, e.g. through another reviewer's verdict."""
    if load_linked_project(project.path) is not project:
        st.rerun()


poll_project_changes()

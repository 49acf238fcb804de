"""The main script: resolves the open project, checks access, renders the navigation and runs one page."""

from pathlib import Path

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.project import catalog, jobs, permissions
from workbench.ui import access, session
from workbench.ui.cancellation import render_stop_button, track_page_progress
from workbench.ui.history_view import render_history_button
from workbench.ui.progress import render_job_progress
from workbench.ui.uploading import release_unused_uploads

# With the default icon or a Material icon, Streamlit fetches the favicon from a font server.
st.set_page_config(page_icon=Path(__file__).with_name("icon.svg"), layout="wide", initial_sidebar_state=210)

st.session_state.retained_uploads = set()
permissions.set_actor_provider(access.get_session_actor)

# A browser refresh keeps only the URL, and a page switch only the session state, so each restores the other.
project_id = st.query_params.get("project") or st.session_state.get("project", "")
guest_project_ids = st.session_state.guest_of = access.get_guest_project_ids(st.context.cookies)
if guest_project_ids is not None and project_id not in guest_project_ids:
    project_id = next(iter(guest_project_ids), "")
st.session_state.project = project_id if catalog.find_project_path(project_id) else ""
if not st.session_state.project:
    st.query_params.pop("project", None)
elif st.query_params.get("project") != project_id:
    st.query_params["project"] = project_id
page = st.navigation([session.create_page(name) for name in session.list_accessible_pages()])
access.inject_revocation_script()
if guest_project_ids == ():
    st.stop()

render_stop_button()
error_placeholder = st.empty()  # always rendered, so that an error does not shift and remount later elements
try:
    if path := session.get_open_project_path():
        name = catalog.open_stored_project(path)
        st.sidebar.caption("Project")
        st.sidebar.text(name)
        render_history_button(path)
        # These pages render the job's progress themselves.
        if page.url_path not in ("learn", "linked", "probes"):
            with st.sidebar:
                render_job_progress(path)
                if (job := jobs.get_latest_job(path)) and job.error:
                    session.render_warning(job.error)
except WorkbenchError as error:
    st.session_state.project, st.session_state.refusal = "", str(error)
    st.query_params.pop("project", None)
if error_message := st.session_state.pop("refusal", None):
    st.toast(session.format_message(error_message), icon=":material/error:", duration="long")
    with error_placeholder:
        session.render_error(error_message)
try:
    with track_page_progress("page"):
        page.run()
        release_unused_uploads()
except WorkbenchError as error:
    session.render_error(error)
finally:
    jobs.warm_up_in_background()

"""Export page: download the report, graph, model or whole project, and manage reviewers' access tokens."""

from functools import partial

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.project import catalog, exports, results
from workbench.ui import downloads, session, sharing
from workbench.ui.download_buttons import render_download_button

st.title("Export")
path = session.get_open_project_path() or session.require_project().path
project, has_graph = session.load_open_project(), False
if project:
    try:
        has_graph = bool(results.get_current_run(project))
    except WorkbenchError as error:
        session.render_info(error)
        session.render_page_link("learn", "Go to Learn")

# Reserve the layout and render the fast exports first, so that they do not wait for the model to be fitted.
if project and has_graph:
    report_box = None if project.saved_model else st.container(border=True)
    graph_box, model_box = st.columns(2, border=True)
    with graph_box:
        downloads.render_graph_download(project)
    simulation_box = st.container(border=True)

if session.is_owner():
    with st.container(border=True):
        stem = exports.sanitize_file_stem(catalog.open_stored_project(path))
        st.markdown(
            "**The whole project**  \nEverything, including your data. Upload it on the Start page to carry on."
        )
        with st.container(horizontal=True):
            build_project_file = partial(catalog.export_project, path)
            render_download_button("Project", build_project_file, stem + catalog.SUFFIX, "project_file")
            if project and not project.saved_model:
                name = project.file_name if project.file_name.endswith("-joined.parquet") else f"{stem}-table.parquet"
                render_download_button(
                    "Table as it was read", lambda: exports.export_table(path).data, name, "table_file"
                )
    with st.container(border=True):
        st.markdown("**Invite a reviewer**")
        sharing.render_sharing_controls(path)

if project and has_graph:
    if report_box:
        with report_box:
            downloads.render_report_download(project)
    with model_box:
        downloads.render_model_download(project)
    with simulation_box:
        downloads.render_simulation_download(project)

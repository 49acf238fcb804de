"""Learn page: run causal discovery with background knowledge, or import a graph."""

import streamlit as st

from workbench.messages import pluralize
from workbench.project import jobs, results
from workbench.project.facade import Project
from workbench.project.state import MANUAL_METHOD
from workbench.ui import importing, learning_forms, run_views, session, timeline_editor
from workbench.ui.canvas import component
from workbench.ui.progress import render_job_progress

st.title("Learn")
project = session.require_project()
names = list(results.get_dataset(project.source).frame)
job = jobs.get_latest_job(project.path)
is_searching = bool(job and job.is_running and not job.has_graph)
has_graph = bool(project.runs) and project.is_run_current(project.runs[-1])
component.load_vis_library()

st.markdown(
    f"Search the data for direct links among {pluralize(len(names), 'variable')}. "
    + ("Every verdict is kept, and guides the search." if project.log else "You check each one on the next page.")
)
with st.container():
    timeline_editor.render_time_series_hint(project, results.get_dataset(project.source))
button_container, status_container = st.container(horizontal=True, vertical_alignment="center"), st.container()
with st.expander("What you already know", key="knowledge_box"):
    learning_forms.render_knowledge_editor(project, names)
    importing.render_knowledge_import(project, names)
with st.expander("Method and options", key="options_box"):
    request, scheduler_address = learning_forms.select_discovery_request(project, has_graph)
with st.expander("Start from a graph that you already have", key="import_box"):
    importing.render_graph_import(project, names)

with button_container:
    label = "Learn again" if any(run.is_learned for run in project.runs) else "Learn the graph"
    if st.button(label, key="learn", type="primary", disabled=is_searching):
        jobs.start_learning(project, request, scheduler_address)
        st.rerun()
    if not has_graph and st.button("Skip this and draw by hand", key="by_hand", disabled=is_searching):
        Project(project.path).start_manual_graph()
        session.open_project(project.path, "review")
    if has_graph:
        session.render_page_link("review", "Next: review the edges")
with status_container:
    render_job_progress(project.path)
    if job and job.error:
        session.render_error(job.error)
    elif job and job.cancelled.is_set() and not job.has_graph:
        st.info("Learning was cancelled. Nothing was changed.")
    elif project.runs and not has_graph and not is_searching:
        st.info("The data or what you know has changed, so the last graph no longer applies. Learn again.")

runs = {run.id: run for run in project.runs if run.request.method != MANUAL_METHOD}
if has_graph and project.runs[-1].id in runs:
    run_views.render_run(project, project.runs[-1])
    run_views.render_run_comparison(project, runs)

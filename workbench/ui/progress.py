"""The progress of a project's background job."""

import time
from pathlib import Path

import streamlit as st

from workbench.project import jobs
from workbench.project.permissions import Permission
from workbench.ui import session


def render_job_progress(path: Path) -> None:
    """Poll the running job of the project at `path`, rerunning the page when it finishes or produces a graph."""
    job = jobs.get_latest_job(path)
    if job is None or not job.is_running:
        return
    had_graph = job.has_graph

    @st.fragment(run_every=0.4)
    def poll_job() -> None:
        if not job.is_running or job.has_graph != had_graph:
            st.rerun()
        ready_text = "The graph is ready to review. " if job.has_graph else ""
        st.progress(job.completed_fraction, text=f"{ready_text}{job.step} · {time.monotonic() - job.start_time:.0f} s")
        if session.has_permission(Permission.LEARN):
            label = "Stop resampling" if job.has_graph else "Cancel"
            session.render_action_button(label, jobs.cancel_job, path, key="cancel")

    poll_job()

"""The Data page's controls for a time series."""

import streamlit as st

from workbench.caching import memoize
from workbench.data.settings import Dataset
from workbench.data.timeseries.lags import Timeline, describe_inferred_timeline, infer_timeline
from workbench.messages import pluralize
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.ui import session

_MAX_LAG = 24


@memoize(maxsize=3)
def _detect_timeline(dataset: Dataset) -> Timeline | None:
    return infer_timeline(dataset.full_frame)


def render_time_series_hint(project: ProjectState, dataset: Dataset) -> None:
    """Suggest treating `dataset` as a time series if a time column is detected and no timeline is set."""
    if project.source.timeline or not (timeline := _detect_timeline(dataset)):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        message = (
            f"{describe_inferred_timeline(timeline)} If each row follows from the one before, treat the "
            "table as a time series, or things that merely rise together will look like causes."
        )
        st.markdown(session.format_message(message), width="stretch")
        set_timeline = Project(project.path).set_timeline
        session.render_action_button("Treat as a time series", set_timeline, timeline, key="use_time", type="primary")


def render_lag_caption(project: ProjectState) -> None:
    if timeline := project.source.timeline:
        detrending_text = " Trends and seasons are taken out, so bins say how far above or below usual a value is."
        st.caption(
            f"“(t-1)” marks a variable one step earlier; this series looks {pluralize(timeline.lags, 'step')} back. "
            "The same causes act at every step, so one verdict holds for them all."
            + (detrending_text if timeline.detrend else "")
        )


def render_timeline_editor(project: ProjectState, dataset: Dataset) -> None:
    saved_timeline, names = project.source.timeline, project.columns
    default = saved_timeline or _detect_timeline(dataset) or Timeline(None)

    def select_column(label: str, name: str | None, placeholder: str, help_text: str | None = None) -> str | None:
        index = names.index(name) if name in names else None
        return st.selectbox(label, names, index, project.labels.__getitem__, placeholder=placeholder, help=help_text)

    with st.form(f"timeline:{saved_timeline}", border=False):
        with st.container(horizontal=True):
            time_column = select_column("Time", default.time, "The order of the rows")
            help_text = "If the table holds a series for each shop, country or patient: the column that says which."
            unit_column = select_column("One series for each", default.unit, "Optional", help_text)
            help_text = "How many steps back a cause may lie."
            lags = st.number_input("Steps back (lags)", 1, max(_MAX_LAG, default.lags), default.lags, help=help_text)
        detrend = st.checkbox("Take out trends, seasons and each series’ own level", default.detrend)
        with st.container(horizontal=True):
            if st.form_submit_button("Use as a time series", key="save_timeline", type="primary"):
                session.run_callback(
                    lambda: Project(project.path).set_timeline(Timeline(time_column, unit_column, lags, detrend))
                )
                st.rerun()
            if saved_timeline and st.form_submit_button("Not a time series", key="drop_timeline"):
                Project(project.path).set_timeline(None)
                st.rerun()

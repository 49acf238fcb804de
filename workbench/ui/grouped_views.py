"""Sections of the Grouped data page."""

from functools import lru_cache

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from workbench.data.sampling_design import MIN_CLUSTER_COUNT
from workbench.messages import format_percent, quote_name
from workbench.project import grouped
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.relational.grouped import comparison, trends
from workbench.relational.grouped.simulation import SPURIOUS_ASSOCIATION_MODELS, simulate_false_positive_rates
from workbench.stats.within_cluster import to_variable_array
from workbench.ui import charts, session
from workbench.ui.uploading import render_table_uploader

_COMPARISON_TITLES = {
    "naive": "All rows pooled (naive)",
    "conditioned": "Within levels of {z} (conditioned)",
    "split": "Random groups within those levels (split)",
    "partial": "Pooled, allowing for {z} (partial)",
    "blocked": "Within each {group} (blocked)",
}
_SIMULATION_COUNT = 100
_simulate_cached_rates = lru_cache(maxsize=64)(simulate_false_positive_rates)


def render_cluster_table_join(project: ProjectState, cluster_column: str) -> None:
    """Render an uploader for a table of cluster-level columns, to be joined on `cluster_column`."""
    if upload := render_table_uploader("A table with one row for each group", f"groups_file:{project.source.sha256}"):
        names = upload.cells.grid.column_names
        index = names.index(cluster_column) if cluster_column in names else 0
        join_column = st.selectbox("Its key column", names, index, key="join_key")
        join = Project(project.path).add_group_columns
        session.render_action_button("Add its columns", join, cluster_column, upload.cells, join_column, key="join")


def _format_p_value(p_value: float | None) -> str:
    return "" if p_value is None else "under 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def render_association_comparison(
    project: ProjectState, frame: pd.DataFrame, cluster_column: str, cluster_level_columns: list[str]
) -> None:
    """Render the pooled and within-cluster association tests for two selected columns of `frame`."""
    labels, outcome = project.labels, project.question.outcome
    clusters = grouped.get_cluster_codes(project.source, cluster_column)
    names = [name for name in frame if name not in (cluster_column, *cluster_level_columns)] + cluster_level_columns
    with st.container(horizontal=True):
        x = st.selectbox("Does the link between", names, 0, labels.__getitem__, key="pair_x")
        others = [name for name in names if name != x]
        index = others.index(outcome) if outcome in others else 0
        y = st.selectbox("and this survive within groups?", others, index, labels.__getitem__, key="pair_y")
        z = None
        if covariates := [name for name in cluster_level_columns if name not in (x, y)]:
            z = st.selectbox(
                "Could this group-level column explain it?", covariates, 0, labels.__getitem__, key="pair_z"
            )
    result_container, methods = st.container(), comparison.BLOCKED_TEST_METHODS
    with st.expander("Which test"):
        method = st.radio("Test", methods, 0, methods.__getitem__, key="blocked_method", label_visibility="collapsed")
    x_values, y_values = to_variable_array(frame[x]), to_variable_array(frame[y])
    z_values = to_variable_array(frame[z]) if z else None
    associations = comparison.compare_blocking_schemes(x_values, y_values, clusters, z_values, method)
    placeholders = {"x": quote_name(x), "y": quote_name(y), "z": quote_name(z), "group": quote_name(cluster_column)}
    table = pd.DataFrame(
        {
            "Comparison": _COMPARISON_TITLES[name].format(z=labels.get(z or ""), group=labels[cluster_column]),
            "Correlation": "not testable" if result.reason else f"{result.correlation:.2f}",
            "90% sure": "" if result.reason else f"{result.interval[0]:.2f} to {result.interval[1]:.2f}",
            "Could be chance (p)": _format_p_value(result.p_value),
            "Rows that count": result.row_count,
            "Groups that count": result.cluster_count,
            "Form": ", ".join(["robust"] * result.is_robust + ["approximate"] * result.is_approximate),
        }
        for name, result in associations.items()
    )
    with result_container:
        session.render_info(comparison.interpret_blocking_results(associations).format(**placeholders))
        blocked = associations["blocked"]
        has_few_clusters = blocked.is_robust and blocked.cluster_count < MIN_CLUSTER_COUNT
        if blocked.row_count and (blocked.row_count - blocked.cluster_count < MIN_CLUSTER_COUNT or has_few_clusters):
            st.warning("So few rows or groups count that this test is rough.")
        st.dataframe(table, hide_index=True)
        _render_trend_lines(frame[x], frame[y], clusters, labels[x], labels[y])


def _render_trend_lines(x: pd.Series, y: pd.Series, clusters: np.ndarray, x_title: str, y_title: str) -> None:
    if (lines := trends.compute_trend_lines(x, y, clusters)).empty:
        return
    x_title, y_title = (
        title if (state := trends.get_plotted_state(column)) is None else f"{title} is {state} (0 to 1)"
        for column, title in ((x, x_title), (y, y_title))
    )
    kinds, legend = [trends.POOLED_LABEL, trends.WITHIN_CLUSTER_LABEL], alt.Legend(title=None, orient="top")
    axes = alt.X("x:Q", title=x_title).scale(zero=False), alt.Y("y:Q", title=y_title).scale(zero=False)
    colour = alt.Color("kind:N", legend=legend).scale(domain=kinds, range=[charts.ORANGE, charts.BLUE])
    width = alt.StrokeWidth("kind:N", legend=legend).scale(domain=kinds, range=[5, 1])
    chart = alt.Chart(lines).mark_line().encode(*axes, colour, width, detail="line:N")
    st.altair_chart(chart, height=340, width="stretch", alt="The pooled trend against the trends of the largest groups")


def render_false_positive_demo() -> None:
    """Render each test's false positive rate on simulated clustered data in which X does not affect Y."""
    st.markdown("In these simulated tables X never affects Y, so every link found is false. Z belongs to the group.")
    strength = st.slider("Strength", 0.0, 1.0, 0.3, 0.05, key="strength")
    titles = ("Z causes both", "Something hidden in the group does too", "Both cause Z")
    for column, title, model in zip(st.columns(3), titles, SPURIOUS_ASSOCIATION_MODELS, strict=True):
        bars = [
            charts.RangeBar(name, rate, rate, format_percent(rate), charts.BLUE if name == "blocked" else charts.GREY)
            for name, rate in _simulate_cached_rates(model, strength, _SIMULATION_COUNT).items()
        ]
        with column:
            st.markdown(f"**{title}**")
            charts.render_range_bars(bars, "False links", 1.3, "%", "How often each method finds a false link")
    st.caption(
        f"{_SIMULATION_COUNT} tables each, of 1,000 groups of 10 rows. A sound method is fooled about 5% of the time."
    )

"""The “Can I trust this?” section under an effect estimate: a sentence and a chart for each diagnostic."""

from collections.abc import Callable

import altair as alt
import streamlit as st

from workbench.effects.diagnostics import EffectDiagnostics
from workbench.messages import substitute_labels
from workbench.project.diagnostic_summaries import summarize_diagnostics
from workbench.project.measures import OutcomeMeasure
from workbench.project.state import ProjectState
from workbench.ui import charts, session

_MAX_BAR_COUNT = 8


def render_diagnostics_expander(
    project: ProjectState, outcome: str, measure: OutcomeMeasure, compute_diagnostics: Callable[[], EffectDiagnostics]
) -> None:
    """Render the diagnostics section. `compute_diagnostics` is called only while the section is expanded."""
    with st.expander("Can I trust this?", key="trust", on_change="rerun", icon=":material/fact_check:"):
        if st.session_state.trust:
            with st.spinner("Checking the answer"):
                diagnostics = compute_diagnostics()
            for check in summarize_diagnostics(diagnostics, outcome, measure):
                icon = ":green[:material/check_circle:]" if check.is_passed else ":orange[:material/warning:]"
                text = f"{icon} **{check.topic}.** {session.format_message(check.text)}"
                if _has_chart(check.topic, diagnostics):
                    left, right = st.columns([2, 3], gap="medium")
                    left.markdown(text)
                    with right:
                        _CHART_RENDERERS[check.topic](project, diagnostics, measure)
                else:
                    st.container().markdown(text)


def _has_chart(topic: str, diagnostics: EffectDiagnostics) -> bool:
    if topic == "Other graphs":
        return len(diagnostics.graphs) > 1
    return topic in _CHART_RENDERERS and diagnostics.balance is not None and not diagnostics.balance.empty


def _render_overlap_chart(project: ProjectState, diagnostics: EffectDiagnostics, measure: OutcomeMeasure) -> None:
    """Render mirrored histograms of the propensity score (or expected dose) of the two treatment groups."""
    assert diagnostics.overlap is not None
    label, is_dose, overlap = project.labels[diagnostics.treatment], diagnostics.is_dose, diagnostics.overlap
    title = f"{label} to expect" if is_dose else f"Chance of this {label}"
    group_labels = {
        "set": f"Above: cases {'on this side' if is_dose else 'that have it'}",
        "other": "Below: the others",
    }
    heights = overlap["fraction"].where(overlap["group"] == "set", -overlap["fraction"])
    bars = overlap.assign(height=heights, group=overlap["group"].map(group_labels), zero=0)
    axis = alt.Axis(format=",~f" if is_dose else "%", tickCount=5, grid=False)
    x = alt.X("start:Q", title=f"{title}, judging by its causes", axis=axis).scale(zero=False)
    legend = alt.Legend(title=None, orient="top", labelLimit=260)
    colour = alt.Color("group:N", legend=legend).scale(
        domain=[*group_labels.values()], range=[charts.BLUE, charts.GREY]
    )
    chart = alt.Chart(bars).mark_rect(stroke="white", strokeWidth=0.5)
    chart = chart.encode(x, alt.Y("height:Q", axis=None), colour, x2="stop:Q", y2="zero:Q")
    st.altair_chart(chart, height=240, width="stretch", alt="How far the two sides overlap")


def _render_balance_chart(project: ProjectState, diagnostics: EffectDiagnostics, measure: OutcomeMeasure) -> None:
    """Render a Love plot of covariate balance before and after adjustment."""
    assert diagnostics.balance is not None
    rows = diagnostics.balance.head(_MAX_BAR_COUNT)
    rows = rows.assign(name=[project.labels.get(name, name) for name in rows["name"]])
    points = rows.rename(columns={"before": "Before", "after": "After"}).melt("name", var_name="when")
    y = alt.Y("name:N", sort=None, title=None).axis(labelOverlap=False, ticks=False)
    x = alt.X("before:Q", title="How much the two sides differ").axis(tickCount=4)
    legend, order = alt.Legend(title=None, orient="top"), ["Before", "After"]
    colour = alt.Color("when:N", legend=legend).scale(domain=order, range=[charts.ORANGE, charts.BLUE])
    shape = alt.Shape("when:N", legend=legend).scale(domain=order, range=["diamond", "circle"])
    lines = alt.Chart(rows).mark_rule(color=charts.GREY).encode(x, y, x2="after:Q")
    marks = alt.Chart(points).mark_point(filled=True, size=70, opacity=1).encode(y, colour, shape, x="value:Q")
    st.altair_chart(lines + marks, height=24 * len(rows) + 115, width="stretch", alt="Balance before and after")


def _render_graphs_chart(project: ProjectState, diagnostics: EffectDiagnostics, measure: OutcomeMeasure) -> None:
    """Render the effect under each alternative graph."""
    bars = [
        charts.DivergingBar(
            substitute_labels(name, project.labels), 0, change.low, measure.format_signed_estimate(change)
        )
        for name, change in list(diagnostics.graphs.items())[:_MAX_BAR_COUNT]
    ]
    charts.render_diverging_bars(bars, "Change", measure.axis_format, "The change under each plausible graph")


_CHART_RENDERERS: dict[str, Callable[[ProjectState, EffectDiagnostics, OutcomeMeasure], None]] = {
    "Overlap": _render_overlap_chart,
    "Balance": _render_balance_chart,
    "Other graphs": _render_graphs_chart,
}

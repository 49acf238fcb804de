"""Validation of link predictions: the cross-validated comparison of methods, and the assumptions checklist."""

from functools import partial

import streamlit as st

from workbench.lifting.assumptions import ASSUMPTION_ANSWER_LABELS, LIFTING_ASSUMPTIONS, PROBE_SELECTION_LABELS
from workbench.lifting.cross_validation import (
    FOLD_COUNT,
    NODES_METHOD,
    OVERALL_RATE_METHOD,
    POSITION_METHOD,
    STRUCTURE_METHOD,
)
from workbench.lifting.study import ProbeStudy
from workbench.project.probes import edits
from workbench.project.probes.report import describe_shared_nodes
from workbench.project.probes.state import ProbesProject
from workbench.ui import charts, session

_METHOD_DESCRIPTIONS = {
    STRUCTURE_METHOD: ("The pair’s surroundings (lifting)", "how the two ends are joined, and what lies around them"),
    NODES_METHOD: ("Each end on its own", "the same, but blind to how the two are joined"),
    POSITION_METHOD: ("Where the ends sit", "which part of the network each is in, as many recommenders do"),
    OVERALL_RATE_METHOD: ("The overall rate", "the same guess for every pair"),
}


def render_method_comparison(study: ProbeStudy) -> None:
    st.markdown(
        f"The probes were split into {FOLD_COUNT} parts, and each part was predicted from the others in four ways. "
        "**The shorter the bar, the better the prediction.**"
    )
    bars = []
    for row in (table := study.check.comparison).itertuples():
        loss, colour = row.log_loss, charts.BLUE if row.Index == STRUCTURE_METHOD else charts.GREY
        name, text = _METHOD_DESCRIPTIONS[row.Index][0], f"{loss:.3f} · right {row.accuracy:.0%} of the time"
        bars.append(charts.RangeBar(name, loss, loss, text, colour, (loss - row.margin, loss + row.margin)))
    title, x_max = "Surprise at what happened (log loss)", 1.4 * (table["log_loss"] + table["margin"]).max()
    charts.render_range_bars(bars, title, x_max, ".1f", "The error of four ways to predict a probe")
    st.caption("A line that does not reach the end of the overall rate’s bar shows a difference beyond chance (90%).")
    st.markdown("\n".join(f"- **{name}:** {description}." for name, description in _METHOD_DESCRIPTIONS.values()))
    if study.is_applicable:
        st.caption(
            "The intervals are widened by as much of lifting’s error as other methods could foresee in this test. "
            "A difference between pairs that nothing recorded predicts shows only if you probe pairs more than once."
        )


def render_assumption_checklist(project: ProbesProject, study: ProbeStudy | None) -> None:
    st.markdown(
        "The answers rest on these, and **the data cannot confirm them**. What you say is saved with the project."
    )
    for key, assumption in LIFTING_ASSUMPTIONS.items():
        left, right = st.columns([7, 3], vertical_alignment="center")
        evidence_text = ""
        if study and key == "spillover":
            evidence_text = describe_shared_nodes(study)
        elif study and key == "identifier" and study.check.verdict == "position wins":
            evidence_text = "The test on your probes speaks against this."
        text = f"**{assumption.statement}**  \n{assumption.violation_example} {evidence_text}"
        left.markdown(text, help=assumption.name, width="stretch")
        save_answer, labels = partial(edits.set_checklist_answer, project.path, key), ASSUMPTION_ANSWER_LABELS
        binding = session.bind_value(f"probes:assumption:{key}", project.checklist.get(key), save_answer)
        right.segmented_control(
            assumption.statement, list(labels), format_func=labels.__getitem__, label_visibility="collapsed", **binding
        )
    label = "**How were the pairs to probe chosen?** A choice made on something unrecorded biases the answers."
    binding = session.bind_value(
        "probes:selection", project.selection, partial(edits.set_option, project.path, "selection")
    )
    st.radio(
        label,
        list(PROBE_SELECTION_LABELS),
        None,
        PROBE_SELECTION_LABELS.__getitem__,
        disabled=not session.is_owner(),
        **binding,
    )

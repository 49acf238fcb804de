"""Side panel of the review editor: the effect of the last verdict, and the evidence for the selected edge."""

import streamlit as st

from workbench.discovery.registry import LEARNERS
from workbench.graph.causal_graph import Pair
from workbench.messages import format_path, format_percent
from workbench.project import edge_statistics, queue, results
from workbench.project.state import ProjectState
from workbench.review.contradictions import MIN_BIC_GAIN
from workbench.review.decision_log import get_effective_verdicts
from workbench.review.formatting import format_verdict, format_violation
from workbench.review.ranking import RankedEdge
from workbench.review.reviewed_graph import list_implied_orientations
from workbench.ui import charts, session
from workbench.ui.text import escape_markdown

_MAX_HISTORY_ENTRY_COUNT = 8


def render_verdict_feedback(project: ProjectState) -> None:
    """Render how the last verdict changed the graph's score and the answer, and any test that contradicts it."""
    if not (feedback := queue.compute_verdict_feedback(project)):
        return
    fit_text = "about as well"
    if abs(change := feedback.bic_change) >= MIN_BIC_GAIN:
        fit_text = f"{'better' if change > 0 else 'worse'} (its score moved by {change:+,.0f})"
    message = f"After the last verdict the graph fits the data {fit_text}."
    if (shift := feedback.effect_shift) is not None:
        shift_text = f"moved by {format_percent(shift)} of the outcome's range" if shift > 1e-9 else "did not move"
        message += f" The answer {shift_text}."
    if feedback.violations:
        violation_text = format_violation(feedback.violations[0])
        session.render_warning(f"{message} The data object: {violation_text}. You have the last word.")
    else:
        st.caption(escape_markdown(message))


def render_evidence_card(project: ProjectState, endpoints: Pair, ranked_edge: RankedEdge) -> None:
    """Render the plot, discovery methods, implied orientations and verdict history of `ranked_edge`."""
    edge, frame, labels = ranked_edge.edge, results.get_dataset(project.source).frame, project.labels
    if ranked_edge.row_count:
        charts.render_bivariate_plot(frame[edge.source], frame[edge.target], labels[edge.source], labels[edge.target])
    if edge_statistics.has_sign_reversal(project, ranked_edge):
        st.caption("Alone, as in the picture, the two go the opposite way. The weight allows for the other causes.")
    else:
        st.caption("The picture shows the two alone; the weight allows for the other causes.")
    lines = []
    is_found = {
        LEARNERS[run.request.method].title: endpoints in run.learned_graph.learned_pairs
        for run in project.runs
        if run.is_learned and project.is_run_current(run) and endpoints not in run.learned_graph.constrained_pairs
    }
    for prefix, expected in (("Found by", True), ("Not found by", False)):
        if titles := [title for title in is_found if is_found[title] == expected]:
            lines.append(f"{prefix} {', '.join(titles)}.")
    if edge.is_direct and not edge.settled_by:
        graph, verdicts = results.get_learned_graph(project), get_effective_verdicts(project.log)
        for orientation in ((edge.source, edge.target), (edge.target, edge.source)):
            if implied := list_implied_orientations(graph, project.knowledge, verdicts, orientation):
                text = ", ".join(map(format_path, implied[:3]))
                text += f" and {len(implied) - 3} more" if len(implied) > 3 else ""
                lines.append(f"{format_path(orientation)} would also settle {text}.")
    if sign := edge_statistics.get_direction_hint(project.source, endpoints):
        lines.append(f"The shape of the scatter hints at {format_path(endpoints[::sign])}. It is only a hint.")
    elif sign is not None:
        lines.append("The shape of the scatter gives no hint of the direction.")
    session.render_notices(lines)
    if history := [entry for entry in project.log if entry.verdict.pair == endpoints]:
        st.markdown("**History**")
        session.render_notices(
            f"{entry.reviewer or 'Unsigned'}, {entry.time[:16].replace('T', ' ')} UTC: "
            f"{'undo, back to ' if entry.undoes else ''}{format_verdict(entry.verdict)}"
            for entry in reversed(history[-_MAX_HISTORY_ENTRY_COUNT:])
        )
        if (omitted_count := len(history) - _MAX_HISTORY_ENTRY_COUNT) > 0:
            st.caption(f"And {omitted_count:,} before those, which the graph’s JSON file lists.")

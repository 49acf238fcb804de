"""Review page: confirm, reverse or reject each edge of the learned graph."""

from collections import Counter
from dataclasses import replace

import streamlit as st

from workbench.graph.causal_graph import make_pair
from workbench.messages import format_names, format_pairs, pluralize, quote_name
from workbench.project import grouped, jobs, queue, results
from workbench.project.facade import Project
from workbench.project.permissions import Permission
from workbench.project.state import LearningRequest
from workbench.review.decision_log import Verdict, find_disputes
from workbench.review.formatting import format_graph_check, format_verdict, format_violation
from workbench.review.statuses import STATEMENT_RULES
from workbench.ui import evidence_card, graph_query_view, session, table_replacement, timeline_editor
from workbench.ui.cancellation import track_page_progress
from workbench.ui.canvas import component, review_editor

_STATEMENT_LABELS = {statement: rule.form_label for statement, rule in STATEMENT_RULES.items() if rule.form_label}

st.title("Review")
timeline_editor.render_lag_caption(session.require_graph())
component.load_vis_library()
st.html("<style>.stMainBlockContainer { padding-inline: 2rem }</style>")  # the canvas needs the width


@st.fragment
@track_page_progress("fragment")
def render_review_panel() -> None:
    """Render the review editor, the evidence card, the graph checks and the graph queries."""
    project = st.session_state.shown = session.require_graph()
    order, endpoints = review_editor.get_editor_selection(project)
    # Fallback values, displayed if the slow computations below are cancelled.
    review_queue, check, within_cluster_results = queue.build_review_queue(project, "weight", False), None, {}
    with track_page_progress("review"):
        check = queue.check_project_graph(project) if st.session_state.get("checking") else None
        review_queue = queue.build_review_queue(project, order, check is not None)
        within_cluster_results = grouped.get_within_cluster_edges(project) if st.session_state.get("within") else {}
    left, right = st.columns([3, 1])
    with left:
        review_editor.render_review_editor(project, order, review_queue, within_cluster_results)
    with right:
        if review_queue.outcome:
            default_outcome_text = " None is named on the Data page, so this is the one with the most causes."
            is_named = review_queue.outcome == project.question.outcome
            text = f"Impact is on the outcome {quote_name(review_queue.outcome)}."
            session.render_caption(text if is_named else text + default_outcome_text)
        for item in review_queue.edges:
            if (pair := make_pair(item.edge.source, item.edge.target)) == endpoints:
                evidence_card.render_evidence_card(project, pair, item)
                break
        evidence_card.render_verdict_feedback(project)
        if disputed := find_disputes(project.log):
            st.markdown(f"**{pluralize(len(disputed), 'disagreement')}**, counted as unsure and marked !")
            session.render_notices(
                f"{format_names(pair)}: "
                + "; ".join(
                    f"{name or 'Unsigned'} says {format_verdict(verdict)}" for name, verdict in verdicts.items()
                )
                for pair, verdicts in disputed.items()
            )

    with st.container(horizontal=True, vertical_alignment="center"):
        if session.has_permission(Permission.LEARN) and st.button("Learn again with my verdicts", key="relearn"):
            run = project.runs[-1]
            request = replace(run.request, from_reviewed=False) if run.is_learned else LearningRequest()
            jobs.start_learning(project, request)
            st.rerun()
        st.toggle("Check the whole graph against the data", key="checking")
        if project.question.group:
            st.toggle("Test every edge within groups", key="within")
        session.render_page_link("probabilities", "Next: check the probabilities")
    if len(project.runs) > 1 and project.runs[-2].is_learned:
        headings = "New to review (★)", "No longer found", "Direction changed"
        changes = zip(headings, queue.compare_last_two_runs(project), strict=True)
        text = " ".join(f"{heading}: {format_pairs(sorted(pairs))}." for heading, pairs in changes if pairs)
        session.render_caption(f"Since the run before: {text or 'nothing changed but the verdicts.'}")
    if inactive_count := queue.count_inactive_verdicts(project):
        st.caption(f"Kept for when their columns are in use again: {pluralize(inactive_count, 'verdict')}.")
    if within_cluster_results:
        status_counts = Counter(item.within_cluster_status for item in within_cluster_results.values())
        text = ", ".join(f"{status} ({count})" for status, count in status_counts.most_common())
        st.info(f"Within groups, allowing for so many tests: {text}.")
    if check is not None:
        missing_edges_text = " The strongest are in the list as possibly missing edges (○)." if check.violations else ""
        st.info(format_graph_check(check) + missing_edges_text)
        session.render_notices(f"{format_violation(test)}." for test in check.violations[:12])
        if project.log:
            table_replacement.render_contradicted_verdicts(project, "rows")

    with st.expander("Ask the graph", key="asking", on_change="rerun"):
        if st.session_state.asking:
            query = st.radio(
                "Question", graph_query_view.QUERY_VIEWS, key="ask", horizontal=True, label_visibility="collapsed"
            )
            with track_page_progress("asking"):
                graph_query_view.QUERY_VIEWS[query](project)


@st.fragment(run_every=2)
def poll_project_changes() -> None:
    """Rerun the page when the stored project changes, e.g. through another reviewer's verdict."""
    if session.load_open_project() is not st.session_state.shown:
        st.rerun()


render_review_panel()
poll_project_changes()
project = st.session_state.shown
get_label = project.labels.__getitem__
names = sorted(results.get_reviewed_graph(project).pdag.nodes, key=get_label)

with st.expander("Add or change an edge without the mouse"), st.form("edge", border=False):
    with st.container(horizontal=True):
        source = st.selectbox("Variable", names, None, get_label, key="source")
        statement = st.selectbox("Verdict", _STATEMENT_LABELS, 0, _STATEMENT_LABELS.__getitem__, key="statement")
        target = st.selectbox("Other variable", names, None, get_label, key="target")
    reason = st.text_input("Reason (optional)", key="reason")
    if st.form_submit_button("Record", key="record"):
        if source and target:
            verdict = Verdict(source, target, statement, reason.strip())
            Project(project.path).record_review_step([verdict], st.session_state.get("reviewer", ""))
            st.rerun()
        st.error("Choose both variables.")

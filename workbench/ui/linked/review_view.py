"""The Dependencies tab: discovering, adding and reviewing relational dependencies."""

import streamlit as st

from workbench.errors import InvalidParameterError
from workbench.messages import format_names, pluralize
from workbench.project import jobs
from workbench.project.linked import edits, results
from workbench.project.linked.state import LinkedProject, RelationalRequest
from workbench.project.permissions import Permission
from workbench.relational.dependencies import Dependency
from workbench.relational.discovery import EXPLORATORY_WARNING
from workbench.relational.inflection import capitalize_first_letter
from workbench.relational.resolution import describe_constraint_conflict
from workbench.relational.schema import MAX_HOP_COUNT, Schema
from workbench.relational.sentences import describe_dependency
from workbench.review.decision_log import Verdict, find_disputes
from workbench.review.dependencies import DependencyVerdict, get_verdict_dependency, make_dependency_verdict
from workbench.review.formatting import format_verdict
from workbench.review.statuses import Statement
from workbench.ui import session
from workbench.ui.linked.dependency_editor import render_dependency_editor
from workbench.ui.text import escape_markdown

HOPS_HELP = "From a row to one of its links is one hop, and on to the linked row is another."


def render_dependencies_tab(project: LinkedProject) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if project.has_data:
            _render_discovery_controls(project)
        st.button("Add a dependency", key="add", on_click=st.session_state.update, kwargs={"adding": True})
        st.caption(_describe_discovery_status(project), width="stretch")
    render_dependency_editor(project)
    _render_review_summary(project)
    if st.session_state.get("adding"):
        st.dialog("Add a dependency", width="medium", on_dismiss=_close_add_dialog)(_render_add_dialog)(project)


def _render_discovery_controls(project: LinkedProject) -> None:
    last = project.runs[-1].request if project.runs else RelationalRequest()
    job = jobs.get_latest_job(project.path)
    is_clicked = st.button(
        "Discover again with my verdicts" if project.current_run else "Discover from the data",
        key="discover",
        type="secondary" if project.current_run else "primary",
        disabled=bool(job and job.is_running) or not session.has_permission(Permission.LEARN),
    )
    with st.popover("Options"):
        label = "Most hops between a cause and its effect"
        max_hops = st.number_input(label, 0, MAX_HOP_COUNT, last.hops, key="hops", help=HOPS_HELP)
        label = "Chance of a false alarm in each test"
        levels = sorted({0.05, 0.01, 0.001, 0.0001, last.level}, reverse=True)
        level = st.selectbox(label, levels, levels.index(last.level), "{:.2%}".format, key="level")
        label = "Most other values to allow for at once"
        max_conditioning_size = st.number_input(label, 1, 8, last.most_given, key="most_given")
    if is_clicked:
        edits.start_discovery(project, RelationalRequest(max_hops, level, max_conditioning_size))
        st.rerun()


def _describe_discovery_status(project: LinkedProject) -> str:
    if run := project.current_run:
        if run.findings.dependencies or run.required_dependencies:
            return EXPLORATORY_WARNING
        return "The data showed no dependency. More hops may find some."
    if project.runs:
        return "The tables or their keys have changed, so what was discovered is withheld. Your verdicts stand."
    return "A dependency says that one value depends on another, in its own row or in linked rows."


def _render_review_summary(project: LinkedProject) -> None:
    """Render orientation conflicts, discovery notices, reviewer disputes and the decision log."""
    reviewed = results.get_reviewed_model(project)
    for text in dict.fromkeys(map(describe_constraint_conflict, reviewed.orientation.conflicts)):
        st.warning(escape_markdown(text), icon=":material/sync_problem:")
    lines = list(project.current_run.notices) if project.current_run else []
    if names := sorted({name for fact in reviewed.orientation.overridden for name in fact.names}):
        lines.append(f"The data point another way than your verdicts among {format_names(names)}. The verdicts count.")
    for verdicts in find_disputes(project.log).values():
        text = "; ".join(f"{name or 'Unsigned'} says {_format_verdict(verdict)}" for name, verdict in verdicts.items())
        pair = get_verdict_dependency(next(iter(verdicts.values()))).pair
        lines.append(f"Reviewers disagree on {format_names(pair)}, which counts as unsure: {text}.")
    if count := reviewed.inactive_verdict_count:
        lines.append(f"Left aside, since their names or paths are gone: {pluralize(count, 'verdict')}.")
    session.render_notices(lines)
    with st.expander("Decision log", key="decision_log", on_change="rerun") as log_expander:
        if log_expander.open:
            st.dataframe(results.build_decision_frame(project).iloc[::-1], hide_index=True)


def _format_verdict(verdict: DependencyVerdict) -> str:
    return format_verdict(Verdict(*get_verdict_dependency(verdict).directed_edge, verdict.statement, verdict.reason))


def _close_add_dialog() -> None:
    st.session_state.adding = False


def _render_add_dialog(project: LinkedProject) -> None:
    schema = results.get_relational_schema(project)
    names = sorted(schema.class_by_attribute)

    def format_attribute(name: str) -> str:
        return name if name.endswith(owner := f"({schema.class_by_attribute[name]})") else f"{name} {owner}"

    with st.container(horizontal=True):
        effect = st.selectbox("This", names, None, format_attribute, key="effect")
        cause = st.selectbox("depends on", names, None, format_attribute, key="cause")
        max_hops = st.number_input("Most hops", 0, MAX_HOP_COUNT, 4, key="path_hops", help=HOPS_HELP, width=130)
    with session.report_errors():
        if cause and effect and (dependency := _select_relational_path(schema, cause, effect, max_hops)):
            is_undirected = st.checkbox("They are linked, but I do not know which is the cause", key="unknown")
            reason = st.text_input("Reason (optional)", key="reason").strip()
            if st.button("Add", key="record", type="primary"):
                statement = Statement.LINKED if is_undirected else Statement.CAUSES
                verdict = make_dependency_verdict(dependency, statement, reason)
                edits.record_dependency_review_step(project.path, [verdict], st.session_state.get("reviewer", ""))
                _close_add_dialog()
                st.rerun()


def _select_relational_path(schema: Schema, cause: str, effect: str, max_hops: int) -> Dependency | None:
    """Return the selected dependency of `effect` on `cause` within `max_hops`, or None if there is no path."""
    if cause == effect:
        message = "A value cannot depend on itself, even in other rows. Choose two different ones."
        raise InvalidParameterError(message, code="self_loop")
    paths = schema.paths(max_hops, schema.class_by_attribute[effect])
    candidates = [Dependency(path, cause, effect) for path in paths if path[-1] == schema.class_by_attribute[cause]]
    if not candidates:
        hops_text = pluralize(max_hops, "hop")
        st.info(f"No links lead from one to the other in {hops_text}. Allow more hops, or link their tables.")
        return None

    def format_option(dependency: Dependency) -> str:
        return escape_markdown(f"{capitalize_first_letter(describe_dependency(schema, dependency))}.")

    return st.radio("Which of these do you mean?", candidates, format_func=format_option, key=f"path:{effect}:{cause}")

"""The page of an open link probes project: whether lifting applies, and the tabs."""

from functools import partial

import streamlit as st

from workbench.lifting import study as lifting
from workbench.messages import format_percent, pluralize
from workbench.project import catalog
from workbench.project.probes import results
from workbench.project.probes.report import build_probes_report, summarize_study
from workbench.project.probes.results import ProbesAnalysis
from workbench.project.probes.state import ProbesProject
from workbench.ui import session
from workbench.ui.download_buttons import render_download_button
from workbench.ui.probes import pair_view, ranking_view, tables_view, validation_view
from workbench.ui.progress import render_job_progress

_PROGRESS_DELAY_SECONDS = 0.5  # a job that finishes sooner needs no progress bar
PAIR_TAB = "One pair"
RANKING_TAB = "Worth suggesting"
VALIDATION_TAB = "Does it work here?"
ASSUMPTIONS_TAB = "Assumptions"
TABLES_TAB = "Tables"


def render_probes_project(project: ProbesProject) -> None:
    with st.container():
        analysis = _poll_analysis(project)
        if analysis:
            _render_study_summary(project, analysis.study)
    tab_names = [PAIR_TAB, RANKING_TAB, VALIDATION_TAB, ASSUMPTIONS_TAB, TABLES_TAB]
    tabs = st.tabs(tab_names, key=f"probes:tab:{project.path.stem}", on_change="rerun")
    tab_name, tab = next((name, tab) for name, tab in zip(tab_names, tabs, strict=True) if tab.open)
    with tab:
        if tab_name == TABLES_TAB:
            _render_tables_tab(project, analysis)
        elif tab_name == ASSUMPTIONS_TAB:
            validation_view.render_assumption_checklist(project, analysis.study if analysis else None)
        elif analysis is None:
            st.caption("There are no answers yet. The Tables tab shows how the files are read.")
        elif tab_name == VALIDATION_TAB:
            validation_view.render_method_comparison(analysis.study)
        elif analysis.suggestions is None:
            st.markdown(
                "No pair gets an answer of its own. All that these probes support is their overall rate: "
                f"**{format_percent(analysis.study.probes.outcomes.mean())}** formed a link."
            )
            validation_view.render_method_comparison(analysis.study)
        elif tab_name == PAIR_TAB:
            pair_view.render_pair_tab(project, analysis.study, analysis.suggestions)
        else:
            ranking_view.render_ranking_tab(project, analysis.study, analysis.suggestions)


def _poll_analysis(project: ProbesProject) -> ProbesAnalysis | None:
    """Return the finished analysis of `project`, or render its progress or failure and return None."""
    attempt = results.get_or_start_analysis(project)
    attempt.job.finished.wait(_PROGRESS_DELAY_SECONDS if attempt.job.is_running else 0)
    if attempt.job.is_running:
        render_job_progress(project.path)
        if not attempt.job.is_running:  # the job finished before polling started
            st.rerun()
        return None
    if attempt.results:
        return attempt.results[0]
    if attempt.job.error:
        session.render_error(attempt.job.error)
    else:
        st.info("The work was cancelled.")
    st.button("Try again", key="probes:again", on_click=results.discard_analysis, args=(project.path,))
    return None


def _render_study_summary(project: ProbesProject, study: lifting.ProbeStudy) -> None:
    warn = partial(st.warning, icon=":material/warning:")
    if study.is_applicable:
        st.markdown(
            f"{summarize_study(study)} **Pairs in similar surroundings answered alike**, so the probes carry "
            "over to other pairs. This is called lifting."
        )
    else:
        st.warning(lifting.describe_lifting_verdict(study), icon=":material/block:")
    if study.is_applicable and (violated := project.violated_assumptions):
        warn(f"These answers may be biased. You said that this is not true: {' '.join(violated)}")
    if invalid_rows := {(problem.table, problem.row) for problem in study.problems}:
        warn(f"{pluralize(len(invalid_rows), 'row')} could not be used. The Tables tab lists each.")
    if study.selection.is_ambiguous:
        st.info(f"{lifting.AMBIGUOUS_MODE_WARNING} The Tables tab asks both.")
    if study.has_outcome_leakage:
        warn(lifting.OUTCOME_LEAKAGE_WARNING)
    elif already_linked := study.already_linked:
        st.caption(f"In {pluralize(len(already_linked), 'probe')} the pair was already linked; see the Tables tab.")


def _render_tables_tab(project: ProbesProject, analysis: ProbesAnalysis | None) -> None:
    with st.container():
        if analysis:
            shown_elsewhere = ("inferred_direction_mode", "not_applicable")
            notices = [notice for notice in analysis.notices if notice.code not in shown_elsewhere]
            session.render_notices([lifting.describe_direction_mode(analysis.study), *notices])
            if problems := analysis.study.flagged_rows:
                tables_view.render_row_problems(problems, "probes:problems")
    tables_view.render_table_settings(project)
    with st.container(horizontal=True):
        if analysis:
            build_report_text = partial(build_probes_report, project, analysis)
            render_download_button("Download the report", build_report_text, "link-probes.txt", "probes:report")
        if session.is_owner():
            build_file = partial(catalog.export_project, project.path)
            render_download_button("Download the project", build_file, f"link-probes{catalog.SUFFIX}", "probes:project")
            if st.button("Start on another network", key="probes:another"):
                st.session_state.project = ""
                st.query_params.pop("project", None)
                st.rerun()

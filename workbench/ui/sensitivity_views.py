"""The four tabs of the Sensitivity page, each a summary sentence and a ranked chart."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from workbench.effects.diagnostics import EffectDiagnostics, diagnose_effect
from workbench.effects.graph_sensitivity import rank_edge_sensitivities
from workbench.effects.ranking import RankedTreatment, TreatmentRanking
from workbench.effects.recommendations import find_best_by_subgroup, find_best_pair
from workbench.messages import format_names, format_percent, pluralize, quote_name, substitute_labels
from workbench.model.network import Model
from workbench.model.sensitivity import rank_cpt_entries, rank_findings
from workbench.project import answers
from workbench.project.advice import Advice, build_advice, describe_unranked_variables, get_best_and_worst_states
from workbench.project.diagnostic_summaries import summarize_diagnostics
from workbench.project.measures import OutcomeMeasure
from workbench.project.state import ProjectState
from workbench.ui import charts, diagnostics_view, outcomes, session
from workbench.ui.text import escape_markdown

_MAX_BAR_COUNT = 15


@dataclass(frozen=True)
class SensitivityQuery:
    """The model, outcome and goal that the Sensitivity page's tabs analyse."""

    project: ProjectState
    model: Model
    outcome: str
    measure: OutcomeMeasure
    is_lower_better: bool

    @property
    def ranking(self) -> TreatmentRanking:
        limit = None if st.session_state.get("rank_all") else answers.RANKING_LIMIT
        changeable = self.project.question.changeable
        return answers.get_treatment_ranking(self.model, self.outcome, self.measure.state, changeable, limit)

    @property
    def advice(self) -> Advice:
        return build_advice(self.project, self.ranking, self.measure, self.is_lower_better)

    def get_contrast_states(self, treatment: RankedTreatment) -> tuple[str, str]:
        """Return the best and the worst state of `treatment` for the goal."""
        return get_best_and_worst_states(treatment, self.is_lower_better)

    def diagnose_treatment(self, treatment: RankedTreatment) -> EffectDiagnostics:
        """Return the diagnostics for the effect of the best state of `treatment` versus its worst."""
        do, versus = ({treatment.name: state} for state in self.get_contrast_states(treatment))
        return diagnose_effect(self.model, self.outcome, do, versus=versus, state=self.measure.state)

    def select_treatment(self) -> RankedTreatment | None:
        treatments = {treatment.name: treatment for treatment in (*self.advice.treatments, *self.ranking.levers)}
        if not treatments:
            return None
        persistence = session.get_persistence_options(self.project, f"lever:{self.outcome}")
        name = st.selectbox("The effect of", treatments, 0, self.project.labels.__getitem__, width=380, **persistence)
        return treatments.get(name)


def render_treatment_advice(query: SensitivityQuery) -> None:
    """Render the recommended intervention, the ranking of treatments by effect size, and combined plans."""
    project, ranking, advice = query.project, query.ranking, query.advice
    session.render_info(advice.headline)
    if advice.qualifications:
        session.render_warning(" ".join(advice.qualifications))
    outcomes.render_review_buttons(project, advice.edges_to_review, "advice")
    if advice.treatments:
        _render_treatment_ranking(query)
        diagnostics_view.render_diagnostics_expander(
            project, query.outcome, query.measure, lambda: query.diagnose_treatment(advice.treatments[0])
        )
    _render_ranking_table(query)
    session.render_notices(describe_unranked_variables(ranking))
    if advice.treatments:
        _render_intervention_plans(query, advice)


def _render_treatment_ranking(query: SensitivityQuery) -> None:
    measure, labels, changeable = query.measure, query.project.labels, query.project.question.changeable
    treatments, bars = query.ranking.levers, []
    for rank, treatment in enumerate(treatments):
        is_changeable, change, text = treatment.name in changeable, treatment.effect.change, "could be nil"
        if rank >= _MAX_BAR_COUNT and not is_changeable:
            continue
        if treatment.is_significant or treatment.effect.unsettled:
            best, worst = map(quote_name, query.get_contrast_states(treatment))
            text = f"{measure.format_estimate(change)} ({best} against {worst})"
        name = labels[treatment.name] + (" (you can change this)" if is_changeable else "")
        colour = charts.BLUE if is_changeable or not changeable else charts.GREY
        bars.append(charts.RangeBar(name, change.low, change.high, text, colour, change.interval))
    title = f"Gap between its best and its worst setting{'; the line is 90% sure' if treatments[0].row_counts else ''}"
    x_max = 1.9 * max(1e-9, *(bar.interval[1] for bar in bars if bar.interval))
    charts.render_range_bars(bars, title, x_max, measure.axis_format, "Variables by how far they move the outcome")
    if any(treatment.effect.unsettled for treatment in treatments):
        st.caption("A pale bar holds only if an arrow that nobody has settled points one particular way.")


def _render_ranking_table(query: SensitivityQuery) -> None:
    ranking, labels, measure = query.ranking, query.project.labels, query.measure
    with st.expander("Every variable, with the rows behind it"):
        rows = []
        for treatment in ranking.levers:
            effect, counts = treatment.effect, treatment.row_counts
            gap = measure.format_estimate(effect.change) + measure.format_interval_suffix(effect.change)
            row_count = min(counts[treatment.best], counts[treatment.worst]) if counts else None
            note = substitute_labels(" ".join(effect.notes), labels)
            rows.append((labels[treatment.name], *query.get_contrast_states(treatment), gap, row_count, note))
        columns = ["Variable", "Best", "Worst", "Gap", "Rows of the rarer", "Note"]
        st.dataframe(pd.DataFrame(rows, columns=columns), hide_index=True)
        if names := ranking.without_effect:
            st.markdown(session.format_message(f"No effect, by assumption: {format_names(names, 30)}."))
        if ranking.unranked or st.session_state.get("rank_all"):
            st.toggle("Also estimate the variables that a quick look found weak", key="rank_all")


def _render_intervention_plans(query: SensitivityQuery, advice: Advice) -> None:
    """Render the best joint intervention on two treatments, and the best one per state of a covariate."""
    project, model, measure, labels = query.project, query.model, query.measure, query.project.labels
    treatments = [treatment for treatment in advice.treatments if treatment.is_significant]
    if len(treatments) > 1:
        st.header("The best two changes together")
        if best_pair := find_best_pair(model, query.outcome, treatments, measure.state, query.is_lower_better):
            result, plan = best_pair.effect.result, outcomes.format_intervention(project, best_pair.do)
            estimate_text = measure.format_estimate(result) + measure.format_interval_suffix(result)
            st.markdown(escape_markdown(f"Set {plan}: expect {estimate_text}."))
        else:
            st.markdown("No two changes together are known to do better than the best one alone.")
    covariates = [
        name
        for name in (treatment.name for treatment in query.ranking.levers)
        if name not in project.question.changeable
        and any(other.name not in model.dag_extensions.find_possible_ancestors([name]) for other in treatments)
    ]
    if not covariates:
        return
    st.header("The best change, case by case")
    label = "For each state of this cause, which stays as it is"
    options = session.get_persistence_options(project, f"case:{query.outcome}")
    name = st.selectbox(label, covariates, None, labels.__getitem__, placeholder="Choose a cause", width=380, **options)
    if not name:
        return
    plans = find_best_by_subgroup(model, query.outcome, treatments, name, measure.state, query.is_lower_better)
    bars = []
    for state, best in plans.items():
        label, change = f"If {state}: set {outcomes.format_intervention(project, best.do)}", best.effect.change
        text = measure.format_signed_estimate(change) + measure.format_signed_interval_suffix(change)
        bars.append(charts.DivergingBar(label, min(change.low, 0), max(change.high, 0), text))
    if bars:
        title = f"Change in {measure.description}"
        charts.render_diverging_bars(bars, title, measure.axis_format, "The best change in each case")
    else:
        st.markdown("These data have too few comparable rows in each state.")


def render_information_ranking(query: SensitivityQuery) -> None:
    """Render the variables ranked by their mutual information with the outcome."""
    labels = query.project.labels
    scores = [score for score in rank_findings(query.model, query.outcome) if score.share > 1e-9][:_MAX_BAR_COUNT]
    if not scores:
        st.info(escape_markdown(f"In this graph no variable tells anything about {labels[query.outcome]}."))
        return
    st.info(
        f"Seeing **{escape_markdown(labels[scores[0].name])}** tells most about "
        f"{escape_markdown(labels[query.outcome])}: it removes "
        f"{format_percent(scores[0].share)} of the uncertainty. A good sign of the outcome need not be a cause of it."
        + (" The network is too large for exact answers, so these are sampled." if scores[0].is_sampled else "")
    )
    bars = [
        charts.RangeBar(labels[score.name], score.share, score.share, format_percent(score.share), charts.ORANGE)
        for score in scores
    ]
    title = "Uncertainty removed by seeing it"
    charts.render_range_bars(bars, title, 1.2 * scores[0].share, "%", "Variables by what they tell")


def render_cpt_sensitivity(query: SensitivityQuery) -> None:
    """Render the CPT entries ranked by how far their 90% intervals move the answer."""
    project, measure, labels, treatment = query.project, query.measure, query.project.labels, query.select_treatment()
    do = {treatment.name: query.get_contrast_states(treatment)[0]} if treatment else {}
    if treatment and treatment.effect.source != "tables":
        st.caption("The effect comes from the rows. This shows what an exported model's answer would rest on.")
    entries = rank_cpt_entries(query.model, query.outcome, measure.state, do=do)
    query_text = f"{measure.description}{f' if we set {outcomes.format_intervention(project, do)}' if do else ''}"
    if not entries:
        st.info(escape_markdown(f"No estimated probability bears on {query_text}."))
        return
    bars = []
    for entry in entries:
        condition = ", ".join(f"{labels[parent]} {state}" for parent, state in entry.parent_configuration.items())
        name = f"{labels[entry.variable]} {entry.state}{' if ' if condition else ''}{condition}"
        text = f"{format_percent(entry.probability)} from {pluralize(entry.row_count or 0, 'row')}"
        bars.append(charts.DivergingBar(name, entry.change_at_low, entry.change_at_high, text))
    message = (
        f"The probability that matters most to {query_text} is that of {bars[0].name}. "
        f"It rests on {pluralize(entries[0].row_count or 0, 'row')}, "
        f"and could swing the answer by {measure.format_range(abs(bars[0].stop - bars[0].start))}."
    )
    st.info(escape_markdown(message))
    title = "Shift in the answer across the entry's 90% range"
    charts.render_diverging_bars(bars, title, measure.axis_format, "Table entries by their sway")


def render_edge_sensitivity(query: SensitivityQuery) -> None:
    """Render how far removing or reversing each edge moves the effect of a selected treatment."""
    model, measure, labels = query.model, query.measure, query.project.labels
    if not (treatment := query.select_treatment()):
        message = f"Nothing moves {labels[query.outcome]} in this graph, so there is no effect to question."
        st.info(escape_markdown(message))
        return
    (best_state, worst_state), diagnostics = query.get_contrast_states(treatment), query.diagnose_treatment(treatment)
    change, checks = diagnostics.effect.change, summarize_diagnostics(diagnostics, query.outcome, measure)
    confounding_texts = [check.text for check in checks if check.topic == "Hidden causes"]
    contrast_text = f"Setting {quote_name(treatment.name)} to {best_state} rather than {worst_state}"
    summary = f"{contrast_text} changes {measure.description} by {measure.format_signed_estimate(change)}."
    session.render_info(" ".join([summary, *confounding_texts]))
    outcomes.render_unoriented_warning(query.project, diagnostics.effect.unsettled)
    if model.training is None:
        st.caption("Trying other edges needs the rows, which this model came without.")
        return
    do, versus = {treatment.name: best_state}, {treatment.name: worst_state}
    if not (sensitivities := rank_edge_sensitivities(model, query.outcome, do, versus, measure.state)):
        st.markdown("Removing or reversing any one edge would leave that figure as it is.")
        return
    prefixes, bars = {"removed": "Without", "reversed": "Reversing"}, []
    for item in sensitivities[:_MAX_BAR_COUNT]:
        label = f"{prefixes[item.kind]} {' → '.join(labels[name] for name in item.edge)}"
        bars.append(charts.DivergingBar(label, 0, item.shift, measure.format_signed_range(item.shift, item.shift)))
    st.markdown("How that figure would move if one edge were different:")
    charts.render_diverging_bars(
        bars, "Shift in the effect", measure.axis_format, "Edges by how far they move the effect"
    )

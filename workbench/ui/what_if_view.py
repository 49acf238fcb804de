"""The What if page's answer: a summary, then cards for the baseline, conditional and interventional queries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import streamlit as st

from workbench.effects.answers import Effect, effect, what_if
from workbench.effects.diagnostics import diagnose_effect
from workbench.errors import WorkbenchError
from workbench.graph.separation import find_backdoor_path
from workbench.messages import format_percent
from workbench.model.distortion import is_cluster_dependent
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.project.measures import OutcomeMeasure
from workbench.project.scenarios import build_do_mapping, format_evidence, format_interventions
from workbench.project.state import ProjectState, SavedIntervention
from workbench.ui import charts, diagnostics_view, outcomes, session
from workbench.ui.text import escape_markdown


@dataclass(frozen=True)
class _QueryCard:
    """One query of the What if page, with its result once evaluated."""

    title: str
    caption: str
    colour: str
    sentence_prefix: str
    evidence: dict[str, str] = field(default_factory=dict)
    do: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # additional keyword arguments for the effect estimate
    states: dict[str, Estimate] = field(default_factory=dict)
    sampling_error: float = 0.0
    estimate: Estimate | None = None
    effect: Effect | None = None
    failure_reason: str = ""


def render_what_if_answer(
    project: ProjectState,
    model: Model,
    outcome: str,
    measure: OutcomeMeasure,
    evidence: dict[str, str],
    interventions: Sequence[SavedIntervention],
    options: dict[str, Any],
) -> Estimate | None:
    """Render the answer, and return the baseline estimate of `outcome`.

    `options` holds `versus` and `population`, if selected.
    """
    cards = _build_cards(project, measure, evidence, interventions, options)
    cards = [_evaluate_card(card, model, outcome, measure) for card in cards]
    last_card = cards[-1]
    if sentence := _build_summary(project, model, outcome, measure, cards):
        st.info(sentence)
    if last_card.effect:
        outcomes.render_unoriented_warning(project, last_card.effect.unsettled)
    x_max = max((estimate.high for card in cards for estimate in card.states.values()), default=1)
    x_max *= 1.9 if last_card.effect and last_card.effect.unsettled else 1.4  # a range needs a longer label
    for card, column in zip(cards, st.columns(len(cards), border=True), strict=True):
        with column:
            st.markdown(f"**{card.title}**  \n:gray[{card.caption}]")
            if not card.estimate:
                session.render_warning(card.failure_reason)
                continue
            st.subheader(escape_markdown(measure.format_estimate(card.estimate)), anchor=False)
            if measure.format_interval_suffix(card.estimate):
                st.caption(escape_markdown(f"90% sure: {measure.format_range(*card.estimate.interval)}"))
            if card.states:
                outcomes.render_state_probabilities(card.states, card.colour, x_max)
    if error := max(card.sampling_error for card in cards):
        st.warning(f"Too large for exact answers, so these are sampled. Standard error: up to {format_percent(error)}.")
    if last_card.effect:
        outcomes.render_effect_notes(last_card.effect)
        diagnose = partial(
            diagnose_effect, model, outcome, last_card.do, evidence=evidence, state=measure.state, **options
        )
        diagnostics_view.render_diagnostics_expander(project, outcome, measure, diagnose)
    return cards[0].estimate


def _build_summary(
    project: ProjectState, model: Model, outcome: str, measure: OutcomeMeasure, cards: Sequence[_QueryCard]
) -> str:
    last_card = cards[-1]
    sentences = {
        card.title: f"{escape_markdown(card.sentence_prefix)} "
        f"**{escape_markdown(measure.format_estimate(card.estimate))}**"
        for card in cards
        if card.estimate
    }
    observational_sentence = sentences.pop("If we see it", None)
    text = " ".join(f"{sentence}." for sentence in sentences.values())
    if not (result := last_card.effect):
        return text
    reference_text = ""
    if last_card.options or result.population_fraction < 1:
        reference_text = f" against {escape_markdown(measure.format_estimate(result.versus))}"
    change = escape_markdown(measure.format_signed_estimate(result.change))
    interval = escape_markdown(measure.format_signed_interval_suffix(result.change))
    text += f" That is a change of **{change}**{reference_text} {interval}".rstrip() + "."
    backdoor_text = _describe_backdoor_path(project, model, outcome, last_card.evidence, list(last_card.do))
    group = project.question.group
    if result.source == "groups" and group and _varies_between_clusters(model, [*last_card.do, outcome]):
        backdoor_text = " and by ".join(filter(None, [backdoor_text, f"their {project.labels[group]}"]))
    if backdoor_text and observational_sentence:
        text += f" {observational_sentence}, because the two are also tied by {escape_markdown(backdoor_text)}."
    return text


def _build_cards(
    project: ProjectState,
    measure: OutcomeMeasure,
    evidence: dict[str, str],
    interventions: Sequence[SavedIntervention],
    options: dict[str, Any],
) -> list[_QueryCard]:
    prefix = f"As things are, {measure.description} is"
    cards = [_QueryCard("As things are", "All cases, nothing changed", charts.GREY, prefix)]
    if evidence:
        prefix = f"Where {format_evidence(project, evidence)}, it is"
        cards.append(_QueryCard("Among these cases", "Nothing changed", charts.GREY, prefix, evidence))
    if interventions and all(len(intervention.probabilities) == 1 for intervention in interventions):
        observed = evidence | {item.variable: item.probabilities[0][0] for item in interventions}
        prefix = "Where it is so already we see"
        cards.append(_QueryCard("If we see it", "Cases where it happens to be so", charts.ORANGE, prefix, observed))
    if interventions:
        populations = {"treated": " for the cases that have it now", "overlap": " for the cases that can be compared"}
        scope_text = (" there" if evidence else "") + populations.get(options.get("population", ""), "")
        prefix = f"If we set {format_interventions(project, interventions)}{scope_text}, expect"
        do = build_do_mapping(interventions)
        cards.append(
            _QueryCard("If we set it", "We step in and make it so", charts.BLUE, prefix, evidence, do, options)
        )
    return cards


def _evaluate_card(card: _QueryCard, model: Model, outcome: str, measure: OutcomeMeasure) -> _QueryCard:
    """Return `card` with its result or failure reason.

    Cards fail independently: a state with zero probability as evidence can still be set by intervention.
    """
    try:
        result = None
        if card.do:
            result = effect(model, outcome, card.do, evidence=card.evidence, state=measure.state, **card.options)
        if result and card.options and (result.population_fraction < 1 or "population" in card.options):
            # The state probabilities would describe a different population.
            return replace(card, effect=result, estimate=result.result)
        answer = what_if(model, outcome, card.evidence, card.do)
    except WorkbenchError as error:
        return replace(card, failure_reason=str(error))
    estimate = result.result if result else measure.extract_estimate(answer)
    return replace(card, states=answer.states, sampling_error=answer.sampling_error, effect=result, estimate=estimate)


def _varies_between_clusters(model: Model, names: Sequence[str]) -> bool:
    if not (training := model.training) or training.design.labels is None:
        return False
    return all(is_cluster_dependent(training.codes[name], training.design.labels) for name in names)


def _describe_backdoor_path(
    project: ProjectState, model: Model, outcome: str, evidence: dict[str, str], treatments: list[str]
) -> str:
    """Format an open backdoor path from one of `treatments` to `outcome`, or return "" if there is none."""
    graph = model.pdag.with_dag(model.network.directed_edges).latent_dag
    directed_edges = model.pdag.directed_edges | (set(graph.edges) - model.network.directed_edges)
    labels: dict[Any, str] = dict.fromkeys(model.pdag.bidirected_edges, "a hidden cause")
    labels.update(project.labels)
    for treatment in treatments:
        if path := find_backdoor_path(graph, treatment, outcome, {*evidence, *treatments} - {treatment}):
            steps = (
                f"{'→' if (a, b) in directed_edges else '←' if (b, a) in directed_edges else '–'} {labels[b]}"
                for a, b in pairwise(path)
            )
            return " ".join([labels[treatment], *steps])
    return ""

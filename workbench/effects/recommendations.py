"""Recommendations from a treatment ranking: the best pair of interventions, and the best by subgroup."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from workbench.effects.answers import Effect, summarize_effect
from workbench.effects.evaluation import evaluate_question
from workbench.effects.question import EffectQuestion, Policy
from workbench.effects.ranking import RankedTreatment
from workbench.effects.winners_curse import (
    compute_bonferroni_level,
    evaluate_selections,
    find_contenders,
    merge_estimates,
    select_by_split,
)
from workbench.errors import WorkbenchError
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.progress import mute_progress, track_progress

_MAX_TREATMENTS_FROM_ROWS, _MAX_TREATMENTS_FROM_CPTS = 3, 6
_MAX_STATES_FROM_CPTS = 3


@dataclass(frozen=True)
class RecommendedAction:
    """An intervention `do`, and its `effect` against no intervention, corrected for the winner's curse."""

    do: dict[str, str]
    effect: Effect


def find_best_pair(
    model: Model, outcome: str, treatments: Sequence[RankedTreatment], state: object = None, minimize: bool = False
) -> RecommendedAction | None:
    """Return the joint intervention on two of `treatments` that maximizes `outcome`, or minimizes it.

    Return None if no pair does as well as the best single intervention.
    """
    candidates = []
    for pair in combinations(_select_treatments(model, treatments), 2):
        names = [treatment.name for treatment in pair]
        # If one treatment acts only through the other, setting both equals setting that other.
        if model.dag_extensions.find_possible_ancestors([outcome], names).issuperset(names):
            state_pairs = product(*(_list_candidate_states(model, treatment, minimize) for treatment in pair))
            candidates.append([dict(zip(names, states, strict=True)) for states in state_pairs])
    if (action := _choose_action(model, outcome, state, candidates, None, minimize)) is None:
        return None
    result, effects = action.effect.result, [treatment.effect for treatment in treatments]
    if minimize:
        return action if result.high <= min(effect.versus.high for effect in effects) + 1e-12 else None
    return action if result.low >= max(effect.result.low for effect in effects) - 1e-12 else None


def find_best_by_subgroup(
    model: Model,
    outcome: str,
    treatments: Sequence[RankedTreatment],
    subgroup_variable: str,
    state: object = None,
    minimize: bool = False,
) -> dict[str, RecommendedAction]:
    """Return the best single intervention for each state of `subgroup_variable`.

    Only the `treatments` that cannot affect `subgroup_variable` are considered.
    """
    causes = model.dag_extensions.find_possible_ancestors([subgroup_variable])
    candidates = []
    for treatment in _select_treatments(model, [treatment for treatment in treatments if treatment.name not in causes]):
        states = dict.fromkeys([*_list_candidate_states(model, treatment, minimize), treatment.best, treatment.worst])
        candidates.append([{treatment.name: value} for value in states])
    actions = {
        subgroup: _choose_action(model, outcome, state, candidates, (subgroup_variable, index), minimize)
        for index, subgroup in enumerate(model.variables[subgroup_variable].states)
    }
    return {subgroup: action for subgroup, action in actions.items() if action}


def _select_treatments(model: Model, treatments: Sequence[RankedTreatment]) -> list[RankedTreatment]:
    """Return the strongest `treatments` whose effect is positive under every edge orientation."""
    positive = [treatment for treatment in treatments if treatment.effect.change.low > 0]
    return positive[: _MAX_TREATMENTS_FROM_ROWS if model.training else _MAX_TREATMENTS_FROM_CPTS]


def _list_candidate_states(model: Model, treatment: RankedTreatment, minimize: bool) -> Sequence[str]:
    states = model.variables[treatment.name].states
    if len(states) <= (2 if model.training else _MAX_STATES_FROM_CPTS):
        return states
    return [treatment.worst if minimize else treatment.best]


def _choose_action(
    model: Model,
    outcome: str,
    state: object,
    candidates: Sequence[Sequence[dict[str, str]]],
    evidence: tuple[str, int] | None,
    minimize: bool,
) -> RecommendedAction | None:
    """Return the best of `candidates`, corrected for the winner's curse, or None.

    Each group of `candidates` sets the same variables. A group that cannot be estimated is skipped.
    """
    variable, sign = model.get_variable(outcome), -1 if minimize else 1
    observations = ((model.variables[evidence[0]], evidence[1]),) if evidence else ()
    question = EffectQuestion(variable, state is None, evidence=observations)
    output = 0 if state is None else variable.get_state_index(state)
    options = []
    for group in track_progress(candidates, "Trying the best changes"):
        interventions = tuple(
            tuple(Policy.for_state(model.variables[name], do[name]) for name in sorted(do)) for do in group
        )
        with suppress(WorkbenchError), mute_progress():
            evaluation = evaluate_question(model, replace(question, interventions=interventions), output)
            if all(estimate.population_fraction == 1 for estimate in evaluation.estimates):
                options += [(do, evaluation, index) for index, do in enumerate(group)]
    if not options:
        return None
    gains, influence = [], []
    for _, evaluation, index in options:
        change = evaluation.summarize_contrast(index, -1, output)
        splits = evaluation.leading_estimate.split_influence
        gains.append(-change.high if minimize else change.low)
        influence.append(sign * (splits[:, index, output] - splits[:, -1, output]))
    values, split_influence = np.array(gains), np.column_stack(influence)
    do, evaluation, index = options[int(values.argmax())]
    effect = summarize_effect(evaluation, index, -1, output)
    cross_validated = evaluate_selections(values, split_influence, select_by_split(values, split_influence))
    shift = sign * (cross_validated - values.max())
    level = compute_bonferroni_level(int(find_contenders(values, effect.change).sum()))

    def correct_estimate(reference: int | None) -> Estimate:
        uncorrected = evaluation.summarize_contrast(index, reference, output, level)
        shifted = replace(uncorrected, low=uncorrected.low + shift, high=uncorrected.high + shift)
        return merge_estimates(shifted, uncorrected)

    return RecommendedAction(do, replace(effect, result=correct_estimate(None), change=correct_estimate(-1)))

"""Ranking of treatments by the difference in the outcome between their best and worst states."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from workbench.effects.alternatives import assume_direct_edges, identify_conservatively
from workbench.effects.answers import Effect, summarize_effect
from workbench.effects.evaluation import QuestionEvaluation, evaluate_question, get_diagram
from workbench.effects.identification import Estimand
from workbench.effects.question import EffectQuestion, Policy
from workbench.effects.sample import get_column, is_continuous
from workbench.effects.screening import TreatmentScreen
from workbench.effects.winners_curse import (
    compute_bonferroni_level,
    evaluate_selections,
    find_contenders,
    merge_estimates,
    select_by_split,
)
from workbench.errors import InsufficientDataError, InvalidParameterError
from workbench.messages import quote_name
from workbench.model.confounding import LatentConfoundingError
from workbench.model.cpt import TableTooLargeError
from workbench.model.dag_extensions import ANSWER_TOLERANCE
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.progress import mute_progress, track_progress
from workbench.stats.blas import limit_blas_threads

_MIN_STATE_ROWS = 10


@dataclass(frozen=True)
class RankedTreatment:
    """One treatment of a `TreatmentRanking`.

    Attributes
    ----------
    name : str
        The treatment variable.
    best, worst : str
        The states that give the highest and the lowest outcome.
    effect : Effect
        The effect of `best` against `worst`, corrected for their selection (the winner's
        curse). If the selection is unambiguous, it equals the result of `effect`.
    row_counts : dict of str to int
        The number of rows in each state. Empty if the model has no counts.
    split_influence : numpy.ndarray
        The influence of each cross-validation split of the rows on `effect.change`.
    """

    name: str
    best: str
    worst: str
    effect: Effect
    row_counts: dict[str, int]
    split_influence: np.ndarray = field(compare=False, repr=False)  # on `effect.change`

    @property
    def is_significant(self) -> bool:
        """Whether the interval of `effect.change` lies above zero."""
        return self.effect.change.interval[0] > 0


@dataclass(frozen=True)
class TreatmentRanking:
    """The result of `rank_levers`.

    Attributes
    ----------
    baseline : float
        The outcome without intervention.
    levers : tuple of RankedTreatment
        In descending order of the smallest effect over the edge orientations, then of the largest.
    without_effect : tuple of str
        The treatments that have no effect, by assumption.
    unidentified : tuple of str
        The treatments whose effect a latent confounder makes unidentifiable.
    unanswerable : tuple of str
        The treatments with too few rows to compare, or that need missing rows or an oversized CPT.
    unranked : tuple of str
        The treatments that the linear screen ranked beyond `limit`.
    """

    baseline: float
    levers: tuple[RankedTreatment, ...]
    without_effect: tuple[str, ...]
    unidentified: tuple[str, ...]
    unanswerable: tuple[str, ...]
    unranked: tuple[str, ...]


def rank_levers(
    model: Model,
    outcome: str,
    state: object = None,
    among: Iterable[str] | None = None,
    *,
    limit: int | None = None,
    include: Collection[str] = (),
) -> TreatmentRanking:
    """Rank treatments by their effect on the mean of an outcome, or on the probability of a state.

    Each treatment's best state is compared with its worst. The estimate is cross-validated and its
    interval is Bonferroni-corrected, because those states are selected from the same rows.

    Parameters
    ----------
    model : Model
        From `fit` or `read_model`.
    outcome : str
        The variable to measure.
    state : object, optional
        The state of `outcome` whose probability is measured. By default, the mean is measured.
    among : iterable of str, optional
        The treatments to rank. By default, every other variable.
    limit : int, optional
        Estimate only this many treatments, those that a linear screen ranks first. By default, or if
        `model` has no rows, all are estimated.
    include : collection of str, optional
        The members of `among` to estimate regardless of `limit`.

    Returns
    -------
    TreatmentRanking
        The ranked treatments in `levers`, and the names of the others by the reason for their omission.

    Raises
    ------
    InvalidParameterError
        If `outcome`, `state` or a name in `among` is unknown.

    Examples
    --------
    >>> ranking = wb.rank_levers(model, "Exam score", among=["Tutoring"])
    >>> [treatment.name for treatment in ranking.levers]
    ['Tutoring']
    """
    variable = model.get_variable(outcome)
    variable.get_state_values(state)
    question = EffectQuestion(variable, state is None)
    output = 0 if state is None else variable.get_state_index(state)
    candidates = model.variables if among is None else among
    names = sorted({model.get_variable(name).name for name in candidates} - {variable.name})
    include = {model.get_variable(name).name for name in include}
    if limit is not None and limit < 0:
        raise InvalidParameterError(f"`limit` cannot be {limit!r}. Give 0 or more.", code="out_of_range")
    screened = names if limit is None or len(names) <= limit else _screen_treatments(model, variable.name, names, limit)
    treatments, without_effect, unidentified, unanswerable = [], [], [], []
    selected = [name for name in names if name in screened or name in include]
    for name in track_progress(selected, "Trying each variable"):
        try:
            with mute_progress():
                treatment = _estimate_treatment(model, question, output, name)
        except LatentConfoundingError:
            unidentified.append(name)
        except InsufficientDataError, TableTooLargeError:
            unanswerable.append(name)
        else:
            treatments += [treatment] if treatment else []
            without_effect += [] if treatment else [name]
    scale = float(np.ptp(variable.get_state_values(state))) or 1.0

    def get_sort_key(treatment: RankedTreatment) -> tuple[float, float]:
        change = treatment.effect.change
        return -round(max(change.low, 0) / scale, 9), -round(change.high / scale, 9)

    baseline = evaluate_question(model, question, output).summarize_contrast(0, None, output).low
    unranked = [name for name in names if name not in selected]
    omitted = map(tuple, (without_effect, unidentified, unanswerable, unranked))
    return TreatmentRanking(baseline, tuple(sorted(treatments, key=get_sort_key)), *omitted)


def find_tied_treatments(treatments: Sequence[RankedTreatment]) -> list[RankedTreatment]:
    """Return the `treatments` whose effect is not significantly smaller than that of the first."""
    leader = treatments[0].effect.change
    margin = leader.low - leader.interval[0]

    def is_tied(change: Estimate) -> bool:
        return leader.low - change.high < np.hypot(margin, change.interval[1] - change.high)

    return [treatment for treatment in treatments[1:] if is_tied(treatment.effect.change)]


def estimate_top_treatment_effect(treatments: Sequence[RankedTreatment]) -> float:
    """Return the effect of the best of `treatments`, cross-validated over the choice of treatment too."""
    changes = np.array([treatment.effect.change.low for treatment in treatments])
    influence = np.column_stack([treatment.split_influence for treatment in treatments]) * (changes != 0)
    return evaluate_selections(changes, influence, select_by_split(changes, influence))


def list_settable_states(model: Model, name: str) -> list[str]:
    """Return the states of `name` that enough rows have for a comparison."""
    states = model.variables[name].states
    if model.training is None:
        return list(states)
    counts = _count_states(model, name)
    return [state for state in states if counts[state] >= min(_MIN_STATE_ROWS, max(sorted(counts.values())[-2:][0], 1))]


def _count_states(model: Model, name: str) -> dict[str, int]:
    states = model.variables[name].states
    if model.training:
        counts = np.bincount(model.training.codes[name] + 1, minlength=len(states) + 1)[1:]
    elif (table_counts := model.tables[name].counts) is not None:
        counts = table_counts.reshape(-1, len(states)).sum(axis=0)
    else:
        return {}
    return dict(zip(states, counts.tolist(), strict=True))


@limit_blas_threads()
def _screen_treatments(model: Model, outcome: str, names: list[str], limit: int) -> list[str]:
    """Return the `limit` members of `names` with the largest linear screening score for `outcome`."""
    if (training := model.training) is None:
        return names
    model_diagram, screen = get_diagram(model), TreatmentScreen(training, model.variables)

    def compute_score(name: str) -> float:
        estimand = Estimand(outcome, (name,))
        diagram, _ = assume_direct_edges(model_diagram, estimand, model.provenance)
        identification = identify_conservatively(diagram, estimand, model.provenance, 0)
        if not identification.has_effect and name not in causes:
            return 0.0
        return screen.score_treatment(outcome, name, identification.adjustment_set)

    causes = model.dag_extensions.find_possible_ancestors([outcome])
    scores = {name: compute_score(name) for name in track_progress(names, "Screening the variables")}
    return sorted(names, key=lambda name: -round(scores[name], 9))[:limit]


def _estimate_treatment(model: Model, question: EffectQuestion, output: int, name: str) -> RankedTreatment | None:
    """Estimate the effect of the best state of `name` against its worst. Return None if it has no effect."""

    def evaluate_states(states: Sequence[str], may_trim: bool) -> QuestionEvaluation:
        interventions = tuple((Policy.for_state(model.variables[name], state),) for state in states)
        return evaluate_question(model, replace(question, interventions=interventions, may_trim=may_trim), output)

    states = list_settable_states(model, name)
    if len(states) < 2 and len(model.variables[name].states) > 1:
        raise InsufficientDataError(f"{quote_name(name)} has only one state with enough rows.", code="too_few_rows")
    evaluation = evaluate_states(states, may_trim=False)
    values, influence = _get_widest_values(evaluation, output)
    if np.ptp(values) <= ANSWER_TOLERANCE * (np.ptp(question.outcome.get_state_values()) if question.is_mean else 1):
        return None
    is_dose = model.training and is_continuous(get_column(model.training, name))
    if not (evaluation.uses_cpts or is_dose) and any(estimate.warnings for estimate in evaluation.estimates):
        states = [states[values.argmax()], states[values.argmin()]]  # overlap is poor, and depends on the pair
        evaluation = evaluate_states(states, may_trim=True)
        values, influence = _get_widest_values(evaluation, output)
    best, worst = int(values.argmax()), int(values.argmin())
    effect = _correct_for_selection(evaluation, output, values, influence)
    split_influence = influence[:, best] - influence[:, worst]
    return RankedTreatment(name, states[best], states[worst], effect, _count_states(model, name), split_influence)


def _get_widest_values(evaluation: QuestionEvaluation, output: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcome for each state, and its split influence, in the alternative where they differ most."""
    estimate = max(evaluation.in_range_estimates, key=lambda estimate: np.ptp(estimate.means[:-1, output]))
    return estimate.means[:-1, output], estimate.split_influence[:, :-1, output]


def _correct_for_selection(
    evaluation: QuestionEvaluation, output: int, values: np.ndarray, influence: np.ndarray
) -> Effect:
    """Return the effect of the highest of `values` against the lowest, corrected for the winner's curse."""
    best, worst = int(values.argmax()), int(values.argmin())
    effect = summarize_effect(evaluation, best, worst, output)
    could_be_best, could_be_worst = find_contenders(values, effect.change), find_contenders(-values, effect.change)
    could_be_pair = np.triu(np.outer(could_be_best, could_be_worst) | np.outer(could_be_worst, could_be_best), 1)
    choices = {best: select_by_split(values, influence), worst: select_by_split(-values, -influence)}
    cross_validated = evaluation
    # If every split selects the same two states, in either order, their difference needs no correction.
    if not np.isin([*choices.values()], [best, worst]).all():
        estimates = [replace(estimate, means=estimate.means.copy()) for estimate in evaluation.estimates]
        for estimate, original in zip(estimates, evaluation.estimates, strict=True):
            means, splits = original.means[:, output], original.split_influence[..., output]
            for index, split_choices in choices.items():
                estimate.means[index, output] = evaluate_selections(means, splits, split_choices)
        cross_validated = replace(evaluation, estimates=estimates)

    def correct_estimate(policy: int, reference: int | None, contenders: np.ndarray) -> Estimate:
        level = compute_bonferroni_level(int(contenders.sum()))
        uncorrected = evaluation.summarize_contrast(policy, reference, output, level)
        return merge_estimates(cross_validated.summarize_contrast(policy, reference, output), uncorrected)

    result, versus = correct_estimate(best, None, could_be_best), correct_estimate(worst, None, could_be_worst)
    return replace(effect, result=result, versus=versus, change=correct_estimate(best, worst, could_be_pair))

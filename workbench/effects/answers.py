"""The public queries about one outcome: `effect` and `what_if`."""

from dataclasses import dataclass, replace
from html import escape
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from workbench.effects.alternatives import find_unreviewed_edges
from workbench.effects.design import EstimationDesign, plan_design
from workbench.effects.evaluation import DEFAULT_LEVEL, QuestionEvaluation, evaluate_question
from workbench.effects.identification import IdentificationMethod
from workbench.effects.notes import describe_method, list_effect_warnings
from workbench.effects.question import EffectQuestion, Policy, Population, parse_question
from workbench.effects.sample import get_column, is_continuous
from workbench.errors import InvalidParameterError
from workbench.graph.causal_graph import Pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_range, quote_name
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.model.scenarios import VariableAssignments


@dataclass(frozen=True)
class Effect:
    """The estimated effect of an intervention, as returned by `effect`.

    Attributes
    ----------
    result : Estimate
        The outcome under the intervention. Each estimate has `low` and `high`, its range over the
        orientations of the undirected edges, and `interval`, the confidence interval around that range.
    versus : Estimate
        The outcome under the reference intervention, or under none.
    change : Estimate
        The difference between `result` and `versus`.
    estimator : str
        "aipw", "dose_response", "sequential", "formula", "cpt", or "assumption" if a person excluded
        the effect.
    adjustment_set : frozenset of str
        The variables that were adjusted for.
    source : str
        "rows", "groups" if rows were compared within their clusters, or "tables" for the CPTs.
    level : float
        The confidence level of the intervals.
    population_fraction : float
        The fraction of the requested population that the estimates apply to. It is below 1 if the
        population was trimmed for poor overlap.
    unsettled : tuple of (str, str)
        The edges whose direction makes `change.low` differ from `change.high`, the most important first.
    unreviewed : tuple of (str, str)
        The learned edges on the causal paths that nobody has reviewed.
    notes : tuple of str
        Sentences that describe the method, followed by `cautions`.
    cautions : tuple of str
        Warnings about the limits of the estimate.
    """

    result: Estimate
    versus: Estimate
    change: Estimate
    estimator: str
    adjustment_set: frozenset[str]
    source: Literal["tables", "rows", "groups"]
    level: float
    population_fraction: float
    unsettled: tuple[Pair, ...]
    unreviewed: tuple[DirectedEdge, ...]
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    def _repr_html_(self) -> str:
        """Return the table that a notebook shows, followed by the notes."""
        estimates = {"result": self.result, "versus": self.versus, "change": self.change}
        rows = {
            name: {
                "estimate": format_range(f"{estimate.low:.4g}", f"{estimate.high:.4g}"),
                f"{100 * self.level:g}% interval": format_range(*(f"{bound:.4g}" for bound in estimate.interval)),
            }
            for name, estimate in estimates.items()
        }
        notes = "".join(f"<p>{escape(note)}</p>" for note in (f"Estimator: {self.estimator}", *self.notes))
        return pd.DataFrame.from_dict(rows, orient="index").to_html() + notes


@dataclass(frozen=True)
class WhatIfAnswer:
    """The estimated distribution of an outcome, as returned by `what_if`.

    Attributes
    ----------
    states : dict of str to Estimate
        The probability of each state.
    mean : Estimate or None
        The mean of a numeric outcome, in its own units. None for a categorical outcome.
    unsettled : tuple of (str, str)
        The edges whose direction changes the answer, the most important first.
    sampling_error : float
        The Monte Carlo error of a probability. 0 unless the network was too large for exact inference.
    notes : tuple of str
        A description of the method, and warnings. Empty without an intervention.
    """

    states: dict[str, Estimate]
    mean: Estimate | None
    unsettled: tuple[Pair, ...]
    sampling_error: float
    notes: tuple[str, ...] = ()


def effect(
    model: Model,
    outcome: str,
    do: VariableAssignments,
    *,
    versus: VariableAssignments = None,
    evidence: VariableAssignments = None,
    state: object = None,
    population: Population = "all",
    level: float = DEFAULT_LEVEL,
) -> Effect:
    """Estimate the effect of an intervention on the mean of an outcome, or on the probability of a state.

    The effect is identified from the graph and estimated from the training rows, by cross-fitted
    augmented inverse probability weighting (AIPW) or its dose-response and sequential variants. The CPTs
    are used if the model has no rows, or if an override affects the answer.

    Parameters
    ----------
    model : Model
        From `fit` or `read_model`.
    outcome : str
        The variable to measure.
    do : mapping
        For each treatment: a state, an exact dose, probabilities by state, or a `Rule`.
    versus : mapping, optional
        The reference intervention, on the same treatments as `do`. By default, no intervention.
    evidence : mapping, optional
        The observed state of each variable to condition on.
    state : object, optional
        The state of `outcome` whose probability is measured. By default, the mean is measured.
    population : {"all", "treated", "overlap"}, default "all"
        "treated" is the rows that already have the state that `do` sets. "overlap" is the rows that could
        have any of the compared states. If most rows lack overlap, "all" is trimmed too, with a note.
    level : float, default 0.9
        The confidence level of the intervals, between 0 and 1.

    Returns
    -------
    Effect
        The outcome under `do` and under `versus`, and their difference, each with an interval.

    Raises
    ------
    InvalidParameterError
        If a variable or state is unknown, `do` is empty or sets `outcome`, `versus` sets other variables
        than `do`, or `population` or `level` is invalid.
    NotIdentifiedError
        If a latent confounder makes the effect unidentifiable.
    InsufficientDataError
        If a dose lies outside the observed range, or too few rows can be compared.
    RowsRequiredError
        If `model` has no rows and its CPTs cannot give the answer.

    Examples
    --------
    >>> result = wb.effect(model, "Exam score", {"Tutoring": "yes"}, versus={"Tutoring": "no"})
    >>> result.estimator
    'aipw'
    >>> lower, upper = result.change.interval
    """
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InvalidParameterError(
            f"level must lie between 0 and 1, such as 0.9, not {level!r}.", code="invalid_level"
        )
    question, output = build_question(model, outcome, do, versus, evidence, state, population)
    return summarize_effect(evaluate_question(model, question, output), 0, 1, output, level)


def what_if(
    model: Model, outcome: str, evidence: VariableAssignments = None, do: VariableAssignments = None
) -> WhatIfAnswer:
    """Estimate the distribution of an outcome, given evidence and under an intervention.

    With `do`, each estimate equals the `result` of `effect`. Without it, the probabilities are those of
    `Model.query`.

    Parameters
    ----------
    model : Model
        From `fit` or `read_model`.
    outcome : str
        The variable to measure.
    evidence : mapping, optional
        The observed state of each variable to condition on.
    do : mapping, optional
        For each treatment: a state, an exact dose, probabilities by state, or a `Rule`.

    Returns
    -------
    WhatIfAnswer
        The probability of each state and, for a numeric outcome, the mean, each with a 90% interval.

    Raises
    ------
    InvalidParameterError
        If a variable or state is unknown, or a variable is in both `evidence` and `do`.
    NotIdentifiedError
        If a latent confounder makes the effect of `do` unidentifiable.
    InsufficientDataError
        If a dose lies outside the observed range, or too few rows can be compared.
    RowsRequiredError
        If `model` has no rows and its CPTs cannot give the answer.

    Examples
    --------
    >>> answer = wb.what_if(model, "Tutoring", evidence={"Fee waiver": "yes"})
    >>> sorted(answer.states)
    ['no', 'yes']
    >>> mean = wb.what_if(model, "Exam score", do={"Tutoring": "yes"}).mean
    """
    question = parse_question(model, outcome, False, evidence, *([do] if do else []))
    evaluation = evaluate_question(model, question)
    mean = None
    if question.outcome.means:
        mean = evaluate_question(model, replace(question, is_mean=True)).summarize_contrast(0, None, 0)
    return WhatIfAnswer(
        evaluation.summarize_states(),
        mean,
        evaluation.find_direction_sensitive_edges([estimate.means[0] for estimate in evaluation.estimates]),
        max(estimate.sampling_error for estimate in evaluation.estimates),
        summarize_effect(evaluation, 0, 1, 0).notes if do else (),
    )


def estimate_state_ranges(
    model: Model, outcome: str, evidence: VariableAssignments = None, do: VariableAssignments = None
) -> np.ndarray:
    """Return `low` and `high` of each of `what_if(...).states`, as an array of shape (2, states)."""
    question = parse_question(model, outcome, False, evidence, *([do] if do else []))
    estimates = evaluate_question(model, question).summarize_states().values()
    return np.array([(estimate.low, estimate.high) for estimate in estimates]).T


def build_question(
    model: Model,
    outcome: str,
    do: VariableAssignments,
    versus: VariableAssignments = None,
    evidence: VariableAssignments = None,
    state: object = None,
    population: Population = "all",
) -> tuple[EffectQuestion, int]:
    """Validate the arguments of `effect`. Return the question, and the index of the output that `state` names."""
    variable = model.get_variable(outcome)
    variable.get_state_values(state)
    if not do or variable.name in map(str, do) or (versus and set(map(str, versus)) != set(map(str, do))):
        raise InvalidParameterError(
            "Set at least one variable other than the outcome, and the same ones on both sides.",
            code="invalid_intervention",
        )
    if population not in ("all", "treated", "overlap"):
        raise InvalidParameterError(
            f"population must be 'all', 'treated' or 'overlap', not {population!r}.", code="invalid_population"
        )
    question = parse_question(model, outcome, state is None, evidence, do, *([versus] if versus else []))
    question = _restrict_to_treated(question) if population == "treated" else replace(question, population=population)
    return question, 0 if state is None else variable.get_state_index(state)


def _restrict_to_treated(question: EffectQuestion) -> EffectQuestion:
    """Return `question` as an average treatment effect on the treated (ATT).

    The reference of a binary treatment defaults to its other state.
    """
    policy, *others = question.interventions[0]
    if others or policy.fixed_option is None or policy.doses:
        raise InvalidParameterError(
            "population='treated' needs do to set one variable to one of its states or bins.", code="invalid_population"
        )
    interventions, states = question.interventions, policy.variable.states
    if len(interventions) == 1:
        if len(states) != 2:
            raise InvalidParameterError(
                f"population='treated' needs versus: give another state of {quote_name(policy.name)}.",
                code="missing_reference",
            )
        interventions += ((Policy.for_state(policy.variable, states[1 - policy.fixed_option]),),)
    return replace(question, interventions=interventions, population="treated")


def summarize_effect(
    evaluation: QuestionEvaluation, policy: int, reference: int, output: int, level: float = DEFAULT_LEVEL
) -> Effect:
    """Return the effect of the intervention with index `policy` against that with index `reference`."""
    model, outcome = evaluation.model, evaluation.question.outcome.name
    identification, diagram = evaluation.leading_alternative.identification, evaluation.leading_alternative.diagrams[0]
    design = (
        EstimationDesign(identification)
        if evaluation.uses_cpts
        else plan_design(model, outcome, identification, diagram)
    )
    is_within_clusters = design.has_cluster_effects
    changes = [item.means[[policy], output] - item.means[[reference], output] for item in evaluation.estimates]
    cautions = list_effect_warnings(evaluation, is_within_clusters)
    return Effect(
        evaluation.summarize_contrast(policy, None, output, level),
        evaluation.summarize_contrast(reference, None, output, level),
        evaluation.summarize_contrast(policy, reference, output, level),
        _get_estimator_name(evaluation),
        identification.adjustment_set | design.identification.adjustment_set,
        "tables" if evaluation.uses_cpts else "groups" if is_within_clusters else "rows",
        level,
        float(min(estimate.population_fraction for estimate in evaluation.in_range_estimates)),
        evaluation.find_direction_sensitive_edges(changes),
        find_unreviewed_edges(model, evaluation.plan, evaluation.question.estimand),
        describe_method(evaluation, design) + cautions,
        cautions,
    )


def _get_estimator_name(evaluation: QuestionEvaluation) -> str:
    if name := evaluation.leading_estimate.estimator_name:
        return name
    identification = evaluation.leading_alternative.identification
    if not identification.has_effect:
        return "assumption"
    if evaluation.uses_cpts or evaluation.model.training is None:
        return "cpt"
    if identification.method is IdentificationMethod.FORMULA:
        return "formula"
    if len(identification.treatments) > 1 or evaluation.question.estimand.rule_inputs:
        return "sequential"
    treatment = get_column(evaluation.model.training, identification.treatments[0])
    return "dose_response" if is_continuous(treatment) else "aipw"

"""Effect diagnostics: adjustment, overlap, balance, a placebo, other graphs and unmeasured confounding."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench.effects.answers import Effect, build_question, summarize_effect
from workbench.effects.columns import Column
from workbench.effects.design import plan_design
from workbench.effects.estimators import estimate_from_rows
from workbench.effects.estimators.aipw import ArmStage
from workbench.effects.estimators.dose_response import DoseStage
from workbench.effects.estimators.overlap import restrict_population
from workbench.effects.estimators.sequential import build_stages, resolve_assignments, select_population
from workbench.effects.estimators.stages import Assignment
from workbench.effects.evaluation import DEFAULT_LEVEL, evaluate_question
from workbench.effects.hidden_confounding import (
    CovariateBenchmark,
    compute_e_values,
    compute_robustness_value,
    find_strongest_covariate,
)
from workbench.effects.identification import Identification
from workbench.effects.joint_estimate import JointEstimate
from workbench.effects.question import EffectQuestion, Population
from workbench.effects.sample import EstimationSample
from workbench.errors import InsufficientDataError
from workbench.graph.separation import find_backdoor_path_nodes
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.model.scenarios import VariableAssignments
from workbench.stats.blas import limit_blas_threads

_HISTOGRAM_BINS = 20
PLACEBO_LEVEL = 0.99  # so that a valid analysis seldom fails the placebo test
_ONE_STANDARD_ERROR_LEVEL = 0.6827


@dataclass(frozen=True, eq=False)
class EffectDiagnostics:
    """The diagnostics of an effect, as returned by `diagnose_effect`.

    The attributes from `overlap` on are None unless the effect was estimated by adjustment on the rows.

    Attributes
    ----------
    effect : Effect
        The effect that was diagnosed, with 90% intervals.
    treatment : str
        The earliest treatment, to which `overlap`, `balance` and `placebo` refer.
    confounders : frozenset of str
        The members of the adjustment set on a back-door path. The others add precision or robustness.
    graphs : dict of str to Estimate
        The effect under each alternative graph, by its description.
    e_values : tuple of (float, float)
        The E-values of the estimate and of its interval.
    is_dose : bool
        Whether `treatment` was modeled as continuous.
    overlap : DataFrame or None
        Columns `group`, `start`, `stop`, `fraction`: a histogram of the propensity score, or of the
        expected dose, for the rows that have the value that is set ("set") and for the reference rows
        ("other").
    unsupported_fraction : float or None
        The fraction of the rows that lack overlap: they almost never have one of the compared values.
    balance : DataFrame or None
        Columns `name`, `before`, `after`: each covariate's largest standardized mean difference, before
        and after adjustment.
    placebo : Estimate or None
        The effect of a randomly permuted treatment, with a 99% interval.
    robustness_value : float or None
        The partial R² with treatment and outcome at which a latent confounder explains the effect away.
    benchmark : CovariateBenchmark or None
        The partial R² values of the strongest measured covariate, to compare with `robustness_value`.
    """

    effect: Effect
    treatment: str
    confounders: frozenset[str]
    graphs: dict[str, Estimate]
    e_values: tuple[float, float]
    is_dose: bool = False
    overlap: pd.DataFrame | None = None
    unsupported_fraction: float | None = None
    balance: pd.DataFrame | None = None
    placebo: Estimate | None = None
    robustness_value: float | None = None
    benchmark: CovariateBenchmark | None = None


def diagnose_effect(
    model: Model,
    outcome: str,
    do: VariableAssignments,
    *,
    versus: VariableAssignments = None,
    evidence: VariableAssignments = None,
    state: object = None,
    population: Population = "all",
) -> EffectDiagnostics:
    """Estimate an effect, and check its overlap, balance, placebo and sensitivity to confounding.

    With several treatments, overlap, balance and the placebo refer to the earliest.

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
        The rows to average over, as in `effect`.

    Returns
    -------
    EffectDiagnostics
        The effect and the result of each check.

    Raises
    ------
    InvalidParameterError, NotIdentifiedError, InsufficientDataError, RowsRequiredError
        In the same cases as `effect`.

    Examples
    --------
    >>> diagnostics = wb.diagnose_effect(model, "Exam score", {"Tutoring": "yes"})
    >>> diagnostics.balance.columns.tolist()
    ['name', 'before', 'after']
    """
    question, output = build_question(model, outcome, do, versus, evidence, state, population)
    evaluation = evaluate_question(model, question, output)
    model, effect = evaluation.model, summarize_effect(evaluation, 0, 1, output)
    leading, estimand = evaluation.leading_alternative, question.estimand
    back_door_nodes = find_backdoor_path_nodes(leading.diagrams[0].latent_dag, estimand.treatments, estimand.outcome)
    pairs = zip(evaluation.plan.alternatives, evaluation.estimates, strict=True)
    diagnostics = EffectDiagnostics(
        effect,
        (leading.identification.treatments or estimand.treatments)[0],
        effect.adjustment_set & back_door_nodes,
        {alternative.description: _summarize_change(estimate, output) for alternative, estimate in pairs},
        compute_e_values(effect, _compute_outcome_deviation(model, question) if question.is_mean else None),
    )
    if evaluation.uses_cpts or model.training is None or not leading.identification.is_adjustment:
        return diagnostics
    design = plan_design(model, estimand.outcome, leading.identification, leading.diagrams[0])
    identification, sample = design.identification, design.select_sample(model, question)
    changes, standard_errors = evaluation.leading_estimate.compute_contrast(0, 1, _ONE_STANDARD_ERROR_LEVEL)
    t_statistic = changes[output] / max(standard_errors[output], 1e-12 * abs(changes[output]), 1e-300)
    first_stage = replace(identification, histories=identification.histories[:1])
    with limit_blas_threads():
        diagnostics = _add_weighting_diagnostics(diagnostics, sample, question, first_stage, output)
    with suppress(InsufficientDataError):
        diagnostics = replace(diagnostics, placebo=_estimate_placebo(sample, question, first_stage, output))
    degrees_of_freedom = sample.design.row_count - len(identification.adjustment_set) - 2
    return replace(diagnostics, robustness_value=compute_robustness_value(t_statistic, degrees_of_freedom))


def _compute_outcome_deviation(model: Model, question: EffectQuestion) -> float:
    """Return the standard deviation of the outcome, from the rows of `model` or else from its CPTs."""
    outcome = question.outcome
    if model.training:
        return float(model.training.frame[outcome.name].std())
    return float(np.sqrt(np.cov(outcome.get_state_values(), aweights=model.query(outcome.name), ddof=0)))


def _summarize_change(estimate: JointEstimate, output: int, level: float = DEFAULT_LEVEL) -> Estimate:
    """Return the contrast of the first two policies of `estimate`, with its interval at `level`."""
    value, margin = (float(part[output]) for part in estimate.compute_contrast(0, 1, level))
    return Estimate(value, value, (value - margin, value + margin))


def _estimate_placebo(
    sample: EstimationSample, question: EffectQuestion, first_stage: Identification, output: int
) -> Estimate:
    """Estimate the effect of a random permutation of the treatment of `first_stage`, without setting the others.

    With cluster effects, the permutation is within clusters.
    """
    name, design = first_stage.treatments[0], sample.design
    clusters = design.cluster_codes if design.has_cluster_effects else np.zeros(design.row_count)
    shuffled, sort_keys = np.empty(design.row_count, np.intp), np.random.default_rng(1).random(design.row_count)
    shuffled[np.argsort(clusters, kind="stable")] = np.lexsort([sort_keys, clusters])
    columns = tuple(column.take_rows(shuffled) if column.name == name else column for column in sample.columns)
    interventions = tuple((policy,) for policy in question.policies if policy.name == name)
    sample, question = replace(sample, columns=columns), replace(question, interventions=interventions)
    return _summarize_change(estimate_from_rows(sample, question, first_stage), output, PLACEBO_LEVEL)


def _add_weighting_diagnostics(
    diagnostics: EffectDiagnostics,
    sample: EstimationSample,
    question: EffectQuestion,
    first_stage: Identification,
    output: int,
) -> EffectDiagnostics:
    """Return `diagnostics` with the overlap, balance and covariate benchmark of the first treatment."""
    columns = next(sample.generate_imputations())
    (stage,) = build_stages(columns, sample.design, first_stage)
    assignments = [assignment for (assignment,) in resolve_assignments(columns, question, first_stage)]
    requested = select_population(columns, question, sample.design.row_count)
    unsupported = np.any([stage.find_unsupported_rows(assignment) for assignment in assignments], axis=0)
    if isinstance(stage, DoseStage):
        values, median = stage.treatment.values, np.median(stage.doses)
        scores = values - stage.dose_residuals * values.std()
        is_set = (stage.doses > median) == (stage.compute_mean_doses(assignments[0]).mean() > median)
        groups = is_set, ~is_set
        contrasts = [2 * doses / (len(values) * (doses.std() or 1)) for doses in (stage.doses, stage.dose_residuals)]
    else:
        assert isinstance(stage, ArmStage)
        mask = restrict_population([stage], [[assignment] for assignment in assignments], requested, question).mask
        is_treated = question.population == "treated"
        values, scores, groups, contrasts = _compare_arms(stage, assignments, mask / mask.sum(), is_treated)
    balance = [(column.name, *_compute_imbalances(column, contrasts)) for column in stage.history]
    return replace(
        diagnostics,
        is_dose=isinstance(stage, DoseStage),
        overlap=_build_histogram(scores, groups, None if isinstance(stage, DoseStage) else (0, scores.max())),
        unsupported_fraction=float(unsupported[requested].mean()),
        balance=pd.DataFrame(balance, columns=["name", "before", "after"]).sort_values("before", ascending=False),
        benchmark=find_strongest_covariate(values, sample.targets[output].values, stage.history),
    )


def _compare_arms(
    stage: ArmStage, assignments: list[Assignment], population: np.ndarray, is_treated: bool
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray], list[np.ndarray]]:
    """Compare the most frequently assigned arm of `assignments` with the reference arm.

    Return its indicator, its propensity scores, a mask for each of the two groups, and the contrast
    weights before and after adjustment.
    """
    arms = [int(stage.get_arm_probabilities(assignment).sum(axis=0).argmax()) for assignment in assignments]
    is_set, has_other = stage.arms == arms[0], arms[-1] != arms[0]
    is_other = stage.arms == arms[-1] if has_other else ~is_set
    set_option = np.eye(len(stage.values))[arms[0]]
    other_option = np.bincount(stage.arms[is_other], minlength=len(stage.values)) / max(is_other.sum(), 1)
    values = tuple(stage.values[:, None])
    weights = [
        stage.reweight(population, Assignment(values, np.tile(option, (len(population), 1))), is_treated)
        for option in (set_option, other_option)
    ]
    contrasts = [is_set / is_set.sum() - is_other / max(is_other.sum(), 1), weights[0] - weights[1]]
    return 1.0 * is_set, stage.propensity_scores[:, arms[0]], (is_set, is_other), contrasts


def _compute_imbalances(column: Column, contrasts: list[np.ndarray]) -> list[float]:
    """Return the largest standardized mean difference of the features of `column` under each of `contrasts`."""
    features = column.linear_features
    return [float(np.abs(features @ contrast / features.std(axis=1)).max(initial=0)) for contrast in contrasts]


def _build_histogram(
    scores: np.ndarray, groups: tuple[np.ndarray, np.ndarray], bounds: tuple[float, float] | None
) -> pd.DataFrame:
    scale, parts = np.abs(scores).max(), []
    edges = np.histogram_bin_edges(np.round(scores / (scale or 1), 9) * scale, _HISTOGRAM_BINS, bounds)
    for name, mask in zip(("set", "other"), groups, strict=True):
        fractions = np.histogram(np.clip(scores[mask], edges[0], edges[-1]), edges)[0] / max(mask.sum(), 1)
        parts.append(pd.DataFrame({"group": name, "start": edges[:-1], "stop": edges[1:], "fraction": fractions}))
    return pd.concat(parts, ignore_index=True)

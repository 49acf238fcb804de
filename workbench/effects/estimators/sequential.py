"""Doubly robust sequential regression (Bang and Robins 2005). With one treatment it is cross-fitted AIPW.

Regressions run backward through the treatments, each on the predictions of the next. Weights run forward, and
apply each regression's residuals as a correction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from workbench.caching import memoize
from workbench.data.sampling_design import SamplingDesign
from workbench.effects.columns import Column
from workbench.effects.estimators.aipw import ArmFit, ArmStage
from workbench.effects.estimators.dose_response import DoseStage
from workbench.effects.estimators.overlap import restrict_population
from workbench.effects.estimators.stages import Assignment, Stage, StageFit
from workbench.effects.identification import Identification
from workbench.effects.joint_estimate import JointEstimate, pool_imputations
from workbench.effects.question import EffectQuestion
from workbench.effects.sample import EstimationSample, encode_states, is_continuous, resolve_policy
from workbench.errors import InsufficientDataError
from workbench.messages import format_names

_MIN_EVIDENCE_ROWS = 5


def estimate_sequentially(
    sample: EstimationSample, question: EffectQuestion, identification: Identification
) -> JointEstimate:
    """Estimate the outcome under each intervention, by adjustment for each treatment's history."""
    imputations = sample.generate_imputations()
    estimates = [_estimate_one_imputation(columns, sample, question, identification) for columns in imputations]
    return pool_imputations(estimates)


def build_stages(columns: Mapping[str, Column], design: SamplingDesign, identification: Identification) -> list[Stage]:
    return [
        _build_stage(columns[name], tuple(columns[other] for other in sorted(history)), design)
        for name, history in identification.histories
    ]


@memoize(maxsize=3)
def _build_stage(treatment: Column, history: tuple[Column, ...], design: SamplingDesign) -> Stage:
    return (DoseStage if is_continuous(treatment) else ArmStage)(treatment, history, design)


def resolve_assignments(
    columns: Mapping[str, Column], question: EffectQuestion, identification: Identification
) -> list[list[Assignment]]:
    """Return, for each intervention, the assignment of each treatment in causal order."""
    by_name = ({policy.name: policy for policy in intervention} for intervention in question.interventions)
    return [
        [Assignment(*resolve_policy(policies[name], columns)) for name in identification.treatments]
        for policies in by_name
    ]


def select_population(columns: Mapping[str, Column], question: EffectQuestion, row_count: int) -> np.ndarray:
    if question.population != "treated":
        return np.ones(row_count, bool)
    (policy,) = question.interventions[0]
    return encode_states(policy.variable, columns[policy.name]) == policy.fixed_option


def _estimate_one_imputation(
    columns: Mapping[str, Column], sample: EstimationSample, question: EffectQuestion, identification: Identification
) -> JointEstimate:
    assignments = resolve_assignments(columns, question, identification)
    stages, targets = build_stages(columns, sample.design, identification), sample.target_matrix
    if identification.affected_evidence:
        targets = _multiply_by_evidence(targets, columns, question, identification)
    requested = select_population(columns, question, len(targets))
    overlap = restrict_population(stages, assignments, requested, question)
    population = overlap.mask / overlap.mask.sum()
    last_fit, natural_mean = stages[-1].fit(targets), population @ targets
    is_treated = question.population == "treated"
    results = [_estimate_intervention(stages, last_fit, policies, population, is_treated) for policies in assignments]
    results.append((natural_mean, population[:, None] * (targets - natural_mean), population))
    means, influence, weights = (np.array(part) for part in zip(*results, strict=True))
    influence = influence.transpose(1, 0, 2)
    if identification.affected_evidence:  # the delta method for the ratio to the probability of the evidence
        probabilities = means[:, -1:]
        if probabilities.min() * len(targets) < _MIN_EVIDENCE_ROWS:
            names = format_names(sorted(identification.affected_evidence))
            raise InsufficientDataError(
                f"These data cannot answer that: what you see of {names} would hardly ever occur. "
                "Change or remove a finding.",
                code="too_few_rows",
            )
        means = means[:, :-1] / probabilities
        influence = (influence[..., :-1] - means * influence[..., -1:]) / probabilities
    estimate = JointEstimate.from_influence(means, influence, sample.design)
    if not question.is_mean:  # one pseudo-event, so that a state unobserved in an arm has nonzero variance
        estimate = estimate.add_variance(np.diag((weights**2).sum(axis=1) ** 2 * np.r_[[1] * len(assignments), 0]))
    if overlap.extrapolated_fractions and isinstance(last_fit, ArmFit):
        variance = _compute_extrapolation_variance(last_fit, overlap.extrapolated_fractions, means.shape[1])
        estimate = estimate.add_variance(variance)
    return replace(
        estimate, population_fraction=overlap.fraction, population_text=overlap.description, warnings=overlap.warnings
    )


def _estimate_intervention(
    stages: Sequence[Stage],
    last_fit: StageFit,
    assignments: Sequence[Assignment],
    population: np.ndarray,
    is_treated: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the means by output, each row's influence on them, and the weights on the outcome."""
    fits = [last_fit]
    for index in reversed(range(len(stages) - 1)):
        fits.insert(0, stages[index].fit(fits[0].predict(assignments[index + 1])))
    predictions, weights = fits[0].predict(assignments[0]), population
    means, corrections = population @ predictions, np.zeros_like(predictions)
    for fit, assignment in zip(fits, assignments, strict=True):
        weights = fit.reweight(weights, assignment, is_treated)
        means = means + weights @ fit.residuals
        corrections += weights[:, None] * fit.residuals / np.sqrt(np.maximum(1 - fit.leverage, 0.01))
    return means, population[:, None] * (predictions - means) + corrections, weights


def _compute_extrapolation_variance(fit: ArmFit, fractions: Sequence[float], output_count: int) -> np.ndarray:
    """Return the extra covariance for the `fractions` of rows without overlap, which no residual corrects.

    The standard error of their mean effect is set to half the standard deviation of the row-level effects.
    """
    spread = (fit.predictions - fit.predictions.mean(axis=0)).var(axis=1).mean(axis=0)[:output_count]
    return spread[:, None, None] * np.diag(np.r_[fractions, 0] ** 2)


def _multiply_by_evidence(
    targets: np.ndarray, columns: Mapping[str, Column], question: EffectQuestion, identification: Identification
) -> np.ndarray:
    """Return the targets where the affected evidence holds and 0 elsewhere, with its indicator as a last output."""
    matches = [
        encode_states(variable, columns[variable.name]) == state
        for variable, state in question.evidence
        if variable.name in identification.affected_evidence
    ]
    return np.column_stack([targets, np.ones(len(targets))]) * np.all(matches, axis=0)[:, None]

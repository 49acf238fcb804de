"""Inference in the conditional probability tables (CPTs), for a model without rows or with an expert's override."""

import numpy as np

from workbench.data.sampling_design import sum_by_code
from workbench.effects.joint_estimate import SPLIT_COUNT, JointEstimate, Variance
from workbench.effects.question import EffectQuestion
from workbench.errors import InvalidParameterError
from workbench.model.expectations import (
    Expectation,
    compute_expectation,
    compute_expectation_covariance,
    compute_row_influence,
)
from workbench.model.inference.circuit import BayesianNetwork
from workbench.model.network import TrainingData


def estimate_from_cpts(
    network: BayesianNetwork, question: EffectQuestion, training: TrainingData | None, output: int | None = None
) -> JointEstimate:
    """Estimate `question` by inference in `network`.

    The variance is that of the delta method on the CPTs' posterior and, if `training` has clusters, also
    the cluster-robust one. Each output costs a pass through the network, so if `output` is given, the
    others are left at zero.
    """
    if question.population == "treated":
        raise InvalidParameterError(
            "The effect on the treated needs the rows, and this answer comes from the probability tables. "
            "Ask about all cases.",
            code="rows_required",
        )
    outcome, scenarios = question.outcome, question.to_scenarios()
    measures = [outcome.get_state_values()] if question.is_mean else np.eye(len(outcome.states))
    by_output = [[Expectation(0, {})] * len(scenarios) for _ in measures]
    for index, measure in enumerate(measures):
        if output in (None, index):
            by_output[index] = [compute_expectation(network, scenario, outcome.name, measure) for scenario in scenarios]
    means = np.array([[result.value for result in results] for results in by_output]).T
    covariance = np.array([compute_expectation_covariance(network, results) for results in by_output])
    variances = [Variance(covariance, np.full(means.T.shape, np.inf))]
    if training and training.design.labels is not None:
        parts = [[compute_row_influence(network, result, training) for result in results] for results in by_output]
        influence = np.array(parts).T
        flat = (influence - influence.mean(axis=0)).reshape(len(influence), -1)
        labels, clusters = np.unique(training.design.labels, return_inverse=True)
        variances.append(Variance.from_influence(sum_by_code(flat, clusters, len(labels)).reshape(-1, *means.shape)))
    warnings = []
    sampling_error = max(result.sampling_error for results in by_output for result in results)
    if sampling_error:
        warnings.append(
            "The network is too large for an exact answer; this one is sampled, and its interval allows for that."
        )
    if all(table.counts is None for table in network.tables.values()):
        warnings.append("The model does not say how many rows lie behind its tables, so no interval allows for that.")
    splits = np.zeros((SPLIT_COUNT, *means.shape))
    return JointEstimate(means, tuple(variances), splits, warnings=tuple(warnings), sampling_error=sampling_error)

"""The expectation of a function of one variable, with its exact gradients and delta-method variance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.model.confounding import get_source_variable
from workbench.model.cpt import ProbabilityTable
from workbench.model.inference.circuit import BayesianNetwork, CptArrayView
from workbench.model.inference.posterior import compute_posterior
from workbench.model.logistic import compute_shared_covariance
from workbench.model.network import TrainingData
from workbench.model.scenarios import Scenario


@dataclass(frozen=True)
class Estimate:
    """An estimate as a range over the orientations of the undirected edges.

    Attributes
    ----------
    low, high : float
        The minimum and maximum point estimate over the orientations.
    interval : tuple of float
        The confidence interval around that range.
    """

    low: float
    high: float
    interval: tuple[float, float]


class Expectation(NamedTuple):
    value: float
    gradients: Mapping[str, np.ndarray]  # by variable, the gradient for each CPT entry; empty if sampled
    standard_error: float = 0.0  # Monte Carlo standard error of `value`
    sampling_error: float = 0.0  # upper bound on the Monte Carlo standard error of a probability


def compute_expectation(
    network: BayesianNetwork, scenario: Scenario, outcome: str, state_values: np.ndarray
) -> Expectation:
    """Return the expectation of `state_values`, one per state of `outcome`, under `scenario`, in two passes."""
    unweighted = compute_posterior(network, scenario, [outcome])
    marginal, circuit = unweighted.get_marginal(outcome), unweighted.circuit
    value = float(state_values.dot(marginal))
    if unweighted.effective_sample_size:
        variance = marginal @ (state_values - value) ** 2 / unweighted.effective_sample_size
        return Expectation(value, {}, float(np.sqrt(variance)), unweighted.sampling_error)
    # Weighting the states multiplies the probability of the evidence by the expected weight.
    min_value, max_value = min(value_list := state_values.tolist()), max(value_list)
    offset = (max_value - min_value or 1.0) - min_value
    gradients = unweighted.compute_weighted_gradients(outcome, state_values + offset)
    gradients -= unweighted.gradients
    gradients *= value + offset
    return Expectation(value, CptArrayView(circuit, gradients, scenario.interventions))


def compute_expectation_covariance(network: BayesianNetwork, results: Sequence[Expectation]) -> np.ndarray:
    """Return the posterior covariance of `results` in `network`, by the delta method.

    Each CPT row has a Dirichlet posterior. Rows shrunk toward the smooth prior also share the error of its fit.
    """
    covariance = np.diag([result.standard_error**2 for result in results])
    for name in sorted({name for result in results for name in result.gradients}):
        table = network.tables[name]
        if table.counts is not None:
            gradients = np.array([_center_gradients(result, name, table) for result in results])
            flat_gradients = gradients.reshape(len(results), -1)
            covariance += flat_gradients * table.variance_factor.ravel() @ flat_gradients.T
            if table.pseudocount and table.parents:
                weights = table.pseudocount / (table.concentration - 1 + table.pseudocount)
                covariance += compute_shared_covariance(table.counts, table.values, gradients * weights)
    return covariance


def compute_row_influence(network: BayesianNetwork, result: Expectation, training: TrainingData) -> np.ndarray:
    """Return the influence of each row of `training` on `result`."""
    influence = np.zeros(len(training.frame))
    for name in result.gradients:
        table = network.tables[name]
        # If the cluster column is a model variable, inference is conditional on these clusters.
        if table.counts is not None and name != training.cluster_column:
            codes = [training.codes[get_source_variable(member)] for member in (*table.parents, name)]
            cell_influence = _center_gradients(result, name, table) / table.concentration
            influence += np.where(
                (np.min(codes, axis=0) < 0) | training.find_intervened_rows([name]), 0, cell_influence[tuple(codes)]
            )
    return influence


def _center_gradients(result: Expectation, name: str, table: ProbabilityTable) -> np.ndarray:
    """Return the gradients of `result` for the CPT of `name`, centered to mean zero in each row of `table`."""
    if name not in result.gradients:
        return np.zeros(table.values.shape)
    gradients = result.gradients[name]
    return gradients - (gradients * table.values).sum(axis=-1, keepdims=True)

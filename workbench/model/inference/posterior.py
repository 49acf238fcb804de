"""Posterior distributions of one Bayesian network under evidence and interventions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.errors import ImpossibleEvidenceError
from workbench.messages import format_names
from workbench.model.inference import engine, sampling
from workbench.model.inference.circuit import BayesianNetwork, Circuit
from workbench.model.scenarios import Scenario


class Posterior(NamedTuple):
    """The result of one inference pass, from which the marginal of any variable in `circuit` can be read."""

    circuit: Circuit
    leaves: np.ndarray
    evidence_row: np.ndarray  # the observed state index of each variable, or -1
    gradients: np.ndarray  # of the log probability of the evidence; if sampled, only for the indicators
    effective_sample_size: float | None = None  # None if inference was exact

    def get_marginal(self, name: str) -> np.ndarray:
        return self.circuit.get_indicator(self.leaves, name) * self.circuit.get_indicator(self.gradients, name)

    def compute_weighted_gradients(self, name: str, weights: np.ndarray) -> np.ndarray:
        """Return the exact gradients with the positive `weights` as soft evidence on `name`."""
        leaves = self.leaves.copy()
        self.circuit.get_indicator(leaves, name)[:] = weights
        return self.circuit.evaluate(leaves, self.evidence_row).gradients

    @property
    def sampling_error(self) -> float:
        """The upper bound on the Monte Carlo standard error of a probability; 0 if inference was exact."""
        return 0.5 / self.effective_sample_size**0.5 if self.effective_sample_size else 0.0


def compute_posterior(network: BayesianNetwork, scenario: Scenario, targets: Iterable[str]) -> Posterior:
    """Return the posterior of `targets` and their ancestors under `scenario`.

    Raises ImpossibleEvidenceError if the evidence has probability zero.
    """
    if result := _compute_posterior_or_none(network, scenario, targets):
        return result
    # Reduce the evidence to a minimal conflicting subset, for the error message.
    conflicting_evidence = dict(scenario.evidence)
    for name in scenario.evidence:
        remaining = {other: state for other, state in conflicting_evidence.items() if other != name}
        if remaining and not _compute_posterior_or_none(network, replace(scenario, evidence=remaining), remaining):
            conflicting_evidence = remaining
    raise ImpossibleEvidenceError(
        f"What you see of {format_names(conflicting_evidence, 12)} is impossible in this model"
        f"{', given what you set' if scenario.interventions else ''}. Change or remove a finding.",
        code="impossible_evidence",
    )


def _compute_posterior_or_none(
    network: BayesianNetwork, scenario: Scenario, targets: Iterable[str]
) -> Posterior | None:
    """Return None if the evidence has probability zero. Beyond the memory limit, use likelihood weighting."""
    # An unconditional intervention keeps the variable's parents and ignores them, so the plan is reused.
    parent_overrides = tuple((name, table.parents) for name, table in scenario.interventions.items() if table.parents)
    circuit = network.get_circuit(targets, scenario.evidence, parent_overrides)
    leaves = circuit.leaves.copy() if scenario.interventions else circuit.leaves
    for name in scenario.interventions.keys() & circuit.variable_index.keys():
        circuit.get_cpt(leaves, name)[...] = scenario.interventions[name].values
    evidence, evidence_row = scenario.evidence, np.full((1, len(circuit.variable_index)), -1, np.int16)
    for name, state in evidence.items():
        evidence_row[0, circuit.variable_index[name]] = state
    try:
        gradients, log_probabilities, _ = circuit.evaluate(leaves, evidence_row)
    except engine.InferenceTooLargeError:
        return Posterior(circuit, leaves, evidence_row, *sampling.run_likelihood_weighting(circuit, leaves, evidence))
    return Posterior(circuit, leaves, evidence_row, gradients) if log_probabilities[0] > -np.inf else None


def compute_joint_distributions(network: BayesianNetwork, scopes: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """Return the exact joint distribution in `network` of each of `scopes`."""
    circuit = Circuit(network.tables, network.get_ancestral_parents(name for scope in scopes for name in scope), scopes)
    empty_evidence = np.full((1, len(circuit.variable_index)), -1, np.int16)
    gradients = circuit.evaluate(circuit.leaves, empty_evidence).gradients
    return [circuit.get_joint_factor(gradients, index) for index in range(len(scopes))]

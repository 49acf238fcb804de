"""Sensitivity of a query to additional evidence (mutual information) and to CPT entries (derivatives)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import rel_entr

from workbench.model.confounding import get_source_variable
from workbench.model.cpt import ProbabilityTable
from workbench.model.expectations import compute_expectation
from workbench.model.inference.circuit import BayesianNetwork, CptArrayView
from workbench.model.inference.engine import InferenceTooLargeError, apply_proportional_covariation
from workbench.model.inference.posterior import compute_posterior
from workbench.model.network import Model
from workbench.model.scenarios import VariableAssignments
from workbench.progress import track_progress


@dataclass(frozen=True)
class MutualInformationScore:
    """The information that observing one variable gives about the outcome.

    Attributes
    ----------
    name : str
        The variable.
    share : float
        Its mutual information with the outcome, as a fraction of the outcome's entropy.
    is_sampled : bool
        Whether the value was estimated by likelihood weighting.
    """

    name: str
    share: float
    is_sampled: bool


@dataclass(frozen=True)
class ParameterSensitivity:
    """One CPT entry. At the bounds of its 90% interval, the query changes by `change_at_low` and `change_at_high`."""

    variable: str
    parent_configuration: dict[str, str]
    state: str
    probability: float
    derivative: float
    change_at_low: float
    change_at_high: float
    row_count: int | None


def rank_findings(model: Model, outcome: str, evidence: VariableAssignments = None) -> list[MutualInformationScore]:
    """Rank the unobserved variables by their mutual information with `outcome`.

    Parameters
    ----------
    model : Model
        The fitted model.
    outcome : str
        The variable of interest.
    evidence : mapping, optional
        The state of each variable that is already observed.

    Returns
    -------
    list of MutualInformationScore
        One per other unobserved variable, in descending order of `share`.

    Raises
    ------
    InvalidParameterError
        If a variable or state is unknown.
    ImpossibleEvidenceError
        If `evidence` has probability zero.

    Examples
    --------
    >>> scores = wb.rank_findings(model, "Exam score")
    >>> len(scores) == len(model.variables) - 1
    True
    """
    name, scenario = model.get_variable(outcome).name, model.parse_scenario(evidence, None)
    base_posterior = compute_posterior(model.network, scenario, model.variables)
    marginal, is_sampled = base_posterior.get_marginal(name), bool(base_posterior.effective_sample_size)
    states = np.flatnonzero(marginal > (0.01 if is_sampled else 0))  # rarer states cannot be sampled
    posteriors = []
    for state in track_progress(states, "Trying each state of the outcome"):
        conditioned = replace(scenario, evidence={**scenario.evidence, name: int(state)})
        posteriors.append(compute_posterior(model.network, conditioned, model.variables))
    weights = marginal[states] / marginal[states].sum()
    entropy, scores = -rel_entr(weights, 1).sum(), []
    for candidate in model.variables.keys() - {name, *scenario.evidence}:
        conditionals = np.array([posterior.get_marginal(candidate) for posterior in posteriors])
        information = float(weights @ rel_entr(conditionals, weights @ conditionals).sum(axis=1))
        scores.append(MutualInformationScore(candidate, max(information, 0) / (entropy or 1), is_sampled))
    return sorted(scores, key=lambda score: (-round(score.share, 9), score.name))


def derivatives(
    model: Model,
    outcome: str,
    state: object = None,
    evidence: VariableAssignments = None,
    do: VariableAssignments = None,
) -> Mapping[str, np.ndarray]:
    """Return the exact derivative of a query with respect to every CPT entry.

    The other entries of the same CPT row covary proportionally. Undirected edges are oriented as in
    `model.graph`.

    Parameters
    ----------
    model : Model
        The fitted model.
    outcome : str
        The queried variable.
    state : optional
        The state whose probability is differentiated. By default, the mean of a numeric `outcome`.
    evidence : mapping, optional
        The observed state by variable.
    do : mapping, optional
        The intervention by variable: a state, a mapping from state to probability, or a `Rule`.

    Returns
    -------
    mapping of str to numpy.ndarray
        By variable, an array with the shape of `model.tables[name].values`. CPTs that cannot affect the
        query may be omitted.

    Raises
    ------
    InvalidParameterError
        If a variable or state is unknown, or `state` is omitted for a categorical `outcome`.
    ImpossibleEvidenceError
        If `evidence` has probability zero.
    InferenceTooLargeError
        If exact inference exceeds the memory limit.

    Examples
    --------
    >>> gradients = wb.derivatives(model, "Tutoring", "yes")
    >>> gradients["Tutoring"].shape == model.tables["Tutoring"].values.shape
    True
    """
    return _compute_cpt_gradients(model, outcome, state, evidence, do)[1]


def _compute_cpt_gradients(
    model: Model, outcome: str, state: object, evidence: VariableAssignments, do: VariableAssignments
) -> tuple[BayesianNetwork, CptArrayView]:
    variable, scenario = model.get_variable(outcome), model.parse_scenario(evidence, do)
    targets = [variable.name, *scenario.conditioning_variables]
    network = model.dag_extensions.get_reference_network(targets, scenario.interventions)
    result = compute_expectation(network, scenario, variable.name, variable.get_state_values(state))
    if not isinstance(gradients := result.gradients, CptArrayView):  # sampling yields no gradients
        raise InferenceTooLargeError
    circuit = gradients.circuit
    entries = apply_proportional_covariation(gradients.entries, circuit.leaves, circuit.row_offsets)
    return network, replace(gradients, entries=entries)


def rank_cpt_entries(
    model: Model,
    outcome: str,
    state: object = None,
    evidence: VariableAssignments = None,
    do: VariableAssignments = None,
    max_count: int = 12,
) -> list[ParameterSensitivity]:
    """Return up to `max_count` CPT entries to which the query is most sensitive, at most one per CPT row."""
    model = model.select_model(model.get_variable(outcome).name, model.parse_scenario(None, do))
    network, gradients_by_variable = _compute_cpt_gradients(model, outcome, state, evidence, do)
    variables = {name: model.variables[get_source_variable(name)] for name in network.tables}
    candidates = []
    for name, gradients in gradients_by_variable.items():
        table, cardinality, uncertainty = network.tables[name], variables[name].cardinality, 0.1
        if table.counts is not None:
            uncertainty = np.sqrt(table.variance_factor * (1 - table.values) + table.concentration**-2)
        impacts = np.abs(gradients * uncertainty).reshape(-1, cardinality)
        for row_index in np.argsort(-impacts.max(axis=1), kind="stable")[:max_count]:
            state_index = cardinality - 1 - int(impacts[row_index, ::-1].round(12).argmax())
            if (impact := impacts[row_index, state_index]) > 1e-12:
                candidates.append((impact, name, np.unravel_index(row_index, gradients.shape[:-1]), state_index))
    sensitivities = []
    for _, name, configuration, state_index in sorted(candidates, key=lambda entry: -entry[0])[:max_count]:
        table, variable = network.tables[name], variables[name]
        value = float(table.values[configuration][state_index])
        derivative = float(gradients_by_variable[name][configuration][state_index])
        if table.counts is None:
            low, high, row_count = max(value - 0.1, 0), min(value + 0.1, 1), None
        else:
            row = ProbabilityTable((), table.values[configuration], table.counts[configuration])
            low, high = (bound[state_index] for bound in row.compute_credible_intervals())
            row_count = int(table.counts[configuration].sum())
        parents = zip(map(variables.__getitem__, table.parents), configuration, strict=True)
        entry = variable.name, {parent.name: parent.states[i] for parent, i in parents}, variable.states[state_index]
        shifts = derivative * (low - value), derivative * (high - value)
        sensitivities.append(ParameterSensitivity(*entry, value, derivative, *shifts, row_count))
    return sorted(sensitivities, key=lambda entry: -abs(entry.change_at_high - entry.change_at_low))

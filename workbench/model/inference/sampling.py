"""Ancestral sampling, and likelihood weighting for networks too large for exact inference."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from numbers import Integral

import numpy as np

from workbench import limits
from workbench.errors import InvalidParameterError, LimitExceededError
from workbench.messages import format_names
from workbench.model.cpt import normalize_rows
from workbench.model.inference.circuit import Circuit, CptMapping
from workbench.progress import track_progress

_RAKING_ITERATIONS = 50
_SAMPLE_COUNT = 20_000
_MIN_EFFECTIVE_SAMPLE_SIZE = 100


def validate_simulation_options(row_count: int, seed: int) -> None:
    if not (isinstance(row_count, Integral) and 0 < row_count <= limits.MAX_ROW_COUNT):
        raise InvalidParameterError(
            f"Cannot simulate {row_count!r} rows. Give a whole number from 1 to {limits.MAX_ROW_COUNT:,}.",
            code="invalid_row_count",
        )
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InvalidParameterError(
            f"The seed cannot be {seed!r}. Give a whole number, 0 or more.", code="invalid_seed"
        )


def sample_states(
    tables: CptMapping, row_count: int, seed: int, marginals: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Draw `row_count` state indices for each variable of `tables`, by ancestral sampling.

    Each variable has its own random stream, so an intervention changes only its descendants. The CPT of a
    variable in `marginals` is raked to that marginal distribution.
    """
    codes: dict[str, np.ndarray] = {}
    try:
        order = list(TopologicalSorter({name: table.parents for name, table in tables.items()}).static_order())
    except CycleError as error:
        raise InvalidParameterError(
            "A hidden common cause ties what the rule looks at to an effect of what it sets, so rows cannot be "
            "simulated. Base the rule on something else.",
            code="invalid_rule",
        ) from error
    for name in track_progress(order, "Drawing the rows"):
        uniforms = np.random.default_rng([seed, len(name), *name.encode()]).random(row_count)
        table, parent_codes = tables[name].values, [codes[parent] for parent in tables[name].parents]
        if name in marginals:
            table = _rake_table(table, parent_codes, marginals[name])
        codes[name] = _invert_cdf(uniforms, table, parent_codes)
    return codes


def _rake_table(table: np.ndarray, parent_codes: Sequence[np.ndarray], marginal: np.ndarray) -> np.ndarray:
    """Scale each state of `table` by one factor until the rows selected by `parent_codes` average to `marginal`."""
    indices = np.ravel_multi_index(tuple(parent_codes), table.shape[:-1]) if parent_codes else np.zeros(1, np.intp)
    observed, counts = np.unique(indices, return_counts=True)
    raked = table.reshape(-1, table.shape[-1]).copy()
    for _ in range(_RAKING_ITERATIONS):
        raked[observed] = normalize_rows(raked[observed] * marginal / np.maximum(counts @ raked[observed], 1e-300))
    return raked.reshape(table.shape)


def _invert_cdf(uniforms: np.ndarray, table: np.ndarray, parent_codes: Sequence[np.ndarray]) -> np.ndarray:
    """Map `uniforms` to states by the inverse CDF of the row of `table` that `parent_codes` select."""
    parent_configurations = np.ravel_multi_index(tuple(parent_codes), table.shape[:-1]) if parent_codes else 0
    states, cumulative = np.zeros(len(uniforms), np.int16), np.zeros(len(uniforms))
    for probabilities in table.reshape(-1, table.shape[-1]).T[:-1]:
        cumulative += probabilities[parent_configurations]
        states += uniforms >= cumulative
    return states


def run_likelihood_weighting(
    circuit: Circuit, leaves: np.ndarray, evidence: Mapping[str, int]
) -> tuple[np.ndarray, float]:
    """Return the marginals given `evidence`, in the engine's gradient layout, and the effective sample size."""
    rng = np.random.default_rng(0)  # common random numbers reduce the variance of differences
    codes: dict[str, np.ndarray] = {}
    log_weights = np.zeros(_SAMPLE_COUNT)
    for name in TopologicalSorter(circuit.parents).static_order():
        table, uniforms = circuit.get_cpt(leaves, name), rng.random(_SAMPLE_COUNT)
        parent_codes = [codes[parent] for parent in circuit.parents[name]]
        if name in evidence:
            codes[name] = np.full(_SAMPLE_COUNT, evidence[name], np.int16)
            with np.errstate(divide="ignore"):
                log_weights += np.log(table[(*parent_codes, evidence[name])])
        else:
            codes[name] = _invert_cdf(uniforms, table, parent_codes)
    weights = np.exp(log_weights - log_weights.max()) if log_weights.max() > -np.inf else np.zeros(_SAMPLE_COUNT)
    effective_sample_size = weights.sum() ** 2 / max((weights**2).sum(), 1)
    if effective_sample_size < _MIN_EFFECTIVE_SAMPLE_SIZE:
        raise LimitExceededError(
            f"The network is too large for an exact answer, and what you see of {format_names(evidence)} is too rare "
            "to sample. Remove a finding, or reject weak edges.",
            code="evidence_too_rare",
        )
    gradients = np.zeros_like(leaves)
    for name, states in codes.items():
        indicator = circuit.get_indicator(gradients, name)
        indicator[:] = np.bincount(states, weights, len(indicator)) / weights.sum()
    return gradients, float(effective_sample_size)

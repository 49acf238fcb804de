"""Conditional probability tables (CPTs) and their estimation from counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from workbench import limits
from workbench.caching import memoize
from workbench.errors import FileFormatError, InvalidParameterError, LimitExceededError
from workbench.messages import format_names, quote_name

PRIORS = {
    "smooth": "Smooth: lines with few rows borrow from similar lines",
    "bdeu": "BDeu: ten imagined rows, spread evenly over each table",
    "k2": "K2: one imagined row in every cell",
    "mle": "Maximum likelihood: the plain shares in the data",
}
_ROUNDING_TOLERANCE = 0.02
_BDEU_EQUIVALENT_SAMPLE_SIZE = 10
_UNIFORM_PSEUDOCOUNT = 5  # spread over a smooth CPT, for states not yet observed in a small sample
_CANDIDATE_CONCENTRATIONS = 2.0 ** np.arange(-1, 11)


@dataclass(frozen=True, eq=False)
class ProbabilityTable:
    """The conditional probability table (CPT) of one variable. A row is one parent configuration.

    Attributes
    ----------
    parents : tuple of str
        The conditioning variables, in axis order.
    values : numpy.ndarray
        The probabilities, with one axis per parent and a last axis for the variable.
    counts : numpy.ndarray or None
        Per cell, the number of training rows in which the variable and its parents are all observed.
    overridden : numpy.ndarray or None
        Per parent configuration, whether an expert set its probabilities.
    pseudocount : float
        The total pseudocount that the smooth prior adds to each parent configuration.
    """

    parents: tuple[str, ...]
    values: np.ndarray
    counts: np.ndarray | None = None
    overridden: np.ndarray | None = None
    pseudocount: float = 0.0

    @cached_property
    def concentration(self) -> np.ndarray:
        """The Dirichlet concentration of each row: its count plus one for the prior; infinite if overridden."""
        assert self.counts is not None
        totals = self.counts.sum(axis=-1, keepdims=True) + 1.0
        return totals if self.overridden is None else np.where(self.overridden[..., None], np.inf, totals)

    @cached_property
    def variance_factor(self) -> np.ndarray:
        """The posterior variance of each entry, divided by one minus its probability."""
        return self.values / (self.concentration + 1)

    def compute_credible_intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds of each entry's 90% credible interval.

        The interval has zero width in an overridden row, and in a CPT without counts.
        """
        if self.counts is None:
            return self.values, self.values
        concentration = np.minimum(self.concentration, 1e9)
        a, b = self.values * concentration + 0.5, (1 - self.values) * concentration + 0.5
        low, high = special.betaincinv(a, b, 0.05), special.betaincinv(a, b, 0.95)
        return np.minimum(low, self.values), np.maximum(high, self.values)


class TableTooLargeError(LimitExceededError):
    """A CPT would have more than `limits.MAX_CPT_CELL_COUNT` cells."""


class FittedCpts(dict[str, ProbabilityTable]):
    """The CPTs within the size limit. Accessing an oversized one raises, so only queries that need it fail."""

    def __init__(self, tables: Mapping[str, ProbabilityTable], errors: Mapping[str, str]) -> None:
        super().__init__(tables)
        self.errors = errors

    def __missing__(self, name: str) -> ProbabilityTable:
        raise (TableTooLargeError(self.errors[name], code="cpt_too_large") if name in self.errors else KeyError(name))


def validate_cpt_size(name: str, parents: Sequence[str], shape: Sequence[int]) -> None:
    if (cell_count := math.prod(shape)) > limits.MAX_CPT_CELL_COUNT:
        raise TableTooLargeError(
            f"The table of {quote_name(name)} would have {cell_count:,} cells; the limit is "
            f"{limits.MAX_CPT_CELL_COUNT:,}. Reject an edge into it, or give fewer states to {format_names(parents)}.",
            code="cpt_too_large",
        )


def count_family_states(family: Sequence[str], codes: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return the contingency table of `family`, over the rows of `codes` in which no member is missing."""
    is_complete = np.logical_and.reduce([codes[name] >= 0 for name in family])
    cell_indices = np.ravel_multi_index([codes[name][is_complete] for name in family], shape)
    return np.bincount(cell_indices, minlength=math.prod(shape)).reshape(shape)


def normalize_rows(values: np.ndarray) -> np.ndarray:
    """Scale `values` to sum to one along the last axis. A row of zeros becomes uniform."""
    totals = values.sum(axis=-1, keepdims=True)
    return np.divide(values, totals, out=np.full(values.shape, 1 / values.shape[-1]), where=totals > 0)


def compute_pseudocounts(counts: np.ndarray, prior: str) -> np.ndarray | float:
    """Return the pseudocounts that `prior` adds to `counts`."""
    if prior != "smooth":
        return {"bdeu": _BDEU_EQUIVALENT_SAMPLE_SIZE / counts.size, "k2": 1.0, "mle": 0.0}[prior]
    if counts.ndim == 1 or not counts.any():
        return 0.5 + _UNIFORM_PSEUDOCOUNT / counts.size
    # A verdict changes only one or two CPTs, so cache the others across refits.
    compute_prior = _compute_cached_smooth_prior if counts.size < 20_000 else _compute_smooth_prior
    return compute_prior(counts.astype(float).tobytes(), counts.shape) + _UNIFORM_PSEUDOCOUNT / counts.size


def _compute_smooth_prior(count_bytes: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """Return pseudocounts proportional to an additive logistic fit of the counts.

    Their concentration maximizes the restricted marginal likelihood (empirical Bayes).
    """
    from workbench.model.logistic import fit_logistic_cpt

    counts = np.frombuffer(count_bytes).reshape(shape)
    prior_mean, is_observed = fit_logistic_cpt(counts), counts.sum(axis=-1) > 0
    observed_counts, expected = counts[is_observed], prior_mean[is_observed]

    totals = observed_counts.sum(axis=1)
    parameter_count = min(len(observed_counts), 1 + sum(size - 1 for size in shape[:-1])) * (shape[-1] - 1)

    def compute_log_marginal_likelihood(concentration: float) -> float:
        pseudocounts = concentration * expected
        cell_terms = special.gammaln(observed_counts + pseudocounts) - special.gammaln(pseudocounts)
        row_terms = special.gammaln(concentration) - special.gammaln(totals + concentration)
        # Penalize the parameters of `prior_mean`, which were fitted to the same counts, as in REML.
        information = (totals * (1 + concentration) / (totals + concentration)).sum()
        return cell_terms.sum() + row_terms.sum() - parameter_count / 2 * np.log(information)

    return max(_CANDIDATE_CONCENTRATIONS, key=compute_log_marginal_likelihood) * prior_mean


_compute_cached_smooth_prior = memoize(maxsize=1024)(_compute_smooth_prior)


def validate_cpt_values(name: str, values: np.ndarray, as_weights: bool = False) -> np.ndarray:
    """Validate and return the imported CPT `values` of `name`.

    They are renormalized only if rounding requires it, so that saved CPTs round-trip exactly. With
    `as_weights`, a row may have any positive sum.
    """
    if not ((values >= 0) & (values < 1e100)).all():
        raise FileFormatError(
            f"The table of {quote_name(name)} has an entry that is no probability. Correct it.",
            code="invalid_probabilities",
        )
    totals = values.sum(axis=-1)
    max_deviation = np.abs(totals - 1).max()
    if not totals.all() or (max_deviation > _ROUNDING_TOLERANCE and not as_weights):
        raise FileFormatError(
            f"The probabilities of {quote_name(name)} do not add up to 1. Correct its table.",
            code="invalid_probabilities",
        )
    return normalize_rows(values) if max_deviation > 1e-12 else values


def validate_prior(prior: str) -> None:
    if prior not in PRIORS:
        raise InvalidParameterError(
            f"There is no prior {quote_name(prior)}. Choose from {format_names(PRIORS)}.", code="unknown_prior"
        )

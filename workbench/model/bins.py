"""Discretization: binning of numeric columns and merging of categories into the states of a variable."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from workbench import limits
from workbench.data.timeseries.lags import DETRENDED_MEANS_KEY
from workbench.data.variables import format_state, is_numeric_column
from workbench.errors import InvalidDataError, InvalidParameterError, LimitExceededError
from workbench.messages import format_names, quote_name
from workbench.model.supervised_binning import find_supervised_cuts

_MAX_UNBINNED_VALUE_COUNT = 6  # up to this many distinct values, each value is a separate state


BINNING_METHODS = {
    "quantiles": "Equal numbers of rows",
    "width": "Equal width",
    "percentiles": "At chosen percentiles",
    "cuts": "My own cuts",
    "outliers": "Outliers apart",
    "tree": "To predict a variable (tree)",
    "mdlp": "To predict a variable (MDLP)",
    "merge": "Merged states",
}


@dataclass(frozen=True)
class Bins:
    """The discretization of one column: binning for a numeric column, merging for a categorical one.

    A value equal to a cut point belongs to the upper bin. A non-empty `cuts`, `percentiles` or `merge`
    selects the method of that name.

    Parameters
    ----------
    method : str, default "quantiles"
        One of "quantiles" (equal frequency), "width" (equal width), "percentiles", "cuts", "outliers"
        (Tukey's fences), "tree" (decision tree), "mdlp" (Fayyad and Irani's MDL criterion) and "merge".
    count : int, default 4
        Number of bins for "quantiles", "width" and "tree".
    cuts : sequence of float, optional
        Cut points, in the units of the column.
    names : sequence of str, optional
        A unique name for each non-empty bin of a numeric column, in ascending order.
    percentiles : sequence of float, optional
        Percentiles at which to cut, strictly between 0 and 100.
    target : str, optional
        The column that the bins should predict. Required by "tree" and "mdlp".
    merge : mapping, optional
        New state name by category. Categories with the same new name become one state.

    Raises
    ------
    InvalidParameterError
        If `method` is unknown, the number of bins or a percentile is out of range, `target` is required
        and missing, or a name is empty or repeated.

    Examples
    --------
    >>> bins = wb.Bins(cuts=[50], names=["fail", "pass"])
    >>> bins.method
    'cuts'
    >>> wb.fit(graph, frame, bins={"Exam score": bins}).variables["Exam score"].states
    ('fail', 'pass')
    """

    method: str = "quantiles"
    count: int = 4
    cuts: tuple[float, ...] = ()
    names: tuple[str, ...] = ()
    percentiles: tuple[float, ...] = ()
    target: str | None = None  # the column that "tree" and "mdlp" predict
    merge: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        normalized = {
            "cuts": tuple(sorted(set(map(float, self.cuts)))),
            "percentiles": tuple(sorted(set(map(float, self.percentiles)))),
            "merge": tuple(sorted((format_state(old), str(new)) for old, new in dict(self.merge).items())),
        }
        method = next((name for name in normalized if normalized[name]), self.method)
        self.__dict__.update(normalized, method=method, names=tuple(self.names))
        if method not in BINNING_METHODS:
            raise InvalidParameterError(
                f"Unknown binning method {quote_name(method)}. Choose from {format_names(BINNING_METHODS, 9)}.",
                code="unknown_method",
            )
        bin_count = len(normalized[method]) + 1 if method in ("cuts", "percentiles") else self.count
        if not 2 <= bin_count <= limits.MAX_STATE_COUNT or not np.isfinite(self.cuts).all():
            raise InvalidParameterError(
                f"Give cuts, or a number of bins, that make from 2 to {limits.MAX_STATE_COUNT} bins.",
                code="invalid_bin_count",
            )
        if not all(0 < percentile < 100 for percentile in self.percentiles):
            raise InvalidParameterError("Percentiles lie between 0 and 100. Correct them.", code="invalid_percentile")
        if method in ("tree", "mdlp") and self.target is None:
            raise InvalidParameterError(
                "These bins are made to predict another variable. Name it as the target.", code="missing_target"
            )
        if len(set(self.names)) < len(self.names) or not all([*self.names, *dict(self.merge).values()]):
            raise InvalidParameterError("Give each bin a name of its own.", code="duplicate_name")


@dataclass(frozen=True)
class DiscreteVariable:
    """A model variable and the mapping from column values to its states.

    Attributes
    ----------
    name : str
        Name of the column.
    states : tuple of str
        Names of the states.
    cuts : tuple of float
        Cut points between the states of a numeric variable.
    means : tuple of float or None
        Mean value in each state. None for a categorical variable.
    is_binned : bool
        Whether the variable is numeric and some state covers several distinct values.
    merged : tuple of (str, str)
        Pairs of a category and the state to which it is renamed.
    aliases : tuple of str
        For a detrended variable, alternative state names that give the bins' absolute values.
    """

    name: str
    states: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    means: tuple[float, ...] | None = None
    is_binned: bool = False
    merged: tuple[tuple[str, str], ...] = ()
    aliases: tuple[str, ...] = field(default=(), compare=False)

    @property
    def cardinality(self) -> int:
        """The number of states."""
        return len(self.states)

    @property
    def is_coarsened(self) -> bool:
        """Whether a state can cover several distinct values."""
        return self.is_binned or bool(self.merged)

    def parse_dose(self, value: object) -> float | None:
        """Return `value` as a float if it is an exact dose of a binned variable and not a state name, else None."""
        is_numeral = isinstance(value, str) and not self.has_state(value) and re.fullmatch(r"-?\d+(\.\d+)?", value)
        return float(value) if self.is_binned and (is_numeral or isinstance(value, Real)) else None  # type: ignore[arg-type]

    def has_state(self, name: str) -> bool:
        return name in self.states or name in self.aliases

    def encode_column(self, column: pd.Series) -> np.ndarray:
        """Return the state index of each value in `column`; -1 for a missing or unknown value."""
        if self.means is not None and is_numeric_column(column):
            values = column.to_numpy()
            return np.where(np.isnan(values), -1, np.searchsorted(self.cuts, values, side="right")).astype(np.int16)
        codes, categories = pd.factorize(column)
        state_by_category = dict(self.merged)
        index_by_state = {state: index for index, state in enumerate(self.states)}
        states = (state_by_category.get(text, text) for text in map(format_state, categories))
        return np.array([*(index_by_state.get(state, -1) for state in states), -1], np.int16)[codes]

    def get_state_values(self, state: object = None) -> np.ndarray:
        """Return the indicator vector of `state` or, if `state` is None, the mean of each state.

        The expectation of the result is the probability of `state`, or the mean of the variable.
        """
        if state is not None:
            indicator = np.zeros(len(self.states))
            indicator[self.get_state_index(state)] = 1
            return indicator
        if self.means is None:
            raise InvalidParameterError(
                f"{quote_name(self.name)} is a category and has no average. Name one of its states.",
                code="missing_state",
            )
        return np.array(self.means)

    def parse_distribution(self, value: Any) -> np.ndarray:
        """Return the probability vector for `value`, which is a state or a mapping from state to probability."""
        if not isinstance(value, Mapping):
            return self.get_state_values(format_state(value) if value is None else value)
        probabilities = pd.to_numeric(np.array(list(value.values()), object), errors="coerce").astype(float)
        if not ((probabilities >= 0).all() and abs(probabilities.sum() - 1) < 1e-6):
            raise InvalidParameterError(
                f"The probabilities for {quote_name(self.name)} must lie between 0 and 1 (100%) and add up to 1. "
                "Correct them.",
                code="invalid_probabilities",
            )
        indices = [self.get_state_index(state) for state in value]
        return np.bincount(indices, probabilities / probabilities.sum(), self.cardinality)

    def get_state_index(self, value: object) -> int:
        """Return the index of the state named `value` or, for a binned variable, of the bin that contains it."""
        if isinstance(value, str) and value in self.states:
            return self.states.index(value)
        if isinstance(value, str) and value in self.aliases:
            return self.aliases.index(value)
        if (dose := self.parse_dose(value)) is not None and np.isfinite(dose):
            return int(np.searchsorted(self.cuts, dose, side="right"))
        if (text := format_state(value)) in self.states:
            return self.states.index(text)
        raise InvalidParameterError(
            f"{quote_name(self.name)} has no state {quote_name(text)}. Choose from {format_names(self.states, 12)}.",
            code="unknown_state",
        )


def get_default_bin_count(row_count: int) -> int:
    """Return 3 to 6 bins by `row_count`. More bins lose less, but leave fewer rows per parent configuration."""
    return int(np.searchsorted([500, 2_500, 20_000], row_count, side="right")) + 3


def discretize_column(frame: pd.DataFrame, name: str, bins: Bins | None = None) -> DiscreteVariable:
    """Discretize the column `name` of the typed `frame` according to `bins`, or with the default bins."""
    column = frame[name]
    if column.isna().all():
        raise InvalidDataError(
            f"Every cell of {quote_name(name)} is blank. Leave it out of the graph.", code="empty_column"
        )
    if bins and is_numeric_column(column) == (bins.method == "merge"):
        remedy = "a number: give it cuts" if is_numeric_column(column) else "a category: merge its states"
        raise InvalidParameterError(
            f"These bins do not suit {quote_name(name)}, which is {remedy}.", code="incompatible_bins"
        )
    if not is_numeric_column(column):
        merged = bins.merge if bins else ()
        state_by_category = dict(merged)
        states = tuple(dict.fromkeys(state_by_category.get(value, value) for value in column.cat.categories.tolist()))
        if len(states) > limits.MAX_STATE_COUNT:
            raise LimitExceededError(
                f"{quote_name(name)} has {len(states):,} states; the limit is {limits.MAX_STATE_COUNT}. "
                "Merge some, or leave it out.",
                code="too_many_states",
            )
        return DiscreteVariable(name, states, merged=merged)
    values = column.to_numpy()
    unique_values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if bins and bins.method in ("tree", "mdlp"):
        if bins.target not in frame or bins.target == name:
            raise InvalidParameterError(
                f"The bins of {quote_name(name)} cannot predict {quote_name(bins.target)}. Choose another.",
                code="invalid_target",
            )
        classes = discretize_column(frame, str(bins.target)).encode_column(frame[bins.target])
        cuts = find_supervised_cuts(values, classes, bins.count if bins.method == "tree" else None)
    else:
        cuts = _compute_cuts(unique_values, counts, bins)
    # An empty bin has no mean, so merge it into the adjacent bin.
    starts, cut_indices = np.unique(np.searchsorted(unique_values, cuts), return_index=True)
    is_interior = (starts > 0) & (starts < len(unique_values))
    cuts, starts = cuts[cut_indices][is_interior], np.r_[0, starts[is_interior]]
    names = _name_bins(np.split(unique_values, starts[1:]), cuts, is_integer=not (unique_values % 1).any())
    aliases: tuple[str, ...] = ()
    if len(cuts) and (baseline := frame.attrs.get(DETRENDED_MEANS_KEY, {}).get(name)) is not None:
        aliases, names = names, _name_relative_bins(cuts - baseline)
    if bins and bins.names:
        if len(bins.names) != len(names):
            raise InvalidParameterError(
                f"{quote_name(name)} has {len(names)} bins with rows in them, and {len(bins.names)} names. "
                "Give one each.",
                code="bin_name_count_mismatch",
            )
        names = bins.names
    means = np.add.reduceat(unique_values * counts, starts) / np.add.reduceat(counts, starts)
    return DiscreteVariable(
        name, names, tuple(cuts.tolist()), tuple(means.tolist()), len(names) < len(unique_values), aliases=aliases
    )


def transfer_bin_names(frame: pd.DataFrame, previous: DiscreteVariable, bins: Bins) -> Bins:
    """Return `bins` with the state names of `previous`.

    If the bin count is unchanged, all custom names are kept. Otherwise a name is kept only for a bin with
    the same two cut points.
    """
    bins = replace(bins, names=())
    variable = discretize_column(frame, previous.name, bins)
    if len(variable.states) == len(previous.states):
        default_names = discretize_column(frame, previous.name, Bins(cuts=previous.cuts)).states
        triples = zip(previous.states, default_names, variable.states, strict=True)
        return replace(bins, names=tuple(new if old == default else old for old, default, new in triples))
    name_by_interval = dict(zip(pairwise((None, *previous.cuts, None)), previous.states, strict=True))
    intervals = pairwise((None, *variable.cuts, None))
    transferred = tuple(map(name_by_interval.get, intervals, variable.states, strict=False))
    return bins if transferred == variable.states else replace(bins, names=transferred)


def _compute_cuts(unique_values: np.ndarray, counts: np.ndarray, bins: Bins | None) -> np.ndarray:
    """Return the cut points of an unsupervised method, given the sorted `unique_values` and their `counts`."""
    if bins is None:
        if len(unique_values) <= _MAX_UNBINNED_VALUE_COUNT:
            return unique_values[1:]
        bins = Bins(count=get_default_bin_count(counts.sum()))
    if bins.method == "cuts":
        return np.array(bins.cuts)
    if bins.method == "width":
        return np.linspace(unique_values[0], unique_values[-1], bins.count + 1)[1:-1]
    if bins.method == "percentiles":
        return np.percentile(np.repeat(unique_values, counts), bins.percentiles)
    if bins.method == "outliers":  # Tukey's fences; a value on a fence is not an outlier
        lower_quartile, upper_quartile = np.percentile(np.repeat(unique_values, counts), [25, 75])
        margin = 1.5 * (upper_quartile - lower_quartile)
        return np.r_[lower_quartile - margin, unique_values[unique_values > upper_quartile + margin][:1]]
    if len(unique_values) <= bins.count:
        return unique_values[1:]
    # Each bin takes an equal fraction of the remaining rows, so a frequent value occupies only one bin.
    cumulative_counts, cuts, start = np.r_[0, np.cumsum(counts)], [], 0
    for bin_count in range(bins.count, 1, -1):
        target_count = cumulative_counts[start] + (cumulative_counts[-1] - cumulative_counts[start]) / bin_count
        if start + 1 < len(unique_values):
            start += 1 + int(np.abs(cumulative_counts[start + 1 : -1] - target_count).argmin())
            cuts.append(unique_values[start])
    return np.array(cuts)


def _name_bins(values_by_bin: list[np.ndarray], cuts: np.ndarray, is_integer: bool) -> tuple[str, ...]:
    if is_integer or all(len(values) == 1 for values in values_by_bin):
        bounds = (dict.fromkeys([format_state(values[0]), format_state(values[-1])]) for values in values_by_bin)
        return tuple(" to ".join(texts) for texts in bounds)
    if not len(cuts):
        return ("any value",)
    texts = _format_unique_numbers(cuts, 4)
    return (f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} or more")


def _name_relative_bins(offsets: np.ndarray) -> tuple[str, ...]:
    """Name the bins of a detrended variable by their `offsets` from the baseline, in the original units."""
    texts = [f"{text[1:]} below" if text[0] == "-" else f"{text} above" for text in _format_unique_numbers(offsets, 2)]
    interior_names = (f"{a.removesuffix(' ' + b.split()[1])} to {b} usual" for a, b in pairwise(texts))
    return (f"lower than {texts[0]} usual", *interior_names, f"higher than {texts[-1]} usual")


def _format_unique_numbers(values: np.ndarray, min_digits: int) -> list[str]:
    """Format `values` with the fewest significant digits, at least `min_digits`, that keep them distinct."""
    for digits in range(min_digits, 18):
        texts = [np.format_float_positional(value, digits, fractional=False, trim="-") for value in values]
        if len(set(texts)) == len(texts):
            break
    return texts

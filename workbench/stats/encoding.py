"""Encoding of one column: its distinct values, their normal scores and quartiles, and each row's code."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from workbench import limits
from workbench.data.variables import is_numeric_column
from workbench.kernels.columns import MAX_ORDINAL_LEVELS, MISSING_CODE, NOMINAL, NUMERIC, ORDINAL
from workbench.stats.transformations import EncodedVariable, LazyRanks, compute_weighted_mean

_DOMINANT_VALUE_FRACTION = 0.9
_MAX_EAGERLY_RANKED_VALUES = 30_000


def encode_column(column: pd.Series, buffer: np.ndarray | None) -> EncodedVariable | None:
    """Return the encoding of `column`, or None if it is categorical with too many states.

    A numeric column needs a `buffer` of its own length, in which its levels may be stored.
    """
    if is_numeric_column(column):
        assert buffer is not None
        return _encode_numeric(column.to_numpy(), buffer)
    array = column.array
    codes = array.codes.astype(np.intp)
    counts = np.bincount(codes + 1)[1:]
    observed_codes = np.flatnonzero(counts)
    if len(observed_codes) > limits.MAX_STATE_COUNT:
        return None
    if not array.ordered:
        observed_codes = observed_codes[np.argsort(-counts[observed_codes], kind="stable")]
    code_mapping = np.full(len(counts) + 1, -1, np.int16)
    code_mapping[observed_codes] = np.arange(len(observed_codes))
    codes, counts = code_mapping[codes], counts[observed_codes]
    if array.ordered:
        return _encode_ordered(codes, counts, observed_codes.astype(float), is_category=True)
    return EncodedVariable(NOMINAL, True, codes, counts)


def _encode_numeric(values: np.ndarray, buffer: np.ndarray) -> EncodedVariable:
    buffer[:] = values
    buffer.sort()
    distinct, counts = _count_distinct_values(buffer)
    if len(distinct) <= _MAX_EAGERLY_RANKED_VALUES or _has_dominant_value(counts):
        return _encode_ordered(_compute_dense_ranks(values), counts, distinct, is_category=False)
    provisional_ranks = LazyRanks(values, distinct[[0, -1]], _standardize_levels(distinct, counts))
    ranks = replace(provisional_ranks, levels=buffer[: len(distinct)])
    ranks.levels[:] = provisional_ranks.standardize_values(distinct)  # same rounding as the rows, to preserve ties
    return EncodedVariable(NUMERIC, False, ranks, counts, ranks.levels, _get_normal_scores(counts))


def _count_distinct_values(sorted_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `sorted_values` and their counts. Unlike np.unique, it copies only if there are ties."""
    sorted_values = sorted_values[: np.searchsorted(sorted_values, np.nan)]
    is_new = np.append(True, sorted_values[1:] != sorted_values[:-1])[: len(sorted_values)]
    if len(sorted_values) > 1 and is_new.all():
        return sorted_values, _get_tie_free_encoding(len(sorted_values)).counts
    return sorted_values[is_new], np.diff(np.flatnonzero(is_new), append=len(sorted_values))


def _compute_dense_ranks(values: np.ndarray) -> np.ndarray:
    """Return the index of each of `values` among the sorted distinct values, or -1 if it is missing."""
    codes = np.unique(values, return_inverse=True)[1].astype(np.int32)
    codes[np.isnan(values)] = -1
    return codes


def _has_dominant_value(counts: np.ndarray) -> bool:
    return len(counts) > MAX_ORDINAL_LEVELS and counts.max() >= _DOMINANT_VALUE_FRACTION * counts.sum()


def _get_normal_scores(counts: np.ndarray) -> np.ndarray:
    return _get_tie_free_encoding(len(counts)).scores if counts.max() == 1 else _compute_normal_scores(counts)


def _encode_ordered(codes: np.ndarray, counts: np.ndarray, distinct: np.ndarray, is_category: bool) -> EncodedVariable:
    if len(counts) < 2:
        return EncodedVariable(NOMINAL, True, codes, counts)
    if _has_dominant_value(counts):
        # A Gaussian model of this column would depend on very few rows, so it is reduced to a few levels.
        is_mode = np.arange(len(counts)) == counts.argmax()
        level = _number_runs(np.where(is_mode, -1, (3 * _compute_mid_ranks(counts * ~is_mode)).astype(int)))
        counts, distinct = np.bincount(level, counts).astype(int), np.bincount(level, counts * distinct)
        codes, distinct = np.append(level, -1)[codes], distinct / counts
    kind = ORDINAL if len(counts) == 2 or len(counts) <= min(MAX_ORDINAL_LEVELS, counts.sum() / 3) else NUMERIC
    standardized, scores = _standardize_levels(distinct, counts), _get_normal_scores(counts)
    return EncodedVariable(kind, is_category or len(counts) == 2, codes, counts, standardized, scores)


def _compute_normal_scores(counts: np.ndarray) -> np.ndarray:
    return _standardize_levels(ndtri(_compute_mid_ranks(counts)), counts)


class _TieFreeEncoding(NamedTuple):
    counts: np.ndarray
    scores: np.ndarray
    quartiles: np.ndarray


@lru_cache(maxsize=1)
def _get_tie_free_encoding(row_count: int) -> _TieFreeEncoding:
    """Return the arrays common to all columns of `row_count` distinct values. Sharing them saves gigabytes."""
    counts = np.ones(row_count)
    return _TieFreeEncoding(counts, _compute_normal_scores(counts), _assign_quartiles(counts))


def _compute_mid_ranks(counts: np.ndarray) -> np.ndarray:
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def _standardize_levels(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Standardize the ascending `levels`, weighted by `counts`. They are rescaled first to avoid overflow."""
    levels = levels / np.abs(levels[[0, -1]]).max()
    centered = levels - compute_weighted_mean(levels, counts)
    return centered / np.sqrt(compute_weighted_mean(centered**2, counts))


def add_quartile_bins(variable: EncodedVariable) -> EncodedVariable:
    """Return `variable` with quartile bins if it is numeric. Ties share a bin, so there may be fewer than four."""
    if variable.kind != NUMERIC:
        return variable
    counts = variable.counts
    bins = _get_tie_free_encoding(len(counts)).quartiles if counts.max() == 1 else _assign_quartiles(counts)
    return replace(variable, is_category=False, bins=bins)


def _assign_quartiles(counts: np.ndarray) -> np.ndarray:
    return _number_runs((4 * _compute_mid_ranks(counts)).astype(int))


def _number_runs(labels: np.ndarray) -> np.ndarray:
    """Return the zero-based index of the run of equal `labels` to which each element belongs."""
    return np.cumsum(np.append(False, labels[1:] != labels[:-1]), dtype=np.uint8)


def compute_row_states(variable: EncodedVariable) -> np.ndarray:
    """Return the state of `variable` in each row: its bin if it has bins, and otherwise its code."""
    codes, bins = variable.codes, variable.bins
    if bins is None:
        return _materialize_codes(codes)
    if not isinstance(codes, LazyRanks):
        return np.append(bins, np.uint8(MISSING_CODE))[codes]
    states = np.isnan(codes.values) * np.uint8(MISSING_CODE)
    standardized = codes.standardize_values(codes.values)
    for bin_edge in codes.levels[1:][bins[1:] != bins[:-1]]:
        states += standardized >= bin_edge
    return states


def compute_row_values(variable: EncodedVariable, levels: np.ndarray) -> np.ndarray:
    """Return the entry of `levels` for each row of `variable`, or 0 where it is missing."""
    codes = variable.codes
    if not isinstance(codes, LazyRanks) or levels is variable.normal_scores:
        return np.append(levels, 0)[_materialize_codes(codes)]
    # These levels are an affine function of the values, so no ranks are needed.
    standardized = codes.standardize_values(codes.values)
    standardized[np.isnan(standardized)] = 0
    return standardized


def _materialize_codes(codes: np.ndarray | LazyRanks) -> np.ndarray:
    return _compute_dense_ranks(codes.values) if isinstance(codes, LazyRanks) else codes

"""Screening for nonlinear relations between columns, and the spline bases that model them."""

import math

import numpy as np

from workbench.kernels.columns import NOMINAL, NUMERIC, EncodedColumns
from workbench.kernels.linear import RIDGE
from workbench.kernels.splines import SplineFeatures

MIN_ROW_COUNT = 50
_MAX_SCREENING_ROWS, _MAX_SCREENING_PRODUCTS = 20_000, 10**9
_MAX_SPLINE_COUNT = 3_000  # over all columns
_MAX_FEATURE_CELLS = 20_000_000
# Each knot halves an interval, the tails first, so that every prefix of the basis is a cubic spline basis too.
_KNOT_QUANTILES = np.array([16, 8, 24, 4, 28, 12, 20, 2, 30, 1, 31, 6, 26, 10, 22, 14, 18]) / 32


def get_features(columns: EncodedColumns, column: int, rows: slice = slice(None)) -> np.ndarray:
    """Return the regression features of `column` as [feature, row], without centering."""
    if columns.kind[column] == NOMINAL:
        return columns.codes[column, rows] == np.arange(columns.feature_count[column])[:, None]
    return columns.values[None, columns.value_row[column], rows]


def find_nonlinear_pairs(columns: EncodedColumns) -> np.ndarray:
    """Return a mask, indexed [response, predictor], of the pairs on which a cubic fits better than a line.

    The response is ordered and the predictor numeric. The threshold is the BIC penalty with a Bonferroni correction,
    so a linear Gaussian table with n rows has such a pair with a probability of about 1 / n.
    """
    column_count, row_count = columns.codes.shape
    mask, ordered = np.zeros((column_count, column_count), bool), np.flatnonzero(columns.kind != NOMINAL)
    is_numeric = columns.kind[ordered] == NUMERIC
    if row_count < MIN_ROW_COUNT or not is_numeric.any():
        return mask
    step = math.ceil(row_count / min(_MAX_SCREENING_ROWS, _MAX_SCREENING_PRODUCTS / len(ordered) ** 2))
    responses = _orthonormalize(columns.values[columns.value_row[ordered], ::step])
    linear = responses[is_numeric]
    quadratic = _orthonormalize(linear * linear, linear)
    cubic = _orthonormalize(quadratic * linear, linear, quadratic)
    explained = (responses @ quadratic.T) ** 2 + (responses @ cubic.T) ** 2
    unexplained = np.maximum(1 - (responses @ linear.T) ** 2, 20 * RIDGE)
    sample_size = responses.shape[1]
    threshold = -math.expm1(-2 * math.log(sample_size * column_count**2) / sample_size)
    mask[np.ix_(ordered, ordered[is_numeric])] = explained > threshold * unexplained
    return mask


def _orthonormalize(vectors: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return each row of `vectors` centered, orthogonal to the same row of each of `others`, and of norm 1."""
    vectors = vectors - vectors.mean(axis=1, keepdims=True)
    for other in others:
        vectors -= np.vecdot(vectors, other)[:, None] * other
    norms = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return vectors / np.where(norms > 1e-9, norms, np.inf)


def _count_splines(row_count: int, predictor_count: int) -> int:
    """Return the basis size: about the optimal rate of n^(1/5), since more rows reveal a finer misfit."""
    return max(min(int(1.6 * row_count**0.22), len(_KNOT_QUANTILES) + 2, _MAX_SPLINE_COUNT // predictor_count), 2)


def get_max_row_count(columns: EncodedColumns, is_predictor: np.ndarray) -> int:
    """Return how many rows `build_splines` can hold in memory."""
    predictor_count = max(int(is_predictor.sum()), 1)
    spline_count = predictor_count * _count_splines(columns.codes.shape[1], predictor_count)
    return _MAX_FEATURE_CELLS // (int(columns.feature_count.sum()) + spline_count)


def build_splines(columns: EncodedColumns, is_predictor: np.ndarray) -> SplineFeatures:
    """Return the features of `columns`, which have no missing values, with a basis for those in `is_predictor`."""
    row_count = columns.codes.shape[1]
    linear = [get_features(columns, column) for column in range(len(columns.kind))]
    size = _count_splines(row_count, max(int(is_predictor.sum()), 1))
    bases = [build_basis(linear[column][0], size) for column in np.flatnonzero(is_predictor)]
    counts = np.zeros(len(linear), np.int64)
    counts[is_predictor] = list(map(len, bases))
    values = np.ascontiguousarray(np.concatenate([*linear, *bases], dtype=float))
    return _center_splines(values, columns.feature_count.sum() + np.cumsum(counts) - counts, counts)


def take_spline_rows(splines: SplineFeatures, row_indices: np.ndarray) -> SplineFeatures:
    if not len(splines.values):
        return splines
    return _center_splines(splines.values.take(row_indices, axis=1), splines.first_feature, splines.feature_count)


def _center_splines(values: np.ndarray, first_feature: np.ndarray, feature_count: np.ndarray) -> SplineFeatures:
    values -= values.mean(axis=1, keepdims=True)
    covariance = values @ values.T / values.shape[1] + RIDGE * np.eye(len(values))
    return SplineFeatures(values, covariance, first_feature, feature_count)


def build_basis(x: np.ndarray, size: int) -> np.ndarray:
    """Return up to `size` cubic splines of `x` as [spline, row], uncorrelated with `x` and each other."""
    quantiles = _KNOT_QUANTILES[: size - 2]
    # Each truncated cubic covers the nearer tail, which keeps the basis well conditioned.
    hinges = np.maximum(
        (x - np.sort(x)[(quantiles * len(x)).astype(int), None]) * np.where(quantiles < 0.5, -1, 1)[:, None], 0
    )
    powers = np.vstack([np.ones_like(x), x, x * x, x * x * x, hinges * hinges * hinges])
    powers /= np.maximum(np.linalg.norm(powers, axis=1, keepdims=True), 1e-300)
    triangle = np.linalg.qr(powers.T, mode="r")
    is_independent = np.abs(np.diag(triangle)) > 1e-7  # tied values repeat knots
    inverse = np.linalg.inv(np.linalg.qr(triangle[:, is_independent], mode="r"))
    return inverse.T[2:] * math.sqrt(len(x)) @ powers[is_independent]

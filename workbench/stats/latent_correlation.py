"""Correlations of the latent Gaussian variables of which ordinal columns are coarse measurements.

Conditioning on a coarse measurement does not block a path, so with enough rows a learner adds an edge around every
ordinal mediator. The latent variables have no such residual dependence.
"""

import math

import numpy as np
from scipy.special import ndtri

from workbench.kernels.columns import NOMINAL, NUMERIC, EncodedColumns

_TERM_COUNT = 40  # of the Hermite expansion
_NEWTON_ITERATION_COUNT = 6
_MAX_CORRELATION = 0.99
_MIN_EIGENVALUE = 0.005


def get_observed_correlation(columns: EncodedColumns) -> np.ndarray:
    """Return the Pearson correlation matrix of `columns`, each of which has a single feature."""
    scale = np.sqrt(np.diag(columns.covariance))
    return columns.covariance / np.outer(scale, scale)


def estimate_latent_correlation(columns: EncodedColumns) -> tuple[np.ndarray, float]:
    """Return the polychoric and polyserial correlation matrix of `columns`, and its statistical efficiency.

    `columns` are complete, and each is numeric, ordinal or binary. By Mehler's formula, two functions of standard
    normal variables with correlation r have the correlation sum(a[k] b[k] r^k), where a and b are their Hermite
    coefficients; Newton's method solves this for r. The efficiency is the approximate fraction of the rows that would
    estimate partial correlations as precisely if the latent variables were observed.
    """
    coefficients = np.array([_compute_hermite_coefficients(columns, column) for column in range(len(columns.kind))]).T
    observed, reliability = get_observed_correlation(columns), np.maximum(coefficients[0] ** 2, 0.01)
    first, second = np.triu_indices(len(observed), 1)
    estimates = np.zeros(len(first))
    for _ in range(_NEWTON_ITERATION_COUNT):
        value, slope = np.zeros((2, len(first)))
        for term in coefficients[::-1]:  # Horner's scheme
            value += term[first] * term[second]
            slope, value = slope * estimates + value, value * estimates
        estimates += (observed[first, second] - value) / np.maximum(slope, 0.01)
        estimates = estimates.clip(-_MAX_CORRELATION, _MAX_CORRELATION)
    latent = np.eye(len(observed))
    latent[first, second] = latent[second, first] = estimates
    eigenvalues, eigenvectors = np.linalg.eigh(latent)
    eigenvalues = np.maximum(eigenvalues, _MIN_EIGENVALUE)  # pairwise estimates need not be positive definite
    latent, precision = (eigenvectors * eigenvalues**power @ eigenvectors.T for power in (1, -1))
    # Rounding error adds to the residual variance of each variable given the others.
    inflation = 1 + precision**2 @ (1 / reliability - 1) / np.diag(precision)
    return latent, float(np.median(inflation)) ** -2


def _compute_hermite_coefficients(columns: EncodedColumns, column: int) -> np.ndarray:
    """Return the coefficients, from degree 1, of the standardized `column` as a function of its latent variable."""
    if columns.kind[column] == NUMERIC:
        return np.eye(_TERM_COUNT)[0]
    codes, cardinality = columns.codes[column], columns.cardinality[column]
    probabilities = np.bincount(codes, minlength=cardinality) / len(codes)
    levels = columns.levels[column, :cardinality]
    if columns.kind[column] == NOMINAL:  # its feature indicates the first state, so the states are in reverse order
        probabilities, levels = probabilities[::-1], np.arange(cardinality, dtype=float)
    thresholds = ndtri(np.cumsum(probabilities)[:-1].clip(1e-12, 1 - 1e-12))
    standard_deviation = math.sqrt(max(probabilities @ (levels - probabilities @ levels) ** 2, 1e-12))
    weights = np.diff(levels) * np.exp(-(thresholds**2) / 2) / math.sqrt(2 * math.pi) / standard_deviation
    normalizers = np.sqrt(np.cumprod(np.arange(1.0, _TERM_COUNT + 1)))
    return weights @ np.polynomial.hermite_e.hermevander(thresholds, _TERM_COUNT - 1) / normalizers

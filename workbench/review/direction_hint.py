"""Causal direction between two numeric variables under an additive noise model (Hoyer et al. 2009).

If y = f(x) + noise, the residual of y is independent of x. Unless f is linear and the noise Gaussian, this does
not hold in the reverse direction. The result is only shown as a hint, and never orients an edge.
"""

import numpy as np
from scipy import special

_MAX_ROW_COUNT, _MIN_DISTINCT_COUNT = 700, 15
_SIGNIFICANCE_LEVEL, _MIN_HSIC_RATIO = 0.005, 1.5


def infer_anm_direction(x: np.ndarray, y: np.ndarray) -> int | None:
    """Return 1 if the additive noise model supports `x` → `y`, -1 for `y` → `x`, and 0 if it is inconclusive.

    Return None if either variable has fewer than _MIN_DISTINCT_COUNT distinct values.
    """
    rows = np.flatnonzero(~(np.isnan(x) | np.isnan(y)))
    rows = rows[np.lexsort((y[rows], x[rows]))]  # makes the result independent of the row order
    rows = np.random.default_rng(0).permutation(rows)[:_MAX_ROW_COUNT]
    x, y = x[rows], y[rows]
    if min(len(np.unique(x)), len(np.unique(y))) < _MIN_DISTINCT_COUNT:
        return None
    forward_hsic, forward_p = _run_hsic_test(x, _compute_spline_residuals(x, y))
    backward_hsic, backward_p = _run_hsic_test(y, _compute_spline_residuals(y, x))
    # Exactly one direction must pass the independence test. If both fail, the noise is not additive.
    if backward_p < _SIGNIFICANCE_LEVEL < forward_p and backward_hsic > _MIN_HSIC_RATIO * forward_hsic:
        return 1
    return -1 if forward_p < _SIGNIFICANCE_LEVEL < backward_p and forward_hsic > _MIN_HSIC_RATIO * backward_hsic else 0


def _compute_spline_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the residuals of `y` from a linear spline in `x`, with knots at its octiles."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, 9)))
    basis = (np.clip(x[:, None], knots[:-1], knots[1:]) - knots[:-1]) / np.diff(knots)
    design = np.column_stack([np.ones(len(x)), basis])
    return y - design @ np.linalg.lstsq(design, y)[0]


def _run_hsic_test(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Return the HSIC of `a` and `b` over its null mean, and the gamma-approximation p-value (Gretton et al. 2008)."""
    k, m = _compute_centered_kernel(a), _compute_centered_kernel(b)
    n = len(a)
    statistic, mean = np.vdot(k, m) / n, np.trace(k) * np.trace(m) / n**2
    variance = 2 * np.vdot(k, k) * np.vdot(m, m) / n**4
    if not variance:
        return 0.0, 1.0
    return statistic / mean, special.gammaincc(mean**2 / variance, max(statistic, 0) * mean / variance)


def _compute_centered_kernel(values: np.ndarray) -> np.ndarray:
    """Return the doubly centered Gaussian kernel matrix of `values`, with the median heuristic for the bandwidth."""
    squared_distances = (values[:, None] - values) ** 2
    kernel = np.exp(-squared_distances / (np.median(squared_distances[::7]) or squared_distances.mean() or 1))
    means = kernel.mean(axis=0)
    return kernel - means - means[:, None] + means.mean()

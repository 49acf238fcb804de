"""Latent confounders of the oldest lagged variables, caused by time steps before the lag window."""

from collections.abc import Collection

import numpy as np
from scipy.special import ndtri

from workbench.data.timeseries.time_axis import format_lagged_name
from workbench.discovery.time_series import TimeSeriesFeatures
from workbench.graph.causal_graph import Pair, build_parent_map, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.stats.robust import RobustFit
from workbench.stats.significance import SIGNIFICANCE_LEVEL

_MIN_CORRELATION = 0.05
_MAX_CONFOUNDERS_PER_VARIABLE = 3  # not counting those between adjacent variables


def find_latent_confounders(series: TimeSeriesFeatures, dag: Collection[DirectedEdge]) -> frozenset[Pair]:
    """Return the pairs of lagged variables of `series` whose residuals are correlated (Fisher's z test).

    `dag` holds the edges into the current time step.
    """
    residuals = _compute_residuals(series, dag)
    if len(residuals) < 2:
        return frozenset()
    names = list(residuals)
    starts = np.cumsum([0, *(features.shape[1] for features in residuals.values())])[:-1]
    values = np.nan_to_num(np.hstack(list(residuals.values())))
    values /= np.linalg.norm(values, axis=0) + 1e-30
    correlations, autocorrelation = np.abs(values.T @ values), (values[1:] * values[:-1]).sum(axis=0)
    # Autocorrelation reduces the effective sample size (Bartlett's formula).
    product = np.clip(np.outer(autocorrelation, autocorrelation), 0, 1)
    z_scores = np.arctanh(np.minimum(correlations, 1 - 1e-12)) * np.sqrt(len(values))
    correlations, unadjusted_z, adjusted_z = (
        np.maximum.reduceat(np.maximum.reduceat(matrix, starts, axis=0), starts, axis=1)
        for matrix in (correlations.round(9), z_scores, z_scores * np.sqrt((1 - product) / (1 + product)))
    )
    adjacent_pairs = {make_pair(*map(series.time_axis.get_variable, edge)) for edge in dag}
    variables = [series.time_axis.get_variable(name) for name in names]
    is_adjacent = np.array([[make_pair(a, b) in adjacent_pairs for b in variables] for a in variables])
    # Adjacent variables have common ancestors according to the graph, so a looser threshold applies.
    alpha = SIGNIFICANCE_LEVEL / 10
    is_significant = np.where(is_adjacent, unadjusted_z > -ndtri(alpha), adjusted_z > -ndtri(alpha / len(names) ** 2))
    is_significant &= (correlations >= _MIN_CORRELATION) & ~np.eye(len(names), dtype=bool)
    correlations = np.where(is_significant, correlations, 0)
    ranks = np.argsort(np.argsort(-correlations, axis=1, kind="stable"), axis=1)
    is_selected = is_adjacent | (ranks < _MAX_CONFOUNDERS_PER_VARIABLE)
    return frozenset(make_pair(names[a], names[b]) for a, b in np.argwhere(is_selected & (correlations > 0)).tolist())


def _compute_residuals(series: TimeSeriesFeatures, dag: Collection[DirectedEdge]) -> dict[str, np.ndarray]:
    """Return the residuals of each lagged variable that has parents outside the lag window.

    The coefficients are fitted at the current time step, where all parents in `dag` are observed. Fitted
    on the lagged variable itself, they would absorb the confounding that is to be detected.
    """
    features, time_axis, residuals = series.features, series.time_axis, {}
    for variable, parents in build_parent_map(sorted(features), dag).items():
        if not (max_lag := max(map(time_axis.get_lag, parents), default=0)):
            continue
        fit = RobustFit.from_features(features[variable], [features[parent] for parent in parents])
        for shift in range(time_axis.lags + 1 - max_lag, time_axis.lags + 1):
            residual = features[format_lagged_name(variable, shift)]
            for (parent, lag), block in zip(map(time_axis.locate, parents), fit.feature_slices, strict=True):
                regressors = features.get(format_lagged_name(parent, lag + shift))
                coefficients = fit.coefficients[block]
                if regressors is not None and (regressors.shape[1], residual.shape[1]) == coefficients.shape:
                    residual = residual - regressors @ coefficients
            residuals[format_lagged_name(variable, shift)] = residual
    return residuals

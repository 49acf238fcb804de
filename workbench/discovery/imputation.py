"""Stochastic imputation of missing values given a DAG, so that scores can use every row.

Scoring each family on its own complete cases would compare likelihoods of different data. Missing values
are instead drawn by Gibbs sampling, refitting the parameters at each step, and the graph is learned again.
"""

import numpy as np

from workbench.discovery.monitor import ProgressMonitor
from workbench.kernels.columns import MISSING_CODE, NUMERIC, ORDINAL
from workbench.stats.preparation import EncodedCells

_GIBBS_PASS_COUNT = 4
_MAX_INDICATOR_COUNT = 12  # per column in a regression


def impute_hot_deck(cells: EncodedCells, rng: np.random.Generator) -> EncodedCells:
    """Return a copy of `cells` with each missing value replaced by a random observed value of its column."""
    imputed = cells._replace(codes=cells.codes.copy(), values=cells.values.copy())
    for column, codes in enumerate(imputed.codes):
        missing_rows, observed_rows = np.flatnonzero(codes == MISSING_CODE), np.flatnonzero(codes != MISSING_CODE)
        if not len(observed_rows):  # possible in a bootstrap sample
            codes[:] = 0
        elif len(missing_rows):
            donors = rng.choice(observed_rows, len(missing_rows))
            codes[missing_rows] = codes[donors]
            if (value_row := cells.value_row[column]) >= 0:
                imputed.values[value_row, missing_rows] = imputed.values[value_row, donors]
    return imputed


def impute_by_gibbs_sampling(
    cells: EncodedCells, imputed: EncodedCells, dag: np.ndarray, rng: np.random.Generator, monitor: ProgressMonitor
) -> None:
    """Redraw, in place in `imputed`, the values that are missing in `cells`. `dag` is [parent, child]."""
    is_missing = cells.codes == MISSING_CODE
    incomplete_columns = np.flatnonzero(is_missing.any(axis=1) & ~is_missing.all(axis=1)).tolist()
    for pass_index in range(_GIBBS_PASS_COUNT):
        for column in incomplete_columns:
            monitor.report(pass_index / _GIBBS_PASS_COUNT, "Estimating the blank cells")
            sampler = _draw_numeric_values if cells.kind[column] == NUMERIC else _draw_states
            sampler(imputed, dag, column, is_missing[column], rng)


def _draw_numeric_values(
    imputed: EncodedCells, dag: np.ndarray, column: int, is_missing: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the missing values of `column` from a linear regression on its Markov blanket."""
    markov_blanket = dag[:, column] | dag[column] | dag[:, dag[column]].any(axis=1)
    markov_blanket[column] = False
    values, codes = imputed.values[imputed.value_row[column]], imputed.codes[column]
    design = _build_design_matrix(imputed, np.flatnonzero(markov_blanket))
    coefficients, residual_std = _fit_ridge_regression(design[:, ~is_missing], values[~is_missing])
    values[is_missing] = coefficients @ design[:, is_missing] + residual_std * rng.standard_normal(is_missing.sum())
    observed_values, observed_codes = values[~is_missing], codes[~is_missing]
    states = range(imputed.cardinality[column] - 1)
    bin_upper_bounds = [observed_values.max(where=observed_codes <= state, initial=-np.inf) for state in states]
    codes[is_missing] = np.searchsorted(bin_upper_bounds, values[is_missing])


def _draw_states(
    imputed: EncodedCells, dag: np.ndarray, column: int, is_missing: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the missing states of `column` from their full conditional distribution (Gumbel-max trick)."""
    missing_rows = np.flatnonzero(is_missing)
    log_odds = rng.gumbel(size=(imputed.cardinality[column], len(missing_rows)))
    for child in (column, *np.flatnonzero(dag[column])):
        likelihood = _compute_gaussian_log_likelihood if imputed.kind[child] == NUMERIC else _compute_cpt_log_likelihood
        log_odds += likelihood(imputed, child, np.flatnonzero(dag[:, child]), column, missing_rows)
    drawn = imputed.codes[column, missing_rows] = log_odds.argmax(axis=0)
    if imputed.kind[column] == ORDINAL:
        imputed.values[imputed.value_row[column], missing_rows] = imputed.levels[column, drawn]


def _compute_cpt_log_likelihood(
    imputed: EncodedCells, child: int, parents: np.ndarray, column: int, missing_rows: np.ndarray
) -> np.ndarray:
    """Return the log-likelihood of a discrete `child`, indexed [state of `column`, missing row].

    `missing_rows` are excluded from the counts, or each would reinforce its current imputed value.
    """
    row_count, cardinality = imputed.codes.shape[1], imputed.cardinality
    stratum, stratum_count = np.zeros(row_count, np.int64), 1
    for parent in parents[parents != column]:
        stratum = stratum * cardinality[parent] + imputed.codes[parent]
        stratum_count = stratum_count * cardinality[parent]
        if stratum_count > row_count:
            observed_strata, stratum = np.unique(stratum, return_inverse=True)
            stratum_count = len(observed_strata)
    shape = (stratum_count, 1 if child == column else cardinality[column], cardinality[child])
    cell = (stratum * shape[1] + (child != column) * imputed.codes[column]) * shape[2] + imputed.codes[child]
    counts = np.bincount(np.delete(cell, missing_rows), minlength=int(np.prod(shape))).reshape(shape)
    pooled_counts = counts.sum(axis=0) + 1 / shape[2]
    smoothed = counts + pooled_counts / pooled_counts.sum(axis=1, keepdims=True)
    log_cpt = np.log(smoothed / smoothed.sum(axis=2, keepdims=True))
    if child == column:
        return log_cpt[stratum[missing_rows], 0].T
    return log_cpt[stratum[missing_rows], :, imputed.codes[child, missing_rows]].T


def _compute_gaussian_log_likelihood(
    imputed: EncodedCells, child: int, parents: np.ndarray, column: int, missing_rows: np.ndarray
) -> np.ndarray:
    """Return the log-likelihood of a numeric `child`, indexed [state of `column`, missing row]."""
    values = imputed.values[imputed.value_row[child]]
    design = _build_design_matrix(imputed, np.array([*parents[parents != column], column]))
    coefficients, std = _fit_ridge_regression(np.delete(design, missing_rows, axis=1), np.delete(values, missing_rows))
    state_features = _get_state_features(imputed, column)
    split = -len(state_features)  # the features of `column` come last
    partial_residuals = values[missing_rows] - coefficients[:split] @ design[:split, missing_rows]
    residuals = partial_residuals - (coefficients[split:] @ state_features)[:, None]
    return -((residuals / std) ** 2) / 2


def _get_state_features(imputed: EncodedCells, column: int) -> np.ndarray:
    """Return the regression features of a discrete `column`, indexed [feature, state]."""
    cardinality = imputed.cardinality[column]
    if imputed.kind[column] == ORDINAL:
        return imputed.levels[None, column, :cardinality]
    return np.eye(min(max(cardinality - 1, 1), _MAX_INDICATOR_COUNT), cardinality)


def _build_design_matrix(imputed: EncodedCells, columns: np.ndarray) -> np.ndarray:
    features = [
        imputed.values[imputed.value_row[column]]
        if imputed.kind[column] == NUMERIC
        else _get_state_features(imputed, column)[:, imputed.codes[column]]
        for column in columns
    ]
    return np.vstack([np.ones(imputed.codes.shape[1]), *features])


def _fit_ridge_regression(design: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the coefficients and residual standard deviation of `values` regressed on `design`."""
    coefficients = np.linalg.solve(design @ design.T + 1e-3 * np.eye(len(design)), design @ values)
    residual_sum_of_squares = ((values - coefficients @ design) ** 2).sum()
    return coefficients, float(np.sqrt((residual_sum_of_squares + 1e-3) / max(len(values) - len(design), 1)))

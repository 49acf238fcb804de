"""Screening of a linear DAG's residuals for what it does not explain: curvature and two-way interactions."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from workbench.kernels.columns import MISSING_CODE, NOMINAL, NUMERIC, EncodedColumns
from workbench.stats.splines import MIN_ROW_COUNT, get_features

_MAX_ROWS, _MAX_FEATURE_CELLS = 10_000, 2_000_000
_MAX_UNGUIDED_PRODUCTS = 4_000_000  # cells of the products that are screened without a sign of an interaction
_MAX_IMBALANCE = 0.1  # of a binary column's frequency from one half
_MAX_INTERACTION_FEATURES = 24
_MAX_NULL_Z = 4.0
_MIN_PURE_FRACTION = 0.03  # of a categorical column's variance that a product must explain


class Interaction(NamedTuple):
    """A column whose residual depends on the product of two others. Each field is a feature index."""

    response: int
    first: int
    second: int


class Misfit(NamedTuple):
    is_curved: np.ndarray  # [response, predictor]
    interactions: list[Interaction]  # the strongest first


def standardize_rows(values: np.ndarray) -> np.ndarray:
    """Return each row of `values` with mean 0 and variance 1, or as zeros if it is constant."""
    values = values - values.mean(axis=-1, keepdims=True)
    deviations = np.sqrt(np.vecdot(values, values) / values.shape[-1])[..., None]
    return values / np.where(deviations > 1e-6, deviations, np.inf)


def compute_residuals(responses: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    """Return the least-squares residuals of `responses` on `regressors` and a constant, all as [feature, row]."""
    responses, regressors = (values - values.mean(axis=1, keepdims=True) for values in (responses, regressors))
    gram = regressors @ regressors.T
    gram.flat[:: len(gram) + 1] += 1e-9 * regressors.shape[1]
    return responses - np.linalg.solve(gram, regressors @ responses.T).T @ regressors


def find_misfit(
    columns: EncodedColumns, dag: np.ndarray, is_linear: np.ndarray, excluded_rows: Mapping[tuple[int, ...], np.ndarray]
) -> Misfit:
    """Return where the residuals of `dag`, indexed [parent, child], depend on non-descendants.

    `is_linear` marks the columns that a linear regression models. `excluded_rows` has a mask of the rows to ignore
    for some of them. The threshold is the BIC penalty with a Bonferroni correction, on heteroskedasticity-robust
    statistics.
    """
    column_count, row_count = columns.codes.shape
    is_curved, has_numbers = np.zeros((column_count, column_count), bool), len(columns.covariance) > 0
    is_balanced = columns.cardinality == 2
    is_balanced[is_balanced] = np.abs(columns.codes[is_balanced, :_MAX_ROWS].mean(axis=1) - 0.5) < _MAX_IMBALANCE
    if row_count < MIN_ROW_COUNT or not (has_numbers or is_balanced.sum() > 2):
        return Misfit(is_curved, [])
    # CPTs model every interaction of parents that the search can find one at a time. That leaves parity.
    selected = np.arange(column_count) if has_numbers else np.flatnonzero(is_balanced)
    owner = np.repeat(selected, columns.feature_count[selected])
    rows = slice(None, None, math.ceil(row_count / min(_MAX_ROWS, _MAX_FEATURE_CELLS / len(owner))))
    features = standardize_rows(
        np.concatenate([get_features(columns, c, rows) for c in selected.tolist()], dtype=float)
    )
    residuals, sample_size = features.copy(), features.shape[1]
    mask_by_column = {column: mask[rows] for group, mask in excluded_rows.items() for column in group}
    for child in np.flatnonzero(is_linear & dag.any(axis=0)).tolist():
        feature, regressors = columns.first_feature[child], features[dag[owner, child]]
        if child not in mask_by_column:
            residuals[feature] = compute_residuals(features[None, feature], regressors)
        elif (is_used := ~mask_by_column[child]).any():
            residuals[feature] = 0
            residuals[feature, is_used] = compute_residuals(features[None, feature, is_used], regressors[:, is_used])
    features, residuals = features.astype(np.float32), standardize_rows(residuals).astype(np.float32)
    is_candidate = ~compute_reachability(dag)[np.ix_(owner, owner)]  # [response, predictor]
    is_numeric, is_response = columns.kind[owner] == NUMERIC, is_linear[owner]
    threshold, squares = math.log(sample_size * len(owner) ** 2) + math.log(len(owner) ** 2), features**2

    quadratic = standardize_rows(squares - features * np.vecdot(squares, features)[:, None] / sample_size)
    cubic = quadratic * features
    for lower in (features, quadratic):
        cubic -= lower * np.vecdot(cubic, lower)[:, None] / sample_size
    curvature = sum(_compute_robust_statistics(residuals, standardize_rows(basis)) for basis in (quadratic, cubic))
    is_curved_feature = (curvature > threshold) & is_candidate & is_numeric & is_response[:, None]
    is_curved[tuple(owner[indices] for indices in np.nonzero(is_curved_feature))] = True

    # One factor of a product is a parent, or changes the residual's variance, or else is a balanced binary column.
    is_anchor = dag[np.ix_(owner, owner)].T & is_response[:, None]
    is_anchor |= (standardize_rows(residuals**2) @ standardize_rows(squares).T) ** 2 > threshold * sample_size
    is_anchor &= is_response[:, None]
    for is_unguided in (np.full(len(owner), not is_response.all()), is_balanced[owner]):
        if 0 < is_unguided.sum() * len(owner) * sample_size <= _MAX_UNGUIDED_PRODUCTS:
            is_anchor |= is_unguided
    responses, anchors = np.nonzero(is_anchor & is_candidate)
    is_uncorrelated = np.abs(features @ features.T) < _MAX_NULL_Z * math.sqrt(sample_size)
    strengths: dict[Interaction, float] = {}
    for start in range(0, len(anchors), len(owner)):
        response, anchor = responses[start : start + len(owner)], anchors[start : start + len(owner)]
        statistics = _compute_robust_statistics(residuals[response] * features[anchor], features)
        for index, other in np.argwhere((statistics > threshold) & is_candidate[response]).tolist():
            y, factors = int(response[index]), sorted((int(anchor[index]), other))
            is_stratified = (dag[owner[factors], owner[y]] & (columns.kind[owner[factors]] == NOMINAL)).all()
            # The curvature of a logistic link also makes a categorical column depend on products of its causes.
            is_pure = is_uncorrelated[y, factors].all() and statistics[index, other] > _MIN_PURE_FRACTION * sample_size
            is_new = not is_stratified if is_response[y] else is_pure
            if is_new and owner[factors[0]] != owner[factors[1]] and not is_uncorrelated[y, y]:
                indices = (columns.first_feature[owner[k]] + k - owner.searchsorted(owner[k]) for k in (y, *factors))
                strengths[Interaction(*map(int, indices))] = round(float(statistics[index, other]), 1)
    # A response's weaker interactions are mostly with proxies of the factors of its strongest.
    ranked, counts = sorted(strengths, key=lambda item: (-strengths[item], item)), Counter[int]()
    ranks = {item: counts.update([item.response]) or counts[item.response] for item in ranked}
    return Misfit(is_curved, sorted((item for item in ranked if ranks[item] <= 2), key=ranks.__getitem__))


def measure_interaction(columns: EncodedColumns, source: int, target: int, others: np.ndarray) -> float:
    """Return twice the information about `target` in the products of `source` with `others`, if BIC accepts them."""
    members = [source, target, *others]
    if (
        not len(others)
        or columns.feature_count[members].sum() > _MAX_INTERACTION_FEATURES
        or not len(columns.covariance)
    ):
        return 0.0
    rows = slice(None, None, math.ceil(columns.codes.shape[1] / _MAX_ROWS))
    is_complete = (columns.codes[members, rows] != MISSING_CODE).all(axis=0)
    if (row_count := int(is_complete.sum())) < MIN_ROW_COUNT:
        return 0.0
    x, y, *given = (standardize_rows(get_features(columns, column, rows)[:, is_complete] * 1.0) for column in members)
    main_effects, products = np.vstack([x, *given]), (x[:, None] * np.vstack(given)).reshape(-1, row_count)
    reduced, full = (compute_residuals(y, terms) for terms in (main_effects, np.vstack([main_effects, products])))
    information, df = (
        math.log((np.vdot(reduced, reduced) + 1e-9) / (np.vdot(full, full) + 1e-9)) * len(y),
        len(y) * len(products),
    )
    return information - df / row_count if information * row_count > (df + 1) * math.log(row_count) < row_count else 0.0


def _compute_robust_statistics(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the chi-squared statistic for a zero mean of the product of each row of `first` with each of `second`."""
    return (first @ second.T) ** 2 / np.maximum(first**2 @ (second**2).T, 1e-12)


def compute_reachability(dag: np.ndarray) -> np.ndarray:
    """Return the reflexive transitive closure of `dag`, indexed [ancestor, descendant]."""
    closure = (dag | np.eye(len(dag), dtype=bool)).astype(np.float32)
    while ((extended := np.minimum(closure @ closure, 1)) != closure).any():
        closure = extended
    return closure > 0

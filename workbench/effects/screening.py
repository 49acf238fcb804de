"""Fast linear screens. They select what to estimate, and never produce a reported estimate."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from workbench.effects.columns import Column, stack_linear_features
from workbench.effects.identification import Identification
from workbench.effects.nuisance.ridge import solve_ridge
from workbench.effects.sample import get_column
from workbench.model.network import TrainingData
from workbench.stats.blas import limit_blas_threads

_MAX_ROWS = 20_000
_MIN_Z_SCORE = 1.5
_MAX_CONFOUNDERS = 10
_MAX_CATEGORIES = 30


@limit_blas_threads()
def screen_confounders(
    training: TrainingData, outcome: str, candidates: Collection[str], identification: Identification
) -> list[str]:
    """Return the candidates that are related to both a treatment and `outcome`, given the adjustment set."""
    columns = (get_column(training, name) for name in candidates if name != training.cluster_column)
    names = [column.name for column in columns if len(column.categories or ()) <= _MAX_CATEGORIES]
    if not names:
        return []
    blocks = [_build_quadratic_features(get_column(training, name)) for name in names]
    candidate_indices = np.repeat(np.arange(len(names)), [block.shape[1] for block in blocks])
    covariates = _stack_features(training, identification.adjustment_set)
    treatments, outcomes = _stack_features(training, identification.treatments), _stack_features(training, [outcome])
    strengths = []
    for targets, controls in ((treatments, covariates), (outcomes, np.hstack([covariates, treatments]))):
        x, y = (compute_residuals(values, controls) for values in (np.hstack(blocks), targets))
        z_scores = np.abs(x.T @ y) / np.sqrt((x**2).T @ y**2 + 1e-6)
        strength = np.zeros(len(names))
        np.maximum.at(strength, candidate_indices, z_scores.max(axis=1, initial=0))
        strengths.append(strength)
    min_strengths = np.min(strengths, axis=0)
    max_count = min(_MAX_CONFOUNDERS, len(covariates) // 30)
    strongest = np.argsort(-min_strengths, kind="stable")[:max_count]
    return [names[index] for index in strongest if min_strengths[index] > _MIN_Z_SCORE]


class TreatmentScreen:
    """Scores many treatments from one Gram matrix of the variables `names`."""

    def __init__(self, training: TrainingData, names: Collection[str]) -> None:
        columns = [get_column(training, name) for name in names]
        blocks = [_build_quadratic_features(column) for column in columns]
        features = np.hstack(blocks)
        features -= features.mean(axis=0)
        self._gram = features.T @ features / len(features)
        starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
        self._expanded = {column.name: range(*bounds) for column, bounds in zip(columns, pairwise(starts), strict=True)}
        self._linear = {column.name: self._expanded[column.name][: len(column.linear_features)] for column in columns}

    def score_treatment(self, outcome: str, treatment: str, covariates: Collection[str]) -> float:
        """Return the squared coefficients of a quadratic in `treatment`, in a regression of `outcome`."""
        treatment_indices = self._expanded[treatment]
        feature_indices = [*treatment_indices, *(index for name in sorted(covariates) for index in self._linear[name])]
        if not treatment_indices or not self._linear[outcome]:
            return 0.0
        moments = self._gram[np.ix_(feature_indices, self._linear[outcome])]
        coefficients = solve_ridge(self._gram[np.ix_(feature_indices, feature_indices)], moments, 0.01)
        return float((coefficients[: len(treatment_indices)] ** 2).sum())


def compute_residuals(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Return the residuals of `values` on `controls` and an intercept."""
    if not values.shape[1]:
        return values
    controls = np.column_stack([np.ones(len(values)), controls])
    return values - controls @ solve_ridge(controls.T @ controls, controls.T @ values, 1e-6)


def _subsample_rows(values: np.ndarray) -> np.ndarray:
    return values[:: -(-len(values) // _MAX_ROWS)]


def _stack_features(training: TrainingData, names: Collection[str]) -> np.ndarray:
    columns = tuple(get_column(training, name) for name in sorted(names))
    return _subsample_rows(stack_linear_features(columns, len(training.frame)))


def _build_quadratic_features(column: Column) -> np.ndarray:
    features = _subsample_rows(column.linear_features.T)
    return np.hstack([features, (np.minimum(features**2, 9) - 1) / 2]) if column.categories is None else features

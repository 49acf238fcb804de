"""Coordinate descent for the group lasso."""

import math
from typing import NamedTuple

import numpy as np

from workbench.kernels.compiled import compile_kernel, compile_subroutine

_ALL_COLUMNS = slice(None)


class GroupLassoProblem(NamedTuple):
    """The regression of every column on the others. Each column's features are whitened."""

    covariance: np.ndarray  # [feature, feature]
    bounds: np.ndarray  # column j has the features from bounds[j] up to bounds[j + 1]
    penalty: np.ndarray  # [cause, effect]

    def compute_squared_norms(self, weights: np.ndarray, effects: np.ndarray | slice = _ALL_COLUMNS) -> np.ndarray:
        """Return the squared Frobenius norm of each block of `weights`, indexed [column, effect].

        `weights` is indexed [feature, feature of `effects`].
        """
        if len(self.penalty) == len(weights):
            return weights * weights
        by_cause, feature_count = np.add.reduceat(weights * weights, self.bounds[:-1]), np.diff(self.bounds)[effects]
        return np.add.reduceat(by_cause, feature_count.cumsum() - feature_count, axis=1)

    def expand_to_features(self, by_column: np.ndarray, effects: np.ndarray | slice = _ALL_COLUMNS) -> np.ndarray:
        """Repeat `by_column`, indexed [column, effect], to the shape [feature, feature of `effects`]."""
        if len(self.penalty) == len(self.covariance):
            return by_column
        feature_count = np.diff(self.bounds)
        return by_column.repeat(feature_count, axis=0).repeat(feature_count[effects], axis=1)


@compile_subroutine
def _mark_descendants(parents: np.ndarray, column: int, is_descendant: np.ndarray, queue: np.ndarray) -> None:
    """Mark `column` and its descendants in `is_descendant` by breadth-first search."""
    for other in range(len(parents)):
        is_descendant[other] = other == column
    queue[0], head, tail = column, 0, 1
    while head < tail:
        for other in range(len(parents)):
            if parents[other, queue[head]] and not is_descendant[other]:
                is_descendant[other], queue[tail] = 1, other
                tail += 1
        head += 1


@compile_kernel
def run_coordinate_descent(
    problem: GroupLassoProblem,
    child: int,
    allowed: np.ndarray,
    forced: np.ndarray,
    weights: np.ndarray,
    parents: np.ndarray,
    workspace: np.ndarray,
    traversal_buffers: np.ndarray,
) -> float:
    """Regress `child` on its `allowed` non-descendants by block coordinate descent. Return the objective."""
    covariance, bounds, is_descendant = problem.covariance, problem.bounds, traversal_buffers[0]
    _mark_descendants(parents, child, is_descendant, traversal_buffers[1])
    first_feature, feature_count = bounds[child], bounds[child + 1] - bounds[child]
    child_weights = weights[first_feature : first_feature + feature_count]
    residual_covariance = workspace[:feature_count]
    for child_feature in range(feature_count):
        for feature in range(len(covariance)):
            child_weights[child_feature, feature], residual_covariance[child_feature, feature] = (
                0,
                covariance[first_feature + child_feature, feature],
            )
    total_penalty = 0.0
    for _ in range(200):
        max_change = total_penalty = 0.0
        for column in range(len(parents)):
            parents[child, column] = forced[column]
            if is_descendant[column] or not allowed[column]:
                continue
            squared_norm, penalty = 1e-30, problem.penalty[column, child]
            for child_feature in range(feature_count):
                for feature in range(bounds[column], bounds[column + 1]):
                    squared_norm += (
                        child_weights[child_feature, feature] + residual_covariance[child_feature, feature]
                    ) ** 2
            shrunk_norm = max(math.sqrt(squared_norm) - penalty, 0.0)
            parents[child, column] |= shrunk_norm > 1e-9
            total_penalty += penalty * shrunk_norm
            for child_feature in range(feature_count):
                for feature in range(bounds[column], bounds[column + 1]):
                    change = (
                        (child_weights[child_feature, feature] + residual_covariance[child_feature, feature])
                        * shrunk_norm
                        / math.sqrt(squared_norm)
                    )
                    change -= child_weights[child_feature, feature]
                    child_weights[child_feature, feature] += change
                    max_change = max(max_change, abs(change))
                    for other in range(len(covariance) if change else 0):
                        residual_covariance[child_feature, other] -= change * covariance[feature, other]
        if max_change < 1e-7:
            break
    loss = 0.0
    for child_feature in range(feature_count):
        loss += residual_covariance[child_feature, first_feature + child_feature]
        for feature in range(len(covariance)):
            loss -= child_weights[child_feature, feature] * residual_covariance[child_feature, feature]
    return loss / 2 + total_penalty

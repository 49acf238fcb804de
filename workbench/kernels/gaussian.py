"""Fast path of the local score for Gaussian data: all single-parent changes of a family at once."""

import math

import numpy as np

from workbench.kernels.columns import allocate_aligned_words
from workbench.kernels.compiled import compile_subroutine
from workbench.kernels.scores import INFEASIBLE_SCORE, ScoreParameters
from workbench.kernels.simd import LANE_COUNT, add_scaled, approximate_log

_MIN_VARIANCE = 1e-9  # rounding must not make a variance zero


def allocate_gaussian_workspace(column_count: int) -> np.ndarray:
    return allocate_aligned_words(column_count + 3, LANE_COUNT * -(-column_count // LANE_COUNT)).view(float)


@compile_subroutine
def score_gaussian_neighbors(
    covariance: np.ndarray,
    score: ScoreParameters,
    row_count: int,
    child: int,
    parents: np.ndarray,
    workspace: np.ndarray,
) -> None:
    """Write to `workspace[0]` the local score of `child` with each column added to or removed from `parents`.

    One Cholesky factorization of the parents' covariance, extended to every column, gives all the scores.
    """
    column_count, parent_count = len(covariance), len(parents)
    result, variance, partial_covariance, factor = workspace[0], workspace[1], workspace[2], workspace[3:]
    for column in range(column_count):
        variance[column], partial_covariance[column] = covariance[column, column], covariance[child, column]
    for position in range(parent_count):
        parent, factor_row = parents[position], factor[position]
        for column in range(column_count):
            factor_row[column] = covariance[parent, column]
        for earlier in range(position):
            add_scaled(factor_row, factor[earlier], -factor[earlier, parent])
        scale = 1 / math.sqrt(max(factor_row[parent], _MIN_VARIANCE))
        for column in range(len(factor_row)):
            factor_row[column] *= scale
            variance[column] -= factor_row[column] ** 2
        add_scaled(partial_covariance, factor_row, -factor_row[child])
    residual = max(variance[child], _MIN_VARIANCE)
    # Residual variances first: adding a parent decreases the variance, and removing one increases it.
    for column in range(len(result)):
        column_variance = variance[column]
        result[column] = residual - partial_covariance[column] ** 2 / (
            column_variance if column_variance > _MIN_VARIANCE else _MIN_VARIANCE
        )
    inverse = partial_covariance
    for position in range(parent_count - 1, -1, -1):
        coefficient = precision = 0.0
        for later in range(position, parent_count):
            value, parent = 1.0 * (later == position), parents[later]
            for between in range(position, later):
                value -= factor[between, parent] * inverse[between]
            inverse[later] = value / factor[later, parent]
            coefficient += inverse[later] * factor[later, child]
            precision += inverse[later] ** 2
        result[parents[position]] = residual + coefficient**2 / precision
    penalties, marginal_log_variance = score.regression_penalty, approximate_log(covariance[child, child])
    addition_penalty = (
        penalties[parent_count + 1] if parent_count + 1 < len(penalties) else -INFEASIBLE_SCORE
    ) + score.edge_cost * (parent_count + 1)
    removal_penalty = (
        penalties[max(parent_count - 1, 0)] if parent_count <= len(penalties) else -INFEASIBLE_SCORE
    ) + score.edge_cost * (parent_count - 1)
    for column in range(len(result)):
        residual_variance = result[column]
        result[column] = (
            row_count
            / 2
            * (
                marginal_log_variance
                - approximate_log(residual_variance if residual_variance > _MIN_VARIANCE else _MIN_VARIANCE)
            )
            - addition_penalty
        )
    for parent in parents:
        result[parent] += addition_penalty - removal_penalty

"""Additive spline regression from cross-products, and the negentropy of its residuals."""

import math
from typing import NamedTuple

import numpy as np

from workbench.kernels.columns import EncodedColumns, ScratchBuffers
from workbench.kernels.compiled import compile_kernel, compile_subroutine
from workbench.kernels.linear import RIDGE, count_features

# The residuals' density is a linearly binned histogram over ±6 standard deviations, smoothed by a Gaussian kernel.
_BIN_COUNT, _BIN_WIDTH, _PADDING = 96, 0.125, 6
_KERNEL_OFFSETS = np.arange(-3, 4)
_KERNEL = np.exp(-0.5 * (_KERNEL_OFFSETS / 1.1) ** 2)
_KERNEL /= _KERNEL.sum()
_SMOOTHED_VARIANCE = 1 + _BIN_WIDTH**2 * (1 / 6 + float(_KERNEL @ _KERNEL_OFFSETS**2))
_GAUSSIAN_ENTROPY = math.log(2 * math.pi * math.e * _SMOOTHED_VARIANCE) / 2
_NEGENTROPY_THRESHOLD = 15.0  # summed over the rows; Gaussian residuals stay below it, and so score exactly 0


class SplineFeatures(NamedTuple):
    """Nested spline bases, from coarse to fine, that extend the linear features of `EncodedColumns`."""

    values: np.ndarray  # [feature, row], centered: the linear features, then the splines
    covariance: np.ndarray  # [feature, feature]; empty if splines are not in use
    first_feature: np.ndarray  # [column]
    feature_count: np.ndarray  # [column]


NO_SPLINES = SplineFeatures(np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64), np.empty(0, np.int64))


@compile_subroutine
def _regress_out(matrix: np.ndarray, pivot: int, size: int) -> None:
    """Eliminate the feature `pivot` from every other row of `matrix` (Gauss-Jordan), unless it is collinear."""
    variance = matrix[pivot, pivot]
    for a in range(size if variance > 20 * RIDGE else 0):
        coefficient = matrix[a, pivot] / variance
        for b in range(size if a != pivot and coefficient else 0):
            matrix[a, b] -= coefficient * matrix[pivot, b]


@compile_subroutine
def _copy_family(columns: EncodedColumns, splines: SplineFeatures, members: np.ndarray, scratch: ScratchBuffers) -> int:
    """Write to `scratch.matrix` the covariance of the linear features of `members`, then of the parents' splines.

    Return its size, or 0 if it does not fit.
    """
    features, bounds = scratch.spline_features, scratch.spline_bounds
    size = count_features(columns.feature_count, members) + count_features(splines.feature_count, members[:-1])
    if size > len(scratch.matrix):
        return 0
    index = 0
    for column in members:
        for offset in range(columns.feature_count[column]):
            features[index] = columns.first_feature[column] + offset
            index += 1
    for position, parent in enumerate(members[:-1]):
        bounds[0, position] = bounds[1, position] = index
        for offset in range(splines.feature_count[parent]):
            features[index] = splines.first_feature[parent] + offset
            index += 1
        bounds[2, position] = index
    for a in range(size):
        for b in range(size):
            scratch.matrix[a, b] = splines.covariance[features[a], features[b]]
    return size


@compile_subroutine
def fit_splines(
    columns: EncodedColumns, splines: SplineFeatures, members: np.ndarray, cost: float, scratch: ScratchBuffers
) -> tuple[float, int]:
    """Regress the last of `members` on the others, greedily adding splines whose log-likelihood gain exceeds `cost`.

    Return the gain over the linear regression and the number of splines, which is -1 if the family is too large.
    """
    matrix, block, bounds = scratch.matrix, scratch.matrix_copy, scratch.spline_bounds
    size, target = _copy_family(columns, splines, members, scratch), count_features(columns.feature_count, members) - 1
    if not size:
        return 0.0, -1
    for pivot in range(target):
        _regress_out(matrix, pivot, size)
    linear_variance, spline_count, half_row_count = max(matrix[target, target], RIDGE), 0, columns.codes.shape[1] / 2
    while True:
        best_gain, best_position, best_count = 0.0, -1, 0
        variance = max(matrix[target, target], RIDGE)
        for position in range(len(members) - 1):
            # A Cholesky factorization of the parent's unused splines gives the gain of each prefix of them.
            start, count, remainder = bounds[1, position], bounds[2, position] - bounds[1, position], variance
            for a in range(count):
                for b in range(a + 2):
                    other = start + b if b <= a else target
                    value = matrix[start + a, other]
                    for earlier in range(min(a, b)):
                        value -= block[a, earlier] * (block[b, earlier] if b <= a else block[count, earlier])
                    if b < a:
                        block[a, b] = value / block[b, b]
                    elif b == a:
                        block[a, a] = math.sqrt(value) if value > 20 * RIDGE else 1e150
                    else:
                        block[count, a] = value / block[a, a]
                remainder -= block[count, a] ** 2
                if half_row_count * (variance - remainder) > cost * max(remainder, RIDGE):  # saves most logarithms
                    gain = half_row_count * math.log(variance / max(remainder, RIDGE)) - cost * (a + 1)
                    if gain > best_gain:
                        best_gain, best_position, best_count = gain, position, a + 1
        if best_position < 0:
            return half_row_count * math.log(linear_variance / variance), spline_count
        for _ in range(best_count):
            _regress_out(matrix, bounds[1, best_position], size)
            bounds[1, best_position] += 1
        spline_count += best_count


@compile_subroutine
def compute_negentropy(
    columns: EncodedColumns, splines: SplineFeatures, members: np.ndarray, scratch: ScratchBuffers
) -> float:
    """Return the log-likelihood that the residuals of the last `fit_splines` gain from their own density.

    The reference is a Gaussian density with their variance.
    """
    matrix, bounds, row_count = scratch.matrix, scratch.spline_bounds, splines.values.shape[1]
    target = count_features(columns.feature_count, members) - 1
    positions, histogram = scratch.sums[:row_count], scratch.chunk[0]
    scale = 1 / (_BIN_WIDTH * math.sqrt(max(matrix[target, target], RIDGE)))
    values = splines.values[scratch.spline_features[target]]
    for row in range(row_count):
        positions[row] = _BIN_COUNT / 2 + scale * values[row]
    for index in range(len(members)):  # each parent's splines, and last the linear features
        is_linear = index == len(members) - 1
        for pivot in range(0 if is_linear else bounds[0, index], target if is_linear else bounds[1, index]):
            if matrix[pivot, pivot] > 20 * RIDGE:
                coefficient = scale * matrix[pivot, target] / matrix[pivot, pivot]
                values = splines.values[scratch.spline_features[pivot]]
                for row in range(row_count):
                    positions[row] -= coefficient * values[row]
    for index in range(_BIN_COUNT + 3 * _PADDING):
        histogram[index] = 0
    for row in range(row_count):
        position = min(max(positions[row], 0.0), _BIN_COUNT) + _PADDING
        index = int(position)
        histogram[index] += index + 1 - position
        histogram[index + 1] += position - index
    total = row_count * _GAUSSIAN_ENTROPY
    for index in range(_BIN_COUNT + _PADDING + 2):
        count = 0.0
        for offset in range(len(_KERNEL)):
            count += _KERNEL[offset] * histogram[index + offset]
        if count > 0:
            total += count * math.log(count / (row_count * _BIN_WIDTH))
    return max(total - _NEGENTROPY_THRESHOLD, 0.0)


@compile_kernel
def evaluate_spline_fit(
    columns: EncodedColumns, splines: SplineFeatures, members: np.ndarray, cost: float, scratch: ScratchBuffers
) -> tuple[float, int, float]:
    """Return the result of `fit_splines` and, for a column without parents, that of `compute_negentropy`."""
    gain, spline_count = fit_splines(columns, splines, members, cost, scratch)
    return (
        gain,
        spline_count,
        compute_negentropy(columns, splines, members, scratch)
        if len(members) == 1 and len(scratch.sums) >= splines.values.shape[1]
        else 0.0,
    )

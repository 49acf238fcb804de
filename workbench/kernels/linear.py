"""Linear regression from cross-products, optionally stratified by discrete columns."""

import math

import numpy as np

from workbench.kernels.columns import CHUNK_SIZE, NOMINAL, EncodedColumns, ScratchBuffers
from workbench.kernels.compiled import compile_kernel, compile_subroutine
from workbench.kernels.counting import compute_cell_count, compute_cell_indices, mask_missing_rows

# Added to every variance, so that exactly collinear columns have a finite likelihood.
RIDGE = 1e-8


@compile_subroutine
def count_features(feature_counts: np.ndarray, members: np.ndarray) -> int:
    feature_count = 0
    for column in members:
        feature_count += feature_counts[column]
    return feature_count


@compile_subroutine
def compute_dot_product(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@compile_subroutine
def fill_features(columns: EncodedColumns, members: np.ndarray, start: int, row_count: int, chunk: np.ndarray) -> None:
    """Write the features of `members` for `row_count` rows from `start` on to `chunk`, as [feature, row]."""
    feature = 0
    for column in members:
        for state in range(columns.feature_count[column]):
            feature_values = chunk[feature]
            feature += 1
            if columns.kind[column] == NOMINAL:
                codes = columns.codes[column, start:]
                for row in range(row_count):
                    feature_values[row] = codes[row] == state
            else:
                values = columns.values[columns.value_row[column], start:]
                for row in range(row_count):
                    feature_values[row] = values[row]


@compile_subroutine
def can_stratify(columns: EncodedColumns, stratifiers: np.ndarray, feature_count: int, scratch: ScratchBuffers) -> bool:
    """Return whether the strata of `stratifiers` have enough rows, and enough memory, for separate means."""
    cell_count = compute_cell_count(columns.cardinality, stratifiers)
    return 10 * cell_count <= columns.codes.shape[1] and (cell_count + 1) * (feature_count + 1) <= len(scratch.sums)


@compile_subroutine
def compute_covariance(
    columns: EncodedColumns, members: np.ndarray, stratifier_count: int, scratch: ScratchBuffers
) -> tuple[int, int]:
    """Write the covariance of `members` to the lower triangle of `scratch.matrix`.

    The first `stratifier_count` members define strata, within which the features of the others are centered.
    Return the number of complete rows and of non-empty strata.
    """
    matrix, stratifiers, covariates = scratch.matrix, members[:stratifier_count], members[stratifier_count:]
    is_precomputed = stratifier_count == 0 and len(columns.covariance) > 0
    for column in members:
        is_precomputed &= not columns.has_missing[column]
    if is_precomputed:
        _copy_covariance_submatrix(columns.covariance, columns.first_feature, columns.feature_count, members, matrix)
        return columns.codes.shape[1], 1
    feature_count = count_features(columns.feature_count, covariates)
    cell_count = compute_cell_count(columns.cardinality, stratifiers)
    sums, chunk, stride = scratch.sums, scratch.chunk, feature_count + 1
    for offset in range((cell_count + 1) * stride):
        sums[offset] = 0
    for a in range(feature_count):
        for b in range(a + 1):
            matrix[a, b] = 0
    for start in range(0, columns.codes.shape[1], CHUNK_SIZE):
        chunk_row_count = min(CHUNK_SIZE, columns.codes.shape[1] - start)
        cell_indices = scratch.cell_indices[:chunk_row_count]
        compute_cell_indices(columns.codes, columns.cardinality, stratifiers, start, cell_indices)
        for column in members:
            if columns.has_missing[column]:
                mask_missing_rows(columns.codes[column, start:], cell_indices, cell_count)
        fill_features(columns, covariates, start, chunk_row_count, chunk)
        for row in range(chunk_row_count):
            offset = cell_indices[row] * stride
            sums[offset + feature_count] += 1
            for a in range(feature_count):
                sums[offset + a] += chunk[a, row]
        for a in range(feature_count):
            feature_values = chunk[a, :chunk_row_count]
            for row in range(chunk_row_count):
                feature_values[row] = feature_values[row] if cell_indices[row] < cell_count else 0.0
            for b in range(a + 1):
                matrix[a, b] += compute_dot_product(feature_values, chunk[b])
    row_count = stratum_count = 0
    for cell in range(cell_count):
        stratum_sums = sums[cell * stride :]
        if stratum_sums[feature_count]:
            row_count += int(stratum_sums[feature_count])
            stratum_count += 1
            for a in range(feature_count):
                for b in range(a + 1):
                    matrix[a, b] -= stratum_sums[a] * stratum_sums[b] / stratum_sums[feature_count]
    for a in range(feature_count):
        for b in range(a + 1):
            matrix[a, b] /= max(row_count, 1)
        matrix[a, a] += RIDGE
    return row_count, stratum_count


@compile_kernel
def compute_unstratified_covariance(columns: EncodedColumns, members: np.ndarray, scratch: ScratchBuffers) -> None:
    compute_covariance(columns, members, 0, scratch)


@compile_subroutine
def _copy_covariance_submatrix(
    covariance: np.ndarray,
    first_feature: np.ndarray,
    feature_counts: np.ndarray,
    members: np.ndarray,
    matrix: np.ndarray,
) -> None:
    a = 0
    for position, column in enumerate(members):
        for feature in range(first_feature[column], first_feature[column] + feature_counts[column]):
            b = 0
            for other in members[: position + 1]:
                for offset in range(feature_counts[other]):
                    matrix[a, b] = covariance[feature, first_feature[other] + offset]
                    b += 1
            a += 1


@compile_subroutine
def eliminate_features(matrix: np.ndarray, start: int, stop: int, size: int) -> tuple[float, int]:
    """Regress features `start` to `stop` out of the later ones in `matrix`, by Gaussian elimination.

    Return the log determinant and the rank of the eliminated block.
    """
    log_determinant, rank = 0.0, 0
    for pivot in range(start, stop):
        variance = max(matrix[pivot, pivot], RIDGE / 2)
        log_determinant += math.log(variance)
        rank += variance > 20 * RIDGE
        for a in range(pivot + 1, size):
            coefficient = matrix[a, pivot] / variance
            for b in range(pivot + 1, a + 1):
                matrix[a, b] -= coefficient * matrix[b, pivot]
    return log_determinant, rank


@compile_subroutine
def compute_wilks_statistic(
    columns: EncodedColumns, members: np.ndarray, stratifier_count: int, scratch: ScratchBuffers
) -> tuple[float, int, int]:
    """Return the likelihood-ratio statistic, degrees of freedom and row count for the last two `members`.

    The statistic is from Wilks' lambda with Bartlett's correction. The partial covariance of the first
    features of the pair is left in `scratch.vectors[0, 0]`.
    """
    matrix, matrix_copy = scratch.matrix, scratch.matrix_copy
    feature_count = count_features(columns.feature_count, members[stratifier_count:])
    if feature_count > len(matrix):
        return 0.0, 0, 0
    row_count, stratum_count = compute_covariance(columns, members, stratifier_count, scratch)
    second_offset = feature_count - columns.feature_count[members[-1]]
    first_offset = second_offset - columns.feature_count[members[-2]]
    conditioning_rank = eliminate_features(matrix, 0, first_offset, feature_count)[1]
    scratch.vectors[0, 0] = matrix[second_offset, first_offset]
    for a in range(second_offset, feature_count):
        for b in range(second_offset, a + 1):
            matrix_copy[a, b] = matrix[a, b]
    reduced_log_determinant, second_rank = eliminate_features(matrix_copy, second_offset, feature_count, feature_count)
    first_rank = eliminate_features(matrix, first_offset, second_offset, feature_count)[1]
    full_log_determinant = eliminate_features(matrix, second_offset, feature_count, feature_count)[0]
    residual_df = row_count - stratum_count - conditioning_rank
    if residual_df <= first_rank + second_rank:
        return 0.0, 0, row_count
    bartlett_factor = residual_df - (first_rank + second_rank + 1) / 2
    return (
        bartlett_factor * max(reduced_log_determinant - full_log_determinant, 0.0),
        first_rank * second_rank,
        row_count,
    )

"""Logistic regression of a discrete column, by Newton's method.

A nominal child has a coefficient for each state and feature (multinomial logit). An ordinal child has one
per feature, multiplied by the value of the state (adjacent-category logit). Both are parameterized by
contrasts: one indicator for each state but the last, and then the value.
"""

import numpy as np

from workbench.kernels.columns import (
    CHUNK_SIZE,
    MAX_PARAMETER_COUNT,
    MISSING_CODE,
    NOMINAL,
    NUMERIC,
    EncodedColumns,
    ScratchBuffers,
)
from workbench.kernels.compiled import compile_subroutine
from workbench.kernels.counting import compute_cell_count, count_contingency_table
from workbench.kernels.linear import compute_dot_product, count_features, eliminate_features, fill_features
from workbench.kernels.simd import approximate_exp, approximate_log

L2_PENALTY = 0.01  # keeps coefficients finite under complete separation


@compile_subroutine
def count_coefficients_per_feature(columns: EncodedColumns, child: int) -> int:
    return columns.cardinality[child] - 1 if columns.kind[child] == NOMINAL else 1


@compile_subroutine
def fit_logistic(
    columns: EncodedColumns, members: np.ndarray, skip_count: int, scratch: ScratchBuffers
) -> tuple[float, int]:
    """Return the log-likelihood of the last member given `members[skip_count:-1]`, and the row count.

    The rows are the complete cases of all `members`. The count is 0 if the model has too many parameters.
    """
    child, parents = members[-1], members[skip_count:-1]
    cardinality, feature_count = columns.cardinality[child], count_features(columns.feature_count, parents)
    parameter_count = cardinality - 1 + feature_count * count_coefficients_per_feature(columns, child)
    if parameter_count >= MAX_PARAMETER_COUNT:
        return 0.0, 0
    chunk, hessian = scratch.chunk, scratch.matrix
    design = chunk[: feature_count + 1]
    observed = chunk[feature_count + 1 :]
    workspace = chunk[feature_count + cardinality + 1 :]
    beta, step, levels = scratch.vectors[0], scratch.vectors[1], columns.levels[child]
    is_ordinal = columns.kind[child] != NOMINAL
    configuration_count = _fill_grouped_design(columns, members, skip_count, scratch, design, observed)
    for a in range(parameter_count):
        beta[a] = step[a] = 0
    best_likelihood, row_count = -np.inf, 0.0
    for _ in range(40):
        log_likelihood = row_count = 0.0
        for a in range(parameter_count + 1):  # the last row holds the gradient
            for b in range(a + 1):
                hessian[a, b] = 0
        for start in range(0, configuration_count or columns.codes.shape[1], CHUNK_SIZE):
            batch_size = configuration_count or _fill_row_design(columns, members, skip_count, start, design, observed)
            log_likelihood += _predict_probabilities(
                design, observed[:cardinality], batch_size, levels, is_ordinal, beta, workspace
            )
            row_count += _accumulate_derivatives(
                design, observed[:cardinality], batch_size, levels, is_ordinal, parameter_count, workspace, hessian
            )
        for a in range(parameter_count):
            log_likelihood -= L2_PENALTY * beta[a] ** 2 / 2
            hessian[parameter_count, a] -= L2_PENALTY * beta[a]
            hessian[a, a] += L2_PENALTY
        if log_likelihood < best_likelihood:  # step halving
            for a in range(parameter_count):
                step[a] /= 2
                beta[a] -= step[a]
            continue
        eliminate_features(hessian, 0, parameter_count, parameter_count + 1)
        best_likelihood, predicted_gain = log_likelihood, -hessian[parameter_count, parameter_count] / 2
        if predicted_gain < 0.2:
            return best_likelihood + predicted_gain, int(row_count)
        for a in range(parameter_count - 1, -1, -1):
            step[a] = hessian[parameter_count, a]
            for b in range(a + 1, parameter_count):
                step[a] -= hessian[b, a] * step[b]
            step[a] /= hessian[a, a]
            beta[a] += step[a]
    return best_likelihood, int(row_count)


@compile_subroutine
def _fill_grouped_design(
    columns: EncodedColumns,
    members: np.ndarray,
    skip_count: int,
    scratch: ScratchBuffers,
    design: np.ndarray,
    observed: np.ndarray,
) -> int:
    """Fill `design` and `observed` with one entry per observed parent configuration.

    Return the number of configurations, or 0 if a member is numeric or there are too many.
    """
    for column in members:
        if columns.kind[column] == NUMERIC:
            return 0
    if compute_cell_count(columns.cardinality, members[:-1]) > 8 * CHUNK_SIZE:
        return 0
    cardinality, configuration_count = columns.cardinality[members[-1]], 0
    for configuration in range(count_contingency_table(columns, members, scratch) // cardinality):
        counts, row_count = scratch.counts[configuration * cardinality :], 0
        for state in range(cardinality):
            row_count += counts[state]
        if not row_count:
            continue
        if configuration_count == CHUNK_SIZE:
            return 0
        for state in range(cardinality):
            observed[state, configuration_count] = counts[state]
        design[0, configuration_count], feature, remainder = 1, len(design), configuration
        for position in range(len(members) - 2, skip_count - 1, -1):
            column = members[position]
            remainder, state = divmod(remainder, columns.cardinality[column])
            feature -= columns.feature_count[column]
            for offset in range(columns.feature_count[column]):
                design[feature + offset, configuration_count] = state == offset
            if columns.kind[column] != NOMINAL:
                design[feature, configuration_count] = columns.levels[column, state]
        configuration_count += 1
    return configuration_count


@compile_subroutine
def _fill_row_design(
    columns: EncodedColumns, members: np.ndarray, skip_count: int, start: int, design: np.ndarray, observed: np.ndarray
) -> int:
    """Fill `design` and `observed` with one chunk of rows from `start` on, and return its size."""
    batch_size = min(CHUNK_SIZE, columns.codes.shape[1] - start)
    fill_features(columns, members[skip_count:-1], start, batch_size, design[1:])
    is_complete, child_codes = design[0], columns.codes[members[-1], start:]
    for row in range(batch_size):
        is_complete[row] = 1
    for column in members:
        if columns.has_missing[column]:
            for row in range(batch_size):
                is_complete[row] *= columns.codes[column, start + row] != MISSING_CODE
    for state in range(columns.cardinality[members[-1]]):
        for row in range(batch_size):
            observed[state, row] = is_complete[row] * (child_codes[row] == state)
    return batch_size


@compile_subroutine
def _get_contrast_range(contrast: int, cardinality: int, is_ordinal: bool, feature_count: int) -> tuple[int, int, int]:
    """Return the start and stop of the features that `contrast` multiplies, and its first parameter index."""
    if not is_ordinal:
        return 0, feature_count, contrast * feature_count
    return (0, 1, contrast) if contrast < cardinality - 1 else (1, feature_count, contrast)


@compile_subroutine
def _predict_probabilities(
    design: np.ndarray,
    observed: np.ndarray,
    batch_size: int,
    levels: np.ndarray,
    is_ordinal: bool,
    beta: np.ndarray,
    workspace: np.ndarray,
) -> float:
    """Write each state's probabilities to the first rows of `workspace`, and return the log-likelihood."""
    cardinality = len(observed)
    max_logit, normalizer, row_counts = workspace[cardinality], workspace[cardinality + 1], workspace[cardinality + 2]
    for contrast in range(cardinality):
        logit = workspace[contrast]
        for row in range(batch_size):
            logit[row] = 0
        if is_ordinal or contrast < cardinality - 1:
            first, stop, parameter = _get_contrast_range(contrast, cardinality, is_ordinal, len(design))
            for feature in range(first, stop):
                coefficient, feature_values = beta[parameter + feature - first], design[feature]
                for row in range(batch_size):
                    logit[row] += coefficient * feature_values[row]
    for row in range(batch_size):
        max_logit[row], normalizer[row], row_counts[row] = -np.inf, 0, 0
    log_likelihood, trend = 0.0, workspace[cardinality - 1]
    for state in range(cardinality):
        logit, level, has_indicator = workspace[state], levels[state] if is_ordinal else 0.0, state < cardinality - 1
        for row in range(batch_size):
            logit[row] = has_indicator * logit[row] + level * trend[row]
            max_logit[row] = max(max_logit[row], logit[row])
            row_counts[row] += observed[state, row]
        log_likelihood += compute_dot_product(logit[:batch_size], observed[state])
    for state in range(cardinality):
        logit = workspace[state]
        for row in range(batch_size):
            logit[row] = approximate_exp(logit[row] - max_logit[row])
            normalizer[row] += logit[row]
    for row in range(batch_size):
        log_likelihood -= row_counts[row] * (max_logit[row] + approximate_log(normalizer[row]))
    for state in range(cardinality):
        for row in range(batch_size):
            workspace[state, row] /= normalizer[row]
    return log_likelihood


@compile_subroutine
def _accumulate_derivatives(
    design: np.ndarray,
    observed: np.ndarray,
    batch_size: int,
    levels: np.ndarray,
    is_ordinal: bool,
    parameter_count: int,
    workspace: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """Add one batch to the information matrix and gradient in `hessian`. Return the data rows it represents."""
    cardinality = len(observed)
    mean = workspace[cardinality]
    row_counts = workspace[cardinality + 2]
    residual = workspace[cardinality + 3, :batch_size]
    covariance, weighted = workspace[cardinality + 1], workspace[cardinality + 4, :batch_size]
    for contrast in range(cardinality - 1 + is_ordinal):
        is_value = contrast == cardinality - 1
        for row in range(batch_size):
            mean[row] = residual[row] = 0
        for state in range(cardinality):
            if value := levels[state] if is_value else 1.0 * (state == contrast):
                for row in range(batch_size):
                    mean[row] += value * workspace[state, row]
                    residual[row] += value * (observed[state, row] - row_counts[row] * workspace[state, row])
        first, stop, parameter = _get_contrast_range(contrast, cardinality, is_ordinal, len(design))
        for feature in range(first, stop):
            hessian[parameter_count, parameter + feature - first] += compute_dot_product(residual, design[feature])
        for other in range(contrast + 1):
            for row in range(batch_size):
                covariance[row] = 0
            for state in range(cardinality):
                value = levels[state] if is_value else 1.0 * (state == contrast)
                if factor := levels[state] if other == cardinality - 1 else 1.0 * (state == other):
                    for row in range(batch_size):
                        covariance[row] += factor * row_counts[row] * workspace[state, row] * (value - mean[row])
            other_first, other_stop, other_parameter = _get_contrast_range(other, cardinality, is_ordinal, len(design))
            for feature in range(first, stop):
                for row in range(batch_size):
                    weighted[row] = covariance[row] * design[feature, row]
                hessian_row = hessian[parameter + feature - first, other_parameter:]
                for second in range(other_first, feature + 1 if other == contrast else other_stop):
                    hessian_row[second - other_first] += compute_dot_product(weighted, design[second])
    return compute_dot_product(row_counts[:batch_size], design[0])

"""Forward and backward passes over a compiled arithmetic circuit."""

import numpy as np
from numba import njit

_BLOCK_SIZE = 256  # cells iterated through one table of precomputed offsets
_RESCALE_THRESHOLD = 1e-20


@njit(cache=True, nogil=True)
def apply_proportional_covariation(gradients: np.ndarray, values: np.ndarray, row_offsets: np.ndarray) -> np.ndarray:
    """Return `gradients` under proportional covariation of the other `values` in each CPT row.

    If the other entries of a row are all zero, they covary uniformly.
    """
    result = np.empty(len(gradients))
    for row in range(len(row_offsets) - 1):
        start, stop = row_offsets[row], row_offsets[row + 1]
        weighted_sum = gradient_sum = 0.0
        for entry in range(start, stop):
            weighted_sum = weighted_sum + gradients[entry] * values[entry]
            gradient_sum = gradient_sum + gradients[entry]
        for entry in range(start, stop):
            if values[entry] < 1 - 1e-9:
                result[entry] = (gradients[entry] - weighted_sum) / (1 - values[entry])
            else:
                result[entry] = gradients[entry] - (gradient_sum - gradients[entry]) / max(stop - start - 1, 1)
    return result


@njit(cache=True, nogil=True)
def count_max_cells(
    cardinalities: np.ndarray,
    scopes: np.ndarray,
    scope_offsets: np.ndarray,
    leaf_offsets: np.ndarray,
    steps: np.ndarray,
    rows: np.ndarray,
) -> float:
    """Return the maximum over `rows` of the cell count of all intermediate factors, without observed axes."""
    max_cell_count = 0.0
    for row in range(len(rows)):
        total = 0.0
        for factor in range(len(leaf_offsets) - 1, len(scope_offsets) - 1):
            cell_count = 1.0
            for position in range(scope_offsets[factor], scope_offsets[factor + 1]):
                if rows[row, scopes[position]] < 0:
                    cell_count *= cardinalities[scopes[position]]
            total += cell_count
        max_cell_count = max(max_cell_count, total)
    return max_cell_count


# Kept as one function: a call with this many array arguments costs more than a small elimination step.
@njit(cache=True, nogil=True, error_model="numpy")
def run_forward_backward_kernel(
    cardinalities: np.ndarray,
    scopes: np.ndarray,
    scope_offsets: np.ndarray,
    leaf_offsets: np.ndarray,
    steps: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    target_factor: int,
    cell_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the fields of ForwardBackwardResult. `cell_count` is the buffer size for intermediate factors."""
    leaf_count, step_count = len(leaf_offsets) - 1, len(steps)
    values, gradients = np.empty(len(leaves) + cell_count), np.empty(len(leaves) + cell_count)
    for entry in range(len(leaves)):
        values[entry], gradients[entry] = leaves[entry], 0.0
    log_probabilities = np.zeros(len(rows))
    target_marginals = np.zeros(
        (len(rows), leaf_offsets[target_factor + 1] - leaf_offsets[target_factor] if target_factor >= 0 else 0)
    )
    origins, strides = np.empty(leaf_count + step_count + 1, np.int64), np.empty(len(scopes), np.int64)
    scales = np.empty(step_count)
    operand_strides = np.zeros((len(cardinalities), 3), np.int64)  # stride per variable in left, right and result
    axes, counters = np.empty(len(cardinalities), np.int64), np.zeros(len(cardinalities), np.int64)
    max_block_size = _BLOCK_SIZE
    for cardinality in cardinalities:
        max_block_size = max(max_block_size, cardinality)
    offsets = np.zeros((max_block_size, 3), np.uint64)

    for row in range(len(rows)):
        # Compute the layout. Leaf factors are indexed at the observed states; results have no observed axes.
        origins[leaf_count] = len(leaves)
        for factor in range(leaf_count + step_count):
            stride, shift = 1, 0
            for position in range(scope_offsets[factor + 1] - 1, scope_offsets[factor] - 1, -1):
                state = rows[row, scopes[position]]
                strides[position] = stride
                shift += stride * max(state, 0)
                if state < 0 or factor < leaf_count:
                    stride *= cardinalities[scopes[position]]
            if factor < leaf_count:
                origins[factor] = leaf_offsets[factor] + shift
            else:
                origins[factor + 1] = origins[factor] + stride

        for iteration in range(2 * step_count):
            is_forward = iteration < step_count
            step = iteration if is_forward else 2 * step_count - 1 - iteration
            result, summed_variable = leaf_count + step, steps[step, 2]
            start, stop = origins[result], origins[result + 1]
            if is_forward:
                for entry in range(start, stop):
                    values[entry], gradients[entry] = 0.0, 0.0
            elif scope_offsets[result] == scope_offsets[result + 1]:  # the scalar total of a connected component
                gradients[start] = weights[row] / scales[step]
            elif scales[step] != 1.0:
                for entry in range(start, stop):
                    gradients[entry] /= scales[step]

            depth = 0
            for position in range(scope_offsets[result] - 1, scope_offsets[result + 1]):
                variable = summed_variable if position < scope_offsets[result] else scopes[position]
                if variable >= 0 and rows[row, variable] < 0:
                    axes[depth], depth = variable, depth + 1
                    operand_strides[variable, 0] = operand_strides[variable, 1] = operand_strides[variable, 2] = 0
            for operand in range(3):
                factor = steps[step, operand] if operand < 2 else result
                for position in range(scope_offsets[factor], scope_offsets[factor + 1]):
                    operand_strides[scopes[position], operand] = strides[position]

            # The trailing axes use a table of offsets; the leading axes are iterated with a mixed-radix counter.
            block_size = 1
            while depth and block_size * cardinalities[axes[depth - 1]] <= max_block_size:
                depth -= 1
                variable = axes[depth]
                for cell in range(block_size, block_size * cardinalities[variable]):
                    for operand in range(3):
                        offsets[cell, operand] = offsets[cell - block_size, operand] + np.uint64(
                            operand_strides[variable, operand]
                        )
                block_size *= cardinalities[variable]
            left_offset, right_offset, result_offset = origins[steps[step, 0]], origins[steps[step, 1]], start
            axis = 0
            while axis >= 0:
                left, right, out = np.uint64(left_offset), np.uint64(right_offset), np.uint64(result_offset)
                if is_forward:
                    for cell in range(block_size):
                        i, j = left + offsets[cell, 0], right + offsets[cell, 1]
                        values[out + offsets[cell, 2]] += values[i] * values[j]
                else:
                    for cell in range(block_size):
                        i, j = left + offsets[cell, 0], right + offsets[cell, 1]
                        gradient = gradients[out + offsets[cell, 2]]
                        gradients[i] += gradient * values[j]
                        gradients[j] += gradient * values[i]
                axis = depth - 1
                while axis >= 0:
                    variable = axes[axis]
                    increment = 1 if counters[axis] + 1 < cardinalities[variable] else -counters[axis]
                    counters[axis] += increment
                    left_offset = left_offset + increment * operand_strides[variable, 0]
                    right_offset = right_offset + increment * operand_strides[variable, 1]
                    result_offset = result_offset + increment * operand_strides[variable, 2]
                    if increment == 1:
                        break
                    axis -= 1

            if is_forward:
                max_value = 0.0
                for entry in range(start, stop):
                    max_value = max(max_value, values[entry])
                if max_value == 0.0:
                    log_probabilities[row] = -np.inf
                    break
                scales[step] = 1.0
                if (
                    max_value < _RESCALE_THRESHOLD or scope_offsets[result] == scope_offsets[result + 1]
                ):  # rescale, so that a large set of evidence does not underflow
                    scales[step] = max_value
                    log_probabilities[row] += np.log(max_value)
                    for entry in range(start, stop):
                        values[entry] /= max_value

        for state in range(target_marginals.shape[1]):
            entry = leaf_offsets[target_factor] + state
            target_marginals[row, state], gradients[entry] = gradients[entry] * values[entry] / weights[row], 0.0
    return gradients[: len(leaves)].copy(), log_probabilities, target_marginals

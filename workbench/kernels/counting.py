"""Kernels that count the contingency table of a set of columns over their complete cases."""

import numpy as np

from workbench.kernels.columns import CHUNK_SIZE, MAX_BITSET_CELLS, MISSING_CODE, EncodedColumns, ScratchBuffers
from workbench.kernels.compiled import compile_subroutine
from workbench.kernels.simd import count_common_bits, intersect_bitsets


@compile_subroutine
def compute_cell_count(cardinality: np.ndarray, members: np.ndarray) -> int:
    """Return the number of cells in the contingency table of `members`, saturating at 2**40."""
    cell_count = 1
    for column in members:
        cell_count = min(cell_count * cardinality[column], 2**40)
    return cell_count


@compile_subroutine
def count_contingency_table(columns: EncodedColumns, members: np.ndarray, scratch: ScratchBuffers) -> int:
    """Fill `scratch.counts` with the contingency table of `members`, the last one varying fastest.

    Return the number of cells, or 0 if the table is too large.
    """
    counts, cell_count = scratch.counts, compute_cell_count(columns.cardinality, members)
    if cell_count >= len(counts):
        return 0
    for cell in range(cell_count + 1):
        counts[cell] = 0
    use_bitsets = cell_count <= MAX_BITSET_CELLS and 1 < len(members) <= len(scratch.masks)
    for column in members:
        use_bitsets &= columns.first_bitset[column] >= 0
    if use_bitsets:
        _count_with_bitsets(columns, members, scratch.masks, scratch.stack, counts)
        return cell_count
    row_count = columns.codes.shape[1]
    for start in range(0, row_count, CHUNK_SIZE):
        cell_indices = scratch.cell_indices[: min(CHUNK_SIZE, row_count - start)]
        compute_cell_indices(columns.codes, columns.cardinality, members, start, cell_indices)
        for column in members:
            if columns.has_missing[column]:
                mask_missing_rows(columns.codes[column, start:], cell_indices, cell_count)
        for row in range(len(cell_indices)):
            counts[cell_indices[row]] += 1
    return cell_count


@compile_subroutine
def compute_cell_indices(
    codes: np.ndarray, cardinality: np.ndarray, members: np.ndarray, start: int, cell_indices: np.ndarray
) -> None:
    """Write to `cell_indices` the contingency table cell of each row from `start` on."""
    for row in range(len(cell_indices)):
        cell_indices[row] = 0
    for column in members:
        column_codes, state_count = codes[column, start:], np.uint32(cardinality[column])
        for row in range(len(cell_indices)):
            cell_indices[row] = cell_indices[row] * state_count + column_codes[row]


@compile_subroutine
def mask_missing_rows(codes: np.ndarray, cell_indices: np.ndarray, sentinel_cell: int) -> None:
    """Set `cell_indices` to `sentinel_cell` where `codes` is missing."""
    for row in range(len(cell_indices)):
        cell_indices[row] = np.uint32(sentinel_cell) if codes[row] == MISSING_CODE else cell_indices[row]


@compile_subroutine
def _count_with_bitsets(
    columns: EncodedColumns, members: np.ndarray, masks: np.ndarray, stack: np.ndarray, counts: np.ndarray
) -> None:
    """Fill `counts` by depth-first search over states, intersecting row bitsets and pruning empty branches."""
    bits, first_bitset, cardinality = columns.bits, columns.first_bitset, columns.cardinality
    next_state, prefix = stack[0], stack[1]
    last, word_count = members[-1], bits.shape[1]  # `masks` may be allocated for a table with more rows
    last_cardinality, last_bitset = cardinality[last], first_bitset[last]
    # Without missing values, the last state's count follows by subtraction.
    explicit_state_count = last_cardinality if columns.has_missing[last] else last_cardinality - 1
    depth = next_state[0] = prefix[0] = 0
    while depth >= 0:
        column, state = members[depth], next_state[depth]
        if state == cardinality[column]:
            depth -= 1
            continue
        next_state[depth] += 1
        state_bits, mask = bits[first_bitset[column] + state], masks[depth, :word_count]
        row_count = intersect_bitsets(masks[depth - 1, :word_count] if depth else state_bits, state_bits, mask)
        cell = prefix[depth] * cardinality[column] + state
        if row_count and depth < len(members) - 2:
            depth += 1
            next_state[depth], prefix[depth] = 0, cell
        elif row_count:
            for state in range(explicit_state_count):
                state_row_count = count_common_bits(mask, bits[last_bitset + state])
                counts[cell * last_cardinality + state] = state_row_count
                row_count -= state_row_count
            if explicit_state_count < last_cardinality:
                counts[cell * last_cardinality + explicit_state_count] = row_count

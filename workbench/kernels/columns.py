"""The array representation of a table that the kernels read, and their scratch memory."""

from typing import NamedTuple

import numpy as np

from workbench import limits

NOMINAL, ORDINAL, NUMERIC = 0, 1, 2
MISSING_CODE = 255
MAX_ORDINAL_LEVELS = 10  # an ordered column with more levels is numeric
MAX_FEATURE_COUNT = 256  # in one regression
MAX_PARAMETER_COUNT = 96  # in one logistic regression
_MIN_MATRIX_SIZE = 192  # for a logistic regression, or the splines of ten parents
MAX_BITSET_CELLS = 2048  # larger contingency tables are faster to count row by row
CHUNK_SIZE = 256  # rows per chunk, so that scratch memory stays in the CPU cache


class EncodedColumns(NamedTuple):
    """An encoded table. Arrays are indexed by column unless noted.

    Every column has states for counting; those of a numeric column are its quartiles. Every column also has
    features for regression: its standardized value or, if nominal, an indicator for each state but the last.
    """

    kind: np.ndarray
    cardinality: np.ndarray
    is_category: np.ndarray  # nominal, or declared as an ordered category
    has_missing: np.ndarray
    codes: np.ndarray  # [column, row]: the state, or MISSING_CODE
    bits: np.ndarray  # [first_bitset + state, word]: which rows are in that state
    first_bitset: np.ndarray  # -1 for a column with too many states
    values: np.ndarray  # [value_row, row]: 0 where missing
    value_row: np.ndarray  # -1 for an unordered column
    levels: np.ndarray  # [column, state]: the values of an ordinal column
    feature_count: np.ndarray
    first_feature: np.ndarray
    covariance: np.ndarray  # [feature, feature]; valid between complete columns; may be empty


class ScratchBuffers(NamedTuple):
    """Preallocated memory for one thread. Kernels also return array results through it."""

    counts: np.ndarray
    masks: np.ndarray
    stack: np.ndarray
    cell_indices: np.ndarray
    chunk: np.ndarray
    matrix: np.ndarray
    matrix_copy: np.ndarray
    sums: np.ndarray
    vectors: np.ndarray
    members: np.ndarray
    reordered_members: np.ndarray
    spline_features: np.ndarray  # the feature of each row of `matrix`
    spline_bounds: np.ndarray  # [3, parent]: its first, first unused and last + 1 spline in `matrix`


def allocate_scratch(columns: EncodedColumns, max_feature_count: int = MAX_FEATURE_COUNT) -> ScratchBuffers:
    """Allocate buffers for kernels on `columns`, for regressions with up to `max_feature_count` features."""
    matrix_size = max(min(max_feature_count, int(columns.feature_count.sum())), _MIN_MATRIX_SIZE)
    max_depth = MAX_BITSET_CELLS.bit_length()
    return ScratchBuffers(
        counts=np.empty(limits.MAX_CPT_CELL_COUNT + 1, np.int32),
        masks=allocate_aligned_words(max_depth, columns.bits.shape[1]),
        stack=np.empty((3, max_depth), np.int64),
        cell_indices=np.empty(CHUNK_SIZE, np.uint32),
        chunk=np.empty((matrix_size + 2 * MAX_PARAMETER_COUNT + 8, CHUNK_SIZE)),
        matrix=np.empty((matrix_size, matrix_size)),
        matrix_copy=np.empty((matrix_size, matrix_size)),
        sums=np.empty(2**16),
        vectors=np.empty((4, max(matrix_size, limits.MAX_STATE_COUNT))),
        members=np.empty(len(columns.kind) + 1, np.int64),
        reordered_members=np.empty(len(columns.kind) + 1, np.int64),
        spline_features=np.empty(matrix_size, np.int64),
        spline_bounds=np.empty((3, len(columns.kind)), np.int64),
    )


def allocate_aligned_words(row_count: int, word_count: int) -> np.ndarray:
    """Return a zeroed uint64 matrix aligned to a cache line, which makes vector loads twice as fast."""
    memory = np.zeros(row_count * word_count + 8, np.uint64)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + row_count * word_count].reshape(row_count, word_count)

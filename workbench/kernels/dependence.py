"""The likelihood-ratio statistic of conditional independence, used by both tests and edge weights."""

from collections.abc import Iterable

import numpy as np

from workbench.kernels.columns import NOMINAL, NUMERIC, EncodedColumns, ScratchBuffers
from workbench.kernels.compiled import compile_kernel, compile_subroutine
from workbench.kernels.counting import compute_cell_count, count_contingency_table
from workbench.kernels.linear import can_stratify, compute_wilks_statistic, count_features
from workbench.kernels.logistic import count_coefficients_per_feature, fit_logistic
from workbench.kernels.simd import approximate_log

MIN_ROWS_PER_CELL = 10  # with fewer, ordered columns use a regression instead of a contingency table
EXACT, APPROXIMATE, TREND = 0, 1, 2


def encode_test(conditioning_set: Iterable[int], x: int, y: int) -> np.ndarray:
    """Return the one-row `tests` array for `x` and `y` given `conditioning_set`, in canonical order."""
    return np.array([[*sorted(conditioning_set), min(x, y), max(x, y)]])


def compute_test_statistics(
    columns: EncodedColumns, tests: np.ndarray, scratch: ScratchBuffers, mode: int = EXACT
) -> np.ndarray:
    """Return a 3 × len(`tests`) array of statistics, degrees of freedom and row counts.

    Each row of `tests` holds the conditioning columns, then the tested pair. The statistic is chi-squared
    under independence; zero degrees of freedom mean untestable. `mode` APPROXIMATE makes every regression
    linear and unstratified, which needs no pass over complete data. TREND returns the partial covariance of
    the pair, which must be ordered, instead of the statistic.
    """
    results = np.empty((3, len(tests)))
    _fill_test_statistics(columns, np.ascontiguousarray(tests, np.int64), mode, scratch, results)
    return results


@compile_kernel
def _fill_test_statistics(
    columns: EncodedColumns, tests: np.ndarray, mode: int, scratch: ScratchBuffers, results: np.ndarray
) -> None:
    for test_index in range(len(tests)):
        statistic, df, row_count = _compute_test_statistic(columns, tests[test_index], mode, scratch)
        results[0, test_index], results[1, test_index], results[2, test_index] = statistic, df, row_count


@compile_subroutine
def _compute_test_statistic(
    columns: EncodedColumns, members: np.ndarray, mode: int, scratch: ScratchBuffers
) -> tuple[float, int, int]:
    """Return the statistic, degrees of freedom and row count for the last two `members` given the others."""
    x, y, conditioning_set = members[-2], members[-1], members[:-2]
    all_categorical, any_numeric = True, False
    for column in members:
        all_categorical &= columns.is_category[column]
        any_numeric |= columns.kind[column] == NUMERIC
    has_enough_rows = MIN_ROWS_PER_CELL * compute_cell_count(columns.cardinality, members) <= columns.codes.shape[1]
    if mode != TREND and (all_categorical or (has_enough_rows and not any_numeric)):
        cell_count = count_contingency_table(columns, members, scratch)
        return _compute_g_squared(
            scratch.counts[:cell_count], columns.cardinality[x], columns.cardinality[y], scratch.vectors
        )
    reordered = scratch.reordered_members[: len(members)]
    stratifier_count = partition_nominal_first(columns.kind, conditioning_set, reordered)
    reordered[-2], reordered[-1] = x, y
    feature_count = count_features(columns.feature_count, reordered[stratifier_count:])
    if (
        mode == APPROXIMATE
        or stratifier_count < 2
        or not can_stratify(columns, reordered[:stratifier_count], feature_count, scratch)
    ):
        stratifier_count = 0
    statistic, df, row_count = compute_wilks_statistic(columns, reordered, stratifier_count, scratch)
    if mode == TREND:
        return scratch.vectors[0, 0], df, row_count
    if mode == EXACT and df and len(conditioning_set) and columns.kind[x] != NUMERIC and columns.kind[y] != NUMERIC:
        # Neither variable is linear in the conditioning set, so the linear statistic would give false positives.
        if count_coefficients_per_feature(columns, x) > count_coefficients_per_feature(columns, y):
            x, y = y, x
        for position, column in enumerate(conditioning_set):
            reordered[position + 1] = column
        reordered[0], reordered[-1] = y, x
        full_likelihood, fitted_row_count = fit_logistic(columns, reordered, 0, scratch)
        if fitted_row_count:
            reduced_likelihood = fit_logistic(columns, reordered, 1, scratch)[0]
            statistic = max(2 * (full_likelihood - reduced_likelihood), 0.0) * (
                1 - (feature_count + 1) / max(row_count, 2 * feature_count)
            )
    return statistic, df, row_count


@compile_subroutine
def partition_nominal_first(kind: np.ndarray, members: np.ndarray, reordered: np.ndarray) -> int:
    """Copy `members` to `reordered` with the nominal columns first, and return their count."""
    nominal_count = 0
    for column in members:
        nominal_count += kind[column] == NOMINAL
    front, back = 0, nominal_count
    for column in members:
        if kind[column] == NOMINAL:
            reordered[front] = column
            front += 1
        else:
            reordered[back] = column
            back += 1
    return nominal_count


@compile_subroutine
def sum_x_log_x(counts: np.ndarray) -> float:
    total = 0.0
    for cell in range(len(counts)):
        x = float(counts[cell])
        total += x * approximate_log(x if x > 1 else 1.0)
    return total


@compile_subroutine
def _compute_g_squared(
    counts: np.ndarray, x_cardinality: int, y_cardinality: int, vectors: np.ndarray
) -> tuple[float, int, int]:
    """Return G², its degrees of freedom and the row count. Only states observed in a stratum add to the df."""
    half_statistic, df, row_count = sum_x_log_x(counts), 0, 0
    row_totals, column_totals = vectors[0, :x_cardinality], vectors[1, :y_cardinality]
    for start in range(0, len(counts), x_cardinality * y_cardinality):
        total = observed_x_count = observed_y_count = 0
        for b in range(y_cardinality):
            column_totals[b] = 0
        for a in range(x_cardinality):
            row_total = 0
            for b in range(y_cardinality):
                row_total += counts[start + a * y_cardinality + b]
                column_totals[b] += counts[start + a * y_cardinality + b]
            row_totals[a] = row_total
            total += row_total
            observed_x_count += row_total > 0
        if total:
            for b in range(y_cardinality):
                observed_y_count += column_totals[b] > 0
            half_statistic += (
                total * approximate_log(float(total)) - sum_x_log_x(row_totals) - sum_x_log_x(column_totals)
            )
            df += (observed_x_count - 1) * (observed_y_count - 1)
            row_count += total
    return max(2 * half_statistic, 0.0), df, row_count

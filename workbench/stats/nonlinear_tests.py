"""Conditional independence tests that allow for additive nonlinear relations."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from workbench.caching import memoize
from workbench.kernels.columns import MISSING_CODE, NUMERIC, EncodedColumns, ScratchBuffers, allocate_scratch
from workbench.kernels.dependence import compute_test_statistics
from workbench.kernels.splines import SplineFeatures, evaluate_spline_fit
from workbench.stats.independence import IndependenceResults, run_independence_tests
from workbench.stats.preparation import PreparedTable, build_encoded_columns
from workbench.stats.splines import MIN_ROW_COUNT, build_splines, find_nonlinear_pairs, get_max_row_count

type _SplineModel = tuple[EncodedColumns, SplineFeatures]

_MAX_COMPLETE_CASES = 5_000  # in the model that is built for a single test


class SplineTestResult(NamedTuple):
    statistic: float
    df: float
    row_count: float
    p_value: float


def run_nonlinear_tests(prepared: PreparedTable, tests: np.ndarray) -> IndependenceResults:
    """Run `tests` as `run_independence_tests` does, but by `run_spline_test` wherever that applies."""
    scratch = allocate_scratch(prepared.columns)
    results = run_independence_tests(prepared.columns, tests, scratch)
    for index, members in enumerate(tests if get_nonlinear_pairs(prepared.columns)[tests[:, -1]].any() else ()):
        for array, value in zip(results, run_spline_test(prepared, members, scratch) or (), strict=False):
            array[index] = value
    return results


def run_spline_test(prepared: PreparedTable, members: np.ndarray, scratch: ScratchBuffers) -> SplineTestResult | None:
    """Compare additive regressions of the last of `members` with and without the one before it.

    Return None if a linear test suffices. A large table is subsampled.
    """
    if (
        prepared.columns.kind[members[-1]] != NUMERIC
        or not get_nonlinear_pairs(prepared.columns)[members[-1], members].any()
    ):
        return None
    if not prepared.columns.has_missing[members].any():
        columns, splines = _get_table_model(prepared)
    elif model := _build_complete_case_model(prepared, members):
        (columns, splines), members = model, np.arange(len(members))
    else:
        return None
    cost = math.log(columns.codes.shape[1]) / 2
    full_gain, full_count, _ = evaluate_spline_fit(columns, splines, members, cost, scratch)
    reduced_gain, reduced_count, _ = evaluate_spline_fit(columns, splines, np.delete(members, -2), cost, scratch)
    statistic, df, row_count = compute_test_statistics(columns, members[None], scratch)[:, 0].tolist()
    if not df or full_count < 0 or full_count == reduced_count == 0:
        return None
    # The splines were selected on these rows, so the p-value counts only their gain beyond the penalty.
    extra_count, statistic = max(full_count - reduced_count, 0), max(statistic + 2 * (full_gain - reduced_gain), 0)
    return SplineTestResult(
        statistic, df + extra_count, row_count, chdtrc(df, max(statistic - 2 * cost * extra_count, 0))
    )


@dataclass(frozen=True)
class _ColumnsKey:
    identity: int
    columns: EncodedColumns = field(compare=False)


def get_nonlinear_pairs(columns: EncodedColumns) -> np.ndarray:
    """Return the cached `find_nonlinear_pairs`, which the search, its checks and the weights all need."""
    return _find_cached_pairs(_ColumnsKey(id(columns), columns))


@memoize(maxsize=3)
def _find_cached_pairs(key: _ColumnsKey) -> np.ndarray:
    return find_nonlinear_pairs(key.columns)


@memoize(maxsize=1)
def _get_table_model(prepared: PreparedTable) -> _SplineModel:
    columns = prepared.columns
    is_predictor, (column_count, row_count) = get_nonlinear_pairs(prepared.columns).any(axis=0), columns.codes.shape
    if (step := math.ceil(row_count / get_max_row_count(columns, is_predictor))) > 1:
        columns = build_encoded_columns(
            prepared.cells.select_rows(np.arange(0, row_count, step), np.arange(column_count))
        )
    return columns, build_splines(columns, is_predictor)


def _build_complete_case_model(prepared: PreparedTable, members: np.ndarray) -> _SplineModel | None:
    rows = np.flatnonzero((prepared.cells.codes[members] != MISSING_CODE).all(axis=0))
    if len(rows) < MIN_ROW_COUNT:
        return None
    columns = build_encoded_columns(
        prepared.cells.select_rows(rows[:: math.ceil(len(rows) / _MAX_COMPLETE_CASES)], members)
    )
    return columns, build_splines(columns, get_nonlinear_pairs(prepared.columns).any(axis=0)[members])

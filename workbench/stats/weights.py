"""Edge weights: the strength of dependence between an edge's endpoints given the target's other parents."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from workbench.kernels.columns import NUMERIC, EncodedColumns, ScratchBuffers, allocate_scratch
from workbench.kernels.dependence import MIN_ROWS_PER_CELL, TREND, compute_test_statistics, encode_test
from workbench.stats.misfit import measure_interaction
from workbench.stats.nonlinear_tests import run_spline_test
from workbench.stats.preparation import PreparedTable, prepare_table
from workbench.stats.within_cluster import is_observed, run_within_cluster_test

__all__ = ["EdgeWeight", "PreparedTable", "compute_edge_weight", "compute_within_cluster_weight", "prepare_table"]


@dataclass(frozen=True)
class EdgeWeight:
    """The strength and sign of an edge.

    Attributes
    ----------
    weight : float or None
        From 0 to 1, or None if it cannot be estimated. For Gaussian data, the absolute partial correlation.
    sign : int
        1 for a positive association, -1 for a negative one, and 0 if either endpoint is unordered.
    row_count : int
        Number of complete cases of the endpoints and the other parents.
    """

    weight: float | None
    sign: int
    row_count: int


def compute_edge_weight(
    prepared: PreparedTable,
    source: str,
    target: str,
    other_parents: Iterable[str],
    scratch: ScratchBuffers | None = None,
) -> EdgeWeight:
    """Return the weight sqrt(1 - exp(-2 I)) of the edge from `source` to `target`.

    I is their bias-corrected conditional mutual information given `other_parents`.
    """
    prepared, other_parents = prepared.select_mechanism(target, other_parents)
    conditioning_set = set(other_parents) - {source, target}
    if not prepared.high_cardinality_names.isdisjoint([source, target, *conditioning_set]):
        return EdgeWeight(None, 0, 0)
    x, y = prepared.get_column_index(source), prepared.get_column_index(target)
    test, columns = encode_test(map(prepared.get_column_index, conditioning_set), x, y), prepared.columns
    scratch = scratch or allocate_scratch(columns)
    statistic, df, row_count = compute_test_statistics(columns, test, scratch)[:, 0].tolist()
    if not df:
        return EdgeWeight(None, 0, int(row_count))
    if _can_test_nonlinearity(columns, test[0], row_count):
        discretized = columns._replace(is_category=np.ones_like(columns.is_category))
        nonlinear_statistic, nonlinear_df, _ = compute_test_statistics(discretized, test, scratch)[:, 0].tolist()
        if nonlinear_statistic - statistic > (nonlinear_df - df) * math.log(row_count) / 2 > 0:
            statistic, df = nonlinear_statistic, nonlinear_df
    # The statistic is 2 I times the row count, and its mean under independence is its degrees of freedom.
    information = (statistic - df) / row_count
    if spline_result := run_spline_test(prepared, np.array([*test[0, :-2], x, y]), scratch):
        information = (spline_result.statistic - spline_result.df) / spline_result.row_count
    if information * row_count < math.log(row_count):  # the source may act only through an interaction
        information = max(information, measure_interaction(columns, x, y, test[0, :-2]))
    weight = math.sqrt(1 - math.exp(-max(information, 0)))
    is_ordered = columns.value_row[x] >= 0 and columns.value_row[y] >= 0
    trend = float(compute_test_statistics(prepared.ordinal_columns, test, scratch, TREND)[0, 0]) if is_ordered else 0.0
    return EdgeWeight(round(weight, 6), (trend > 1e-12) - (trend < -1e-12), int(row_count))


def compute_within_cluster_weight(
    prepared: PreparedTable,
    columns: Mapping[str, np.ndarray],
    cluster_codes: np.ndarray,
    source: str,
    target: str,
    other_parents: Iterable[str],
) -> EdgeWeight:
    """Return the weight of the edge from `source` to `target` given `other_parents` and the cluster.

    `columns` holds arrays from `to_variable_array`. For two numeric columns, the weight is the bias-corrected
    partial correlation within clusters.
    """
    x, y = columns[source], columns[target]
    conditioning_set = [columns[name] for name in sorted(set(other_parents) - {source, target})]
    result = run_within_cluster_test(x, y, conditioning_set, cluster_codes, robust=False)
    if result.statistic is None:
        return EdgeWeight(None, 0, result.row_count)
    fraction = max(result.statistic - result.df, 0) / max(result.row_count - result.cluster_count, 1)
    if x.dtype.kind != "f" and y.dtype.kind != "f":  # the statistic approximates 2 I times the row count
        fraction = 1 - math.exp(-fraction)
    trend = 0.0
    if all(prepared.columns.value_row[prepared.get_column_index(name)] >= 0 for name in (source, target)):
        x, y = (np.where(is_observed(values), values, np.nan) for values in (x, y))
        trend = run_within_cluster_test(x, y, conditioning_set, cluster_codes, robust=False).correlation
    return EdgeWeight(round(math.sqrt(min(fraction, 1)), 6), (trend > 1e-12) - (trend < -1e-12), result.row_count)


def _can_test_nonlinearity(columns: EncodedColumns, members: np.ndarray, row_count: float) -> bool:
    """Return whether a contingency table of quartiles could reveal a nonlinear relation, such as a U shape.

    It cannot if a conditioning column is numeric: residual confounding within quartiles would look like one.
    """
    kinds = columns.kind[members].tolist()
    if NUMERIC not in kinds[-2:] or NUMERIC in kinds[:-2]:
        return False
    return MIN_ROWS_PER_CELL * math.prod(columns.cardinality[members].tolist()) <= row_count

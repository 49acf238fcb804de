"""Aggregation of relational variables by their mean over each terminal set, and an independence test.

The test is a heuristic: a mean is not a sufficient statistic of a set, and rows that share neighbours
are not independent.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.special import fdtrc

from workbench.data.variables import is_numeric_column, is_ordered_column
from workbench.relational.dependencies import RelationalVariable
from workbench.relational.linking import LinkedTables
from workbench.relational.schema import RelationalPath
from workbench.relational.walks import TooManyWalksError, compute_terminal_sums

MIN_RESIDUAL_ROW_COUNT = 20  # beyond the regression's degrees of freedom; with fewer, the test has too little power
_MAX_MISSING_FRACTION = 0.1  # above this, conditioning on the mean leaves much of the terminal set uncontrolled
_CACHE_BYTES = 2**29
_RANK_TOLERANCE = 1e-9


def encode_attribute(column: pd.Series) -> pd.DataFrame:
    """Encode `column` numerically: numbers unchanged, ordered categories by rank, others as dummies.

    The dummy of the first state is dropped.
    """
    if is_numeric_column(column):
        return pd.DataFrame({"": column})
    column = column.cat.remove_unused_categories()
    if is_ordered_column(column) and len(column.cat.categories) > 2:
        return pd.DataFrame({"": column.cat.codes.where(column.notna())}, dtype=float)
    return pd.get_dummies(column, drop_first=True, dtype=float).where(column.notna(), axis=0)


def compute_path_means(
    linked: LinkedTables, path: RelationalPath, blocks: list[np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return (means, missing fraction) over the terminal sets of `path`, for each array in `blocks`.

    A mean is NaN where the terminal set has no observed value.
    """
    parts = [np.ones((linked.skeleton.count_items(path[-1]), 1))]
    parts += [part for block in blocks for part in (~np.isnan(block[:, :1]), np.nan_to_num(block))]
    sums = compute_terminal_sums(linked.skeleton, path, np.hstack(parts))
    set_sizes, *block_sums = np.hsplit(sums, np.cumsum([part.shape[1] for part in parts])[:-1])
    return [
        (total / np.where(observed > 0, observed, np.nan), ((set_sizes - observed) / np.maximum(set_sizes, 1))[:, 0])
        for observed, total in zip(block_sums[::2], block_sums[1::2], strict=True)
    ]


def compute_column_means(linked: LinkedTables, path: RelationalPath, frame: pd.DataFrame) -> np.ndarray:
    """Return the mean of each column of `frame` over the terminal sets of `path`."""
    return compute_path_means(linked, path, [frame.to_numpy()])[0][0]


@dataclass(frozen=True)
class RelationalAssociation:
    """The result of one test.

    `weight` is the edge weight of single-table discovery, from 0 to 1. `sign` is 1 or -1, or 0 if either
    variable is an unordered category.
    """

    p_value: float
    weight: float
    sign: int
    row_count: int


@dataclass(frozen=True, eq=False)
class _AggregatedVariable:
    """The means of one relational variable, one row per encoded column, with 0 for missing values."""

    values: np.ndarray
    conditioning_values: np.ndarray  # `values`, plus an indicator row if any terminal set is empty
    has_value: np.ndarray
    can_condition: np.ndarray


class MeanAggregationTest:
    """Conditional independence test on terminal-set means, with cached results.

    Uses partial correlation, or Wilks' lambda where a category is encoded as several columns.
    """

    def __init__(self, linked: LinkedTables) -> None:
        self.linked = linked
        self.skipped_paths: set[RelationalPath] = set()
        item_counts = (linked.skeleton.count_items(name) for name in linked.schema.attributes)
        max_attribute_count = max(map(len, linked.schema.attributes.values()))
        cache_size = max(8, _CACHE_BYTES // (24 * max(1, max(item_counts) * max_attribute_count)))
        self._get_aggregates = lru_cache(cache_size)(self._aggregate_path)
        self.measure_association = lru_cache(100_000)(self._measure_association)

    def _aggregate_path(self, path: RelationalPath) -> dict[str, _AggregatedVariable]:
        """Return the aggregated variables of `path` by attribute; empty if `path` exceeds the step limit."""
        names = self.linked.schema.attributes[path[-1]]
        blocks = [encode_attribute(self.linked.values[name]) for name in names]
        standardized = [((block - block.mean()) / block.std()).to_numpy() for block in blocks]
        try:
            aggregates = compute_path_means(self.linked, path, standardized)
        except TooManyWalksError:
            self.skipped_paths.add(path)
            return {}
        columns = {}
        for name, (means, missing_fraction) in zip(names, aggregates, strict=True):
            has_value, values = ~np.isnan(means[:, 0]), np.nan_to_num(means.T)
            conditioning = values if has_value.all() else np.vstack([values, has_value])
            can_condition = missing_fraction <= _MAX_MISSING_FRACTION
            columns[name] = _AggregatedVariable(conditioning[: len(values)], conditioning, has_value, can_condition)
        return columns

    def _measure_association(
        self, attribute: str, other: RelationalVariable, conditioning_set: Collection[RelationalVariable]
    ) -> RelationalAssociation | None:
        """Test `attribute` against `other` conditional on `conditioning_set`. Return None if it is not testable."""
        variables = [RelationalVariable(other.path[:1], attribute), other, *sorted(conditioning_set)]
        aggregates = [self._get_aggregates(path).get(name) for path, name in variables]
        if None in aggregates:
            return None
        x, y, *given = filter(None, aggregates)
        mask = np.logical_and.reduce([x.has_value, y.has_value, *(z.can_condition for z in given)])
        stacked = np.vstack([x.values, y.values, *(z.conditioning_values for z in given)])
        if (row_count := int(mask.sum())) < MIN_RESIDUAL_ROW_COUNT:
            return None
        if row_count < len(mask):
            stacked *= mask
        mean = stacked.sum(axis=1) / row_count
        covariance = stacked @ stacked.T / row_count - np.outer(mean, mean)
        return _run_wilks_test(covariance, len(x.values), len(y.values), row_count)


def _find_independent_columns(covariance: np.ndarray) -> np.ndarray:
    """Return the indices of a maximal linearly independent set of columns, by pivoted Cholesky."""
    if not len(covariance) or covariance.diagonal().max() <= _RANK_TOLERANCE:
        return np.arange(0)
    _, order, rank, _ = lapack.dpstrf(covariance, tol=_RANK_TOLERANCE)
    return order[:rank] - 1


def _run_wilks_test(covariance: np.ndarray, x_width: int, y_width: int, row_count: int) -> RelationalAssociation | None:
    """Test X against Y by Wilks' lambda with Rao's F approximation. Return None if it is not testable.

    `covariance` has `x_width` columns of X, then `y_width` columns of Y, then the conditioning set.
    """
    xy_width = x_width + y_width
    conditioning = xy_width + _find_independent_columns(covariance[xy_width:, xy_width:])
    cross = covariance[conditioning, :xy_width]
    coefficients = np.linalg.solve(covariance[conditioning][:, conditioning], cross)
    partial_covariance = covariance[:xy_width, :xy_width] - cross.T @ coefficients
    x = _find_independent_columns(partial_covariance[:x_width, :x_width])
    y = x_width + _find_independent_columns(partial_covariance[x_width:, x_width:])
    p, q = len(x), len(y)
    residual_df = row_count - 1 - len(conditioning)
    if not p or not q or residual_df - p - q < MIN_RESIDUAL_ROW_COUNT:
        return None
    joint_determinant, x_determinant, y_determinant = (
        np.linalg.det(partial_covariance[indices][:, indices]) for indices in (np.concatenate([x, y]), x, y)
    )
    wilks = min(1.0, max(joint_determinant / (x_determinant * y_determinant), 1e-15))
    power = math.sqrt((p * p * q * q - 4) / (p * p + q * q - 5)) if p * q > 2 else 1.0
    df = (residual_df - (p + q + 1) / 2) * power - p * q / 2 + 1
    p_value = float(fdtrc(p * q, df, (wilks ** (-1 / power) - 1) * df / (p * q)))
    weight = math.sqrt(max(0.0, 1 - wilks * math.exp(p * q / row_count)))
    sign = int(np.sign(partial_covariance[0, 1])) if xy_width == 2 else 0
    return RelationalAssociation(p_value, weight, sign, row_count)

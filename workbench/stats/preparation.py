"""Conversion of a DataFrame to the arrays that the kernels read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench import limits
from workbench.caching import memoize
from workbench.data.experiments import Experiments
from workbench.data.variables import ColumnsByName, is_ordered_column
from workbench.errors import InvalidParameterError, LimitExceededError
from workbench.kernels.columns import (
    MAX_ORDINAL_LEVELS,
    MISSING_CODE,
    NOMINAL,
    NUMERIC,
    ORDINAL,
    EncodedColumns,
    allocate_aligned_words,
    allocate_scratch,
)
from workbench.kernels.linear import compute_unstratified_covariance
from workbench.kernels.simd import LANE_COUNT
from workbench.messages import quote_name
from workbench.stats.encoding import add_quartile_bins, compute_row_states, compute_row_values, encode_column
from workbench.stats.transformations import EncodedVariable, select_transformations

_MAX_BITSET_CARDINALITY = 32
_MAX_KNOT_COUNT = 10_000
_MAX_TOTAL_FEATURES = 3_000  # above this, regressions pool each nominal column's rarest states


class EncodedCells(NamedTuple):
    """The fields of `EncodedColumns` from which the others are derived. The field names must match."""

    kind: np.ndarray
    cardinality: np.ndarray
    is_category: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    value_row: np.ndarray
    levels: np.ndarray

    @classmethod
    def from_columns(cls, columns: EncodedColumns) -> EncodedCells:
        return cls._make(getattr(columns, name) for name in cls._fields)

    @property
    def has_numeric_features(self) -> bool:
        """Whether any column is numeric, or ordinal with more than two states."""
        return bool(((self.kind == NUMERIC) | ((self.kind == ORDINAL) & (self.cardinality > 2))).any())

    def append_columns(self, codes: np.ndarray, values: np.ndarray | None) -> EncodedCells:
        """Return a copy with further binary columns, as [column, row]. With `values` they are numeric."""
        count = len(codes)
        appended = EncodedCells(
            kind=np.full(count, NOMINAL if values is None else NUMERIC),
            cardinality=np.full(count, 2),
            is_category=np.full(count, values is None),
            codes=codes.astype(np.uint8),
            values=self.values[:0] if values is None else values,
            value_row=np.full(count, -1) if values is None else len(self.values) + np.arange(count),
            levels=np.zeros((count, MAX_ORDINAL_LEVELS)),
        )
        return EncodedCells(*map(np.concatenate, zip(self, appended, strict=True)))

    def select_rows(self, row_indices: np.ndarray, column_order: np.ndarray) -> EncodedCells:
        """Return the rows at `row_indices`, with the columns in `column_order`."""
        by_column = {name: array[column_order] for name, array in self._asdict().items() if name != "values"}
        by_column["codes"] = by_column["codes"].take(row_indices, axis=1)
        return EncodedCells(values=self.values.take(row_indices, axis=1), **by_column)


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """A table encoded for independence tests, edge weights and scores. `prepare_table` sorts its columns by name."""

    names: tuple[str, ...]
    cells: EncodedCells
    high_cardinality_names: frozenset[str]  # columns excluded for having too many states
    experiments: Experiments | None = None  # its column is among `names`
    environments: pd.Categorical | None = None  # of each row
    # For each column that holds normal scores: some of them, and the standardized values that they replace.
    original_levels: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def from_columns(cls, names: tuple[str, ...], columns: EncodedColumns) -> PreparedTable:
        table = cls(names, EncodedCells.from_columns(columns), frozenset())
        table.__dict__["columns"] = columns
        return table

    @cached_property
    def columns(self) -> EncodedColumns:
        return build_encoded_columns(self.cells)

    @cached_property
    def ordinal_columns(self) -> EncodedColumns:
        """`columns` with a single feature for every ordered column, including those recoded as nominal."""
        columns = self.columns
        is_recoded = (columns.value_row >= 0) & (columns.kind == NOMINAL)
        if not is_recoded.any():
            return columns
        kind = np.where(is_recoded, ORDINAL, columns.kind)
        feature_counts = np.where(is_recoded, 1, columns.feature_count)
        return columns._replace(kind=kind, feature_count=feature_counts, covariance=np.empty((0, 0)))

    @cached_property
    def index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def select_mechanism(self, child: str, parents: Iterable[str]) -> tuple[PreparedTable, tuple[str, ...]]:
        """Return the rows in which `child` was not set, and `parents` with the environment column, if there is one."""
        if self.experiments is None:
            return self, tuple(parents)
        labels = frozenset(label for label, name in self.experiments.targets if name == child)
        return _exclude_environments(self, labels) if labels else self, (*parents, self.experiments.column)

    def get_column_index(self, name: str) -> int:
        if name in self.high_cardinality_names:
            raise LimitExceededError(
                f"{quote_name(name)} has more than {limits.MAX_STATE_COUNT} different values. Merge some of them.",
                code="too_many_states",
            )
        if name not in self.index_by_name:
            raise InvalidParameterError(
                f"The table has no column {quote_name(name)}. Check the spelling.", code="unknown_column"
            )
        return self.index_by_name[name]


@memoize(maxsize=8)
def _exclude_environments(table: PreparedTable, labels: frozenset[str]) -> PreparedTable:
    assert table.environments is not None
    rows = np.flatnonzero(~table.environments.isin(labels))
    return PreparedTable(
        table.names, table.cells.select_rows(rows, np.arange(len(table.names))), table.high_cardinality_names
    )


def prepare_experiments(frame: pd.DataFrame, experiments: Experiments, environments: pd.Categorical) -> PreparedTable:
    """Encode `frame` with the column of `environments`, for tests and weights that compare rows within each one."""
    table = prepare_table({**dict(frame.items()), experiments.column: pd.Series(environments)})
    return replace(table, experiments=experiments, environments=environments)


def prepare_table(frame: ColumnsByName) -> PreparedTable:
    """Encode `frame`, whose columns must already be typed as variables. Call it once per table."""
    columns = dict(sorted((str(name), column) for name, column in frame.items()))
    ordered_names = [name for name, column in columns.items() if is_ordered_column(column)]
    # A numeric column is sorted in the buffer that later holds its values, because page faults on new memory
    # dominate the time on a large table.
    values = np.empty((len(ordered_names), len(next(iter(columns.values()), ()))))
    buffers = dict(zip(ordered_names, values, strict=True))
    encoded = {name: result for name, column in columns.items() if (result := encode_column(column, buffers.get(name)))}
    variables = [add_quartile_bins(variable) for variable in select_transformations(list(encoded.values()))]
    original_levels = {}
    for (name, original), variable in zip(encoded.items(), variables, strict=True):
        if original.levels is not None and variable.levels is not None and variable.levels is not original.levels:
            knots = np.linspace(0, len(original.levels) - 1, min(len(original.levels), _MAX_KNOT_COUNT)).astype(int)
            original_levels[name] = variable.levels[knots], original.levels[knots]
    cells, excluded_names = _stack_variables(variables, values), frozenset(columns).difference(encoded)
    return PreparedTable(tuple(encoded), cells, excluded_names, original_levels=original_levels)


def _stack_variables(variables: Sequence[EncodedVariable], values: np.ndarray) -> EncodedCells:
    """Stack `variables` into arrays, overwriting `values` and therefore the levels that are stored in it.

    This is safe because no variable moves to a later row of `values`.
    """
    kind = np.array([variable.kind for variable in variables], np.int64)
    is_category = np.array([variable.is_category for variable in variables], bool)
    has_order = np.array([variable.levels is not None for variable in variables], bool)
    value_row, values = np.where(has_order, np.cumsum(has_order) - 1, -1), values[: has_order.sum()]
    codes = np.empty((len(variables), values.shape[1]), np.uint8)
    levels, cardinality = np.zeros((len(variables), MAX_ORDINAL_LEVELS)), np.empty(len(variables), np.int64)
    for index, variable in enumerate(variables):
        cardinality[index] = max(len(variable.counts), 1) if variable.bins is None else variable.bins[-1] + 1
        codes[index] = compute_row_states(variable)  # -1 wraps to MISSING_CODE
        if variable.levels is not None:
            if variable.kind == ORDINAL:
                levels[index, : cardinality[index]] = variable.levels
            values[value_row[index]] = compute_row_values(variable, variable.levels)
    return EncodedCells(kind, cardinality, is_category, codes, values, value_row, levels)


def subsample_rows(columns: EncodedColumns, sample_size: int, rng: np.random.Generator) -> EncodedColumns:
    """Return `sample_size` rows of `columns`, drawn without replacement, or all if there are no more."""
    if columns.codes.shape[1] <= sample_size:
        return columns
    return take_rows(columns, np.sort(rng.choice(columns.codes.shape[1], sample_size, replace=False)))


def take_rows(columns: EncodedColumns, row_indices: np.ndarray) -> EncodedColumns:
    cells = EncodedCells.from_columns(columns)
    return build_encoded_columns(cells.select_rows(row_indices, np.arange(len(columns.kind))))


def build_encoded_columns(cells: EncodedCells, with_covariance: bool = False) -> EncodedColumns:
    """Derive the bitsets and feature layout of `cells`.

    The covariance is computed if `with_covariance` is set or `cells` has numeric features.
    """
    column_count, row_count = cells.codes.shape
    bitset_counts = np.where(cells.cardinality <= _MAX_BITSET_CARDINALITY, cells.cardinality, 0)
    first_bitset = np.where(bitset_counts > 0, np.cumsum(bitset_counts) - bitset_counts, -1)
    bits = allocate_aligned_words(int(bitset_counts.sum()), LANE_COUNT * -(-row_count // (64 * LANE_COUNT)))
    for codes, first, bitset_count in zip(cells.codes, first_bitset.tolist(), bitset_counts.tolist(), strict=True):
        packed = np.packbits(codes == np.arange(bitset_count, dtype=np.uint8)[:, None], axis=1)
        bits.view(np.uint8)[first : first + bitset_count, : packed.shape[1]] = packed
    feature_counts = np.where(cells.kind == NOMINAL, np.maximum(cells.cardinality - 1, 1), 1)
    if feature_counts.sum() > _MAX_TOTAL_FEATURES:
        feature_counts = np.minimum(feature_counts, _MAX_TOTAL_FEATURES // column_count)
    columns = EncodedColumns(
        **cells._asdict(),
        has_missing=cells.codes.max(axis=1, initial=0) == MISSING_CODE,
        bits=bits,
        first_bitset=first_bitset,
        feature_count=feature_counts,
        first_feature=np.cumsum(feature_counts) - feature_counts,
        covariance=np.empty((0, 0)),
    )
    if not (with_covariance or cells.has_numeric_features):
        return columns
    total_feature_count = int(feature_counts.sum())
    scratch = allocate_scratch(columns, total_feature_count)
    complete_columns = columns._replace(has_missing=np.zeros(column_count, bool))
    compute_unstratified_covariance(complete_columns, np.arange(column_count), scratch)
    lower = np.tril(scratch.matrix[:total_feature_count, :total_feature_count])
    return columns._replace(covariance=lower + np.tril(lower, -1).T)

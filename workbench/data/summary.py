"""Summary statistics of a column, for display."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.variables import is_numeric_column

_MAX_BIN_COUNT = 16


@dataclass(frozen=True)
class ColumnSummary:
    histogram: list[int]
    values: str
    missing_count: int


def summarize_column(column: pd.Series) -> ColumnSummary:
    observed = column.dropna()
    missing_count = len(column) - len(observed)
    if observed.empty:
        return ColumnSummary([], "", missing_count)
    if is_numeric_column(column):
        low, high = observed.min(), observed.max()
        bin_count = int(high - low + 1) if high - low < _MAX_BIN_COUNT and not (observed % 1).any() else _MAX_BIN_COUNT
        return ColumnSummary(np.histogram(observed, bin_count)[0].tolist(), f"{low:,.7g} to {high:,.7g}", missing_count)
    states = column.cat.categories
    histogram = np.bincount(observed.array.codes, minlength=len(states))[:_MAX_BIN_COUNT].tolist()
    suffix = f" and {len(states) - 5:,} more" if len(states) > 5 else ""
    return ColumnSummary(histogram, (" < " if column.cat.ordered else ", ").join(states[:5]) + suffix, missing_count)

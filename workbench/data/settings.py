"""User settings for a table (column kinds, state orders, labels, row filters) and their application."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench.data.readers.categories import ColumnKind
from workbench.data.readers.cells import CellGrid
from workbench.data.readers.table import TableReadOptions, infer_column_types
from workbench.data.screening import build_exclusion_notices, find_exclusion_reasons
from workbench.data.timeseries.lags import LaggedTable, Timeline, lagged
from workbench.data.variables import is_numeric_column, is_ordered_column
from workbench.errors import InvalidDataError
from workbench.messages import Notice, format_names, quote_name


@dataclass(frozen=True)
class ColumnSettings:
    """The settings of one column that affect results.

    Parameters
    ----------
    kind : {"number", "ordered", "category"}, optional
        The kind of the column. Inferred by default.
    order : tuple of str, optional
        The states of a categorical column, lowest first. States that are not listed follow them.
    included : bool, optional
        True includes the column even if it looks like an identifier or a duplicate, and False excludes it.
        By default, screening decides.

    Examples
    --------
    >>> wb.ColumnSettings("ordered", order=("low", "high"))
    ColumnSettings(kind='ordered', order=('low', 'high'), included=None)
    """

    kind: ColumnKind | None = None
    order: tuple[str, ...] = ()
    included: bool | None = None


@dataclass(frozen=True)
class ColumnMetadata:
    """How a column is displayed. It does not affect results.

    Parameters
    ----------
    label : str, optional
        The text shown instead of the column's name.
    description : str, optional
        What the column measures.
    unit : str, optional
        The unit of measurement.

    Examples
    --------
    >>> wb.ColumnMetadata("Sleep per night", unit="hours")
    ColumnMetadata(label='Sleep per night', description='', unit='hours')
    """

    label: str = ""
    description: str = ""
    unit: str = ""


@dataclass(frozen=True)
class RowFilter:
    """A condition on one column that selects rows. A row with a missing value in that column is not selected.

    ``RowFilter()``, without arguments, selects every row.

    Parameters
    ----------
    states : tuple of str, optional
        For a categorical column, the states to select.
    low, high : float, optional
        For a numeric column, the inclusive bounds. Unbounded by default.

    Examples
    --------
    >>> wb.RowFilter(low=6, high=9)
    RowFilter(states=None, low=6, high=9)
    """

    states: tuple[str, ...] | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with the user's settings applied."""

    full_frame: pd.DataFrame  # all rows and columns
    filtered_frame: pd.DataFrame  # the selected rows, all columns
    frame: pd.DataFrame  # the selected rows and included columns
    exclusion_reasons: dict[str, str]  # for the automatically excluded columns
    notices: tuple[Notice, ...]
    series: LaggedTable | None = None  # for a time series; `frame` is then its lagged frame


def get_column_kind(column: pd.Series) -> ColumnKind:
    return "number" if is_numeric_column(column) else "ordered" if is_ordered_column(column) else "category"


def build_dataset(
    cells: CellGrid,
    read_options: TableReadOptions,
    columns: Mapping[str, ColumnSettings],
    filters: Mapping[str, RowFilter],
    timeline: Timeline | None = None,
) -> Dataset:
    """Type `cells` with `read_options`, then apply the `columns` settings, row `filters` and `timeline`."""
    kinds = {name: settings.kind for name, settings in columns.items() if settings.kind}
    table = infer_column_types(cells, read_options, kinds)
    full_frame = table.frame.copy(deep=False)
    for name, settings in columns.items():
        if settings.order and name in full_frame and not is_numeric_column(full_frame[name]):
            full_frame[name] = _reorder_states(full_frame[name], settings.order)
    filtered_frame, notices = _apply_row_filters(full_frame, filters)
    included_names = [name for name in filtered_frame if columns.get(name, ColumnSettings()).included is not False]
    forced_names = tuple(sorted(name for name, settings in columns.items() if settings.included))
    series = None
    if timeline:
        key_reasons = {timeline.time: "it gives the time", timeline.unit: "it tells the series apart"}
        names = [name for name in filtered_frame if name in included_names or name in key_reasons]
        series = lagged(filtered_frame[names], timeline, forced_names)
        reasons = series.exclusion_reasons | {name: reason for name, reason in key_reasons.items() if name}
        frame = series.frame.reset_index(drop=True)
        notices += series.notices
    else:
        reasons = find_exclusion_reasons(filtered_frame[included_names], forced_names) if len(filtered_frame) else {}
        frame = filtered_frame[[name for name in included_names if name not in reasons]]
        notices += build_exclusion_notices(reasons)
    return Dataset(full_frame, filtered_frame, frame, reasons, (*table.notices, *notices), series)


def _reorder_states(column: pd.Series, order: tuple[str, ...]) -> pd.Series:
    rank = {state: index for index, state in enumerate(order)}
    return column.cat.reorder_categories(sorted(column.cat.categories, key=lambda state: rank.get(state, len(rank))))


def _apply_row_filters(frame: pd.DataFrame, filters: Mapping[str, RowFilter]) -> tuple[pd.DataFrame, list[Notice]]:
    row_mask = np.ones(len(frame), dtype=bool)
    notices = []
    for name, row_filter in filters.items():
        if row_filter == RowFilter():
            continue
        if (column := frame.get(name)) is None:
            text = f"The row filter on {quote_name(name)} is off: the column is gone."
            notices.append(Notice(text, (name,), code="filter_column_missing"))
        elif is_numeric_column(column) != (row_filter.states is None):
            text = f"The row filter on {quote_name(name)} is off: the column changed kind."
            notices.append(Notice(text, (name,), code="filter_kind_changed"))
        elif row_filter.states is None:
            low = -np.inf if row_filter.low is None else row_filter.low
            high = np.inf if row_filter.high is None else row_filter.high
            row_mask &= column.between(low, high).to_numpy()
        else:
            row_mask &= column.isin(row_filter.states).to_numpy()
    if row_mask.all():
        return frame, notices
    text = f"The row filter keeps {row_mask.sum():,} of {len(frame):,} rows."
    notices.append(Notice(text, tuple(filters), code="rows_filtered"))
    frame = frame[row_mask].reset_index(drop=True)
    frame = frame.apply(lambda column: column if is_numeric_column(column) else column.cat.remove_unused_categories())
    return frame, notices


def read_data_dictionary(
    cells: CellGrid, current_metadata: Mapping[str, ColumnMetadata]
) -> tuple[dict[str, ColumnMetadata], list[Notice]]:
    """Return `current_metadata` entries updated from the data dictionary `cells`, and notices.

    The first column holds column names; the others are any of label, description and unit.
    """
    name_header, *other_headers = cells.grid.column_names
    fields = {header: header.lower().rstrip("s") for header in other_headers}
    fields = {header: field for header, field in fields.items() if field in ("label", "description", "unit")}
    if not fields:
        raise InvalidDataError(
            "The file needs the column names in its first column, and a column headed label, description or unit.",
            code="invalid_data_dictionary",
        )
    rows = {row[name_header]: row for row in cells.grid.to_pylist()}
    metadata = {
        name: replace(current_metadata[name], **{field: row[header] for header, field in fields.items() if row[header]})
        for name, row in rows.items()
        if name in current_metadata
    }
    if unknown := [name for name in rows if name not in current_metadata]:
        return metadata, [Notice(f"The table has no column {format_names(unknown)}; skipped.", code="unknown_column")]
    return metadata, []


def build_display_names(names: Iterable[str], metadata: Mapping[str, ColumnMetadata]) -> dict[str, str]:
    """Map each of `names` to its label in `metadata`, or to itself. A duplicate label gets the name appended."""
    labels = {name: metadata.get(name, ColumnMetadata()).label or name for name in names}
    texts = list(labels.values())
    return {
        name: text if text == name or texts.count(text) == 1 else f"{text} ({name})" for name, text in labels.items()
    }

"""Type inference: convert text cells to a table of numeric and categorical columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.dates import DateOrder, format_dates, parse_dates
from workbench.data.readers.categories import ColumnKind, build_categorical
from workbench.data.readers.cells import CellGrid, read_cells
from workbench.data.readers.column_profile import ColumnProfile, is_numeric_profile, profile_column
from workbench.data.readers.numbers import parse_numbers
from workbench.data.screening import build_exclusion_notices, find_exclusion_reasons
from workbench.data.variables import Table, check_file_size
from workbench.errors import ExecutionError, InvalidDataError, InvalidParameterError, WorkbenchError
from workbench.messages import Notice, format_names, pluralize, quote_name
from workbench.progress import track_progress


@dataclass(frozen=True)
class TableReadOptions:
    """How the cells of a project's table are parsed.

    Parameters
    ----------
    decimal : {".", ","}, optional
        The decimal mark. Inferred by default.
    blank_words : tuple of str, optional
        The texts that mean a missing value. By default, the common markers such as "NA" that occur in a
        numeric column.
    merge_case : bool, default True
        Whether to merge states that differ only in case, spacing or a trailing period.
    dates : {"auto", "day first", "month first"}, optional
        The order of ambiguous dates. By default, dates stay as written.
    encoding : str, optional
        The encoding of a text file. By default UTF-8, UTF-16 and Windows-1252 are tried.
    sheet : str, optional
        The sheet of an Excel workbook. Required if several visible sheets have content.

    Examples
    --------
    >>> wb.TableReadOptions(decimal=",", blank_words=("?",)).blank_words
    ('?',)
    """

    decimal: str | None = None
    blank_words: tuple[str, ...] | None = None
    merge_case: bool = True
    dates: DateOrder | None = None
    # These two record how the cells were extracted from the file.
    encoding: str | None = None
    sheet: str | None = None


def read_file_bytes(path: str | PathLike[str]) -> bytes:
    """Return the content of `path`, checking the size limit first."""
    try:
        check_file_size(Path(path).stat().st_size)
        return Path(path).read_bytes()
    except OSError as error:
        raise ExecutionError(
            f"Cannot read {quote_name(path)}: {error.strerror}. Check the path.", code="read_failed"
        ) from error


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    blank_words: list[str] | None = None,
    sheet: str | None = None,
    dates: DateOrder | None = "auto",
    merge_case: bool = True,
    kinds: Mapping[str, ColumnKind] | None = None,
) -> Table:
    """Read a CSV, TSV, Excel or Parquet file into numeric and categorical columns.

    The format, separator and header row are detected from the content.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    encoding : str, optional
        The encoding of a text file. By default UTF-8, UTF-16 and Windows-1252 are tried.
    decimal : {".", ","}, optional
        The decimal mark. Inferred by default.
    blank_words : list of str, optional
        The texts that mean a missing value. By default, the common markers such as "NA" that occur in a
        numeric column of the file.
    sheet : str, optional
        The sheet of an Excel workbook. Required if several visible sheets have content.
    dates : {"auto", "day first", "month first"} or None, default "auto"
        The order of ambiguous dates. Dates become states of the form "2024-03-31"; None leaves them as
        written.
    merge_case : bool, default True
        Whether to merge states that differ only in case, spacing or a trailing period.
    kinds : mapping of str to {"number", "ordered", "category"}, optional
        The kinds of columns, overriding type inference.

    Returns
    -------
    Table
        `frame` has every column. `notices` lists what was changed, and the columns that learning will
        exclude.

    Raises
    ------
    InvalidParameterError
        If `decimal`, `dates`, `sheet` or `kinds` is invalid.
    FileFormatError
        If the file cannot be parsed.
    InvalidDataError
        If the table has one column, no header or an ambiguous decimal mark.
    InsufficientDataError
        If the table has no rows.
    LimitExceededError
        If the file size, row count or column count exceeds its limit.
    ExecutionError
        If the file cannot be opened.

    Examples
    --------
    >>> frame.to_csv("tutoring.csv", index=False)
    >>> table = wb.read_table("tutoring.csv", kinds={"Days absent": "ordered"})
    >>> table.frame.shape
    (4000, 13)
    >>> table.frame["Earlier grades"].dtype.name
    'category'
    """
    missing_markers = None if blank_words is None else tuple(blank_words)
    cells = read_cells(read_file_bytes(path), encoding, sheet)
    for name, kind in (kinds or {}).items():
        if name not in cells.grid.column_names:
            message = f"The table has no column {quote_name(name)} to set the kind of. Check the spelling."
            raise InvalidParameterError(message, code="unknown_column")
        if kind not in get_args(ColumnKind):
            message = f"kinds[{name!r}] cannot be {kind!r}. Choose from {format_names(get_args(ColumnKind))}."
            raise InvalidParameterError(message, code="unknown_column_kind")
    table = infer_column_types(cells, TableReadOptions(decimal, missing_markers, merge_case, dates), kinds)
    return Table(table.frame, table.notices + build_exclusion_notices(find_exclusion_reasons(table.frame)))


def infer_column_types(
    cells: CellGrid, read_options: TableReadOptions, kinds: Mapping[str, ColumnKind] | None = None
) -> Table:
    """Convert `cells` to typed columns with `read_options`. `kinds` overrides the inferred kinds."""
    decimal, date_order, merge_case = read_options.decimal, read_options.dates, read_options.merge_case
    if decimal not in (None, ".", ","):
        message = f"decimal must be “.” or “,”, not {quote_name(decimal)}."
        raise InvalidParameterError(message, code="invalid_decimal_mark")
    if date_order not in (None, *get_args(DateOrder)):
        message = f"dates must be one of {format_names(get_args(DateOrder))}, not {quote_name(date_order)}."
        raise InvalidParameterError(message, code="invalid_date_order")
    names, markers = track_progress(cells.grid.column_names, "Looking at each column"), read_options.blank_words
    columns = [profile_column(name, cells.grid[name].combine_chunks(), markers or ()) for name in names]
    numeric_columns = [column for column in columns if is_numeric_profile(column)]
    _check_header_present(columns, numeric_columns)
    decimal = decimal or _infer_decimal_mark(numeric_columns, cells.separator)
    missing_markers, notices = _resolve_missing_markers(columns, numeric_columns, markers)
    typed_columns: dict[str, np.ndarray | pd.Categorical] = {}
    for column in track_progress(columns, "Reading each column’s values"):
        missing = column.empty_mask | np.asarray(pc.is_in(column.texts, pa.array(missing_markers, pa.string())))
        kind = (kinds or {}).get(column.name)
        if kind == "number" or (kind is None and column in numeric_columns and not column.is_ordered):
            typed_columns[column.name] = _convert_to_numbers(column, missing, decimal, notices)
        elif date_order and (dates := _convert_to_dates(column, missing, date_order, notices)) is not None:
            typed_columns[column.name] = dates.as_ordered() if kind == "ordered" else dates
        else:
            values = _get_numeric_values(column, decimal) if column in numeric_columns else None
            typed_columns[column.name] = build_categorical(column, missing, values, kind, merge_case, notices)
    if decimal == ",":
        notices.append(Notice("Numbers are read with a decimal comma: 1,5 is one and a half.", code="decimal_comma"))
    return Table(pd.DataFrame(typed_columns, copy=False), (*cells.notices, *notices))


def _check_header_present(columns: list[ColumnProfile], numeric_columns: list[ColumnProfile]) -> None:
    """Raise if the names of `columns` look like a row of data."""
    values = parse_numbers(pa.array([column.name.partition(" (")[0] for column in numeric_columns], pa.string()), ".")
    is_numbered = len(values) == len(columns) > 2 and not (values % 1).any() and (np.diff(values) > 0).all()
    text_columns = (column for column in columns if column not in numeric_columns)
    name_indices = (pc.index(column.texts, column.name).as_py() for column in text_columns)
    resembles_data = not np.isnan(values).any() and all(index >= 0 for index in name_indices)
    if numeric_columns and resembles_data and not is_numbered and values.tolist() != [0, 1]:
        raise InvalidDataError(
            f"The first line ({format_names((column.name for column in columns), 4)}) looks like data, not like column "
            "names. Add a line of names at the top.",
            code="missing_header",
        )


def _infer_decimal_mark(numeric_columns: list[ColumnProfile], separator: str) -> str:
    """Return the decimal mark that alone parses more values of `numeric_columns`; raise if it is ambiguous."""
    numbers = [column.numbers for column in numeric_columns]
    exclusive_counts = {
        mark: sum(int((~np.isnan(values[mark]) & np.isnan(values[other_mark])).sum()) for values in numbers)
        for mark, other_mark in (".,", ",.")
    }
    if any(exclusive_counts.values()) or separator == ",":
        return max(exclusive_counts, key=exclusive_counts.__getitem__)
    for column in numeric_columns:
        if (ambiguous_mask := column.numeric_mask & (column.numbers["."] != column.numbers[","])).any():
            raise InvalidDataError(
                f"In {quote_name(column.name)}, {column.select_texts(ambiguous_mask)[0]} could have a decimal mark or "
                "a thousands separator, and no other number in the file settles it. "
                "Say which decimal mark the file uses.",
                code="ambiguous_decimal_mark",
            )
    return "."


def _resolve_missing_markers(
    columns: list[ColumnProfile], numeric_columns: list[ColumnProfile], given_markers: tuple[str, ...] | None
) -> tuple[list[str], list[Notice]]:
    """Return the missing-value markers and notices. A marker in a numeric column applies to every column."""
    candidates = {column.name: column.select_texts(column.marker_mask) for column in columns}
    detected_markers = sorted({marker for column in numeric_columns for marker in candidates[column.name]})
    markers = detected_markers if given_markers is None else list(given_markers)
    notices = []
    if affected_names := tuple(name for name, texts in candidates.items() if set(texts) & set(markers)):
        text = f"Cells that say {format_names(markers)} count as blank, in {format_names(affected_names)}."
        advice = "If that is a real value, remove it from the blank words."
        notices.append(Notice(f"{text} {advice}", affected_names, code="missing_markers_applied"))
    for name, texts in candidates.items() if given_markers is None else ():
        if retained_markers := [marker for marker in texts if marker not in markers]:
            text = f"{quote_name(name)} has {format_names(retained_markers)}, kept as a value."
            advice = "If it means “not known”, add it to the blank words."
            notices.append(Notice(f"{text} {advice}", (name,), code="missing_marker_retained"))
    return markers, notices


def _get_numeric_values(column: ColumnProfile, decimal: str) -> np.ndarray:
    """Return the distinct values of `column` parsed with `decimal`, falling back to the other mark."""
    primary, fallback = column.numbers[decimal], column.numbers["," if decimal == "." else "."]
    # A column from another source may use the other decimal mark throughout.
    if np.isnan(fallback).sum() < np.isnan(primary).sum():
        primary, fallback = fallback, primary
    return np.where(np.isnan(primary), fallback, primary)


def _convert_to_numbers(column: ColumnProfile, missing: np.ndarray, decimal: str, notices: list[Notice]) -> np.ndarray:
    values = np.where(missing, np.nan, _get_numeric_values(column, decimal))
    if (unparsed_mask := np.isnan(values) & ~missing).any():
        count_text = pluralize(int(column.counts[unparsed_mask].sum()), "cell")
        examples = format_names(column.select_texts(unparsed_mask), 4)
        text = f"{quote_name(column.name)} is read as numbers; {count_text} with {examples} left blank."
        notices.append(Notice(f"{text} Make it a category to keep them.", (column.name,), code="non_numeric_values"))
    return values[column.codes]


def _convert_to_dates(
    column: ColumnProfile, missing: np.ndarray, order: DateOrder, notices: list[Notice]
) -> pd.Categorical | None:
    texts = pd.Series(column.texts, dtype="str", name=column.name)
    try:
        dates = parse_dates(texts.mask(missing), order)
    except WorkbenchError as error:
        notices.append(Notice(f"{error} Until then they stay as written.", (column.name,), code="ambiguous_date_order"))
        return None
    if dates is None:
        return None
    codes, distinct = pd.factorize(dates, sort=True)
    states = pd.Index(format_dates(distinct.to_series()), dtype="str")
    changed_indices = np.flatnonzero(~missing & (states[codes] != texts.array))
    if len(changed_indices):
        index = changed_indices[0]
        text = f"{quote_name(column.name)} holds dates: {texts[index]} is read as {states[codes[index]]}."
        notices.append(Notice(text, (column.name,), code="dates_parsed"))
    return pd.Categorical.from_codes(codes[column.codes], states)

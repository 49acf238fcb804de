"""Coerce any DataFrame to variables: float columns, and categorical columns with string states."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api import types

from workbench import limits
from workbench.errors import InvalidDataError, InvalidParameterError, LimitExceededError
from workbench.messages import Notice, format_names, pluralize, quote_name


@dataclass(frozen=True, eq=False)
class Table:
    """A typed table, as `read_table` returns it.

    Attributes
    ----------
    frame : pandas.DataFrame
        Float columns and categorical columns with string states. Missing values are NaN.
    notices : tuple of Notice
        What was changed or needs attention.
    """

    frame: pd.DataFrame
    notices: tuple[Notice, ...] = ()

    @cached_property
    def columns_by_name(self) -> dict[str, pd.Series]:
        """The columns of `frame`; cached, because extracting a short column costs as much as screening it."""
        return dict(self.frame.items())


type ColumnsByName = pd.DataFrame | dict[str, pd.Series]


def is_numeric_column(column: pd.Series) -> bool:
    return not isinstance(column.dtype, pd.CategoricalDtype)


def is_ordered_column(column: pd.Series) -> bool:
    """Return whether `column` is numeric or ordinal."""
    return is_numeric_column(column) or bool(column.dtype.ordered)


def format_state(value: object) -> str:
    """Return `value` as a state name. 1 and 1.0 both give "1", since a missing value makes integers floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 1e15:
        return str(int(value))
    return str(value)


def normalize_name(name: str) -> str:
    """Return `name` casefolded, without spaces and punctuation. Symbols stay: "age<30" is not "age>30"."""
    chars = unicodedata.normalize("NFKC", name).casefold()
    return "".join(char for char in chars if unicodedata.category(char)[0] not in "PZC") or name


def get_natural_sort_key(text: str) -> tuple[float, list[str | int], str]:
    """Return a sort key for `text` that orders numbers by value, and "item 2" before "item 10"."""
    value = float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf
    parts = re.split(r"(\d{1,18})", text.casefold())
    return value, [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def check_file_size(byte_count: int, qualifier: str = "") -> None:
    if byte_count > limits.MAX_FILE_BYTES:
        raise LimitExceededError(
            f"The file is larger than {limits.MAX_FILE_BYTES // 2**20} MB{qualifier}, which is the limit. "
            "Remove columns, or use a random sample of the rows.",
            code="file_too_large",
        )


def check_uncompressed_size(row_count: int, column_count: int, cell_bytes: int = 1) -> None:
    """Check the limits for a compressed table, in which a few bytes can encode any number of cells."""
    check_table_shape(row_count, column_count)
    qualifier = f" once its {row_count:,} rows and {column_count:,} columns are written out"
    check_file_size(row_count * column_count * cell_bytes, qualifier)


def check_table_shape(row_count: int, column_count: int) -> None:
    if column_count > limits.MAX_COLUMN_COUNT:
        problem = f"The table has {column_count:,} columns; the limit is {limits.MAX_COLUMN_COUNT}."
        raise LimitExceededError(f"{problem} Remove some columns first.", code="too_many_columns")
    if row_count > limits.MAX_ROW_COUNT:
        raise LimitExceededError(
            f"The table has more than {limits.MAX_ROW_COUNT:,} rows, which is the limit. Use a random sample of them.",
            code="too_many_rows",
        )


def coerce_variables(frame: pd.DataFrame) -> Table:
    """Convert each column of `frame` to float64 or a categorical of strings, with string names.

    Missing and infinite values become NaN.
    """
    if not isinstance(frame, pd.DataFrame):
        message = f"Expected a pandas DataFrame, not {type(frame).__name__}. After read_table, pass its .frame."
        raise InvalidParameterError(message, code="not_a_dataframe")
    check_table_shape(*frame.shape)
    names = [str(name) for name in frame.columns]
    if duplicate_names := [name for name, count in Counter(names).items() if count > 1]:
        message = f"More than one column is named {format_names(duplicate_names)}. Give each its own name."
        raise InvalidDataError(message, code="duplicate_column")
    is_typed = names == frame.columns.tolist() and all(map(_is_variable_dtype, frame.dtypes))
    if is_typed and not np.isinf(frame.select_dtypes(float).to_numpy()).any():
        return Table(frame.reset_index(drop=True))
    columns: dict[str, np.ndarray | pd.Categorical] = {}
    notices = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        column = column.infer_objects() if column.dtype == object else column
        if types.is_any_real_numeric_dtype(column.dtype):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if (infinite_mask := np.isinf(values)).any():
                values = np.where(infinite_mask, np.nan, values)
                text = f"{quote_name(name)}: {pluralize(int(infinite_mask.sum()), 'infinite value')} taken as blank."
                notices.append(Notice(text, (name,), code="infinite_values"))
            columns[name] = values
        else:
            columns[name] = _coerce_categorical(column)
    return Table(pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False), tuple(notices))


def _is_variable_dtype(dtype: object) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return all(isinstance(state, str) and state.strip() for state in dtype.categories.tolist())
    return dtype == np.float64


def _coerce_categorical(column: pd.Series) -> pd.Categorical:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_categorical:
        codes, values = column.array.codes, column.array.categories
    else:
        codes, values = pd.factorize(column.map(format_state, na_action="ignore") if column.dtype == object else column)
    texts = [format_state(value) for value in values.tolist()]
    states = [text for text in dict.fromkeys(texts) if text.strip()]
    if not is_categorical and len(states) <= limits.MAX_STATE_COUNT:
        states.sort(key=get_natural_sort_key)
    state_indices = {state: index for index, state in enumerate(states)}
    code_map = np.array([*(state_indices.get(text, -1) for text in texts), -1], dtype=np.int32)
    ordered = is_categorical and column.array.ordered
    return pd.Categorical.from_codes(code_map[codes], pd.Index(states, dtype="str"), ordered=ordered)


def format_cells(column: pd.Series) -> np.ndarray:
    """Return each value of `column` as a string, "" if missing. The number 7 gives "7", which is not "007"."""
    codes, values = pd.factorize(column)
    return np.array([*(format_state(value).strip() for value in values.tolist()), ""], object)[codes]

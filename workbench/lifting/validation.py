"""Validation of the columns and rows of the link, probe and pair tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.variables import check_table_shape, format_cells
from workbench.errors import InvalidDataError, InvalidParameterError
from workbench.messages import format_names, pluralize, quote_name

ENDPOINT_COLUMNS = ("source", "target")
_OUTCOME_CODES = {
    **dict.fromkeys(("1", "1.0", "1,0", "yes", "y", "true", "t"), 1),
    **dict.fromkeys(("0", "0.0", "0,0", "no", "n", "false", "f"), 0),
}
_MAX_REPORTED_PROBLEM_COUNT = 8


@dataclass(frozen=True, order=True)
class RowProblem:
    """A defect in one input row. `row` is 1-based and excludes the header."""

    table: str
    row: int
    text: str


def require_table_columns(frame: pd.DataFrame, table: str, columns: Sequence[str]) -> None:
    """Raise unless `frame` is a DataFrame within the size limits that has each of `columns` exactly once."""
    if not isinstance(frame, pd.DataFrame):
        raise InvalidParameterError(
            f"`{table}` must be a pandas DataFrame with the columns {format_names(columns)}; "
            f"got {type(frame).__name__}.",
            code="invalid_type",
        )
    check_table_shape(*frame.shape)
    if invalid_columns := [name for name in columns if list(frame.columns).count(name) != 1]:
        raise InvalidDataError(
            f"The {table} need one column each named {format_names(invalid_columns)}, "
            f"and have {format_names(frame.columns) or 'none'}. Rename the columns.",
            code="missing_column",
        )


def parse_outcomes(column: pd.Series) -> tuple[np.ndarray, list[RowProblem]]:
    """Return `column` as 1 (yes), 0 (no) or -1 (invalid), and a problem for each invalid row."""
    strings = format_cells(column)
    values = np.array([_OUTCOME_CODES.get(string.lower(), -1) for string in strings], np.int64)
    problems = []
    for row in np.flatnonzero(values < 0).tolist():
        reason = f"{quote_name(strings[row])} is not yes or no" if strings[row] else "is blank"
        problems.append(RowProblem("probes", row + 1, f"the outcome {reason}"))
    return values, problems


def raise_row_problems(problems: Iterable[RowProblem]) -> None:
    """Raise an error that lists the first of `problems`, if there are any."""
    if not (problems := sorted(problems)):
        return
    messages = [f"{p.table}, row {p.row}: {p.text}" for p in problems[:_MAX_REPORTED_PROBLEM_COUNT]]
    if omitted_count := len(problems) - len(messages):
        messages.append(f"and {omitted_count:,} more")
    row_count_text = pluralize(len({(problem.table, problem.row) for problem in problems}), "row")
    raise InvalidDataError(
        f"{row_count_text} cannot be used (counting from 1): {'; '.join(messages)}. Mend or remove them. "
        "A node that has no links must be listed in the table of nodes.",
        code="invalid_rows",
    )

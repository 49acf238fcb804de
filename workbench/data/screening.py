"""Find the columns to exclude from a causal graph: constants, identifiers, dates, free text and duplicates."""

import re
from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from workbench import limits
from workbench.data.dates import DATE_PATTERN
from workbench.data.variables import ColumnsByName, Table, coerce_variables, is_numeric_column
from workbench.messages import Notice, quote_name

# The names that pandas, R and this reader give to an unnamed saved index.
_SAVED_INDEX_PATTERN = re.compile(r"Column 1|Unnamed: 0(\.\d)?|__index_level_0__|index|level_0|\.\.\.1")
_MIN_ROWS_FOR_DUPLICATE_CHECK = 30  # with fewer, unrelated columns match by chance
_PREFIX_ROW_COUNT = 500


def screen_variables(frame: pd.DataFrame, keep: Collection[str] = ()) -> Table:
    """Return `coerce_variables(frame)` without the excluded columns, and with a notice for each.

    Columns in `keep` are exempt from the heuristic checks.
    """
    table = coerce_variables(frame)
    if not (reasons := find_exclusion_reasons(table.columns_by_name, keep)):
        return table
    return Table(table.frame.drop(columns=list(reasons)), table.notices + build_exclusion_notices(reasons))


def build_exclusion_notices(reasons: dict[str, str]) -> tuple[Notice, ...]:
    return tuple(
        Notice(f"{quote_name(name)} is set aside: {reason}.", (name,), code="column_excluded")
        for name, reason in reasons.items()
    )


def find_exclusion_reasons(frame: ColumnsByName, keep: Collection[str] = ()) -> dict[str, str]:
    """Return the reason for each column of `frame` that is unusable as a variable.

    `frame` comes from `coerce_variables`. Columns in `keep` are exempt from the heuristic checks.
    """
    reasons, columns = {}, dict(frame.items())
    for name, column in columns.items():
        screen_column = _screen_numeric_column if is_numeric_column(column) else _screen_categorical_column
        if reason := screen_column(column, name in keep):
            reasons[name] = reason
    remaining_names = sorted((name for name in frame if name not in reasons), key=lambda name: (name not in keep, name))
    for duplicate, original in _find_duplicate_columns(columns, remaining_names).items():
        if duplicate not in keep:
            reasons[duplicate] = f"it is a copy of {quote_name(original)}, apart from units or names"
    return reasons


def _screen_numeric_column(column: pd.Series, is_forced: bool) -> str | None:
    """Return the reason to exclude the numeric `column`, or None."""
    values = column.to_numpy()
    values = values[~np.isnan(values)]
    if not len(values):
        return "every cell is blank"
    low, high = values.min(), values.max()
    if low == high:
        return "it has the same value in every row"
    if is_forced:
        return None
    span = high - low + 1
    is_saved_index = _SAVED_INDEX_PATTERN.fullmatch(str(column.name)) and column.is_unique
    if not (is_saved_index or 0.4 * len(values) <= span <= len(values)) or (values % 1).any():
        return None
    # A row counter takes every integer in its range; a measurement with so wide a range would leave gaps.
    if is_saved_index or (span >= (20 if span == len(values) else 100) and len(pd.unique(values)) == span):
        return "it counts the rows, like an identifier"
    return None


def _screen_categorical_column(column: pd.Series, is_forced: bool) -> str | None:
    """Return the reason to exclude the categorical `column`, or None."""
    array = column.array
    counts = np.bincount(array.codes.astype(np.intp) + 1, minlength=len(array.categories) + 1)[1:]
    if 2 <= np.count_nonzero(counts) <= 5:  # too few to be dates, free text or an identifier
        return None
    states, observed_count = array.categories[counts > 0], counts.sum()
    if len(states) < 2:
        return "it has the same value in every row" if observed_count else "every cell is blank"
    if is_forced and len(states) <= limits.MAX_STATE_COUNT:
        return None
    sample_states = states[: limits.MAX_STATE_COUNT].tolist()
    if len(states) > 12 and all(re.fullmatch(DATE_PATTERN, state) for state in sample_states):
        return "it holds dates"
    has_long_values = np.mean([len(state.split()) for state in sample_states]) >= 4
    if has_long_values and len(states) > 5 and (observed_count < len(column) / 2 or len(states) > observed_count / 5):
        return "it holds free text"
    if len(states) > observed_count / 2 and len(states) >= 10:
        return "most of its values occur only once or twice, like an identifier"
    if len(states) > limits.MAX_STATE_COUNT:
        return f"it has {len(states):,} different values, and the limit is {limits.MAX_STATE_COUNT}"
    return None


def _find_duplicate_columns(columns: dict[str, pd.Series], names: list[str]) -> dict[str, str]:
    """Map each of `names` whose column duplicates that of an earlier one to the earlier name."""
    if not names or (row_count := len(columns[names[0]])) < _MIN_ROWS_FOR_DUPLICATE_CHECK:
        return {}
    groups = [names]
    prefix_key, full_key = (partial(_compute_rank_signature, row_count=size) for size in (_PREFIX_ROW_COUNT, row_count))
    for compute_key in (_compute_run_signature, prefix_key, full_key):  # cheapest first
        buckets: dict[tuple[int, bytes], list[str]] = {}
        for group_index, group in enumerate(groups):
            for name in group:
                buckets.setdefault((group_index, compute_key(columns[name])), []).append(name)
        groups = [group for group in buckets.values() if len(group) > 1]
    return {duplicate: original for original, *duplicates in groups for duplicate in duplicates}


def _compute_run_signature(column: pd.Series) -> bytes:
    """Return which of the first values of `column` equal their predecessor, as bytes.

    If none does, as in a continuous column, return which rise or which fall, whichever sorts first.
    """
    is_numeric = is_numeric_column(column)
    values = column.to_numpy() if is_numeric else column.array.codes
    previous, current = values[:_PREFIX_ROW_COUNT][:-1], values[1:_PREFIX_ROW_COUNT]
    is_repeated = (previous == current) | ((previous != previous) & (current != current))
    if is_repeated.any() or not is_numeric:
        return is_repeated.tobytes()
    return min((previous < current).tobytes(), (previous > current).tobytes())


def _compute_rank_signature(column: pd.Series, row_count: int) -> bytes:
    """Encode the first `row_count` values of `column`, invariant to relabeling and monotonic transforms."""
    if not is_numeric_column(column):
        codes = column.array.codes[:row_count]
        return np.where(codes < 0, -1, pd.factorize(codes)[0]).tobytes()
    values = column.to_numpy()[:row_count]
    ranks, distinct = pd.factorize(values, sort=True)
    return min(ranks.tobytes(), np.where(ranks < 0, -1, len(distinct) - 1 - ranks).tobytes())

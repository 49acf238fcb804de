"""Heuristics that detect the time column of a table and the unit column of a panel."""

import re

import numpy as np
import pandas as pd

from workbench.data.timeseries.times import compute_steps, parse_time_column
from workbench.errors import WorkbenchError

_TIME_WORDS = "time timestamp date datetime day week month quarter year yr hour minute period wave step t"
_MAX_SAMPLE_SIZE = 20_000
_MIN_STEP_COUNT = 4
_MIN_ROWS_FOR_AUTOCORRELATION = 50
AUTOCORRELATION_MESSAGE = "Each row is much like the one before it, as rows in order of time are."


def detect_time_and_unit(frame: pd.DataFrame) -> tuple[str | None, str | None] | None:
    """Return the likely (time, unit) columns of `frame`, or None. A time of None means the row order."""
    frame = frame.head(_MAX_SAMPLE_SIZE).rename(columns=str)
    candidates = []
    for index, (name, column) in enumerate(frame.items()):
        if (time_values := _parse_time_candidate(name, column)) is not None:
            candidates.append((-len(np.unique(time_values)), index, name, time_values))
    for _, _, name, time_values in sorted(candidates, key=lambda candidate: candidate[:2]):
        if _is_regularly_spaced(time_values, np.zeros(len(time_values), np.int64)):
            return name, None
        distinct_counts = frame.drop(columns=name).nunique().sort_values(kind="stable")
        max_rows_per_time = np.unique(time_values, return_counts=True)[1].max()
        for unit in distinct_counts.index[distinct_counts.between(max_rows_per_time, len(frame) / _MIN_STEP_COUNT)]:
            if _is_regularly_spaced(time_values, pd.factorize(frame[unit])[0]):
                return name, unit
    return (None, None) if _is_in_time_order(frame) else None


def _is_in_time_order(frame: pd.DataFrame) -> bool:
    """Return whether `frame` is autocorrelated and all numeric; sorting by a category also autocorrelates."""
    if frame.select_dtypes("number").shape != frame.shape:
        return False
    frame = frame.loc[:, frame.nunique() > 1]
    is_sorted_by_group = any(column.is_monotonic_increasing and not column.is_unique for _, column in frame.items())
    return not is_sorted_by_group and is_autocorrelated(frame.fillna(frame.mean()).to_numpy(float).T)


def is_autocorrelated(values: np.ndarray) -> bool:
    """Return whether most columns of `values` ([column, row], no NaN) have lag-1 autocorrelation above 0.5."""
    if len(values) < 2 or values.shape[1] < _MIN_ROWS_FOR_AUTOCORRELATION:
        return False
    values = values[:, :_MAX_SAMPLE_SIZE]
    return bool((np.diff(values).var(axis=1) < values.var(axis=1)).mean() > 0.5)


def _parse_time_candidate(name: str, column: pd.Series) -> np.ndarray | None:
    """Return `column` as numeric times if its `name` or values suggest a time column, else None."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    has_time_name = not set(_TIME_WORDS.split()).isdisjoint(words)
    observed = column.dropna()
    if observed.nunique() < _MIN_STEP_COUNT:
        return None
    if pd.api.types.is_any_real_numeric_dtype(observed):
        is_likely = has_time_name or (observed.between(1800, 2100).all() and not (observed % 1).any())
    else:
        is_likely = has_time_name or bool(re.search(r"\d.*\d[-/. ]|(19|20)\d\d|\d[-/.]\d", str(observed.iloc[0])))
    try:
        return parse_time_column(column) if is_likely else None
    except WorkbenchError:
        return None


def _is_regularly_spaced(time_values: np.ndarray, units: np.ndarray) -> bool:
    """Return whether `time_values` are unique within `units`, and most are one step after their predecessor."""
    valid_indices = np.flatnonzero(~np.isnan(time_values) & (units >= 0))
    order = valid_indices[np.lexsort([time_values[valid_indices], units[valid_indices]])]
    time_values, units = time_values[order], units[order]
    if not len(order) or ((np.diff(time_values) == 0) & (np.diff(units) == 0)).any():
        return False
    return bool(compute_steps(time_values, units)[1].mean() >= 0.7)

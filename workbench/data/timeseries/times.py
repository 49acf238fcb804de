"""Convert a time column to integer steps, and detect gaps."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from workbench.data.dates import parse_dates
from workbench.errors import InvalidDataError
from workbench.messages import quote_name

_STEP_TOLERANCE = 0.2  # relative; allows for months of unequal length
_YEAR = r"(?:fy ?)?(?P<year>[12]\d{3})"
# (label pattern, periods per year)
_PERIOD_PATTERNS = (
    (rf"{_YEAR}[-_/: ]*q(?P<part>[1-4])", 4),
    (rf"q(?P<part>[1-4])[-_/ ]*{_YEAR}", 4),
    (rf"{_YEAR}[-_/ ]*[hs](?P<part>[12])", 2),
    (rf"[hs](?P<part>[12])[-_/ ]*{_YEAR}", 2),
    (rf"{_YEAR}(?:[-_ ]?m|[-/])(?P<part>0?[1-9]|1[0-2])", 12),
    (rf"(?P<part>0?[1-9]|1[0-2])[-/]{_YEAR}", 12),
)
_WEEK = rf"{_YEAR}[-_ ]*w(?P<part>0?[1-9]|[1-4]\d|5[0-3])"
_SPLIT_YEAR = r"([12]\d{3})[-/–](\d\d|\d{4})"
_NAMED_MONTH = r"([a-z]{3,9})\.?[-/ ](?:\d\d)?\d\d"
_NUMBERED_LABEL = r"(\D*?)(\d{1,9})(\D*)"


def parse_time_column(column: pd.Series) -> np.ndarray:
    """Return `column` as numbers that are linear in calendar time, with NaN for missing values."""
    codes, distinct = pd.factorize(column)
    values = pd.Series(distinct.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else distinct)
    time_values = _parse_time_values(values.infer_objects()) if len(values) else np.empty(0)
    if time_values is None and isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        time_values = np.asarray(distinct.codes, float)
    if time_values is None:
        raise InvalidDataError(
            f"{quote_name(column.name)} does not hold times throughout: it starts with {quote_name(values[0])}. "
            "Choose a column of dates, numbers or labels such as 2020Q1, all written alike.",
            code="invalid_time_column",
        )
    return np.append(np.where(np.isfinite(time_values), time_values, np.nan), np.nan)[codes]


def _parse_time_values(values: pd.Series) -> np.ndarray | None:
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.array.asi8.astype(float)
    if types.is_timedelta64_dtype(values):
        return values.dt.total_seconds().to_numpy()
    if types.is_datetime64_any_dtype(values):
        return _convert_dates(values)
    if types.is_any_real_numeric_dtype(values):
        return _convert_numeric_times(values.to_numpy(float))
    texts = values.astype("str").str.strip()
    nonempty_mask = (texts != "").to_numpy()
    labels = texts[nonempty_mask].rename(values.name).reset_index(drop=True)
    if labels.empty or (parsed := _parse_time_labels(labels)) is None:
        return None
    time_values = np.full(len(values), np.nan)
    time_values[nonempty_mask] = parsed
    return time_values


def _convert_numeric_times(numbers: np.ndarray) -> np.ndarray:
    """Interpret `numbers` such as 202012, 202052 and 20201231 as months, weeks and days; return others as is."""
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return numbers
    prefixes, suffixes = np.divmod(numbers, 100)
    if ((prefixes >= 1800) & (prefixes < 2200) & (suffixes >= 1) & (suffixes <= 53)).all() and np.ptp(prefixes):
        return prefixes * 12 + suffixes if suffixes.max() <= 12 else _convert_weeks(prefixes, suffixes)
    if ((prefixes >= 180_000) & (prefixes < 220_000)).all():
        dates = pd.to_datetime(pd.Series(numbers.astype(int)).astype("str"), format="%Y%m%d", errors="coerce")
        return _convert_dates(dates) if dates.notna().all() else numbers
    return numbers


def _convert_weeks(years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """Return consecutive week numbers. Calendars differ, so the years with a week 53 are taken from `weeks`."""
    long_years = np.unique(years[weeks == 53])
    return years * 52 + weeks + np.searchsorted(long_years, years)


def _parse_time_labels(texts: pd.Series) -> np.ndarray | None:
    def extract_groups(pattern: str) -> pd.DataFrame | None:
        if not re.fullmatch(pattern, texts[0], re.IGNORECASE):
            return None
        parts = texts.str.extract(f"^{pattern}$", flags=re.IGNORECASE)
        return parts if parts.notna().all(axis=None) else None

    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return _convert_numeric_times(numbers.to_numpy(float))
    if (parts := extract_groups(_SPLIT_YEAR)) is not None:
        first, second = parts.to_numpy(float).T
        if ((first + 1 - second) % 100 == 0).all():
            return first
    for pattern, periods_per_year in _PERIOD_PATTERNS:
        if (parts := extract_groups(pattern)) is not None:
            return parts["year"].to_numpy(float) * periods_per_year + parts["part"].to_numpy(float)
    if (parts := extract_groups(_WEEK)) is not None:
        return _convert_weeks(parts["year"].to_numpy(float), parts["part"].to_numpy(float))
    if (dates := parse_dates(texts if extract_groups(_NAMED_MONTH) is None else "1 " + texts)) is not None:
        return _convert_dates(dates)
    if (parts := extract_groups(_NUMBERED_LABEL)) is not None and len(parts[[0, 2]].drop_duplicates()) == 1:
        return parts[1].to_numpy(float)
    return None


def _convert_dates(dates: pd.Series) -> np.ndarray:
    """Return `dates` as days since the first. In daily data, weekdays that never occur are not counted."""
    days = dates.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    weekdays = np.isin(np.arange(7), dates.dt.day_of_week)
    intervals = np.diff(np.sort(days)).astype(int)
    if len(intervals) and intervals.min() == 1 and (intervals == 1).mean() >= 0.5 and weekdays.sum() >= 4:
        return np.busday_count(days.min(), days, weekmask=weekdays.tolist()).astype(float)
    return ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(float)


def compute_steps(time_values: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's step from 0, and whether it is one step after the previous row.

    The rows are sorted by `units` and then `time_values`, without duplicates. A step is the modal interval.
    """
    intervals, same_unit = np.diff(time_values, prepend=time_values[0]), np.diff(units, prepend=-1) == 0
    if not same_unit.any():
        return np.unique(time_values, return_inverse=True)[1], same_unit
    sorted_intervals = np.sort(intervals[same_unit])
    low, high = (
        np.searchsorted(sorted_intervals, sorted_intervals * (1 + side * _STEP_TOLERANCE / 2), "right")
        for side in (-1, 1)
    )
    modal_interval = sorted_intervals[(high - low).argmax()]
    is_consecutive = same_unit & (np.abs(intervals / modal_interval - 1) <= _STEP_TOLERANCE)
    step_length = intervals[is_consecutive].mean()
    # Accumulate row by row, so that uneven intervals cannot add up to a gap.
    increments = np.where(is_consecutive, 1, np.clip(np.rint(intervals / step_length), 2, 2**31)) * same_unit
    cumulative_steps, unit_starts = np.cumsum(increments), np.flatnonzero(~same_unit)
    offsets = np.rint((time_values[unit_starts] - time_values.min()) / step_length) - cumulative_steps[unit_starts]
    return (cumulative_steps + offsets[np.cumsum(~same_unit) - 1]).astype(np.int64), is_consecutive

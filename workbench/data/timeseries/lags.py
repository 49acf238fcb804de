"""Build the lagged table of a time series or panel, in which each row also holds the preceding steps."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from workbench import limits
from workbench.data.screening import build_exclusion_notices, find_exclusion_reasons
from workbench.data.timeseries.detrending import detrend_series
from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name, validate_variable_names
from workbench.data.timeseries.time_detection import AUTOCORRELATION_MESSAGE, detect_time_and_unit
from workbench.data.timeseries.times import compute_steps, parse_time_column
from workbench.data.timeseries.trend_model import TrendModel
from workbench.data.variables import coerce_variables, format_state, is_numeric_column
from workbench.errors import InsufficientDataError, InvalidDataError, InvalidParameterError, LimitExceededError
from workbench.messages import Notice, format_names, pluralize, quote_name

STEP_INDEX_NAME = "step"  # name of the index that holds each row's step
DETRENDED_MEANS_KEY = "detrended"  # key in DataFrame.attrs: the mean of each detrended variable
_MIN_STEPS_PER_FIXED_EFFECT = 3  # in addition to the lags; fewer confound a unit's level with its dynamics


@dataclass(frozen=True)
class Timeline:
    """The time structure of a table: its time column, panel unit and maximum lag.

    Parameters
    ----------
    time : str or None
        The time column. None treats the rows as consecutive steps in their given order.
    unit : str, optional
        For panel data, the column that identifies the series of each row.
    lags : int, default 1
        The maximum number of steps between a cause and its effect.
    detrend : bool, default True
        Whether to remove trend, seasonality and unit fixed effects from numeric columns.

    Raises
    ------
    InvalidParameterError
        If `lags` is not a positive integer, or `time` and `unit` are the same column.

    Examples
    --------
    >>> wb.Timeline("week", unit="shop", lags=2)
    Timeline(time='week', unit='shop', lags=2, detrend=True)
    """

    time: str | None
    unit: str | None = None
    lags: int = 1
    detrend: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.lags, Integral) or isinstance(self.lags, bool) or self.lags < 1:
            raise InvalidParameterError(
                f"{quote_name('lags')} cannot be {self.lags!r}. Give a whole number, 1 or more.", code="invalid_lags"
            )
        time, unit = (None if name is None else str(name) for name in (self.time, self.unit))
        if time is not None and time == unit:
            raise InvalidParameterError(
                f"{quote_name(time)} cannot be both the time and the unit. Choose two columns.", code="time_equals_unit"
            )
        self.__dict__.update(time=time, unit=unit, lags=int(self.lags))


@dataclass(frozen=True, eq=False)
class LaggedTable:
    """A time series with one column per variable and lag, sorted by unit and time.

    Attributes
    ----------
    timeline : Timeline
        The time structure that the table was built with.
    frame : pandas.DataFrame
        Lag 0 under the original names, followed by each lag. Indexed by step.
    variables : tuple of str
        The names of the variables, without lags.
    row_indices : numpy.ndarray
        For each row of `frame`, the position of its lag 0 values in the input table.
    units : numpy.ndarray
        For each row, its unit, numbered from 0.
    steps : numpy.ndarray
        For each row, the number of steps since the earliest time in the input table.
    trend_model : TrendModel or None
        The terms that were removed. None unless `timeline.detrend` is true.
    exclusion_reasons : dict of str to str
        The reason for each column that is not among `variables`.
    notices : tuple of Notice
        Which rows and columns were excluded or changed.
    """

    timeline: Timeline
    frame: pd.DataFrame
    variables: tuple[str, ...]
    row_indices: np.ndarray
    units: np.ndarray
    steps: np.ndarray
    trend_model: TrendModel | None
    exclusion_reasons: dict[str, str]
    notices: tuple[Notice, ...]

    @property
    def time_axis(self) -> TimeAxis:
        """Relates names to lags, those of the excluded columns too."""
        keys = filter(None, (self.timeline.time, self.timeline.unit))
        return TimeAxis(self.timeline.lags, frozenset((*self.variables, *self.exclusion_reasons, *keys)))


def lagged(frame: pd.DataFrame, timeline: Timeline, keep: Collection[str] = ()) -> LaggedTable:
    """Build a table with one column per variable and lag from a time series or panel.

    Rows are sorted by unit and time. Lags cross neither gaps nor units, so a row without `timeline.lags`
    consecutive steps before it appears only in the lagged columns of later rows.

    Parameters
    ----------
    frame : pandas.DataFrame
        One row per time, or per unit and time.
    timeline : Timeline
        The time column, the unit column, the number of lags and whether to detrend.
    keep : collection of str, optional
        Columns to include even if they look like identifiers or duplicates.

    Returns
    -------
    LaggedTable
        Its `frame` names the lagged columns like ``"sales (t-1)"``.

    Raises
    ------
    InvalidParameterError
        If `frame` is not a DataFrame, or does not have exactly one time or unit column of the given name.
    InvalidDataError
        If the times cannot be parsed or repeat within a unit, or a column has another's lagged name.
    InsufficientDataError
        If the series are too short for the lags.
    LimitExceededError
        If the result would have too many columns.

    Examples
    --------
    >>> sales = pd.DataFrame({"week": [1, 2, 3, 4], "sales": [2.5, 4.0, 3.5, 1.0]})
    >>> table = wb.lagged(sales, wb.Timeline("week", detrend=False))
    >>> table.frame.to_dict("list")
    {'sales': [4.0, 3.5, 1.0], 'sales (t-1)': [2.5, 4.0, 3.5]}
    """
    if not isinstance(frame, pd.DataFrame):
        coerce_variables(frame)  # raises the error for a non-DataFrame
    key_columns = [name for name in (timeline.time, timeline.unit) if name is not None]
    names = [str(name) for name in frame.columns]
    if invalid_keys := [name for name in key_columns if names.count(name) != 1]:
        message = f"The table needs exactly one column named {format_names(invalid_keys)}. Check the spelling."
        raise InvalidParameterError(message, code="unknown_column")
    frame = frame.set_axis(names, axis=1)
    table = coerce_variables(frame.drop(columns=key_columns))
    validate_variable_names(table.frame.columns)
    order, units, time_values, notices = _sort_rows(frame, timeline)
    steps, is_consecutive = compute_steps(time_values, units)
    history_lengths = np.arange(len(order)) - np.maximum.accumulate(np.where(is_consecutive, 0, np.arange(len(order))))
    rows = np.flatnonzero(history_lengths >= timeline.lags)
    _check_series_length(timeline, history_lengths, units)

    series = table.frame.take(order).reset_index(drop=True)
    # Monotonic numeric columns look like duplicates of each other until they are detrended.
    reasons = find_exclusion_reasons(series, {*keep, *(name for name in series if is_numeric_column(series[name]))})
    reasons |= _find_time_invariant_columns(series.drop(columns=list(reasons)), units)
    series = series.drop(columns=list(reasons))
    _check_column_count(series.shape[1], timeline.lags)
    trend_model, original_means = None, {}
    if timeline.detrend:
        observed = series
        series, trend_model, deterministic, trend_notices = detrend_series(series, steps, units, history_lengths)
        reasons |= dict.fromkeys(deterministic, "it only follows the time")
        notices += trend_notices
        original_means = {
            format_lagged_name(name, lag): float(observed[name].mean())
            for name in series
            if not series[name].equals(observed[name])
            for lag in range(2 * timeline.lags + 1)  # `double_lags` keeps these
        }
    reasons = find_exclusion_reasons(series, keep) | reasons
    variables = tuple(name for name in series if name not in reasons)
    lagged_columns = {
        format_lagged_name(name, lag): series[name].array.take(rows - lag)
        for lag in range(timeline.lags + 1)
        for name in variables
    }
    row_notices = _build_dropped_row_notices(timeline, history_lengths, units)
    notices = (*table.notices, *build_exclusion_notices(reasons), *row_notices, *notices)
    frame = pd.DataFrame(lagged_columns, index=pd.Index(steps[rows], name=STEP_INDEX_NAME))
    frame.attrs = {DETRENDED_MEANS_KEY: original_means} if original_means else {}
    return LaggedTable(timeline, frame, variables, order[rows], units[rows], steps[rows], trend_model, reasons, notices)


def _sort_rows(
    frame: pd.DataFrame, timeline: Timeline
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[Notice, ...]]:
    """Return the sorted indices of the rows that have a time and a unit, their units and times, and notices."""
    time, unit = timeline.time, timeline.unit
    units = np.zeros(len(frame), np.int64)
    if unit is not None:
        labels = coerce_variables(frame[[unit]]).frame[unit]
        units = pd.factorize(labels if is_numeric_column(labels) else labels.astype("str"), sort=True)[0]
    positions = pd.Series(units).groupby(units).cumcount().to_numpy(float) if time is None else None
    time_values = parse_time_column(frame[time]) if positions is None else positions
    valid_indices, notices = np.flatnonzero((units >= 0) & ~np.isnan(time_values)), []
    key_columns = tuple(name for name in (time, unit) if name is not None)
    if not len(valid_indices):
        raise InsufficientDataError(
            "No row has a time, so there is no series. Choose other columns, or add rows.", code="no_time_values"
        )
    if missing_count := len(frame) - len(valid_indices):
        key_text = " or ".join(map(quote_name, key_columns))
        text = f"Left out: {pluralize(missing_count, 'row')} where {key_text} is blank."
        notices.append(Notice(text, key_columns, code="missing_time_rows"))
    order = valid_indices[np.lexsort([time_values[valid_indices], units[valid_indices]])]
    same_unit = np.diff(units[order]) == 0
    if len(duplicate_indices := order[1:][same_unit & (np.diff(time_values[order]) == 0)]):
        raise InvalidDataError(_format_duplicate_times(frame.iloc[duplicate_indices], timeline), code="duplicate_time")
    if (same_unit & (np.diff(order) < 0)).any():
        notices.append(Notice(f"The rows were sorted by {quote_name(time)}.", key_columns, code="rows_sorted"))
    return order, np.unique(units[order], return_inverse=True)[1], time_values[order], tuple(notices)


def _format_duplicate_times(duplicates: pd.DataFrame, timeline: Timeline) -> str:
    def format_keys(name: str | None) -> str:
        keys = duplicates[name].drop_duplicates()
        return format_names((format_state(key).removesuffix(" 00:00:00") for key in keys), 4)

    times = format_keys(timeline.time)
    if timeline.unit is None:
        return (
            f"{quote_name(timeline.time)} repeats: more than one row has {times}. If the table holds several "
            "series, name the column that tells them apart as the unit. Otherwise keep one row for each time."
        )
    return (
        f"{quote_name(timeline.time)} repeats within {quote_name(timeline.unit)}: more than one row of "
        f"{format_keys(timeline.unit)} has {times}. Keep one row for each unit and time, or choose another unit."
    )


def _check_series_length(timeline: Timeline, history_lengths: np.ndarray, units: np.ndarray) -> None:
    if history_lengths.max() < timeline.lags:
        raise InsufficientDataError(
            f"No row has {pluralize(timeline.lags, 'step')} before it: the longest stretch without a gap has "
            f"{pluralize(int(history_lengths.max()) + 1, 'row')}. Use fewer lags, or check the time and the unit.",
            code="series_too_short",
        )
    min_row_count = timeline.lags + _MIN_STEPS_PER_FIXED_EFFECT
    if timeline.detrend and units[-1] and np.median(np.bincount(units)[units]) < min_row_count:
        raise InsufficientDataError(
            f"Most units of {quote_name(timeline.unit)} have fewer than {min_row_count} rows, too few to tell their "
            "levels from their changes. Use fewer lags, or give each time its own columns and put those in tiers.",
            code="units_too_short",
        )


def _check_column_count(variable_count: int, lags: int) -> None:
    if (column_count := variable_count * (lags + 1)) > limits.MAX_COLUMN_COUNT:
        raise LimitExceededError(
            f"{pluralize(variable_count, 'variable')} with {pluralize(lags, 'lag')} make {column_count:,} columns; "
            f"the limit is {limits.MAX_COLUMN_COUNT}. Use fewer lags, or leave some columns out.",
            code="too_many_columns",
        )


def _find_time_invariant_columns(series: pd.DataFrame, units: np.ndarray) -> dict[str, str]:
    """Return an exclusion reason for each column of `series` that is constant within all `units`."""
    if not units[-1]:
        return {}
    max_distinct_counts = series.groupby(units).nunique().max()
    return dict.fromkeys(max_distinct_counts.index[max_distinct_counts <= 1], "it never changes within a unit")


def _build_dropped_row_notices(timeline: Timeline, history_lengths: np.ndarray, units: np.ndarray) -> list[Notice]:
    is_initial = np.arange(len(units)) - np.searchsorted(units, units) < timeline.lags
    series_text = f"each of the {units[-1] + 1:,} units" if units[-1] else "the series"
    initial_rows_text = pluralize(int(is_initial.sum()), "row")
    text = f"Used only as the past of later rows: {initial_rows_text} at the start of {series_text}."
    notices = [Notice(text, code="initial_rows_dropped")]
    if after_gap_count := int(((history_lengths < timeline.lags) & ~is_initial).sum()):
        gaps_text = pluralize(int((history_lengths == 0).sum() - units[-1] - 1), "gap")
        extra_rows_text = pluralize(after_gap_count, "more row")
        text = f"{quote_name(timeline.time)} has {gaps_text}. Lags do not cross a gap, which costs {extra_rows_text}."
        notices.append(Notice(text, (str(timeline.time),), code="time_gaps"))
    return notices


def double_lags(frame: pd.DataFrame, steps: pd.Index, lags: int) -> pd.DataFrame:
    """Extend the lagged `frame` from `lags` to twice as many, dropping rows without that history.

    A row continues the one `lags` above it if their `steps` and their overlapping values agree.
    """
    present = [name for name in frame if format_lagged_name(name, lags) in frame]
    _check_column_count(len(present), 2 * lags)
    shifted = frame.shift(lags)
    is_consecutive = np.zeros(len(frame), bool)
    if steps.name == STEP_INDEX_NAME:
        is_consecutive = np.asarray(steps.to_series().diff(lags) == lags)
    for name in present:
        oldest, earlier = frame[format_lagged_name(name, lags)].astype(object), shifted[name].astype(object)
        is_consecutive = is_consecutive & ((oldest == earlier) | (oldest.isna() & earlier.isna())).to_numpy()
    if not is_consecutive.any():
        message = "That needs the steps before each row. Fit on the .frame that learn returned, as it is."
        raise InvalidDataError(message, code="missing_step_index")
    added_columns = {
        format_lagged_name(name, lags + lag): shifted[format_lagged_name(name, lag)]
        for name in present
        for lag in range(1, lags + 1)
    }
    extended = pd.concat([frame, pd.DataFrame(added_columns)], axis=1)[is_consecutive]
    extended.attrs = frame.attrs
    return extended


def infer_timeline(frame: pd.DataFrame) -> Timeline | None:
    """Return the most likely time column of `frame`, with a unit if its times repeat, or None."""
    columns = detect_time_and_unit(frame)
    return Timeline(*columns) if columns else None


def describe_inferred_timeline(timeline: Timeline) -> str:
    if timeline.time is None:
        return AUTOCORRELATION_MESSAGE
    unit_text = f" within each {quote_name(timeline.unit)}" if timeline.unit else ""
    return f"{quote_name(timeline.time)} looks like a time{unit_text}."

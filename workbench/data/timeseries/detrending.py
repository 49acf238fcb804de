"""Remove trend, seasonality and unit fixed effects from the numeric columns of a time series."""

import math

import numpy as np
import pandas as pd

from workbench.data.timeseries.trend_model import TrendModel
from workbench.data.timeseries.trend_selection import select_trend_model
from workbench.data.variables import is_numeric_column
from workbench.messages import Notice, format_names

_MAX_DISCRETE_VALUE_COUNT = 10  # a column with no more distinct values is a scale or a code
_MAX_INDICATOR_COUNT = 3


def detrend_series(
    series: pd.DataFrame, steps: np.ndarray, units: np.ndarray, history_lengths: np.ndarray
) -> tuple[pd.DataFrame, TrendModel, list[str], tuple[Notice, ...]]:
    """Return the detrended `series`, the trend model, the columns without residual variance, and notices.

    A numeric column keeps its mean and its scale. Categorical columns only contribute to model selection.
    `steps`, `units` and `history_lengths` are as in `select_trend_model`.
    """
    encoded_columns = [(name, vector) for name in sorted(series) for vector in _encode_column(series[name])]
    names = np.array([name for name, _ in encoded_columns], object)
    values = np.reshape([vector for _, vector in encoded_columns], (-1, len(series))).T
    trend_model = select_trend_model(values, steps, units, history_lengths)
    unit_term_count = (units[-1] + 1) * (trend_model.unit_degree + 1) - 1
    term_count = trend_model.build_design_matrix(steps[:1]).shape[1] + unit_term_count
    if not term_count or not encoded_columns:
        return series, trend_model, [], ()
    scale = np.nanmax(np.abs(values), axis=0)
    values /= scale
    residuals = trend_model.residualize_columns(values, steps, units)
    residual_fraction = np.nanvar(residuals, axis=0) / np.nanvar(values, axis=0)
    # If the terms explain no more variance than they would of noise, removing them only adds error.
    noise_threshold = (term_count + 3 * math.sqrt(2 * term_count)) / np.count_nonzero(~np.isnan(values), axis=0)
    is_continuous = np.array([_is_continuous(series[name]) for name in names])
    has_trend = 1 - residual_fraction > np.minimum(noise_threshold, 0.5)
    is_deterministic = is_continuous & (residual_fraction < 1e-14)
    is_adjusted, notices = has_trend & is_continuous & ~is_deterministic, []
    adjusted = (residuals + np.nanmean(values, axis=0)).round(12) * scale
    series = series.assign(**dict(zip(names[is_adjusted], adjusted.T[is_adjusted], strict=True)))
    if is_adjusted.any():
        notices.append(_build_detrending_notice(trend_model, bool(units[-1]), tuple(names[is_adjusted])))
    if unadjusted_names := tuple(dict.fromkeys(names[has_trend & ~is_continuous])):
        text = (
            f"Trends or levels stay in {format_names(unadjusted_names)}: categories, and numbers with few or mostly "
            "equal values, keep their values. "
            "Their edges are tested with that allowed for, but the size of an effect is not."
        )
        notices.append(Notice(text, unadjusted_names, code="trend_not_removed"))
    return series, trend_model, list(names[is_deterministic]), tuple(notices)


def _encode_column(column: pd.Series) -> list[np.ndarray]:
    """Return a numeric `column` as one vector, or a categorical one as indicators of its most frequent states."""
    if is_numeric_column(column):
        return [column.to_numpy()]
    codes = column.array.codes
    counts = np.bincount(codes[codes >= 0])
    frequent_states = np.argsort(-counts, kind="stable")[: min(_MAX_INDICATOR_COUNT, np.count_nonzero(counts) - 1)]
    return [np.where(codes < 0, np.nan, codes == state) for state in frequent_states]


def _is_continuous(column: pd.Series) -> bool:
    if not is_numeric_column(column):
        return False
    counts = np.unique(column.dropna().to_numpy(), return_counts=True)[1]
    return len(counts) > _MAX_DISCRETE_VALUE_COUNT and bool(counts.max() < 0.5 * counts.sum())


def _build_detrending_notice(trend_model: TrendModel, is_panel: bool, names: tuple[str, ...]) -> Notice:
    parts = [f"each unit's own {'trend' if trend_model.unit_degree else 'level'}"] if is_panel else []
    parts += ["the trend over time"] if trend_model.degree else []
    all_periods = [period for period, _ in trend_model.seasons]
    # A half or a third of another period is a harmonic of it.
    fundamental_periods = (
        a for a in all_periods if not any(1.5 < b / a < 4.5 and abs(b / a - round(b / a)) < 0.03 for b in all_periods)
    )
    periods = dict.fromkeys(f"{period:,.1f}".removesuffix(".0") for period in fundamental_periods)
    parts += [f"a cycle of {period} steps" for period in periods]
    return Notice(
        f"Taken out of {format_names(names)}: {'; '.join(parts)}. Unrelated series would otherwise look like causes "
        "of each other. Each keeps its average, so a high value now means higher than usual for its time.",
        names,
        code="detrended",
    )

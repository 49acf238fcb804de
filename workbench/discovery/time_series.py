"""Time series support for structure learning: edge pruning by Wald tests.

The learners assume i.i.d. rows. Time series have trends, seasonality, heteroskedasticity and near unit
roots, so an edge is kept only if it is significant in a regression that is robust to these.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from workbench.data.timeseries.lags import LaggedTable
from workbench.data.timeseries.time_axis import TimeAxis
from workbench.data.timeseries.trend_model import TrendModel
from workbench.kernels.columns import MISSING_CODE, NOMINAL, NUMERIC
from workbench.stats.preparation import EncodedCells, PreparedTable
from workbench.stats.robust import RobustFit, compute_orthogonal_deviations

_MAX_INDICATOR_COUNT = 8
_ALPHA = 0.01  # Bonferroni-corrected by the column count, since the search selects among all columns
_AIC_EQUIVALENT_ALPHA = 0.157
_MIN_CONSECUTIVE_FRACTION = 0.9  # of the rows, for the Wald test to use history beyond the lag window
_HISTORY_STEP_COUNT = 8
_UNIT_ROOT_AUTOCORRELATION = 0.9  # above this lag-1 autocorrelation, a series resembles a random walk
_UNIT_ROOT_INFLATION = 2.0  # of the Wald statistic under the null hypothesis


@dataclass(frozen=True, eq=False)
class TimeSeriesFeatures:
    """Detrended regression features of a lagged table. The rows are sorted by unit and time."""

    time_axis: TimeAxis
    units: np.ndarray
    features: Mapping[str, np.ndarray]  # by column: detrended [row, feature], NaN where missing
    history: Mapping[str, np.ndarray]  # by variable: a summary of the steps before its maximum lag
    near_unit_root: frozenset[str]  # variable names
    is_short_panel: bool  # so short that removing unit means biases the estimates (Nickell bias)

    @classmethod
    def from_lagged_table(cls, table: LaggedTable, prepared: PreparedTable) -> TimeSeriesFeatures:
        """Compute the features of the lagged `table` from its encoded form, `prepared`."""
        time_axis, units, unit_count = table.time_axis, table.units, len(np.unique(table.units))
        raw_features = {name: get_column_features(prepared.cells, column) for column, name in enumerate(prepared.names)}
        is_consecutive = (np.diff(units, prepend=-1) == 0) & (np.diff(table.steps, prepend=0) == 1)
        uses_history = is_consecutive.mean() >= _MIN_CONSECUTIVE_FRACTION
        raw_history = {
            time_axis.get_variable(name): _summarize_history(feature_values, units)
            for name, feature_values in raw_features.items()
            if uses_history and time_axis.get_lag(name) == time_axis.lags
        }
        # All features are detrended on the same rows, or smooth series would differ by more than their noise.
        feature_blocks, row_mask = [*raw_features.values(), *raw_history.values()], is_consecutive | ~uses_history
        values = np.full((len(units), sum(block.shape[1] for block in feature_blocks)), np.nan, order="F")
        trend, unit_codes = (table.trend_model, units) if table.trend_model else (TrendModel(0), 0 * units)
        stacked = np.hstack(feature_blocks)
        values[row_mask] = trend.residualize_columns(stacked[row_mask], table.steps[row_mask], unit_codes[row_mask])
        detrended = np.split(values, np.cumsum([block.shape[1] for block in feature_blocks])[:-1], axis=1)
        features = dict(zip(raw_features, detrended, strict=False))
        history = dict(zip(raw_history, detrended[len(raw_features) :], strict=True))
        first_lags = {time_axis.get_variable(name): features[name] for name in features if time_axis.get_lag(name) == 1}
        correlations = {name: compute_feature_correlation(lag, features[name]) for name, lag in first_lags.items()}
        near_unit_root = frozenset(name for name, r in correlations.items() if r > _UNIT_ROOT_AUTOCORRELATION)
        is_short_panel = table.trend_model is not None and unit_count > 1 and 2 * unit_count > len(units) / unit_count
        return cls(time_axis, units, features, history, near_unit_root, is_short_panel)

    def take_rows(self, rows: np.ndarray) -> TimeSeriesFeatures:
        features = {name: values[rows] for name, values in self.features.items()}
        history = {name: values[rows] for name, values in self.history.items()}
        return replace(self, units=self.units[rows], features=features, history=history)


def _summarize_history(feature_values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return for each row the previous row of `feature_values`, and the moving average within its unit."""
    sums = np.vstack([np.zeros(feature_values.shape[1]), np.nancumsum(feature_values, axis=0)])
    index = np.arange(len(feature_values))
    window_start = np.maximum(index - _HISTORY_STEP_COUNT, np.searchsorted(units, units))
    mean = (sums[index] - sums[window_start]) / np.maximum(index - window_start, 1)[:, None]
    previous = np.roll(feature_values, 1, axis=0)
    return np.hstack([np.where(np.isnan(previous), mean, previous), mean])


def get_column_features(cells: EncodedCells, column: int) -> np.ndarray:
    """Return the [row, feature] matrix of `column`: its encoded value, or indicators of its first states.

    Missing values are NaN.
    """
    codes = cells.codes[column, :, None]
    if cells.kind[column] == NOMINAL:
        feature_values = codes == np.arange(np.clip(cells.cardinality[column] - 1, 1, _MAX_INDICATOR_COUNT))
    else:
        feature_values = cells.values[cells.value_row[column], :, None]
    return np.where(codes == MISSING_CODE, np.nan, feature_values)


def compute_feature_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Return the correlation between the first features of the centered matrices `a` and `b`."""
    x, y = a[:, 0], b[:, 0]
    return float(np.nansum(x * y) / np.sqrt(np.nansum(x * x * (y == y)) * np.nansum(y * y * (x == x)) + 1e-30))


def prune_by_wald_test(
    series: TimeSeriesFeatures,
    names: Sequence[str],
    cells: EncodedCells,
    dag: np.ndarray,
    forced: np.ndarray,
    settings: Mapping,
) -> np.ndarray:
    """Return `dag`, indexed [parent, child], after backward elimination of edges by robust Wald tests.

    `forced` edges and nonlinear parents are never removed.
    """
    requested_alpha = _AIC_EQUIVALENT_ALPHA if settings.get("score") == "aic" else settings.get("alpha", 0)
    alpha, dag = requested_alpha if requested_alpha > _ALPHA else _ALPHA / len(names), dag.copy()
    for child in np.flatnonzero(dag.any(axis=0)).tolist():
        parents = np.flatnonzero(dag[:, child]).tolist()
        exempt = {*np.flatnonzero(forced[:, child]).tolist(), *_find_nonlinear_parents(cells, child, parents)}
        while not exempt.issuperset(parents):
            p_values = _compute_wald_p_values(series, names[child], [names[parent] for parent in parents])
            p_value, least_significant = max((p, i) for p, i in zip(p_values, parents, strict=True) if i not in exempt)
            if p_value <= alpha:
                break
            parents.remove(least_significant)
            dag[least_significant, child] = False
    return dag


def _find_nonlinear_parents(cells: EncodedCells, child: int, parents: list[int]) -> list[int]:
    """Return the `parents` that a linear regression misses even without detrending, as in an interaction."""
    if (cells.kind[[child, *parents]] == NUMERIC).all():
        return []
    target, *feature_blocks = (get_column_features(cells, column) for column in (child, *parents))
    statistics, df = RobustFit.from_features(target, feature_blocks).compute_wald_statistics()
    return [parent for parent, p in zip(parents, chdtrc(df, statistics), strict=True) if not p <= 5 * _ALPHA]


def _compute_wald_p_values(series: TimeSeriesFeatures, child: str, parents: list[str]) -> list[float]:
    """Return the p-value of each of the `parents` of `child`. An untestable edge gets 0, and is kept."""
    time_axis = series.time_axis
    target, *feature_blocks = (series.features[name] for name in (child, *parents))
    # A stochastic trend persists beyond the lag window, and another series could act as its proxy.
    history = [series.history[child]] if child in series.history else []
    fit = RobustFit.from_features(target, [*feature_blocks, *history])
    statistics, df = (values[: len(parents)] for values in fit.compute_robust_wald_statistics())
    is_autoregressive = np.array([time_axis.get_variable(name) == child for name in parents])
    if series.is_short_panel:
        forward, backward = compute_orthogonal_deviations([target, *feature_blocks], series.units)
        instrumented = RobustFit.from_features(forward[0], forward[1:], backward[1:])
        statistics = np.fmin(statistics, instrumented.compute_robust_wald_statistics()[0])
    if child in series.near_unit_root:
        is_near_unit_root = np.array([time_axis.get_variable(name) in series.near_unit_root for name in parents])
        statistics = statistics / np.where(is_near_unit_root & ~is_autoregressive, _UNIT_ROOT_INFLATION, 1)
    # A positive lag-1 autoregressive edge is always kept, or other series would act as its proxy.
    is_first_lag = np.array([time_axis.get_lag(name) == 1 for name in parents])
    statistics[is_autoregressive & is_first_lag & fit.has_positive_trace[: len(parents)]] = np.inf
    return np.nan_to_num(chdtrc(df, statistics)).tolist()

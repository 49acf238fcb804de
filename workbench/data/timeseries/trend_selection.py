"""Model selection for trend and seasonality.

A term is included if it improves on an autoregression of the columns by more than the BIC penalty plus a
penalty for the search. Series that are merely autocorrelated are therefore not detrended.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from workbench.data.timeseries.trend_model import TrendModel, build_fourier_terms, sample_row_indices

_COMMON_PERIODS, _RARE_PERIODS = (4, 7, 12, 24, 52, 365.25 / 7, 365, 365.25), (2, 3, 5, 6, 13, 26, 48, 96, 168)
_MAX_DEGREE, _MAX_UNIT_DEGREE, _MAX_HARMONIC_COUNT, _MAX_SEASON_COUNT = 24, 3, 26, 5
_MIN_CYCLES_TO_RESOLVE_PEAK = 8
_MAX_AMPLITUDE_DEGREE = 3
_MIN_CYCLE_COUNT = 2.5  # the polynomial trend covers longer periods
_MIN_STEPS_PER_UNIT_TERM = 8
_UNIT_TERM_PENALTY = 3.0  # the expected gain under the null is 1, or more with autocorrelation
_MAX_PERIODOGRAM_STEPS = 2**15
_PEAK_WINDOW_RADIUS = 5  # Fourier frequencies on each side of a peak that estimate its background
_BASE_SEARCH_PENALTY = 8.0


@dataclass(frozen=True, eq=False)
class _AutoregressionData:
    """The standardized columns with their lags, on which candidate terms are scored."""

    values: np.ndarray  # [row, column, lag], lag 0 first
    steps: np.ndarray
    units: np.ndarray

    @property
    def term_penalty(self) -> float:
        return math.log(len(self.steps))

    @property
    def search_penalty(self) -> float:
        return _BASE_SEARCH_PENALTY + 2 * math.log(self.values.shape[1])

    def residualize_array(self, model: TrendModel, array: np.ndarray) -> np.ndarray:
        return model.residualize_columns(array.reshape(len(array), -1), self.steps, self.units).reshape(array.shape)

    def compute_gains(self, model: TrendModel, terms: np.ndarray) -> np.ndarray:
        """Return [k, column]: twice the log-likelihood gain from adding the first k + 1 `terms` to `model`."""
        residuals = self.residualize_array(model, self.values)
        terms = self.residualize_array(model, terms)
        # The small ridge keeps a collinear term from contributing a spurious direction.
        cholesky_factor = np.linalg.cholesky(terms.T @ terms + 1e-9 * len(terms) * np.eye(terms.shape[1]))
        projections = np.linalg.solve(cholesky_factor, terms.T @ residuals.reshape(len(residuals), -1))
        projections = projections.reshape(-1, *residuals.shape[1:])
        products = _compute_gram_matrices(residuals)
        reduced_products = products - np.cumsum(projections[..., :, None] * projections[..., None, :], axis=0)
        degrees_of_freedom = len(residuals) - self.units[-1] * (model.unit_degree + 1) - np.arange(terms.shape[1]) - 4
        log_ratios = np.log(_compute_rss(products) / _compute_rss(reduced_products))
        return np.maximum(degrees_of_freedom, 0)[:, None] * log_ratios

    def penalize_gains(self, gains: np.ndarray, terms_per_block: float) -> np.ndarray:
        """Return [k]: the positive BIC gains of k + 1 blocks summed over columns, less the search penalty."""
        penalties = self.term_penalty * terms_per_block * np.arange(1, len(gains) + 1)
        return np.maximum(gains - penalties[:, None], 0).sum(axis=1) - self.search_penalty


def select_trend_model(
    values: np.ndarray, steps: np.ndarray, units: np.ndarray, history_lengths: np.ndarray
) -> TrendModel:
    """Select the trend, seasonal and per-unit terms for `values` [row, column], sorted by unit and step.

    `steps` and `units` hold each row's step and unit index, and `history_lengths` the number of consecutive
    steps before it.
    """
    lags = 2 if (history_lengths >= 2).sum() >= 0.6 * (history_lengths >= 1).sum() else 1
    row_indices, model = np.flatnonzero(history_lengths >= lags), TrendModel(int(steps.max()))
    row_indices = row_indices[sample_row_indices(len(row_indices))]
    if len(row_indices) < 12 or not values.shape[1]:
        return model
    lagged_indices = row_indices[:, None] - np.arange(lags + 1)
    lagged = np.stack([_interpolate_and_standardize(column)[lagged_indices] for column in values.T], 1)
    data = _AutoregressionData(lagged, steps[row_indices], np.unique(units[row_indices], return_inverse=True)[1])
    model = _select_trend_degree(data, model)
    for _ in range(_MAX_SEASON_COUNT):
        # A high-degree trend may have absorbed a seasonal component that a few Fourier terms fit better.
        degrees = dict.fromkeys([min(model.degree, 3), model.degree])
        candidates = (_select_next_season(data, replace(model, degree=degree)) for degree in degrees)
        if not (season := next(filter(None, candidates), None)):
            break
        model = _select_amplitude_degree(data, replace(model, seasons=(*model.seasons, season)))
        model = _select_trend_degree(data, model)
    return _select_unit_degree(data, model)


def _interpolate_and_standardize(column: np.ndarray) -> np.ndarray:
    """Return `column` standardized, with missing values interpolated linearly."""
    observed_indices = np.flatnonzero(~np.isnan(column))
    if len(observed_indices) < len(column):
        column = np.interp(np.arange(len(column)), observed_indices, column[observed_indices])
    column = column / (np.abs(column).max() or 1)
    return (column - column.mean()) / (column.std() or 1)


def _compute_gram_matrices(values: np.ndarray) -> np.ndarray:
    """Return the Gram matrices [column, lag, lag] of `values`, with a ridge for deterministic series."""
    by_column = values.transpose(1, 2, 0)
    return by_column @ by_column.transpose(0, 2, 1) + 1e-10 * len(values) * np.eye(values.shape[2])


def _compute_rss(products: np.ndarray) -> np.ndarray:
    """Return the residual sum of squares of each column's autoregression, from its Gram matrix in `products`."""
    return 1 / np.abs(np.linalg.inv(products)[..., 0, 0])


def _select_trend_degree(data: _AutoregressionData, model: TrendModel) -> TrendModel:
    trendless_model = replace(model, degree=0)
    max_degree = min(_MAX_DEGREE, math.isqrt(len(data.steps)), len(np.unique(data.steps)) - 1)
    if max_degree < 1:
        return trendless_model
    terms = TrendModel(model.last_step, max_degree).build_design_matrix(data.steps)
    net_gains = data.penalize_gains(data.compute_gains(trendless_model, terms), 1)
    if net_gains.max() > 0:
        return replace(model, degree=int(net_gains.argmax()) + 1)
    # A random walk with drift gains nothing over its autoregression, but a linear trend dominates its variance.
    present = data.residualize_array(trendless_model, data.values[:, :, 0])
    linear_term = data.residualize_array(trendless_model, terms[:, :1])[:, 0]
    is_steep = (linear_term @ present) ** 2 > 0.6 * (linear_term @ linear_term) * (present**2).sum(axis=0) + 1e-9
    return replace(model, degree=int(is_steep.any()))


def _select_amplitude_degree(data: _AutoregressionData, model: TrendModel) -> TrendModel:
    """Return `model` with the best degree of seasonal amplitude change, as in multiplicative seasonality."""
    term_count = 2 * sum(harmonic_count for _, harmonic_count in model.seasons)
    max_degree = min(_MAX_AMPLITUDE_DEGREE, len(data.steps) // (4 * term_count) - 1)
    model = replace(model, amplitude_degree=0)
    if max_degree < 1:
        return model
    full_model = TrendModel(model.last_step, seasons=model.seasons, amplitude_degree=max_degree)
    gains = data.compute_gains(model, full_model.build_design_matrix(data.steps)[:, term_count:])
    net_gains = data.penalize_gains(gains[term_count - 1 :: term_count], 0.75 * term_count)
    return replace(model, amplitude_degree=int(net_gains.argmax()) + 1) if net_gains.max() > 0 else model


def _select_unit_degree(data: _AutoregressionData, model: TrendModel) -> TrendModel:
    unit_count = int(data.units[-1]) + 1
    max_degree = min(_MAX_UNIT_DEGREE, len(data.units) // unit_count // _MIN_STEPS_PER_UNIT_TERM)
    if unit_count == 1 or not max_degree:
        return model
    candidates = [replace(model, unit_degree=degree) for degree in range(max_degree + 1)]
    residuals = (data.residualize_array(candidate, data.values) for candidate in candidates)
    log_rss = np.log([_compute_rss(_compute_gram_matrices(values)) for values in residuals])
    penalties = np.arange(max_degree + 1) * (_UNIT_TERM_PENALTY * unit_count + data.search_penalty)
    degrees_of_freedom = len(data.units) - unit_count * np.arange(1, max_degree + 2)
    return candidates[int((degrees_of_freedom * (log_rss[0] - log_rss).max(axis=1) - penalties).argmax())]


def _select_next_season(data: _AutoregressionData, model: TrendModel) -> tuple[float, int] | None:
    """Return the (period, harmonic count) that improves `model` most, or None if no net gain is positive."""
    best_gain, best_season = 0.0, None
    for period, penalty in _find_candidate_periods(data, model):
        max_harmonic_count = _get_max_harmonic_count(data, period)
        gains = data.compute_gains(model, build_fourier_terms(data.steps, period, max_harmonic_count))[1::2]
        net_gains = data.penalize_gains(gains, 2) - penalty
        if net_gains.max() > best_gain:
            best_gain, best_season = net_gains.max(), (float(period), int(net_gains.argmax()) + 1)
    return best_season


def _get_max_harmonic_count(data: _AutoregressionData, period: float) -> int:
    return max(min(int(period / 2 + 0.01), _MAX_HARMONIC_COUNT, len(data.steps) // 6), 1)


def _find_candidate_periods(data: _AutoregressionData, model: TrendModel) -> list[tuple[float, float]]:
    """Return (period, penalty) for the best calendar periods and for the sharpest periodogram peak."""
    residuals = data.residualize_array(model, data.values)
    innovations = np.einsum("rcl,cl->cr", residuals, np.linalg.inv(_compute_gram_matrices(residuals))[:, 0])
    steps = data.steps - data.steps.min()
    in_window = steps < _MAX_PERIODOGRAM_STEPS
    span = int(steps[in_window].max()) + 1
    fft_size = 4 << span.bit_length()
    sums = np.array([np.bincount(steps[in_window], innovation[in_window]) for innovation in innovations])
    # Scaled to be chi-squared with two degrees of freedom under the null.
    sums_of_squares = (innovations[:, in_window] ** 2).sum(axis=1)[:, None] + 1e-30
    power = 2 * np.abs(np.fft.rfft(sums, fft_size)) ** 2 / sums_of_squares

    min_frequency_index, penalty = math.ceil(_MIN_CYCLE_COUNT * fft_size / span), 2 * math.log(span)
    neighbor_offsets = np.arange(-_PEAK_WINDOW_RADIUS * fft_size // span, _PEAK_WINDOW_RADIUS * fft_size // span + 1)

    def score_period(period: float, harmonic_count: int) -> float:
        """Score the power at `period` against neighboring frequencies; autocorrelation gives broad peaks."""
        indices = np.minimum(np.rint(fft_size / period * np.arange(1, harmonic_count + 1)).astype(int), fft_size // 2)
        peaks, has_few_cycles = power[:, indices], span < _MIN_CYCLES_TO_RESOLVE_PEAK * period
        if has_few_cycles and period in _COMMON_PERIODS:  # too few cycles to resolve a narrow peak
            peaks = 2 * peaks
        elif data.penalize_gains(peaks.cumsum(axis=1).T, 1.5).max() > 0:
            background = np.median(power[:, np.clip(indices[:, None] + neighbor_offsets, 0, fft_size // 2)], axis=2)
            peaks = peaks / np.maximum(background / math.log(4), 1) / (3 if has_few_cycles else 1)
        return data.penalize_gains(peaks.cumsum(axis=1).T, 1.5).max()

    periods = (period for period in (*_COMMON_PERIODS, *_RARE_PERIODS) if 2 * period <= span + 4)
    scored_periods = sorted((score_period(period, _get_max_harmonic_count(data, period)), period) for period in periods)
    candidates = [(period, 0.0) for gain, period in scored_periods[-3:] if gain > 0]
    if min_frequency_index < fft_size // 2:
        frequency_indices = min_frequency_index + power[:, min_frequency_index:].argmax(axis=1)
        for column in np.argsort(-power[:, min_frequency_index:].max(axis=1), kind="stable")[:3]:
            if score_period(period := float(fft_size / frequency_indices[column]), 1) > penalty:
                return [*candidates, (_refine_period(data, model, residuals[:, column, 0], period, span), penalty)]
    return candidates


def _refine_period(data: _AutoregressionData, model: TrendModel, series: np.ndarray, period: float, span: int) -> float:
    """Refine `period` by Gauss-Newton steps on the frequency; an inexact one leaves residual seasonality."""
    time, frequency = (data.steps - data.steps.mean()) / span, 1 / period
    for _ in range(3):
        fourier_terms = build_fourier_terms(data.steps, 1 / frequency, 1)
        terms = data.residualize_array(model, np.hstack([fourier_terms, fourier_terms * time[:, None]]))
        cosine, sine, cosine_change, sine_change = np.linalg.lstsq(terms, series)[0]
        phase_shift = (sine * cosine_change - cosine * sine_change) / (cosine**2 + sine**2 + 1e-30)
        frequency += np.clip(phase_shift / (2 * np.pi), -0.25, 0.25) / span
    return max(1 / frequency, 2.0)

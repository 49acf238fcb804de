"""Simulated time series with known true edges, for tests and benchmarks."""

import numpy as np
import pandas as pd

from workbench.data.timeseries.time_axis import format_lagged_name

_BURN_IN = 100


def simulate_svar(variable_count, lags, seed, step_count=500):
    """Return a stable structural VAR sample with shuffled columns, and its true edges into lag 0.

    Each variable has on average one contemporaneous parent (absolute weight 0.3 to 0.8) and one parent per lag,
    possibly itself (0.3 to 0.5, divided by 1.5 for each further lag). Noise standard deviations are 0.5 to 2.
    """
    rng = np.random.default_rng([variable_count, lags, seed])
    shape = (variable_count, variable_count)

    def sample_weights(low, high, probability):
        return rng.uniform(low, high, shape) * rng.choice([-1, 1], shape) * (rng.random(shape) < probability)

    while True:
        contemporaneous = np.triu(sample_weights(0.3, 0.8, 2 / (variable_count - 1)), 1)
        lag_matrices = [sample_weights(0.3, 0.5, 1 / variable_count) / 1.5**lag for lag in range(lags)]
        mixing_matrix = np.linalg.inv(np.eye(variable_count) - contemporaneous)
        companion = np.hstack(
            [np.vstack(lag_matrices) @ mixing_matrix, np.eye(variable_count * lags, variable_count * (lags - 1))]
        )
        if np.abs(np.linalg.eigvals(companion)).max() < 0.95:
            break
    values = rng.standard_normal((step_count + _BURN_IN, variable_count)) * rng.uniform(0.5, 2, variable_count)
    for step in range(lags, len(values)):
        past = sum(values[step - lag - 1] @ matrix for lag, matrix in enumerate(lag_matrices))
        values[step] = (values[step] + past) @ mixing_matrix
    names = [f"v{index:02}" for index in rng.permutation(variable_count)]
    true_edges = {
        (format_lagged_name(names[source], lag), names[target])
        for lag, matrix in enumerate([contemporaneous, *lag_matrices])
        for source, target in np.argwhere(matrix)
    }
    frame = pd.DataFrame(values[_BURN_IN:], columns=names)[sorted(names)]
    return frame.assign(time=np.arange(step_count)), true_edges


def apply_ar1_filter(noise, coefficient):
    values = noise.copy()
    for step in range(1, len(values)):
        values[step] += coefficient * values[step - 1]
    return values


def _build_series_generators(rng, step_count, series_count):
    time = np.arange(step_count)[:, None]
    time_fraction = time / step_count

    def sample_amplitudes(low=3, high=10):
        return rng.uniform(low, high, series_count) * rng.choice([-1, 1], series_count)

    def sample_noise():
        return rng.standard_normal((step_count, series_count))

    def sample_stationary():
        return apply_ar1_filter(sample_noise(), rng.uniform(0, 0.6, series_count))

    def sample_growth():
        return np.exp(rng.uniform(1, 3, series_count) * time_fraction)

    return {
        "no trend": sample_stationary,
        "straight trends": lambda: sample_amplitudes() * time_fraction + sample_stationary(),
        "curved trends": lambda: (
            sample_amplitudes() * np.tanh((time_fraction - rng.random(series_count)) * 8) + sample_stationary()
        ),
        "growth with growing noise": lambda: sample_growth() * (10 + sample_stationary()),
        "a season that grows": lambda: sample_growth() * np.exp(0.5 * np.sin(time * np.pi / 6) + 0.2 * sample_noise()),
        "random walks": lambda: sample_noise().cumsum(axis=0),
        "walks with drift": lambda: (sample_noise() + sample_amplitudes(0.1, 0.5)).cumsum(axis=0),
        "walks seen with noise": lambda: 0.3 * sample_noise().cumsum(axis=0) + sample_noise(),
        "walks with wandering slopes": lambda: 0.1 * sample_noise().cumsum(axis=0).cumsum(axis=0),
        "a shared season": lambda: (
            sample_amplitudes(1, 4) * np.sin(time / 8.3 + rng.random(series_count)) + sample_stationary()
        ),
        "a shared peak and trends": lambda: (
            sample_amplitudes(2, 5) * ((time % 12 == 11) + time_fraction) + sample_stationary()
        ),
        "an odd season": lambda: (
            sample_amplitudes(1, 4) * np.abs(np.sin(time * np.pi / 37.3)) * 3 + sample_stationary()
        ),
    }


SERIES_SCENARIOS = tuple(_build_series_generators(None, 1, 1))
PANEL_SCENARIOS = {"units with levels": (20, 25), "units with trends": (20, 25), "many short units": (400, 6)}
TREND_SCENARIOS = (*SERIES_SCENARIOS, *PANEL_SCENARIOS, "drifting categories")


def simulate_trending_series(scenario, seed, series_count=6, effect=0.0):
    """Return series that are independent except for `effect` of s0 on s1 at lag 1, with "time" and "unit"."""
    rng = np.random.default_rng([seed, TREND_SCENARIOS.index(scenario)])
    unit_count, step_count = PANEL_SCENARIOS.get(scenario, (1, 500))
    if scenario in SERIES_SCENARIOS:
        values = _build_series_generators(rng, step_count, series_count)[scenario]()[:, None]
    else:
        values = apply_ar1_filter(
            rng.standard_normal((step_count, unit_count, series_count)), rng.uniform(0, 0.6, series_count)
        )
        time_fraction = np.arange(step_count)[:, None, None] / step_count
        levels = 2 * rng.standard_normal((unit_count, 1)) + rng.standard_normal((unit_count, series_count))
        values += (
            levels * (1 + 2 * time_fraction * (scenario == "units with trends"))
            if scenario in PANEL_SCENARIOS
            else 4 * time_fraction - 2
        )
    if scenario == "drifting categories":
        values[1:, :, 1] += 4 * effect * ((values[:-1, :, 0] > 0) - 0.5)
        values = np.where(values > 0, "high", "low")
    else:
        if effect and "walks" in scenario:  # s1 inherits the random walk of s0
            values[:, :, 1] = rng.standard_normal((step_count, 1))
        values[1:, :, 1] += effect * values[:-1, :, 0]
    frame = pd.DataFrame(values.reshape(-1, series_count), columns=[f"s{index}" for index in range(series_count)])
    return frame.assign(time=np.arange(step_count).repeat(unit_count), unit=np.tile(np.arange(unit_count), step_count))

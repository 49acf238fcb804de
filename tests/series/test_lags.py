import numpy as np
import pandas as pd
import pytest

from tests.assertions import has_notice, raises_code
from tests.series.simulation import apply_ar1_filter, simulate_trending_series
from workbench.data.timeseries.lags import Timeline, infer_timeline, lagged
from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name
from workbench.data.timeseries.trend_model import TrendModel
from workbench.errors import InsufficientDataError, InvalidDataError, InvalidParameterError, LimitExceededError


def build_series(times, **extra_columns):
    return pd.DataFrame({"when": times, "x": np.random.default_rng(0).standard_normal(len(times)), **extra_columns})


@pytest.mark.parametrize("name", ["sales", "a (b)", "x (t-0)", "two\nlines", "(t-1)", ""])
def test_lagged_names_round_trip(name):
    assert [TimeAxis(1).locate(format_lagged_name(name, lag)) for lag in (0, 1, 12)] == [
        (name, 0),
        (name, 1),
        (name, 12),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_lagged_columns_hold_earlier_values_of_same_unit(seed):
    rng = np.random.default_rng(seed)
    frame = build_series(np.tile(np.arange(30) * 5, 4), shop=np.repeat(list("abcd"), 30))
    frame["kind"] = rng.choice(["p", "q", None], len(frame))
    frame.loc[rng.random(len(frame)) < 0.1, "x"] = np.nan
    frame = frame.sample(frac=0.85, random_state=seed)
    table = lagged(frame, Timeline("when", "shop", 2, detrend=False))
    indexed = frame.set_index(["shop", "when"])
    keys = sorted(key for key in indexed.index if all((key[0], key[1] - 5 * lag) in indexed.index for lag in (1, 2)))
    assert list(indexed.index[table.row_indices]) == keys
    for lag in range(3):
        expected = indexed.loc[[(shop, when - 5 * lag) for shop, when in keys]]
        np.testing.assert_array_equal(table.frame[format_lagged_name("x", lag)], expected["x"])
        assert (
            table.frame[format_lagged_name("kind", lag)].astype("str").fillna("").tolist()
            == expected["kind"].fillna("").tolist()
        )
    assert has_notice(table.notices, "rows_sorted")


def _build_dates(frequency, periods=40):
    return pd.date_range("2019-11-29", periods=periods, freq=frequency)


CALENDARS = {
    **{frequency: _build_dates(frequency) for frequency in ("h", "D", "B", "W", "2W", "MS", "ME", "BME", "QE", "YS")},
    "over a change of the clocks": pd.date_range("2021-03-20", periods=40, tz="Europe/Paris"),
    "hours over a change of the clocks": pd.date_range("2021-10-30 12:00", periods=40, freq="h", tz="Europe/Paris"),
    "Sunday to Thursday": pd.bdate_range("2020-01-05", periods=40, freq="C", weekmask="Sun Mon Tue Wed Thu"),
    "dates as objects": _build_dates("D").date,
    "day first": _build_dates("D").strftime("%d/%m/%Y"),
    "periods": _build_dates("QE").to_period(),
    "durations": pd.to_timedelta(np.arange(40), "min"),
    "2020Q1": _build_dates("QE").to_period().astype(str),
    "Q1 2020": _build_dates("QE").to_period().strftime("Q%q %Y"),
    "2020-01": _build_dates("MS").strftime("%Y-%m"),
    "Jan 2020": _build_dates("MS").strftime("%b %Y"),
    "2020-W53": pd.date_range("2020-10-04", periods=40, freq="W").strftime("%G-W%V"),
    "202001": _build_dates("MS").strftime("%Y%m").astype(int),
    "20200131": _build_dates("D").strftime("%Y%m%d").astype(int),
    "2019/20": [f"{year}/{(year + 1) % 100:02}" for year in range(1980, 2020)],
    "wave 1": [f"wave {number}" for number in range(40)],
    "decimal years": (2000 + np.arange(40) / 12).round(3),
}


@pytest.mark.parametrize("calendar", CALENDARS)
def test_lagged_detects_only_true_gaps_in_each_calendar(calendar):
    frame = build_series(CALENDARS[calendar])
    assert lagged(frame[::-1], Timeline("when")).steps.tolist() == list(range(1, 40))
    table = lagged(frame.drop(index=17), Timeline("when"))
    assert table.steps.tolist() == [step for step in range(1, 40) if step not in (17, 18)]
    assert has_notice(table.notices, "time_gaps", " 1 gap", columns=("when",))


def test_lagged_notices_account_for_every_dropped_row():
    frame = build_series([*range(20), np.nan, *range(25, 40), *range(10)], shop=["a"] * 36 + ["b"] * 9 + [None])
    table = lagged(frame, Timeline("when", "shop", 2))
    assert len(table.frame) == len(frame) - 2 - 4 - 2
    assert has_notice(table.notices, "missing_time_rows", "2 rows", "“when”", "“shop”")
    assert has_notice(table.notices, "initial_rows_dropped", "4 rows")
    assert has_notice(table.notices, "time_gaps", "2 more rows")


@pytest.mark.parametrize(
    ("frame", "timeline", "expected_error"),
    [
        (build_series([1, 2, 2, 3]), Timeline("when"), (InvalidDataError, "duplicate_time", "“2”")),
        (
            build_series([1, 2, 2, 3], shop=list("abba")),
            Timeline("when", "shop"),
            (InvalidDataError, "duplicate_time", "“b”", "“2”"),
        ),
        (build_series(["soon", "later"]), Timeline("when"), (InvalidDataError, "invalid_time_column")),
        (build_series([1, 2, 3]), Timeline("week"), (InvalidParameterError, "unknown_column", "“week”")),
        (build_series([1, 2, 3]), Timeline("when", lags=3), (InsufficientDataError, "series_too_short")),
        (build_series([np.nan] * 3), Timeline("when"), (InsufficientDataError, "no_time_values")),
        (build_series([]), Timeline("when"), (InsufficientDataError, "no_time_values")),
        (build_series([1, 2, 3], **{"x (t-1)": 1.0}), Timeline("when"), (InvalidDataError, "ambiguous_lagged_name")),
        (
            build_series(range(900)),
            Timeline("when", lags=500),
            (LimitExceededError, "too_many_columns", "501 columns", "limit is 500"),
        ),
        (
            build_series([1, 2] * 9, shop=np.arange(18) // 2),
            Timeline("when", "shop"),
            (InsufficientDataError, "units_too_short"),
        ),
    ],
)
def test_lagged_raises_with_cause_for_invalid_input(frame, timeline, expected_error):
    with raises_code(*expected_error):
        lagged(frame, timeline)


@pytest.mark.parametrize("lags", [0, -1, 1.5, True, "2"])
def test_timeline_requires_positive_integer_lags(lags):
    with raises_code(InvalidParameterError, "invalid_lags"):
        Timeline("when", lags=lags)


def test_lagged_excludes_invariant_and_deterministic_but_not_monotonic_columns():
    monotonic = np.random.default_rng(1).random((2, 60)).cumsum(axis=1)
    frame = build_series(np.tile(np.arange(30), 2), shop=np.repeat([1, 2], 30), a=monotonic[0], b=monotonic[1])
    table = lagged(
        frame.assign(area=frame["shop"] * 7, age=frame["when"] / 4 + frame["shop"]), Timeline("when", "shop")
    )
    assert table.variables == ("x", "a", "b")
    assert table.exclusion_reasons == {"area": "it never changes within a unit", "age": "it only follows the time"}


def test_infer_timeline_detects_time_and_unit():
    assert infer_timeline(build_series(_build_dates("W").strftime("%Y-%m-%d"))) == Timeline("when")
    assert infer_timeline(build_series(range(1980, 2020))) == Timeline("when")
    assert infer_timeline(build_series(range(40)).rename(columns={"when": "WeekNo"})) == Timeline("WeekNo")
    panel = build_series(np.tile(np.arange(2001, 2011), 6), land=np.repeat(list("abcdef"), 10), big=[0, 1] * 30)
    assert infer_timeline(panel) == Timeline("when", "land")


def test_infer_timeline_ignores_counters_birth_dates_and_durations():
    rng = np.random.default_rng(0)
    frame = build_series(range(200), study_time=rng.integers(1, 5, 200), year=rng.integers(1950, 2000, 200))
    frame["born"] = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.choice(20_000, 200, False), "D")
    assert infer_timeline(frame) is None


@pytest.mark.parametrize("unit_degree", [0, 2])
def test_trend_model_residuals_match_least_squares(unit_degree):
    rng, steps, units = np.random.default_rng(0), np.tile(np.arange(40), 3), np.repeat(np.arange(3), 40)
    values = rng.standard_normal((120, 2))
    values[::7, 1] = np.nan
    unit_terms = [(units == unit) * steps**power for unit in range(3) for power in range(unit_degree + 1)]
    angle = 2 * np.pi * steps / 7
    design = np.column_stack(
        [*unit_terms, *((steps / 40) ** power for power in (1, 2, 3)), np.sin(angle), np.cos(angle)]
    )
    residuals = TrendModel(39, 3, ((7, 1),), unit_degree).residualize_columns(values, steps, units)
    for column, actual in zip(values.T, residuals.T, strict=True):
        observed = ~np.isnan(column)
        expected = column - design @ np.linalg.lstsq(design[observed], column[observed])[0]
        np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_detrending_preserves_stationary_values_and_seasonal_mean():
    frame = build_series(range(500), slow=apply_ar1_filter(np.random.default_rng(2).standard_normal(500), 0.8))
    np.testing.assert_array_equal(lagged(frame, Timeline("when")).frame[["x", "slow"]], frame[["x", "slow"]][1:])
    table = lagged(frame.assign(x=frame["x"] + 50 + 20 * np.sin(frame["when"] / 4)), Timeline("when"))
    assert has_notice(table.notices, "detrended", "25.1 steps", "“x”")
    assert np.abs(table.frame["x"] - 50 - frame["x"][1:].to_numpy()).max() < 0.6


def test_detrending_is_invariant_to_scale_and_row_and_column_order():
    frame, timeline = simulate_trending_series("a shared peak and trends", 0).drop(columns="unit"), Timeline("time")
    transformed_frame = frame.assign(s0=frame["s0"] * 1e9 + 5e9).sample(frac=1, random_state=0).iloc[:, ::-1]
    original, transformed = lagged(frame, timeline), lagged(transformed_frame, timeline)
    assert original.trend_model == transformed.trend_model
    np.testing.assert_allclose(original.frame["s0"], transformed.frame["s0"] / 1e9 - 5, atol=1e-8)

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.assertions import raises_code
from workbench.errors import InvalidParameterError, LimitExceededError
from workbench.stats.independence import independence_test


def simulate_categorical_frame(row_count, cardinalities, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        name: rng.choice(cardinality, row_count, p=rng.dirichlet([1] * cardinality))
        for name, cardinality in cardinalities.items()
    }
    return pd.DataFrame(columns).astype(str)


def compute_reference_g_squared(frame, conditioning_set):
    statistic = df = 0
    for _, stratum in frame.groupby(conditioning_set or np.zeros(len(frame))):
        result = stats.chi2_contingency(pd.crosstab(stratum.x, stratum.y), False, lambda_="log-likelihood")
        statistic, df = statistic + result.statistic, df + result.dof
    return statistic, df


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
@pytest.mark.parametrize(
    "cardinalities",
    [{"x": 2, "y": 3}, {"x": 4, "y": 3, "a": 5, "b": 2}, {"x": 40, "y": 3, "a": 2}, {"x": 12, "y": 12, "a": 20}],
    ids=["two columns", "counted by bits", "many states", "many cells"],
)
def test_categorical_test_matches_g_squared_with_adjusted_df(cardinalities, missing_fraction):
    frame = simulate_categorical_frame(777, cardinalities)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < missing_fraction)
    conditioning_set = list(cardinalities)[2:]
    statistic, df = compute_reference_g_squared(frame.dropna(), conditioning_set)
    result = independence_test(frame, "x", "y", conditioning_set)
    assert (result.statistic, result.df, result.rows) == (pytest.approx(statistic), df, len(frame.dropna()))
    assert result.p_value == pytest.approx(stats.chi2.sf(statistic, df))


def test_xor_is_dependent_only_given_third_column():
    rng = np.random.default_rng(0)
    x, z = rng.integers(2, size=(2, 2000))
    frame = pd.DataFrame({"x": x, "z": z, "y": x ^ z ^ (rng.random(2000) < 0.1)})
    for table in (frame, frame.astype(str)):
        assert independence_test(table, "x", "y", ["z"]).p_value < 1e-50
        assert independence_test(table, "x", "y").p_value > 0.01


def test_numeric_test_matches_partial_correlation_t_test():
    z, x, y = np.random.default_rng(0).standard_normal((3, 80))
    frame = pd.DataFrame({"z": z, "x": x + z, "y": y + z + 0.2 * x})
    precision = np.linalg.inv(frame.corr())
    r = precision[1, 2] / np.sqrt(precision[1, 1] * precision[2, 2])
    expected = 2 * stats.t.sf(abs(r) * np.sqrt(77 / (1 - r**2)), 77)
    assert independence_test(frame, "x", "y", ["z"]).p_value == pytest.approx(expected, rel=1e-3)


def test_mixed_test_matches_anova():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=200)
    frame = pd.DataFrame({"x": codes.astype(str), "y": rng.standard_normal(200) + 0.3 * (codes == 1)})
    expected = stats.f_oneway(*(rows.y for _, rows in frame.groupby("x"))).pvalue
    assert independence_test(frame, "x", "y").p_value == pytest.approx(expected, rel=1e-3)


def test_categorical_test_given_numeric_matches_logistic_regression():
    rng = np.random.default_rng(0)
    z = rng.standard_normal(1500)
    x = z + rng.logistic(size=1500) > 0
    y = z + 0.5 * x + rng.logistic(size=1500) > 0

    def compute_deviance(*features):
        design = np.column_stack(features)
        return 2 * 1500 * log_loss(x, LogisticRegression(alpha=0.01).fit(design, x).predict_proba(design))

    result = independence_test(pd.DataFrame({"x": x, "y": y, "z": z}), "x", "y", ["z"])
    assert result.statistic == pytest.approx(compute_deviance(z) - compute_deviance(z, y), abs=0.15)


NULL_MODELS = {
    "skewed numbers": lambda z, a, b, e, f: {"x": np.exp(z + e), "y": (z + f) ** 3, "z": z},
    "categories driven by a number": lambda z, a, b, e, f: {"x": 3 * z + e > 0, "y": 3 * z + f > 1, "z": z},
    "numbers driven by an interaction": lambda z, a, b, e, f: {"x": (a ^ b) + e, "y": (a ^ b) + f, "a": a, "b": b},
    "one of each": lambda z, a, b, e, f: {"x": z + a + e, "y": z + a + f > 0, "z": z, "a": a},
}


@pytest.mark.parametrize("null_model", NULL_MODELS)
def test_type_i_error_rate_is_near_significance_level(null_model):
    rng, rejection_count = np.random.default_rng(0), 0
    for _ in range(150):
        z, e, f = rng.standard_normal((3, 400))
        frame = pd.DataFrame(NULL_MODELS[null_model](z, *(rng.random((2, 400)) < 0.5), e, f))
        rejection_count += independence_test(frame, "x", "y", frame.columns[2:]).p_value < 0.05
    assert 1 <= rejection_count <= 15


@pytest.mark.parametrize(
    "columns",
    [
        {"x": ["a"] * 40, "y": ["a", "b"] * 20},
        {"x": [7.0] * 40, "y": np.arange(40.0)},
        {"x": ["a", "b"] * 20, "y": ["a", "a", "b", "b"] * 10, "z": ["c", "d"] * 20},
        {"x": np.arange(40.0), "y": np.sin(np.arange(40)), "z": 2 * np.arange(40.0)},
        {"x": [1.0, 2.5, None, None], "y": [None, None, 1.0, 3.0]},
    ],
    ids=["constant text", "constant number", "fixed by the given", "a multiple of the given", "no complete row"],
)
def test_independence_test_reports_degenerate_data_as_untestable(columns):
    result = independence_test(pd.DataFrame(columns), "x", "y", list(columns)[2:])
    assert (result.is_testable, result.statistic, result.p_value) == (False, None, None)
    assert "Not testable" in result.reason


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"y": "why"}, (InvalidParameterError, "unknown_column", "“why”")),
        ({"y": "x"}, (InvalidParameterError, "duplicate_column", "“x”")),
        ({"y": "y", "given": ["x"]}, (InvalidParameterError, "duplicate_column", "“x”")),
        ({"y": "id"}, (LimitExceededError, "too_many_states", "200")),
        ({"y": "y", "block": "nowhere"}, (InvalidParameterError, "unknown_column", "“nowhere”")),
    ],
)
def test_independence_test_raises_for_invalid_arguments(arguments, expected_error):
    frame = simulate_categorical_frame(300, {"x": 2, "y": 2}).assign(id=[f"row {index}" for index in range(300)])
    with raises_code(*expected_error):
        independence_test(frame, "x", **arguments)

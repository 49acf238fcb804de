import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

from workbench.data.variables import coerce_variables
from workbench.stats.weights import EdgeWeight, compute_edge_weight, prepare_table


def compute_weight(columns, source="x", target="y", other_parents=()):
    return compute_edge_weight(
        prepare_table(coerce_variables(pd.DataFrame(columns)).frame), source, target, other_parents
    )


def test_gaussian_weight_and_sign_match_partial_correlation():
    z, x, y = np.random.default_rng(0).standard_normal((3, 5000))
    frame = pd.DataFrame({"x": x + 2 * z, "y": y - 0.5 * x + 2 * z, "z": z})
    precision = np.linalg.inv(frame.corr())
    partial = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert compute_weight(frame, other_parents=["z"]) == EdgeWeight(pytest.approx(-partial, abs=1e-3), -1, 5000)
    assert compute_weight(frame).sign == 1


def test_categorical_weight_matches_bias_corrected_mutual_information():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=600)
    y = np.where(rng.random(600) < 0.3, x, rng.integers(3, size=600))
    expected = np.sqrt(1 - np.exp(-2 * (mutual_info_score(x, y) - 4 / (2 * 600))))
    assert compute_weight({"x": x.astype(str), "y": y.astype(str)}) == EdgeWeight(
        pytest.approx(expected, abs=1e-6), 0, 600
    )


def test_weight_is_near_zero_for_independent_high_cardinality_columns():
    x, y = np.random.default_rng(0).integers(10, size=(2, 3000)).astype(str)
    assert compute_weight({"x": x, "y": y}).weight < 0.1


def test_ordinal_edge_has_sign_despite_non_monotonic_trend():
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=900)
    x = pd.Categorical.from_codes(level, ["low", "mid", "high"], ordered=True)
    assert compute_weight({"x": x, "y": -3.0 * (level > 0) + 0.5 * (level > 1) + rng.standard_normal(900)}).sign == -1
    assert compute_weight({"x": x.as_unordered(), "y": level + rng.standard_normal(900)}).sign == 0


def test_weight_uses_complete_cases_of_family_only():
    x, y, z, other = np.random.default_rng(0).standard_normal((4, 1000))
    frame = pd.DataFrame({"x": x, "y": x + y, "z": z > 0, "other": other}).astype({"z": object})
    complete = compute_weight(frame[150:], other_parents=["z"])
    frame.loc[:99, "x"], frame.loc[50:149, "z"], frame.loc[500:, "other"] = None, None, None
    assert compute_weight(frame, other_parents=["z"]) == EdgeWeight(pytest.approx(complete.weight, abs=1e-5), 1, 850)


def test_weight_is_none_when_not_estimable():
    names = [f"row {index}" for index in range(300)]
    frame = {"x": ["a", "b"] * 150, "y": ["c", "c", "d"] * 100, "copy": [0, 1] * 150, "id": names, "empty": np.nan}
    assert compute_weight(frame, other_parents=["copy"]) == EdgeWeight(None, 0, 300)
    assert compute_weight(frame, source="id") == compute_weight(frame, source="empty") == EdgeWeight(None, 0, 0)


def test_weight_detects_u_shaped_relation():
    x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    assert compute_weight({"x": x, "y": np.abs(x) + noise / 3 > 0.7}).weight > 0.4

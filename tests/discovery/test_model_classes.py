"""The default learner on nonlinear relations, non-Gaussian noise and coarse scales."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.learning import cases
from tests.discovery.simulation import get_skeleton, parse_edges
from workbench.discovery.learning import learn
from workbench.graph.knowledge import Knowledge
from workbench.kernels.columns import ORDINAL, allocate_scratch
from workbench.kernels.splines import evaluate_spline_fit
from workbench.stats.latent_correlation import estimate_latent_correlation
from workbench.stats.preparation import prepare_table
from workbench.stats.splines import build_splines, find_nonlinear_pairs


def simulate_u_shaped_confounder(row_count):
    z, x_noise, y_noise = np.random.default_rng(0).standard_normal((3, row_count))
    return pd.DataFrame({"x": z**2 + x_noise, "y": 2 * z**2 + y_noise, "z": z})


def count_wrong_pairs(case):
    return len(get_skeleton(learn(case.frame).graph.edges) ^ get_skeleton(case.dag))


@pytest.mark.parametrize("row_count", [500, 20_000])
def test_learn_finds_u_shaped_confounder(row_count):
    result = learn(simulate_u_shaped_confounder(row_count))
    assert get_skeleton(result.graph.edges) == get_skeleton(parse_edges("z>x z>y"))
    assert result.edges["weight"].min() > 0.6


@pytest.mark.parametrize("row_count", [2000, 20_000])
@pytest.mark.parametrize(
    ("mechanisms", "noise"), [("saturating", "Gaussian"), ("non-monotone", "uniform"), ("linear", "exponential")]
)
def test_learn_recovers_skeleton_of_additive_model(mechanisms, noise, row_count):
    assert count_wrong_pairs(cases.simulate_additive(mechanisms, noise, row_count, seed=11, node_count=8)) <= 1


def test_nonlinear_search_is_invariant_to_units_and_column_order():
    frame = cases.simulate_additive("non-monotone", "Gaussian", 600, seed=12, node_count=7).frame
    pd.testing.assert_frame_equal(learn(frame).edges, learn(frame.iloc[:, ::-1] * 1e3 + 5).edges, atol=1e-5)


@pytest.mark.parametrize("is_coarse", [False, True])
def test_every_model_class_obeys_knowledge(is_coarse):
    case = cases.simulate_additive("linear" if is_coarse else "saturating", "Gaussian", 20_000, seed=13, node_count=7)
    frame = cases.discretize_to_scales(case, 13).frame if is_coarse else case.frame
    first, second, *_ = sorted(case.dag)
    graph = learn(frame, knowledge=Knowledge(required=[first[::-1]], forbidden=[second, second[::-1]])).graph
    assert graph.has_edge(*first[::-1])
    assert frozenset(second) not in get_skeleton(graph.edges)


def test_linear_gaussian_table_has_no_nonlinear_pair():
    for seed in range(10):
        assert not find_nonlinear_pairs(prepare_table(cases.simulate_gaussian(20, 4, 500, seed).frame).columns).any()


def test_spline_gain_equals_least_squares():
    columns = prepare_table(simulate_u_shaped_confounder(800)).columns
    splines = build_splines(columns, np.array([True, False, True]))
    gain, spline_count, _ = evaluate_spline_fit(columns, splines, np.array([0, 2, 1]), 0.0, allocate_scratch(columns))
    response, linear = splines.values[1], splines.values[[0, 2]]
    linear_error, spline_error = (
        np.linalg.lstsq(features.T, response)[1][0] for features in (linear, np.vstack([linear, splines.values[3:]]))
    )
    assert spline_count == len(splines.values) - 3
    assert gain == pytest.approx(400 * np.log(linear_error / spline_error), rel=1e-3)


def test_latent_correlation_matches_generating_correlation():
    expected = np.array([[1, 0.8, -0.5, 0.4], [0.8, 1, -0.3, 0.6], [-0.5, -0.3, 1, 0.1], [0.4, 0.6, 0.1, 1]])
    a, b, c, d = np.random.default_rng(0).multivariate_normal(np.zeros(4), expected, 100_000).T
    binary = pd.Categorical(np.where(d > 0.7, "high", "low"), ["high", "low"])
    frame = pd.DataFrame({"a": np.digitize(a, [-1, 0, 0.5, 2]), "b": np.digitize(b, [0, 1]), "c": c, "d": binary})
    latent, efficiency = estimate_latent_correlation(prepare_table(frame).columns)
    assert np.abs(latent) == pytest.approx(np.abs(expected), abs=0.012)
    assert np.linalg.det(latent) == pytest.approx(np.linalg.det(expected), rel=0.1)
    assert 0 < efficiency < 1


@pytest.mark.parametrize("level_count", [3, 5])
def test_coarse_scales_add_no_false_edges(level_count):
    case = cases.simulate_additive("linear", "Gaussian", 50_000, seed=14, node_count=10)
    assert count_wrong_pairs(cases.discretize_to_scales(case, 14, level_count)) <= 1


def test_strongly_correlated_scales_stay_ordinal():
    common, *noise = np.random.default_rng(0).standard_normal((5, 20_000))
    frame = pd.DataFrame(
        {index: np.digitize(common + 0.6 * row, [-1.2, -0.4, 0.4, 1.2]) for index, row in enumerate(noise)}
    )
    assert (prepare_table(frame).columns.kind == ORDINAL).all()


def test_scale_that_is_itself_the_cause_adds_no_false_edges():
    values, columns = np.zeros(50_000), {}
    for name, noise in zip("abcd", np.random.default_rng(0).standard_normal((4, 50_000)), strict=True):
        values = columns[name] = np.digitize(0.8 * (values - values.mean()) + noise, [-1.5, -0.5, 0.5, 1.5])
    assert get_skeleton(learn(pd.DataFrame(columns)).graph.edges) == get_skeleton(parse_edges("a>b b>c c>d"))

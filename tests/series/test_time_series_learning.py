import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.public_data import get_public_file
from tests.series.simulation import TREND_SCENARIOS, apply_ar1_filter, simulate_svar, simulate_trending_series
from workbench.data.sampling_design import TimeSeriesDesign
from workbench.data.timeseries.lags import Timeline, lagged
from workbench.data.timeseries.time_axis import TimeAxis
from workbench.discovery.algorithms.group_lasso import GroupLassoProblem
from workbench.discovery.algorithms.notears import solve_notears
from workbench.discovery.learning import resample
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.registry import LEARNERS
from workbench.discovery.task import EdgeConstraints
from workbench.graph.causal_graph import from_networkx
from workbench.stats.robust import RobustFit

parametrize_methods = pytest.mark.parametrize("method", [name for name in LEARNERS if name != "fci"])


def get_edge_set(result):
    return set(zip(result.edges["source"], result.edges["target"], strict=True))


def get_cross_series_edges(result):
    return {(a, b) for a, b in get_edge_set(result) if TimeAxis(1).get_variable(a) != b}


def simulate_lagged_effect(step_count=3000, contemporaneous_effect=0.0):
    """Return AR(1) series in which x affects y at lag 1 by 0.5, and z at lag 0 by `contemporaneous_effect`."""
    x, y, z = np.random.default_rng(0).standard_normal((3, step_count))
    x = apply_ar1_filter(x, 0.7)
    z = apply_ar1_filter(z + contemporaneous_effect * x, 0.5)
    return pd.DataFrame({"x": x, "y": apply_ar1_filter(y + 0.5 * np.r_[0, x[:-1]], 0.6), "z": z})


def estimate_slope(model, cause, outcome):
    variable = model.get_variable(cause)
    change = wb.effect(model, outcome, {cause: variable.states[-1]}, versus={cause: variable.states[0]}).change
    return (change.low + change.high) / 2 / (variable.means[-1] - variable.means[0])


@parametrize_methods
@pytest.mark.parametrize("lags", [1, 2])
def test_learned_graph_is_stationary_and_forward_in_time(method, lags):
    frame, true_edges = simulate_svar(8, lags, 3)
    frame["kind"] = np.where(
        frame["v00"].shift(1) + frame["v01"].sample(frac=1, random_state=0).to_numpy() > 0, "a", "b"
    )
    frame.loc[::17, ["v02", "kind"]] = None
    result = wb.learn(frame, method, time="time", lags=lags)
    graph = result.graph
    for source, target, edge in graph.edges(data=True):
        assert TimeAxis(1).get_lag(source) >= TimeAxis(1).get_lag(target)
        assert all(graph.edges[shifted_edge] == edge for shifted_edge in TimeAxis(lags).list_shifts((source, target)))
    assert get_edge_set(result) == {(a, b) for a, b in graph.edges if not TimeAxis(1).get_lag(b)}
    assert result.edges["lag"].tolist() == list(map(TimeAxis(1).get_lag, result.edges["source"]))
    assert len(get_edge_set(result) & true_edges) >= 0.4 * len(true_edges)
    assert all(TimeAxis(1).get_lag(name) for endpoints in graph.graph.get("hidden_causes", ()) for name in endpoints)
    assert set(wb.fit(graph, result.frame).variables) == set(graph) == set(result.frame)


def test_default_method_recovers_edges_in_any_row_and_column_order():
    frame, true_edges = simulate_svar(15, 2, 0)
    result = wb.learn(frame, time="time", lags=2)
    assert len(get_edge_set(result) ^ true_edges) <= 0.15 * len(true_edges)
    shuffled_result = wb.learn(frame.sample(frac=1, random_state=0).iloc[:, ::-1], time="time", lags=2, workers=1)
    assert shuffled_result.edges.equals(result.edges)
    assert shuffled_result.graph.graph == result.graph.graph


@pytest.mark.parametrize("scenario", TREND_SCENARIOS)
def test_trends_neither_add_nor_mask_edges(scenario):
    def learn_edge_sets(effect):
        return [
            get_cross_series_edges(
                wb.learn(simulate_trending_series(scenario, seed, 4, effect), time="time", unit="unit")
            )
            for seed in range(5)
        ]

    assert sum(map(len, learn_edge_sets(0))) <= 2  # of 90 pairs
    assert sum(("s0 (t-1)", "s1") in edges for edges in learn_edge_sets(0.5)) >= 4


@pytest.mark.parametrize("scenario", ["straight trends", "walks with drift", "a shared season", "units with levels"])
def test_required_edge_has_unbiased_effect_under_trends(scenario):
    knowledge = wb.Knowledge(required=[("s0 (t-1)", "s1")])
    for effect in (0, 0.5):
        result = wb.learn(
            simulate_trending_series(scenario, 0, 3, effect), knowledge=knowledge, time="time", unit="unit"
        )
        assert estimate_slope(wb.fit(result.graph, result.frame), "s0 (t-1)", "s1") == pytest.approx(effect, abs=0.15)


@pytest.mark.parametrize(("step_count", "period"), [(48, 12), (130, 52)])
def test_shared_seasonality_in_short_series_adds_no_edges(step_count, period):
    rng, angles = np.random.default_rng(0), 2 * np.pi / period * np.arange(step_count)[:, None]
    frames = (2 * np.sin(angles + rng.random(5)) + rng.standard_normal((step_count, 5)) for _ in range(6))
    assert (
        sum(len(get_cross_series_edges(wb.learn(pd.DataFrame(values), lags=1))) for values in frames) <= 2
    )  # of 180 pairs


def test_fixed_effects_in_short_panels_add_no_lagged_edges():
    x, noise, level = np.random.default_rng(0).standard_normal((3, 2000, 5))
    frame = pd.DataFrame({"x": (x + level[:, :1]).ravel(), "y": (x + noise + 2 * level[:, :1]).ravel()})
    result = wb.learn(frame.assign(unit=np.arange(10_000) // 5), unit="unit", lags=1)
    assert [set(edge) for edge in get_edge_set(result)] == [{"x", "y"}]


def test_wald_pruning_retains_xor_parents():
    a, b, noise = np.random.default_rng(0).random((3, 1000)) < np.array([[0.5], [0.5], [0.05]])
    frame = pd.DataFrame({"a": a, "b": b, "c": np.roll(a ^ b, 1) ^ noise})
    result = wb.learn(frame, knowledge=wb.Knowledge(required=[("a (t-1)", "c")]), lags=1)
    assert get_edge_set(result) == {("a (t-1)", "c"), ("b (t-1)", "c")}


def test_effect_adjusts_for_confounding_by_unobserved_lags():
    result = wb.learn(simulate_lagged_effect(), lags=1)
    assert get_cross_series_edges(result) == {("x (t-1)", "y")}
    assert result.graph.graph["hidden_causes"] == [("x (t-1)", "y (t-1)")]
    model = wb.fit(result.graph, result.frame)
    assert estimate_slope(model, "x (t-1)", "y") == pytest.approx(0.5, abs=0.06)
    assert estimate_slope(model, "y (t-1)", "x") == pytest.approx(0, abs=0.05)


def test_effect_confounded_by_unobserved_lags_requires_step_index():
    frame = simulate_lagged_effect(contemporaneous_effect=0.8)
    result = wb.learn(frame, lags=1)
    with raises_code(wb.InvalidDataError, "missing_step_index"):
        estimate_slope(wb.fit(result.graph, result.frame.reset_index(drop=True)), "x (t-1)", "z")
    model = wb.fit(result.graph, result.frame)
    assert estimate_slope(model, "x (t-1)", "z") == pytest.approx(0.8 * 0.5 + 0.7 * 0.8, abs=0.12)


def test_fit_and_effect_handle_large_lagged_district():
    values = np.random.default_rng(0).standard_normal((600, 30))
    for step in range(1, 600):
        values[step] += 0.5 * values[step - 1] + 0.4 * np.roll(values[step - 1], 1)
    result = wb.learn(pd.DataFrame(values).add_prefix("v"), lags=1)
    assert len(result.graph.graph["hidden_causes"]) >= 30
    assert estimate_slope(wb.fit(result.graph, result.frame), "v3 (t-1)", "v4") == pytest.approx(0.4, abs=0.15)


@parametrize_methods
def test_knowledge_applies_at_every_shift(method):
    knowledge = wb.Knowledge(required=[("z (t-2)", "x (t-1)")], forbidden=[("y (t-2)", "y (t-1)")], no_effects=["x"])
    graph = wb.learn(simulate_lagged_effect(500), method, knowledge, lags=2).graph
    assert {("z (t-1)", "x"), ("z (t-2)", "x (t-1)"), ("x (t-1)", "x")} <= set(graph.edges)
    assert not graph.has_edge("y (t-1)", "y")
    assert all(TimeAxis(1).get_variable(b) == "x" for a, b in graph.edges if TimeAxis(1).get_variable(a) == "x")


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (
            {"lags": 1, "knowledge": wb.Knowledge(required=[("x", "y (t-1)")])},
            (wb.InvalidGraphError, "edge_backward_in_time"),
        ),
        ({"lags": 1, "knowledge": wb.Knowledge(required=[("x (t-2)", "y")])}, (wb.ConflictError, "edge_exceeds_lags")),
        (
            {"lags": 1, "knowledge": wb.Knowledge(no_causes=["w (t-1)"])},
            (wb.InvalidParameterError, "unknown_column", "“w (t-1)”"),
        ),
        (
            {"lags": 1, "knowledge": wb.Knowledge(required=[("x", "y"), ("y (t-1)", "x (t-1)")])},
            (wb.ConflictError, "cycle"),
        ),
        ({"lags": 1, "block": "z"}, (wb.InvalidParameterError, "incompatible_arguments")),
        ({"unit": "z"}, (wb.InvalidParameterError, "missing_time_column")),
        ({"lags": 45}, (wb.InsufficientDataError, "too_few_rows", "10")),
    ],
)
def test_learn_raises_with_cause_for_invalid_time_options(arguments, expected_error):
    with raises_code(*expected_error):
        wb.learn(simulate_lagged_effect(50), **arguments)


def test_dynotears_penalizes_lagged_and_contemporaneous_edges_separately():
    frame = simulate_lagged_effect(500, contemporaneous_effect=0.8)
    assert set(wb.learn(frame, "notears", lags=1).edges["lag"]) == {0, 1}
    assert set(wb.learn(frame, "notears", lags=1, penalty=1).edges["lag"]) == {1}
    assert set(wb.learn(frame, "notears", lags=1, lag_penalty=1).edges["lag"]) == {0}


def test_dynotears_reaches_optimum_over_contemporaneous_orders():
    table = lagged(simulate_lagged_effect(500, contemporaneous_effect=0.8)[["x", "z"]], Timeline(None)).frame
    covariance, allowed = table.corr().to_numpy(), ~np.eye(4, dtype=bool) & (np.arange(4) < 2)
    penalty = np.repeat([[0.1], [0.1], [0.02], [0.02]], 4, axis=1)

    def compute_objective(weights):
        residual_map = (np.eye(4) - weights)[:, :2]
        return np.trace(residual_map.T @ covariance @ residual_map) / 2 + (penalty * np.abs(weights)).sum()

    def minimize_objective(forbidden_edge):
        free_mask = allowed.copy()
        free_mask[forbidden_edge] = False
        return optimize.minimize(
            lambda flat: compute_objective(flat.reshape(4, 4) * free_mask), np.zeros(16), method="Powell", tol=1e-10
        ).fun

    regression = GroupLassoProblem(covariance, np.arange(5), penalty)
    weights = solve_notears(regression, EdgeConstraints(allowed, np.zeros((4, 4), bool)), 100, ProgressMonitor())[0]
    assert compute_objective(weights) == pytest.approx(
        min(minimize_objective((0, 1)), minimize_objective((1, 0))), abs=1e-4
    )


def test_block_bootstrap_gives_equal_stability_at_every_shift():
    table = lagged(simulate_lagged_effect(500), Timeline(None))
    design, rng = TimeSeriesDesign.from_steps(table.steps, 1), np.random.default_rng(0)
    sampled_indices = design.take_units(design.draw_units(rng), rng)[0]
    assert 0.5 < len(sampled_indices) / 500 < 0.75 and (np.diff(sampled_indices) == 1).mean() > 0.9
    result = wb.learn(simulate_lagged_effect(500), lags=2, bootstrap=10)
    assert result.stability == resample(simulate_lagged_effect(500), replicates=10, lags=2, workers=1)
    assert result.stability.get_stability("x (t-1)", "y") == result.stability.get_stability("x (t-2)", "y (t-1)") == 1
    assert "lag" in result.missing_edges


@pytest.mark.parametrize(("folds", "test_fraction"), [(5, None), (2, 0.3)])
def test_time_series_splits_do_not_overlap_in_steps(folds, test_fraction):
    steps = np.tile(np.arange(2, 42), 3)
    splits = list(TimeSeriesDesign.from_steps(steps, 2).split_rows(folds, test_fraction, 0))
    assert all(steps[train_mask].max() == steps[test_mask].min() - 3 for train_mask, test_mask in splits)
    assert sum(test_mask for _, test_mask in splits).tolist() == (steps >= (30 if test_fraction else 22)).tolist()


def test_evaluate_tests_on_later_rows():
    frame = simulate_lagged_effect(1000)
    result = wb.learn(frame, lags=1)
    assert wb.evaluate(result.graph, result.frame, "y").model.accuracy > 0.45
    sign_flipped = result.frame.assign(y=np.where(result.frame.index >= 800, -1, 1) * result.frame["y"])
    assert wb.evaluate(result.graph, sign_flipped, "y", test_share=0.2).model.accuracy < 0.2
    with raises_code(wb.InvalidParameterError, "missing_steps"):
        wb.evaluate(result.graph, result.frame.reset_index(drop=True), "y")


def test_robust_statistic_matches_hc3():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 2))
    y = 0.3 * x[:, :1] + x[:, :1] ** 2 * rng.standard_normal((200, 1))
    x, y = x - x.mean(axis=0), y - y.mean()
    coefficients = np.linalg.lstsq(x, y)[0][:, 0]
    # HC3 sums the squared changes from leaving each row out.
    jackknife_changes = [
        np.linalg.lstsq(np.delete(x, row, 0), np.delete(y, row))[0] - coefficients for row in range(200)
    ]
    statistics = RobustFit.from_features(y, [x[:, :1], x[:, 1:]]).compute_robust_wald_statistics()[0]
    assert statistics[0] == pytest.approx(coefficients[0] ** 2 / np.square(jackknife_changes).sum(axis=0)[0])


def test_learn_finds_annual_season_and_budapest_pest_edge_in_chickenpox():
    result = wb.learn(wb.read_table(get_public_file("tables/hungary_chickenpox.csv")).frame, lags=1)
    assert result.lagged.trend_model.seasons[0][0] == pytest.approx(52.2, abs=0.3)
    assert "PEST" in from_networkx(result.graph)[0].neighbors["BUDAPEST"]
    scores = wb.evaluate(result.graph, result.frame, "PEST")
    assert scores.model.log_loss < scores.constant.log_loss


def test_learn_reports_autocorrelation_without_lags():
    noise = pd.DataFrame(np.random.default_rng(0).standard_normal((300, 4)), columns=list("abcd"))

    def has_autocorrelation_notice(frame, **options):
        return has_notice(wb.learn(frame, **options).notices, "autocorrelated_rows")

    assert has_autocorrelation_notice(noise.cumsum())
    assert (
        not has_autocorrelation_notice(noise.cumsum(), lags=1)
        and not has_autocorrelation_notice(noise)
        and not has_autocorrelation_notice(noise.sort_values("a"))
    )

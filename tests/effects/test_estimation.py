from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import workbench as wb
from benchmarks.effects import real
from benchmarks.effects.cases import build_confounded_graph, list_specified_cases
from benchmarks.effects.coverage import measure_case
from tests.assertions import raises_code
from tests.model.networks import compute_joint, make_binary_model, make_random_model, sample_rows
from workbench.errors import InsufficientDataError
from workbench.graph.separation import find_adjustment_set, find_backdoor_path, find_causal_path_nodes
from workbench.model.cpt import TableTooLargeError

CASES = list_specified_cases()
TRIANGLE = nx.DiGraph([("Z", "X"), ("Z", "Y"), ("X", "Y")])


def simulate_confounded(seed, row_count=20_000, effect_size=0.0):
    z, treatment_noise, outcome_noise = np.random.default_rng(seed).normal(size=(3, row_count))
    return pd.DataFrame(
        {"Z": z, "X": z + treatment_noise > 0, "Y": z + outcome_noise + effect_size * (z + treatment_noise > 0) > 0}
    )


def estimate_change(frame, graph=TRIANGLE, **options):
    return wb.effect(wb.fit(graph, frame, **options), "Y", {"X": True}, versus={"X": False}, state=True)


def test_effect_is_unbiased_by_a_binned_confounder():
    results = [estimate_change(simulate_confounded(seed)) for seed in range(8)]
    assert abs(np.mean([result.change.low for result in results])) < 0.005
    assert {(result.estimator, result.adjustment_set) for result in results} == {("aipw", frozenset("Z"))}


def test_effect_does_not_depend_on_bins_units_names_or_column_order():
    study = CASES["Interactions"](0)
    expected = study.estimate_effect().change
    names = {"x0": "c", "x1": "b (t-1)", "x2": "a", "t": "t", "y": "y"}
    frame = study.frame.assign(x0=lambda rows: 1000 * rows["x0"] + 5).rename(columns=names).iloc[:, ::-1]
    model = wb.fit(nx.relabel_nodes(study.graph, names), frame, bins={"a": wb.Bins(count=2), "y": wb.Bins(cuts=[0])})
    change = wb.effect(model, "y", {"t": 1}, versus={"t": 0}).change
    assert [change.low, *change.interval] == pytest.approx([expected.low, *expected.interval], abs=1e-6)


def test_effect_without_covariates_equals_welchs_interval():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.arange(300) < 100}).assign(y=lambda rows: generator.normal(rows["t"], 1 + rows["t"]))
    test = ttest_ind(frame["y"][:100], frame["y"][100:], equal_var=False)
    for level in (0.9, 0.99):
        result = wb.effect(wb.fit(nx.DiGraph(["ty"]), frame), "y", {"t": True}, versus={"t": False}, level=level)
        assert result.change.interval == pytest.approx(tuple(test.confidence_interval(level)), abs=0.005)


@pytest.mark.parametrize("name", CASES)
def test_estimate_is_within_its_margin_of_the_truth(name):
    """A gross error shows in three seeds; the benchmark measures coverage."""
    studies = [CASES[name](seed) for seed in range(3)]
    changes = [study.estimate_effect().change for study in studies]
    margin = np.mean([np.ptp(change.interval) / 2 for change in changes])
    assert abs(np.mean([change.low for change in changes]) - studies[0].truth) < 1.4 * margin
    if efficient_error := studies[0].efficient_error:
        assert margin < 1.5 * 1.645 * efficient_error


@pytest.mark.parametrize("name", ["One confounder, 400 rows", "Merged states of a confounder"])
def test_interval_has_nominal_coverage(name):
    assert 0.82 <= measure_case(CASES[name], range(100), False)[0] <= 0.97


def test_effect_uses_exact_dose_and_raises_outside_observed_range():
    study = CASES["Dose 20 against 5, logarithmic"](0)
    model = wb.fit(study.graph, study.frame)
    results = [wb.effect(model, "y", {"t": dose}, versus={"t": 5}).change.low for dose in (200, 500)]
    assert model.variables["t"].get_state_index(200) == model.variables["t"].get_state_index(500)
    assert results == pytest.approx(np.log([40, 100]), abs=0.3)
    with raises_code(InsufficientDataError, "dose_out_of_range", "“t”", "1e+09"):
        wb.effect(model, "y", {"t": 1e9})


def test_fit_and_effect_need_no_cpt_for_58_confounders():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.standard_normal((1500, 58))).add_prefix("x")
    graph, index = build_confounded_graph(list(frame)), frame.sum(axis=1) / 8
    frame["t"] = generator.normal(index / 2) > 0
    frame["y"] = generator.normal(frame["t"] + 2 * index)
    model = wb.fit(graph, frame)
    assert wb.effect(model, "y", {"t": True}, versus={"t": False}).change.low == pytest.approx(1, abs=0.2)
    assert model.query("y", do={"t": True}).sum() == pytest.approx(model.query("x0").sum())
    for operation in (lambda: model.table("y"), model.to_pgmpy, lambda: model.query("y"), lambda: model.simulate(5)):
        with pytest.raises(TableTooLargeError):
            operation()


def test_evidence_that_the_treatment_affects_matches_enumeration():
    truth = make_binary_model(
        Z=("", 0.4), X=("Z", [0.2, 0.7]), Y=("ZX", [0.1, 0.5, 0.3, 0.9]), S=("XY", [0.2, 0.7, 0.5, 0.9])
    )
    model = wb.fit(truth.graph, sample_rows(truth, 20_000, np.random.default_rng(0)))
    result = wb.effect(model, "Y", {"X": "1"}, evidence={"S": "1"}, state="1").result
    assert result.low == pytest.approx(truth.query("Y", {"S": "1"}, {"X": "1"})["1"], abs=0.012)


@pytest.mark.parametrize("is_learned", [False, True])
def test_textbook_studies_give_the_published_effects(is_learned):
    for frame, confounders, treatment, outcome, options, bounds in (
        (real.load_smoking(), real.NHEFS_CONFOUNDERS, "qsmk", "wt82_71", {}, (3.2, 3.7)),
        (real.load_job_trial(), [], "treat", "re78", {}, (1600, 1850) if is_learned else (1794, 1795)),
        (real.load_job_survey(), real.JOB_CONFOUNDERS, "treat", "re78", {"population": "treated"}, (1350, 1850)),
    ):
        graph = (
            real.learn_study_graph(frame, treatment, outcome)
            if is_learned
            else real.build_study_graph(confounders, treatment, outcome)
        )
        model = wb.fit(graph, frame)
        assert (
            bounds[0]
            < wb.effect(model, outcome, {treatment: 1}, versus={treatment: 0}, **options).change.low
            < bounds[1]
        )
    overall = wb.effect(model, outcome, {treatment: 1}, versus={treatment: 0})
    assert overall.population_fraction < 0.2 and "can be compared (mostly where" in overall.cautions[0]


def test_cpt_interval_covers_truth_with_sparse_parent_configurations():
    covered_count = 0
    for seed in range(40):
        study = CASES["Randomized, 5 other four-state causes"](seed)
        model = replace(wb.fit(study.graph, study.frame), training=None)
        low, high = wb.effect(model, "y", {"t": 1}, versus={"t": 0}).change.interval
        covered_count += low < study.truth < high
    assert covered_count >= 33


def test_effect_is_unbiased_for_soft_interventions_rules_and_evidence():
    frame = simulate_confounded(1, 60_000, effect_size=1.0)
    model = wb.fit(TRIANGLE, frame, bins={"Z": wb.Bins(cuts=[0], names=["low", "high"])})
    z, noise = np.random.default_rng(5).normal(size=(2, 400_000))
    untreated, treated = z + noise > 0, z + noise + 1 > 0
    for do, truth in [
        ({True: 0.3, False: 0.7}, 0.3 * treated.mean() + 0.7 * untreated.mean()),
        (wb.Rule("Z", {"low": True, "high": False}), np.where(z < 0, treated, untreated).mean()),
    ]:
        assert wb.effect(model, "Y", {"X": do}, state=True).result.low == pytest.approx(truth, abs=0.01)
    conditional = wb.effect(model, "Y", {"X": True}, evidence={"Z": "low"}, state=True)
    assert conditional.result.low == pytest.approx(treated[z < 0].mean(), abs=0.015)


def test_effect_raises_without_any_overlap():
    with pytest.raises(InsufficientDataError):
        estimate_change(simulate_confounded(0, 3000).assign(X=lambda rows: rows["Z"] > 0))


@pytest.mark.parametrize(("untreatable_fraction", "is_trimmed"), [(0.3, False), (0.7, True)])
def test_effect_warns_or_trims_for_never_treated_rows(untreatable_fraction, is_trimmed):
    generator = np.random.default_rng(0)
    is_closed = generator.random(4000) < untreatable_fraction
    t = ~is_closed & (generator.random(4000) < 0.5)
    frame = pd.DataFrame({"z": np.where(is_closed, "closed", "open"), "t": t, "y": generator.normal(t + 2 * is_closed)})
    model = wb.fit(build_confounded_graph(["z"]), frame)
    default, trimmed = (
        wb.effect(model, "y", {"t": True}, versus={"t": False}, population=name) for name in ("all", "overlap")
    )
    assert trimmed.population_fraction == pytest.approx(1 - untreatable_fraction, abs=0.03)
    assert trimmed.change.low == pytest.approx(1, abs=0.12) and "“z” is open" in trimmed.cautions[0]
    assert (default == trimmed) == is_trimmed and "cannot answer" in default.cautions[0]


@pytest.mark.parametrize("seed", range(25))
def test_adjustment_set_and_back_door_path_agree_with_exact_inference(seed):
    model = make_random_model(np.random.default_rng(seed))
    graph, joint_distribution = model.graph, compute_joint(model.tables)
    for x, y in combinations(model.variables, 2):
        interventional = model.query(y, do={x: "0"})
        assert (find_backdoor_path(graph, x, y) is None) == np.allclose(
            interventional, model.query(y, {x: "0"}), atol=1e-10
        )
        if find_causal_path_nodes(graph, [x], y):
            z = "".join(sorted(find_adjustment_set(graph, [x], y)))
            table = np.einsum(f"abcdef->{x}{y}{z}", joint_distribution)
            adjusted = table[0] / table[0].sum(axis=0) * table.sum(axis=(0, 1))
            np.testing.assert_allclose(
                adjusted.reshape(len(interventional), -1).sum(axis=1), interventional, atol=1e-12
            )


def test_interval_is_cluster_robust_with_group():
    """The effect varies by school, so the effective sample size is near 25 schools, not 2,000 pupils."""
    covered_counts = {None: 0, "school": 0}
    for seed in range(60):
        generator = np.random.default_rng(seed)
        school, x = np.arange(2000) % 25, generator.random(2000) < 0.5
        y = generator.random(2000) < 0.5 + x * generator.uniform(-0.3, 0.5, 25)[school]
        frame = pd.DataFrame({"school": school, "x": x, "y": y})
        for group in covered_counts:
            model = wb.fit(nx.DiGraph([("x", "y")]), frame, group=group)
            low, high = wb.effect(model, "y", {"x": True}, versus={"x": False}, state=True).change.interval
            covered_counts[group] += low < 0.1 < high
    assert covered_counts[None] < 40 and covered_counts["school"] >= 49


def test_effect_adds_lags_when_earlier_steps_confound_it():
    """x affects y at lags 0 and 1, and both are autoregressive."""
    generator = np.random.default_rng(0)
    x, y = np.zeros((2, 60_000), bool)
    for step, (x_uniform, y_uniform) in enumerate(generator.random((59_999, 2)), 1):
        x[step] = x_uniform < 0.15 + 0.7 * x[step - 1]
        y[step] = y_uniform < 0.05 + 0.3 * x[step] + 0.2 * x[step - 1] + 0.4 * y[step - 1]
    edges = [("x (t-1)", "x"), ("y (t-1)", "y"), ("x (t-1)", "y"), ("x", "y"), ("x (t-1)", "y (t-1)")]
    graph = nx.DiGraph(edges, lags=1, hidden_causes=[("x (t-1)", "y (t-1)")])
    model = wb.fit(graph, wb.lagged(pd.DataFrame({"x": x, "y": y}), wb.Timeline(None)).frame)
    truth = 0.2 + 0.3 * 0.7 + 0.4 * 0.3
    result = wb.effect(model, "y", {"x (t-1)": True}, versus={"x (t-1)": False}, state=True)
    assert result.change.low == pytest.approx(truth, abs=0.015)
    assert wb.rank_levers(model, "y", True).levers[0].effect.change.low == pytest.approx(result.change.low)
    assert model.query("y", do={"x (t-1)": True})["True"] == pytest.approx(result.result.low)

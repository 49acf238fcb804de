"""All public functions give the same estimate or raise, and a missing learned path is not a zero effect."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from benchmarks.effects.cases import build_confounded_graph, list_specified_cases
from tests.model.networks import CONFOUNDED_MODEL, sample_rows
from workbench.effects.hidden_confounding import compute_robustness_value
from workbench.graph.provenance import Provenance, attach_provenance
from workbench.model.distortion import RowsRequiredError
from workbench.model.formats import model_file, parse_model

CASES = list_specified_cases()
YES, NO = {"t": 1}, {"t": 0}


def reload_without_rows(model):
    return parse_model(model_file(model, "json").data, "model.json")


def mark_learned(graph, **fields):
    return attach_provenance(graph, Provenance(True, **fields))


def build_model_without_path(**fields):
    graph = nx.DiGraph([("x0", "t"), ("x0", "y")])
    return wb.fit(mark_learned(graph, **fields), CASES["One confounder, 400 rows"](1).frame)


@pytest.mark.parametrize(
    "name", ["One confounder, 400 rows", "Group-level confounder", "Merged states of a confounder", "No path"]
)
def test_queries_agree_with_effect_and_raise_without_rows(name):
    study = CASES.get(name, CASES["100 rows"])(0)
    model = build_model_without_path() if name == "No path" else wb.fit(study.graph, study.frame, **study.fit_options)
    state = model.variables["y"].states[-1]
    result = wb.effect(model, "y", YES, versus=NO, state=state)
    answers = [
        model.query("y", do=YES)[state],
        model.marginals(do=YES)["y"][state],
        *model.query_range("y", do=YES).loc[state],
        wb.what_if(model, "y", do=YES).states[state].low,
        wb.effect(model, "y", YES, state=state).result.low,
    ]
    assert answers == pytest.approx([result.result.low] * 6)
    assert (model.simulate(40_000, do=YES)["y"] == state).mean() == pytest.approx(result.result.low, abs=0.008)
    (treatment,) = wb.rank_levers(model, "y", state, among=["t"]).levers
    assert treatment.effect.change.low == pytest.approx(abs(result.change.low))
    reloaded = reload_without_rows(model)
    for run_query in (
        lambda: reloaded.query("y", do=YES),
        lambda: reloaded.marginals(do=YES)["y"],
        lambda: wb.effect(reloaded, "y", YES),
    ):
        with pytest.raises(RowsRequiredError):
            run_query()
    assert wb.rank_levers(reloaded, "y", among=["t"]).unanswerable == ("t",)
    assert reloaded.query("y", YES).tolist() == model.query("y", YES).tolist()


def test_query_stays_exact_inference_without_bins_or_groups():
    model = wb.fit(CONFOUNDED_MODEL.graph, sample_rows(CONFOUNDED_MODEL, 2000, np.random.default_rng(0)))
    expected = reload_without_rows(model).query("Y", do={"X": "1"})["1"]
    assert model.query("Y", do={"X": "1"})["1"] == expected
    assert wb.effect(model, "Y", {"X": "1"}, state="1").result.low == pytest.approx(expected, abs=0.012)


def test_what_if_mean_equals_sample_mean_regardless_of_bins():
    frame = CASES["Weak effect"](0).frame
    model = wb.fit(nx.DiGraph([("x0", "y")]), frame, bins={"x0": wb.Bins(cuts=[1]), "y": wb.Bins(cuts=[-1])})
    assert wb.what_if(model, "y", {"x0": 2}).mean.low == pytest.approx(frame["y"][frame["x0"] >= 1].mean())


def test_override_on_treatment_changes_only_natural_course():
    study = CASES["Weak effect"](0)
    baseline_model, model = (
        wb.fit(study.graph, study.frame, overrides=overrides) for overrides in ([], [wb.Override("t", ruled_out=0)])
    )
    result = wb.effect(model, "y", YES)
    assert result.result == wb.effect(baseline_model, "y", YES, versus=NO).result
    assert result.versus.low == wb.what_if(model, "y").mean.low != wb.what_if(baseline_model, "y").mean.low


def test_effect_uses_cpts_with_override_on_outcome():
    study = CASES["One confounder, 400 rows"](0)
    model = wb.fit(study.graph, study.frame, overrides=[wb.Override("y", ruled_out=1)])
    result = wb.effect(model, "y", YES, state=1)
    assert (result.estimator, result.result.low, model.query("y", do=YES)["1"]) == ("cpt", 0, 0)


def test_missing_learned_path_is_estimated_as_a_direct_edge():
    result = wb.effect(build_model_without_path(), "y", YES, versus=NO)
    assert result.change == CASES["One confounder, 400 rows"](1).estimate_effect().change
    assert "found no path" in result.cautions[0]


@pytest.mark.parametrize(
    ("fields", "author"),
    [
        ({"rejections": (("t", "y", "first"),)}, "first rejected"),
        ({"knowledge": wb.Knowledge(no_effects=["t"])}, "already know"),
    ],
)
def test_effect_is_zero_by_assumption_for_excluded_path(fields, author):
    result = wb.effect(build_model_without_path(**fields), "y", YES, versus=NO)
    assert (result.estimator, result.change.interval) == ("assumption", (0, 0)) and author in result.notes[0]


def test_effect_is_a_range_for_unreviewed_edge_from_outcome():
    frame = CASES["Merged states of a confounder"](0).frame
    result = wb.effect(wb.fit(mark_learned(nx.DiGraph(["zt", "yt"])), frame), "y", YES, versus=NO)
    assert (result.change.low, result.unsettled) == (0, (("t", "y"),))
    assert result.change.high == pytest.approx(1, abs=0.15)


def test_learned_graph_adjusts_for_the_treatments_other_parents():
    frame = CASES["Weak effect"](0).frame
    graphs = [nx.DiGraph([("x0", "t"), ("x1", "y"), ("t", "y")]) for _ in range(2)]
    mark_learned(graphs[1])
    assert [wb.effect(wb.fit(graph, frame), "y", YES).adjustment_set for graph in graphs] == [{"x1"}, {"x0", "x1"}]


def test_bootstrap_graphs_widen_the_interval_and_not_the_estimate():
    study = CASES["Merged states of a confounder"](0)
    without_support, with_support = (
        study.estimate_effect(mark_learned(nx.DiGraph(["tz", "zy", "ty"]), support=support)).change
        for support in ((), (("z", "t", 0.4),))
    )
    assert without_support.low == with_support.low and without_support.interval[1] < 1 < with_support.interval[1]


def test_learned_graph_can_still_be_written_by_networkx(tmp_path):
    graph = wb.learn(CASES["Weak effect"](0).frame[["x0", "y"]], knowledge=wb.Knowledge(no_causes=["x0"])).graph
    nx.write_graphml(graph, tmp_path / "graph.graphml")
    assert wb.fit(nx.read_graphml(tmp_path / "graph.graphml"), CASES["Weak effect"](0).frame).provenance.is_learned


def test_detrended_bins_are_named_relative_to_the_trend():
    season = 50 * np.sin(np.arange(400) * 2 * np.pi / 52)
    counts = np.random.default_rng(0).poisson(np.maximum(60 + season, 1), (2, 400)).T
    frame = wb.lagged(pd.DataFrame(counts, columns=["a", "b"]), wb.Timeline(None)).frame
    model = wb.fit(nx.DiGraph([("a (t-1)", "b")], lags=1), frame)
    low, _, high = model.variables["b"].states
    assert low.endswith("below usual") and high.endswith("above usual")
    assert model.query("a (t-1)", {"b": model.variables["b"].aliases[0]}).equals(model.query("a (t-1)", {"b": low}))
    assert wb.what_if(model, "b").mean.low == pytest.approx(counts[:, 1].mean(), abs=0.2)


def test_diagnostics_show_imbalance_removed_and_a_null_placebo():
    study = CASES["Interactions"](0)
    diagnostics = wb.diagnose_effect(wb.fit(study.graph, study.frame), "y", YES, versus=NO)
    name, before, after = diagnostics.balance.iloc[0]
    standardized_difference = study.frame.groupby("t")["x2"].mean().diff().iloc[1] / study.frame["x2"].std()
    assert (name, before) == ("x2", pytest.approx(standardized_difference, abs=0.01)) and after < 0.06
    assert diagnostics.placebo.interval[0] < 0 < diagnostics.placebo.interval[1]
    assert diagnostics.overlap.groupby("group")["fraction"].sum().tolist() == pytest.approx([1, 1])


def test_robustness_value_matches_cinelli_and_hazletts_darfur_example():
    assert compute_robustness_value(4.18, 783) == pytest.approx(0.139, abs=0.001)


def test_benchmark_covariates_partial_r2_equals_refitting_without_it():
    frame = CASES["Weak effect"](0).frame
    benchmark = wb.diagnose_effect(wb.fit(build_confounded_graph(["x0", "x1", "x2"]), frame), "y", YES).benchmark

    def compute_residual(names):
        return np.linalg.lstsq(frame[names].assign(one=1), frame["y"])[1][0]

    names = ["t", "x0", "x1", "x2"]
    reduced_residual = compute_residual([name for name in names if name != benchmark.name])
    assert benchmark.outcome_r2 == pytest.approx(1 - compute_residual(names) / reduced_residual, abs=1e-6)

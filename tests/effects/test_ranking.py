from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.model.networks import (
    CONFOUNDED_MODEL,
    make_binary_model,
    make_random_model,
    query_by_enumeration,
    sample_rows,
)
from workbench.effects.graph_sensitivity import rank_edge_sensitivities
from workbench.effects.hidden_confounding import compute_e_values
from workbench.effects.ranking import estimate_top_treatment_effect
from workbench.effects.recommendations import find_best_by_subgroup, find_best_pair


@pytest.mark.parametrize("seed", range(6))
def test_find_best_pair_matches_exhaustive_search(seed):
    model = make_random_model(np.random.default_rng(seed), density=0.7)
    outcome = list(model.variables)[-1]
    treatments = wb.rank_levers(model, outcome, "1").levers
    results = [
        query_by_enumeration(model.tables, outcome, do=dict(zip(names, states, strict=True)))[1]
        for names in combinations([treatment.name for treatment in treatments], 2)
        for states in product(*(model.variables[name].states for name in names))
    ]
    assert find_best_pair(model, outcome, treatments, "1").effect.result.low == pytest.approx(max(results))
    assert find_best_pair(model, outcome, treatments, "1", minimize=True).effect.result.low == pytest.approx(
        min(results)
    )


def test_best_action_can_differ_by_subgroup():
    model = make_binary_model(Z=("", 0.4), X=("Z", [0.2, 0.7]), Y=("ZX", [0.1, 0.5, 0.9, 0.6]))
    actions = find_best_by_subgroup(model, "Y", wb.rank_levers(model, "Y", "1").levers, "Z", "1")
    assert {subgroup: action.do for subgroup, action in actions.items()} == {"0": {"X": "1"}, "1": {"X": "0"}}


def test_edge_sensitivity_equals_refitting_the_changed_graph():
    frame = sample_rows(CONFOUNDED_MODEL, 2000, np.random.default_rng(0))

    def estimate_change(graph):
        return wb.effect(wb.fit(graph, frame), "Y", {"X": "1"}, versus={"X": "0"}, state="1").change.low

    sensitivities = rank_edge_sensitivities(wb.fit(CONFOUNDED_MODEL.graph, frame), "Y", {"X": "1"}, {"X": "0"}, "1")
    assert {(sensitivity.kind, sensitivity.edge) for sensitivity in sensitivities} >= {
        ("removed", ("X", "Y")),
        ("reversed", ("Z", "X")),
    }
    for sensitivity in sensitivities:
        graph = CONFOUNDED_MODEL.graph
        graph.remove_edge(*sensitivity.edge)
        graph.add_edges_from([sensitivity.edge[::-1]] if sensitivity.kind == "reversed" else [])
        assert sensitivity.shift == pytest.approx(estimate_change(graph) - estimate_change(CONFOUNDED_MODEL.graph))


def test_e_value_matches_published_value_for_risk_ratio_3_9():
    model = make_binary_model(X=("", 0.5), Y=("X", [0.1, 0.39]))
    assert compute_e_values(wb.effect(model, "Y", {"X": "1"}, versus={"X": "0"}, state="1"))[0] == pytest.approx(
        7.26, abs=0.01
    )


def fit_multi_arm_model(probabilities, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(len(probabilities), size=1000)
    frame = pd.DataFrame({"x": x.astype(str), "y": rng.random(1000) < np.array(probabilities)[x]})
    return wb.fit(nx.DiGraph([("x", "y")]), frame)


def test_null_treatment_is_seldom_significant_after_state_selection():
    treatments = (wb.rank_levers(fit_multi_arm_model([0.5] * 6, seed), "y", True).levers[0] for seed in range(60))
    assert sum(treatment.effect.change.interval[0] > 0 for treatment in treatments) <= 9


def test_unambiguous_state_selection_keeps_uncorrected_interval():
    model = fit_multi_arm_model([0.2, 0.5, 0.8], 0)
    uncorrected = wb.effect(model, "y", {"x": "2"}, versus={"x": "0"}, state=True)
    assert wb.rank_levers(model, "y", True).levers[0].effect == uncorrected


def test_effect_of_null_treatment_has_no_winners_curse():
    models = [fit_multi_arm_model([0.5] * 6, seed) for seed in range(60)]
    changes = [wb.rank_levers(model, "y", True).levers[0].effect.change.low for model in models]
    naive = [np.ptp(model.training.frame.groupby("x")["y"].apply(lambda y: (y == "True").mean())) for model in models]
    assert abs(np.mean(changes)) < 0.025 and np.mean(naive) > 0.08


def test_top_of_null_treatments_has_no_winners_curse():
    changes = []
    for seed in range(12):
        generator = np.random.default_rng(seed)
        frame = pd.DataFrame(generator.random((400, 10)) < 0.5).add_prefix("t").assign(y=generator.normal(size=400))
        treatments = wb.rank_levers(wb.fit(nx.DiGraph((name, "y") for name in frame.columns[:-1]), frame), "y").levers
        changes.append((treatments[0].effect.change.low, estimate_top_treatment_effect(treatments)))
    naive, validated = np.mean(changes, axis=0)
    assert abs(validated) < naive / 2


def test_find_best_pair_returns_none_if_single_intervention_is_better():
    """B helps on average, but without intervention it copies W, which does better than either fixed value."""
    model = make_binary_model(
        W=("", 0.6), B=("W", [0, 1]), A=("", 0.5), Y=("AWB", [0.3, 0.1, 0.1, 0.3, 0.9, 0.5, 0.5, 0.9])
    )
    treatments = wb.rank_levers(model, "Y", "1", among="AB").levers
    assert len(treatments) == 2 and find_best_pair(model, "Y", treatments, "1") is None


def test_limit_estimates_the_strongest_treatments_and_those_included():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.standard_normal((600, 8)), columns=list("abcdefgh"))
    graph = nx.DiGraph((name, "y") for name in frame)
    frame["y"] = generator.normal(frame["c"] + frame["f"] ** 2 / 2)
    ranking = wb.rank_levers(wb.fit(graph, frame), "y", limit=2, include=["a"])
    assert ([treatment.name for treatment in ranking.levers], len(ranking.unranked)) == (["c", "f", "a"], 5)


def test_rank_levers_ranks_nothing_for_empty_among():
    assert wb.rank_levers(CONFOUNDED_MODEL, "Y", "1").levers
    ranking = wb.rank_levers(CONFOUNDED_MODEL, "Y", "1", among=[])
    assert ranking.levers == ranking.without_effect == ()


def test_rank_levers_rejects_unknown_include():
    with raises_code(wb.InvalidParameterError, "unknown_variable", "“Q”"):
        wb.rank_levers(CONFOUNDED_MODEL, "Y", "1", include=["Q"])


def test_rank_levers_rejects_negative_limit():
    with raises_code(wb.InvalidParameterError, "out_of_range", "limit", "-1"):
        wb.rank_levers(CONFOUNDED_MODEL, "Y", "1", limit=-1)

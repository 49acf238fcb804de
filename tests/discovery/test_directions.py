import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causaldata import close_college, nhefs_complete

import workbench as wb
from benchmarks.effects.cases import simulate_clusters
from benchmarks.learning import cases
from tests.assertions import has_notice
from tests.discovery.simulation import format_edge_marks, get_skeleton
from workbench.graph.causal_graph import from_networkx
from workbench.graph.equivalence import compute_cpdag


@pytest.mark.parametrize("names", ["xy", "yx"])
@pytest.mark.parametrize(
    ("mechanism", "noise"), [(lambda x: x, "uniform"), (lambda x: x, "exponential"), (np.square, "Gaussian")]
)
def test_additive_noise_orients_a_pair(mechanism, noise, names):
    cause, error = cases.NOISE_SAMPLERS[noise](np.random.default_rng(0), (2, 2000))
    frame = pd.DataFrame(dict(zip(names, [cause, mechanism(cause) + error], strict=True)))
    assert format_edge_marks(wb.learn(frame)) == ">".join(names)


def test_linear_gaussian_pairs_stay_unsettled():
    for seed in range(20):
        x, noise = np.random.default_rng(seed).standard_normal((2, 500))
        assert format_edge_marks(wb.learn(pd.DataFrame({"x": x, "y": x + noise}))) == "x-y"


def test_product_without_main_effects_is_found():
    a, b, other, noise = np.random.default_rng(0).standard_normal((4, 1500))
    result = wb.learn(pd.DataFrame({"a": a, "b": b, "other": other, "y": a * b + noise}))
    assert format_edge_marks(result) == "a>y b>y"
    assert result.edges.weight.tolist() == pytest.approx([0.5**0.5] * 2, abs=0.06)


def test_parity_is_found_and_not_oriented():
    a, b, other, error = np.random.default_rng(0).random((4, 1500)) < [[0.5], [0.5], [0.5], [0.1]]
    edges = wb.learn(pd.DataFrame({"a": a, "b": b, "other": other, "y": a ^ b ^ error}).astype(str)).edges
    assert (len(edges), {*edges.source, *edges.target}) == (2, {"a", "b", "y"})
    assert not edges.direction_known.any()


def test_simulated_products_are_recovered():
    case = cases.simulate_interactions(2000, seed=20)
    assert len(get_skeleton(wb.learn(case.frame).graph.edges) ^ get_skeleton(case.dag)) <= 2


def test_published_network_keeps_its_directions():
    result = wb.learn(cases.sample_published_network("alarm", 3000, seed=7).frame)
    pdag, dag = from_networkx(result.graph)
    assert result.is_model_confirmed
    assert pdag.directed_edges == compute_cpdag(pdag.nodes, dag).directed_edges


@pytest.mark.parametrize(
    ("dataset", "columns", "roots"),
    [
        (nhefs_complete, "sex age education smokeintensity smokeyrs wt71 qsmk wt82_71", ["sex", "age", "qsmk"]),
        (close_college, "black nearc4 educ exper smsa south lwage", ["black", "educ"]),
    ],
)
def test_real_table_settles_no_arrow_into_early_variables(dataset, columns, roots):
    result = wb.learn(dataset.load_pandas().data[columns.split()])
    assert has_notice(result.notices, "model_not_confirmed")
    assert not result.edges.query("direction_known").target.isin(roots).any()
    assert result.edges.is_leaning.any()


def test_effect_is_answered_with_many_unsettled_edges():
    rng, names = np.random.default_rng(0), [f"z{index}" for index in range(10)]
    frame = pd.DataFrame(rng.standard_normal((1500, 10)), columns=names)
    frame["t"] = frame.sum(axis=1) / 3 + rng.standard_normal(1500) > 0
    frame["y"] = frame[names].sum(axis=1) / 3 + frame.t + rng.standard_normal(1500)
    graph = nx.DiGraph([("t", "y"), *((name, "y") for name in names)])
    graph.add_edges_from(itertools.product(names, ["t"]), direction_known=False)  # 1,024 orientations
    effect = wb.effect(wb.fit(graph, frame), "y", {"t": True}, versus={"t": False})
    unadjusted = frame.y[frame.t].mean() - frame.y[~frame.t].mean()
    assert (effect.change.low, effect.change.high) == pytest.approx((1, unadjusted), abs=0.15)
    assert effect.unsettled


def test_noise_direction_is_not_passed_on_through_cancelling_paths():
    study = simulate_clusters(60, 30)(0)  # the treatment is nearly independent of its confounder given the outcome
    low, high = study.estimate_effect(wb.learn(study.frame, block="group").graph).change.interval
    assert low < study.truth < high

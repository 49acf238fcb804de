import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.model.networks import make_random_model, sample_rows
from tests.public_data import get_public_file
from workbench.model.cpt import TableTooLargeError
from workbench.model.fitting import fit_network


def fit_single_variable(values, **bins):
    graph = nx.DiGraph()
    graph.add_node("x")
    return wb.fit(graph, pd.DataFrame({"x": values}), "mle", bins={"x": wb.Bins(**bins)} if bins else None)


def test_fit_reproduces_published_student_example():
    frame = wb.read_table(get_public_file("tables/student-por.csv")).frame
    bins = {
        "failures": wb.Bins(cuts=[1]),
        "studytime": wb.Bins(cuts=[3], names=["short", "long"]),
        "G1": wb.Bins(cuts=[10], names=["fail", "pass"]),
    }
    graph = nx.DiGraph((parent, "G1") for parent in ["failures", "studytime", "schoolsup", "higher"])
    model = wb.fit(graph, frame, "k2", bins=bins)
    queries = [({}, {}), ({"studytime": "short"}, {}), ({"studytime": "long"}, {}), ({}, {"higher": "yes"})]
    answers = [model.query("G1", *query)["fail"] for query in queries]
    assert answers == pytest.approx([0.2526069, 0.2776556, 0.1550485, 0.2068295], abs=1e-7)


@pytest.mark.parametrize("prior", ["bdeu", "k2", "mle"])
def test_cpts_and_queries_match_pgmpy(prior):
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator, DiscreteMLE

    rng = np.random.default_rng(3)
    true_model = make_random_model(rng, density=0.7)
    frame = sample_rows(true_model, 300, rng)
    estimator = {
        "bdeu": DiscreteBayesianEstimator(prior_type="BDeu", equivalent_sample_size=10),
        "k2": DiscreteBayesianEstimator(prior_type="K2"),
        "mle": DiscreteMLE(),
    }[prior]
    pgmpy_network = DiscreteBayesianNetwork(true_model.graph.edges).fit(frame, estimator)
    model = wb.fit(true_model.graph, frame, prior)
    for name, table in wb.Model.from_pgmpy(pgmpy_network).tables.items():
        np.testing.assert_allclose(model.tables[name].values, table.values, atol=1e-12)
    answer = VariableElimination(model.to_pgmpy()).query(["a"], {"b": "1"}, show_progress=False)
    np.testing.assert_allclose(model.query("a", {"b": "1"}), answer.values, atol=1e-12)


def test_pgmpy_round_trip_preserves_undirected_edge():
    frame = pd.DataFrame({"x": list("aabb"), "y": list("cccd")})
    model = wb.fit(nx.DiGraph([("x", "y", {"direction_known": False})]), frame)
    restored = wb.Model.from_pgmpy(model.to_pgmpy())
    pd.testing.assert_frame_equal(restored.query_range("y", do={"x": "a"}), model.query_range("y", do={"x": "a"}))


def test_fit_keeps_disconnected_components_and_isolated_nodes():
    frame = pd.DataFrame(np.random.default_rng(0).choice(["p", "q"], (50, 5)), columns=list("ABCDE"))
    graph = nx.DiGraph([("A", "B"), ("C", "D")])
    graph.add_node("E")
    answers = wb.fit(graph, frame, "mle").marginals({"D": "p"}, {"A": "q"})
    assert answers["E"]["p"] == pytest.approx((frame["E"] == "p").mean())


def test_unobserved_parent_configuration_is_uniform_with_zero_count():
    frame = pd.DataFrame({"p": pd.Categorical(list("xxxx"), ["x", "y"]), "c": [0, 0, 0, 1]})
    table = wb.fit(nx.DiGraph([("p", "c")]), frame, "k2").tables["c"]
    assert table.values[:, 1].tolist() == pytest.approx([1 / 3, 1 / 2])
    assert table.counts.sum(axis=1).tolist() == [4, 0]


def test_oversized_cpt_raises_unless_default_bins_can_be_reduced():
    rng, graph = np.random.default_rng(0), nx.DiGraph((parent, "f") for parent in "abcde")
    model = wb.fit(graph, pd.DataFrame(rng.integers(20, size=(500, 6)), columns=list("abcdef")).astype(str))
    with raises_code(TableTooLargeError, "cpt_too_large", "“f”", "64,000,000"):
        model.query("f")
    wide_frame = pd.DataFrame(rng.normal(size=(600, 11)), columns=list("abcdefghijk"))
    model = wb.fit(nx.DiGraph((parent, "k") for parent in "abcdefghij"), wide_frame, "bdeu")
    assert model.tables["k"].values.size <= 1_000_000
    assert has_notice(model.notices, "bins_reduced")


def test_equal_width_bins_cut_at_midpoint():
    assert fit_single_variable([0, 1, 2, 3, 100], method="width", count=2).variables["x"].cuts == (50,)


def test_quantile_bins_isolate_frequent_value_without_empty_bins():
    assert fit_single_variable([0] * 8 + [3, 9], count=4).query("x").to_dict() == pytest.approx(
        {"0": 0.8, "3": 0.1, "9": 0.1}
    )
    probabilities = fit_single_variable([0] * 80 + list(range(1, 21)), count=4).query("x")
    assert (len(probabilities), probabilities["0"]) == (4, pytest.approx(0.8))


def test_missing_values_are_not_a_state():
    model = fit_single_variable([0, 1, None, None])
    assert model.query("x", {"x": None}).to_dict() == {"0": 0.5, "1": 0.5}


def test_bins_are_affine_invariant_and_preserve_mean():
    values = np.random.default_rng(0).lognormal(size=999)
    np.testing.assert_allclose(
        fit_single_variable(values).query("x"), fit_single_variable(1000 * values + 7).query("x")
    )
    assert wb.what_if(fit_single_variable(values), "x").mean.low == pytest.approx(values.mean())
    assert fit_single_variable(values).query("x", {"x": values.max()}).iloc[-1] == pytest.approx(1)


def test_smooth_prior_preserves_effect_with_many_parents():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(3, size=(400, 6)), columns=list("abcdex"))
    frame["y"] = rng.random(400) < np.where(frame["x"] == 2, 0.8, 0.3)
    graph = nx.DiGraph((parent, "y") for parent in "abcdex")
    assert fit_network(graph, frame).query("y", do={"x": 2})["True"] == pytest.approx(0.8, abs=0.06)
    assert fit_network(graph, frame, "bdeu").query("y", do={"x": 2})["True"] < 0.7

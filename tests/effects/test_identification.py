from contextlib import suppress
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.model.networks import compute_joint, make_binary_model, query_by_enumeration, sample_rows
from workbench.effects.estimators.formula import Tensor, contract_tensors, evaluate_expression
from workbench.effects.id_algorithm import Hedge, identify_formula, list_factors
from workbench.graph.causal_graph import CausalGraph
from workbench.graph.separation import find_adjustment_set
from workbench.model.confounding import LatentConfoundingError, build_query_network
from workbench.model.cpt import ProbabilityTable, normalize_rows
from workbench.model.inference.posterior import compute_posterior
from workbench.model.scenarios import Scenario


@pytest.mark.parametrize("seed", range(40))
def test_identified_effects_equal_those_of_the_full_model(seed):
    rng = np.random.default_rng(seed)
    dag = frozenset(edge for edge in combinations("abcde", 2) if rng.random() < 0.4)
    pairs = list(combinations("abcde", 2))
    latent_confounders = dict(zip("uv", (pairs[index] for index in rng.choice(10, 2, replace=False)), strict=True))
    parents = {
        n: [a for a, b in sorted(dag) if b == n] + [u for u in latent_confounders if n in latent_confounders[u]]
        for n in "abcdeuv"
    }
    truth = make_binary_model(
        **{
            name: (node_parents, rng.uniform(0.1, 0.9, 2 ** len(node_parents)))
            for name, node_parents in parents.items()
        }
    )
    observed = compute_joint(truth.tables).sum(axis=(-1, -2))

    def compute_exact_cpt(name, conditioning_set):
        return ProbabilityTable(
            conditioning_set, normalize_rows(np.einsum(f"abcde->{''.join(conditioning_set)}{name}", observed))
        )

    for *treatments, outcome in [*permutations("abcde", 2), *combinations("abcde", 3)]:
        try:
            network = build_query_network(
                make_graph(dag, latent_confounders.values()), [outcome], treatments, compute_exact_cpt
            )
        except LatentConfoundingError:
            graph = make_graph(dag, latent_confounders.values()).latent_dag
            assert len(treatments) > 1 or find_adjustment_set(graph, treatments, outcome) is None
            continue
        scenario = Scenario(interventions=dict.fromkeys(treatments, ProbabilityTable((), np.array([0.0, 1.0]))))
        expected = query_by_enumeration(truth.tables, outcome, do=dict.fromkeys(treatments, "1"))
        np.testing.assert_allclose(
            compute_posterior(network, scenario, [outcome]).get_marginal(outcome), expected, atol=1e-12
        )


def make_graph(dag, bidirected_edges):
    return CausalGraph(tuple("abcde"), frozenset(dag), bidirected_edges=frozenset(bidirected_edges))


def test_latent_confounder_gives_dependence_without_effect():
    truth = make_binary_model(U=("", 0.5), A=("U", [0.1, 0.9]), B=("U", [0.1, 0.9]), C=("AB", [0.1, 0.4, 0.5, 0.9]))
    frame = sample_rows(truth, 30_000, np.random.default_rng(0)).drop(columns="U")
    model = wb.fit(nx.DiGraph([("A", "C"), ("B", "C")], hidden_causes=[("A", "B")]), frame)
    for target, question in [("B", ({"A": "1"}, {})), ("B", ({}, {"A": "1"})), ("C", ({}, {"A": "1"}))]:
        pd.testing.assert_series_equal(model.query(target, *question), truth.query(target, *question), atol=0.015)
    assert wb.effect(model, "C", {"A": "1"}, state="1").versus.low == pytest.approx(truth.query("C")["1"], abs=0.01)
    with raises_code(wb.InvalidGraphError, "latent_confounder"):
        model.to_pgmpy()
    bow = wb.fit(nx.DiGraph([("A", "B")], hidden_causes=[("A", "B")]), frame)
    with raises_code(LatentConfoundingError, "not_identified"):
        bow.query("B", do={"A": "1"})
    assert wb.rank_levers(bow, "B", "1").unidentified == ("A",)


def build_latent_model(generator):
    """Return the directed edges, the bidirected edges and the full model of a random graph over a to e."""
    pairs = list(combinations("abcde", 2))
    dag = frozenset(edge for edge in pairs if generator.random() < 0.5)
    latent_confounders = dict(
        zip("uvw", (pairs[index] for index in generator.choice(10, 3, replace=False)), strict=True)
    )
    parents = {
        n: [a for a, b in sorted(dag) if b == n] + [u for u in latent_confounders if n in latent_confounders[u]]
        for n in "abcdeuvw"
    }
    truth = make_binary_model(
        **{
            name: (node_parents, generator.uniform(0.1, 0.9, 2 ** len(node_parents)))
            for name, node_parents in parents.items()
        }
    )
    return dag, frozenset(latent_confounders.values()), truth


@pytest.mark.parametrize("seed", range(40))
def test_id_formula_equals_the_full_models_answer(seed):
    dag, latent_confounders, truth = build_latent_model(np.random.default_rng(seed))
    observed = compute_joint(truth.tables).sum(axis=(-1, -2, -3))
    for *treatments, outcome in [*permutations("abcde", 2), *combinations("abcde", 3)]:
        formula = identify_formula(make_graph(dag, latent_confounders), treatments, [outcome])
        if isinstance(formula, Hedge):  # then Tian and Pearl's sufficient condition must fail too
            with pytest.raises(LatentConfoundingError):
                build_query_network(
                    make_graph(dag, latent_confounders),
                    [outcome],
                    treatments,
                    lambda name, conditioning_set: ProbabilityTable(conditioning_set, np.ones(2)),
                )
            continue
        factors = {
            factor: Tensor(normalize_rows(np.einsum(f"abcde->{''.join(axes)}", observed)), axes)
            for factor in list_factors(formula.expression)
            for axes in [(*factor.conditioning_set, factor.variable)]
        }
        baseline = tuple(sorted(formula.baseline))
        tensors = [evaluate_expression(formula.expression, factors)] if factors else []
        tensors += [Tensor(np.einsum(f"abcde->{''.join(baseline)}", observed), baseline)]
        tensors += [Tensor(np.array([0.0, 1.0]), (name,)) for name in treatments]
        result = normalize_rows(contract_tensors(tensors, (outcome,)).values)
        np.testing.assert_allclose(
            result, query_by_enumeration(truth.tables, outcome, do=dict.fromkeys(treatments, "1")), atol=1e-10
        )


@pytest.mark.parametrize("seed", range(12))
def test_effect_under_latent_confounders_matches_the_full_model(seed):
    """Covers adjustment, sequential adjustment and ID formulas, with and without evidence."""
    generator = np.random.default_rng(seed)
    dag, latent_confounders, truth = build_latent_model(generator)
    graph = nx.DiGraph(dag, hidden_causes=latent_confounders)
    graph.add_nodes_from("abcde")
    model, answered_count = wb.fit(graph, sample_rows(truth, 8000, generator).drop(columns=list("uvw"))), 0
    for treatments, observed_names in [("a", ""), ("c", ""), ("bd", ""), ("ac", ""), ("b", "d"), ("d", "a")]:
        do, evidence = dict.fromkeys(treatments, "1"), dict.fromkeys(observed_names, "0")
        with suppress(LatentConfoundingError):
            low, high = wb.effect(model, "e", do, evidence=evidence, state="1", level=0.9999).result.interval
            assert low < truth.query("e", evidence, do)["1"] < high and high - low < 0.45
            answered_count += 1
    assert answered_count


def test_napkin_graph_is_identified_beyond_tian_and_pearls_condition():
    truth = make_binary_model(
        U=("", 0.5),
        V=("", 0.5),
        W=("UV", [0.1, 0.5, 0.6, 0.9]),
        Z=("W", [0.2, 0.8]),
        X=("ZU", [0.1, 0.6, 0.4, 0.9]),
        Y=("XV", [0.1, 0.6, 0.4, 0.9]),
    )
    frame = sample_rows(truth, 30_000, np.random.default_rng(0)).drop(columns=["U", "V"])
    model = wb.fit(nx.DiGraph(["WZ", "ZX", "XY"], hidden_causes=["WX", "WY"]), frame)
    result = wb.effect(model, "Y", {"X": "1"}, versus={"X": "0"}, state="1")
    assert result.estimator == "formula" and result.change.low == pytest.approx(0.3, abs=0.02)
    assert model.query("Y", do={"X": "1"})["1"] == pytest.approx(result.result.low)

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.model.networks import (
    CONFOUNDED_MODEL,
    compute_joint,
    make_binary_model,
    make_model,
    make_random_model,
    query_by_enumeration,
    sample_rows,
)
from workbench import limits
from workbench.graph.causal_graph import build_parent_map
from workbench.graph.equivalence import compute_cpdag, enumerate_orientations
from workbench.model.cpt import ProbabilityTable, normalize_rows
from workbench.model.fitting import fit_network


def make_random_query(model, rng):
    evidence, do = {}, {}
    for name, variable in model.variables.items():
        uniform = rng.random()
        if uniform < 0.25:
            evidence[name] = str(rng.choice(variable.states))
        elif uniform < 0.45:
            do[name] = str(rng.choice(variable.states))
        elif uniform < 0.55:
            do[name] = dict(zip(variable.states, rng.dirichlet(np.ones(len(variable.states))), strict=True))
    return evidence, do


@pytest.mark.parametrize("seed", range(60))
def test_query_with_evidence_and_interventions_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = make_random_model(rng)
    evidence, do = make_random_query(model, rng)
    marginals = model.marginals(evidence, do)
    for name in model.variables:
        expected = query_by_enumeration(model.tables, name, evidence, do)
        np.testing.assert_allclose(marginals[name], expected, atol=1e-12)
        np.testing.assert_allclose(model.query(name, evidence, do), expected, atol=1e-12)


def derive_cpts(dag, joint_distribution, names):
    return {
        name: ProbabilityTable(
            parents, normalize_rows(np.einsum(f"{names}->{''.join(parents)}{name}", joint_distribution))
        )
        for name, parents in build_parent_map(names, dag).items()
    }


@pytest.mark.parametrize("seed", range(40))
def test_query_range_spans_markov_equivalent_dags(seed):
    rng = np.random.default_rng(seed)
    model = make_random_model(rng, 5)
    pdag = compute_cpdag(model.variables, model.pdag.directed_edges)
    model, joint_distribution = replace(model, pdag=pdag), compute_joint(model.tables)
    evidence, do = make_random_query(model, rng)
    cpts_by_dag = [
        derive_cpts(extension.directed_edges, joint_distribution, "abcde")
        for extension in enumerate_orientations(pdag, sorted(pdag.undirected_edges))
    ]
    for name in model.variables:
        answers = np.array([query_by_enumeration(tables, name, evidence, do) for tables in cpts_by_dag])
        bounds = np.column_stack([answers.min(axis=0), answers.max(axis=0)])
        np.testing.assert_allclose(model.query_range(name, evidence, do), bounds, atol=1e-12)
        if np.ptp(answers, axis=0).max() > 1e-9:
            with raises_code(wb.NotIdentifiedError, "unoriented_edges", "” – “", "query_range"):
                model.query(name, evidence, do)
        else:
            np.testing.assert_allclose(model.query(name, evidence, do), answers[0], atol=1e-9)


def test_conditioning_and_intervening_differ_under_confounding():
    assert CONFOUNDED_MODEL.query("Y", {"X": "1"})["1"] == pytest.approx(0.78)
    assert CONFOUNDED_MODEL.query("Y", do={"X": "1"})["1"] == pytest.approx(0.66)
    assert CONFOUNDED_MODEL.query("Y", do={"Z": 1, "X": 1})["1"] == pytest.approx(0.9)
    assert CONFOUNDED_MODEL.query("Z", do={"Y": "1"})["1"] == pytest.approx(0.4)


def test_query_combines_evidence_with_intervention():
    model = make_binary_model(Z=("", 0.4), X=("Z", [0.2, 0.7]), W=("", 0.5), Y=("XW", [0.1, 0.3, 0.5, 0.9]))
    assert model.query("Y", {"W": "1"}, {"X": "1"})["1"] == pytest.approx(0.9)


def test_impossible_evidence_error_names_only_conflicting_variables():
    model = make_binary_model(A=("", 0.5), B=("A", [0, 1]), C=("B", [0.2, 0.6]), D=("", 0.5))
    with raises_code(wb.ImpossibleEvidenceError, "impossible_evidence", "“A”", "“B”"):
        model.query("C", {"A": "0", "D": "1", "B": "1"})


@pytest.mark.parametrize(
    ("query", "expected_error"),
    [
        ({"do": {"X": {"0": 1.2, "1": -0.2}}}, (wb.InvalidParameterError, "invalid_probabilities", "“X”")),
        ({"do": {"X": {"0": 0.5}}}, (wb.InvalidParameterError, "invalid_probabilities", "“X”")),
        ({"evidence": {"X": "maybe"}}, (wb.InvalidParameterError, "unknown_state", "“maybe”")),
        ({"evidence": {"Q": "1"}}, (wb.InvalidParameterError, "unknown_variable", "“Q”")),
    ],
)
def test_query_rejects_invalid_arguments(query, expected_error):
    with raises_code(*expected_error):
        CONFOUNDED_MODEL.query("Y", **query)


def test_undirected_edge_gives_range_from_no_effect_to_association():
    frame = sample_rows(CONFOUNDED_MODEL, 2000, np.random.default_rng(0))[["X", "Y"]]
    model = wb.fit(wb.learn(frame).graph, frame)
    low, high = model.query_range("Y", do={"X": "1"}).loc["1"]
    assert (low, high) == pytest.approx((model.query("Y")["1"], model.query("Y", {"X": "1"})["1"]))
    assert wb.what_if(model, "Y", do={"X": "1"}).unsettled == (("X", "Y"),)


def test_ambiguous_triple_is_refitted_in_both_orientations():
    true_model = make_binary_model(A=("", 0.5), C=("", 0.5), B=("AC", [0.1, 0.9, 0.9, 0.1]))
    graph = nx.DiGraph([("A", "B"), ("B", "C", {"direction_known": False})], possible_colliders=[("A", "B", "C")])
    model = wb.fit(graph, sample_rows(true_model, 20_000, np.random.default_rng(0)))
    assert model.query_range("B", do={"A": "0", "C": "1"}).loc["1"].tolist() == pytest.approx([0.5, 0.9], abs=0.02)


def test_query_with_400_observations_does_not_underflow():
    children = {f"s{index}": (["cause"], [0.01, 0.0101]) for index in range(400)}
    odds = 1.01**400
    answer = make_binary_model(cause=("", 0.5), **children).query("cause", dict.fromkeys(children, "1"))
    assert answer["1"] == pytest.approx(odds / (1 + odds))


def test_inference_over_memory_limit_samples_and_reports_it(monkeypatch):
    model, query = make_random_model(np.random.default_rng(9), 8), ({"a": "1"}, {"b": "0"})
    exact, treatments = model.marginals(*query), wb.rank_levers(CONFOUNDED_MODEL, "Y", "1").levers
    monkeypatch.setattr(limits, "MAX_INFERENCE_BYTES", 100)
    for name, sampled in model.marginals(*query).items():
        assert "sampled" in sampled.name
        np.testing.assert_allclose(sampled, exact[name], atol=4 * sampled.attrs["sampling_error"])
    for treatment, sampled in zip(treatments, wb.rank_levers(CONFOUNDED_MODEL, "Y", "1").levers, strict=True):
        assert sampled.effect.change.low == pytest.approx(treatment.effect.change.low, abs=0.02)
        assert "sampled" in sampled.effect.cautions[0]


@pytest.mark.parametrize("seed", range(20))
def test_rule_intervention_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = make_random_model(rng)
    first, second, _, treatment, observed, outcome = model.variables
    shape = [len(model.variables[name].states) for name in (first, second, treatment)]
    values = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
    rule = wb.Rule(
        (first, second),
        {configuration: dict(enumerate(values[configuration])) for configuration in np.ndindex(*shape[:-1])},
    )
    expected = query_by_enumeration(
        {**model.tables, treatment: ProbabilityTable((first, second), values)}, outcome, {observed: "0"}
    )
    np.testing.assert_allclose(model.query(outcome, {observed: "0"}, {treatment: rule}), expected, atol=1e-12)


def test_rule_rejects_descendant_input_and_missing_case():
    assert CONFOUNDED_MODEL.query("Y", do={"X": wb.Rule("Z", {"1": "1"}, otherwise="0")})["1"] == pytest.approx(0.42)
    for rule, expected_error in [
        (wb.Rule("Y", {}, "0"), (wb.InvalidParameterError, "invalid_rule", "“Y”")),
        (wb.Rule("Z", {"1": "1"}), (wb.InvalidParameterError, "invalid_rule", "“0”")),
    ]:
        with raises_code(*expected_error):
            CONFOUNDED_MODEL.query("Y", do={"X": rule})


@pytest.mark.parametrize("seed", range(15))
def test_rank_levers_matches_one_query_per_intervention(seed):
    model = make_random_model(np.random.default_rng(seed))
    model = replace(model, pdag=compute_cpdag(model.variables, model.pdag.directed_edges))
    outcome = list(model.variables)[-1]
    ranking = wb.rank_levers(model, outcome, "1")
    for treatment in ranking.levers:
        states = model.variables[treatment.name].states
        ranges = {state: model.query_range(outcome, do={treatment.name: state}).loc["1"] for state in states}
        assert [treatment.effect.result.low, treatment.effect.result.high] == pytest.approx(
            ranges[treatment.best].tolist()
        )
        if not treatment.effect.unsettled:
            assert treatment.effect.change.low == pytest.approx(np.ptp([bounds["low"] for bounds in ranges.values()]))
    for name in ranking.without_effect:
        assert model.query(outcome, do={name: "0"})["1"] == pytest.approx(ranking.baseline)
    assert len(ranking.levers) + len(ranking.without_effect) == 5


@pytest.mark.parametrize("prior", ["smooth", "k2"])
def test_cpt_intervals_have_90_percent_coverage(prior):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(300):
        true_model = make_model(make_random_model(rng, 4, 0.7).tables)
        observed, treatment, _, outcome = true_model.variables
        query = {observed: "0"}, {treatment: "1"}
        model = replace(fit_network(true_model.graph, sample_rows(true_model, 600, rng), prior), training=None)
        low, high = wb.what_if(model, outcome, *query).states["0"].interval
        is_covered.append(low <= true_model.query(outcome, *query)["0"] <= high)
    assert 0.85 <= np.mean(is_covered) <= 0.95

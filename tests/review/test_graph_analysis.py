"""Graph queries, independence checks, Markov networks, direction hints, edge impacts and disputes."""

from dataclasses import replace
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from benchmarks.learning.cases import simulate_mixed
from tests.model.networks import CONFOUNDED_MODEL, sample_rows
from workbench.graph.causal_graph import CausalGraph
from workbench.review import checks, graph_queries
from workbench.review.decision_log import (
    LogEntry,
    Verdict,
    find_disputes,
    get_effective_verdicts,
    get_undo_redo_actions,
)
from workbench.review.direction_hint import infer_anm_direction
from workbench.review.impact import compute_edge_impacts
from workbench.review.markov_network import learn_markov_network
from workbench.review.reviewed_graph import ReviewedGraph
from workbench.stats.preparation import prepare_table


def make_reviewed_graph(edges, nodes="abcd", bidirected_edges=()):
    dag = frozenset(map(tuple, edges))
    return ReviewedGraph(CausalGraph(tuple(nodes), dag, bidirected_edges=frozenset(bidirected_edges)), dag, ())


def list_open_paths(graph, x, y, conditioning_set):
    """Return the paths that d-connect `x` and `y` given `conditioning_set`, by enumerating all simple paths."""

    def is_open_triple(a, middle, b):
        if graph.has_edge(a, middle) and graph.has_edge(b, middle):
            return bool(({middle} | nx.descendants(graph, middle)) & set(conditioning_set))
        return middle not in conditioning_set

    paths = nx.all_simple_paths(graph.to_undirected(), x, y)
    return [path for path in paths if all(is_open_triple(*path[i : i + 3]) for i in range(len(path) - 2))]


@pytest.mark.parametrize("seed", range(12))
def test_graph_queries_match_brute_force(seed):
    rng, names = np.random.default_rng(seed), "abcdef"
    pairs = list(combinations(names, 2))
    reviewed_graph = make_reviewed_graph(
        [endpoints for endpoints in pairs if rng.random() < 0.35],
        names,
        [endpoints for endpoints in pairs if rng.random() < 0.1],
    )
    graph = reviewed_graph.extension.latent_dag
    for x, y in permutations(names, 2):
        other_nodes = set(names) - {x, y}
        subsets = [set(subset) for size in range(5) for subset in combinations(sorted(other_nodes), size)]
        paths_by_subset = [list_open_paths(graph, x, y, conditioning_set) for conditioning_set in subsets]
        assert [
            bool(graph_queries.find_connecting_path(reviewed_graph, x, y, conditioning_set))
            for conditioning_set in subsets
        ] == list(map(bool, paths_by_subset))
        assert (graph_queries.classify_feature_relevance(reviewed_graph, x)[y] == "strongly relevant") == bool(
            paths_by_subset[-1]
        )
        adjustment = graph_queries.find_backdoor_adjustment(reviewed_graph, x, y)
        if adjustment.is_cause:
            valid_sets = [
                conditioning_set
                for conditioning_set, paths in zip(subsets, paths_by_subset, strict=True)
                if not conditioning_set & nx.descendants(graph, x)
                and not any(graph.has_edge(path[1], x) for path in paths)
            ]
            assert adjustment.adjustment_set in valid_sets if valid_sets else adjustment.adjustment_set is None


@pytest.fixture(scope="module")
def collider_and_child():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 2000))
    return prepare_table(pd.DataFrame({"a": a, "b": b, "c": a + b + c, "d": a + b + c + d}))


def test_check_graph_accepts_true_graph_and_finds_missing_edge(collider_and_child):
    true_graph, wrong_graph = make_reviewed_graph(["ac", "bc", "cd"]), make_reviewed_graph(["ac", "cd"])
    assert checks.check_graph(collider_and_child, true_graph) == checks.GraphCheck(3, 0, ())
    assert checks.check_graph(collider_and_child, wrong_graph).violations[0][:3] == ("b", "c", ("a",))
    assert checks.find_new_violations(collider_and_child, true_graph, wrong_graph, [("b", "c")])[0][:2] == ("b", "c")
    assert checks.compute_bic_change(collider_and_child, true_graph, wrong_graph) == pytest.approx(
        -1000 * np.log(2), rel=0.1
    )
    assert checks.find_new_violations(collider_and_child, wrong_graph, true_graph, [("b", "c")]) == []


@pytest.mark.parametrize("backward", [False, True])
def test_markov_network_equals_moral_graph(collider_and_child, backward):
    assert learn_markov_network(collider_and_child, backward) == [("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")]


@pytest.mark.parametrize("backward", [False, True])
def test_markov_network_connects_coparents_in_wide_table(backward):
    causes = np.random.default_rng(1).normal(size=(3, 20, 2000))
    columns = {"a": causes[0], "b": causes[1], "c": causes.sum(axis=0)}
    frame = pd.DataFrame({f"{name}{k}": values[k] for name, values in columns.items() for k in range(20)})
    expected = [(f"{x}{k}", f"{y}{k}") for x, y in combinations("abc", 2) for k in range(20)]
    assert learn_markov_network(prepare_table(frame), backward) == sorted(expected)


@pytest.mark.parametrize("missing_fraction", [0, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_markov_network_is_local_optimum_of_exact_gains(seed, missing_fraction):
    frame = simulate_mixed(14, 3, 1500, seed).frame
    prepared_data = prepare_table(frame.mask(np.random.default_rng(seed).random(frame.shape) < missing_fraction))
    graph = nx.empty_graph(prepared_data.names)
    graph.add_edges_from(learn_markov_network(prepared_data))

    def compute_gain(a, b):
        return checks.run_candidate_tests(prepared_data, a, tuple(sorted(set(graph[a]) - {b})), (b,))[0].bic_gain

    expected_edges = {
        (a, b)
        for a, b in combinations(prepared_data.names, 2)
        if compute_gain(a, b) + compute_gain(b, a) > 2 * np.log(14)
    }
    assert expected_edges == set(graph.edges) != set()


def test_anm_finds_direction_and_abstains_on_linear_gaussian_data():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (2, 700))
    assert (infer_anm_direction(x, x + noise), infer_anm_direction(x**3 + 0.2 * noise, x)) == (1, -1)
    hints = [infer_anm_direction(a, a + b) for a, b in rng.normal(size=(40, 2, 300))]
    assert hints.count(0) >= 36


def test_edge_impact_equals_largest_shift_from_refitting():
    frame = sample_rows(CONFOUNDED_MODEL, 2000, np.random.default_rng(0)).assign(W=lambda rows: rows["Y"])

    def estimate_refitted_effects(edges):
        model = wb.fit(nx.DiGraph(map(tuple, edges)), frame)
        return np.array([wb.effect(model, "Y", {"X": state}, state="1").change.low for state in "01"])

    model = wb.fit(nx.DiGraph(map(tuple, ["ZX", "ZY", "XY", "YW"])), frame)
    shifts = [
        np.abs(estimate_refitted_effects(edges) - estimate_refitted_effects(["ZX", "ZY", "XY"])).max()
        for edges in (["ZY", "XY"], ["XZ", "ZY", "XY"])
    ]
    assert compute_edge_impacts(model, "Y", ["X"], [("X", "Z")]) == {("X", "Z"): pytest.approx(max(shifts))}


def test_dispute_is_unsure_until_resolved_and_undo_is_per_reviewer():
    forward, backward = Verdict("a", "b", "causes"), Verdict("b", "a", "causes")
    log = [LogEntry(forward, 1, "first", ""), LogEntry(backward, 2, "second", "")]
    assert (get_effective_verdicts(log)["a", "b"].statement, list(find_disputes(log))) == ("unsure", [("a", "b")])
    assert get_undo_redo_actions(log, "first") == (1, None)
    log.append(LogEntry(backward, 3, "third", "", resolves=True))
    assert (get_effective_verdicts(log)["a", "b"], find_disputes(log)) == (backward, {})
    log.append(replace(log[-1], action=4, undoes=3, resolves=False))
    assert list(find_disputes(log)) == [("a", "b")]

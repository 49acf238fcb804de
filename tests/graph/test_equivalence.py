import random
from itertools import combinations, product

import networkx as nx
import pytest

from tests.assertions import raises_code
from workbench.errors import InvalidGraphError
from workbench.graph.causal_graph import CausalGraph, find_unshielded_colliders, from_networkx, to_networkx
from workbench.graph.equivalence import compute_cpdag, enumerate_orientations, extend_to_dag, make_extendable
from workbench.graph.knowledge import Knowledge


def generate_random_dag(seed):
    rng = random.Random(seed)
    order = rng.sample("abcdef", 6)
    edges = [edge for edge in combinations(order, 2) if rng.random() < 0.55][:10]
    return order, edges, rng.sample(edges, min(len(edges), seed % 3))


def enumerate_equivalent_dags(edges, required):
    candidates = map(frozenset, product(*[(edge, edge[::-1]) for edge in edges]))
    return {
        dag
        for dag in candidates
        if dag.issuperset(required)
        and find_unshielded_colliders(dag) == find_unshielded_colliders(edges)
        and nx.is_directed_acyclic_graph(nx.DiGraph(list(dag)))
    }


@pytest.mark.parametrize("seed", range(120))
def test_cpdag_and_extensions_match_brute_force(seed):
    nodes, edges, required = generate_random_dag(seed)
    members = enumerate_equivalent_dags(edges, required)
    graph = compute_cpdag(nodes, edges, Knowledge(required=required))
    assert graph.directed_edges == frozenset.intersection(*members)
    assert {
        extension.directed_edges for extension in enumerate_orientations(graph, sorted(graph.undirected_edges))
    } == members
    assert extend_to_dag(graph) in members
    assert extend_to_dag(graph, preferred_edges=set(edges)) == set(edges)
    assert from_networkx(to_networkx(graph, edges)) == (graph, frozenset(edges))


def test_extend_to_dag_rejects_chordless_four_cycle():
    four_cycle = CausalGraph(
        tuple("abcd"), undirected_edges=frozenset([("a", "b"), ("b", "c"), ("c", "d"), ("a", "d")])
    )
    with raises_code(InvalidGraphError, "no_consistent_extension"):
        extend_to_dag(four_cycle)
    assert len(extend_to_dag(make_extendable(four_cycle))) == 4


def test_make_extendable_relaxes_only_conflicting_triples():
    graph = CausalGraph(
        tuple("abcdxyz"),
        directed_edges=frozenset([("a", "b"), ("d", "c")]),
        undirected_edges=frozenset([("b", "c"), ("x", "y"), ("y", "z")]),
    )
    assert make_extendable(graph).ambiguous_triples == {("a", "b", "c"), ("b", "c", "d")}


def test_from_networkx_reports_cycle_path():
    with raises_code(InvalidGraphError, "cycle", "“a” → “b” → “a”"):
        from_networkx(nx.DiGraph([("a", "b"), ("b", "a")]))

"""Invariances and edge cases on which other structure learning libraries have had bugs."""

import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks.learning import cases
from tests.assertions import has_notice, raises_code
from tests.discovery.simulation import DATA_KINDS, format_edge_marks, get_skeleton, parse_edges, simulate_frame
from workbench.discovery.learning import learn
from workbench.discovery.registry import LEARNERS
from workbench.errors import ConflictError, InvalidParameterError
from workbench.graph.causal_graph import find_unshielded_colliders, from_networkx
from workbench.graph.knowledge import Knowledge

COLLIDER_AND_FORK = "a>c b>c c>d c>e"
parametrize_methods = pytest.mark.parametrize("method", LEARNERS)
parametrize_data_kinds = pytest.mark.parametrize("kind", DATA_KINDS)


@pytest.mark.parametrize("rounds", [1, 100])
@pytest.mark.parametrize("threshold", [0, 0.01, 0.3])
def test_notears_is_acyclic_at_every_threshold(threshold, rounds):
    frame = cases.simulate_gaussian(10, 5, 300, seed=7).frame
    result = learn(frame, "notears", threshold=threshold, penalty=0, alpha=1, rounds=rounds)
    assert len(result.edges) >= 9
    assert nx.is_directed_acyclic_graph(result.graph)
    assert has_notice(result.notices, "not_converged") == (rounds == 1)


@parametrize_methods
def test_learn_is_invariant_to_affine_rescaling(method):
    frame = simulate_frame("x>y y>z")
    rescaled = frame.assign(x=100 * frame.x, y=frame.y + 1000)
    pd.testing.assert_frame_equal(learn(frame, method).edges, learn(rescaled, method).edges, atol=1e-5)


@parametrize_methods
def test_learn_is_invariant_to_rescaling_with_mixed_incomplete_data(method):
    frame = cases.add_missing_values(cases.simulate_mixed(14, 3, 400, seed=7), 0.03, seed=7).frame
    rescaled = frame.assign(**{name: 1e-3 * frame[name] + 7 for name in frame.select_dtypes(float)})
    pd.testing.assert_frame_equal(learn(frame, method).edges, learn(rescaled, method).edges, atol=1e-5)


@parametrize_methods
def test_forbidding_one_direction_reverses_edge(method):
    age, noise = np.random.default_rng(0).normal(40, 10, (2, 500))
    frame = pd.DataFrame({"age": age, "balance": 100 * age + noise})
    assert format_edge_marks(learn(frame, method, Knowledge(no_causes=["age"]))) == "age>balance"
    assert format_edge_marks(learn(frame, method, Knowledge(no_causes=["balance"]))) == "balance>age"


@parametrize_data_kinds
@parametrize_methods
def test_learn_is_invariant_to_column_order(method, kind):
    frame = simulate_frame(COLLIDER_AND_FORK, kind, seed=2)
    result = learn(frame, method)
    pd.testing.assert_frame_equal(result.edges, learn(frame[list("dbeac")], method).edges)
    assert get_skeleton(result.graph.edges) >= get_skeleton(parse_edges(COLLIDER_AND_FORK))
    assert format_edge_marks(result) == COLLIDER_AND_FORK or method == "notears"  # NOTEARS orients by variance


@parametrize_data_kinds
@parametrize_methods
def test_learn_is_invariant_to_column_names(method, kind):
    frame = simulate_frame(COLLIDER_AND_FORK, kind)
    names = dict(zip("abcde", ["語", "я", "ع", "β", "ж"], strict=True))
    result, renamed = learn(frame, method), learn(frame.rename(columns=names), method)
    assert from_networkx(result.graph)[0].rename_nodes(names) == from_networkx(renamed.graph)[0]


def test_learn_is_invariant_to_hash_seed():
    script = (
        "from benchmarks.learning import cases\n"
        "from workbench.discovery.learning import LEARNERS, learn\n"
        "frame = cases.add_missing_values(cases.simulate_mixed(10, 3, 300, 7), 0.02, 7).frame\n"
        "for method in LEARNERS: print(learn(frame, method, bootstrap=2).edges.to_csv())"
    )
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=Path(__file__).parents[2], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    ]
    assert outputs[0] == outputs[1]
    assert outputs[0].count(b"x00") > 10


@parametrize_methods
def test_learn_excludes_and_reports_duplicate_and_constant_columns(method):
    frame = simulate_frame("a>b").assign(double=lambda table: 2 * table.a, sevens=7)
    result = learn(frame, method)
    assert {notice.columns for notice in result.notices} == {("double",), ("sevens",)}
    assert format_edge_marks(result) == "a-b"


@parametrize_data_kinds
@parametrize_methods
def test_learn_satisfies_required_edges_and_tiers(method, kind):
    knowledge = Knowledge(required=[("a", "b")], tiers=[["a", "b", "d"], ["c"]])
    assert format_edge_marks(learn(simulate_frame("a b c>d", kind), method, knowledge)) == "a>b d>c"


@parametrize_methods
def test_learn_raises_for_conflicting_knowledge_and_unknown_names(method):
    frame = simulate_frame("a b c").assign(sevens=7)
    with raises_code(ConflictError, "required_edge_forbidden", "“c” → “a”"):
        learn(frame, method, Knowledge(required=[("c", "a")], tiers=[["a"], ["c"]]))
    with raises_code(InvalidParameterError, "unknown_column", "“bee”"):
        learn(frame, method, Knowledge(forbidden=[("a", "bee")]))
    with raises_code(ConflictError, "required_column_excluded", "“sevens”"):
        learn(frame, method, Knowledge(required=[("a", "sevens")]))


@parametrize_data_kinds
@parametrize_methods
@pytest.mark.parametrize("true_graph", ["x>y y>z", "x>y y>z x>z", "x>y z>y x>z"])
def test_forbidding_adjacency_orients_no_edges(method, kind, true_graph):
    result = learn(simulate_frame(true_graph, kind), method, Knowledge(forbidden=[("x", "z"), ("z", "x")]))
    assert format_edge_marks(result) == "x-y y-z"
    assert true_graph != "x>y y>z" or not find_unshielded_colliders(result.graph.edges)


@parametrize_data_kinds
@parametrize_methods
def test_learn_leaves_single_edge_unoriented(method, kind):
    assert format_edge_marks(learn(simulate_frame("a>b", kind), method)) == "a-b"


@parametrize_methods
@pytest.mark.parametrize("seed", range(6))
def test_learned_dag_satisfies_random_knowledge_and_extends_pdag(method, seed):
    rng = np.random.default_rng(seed)
    frame = cases.simulate_mixed(14, 3, 300, seed).frame
    order = rng.permutation(frame.columns).tolist()
    pairs = [(a, b) for index, a in enumerate(order) for b in order[index + 1 :]]
    pairs = [pairs[index] for index in rng.permutation(len(pairs))]
    forbidden = [*pairs[8:25], *(pair[::-1] for pair in pairs[20:45])]
    knowledge = Knowledge(pairs[:4], forbidden, [order[:3], order[-3:]], order[:1], order[-1:], linked=pairs[4:8])
    graph = learn(frame, method, knowledge).graph
    assert nx.is_directed_acyclic_graph(graph)
    assert all(knowledge.allows_edge(*edge) for edge in graph.edges)
    assert all(graph.edges[edge]["direction_known"] for edge in knowledge.required)
    assert get_skeleton(knowledge.linked) <= get_skeleton(graph.edges)
    for a, middle, b in find_unshielded_colliders(graph.edges) - set(graph.graph.get("possible_colliders", ())):
        assert graph.edges[a, middle]["direction_known"] and graph.edges[b, middle]["direction_known"]


def test_pc_marks_conflicting_colliders_as_ambiguous():
    result = learn(simulate_frame("a>b hidden>b hidden>c d>c").drop(columns="hidden"), "pc")
    assert format_edge_marks(result) == "a-b b-c c-d"
    assert result.graph.graph["possible_colliders"] == [("a", "b", "c"), ("b", "c", "d")]

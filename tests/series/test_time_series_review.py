from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.series.simulation import simulate_svar
from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name
from workbench.graph.causal_graph import CausalGraph, from_networkx, make_pair
from workbench.graph.layout import overlaps_node
from workbench.graph.shifts import unroll_graph
from workbench.graph.time_layout import compute_time_layout
from workbench.review.checks import check_graph
from workbench.review.decision_log import LogEntry, Verdict
from workbench.review.impact import compute_edge_impacts
from workbench.review.ranking import rank_edges
from workbench.review.reviewed_graph import (
    LearnedGraph,
    apply_verdicts,
    list_implied_orientations,
    validate_verdicts_acyclic,
)
from workbench.review.time_series import merge_lagged_verdicts_into_knowledge
from workbench.stats.preparation import prepare_table

NAMES = tuple(sorted(format_lagged_name(name, lag) for name in "abc" for lag in range(3)))
CHAIN = LearnedGraph(
    unroll_graph(CausalGraph(NAMES, undirected_edges=frozenset([("a", "b"), ("b", "c")])), TimeAxis(2))
)


def index_by_pair(*verdicts):
    return {verdict.pair: verdict for verdict in verdicts}


def build_learned_graph(result):
    return LearnedGraph(from_networkx(result.graph)[0], {(a, b): w for a, b, w in result.graph.edges(data="weight")})


def test_edge_has_one_canonical_form_and_all_shifts_within_lags():
    assert TimeAxis(1).shift_to_present(("b (t-1)", "a (t-2)")) == ("b", "a (t-1)")
    assert TimeAxis(2).list_shifts(("a (t-2)", "b (t-1)")) == [("a (t-1)", "b"), ("a (t-2)", "b (t-1)")]
    assert TimeAxis(2).list_shifts(("a (t-3)", "b")) == []


def test_verdict_on_one_shift_orients_implied_edges_at_all_shifts():
    verdicts = index_by_pair(Verdict("a (t-1)", "b (t-1)", "causes"))
    assert apply_verdicts(CHAIN, wb.Knowledge(), verdicts).pdag.directed_edges == TimeAxis(2).unroll(
        [("a", "b"), ("b", "c")]
    )
    assert list_implied_orientations(CHAIN, wb.Knowledge(), {}, ("a (t-1)", "b (t-1)")) == [("b", "c")]


def test_verdicts_reject_backward_edges_and_cycles_but_allow_lagged_feedback():
    knowledge = wb.Knowledge()
    verdicts = index_by_pair(Verdict("a", "b", "causes"), Verdict("b (t-2)", "c (t-2)", "causes"))
    with raises_code(wb.InvalidGraphError, "edge_backward_in_time"):
        validate_verdicts_acyclic(CHAIN, knowledge, {}, [Verdict("a", "b (t-1)", "causes")])
    with raises_code(wb.ConflictError, "cycle"):
        validate_verdicts_acyclic(CHAIN, knowledge, verdicts, [Verdict("c (t-1)", "a (t-1)", "causes")])
    validate_verdicts_acyclic(CHAIN, knowledge, verdicts, [Verdict("c (t-1)", "a", "causes")])


@pytest.mark.parametrize("seed", range(12))
def test_reviewed_graph_stays_stationary_after_random_verdicts(seed):
    rng, lags = np.random.default_rng(seed), 1 + seed % 2
    result = wb.learn(simulate_svar(5, lags, seed)[0], time="time", lags=lags)
    learned, knowledge, verdicts = build_learned_graph(result), wb.Knowledge(), {}
    assert apply_verdicts(learned, knowledge, {}).pdag == learned.pdag
    for _ in range(12):
        statement = rng.choice(["causes", "causes", "linked", "no link", "unsure", "hidden"])
        verdict = Verdict(*rng.choice(learned.pdag.nodes, 2, replace=False).tolist(), str(statement))
        try:
            validate_verdicts_acyclic(learned, knowledge, verdicts, [verdict])
        except wb.WorkbenchError:
            continue
        verdicts = {
            endpoints: item for endpoints, item in verdicts.items() if endpoints != verdict.pair
        } | index_by_pair(verdict)
        reviewed = apply_verdicts(learned, knowledge, verdicts)
        pdag = reviewed.pdag
        assert (pdag.directed_edges, reviewed.dag) == tuple(
            TimeAxis(lags).unroll(item) for item in (pdag.directed_edges, reviewed.dag)
        )
        assert pdag.undirected_edges == {make_pair(*edge) for edge in TimeAxis(lags).unroll(pdag.undirected_edges)}
        assert all(TimeAxis(1).get_lag(a) == TimeAxis(1).get_lag(b) for a, b in pdag.undirected_edges)
        assert not any(TimeAxis(1).is_backward(edge.source, edge.target) for edge in reviewed.edges)
        assert nx.is_directed_acyclic_graph(reviewed.graph) and learned.pdag.bidirected_edges <= pdag.bidirected_edges
        assert not verdict.is_directed or (verdict.source, verdict.target) in pdag.directed_edges
    assert set(wb.fit(reviewed.graph, result.frame).variables) == set(pdag.nodes)


def test_ranking_and_graph_check_use_only_canonical_edges():
    frame, true_edges = simulate_svar(6, 2, 1)
    result = wb.learn(frame, time="time", lags=2, knowledge=wb.Knowledge(required=true_edges))
    reviewed = apply_verdicts(build_learned_graph(result), wb.Knowledge(), {})
    ranked = rank_edges(reviewed, lambda *_: (0.5, 1, 9), None, ())
    assert len(ranked) == len(result.edges)
    assert {
        endpoints
        for ranked_edge in ranked
        for endpoints in TimeAxis(2).list_shifts((ranked_edge.edge.source, ranked_edge.edge.target))
    } == reviewed.dag
    assert not check_graph(prepare_table(result.frame), reviewed).violations
    source, target = min(edge for edge in true_edges if TimeAxis(1).get_lag(edge[0]) == 1)
    reviewed_without_edge = apply_verdicts(
        build_learned_graph(result), wb.Knowledge(), index_by_pair(Verdict(source, target, "no link"))
    )
    assert check_graph(prepare_table(result.frame), reviewed_without_edge).violations[0][:2] == (source, target)


def test_edge_impact_is_equal_at_each_shift():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((500, 2)), columns=["x", "y"])
    result = wb.learn(frame.assign(y=frame["y"] + frame["x"].shift(1)), lags=2)
    pairs = [make_pair(*shifted_edge) for shifted_edge in TimeAxis(2).list_shifts(("x (t-1)", "y"))]
    first, second = compute_edge_impacts(wb.fit(result.graph, result.frame), "y", ["x (t-1)"], pairs).values()
    assert first == second > 0.1


def test_verdict_overrides_knowledge_about_another_shift():
    knowledge = wb.Knowledge(required=[("b (t-1)", "c (t-1)")], no_causes=["a"])
    verdicts = [Verdict("b (t-2)", "a (t-1)", "causes"), Verdict("b", "c", "no link")]
    log = [LogEntry(verdict, action, "", "") for action, verdict in enumerate(verdicts)]
    merged = merge_lagged_verdicts_into_knowledge(knowledge, log, NAMES, TimeAxis(2))
    assert set(merged.required) == {("b (t-1)", "a")}
    assert merged.allows_edge("a (t-1)", "a") and merged.allows_edge("b (t-1)", "c")
    assert not any(merged.allows_edge(*edge) for edge in [("c (t-1)", "a"), ("b", "c"), ("c", "b")])


@pytest.mark.parametrize("seed", range(5))
def test_time_layout_orders_lags_left_to_right_without_edge_overlap(seed):
    frame, true_edges = simulate_svar(7, 2, seed)
    variables = list(frame.columns[:-1])
    positions = compute_time_layout(
        [format_lagged_name(name, lag) for name in variables for lag in range(3)], true_edges
    )
    for a, b in combinations(positions, 2):
        assert TimeAxis(1).get_lag(a) == TimeAxis(1).get_lag(b) or (positions[a][0] < positions[b][0]) == (
            TimeAxis(1).get_lag(a) > TimeAxis(1).get_lag(b)
        )
    assert all(positions[name][1] == positions[format_lagged_name(name, 2)][1] for name in variables)
    assert len({positions[name][1] for name in variables}) == 7
    points = np.array(list(positions.values()))
    contemporaneous_segments = [
        (np.array(positions[a]), np.array(positions[b])) for a, b in true_edges if not TimeAxis(1).get_lag(a)
    ]
    assert not any(overlaps_node(a, b, points).any() for a, b in contemporaneous_segments)

import random
from itertools import combinations

import networkx as nx
import pytest

from tests.assertions import raises_code
from workbench.errors import ConflictError, WorkbenchError
from workbench.graph.causal_graph import from_networkx
from workbench.graph.equivalence import compute_cpdag
from workbench.graph.knowledge import Knowledge
from workbench.review.decision_log import LogEntry, Verdict, merge_verdicts_into_knowledge
from workbench.review.reviewed_graph import LearnedGraph, apply_verdicts, validate_verdicts_acyclic

NO_KNOWLEDGE = Knowledge()


def make_learned_graph(edges, nodes="abcde"):
    """Build a learned graph from `edges`, written "ab" for a → b and ordered by descending weight."""
    weights = {tuple(edge): 1 / rank for rank, edge in enumerate(edges.split(), 1)}
    return LearnedGraph(compute_cpdag(nodes, weights), weights)


def parse_verdicts(*texts):
    """Parse `texts` such as "ab" (a causes b) or "ab no link" into verdicts by pair."""
    verdicts = [Verdict(text[0], text[1], text[3:] or "causes") for text in texts]
    return {verdict.pair: verdict for verdict in verdicts}


def format_reviewed_edges(learned_graph, *texts, knowledge=NO_KNOWLEDGE):
    pdag = apply_verdicts(learned_graph, knowledge, parse_verdicts(*texts)).pdag
    return " ".join(
        sorted([*(f"{a}>{b}" for a, b in pdag.directed_edges), *(f"{a}-{b}" for a, b in pdag.undirected_edges)])
    )


@pytest.mark.parametrize(
    ("edges", "verdicts", "expected"),
    [
        ("ab bc cd", [], "a-b b-c c-d"),
        ("ab bc cd", ["ab"], "a>b b>c c>d"),
        ("ab bc cd", ["ba"], "b-c b>a c-d"),
        ("ab bc cd", ["ab", "cb"], "a>b c-d c>b"),
        ("ab bc cd", ["ab", "dc"], "a>b b-c d>c"),  # the verdicts imply opposite orientations of b – c
        ("ab bc cd", ["ab", "bc linked"], "a>b b>c c>d"),
        ("ab bc", ["eb"], "a-b b-c e>b"),  # the run never tested this triple, so no Meek rule applies
        ("ac bc cd", [], "a>c b>c c>d"),
        ("ac bc cd", ["ac no link"], "b-c c-d"),
        ("ac bc cd", ["cd linked"], "a>c b>c c-d"),
        ("ac bc cd", ["ac unsure"], "a>c b>c c>d"),
        ("ab", ["cd passed", "ab passed"], "a-b"),
        ("ab bc ac", ["ab", "ac no link"], "a>b b-c"),
    ],
)
def test_apply_verdicts_recomputes_orientations(edges, verdicts, expected):
    assert format_reviewed_edges(make_learned_graph(edges), *verdicts) == expected


def test_overridden_learned_edge_stays_unreviewed():
    learned_graph = make_learned_graph("ac bc")
    validate_verdicts_acyclic(learned_graph, NO_KNOWLEDGE, parse_verdicts("cd"), [Verdict("d", "a", "causes")])
    edge = next(
        candidate
        for candidate in apply_verdicts(learned_graph, NO_KNOWLEDGE, parse_verdicts("cd", "da")).edges
        if {candidate.source, candidate.target} == {"a", "c"}
    )
    assert (edge.source, edge.status, edge.is_overridden) == ("c", "unreviewed", True)


def test_cycle_of_fixed_edges_raises_with_its_path():
    with raises_code(ConflictError, "cycle", "“c” → “a” → “b” → “c”"):
        validate_verdicts_acyclic(
            make_learned_graph("ab"),
            Knowledge(required=[("b", "c")]),
            parse_verdicts("ab"),
            [Verdict("c", "a", "causes")],
        )


def test_verdict_overrides_knowledge_in_review_and_next_run():
    tiers = Knowledge(tiers=[["a"], ["b", "c"]])
    assert format_reviewed_edges(make_learned_graph("ab"), "ba", knowledge=tiers) == "b>a"
    log = [LogEntry(verdict, 1, "", "") for verdict in parse_verdicts("ba", "cd no link", "de linked").values()]
    merged_knowledge = merge_verdicts_into_knowledge(tiers, log, "abcde")
    assert (merged_knowledge.required, merged_knowledge.linked) == ((("b", "a"),), (("d", "e"),))
    assert not any(merged_knowledge.allows_edge(*edge) for edge in ["ca", "cd", "dc"])


@pytest.mark.parametrize("seed", range(40))
def test_random_verdicts_hold_and_graph_stays_acyclic(seed):
    rng = random.Random(seed)
    learned_graph = make_learned_graph(
        " ".join(a + b for a, b in combinations("abcdefg", 2) if rng.random() < 0.4), "abcdefg"
    )
    verdicts = {}
    for _ in range(15):
        verdict = Verdict(*rng.sample("abcdefg", 2), rng.choice(["causes", "causes", "linked", "no link", "unsure"]))
        try:
            validate_verdicts_acyclic(learned_graph, NO_KNOWLEDGE, verdicts, [verdict])
        except WorkbenchError:
            continue
        verdicts[verdict.pair] = verdict
        result = apply_verdicts(learned_graph, NO_KNOWLEDGE, verdicts)
        assert nx.is_directed_acyclic_graph(result.graph)
        assert from_networkx(result.graph)[0] == result.pdag
        for accepted in verdicts.values():
            assert (accepted.target in result.pdag.neighbors[accepted.source]) == (accepted.statement != "no link")
            assert accepted.statement != "causes" or (accepted.source, accepted.target) in result.pdag.directed_edges

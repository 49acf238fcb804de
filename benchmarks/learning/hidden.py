"""FCI on tables with hidden variables, against the true PAG."""

from collections.abc import Collection, Sequence
from itertools import combinations

import networkx as nx
import numpy as np

from benchmarks.learning import cases, peers
from benchmarks.learning.report import BenchmarkTarget, compute_speedup, format_markdown_table, run_workbench
from benchmarks.learning.simulated import Part
from workbench.graph.ancestral import orient_pag
from workbench.graph.causal_graph import CausalGraph, Mark
from workbench.graph.knowledge import DirectedEdge, Knowledge


def compute_true_pag(observed: Sequence[str], dag: Collection[DirectedEdge]) -> CausalGraph:
    """Return the PAG over `observed`. Two nodes are separable if and only if their observed ancestors separate them."""
    graph = nx.DiGraph(list(dag))
    graph.add_nodes_from(observed)

    def get_separator(a: str, b: str) -> set[str]:
        return (nx.ancestors(graph, a) | nx.ancestors(graph, b)).intersection(observed) - {a, b}

    pairs = [
        pair for pair in combinations(sorted(observed), 2) if not nx.is_d_separator(graph, *pair, get_separator(*pair))
    ]
    return orient_pag(observed, pairs, lambda a, middle, b: middle not in get_separator(a, b), Knowledge())


def _count_marks(learned: CausalGraph, truth: CausalGraph) -> tuple[int, int, int]:
    """Return how many endpoint marks of `learned` are right, wrong, and wrong without being a circle."""
    actual, expected = (
        {key: mark for a, b, marks in graph.edges for key, mark in zip([(b, a), (a, b)], marks, strict=True)}
        for graph in (learned, truth)
    )
    wrong = [mark for key, mark in actual.items() if expected.get(key) != mark]
    return len(actual) - len(wrong), len(wrong), len(wrong) - wrong.count(Mark.CIRCLE)


def benchmark_hidden(seeds: Sequence[int]) -> Part:
    """FCI, 20 variables of which 4 are hidden"""
    tables = [
        cases.simulate_hidden(20, 4, 5000, 10 * seed + index, 2 + index % 3) for seed in seeds for index in range(6)
    ]
    trials = [
        (case, {"fci": run_workbench(case.frame, "fci"), "causal-learn": peers.run_causal_learn_fci(case.frame)})
        for case in tables
    ]
    counts = {
        name: np.sum(
            [_count_marks(runs[name].cpdag, compute_true_pag(list(case.frame), case.dag)) for case, runs in trials],
            axis=0,
        )
        for name in ("fci", "causal-learn")
    }
    header = ["Endpoint marks", "right", "wrong", "wrong tails and arrowheads"]
    yield format_markdown_table(header, ([name, *map(str, row)] for name, row in counts.items()))
    right_ratio, wrong_ratio, _ = counts["fci"] / counts["causal-learn"]
    yield BenchmarkTarget("FCI: wrong marks against causal-learn", wrong_ratio, 0.5)
    yield BenchmarkTarget("FCI: right marks against causal-learn", right_ratio, 1.2, at_least=True)
    yield BenchmarkTarget(
        "FCI: speed against causal-learn", compute_speedup(trials, "fci", "causal-learn"), 10, at_least=True
    )

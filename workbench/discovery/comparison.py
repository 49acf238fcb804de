"""Edge-by-edge comparison of two graphs, and their structural Hamming distance."""

from dataclasses import dataclass

import networkx as nx

from workbench.graph.causal_graph import (
    BIDIRECTED,
    DIRECTED,
    NONDIRECTED,
    PARTIALLY_DIRECTED,
    UNDIRECTED,
    CausalGraph,
    Pair,
    from_networkx,
    make_pair,
)

AGREE, DIRECTION, ONLY_A, ONLY_B = "agree", "direction", "only_a", "only_b"
_MARK_TEXTS = {  # forward and backward
    DIRECTED: ("->", "<-"),
    UNDIRECTED: ("--", "--"),
    BIDIRECTED: ("<->", "<->"),
    PARTIALLY_DIRECTED: ("o->", "<-o"),
    NONDIRECTED: ("o-o", "o-o"),
}


@dataclass(frozen=True)
class PairComparison:
    """The edge between one pair of variables in each of two graphs.

    Attributes
    ----------
    pair : tuple of (str, str)
        The variable names, sorted.
    in_a, in_b : str or None
        The edge in each graph: "->", "<-", "--" if undirected, or None if absent. A latent confounder alone
        is "<->", and a partial ancestral graph also has "o->", "<-o" and "o-o".
    """

    pair: Pair
    in_a: str | None
    in_b: str | None

    @property
    def status(self) -> str:
        """One of "agree", "direction" (the orientations differ), "only_a" and "only_b"."""
        if self.in_a is None or self.in_b is None:
            return ONLY_B if self.in_a is None else ONLY_A
        return AGREE if self.in_a == self.in_b else DIRECTION


@dataclass(frozen=True)
class GraphComparison:
    """The result of `compare`.

    Attributes
    ----------
    pairs : tuple of PairComparison
        One entry for each pair that is adjacent in either graph, sorted.
    """

    pairs: tuple[PairComparison, ...]

    @property
    def shd(self) -> int:
        """The structural Hamming distance: the number of pairs on which the graphs differ."""
        return sum(entry.status != AGREE for entry in self.pairs)


def compare(graph_a: nx.DiGraph | CausalGraph, graph_b: nx.DiGraph | CausalGraph) -> GraphComparison:
    """Compare two graphs edge by edge.

    An edge with `direction_known=False` is undirected, so learned graphs are compared as equivalence
    classes. A plain DAG is not converted: pass its CPDAG to compare it as a class.

    Parameters
    ----------
    graph_a, graph_b : networkx.DiGraph or CausalGraph
        The graphs to compare.

    Returns
    -------
    GraphComparison
        The status of each adjacent pair in `pairs`, and the structural Hamming distance in `shd`.

    Raises
    ------
    WorkbenchError
        If an argument is not a valid causal graph.

    Examples
    --------
    >>> wb.compare(nx.DiGraph([("a", "b")]), nx.DiGraph([("b", "a"), ("b", "c")])).shd
    2
    """
    marks_a, marks_b = _get_edge_marks(graph_a), _get_edge_marks(graph_b)
    pairs = sorted(marks_a.keys() | marks_b.keys())
    return GraphComparison(tuple(PairComparison(pair, marks_a.get(pair), marks_b.get(pair)) for pair in pairs))


def _get_edge_marks(graph: nx.DiGraph | CausalGraph) -> dict[Pair, str]:
    """Return the marks as text for each sorted pair that is adjacent in `graph`."""
    causal_graph = graph if isinstance(graph, CausalGraph) else from_networkx(graph)[0]
    marks = {}
    for source, target, endpoints in reversed(causal_graph.edges):  # a direct edge takes precedence over a confounder
        if endpoints != BIDIRECTED or not causal_graph.lags:
            marks[make_pair(source, target)] = _MARK_TEXTS[endpoints][source > target]
    return marks

"""Edge frequencies over bootstrap replicates."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from workbench.graph.causal_graph import CausalGraph, Pair, make_pair
from workbench.graph.knowledge import DirectedEdge

_UNCONFIRMED_PRECISION = 0.85  # of the directed edges of real tables


@dataclass(frozen=True)
class EdgeStability:
    """Edge counts over the partially directed graphs of bootstrap replicates.

    Attributes
    ----------
    replicate_count : int
        Number of replicates.
    directed_edge_counts : dict of (str, str) to int
        Number of replicates that contain each directed edge.
    undirected_edge_counts : dict of (str, str) to int
        Number of replicates that contain each undirected edge, keyed by the sorted pair.
    """

    replicate_count: int
    directed_edge_counts: dict[DirectedEdge, int]
    undirected_edge_counts: dict[Pair, int]

    @classmethod
    def from_graphs(cls, graphs: Iterable[CausalGraph]) -> EdgeStability:
        """Count the directed and undirected edges of `graphs`, one graph per replicate."""
        replicate_count, directed_counts, undirected_counts = 0, Counter[DirectedEdge](), Counter[Pair]()
        for graph in graphs:
            replicate_count += 1
            directed_counts.update(graph.directed_edges)
            undirected_counts.update(graph.undirected_edges | graph.bidirected_edges)
        return cls(replicate_count, dict(sorted(directed_counts.items())), dict(sorted(undirected_counts.items())))

    def get_stability(self, a: str, b: str) -> float:
        """Return the fraction of replicates in which two variables are adjacent.

        Parameters
        ----------
        a, b : str
            Variable names, in either order.

        Returns
        -------
        float
            A fraction from 0 to 1.
        """
        return (self._count_orientation(a, b) + self._count_orientation(b, a)) / self.replicate_count

    def get_direction_share(self, a: str, b: str) -> float:
        """Return the fraction with `a` → `b` among the replicates in which the two are adjacent.

        Parameters
        ----------
        a, b : str
            Source and target of the edge.

        Returns
        -------
        float
            An undirected edge counts one half. The result is 0.5 if the two are never adjacent.
        """
        adjacent_count = self._count_orientation(a, b) + self._count_orientation(b, a)
        return self._count_orientation(a, b) / adjacent_count if adjacent_count else 0.5

    def get_doubt(self, a: str, b: str, direction_known: bool, is_model_confirmed: bool = False) -> float:
        """Return the estimated probability that the edge `a` → `b` is absent or points the other way.

        Parameters
        ----------
        a, b : str
            Source and target of the edge.
        direction_known : bool
            Whether the edge is oriented in the learned graph.
        is_model_confirmed : bool, default False
            Whether the data passed the default learner's checks of its model. An edge that a subsample loses is then
            usually weak but real. Otherwise even an edge that always returns may be wrong.

        Returns
        -------
        float
            A value from 0 to 1.
        """
        stability, share = self.get_stability(a, b), self.get_direction_share(a, b)
        if not is_model_confirmed:
            return 1 - stability * (_UNCONFIRMED_PRECISION * share if direction_known else 0.5)
        # The constants are fitted to the error rates on simulated tables of 400 to 5,000 rows.
        reversal_probability = 0.8 * (1 - share) ** 2 if direction_known else 0.15 + 0.4 * (1 - share)
        return 1 - (1 - 0.3 * (1 - stability) ** 3) * (1 - reversal_probability)

    def list_stable_edges(self, min_stability: float = 0.5) -> list[DirectedEdge]:
        """Return the adjacent pairs whose stability is at least `min_stability`.

        Parameters
        ----------
        min_stability : float, default 0.5
            Inclusive lower bound on the stability.

        Returns
        -------
        list of (str, str)
            Edges by descending stability, each in its more frequent orientation.
        """
        edges = (*self.directed_edge_counts, *self.undirected_edge_counts)
        pairs = {make_pair(*edge) for edge in edges if self.get_stability(*edge) >= min_stability}
        ranked = sorted(pairs, key=lambda pair: (-self.get_stability(*pair), pair))
        return [(a, b) if self.get_direction_share(a, b) >= 0.5 else (b, a) for a, b in ranked]

    def list_support(self, minimum: float = 0.1) -> tuple[tuple[str, str, float], ...]:
        """Return the bootstrap support of each edge orientation.

        Parameters
        ----------
        minimum : float, default 0.1
            Orientations with less support are omitted.

        Returns
        -------
        tuple of (str, str, float)
            Source, target and fraction of the replicates, in which an undirected edge counts one half.
        """
        reversed_pairs = (pair[::-1] for pair in self.undirected_edge_counts)
        edges = sorted({*self.directed_edge_counts, *self.undirected_edge_counts, *reversed_pairs})
        fractions = ((*edge, round(self._count_orientation(*edge) / self.replicate_count, 3)) for edge in edges)
        return tuple(entry for entry in fractions if entry[2] >= minimum)

    def _count_orientation(self, a: str, b: str) -> float:
        """Return the number of replicates with `a` → `b`. An undirected edge counts one half."""
        return self.directed_edge_counts.get((a, b), 0) + self.undirected_edge_counts.get(make_pair(a, b), 0) / 2

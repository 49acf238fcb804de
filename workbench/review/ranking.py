"""The edges of a reviewed graph with their weights and bootstrap statistics, by descending weight."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from workbench.discovery.bootstrap import EdgeStability
from workbench.graph.causal_graph import Pair, build_parent_map, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.review.reviewed_graph import ReviewedEdge, ReviewedGraph
from workbench.review.statuses import ReviewStatus

# Maps the source, the target and the target's other parents to the weight, its sign and the row count.
EdgeWeightFunction = Callable[[str, str, tuple[str, ...]], tuple[float | None, int, int]]


@dataclass(frozen=True)
class RankedEdge:
    edge: ReviewedEdge
    weight: float | None  # None if it cannot be estimated from the rows
    sign: int
    row_count: int
    is_constrained: bool  # fixed by knowledge or a verdict during the run, so it has no bootstrap statistics
    stability: float | None
    direction_share: float | None
    uncertainty: float | None


def rank_edges(
    reviewed_graph: ReviewedGraph,
    weight_function: EdgeWeightFunction,
    stability: EdgeStability | None,
    constrained_pairs: Collection[Pair],
    suggested_edges: Iterable[DirectedEdge] = (),
    is_model_confirmed: bool = False,
) -> tuple[RankedEdge, ...]:
    """Return the edges of `reviewed_graph` and the absent `suggested_edges`, by descending weight.

    In a time series, each repeating edge is listed once, with its later endpoint at lag 0.
    """
    time_axis = reviewed_graph.pdag.time_axis
    parents = build_parent_map(reviewed_graph.pdag.nodes, reviewed_graph.dag)
    constrained_pairs = {make_pair(*time_axis.shift_to_present(pair)) for pair in constrained_pairs}
    existing_pairs = {make_pair(edge.source, edge.target) for edge in reviewed_graph.edges}
    suggested = (time_axis.orient_forward(*time_axis.shift_to_present(edge)) for edge in suggested_edges)
    absent = {pair: edge for edge in suggested if (pair := make_pair(*edge)) not in existing_pairs}
    edges = [edge for edge in reviewed_graph.edges if time_axis.is_canonical([edge.source, edge.target])]
    edges += [ReviewedEdge(*edge, ReviewStatus.SUGGESTED, None) for edge in absent.values()]
    ranked = []
    for edge in edges:
        a, b = edge.source, edge.target
        weight, sign, row_count = weight_function(a, b, tuple(parent for parent in parents[b] if parent != a))
        is_constrained = make_pair(a, b) in constrained_pairs
        frequency = direction = uncertainty = None
        if stability and not is_constrained:
            frequency, direction = stability.get_stability(a, b), stability.get_direction_share(a, b)
            uncertainty = (
                stability.get_doubt(a, b, edge.settled_by is not None, is_model_confirmed)
                if edge.is_direct
                else frequency
            )
        ranked.append(RankedEdge(edge, weight, sign, row_count, is_constrained, frequency, direction, uncertainty))
    return tuple(sorted(ranked, key=lambda item: 1 if item.weight is None else -item.weight))

"""The DAG extensions over which a question about an intervention is answered."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import networkx as nx

from workbench.graph.causal_graph import CausalGraph, Pair
from workbench.graph.equivalence import enumerate_orientations, extend_to_dag
from workbench.graph.knowledge import DirectedEdge

MAX_ORIENTATION_COUNT = 256
_MAX_VARIED_EDGE_COUNT = 8


class ExtensionList(NamedTuple):
    dags: list[frozenset[DirectedEdge]]
    is_complete: bool


def list_dag_extensions(
    pdag: CausalGraph, pairs: Sequence[Pair], preferred_edges: frozenset[DirectedEdge], treatments: Collection[str]
) -> ExtensionList:
    """Return a DAG extension of `pdag` for every valid orientation of the undirected edges `pairs`.

    The other edges follow `preferred_edges` where possible. Beyond MAX_ORIENTATION_COUNT orientations, only the
    preferred one and the extremes for `treatments` are listed.
    """
    orientations = list(islice(enumerate_orientations(pdag, pairs), MAX_ORIENTATION_COUNT + 1))
    if not (is_complete := len(orientations) <= MAX_ORIENTATION_COUNT):
        preferences = _list_extreme_preferences(pdag, pairs, preferred_edges, treatments)
        orientations = [next(enumerate_orientations(pdag, edges)) for edges in preferences]
    return ExtensionList(
        list(dict.fromkeys(extend_to_dag(graph, preferred_edges) for graph in orientations)), is_complete
    )


def _list_extreme_preferences(
    pdag: CausalGraph, pairs: Sequence[Pair], preferred_edges: frozenset[DirectedEdge], treatments: Collection[str]
) -> Iterator[list[DirectedEdge]]:
    """Yield directions for `pairs`, most important first.

    Pointing away from `treatments` makes every neighbor a mediator, and pointing toward them a confounder. Each of the
    two is also yielded with one edge at a treatment reversed.
    """
    skeleton = nx.Graph([*pdag.directed_edges, *pdag.undirected_edges])
    skeleton.add_nodes_from(pdag.nodes)
    distances = {name: depth for depth, layer in enumerate(nx.bfs_layers(skeleton, list(treatments))) for name in layer}
    preferred = [pair if pair in preferred_edges else pair[::-1] for pair in pairs]
    yield preferred
    outward = [(a, b) if distances.get(a, 0) <= distances.get(b, 0) else (b, a) for a, b in preferred]
    outward.sort(key=lambda edge: distances.get(edge[0], len(skeleton)))
    varied = [edge for edge in outward if edge[0] in treatments][:_MAX_VARIED_EDGE_COUNT]
    for edges in (outward, [edge[::-1] for edge in outward]):
        yield edges
        for index in range(len(varied)):
            yield [edges[index][::-1], *edges[:index], *edges[index + 1 :]]

"""Markov equivalence classes: CPDAGs, Meek's orientation rules and consistent DAG extensions.

References: Meek (1995) for the orientation rules, Dor and Tarsi (1992) for the extension.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import networkx as nx

from workbench.errors import InvalidGraphError
from workbench.graph.causal_graph import CausalGraph, Pair, Triple, find_unshielded_colliders, make_pair
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.messages import format_names


def compute_cpdag(
    nodes: Iterable[str],
    dag: Iterable[DirectedEdge],
    knowledge: Knowledge | None = None,
    ambiguous_triples: frozenset[Triple] = frozenset(),
    known_edges: Iterable[DirectedEdge] = (),
) -> CausalGraph:
    """Return the CPDAG of `dag` under `knowledge` and `known_edges`, taking no orientation from `ambiguous_triples`."""
    edges = frozenset(dag)
    colliders = find_unshielded_colliders(edges) - ambiguous_triples
    oriented = {(parent, middle) for a, middle, b in colliders for parent in (a, b)}.union(known_edges)
    oriented.update(edge for edge in edges if knowledge and knowledge.forces_orientation(*edge))
    undirected = frozenset(make_pair(*edge) for edge in edges - oriented)
    graph = CausalGraph(tuple(sorted(nodes)), frozenset(oriented), undirected)
    triples = ambiguous_triples and ambiguous_triples & graph.find_unshielded_triples()
    return apply_meek_rules(replace(graph, ambiguous_triples=triples))


def find_intervention_oriented_edges(
    dag: Iterable[DirectedEdge], targets: Collection[Collection[str]]
) -> set[DirectedEdge]:
    """Return the edges of `dag` of which some set of `targets` has exactly one endpoint.

    As `known_edges` of `compute_cpdag` they give the interventional essential graph (Hauser and Bühlmann 2012).
    """
    return {(a, b) for a, b in dag if any((a in names) != (b in names) for names in targets)} if targets else set()


def apply_meek_rules(graph: CausalGraph) -> CausalGraph:
    """Orient each undirected edge of `graph` that has only one valid orientation.

    `graph` must have at least one consistent extension.
    """
    parents: dict[str, set[str]] = {node: set() for node in graph.nodes}
    for source, target in graph.directed_edges:
        parents[target].add(source)

    def is_invalid_orientation(source: str, target: str) -> bool:
        # Meek's four rules in one test. Given source → target, every neighbor of the target that is an
        # ancestor of the source must also be a parent of the target, or there would be a cycle.
        ancestors = _collect_ancestors(parents, source)
        if target in ancestors:
            return True
        incoming = (ancestors & graph.neighbors[target]) - parents[target]
        return any(
            not graph.allows_collider(a, target, b) for a in incoming for b in incoming | parents[target] if a != b
        )

    implied: set[DirectedEdge] = set()
    pending = sorted(graph.undirected_edges)
    while True:
        previous_count = len(implied)
        for a, b in pending:
            for source, target in ((a, b), (b, a)):
                if is_invalid_orientation(target, source):
                    parents[target].add(source)
                    implied.add((source, target))
                    break
        if len(implied) == previous_count:
            return graph.orient_edges(implied)
        pending = [edge for edge in pending if edge not in implied and edge[::-1] not in implied]


def _collect_ancestors(parents: dict[str, set[str]], node: str) -> set[str]:
    ancestors, stack = {node}, [node]
    while stack:
        unvisited = parents[stack.pop()] - ancestors
        ancestors |= unvisited
        stack.extend(unvisited)
    return ancestors


def extend_to_dag(graph: CausalGraph, preferred_edges: Collection[DirectedEdge] = ()) -> frozenset[DirectedEdge]:
    """Return a consistent DAG extension of `graph`, following `preferred_edges` where possible, else name order."""
    dag, unresolved_nodes = _eliminate_sinks(graph, preferred_edges)
    if unresolved_nodes:
        raise InvalidGraphError(
            f"The links among {format_names(sorted(unresolved_nodes))} cannot be directed without a cycle "
            "or a new collider. Settle the direction of one of them.",
            code="no_consistent_extension",
        )
    return dag


def make_extendable(graph: CausalGraph) -> CausalGraph:
    """Mark as ambiguous each triple that prevents a consistent extension of `graph`.

    The directed edges must be acyclic.
    """
    while unresolved_nodes := _eliminate_sinks(graph)[1]:
        subgraph = _extract_relevant_subgraph(graph, unresolved_nodes)
        # Deletion filter: relax triples one by one while a conflict remains. The rest form a minimal conflict.
        relaxed_triples, conflicting_triples = subgraph.ambiguous_triples, set()
        for candidate in sorted(subgraph.find_unshielded_triples() - relaxed_triples):
            triples = relaxed_triples | {candidate}
            if remaining_nodes := _eliminate_sinks(replace(subgraph, ambiguous_triples=triples))[1]:
                relaxed_triples = triples
                subgraph = _extract_relevant_subgraph(subgraph, remaining_nodes)
            else:
                conflicting_triples.add(candidate)
        if not conflicting_triples:
            message = f"The arrows among {format_names(sorted(unresolved_nodes))} form a cycle. Remove one of them."
            raise InvalidGraphError(message, code="cycle")
        graph = replace(graph, ambiguous_triples=graph.ambiguous_triples | conflicting_triples)
    return graph


def _extract_relevant_subgraph(graph: CausalGraph, nodes: set[str]) -> CausalGraph:
    """Restrict `graph` to the endpoints of undirected edges among `nodes`, their parents and descendants."""
    directed = frozenset(filter(nodes.issuperset, graph.directed_edges))
    undirected = frozenset(filter(nodes.issuperset, graph.undirected_edges))
    endpoints = {endpoint for edge in undirected for endpoint in edge}
    digraph = nx.DiGraph(directed)
    digraph.add_nodes_from(nodes)
    relevant = {node for layer in nx.bfs_layers(digraph, sorted(endpoints)) for node in layer}
    relevant |= {source for source, target in directed if target in endpoints}
    directed = frozenset(filter(relevant.issuperset, directed))
    return replace(graph, nodes=tuple(sorted(relevant)), directed_edges=directed, undirected_edges=undirected)


def enumerate_orientations(graph: CausalGraph, undirected_edges: Sequence[Pair]) -> Iterator[CausalGraph]:
    """Yield `graph` with each orientation of `undirected_edges` that has a consistent extension.

    Each edge is first tried in the direction in which it is listed.
    """
    if not undirected_edges:
        yield graph
        return
    a, b = undirected_edges[0]
    for source, target in ((a, b), (b, a)):
        parents = (parent for parent, child in graph.directed_edges if child == target)
        if all(graph.allows_collider(source, target, other_parent) for other_parent in parents):
            oriented_graph = graph.orient_edges([(source, target)])
            if not _eliminate_sinks(oriented_graph)[1]:
                yield from enumerate_orientations(oriented_graph, undirected_edges[1:])


def _eliminate_sinks(
    graph: CausalGraph, preferred_edges: Collection[DirectedEdge] = ()
) -> tuple[frozenset[DirectedEdge], set[str]]:
    """Run the Dor-Tarsi algorithm. Return the oriented edges, and the nodes that never became a valid sink."""
    remaining = {node: set(neighbors) for node, neighbors in graph.neighbors.items()}
    rank, directed = {node: index for index, node in enumerate(sorted(graph.nodes))}, graph.directed_edges

    def can_be_sink(node: str) -> bool:
        if any((node, neighbor) in directed for neighbor in remaining[node]):
            return False
        return all(
            graph.allows_collider(a, node, b) or ((a, node) in directed and (b, node) in directed)
            for a, b in combinations(remaining[node], 2)
        )

    def get_priority(node: str) -> tuple[int, int, str]:
        return sum((node, neighbor) in preferred_edges for neighbor in remaining[node]), -rank[node], node

    heap = sorted(get_priority(node) for node in graph.nodes if can_be_sink(node))
    dag: set[DirectedEdge] = set()
    while heap:
        node = heapq.heappop(heap)[-1]
        for neighbor in remaining.pop(node, ()):
            dag.add((neighbor, node))
            remaining[neighbor].remove(node)
            if can_be_sink(neighbor):
                heapq.heappush(heap, get_priority(neighbor))
    return frozenset(dag), set(remaining)

"""Latent projection: replaces unmeasured nodes by edges between the measured ones (Verma and Pearl 1990)."""

from dataclasses import replace
from itertools import combinations, product

import networkx as nx

from workbench.errors import InvalidGraphError
from workbench.graph.causal_graph import CausalGraph, find_unshielded_colliders, from_networkx, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import Notice, format_names, format_pairs


def project_out_latent_nodes(graph: CausalGraph, notices: list[Notice]) -> CausalGraph:
    """Return the latent projection of `graph` without its latent nodes, and append its changes to `notices`.

    A directed path through latent nodes becomes a directed edge, and their common children get a bidirected
    edge. Undirected edges at a latent node are dropped.
    """
    latent_nodes, directed_graph = graph.latent_nodes, nx.DiGraph(graph.directed_edges)
    directed_graph.add_nodes_from(graph.nodes)
    nearest: dict[str, set[str]] = {}  # the first observed nodes on the directed paths from each node
    for name in reversed(list(nx.topological_sort(directed_graph))):
        child_sets = (nearest[child] for child in directed_graph[name])
        nearest[name] = set().union(*child_sets) if name in latent_nodes else {name}
    directed_edges = frozenset((a, end) for a, b in graph.directed_edges if a not in latent_nodes for end in nearest[b])
    bidirected_edges = {make_pair(*pair) for name in latent_nodes for pair in combinations(nearest[name], 2)}
    for a, b in graph.bidirected_edges:
        bidirected_edges.update(make_pair(x, y) for x, y in product(nearest[a], nearest[b]) if x != y)
    observed_edges = set(filter(latent_nodes.isdisjoint, graph.undirected_edges))
    if directed_edges - graph.directed_edges or bidirected_edges - graph.bidirected_edges:
        text = (
            f"Without {format_names(sorted(latent_nodes))}, the arrows that led through them are joined up, "
            "and the variables that they affected together have a hidden common cause."
        )
        notices.append(Notice(text, code="latent_projection"))
    if dropped_edges := sorted(graph.undirected_edges - observed_edges):
        text = f"Unsettled links to a variable that is not measured are left out: {format_pairs(dropped_edges)}."
        notices.append(Notice(text, code="undirected_edges_dropped"))
    nodes = tuple(name for name in graph.nodes if name not in latent_nodes)
    undirected_edges = frozenset(observed_edges - {make_pair(*edge) for edge in directed_edges})
    return replace(
        graph.restrict_to(nodes),
        directed_edges=directed_edges,
        undirected_edges=undirected_edges,
        ambiguous_triples=frozenset(),
        bidirected_edges=frozenset(bidirected_edges),
    )


def read_measured_graph(graph: nx.DiGraph, notices: list[Notice]) -> tuple[CausalGraph, frozenset[DirectedEdge]]:
    """Return `from_networkx(graph)` with the latent nodes projected out, and append the changes to `notices`."""
    pdag, dag = from_networkx(graph)
    if not pdag.latent_nodes:
        return pdag, dag
    if unoriented := [edge for edge in pdag.undirected_edges if pdag.latent_nodes.intersection(edge)]:
        message = f"An edge of a latent node needs a direction: {format_pairs(unoriented)}. Orient it."
        raise InvalidGraphError(message, code="unoriented_latent_edge")
    projected = project_out_latent_nodes(pdag, notices).with_lags(pdag.lags)
    dag = projected.directed_edges | {edge for edge in dag if make_pair(*edge) in projected.undirected_edges}
    triples = (pdag.ambiguous_triples | find_unshielded_colliders(dag)) & projected.find_unshielded_triples()
    return replace(projected, ambiguous_triples=triples), dag

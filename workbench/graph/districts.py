"""Districts (c-components) and the factorization of graphs with latent confounders.

A district is a set of variables connected by bidirected edges. Reference: Tian and Pearl (2002).
"""

from collections.abc import Collection, Iterable, Mapping

import networkx as nx

from workbench.graph.causal_graph import CausalGraph, Pair, build_parent_map
from workbench.graph.separation import find_ancestors

_MAX_LAGGED_CONDITIONING_SIZE = 3


def find_district(name: str, bidirected_edges: Iterable[Pair], nodes: Collection[str]) -> set[str]:
    """Return the district of `name` in the subgraph induced by `nodes`."""
    bidirected_graph = nx.Graph([(a, b) for a, b in bidirected_edges if a in nodes and b in nodes])
    return nx.node_connected_component(bidirected_graph, name) if name in bidirected_graph else {name}


def sort_topologically(graph: CausalGraph) -> list[str]:
    """Return the nodes in a topological order of the directed edges, breaking ties by descending lag, then name."""
    dag = nx.DiGraph(list(graph.directed_edges))
    dag.add_nodes_from(graph.nodes)
    return list(nx.lexicographical_topological_sort(dag, key=lambda name: (-graph.time_axis.get_lag(name), name)))


def find_conditioning_sets(graph: CausalGraph) -> dict[str, tuple[str, ...]]:
    """Return each node's conditioning set: the preceding members of its district, and their parents.

    Without bidirected edges, these are its parents. In a time series the unobserved past joins
    most lagged variables into one district, too large for a CPT. There only the nearest members are used,
    which approximates the joint distribution of the lagged variables.
    """
    parents, get_lag = build_parent_map(graph.nodes, graph.directed_edges), graph.time_axis.get_lag
    if not graph.bidirected_edges:
        return parents
    bidirected_graph, prefix_graph, result = nx.Graph(sorted(graph.bidirected_edges)), nx.Graph(), {}
    for name in sort_topologically(graph):
        prefix_graph.add_node(name)
        prefix_graph.add_edges_from((name, node) for node in bidirected_graph.adj.get(name, ()) if node in prefix_graph)
        members = [member for layer in nx.bfs_layers(prefix_graph, name) for member in sorted(layer)]
        conditioning_set = _list_members_and_parents(members, parents)
        if len(conditioning_set) > _MAX_LAGGED_CONDITIONING_SIZE and get_lag(name):
            conditioning_set = conditioning_set[: max(_MAX_LAGGED_CONDITIONING_SIZE, len(parents[name]))]
        elif len(conditioning_set) > _MAX_LAGGED_CONDITIONING_SIZE and any(map(get_lag, members)):
            present_subgraph = nx.subgraph_view(prefix_graph, filter_edge=lambda a, b: not (get_lag(a) and get_lag(b)))
            conditioning_set = _list_members_and_parents(list(nx.dfs_preorder_nodes(present_subgraph, name)), parents)
        result[name] = tuple(sorted(conditioning_set))
    return {name: result[name] for name in graph.nodes}


def _list_members_and_parents(members: list[str], parents: Mapping[str, tuple[str, ...]]) -> list[str]:
    """Return each of `members` followed by its `parents`, without duplicates and without the first member."""
    return list(dict.fromkeys(name for member in members for name in (member, *parents[member])))[1:]


def extract_ancestral_subgraph(graph: CausalGraph, targets: Collection[str]) -> CausalGraph:
    """Return the subgraph of `graph` on `targets` and their ancestors."""
    return graph.restrict_to(find_ancestors(graph.latent_dag, targets).intersection(graph.nodes))

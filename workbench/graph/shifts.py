"""Stationary graphs over lagged variables, in which every edge repeats at each time shift.

The canonical form of an edge is the shift whose later endpoint has lag 0.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import combinations

import networkx as nx

from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name
from workbench.errors import InvalidGraphError
from workbench.graph.causal_graph import CausalGraph, Edge, from_networkx, make_pair, make_triple, to_networkx
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.messages import format_path


def check_forward_in_time(directed_edges: Iterable[DirectedEdge], time_axis: TimeAxis) -> None:
    for edge in directed_edges:
        if time_axis.is_backward(*edge):
            raise InvalidGraphError(
                f"{format_path(edge)} points back in time, and a cause cannot come after its effect. "
                "Turn it round, or choose an earlier copy of the cause.",
                code="edge_backward_in_time",
            )


def extract_present_subgraph(graph: CausalGraph) -> CausalGraph:
    """Return the canonical edges of `graph`, which determine the rest. Bidirected edges are dropped."""
    time_axis = graph.time_axis
    return CausalGraph(
        graph.nodes,
        frozenset(filter(time_axis.is_canonical, graph.directed_edges)),
        frozenset(filter(time_axis.is_canonical, graph.undirected_edges)),
        frozenset(names for names in graph.ambiguous_triples if not time_axis.get_lag(names[1])),
    )


def unroll_graph(present_subgraph: CausalGraph, time_axis: TimeAxis) -> CausalGraph:
    """Repeat `present_subgraph`, with its bidirected edges, along `time_axis`; inverts `extract_present_subgraph`."""
    edges = (Edge(*pair, edge.marks) for edge in present_subgraph.edges for pair in time_axis.list_shifts(edge[:2]))
    graph = CausalGraph.from_edges(present_subgraph.nodes, edges).with_lags(time_axis.lags)
    triples = frozenset(make_triple(*names) for names in time_axis.unroll(present_subgraph.ambiguous_triples))
    return replace(graph, ambiguous_triples=triples and triples & graph.find_unshielded_triples())


def extend_lags(graph: nx.DiGraph, step_count: int) -> nx.DiGraph:
    """Return the time series `graph` with `step_count` more lags, shifting its bidirected edges back too.

    The variables of the latest `step_count` lags then have all their parents, which identifies the effect
    of an intervention on one of them.
    """
    pdag, dag = from_networkx(graph)
    time_axis = replace(pdag.time_axis, lags=pdag.lags + step_count)
    variables = set(map(time_axis.get_variable, pdag.nodes))
    nodes = {format_lagged_name(variable, lag) for variable in variables for lag in range(time_axis.lags + 1)}
    present_pairs = frozenset(filter(time_axis.is_canonical, pdag.bidirected_edges))
    present_subgraph = replace(extract_present_subgraph(pdag), nodes=tuple(nodes), bidirected_edges=present_pairs)
    extended = unroll_graph(present_subgraph, time_axis)
    shifted_pairs = {make_pair(*time_axis.shift_names(pair, step_count)) for pair in pdag.bidirected_edges}
    extended = replace(extended, bidirected_edges=extended.bidirected_edges | shifted_pairs)
    return to_networkx(extended, time_axis.unroll(dag))


def canonicalize_knowledge(knowledge: Knowledge, names: Collection[str], time_axis: TimeAxis) -> Knowledge:
    """Express `knowledge` about the lagged `names` as constraints on canonical edges only.

    `no_causes` and `no_effects` apply at every lag, but allow edges from a variable's own past.
    Without a `time_axis`, `knowledge` is only restricted to `names`.
    """
    if not time_axis:
        return knowledge.restrict_to(names)
    check_forward_in_time(knowledge.required, time_axis)
    forbidden_edges = {*knowledge.forbidden}
    for earlier, later in combinations(knowledge.tiers, 2):
        forbidden_edges.update((source, target) for source in later for target in earlier)
    for constrained_names, direction in ((knowledge.no_effects, 1), (knowledge.no_causes, -1)):
        variables = set(map(time_axis.get_variable, constrained_names))
        for name in (name for name in names if time_axis.get_variable(name) in variables):
            others = (other for other in names if time_axis.get_variable(other) != time_axis.get_variable(name))
            forbidden_edges.update((name, other) if direction > 0 else (other, name) for other in others)
    forward_edges = (edge for edge in forbidden_edges if not time_axis.is_backward(*edge))
    required, forbidden, linked = (
        filter(set(names).issuperset, map(time_axis.shift_to_present, edges))
        for edges in (knowledge.required, forward_edges, knowledge.linked)
    )
    return Knowledge(required, forbidden, linked=linked)


def build_present_knowledge(knowledge: Knowledge, names: Collection[str], time_axis: TimeAxis) -> Knowledge:
    """Return `knowledge` for the result of `extract_present_subgraph`, where lagged `names` have no parents."""
    constraints = canonicalize_knowledge(knowledge, names, time_axis)
    if not time_axis:
        return constraints
    lagged_names = filter(time_axis.get_lag, names)
    return Knowledge(constraints.required, constraints.forbidden, no_causes=lagged_names, linked=constraints.linked)

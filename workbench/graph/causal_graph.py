"""The causal graph, and its conversion to and from networkx."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx

from workbench.data.timeseries.time_axis import TimeAxis
from workbench.errors import InvalidGraphError, InvalidParameterError
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_names, format_path

Pair = tuple[str, str]  # the two names, sorted
Triple = tuple[str, str, str]  # (endpoint, middle, endpoint), with the endpoints sorted

# The fields of CausalGraph that hold sets of pairs, by the name of their attribute in networkx and in files.
PAIR_FIELDS = {
    "hidden_causes": "bidirected_edges",
    "possible_hidden_causes": "circle_pairs",
    "invisible_edges": "invisible_pairs",
}
STRUCTURE_ATTRIBUTES = (*PAIR_FIELDS, "possible_colliders", "lags")
_GRAPH_ATTRIBUTES = (*STRUCTURE_ATTRIBUTES, "provenance", "notices")
_NETWORKX_ATTRIBUTES = ("name", "node_default", "edge_default", "graph", "node", "edge")  # set by its readers


def make_pair(a: str, b: str) -> Pair:
    return (a, b) if a < b else (b, a)


def make_triple(a: str, middle: str, b: str) -> Triple:
    return (a, middle, b) if a < b else (b, middle, a)


class Mark(StrEnum):
    """What an edge shows at one endpoint. A circle leaves open whether it is a tail or an arrowhead."""

    TAIL = "tail"
    ARROW = "arrow"
    CIRCLE = "circle"


type Marks = tuple[Mark, Mark]  # at the source and at the target
MARK_COLUMNS = ("source_mark", "target_mark")  # of an edge table

DIRECTED: Marks = Mark.TAIL, Mark.ARROW
UNDIRECTED: Marks = Mark.TAIL, Mark.TAIL
BIDIRECTED: Marks = Mark.ARROW, Mark.ARROW
PARTIALLY_DIRECTED: Marks = Mark.CIRCLE, Mark.ARROW
NONDIRECTED: Marks = Mark.CIRCLE, Mark.CIRCLE


class Edge(NamedTuple):
    source: str
    target: str
    marks: Marks

    def normalize(self) -> Edge:
        """Return the same edge with any single arrowhead at the target, and otherwise with the names sorted."""
        reverse = Edge(self.target, self.source, (self.marks[1], self.marks[0]))
        return min(self, reverse, key=lambda edge: (edge.marks[0] is Mark.ARROW, edge.source))


@dataclass(frozen=True)
class CausalGraph:
    """A mixed graph. Its edges are indexed by their endpoint marks; `edges` lists them all.

    It represents every DAG that orients `undirected_edges` without a cycle or a new unshielded collider
    (a → m ← b with a and b not adjacent), since data can distinguish a collider from the other orientations.
    The exceptions are `ambiguous_triples`, for which the evidence was absent or contradictory.

    A partial ancestral graph (PAG) has each a o→ b among its directed edges, and each a o–o b among the undirected.
    """

    nodes: tuple[str, ...]
    directed_edges: frozenset[DirectedEdge] = frozenset()
    undirected_edges: frozenset[Pair] = frozenset()
    ambiguous_triples: frozenset[Triple] = frozenset()
    bidirected_edges: frozenset[Pair] = frozenset()  # pairs with a latent confounder
    circle_pairs: frozenset[Pair] = frozenset()  # edges that may be only a latent confounder
    invisible_pairs: frozenset[Pair] = frozenset()  # other directed edges that may have a latent confounder too
    latent_nodes: frozenset[str] = frozenset()  # those of `nodes` that are not measured
    time_axis: TimeAxis = field(default_factory=TimeAxis)  # in a time series, every edge repeats at each shift

    @classmethod
    def from_edges(cls, nodes: Iterable[str], edges: Iterable[Edge], latent_nodes: Iterable[str] = ()) -> CausalGraph:
        normalized = {edge.normalize() for edge in edges}
        directed, undirected, bidirected = (
            frozenset(edge[:2] for edge in normalized if edge.marks in kinds)
            for kinds in ([DIRECTED, PARTIALLY_DIRECTED], [UNDIRECTED, NONDIRECTED], [BIDIRECTED])
        )
        circles = frozenset(make_pair(*edge[:2]) for edge in normalized if Mark.CIRCLE in edge.marks)
        nodes, latent = tuple(sorted(nodes)), frozenset(latent_nodes)
        return cls(nodes, directed, undirected, frozenset(), bidirected, circles, latent_nodes=latent)

    @property
    def edges(self) -> list[Edge]:
        """The directed, undirected and bidirected edges, each group sorted."""
        edges = [
            Edge(*edge, self.get_marks(*edge))
            for edge in (*sorted(self.directed_edges), *sorted(self.undirected_edges))
        ]
        return edges + [Edge(*pair, BIDIRECTED) for pair in sorted(self.bidirected_edges)]

    def get_marks(self, source: str, target: str) -> Marks:
        """Return the marks of the edge from `source` to `target`, which must not point the other way."""
        pair = make_pair(source, target)
        if (source, target) in self.directed_edges:
            return PARTIALLY_DIRECTED if pair in self.circle_pairs else DIRECTED
        if pair in self.undirected_edges:
            return NONDIRECTED if pair in self.circle_pairs else UNDIRECTED
        return BIDIRECTED

    @property
    def possibly_confounded_pairs(self) -> frozenset[Pair]:
        """The edges of a PAG for which a latent confounder is neither shown nor ruled out."""
        return self.circle_pairs | self.invisible_pairs

    def assume_confounders(self, sources: Collection[str]) -> CausalGraph:
        """Return a copy with a latent confounder at each possibly confounded edge out of `sources`."""
        pairs = {
            make_pair(*edge) for edge in self.directed_edges if edge[0] in sources
        } & self.possibly_confounded_pairs
        return replace(self, bidirected_edges=self.bidirected_edges | pairs) if pairs else self

    def get_attributes(self) -> dict[str, Any]:
        """Return the value of each of STRUCTURE_ATTRIBUTES. Those of a PAG are omitted unless this is one."""
        attributes: dict[str, Any] = {key: sorted(getattr(self, name)) for key, name in PAIR_FIELDS.items()}
        if not self.possibly_confounded_pairs:
            attributes = {"hidden_causes": attributes["hidden_causes"]}
        return attributes | {"possible_colliders": sorted(self.ambiguous_triples), "lags": self.lags}

    @property
    def lags(self) -> int:
        return self.time_axis.lags

    @cached_property
    def latent_dag(self) -> nx.DiGraph:
        """The directed edges, with a common parent for each bidirected edge. That node is the pair itself."""
        confounding_edges = ((pair, name) for pair in sorted(self.bidirected_edges) for name in pair)
        graph = nx.DiGraph([*sorted(self.directed_edges), *confounding_edges])
        graph.add_nodes_from(self.nodes)
        return graph

    @cached_property
    def neighbors(self) -> dict[str, set[str]]:
        adjacency: dict[str, set[str]] = {node: set() for node in self.nodes}
        for a, b in self.directed_edges | self.undirected_edges:
            adjacency[a].add(b)
            adjacency[b].add(a)
        return adjacency

    def allows_collider(self, a: str, middle: str, b: str) -> bool:
        """Return whether an undirected edge may be oriented to form `a` → `middle` ← `b`."""
        return b in self.neighbors[a] or make_triple(a, middle, b) in self.ambiguous_triples

    def orient_edges(self, directed_edges: Iterable[DirectedEdge]) -> CausalGraph:
        """Return a copy in which `directed_edges` replace the corresponding undirected edges."""
        oriented = frozenset(directed_edges)
        undirected = self.undirected_edges - {make_pair(*edge) for edge in oriented}
        return replace(self, directed_edges=self.directed_edges | oriented, undirected_edges=undirected)

    def with_dag(self, dag: Iterable[DirectedEdge]) -> CausalGraph:
        """Return a copy whose directed and undirected edges are replaced by those of `dag`."""
        return replace(self, directed_edges=frozenset(dag), undirected_edges=frozenset(), ambiguous_triples=frozenset())

    def with_lags(self, lags: int) -> CausalGraph:
        return replace(self, time_axis=TimeAxis.from_nodes(self.nodes, lags))

    def edit_edges(self, added: Iterable[DirectedEdge] = (), removed: Iterable[DirectedEdge] = ()) -> CausalGraph:
        return replace(self, directed_edges=self.directed_edges.difference(removed).union(added))

    def restrict_to(self, nodes: Iterable[str]) -> CausalGraph:
        """Return the graph induced by `nodes`. Those that this graph lacks are isolated."""
        names = set(nodes)
        fields = ("directed_edges", "undirected_edges", "ambiguous_triples", *PAIR_FIELDS.values())
        groups: dict[str, Any] = {name: frozenset(filter(names.issuperset, getattr(self, name))) for name in fields}
        return replace(self, nodes=tuple(sorted(names)), latent_nodes=self.latent_nodes & names, **groups)

    def rename_nodes(self, names: Mapping[str, str]) -> CausalGraph:
        rename = names.__getitem__
        edges = (Edge(rename(source), rename(target), marks) for source, target, marks in self.edges)
        graph = CausalGraph.from_edges(map(rename, self.nodes), edges, map(rename, self.latent_nodes))
        triples = frozenset(make_triple(*map(rename, triple)) for triple in self.ambiguous_triples)
        invisible = frozenset(make_pair(*map(rename, pair)) for pair in self.invisible_pairs)
        return replace(graph, ambiguous_triples=triples, invisible_pairs=invisible).with_lags(self.lags)

    def find_unshielded_triples(self) -> set[Triple]:
        """Return the unshielded triples that contain at least one undirected edge."""
        return {
            make_triple(endpoint, middle, other)
            for edge in self.undirected_edges
            for endpoint, middle in (edge, edge[::-1])
            for other in self.neighbors[middle] - self.neighbors[endpoint] - {endpoint}
        }


def get_mark_fields(graph: CausalGraph, row: Mapping[str, Any]) -> dict[str, str]:
    """Return the MARK_COLUMNS for the `row` of an edge table of `graph`."""
    return dict(zip(MARK_COLUMNS, map(str, graph.get_marks(row["source"], row["target"])), strict=True))


def build_parent_map(nodes: Iterable[str], directed_edges: Iterable[DirectedEdge]) -> dict[str, tuple[str, ...]]:
    """Return the sorted parents of each of `nodes` under `directed_edges`."""
    parent_lists: dict[str, list[str]] = {node: [] for node in nodes}
    for source, target in sorted(directed_edges):
        parent_lists[target].append(source)
    return {node: tuple(parents) for node, parents in parent_lists.items()}


def find_unshielded_colliders(directed_edges: Iterable[DirectedEdge]) -> frozenset[Triple]:
    """Return the v-structures of `directed_edges`."""
    edges = set(directed_edges)
    return frozenset(
        (a, middle, b)
        for middle, parents in build_parent_map({target for _, target in edges}, edges).items()
        for a, b in combinations(parents, 2)
        if (a, b) not in edges and (b, a) not in edges
    )


def to_networkx(graph: CausalGraph, dag: Iterable[DirectedEdge]) -> nx.DiGraph:
    """Return `dag`, an extension of `graph`, as a DiGraph with `direction_known` on each edge."""
    result = nx.DiGraph()
    result.add_nodes_from(sorted(graph.nodes))
    nx.set_node_attributes(result, dict.fromkeys(graph.latent_nodes, True), "latent")
    result.add_edges_from((*edge, {"direction_known": edge in graph.directed_edges}) for edge in sorted(dag))
    result.graph.update((key, value) for key, value in graph.get_attributes().items() if value)
    return result


def find_cycle_path(graph: nx.DiGraph) -> list[str]:
    """Return the nodes of a cycle in `graph`, with the first repeated at the end; empty if it is acyclic."""
    if nx.is_directed_acyclic_graph(graph):
        return []
    nodes = [edge[0] for edge in nx.find_cycle(graph)]
    return [*nodes, nodes[0]]


def check_acyclic(graph: nx.DiGraph) -> None:
    if cycle := find_cycle_path(graph):
        raise InvalidGraphError(f"The graph has a cycle: {format_path(cycle)}. Remove one of its edges.", code="cycle")


def _validate_spelling(owner: str, keys: set[object], expected: str) -> None:
    """Raise if one of `keys` is a misspelling of `expected`. Other attributes are the user's own, and are kept."""
    candidates = [str(key) for key in keys if key != expected]
    if misspelled := [key for key in candidates if get_close_matches(key.lower(), [expected], cutoff=0.85)]:
        message = f"The {owner} attribute {format_names(sorted(misspelled))} is unknown. Spell it {expected!r}."
        raise InvalidGraphError(message, code="unknown_graph_attribute")


def from_networkx(graph: nx.DiGraph) -> tuple[CausalGraph, frozenset[DirectedEdge]]:
    """Return the CausalGraph of `graph` and its edges as a DAG. `direction_known` defaults to true."""
    if not isinstance(graph, nx.DiGraph):
        message = f"Expected a networkx.DiGraph, not {type(graph).__name__}. After learn, pass its .graph."
        raise InvalidParameterError(message, code="not_a_digraph")
    if unknown := [key for key in graph.graph if key not in (*_GRAPH_ATTRIBUTES, *_NETWORKX_ATTRIBUTES)]:
        raise InvalidGraphError(
            f"The graph has the unknown attribute {format_names(unknown)}. Remove it from graph.graph, or use one of "
            f"{format_names(_GRAPH_ATTRIBUTES)}.",
            code="unknown_graph_attribute",
        )
    _validate_spelling("edge", {key for *_, data in graph.edges(data=True) for key in data}, "direction_known")
    _validate_spelling("node", {key for _, data in graph.nodes(data=True) for key in data}, "latent")
    check_acyclic(graph)
    is_oriented = {(str(a), str(b)): value for a, b, value in graph.edges(data="direction_known", default=True)}
    pairs = {
        name: frozenset(make_pair(str(a), str(b)) for a, b in graph.graph.get(key, ()))
        for key, name in PAIR_FIELDS.items()
    }
    adjacent_pairs = {make_pair(*edge) for edge in is_oriented}
    pdag = CausalGraph(
        nodes=tuple(sorted(map(str, graph))),
        directed_edges=frozenset(edge for edge in is_oriented if is_oriented[edge]),
        undirected_edges=frozenset(make_pair(*edge) for edge in is_oriented if not is_oriented[edge]),
        bidirected_edges=pairs["bidirected_edges"],
        circle_pairs=pairs["circle_pairs"] & adjacent_pairs,
        invisible_pairs=pairs["invisible_pairs"] & adjacent_pairs,
        latent_nodes=frozenset(str(name) for name, is_latent in graph.nodes(data="latent") if is_latent),
    ).with_lags(int(graph.graph.get("lags", 0)))
    for key, name in PAIR_FIELDS.items():
        if any(a == b or not {a, b} <= set(pdag.nodes) for a, b in pairs[name]):
            message = f"Each of the graph's {key} must be a pair of two of its nodes. Correct them."
            raise InvalidGraphError(message, code="invalid_bidirected_edge")
    declared_triples = {make_triple(*names) for names in graph.graph.get("possible_colliders", ())}
    triples = (find_unshielded_colliders(is_oriented) | declared_triples) & pdag.find_unshielded_triples()
    return replace(pdag, ambiguous_triples=triples), frozenset(is_oriented)

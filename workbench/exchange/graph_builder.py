"""Builds a validated causal graph from the nodes and edges that a file reader reports."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import networkx as nx

from workbench import limits
from workbench.data.readers.documents import check_variable_count, format_excerpt, validate_name
from workbench.data.variables import normalize_name
from workbench.errors import FileFormatError, InvalidGraphError, LimitExceededError, WorkbenchError
from workbench.graph.ancestral import find_invisible_pairs
from workbench.graph.causal_graph import (
    BIDIRECTED,
    DIRECTED,
    MARK_COLUMNS,
    NONDIRECTED,
    PARTIALLY_DIRECTED,
    UNDIRECTED,
    CausalGraph,
    Edge,
    Mark,
    Marks,
    Pair,
    Triple,
    check_acyclic,
    find_unshielded_colliders,
    make_pair,
    make_triple,
    to_networkx,
)
from workbench.graph.equivalence import extend_to_dag
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.latent_projection import project_out_latent_nodes
from workbench.messages import Notice, format_names, format_path

MAX_EDGE_COUNT = 10_000
_MAX_ADJACENT_EDGE_PAIRS = 500_000  # pairs with an undirected edge; each may be an ambiguous triple
# As localized by spreadsheets.
_TRUE_TOKENS = {"true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "vero"}
_FALSE_TOKENS = {"false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso"}


@dataclass(frozen=True)
class ImportedGraph:
    """A graph that was parsed from a file.

    Attributes
    ----------
    pattern : CausalGraph
        The directed, undirected and bidirected edges.
    dag : frozenset of (str, str)
        A DAG extension of `pattern`, as close as possible to the edge directions stored in the file.
    weights : mapping
        Edge weight by node pair, where the file gives one.
    notices : tuple of Notice
        How the file was interpreted.
    """

    pattern: CausalGraph
    dag: frozenset[DirectedEdge]
    weights: Mapping[Pair, float]
    notices: tuple[Notice, ...] = ()

    @property
    def graph(self) -> nx.DiGraph:
        """The graph as a new `networkx.DiGraph` for `fit`, with the edge attributes `direction_known` and `weight`."""
        graph = to_networkx(self.pattern, self.dag)
        weights = {edge: self.weights[make_pair(*edge)] for edge in self.dag if make_pair(*edge) in self.weights}
        nx.set_edge_attributes(graph, weights, "weight")
        return graph


@dataclass
class GraphBuilder:
    """Collects nodes and edges from a file reader, and raises as soon as a limit is exceeded."""

    nodes: set[str] = field(default_factory=set)
    edges: list[Edge] = field(default_factory=list)
    weights: dict[Pair, float] = field(default_factory=dict)
    ambiguous_triples: set[Triple] = field(default_factory=set)
    stored_orientations: set[DirectedEdge] = field(default_factory=set)  # also of undirected edges
    latent_nodes: set[str] = field(default_factory=set)
    notices: list[Notice] = field(default_factory=list)
    lags: int = 0  # the lag order of a time series
    is_ancestral: bool = False  # whether the file declares a PAG or a MAG
    circle_pairs: set[Pair] = field(default_factory=set)  # of edges that were added without their circles
    invisible_pairs: set[Pair] | None = None  # None unless the file lists them

    def add_node(self, name: object) -> str:
        self.nodes.add(text := validate_name(name))
        check_variable_count(len(self.nodes))
        return text

    def add_edge(self, marks: Marks, source: object, target: object, weight: Any = None) -> DirectedEdge:
        a, b = self.add_node(source), self.add_node(target)
        if a == b:
            raise InvalidGraphError(f"The graph has a cycle: {format_path([a, a])}. Remove that edge.", code="cycle")
        if len(self.edges) >= MAX_EDGE_COUNT:
            message = f"The graph has more than {MAX_EDGE_COUNT:,} edges, which is the limit. Remove some."
            raise LimitExceededError(message, code="too_many_edges")
        self.edges.append(Edge(a, b, marks))
        if (parsed_weight := parse_finite_float(weight)) is not None:
            self.weights[make_pair(a, b)] = parsed_weight
        return a, b

    def add_record(self, record: Mapping[str, Any], is_directed: bool = True) -> None:
        """Add the edge in `record`, a row of an exported edge list. Only its source and target are required."""
        endpoints, status = (record.get("source"), record.get("target")), str(record.get("status")).lower()
        if status == "suspected" or all(str(record.get(key)).lower() == Mark.ARROW for key in MARK_COLUMNS):
            status = "hidden"
        if status == "hidden" or _parse_boolean_field(record, "has_hidden_cause", False):
            self.add_edge(BIDIRECTED, *endpoints)
        if status in ("hidden", "rejected"):
            self.add_node(endpoints[0])
            self.add_node(endpoints[1])
            return
        is_oriented = _parse_boolean_field(record, "direction_known", is_directed)
        edge = self.add_edge(DIRECTED if is_oriented else UNDIRECTED, *endpoints, record.get("weight"))
        if str(record.get("source_mark")).lower() == Mark.CIRCLE:
            self.circle_pairs.add(make_pair(*edge))
        if is_directed:
            self.stored_orientations.add(edge)

    def add_graph_attributes(self, attributes: Mapping[str, Any]) -> None:
        """Add the lag order, latent confounders and ambiguous triples in the graph-level `attributes`."""
        if type(lags := attributes.get("lags")) is int and 0 < lags <= limits.MAX_COLUMN_COUNT:
            self.lags = lags
        for a, b in parse_name_tuples(attributes, "hidden_causes", 2):
            self.add_edge(BIDIRECTED, a, b)
        self.circle_pairs.update(
            make_pair(*pair) for pair in parse_name_tuples(attributes, "possible_hidden_causes", 2)
        )
        if attributes.keys() & {"possible_hidden_causes", "invisible_edges"}:
            self.invisible_pairs = {make_pair(*pair) for pair in parse_name_tuples(attributes, "invisible_edges", 2)}
        triples = parse_name_tuples(attributes, "possible_colliders", 3)
        self.ambiguous_triples.update(make_triple(*names) for names in triples)

    def report_latent_nodes(self) -> None:
        if self.latent_nodes:
            text = f"The file marks {format_names(sorted(self.latent_nodes))} as not measured, so left out."
            self.notices.append(Notice(text, code="latent_nodes_removed"))

    def rename_nodes(self, new_names: Mapping[str, str]) -> GraphBuilder:
        """Return a copy with the nodes renamed by `new_names`."""

        def map_names(group: Iterable[str]) -> Any:
            return tuple(new_names.get(name, name) for name in group)

        return GraphBuilder(
            set(map_names(self.nodes)),
            [Edge(new_names.get(a, a), new_names.get(b, b), marks) for a, b, marks in self.edges],
            {make_pair(*map_names(pair)): weight for pair, weight in self.weights.items()},
            {make_triple(*map_names(group)) for group in self.ambiguous_triples},
            set(map(map_names, self.stored_orientations)),
            set(map_names(self.latent_nodes)),
            list(self.notices),
            self.lags,
            self.is_ancestral,
            {make_pair(*map_names(pair)) for pair in self.circle_pairs},
            self.invisible_pairs and {make_pair(*map_names(pair)) for pair in self.invisible_pairs},
        )

    def apply_labels(self, labels: Mapping[str, str]) -> GraphBuilder:
        """Return a copy named by `labels` if the nodes are numbered and uniquely labeled, else this builder."""
        names = {node: labels.get(node, "").strip() for node in self.nodes}
        is_numbered = all(node.removeprefix("n").isdecimal() for node in self.nodes)
        return self.rename_nodes(names) if is_numbered and len({*names.values()} - {""}) == len(names) else self

    def _resolve_marks(self) -> list[Edge]:
        """Return the edges with circles at `circle_pairs`. Raise for an edge between a tail and a circle."""
        if edges := [edge for edge in self.edges if set(edge.marks) == {Mark.TAIL, Mark.CIRCLE}]:
            raise FileFormatError(
                f"The edge between {format_names(edges[0][:2])} has a tail and a circle, which means that rows were "
                "selected by their values. That is not supported. Learn the graph assuming no selection bias.",
                code="selection_bias",
            )
        circled = {DIRECTED: PARTIALLY_DIRECTED, UNDIRECTED: NONDIRECTED}
        return [
            Edge(a, b, circled.get(marks, marks) if make_pair(a, b) in self.circle_pairs else marks)
            for a, b, marks in self.edges
        ]

    def build_graph(self) -> ImportedGraph:
        """Validate the collected edges, project out the latent nodes and return the ImportedGraph."""
        if not self.nodes - self.latent_nodes:
            raise InvalidGraphError("The graph has no variables. Choose another file.", code="no_variables")
        graph = CausalGraph.from_edges(self.nodes, self._resolve_marks(), self.latent_nodes)
        if self.invisible_pairs is not None:
            graph = replace(
                graph,
                invisible_pairs=frozenset(self.invisible_pairs) & {make_pair(*edge) for edge in graph.directed_edges},
            )
        elif self.is_ancestral or graph.circle_pairs:
            circles = (
                graph.circle_pairs | graph.undirected_edges
            )  # two tails mean selection bias, which orients nothing
            graph = replace(graph, circle_pairs=circles, invisible_pairs=find_invisible_pairs(graph))
        check_acyclic(nx.DiGraph(sorted(graph.directed_edges)))
        if conflicts := graph.undirected_edges & {make_pair(*edge) for edge in graph.directed_edges}:
            message = f"The edge between {format_names(min(conflicts))} is both settled and unsettled. Keep one."
            raise InvalidGraphError(message, code="conflicting_edges")
        notices = [*self.notices, *_report_similar_names(graph.nodes)]
        if self.latent_nodes:
            graph = project_out_latent_nodes(graph, notices)
        if sum(len(graph.neighbors[end]) for edge in graph.undirected_edges for end in edge) > _MAX_ADJACENT_EDGE_PAIRS:
            raise LimitExceededError(
                f"Unsettled links meet other edges more than {_MAX_ADJACENT_EDGE_PAIRS:,} times, which is the limit. "
                "Remove or direct links at the busiest variables.",
                code="too_many_triples",
            )
        # Keep the file's undirected edges undirected: by Meek rule 1, a → m – b would otherwise imply m → b.
        colliders = find_unshielded_colliders(self.stored_orientations | graph.directed_edges) | self.ambiguous_triples
        unshielded_triples = graph.find_unshielded_triples()
        ambiguous_triples = frozenset(
            (a, middle, b)
            for a, middle, b in unshielded_triples
            if {(a, middle), (b, middle)} & graph.directed_edges or (a, middle, b) in colliders
        )
        graph = replace(graph, ambiguous_triples=ambiguous_triples)
        try:
            dag = extend_to_dag(graph, self.stored_orientations)
        except WorkbenchError:
            graph = replace(graph, ambiguous_triples=frozenset(unshielded_triples))
            dag = extend_to_dag(graph, self.stored_orientations)
            text = "The unsettled links cannot all be directed without two meeting head to head, so any two may."
            notices.append(Notice(text, code="all_triples_ambiguous"))
        if self.lags and not self.latent_nodes:
            graph = graph.with_lags(self.lags)
        return ImportedGraph(graph, dag, self.weights, tuple(dict.fromkeys(notices)))


def _report_similar_names(names: Collection[str]) -> list[Notice]:
    counts = Counter(map(normalize_name, names))
    similar = sorted((name for name in names if counts[normalize_name(name)] > 1), key=normalize_name)
    text = f"{format_names(similar)} are read as different variables. If two are one, spell them alike in the file."
    return [Notice(text, code="similar_names")] if similar else []


def parse_name_tuples(attributes: Mapping[str, Any], key: str, size: int) -> list[tuple[str, ...]]:
    """Return `attributes[key]` as a list of tuples of `size` names."""
    groups = attributes.get(key) or []
    if not isinstance(groups, list) or not all(isinstance(entry, list) and len(entry) == size for entry in groups):
        raise FileFormatError(
            f"The file's {key} must be a list with {size} names in each entry. Correct it.", code="invalid_attribute"
        )
    return [tuple(map(validate_name, group)) for group in groups]


def parse_finite_float(value: Any) -> float | None:
    """Return `value` as a finite float, accepting a decimal comma and a Unicode minus sign, or None."""
    try:
        parsed = float(str(value).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return parsed if math.isfinite(parsed) else None


def _parse_boolean_field(record: Mapping[str, Any], key: str, default: bool) -> bool:
    if record.get(key) in (None, ""):
        return default
    if (token := str(record[key]).strip().lower()) not in _TRUE_TOKENS | _FALSE_TOKENS:
        raise FileFormatError(
            f"An edge has {format_excerpt(record[key])} for {key}. Write true or false.", code="invalid_boolean"
        )
    return token in _TRUE_TOKENS

"""The reviewed graph: the latest run's graph with the decision log applied. Verdicts take precedence."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import networkx as nx

from workbench.caching import memoize
from workbench.errors import ConflictError, InvalidParameterError
from workbench.graph import shifts
from workbench.graph.causal_graph import CausalGraph, Pair, Triple, find_unshielded_colliders, make_pair, to_networkx
from workbench.graph.equivalence import apply_meek_rules, extend_to_dag, make_extendable
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.messages import format_path, quote_name
from workbench.review.decision_log import Verdict
from workbench.review.statuses import STATUS_RULES, ReviewStatus, Statement, get_review_status
from workbench.review.time_series import index_canonical_verdicts

OrientationSource = Literal["reviewer", "knowledge", "data", "file", "time", "other edges"]


@dataclass(frozen=True)
class LearnedGraph:
    """The graph of a run. `weights` has an entry for each edge, oriented as in the run's DAG extension."""

    pdag: CausalGraph
    weights: Mapping[DirectedEdge, float] = field(default_factory=dict)
    constrained_pairs: frozenset[Pair] = frozenset()  # fixed by knowledge or an earlier verdict
    previously_learned_pairs: frozenset[Pair] = frozenset()  # accepting one gives the status "confirmed", not "added"
    is_imported: bool = False  # if so, each orientation is independent, not derived from a v-structure
    is_model_confirmed: bool = False
    leanings: frozenset[DirectedEdge] = frozenset()  # undirected edges for which the data favor this direction
    suspected_pairs: frozenset[Pair] = frozenset()  # edges that a latent confounder explains better

    @cached_property
    def learned_pairs(self) -> frozenset[Pair]:
        """The adjacencies that the run learned from the data, excluding `constrained_pairs`."""
        return frozenset(_to_pairs(self.weights) - self.constrained_pairs)


@dataclass(frozen=True)
class ReviewedEdge:
    """An edge with its review status. `settled_by` is the source of its orientation, or None if it is undirected."""

    source: str
    target: str
    status: ReviewStatus
    settled_by: OrientationSource | None
    is_overridden: bool = False  # verdicts on other edges reversed or removed its learned orientation
    reason: str = ""
    has_hidden_cause: bool = False

    @property
    def is_direct(self) -> bool:
        return STATUS_RULES[self.status].is_direct


@dataclass(frozen=True)
class ReviewedGraph:
    pdag: CausalGraph
    dag: frozenset[DirectedEdge]  # the DAG extension of `pdag` that is closest to the run's
    edges: tuple[ReviewedEdge, ...]  # including rejected ones

    @cached_property
    def extension(self) -> CausalGraph:
        """`dag` with the bidirected edges and the time axis of `pdag`."""
        return self.pdag.with_dag(self.dag)

    @property
    def graph(self) -> nx.DiGraph:
        return to_networkx(self.pdag, self.dag)


def apply_verdicts(
    learned_graph: LearnedGraph, knowledge: Knowledge, verdicts: Mapping[Pair, Verdict]
) -> ReviewedGraph:
    """Apply `knowledge` and `verdicts` to `learned_graph`, and propagate orientations with the Meek rules.

    Verdicts and knowledge on variables that `learned_graph` lacks are ignored.
    """
    learned = learned_graph.pdag
    if learned.lags:
        return _repeat_over_lags(apply_verdicts(*_restrict_to_lag_zero(learned_graph, knowledge, verdicts)), learned)
    names = set(learned.nodes)
    verdicts = {pair: verdict for pair, verdict in verdicts.items() if names.issuperset(pair)}
    adjacent_pairs = _find_adjacent_pairs(learned, knowledge, verdicts)
    fixed_edges = _find_fixed_edges(adjacent_pairs, knowledge, verdicts)
    # A "linked" verdict on a directed edge of the run discards its learned orientation.
    oriented_pairs = _to_pairs(learned.directed_edges)
    contested_pairs = oriented_pairs & {pair for pair in verdicts if verdicts[pair].statement is Statement.LINKED}
    uncontested_pairs = adjacent_pairs - contested_pairs
    colliders = find_unshielded_colliders(learned.directed_edges)
    unconstrained_pairs, independent_edges = uncontested_pairs - _to_pairs(fixed_edges), learned.directed_edges
    if not (learned_graph.is_imported or learned.possibly_confounded_pairs):
        independent_edges = _find_independent_edges(learned, learned_graph.constrained_pairs, knowledge)
    data_edges = {edge for edge in independent_edges if make_pair(*edge) in unconstrained_pairs}
    if not learned_graph.is_imported:
        data_edges |= _find_collider_edges(colliders, uncontested_pairs, adjacent_pairs, fixed_edges)
        data_edges -= {edge for pair in learned_graph.constrained_pairs for edge in (pair, pair[::-1])}
    strongest_first = sorted(data_edges, key=lambda edge: (-learned_graph.weights.get(edge, 0), edge))
    directed_edges, overridden_pairs = _select_acyclic_edges([*fixed_edges, *strongest_first])
    graph = CausalGraph(learned.nodes, directed_edges, frozenset(adjacent_pairs - _to_pairs(directed_edges)))

    unchanged_pairs = (oriented_pairs | learned.undirected_edges) - contested_pairs - overridden_pairs

    def is_learned_non_collider(triple: Triple) -> bool:
        a, middle, b = triple
        was_tested = {make_pair(a, middle), make_pair(b, middle)} <= unchanged_pairs and b not in learned.neighbors[a]
        return was_tested and triple not in colliders and triple not in learned.ambiguous_triples

    ambiguous = frozenset(triple for triple in graph.find_unshielded_triples() if not is_learned_non_collider(triple))
    graph = apply_meek_rules(make_extendable(replace(graph, ambiguous_triples=ambiguous)))
    confounded_pairs = frozenset(pair for pair, verdict in verdicts.items() if verdict.rule.has_latent_confounder)
    decided_pairs = {pair for pair, verdict in verdicts.items() if verdict.is_definite}
    confounded_pairs |= learned.bidirected_edges - decided_pairs
    graph = replace(
        graph,
        circle_pairs=learned.circle_pairs - decided_pairs,
        invisible_pairs=learned.invisible_pairs - decided_pairs,
    )
    ambiguous = graph.ambiguous_triples & graph.find_unshielded_triples()
    graph = replace(graph, ambiguous_triples=ambiguous, bidirected_edges=confounded_pairs)
    dag = extend_to_dag(graph, preferred_edges=learned_graph.weights)

    ever_learned = learned_graph.learned_pairs | learned_graph.previously_learned_pairs
    default_source: OrientationSource = "file" if learned_graph.is_imported else "data"

    def build_edge(edge: DirectedEdge) -> ReviewedEdge:
        pair, is_directed = make_pair(*edge), edge in graph.directed_edges
        verdict, is_confounded = verdicts.get(pair), pair in confounded_pairs
        statement, reason = (verdict.statement, verdict.reason) if verdict else (Statement.UNREVIEWED, "")
        oriented_by: OrientationSource | None = None
        if is_directed:
            oriented_by = fixed_edges.get(edge) or (default_source if edge in learned.directed_edges else "other edges")
        is_reversed = is_directed and edge[::-1] in learned.directed_edges
        is_overridden = verdict is None and (pair in overridden_pairs or is_reversed)
        status = get_review_status(statement, pair in ever_learned, pair in adjacent_pairs)
        if is_confounded and pair not in adjacent_pairs:
            status = ReviewStatus.HIDDEN if verdict or learned_graph.is_imported else ReviewStatus.SUSPECTED
        return ReviewedEdge(*edge, status, oriented_by, is_overridden, reason, is_confounded)

    rejected = [(verdict.source, verdict.target) for verdict in verdicts.values() if verdict.pair not in adjacent_pairs]
    rejected += confounded_pairs - adjacent_pairs - verdicts.keys()
    return ReviewedGraph(graph, dag, tuple(map(build_edge, sorted([*dag, *rejected]))))


def _restrict_to_lag_zero(
    learned_graph: LearnedGraph, knowledge: Knowledge, verdicts: Mapping[Pair, Verdict]
) -> tuple[LearnedGraph, Knowledge, dict[Pair, Verdict]]:
    """Reduce the review of a time series to an ordinary review of the edges that end at lag 0."""
    time_axis = learned_graph.pdag.time_axis
    constrained, previously_learned = (
        frozenset(_to_pairs(map(time_axis.shift_to_present, pairs)))
        for pairs in (learned_graph.constrained_pairs, learned_graph.previously_learned_pairs)
    )
    pdag = shifts.extract_present_subgraph(learned_graph.pdag)
    weights = {edge: weight for edge, weight in learned_graph.weights.items() if time_axis.is_canonical(edge)}
    is_backward = time_axis.is_backward
    valid = (item for item in verdicts.values() if not (item.is_directed and is_backward(item.source, item.target)))
    return (
        LearnedGraph(pdag, weights, constrained, previously_learned, learned_graph.is_imported),
        shifts.build_present_knowledge(knowledge, learned_graph.pdag.nodes, time_axis),
        index_canonical_verdicts(valid, time_axis),
    )


def _repeat_over_lags(lag_zero_graph: ReviewedGraph, learned_pdag: CausalGraph) -> ReviewedGraph:
    """Repeat `lag_zero_graph` at every time shift.

    The bidirected edges among the oldest lags of `learned_pdag` are kept. No verdict made them, so they have no
    `ReviewedEdge`.
    """
    time_axis = learned_pdag.time_axis
    pdag, edges = shifts.unroll_graph(lag_zero_graph.pdag, time_axis), []
    for edge in lag_zero_graph.edges:
        endpoints = time_axis.orient_forward(edge.source, edge.target)
        if edge.settled_by == "knowledge" and time_axis.get_lag(endpoints[0]):
            edge = replace(edge, settled_by="time")
        edges += [replace(edge, source=a, target=b) for a, b in time_axis.list_shifts(endpoints)]
    return ReviewedGraph(
        replace(pdag, bidirected_edges=pdag.bidirected_edges | learned_pdag.bidirected_edges),
        time_axis.unroll(lag_zero_graph.dag),
        tuple(sorted(edges, key=lambda edge: (edge.source, edge.target))),
    )


def list_implied_orientations(
    learned_graph: LearnedGraph, knowledge: Knowledge, verdicts: Mapping[Pair, Verdict], directed_edge: DirectedEdge
) -> list[DirectedEdge]:
    """Return the other undirected edges that a "causes" verdict on `directed_edge` would orient."""
    time_axis = learned_graph.pdag.time_axis
    undirected_before = apply_verdicts(learned_graph, knowledge, verdicts).pdag.undirected_edges
    verdicts = {**verdicts, make_pair(*directed_edge): Verdict(*directed_edge, Statement.CAUSES)}
    directed_after = apply_verdicts(learned_graph, knowledge, verdicts).pdag.directed_edges
    other_edges = directed_after - {time_axis.shift_to_present(directed_edge)}
    return sorted(
        edge for edge in other_edges if time_axis.is_canonical(edge) and make_pair(*edge) in undirected_before
    )


def validate_verdicts_acyclic(
    learned_graph: LearnedGraph, knowledge: Knowledge, verdicts: Mapping[Pair, Verdict], new_verdicts: Sequence[Verdict]
) -> None:
    """Raise if one of `new_verdicts` is a self-loop, points back in time, or closes a cycle.

    Only edges oriented by `verdicts` or `knowledge` count; learned orientations are overridden instead.
    """
    if time_axis := learned_graph.pdag.time_axis:
        shifts.check_forward_in_time(
            ((item.source, item.target) for item in new_verdicts if item.is_directed), time_axis
        )
        learned_graph, knowledge, verdicts = _restrict_to_lag_zero(learned_graph, knowledge, verdicts)
        new_verdicts = list(index_canonical_verdicts(new_verdicts, time_axis).values())
    verdicts = {**verdicts, **{verdict.pair: verdict for verdict in new_verdicts}}
    verdicts = {pair: verdict for pair, verdict in verdicts.items() if verdict.statement is not Statement.UNREVIEWED}
    adjacent_pairs = _find_adjacent_pairs(learned_graph.pdag, knowledge, verdicts)
    fixed_graph = nx.DiGraph(list(_find_fixed_edges(adjacent_pairs, knowledge, verdicts)))
    # Include verdicts on excluded columns: they apply again when the column is included.
    fixed_graph.add_edges_from(edge for edge in knowledge.required if make_pair(*edge) not in verdicts)
    fixed_graph.add_edges_from((verdict.source, verdict.target) for verdict in verdicts.values() if verdict.is_directed)
    for verdict in new_verdicts:
        if verdict.source == verdict.target:
            message = f"An edge cannot join {quote_name(verdict.source)} to itself. Choose two variables."
            raise InvalidParameterError(message, code="self_loop")
        for source, target in (verdict.pair, verdict.pair[::-1]):
            if fixed_graph.has_edge(source, target) and nx.has_path(fixed_graph, target, source):
                cycle = format_path([source, *nx.shortest_path(fixed_graph, target, source)])
                message = f"That would make a cycle: {cycle}. Reverse or reject one of those edges first."
                raise ConflictError(message, code="cycle")


def _to_pairs(edges: Iterable[DirectedEdge]) -> set[Pair]:
    return {make_pair(*edge) for edge in edges}


def _find_adjacent_pairs(pdag: CausalGraph, knowledge: Knowledge, verdicts: Mapping[Pair, Verdict]) -> set[Pair]:
    pairs = _to_pairs((*pdag.directed_edges, *pdag.undirected_edges, *knowledge.required, *knowledge.linked))
    for pair, verdict in verdicts.items():
        if verdict.rule.has_edge is False:
            pairs.discard(pair)
        # An "unsure" verdict on a bidirected edge of the run does not add an adjacency.
        elif verdict.statement is not Statement.PASSED and (verdict.is_definite or pair not in pdag.bidirected_edges):
            pairs.add(make_pair(*pair))
    return set(filter(set(pdag.nodes).issuperset, pairs))


def _find_fixed_edges(
    adjacent_pairs: set[Pair], knowledge: Knowledge, verdicts: Mapping[Pair, Verdict]
) -> dict[DirectedEdge, OrientationSource]:
    """Return the edges among `adjacent_pairs` that `verdicts` or `knowledge` orient, each with its source."""
    fixed_edges: dict[DirectedEdge, OrientationSource] = {
        (verdict.source, verdict.target): "reviewer"
        for verdict in verdicts.values()
        if verdict.is_directed and verdict.pair in adjacent_pairs
    }
    for pair in sorted(adjacent_pairs - _to_pairs(fixed_edges)):
        fixed_edges |= {edge: "knowledge" for edge in (pair, pair[::-1]) if knowledge.forces_orientation(*edge)}
    return fixed_edges


@memoize(maxsize=4)
def _find_independent_edges(
    pdag: CausalGraph, constrained_pairs: frozenset[Pair], knowledge: Knowledge
) -> frozenset[DirectedEdge]:
    """Return the directed edges of `pdag` that no v-structure or constraint implies, as those from experiments."""
    colliders = find_unshielded_colliders(pdag.directed_edges)
    seeds = {(parent, middle) for a, middle, b in colliders if b not in pdag.neighbors[a] for parent in (a, b)}
    seeds.update(
        edge
        for edge in pdag.directed_edges
        if make_pair(*edge) in constrained_pairs or knowledge.forces_orientation(*edge)
    )
    undirected_edges = pdag.undirected_edges | _to_pairs(pdag.directed_edges - seeds)
    implied = apply_meek_rules(replace(pdag, directed_edges=frozenset(seeds), undirected_edges=undirected_edges))
    return pdag.directed_edges - implied.directed_edges


def _find_collider_edges(
    colliders: frozenset[Triple], uncontested: set[Pair], adjacent: set[Pair], fixed_edges: Collection[DirectedEdge]
) -> set[DirectedEdge]:
    """Return the directed edges of those `colliders` that are still v-structures after the verdicts."""
    edges: set[DirectedEdge] = set()
    for a, middle, b in colliders:
        is_intact = all(make_pair(node, middle) in uncontested and (middle, node) not in fixed_edges for node in (a, b))
        if is_intact and (a, b) not in adjacent:
            edges |= {(a, middle), (b, middle)}
    return edges.difference(fixed_edges)


def _select_acyclic_edges(directed_edges: Sequence[DirectedEdge]) -> tuple[frozenset[DirectedEdge], set[Pair]]:
    """Add `directed_edges` greedily in order. Return those added, and the pairs skipped because they close a cycle."""
    graph, overridden_pairs = nx.DiGraph(directed_edges), set()
    if not nx.is_directed_acyclic_graph(graph):
        graph.clear_edges()
        for source, target in directed_edges:
            if nx.has_path(graph, target, source):
                overridden_pairs.add(make_pair(source, target))
            else:
                graph.add_edge(source, target)
    return frozenset(graph.edges), overridden_pairs

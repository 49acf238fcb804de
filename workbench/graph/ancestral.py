"""Partial ancestral graphs (PAGs): FCI's orientation rules, and which directed edges are free of confounding.

Reference: Zhang (2008). His rules 5 to 7 apply only under selection bias, which is assumed absent.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations

import networkx as nx

from workbench.graph.causal_graph import CausalGraph, Edge, Mark, Pair, Triple, make_pair, make_triple
from workbench.graph.equivalence import make_extendable
from workbench.graph.knowledge import Knowledge

TAIL, ARROW, CIRCLE = Mark.TAIL, Mark.ARROW, Mark.CIRCLE

# Called with (a, middle, b), where a and b are not adjacent. Returns whether a set that separates the two must omit
# the middle node, which makes it a collider, or None if the evidence is inconclusive.
type ColliderTest = Callable[[str, str, str], bool | None]


def orient_pag(
    nodes: Iterable[str], pairs: Iterable[Pair], is_collider: ColliderTest, knowledge: Knowledge
) -> CausalGraph:
    """Return the PAG with the adjacencies `pairs`. An edge that `knowledge` forbids gets an arrowhead at its source."""
    orienter = _Orienter(
        {node: {} for node in sorted(nodes)}, is_collider, {make_pair(*pair) for pair in knowledge.linked}
    )
    marks, required = orienter.marks, set(knowledge.required)
    for pair in sorted(pairs):
        for a, b in (pair, pair[::-1]):
            is_effect = (a, b) in required or not knowledge.allows_edge(b, a)
            marks[a][b] = TAIL if (b, a) in required else ARROW if is_effect else CIRCLE
    orienter.apply_rules()
    graph = CausalGraph.from_edges(marks, (Edge(a, b, (marks[b][a], marks[a][b])) for a in marks for b in marks[a]))
    graph = _undirect_cycles(graph, knowledge)
    triples = graph.find_unshielded_triples()
    graph = make_extendable(replace(graph, ambiguous_triples=frozenset(triples - orienter.non_colliders)))
    return replace(graph, invisible_pairs=find_invisible_pairs(graph) - {make_pair(*edge) for edge in required})


def _undirect_cycles(graph: CausalGraph, knowledge: Knowledge) -> CausalGraph:
    """Give circles to the edges on a directed cycle, which only test errors cause, unless `knowledge` orients them."""
    components = nx.strongly_connected_components(nx.DiGraph(graph.directed_edges))
    cyclic = {edge for nodes in components if len(nodes) > 1 for edge in graph.directed_edges if nodes.issuperset(edge)}
    cyclic = {edge for edge in cyclic if not knowledge.forces_orientation(*edge)}
    pairs = {make_pair(*edge) for edge in cyclic}
    graph = graph.edit_edges(removed=cyclic)
    while not nx.is_directed_acyclic_graph(remaining := nx.DiGraph(sorted(graph.directed_edges))):
        graph = graph.edit_edges(removed=[min(set(nx.find_cycle(remaining)) - set(knowledge.required))])
    adjacent = pairs | {make_pair(*edge) for edge in graph.directed_edges} | graph.undirected_edges
    return replace(
        graph, undirected_edges=graph.undirected_edges | pairs, circle_pairs=graph.circle_pairs & adjacent | pairs
    )


def find_invisible_pairs(graph: CausalGraph) -> frozenset[Pair]:
    """Return the directed edges without a circle that a latent confounder may accompany.

    An edge a → b is visible, and so unconfounded, if a node that is not adjacent to b has an edge into a, or a collider
    path into a through parents of b.
    """
    spouses = nx.Graph(graph.bidirected_edges)
    spouses.add_nodes_from(graph.nodes)
    sources = {node: set(spouses[node]) for node in graph.nodes}
    for a, b in graph.directed_edges:
        sources[b].add(a)
    definite = {edge for edge in graph.directed_edges if make_pair(*edge) not in graph.circle_pairs}

    def is_visible(a: str, b: str) -> bool:
        colliders = nx.node_connected_component(
            spouses.subgraph(node for node in sources[b] if (node, b) in definite), a
        )
        return any(sources[node] - graph.neighbors[b] - sources[b] - {b} for node in colliders)

    return frozenset(make_pair(*edge) for edge in definite if not is_visible(*edge))


@dataclass
class _Orienter:
    marks: dict[str, dict[str, Mark]]  # [a][b] is the mark at b. Only circles are ever replaced.
    is_collider: ColliderTest
    linked_pairs: Collection[Pair]  # one of the two causes the other
    non_colliders: set[Triple] = field(default_factory=set)
    has_changed: bool = False

    def apply_rules(self) -> None:
        marks = self.marks
        for middle in marks:
            for a, b in combinations(marks[middle], 2):
                if b in marks[a] or (is_collider := self.is_collider(a, middle, b)) is None:
                    continue
                if is_collider:
                    self._set_mark(a, middle, ARROW)
                    self._set_mark(b, middle, ARROW)
                else:
                    self.non_colliders.add(make_triple(a, middle, b))
        while True:
            self.has_changed = False
            for rule in (self._apply_arrowhead_rules, self._apply_discriminating_rule, self._apply_tail_rules):
                for a, ends in marks.items():
                    for b in ends:
                        if ends[b] is CIRCLE:
                            rule(a, b)
                if self.has_changed:
                    break
            else:
                return

    def _set_mark(self, a: str, b: str, mark: Mark) -> None:
        """Replace a circle at `b` by `mark`. A tail also puts an arrowhead at `a`."""
        if self.marks[a][b] is not CIRCLE:
            return
        if mark is ARROW and self.marks[b][a] is ARROW and make_pair(a, b) in self.linked_pairs:
            mark = TAIL
        self.marks[a][b], self.has_changed = mark, True
        if mark is TAIL:
            self.marks[b][a] = ARROW

    def _is_parent(self, a: str, b: str) -> bool:
        return self.marks[b].get(a) is TAIL

    def _is_non_collider(self, a: str, middle: str, b: str) -> bool:
        return make_triple(a, middle, b) in self.non_colliders

    def _apply_arrowhead_rules(self, a: str, b: str) -> None:
        """Apply rules 1 to 3 to the circle at `b`."""
        marks = self.marks
        into_b = [other for other in marks[b] if marks[other][b] is ARROW]
        common = [other for other in into_b if other in marks[a]]
        if any(self._is_non_collider(other, b, a) for other in into_b):
            self._set_mark(a, b, TAIL)
        elif any(marks[a][c] is ARROW and (self._is_parent(a, c) or self._is_parent(c, b)) for c in common) or any(
            self._is_non_collider(c, a, d) for c, d in combinations(common, 2)
        ):
            self._set_mark(a, b, ARROW)

    def _apply_discriminating_rule(self, c: str, b: str) -> None:
        """Apply rule 4 to the circle at `b`, if a path of colliders that are parents of `c` discriminates it."""
        marks = self.marks
        for a in [name for name in marks[b] if marks[b][name] is ARROW and self._is_parent(name, c)]:
            visited, queue = {a, b, c}, [a]
            for node in queue:
                for other in [name for name in marks[node] if name not in visited and marks[name][node] is ARROW]:
                    if other not in marks[c] and (is_collider := self.is_collider(other, b, c)) is not None:
                        for source, target in ((a, b), (b, c), (c, b)) if is_collider else ():
                            self._set_mark(source, target, ARROW)
                        self._set_mark(c, b, TAIL)  # unless it has just become an arrowhead
                        return
                    if marks[node][other] is ARROW and self._is_parent(other, c):
                        visited.add(other)
                        queue.append(other)

    def _apply_tail_rules(self, c: str, a: str) -> None:
        """Apply rules 8 to 10 to the circle of `a` o→ `c`."""
        marks = self.marks
        if marks[a][c] is not ARROW:
            return
        parents = {node for node in marks[c] if self._is_parent(node, c)}
        reached = {b: set(self._walk_uncovered_paths(a, b)) for b in marks[a] if b != c and marks[b][a] is not ARROW}
        if (
            any(self._is_parent(a, b) for b in parents)
            or any(c in nodes and self._is_non_collider(b, a, c) for b, nodes in reached.items())
            or any(
                self._is_non_collider(first, a, second)
                and reached[first] & parents
                and reached[second] & parents
                and len((reached[first] | reached[second]) & parents) > 1
                for first, second in permutations(reached, 2)
            )
        ):
            self._set_mark(c, a, TAIL)

    def _walk_uncovered_paths(self, start: str, second: str) -> Iterator[str]:
        """Yield the ends of the possibly directed paths from `start` through `second` whose triples are unshielded."""
        visited, queue = {(start, second)}, [(start, second)]
        for previous, node in queue:
            yield node
            for other in self.marks[node]:
                is_possible = other != start and self.marks[other][node] is not ARROW and (node, other) not in visited
                if is_possible and self._is_non_collider(previous, node, other):
                    visited.add((node, other))
                    queue.append((node, other))

"""Orientation of attribute pairs from constraints: implied edges, explanations and conflicts.

An orientation is a topological order of the attributes. Every constraint says that some attribute does
not come after all of one or two others, so an order exists if and only if sinks can be eliminated one
at a time. The Meek rules are unsound here, because the endpoints of a non-collider can be adjacent.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from workbench.graph.causal_graph import Pair, make_pair
from workbench.graph.knowledge import DirectedEdge


class OrientationConstraint(NamedTuple):
    """A known edge (X, Y), a collider X → Y ← Z, or a non-collider. A triple is (X, Y, Z) with X ≤ Z."""

    kind: Literal["known", "collider", "non-collider"]
    names: tuple[str, ...]

    @property
    def directed_edges(self) -> set[DirectedEdge]:
        return set() if self.kind == "non-collider" else {(endpoint, self.names[1]) for endpoint in self.names[::2]}

    @property
    def pairs(self) -> set[Pair]:
        return {make_pair(endpoint, self.names[1]) for endpoint in self.names[::2]}


# By attribute: each set of attributes that it must not come after, with the constraint that says so.
_SinkBlockers = dict[str, dict[frozenset[str], OrientationConstraint]]


def _build_sink_blockers(constraints: Iterable[OrientationConstraint]) -> _SinkBlockers:
    blockers: _SinkBlockers = {}
    for constraint in constraints:
        for cause, effect in sorted(constraint.directed_edges):
            blockers.setdefault(cause, {}).setdefault(frozenset([effect]), constraint)
        if constraint.kind == "non-collider":
            blockers.setdefault(constraint.names[1], {}).setdefault(frozenset(constraint.names[::2]), constraint)
    return blockers


def _add_known_edge(blockers: _SinkBlockers, edge: DirectedEdge) -> _SinkBlockers:
    """Return a copy of `blockers` that also requires `edge`."""
    cause, effect = edge
    return blockers | {cause: {frozenset([effect]): OrientationConstraint("known", edge)} | blockers.get(cause, {})}


def _eliminate_sinks(blockers: _SinkBlockers, attributes: Iterable[str] | None = None) -> set[str]:
    """Remove sinks from `attributes` repeatedly and return the rest, which is empty if an order exists."""
    remaining = set(blockers if attributes is None else attributes)
    while sinks := [name for name in remaining if not any(map(remaining.issuperset, blockers[name]))]:
        remaining.difference_update(sinks)
    return remaining


def is_extensible(constraints: Iterable[OrientationConstraint]) -> bool:
    """Return whether some topological order satisfies all `constraints`."""
    return not _eliminate_sinks(_build_sink_blockers(constraints))


def get_stated_edges(constraints: Iterable[OrientationConstraint]) -> frozenset[DirectedEdge]:
    """Return the directed edges that `constraints` state explicitly."""
    return frozenset(edge for constraint in constraints for edge in constraint.directed_edges)


def find_implied_edges(
    pairs: Iterable[Pair], constraints: Collection[OrientationConstraint]
) -> frozenset[DirectedEdge]:
    """Return the stated edges and the orientations of `pairs` shared by all orders satisfying `constraints`.

    `constraints` must be extensible.
    """
    blockers, stated = _build_sink_blockers(constraints), get_stated_edges(constraints)
    unoriented = set(pairs) - {make_pair(*edge) for edge in stated}
    edges = (edge for pair in unoriented for edge in (pair, pair[::-1]))
    return stated | {edge for edge in edges if _eliminate_sinks(_add_known_edge(blockers, edge[::-1]))}


def iter_consistent_orientations(
    preferred: Sequence[DirectedEdge], constraints: Iterable[OrientationConstraint]
) -> Iterator[frozenset[DirectedEdge]]:
    """Yield every orientation of the edges in `preferred` that satisfies `constraints`.

    The first result keeps the given direction of as long a prefix of `preferred` as possible.
    """
    stack: list[tuple[_SinkBlockers, tuple[DirectedEdge, ...]]] = [(_build_sink_blockers(constraints), ())]
    while stack:
        blockers, assigned = stack.pop()
        if _eliminate_sinks(blockers):
            continue
        if len(assigned) == len(preferred):
            yield frozenset(assigned)
        else:
            next_edge = preferred[len(assigned)]
            stack += [(_add_known_edge(blockers, edge), (*assigned, edge)) for edge in (next_edge[::-1], next_edge)]


def find_constraint_conflict(
    constraints: Sequence[OrientationConstraint], focus: Collection[str] = ()
) -> list[OrientationConstraint]:
    """Return a small unsatisfiable subset of `constraints`, or an empty list if there is none.

    Constraints on the attributes in `focus` are preferred.
    """
    blockers = _build_sink_blockers(constraints)
    core = _eliminate_sinks(blockers)
    focus_neighbours = {name for _, names in constraints if set(focus) <= set(names) for name in names}
    for name in sorted(core, key=lambda name: (name in focus, name in focus_neighbours, name)):
        core = _eliminate_sinks(blockers, core - {name}) or core
    conflict = (blockers[name][min(filter(core.issuperset, blockers[name]), key=len)] for name in sorted(core))
    return list(dict.fromkeys(conflict))


def explain_orientation(
    edge: DirectedEdge, constraints: Sequence[OrientationConstraint]
) -> list[OrientationConstraint]:
    """Return a small subset of `constraints` that rules out the reverse of `edge`; empty if none does."""
    if direct := [constraint for constraint in constraints if edge in constraint.directed_edges]:
        # Prefer the constraint that is simplest to explain.
        return [min(direct, key=lambda constraint: len(constraint.pairs) == 1 and constraint.kind != "known")]
    opposite = OrientationConstraint("known", edge[::-1])
    conflict = find_constraint_conflict([opposite, *constraints], edge)
    return [constraint for constraint in conflict if constraint != opposite]


def remove_conflicts(
    background: Sequence[OrientationConstraint], discovered: Sequence[OrientationConstraint]
) -> tuple[list[OrientationConstraint], list[list[OrientationConstraint]]]:
    """Return the constraints of `discovered` that are in no conflict, and the conflicts.

    Every discovered constraint in a conflict is removed, so the result does not depend on input order.
    `background` must be extensible and is never removed.
    """
    retained: list[OrientationConstraint] = list(discovered)
    conflicts = []
    suspects: list[list[OrientationConstraint]] = [[]]
    for suspect in suspects:  # a removed constraint may take part in further conflicts
        while conflict := find_constraint_conflict([*background, *suspect, *retained]):
            withdrawn = [constraint for constraint in conflict if constraint in retained]
            if not withdrawn:
                break
            conflicts.append(conflict)
            suspects += [[constraint] for constraint in withdrawn]
            retained = [constraint for constraint in retained if constraint not in withdrawn]
    return retained, conflicts

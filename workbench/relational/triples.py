"""Canonical unshielded triples: some skeleton has i.X – j.Y – k.Z, with i.X and k.Z not adjacent.

More items can only add adjacencies, so it suffices to try every overlay of a walk from j to k on a walk
from i to j. The first overlay in which the endpoints are not adjacent is the witness.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from workbench.relational.dependencies import Dependency, RelationalVariable, get_adjacent_variables
from workbench.relational.schema import RelationalPath, Schema

TripleSignature = tuple[str, str, str]  # the attributes X, Y and Z


@dataclass(frozen=True)
class Witness:
    """A small skeleton in which a triple is unshielded.

    Attributes
    ----------
    classes : tuple of str
        The item class, by item index.
    links : tuple of (int, int)
        The pairs of adjacent items.
    triple_items : tuple of (int, int, int)
        The indices of the items that have X, Y and Z.
    """

    classes: tuple[str, ...]
    links: tuple[tuple[int, int], ...]
    triple_items: tuple[int, int, int]


@dataclass(frozen=True)
class UnshieldedTriple:
    """A canonical unshielded triple X – Y – Z.

    Attributes
    ----------
    signature : tuple of (str, str, str)
        The attributes X, Y and Z.
    middle : frozenset of RelationalVariable
        Y from the perspective of X. Several paths may lead to the item that has Y.
    endpoint : RelationalVariable
        Z from the perspective of X.
    witness : Witness
        A skeleton in which the triple is unshielded.
    """

    signature: TripleSignature
    middle: frozenset[RelationalVariable]
    endpoint: RelationalVariable
    witness: Witness


def find_canonical_triples(
    schema: Schema, dependencies: Iterable[Dependency]
) -> dict[TripleSignature, UnshieldedTriple]:
    """Return one canonical unshielded triple of `dependencies` per ordered signature, ignoring directions."""
    adjacent = get_adjacent_variables(dependencies)
    triples: dict[TripleSignature, UnshieldedTriple] = {}
    for x, x_neighbours in adjacent.items():
        shields = {*x_neighbours, RelationalVariable((schema.class_by_attribute[x],), x)}
        for first_path, y in x_neighbours:
            for second_path, z in adjacent[y]:
                if (x, y, z) not in triples and (
                    triple := _find_unshielded_overlay(schema, (x, y, z), first_path, second_path, shields)
                ):
                    triples[x, y, z] = triple
    return triples


def _find_unshielded_overlay(
    schema: Schema,
    signature: TripleSignature,
    first_path: RelationalPath,
    second_path: RelationalPath,
    shields: set[RelationalVariable],
) -> UnshieldedTriple | None:
    """Overlay `second_path` on `first_path` so that the endpoint is not in `shields`; None if impossible."""
    _, y, z = signature
    j = len(first_path) - 1
    classes = list(first_path)
    adjacency = [[other for other in (item - 1, item + 1) if 0 <= other <= j] for item in range(j + 1)]

    def can_link(item: int, name: str) -> bool:
        """Return whether the cardinalities allow `item` one more neighbour of class `name`."""
        return schema.is_to_many[classes[item], name] or all(classes[other] != name for other in adjacency[item])

    def iter_overlay_endpoints(walk: list[int], may_loop: bool) -> Iterator[int]:
        """Yield the last item of each overlay, while `classes` and `adjacency` hold that overlay."""
        if len(walk) == len(second_path):
            yield walk[-1]
            return
        current, name = walk[-1], second_path[len(walk)]
        classes.append(name)
        adjacency.append([])
        new_item = len(classes) - 1
        for successor in [*(index for index in range(j) if first_path[index] == name and index not in walk), new_item]:
            is_allowed = may_loop or successor == new_item
            if successor in adjacency[current]:
                yield from iter_overlay_endpoints([*walk, successor], may_loop)
            elif is_allowed and can_link(current, name) and can_link(successor, classes[current]):
                adjacency[current].append(successor)
                adjacency[successor].append(current)
                yield from iter_overlay_endpoints([*walk, successor], may_loop)
                adjacency[current].pop()
                adjacency[successor].pop()
        classes.pop()
        adjacency.pop()

    def iter_simple_paths(walk: list[int], target: int) -> Iterator[RelationalPath]:
        if walk[-1] == target:
            yield tuple(classes[item] for item in walk)
            return
        for successor in adjacency[walk[-1]]:
            if successor not in walk:
                yield from iter_simple_paths([*walk, successor], target)

    # Try acyclic overlays first: they are easier to read and far more common in real data.
    for k in chain(iter_overlay_endpoints([j], may_loop=False), iter_overlay_endpoints([j], may_loop=True)):
        if not any((path, z) in shields for path in iter_simple_paths([0], k)):
            shortest = min(iter_simple_paths([0], k), key=lambda path: (len(path), path))
            middle = frozenset(RelationalVariable(path, y) for path in iter_simple_paths([0], j))
            witness = _build_witness(classes, adjacency, j, k)
            return UnshieldedTriple(signature, middle, RelationalVariable(shortest, z), witness)
    return None


def _build_witness(classes: list[str], adjacency: list[list[int]], j: int, k: int) -> Witness:
    used = [item for item in range(len(classes)) if item == 0 or adjacency[item]]
    links = tuple((used.index(a), used.index(b)) for a in used for b in adjacency[a] if a < b)
    return Witness(tuple(classes[item] for item in used), links, (0, j, used.index(k)))

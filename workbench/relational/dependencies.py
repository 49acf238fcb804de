"""Relational variables and dependencies, and their validation against a schema."""

from collections.abc import Iterable
from typing import NamedTuple

import networkx as nx

from workbench.errors import InvalidGraphError, InvalidParameterError
from workbench.graph.causal_graph import Pair, find_cycle_path, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_path, quote_name
from workbench.relational.schema import RelationalPath, Schema, validate_hop_count


class RelationalVariable(NamedTuple):
    """A relational variable: `attribute` of the items that `path` reaches."""

    path: RelationalPath
    attribute: str


class Dependency(NamedTuple):
    """A relational dependency: `effect` depends on `cause` of the items that `path` reaches.

    Parameters
    ----------
    path : tuple of str
        Relational path from the item class of `effect` to the item class of `cause`.
    cause, effect : str
        Attribute names.
    """

    path: RelationalPath
    cause: str
    effect: str

    @property
    def reverse(self) -> Dependency:
        """The same dependency in the opposite direction."""
        return Dependency(self.path[::-1], self.effect, self.cause)

    @property
    def undirected(self) -> Dependency:
        """The canonical form, which is equal for a dependency and its reverse."""
        return self if self.cause < self.effect else self.reverse

    @property
    def cause_variable(self) -> RelationalVariable:
        """The cause as a relational variable, from the perspective of the effect's item class."""
        return RelationalVariable(self.path, self.cause)

    @property
    def directed_edge(self) -> DirectedEdge:
        return self.cause, self.effect

    @property
    def pair(self) -> Pair:
        return make_pair(self.cause, self.effect)


def validate_relational_variable(schema: Schema, variable: RelationalVariable) -> None:
    """Raise unless the path of `variable` is valid in `schema` and ends at the class of its attribute."""
    path, attribute = variable
    schema.validate_path(path)
    if attribute not in schema.class_by_attribute:
        raise InvalidParameterError(
            f"The schema has no attribute {quote_name(attribute)}. Correct the name.", code="unknown_attribute"
        )
    if schema.class_by_attribute[attribute] != path[-1]:
        raise InvalidParameterError(
            f"The path {format_path(path)} does not lead to {quote_name(attribute)}, which belongs to "
            f"{quote_name(schema.class_by_attribute[attribute])}. A path runs from the effect's table to the cause's.",
            code="invalid_path",
        )


def validate_dependency(schema: Schema, dependency: Dependency) -> None:
    """Raise unless `dependency` joins two different attributes by a path that is valid in `schema`."""
    validate_hop_count(max(len(dependency.path) - 1, 0), f"The path {format_path(dependency.path)}")
    validate_relational_variable(schema, dependency.cause_variable)
    validate_relational_variable(schema, dependency.reverse.cause_variable)
    if dependency.cause == dependency.effect:
        raise InvalidGraphError(
            f"{quote_name(dependency.cause)} cannot depend on itself, even along {format_path(dependency.path)}: "
            "that is a cycle. Choose two different attributes.",
            code="self_loop",
        )


def validate_acyclic_dependencies(directed_edges: Iterable[DirectedEdge]) -> None:
    """Raise if `directed_edges`, which are (cause, effect) attribute pairs, contain a cycle."""
    if cycle := find_cycle_path(nx.DiGraph(sorted(directed_edges))):
        hint = "All dependencies between two attributes must point the same way. " if len(cycle) == 3 else ""
        raise InvalidGraphError(
            f"These dependencies make a cycle: {format_path(cycle)}. {hint}Reverse or remove one of them.", code="cycle"
        )


def list_candidate_dependencies(schema: Schema, hops: int) -> list[Dependency]:
    """Return every undirected dependency in `schema` whose path has at most `hops` hops."""
    return [
        Dependency(path, cause, effect)
        for path in schema.paths(hops)
        for effect in sorted(schema.attributes[path[0]])
        for cause in sorted(schema.attributes[path[-1]])
        if cause < effect
    ]


def get_adjacent_variables(dependencies: Iterable[Dependency]) -> dict[str, list[RelationalVariable]]:
    """Map each attribute to the variables adjacent to it in `dependencies`, shortest path first.

    Directions are ignored.
    """
    both_directions = {oriented for dependency in dependencies for oriented in (dependency, dependency.reverse)}
    adjacent: dict[str, list[RelationalVariable]] = {}
    for oriented in sorted(both_directions, key=lambda oriented: (oriented.effect, len(oriented.path), oriented)):
        adjacent.setdefault(oriented.effect, []).append(oriented.cause_variable)
    return adjacent

"""Relational causal models, their patterns and their Markov equivalence classes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import networkx as nx

from workbench.errors import ConflictError, FileFormatError, InvalidGraphError, InvalidParameterError
from workbench.graph.causal_graph import Pair, Triple, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_names, format_path, quote_name
from workbench.relational import orientation
from workbench.relational.dependencies import Dependency, validate_acyclic_dependencies, validate_dependency
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.schema import Schema, parse_name_list
from workbench.relational.triples import TripleSignature, UnshieldedTriple, find_canonical_triples


@dataclass(frozen=True)
class RelationalPattern:
    """A partially directed relational model.

    Attributes
    ----------
    dependencies : tuple of Dependency
        All dependencies. Those that are oriented point in their determined direction.
    arrows : frozenset of (str, str)
        The oriented (cause, effect) attribute pairs.
    constraints : tuple of OrientationConstraint
        The colliders, non-colliders and known edges from which the orientations follow.
    oriented : list of int
        The indices of the oriented dependencies.
    """

    dependencies: tuple[Dependency, ...]
    arrows: frozenset[DirectedEdge]
    constraints: tuple[OrientationConstraint, ...]

    @property
    def oriented(self) -> list[int]:
        """The indices of the oriented dependencies."""
        return [index for index, dependency in enumerate(self.dependencies) if dependency.directed_edge in self.arrows]

    def reasons(self, dependency: Dependency) -> list[OrientationConstraint]:
        """Return a small set of constraints that together determine the direction of `dependency`.

        Parameters
        ----------
        dependency : Dependency
            A dependency of this pattern.

        Returns
        -------
        list of OrientationConstraint
            Empty if `dependency` is not oriented in its direction.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> reasons = COMPANY.completed_pattern().reasons(COMPANY.dependencies[3])
        >>> sorted(reason.kind for reason in reasons)
        ['collider', 'non-collider']
        """
        edge = dependency.directed_edge
        return orientation.explain_orientation(edge, self.constraints) if edge in self.arrows else []


@dataclass(frozen=True)
class RelationalModelDifference:
    """The difference between two relational models. It is falsy if they are Markov equivalent.

    Attributes
    ----------
    dependencies : tuple of (tuple of Dependency)
        The dependencies only in the first model, and those only in the second, ignoring direction.
    colliders : tuple of (tuple of (str, str, str))
        The colliders only in the first model, and those only in the second.
    """

    dependencies: tuple[tuple[Dependency, ...], tuple[Dependency, ...]]
    colliders: tuple[tuple[Triple, ...], tuple[Triple, ...]]

    def __bool__(self) -> bool:
        return any(self.dependencies) or any(self.colliders)


@dataclass(frozen=True)
class RelationalModel:
    """An acyclic relational causal model under path semantics (Lee and Honavar, 2016).

    Parameters
    ----------
    schema : Schema
        The entities, relationships and attributes.
    dependencies : tuple of Dependency, optional
        The directed dependencies.
    unsettled : frozenset of (str, str), optional
        Sorted attribute pairs whose direction in `dependencies` is only one possibility.

    Raises
    ------
    WorkbenchError
        If a dependency is invalid in `schema` or duplicated, or the dependencies form a cycle.

    Examples
    --------
    >>> from workbench.relational.examples import COMPANY
    >>> smaller = wb.RelationalModel(COMPANY.schema, COMPANY.dependencies[:2])
    >>> len(smaller.dependencies)
    2
    """

    schema: Schema
    dependencies: tuple[Dependency, ...] = ()
    unsettled: frozenset[Pair] = frozenset()

    def __post_init__(self) -> None:
        visited = set()
        for dependency in self.dependencies:
            validate_dependency(self.schema, dependency)
            if dependency in visited:
                raise InvalidGraphError(
                    f"The dependency of {quote_name(dependency.effect)} on {quote_name(dependency.cause)} "
                    f"along {format_path(dependency.path)} is listed twice. Remove one.",
                    code="duplicate_dependency",
                )
            visited.add(dependency)
        validate_acyclic_dependencies(self.directed_edges)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> RelationalModel:
        """Build a model from the dictionary layout of `to_dict`, which is also that of the JSON file.

        Parameters
        ----------
        data : mapping
            Has "schema", with "entities" and optionally "relationships", and "dependencies", each with
            "path", "cause", "effect" and optionally "direction_known".

        Returns
        -------
        RelationalModel

        Raises
        ------
        WorkbenchError
            If `data` is malformed or describes an invalid schema or model.

        Examples
        --------
        >>> schema = {"entities": [{"name": "Class", "attributes": ["Mood", "Noise"]}]}
        >>> dependency = {"path": ["Class"], "cause": "Mood", "effect": "Noise"}
        >>> school = wb.RelationalModel.from_dict({"schema": schema, "dependencies": [dependency]})
        >>> school.dependencies[0].cause
        'Mood'
        """
        try:
            schema, entries = data["schema"], list(data["dependencies"])
            dependencies = [
                Dependency(parse_name_list(entry["path"]), *parse_name_list([entry["cause"], entry["effect"]]))
                for entry in entries
            ]
            is_unoriented = [not entry.get("direction_known", True) for entry in entries]
        except (KeyError, TypeError) as error:
            raise FileFormatError(
                "A relational model needs a “schema” and a list of “dependencies”, each with a “path” (a list of "
                "names), a “cause” and an “effect”. Correct the description.",
                code="malformed_model",
            ) from error
        unoriented_pairs = frozenset(dependency.pair for dependency in compress(dependencies, is_unoriented))
        return cls(Schema.from_dict(schema), tuple(dependencies), unoriented_pairs)

    def to_dict(self) -> dict[str, Any]:
        """Return the model as a JSON-serializable dictionary.

        Returns
        -------
        dict
            The layout that `from_dict` reads.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> wb.RelationalModel.from_dict(COMPANY.to_dict()) == COMPANY
        True
        """
        dependencies = [
            {"path": list(dependency.path), "cause": dependency.cause, "effect": dependency.effect}
            | ({"direction_known": False} if dependency.pair in self.unsettled else {})
            for dependency in self.dependencies
        ]
        return {"schema": self.schema.to_dict(), "dependencies": dependencies}

    @cached_property
    def directed_edges(self) -> frozenset[DirectedEdge]:
        """The (cause, effect) attribute pairs of all dependencies."""
        return frozenset(dependency.directed_edge for dependency in self.dependencies)

    def class_graph(self) -> nx.DiGraph:
        """Build the class dependency graph.

        Returns
        -------
        networkx.DiGraph
            Nodes are attributes. Each edge has the `paths` of its dependencies, and `direction_known`.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> COMPANY.class_graph().edges["Revenue", "Budget"]["paths"]
        [('Business unit',)]
        """
        graph = nx.DiGraph()
        graph.add_nodes_from(sorted(self.schema.class_by_attribute))
        for edge in sorted(self.directed_edges):
            graph.add_edge(*edge, paths=[], direction_known=make_pair(*edge) not in self.unsettled)
        for dependency in self.dependencies:
            graph.edges[dependency.directed_edge]["paths"].append(dependency.path)
        return graph

    @cached_property
    def triples(self) -> dict[TripleSignature, UnshieldedTriple]:
        """The canonical unshielded triples by signature (X, Y, Z), each with its `witness` skeleton."""
        return find_canonical_triples(self.schema, self.dependencies)

    @cached_property
    def colliders(self) -> list[Triple]:
        """The sorted signatures (X, Y, Z), with X ≤ Z, of the unshielded colliders X → Y ← Z."""
        return sorted((x, y, z) for x, y, z in self.triples if x <= z and {(x, y), (z, y)} <= self.directed_edges)

    @cached_property
    def non_colliders(self) -> list[Triple]:
        """The sorted signatures (X, Y, Z), with X ≤ Z, of the unshielded triples that are not colliders."""
        return sorted({(x, y, z) for x, y, z in self.triples if x <= z}.difference(self.colliders))

    @property
    def _constraints(self) -> list[OrientationConstraint]:
        colliders = [OrientationConstraint("collider", names) for names in self.colliders]
        return colliders + [OrientationConstraint("non-collider", names) for names in self.non_colliders]

    def pattern(self) -> RelationalPattern:
        """Return the pattern, in which only the edges of unshielded colliders are oriented.

        Returns
        -------
        RelationalPattern

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> COMPANY.pattern().oriented
        [0, 1, 2, 4]
        """
        constraints = tuple(self._constraints)
        return RelationalPattern(self.dependencies, orientation.get_stated_edges(constraints), constraints)

    def completed_pattern(self, known: Iterable[DirectedEdge] = ()) -> RelationalPattern:
        """Return the completed pattern, with every orientation that all equivalent models share.

        Parameters
        ----------
        known : iterable of (str, str), optional
            Background knowledge as (cause, effect) pairs. Only equivalent models with these edges count.

        Returns
        -------
        RelationalPattern

        Raises
        ------
        WorkbenchError
            If no dependency joins a pair in `known`, or no equivalent model has all of `known`.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> COMPANY.completed_pattern().oriented
        [0, 1, 2, 3, 4]
        """
        pairs = {dependency.pair for dependency in self.dependencies}
        known_constraints = [OrientationConstraint("known", (cause, effect)) for cause, effect in known]
        for constraint in known_constraints:
            if not constraint.pairs <= pairs:
                raise InvalidParameterError(
                    f"No dependency joins {format_names(constraint.names)}. Add one, or drop that knowledge.",
                    code="unknown_dependency",
                )
        constraints = (*known_constraints, *self._constraints)
        if conflict := orientation.find_constraint_conflict(constraints):
            edges = ", ".join(format_path(names) for kind, names in conflict if kind == "known")
            raise ConflictError(
                f"No equivalent model has {edges}. Drop that knowledge, or change the model.",
                code="inconsistent_knowledge",
            )
        oriented_edges = orientation.find_implied_edges(pairs, constraints)
        return RelationalPattern(orient_dependencies(self.dependencies, oriented_edges), oriented_edges, constraints)

    def equivalent_models(self) -> Iterator[RelationalModel]:
        """Iterate over the Markov equivalence class, starting with this model.

        Yields
        ------
        RelationalModel

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> len(list(COMPANY.equivalent_models()))
        1
        """
        reversible_edges = sorted(self.directed_edges - self.completed_pattern().arrows)
        for directed_edges in orientation.iter_consistent_orientations(reversible_edges, self._constraints):
            yield replace(self, dependencies=orient_dependencies(self.dependencies, directed_edges))

    def difference(self, other: RelationalModel) -> RelationalModelDifference:
        """Return the dependencies or colliders that only one of this model and `other` has.

        Colliders follow from the dependencies, so they are compared only if the dependencies agree.

        Parameters
        ----------
        other : RelationalModel
            A model with the same schema structure.

        Returns
        -------
        RelationalModelDifference
            Falsy if the models are equivalent.

        Raises
        ------
        WorkbenchError
            If the schemas differ.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> smaller = wb.RelationalModel(COMPANY.schema, COMPANY.dependencies[:4])
        >>> [dependency.cause for dependency in COMPANY.difference(smaller).dependencies[0]]
        ['Budget']
        """
        if not self.schema.has_same_structure(other.schema):
            raise InvalidParameterError(
                "The two models have different tables, attributes or cardinalities. Compare models of one schema.",
                code="schema_mismatch",
            )
        dependencies = _subtract_dependencies(self, other), _subtract_dependencies(other, self)
        if any(dependencies):
            return RelationalModelDifference(dependencies, ((), ()))
        first, second = set(self.colliders), set(other.colliders)
        return RelationalModelDifference(dependencies, (tuple(sorted(first - second)), tuple(sorted(second - first))))

    def is_equivalent(self, other: RelationalModel) -> bool:
        """Return whether this model and `other` are Markov equivalent.

        Parameters
        ----------
        other : RelationalModel
            A model with the same schema structure.

        Returns
        -------
        bool
            True if the undirected dependencies and the unshielded colliders agree.

        Raises
        ------
        WorkbenchError
            If the schemas differ.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> COMPANY.is_equivalent(wb.RelationalModel(COMPANY.schema))
        False
        """
        return not self.difference(other)


def orient_dependencies(dependencies: Sequence[Dependency], edges: frozenset[DirectedEdge]) -> tuple[Dependency, ...]:
    """Return `dependencies`, reversing each one whose reverse is in `edges`."""
    return tuple(entry.reverse if entry.reverse.directed_edge in edges else entry for entry in dependencies)


def _subtract_dependencies(model: RelationalModel, other: RelationalModel) -> tuple[Dependency, ...]:
    """Return the dependencies of `model` that `other` has in neither direction."""
    other_dependencies = {dependency.undirected for dependency in other.dependencies}
    return tuple(dependency for dependency in model.dependencies if dependency.undirected not in other_dependencies)

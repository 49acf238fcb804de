"""Resolution of discovered constraints and known edges into an oriented model and its conflicts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from workbench.graph.causal_graph import Pair
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_names, format_path
from workbench.relational import orientation
from workbench.relational.dependencies import Dependency, validate_acyclic_dependencies
from workbench.relational.model import RelationalModel, RelationalPattern, orient_dependencies
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.schema import Schema


@dataclass(frozen=True)
class OrientationResult:
    """A model oriented from constraints.

    Attributes
    ----------
    model : RelationalModel
        One consistent orientation, with the undetermined pairs in `model.unsettled`.
    pattern : RelationalPattern
        The determined orientations.
    conflicts : tuple of tuple of OrientationConstraint
        Unsatisfiable sets of constraints. The discovered constraints among them are not used, and while
        there is a conflict no further orientation is inferred.
    overridden : tuple of OrientationConstraint
        Discovered constraints that the known edges contradict.
    """

    model: RelationalModel
    pattern: RelationalPattern
    conflicts: tuple[tuple[OrientationConstraint, ...], ...] = ()
    overridden: tuple[OrientationConstraint, ...] = ()

    @cached_property
    def conflicting_pairs(self) -> set[Pair]:
        return {pair for conflict in self.conflicts for constraint in conflict for pair in constraint.pairs}


def resolve_orientations(
    schema: Schema,
    dependencies: Sequence[Dependency],
    discovered: Iterable[OrientationConstraint],
    known_edges: Iterable[DirectedEdge] = (),
) -> OrientationResult:
    """Orient `dependencies` by the `discovered` constraints and the `known_edges`, which take precedence."""
    known = [OrientationConstraint("known", edge) for edge in sorted(known_edges)]
    validate_acyclic_dependencies(orientation.get_stated_edges(known))
    is_consistent = {constraint: orientation.is_extensible([*known, constraint]) for constraint in sorted(discovered)}
    consistent = [constraint for constraint in is_consistent if is_consistent[constraint]]
    retained, conflicts = orientation.remove_conflicts(known, consistent)
    constraints = (*known, *retained)
    edge_by_pair = {dependency.pair: dependency.directed_edge for dependency in dependencies}
    implied = orientation.find_implied_edges(edge_by_pair, constraints)
    oriented_edges = orientation.get_stated_edges(constraints) if conflicts else implied
    unoriented_edges = [edge for edge in edge_by_pair.values() if implied.isdisjoint([edge, edge[::-1]])]
    extension = next(orientation.iter_consistent_orientations(unoriented_edges, constraints))
    directed = orient_dependencies(dependencies, implied | extension)
    unoriented_pairs = frozenset(entry.pair for entry in directed if entry.directed_edge not in oriented_edges)
    return OrientationResult(
        RelationalModel(schema, directed, unoriented_pairs),
        RelationalPattern(directed, oriented_edges, constraints),
        tuple(map(tuple, conflicts)),
        tuple(constraint for constraint in is_consistent if not is_consistent[constraint]),
    )


def describe_constraint_conflict(conflict: Collection[OrientationConstraint]) -> str:
    names = sorted({name for constraint in conflict for name in constraint.names})
    stated = [format_path(constraint.names) for constraint in conflict if constraint.kind == "known"]
    prefix = f"If {' and '.join(stated)}, as was stated, the" if stated else "The"
    return (
        f"{prefix} data give conflicting directions among {format_names(names)}. "
        "None of those findings is used, and no further directions are inferred until you say which way these point."
    )

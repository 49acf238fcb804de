"""The reviewed relational model: the latest discovery result with the decision log applied. Verdicts take precedence.

The nodes of a verdict on a dependency are its two attributes, each with its path to the other. So both directions
are the same subject, and a different path is a different subject.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from workbench.errors import WorkbenchError
from workbench.graph.knowledge import DirectedEdge
from workbench.relational.dependencies import Dependency, RelationalVariable, validate_dependency
from workbench.relational.resolution import OrientationResult, resolve_orientations
from workbench.relational.rpcd import RpcdResult
from workbench.relational.schema import Schema
from workbench.relational.triples import find_canonical_triples
from workbench.review.decision_log import LogEntry, Verdict, find_disputes, get_effective_verdicts
from workbench.review.reviewed_graph import OrientationSource
from workbench.review.statuses import ReviewStatus, Statement, get_review_status

type DependencyVerdict = Verdict[RelationalVariable]

DEPENDENCY_STATEMENTS = (Statement.CAUSES, Statement.LINKED, Statement.NO_LINK, Statement.UNSURE)


@dataclass(frozen=True)
class ReviewedDependency:
    dependency: Dependency
    status: ReviewStatus
    oriented_by: OrientationSource | None
    reason: str
    is_disputed: bool
    is_overridden: bool  # the data oriented it the other way, and verdicts on other dependencies reversed it
    has_conflict: bool


@dataclass(frozen=True)
class ReviewedModel:
    orientation: OrientationResult
    dependencies: tuple[ReviewedDependency, ...]  # including rejected ones
    inactive_verdict_count: int  # verdicts on attributes or paths that the schema no longer has


def make_dependency_verdict(
    dependency: Dependency, statement: Statement = Statement.CAUSES, reason: str = ""
) -> DependencyVerdict:
    source, target = (RelationalVariable(item.path, item.effect) for item in (dependency.reverse, dependency))
    return Verdict(source, target, statement, reason)


def get_verdict_dependency(verdict: DependencyVerdict) -> Dependency:
    return Dependency(verdict.target.path, verdict.source.attribute, verdict.target.attribute)


def list_linked_reversals(
    verdict: DependencyVerdict, reviewed_dependencies: Iterable[ReviewedDependency]
) -> list[DependencyVerdict]:
    """Return `verdict`, plus verdicts that reverse the reviewer-oriented dependencies that oppose it.

    All dependencies between two attributes must have the same direction.
    """
    if not verdict.is_directed:
        return [verdict]
    dependency = get_verdict_dependency(verdict)
    reversals = (item.dependency.reverse for item in reviewed_dependencies if item.oriented_by == "reviewer")
    affected = (item for item in reversals if item.directed_edge == dependency.directed_edge and item != dependency)
    return [verdict, *(make_dependency_verdict(item, reason=verdict.reason) for item in affected)]


def get_dependency_verdicts(
    schema: Schema, log: Sequence[LogEntry[RelationalVariable]]
) -> dict[Dependency, DependencyVerdict]:
    """Return the effective verdicts in `log` that are valid in `schema`, by undirected dependency."""
    return {
        dependency.undirected: verdict
        for verdict in get_effective_verdicts(log).values()
        if _is_valid_dependency(schema, dependency := get_verdict_dependency(verdict))
    }


def get_oriented_attribute_edges(verdicts: Collection[DependencyVerdict]) -> set[DirectedEdge]:
    return {get_verdict_dependency(verdict).directed_edge for verdict in verdicts if verdict.is_directed}


def review_dependencies(
    schema: Schema,
    findings: RpcdResult,
    ever_learned: Collection[Dependency],
    log: Sequence[LogEntry[RelationalVariable]],
) -> ReviewedModel:
    """Apply the verdicts in `log` to `findings`, and orient the result.

    `ever_learned` holds the dependencies that any run found without a constraint. Accepting one of them gives the
    status "confirmed"; accepting any other gives "added".
    """
    verdicts = get_dependency_verdicts(schema, log)
    rejected = {dependency for dependency, verdict in verdicts.items() if verdict.statement is Statement.NO_LINK}
    present = sorted({*findings.dependencies, *verdicts} - rejected)
    data_orientation = resolve_orientations(schema, findings.dependencies, findings.constraints)
    # A "linked" verdict discards the data's orientation facts on that pair, unless the data left it unoriented too.
    unoriented_pairs = data_orientation.model.unsettled - data_orientation.conflicting_pairs
    linked_pairs = {item.pair for item, verdict in verdicts.items() if verdict.statement is Statement.LINKED}
    contested_pairs = linked_pairs - unoriented_pairs
    triples = find_canonical_triples(schema, present) if findings.constraints else {}
    facts = [fact for fact in findings.constraints if fact.names in triples and contested_pairs.isdisjoint(fact.pairs)]
    orientation = resolve_orientations(schema, present, facts, get_oriented_attribute_edges(verdicts.values()))
    disputed, data_edges = find_disputes(log), data_orientation.pattern.arrows

    def review_dependency(dependency: Dependency) -> ReviewedDependency:
        verdict, edge = verdicts.get(dependency.undirected), dependency.directed_edge
        statement, reason = (verdict.statement, verdict.reason) if verdict else (Statement.UNREVIEWED, "")
        is_present = dependency.undirected not in rejected
        status = get_review_status(statement, dependency.undirected in ever_learned, is_present)
        source: OrientationSource | None = None
        if is_present and edge in orientation.pattern.arrows:
            source = "reviewer" if verdict and verdict.is_directed else "data" if edge in data_edges else "other edges"
        is_disputed = make_dependency_verdict(dependency).pair in disputed
        is_overridden = not verdict and bool(source) and dependency.reverse.directed_edge in data_edges
        has_conflict = is_present and not source and dependency.pair in orientation.conflicting_pairs
        return ReviewedDependency(dependency, status, source, reason, is_disputed, is_overridden, has_conflict)

    rejected_dependencies = [get_verdict_dependency(verdicts[dependency]) for dependency in sorted(rejected)]
    reviewed = tuple(map(review_dependency, (*orientation.model.dependencies, *rejected_dependencies)))
    return ReviewedModel(orientation, reviewed, len(get_effective_verdicts(log)) - len(verdicts))


def _is_valid_dependency(schema: Schema, dependency: Dependency) -> bool:
    try:
        validate_dependency(schema, dependency)
    except WorkbenchError:
        return False
    return True

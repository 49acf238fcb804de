"""Causal discovery across linked tables: runs RpCD and weights the discovered dependencies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from workbench.errors import InvalidParameterError
from workbench.messages import Notice, format_names, format_path, pluralize
from workbench.relational import rpcd
from workbench.relational.dependencies import Dependency, RelationalVariable, validate_dependency
from workbench.relational.linking import LinkedTables, link_tables
from workbench.relational.means import MIN_RESIDUAL_ROW_COUNT, MeanAggregationTest, RelationalAssociation
from workbench.relational.model import RelationalModel, RelationalPattern
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.resolution import OrientationResult, describe_constraint_conflict, resolve_orientations
from workbench.relational.schema import Schema
from workbench.relational.sentences import describe_dependency

EXPLORATORY_WARNING = (
    "Exploratory: these come from straight-line tests on averages, and assume that no common cause is missing "
    "from the tables."
)


@dataclass(frozen=True, eq=False)
class LinkedDiscoveryResult:
    """The result of `discover_linked`.

    Attributes
    ----------
    model : RelationalModel
        The discovered model. `model.unsettled` holds the attribute pairs whose direction is undetermined.
    pattern : RelationalPattern
        The dependencies and the directions that the data determine.
    conflicts : tuple of tuple of OrientationConstraint
        Sets of constraints that cannot all hold. The discovered constraints among them are not used.
    edges : pandas.DataFrame
        One row per dependency by descending weight, with the columns cause, effect, path, weight,
        direction_known and sentence.
    notices : tuple of Notice
        Diagnostics from linking the tables and from the search.
    """

    model: RelationalModel
    pattern: RelationalPattern
    conflicts: tuple[tuple[OrientationConstraint, ...], ...]
    edges: pd.DataFrame
    notices: tuple[Notice, ...]


def discover_with(
    schema: Schema, test: rpcd.RelationalIndependenceTest, hops: int = 4, most_given: int | None = None
) -> OrientationResult:
    """Run RpCD with a custom conditional independence test.

    Parameters
    ----------
    schema : Schema
        The relational schema to search.
    test : callable
        `test(attribute, variable, given)` returns True for independence, False for dependence and None
        if the hypothesis is not testable. `rpcd.oracle(model)` returns such a test.
    hops : int, default 4
        Maximum number of hops in the path of a dependency, from 0 to 12.
    most_given : int, optional
        Maximum size of a conditioning set. Unlimited by default.

    Returns
    -------
    OrientationResult
        The discovered `model`, its `pattern` and any `conflicts`.

    Raises
    ------
    WorkbenchError
        If `hops` is out of range or gives more than 20,000 paths.

    Examples
    --------
    >>> from workbench.relational.discovery import discover_with
    >>> from workbench.relational.examples import COMPANY
    >>> from workbench.relational.rpcd import oracle
    >>> discover_with(COMPANY.schema, oracle(COMPANY)).model.is_equivalent(COMPANY)
    True
    """
    result = rpcd.run_rpcd(schema, test, hops, most_given)
    return resolve_orientations(schema, result.dependencies, result.constraints)


def search_dependencies(
    test: MeanAggregationTest,
    hops: int = 4,
    level: float = 0.01,
    most_given: int = 3,
    required: Collection[Dependency] = (),
    forbidden: Collection[Dependency] = (),
) -> tuple[rpcd.RpcdResult, tuple[Notice, ...]]:
    """Run RpCD with `test` at significance `level`, and return its result and diagnostics.

    See `discover_linked` for the other parameters.
    """
    if not 0 < level < 1 or most_given < 0:
        raise InvalidParameterError(
            f"level must lie between 0 and 1 and most_given cannot be negative; got {level=} and {most_given=}.",
            code="out_of_range",
        )
    schema = test.linked.schema
    for dependency in (*required, *forbidden):
        validate_dependency(schema, dependency)

    def is_independent(attribute: str, other: RelationalVariable, given: frozenset[RelationalVariable]) -> bool | None:
        association = test.measure_association(attribute, other, given)
        return association.p_value > level if association else None

    result = rpcd.run_rpcd(schema, is_independent, hops, most_given, required, forbidden)
    notices = []
    if untestable := result.untestable:
        links = pluralize(len(untestable), "possible link")
        example = describe_dependency(schema, untestable[0], is_oriented=False)
        text = f"Not testable with these rows, and so left out: {links}, such as whether {example}."
        notices.append(Notice(text, code="untestable_dependencies"))
    classes = [name for name, attributes in schema.attributes.items() if attributes]
    min_row_count = MIN_RESIDUAL_ROW_COUNT + 3 + most_given
    if small := [name for name in classes if test.linked.skeleton.count_items(name) < min_row_count]:
        text = f"Too few rows in {format_names(small)} for every test, so some dependencies there may be indirect."
        notices.append(Notice(text, code="too_few_rows"))
    if paths := sorted(test.skipped_paths, key=lambda path: (len(path), path)):
        text = f"Too densely linked to follow: {pluralize(len(paths), 'path')}, such as {format_path(paths[0])}."
        notices.append(Notice(text, code="paths_too_dense"))
    return result, tuple(notices)


def measure_dependency_strength(
    test: MeanAggregationTest, model: RelationalModel, dependency: Dependency
) -> RelationalAssociation | None:
    """Return the association along `dependency` given the effect's other causes in `model`.

    Return None if `test` cannot test it.
    """
    others = (other for other in model.dependencies if other.effect == dependency.effect and other != dependency)
    other_causes = frozenset(other.cause_variable for other in others)
    return test.measure_association(dependency.effect, dependency.cause_variable, other_causes)


def discover_linked(
    tables: LinkedTables | Mapping[str, pd.DataFrame],
    *,
    hops: int = 4,
    level: float = 0.01,
    most_given: int = 3,
    required: Collection[Dependency] = (),
    forbidden: Collection[Dependency] = (),
) -> LinkedDiscoveryResult:
    """Discover a relational causal model from linked tables with RpCD (Lee and Honavar, 2016).

    Each relational variable is aggregated by its mean over the terminal set, and independence is tested
    by partial correlation. The result is exploratory: it assumes linear relations and no latent
    confounders.

    Parameters
    ----------
    tables : LinkedTables or mapping of str to pandas.DataFrame
        The result of `link_tables`, or DataFrames by table name, whose keys are then inferred.
    hops : int, default 4
        Maximum number of hops in the path of a dependency, from 0 to 12.
    level : float, default 0.01
        Significance level of each independence test, strictly between 0 and 1.
    most_given : int, default 3
        Maximum size of a conditioning set.
    required : collection of Dependency, optional
        Dependencies to keep without testing, in the given direction.
    forbidden : collection of Dependency, optional
        Dependencies to exclude in both directions.

    Returns
    -------
    LinkedDiscoveryResult
        The `model`, `pattern`, `conflicts`, `edges` and `notices`.

    Raises
    ------
    WorkbenchError
        If the tables cannot be linked, an option is out of range, a dependency is invalid in the schema,
        or `required` contains a cycle.

    Examples
    --------
    >>> from workbench.relational.examples import company_tables
    >>> result = wb.discover_linked(company_tables(300), hops=2)
    >>> list(result.edges.columns)
    ['cause', 'effect', 'path', 'weight', 'direction_known', 'sentence']
    """
    linked = tables if isinstance(tables, LinkedTables) else link_tables(tables)
    test = MeanAggregationTest(linked)
    search, search_notices = search_dependencies(test, hops, level, most_given, required, forbidden)
    required_edges = {dependency.directed_edge for dependency in required}
    oriented = resolve_orientations(linked.schema, search.dependencies, search.constraints, required_edges)
    weights = {}
    for dependency in oriented.model.dependencies:
        association = measure_dependency_strength(test, oriented.model, dependency)
        weights[dependency] = association.weight if association else None
    ranked = tuple(sorted(weights, key=lambda dependency: (-(weights[dependency] or 0), dependency)))
    rows = []
    for dependency in ranked:
        is_oriented = dependency.directed_edge in oriented.pattern.arrows
        sentence = describe_dependency(linked.schema, dependency, is_oriented)
        rows.append((dependency.cause, dependency.effect, dependency.path, weights[dependency], is_oriented, sentence))
    edges = pd.DataFrame(rows, columns=["cause", "effect", "path", "weight", "direction_known", "sentence"])
    notices = [Notice(EXPLORATORY_WARNING, code="exploratory_method"), *linked.notices, *search_notices]
    for conflict in oriented.conflicts:
        notices.append(Notice(describe_constraint_conflict(conflict), code="conflicting_orientations"))
    if oriented.overridden:
        names = sorted({name for constraint in oriented.overridden for name in constraint.names})
        text = f"The data speak against a required direction among {format_names(names)}."
        notices.append(Notice(text, code="required_direction_contradicted"))
    model, pattern = replace(oriented.model, dependencies=ranked), replace(oriented.pattern, dependencies=ranked)
    return LinkedDiscoveryResult(model, pattern, oriented.conflicts, edges, tuple(notices))

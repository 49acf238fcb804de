"""RpCD (Lee and Honavar, 2016): constraint-based search for dependencies and orientation constraints."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, count

import networkx as nx

from workbench.progress import report_progress
from workbench.relational.dependencies import (
    Dependency,
    RelationalVariable,
    get_adjacent_variables,
    list_candidate_dependencies,
)
from workbench.relational.model import RelationalModel
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.schema import Schema
from workbench.relational.triples import UnshieldedTriple, find_canonical_triples

# Called with (attribute, variable, conditioning set). Returns whether they are independent, or None if not testable.
RelationalIndependenceTest = Callable[[str, RelationalVariable, frozenset[RelationalVariable]], bool | None]


@dataclass(frozen=True)
class RpcdResult:
    """The output of RpCD. `dependencies` are undirected, and `constraints` may contradict each other."""

    dependencies: tuple[Dependency, ...] = ()
    constraints: tuple[OrientationConstraint, ...] = ()
    untestable: tuple[Dependency, ...] = ()  # excluded because no test was possible


def oracle(model: RelationalModel) -> RelationalIndependenceTest:
    """Return an independence oracle for a known model.

    Parameters
    ----------
    model : RelationalModel
        The true model.

    Returns
    -------
    callable
        A test for `discover_with`. It affirms only the independences that RpCD needs: those of an
        attribute and a non-descendant, given exactly the attribute's parents.

    Examples
    --------
    >>> from workbench.relational.discovery import discover_with
    >>> from workbench.relational.examples import COMPANY
    >>> from workbench.relational.rpcd import oracle
    >>> discover_with(COMPANY.schema, oracle(COMPANY)).conflicts
    ()
    """
    graph = model.class_graph()
    descendants = {attribute: nx.descendants(graph, attribute) for attribute in graph}
    parents = {name: {entry.cause_variable for entry in model.dependencies if entry.effect == name} for name in graph}
    return lambda attribute, other, given: (
        given == parents[attribute] and other not in given and other.attribute not in descendants[attribute]
    )


def run_rpcd(
    schema: Schema,
    test: RelationalIndependenceTest,
    hops: int,
    most_given: int | None = None,
    required: Collection[Dependency] = (),
    forbidden: Collection[Dependency] = (),
) -> RpcdResult:
    """Find the dependencies within `hops` by `test`, then classify their unshielded triples.

    `most_given` limits the size of a conditioning set. `required` dependencies are kept without a test,
    and `forbidden` ones are excluded.
    """
    retained = {dependency.undirected for dependency in required}
    untested = retained | {dependency.undirected for dependency in forbidden}
    candidates = [dependency for dependency in list_candidate_dependencies(schema, hops) if dependency not in untested]
    remaining, untestable = _prune_dependencies(candidates, retained, test, most_given)
    dependencies = sorted([*remaining, *retained])
    adjacent, triples = get_adjacent_variables(dependencies), find_canonical_triples(schema, dependencies)
    constraints = set()

    def run_test(index: int, name: str, other: RelationalVariable, given: frozenset[RelationalVariable]) -> bool | None:
        report_progress(0.8 + 0.2 * index / len(triples), "Working out directions")
        return test(name, other, given)

    for index, triple in enumerate(triples.values()):
        if constraint := _classify_triple(triple, adjacent[triple.signature[0]], partial(run_test, index), most_given):
            constraints.add(constraint)
    return RpcdResult(tuple(dependencies), tuple(sorted(constraints)), tuple(untestable))


def _prune_dependencies(
    remaining: list[Dependency], required: set[Dependency], test: RelationalIndependenceTest, most_given: int | None
) -> tuple[list[Dependency], list[Dependency]]:
    """Return the dependencies in `remaining` that no conditioning set separates, and the untestable ones."""
    untestable: list[Dependency] = []
    for size in count() if most_given is None else range(most_given + 1):
        # Adjacency is fixed for each size, as in PC-stable, so that the order of the tests does not matter.
        adjacent = get_adjacent_variables([*remaining, *required])
        if size >= max(map(len, adjacent.values()), default=0):
            break
        next_remaining: list[Dependency] = []
        step = f"Testing {len(remaining):,} dependencies"
        for index, dependency in enumerate(remaining):
            is_testable = size > 0
            for oriented, conditioning_set in _iter_conditioning_sets(dependency, adjacent, size):
                report_progress(0.8 * (1 - 0.6 ** (size + index / len(remaining))), step)
                if is_independent := test(oriented.effect, oriented.cause_variable, conditioning_set):
                    break
                is_testable |= is_independent is not None
            else:
                (next_remaining if is_testable else untestable).append(dependency)
        remaining = next_remaining
    return remaining, untestable


def _iter_conditioning_sets(
    dependency: Dependency, adjacent: dict[str, list[RelationalVariable]], size: int
) -> Iterator[tuple[Dependency, frozenset[RelationalVariable]]]:
    """Yield each direction of `dependency` with each set of `size` other variables adjacent to its effect."""
    for oriented in (dependency, dependency.reverse):
        others = [variable for variable in adjacent[oriented.effect] if variable != oriented.cause_variable]
        yield from ((oriented, frozenset(conditioning_set)) for conditioning_set in combinations(others, size))


def _classify_triple(
    triple: UnshieldedTriple,
    adjacent: Sequence[RelationalVariable],
    test: RelationalIndependenceTest,
    most_given: int | None,
) -> OrientationConstraint | None:
    """Classify `triple` as a collider or a non-collider, or return None if it is ambiguous.

    A weak dependence can test as independence, so the first separating set is not enough. All separating
    sets must agree on whether they contain the middle variable, and for one of them, adding or removing it
    must restore the dependence. An oracle always meets both conditions.
    """
    x, y, z = triple.signature
    has_middle, is_confirmed = None, False
    for size in range(1 + (len(adjacent) if most_given is None else most_given)):
        for conditioning_set in map(frozenset, combinations(adjacent, size)):
            if test(x, triple.endpoint, conditioning_set):
                had_middle, has_middle = has_middle, bool(conditioning_set & triple.middle)
                if had_middle not in (None, has_middle):
                    return None
                toggled = conditioning_set - triple.middle if has_middle else conditioning_set | triple.middle
                is_confirmed = is_confirmed or test(x, triple.endpoint, toggled) is False
    if not is_confirmed:
        return None
    return OrientationConstraint("non-collider" if has_middle else "collider", (min(x, z), y, max(x, z)))

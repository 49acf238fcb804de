"""The order-independent PC algorithm (PC-stable; Colombo and Maathuis 2014), with conservative colliders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, filterfalse, islice

import networkx as nx
import numpy as np

from workbench.discovery.independence_tests import IndependenceTest, create_independence_test
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.task import DiscoveryTask, LearnerOutput, build_adjacency_matrix, extract_directed_edges
from workbench.graph.causal_graph import CausalGraph, Triple, make_pair, make_triple
from workbench.graph.equivalence import apply_meek_rules, extend_to_dag, make_extendable
from workbench.kernels.columns import EncodedColumns
from workbench.messages import Notice, pluralize
from workbench.stats.independence import IndependenceResults

IndexPair = tuple[int, int]
ConditionalTest = tuple[int, ...]  # column indices: the conditioning set, then the tested pair
_COST_PER_BATCH = 30_000_000  # cancellation is checked between batches
_MAX_CONDITIONING_SETS = 40  # per endpoint and set size, when orienting colliders


@dataclass(frozen=True)
class _BatchedTester:
    test: IndependenceTest
    monitor: ProgressMonitor

    def __call__(self, tests: Sequence[ConditionalTest] | np.ndarray, progress_fraction: float) -> IndependenceResults:
        """Run `tests`, which must have equal lengths, reporting progress between batches."""
        batch_size = max(_COST_PER_BATCH // self.test.cost, 1)
        test_array, results = np.asarray(tests, np.int64), [np.empty((4, 0))]
        for start in range(0, len(test_array), batch_size):
            self.monitor.report(progress_fraction, "Testing which links hold up")
            results.append(np.array(self.test.run_tests(test_array[start : start + batch_size])))
        return IndependenceResults(*np.concatenate(results, axis=1))


def fit_pc(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> LearnerOutput:
    """Run PC. If time series pruning drops edges, run it again without them, so that no orientation rests on them."""
    tester = _BatchedTester(create_independence_test(task, columns), monitor)
    output = _run_pc(task, tester)
    dag = build_adjacency_matrix(sorted(output.dag), task.names)
    if ((pruned := task.prune_time_series_edges(dag)) == dag).all():
        return output
    constraints = task.constraints._replace(allowed=task.constraints.allowed & (pruned | pruned.T))
    return replace(_run_pc(replace(task, constraints=constraints), tester), notices=output.notices)


def _run_pc(task: DiscoveryTask, tester: _BatchedTester) -> LearnerOutput:
    adjacent, strength, separating_set_sizes, untestable_pairs = _learn_skeleton(task, tester)
    colliders, ambiguous_triples = _classify_unshielded_triples(task, adjacent, strength, separating_set_sizes, tester)
    pdag = _orient_edges(task, adjacent, colliders, ambiguous_triples)
    notices = []
    if untestable_pairs:
        text = f"{pluralize(len(untestable_pairs), 'pair')} of columns could not be tested, for lack of rows in which "
        names = sorted({task.names[column] for pair in untestable_pairs for column in pair})
        notices.append(Notice(text + "both vary. They are left unlinked.", tuple(names), code="untestable_pairs"))
    return LearnerOutput(pdag, extend_to_dag(pdag), notices=tuple(notices))


def _learn_skeleton(
    task: DiscoveryTask, tester: _BatchedTester
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[list[int]]]:
    """Return the skeleton, marginal association strengths, separating set sizes and untestable pairs."""
    alpha, max_depth = task.settings["alpha"], task.settings["depth"]
    allowed, forced = task.constraints
    is_forced = forced | forced.T
    first, second = np.triu_indices(len(allowed), 1)
    statistic, df, _, p_value = tester(np.column_stack([first, second]), 0.0)
    strength, adjacent = np.zeros(allowed.shape), np.zeros(allowed.shape, bool)
    strength[first, second] = strength[second, first] = np.round(statistic - df, 6)
    adjacent[first, second] = adjacent[second, first] = p_value <= alpha
    is_allowed = allowed | allowed.T
    untestable_pairs = np.column_stack([first, second])[np.isnan(p_value) & (is_allowed & ~is_forced)[first, second]]
    separating_set_sizes = np.where(adjacent, max_depth, 0)
    adjacent = adjacent & is_allowed | is_forced
    for set_size in range(1, max_depth + 1):
        # Neighbors are fixed for each set size, so the result does not depend on the order of the pairs.
        neighbors = _rank_neighbors(adjacent & allowed, strength)
        pairs = np.argwhere(np.triu(adjacent & ~is_forced)).tolist()
        pending = {(a, b): _generate_tests(a, b, neighbors, set_size) for a, b in pairs}
        pair_count, batch_size = len(pending), 1
        while pending:
            tests = [test for remaining in pending.values() for test in islice(remaining, batch_size)]
            progress_fraction = (set_size - len(pending) / pair_count) / (max_depth + 1)
            pending = {pair: pending[pair] for pair in dict.fromkeys((test[-2], test[-1]) for test in tests)}
            for index in np.flatnonzero(tester(tests, progress_fraction).p_value > alpha).tolist():
                a, b = tests[index][-2:]
                adjacent[a, b] = adjacent[b, a] = False
                separating_set_sizes[a, b] = set_size
                pending.pop((a, b), None)
            batch_size = min(3 * batch_size, max(100_000 // max(len(pending), 1), 1))
    return adjacent, strength, separating_set_sizes, untestable_pairs.tolist()


def _rank_neighbors(is_possible_parent: np.ndarray, strength: np.ndarray) -> list[list[int]]:
    """Return each column's possible parents by descending `strength`, the likeliest separators first."""
    order = np.argsort(-strength, axis=1, kind="stable")
    return [ranking[is_possible_parent[ranking, column]].tolist() for column, ranking in enumerate(order)]


def _generate_tests(
    a: int, b: int, neighbors: list[list[int]], set_size: int, max_set_count: int | None = None
) -> Iterator[ConditionalTest]:
    """Return one test of `a` and `b` for each subset of `set_size` neighbors of either endpoint.

    `max_set_count` limits the number of subsets per endpoint.
    """
    smaller, larger = sorted(([n for n in neighbors[endpoint] if n != a and n != b] for endpoint in (a, b)), key=len)
    first_sets, second_sets = (islice(combinations(nodes, set_size), max_set_count) for nodes in (smaller, larger))
    return ((*given, a, b) for given in chain(first_sets, filterfalse(set(smaller).issuperset, second_sets)))


def _classify_unshielded_triples(
    task: DiscoveryTask,
    adjacent: np.ndarray,
    strength: np.ndarray,
    separating_set_sizes: np.ndarray,
    tester: _BatchedTester,
) -> tuple[set[Triple], set[Triple]]:
    """Return the colliders and the ambiguous triples among the unshielded triples a – m – b.

    A triple is a collider if no separating set of a and b contains m, and ambiguous if none was found.
    """
    alpha, max_depth = task.settings["alpha"], task.settings["depth"]
    names, neighbors = task.names, _rank_neighbors(adjacent, strength)
    is_lagged = [task.time_axis.get_lag(name) > 0 for name in names]
    common_neighbors: dict[IndexPair, list[int]] = {}
    for middle, middle_neighbors in enumerate(neighbors):
        for a, b in combinations(sorted(middle_neighbors), 2):
            if not (adjacent[a, b] or is_lagged[middle] or (is_lagged[a] and is_lagged[b])):  # oriented by time
                common_neighbors.setdefault((a, b), []).append(middle)
    separator_unions: dict[ConditionalTest, set[int]] = {}  # the union of each pair's separating sets
    for set_size in range(max_depth + 1):
        pairs = (pair for pair in common_neighbors if set_size <= separating_set_sizes[pair] + 1)
        tests = [test for a, b in pairs for test in _generate_tests(a, b, neighbors, set_size, _MAX_CONDITIONING_SETS)]
        for index in np.flatnonzero(tester(tests, max_depth / (max_depth + 1)).p_value > alpha).tolist():
            separator_unions.setdefault(tests[index][-2:], set()).update(tests[index][:-2])
    colliders: set[Triple] = set()
    ambiguous_triples: set[Triple] = set()
    for (a, b), middle_nodes in common_neighbors.items():
        separators = separator_unions.get((a, b), ())
        triples = (make_triple(names[a], names[m], names[b]) for m in middle_nodes if m not in separators)
        (colliders if (a, b) in separator_unions else ambiguous_triples).update(triples)
    return colliders, ambiguous_triples


def _orient_edges(
    task: DiscoveryTask, adjacent: np.ndarray, colliders: set[Triple], ambiguous_triples: set[Triple]
) -> CausalGraph:
    """Orient the skeleton `adjacent` by background knowledge, `colliders` and Meek's rules.

    Conflicting colliders become ambiguous triples.
    """
    allowed = task.constraints.allowed
    knowledge_edges = _break_cycles(task, adjacent & allowed & ~allowed.T)
    undirected_edges = {make_pair(*edge) for edge in extract_directed_edges(adjacent & allowed & allowed.T, task.names)}
    proposed = nx.DiGraph(knowledge_edges)
    proposed.add_edges_from((endpoint, middle) for a, middle, b in colliders for endpoint in (a, b))
    component = {node: i for i, nodes in enumerate(nx.strongly_connected_components(proposed)) for node in nodes}
    directed_edges = set(knowledge_edges)
    for a, middle, b in colliders:
        edges = [(a, middle), (b, middle)]
        is_present = all(edge in knowledge_edges or make_pair(*edge) in undirected_edges for edge in edges)
        if is_present and component[middle] not in (component[a], component[b]):
            directed_edges.update(edges)
    skeleton = CausalGraph(tuple(sorted(task.names)), undirected_edges=frozenset(undirected_edges))
    graph = skeleton.orient_edges(directed_edges)
    remaining_triples = frozenset((colliders | ambiguous_triples) & graph.find_unshielded_triples())
    pdag = CausalGraph(graph.nodes, graph.directed_edges, graph.undirected_edges, remaining_triples)
    return apply_meek_rules(make_extendable(pdag))


def _break_cycles(task: DiscoveryTask, is_directed: np.ndarray) -> set[tuple[str, str]]:
    """Return the edges of `is_directed`, which knowledge restricts to one direction, as an acyclic set.

    Forbidden edges can imply a cycle. One edge of it that is not required is then dropped.
    """
    required = extract_directed_edges(task.constraints.required, task.names)
    graph = nx.DiGraph(sorted(extract_directed_edges(is_directed, task.names)))
    while not nx.is_directed_acyclic_graph(graph):
        graph.remove_edge(*min(set(nx.find_cycle(graph)) - required))
    return set(graph.edges)

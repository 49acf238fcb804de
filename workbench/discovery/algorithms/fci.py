"""FCI guided by a score: a DAG first, then a few targeted tests (GFCI, Ogarrio et al. 2016; FCIT, Ramsey et al. 2025).

A DAG cannot express a latent confounder, and makes up for it with extra edges, each of which lies in a triangle. So
only those edges are tested, and the DAG supplies a separating set for every other pair.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations, islice

import networkx as nx
import numpy as np

from workbench.discovery.algorithms.model_classes import run_default_search
from workbench.discovery.dag_search import fit_dag_search
from workbench.discovery.independence_tests import run_named_tests
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.registry import resolve_options
from workbench.discovery.task import DiscoveryTask, LearnerOutput
from workbench.graph.ancestral import orient_pag
from workbench.graph.causal_graph import CausalGraph, Pair, Triple, make_pair, make_triple
from workbench.graph.equivalence import extend_to_dag
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.kernels.columns import EncodedColumns
from workbench.stats.nonlinear_tests import run_nonlinear_tests
from workbench.stats.preparation import PreparedTable

type Test = tuple[str, ...]  # the conditioning set, then the pair
type Tester = Callable[[Sequence[Test]], np.ndarray]  # returns the p-values

_MAX_SET_COUNT = 1_000  # for one pair and size
_MAX_OMITTED_PARENTS = 2


def fit_fci(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> LearnerOutput:
    search_task = replace(task, settings=resolve_options("order", {"effort": task.settings["effort"]}))
    start = fit_dag_search(run_default_search, search_task, columns, rng, monitor.create_span(0, 0.7))
    table = PreparedTable.from_columns(task.names, columns)
    run_tests = task.within_clusters.run_tests if task.within_clusters else partial(run_nonlinear_tests, table)

    def run_monitored_tests(tests: Sequence[Test]) -> np.ndarray:
        monitor.report(0.7, "Looking for hidden common causes")
        return run_named_tests(run_tests, table.index_by_name, tests)

    pag = refine_to_pag(
        task.names, start.dag, run_monitored_tests, task.knowledge, task.settings["alpha"], task.settings["depth"]
    )
    return LearnerOutput(pag, extend_to_dag(pag, start.dag))


def find_confounded_pairs(table: PreparedTable, dag: Collection[DirectedEdge], knowledge: Knowledge) -> frozenset[Pair]:
    """Return the edges of a learned `dag` that FCI with its default options would make bidirected."""
    settings, tester = (
        resolve_options("fci", {}),
        partial(run_named_tests, partial(run_nonlinear_tests, table), table.index_by_name),
    )
    return refine_to_pag(table.names, dag, tester, knowledge, settings["alpha"], settings["depth"]).bidirected_edges


def refine_to_pag(
    names: Sequence[str],
    dag: Collection[DirectedEdge],
    run_tests: Tester,
    knowledge: Knowledge,
    alpha: float,
    depth: int,
) -> CausalGraph:
    """Return the PAG over `names`, starting from a `dag` that implies no false independence.

    Separating sets are sought among the parents in `dag`, and then exhaustively up to the size `depth`.
    """
    graph = nx.DiGraph()
    graph.add_nodes_from(sorted(names))
    graph.add_edges_from(sorted(dag))
    search = _SeparationSearch(graph, run_tests, alpha, depth)
    forced = {make_pair(*edge) for edge in (*knowledge.required, *knowledge.linked)}
    search.remove_edges([edge for edge in graph.edges if make_pair(*edge) not in forced])
    skeleton = CausalGraph(tuple(graph), undirected_edges=frozenset(make_pair(*edge) for edge in search.skeleton.edges))
    colliders = search.classify_triples(sorted(skeleton.find_unshielded_triples()))

    def is_collider(a: str, middle: str, b: str) -> bool | None:
        if (triple := make_triple(a, middle, b)) not in colliders:
            colliders.update(search.classify_triples([triple]))
        return colliders[triple]

    return orient_pag(names, skeleton.undirected_edges, is_collider, knowledge)


@dataclass(eq=False)
class _SeparationSearch:
    dag: nx.DiGraph
    run_tests: Tester
    alpha: float
    depth: int
    separators: dict[Pair, Test] = field(default_factory=dict)  # of the removed edges

    @cached_property
    def skeleton(self) -> nx.Graph:
        return nx.Graph(self.dag.edges)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {name: rank for rank, name in enumerate(nx.topological_sort(self.dag))}

    def _get_parent_test(self, a: str, b: str) -> Test:
        """Return the test of `a` and `b` given the other parents of the later one."""
        a, b = sorted((a, b), key=self._ranks.__getitem__)
        return *(name for name in self.dag.pred[b] if name != a), a, b

    def remove_edges(self, edges: Sequence[DirectedEdge]) -> None:
        """Remove from `skeleton` each of `edges` whose endpoints some set separates."""
        edges = [edge for edge in edges if nx.common_neighbors(self.skeleton, *edge)]
        # A test that is blind to an edge, as to an interaction, cannot show that it is absent.
        p_values = self.run_tests([self._get_parent_test(*edge) for edge in edges])
        edges = [edge for edge, p_value in zip(edges, p_values, strict=True) if p_value <= self.alpha]
        edges = self._separate_pairs(edges, self._list_parent_subsets)
        for size in range(self.depth + 1) if self.depth else ():
            edges = self._separate_pairs(edges, partial(self._list_possible_separators, size))
        self.skeleton.remove_edges_from(self.separators)

    def _separate_pairs(
        self, edges: Sequence[DirectedEdge], list_sets: Callable[[str, str], Iterable[Sequence[str]]]
    ) -> list[DirectedEdge]:
        """Record for each of `edges` the set that separates it with the highest p-value. Return those without one."""
        tests = [(*given, *edge) for edge in edges for given in islice(list_sets(*edge), _MAX_SET_COUNT)]
        p_values = self.run_tests(tests)
        passing = np.flatnonzero(p_values > self.alpha)
        for index in passing[np.argsort(p_values[passing], kind="stable")]:
            self.separators[make_pair(*tests[index][-2:])] = tests[index]
        return [edge for edge in edges if make_pair(*edge) not in self.separators]

    def _list_parent_subsets(self, a: str, b: str) -> Iterator[list[str]]:
        """Yield the other parents of `b` without a few, of which one is a neighbor of `a` and may be a collider.

        Each set is also yielded with the parents of `a`. Trying more would remove true edges by chance.
        """
        parents = [name for name in self.dag.pred[b] if name != a]
        extra = [name for name in self.dag.pred[a] if name not in parents]
        for size in range(1, _MAX_OMITTED_PARENTS + 1):
            for omitted in combinations(parents, size):
                if not self.skeleton[a].keys().isdisjoint(omitted):
                    remaining = [name for name in parents if name not in omitted]
                    yield from [remaining, remaining + extra] if extra else [remaining]

    def _list_possible_separators(self, size: int, a: str, b: str) -> Iterator[tuple[str, ...]]:
        """Return the subsets of Possible-D-Sep (Spirtes et al. 2000) with `size` members."""
        return combinations(
            [name for name in dict.fromkeys(self._walk_possible_colliders(a, b)) if name not in (a, b)], size
        )

    def _walk_possible_colliders(self, *starts: str) -> Iterator[str]:
        """Yield the nodes that a path from `starts` reaches on which every triple is a collider or a triangle."""
        queue = [(start, node) for start in starts for node in self.skeleton[start]]
        visited = set(queue)
        for previous, node in queue:
            yield node
            for other in self.skeleton[node]:
                is_collider = self.dag.has_edge(previous, node) and self.dag.has_edge(other, node)
                if (is_collider or self.skeleton.has_edge(previous, other)) and (node, other) not in visited:
                    visited.add((node, other))
                    queue.append((node, other))

    def classify_triples(self, triples: Sequence[Triple]) -> dict[Triple, bool | None]:
        """Return whether the set that separates each triple's endpoints omits its middle.

        The result is None unless the set does separate them, and no longer does once the middle node is toggled.
        """
        tests = [self.separators.get((a, b)) or self._get_parent_test(a, b) for a, _, b in triples]
        toggled = [
            (*sorted({*test[:-2]} ^ {triple[1]}), *test[-2:]) for triple, test in zip(triples, tests, strict=True)
        ]
        # A non-collider passes orientations on, so it needs stronger evidence.
        thresholds = [
            self.alpha ** (3 if triple[1] in test else 1) for triple, test in zip(triples, tests, strict=True)
        ]
        is_conclusive = (self.run_tests(tests) > self.alpha / 10) & (self.run_tests(toggled) <= thresholds)
        return {
            triple: triple[1] not in test if is_certain else None
            for triple, test, is_certain in zip(triples, tests, is_conclusive, strict=True)
        }

"""Checks of a learned DAG against the data: of its model as a whole, and of the evidence for each direction."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, compress

import networkx as nx
import numpy as np

from workbench.discovery.bootstrap import EdgeStability
from workbench.discovery.independence_tests import run_named_tests
from workbench.discovery.task import DiscoveryTask, LearnerOutput
from workbench.graph.causal_graph import CausalGraph, Triple, build_parent_map, find_unshielded_colliders, make_pair
from workbench.graph.equivalence import apply_meek_rules, extend_to_dag, make_extendable
from workbench.graph.knowledge import DirectedEdge
from workbench.kernels.columns import NOMINAL, NUMERIC
from workbench.kernels.scores import find_linear_columns
from workbench.stats.additive_noise import AdditiveNoiseTest, has_gaussian_marginals
from workbench.stats.independence import run_independence_tests
from workbench.stats.nonlinear_tests import get_nonlinear_pairs, run_nonlinear_tests
from workbench.stats.preparation import PreparedTable, take_rows

_MAX_TRIPLE_COUNT = 400  # for the check of the model
_CHECK_ALPHA = 0.001
_MAX_REJECTED_TRIPLE_FRACTION, _MAX_REJECTED_NOISE_FRACTION = 0.03, 0.1
_MIN_CHECKABLE_ROW_COUNT = 500  # with fewer, the checks would pass a wrong model of mixed columns
_INDEPENDENCE_ALPHA, _COLLIDER_ALPHA, _NON_COLLIDER_ALPHA = 0.02, 1e-3, 1e-6
_NOISE_ALPHA, _REVERSE_NOISE_ALPHA = 0.01, 1e-6
_MAX_COMMON_NEIGHBORS = 3
_MAX_CORRELATION = 0.85  # above this, conditioning on one column nearly fixes the other
_MIN_RESPONSE = 0.2  # about the correlation with being in the experiment
_MAX_SHIFTED_FRACTION = 0.2  # of the variables; an environment that shifts more says little about any one
_MIN_DIRECTION_SHARE = 0.5
_MAX_SCALE_FRACTION = 0.2  # of the variables; a linear model of a coarse scale is never exact

type Test = tuple[str, ...]  # the conditioning set, then the pair


@dataclass(frozen=True, eq=False)
class GraphChecker:
    """Runs the checks on `table`, which holds rows of `task` without missing values."""

    task: DiscoveryTask
    table: PreparedTable

    def get_index(self, name: str) -> int:
        return self.table.get_column_index(name)

    @cached_property
    def is_nonlinear(self) -> bool:
        return bool(get_nonlinear_pairs(self.table.columns)[self.task.constraints.can_have_parents].any())

    @cached_property
    def numeric_names(self) -> set[str]:
        names = np.array(self.table.names, object)[self.table.columns.kind == NUMERIC]
        return set(names) - self.task.environment_targets.keys()

    @cached_property
    def _is_exact_model(self) -> bool:
        """Whether the table is categorical, where CPTs assume nothing, or looks linear and Gaussian."""
        columns, variable_count = self.table.columns, len(self.table.names) - len(self.task.environment_targets)
        if not len(columns.covariance):
            return True
        return (
            len(self.numeric_names) == variable_count
            and not self.is_nonlinear
            and has_gaussian_marginals(self._noise_tests[0].columns)
        )

    @cached_property
    def _intervened_rows(self) -> dict[str, np.ndarray]:
        masks = self.task.find_intervened_rows(self.table.columns.codes)
        return {self.task.names[column]: mask for group, mask in masks.items() for column in group}

    @cached_property
    def _noise_tests(self) -> list[AdditiveNoiseTest]:
        """The test on the original values and, if some columns hold normal scores, the test on those."""
        columns, transformed = self.table.columns, self.numeric_names & self.task.original_levels.keys()
        values = columns.values.copy() if transformed else columns.values
        for name in transformed:
            row = columns.value_row[self.get_index(name)]
            values[row] = np.interp(values[row], *self.task.original_levels[name])
        return [AdditiveNoiseTest(columns._replace(values=values)), *[AdditiveNoiseTest(columns)] * bool(transformed)]

    def _test_noise(self, test: AdditiveNoiseTest, child: str, parents: Iterable[str]) -> float:
        indices = list(map(self.get_index, parents))
        return test.compute_p_value(self.get_index(child), indices, self._intervened_rows.get(child))

    def _run_tests(self, tests: Sequence[Test]) -> np.ndarray:
        """Return the p-value of each of `tests`, on the rows in which neither of its pair was set."""
        groups, p_values = defaultdict(list), np.full(len(tests), np.nan)
        for index, test in enumerate(tests):
            groups[frozenset(test[-2:]).intersection(self._intervened_rows)].append(index)
        for intervened, indices in groups.items():
            table = self.table
            if intervened:
                rows = np.flatnonzero(~np.any([self._intervened_rows[name] for name in intervened], axis=0))
                if not len(rows):
                    continue
                table = PreparedTable.from_columns(table.names, take_rows(table.columns, rows))
            selected = [tests[index] for index in indices]
            p_values[indices] = run_named_tests(partial(run_nonlinear_tests, table), table.index_by_name, selected)
        return p_values

    def _list_triple_tests(self, dag: frozenset[DirectedEdge], max_count: float = math.inf) -> dict[Triple, Test]:
        """Return, for up to `max_count` unshielded triples of `dag`, the test of the independence that each implies."""
        parents, neighbors = build_parent_map(self.task.names, dag), CausalGraph(self.task.names, dag).neighbors
        layers = nx.topological_generations(nx.DiGraph(dag)) if self.is_nonlinear else ()
        depths = {name: depth for depth, layer in enumerate(layers) for name in layer}
        triples = [
            (a, middle, b)
            for middle in sorted(neighbors)
            for a, b in combinations(sorted(neighbors[middle]), 2)
            if b not in neighbors[a]
        ]
        allowed, indices = self.task.constraints.allowed | self.task.constraints.allowed.T, self.table.index_by_name
        return {
            # A nonlinear test regresses the last column, which must not be an ancestor of the other.
            (a, middle, b): (
                *sorted({*parents[a], *parents[b]}),
                *((b, a) if depths and depths[a] > depths[b] else (a, b)),
            )
            for a, middle, b in triples[:: int(len(triples) / max_count) + 1]
            if allowed[indices[a], indices[b]]
        }

    def is_model_adequate(self, dag: frozenset[DirectedEdge]) -> bool:
        """Return whether the data agree with the independences and the additive noise that `dag` implies."""
        if not (self._is_exact_model or self._has_additive_noise(dag)):
            return False
        tests = list(self._list_triple_tests(dag, _MAX_TRIPLE_COUNT).values())
        return int((self._run_tests(tests) < _CHECK_ALPHA).sum()) <= 1 + _MAX_REJECTED_TRIPLE_FRACTION * len(tests)

    def _has_additive_noise(self, dag: frozenset[DirectedEdge]) -> bool:
        """Return whether the regressions of `dag` can be checked, and have noise that is independent of the parents."""
        columns, variable_count = self.table.columns, len(self.task.names) - len(self.task.environment_targets)
        scale_count = (find_linear_columns(columns) & (columns.kind != NUMERIC)).sum()
        is_small = 0 < len(self.numeric_names) < variable_count and columns.codes.shape[1] < _MIN_CHECKABLE_ROW_COUNT
        if is_small or scale_count > _MAX_SCALE_FRACTION * variable_count:
            return False
        families = [
            item for item in build_parent_map(self.task.names, dag).items() if item[1] and item[0] in self.numeric_names
        ]
        rejected = (
            all(self._test_noise(test, *family) < _CHECK_ALPHA for test in self._noise_tests) for family in families
        )
        return sum(rejected) <= _MAX_REJECTED_NOISE_FRACTION * len(families)

    def find_parity_colliders(self, dag: frozenset[DirectedEdge]) -> frozenset[Triple]:
        """Return the v-structures at a categorical column that depends on neither parent alone.

        Any of the three columns can then be written as the effect of the other two.
        """
        colliders = [triple for triple in find_unshielded_colliders(dag) if triple[1] not in self.numeric_names]
        edges = list({(parent, middle) for a, middle, b in colliders for parent in (a, b)})
        independent = {
            edge for edge, p_value in zip(edges, self._run_tests(edges), strict=True) if p_value > _CHECK_ALPHA
        }
        return frozenset((a, middle, b) for a, middle, b in colliders if {(a, middle), (b, middle)} <= independent)

    def find_unreliable_triples(self, dag: frozenset[DirectedEdge], stability: EdgeStability) -> frozenset[Triple]:
        """Return the unshielded triples of `dag` that lack direct evidence for being, or not being, a v-structure.

        The evidence is that the endpoints are independent as `dag` implies, and clearly dependent once the middle
        column is added to the conditioning set or removed from it.
        """
        tests, colliders = self._list_triple_tests(dag), find_unshielded_colliders(dag)
        toggled = [(*sorted({*test[:-2]} ^ {triple[1]}), *test[-2:]) for triple, test in tests.items()]
        max_count = max(_MAX_SHIFTED_FRACTION * (len(self.task.names) - len(self.task.environment_targets)), 2)
        diffuse = {name for name in self.task.environment_targets if sum(a == name for a, _ in dag) > max_count}
        reliable = set()
        for triple, implied, opposite in zip(
            tests, self._run_tests([*tests.values()]), self._run_tests(toggled), strict=True
        ):
            a, middle, b = triple
            edges = [(name, middle) if (name, middle) in dag else (middle, name) for name in (a, b)]
            if (
                diffuse.isdisjoint(triple)
                and implied > _INDEPENDENCE_ALPHA
                and opposite < (_COLLIDER_ALPHA if triple in colliders else _NON_COLLIDER_ALPHA)
                and all(stability.get_direction_share(*edge) >= _MIN_DIRECTION_SHARE for edge in edges)
                and all(self._get_correlation(*edge) < _MAX_CORRELATION for edge in edges)
            ):
                reliable.add(triple)
        skeleton = CausalGraph(self.task.names, undirected_edges=frozenset(make_pair(*edge) for edge in dag))
        return frozenset(skeleton.find_unshielded_triples() - reliable)

    def find_responses(self, dag: frozenset[DirectedEdge], targets: Mapping[str, frozenset[str]]) -> list[DirectedEdge]:
        """Return each adjacency (a, b) of `dag` where setting a moves b clearly more than setting b moves a.

        The comparison is with the environments that have no `targets`. The strongest response comes first.
        """
        codes, strengths = self.table.columns.codes, defaultdict[DirectedEdge, float](float)
        is_control = codes[[self.get_index(name) for name in targets if not targets[name]]].any(axis=0)
        for indicator, names in targets.items():
            edges = [
                (a, b) for edge in dag for a, b in (edge, edge[::-1]) if a in names and b not in {*names, *targets}
            ]
            if edges and is_control.any():
                rows = np.flatnonzero(is_control | (codes[self.get_index(indicator)] == 1))
                tests = np.array([[self.get_index(indicator), self.get_index(b)] for _, b in edges])
                results = run_independence_tests(take_rows(self.table.columns, rows), tests)
                for edge, statistic in compress(
                    zip(edges, results.statistic, strict=True), results.p_value < _NON_COLLIDER_ALPHA
                ):
                    strengths[edge] = max(strengths[edge], math.sqrt(statistic / len(rows)))
        edges = [edge for edge in strengths if strengths[edge] > max(_MIN_RESPONSE, 2 * strengths.get(edge[::-1], 0))]
        return sorted(edges, key=lambda edge: (-strengths[edge], edge))

    def _get_correlation(self, a: str, b: str) -> float:
        columns, indices = self.table.columns, [self.get_index(a), self.get_index(b)]
        if (columns.kind[indices] == NOMINAL).any() or not len(columns.covariance):
            return 0.0
        covariance = columns.covariance[np.ix_(columns.first_feature[indices], columns.first_feature[indices])]
        return abs(covariance[0, 1]) / np.sqrt(covariance.diagonal().prod())

    def orient_by_noise(self, output: LearnerOutput) -> LearnerOutput:
        """Orient each undirected edge between numbers whose noise is independent in one direction alone."""
        pdag = output.pdag
        # An ambiguous triple lacks an edge that the data need, which distorts the noise.
        distorted = {make_pair(name, middle) for a, middle, b in pdag.ambiguous_triples for name in (a, b)}
        pairs = sorted(filter(self.numeric_names.issuperset, pdag.undirected_edges - distorted))
        # Centering within clusters makes a discrete column look continuous, and so like the cause.
        if not pairs or self.task.within_clusters or self._is_exact_model:
            return output
        parents, evidence = build_parent_map(pdag.nodes, pdag.directed_edges), []
        for a, b in pairs:
            for test in self._noise_tests:
                forward, backward = (self._find_best_fit(test, pdag, parents, *edge) for edge in ((a, b), (b, a)))
                if max(forward, backward) > _NOISE_ALPHA:
                    break
            if max(forward, backward) > _NOISE_ALPHA and min(forward, backward) < _REVERSE_NOISE_ALPHA:
                evidence.append((min(forward, backward), (a, b) if forward > backward else (b, a)))
        for _, edge in sorted(evidence):
            if make_pair(*edge) in pdag.undirected_edges:
                # The noise is evidence for this edge alone. A triple may be unshielded only because paths cancel.
                onward = {
                    triple for triple in pdag.find_unshielded_triples() if triple[1] == edge[1] and edge[0] in triple
                }
                pdag = replace(pdag.orient_edges([edge]), ambiguous_triples=pdag.ambiguous_triples | onward)
                pdag = apply_meek_rules(make_extendable(pdag))
        if not evidence:
            return output
        pdag = replace(pdag, ambiguous_triples=pdag.ambiguous_triples & pdag.find_unshielded_triples())
        return replace(output, pdag=pdag, dag=extend_to_dag(pdag, output.dag))

    def _find_best_fit(
        self, test: AdditiveNoiseTest, pdag: CausalGraph, parents: Mapping[str, Sequence[str]], source: str, target: str
    ) -> float:
        """Return the highest p-value for independent noise over the parent sets of `target` that contain `source`."""
        common = pdag.neighbors[source] & pdag.neighbors[target]
        optional = sorted(name for name in common if make_pair(name, target) in pdag.undirected_edges)
        sizes = range(len(optional) + 1) if len(optional) <= _MAX_COMMON_NEIGHBORS else (0, 1, len(optional))
        subsets = (subset for size in sizes for subset in combinations(optional, size))
        p_values = [self._test_noise(test, target, (*parents[target], source, *subset)) for subset in subsets]
        return float(np.nan_to_num(p_values, nan=_NOISE_ALPHA).max())  # an untestable model is no evidence

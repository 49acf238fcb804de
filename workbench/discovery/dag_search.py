"""What learners that search over DAGs share: pruning for the sampling design, and the CPDAG of the result."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import combinations

import numpy as np

from workbench.discovery.clustered_data import find_independent_categorical_pairs, prune_by_within_cluster_test
from workbench.discovery.environments import find_changed_mechanisms
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.task import DiscoveryTask, EdgeConstraints, LearnerOutput, extract_directed_edges
from workbench.graph.causal_graph import CausalGraph, Triple, make_triple
from workbench.graph.equivalence import compute_cpdag, find_intervention_oriented_edges
from workbench.graph.knowledge import DirectedEdge
from workbench.kernels.columns import EncodedColumns
from workbench.kernels.dependence import encode_test
from workbench.stats.independence import run_independence_tests

_FORBIDDEN_PAIR_ALPHA = 0.01

# Returns an adjacency matrix, indexed [parent, child].
type DagSearch = Callable[[DiscoveryTask, EncodedColumns, np.random.Generator, ProgressMonitor], np.ndarray]


def fit_dag_search(
    search: DagSearch, task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> LearnerOutput:
    """Implement `Learner.fit`, with WITHIN_CLUSTERS and ENVIRONMENTS, for a `search` of independent rows."""
    if task.environment_targets:
        dag = search(task, columns, rng, monitor.create_span(0, 0.5))
        if not task.is_draft and (targets := find_changed_mechanisms(task, columns, dag)) != task.environment_targets:
            task = replace(task, environment_targets=targets)
            dag = search(task, columns, rng, monitor.create_span(0.5, 1))
        return build_learner_output(task, columns, dag)
    if not (clusters := task.within_clusters):
        return build_learner_output(task, columns, task.prune_time_series_edges(search(task, columns, rng, monitor)))
    allowed, forced = task.constraints
    constraints = EdgeConstraints(allowed & ~find_independent_categorical_pairs(clusters) | forced, forced)
    dag = search(replace(task, constraints=constraints), columns, rng, monitor)
    return build_learner_output(task, columns, prune_by_within_cluster_test(clusters, dag, forced))


def build_learner_output(task: DiscoveryTask, columns: EncodedColumns, adjacency: np.ndarray) -> LearnerOutput:
    """Return the DAG `adjacency`, indexed [parent, child], and its CPDAG under the task's knowledge."""
    dag, distorted = extract_directed_edges(adjacency, task.names), _find_distorted_triples(task, columns, adjacency)
    return LearnerOutput(compute_task_cpdag(task, dag, distorted), dag, environment_targets=task.environment_targets)


def compute_task_cpdag(
    task: DiscoveryTask,
    dag: frozenset[DirectedEdge],
    ambiguous_triples: frozenset[Triple],
    supported_edges: Collection[DirectedEdge] | None = None,
) -> CausalGraph:
    """Return the equivalence class of `dag` under the task's knowledge and interventions.

    With `supported_edges`, the interventions orient only those.
    """
    oriented = find_intervention_oriented_edges(dag, task.environment_targets.values())
    if supported_edges is not None:
        oriented.intersection_update(supported_edges)
    oriented.update(edge for edge in dag if edge[0] in task.environment_targets)
    return compute_cpdag(task.names, dag, task.knowledge, ambiguous_triples, oriented)


def _find_distorted_triples(task: DiscoveryTask, columns: EncodedColumns, dag: np.ndarray) -> frozenset[Triple]:
    """Return each triple a – m – b whose endpoints are dependent, but forbidden to be adjacent.

    The search orients such a triple to compensate for the missing edge, which is no evidence of direction.
    """
    forbidden = ~(task.constraints.allowed | task.constraints.allowed.T)
    np.fill_diagonal(forbidden, False)
    if task.series or task.environment_targets:  # every edge from a lagged variable or an indicator is oriented
        forbidden &= task.constraints.can_have_parents[:, None] | task.constraints.can_have_parents
    triples = set()
    for middle in range(len(dag)) if forbidden.any() else ():
        for a, b in combinations(np.flatnonzero(dag[middle] | dag[:, middle]).tolist(), 2):
            if forbidden[a, b]:
                # If the graph were right, the parents of the later endpoint would separate the two.
                tests = (encode_test(np.flatnonzero(dag[:, node]).tolist(), a, b) for node in (a, b))
                if not any(run_independence_tests(columns, test).p_value[0] > _FORBIDDEN_PAIR_ALPHA for test in tests):
                    triples.add(make_triple(task.names[a], task.names[middle], task.names[b]))
    return frozenset(triples)

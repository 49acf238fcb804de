"""Which directions of a learned DAG are reliable.

A score orients edges well if its model is right, and hardly better than chance otherwise. So the model is checked
first. If it holds, the equivalence class stands, and additive noise may orient more. If not, an arrow needs direct
evidence from independence tests, and must come back in subsamples.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import networkx as nx
import numpy as np

from workbench.data.sampling_design import SamplingDesign
from workbench.discovery.dag_search import compute_task_cpdag
from workbench.discovery.graph_checks import GraphChecker
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.replicates import run_replicates
from workbench.discovery.task import DiscoveryTask, LearnerOutput
from workbench.graph.knowledge import DirectedEdge
from workbench.kernels.columns import EncodedColumns
from workbench.messages import Notice, format_pairs, pluralize
from workbench.stats.preparation import PreparedTable, subsample_rows

_MAX_ROW_COUNT = 20_000
_REPLICATE_COUNT = 10
_MIN_STABILITY = 0.7


def settle_directions(
    task: DiscoveryTask,
    columns: EncodedColumns,
    output: LearnerOutput,
    rng: np.random.Generator,
    monitor: ProgressMonitor,
) -> LearnerOutput:
    """Return `output` with only its reliable directions. A draft keeps all, so that replicates show the leaning."""
    declared_targets, task = task.environment_targets, replace(task, environment_targets=output.environment_targets)
    checker = GraphChecker(task, PreparedTable.from_columns(task.names, subsample_rows(columns, _MAX_ROW_COUNT, rng)))
    oriented = checker.orient_by_noise(output)
    if task.is_draft:
        return oriented
    monitor.report(0, "Checking the directions")
    if checker.is_model_adequate(oriented.dag):
        if triples := checker.find_parity_colliders(output.dag):
            oriented = replace(
                output, pdag=compute_task_cpdag(task, output.dag, triples | output.pdag.ambiguous_triples)
            )
        return replace(oriented, is_model_confirmed=True)
    replicate_task = task
    if task.design.labels is None:  # the subsample, which is imputed already
        replicate_task = replace(
            task, cells=checker.table.cells, design=SamplingDesign(checker.table.cells.codes.shape[1])
        )
    stability = run_replicates(
        replicate_task, _REPLICATE_COUNT, int(rng.integers(2**31)), None, monitor, includes_indicators=True
    )
    dag, notices = output.dag, output.notices
    # Where curves are approximated, an unstable edge between numbers is usually the approximation's error.
    unstable = [
        (a, b)
        for a, b in sorted(filter(checker.numeric_names.issuperset, dag))
        if checker.is_nonlinear
        and stability.get_stability(a, b) < _MIN_STABILITY
        and not task.constraints.forced[checker.get_index(a), checker.get_index(b)]
    ]
    dag, notices = dag.difference(unstable), notices + _report_unstable_edges(unstable)
    supported_edges = checker.find_responses(dag, declared_targets)
    dag = _adopt_directions(task, dag, supported_edges)
    pdag = compute_task_cpdag(task, dag, checker.find_unreliable_triples(dag, stability), supported_edges)
    leanings = oriented.pdag.directed_edges & dag - pdag.directed_edges
    leanings = frozenset(edge for edge in leanings if stability.get_direction_share(*edge) > 0.5)
    return replace(output, pdag=pdag, dag=dag, leanings=leanings, notices=(*notices, _MODEL_NOTICE))


_MODEL_NOTICE = Notice(
    "These data follow no simple model closely, so only directions with direct evidence are settled. Say what comes "
    "first to settle more.",
    code="model_not_confirmed",
)


def _adopt_directions(
    task: DiscoveryTask, dag: frozenset[DirectedEdge], edges: Sequence[DirectedEdge]
) -> frozenset[DirectedEdge]:
    """Return `dag` with each of `edges` that the knowledge allows, reversing unconstrained edges to stay acyclic."""
    if dag.issuperset(edges):
        return dag
    fixed = {edge for edge in dag if edge[0] in task.environment_targets or task.knowledge.forces_orientation(*edge)}
    graph = nx.DiGraph()
    graph.add_nodes_from(task.names)
    for a, b in (*sorted(fixed), *edges, *sorted(dag)):
        graph.add_edge(*((b, a) if nx.has_path(graph, b, a) else (a, b)))
    return frozenset(graph.edges)


def _report_unstable_edges(edges: Sequence[DirectedEdge]) -> tuple[Notice, ...]:
    text = f"Left out {pluralize(len(edges), 'edge')} that often vanished in subsamples: {format_pairs(edges)}."
    return (Notice(text, tuple(sorted({*chain(*edges)})), code="unstable_edges"),) if edges else ()

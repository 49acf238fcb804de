"""Hill climbing over DAGs by adding, removing and reversing one edge, with a tabu list and restarts."""

from functools import partial

import numpy as np

from workbench.discovery.dag_search import fit_dag_search
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.scoring import ScoreBuilder, create_scorers, get_linear_builder
from workbench.discovery.task import DiscoveryTask, build_adjacency_matrix
from workbench.kernels.columns import EncodedColumns
from workbench.kernels.families import (
    PARENT_COUNT,
    PARENTS,
    FamilyScorer,
    allocate_ancestor_bitsets,
    make_empty_families,
    to_adjacency_matrix,
)
from workbench.kernels.scores import find_linear_columns
from workbench.kernels.tabu_search import ADD, REMOVE, REVERSE, HillClimbState, run_tabu_search
from workbench.stats.preparation import subsample_rows

_REVERSED_EDGE_FRACTION = 0.15  # at each restart
_SUBSAMPLE_ROW_COUNT = 5_000


def run_hill_climbing(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> np.ndarray:
    """Return the highest-scoring DAG found for `task`, as an adjacency matrix indexed [parent, child]."""
    score_name, start = task.settings["score"], build_adjacency_matrix(task.initial_edges, task.names)
    score_name = score_name if score_name != "automatic" else "adaptive" if task.is_high_dimensional else "bic"
    build_score, restart_count = get_linear_builder(score_name), task.settings["restarts"]
    # Each logistic fit makes several passes over the rows. On a large mixed table the restarts therefore use
    # a subsample, and one search on all rows refines the result. Subsampling is skipped if there is an
    # initial graph, which it could discard.
    is_large = task.cells.has_numeric_features and columns.codes.shape[1] > 1.5 * _SUBSAMPLE_ROW_COUNT
    if is_large and not start.any() and not find_linear_columns(columns).all():
        subsample = subsample_rows(columns, _SUBSAMPLE_ROW_COUNT, rng)
        start = _climb_with_restarts(
            task, subsample, build_score, start, restart_count, rng, monitor.create_span(0, 0.5)
        )
        restart_count, monitor = 0, monitor.create_span(0.5, 1)
    return _climb_with_restarts(task, columns, build_score, start, restart_count, rng, monitor)


def _climb_with_restarts(
    task: DiscoveryTask,
    columns: EncodedColumns,
    build_score: ScoreBuilder,
    start: np.ndarray,
    restart_count: int,
    rng: np.random.Generator,
    monitor: ProgressMonitor,
) -> np.ndarray:
    """Search from the adjacency matrix `start`, restart `restart_count` times, and return the best DAG."""
    (scorer,) = create_scorers(task, columns, build_score, monitor, slot_count=4)
    required, tabu_length = task.constraints.required, task.settings["tabu"]
    start = start & ~required
    state = _create_climb_state(scorer)
    state.candidates[:] = (start | start.T) & scorer.allowed
    # Required edges are added first, so an initial edge that forms a cycle with them is skipped.
    moves = [(*edge, ADD) for matrix in (required, start) for edge in np.argwhere(matrix).tolist()]
    for restart_index in range(restart_count + 1):
        monitor.report(restart_index / (restart_count + 1), "Climbing towards a better graph")
        if restart_index:
            moves = _sample_perturbation(state.best, rng)
        run_tabu_search(scorer, state, np.array(moves, np.int64).reshape(-1, 3), tabu_length, restart_index == 0)
    # A final search over all allowed parents guarantees a local optimum.
    state.is_stale[:], state.candidates[:] = True, scorer.allowed
    run_tabu_search(scorer, state, np.empty((0, 3), np.int64), 0, False)
    return to_adjacency_matrix(state.best)


def _create_climb_state(scorer: FamilyScorer) -> HillClimbState:
    column_count = len(scorer.allowed)
    return HillClimbState(
        families=make_empty_families(scorer),
        restart_best=make_empty_families(scorer),
        best=make_empty_families(scorer),
        workspace=np.empty((2, column_count), np.int64),
        candidates=np.zeros((column_count, column_count), bool),
        gains=np.empty((column_count, column_count), np.int64),
        max_gain=np.empty(column_count, np.int64),
        is_stale=np.ones(column_count, bool),
        ancestors=allocate_ancestor_bitsets(column_count),
        tabu_until=np.zeros((column_count, column_count), np.int64),
    )


def _sample_perturbation(families: np.ndarray, rng: np.random.Generator) -> list[tuple[int, ...]]:
    """Return random moves that turn triangles of `families` into v-structures and reverse other edges.

    A search that misorients a v-structure must also connect its endpoints, which no single move undoes.
    """
    parents = [family[PARENTS : PARENTS + family[PARENT_COUNT]].tolist() for family in families]
    edges = [(parent, child) for child, child_parents in enumerate(parents) for parent in child_parents]
    moves: list[tuple[int, ...]] = []
    modified_nodes: set[int] = set()
    for rank, index in enumerate(rng.permutation(len(edges)).tolist()):
        a, b = edges[index]
        third_nodes = [c for c in parents[b] if c in parents[a] or a in parents[c]]
        if third_nodes and modified_nodes.isdisjoint([a, b]):
            third_node = third_nodes[rank % len(third_nodes)]
            moves += [(a, b, REMOVE), (third_node, a, REVERSE), (third_node, b, REVERSE), (third_node, a, REVERSE)]
            modified_nodes.update([a, b, third_node])
        elif rank < len(edges) * _REVERSED_EDGE_FRACTION:
            moves.append((a, b, REVERSE))
    return moves


fit_hill_climbing = partial(fit_dag_search, run_hill_climbing)

"""Iterated local search over topological orders.

References: BOSS (Andrews et al. 2023) and FLOP (Wienöbst et al. 2025).
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.scoring import ScoreBuilder, create_scorers, get_linear_builder
from workbench.discovery.task import DiscoveryTask
from workbench.kernels.columns import EncodedColumns
from workbench.kernels.families import (
    PARENT_COUNT,
    SCORE,
    TOLERANCE,
    FamilyScorer,
    allocate_ancestor_bitsets,
    make_empty_families,
    to_adjacency_matrix,
)
from workbench.kernels.order_moves import (
    ADOPT,
    BUILD,
    LOCAL_SEARCH,
    RESTART,
    SELECT_PARENTS,
    SearchChain,
    advance_chain,
)
from workbench.kernels.scores import find_linear_columns
from workbench.kernels.splines import NO_SPLINES, SplineFeatures
from workbench.stats.preparation import subsample_rows

CHAIN_COUNT = 2  # fixed, so that the result does not depend on the number of cores
_ROUNDS_BY_EFFORT = {"quick": 1, "normal": 4, "thorough": 16, "maximum": 64}
_RESTARTS_PER_ROUND = 6  # per chain; the chains merge their graphs after each round
_MAX_SPARSE_PARENT_COUNT, _MAX_LOCAL_SEARCH_ROWS = 2.5, 5_000
_ROWS_PER_ROUND, _LOGISTIC_ROWS_PER_ROUND = 5_000, 500  # subsample sizes for a large table
_MAX_EXACT_COLUMNS = 12
_REFINEMENT_PASS_COUNT = 3  # over all rows; a pass that changes nothing is cheap
_DRAFT_RESTARTS_PER_ROUND = 2  # in a single chain


def needs_approximate_score(task: DiscoveryTask) -> bool:
    """Return whether to leave logistic fits to the refinement. One costs a thousand scores from the covariance."""
    return task.is_draft or len(task.names) > _MAX_EXACT_COLUMNS


def run_linear_order_search(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> np.ndarray:
    """Return the highest-scoring DAG found with CPTs and linear regressions, indexed [parent, child]."""
    build_score = get_linear_builder(task.settings["score"])
    is_mixed = len(columns.covariance) > 0 and not find_linear_columns(columns).all()
    is_approximate = is_mixed and needs_approximate_score(task)
    # More rows make the DAG of every wrong order denser, so the cost of a restart is superlinear in the row
    # count. On a large table the restarts therefore use a subsample, and all rows refine the result.
    rows_per_round = _LOGISTIC_ROWS_PER_ROUND if is_mixed and not is_approximate else _ROWS_PER_ROUND
    sample, subsample_size = columns, _ROUNDS_BY_EFFORT[task.settings["effort"]] * rows_per_round
    if (is_mixed or not len(columns.covariance)) and columns.codes.shape[1] > 1.5 * subsample_size:
        sample = subsample_rows(columns, subsample_size, rng)
    elif not is_approximate:
        return to_adjacency_matrix(search_orders(task, columns, build_score, rng, monitor).families)
    search_score = get_linear_builder(task.settings["score"], is_approximate)
    chain = search_orders(task, sample, search_score, rng, monitor.create_span(0, 0.5))
    monitor.report(0.5, "Checking the graph against all rows")
    stages = [(ADOPT, _REFINEMENT_PASS_COUNT)]
    if is_approximate and chain.families[:, PARENT_COUNT].mean() > _MAX_SPARSE_PARENT_COUNT:
        stages = [(SELECT_PARENTS, 0)]  # the logistic fits of a move cost the cube of the parent count, and gain little
    elif is_approximate and not task.is_draft and columns.codes.shape[1] <= _MAX_LOCAL_SEARCH_ROWS:
        stages.append((LOCAL_SEARCH, 1))
    return refine_graph(task, columns, build_score, chain, stages, rng, monitor)


def refine_graph(
    task: DiscoveryTask,
    columns: EncodedColumns,
    build_score: ScoreBuilder,
    start: SearchChain,
    stages: Sequence[tuple[int, int]],
    rng: np.random.Generator,
    monitor: ProgressMonitor,
    splines: SplineFeatures = NO_SPLINES,
) -> np.ndarray:
    """Continue from `start` under another score, and return the DAG, indexed [parent, child].

    `stages` holds the stage and the iteration count of each call of `advance_chain`.
    """
    (scorer,) = create_scorers(task, columns, build_score, monitor, splines=splines)
    chain = _create_chain(scorer, rng)
    chain.order[:], chain.position[:], chain.trial[: len(chain.order)] = start.order, start.position, start.families
    for stage, iteration_count in stages:
        advance_chain(scorer, chain, stage, iteration_count)
    return to_adjacency_matrix(chain.families)


def search_orders(
    task: DiscoveryTask,
    columns: EncodedColumns,
    build_score: ScoreBuilder,
    rng: np.random.Generator,
    monitor: ProgressMonitor,
    splines: SplineFeatures = NO_SPLINES,
) -> SearchChain:
    """Run the search chains for the effort that `task` sets, and return a chain that holds the best graph.

    On a wide table the search ends early once half of its rounds in a row have found nothing better.
    """
    thread_count, round_count = min(task.thread_count, CHAIN_COUNT), _ROUNDS_BY_EFFORT[task.settings["effort"]]
    scorers = create_scorers(task, columns, build_score, monitor, thread_count, splines=splines)
    if task.is_draft:
        chain = _create_chain(scorers[0], rng)
        advance_chain(scorers[0], chain, BUILD, 1 + _DRAFT_RESTARTS_PER_ROUND * round_count)
        advance_chain(scorers[0], chain, LOCAL_SEARCH, 1)
        return chain
    chains = [_create_chain(scorers[0], rng) for _ in range(CHAIN_COUNT)]
    with ThreadPoolExecutor(1, "search") as pool:

        def advance_chains(stage: int, iteration_count: int) -> int:
            """Advance and merge the chains. Return the score of the result."""
            if thread_count > 1:
                future = pool.submit(advance_chain, scorers[1], chains[1], stage, iteration_count)
                advance_chain(scorers[0], chains[0], stage, iteration_count)
                future.result()
            else:
                for chain in chains:
                    advance_chain(scorers[0], chain, stage, iteration_count)
            _merge_chains(scorers[0], *chains)
            return int(chains[0].families[:, SCORE].sum())

        monitor.report(0, "Searching for the best graph")
        scores, stale_limit = [advance_chains(BUILD, 1)], max(round_count // 2, 2)
        if len(task.names) <= _MAX_EXACT_COLUMNS:  # all rounds are cheap
            stale_limit = round_count
        for round_index in range(round_count):
            monitor.report((round_index + 1) / (round_count + 2), "Searching for the best graph")
            scores.append(advance_chains(RESTART, _RESTARTS_PER_ROUND))
            if len(scores) > stale_limit and scores[-1] - scores[-1 - stale_limit] < 10 * TOLERANCE:
                break
        advance_chains(LOCAL_SEARCH, 1)
    return chains[0]


def _merge_chains(scorer: FamilyScorer, first: SearchChain, second: SearchChain) -> None:
    """Set both `first` and `second` to the best combination of their graphs."""
    first.best_order[:], first.best_families[:] = second.best_order, second.best_families
    advance_chain(scorer, first, RESTART, 0)
    second.order[:], second.position[:], second.families[:] = first.order, first.position, first.families
    second.best_order[:], second.best_families[:] = first.order, first.families


def _create_chain(scorer: FamilyScorer, rng: np.random.Generator) -> SearchChain:
    families = make_empty_families(scorer)
    column_count = len(families)
    return SearchChain(
        order=np.arange(column_count),
        families=families,
        best_order=np.arange(column_count),
        best_families=families.copy(),
        trial=np.zeros((column_count + 2, families.shape[1]), np.int64),
        position=np.arange(column_count),
        is_predecessor=np.zeros(column_count, bool),
        is_active=np.zeros(column_count, bool),
        candidates=np.zeros((column_count, column_count), bool),
        ancestors=allocate_ancestor_bitsets(column_count),
        workspace=np.zeros((4, column_count), np.int64),
        rng_state=rng.integers(2**63, size=1, dtype=np.uint64),
    )

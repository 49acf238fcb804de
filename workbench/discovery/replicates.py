"""Bootstrap replicates on local threads or a Dask cluster. Each depends only on the seed and its index."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from workbench.discovery.bootstrap import EdgeStability
from workbench.discovery.execution import run_learner
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.task import DiscoveryTask, EdgeConstraints
from workbench.errors import ExecutionError
from workbench.graph.causal_graph import CausalGraph
from workbench.graph.shifts import unroll_graph
from workbench.messages import quote_name

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 60


def run_replicates(
    task: DiscoveryTask,
    replicate_count: int,
    seed: int,
    scheduler_address: str | None,
    monitor: ProgressMonitor,
    includes_indicators: bool = False,
) -> EdgeStability:
    """Return the edge counts of `replicate_count` replicates of `task`, on Dask if an address is given."""

    def report_progress(count: int) -> None:
        monitor.report(count / replicate_count, f"Resampling the rows: {count:,} of {replicate_count:,} done")

    report_progress(0)
    graphs = []
    if scheduler_address is None:
        # The kernels release the GIL, so threads use every core without copying the table.
        pool = Parallel(task.thread_count, backend="threading", return_as="generator_unordered")
        results = pool(delayed(run_replicate)(task, seed, i, monitor.create_muted()) for i in range(replicate_count))
    else:
        results = _run_on_dask(task, replicate_count, seed, scheduler_address)
    for graph in results:
        graphs += [graph] if graph else []
        # After cancellation, local replicates raise by themselves, so joblib shuts down without a warning.
        if scheduler_address or not monitor.stop_flag[0]:
            report_progress(len(graphs))
    if task.environment_targets and not includes_indicators:
        graphs = [graph.restrict_to(set(task.names) - task.environment_targets.keys()) for graph in graphs]
    return EdgeStability.from_graphs(graphs)


def run_replicate(
    task: DiscoveryTask, seed: int, replicate_index: int, monitor: ProgressMonitor | None = None
) -> CausalGraph:
    """Return the partially directed graph learned from bootstrap sample `replicate_index` of `task`."""
    monitor = monitor or ProgressMonitor()
    monitor.report(0, "Drawing rows")
    rng = np.random.default_rng([seed, replicate_index + 1])
    column_count, row_count = task.cells.codes.shape
    # Shuffling the columns keeps ties from breaking the same way in every replicate.
    column_order = rng.permutation(column_count)
    if task.design.labels is not None:
        rng.integers(row_count, size=row_count)  # fixes the position in the stream, on which seeded results depend
    units = task.design.draw_units(rng)
    sampled_rows, design = task.design.take_units(units, rng)
    replicate_task = replace(
        task,
        design=design,
        series=task.series and task.series.take_rows(sampled_rows),
        within_clusters=task.within_clusters and task.within_clusters.take_units(units, rng, column_order),
        names=tuple(task.names[column] for column in column_order),
        cells=task.cells.select_rows(sampled_rows, column_order),
        constraints=EdgeConstraints(*(matrix[np.ix_(column_order, column_order)] for matrix in task.constraints)),
        initial_edges=(),
        thread_count=1,
        is_draft=True,
    )
    pdag = run_learner(replicate_task, rng, monitor).pdag
    return unroll_graph(pdag, task.time_axis) if task.time_axis else pdag


def _run_on_dask(
    task: DiscoveryTask, replicate_count: int, seed: int, scheduler_address: str
) -> Iterator[CausalGraph | None]:
    """Yield each replicate's graph, and None after each poll so that the caller can cancel."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise ExecutionError(
            "A cluster needs Dask. Install causal-workbench[cluster].", code="missing_dependency"
        ) from None
    try:
        client = Client(scheduler_address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ExecutionError(
            f"No Dask scheduler answers at {quote_name(scheduler_address)}. Check the address.",
            code="scheduler_unreachable",
        ) from error
    with client:
        # Submitted instead of scattered, so that the scheduler can recompute it if its worker dies.
        task_future = client.submit(replace, task, pure=False)
        futures = [client.submit(run_replicate, task_future, seed, i, pure=False) for i in range(replicate_count)]
        pending = as_completed(futures, loop=client.loop)
        last_worker_time = time.monotonic()
        while not pending.is_empty():
            try:
                yield from (future.result() for future in pending.next_batch(block=False))
            except (KilledWorker, ImportError, OSError) as error:
                raise ExecutionError(
                    f"The cluster could not finish ({error}). Give its workers this version of the package.",
                    code="cluster_failed",
                ) from error
            if client.nthreads():
                last_worker_time = time.monotonic()
            elif time.monotonic() - last_worker_time > _WORKER_TIMEOUT_SECONDS:
                raise ExecutionError(
                    f"The cluster at {quote_name(scheduler_address)} has no workers. Start some.", code="no_workers"
                )
            yield None
            time.sleep(0.05)

"""Entry points of structure learning."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.data.experiments import Experiments, Targets
from workbench.data.timeseries.lags import LaggedTable
from workbench.discovery.bootstrap import EdgeStability
from workbench.discovery.environments import remove_indicators, report_changes, summarize_changes
from workbench.discovery.execution import run_learner
from workbench.discovery.learner import Capability
from workbench.discovery.monitor import ProgressMonitor, run_monitored
from workbench.discovery.registry import LEARNERS, require_capability
from workbench.discovery.replicates import run_replicates
from workbench.discovery.result import (
    DiscoveryResult,
    add_lag_column,
    build_edge_table,
    build_missing_edge_table,
    build_weighted_graph,
    create_confounder_search,
    unroll_weighted_graph,
)
from workbench.discovery.task_setup import apply_time_arguments, build_discovery_task, validate_integers, warm_up_method
from workbench.errors import InvalidParameterError
from workbench.graph.causal_graph import from_networkx
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.graph.provenance import Provenance, attach_provenance
from workbench.graph.shifts import canonicalize_knowledge
from workbench.messages import format_names
from workbench.progress import ProgressCallback, observe_progress


def learn(
    frame: pd.DataFrame | LaggedTable,
    method: str = "order",
    knowledge: Knowledge | None = None,
    bootstrap: int = 0,
    block: str | None = None,
    seed: int = 0,
    *,
    time: str | None = None,
    unit: str | None = None,
    lags: int | None = None,
    detrend: bool = True,
    keep: Collection[str] = (),
    group: str | pd.Series | None = None,
    environment: str | None = None,
    targets: Targets | None = None,
    progress: ProgressCallback | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    start: nx.DiGraph | None = None,
    **options: Any,
) -> DiscoveryResult:
    """Learn a causal graph from a table of categorical and numeric columns, which may have missing values.

    Parameters
    ----------
    frame : pandas.DataFrame or the result of `lagged`
        The data. A lagged table takes none of `time`, `unit` and `lags`.
    method : {"order", "hill-climb", "pc", "fci", "notears"}, default "order"
        The structure learning algorithm. "fci" allows latent confounders, and returns a partial ancestral graph.
    knowledge : Knowledge, optional
        Background knowledge that the graph must satisfy.
    bootstrap : int, default 0
        Number of bootstrap replicates from which to estimate the stability of each edge.
    block : str, optional
        Column that identifies clusters of rows. Rows are compared only within their cluster.
    seed : int, default 0
        Random seed.
    time : str, optional
        Time column of a time series.
    unit : str, optional
        Column that identifies each series of a panel.
    lags : int, optional
        Maximum lag; 1 by default if `time` is set. Without `time`, the rows are consecutive time steps.
    detrend : bool, default True
        Whether to remove trends, seasonality and unit means from a time series.
    keep : collection of str, optional
        Columns to use even if they look like identifiers or duplicates.
    group : str or pandas.Series, optional
        Cluster labels for a cluster bootstrap, or the column that holds them. Ignored if `block` is set,
        whose clusters are then resampled.
    environment : str, optional
        Column that names the experiment, site or regime of each row. It does not become a node.
    targets : mapping, optional
        For each value of `environment`, the variables that were set in it. Others that it changed are learned.
    progress : callable, optional
        Called in the calling thread with the completed fraction and a description of the current step.
        If it raises an exception, the work is cancelled.
    workers : int, optional
        Number of local cores to use; all by default.
    cluster : str, optional
        Address of a Dask scheduler on which to run the bootstrap.
    start : networkx.DiGraph, optional
        Initial graph for "hill-climb".
    **options
        Options of `method`: `effort` and `score` for "order"; `score`, `tabu` and `restarts` for
        "hill-climb"; `alpha` and `depth` for "pc"; those two and `effort` for "fci"; `penalty`,
        `lag_penalty`, `threshold`, `alpha` and `rounds` for "notears".

    Returns
    -------
    DiscoveryResult
        The DAG in `graph`, its edge table in `edges`, and diagnostics in `notices`.

    Raises
    ------
    InvalidParameterError
        If an argument or option is invalid, or names an unknown column.
    InsufficientDataError
        If the table has fewer than 10 rows or two usable columns, or `block` gives fewer than two clusters.
    ConflictError
        If `knowledge` requires an edge of an excluded column, or one that spans more than `lags` steps.
    ExecutionError
        If the Dask cluster is unavailable or fails.

    Examples
    --------
    >>> result = wb.learn(frame, knowledge=wb.Knowledge(no_causes=["School"]))
    >>> list(result.edges.columns)
    ['source', 'target', 'weight', 'direction_known', 'sign']
    >>> nx.is_directed_acyclic_graph(result.graph)
    True
    """
    validate_integers(bootstrap=(bootstrap, 0), seed=(seed, 0))
    experiments = Experiments.from_arguments(environment, targets)
    if start is not None:
        require_capability(method, Capability.WARM_START, "start")

    def run_learning(monitor: ProgressMonitor) -> DiscoveryResult:
        table = apply_time_arguments(frame, time, unit, lags, detrend, keep)
        task, prepared, notices = build_discovery_task(
            table, method, knowledge, keep, workers, options, monitor, block, group, experiments
        )
        if start is not None:
            columns = table.frame if isinstance(table, LaggedTable) else table
            task = replace(task, initial_edges=_get_initial_edges(start, columns, task.names))
        main_run_fraction = 1 / (1 + bootstrap / 4)
        rng, span = np.random.default_rng([seed, 0]), monitor.create_span(0, 0.95 * main_run_fraction)
        output = run_learner(task, rng, span, None if task.within_clusters or experiments else prepared.columns)
        output = remove_indicators(output)
        if experiments and prepared.environments is not None:
            prepared = replace(prepared, experiments=summarize_changes(experiments, prepared.environments, output))
            notices += report_changes(experiments, prepared.experiments or experiments)
        monitor.report(0.95 * main_run_fraction, "Weighing the edges")
        graph = build_weighted_graph(output, prepared, task)
        span = monitor.create_span(main_run_fraction, 1)
        stability = run_replicates(task, bootstrap, seed, cluster, span) if bootstrap else None
        edges = build_edge_table(graph, output, prepared, stability, task)
        if task.series:
            graph = unroll_weighted_graph(graph, output, task.series)
        support = stability.list_support() if stability else ()
        canonical_knowledge = canonicalize_knowledge(knowledge or Knowledge(), graph, task.time_axis)
        attach_provenance(
            graph, Provenance(True, canonical_knowledge, support=support, experiments=prepared.experiments)
        )
        missing_edges = build_missing_edge_table(graph, stability) if stability else None
        result = DiscoveryResult(
            graph,
            edges,
            notices + output.notices,
            stability,
            missing_edges,
            is_model_confirmed=output.is_model_confirmed,
            confounder_search=create_confounder_search(task, output, prepared),
        )
        if not isinstance(table, LaggedTable):
            return result
        missing_edges = None if missing_edges is None else add_lag_column(missing_edges, task.time_axis)
        return replace(result, edges=add_lag_column(edges, task.time_axis), missing_edges=missing_edges, lagged=table)

    with observe_progress(progress):
        return run_monitored(run_learning)


def resample(
    frame: pd.DataFrame | LaggedTable,
    method: str = "order",
    knowledge: Knowledge | None = None,
    replicates: int = 100,
    seed: int = 0,
    *,
    time: str | None = None,
    unit: str | None = None,
    lags: int | None = None,
    detrend: bool = True,
    block: str | None = None,
    keep: Collection[str] = (),
    group: str | pd.Series | None = None,
    environment: str | None = None,
    targets: Targets | None = None,
    progress: ProgressCallback | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    **options: Any,
) -> EdgeStability:
    """Return the `stability` of `learn(..., bootstrap=replicates)` without learning the graph itself.

    Parameters
    ----------
    frame, method, knowledge
        As in `learn`.
    replicates : int, default 100
        Number of bootstrap replicates; at least 1.
    seed, time, unit, lags, detrend, block, keep, group, environment, targets, progress, workers, cluster, **options
        As in `learn`.

    Returns
    -------
    EdgeStability
        Edge counts over the replicates.

    Raises
    ------
    WorkbenchError
        The same subclasses as `learn`.

    Examples
    --------
    >>> from workbench.discovery.learning import resample
    >>> resample(frame[["Sleep", "Screen time"]], replicates=3).replicate_count
    3
    """
    validate_integers(replicates=(replicates, 1), seed=(seed, 0))
    experiments = Experiments.from_arguments(environment, targets)

    def run_resampling(monitor: ProgressMonitor) -> EdgeStability:
        table = apply_time_arguments(frame, time, unit, lags, detrend, keep)
        task = build_discovery_task(
            table, method, knowledge, keep, workers, options, monitor, block, group, experiments
        )[0]
        return run_replicates(task, replicates, seed, cluster, monitor)

    with observe_progress(progress):
        return run_monitored(run_resampling)


def warm_up_learners() -> None:
    """Compile the kernels of every method, or load them from the cache, starting with the default method."""
    for method in LEARNERS:
        warm_up_method(method)


def _get_initial_edges(start: nx.DiGraph, frame: pd.DataFrame, names: tuple[str, ...]) -> tuple[DirectedEdge, ...]:
    """Return the edges of `start` between `names`. Raise if it has a node that is not a column of `frame`."""
    graph, edges = from_networkx(start)
    if unknown_names := sorted(set(graph.nodes) - set(map(str, frame.columns))):
        raise InvalidParameterError(
            f"The starting graph names {format_names(unknown_names)}, which the table lacks. Remove them.",
            code="unknown_column",
        )
    return tuple(sorted(filter(set(names).issuperset, edges)))

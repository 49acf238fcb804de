"""Validation of the arguments of `learn`, and construction of the discovery task."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from workbench.data.experiments import Experiments
from workbench.data.sampling_design import ClusteredDesign, SamplingDesign, TimeSeriesDesign
from workbench.data.screening import build_exclusion_notices, screen_variables
from workbench.data.timeseries.lags import LaggedTable, Timeline, lagged
from workbench.data.timeseries.time_detection import AUTOCORRELATION_MESSAGE, is_autocorrelated
from workbench.data.variables import Table
from workbench.discovery.clustered_data import WithinClusterTest, standardize_within_clusters
from workbench.discovery.environments import add_environments
from workbench.discovery.execution import run_learner
from workbench.discovery.learner import Capability
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.registry import LEARNERS, require_capability, resolve_options
from workbench.discovery.result import build_weighted_graph
from workbench.discovery.table_checks import (
    find_disjoint_pairs,
    report_disjoint_pairs,
    report_duplicate_rows,
    report_exact_sums,
)
from workbench.discovery.task import DiscoveryTask, EdgeConstraints
from workbench.discovery.time_series import TimeSeriesFeatures
from workbench.errors import ConflictError, InsufficientDataError, InvalidParameterError
from workbench.graph.knowledge import Knowledge
from workbench.graph.shifts import build_present_knowledge
from workbench.kernels.columns import MISSING_CODE, NOMINAL
from workbench.messages import Notice, format_names, pluralize, quote_name
from workbench.stats.clusters import encode_clusters, is_cluster_level
from workbench.stats.preparation import PreparedTable, prepare_experiments, prepare_table
from workbench.stats.within_cluster import to_variable_array

MIN_ROW_COUNT = 10
_AUTOCORRELATION_ADVICE = (
    "Unless the table is merely sorted, treat it as a time series or name its groups, or things that only rise "
    "together will look like causes."
)
_COMPILATION_MESSAGE = "Preparing the search (first use only, up to half a minute)"


def apply_time_arguments(
    frame: pd.DataFrame | LaggedTable,
    time: str | None,
    unit: str | None,
    lags: int | None,
    detrend: bool,
    keep: Collection[str],
) -> pd.DataFrame | LaggedTable:
    """Return the lagged table of `frame` if `time`, `unit` or `lags` is set, and otherwise `frame` itself."""
    if time is None and unit is None and lags is None:
        return frame
    if isinstance(frame, LaggedTable):
        raise InvalidParameterError(
            f"frame is lagged already, so omit time, unit and lags; got {time=}, {unit=}, {lags=}.",
            code="incompatible_arguments",
        )
    if time is None and lags is None:
        raise InvalidParameterError(
            "A unit needs a time. Name the time column, or give lags if the rows are in order.",
            code="missing_time_column",
        )
    return lagged(frame, Timeline(time, unit, 1 if lags is None else lags, detrend), _to_name_set(keep))


def _to_name_set(keep: Collection[str]) -> set[str]:
    return {keep} if isinstance(keep, str) else set(map(str, keep))


def build_discovery_task(
    frame: pd.DataFrame | LaggedTable,
    method: str,
    knowledge: Knowledge | None,
    keep: Collection[str],
    workers: int | None,
    options: dict[str, Any],
    monitor: ProgressMonitor,
    block: str | None,
    group: str | pd.Series | None,
    experiments: Experiments | None,
) -> tuple[DiscoveryTask, PreparedTable, tuple[Notice, ...]]:
    """Validate the arguments of `learn`, and return the task, the table for edge weights and the diagnostics."""
    settings = resolve_options(method, options)
    workers = _get_cpu_count() if workers is None else workers
    validate_integers(workers=(workers, 1))
    knowledge = Knowledge() if knowledge is None else knowledge
    if not isinstance(knowledge, Knowledge):
        raise InvalidParameterError(
            "Expected knowledge as a Knowledge, such as Knowledge(required=[('a', 'b')]), "
            f"got {type(knowledge).__name__}.",
            code="invalid_type",
        )
    if experiments:
        require_capability(method, Capability.ENVIRONMENTS, "environment")
        if block is not None or isinstance(frame, LaggedTable):
            message = "Experiments cannot be combined with a time series, or with comparing rows only within groups."
            raise InvalidParameterError(message, code="incompatible_arguments")
    forced_edges, cluster_codes = (*knowledge.required, *knowledge.linked), None
    if isinstance(frame, LaggedTable):
        if block is not None or group is not None:
            raise InvalidParameterError(
                "A time series takes its groups as the unit. Leave block and group out.", code="incompatible_arguments"
            )
        if Capability.LATENT_CONFOUNDERS in LEARNERS[method].capabilities:
            message = f"The method {quote_name(method)} does not take a time series. Choose another."
            raise InvalidParameterError(message, code="incompatible_arguments")
        table = Table(frame.frame, frame.notices)
        _validate_lagged_knowledge(knowledge, frame)
        required_columns = {name for edge in forced_edges for name in frame.time_axis.shift_to_present(edge)}
    else:
        required_columns = {name for edge in forced_edges for name in edge}
        variables = frame
        if experiments and isinstance(frame, pd.DataFrame):
            labels, variables = (
                experiments.read_labels(frame),
                frame.loc[:, frame.columns.map(str) != experiments.column],
            )
        table = screen_variables(variables, keep=_to_name_set(keep) | required_columns)
        knowledge.check_names([str(name) for name in frame.columns])
        cluster_codes = _resolve_cluster_codes(frame, group if block is None else block)
    if block is not None and cluster_codes is not None:
        require_capability(method, Capability.WITHIN_CLUSTERS, "block")
        table, cluster_codes = _restrict_to_clusters(table, cluster_codes, str(block))
    _validate_table(table.frame, table.notices, required_columns)
    monitor.report(0, _COMPILATION_MESSAGE)
    warm_up_method(method)
    monitor.report(0, "Looking at the columns")
    prepared = prepare_table(table.columns_by_name)
    if isinstance(frame, LaggedTable):
        present_knowledge = build_present_knowledge(knowledge, prepared.names, frame.time_axis)
        task = _create_task(prepared, present_knowledge, method, settings, workers)
        design = TimeSeriesDesign.from_steps(frame.steps, frame.timeline.lags)
        task = replace(task, design=design, series=TimeSeriesFeatures.from_lagged_table(frame, prepared))
    else:
        task = _create_task(prepared, knowledge.restrict_to(prepared.names), method, settings, workers)
    if cluster_codes is not None and block is None:
        task = replace(task, design=ClusteredDesign.from_labels(cluster_codes))
    elif cluster_codes is not None:
        centered_frame, centered_cluster_codes = standardize_within_clusters(table.frame, cluster_codes)
        columns = tuple(to_variable_array(table.frame[name]) for name in prepared.names)
        task = replace(
            task,
            cells=prepare_table(centered_frame).cells,
            original_levels={},
            design=ClusteredDesign.from_labels(centered_cluster_codes),
            within_clusters=WithinClusterTest(columns, ClusteredDesign.from_labels(cluster_codes)),
        )
    notices = table.notices + _build_encoding_notices(prepared, method)
    if prepared.cells.has_numeric_features:
        notices += report_duplicate_rows(prepared) + report_exact_sums(table.frame)
    if Capability.MISSING_VALUES not in task.learner.capabilities:
        # Imputation would invent a relation between columns that no row has together.
        allowed, forced = task.constraints
        is_disjoint = find_disjoint_pairs(prepared.columns) & ~(forced | forced.T)
        task = replace(task, constraints=EdgeConstraints(allowed & ~is_disjoint, forced))
        notices += report_disjoint_pairs(prepared, is_disjoint)
    if experiments:  # rows that are sorted by environment would look autocorrelated
        return (
            add_environments(task, experiments, labels),
            prepare_experiments(table.frame, experiments, labels),
            notices,
        )
    if block is None and not task.series and is_autocorrelated(prepared.cells.values):
        notices += (Notice(f"{AUTOCORRELATION_MESSAGE} {_AUTOCORRELATION_ADVICE}", code="autocorrelated_rows"),)
    return task, prepared, notices


def _validate_lagged_knowledge(knowledge: Knowledge, table: LaggedTable) -> None:
    """Raise if `knowledge` names a variable that `table` lacks, or requires an edge beyond its maximum lag."""
    variable_names, lags = table.time_axis.variables, table.timeline.lags
    knowledge.check_names([name for name in knowledge.names if table.time_axis.get_variable(name) in variable_names])
    for edge in (*knowledge.required, *knowledge.linked):
        if not table.time_axis.list_shifts(edge):
            raise ConflictError(
                f"The edge between {format_names(edge)} spans more than {pluralize(lags, 'lag')}. "
                "Use more lags, or drop it.",
                code="edge_exceeds_lags",
            )


def _resolve_cluster_codes(frame: pd.DataFrame, cluster_column: str | pd.Series | None) -> np.ndarray | None:
    """Return each row's cluster code from `cluster_column`, a column name or a Series; None if it is None."""
    if isinstance(cluster_column, pd.Series) and not cluster_column.index.equals(frame.index):
        raise InvalidParameterError("The Series `group` must have the index of `frame`.", code="misaligned_index")
    if cluster_column is None or isinstance(cluster_column, pd.Series):
        return None if cluster_column is None else encode_clusters(cluster_column)
    if str(cluster_column) not in (names := [str(name) for name in frame.columns]):
        raise InvalidParameterError(
            f"The table has no column {quote_name(cluster_column)} to group by. Check the spelling.",
            code="unknown_column",
        )
    return encode_clusters(frame.iloc[:, names.index(str(cluster_column))])


def _restrict_to_clusters(table: Table, cluster_codes: np.ndarray, cluster_column: str) -> tuple[Table, np.ndarray]:
    """Return `table` and `cluster_codes` without singleton clusters and cluster-level columns."""
    has_cluster_peer = (cluster_codes >= 0) & (np.bincount(cluster_codes + 1)[cluster_codes + 1] > 1)
    if len(np.unique(cluster_codes[has_cluster_peer])) < 2:
        raise InsufficientDataError(
            f"Not testable: {quote_name(cluster_column)} gives fewer than two groups of several rows. "
            "Choose another column.",
            code="too_few_clusters",
        )
    frame = table.frame[has_cluster_peer].reset_index(drop=True)
    cluster_codes = np.unique(cluster_codes[has_cluster_peer], return_inverse=True)[1]
    reasons = {
        name: "it names the groups" if name == cluster_column else "it never varies within a group"
        for name, column in frame.items()
        if is_cluster_level(column, cluster_codes)
    }
    notices = table.notices + build_exclusion_notices(reasons)
    if not has_cluster_peer.all():
        text = f"Left out: {pluralize(int((~has_cluster_peer).sum()), 'row')} with a blank key or alone in a group."
        notices += (Notice(text, code="unclustered_rows"),)
    return Table(frame.drop(columns=list(reasons)), notices), cluster_codes


@cache
def _get_cpu_count() -> int:
    return cpu_count()


def _create_task(
    prepared: PreparedTable, knowledge: Knowledge, method: str, settings: dict[str, Any], workers: int
) -> DiscoveryTask:
    constraints = EdgeConstraints.from_knowledge(knowledge, prepared.names)
    design = SamplingDesign(prepared.cells.codes.shape[1])
    return DiscoveryTask(
        prepared.names,
        prepared.cells,
        knowledge,
        constraints,
        design,
        LEARNERS[method],
        settings,
        thread_count=workers,
        original_levels=prepared.original_levels,
    )


def _validate_table(frame: pd.DataFrame, notices: tuple[Notice, ...], required_columns: set[str]) -> None:
    """Raise if `frame` has too few rows or columns, or lacks one of the `required_columns`."""
    if len(frame) < MIN_ROW_COUNT:
        raise InsufficientDataError(
            f"The table has {pluralize(len(frame), 'row')}, and learning needs at least {MIN_ROW_COUNT}. "
            "Add rows, or draw the graph by hand.",
            code="too_few_rows",
        )
    if excluded_columns := required_columns - set(frame.columns):
        explanation = " ".join(notice.text for notice in notices if excluded_columns.intersection(notice.columns))
        raise ConflictError(
            f"An edge of {format_names(sorted(excluded_columns))} is required. {explanation} Drop that requirement.",
            code="required_column_excluded",
        )
    if frame.shape[1] < 2:
        explanation = "".join(f"{notice.text} " for notice in notices[:3])
        raise InsufficientDataError(
            f"Learning needs two usable columns, and the table has {frame.shape[1]}. {explanation}Add columns.",
            code="too_few_columns",
        )


def _build_encoding_notices(prepared: PreparedTable, method: str) -> tuple[Notice, ...]:
    """Return the notices about columns of `prepared` that were recoded as nominal or have missing values."""
    names, columns, notices = np.array(prepared.names, object), prepared.columns, []
    if recoded := tuple(names[(columns.kind == NOMINAL) & (columns.value_row >= 0)]):
        text = f"The values of {format_names(recoded)} are taken as unordered categories, which fits the data better."
        notices.append(Notice(text, recoded, code="recoded_as_nominal"))
    if incomplete := tuple(names[columns.has_missing]):
        blank_cells = pluralize(int((columns.codes == MISSING_CODE).sum()), "blank cell")
        is_imputed = Capability.MISSING_VALUES not in LEARNERS[method].capabilities
        handling = "The search estimates them from other columns" if is_imputed else "Each test uses the rows it can"
        text = f"{blank_cells} in {format_names(incomplete)}. {handling}, so no row is dropped."
        notices.append(Notice(text, incomplete, code="missing_values"))
    return tuple(notices)


@cache
def warm_up_method(method: str) -> None:
    """Compile the kernels of `method`, or load them from the cache, by running it on a tiny table."""
    noise = np.random.default_rng(0).standard_normal((40, 2))
    prepared = prepare_table(pd.DataFrame(noise.cumsum(axis=1), columns=["a", "b"]))
    task = _create_task(prepared, Knowledge(), method, resolve_options(method, {}), 1)
    build_weighted_graph(run_learner(task, np.random.default_rng(0), ProgressMonitor()), prepared, task)


def validate_integers(**values: tuple[Any, int]) -> None:
    """Raise unless each keyword argument, a (value, minimum) pair, holds an integer of at least its minimum."""
    for name, (value, minimum) in values.items():
        if not isinstance(value, Integral) or isinstance(value, bool) or value < minimum:
            raise InvalidParameterError(
                f"{quote_name(name)} cannot be {value!r}. Give a whole number, {minimum} or more.",
                code="invalid_integer",
            )

"""The result of structure learning: the weighted graph and its edge tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.data.timeseries.lags import LaggedTable
from workbench.data.timeseries.time_axis import TimeAxis
from workbench.discovery.algorithms.fci import find_confounded_pairs
from workbench.discovery.bootstrap import EdgeStability
from workbench.discovery.latent_confounders import find_latent_confounders
from workbench.discovery.learner import Capability
from workbench.discovery.task import DiscoveryTask, LearnerOutput
from workbench.discovery.time_series import TimeSeriesFeatures
from workbench.graph.causal_graph import MARK_COLUMNS, Pair, build_parent_map, get_mark_fields, make_pair, to_networkx
from workbench.graph.provenance import read_provenance
from workbench.graph.shifts import unroll_graph
from workbench.kernels.columns import ScratchBuffers, allocate_scratch
from workbench.messages import Notice, format_pairs, pluralize
from workbench.stats.preparation import PreparedTable
from workbench.stats.weights import compute_edge_weight, compute_within_cluster_weight

_MAX_CONFOUNDER_SEARCH_ROWS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class DiscoveryResult:
    """The result of `learn`.

    Attributes
    ----------
    graph : networkx.DiGraph
        The learned DAG. An edge with `direction_known=False` could have either orientation.
    edges : pandas.DataFrame
        One row per edge, by descending weight. If some unsettled edges are likelier to point as listed, `is_leaning`
        marks them. With "fci", `source_mark` and `target_mark` are each "tail", "arrow" or "circle".
    notices : tuple of Notice
        Diagnostics, such as excluded columns and missing values.
    stability : EdgeStability or None
        Edge counts over the bootstrap replicates. None without a bootstrap.
    missing_edges : pandas.DataFrame or None
        Pairs that are adjacent in at least half of the replicates but not in `graph`, by descending
        stability. None without a bootstrap.
    lagged : object or None
        For a time series, the lagged table whose columns are the nodes of `graph`. `edges` and
        `missing_edges` then list each repeating edge once, ending at the current step, with its `lag`.
    is_model_confirmed : bool
        Whether the data passed the default learner's checks of its model, on which directions and doubt depend.
    confounder_search : callable, optional
        Computes `suspected_hidden_causes` on first use.
    """

    graph: nx.DiGraph
    edges: pd.DataFrame
    notices: tuple[Notice, ...] = ()
    stability: EdgeStability | None = None
    missing_edges: pd.DataFrame | None = None
    lagged: LaggedTable | None = None
    is_model_confirmed: bool = False
    confounder_search: Callable[[], frozenset[Pair]] = frozenset

    def __repr__(self) -> str:
        return f"<DiscoveryResult: {pluralize(len(self.graph), 'variable')}, {pluralize(len(self.edges), 'edge')}>"

    def _repr_html_(self) -> str:
        """Return the table of edges that a notebook shows, followed by the notices."""
        notices = "".join(f"<p>{escape(notice.text)}</p>" for notice in self.notices)
        return self.edges.to_html(index=False, max_rows=60, float_format="{:.3g}".format) + notices

    @cached_property
    def suspected_hidden_causes(self) -> list[Pair]:
        """The edges of `graph` that a latent confounder explains better than a direct cause, by FCI's tests."""
        return sorted(self.confounder_search())

    def report_suspected_hidden_causes(self) -> tuple[Notice, ...]:
        """Return a notice that names `suspected_hidden_causes`, if there are any."""
        text = f"Something unmeasured may cause both ends of {format_pairs(self.suspected_hidden_causes)}."
        names = tuple(sorted({name for pair in self.suspected_hidden_causes for name in pair}))
        return (Notice(text, names, code="suspected_hidden_cause"),) if names else ()

    @property
    def targets(self) -> dict[str, list[str]]:
        """For each environment, the variables that it set or was found to change."""
        experiments = read_provenance(self.graph).experiments
        return experiments.targets_by_environment if experiments else {}

    @property
    def frame(self) -> pd.DataFrame | None:
        """For a time series, the lagged rows on which to fit and evaluate the graph, indexed by time step."""
        return self.lagged and self.lagged.frame


def create_confounder_search(
    task: DiscoveryTask, output: LearnerOutput, prepared: PreparedTable
) -> Callable[[], frozenset[Pair]]:
    """Return the search for `suspected_hidden_causes`, which holds a copy of some rows. It needs independent rows."""
    if (
        task.series
        or task.within_clusters
        or prepared.experiments
        or Capability.LATENT_CONFOUNDERS in task.learner.capabilities
    ):
        return frozenset
    cells, (column_count, row_count) = prepared.cells, prepared.cells.codes.shape
    if row_count > _MAX_CONFOUNDER_SEARCH_ROWS:
        rows = np.linspace(0, row_count - 1, _MAX_CONFOUNDER_SEARCH_ROWS).astype(int)
        cells = cells.select_rows(rows, np.arange(column_count))
    return partial(find_confounded_pairs, replace(prepared, cells=cells), output.dag, task.knowledge)


def build_weighted_graph(output: LearnerOutput, prepared: PreparedTable, task: DiscoveryTask) -> nx.DiGraph:
    """Return the DAG of `output` with `weight`, `sign` and, if available, `coefficient` on each edge."""
    graph, scratch = to_networkx(output.pdag, output.dag), allocate_scratch(prepared.columns)
    parents = build_parent_map(graph, output.dag)
    for source, target, attributes in graph.edges(data=True):
        attributes.update(_weigh_edge(task, prepared, source, target, parents[target], scratch))
        if (source, target) in output.leanings:
            attributes["is_leaning"] = True
        if output.coefficients is not None:
            attributes["coefficient"] = output.coefficients[source, target]
    return graph


def _weigh_edge(
    task: DiscoveryTask,
    prepared: PreparedTable,
    source: str,
    target: str,
    parents: Iterable[str],
    scratch: ScratchBuffers | None = None,
) -> dict[str, Any]:
    if clusters := task.within_clusters:
        columns = dict(zip(task.names, clusters.columns, strict=True))
        result = compute_within_cluster_weight(prepared, columns, clusters.design.labels, source, target, parents)
    else:
        result = compute_edge_weight(prepared, source, target, parents, scratch)
    return {"weight": result.weight, "sign": result.sign}


def unroll_weighted_graph(
    current_step_graph: nx.DiGraph, output: LearnerOutput, series: TimeSeriesFeatures
) -> nx.DiGraph:
    """Repeat `current_step_graph` at every lag, and add the latent confounders of the oldest lags."""
    confounders = find_latent_confounders(series, output.dag)
    pdag = replace(unroll_graph(output.pdag, series.time_axis), bidirected_edges=confounders)
    graph = to_networkx(pdag, series.time_axis.unroll(output.dag))
    for source, target, attributes in graph.edges(data=True):
        attributes.update(current_step_graph.edges[series.time_axis.shift_to_present((source, target))])
    return graph


def add_lag_column(edges: pd.DataFrame, time_axis: TimeAxis) -> pd.DataFrame:
    """Return the rows of `edges` whose target is at the current time step, with a `lag` column."""
    is_current = np.array([not time_axis.get_lag(name) for name in edges["target"]], bool)
    current_edges = edges[is_current].reset_index(drop=True)
    current_edges.insert(2, "lag", np.array([time_axis.get_lag(name) for name in current_edges["source"]], int))
    return current_edges


def build_edge_table(
    graph: nx.DiGraph,
    output: LearnerOutput,
    prepared: PreparedTable,
    stability: EdgeStability | None,
    task: DiscoveryTask,
) -> pd.DataFrame:
    """Return one row per edge of `graph` by descending weight, with bootstrap columns if `stability` is set."""
    dtypes: dict[str, Any] = {"source": str, "target": str, "weight": float, "direction_known": bool, "sign": int}
    dtypes |= {"coefficient": float} if output.coefficients is not None else {}
    rows = [{"source": source, "target": target, **attributes} for source, target, attributes in graph.edges(data=True)]
    if output.leanings:
        dtypes["is_leaning"], rows = bool, [{"is_leaning": False} | row for row in rows]
    if Capability.LATENT_CONFOUNDERS in task.learner.capabilities:
        dtypes |= dict.fromkeys(MARK_COLUMNS, str)
        for a, b in sorted(output.pdag.bidirected_edges):
            weight = _weigh_edge(task, prepared, a, b, {*graph.pred[a], *graph.pred[b]})
            rows.append({"source": a, "target": b, "direction_known": False, **weight})
        for row in rows:
            row |= get_mark_fields(output.pdag, row)
    if stability:
        dtypes |= {"stability": float, "doubt": float, "direction_share": float, "fixed": bool}
        forced = {make_pair(*edge) for edge in (*task.knowledge.required, *task.knowledge.linked)}
        for row in rows:
            endpoints = row["source"], row["target"]
            row |= _get_stability_columns(stability, *endpoints) | {"fixed": make_pair(*endpoints) in forced}
            row["doubt"] = stability.get_doubt(*endpoints, row["direction_known"], output.is_model_confirmed)
    rows.sort(key=lambda row: (1 if row["weight"] is None else -row["weight"], row["source"], row["target"]))
    return _build_typed_frame(rows, dtypes)


def build_missing_edge_table(graph: nx.DiGraph, stability: EdgeStability) -> pd.DataFrame:
    """Return the stable edges of `stability` whose endpoints are not adjacent in `graph`."""
    rows = [
        {"source": a, "target": b, **_get_stability_columns(stability, a, b)}
        for a, b in stability.list_stable_edges()
        if not (graph.has_edge(a, b) or graph.has_edge(b, a) or make_pair(a, b) in graph.graph.get("hidden_causes", ()))
    ]
    return _build_typed_frame(rows, {"source": str, "target": str, "stability": float, "direction_share": float})


def _get_stability_columns(stability: EdgeStability, a: str, b: str) -> dict[str, Any]:
    return {"stability": stability.get_stability(a, b), "direction_share": stability.get_direction_share(a, b)}


def _build_typed_frame(rows: list[dict[str, Any]], dtypes: dict[str, Any]) -> pd.DataFrame:
    columns = {}
    for name, dtype in dtypes.items():
        values = [row[name] for row in rows]
        columns[name] = pd.array(values, dtype="str") if dtype is str else np.array(values, dtype)
    return pd.DataFrame(columns, copy=False)

"""Results derived from a project's state. Each is cached on its inputs, so it is never stale."""

from collections.abc import Collection
from dataclasses import astuple, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from workbench.caching import memoize
from workbench.data.experiments import Experiments
from workbench.data.readers.cells import CellGrid
from workbench.data.settings import Dataset, build_dataset
from workbench.data.variables import is_numeric_column
from workbench.errors import ProjectStateError
from workbench.graph.causal_graph import CausalGraph, to_networkx
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.graph.layout import compute_layered_layout
from workbench.graph.provenance import Provenance, attach_provenance
from workbench.graph.shifts import canonicalize_knowledge
from workbench.graph.time_layout import compute_time_layout
from workbench.model.bins import Bins
from workbench.model.overrides import Override
from workbench.project.state import DatasetSource, LearningRun, ProjectState
from workbench.project.storage.tables import load_cells
from workbench.review.decision_log import get_effective_verdicts, get_reviewer_verdicts
from workbench.review.ranking import EdgeWeightFunction, RankedEdge, rank_edges
from workbench.review.reviewed_graph import LearnedGraph, ReviewedGraph, apply_verdicts
from workbench.review.time_series import merge_lagged_verdicts_into_knowledge

if TYPE_CHECKING:
    from workbench.model.network import Model
    from workbench.stats.preparation import PreparedTable


@memoize(maxsize=2)
def _load_cached_cells(path: Path, sha256: str, encoding: str | None, sheet: str | None) -> CellGrid:
    """Load the cells at `path`. The other parameters only form the cache key."""
    return load_cells(path)


@memoize(maxsize=3)
def get_dataset(source: DatasetSource) -> Dataset:
    cells = _load_cached_cells(source.path, source.sha256, source.read_options.encoding, source.read_options.sheet)
    return build_dataset(cells, source.read_options, source.column_settings, dict(source.filters), source.timeline)


def get_experiments(source: DatasetSource, found: Experiments | None = None) -> Experiments | None:
    """Return the experiments of `source`, or those that a run `found`, restricted to the rows and columns in use."""
    return source.experiments and (found or source.experiments).restrict_to(get_frame_with_clusters(source, None))


def list_variable_names(project: ProjectState) -> list[str]:
    return list(project.column_ids if project.saved_model else get_dataset(project.source).frame)


def get_current_run(project: ProjectState) -> LearningRun:
    """Return the latest run of `project`. Raise ProjectStateError if there is none, or it is stale."""
    if not project.runs:
        message = "There is no graph yet. Learn one from the data, or choose to draw it by hand."
        raise ProjectStateError(message, code="no_run")
    run = project.runs[-1]
    if run.is_learned and not (
        project.is_run_current(run) and set(run.learned_graph.pdag.nodes) <= set(list_variable_names(project))
    ):
        raise ProjectStateError(
            "The data or what you know has changed since the graph was learned. Learn again; every verdict is kept.",
            code="stale_run",
        )
    return run


def get_learned_graph(project: ProjectState) -> LearnedGraph:
    run = get_current_run(project)
    ever_learned = frozenset(pair for past_run in project.runs for pair in past_run.learned_graph.learned_pairs)
    learned_graph = replace(run.learned_graph, previously_learned_pairs=ever_learned)
    return learned_graph if run.is_learned else align_to_current_variables(learned_graph, project)


def align_to_current_variables(learned_graph: LearnedGraph, project: ProjectState) -> LearnedGraph:
    """Return `learned_graph` on the current variables of `project`. New variables are isolated nodes."""
    names, pdag = set(list_variable_names(project)), learned_graph.pdag
    pdag = pdag.restrict_to(names).with_lags(pdag.lags if project.saved_model else project.lags)
    weights = {edge: weight for edge, weight in learned_graph.weights.items() if names.issuperset(edge)}
    constrained_pairs = frozenset(filter(names.issuperset, learned_graph.constrained_pairs))
    return replace(learned_graph, pdag=pdag, weights=weights, constrained_pairs=constrained_pairs)


def get_effective_knowledge(project: ProjectState, names: Collection[str]) -> Knowledge:
    """Return the background knowledge merged with the verdicts, for the next run on the variables `names`."""
    return merge_lagged_verdicts_into_knowledge(project.knowledge, project.log, names, project.time_axis)


@memoize(maxsize=8)
def get_reviewed_graph(project: ProjectState) -> ReviewedGraph:
    return apply_verdicts(get_learned_graph(project), project.knowledge, get_effective_verdicts(project.log))


@memoize(maxsize=8)
def get_ranked_edges(project: ProjectState, suggested_edges: tuple[DirectedEdge, ...] = ()) -> tuple[RankedEdge, ...]:
    run = get_current_run(project)
    group_column = project.question.group if run.request.within_groups else None
    weight_function: EdgeWeightFunction = (
        (lambda *_: (None, 0, 0))
        if project.saved_model
        else get_weight_function(project.source, group_column, run.experiments)
    )
    graph, learned = get_reviewed_graph(project), run.learned_graph
    return rank_edges(
        graph, weight_function, run.stability, learned.constrained_pairs, suggested_edges, learned.is_model_confirmed
    )


@memoize(maxsize=3)
def get_prepared_data(source: DatasetSource, found: Experiments | None) -> PreparedTable:
    from workbench.stats import preparation  # deferred: it imports numba

    dataset = get_dataset(source)
    if experiments := get_experiments(source, found):
        return preparation.prepare_experiments(
            dataset.frame, experiments, experiments.read_labels(dataset.filtered_frame)
        )
    return preparation.prepare_table(dataset.frame)


@memoize(maxsize=3)
def get_weight_function(
    source: DatasetSource, group_column: str | None = None, found: Experiments | None = None
) -> EdgeWeightFunction:
    """Return a cached edge weight function. With `group_column`, weights are measured within its clusters."""
    from workbench.stats.clusters import encode_clusters
    from workbench.stats.weights import compute_edge_weight, compute_within_cluster_weight
    from workbench.stats.within_cluster import to_variable_array

    if not group_column:
        return lru_cache(maxsize=20_000)(
            lambda *edge: astuple(compute_edge_weight(get_prepared_data(source, found), *edge))
        )
    dataset = get_dataset(source)
    columns = {name: to_variable_array(column) for name, column in dataset.frame.items()}
    codes = encode_clusters(dataset.filtered_frame[group_column])
    return lru_cache(maxsize=20_000)(
        lambda *edge: astuple(compute_within_cluster_weight(get_prepared_data(source, found), columns, codes, *edge))
    )


def get_node_positions(project: ProjectState) -> dict[str, tuple[float, float]]:
    """Return the run's layout, which verdicts do not change, overridden by the positions that the user saved."""
    pdag = get_reviewed_graph(project).pdag
    default_positions = compute_graph_layout(pdag.nodes, frozenset(get_learned_graph(project).weights), pdag.lags)
    return {name: project.positions.get(name, default_positions[name]) for name in pdag.nodes}


@memoize(maxsize=16)
def compute_graph_layout(
    nodes: tuple[str, ...], dag: frozenset[DirectedEdge], lags: int
) -> dict[str, tuple[float, float]]:
    return (compute_time_layout if lags else compute_layered_layout)(nodes, dag)


def get_applicable_bins(project: ProjectState) -> dict[str, Bins]:
    """Return the saved bins that apply now.

    Bins stay saved but unused while their column is excluded or of another kind, or their target is absent.
    """
    frame = get_dataset(project.source).frame
    return {
        name: bins
        for name in frame
        if (bins := project.bins.get(project.time_axis.get_variable(name)))
        and is_numeric_column(frame[name]) != (bins.method == "merge")
        and bins.target in (None, *frame)
    }


def get_model(project: ProjectState) -> Model:
    """Return the project's imported model, or the reviewed graph fitted to its rows."""
    if project.saved_model:
        return _parse_saved_model(project.saved_model)
    graph, bins = get_reviewed_graph(project), tuple(get_applicable_bins(project).items())
    settings = project.prior, bins, project.overrides, project.question.group
    return _fit_cached_model(project.source, graph.pdag, graph.dag, *settings, get_provenance(project))


def get_provenance(project: ProjectState) -> Provenance:
    """Return the constraints and rejected edges behind the reviewed graph, and the bootstrap support of its edges."""
    run, nodes = get_current_run(project), get_reviewed_graph(project).pdag.nodes
    rejections = tuple(
        (*pair, " and ".join(filter(None, verdicts)))
        for pair, verdicts in get_reviewer_verdicts(project.log).items()
        if set(pair) <= set(nodes) and all(verdict.rule.has_edge is False for verdict in verdicts.values())
    )
    experiments = get_experiments(project.source, run.experiments)
    if not run.is_learned:
        return Provenance(rejections=rejections, time_axis=project.time_axis, experiments=experiments)
    knowledge = canonicalize_knowledge(get_effective_knowledge(project, nodes), nodes, project.time_axis)
    support = run.stability.list_support() if run.stability else ()
    return Provenance(True, knowledge, rejections, support, project.time_axis, experiments)


@memoize(maxsize=2)
def _parse_saved_model(text: str) -> Model:
    from workbench.model.formats import parse_model

    return parse_model(text.encode(), "model.json")


@memoize(maxsize=4)
def _fit_cached_model(
    source: DatasetSource,
    pdag: CausalGraph,
    dag: frozenset[DirectedEdge],
    prior: str,
    bins: tuple[tuple[str, Bins], ...],
    overrides: tuple[Override, ...],
    group: str | None,
    provenance: Provenance,
) -> Model:
    from workbench.effects.fitted_model import fit  # deferred: it imports numba

    graph, frame = attach_provenance(to_networkx(pdag, dag), provenance), get_frame_with_clusters(source, group)
    return fit(graph, frame, prior, bins=dict(bins), overrides=overrides, group=group)


def get_frame_with_clusters(source: DatasetSource, group: str | None) -> pd.DataFrame:
    """Return the variables with their dependence structure: the time series frame, or the key columns added."""
    dataset = get_dataset(source)
    if dataset.series:
        return dataset.series.frame
    keys = {
        name: dataset.filtered_frame[name] for name in (group, source.experiments and source.experiments.column) if name
    }
    return dataset.frame.assign(**keys) if keys else dataset.frame

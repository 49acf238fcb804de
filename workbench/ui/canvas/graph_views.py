"""Read-only graph views: a run, a comparison of two runs, marginals under a scenario, and highlighted paths."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import streamlit as st

from workbench.discovery.comparison import AGREE, DIRECTION, ONLY_A, ONLY_B, GraphComparison
from workbench.graph.causal_graph import CausalGraph, Pair, make_pair
from workbench.messages import format_names, format_percent, format_range
from workbench.project import results
from workbench.project.distributions import compare_distributions, list_nearest_variables
from workbench.project.state import LearningRun, ProjectState
from workbench.review.statuses import EDGE_STYLES, get_circle_style
from workbench.ui import session
from workbench.ui.canvas.component import Payload, build_edge_payload, build_node_payload, mount_graph_view

if TYPE_CHECKING:
    from workbench.model.network import Model

_MAX_READABLE_NODE_COUNT, _SUBGRAPH_NODE_COUNT = 36, 20  # for nodes drawn as bar charts


def render_run_graph(project: ProjectState, run: LearningRun) -> None:
    pdag, weights = run.learned_graph.pdag, run.learned_graph.weights
    edges = _build_pdag_edges(project, pdag, weights)
    legend = {"agree": "Direction settled", "unsettled": "Direction unsettled"} | _build_confounder_legend(edges)
    _render_graph(project, f"run-{run.id}", pdag.nodes, weights, edges, legend)


def render_comparison_graph(
    project: ProjectState, first_run: LearningRun, second_run: LearningRun, comparison: GraphComparison
) -> None:
    edges = []
    for entry in comparison.pairs:
        mark = "--" if entry.status == DIRECTION else entry.in_a or entry.in_b
        endpoints = entry.pair[::-1] if mark in ("<-", "<-o") else entry.pair
        edges.append(_build_edge(project, endpoints, mark not in ("--", "o-o", "<->"), entry.status, weight=0.3))
    layout_dag = nx.DiGraph(list(first_run.learned_graph.weights))
    layout_dag.add_nodes_from(second_run.learned_graph.pdag.nodes)
    for source, target in second_run.learned_graph.weights:
        if not nx.has_path(layout_dag, target, source):
            layout_dag.add_edge(source, target)
    legend = {
        AGREE: "Both agree",
        DIRECTION: "Direction differs",
        ONLY_A: f"Only run {first_run.id}",
        ONLY_B: f"Only run {second_run.id}",
    }
    _render_graph(project, f"runs-{first_run.id}-{second_run.id}", layout_dag, layout_dag.edges, edges, legend)


def render_marginals_graph(
    project: ProjectState, model: Model, evidence: dict[str, str], do: dict[str, Any], outcome: str
) -> None:
    """Render the graph with each variable's marginal before and after `evidence` and the intervention `do`.

    A large graph is reduced to the variables nearest to `outcome` and the scenario's variables.
    """
    positions = results.get_node_positions(project)
    if len(positions) > _MAX_READABLE_NODE_COUNT:
        names = list_nearest_variables(model, outcome, [*do, *evidence], _SUBGRAPH_NODE_COUNT)
        st.caption(f"Of {len(positions)} variables, these are the ones that you asked about and those nearest to them.")
        directed_edges = frozenset(filter(set(names).issuperset, model.network.directed_edges))
        positions = results.compute_graph_layout(tuple(sorted(names)), directed_edges, project.lags)
    before, after = compare_distributions(model, list(positions), evidence, do, outcome)
    if unanswered := [name for name in positions if name not in after]:
        message = f"No filled bars for {format_names(unanswered)}: ask about one as the outcome to see why."
        st.caption(session.format_message(message))
    positions = {name: (x, 1.25 * y) for name, (x, y) in positions.items()}
    nodes = build_node_payload(project, positions)
    for name, node in zip(positions, nodes, strict=True):
        bars = np.vstack([before[name], after.get(name, np.zeros((2, len(before[name]))))]).T.round(4).tolist()
        tooltip_lines = (
            f"{state}: {format_percent(baseline)}"
            + (f" → {format_range(format_percent(low), format_percent(high))}" if name in after else "")
            for state, (baseline, low, high) in zip(model.variables[name].states[:25], bars, strict=False)
        )
        annotation = "set" if name in do else "seen" if name in evidence else ""
        node.update(bars=bars, annotation=annotation, tooltip="\n".join([node["label"], *tooltip_lines]))
    directed_edges = frozenset(edge for edge in model.network.directed_edges if positions.keys() >= set(edge))
    weights = {
        edge: 0.1 for edge in sorted(directed_edges) if not (edge in model.pdag.directed_edges and edge[1] in do)
    }
    edges = _build_pdag_edges(project, model.pdag.restrict_to(positions), weights)
    height = min(900, np.ptp([y for _, y in positions.values()]) + 130)
    legend = {"agree": "Causes", "unsettled": "Direction unsettled"} | _build_confounder_legend(edges)
    mount_graph_view("distributions", f"{project.id}:what-if:{hash(tuple(positions))}", nodes, edges, legend, height)


def render_highlighted_path(project: ProjectState, path: Sequence[str], marked_nodes: Collection[str]) -> None:
    """Render the reviewed graph with `path` highlighted and `marked_nodes` outlined."""
    path_pairs = {make_pair(*step) for step in pairwise(path)}
    edges = [
        _build_edge(project, (edge.source, edge.target), bool(edge.settled_by), "agree")
        | {"hasLatentConfounder": edge.has_hidden_cause}
        | ({"style": "confirmed", "weight": 0.9} if make_pair(edge.source, edge.target) in path_pairs else {})
        for edge in results.get_reviewed_graph(project).edges
        if edge.is_direct or edge.has_hidden_cause
    ]
    positions = results.get_node_positions(project)
    nodes = build_node_payload(project, positions)
    for name, node in zip(positions, nodes, strict=True):
        node["selected"] = name in marked_nodes
    mount_graph_view("paths", f"{project.id}:paths", nodes, edges, {})


def render_undirected_graph(project: ProjectState, pairs: Sequence[Pair]) -> None:
    edges = [_build_edge(project, pair, False, "agree", weight=0.2) for pair in pairs]
    nodes = build_node_payload(project, results.get_node_positions(project))
    mount_graph_view("undirected", f"{project.id}:undirected", nodes, edges, {})


def _build_pdag_edges(project: ProjectState, pdag: CausalGraph, weights: Mapping[Pair, float]) -> list[Payload]:
    """Return the edges of `pdag` that have `weights`, and its latent confounders between nonadjacent variables."""
    edges = []
    for edge, weight in weights.items():
        is_directed = edge in pdag.directed_edges
        style = get_circle_style(is_directed) if make_pair(*edge) in pdag.circle_pairs else ""
        edges.append(_build_edge(project, edge, is_directed, style, weight=weight))
    pairs = [
        (a, b)
        for a, b in sorted(pdag.bidirected_edges)
        if b not in pdag.neighbors[a] and pdag.time_axis.is_canonical((a, b))
    ]
    return edges + [_build_edge(project, pair, False, "hidden", hasLatentConfounder=True) for pair in pairs]


def _build_confounder_legend(edges: Sequence[Payload]) -> dict[str, str]:
    styles = {edge["style"] for edge in edges} - {"agree", "unsettled"}
    return {key: style.label for key, style in EDGE_STYLES.items() if key in styles}


def _build_edge(project: ProjectState, endpoints: Pair, is_directed: bool, style: str = "", **fields: Any) -> Payload:
    """Return the payload of the edge between the columns `endpoints`. The default `style` depends on `is_directed`."""
    source_id, target_id = (project.column_ids[name] for name in endpoints)
    style = style or ("agree" if is_directed else "unsettled")
    return build_edge_payload(source_id, target_id, style, is_directed, **fields)


def _render_graph(
    project: ProjectState,
    key: str,
    nodes: Iterable[str],
    dag: Iterable[Pair],
    edges: list[Payload],
    legend: dict[str, str],
) -> None:
    """Render `edges`, with `nodes` positioned by a layered layout of `dag`."""
    positions = results.compute_graph_layout(tuple(sorted(nodes)), frozenset(dag), project.lags)
    mount_graph_view(key, f"{project.id}:{key}", build_node_payload(project, positions), edges, legend)

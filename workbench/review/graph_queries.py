"""Queries on the reviewed graph that need no data: d-connection, backdoor adjustment and feature relevance.

Undirected edges are oriented as in the graph's DAG extension, and reported if an adjustment set depends on them.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

import networkx as nx

from workbench.graph.causal_graph import Pair
from workbench.graph.equivalence import enumerate_orientations, extend_to_dag
from workbench.graph.separation import (
    find_adjustment_set,
    find_backdoor_path,
    find_causal_path_nodes,
    find_d_connecting_path,
)
from workbench.review.reviewed_graph import ReviewedGraph

_MAX_ORIENTATION_COUNT = 64


@dataclass(frozen=True)
class BackdoorAdjustment:
    adjustment_set: frozenset[str] | None  # None if no set of observed variables is valid
    backdoor_path: list[str] | None
    is_cause: bool
    edges_to_orient: tuple[Pair, ...]  # undirected edges at the treatment, if some orientation invalidates the set


def _drop_latent_nodes(path: list[str] | None) -> list[str] | None:
    return path and [node for node in path if isinstance(node, str)]


def find_connecting_path(
    reviewed_graph: ReviewedGraph, x: str, y: str, conditioning_set: Collection[str]
) -> list[str] | None:
    """Return a path that d-connects `x` and `y` given `conditioning_set`, or None if they are d-separated."""
    return _drop_latent_nodes(find_d_connecting_path(reviewed_graph.extension.latent_dag, x, y, conditioning_set))


def find_backdoor_adjustment(reviewed_graph: ReviewedGraph, treatment: str, outcome: str) -> BackdoorAdjustment:
    """Find a backdoor adjustment set for the effect of `treatment` on `outcome`, without redundant variables.

    The set is also checked against up to _MAX_ORIENTATION_COUNT orientations of the undirected edges at `treatment`.
    """
    graph, pdag = reviewed_graph.extension.assume_confounders([treatment]).latent_dag, reviewed_graph.pdag
    covariates = find_adjustment_set(graph, [treatment], outcome)
    for name in sorted(covariates or ()):  # remove redundant variables
        assert covariates is not None
        if not find_backdoor_path(graph, treatment, outcome, covariates - {name}):
            covariates = covariates - {name}
    undirected_edges = sorted(edge for edge in pdag.undirected_edges if treatment in edge)
    orientations = islice(enumerate_orientations(pdag, undirected_edges), _MAX_ORIENTATION_COUNT)
    dags = (pdag.with_dag(extend_to_dag(orientation, reviewed_graph.dag)).latent_dag for orientation in orientations)
    adjusted = covariates or set()
    is_always_valid = not any(
        find_backdoor_path(dag, treatment, outcome, adjusted) or nx.descendants(dag, treatment) & adjusted
        for dag in dags
    )
    return BackdoorAdjustment(
        None if covariates is None else frozenset(covariates),
        _drop_latent_nodes(find_backdoor_path(graph, treatment, outcome)),
        bool(find_causal_path_nodes(graph, [treatment], outcome)),
        () if is_always_valid else tuple(undirected_edges),
    )


def classify_feature_relevance(reviewed_graph: ReviewedGraph, target: str) -> dict[str, str]:
    """Classify each variable by its relevance for predicting `target`.

    The Markov blanket is "strongly relevant", the rest of the connected component "weakly relevant" (it adds
    nothing given the blanket), and every other variable "irrelevant".
    """
    graph, features = reviewed_graph.extension.latent_dag, set(reviewed_graph.pdag.nodes) - {target}
    component = nx.node_connected_component(graph.to_undirected(as_view=True), target)

    def classify_feature(name: str) -> str:
        if name not in component:
            return "irrelevant"
        return "weakly relevant" if nx.is_d_separator(graph, target, name, features - {name}) else "strongly relevant"

    return {name: classify_feature(name) for name in sorted(features)}

"""Paths in a DAG: causal and backdoor paths, d-separation and adjustment sets."""

from collections.abc import Collection, Iterable, Mapping

import networkx as nx


def find_descendants(dag: nx.DiGraph, names: Collection[str]) -> set[str]:
    """Return `names` and all their descendants."""
    return _find_reachable(dag.succ, names)


def find_ancestors(dag: nx.DiGraph, names: Collection[str]) -> set[str]:
    """Return `names` and all their ancestors."""
    return _find_reachable(dag.pred, names)


def _find_reachable(
    neighbors: Mapping[str, Iterable[str]], names: Collection[str], excluded: Collection[str] = ()
) -> set[str]:
    reached, pending = set(names), list(names)
    while pending:
        for neighbor in neighbors[pending.pop()]:
            if neighbor not in reached and neighbor not in excluded:
                reached.add(neighbor)
                pending.append(neighbor)
    return reached


def find_causal_path_nodes(dag: nx.DiGraph, treatments: Collection[str], outcome: str) -> set[str]:
    """Return the mediators between `treatments` and `outcome`, and `outcome`; empty if there is no causal path."""
    children = {child for name in treatments for child in dag.successors(name)} - set(treatments)
    return _find_reachable(dag.succ, children, treatments) & _find_reachable(dag.pred, [outcome], treatments)


def find_backdoor_path_nodes(dag: nx.DiGraph, treatments: Collection[str], outcome: str) -> set[str]:
    """Return the nodes on collider-free backdoor paths from `treatments` to `outcome`."""
    treatment_ancestors = find_ancestors(dag, treatments) - set(treatments)
    outcome_ancestors = _find_reachable(dag.pred, [outcome], treatments)
    confounder_descendants = _find_reachable(dag.succ, treatment_ancestors & outcome_ancestors, treatments)
    return confounder_descendants & (treatment_ancestors | outcome_ancestors)


def find_adjustment_set(
    dag: nx.DiGraph, treatments: Collection[str], outcome: str, required_nodes: Collection[str] = ()
) -> set[str] | None:
    """Return a valid adjustment set for the effect of `treatments` on `outcome`, or None if none is found.

    The optimal (minimum variance) set is tried first (Henckel, Perković and Maathuis 2022). The set contains
    `required_nodes`, which must not be descendants of `treatments`. Nodes that are not strings are latent.
    """
    mediators = find_causal_path_nodes(dag, treatments, outcome)
    forbidden = find_descendants(dag, treatments)
    if forbidden.intersection(required_nodes):
        return None
    backdoor_graph = nx.DiGraph(nx.restricted_view(dag, [], [(a, b) for a in treatments for b in mediators]))
    parent_sets = [
        {parent for name in names for parent in dag.predecessors(name)}
        for names in (mediators, {*mediators, *treatments})
    ]
    # If any valid set exists, the set of all ancestors is valid (van der Zander, Liśkiewicz and Textor 2014).
    for candidates in (*parent_sets, find_ancestors(dag, [outcome, *treatments, *required_nodes])):
        observed = {name for name in candidates if isinstance(name, str)}
        covariates = observed.union(required_nodes) - forbidden - {outcome}
        if nx.is_d_separator(backdoor_graph, set(treatments), {outcome}, covariates):
            return covariates
    return None


def find_backdoor_path(
    dag: nx.DiGraph, treatment: str, outcome: str, conditioning_set: Collection[str] = ()
) -> list[str] | None:
    """Return a shortest backdoor path from `treatment` to `outcome` that is open given `conditioning_set`."""
    backdoor_graph = nx.restricted_view(dag, [], list(dag.out_edges(treatment)))
    return find_d_connecting_path(backdoor_graph, treatment, outcome, conditioning_set)


def find_d_connecting_path(
    graph: nx.DiGraph, start: str, outcome: str, conditioning_set: Collection[str]
) -> list[str] | None:
    """Return a shortest open path from `start` to `outcome` given `conditioning_set`, or None if d-separated."""
    conditioned_ancestors = find_ancestors(graph, conditioning_set)
    paths = [([start], True)]
    visited: set[tuple[str, bool]] = set()
    for path, came_from_child in paths:
        node = path[-1]
        if node == outcome:
            return path
        can_visit_parents = node not in conditioning_set if came_from_child else node in conditioned_ancestors
        parent_steps = [(parent, True) for parent in graph.predecessors(node) if can_visit_parents]
        child_steps = [(child, False) for child in graph.successors(node) if node not in conditioning_set]
        for step in sorted({*parent_steps, *child_steps} - visited, key=str):
            if step[0] not in path:
                visited.add(step)
                paths.append(([*path, step[0]], step[1]))
    return None

"""Query-specific Bayesian networks that remain valid under latent confounding."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from workbench.errors import NotIdentifiedError
from workbench.graph.causal_graph import CausalGraph, Pair
from workbench.graph.districts import extract_ancestral_subgraph, find_conditioning_sets, find_district
from workbench.messages import format_names, format_pairs, quote_name
from workbench.model.cpt import ProbabilityTable
from workbench.model.inference.circuit import BayesianNetwork

CptFitter = Callable[[str, tuple[str, ...]], ProbabilityTable]


class _NaturalValue(str):
    """The node for the value that `variable` would have had without the intervention."""

    variable: str


def get_source_variable(node: str) -> str:
    """Return the variable that a node of a query network stands for."""
    return node.variable if isinstance(node, _NaturalValue) else node


class LatentConfoundingError(NotIdentifiedError):
    """The effect is not identified because of a latent confounder."""


def describe_confounding(treatment: str, effects: Collection[str]) -> str:
    """Return the message for a `treatment` that shares a district with its descendants `effects`."""
    return (
        f"These data cannot answer that: hidden common causes tie {quote_name(treatment)} to its own effect "
        f"{format_names(sorted(effects), 3)}, and the two cannot be told apart. "
        "Measure the common cause, or run an experiment."
    )


def describe_possible_confounding(pairs: Collection[Pair]) -> str:
    """Return the message for an effect that is not identified because the edges `pairs` of a PAG may be confounded."""
    return (
        f"These data cannot answer that: something unmeasured may cause both ends of {format_pairs(sorted(pairs))}. "
        "Review that, measure the common cause, or run an experiment."
    )


def build_query_network(
    graph: CausalGraph, targets: Collection[str], intervened: Collection[str], fit_cpt: CptFitter
) -> BayesianNetwork:
    """Build a network over `targets` and their ancestors in which the CPTs of `intervened` can be replaced.

    An intervened variable with a bidirected edge is split in two. Its district still conditions on the
    natural value, which carries information about the latent confounder; all other variables condition on
    the assigned value. Raises LatentConfoundingError if the district contains a child of that variable.
    """
    subgraph = extract_ancestral_subgraph(graph, targets)
    ancestors = set(subgraph.nodes)
    tables = {name: fit_cpt(name, parents) for name, parents in find_conditioning_sets(subgraph).items()}
    for name in sorted(ancestors.intersection(intervened)):
        members = find_district(name, subgraph.bidirected_edges, ancestors)
        if child := min((member for member in members if (name, member) in subgraph.directed_edges), default=None):
            raise LatentConfoundingError(describe_confounding(name, [child]), code="not_identified")
        if len(members) > 1:
            natural = _NaturalValue(name.ljust(max(map(len, (*graph.nodes, *tables))) + 1, "\0"))  # no node is as long
            natural.variable = name
            for member in [node for node in tables if get_source_variable(node) in members]:
                parents = tuple(natural if parent == name else parent for parent in tables[member].parents)
                tables[member] = replace(tables[member], parents=parents)
            tables[natural] = tables[name]
            tables[name] = ProbabilityTable((natural,), np.eye(tables[name].values.shape[-1]))
    return BayesianNetwork(tables, graph.directed_edges)

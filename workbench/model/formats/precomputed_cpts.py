"""The CPTs that a model would fit on demand, precomputed so that it gives the same answers without rows.

An intervention needs CPTs other than the model's own under latent confounding, or if undirected edges
form an ambiguous triple. Otherwise every DAG extension follows from the model's joint distribution.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice, product

import networkx as nx

from workbench import limits
from workbench.graph.causal_graph import CausalGraph, build_parent_map, make_pair
from workbench.graph.districts import extract_ancestral_subgraph, find_conditioning_sets
from workbench.model.cpt import ProbabilityTable
from workbench.model.formats.raw_network import MAX_PARENT_COUNT, Family
from workbench.model.network import Model

_MAX_SETS_PER_VARIABLE = 256  # conditioning sets


def precompute_cpts(model: Model) -> tuple[dict[Family, ProbabilityTable] | None, bool]:
    """Return the additional CPTs of `model`, smallest first up to the size limit, and whether they are complete."""
    pdag, training = model.pdag, model.training
    if training is None:
        return None if model.precomputed_cpts is None else dict(model.precomputed_cpts), True
    if not (pdag.bidirected_edges or pdag.ambiguous_triples):
        return None, True
    families, is_complete = set(_generate_reference_families(model)), True
    for name, candidate_sets in _enumerate_conditioning_sets(pdag):
        sets = list(islice(candidate_sets, _MAX_SETS_PER_VARIABLE + 1))
        is_complete &= len(sets) <= _MAX_SETS_PER_VARIABLE
        families.update((name, tuple(sorted(conditioning_set))) for conditioning_set in sets)

    def count_cells(family: Family) -> int:
        return math.prod(model.variables[member].cardinality for member in (family[0], *family[1]))

    families -= {(name, table.parents) for name, table in model.tables.items()}
    tables: dict[Family, ProbabilityTable] = {}
    remaining_cells = limits.MAX_CPT_CELL_COUNT
    for family in sorted(families, key=lambda family: (count_cells(family), family)):
        if (remaining_cells := remaining_cells - count_cells(family)) < 0 or len(family[1]) > MAX_PARENT_COUNT:
            return tables, False
        tables[family] = training.fit_cpt(*family)
    return tables, is_complete


def _generate_reference_families(model: Model) -> Iterator[Family]:
    """Yield the families needed by single-variable queries on the DAG of `model`.

    They are included even if there are too many conditioning sets to enumerate.
    """
    graph = model.pdag.with_dag(model.network.directed_edges)
    for name in nx.DiGraph(graph.directed_edges) if graph.bidirected_edges else ():
        yield from find_conditioning_sets(extract_ancestral_subgraph(graph, [name])).items()


def _enumerate_conditioning_sets(pdag: CausalGraph) -> Iterator[tuple[str, Iterator[set[str]]]]:
    """Yield each variable with its possible conditioning sets: a subset of its district, plus their parents."""
    directed_parents = build_parent_map(pdag.nodes, pdag.directed_edges)
    bidirected_graph = nx.Graph(pdag.bidirected_edges)
    directed_graph = nx.DiGraph(pdag.directed_edges)
    for graph in (bidirected_graph, directed_graph):
        graph.add_nodes_from(pdag.nodes)

    def list_parent_sets(name: str) -> list[tuple[str, ...]]:
        sets = [directed_parents[name]]
        for node in sorted(pdag.neighbors[name]):
            if make_pair(name, node) in pdag.undirected_edges:
                sets += [(*old, node) for old in sets if all(pdag.allows_collider(other, name, node) for other in old)]
                del sets[_MAX_SETS_PER_VARIABLE + 1 :]
        return sets

    parent_sets_by_node = {name: list_parent_sets(name) for name in pdag.nodes}

    def generate_sets(name: str) -> Iterator[set[str]]:
        descendants, subsets = nx.descendants(directed_graph, name), [frozenset([name])]
        for subset in subsets:  # the list is extended during iteration (breadth-first)
            for parents in product(*(parent_sets_by_node[member] for member in sorted(subset))):
                yield {*subset, *chain(*parents)} - {name}
            boundary = sorted(nx.node_boundary(bidirected_graph, subset) - descendants)
            subsets += [extended for node in boundary if (extended := subset | {node}) not in subsets]

    return ((name, generate_sets(name)) for name in pdag.nodes)

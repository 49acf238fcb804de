"""Simulated networks and probes whose true probabilities are known."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True, eq=False)
class ProbeExperiment:
    links: pd.DataFrame
    probes: pd.DataFrame
    pairs: pd.DataFrame  # with the true probability, and an outcome sampled from it
    nodes: pd.DataFrame


def make_pair_frame(pairs, **columns):
    return pd.DataFrame(list(pairs), columns=["source", "target"]).assign(**columns)


def build_experiment(graph, probed, tested, rule, rng):
    """Sample outcomes of the `probed` and `tested` pairs of `graph` with the probabilities from `rule`.

    Node names are permuted, and each undirected link is listed once, in a random direction.
    """
    names = dict(zip(graph, rng.permutation(len(graph)).tolist(), strict=True))
    edges = [edge if graph.is_directed() or rng.random() < 0.5 else edge[::-1] for edge in graph.edges]

    def rename_pairs(pairs):
        return make_pair_frame((names[u], names[v]) for u, v in pairs)

    def sample_outcomes(pairs):
        probabilities = np.array([rule(graph, u, v) for u, v in pairs], float)
        return rename_pairs(pairs).assign(
            truth=probabilities, outcome=(rng.random(len(pairs)) < probabilities).astype(int)
        )

    nodes = pd.DataFrame([{"node": names[node], **values} for node, values in graph.nodes(data=True)])
    return ProbeExperiment(
        rename_pairs(edges).sample(frac=1, random_state=rng), sample_outcomes(probed), sample_outcomes(tested), nodes
    )


def make_small_world_graph(node_count, rng):
    return nx.connected_watts_strogatz_graph(node_count, 4, 0.3, seed=int(rng.integers(2**31)))


def count_common_neighbours(graph, u, v):
    return len(graph[u].keys() & graph[v].keys())


def compute_common_neighbour_probability(graph, u, v):
    return (0.1, 0.7, 0.9)[min(count_common_neighbours(graph, u, v), 2)]


def compute_walk_degree_probability(graph, u, v):
    walk_count = sum(count_common_neighbours(graph, neighbour, v) for neighbour in graph[u])
    return expit(-1.5 + walk_count - 0.5 * (graph.degree(u) + graph.degree(v) - 8))


def sample_unlinked_pairs(graph, nodes, pair_count, rng):
    """Sample `pair_count` distinct unlinked pairs of `nodes` in random order, half with a common neighbour."""
    near_pairs, distant_pairs = {}, {}
    while len(near_pairs) + len(distant_pairs) < pair_count:
        u, v = (nodes[index] for index in rng.integers(len(nodes), size=2))
        if len(distant_pairs) == pair_count // 2 and len(nodes) > 100:  # uniform sampling finds near pairs too slowly
            v = u
            for _ in range(2):
                v = list(graph[v])[rng.integers(len(graph[v]))] if graph[v] else v
        if u != v and v in nodes and v not in graph[u]:
            bucket = near_pairs if count_common_neighbours(graph, u, v) else distant_pairs
            if len(bucket) < pair_count // 2:
                bucket.setdefault(frozenset((u, v)), (u, v))
    pairs = [*near_pairs.values(), *distant_pairs.values()]
    return [pairs[index] for index in rng.permutation(pair_count)]


def make_islands_experiment(seed):
    rng = np.random.default_rng(seed)
    island = make_small_world_graph(60, rng)
    graph = nx.disjoint_union(island, island)
    probed = sample_unlinked_pairs(graph, range(60), 200, rng)
    return build_experiment(
        graph, probed, [(u + 60, v + 60) for u, v in probed], compute_common_neighbour_probability, rng
    )


def is_aunt(graph, u, v):
    parents = [*graph.pred[v]]
    return graph.nodes[u]["sex"] == "f" and any(
        u != parent and graph.pred[u].keys() & graph.pred[parent].keys() for parent in parents
    )


def make_family_experiment(seed, rule=is_aunt):
    rng, forest = np.random.default_rng(seed), nx.DiGraph()

    def add_family_tree(generations):
        forest.add_node(node := len(forest), sex="fm"[rng.integers(2)])
        for _ in range(rng.integers(1, 4) if generations else 0):
            forest.add_edge(node, add_family_tree(generations - 1))
        return node

    roots = [add_family_tree(3) for _ in range(30)]
    trees = map(range, roots, [*roots[1:], len(forest)], strict=False)
    pairs = np.array([(u, v) for tree in trees for u in tree for v in tree if u != v])
    is_positive = np.array([bool(rule(forest, u, v)) for u, v in pairs.tolist()])

    def sample_balanced_pairs():
        count = min(150, is_positive.sum())
        return np.vstack([rng.choice(pairs[is_positive == value], count, replace=False) for value in (True, False)])

    graph = nx.disjoint_union(forest, forest)
    return build_experiment(
        graph, sample_balanced_pairs().tolist(), (sample_balanced_pairs() + len(forest)).tolist(), rule, rng
    )


def _make_perturbed_copies(rng):
    graph = nx.disjoint_union_all([make_small_world_graph(100, rng)] * 20)
    graph.remove_edges_from([edge for edge in graph.edges if rng.random() < 0.05])
    graph.add_edges_from(rng.choice(2000, 2, replace=False).tolist() for _ in range(200))
    return graph, [
        pair
        for offset in range(0, 2000, 100)
        for pair in sample_unlinked_pairs(graph, range(offset, offset + 100), 100, rng)
    ]


def make_near_symmetric_experiment(seed, rule=compute_common_neighbour_probability):
    graph, pairs = _make_perturbed_copies(rng := np.random.default_rng(seed))
    return build_experiment(graph, pairs[:1000], pairs[1000:], rule, rng)


def make_unmatched_rule_experiment(seed):
    return make_near_symmetric_experiment(seed, compute_walk_degree_probability)


def make_identity_experiment(seed):
    graph, pairs = _make_perturbed_copies(rng := np.random.default_rng(seed))
    return build_experiment(graph, pairs[::2], pairs[1::2], lambda _, u, v: 0.8 if u // 100 % 2 else 0.2, rng)


def make_graph_experiment(graph, probe_count, seed, rule=compute_common_neighbour_probability):
    """Build an experiment with `probe_count` probes and as many test pairs on `graph`, with nodes 0, 1, ..."""
    rng = np.random.default_rng(seed)
    pairs = sample_unlinked_pairs(graph, range(len(graph)), 2 * probe_count, rng)
    return build_experiment(graph, pairs[:probe_count], pairs[probe_count:], rule, rng)

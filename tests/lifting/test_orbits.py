from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.lifting.experiments import make_pair_frame
from workbench.lifting.features import DirectionMode
from workbench.lifting.network_reader import read_probe_network
from workbench.lifting.orbits import OrbitMatcher

UNDIRECTED_MODE = DirectionMode(directed=False, ordered=False)


def build_network(graph):
    return read_probe_network(make_pair_frame(graph.edges), kind="undirected")[0]


def get_node_indices(network, *names):
    return tuple(network.get_node_indices(np.array([str(name) for name in names], object), 0).tolist())


@pytest.mark.parametrize(
    ("graph", "expected_count"),
    [
        (nx.cycle_graph(6), 3),
        (nx.petersen_graph(), 2),
        (nx.disjoint_union_all([nx.cycle_graph(3), nx.cycle_graph(3), nx.cycle_graph(6)]), 6),
        (nx.frucht_graph(), 66),
        (nx.karate_club_graph(), 356),
    ],
    ids=["6-cycle", "Petersen", "two triangles and a 6-cycle", "Frucht", "karate club"],
)
def test_pair_orbit_count_matches_known_graphs(graph, expected_count):
    matcher, representatives = OrbitMatcher(build_network(graph), UNDIRECTED_MODE, 60), np.zeros((0, 2), int)
    for pair in combinations(range(len(graph)), 2):
        if matcher.is_symmetric_to_any(pair, representatives) is False:
            representatives = np.r_[representatives, [pair]]
    assert len(representatives) == expected_count


@pytest.mark.parametrize("seed", range(8))
def test_orbits_match_networkx_on_directed_attributed_graphs(seed):
    rng = np.random.default_rng(seed)
    component = nx.gnm_random_graph(4, 4, seed, directed=True)
    nx.set_edge_attributes(component, {edge: "ab"[rng.random() < 0.2] for edge in component.edges}, "type")
    nx.set_node_attributes(component, {node: "xy"[rng.random() < 0.2] for node in component}, "shade")
    graph = nx.disjoint_union(component, component)
    graph.add_edges_from([(0, 5), (4, 1)][: seed % 3], type="a")
    nodes = pd.DataFrame(list(graph.nodes(data="shade")), columns=["node", "shade"])
    network = read_probe_network(nx.to_pandas_edgelist(graph), nodes, "directed")[0]
    mappings = list(nx.isomorphism.DiGraphMatcher(graph, graph, dict.__eq__, dict.__eq__).isomorphisms_iter())
    matcher = OrbitMatcher(network, DirectionMode(True, True), 60)
    pairs = {pair: get_node_indices(network, *pair) for pair in permutations(graph, 2)}
    for (a, b), indices in list(pairs.items())[::3]:
        orbit = {pair for pair, other in pairs.items() if matcher.is_symmetric(indices, other)}
        assert orbit == {(mapping[a], mapping[b]) for mapping in mappings}


def test_orbit_matcher_distinguishes_pairs_with_equal_colours():
    """Colour refinement cannot distinguish the rook's and Shrikhande graphs, even with a pair individualized."""
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    offsets = ((0, 1), (1, 0), (1, 1))
    shrikhande = nx.Graph(((x, y), ((x + a) % 4, (y + b) % 4)) for x, y in rook for a, b in offsets)
    graph = nx.disjoint_union(rook, shrikhande)
    graph.add_edges_from((32 + node // 16, node) for node in range(32))
    graph.add_edges_from([(32, 34), (33, 35)])
    network = build_network(graph)
    matcher = OrbitMatcher(network, UNDIRECTED_MODE, 60)
    assert matcher.is_symmetric(get_node_indices(network, 32, 34), get_node_indices(network, 33, 35)) is False
    assert matcher.is_symmetric(get_node_indices(network, 0, 1), get_node_indices(network, 7, 15)) is True


def test_is_symmetric_returns_none_on_timeout():
    network = build_network(nx.cycle_graph(6))
    assert (
        OrbitMatcher(network, UNDIRECTED_MODE, 0).is_symmetric(
            get_node_indices(network, 0, 2), get_node_indices(network, 1, 3)
        )
        is None
    )


def test_structurally_equivalent_nodes_need_no_search():
    network = build_network(nx.star_graph(50))
    assert (
        OrbitMatcher(network, UNDIRECTED_MODE, 0).is_symmetric(
            get_node_indices(network, 1, 2), get_node_indices(network, 7, 9)
        )
        is True
    )

from collections import Counter
from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.lifting.experiments import make_pair_frame
from workbench.lifting import paths as module
from workbench.lifting.features import PATH_PROFILE_KEY, DirectionMode, compute_pair_features
from workbench.lifting.neighbourhood import lay_out_neighbourhood
from workbench.lifting.network_reader import read_probe_network
from workbench.lifting.paths import FAR_DISTANCE, count_pair_paths


def enumerate_path_profile(graph, u, v, directed):
    """Compute the path profile of (`u`, `v`) by enumerating every shortest path."""
    undirected_graph = graph.to_undirected(as_view=True)
    if not nx.has_path(undirected_graph, u, v) or nx.shortest_path_length(undirected_graph, u, v) >= FAR_DISTANCE:
        return FAR_DISTANCE, frozenset()

    def get_step_label(a, b):
        directions = ((True, a, b), (not directed, b, a))
        return frozenset((is_forward, graph[x][y]["type"]) for is_forward, x, y in directions if graph.has_edge(x, y))

    path_counts = Counter(
        tuple(get_step_label(*endpoints) for endpoints in pairwise(path))
        for path in nx.all_shortest_paths(undirected_graph, u, v)
    )
    return len(next(iter(path_counts))), frozenset((steps, min(count, 3)) for steps, count in path_counts.items())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mode", [DirectionMode(False, False), DirectionMode(True, True), DirectionMode(True, False)])
def test_path_profile_keys_match_enumerated_shortest_paths(seed, mode, monkeypatch):
    monkeypatch.setattr(module, "_STEPS_PER_BATCH", 300)
    rng = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(24, 26 + 8 * seed, seed, directed=True)
    graph.add_edges_from((0, node) for node in range(1, 1 + 4 * seed))
    nx.set_edge_attributes(graph, {edge: "ab"[rng.random() < 0.2] for edge in graph.edges}, "type")
    network = read_probe_network(nx.to_pandas_edgelist(graph), kind="directed")[0]
    names, endpoints = network.names.astype(int), np.array(list(permutations(range(len(network)), 2))).T
    paths = count_pair_paths(network, *endpoints)
    expected = [enumerate_path_profile(graph, u, v, mode.directed) for u, v in names[endpoints].T]
    assert paths.distance.tolist() == [distance for distance, _ in expected]
    if not mode.ordered:
        reverse = (enumerate_path_profile(graph, v, u, mode.directed) for u, v in names[endpoints].T)
        expected = list(map(frozenset, zip(expected, reverse, strict=True)))
    keys = compute_pair_features(network, paths, mode).joint_keys[PATH_PROFILE_KEY]
    assert (pd.factorize(keys)[0] == pd.factorize(pd.Series(expected))[0]).all()
    matrix = nx.to_numpy_array(graph.to_undirected(), names)
    assert ([np.linalg.matrix_power(matrix, power)[*endpoints] for power in (2, 3)] == paths.walk_counts.T).all()


def test_neighbourhood_has_shortest_paths_and_omitted_count():
    graph = nx.Graph([("a", "x"), ("a", "y"), ("x", "z"), ("y", "z"), ("z", "b")])
    graph.add_edges_from(("a", f"leaf {number}") for number in range(10))
    network = read_probe_network(make_pair_frame(graph.edges), kind="undirected")[0]
    layout = lay_out_neighbourhood(
        network, tuple(network.get_node_indices(np.array(["a", "b"], object), 0)), False, True
    )
    assert set(layout.nodes.loc[layout.nodes["role"] == "between", "name"]) == {"x", "y", "z"}
    assert (layout.distance, layout.omitted_count, layout.links["on_path"].sum()) == (3, 4, 5)
    assert not layout.nodes.duplicated(["x", "y"]).any()

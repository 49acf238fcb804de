from itertools import combinations

import networkx as nx
import pytest

from workbench.graph.layout import compute_layered_layout


@pytest.mark.parametrize(("node_count", "density"), [(0, 0), (5, 0), (12, 0.3), (40, 0.07)])
def test_layered_layout_puts_parents_above_children_without_overlap(node_count, density):
    edges = [(f"v{a}", f"v{b}") for a, b in nx.gnp_random_graph(node_count, density, seed=1).edges]
    names = [f"v{index}" for index in range(node_count)]
    positions = compute_layered_layout(names, edges)
    assert positions == compute_layered_layout(names[::-1], edges[::-1])
    assert sorted(positions) == sorted(names)
    assert all(positions[a][1] < positions[b][1] for a, b in edges)
    assert all(abs(p[0] - q[0]) > 140 or abs(p[1] - q[1]) > 50 for p, q in combinations(positions.values(), 2))

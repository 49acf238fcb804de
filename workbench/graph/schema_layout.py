"""Layout of a small undirected graph, such as a relational schema."""

import networkx as nx
import numpy as np


def compute_schema_layout(node_count: int, edges: list[tuple[int, int]]) -> np.ndarray:
    """Return Kamada-Kawai positions for `node_count` nodes and `edges`, with the principal axis horizontal."""
    graph = nx.empty_graph(node_count)
    graph.add_edges_from(edges)
    if node_count < 3:
        return np.array([(220.0 * index, 0) for index in range(node_count)])
    lengths = dict(nx.shortest_path_length(graph))
    target_distances = {a: {b: lengths[a].get(b, 2) for b in graph} for a in graph}
    points = np.array(list(nx.kamada_kawai_layout(graph, dist=target_distances).values()))
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    distances = np.linalg.norm(points[:, None] - points, axis=-1) + 1e9 * np.eye(node_count)
    return points / np.median(distances.min(axis=1)) * (215, 170)

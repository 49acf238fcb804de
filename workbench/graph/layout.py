"""Layered DAG layout: parents above children, minimizing edge crossings and edge-node overlaps."""

import math
from collections.abc import Iterable

import networkx as nx
import numpy as np

from workbench.graph.knowledge import DirectedEdge

SLOT_WIDTH, LAYER_HEIGHT = 76.0, 88.0  # a node is two slots wide
_NODE_HALF_SIZE = np.array([60.0, 22.0])
_OVERLAP_COST = 5.0  # relative to a crossing; an edge through a node looks like a path via that node
_LENGTH_COST_PER_SLOT = 0.15


def compute_layered_layout(
    nodes: Iterable[str], directed_edges: Iterable[DirectedEdge]
) -> dict[str, tuple[float, float]]:
    """Return a deterministic (x, y) position for each of `nodes`. Isolated nodes go below the rest."""
    graph = nx.DiGraph(sorted(directed_edges))
    isolated_nodes = sorted(set(nodes) - set(graph))
    max_layer_size = max(4, round(1.15 * math.sqrt(len(graph) + len(isolated_nodes))))
    layers = _assign_layers(graph, max_layer_size)
    names = [name for layer in layers for name in layer]
    index = {name: position for position, name in enumerate(names)}
    layer_indices = [np.array([index[name] for name in layer]) for layer in layers]
    edges = np.array([(index[a], index[b]) for a, b in graph.edges], int).reshape(-1, 2)
    rng = np.random.default_rng(0)
    attempt_count = max(1, min(10, 150 // max(len(names), 1)))
    attempts = [_optimize_positions(layer_indices, edges, max_layer_size, rng) for _ in range(attempt_count)]
    points = min(attempts, key=lambda result: result[0])[1]
    positions = {name: (float(x), float(y)) for name, (x, y) in zip(names, points, strict=True)}
    for position, name in enumerate(isolated_nodes):
        row, column = divmod(position, max_layer_size)
        top = points[:, 1].max(initial=-LAYER_HEIGHT) + LAYER_HEIGHT + row * LAYER_HEIGHT * (0.6 if layers else 1.2)
        positions[name] = ((2 * column - max_layer_size + 1) * SLOT_WIDTH * (1 if layers else 1.3), float(top))
    return positions


def _assign_layers(graph: nx.DiGraph, max_layer_size: int) -> list[list[str]]:
    depths: dict[str, int] = {}
    layer_sizes = [0] * (len(graph) + 1)
    order = [name for generation in nx.topological_generations(graph) for name in sorted(generation)]
    for name in order:
        depth = max((depths[parent] + 1 for parent in graph.predecessors(name)), default=0)
        while layer_sizes[depth] >= max_layer_size:
            depth += 1
        depths[name] = depth
        layer_sizes[depth] += 1
    for name in reversed(order):  # move a node with more children than parents down to its children
        if graph.out_degree(name) > graph.in_degree(name):
            max_depth = min(depths[child] for child in graph.successors(name)) - 1
            deeper = range(max_depth, depths[name], -1)
            depth = next((layer for layer in deeper if layer_sizes[layer] < max_layer_size), depths[name])
            layer_sizes[depths[name]] -= 1
            layer_sizes[depth] += 1
            depths[name] = depth
    return [[name for name in order if depths[name] == depth] for depth in sorted(set(depths.values()))]


def _optimize_positions(
    layers: list[np.ndarray], edges: np.ndarray, max_layer_size: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Order `layers` by barycenter, then move each node to its cheapest free slot. Return (cost, positions)."""
    points = np.zeros((sum(map(len, layers)), 2))
    adjacency = np.zeros((len(points), len(points)))
    adjacency[edges[:, 0], edges[:, 1]] = adjacency[edges[:, 1], edges[:, 0]] = 1
    for iteration in range(8):
        for depth, layer in enumerate(layers):
            rows = adjacency[layer]
            barycenters = rows @ points[:, 0] / rows.sum(axis=1) if iteration else rng.random(len(layer))
            order = layer[np.argsort(barycenters, kind="stable")]
            points[order, 0] = (2 * np.arange(len(layer)) - len(layer) + 1) * SLOT_WIDTH
            points[layer, 1] = depth * LAYER_HEIGHT
    slots, total_cost = np.arange(-max_layer_size - 1, max_layer_size + 2) * SLOT_WIDTH, 0.0
    for _ in range(4 if len(points) <= 100 else 2):
        total_cost = 0.0
        for node in rng.permutation(len(points)):
            free_positions = _find_free_positions(node, slots, points, edges)
            costs = _compute_position_costs(node, free_positions, points, edges)
            points[node] = free_positions[costs.argmin()]
            total_cost += costs.min()
    points[:, 1] = np.unique(points[:, 1], return_inverse=True)[1] * LAYER_HEIGHT  # remove empty layers
    return total_cost, points


def _find_free_positions(node: int, slots: np.ndarray, points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the free `slots` within one layer of `node` that are below its parents and above its children."""
    top = points[edges[edges[:, 1] == node, 0], 1].max(initial=-LAYER_HEIGHT)
    bottom = points[edges[edges[:, 0] == node, 1], 1].min(initial=points[:, 1].max() + LAYER_HEIGHT)
    heights = [y for y in points[node, 1] + LAYER_HEIGHT * np.array([0, -1, 1]) if top < y < bottom]
    candidates = np.array([(x, y) for y in heights for x in slots])
    distances = np.abs(candidates[:, None] - np.delete(points, node, axis=0))
    return candidates[((distances[..., 0] > 1.5 * SLOT_WIDTH) | (distances[..., 1] > 0)).all(axis=1)]


def _compute_position_costs(node: int, candidates: np.ndarray, points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    is_incident = (edges == node).any(axis=1)
    # Axes: candidate position, incident edge, other edge or node.
    node_points = candidates[:, None, None]
    neighbor_points = points[edges[is_incident].sum(axis=1) - node][None, :, None]
    start_points, end_points = points[edges[~is_incident, 0]], points[edges[~is_incident, 1]]
    crossings = _separates_points(node_points, neighbor_points, start_points, end_points)
    crossings &= _separates_points(start_points, end_points, node_points, neighbor_points)
    overlap_counts = overlaps_node(node_points, neighbor_points, np.delete(points, node, axis=0)).sum(axis=(1, 2))
    overlap_counts += overlaps_node(start_points, end_points, node_points).sum(axis=(1, 2))
    length = np.linalg.norm(node_points - neighbor_points, axis=-1).sum(axis=(1, 2)) + 0.3 * np.abs(candidates[:, 0])
    return crossings.sum(axis=(1, 2)) + _OVERLAP_COST * overlap_counts + _LENGTH_COST_PER_SLOT * length / SLOT_WIDTH


def _separates_points(start: np.ndarray, end: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return whether `a` and `b` lie on opposite sides of the line through `start` and `end`."""
    return _compute_cross_product(start, end, a) * _compute_cross_product(start, end, b) < 0


def _compute_cross_product(start: np.ndarray, end: np.ndarray, point: np.ndarray) -> np.ndarray:
    direction, offset = end - start, point - start
    return direction[..., 0] * offset[..., 1] - direction[..., 1] * offset[..., 0]


def overlaps_node(start: np.ndarray, end: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return whether the segment from `start` to `end` passes through a node centered at `point`."""
    is_between = (point[..., 1] - start[..., 1]) * (point[..., 1] - end[..., 1]) < 0
    is_near = np.abs(_compute_cross_product(start, end, point)) < np.abs(end - start) @ _NODE_HALF_SIZE[::-1]
    return is_between & is_near

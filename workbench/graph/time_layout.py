"""Layout of a time series graph: one column per lag, oldest on the left, and one row per variable."""

from collections.abc import Collection, Iterable

import networkx as nx
import numpy as np

from workbench.data.timeseries.time_axis import TimeAxis
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.layout import LAYER_HEIGHT, SLOT_WIDTH, overlaps_node

_ROW_HEIGHT, _COLUMN_SPACING = 0.65 * LAYER_HEIGHT, 4 * SLOT_WIDTH
_INDENTS = np.arange(4) * 1.1 * SLOT_WIDTH
_CONTEMPORANEOUS_WEIGHT = 4  # length cost of a contemporaneous edge, relative to a lagged one
_PASS_COUNT = 4


def compute_time_layout(
    nodes: Collection[str], directed_edges: Iterable[DirectedEdge]
) -> dict[str, tuple[float, float]]:
    """Return an (x, y) position for each of `nodes`, with adjacent variables in nearby rows.

    A variable is indented if a contemporaneous edge would otherwise pass through it.
    """
    parsed_names = dict(zip(nodes, map(TimeAxis.from_nodes(nodes, 1).locate, nodes), strict=True))
    variables = sorted({variable for variable, _ in parsed_names.values()})
    index = {variable: position for position, variable in enumerate(variables)}
    contemporaneous, lagged_adjacency = np.zeros((2, len(variables), len(variables)), bool)
    for (a, lag_a), (b, lag_b) in ((parsed_names[source], parsed_names[target]) for source, target in directed_edges):
        matrix = contemporaneous if lag_a == lag_b else lagged_adjacency
        matrix[index[a], index[b]] = matrix[index[b], index[a]] = a != b
    heights = _assign_rows(_CONTEMPORANEOUS_WEIGHT * contemporaneous + lagged_adjacency) * _ROW_HEIGHT
    indents = _choose_indents(heights, np.argwhere(np.triu(contemporaneous)))
    max_lag = max((lag for _, lag in parsed_names.values()), default=0)
    # Widen a tall graph to use the width of the screen.
    width = max(_COLUMN_SPACING + indents.max(initial=0), 0.7 * heights.max(initial=0) / max(max_lag, 1))
    return {
        name: (float((max_lag - lag) * width + indents[index[variable]]), float(heights[index[variable]]))
        for name, (variable, lag) in parsed_names.items()
    }


def _assign_rows(weights: np.ndarray) -> np.ndarray:
    """Return each variable's row: Cuthill-McKee ordering, then swaps that reduce edge length under `weights`."""
    order = list(nx.utils.cuthill_mckee_ordering(nx.from_numpy_array(weights)))
    rows = np.argsort(order)
    for node in [*range(len(rows))] * _PASS_COUNT:
        distances = np.abs(rows[:, None] - rows)
        costs = (weights * distances).sum(axis=1)
        swap_changes = distances @ weights[node] - costs[node] + weights @ distances[node] - costs
        cost_changes = swap_changes + 2 * weights[node] * distances[node]  # the swapped pair keeps its distance
        if cost_changes.min() < 0:
            other = cost_changes.argmin()
            rows[[node, other]] = rows[[other, node]]
    return rows


def _choose_indents(heights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    points = np.column_stack([np.zeros(len(heights)), heights])

    def count_overlaps(node: int, indent: float) -> int:
        points[node, 0] = indent
        incident_edges = edges[(edges == node).any(axis=1)]
        overlap_count = overlaps_node(points[incident_edges[:, :1]], points[incident_edges[:, 1:]], points).sum()
        return int(overlap_count + overlaps_node(points[edges[:, 0]], points[edges[:, 1]], points[node]).sum())

    for node in [*np.argsort(heights)] * _PASS_COUNT:
        points[node, 0] = _INDENTS[np.argmin([count_overlaps(node, indent) for indent in _INDENTS])]
    return points[:, 0] - points[:, 0].min(initial=_INDENTS[-1])

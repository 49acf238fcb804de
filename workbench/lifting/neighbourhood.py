"""Layout of a pair's shortest paths and other neighbours, such that similar pairs look similar."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from workbench.lifting.network import ProbeNetwork
from workbench.lifting.paths import FAR_DISTANCE, count_pair_paths

_LAYER_Y_OFFSETS = (0.45, -0.45, 0.9, -0.9)  # of the nodes in each path layer; nonzero, to avoid the suggested link
_MAX_OUTER_NEIGHBOUR_COUNT = 6  # drawn per endpoint, besides those on the paths


@dataclass(frozen=True, eq=False)
class PairNeighbourhood:
    nodes: pd.DataFrame  # name, role (end, between or behind), about, links, x, y; endpoints are at x = ±1
    links: pd.DataFrame  # first and second (nodes), forward, backward, on_path
    distance: int
    omitted_count: int  # neighbours of the endpoints that are not drawn


def lay_out_neighbourhood(
    network: ProbeNetwork, endpoints: tuple[int, int], directed: bool, ordered: bool
) -> PairNeighbourhood:
    """Position `endpoints`, some nodes on their shortest paths and some of their other neighbours."""
    colours = network.colours[directed][-1]
    first, second = endpoints if ordered else sorted(endpoints, key=lambda node: (network.sides[node], colours[node]))
    distance = int(count_pair_paths(network, np.array([first]), np.array([second])).distance[0])
    layers = _select_path_layers(network, first, second, distance, colours)
    layout = {first: (-1.0, 0.0, "end"), second: (1.0, 0.0, "end")}
    for step, layer in enumerate(layers[1:-1], 1):
        y_offsets = sorted(_LAYER_Y_OFFSETS[: len(layer)], reverse=True)
        layout |= {node: (2 * step / distance - 1, y, "between") for node, y in zip(layer, y_offsets, strict=True)}
    for endpoint, side in ((first, -1), (second, 1)):
        outer = np.setdiff1d(network.get_neighbours(endpoint), [*layout])
        outer = outer[np.argsort(colours[outer], kind="stable")][:_MAX_OUTER_NEIGHBOUR_COUNT]
        for node, angle in zip(outer, np.linspace(1.45, -1.45, len(outer) + 2)[1:-1], strict=True):
            layout[node] = (side * (1 + 0.85 * np.cos(angle)), 1.1 * np.sin(angle), "behind")
    drawn_nodes = np.array([*layout])
    descriptions = [
        "; ".join(f"{column.name}: {column.states[column.codes[node]] or 'blank'}" for column in network.attributes)
        for node in drawn_nodes
    ]
    nodes = pd.DataFrame(layout.values(), drawn_nodes, ["x", "y", "role"])
    nodes = nodes.assign(name=network.names[drawn_nodes], links=network.degrees[drawn_nodes], about=descriptions)
    omitted_count = len(np.setdiff1d(np.r_[network.get_neighbours(first), network.get_neighbours(second)], drawn_nodes))
    return PairNeighbourhood(nodes, _tabulate_drawn_links(network, drawn_nodes, layers), distance, omitted_count)


def _select_path_layers(
    network: ProbeNetwork, first: int, second: int, distance: int, colours: np.ndarray
) -> list[np.ndarray]:
    """Return some nodes of the shortest paths from `first` to `second`, grouped by distance from `first`."""
    if distance == FAR_DISTANCE:
        return []
    reachable_sets = [np.array([second])]
    for _ in range(distance - 1):
        reachable_sets.append(np.unique(network.neighbours[network.get_adjacency_entries(reachable_sets[-1])[1]]))
    layers = [np.array([first])]
    for reachable in reversed(reachable_sets):
        layer = np.intersect1d(network.neighbours[network.get_adjacency_entries(layers[-1])[1]], reachable)
        layers.append(layer[np.argsort(colours[layer], kind="stable")][: len(_LAYER_Y_OFFSETS)])
    return layers


def _tabulate_drawn_links(network: ProbeNetwork, drawn_nodes: np.ndarray, layers: list[np.ndarray]) -> pd.DataFrame:
    first, second = (drawn_nodes[index] for index in np.triu_indices(len(drawn_nodes), 1))
    codes = network.get_step_codes(first, second)
    path_edges = {frozenset((a, b)) for layer, next_layer in pairwise(layers) for a in layer for b in next_layer}
    links = {
        "first": first,
        "second": second,
        "forward": network.step_types.has_forward_link[codes],
        "backward": network.step_types.has_forward_link[network.step_types.reverse_codes[codes]],
        "on_path": [frozenset(pair) in path_edges for pair in zip(first, second, strict=True)],
    }
    return pd.DataFrame(links)[codes >= 0]

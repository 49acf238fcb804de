"""The network before any probe, in compressed sparse row (CSR) form.

Adjacency is symmetric, whatever the direction of a link. The *step type* from a node to its neighbour
encodes the directions and types of all links between them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workbench.data.variables import format_cells
from workbench.lifting.attributes import NodeAttribute
from workbench.lifting.hashing import combine_hashes, hash_multisets
from workbench.lifting.kinds import NetworkKind
from workbench.lifting.validation import ENDPOINT_COLUMNS, RowProblem
from workbench.messages import Notice, quote_name

REFINEMENT_ROUND_COUNT = 8


@dataclass(frozen=True, eq=False)
class StepTypes:
    """The step types that occur in a network, as arrays indexed by step code."""

    reverse_codes: np.ndarray  # the code of the same step in the opposite direction
    has_forward_link: np.ndarray  # whether some link points along the step
    directed_labels: np.ndarray
    undirected_labels: np.ndarray

    def get_labels(self, directed: bool) -> np.ndarray:
        return self.directed_labels if directed else self.undirected_labels


@dataclass(frozen=True, eq=False)
class ProbeNetwork:
    """A network with typed links and discrete node attributes. `indptr` and `neighbours` are CSR arrays."""

    kind: NetworkKind | None  # None: whether links are directed is selected from the probes
    names: np.ndarray
    keys: pd.Index  # the names, prefixed with the side if `has_shared_names`
    sides: np.ndarray  # 1 for the targets of a bipartite network
    indptr: np.ndarray
    neighbours: np.ndarray  # sorted within each node
    step_codes: np.ndarray
    step_types: StepTypes
    self_loop_hashes: np.ndarray  # by node
    attributes: tuple[NodeAttribute, ...]
    has_shared_names: bool
    notices: tuple[Notice, ...]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.indptr)

    @cached_property
    def entry_sources(self) -> np.ndarray:
        """The source node of each entry of `neighbours`."""
        return np.repeat(np.arange(len(self)), self.degrees)

    @cached_property
    def components(self) -> np.ndarray:
        return connected_components(self.build_adjacency_matrix(directed=False), directed=False)[1]

    @cached_property
    def entry_keys(self) -> np.ndarray:
        """The sorted keys `source * node_count + target` of the entries of `neighbours`."""
        return self.entry_sources * len(self) + self.neighbours

    @cached_property
    def colours(self) -> dict[bool, list[np.ndarray]]:
        """By `directed`, the Weisfeiler-Leman colours after 0, 1, 2, 3 and `REFINEMENT_ROUND_COUNT` rounds."""
        attribute_hashes = (attribute.hashes for attribute in self.attributes)
        initial_colours = combine_hashes(self.sides, self.self_loop_hashes, *attribute_hashes)
        colours_by_mode = {}
        for directed in (False, True):
            rounds, labels = [initial_colours], self.step_types.get_labels(directed)[self.step_codes]
            for _ in range(REFINEMENT_ROUND_COUNT):
                rounds.append(refine_colours(rounds[-1], self.entry_sources, self.neighbours, labels))
            colours_by_mode[directed] = [*rounds[:4], rounds[-1]]
        return colours_by_mode

    @cached_property
    def degree_features(self) -> np.ndarray:
        """For each node: its degree, out-degree, in-degree and the sum of its neighbours' degrees."""
        forward, codes = self.step_types.has_forward_link, self.step_codes
        weights = (forward[codes], forward[self.step_types.reverse_codes][codes], self.degrees[self.neighbours])
        counts = (np.bincount(self.entry_sources, weight, len(self)) for weight in weights)
        return np.column_stack([self.degrees, *counts])

    def build_adjacency_matrix(self, directed: bool) -> sparse.csr_array:
        values = self.step_types.has_forward_link[self.step_codes] | (not directed)
        return sparse.csr_array((values.astype(float), self.neighbours, self.indptr), (len(self), len(self)))

    def get_neighbours(self, node: int) -> np.ndarray:
        return self.neighbours[self.indptr[node] : self.indptr[node + 1]]

    def get_adjacency_entries(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each step out of `nodes`, its source's index in `nodes` and its index in `neighbours`."""
        degrees = self.degrees[nodes]
        source_indices = np.repeat(np.arange(len(nodes)), degrees)
        offsets = self.indptr[nodes] - degrees.cumsum() + degrees
        return source_indices, np.arange(len(source_indices)) + offsets[source_indices]

    def get_step_codes(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the step code from each of `sources` to its entry in `targets`, or -1 where there is no link."""
        query_keys = sources * len(self) + targets
        indices = np.searchsorted(self.entry_keys, query_keys).clip(max=len(self.neighbours) - 1)
        return np.where(self.entry_keys[indices] == query_keys, self.step_codes[indices], -1)

    def get_node_indices(self, names: np.ndarray, side: int) -> np.ndarray:
        """Return the node index of each of `names` on `side`, or -1 for an unknown name."""
        return self.keys.get_indexer(make_node_keys(names, side, self.has_shared_names))

    def resolve_pairs(self, frame: pd.DataFrame, table: str) -> tuple[np.ndarray, np.ndarray, list[RowProblem]]:
        """Return the source and target node indices of `frame`, and its invalid rows, reported under `table`."""
        endpoints, problems = [], []
        for side, column in enumerate(ENDPOINT_COLUMNS):
            names = format_cells(frame[column])
            endpoints.append(self.get_node_indices(names, side))
            for row in np.flatnonzero(endpoints[-1] < 0).tolist():
                reason = f"{quote_name(names[row])} is not in the network" if names[row] else "is blank"
                problems.append(RowProblem(table, row + 1, f"the {column} {reason}"))
        for row in np.flatnonzero((endpoints[0] == endpoints[1]) & (endpoints[0] >= 0)).tolist():
            problems.append(RowProblem(table, row + 1, f"{quote_name(names[row])} is paired with itself"))
        return endpoints[0], endpoints[1], problems


def refine_colours(
    colours: np.ndarray, entry_sources: np.ndarray, neighbours: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Run one round of colour refinement: hash each colour with its multiset of (label, neighbour colour)."""
    neighbourhoods = hash_multisets(combine_hashes(colours[neighbours] ^ labels), entry_sources, len(colours))
    return combine_hashes(colours, neighbourhoods)


def make_node_keys(names: np.ndarray, sides: np.ndarray | int, has_shared_names: bool) -> np.ndarray:
    """Return `names`, prefixed with a marker of `sides` if `has_shared_names`."""
    return np.array(["<", ">"], object)[sides] + names if has_shared_names else names

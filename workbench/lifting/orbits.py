"""Search for an automorphism of the network that maps one node pair to another.

The search uses individualization-refinement: it individualizes both endpoints, refines colours and
branches on ties. Equal colours are not a proof, so a mapping is accepted only after every link is checked.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench.lifting.features import DirectionMode
from workbench.lifting.hashing import combine_hashes, hash_multisets
from workbench.lifting.network import ProbeNetwork, refine_colours

NodePair = tuple[int, int]
DEFAULT_ORBIT_TIMEOUT = 2.0
_MAX_CACHED_MAPPING_COUNT = 16


class _SearchTimeoutError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Subgraph:
    """The connected components that contain a pair, with their nodes reindexed from 0."""

    nodes: np.ndarray
    entry_sources: np.ndarray
    neighbours: np.ndarray
    labels: np.ndarray


class OrbitMatcher:
    """Tests whether node pairs share an orbit, within one CPU time budget, and caches the automorphisms."""

    def __init__(self, network: ProbeNetwork, mode: DirectionMode, timeout: float = DEFAULT_ORBIT_TIMEOUT) -> None:
        self._network, self._ordered = network, mode.ordered
        self._labels = network.step_types.get_labels(mode.directed)
        self._initial_colours, *_, self._colours = network.colours[mode.directed]
        self._deadline = time.thread_time() + timeout
        self._mappings: deque[np.ndarray] = deque(maxlen=_MAX_CACHED_MAPPING_COUNT)
        self._signatures: dict[NodePair, int] = {}

    @property
    def is_timed_out(self) -> bool:
        return time.thread_time() >= self._deadline

    def is_symmetric(self, pair: NodePair, other: NodePair) -> bool | None:
        """Return whether `pair` and `other` are in the same orbit, or None on timeout."""
        return self.is_symmetric_to_any(pair, np.array([other]))

    def is_symmetric_to_any(self, pair: NodePair, others: np.ndarray) -> bool | None:
        """Return whether `pair` is in the orbit of some row of `others`, or None on timeout."""
        if self.find_known_symmetries(np.array([pair]), others)[0]:
            return True
        others = others if self._ordered else np.r_[others, others[:, ::-1]]
        others = others[(self._colours[others] == self._colours[[*pair]]).all(axis=1)]
        try:
            return any(self._search_automorphism(pair, (int(first), int(second))) for first, second in others)
        except _SearchTimeoutError:
            return None

    def find_known_symmetries(self, pairs: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return a mask of the `pairs` that are symmetric to some row of `others`, without searching.

        Only structural equivalence and the cached automorphisms are used.
        """

        def hash_pairs(endpoints: np.ndarray) -> np.ndarray:
            hashes = self._equivalence_hashes[endpoints]
            return combine_hashes(*(hashes if self._ordered else np.sort(hashes, axis=1)).T)

        images = np.concatenate([pairs, *(mapping[pairs] for mapping in self._mappings)])
        is_match = np.isin(hash_pairs(images), hash_pairs(others)) & (images >= 0).all(axis=1)
        return is_match.reshape(len(self._mappings) + 1, len(pairs)).sum(axis=0) > 0

    @cached_property
    def _equivalence_hashes(self) -> np.ndarray:
        """A hash per node that is equal for structurally equivalent nodes: same attributes, same neighbours."""
        network = self._network
        steps = combine_hashes(network.neighbours, self._labels[network.step_codes])
        return combine_hashes(self._initial_colours, hash_multisets(steps, network.entry_sources, len(network)))

    @cached_property
    def _nodes_by_component(self) -> dict[int, np.ndarray]:
        return pd.Series(self._network.components).groupby(self._network.components).indices

    def _check_deadline(self) -> None:
        if self.is_timed_out:
            raise _SearchTimeoutError

    def _individualize_pair(self, pair: NodePair) -> tuple[_Subgraph, np.ndarray]:
        """Return the subgraph that contains `pair`, and its stable colouring with both endpoints individualized."""
        network = self._network
        nodes = np.sort(np.concatenate([self._nodes_by_component[label] for label in {*network.components[[*pair]]}]))
        entry_sources, entries = network.get_adjacency_entries(nodes)
        neighbours = np.searchsorted(nodes, network.neighbours[entries])
        subgraph = _Subgraph(nodes, entry_sources, neighbours, self._labels[network.step_codes[entries]])
        markers = (nodes == pair[0]) + 2 * (nodes == pair[1])
        colours = self._refine_until_stable(subgraph, combine_hashes(self._colours[nodes], markers))
        self._signatures[pair] = int(colours.sum())
        return subgraph, colours

    def _refine_until_stable(self, subgraph: _Subgraph, colours: np.ndarray) -> np.ndarray:
        previous_count = 0
        while (class_count := len(pd.unique(colours))) > previous_count:
            self._check_deadline()
            previous_count = class_count
            colours = refine_colours(colours, subgraph.entry_sources, subgraph.neighbours, subgraph.labels)
        return colours

    def _search_automorphism(self, source_pair: NodePair, target_pair: NodePair) -> bool:
        """Return whether an automorphism maps `source_pair` to `target_pair`, and cache it if so."""
        self._check_deadline()
        if len({self._signatures[pair] for pair in (source_pair, target_pair) if pair in self._signatures}) > 1:
            return False
        left, left_colours = self._individualize_pair(source_pair)
        right, right_colours = self._individualize_pair(target_pair)
        stack: list[Iterator[tuple[np.ndarray, np.ndarray]]] = [iter([(left_colours, right_colours)])]
        while stack:
            if (colours := next(stack[-1], None)) is None:
                stack.pop()
            elif np.array_equal(np.sort(colours[0]), np.sort(colours[1])):
                mapping = self._propose_mapping(left, right, *colours)
                if not len(mismatched := self._find_mismatched_nodes(left, mapping)):
                    self._mappings.appendleft(mapping)
                    return True
                stack.append(self._iter_branches(left, right, *colours, mismatched))
        return False

    def _propose_mapping(
        self, left: _Subgraph, right: _Subgraph, colours: np.ndarray, image_colours: np.ndarray
    ) -> np.ndarray:
        """Map `left` to `right`, fixing each node whose colour allows it and matching the rest in order."""
        _, in_left, in_right = np.intersect1d(left.nodes, right.nodes, assume_unique=True, return_indices=True)
        is_fixed = colours[in_left] == image_colours[in_right]
        is_moved, is_image_moved = np.ones(len(colours), bool), np.ones(len(image_colours), bool)
        is_moved[in_left[is_fixed]] = is_image_moved[in_right[is_fixed]] = False
        mapping = np.full(len(self._network), -1)
        images = right.nodes[np.lexsort((is_image_moved, image_colours))]
        mapping[left.nodes[np.lexsort((is_moved, colours))]] = images
        return mapping

    def _find_mismatched_nodes(self, subgraph: _Subgraph, mapping: np.ndarray) -> np.ndarray:
        """Return the nodes of `subgraph` whose links `mapping` does not preserve."""
        images = mapping[subgraph.nodes]
        codes = self._network.get_step_codes(images[subgraph.entry_sources], images[subgraph.neighbours])
        mismatched = subgraph.entry_sources[(codes < 0) | (self._labels[codes] != subgraph.labels)]
        return np.r_[mismatched, np.flatnonzero(self._network.degrees[images] != self._network.degrees[subgraph.nodes])]

    def _iter_branches(
        self, left: _Subgraph, right: _Subgraph, colours: np.ndarray, image_colours: np.ndarray, mismatched: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Individualize a `mismatched` node of the smallest non-singleton class, with each candidate image."""
        codes = pd.factorize(colours)[0]
        class_sizes = np.bincount(codes)[codes[mismatched]]
        if not (class_sizes > 1).any():
            return
        node, indices = mismatched[class_sizes > 1][class_sizes[class_sizes > 1].argmin()], np.arange(len(colours))
        individualized = self._refine_until_stable(left, combine_hashes(colours, indices == node))
        for candidate in np.flatnonzero(image_colours == colours[node]):
            yield individualized, self._refine_until_stable(right, combine_hashes(image_colours, indices == candidate))

"""Counts of the short paths between the endpoints of many node pairs.

Walks are counted by stepping inwards from the endpoint of lower degree, and an inner pair that several
outer pairs reach is counted once. The neighbours of a hub that a path passes are never enumerated.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from workbench.kernels.intersection import find_common_neighbours
from workbench.lifting.hashing import combine_hashes, hash_multisets
from workbench.lifting.network import ProbeNetwork
from workbench.progress import mute_progress, report_progress

FAR_DISTANCE = 5
MAX_COUNTED_PATHS = 3
_STEPS_PER_BATCH = 2_000_000  # limits peak memory


@dataclass(frozen=True, eq=False)
class PairPaths:
    sources: np.ndarray
    targets: np.ndarray
    distance: np.ndarray  # ignoring direction; FAR_DISTANCE above 4
    shortest_path_counts: sparse.coo_array  # pair by step sequence, with step codes as digits
    walk_counts: np.ndarray  # of length 2 and of length 3


def count_pair_paths(network: ProbeNetwork, sources: np.ndarray, targets: np.ndarray) -> PairPaths:
    """Compute the distance, shortest path counts and walk counts from each of `sources` to its target."""
    distance, walk_counts = np.full(len(sources), FAR_DISTANCE), np.zeros((len(sources), 2))
    connected = network.components[sources] == network.components[targets]
    parts = []
    for length in range(1, FAR_DISTANCE):
        pairs = np.flatnonzero(connected & ((distance == FAR_DISTANCE) | (length < 4)))
        walk_matrix = _count_walks(network, sources[pairs], targets[pairs], length).tocoo()
        rows = pairs[walk_matrix.row]
        if length in (2, 3):
            walk_counts[:, length - 2] = np.bincount(rows, walk_matrix.data, len(sources))
        is_shortest = distance[rows] == FAR_DISTANCE
        distance[rows[is_shortest]] = length
        parts.append((walk_matrix.data[is_shortest], rows[is_shortest], walk_matrix.col[is_shortest]))
    counts, rows, sequences = map(np.concatenate, zip(*parts, strict=True))
    shape = (len(sources), len(network.step_types.reverse_codes) ** 4)
    return PairPaths(sources, targets, distance, sparse.coo_array((counts, (rows, sequences)), shape), walk_counts)


def hash_path_profile(paths: PairPaths, labels: np.ndarray, backwards: bool = False) -> np.ndarray:
    """Hash each pair's distance and its number of shortest paths per sequence of `labels`.

    Counts are capped at `MAX_COUNTED_PATHS`.
    """
    rows, remaining_digits = paths.shortest_path_counts.row, paths.shortest_path_counts.col
    lengths, sequence_hashes = paths.distance[rows], np.zeros(len(rows), np.uint64)
    for position in range(FAR_DISTANCE - 1):
        remaining_digits, code = np.divmod(remaining_digits, len(labels))
        step_hash = combine_hashes(labels[code], lengths - 1 - position if backwards else position)
        sequence_hashes += np.where(position < lengths, step_hash, np.uint64(0))
    _, first_indices, inverse = np.unique(combine_hashes(rows, sequence_hashes), return_index=True, return_inverse=True)
    counts = np.minimum(np.bincount(inverse, paths.shortest_path_counts.data), MAX_COUNTED_PATHS)
    profile = combine_hashes(sequence_hashes[first_indices], counts)
    return combine_hashes(paths.distance, hash_multisets(profile, rows[first_indices], len(paths.distance)))


def _count_walks(network: ProbeNetwork, sources: np.ndarray, targets: np.ndarray, length: int) -> sparse.csr_array:
    """Return the number of walks of `length`, as a matrix of pairs by step sequences."""
    shape = (len(sources), len(network.step_types.reverse_codes) ** length)
    if length == 1 or not len(sources):
        codes = network.get_step_codes(sources, targets)
        linked = np.flatnonzero(codes >= 0)
        return sparse.csr_array((np.ones(len(linked)), (linked, codes[linked])), shape)
    unique_pairs, inverse = np.unique(sources * len(network) + targets, return_inverse=True)
    sources, targets = np.divmod(unique_pairs, len(network))
    cumulative_steps = np.minimum(network.degrees[sources], network.degrees[targets]).cumsum()
    batches = np.split(np.arange(len(unique_pairs)), np.flatnonzero(np.diff(cumulative_steps // _STEPS_PER_BATCH)) + 1)
    parts = [_count_walk_batch(network, sources[batch], targets[batch], length) for batch in batches]
    return sparse.vstack(parts, "csr")[inverse]


def _count_walk_batch(network: ProbeNetwork, sources: np.ndarray, targets: np.ndarray, length: int) -> sparse.csr_array:
    """Count the walks of `length` for one batch, by one step inwards from the endpoint of lower degree."""
    report_progress((length - 1) / 4, "Following paths")
    from_source = network.degrees[sources] <= network.degrees[targets]
    low_degree_nodes = np.where(from_source, sources, targets)
    high_degree_nodes = np.where(from_source, targets, sources)
    reverse_codes, codes = network.step_types.reverse_codes, network.step_codes
    if length == 2:
        matches = np.empty((network.degrees[low_degree_nodes].sum(), 3), np.int64)
        count = find_common_neighbours(network.indptr, network.neighbours, low_degree_nodes, high_degree_nodes, matches)
        rows, entries, matched_entries = matches[:count].T
        counts = np.ones(len(rows))
        inner_sequences = np.where(from_source[rows], reverse_codes[codes[matched_entries]], codes[matched_entries])
    else:
        rows, entries = network.get_adjacency_entries(low_degree_nodes)
        reached, fixed_endpoints, forwards = network.neighbours[entries], high_degree_nodes[rows], from_source[rows]
        inner_pairs = (np.where(forwards, reached, fixed_endpoints), np.where(forwards, fixed_endpoints, reached))
        with mute_progress():
            inner = _count_walks(network, *inner_pairs, length - 1).tocoo()
        rows, entries = rows[inner.row], entries[inner.row]
        counts, inner_sequences = inner.data, inner.col.astype(np.int64)
    step, step_type_count = codes[entries], len(reverse_codes)
    sequences = np.where(
        from_source[rows],
        step * step_type_count ** (length - 1) + inner_sequences,
        inner_sequences * step_type_count + reverse_codes[step],
    )
    return sparse.csr_array((counts, (rows, sequences)), (len(sources), step_type_count**length))

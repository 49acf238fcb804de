"""Compiled kernel that intersects the adjacency lists of many node pairs."""

import numpy as np

from workbench.kernels.compiled import compile_kernel


@compile_kernel
def find_common_neighbours(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    low_degree_nodes: np.ndarray,
    high_degree_nodes: np.ndarray,
    matches: np.ndarray,
) -> int:
    """Write (pair index, entry, entry) to `matches` for each common neighbour, and return their number.

    `indptr` and `neighbours` are CSR arrays. Galloping search over the neighbours of
    `high_degree_nodes` makes the cost of a hub logarithmic in its degree.
    """
    match_count = 0
    for pair in range(len(low_degree_nodes)):
        low, end = indptr[high_degree_nodes[pair]], indptr[high_degree_nodes[pair] + 1]
        for entry in range(indptr[low_degree_nodes[pair]], indptr[low_degree_nodes[pair] + 1]):
            neighbour, high, stride = neighbours[entry], low, 1
            while high < end and neighbours[high] < neighbour:
                low, high, stride = high + 1, high + stride, 2 * stride
            high = min(high, end)
            while low < high:
                middle = (low + high) // 2
                if neighbours[middle] < neighbour:
                    low = middle + 1
                else:
                    high = middle
            if low == end:
                break
            if neighbours[low] == neighbour:
                matches[match_count, 0], matches[match_count, 1], matches[match_count, 2] = pair, entry, low
                match_count += 1
    return match_count

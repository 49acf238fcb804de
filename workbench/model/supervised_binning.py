"""Supervised discretization: cut points that maximize the information gain about a class variable."""

import heapq

import numpy as np
from scipy.special import xlogy

from workbench import limits

_MAX_CANDIDATE_COUNT = 2_000
_MIN_LEAF_FRACTION = 0.02


def find_supervised_cuts(values: np.ndarray, classes: np.ndarray, max_leaf_count: int | None) -> np.ndarray:
    """Return the cut points of a best-first decision tree that predicts `classes` from `values`.

    The tree grows to `max_leaf_count` leaves or, if that is None, until the MDL criterion of Fayyad and
    Irani (1993) stops it.
    """
    is_observed = ~np.isnan(values) & (classes >= 0)
    values, classes = values[is_observed], classes[is_observed]
    candidates = np.unique(values)
    if len(candidates) > _MAX_CANDIDATE_COUNT:
        levels = np.arange(_MAX_CANDIDATE_COUNT) / _MAX_CANDIDATE_COUNT
        candidates = np.unique(np.quantile(values, levels, method="lower"))
    cumulative_counts = np.zeros((len(candidates) + 1, classes.max(initial=0) + 1))
    np.add.at(cumulative_counts, (np.searchsorted(candidates, values, side="right"), classes), 1)
    cumulative_counts = cumulative_counts.cumsum(axis=0)
    heap: list[tuple[float, int, int, int]] = []

    def push_best_split(start: int, stop: int) -> None:
        if stop - start < 2:
            return
        total = cumulative_counts[stop] - cumulative_counts[start]
        left = cumulative_counts[start + 1 : stop] - cumulative_counts[start]
        gains = _compute_total_entropy(total) - _compute_total_entropy(left) - _compute_total_entropy(total - left)
        if max_leaf_count:
            gains[np.minimum(left.sum(axis=1), (total - left).sum(axis=1)) < _MIN_LEAF_FRACTION * len(values)] = 0
        best_index = int(gains.argmax())
        if gains[best_index] > (1e-9 if max_leaf_count else _compute_mdl_threshold(total, left[best_index])):
            heapq.heappush(heap, (-gains[best_index], start, start + 1 + best_index, stop))

    push_best_split(0, len(candidates))
    cuts: list[float] = []
    while heap and len(cuts) + 1 < (max_leaf_count or limits.MAX_STATE_COUNT):
        _, start, split, stop = heapq.heappop(heap)
        cuts.append(candidates[split])
        push_best_split(start, split)
        push_best_split(split, stop)
    return np.sort(cuts)


def _compute_total_entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy of `counts` in nats, times the row count."""
    row_count = counts.sum(axis=-1)
    return xlogy(row_count, row_count) - xlogy(counts, counts).sum(axis=-1)


def _compute_mdl_threshold(total_counts: np.ndarray, left_counts: np.ndarray) -> float:
    """Return the total information gain that a split must exceed under the MDL criterion."""
    total, left, right = (
        np.count_nonzero(counts) * _compute_total_entropy(counts) / counts.sum()
        for counts in (total_counts, left_counts, total_counts - left_counts)
    )
    return np.log(total_counts.sum() - 1) + np.log(3.0 ** np.count_nonzero(total_counts) - 2) - (total - left - right)

"""Growing and evaluating histogram-based regression trees."""

import math

import numpy as np

from workbench.kernels.compiled import compile_inline, compile_kernel

_DEPTH = 4
_NO_SPLIT = 255
LEAF_COUNT = 2**_DEPTH
_LEARNING_RATE = 0.1
_MIN_LEAF_ROWS = 8.0
_ROWS_PER_TREE = 20_000


@compile_kernel
def add_trees(
    scores: np.ndarray,
    bins: np.ndarray,
    folds: np.ndarray,
    split_features: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
) -> None:
    for index in range(len(leaves)):
        for row in range(len(bins)):
            fold, node = folds[row], 1
            for _ in range(_DEPTH):
                node = 2 * node + (bins[row, split_features[index, fold, node]] > thresholds[index, fold, node])
            for output in range(leaves.shape[3]):
                scores[row, output] += leaves[index, fold, node - LEAF_COUNT, output]


@compile_kernel
def grow_round(
    bins: np.ndarray,
    targets: np.ndarray,
    scores: np.ndarray,
    folds: np.ndarray,
    is_logistic: bool,
    seed: int,
    split_features: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    samples: np.ndarray,
    statistics: np.ndarray,
    features: np.ndarray,
    bin_counts: np.ndarray,
    histograms: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add one tree to each fold's model, on half the rows and, if they are many, a third of the features.

    The last six arrays are workspace, and `histograms` is left at zero. `samples` holds each sampled row and its
    node; `statistics` holds its Hessian, then its gradients.
    """
    row_count, feature_count = bins.shape
    width, selected_count = statistics.shape[1], histograms.shape[1]
    row_threshold, state = min(0.5, _ROWS_PER_TREE / row_count) * 2**31, seed * 7919 + 1
    for fold in range(len(scores)):
        sample_count, hessian_sum = 0, 0.0
        for row in range(row_count):
            state = (state * 48271) % 2147483647
            if folds[row] != fold and state < row_threshold:
                samples[0, sample_count], samples[1, sample_count], statistics[sample_count, 0] = row, 1, 1.0
                for output in range(width - 1):
                    prediction = scores[fold, row, output]
                    if is_logistic:
                        prediction = 1 / (1 + math.exp(-prediction))
                        statistics[sample_count, 0] = prediction * (1 - prediction)
                    statistics[sample_count, 1 + output] = targets[row, output] - prediction
                hessian_sum += statistics[sample_count, 0]
                sample_count += 1
        min_hessian = _MIN_LEAF_ROWS * max(hessian_sum / max(sample_count, 1), 0.125)
        for index in range(selected_count):
            state = (state * 48271) % 2147483647
            other = index + state % (feature_count - index)
            features[index], features[other] = features[other], features[index]
        for depth in range(_DEPTH):
            first_node = 1 << depth
            for sample in range(sample_count):
                row, node = samples[0, sample], samples[1, sample] - first_node
                hessian, gradient = statistics[sample, 0], statistics[sample, 1]
                row_bins, node_histograms = bins[row], histograms[node]
                for slot in range(np.uint64(selected_count)):  # unsigned, so that no index is checked for wrapping
                    code = row_bins[np.uint64(features[slot])]
                    node_histograms[slot, code, 0] += hessian
                    node_histograms[slot, code, 1] += gradient
                for column in range(2, width):
                    for slot in range(np.uint64(selected_count)):
                        node_histograms[slot, row_bins[np.uint64(features[slot])], column] += statistics[sample, column]
            for node in range(first_node):
                index, threshold = _find_split(histograms[node], features, bin_counts, min_hessian, sums)
                split_features[fold, first_node + node] = features[index]
                thresholds[fold, first_node + node] = threshold
                for index in range(selected_count):
                    for column in range(width):
                        for code in range(bin_counts[features[index]]):
                            histograms[node, index, code, column] = 0
            for sample in range(sample_count):
                row, node = samples[0, sample], samples[1, sample]
                samples[1, sample] = 2 * node + (bins[row, split_features[fold, node]] > thresholds[fold, node])
        for leaf in range(LEAF_COUNT):
            for column in range(width):
                sums[leaf, column] = 0
        for sample in range(sample_count):
            for column in range(width):
                sums[samples[1, sample] - LEAF_COUNT, column] += statistics[sample, column]
        for leaf in range(LEAF_COUNT):
            for output in range(width - 1):
                leaves[fold, leaf, output] = _LEARNING_RATE * sums[leaf, 1 + output] / (sums[leaf, 0] + min_hessian)
        for row in range(row_count):
            node = 1
            for _ in range(_DEPTH):
                node = 2 * node + (bins[row, split_features[fold, node]] > thresholds[fold, node])
            for output in range(width - 1):
                scores[fold, row, output] += leaves[fold, node - LEAF_COUNT, output]


@compile_inline
def _find_split(
    histograms: np.ndarray, features: np.ndarray, bin_counts: np.ndarray, min_hessian: float, sums: np.ndarray
) -> tuple[int, int]:
    """Return the index of the best feature and its threshold. `sums` is workspace: the total, then the left side."""
    feature_count, _, width = histograms.shape
    best_gain, best_index, best_threshold = 0.0, 0, _NO_SPLIT
    for column in range(width):
        sums[0, column] = 0
        for code in range(bin_counts[features[0]]):
            sums[0, column] += histograms[0, code, column]
        best_gain += (column > 0) * sums[0, column] * sums[0, column] / (sums[0, 0] + min_hessian)
    for index in range(feature_count):
        for column in range(width):
            sums[1, column] = 0
        for code in range(bin_counts[features[index]] - 1):
            if histograms[index, code, 0] == 0:
                continue
            for column in range(width):
                sums[1, column] += histograms[index, code, column]
            left_hessian, right_hessian = sums[1, 0], sums[0, 0] - sums[1, 0]
            if right_hessian < min_hessian:
                break
            if left_hessian >= min_hessian:
                left_sum, right_sum = 0.0, 0.0
                for column in range(1, width):
                    left, right = sums[1, column], sums[0, column] - sums[1, column]
                    left_sum, right_sum = left_sum + left * left, right_sum + right * right
                gain = left_sum / (left_hessian + min_hessian) + right_sum / (right_hessian + min_hessian)
                if gain > best_gain * (1 + 1e-9):  # so that rounding cannot break a tie
                    best_gain, best_index, best_threshold = gain, index, code
    return best_index, best_threshold

"""Gradient boosting of all cross-fitting folds in step, with early stopping on their pooled held-out loss.

It continues from given scores, so it stops after a few rounds wherever the residuals hold no structure.
Trees have vector leaves, one value for each output.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from workbench.kernels.trees import LEAF_COUNT, add_trees, grow_round
from workbench.progress import report_progress

_ROUNDS_PER_BATCH = 10
_TRIAL_ROUNDS = 3
_MIN_ROWS = 400
_MAX_ROUNDS = 400
_MIN_BATCH_GAIN = 1e-3  # as a fraction of the loss
_MIN_GAIN_FOR_RESTART = 5e-3
_MAX_FEATURES_FOR_RESTART = 24  # with more, the initial scores are shrunk so much that they smooth little


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """Complete binary trees, indexed [round, fold, node]. A row goes right if its bin exceeds the threshold.

    `base_weight` is the weight of the initial scores in a prediction.
    """

    split_features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray
    base_weight: float = 1.0
    intercept: np.ndarray | float = 0.0

    def predict(self, base: np.ndarray, bins: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return each row's score from its starting score `base`, and the trees that did not see its fold."""
        scores = self.base_weight * base + self.intercept
        add_trees(scores, np.ascontiguousarray(bins), folds, self.split_features, self.thresholds, self.leaves)
        return scores


def fit_boosted_trees(
    bins: np.ndarray, targets: np.ndarray, scores: np.ndarray, folds: np.ndarray, is_logistic: bool = False
) -> BoostedTrees:
    """Boost from `scores`, shape (folds, rows, outputs), towards `targets`, shape (rows, outputs).

    The loss is squared error or, if `is_logistic`, the log loss of one binary output. Where trees find structure,
    they are also grown from a constant, since a smooth start blurs a step; the two are then stacked.
    """
    bins, targets = np.ascontiguousarray(bins), np.ascontiguousarray(targets)
    base = scores[folds, np.arange(len(folds))]
    forest, gain = _run_boosting(bins, targets, scores, folds, is_logistic)
    if gain < _MIN_GAIN_FOR_RESTART or bins.shape[1] > _MAX_FEATURES_FOR_RESTART:
        return forest
    intercept = logit(targets.mean(axis=0)) if is_logistic else targets.mean(axis=0)
    restarted, _ = _run_boosting(bins, targets, np.broadcast_to(intercept, scores.shape), folds, is_logistic)
    first, second = forest.predict(base, bins, folds), restarted.predict(0 * base + intercept, bins, folds)
    weight = min(np.linspace(0, 1, 11), key=lambda w: _compute_loss(targets, (1 - w) * first + w * second, is_logistic))
    return BoostedTrees(
        np.concatenate([forest.split_features, restarted.split_features]),
        np.concatenate([forest.thresholds, restarted.thresholds]),
        np.concatenate([(1 - weight) * forest.leaves, weight * restarted.leaves]),
        1 - weight,
        weight * intercept,
    )


def _run_boosting(
    bins: np.ndarray, targets: np.ndarray, scores: np.ndarray, folds: np.ndarray, is_logistic: bool
) -> tuple[BoostedTrees, float]:
    """Return the trees up to the best round, and the fraction of the held-out loss that they remove."""
    (fold_count, row_count, output_count), feature_count = scores.shape, bins.shape[1]
    shape = _MAX_ROUNDS, fold_count, LEAF_COUNT
    trees = np.zeros(shape, np.int32), np.zeros(shape, np.uint8), np.zeros((*shape, output_count))
    scores, held_out = np.array(scores, order="C"), folds * row_count + np.arange(row_count)
    selected_count = min(feature_count, max(8, feature_count // 3))
    workspace = (
        np.empty((2, row_count), np.int64),
        np.empty((row_count, 1 + output_count)),
        np.arange(feature_count),
        bins.max(axis=0, initial=0).astype(np.int64) + 1,
        np.zeros((LEAF_COUNT // 2, selected_count, int(bins.max(initial=0)) + 1, 1 + output_count)),
        np.empty((LEAF_COUNT, 1 + output_count)),
    )
    losses: list[float] = []
    for index in range(_MAX_ROUNDS + 1):
        losses.append(_compute_loss(targets, scores.reshape(-1, output_count).take(held_out, axis=0), is_logistic))
        if len(targets) < _MIN_ROWS or (index == _TRIAL_ROUNDS and losses[-1] >= losses[0]):
            break
        if index % _ROUNDS_PER_BATCH == 0:
            has_stalled = index and min(losses) >= min(losses[:-_ROUNDS_PER_BATCH]) * (1 - _MIN_BATCH_GAIN)
            if has_stalled or index == _MAX_ROUNDS or not feature_count:
                break
            report_progress(index / _MAX_ROUNDS, "Allowing for the other causes")
        grow_round(bins, targets, scores, folds, is_logistic, index, *(part[index] for part in trees), *workspace)
    round_count = int(np.argmin(losses))
    split_features, thresholds, leaves = (part[:round_count].copy() for part in trees)
    gain = 1 - losses[round_count] / losses[0] if losses[0] > 1e-12 else 0.0
    return BoostedTrees(split_features, thresholds, leaves), gain


def _compute_loss(targets: np.ndarray, scores: np.ndarray, is_logistic: bool) -> float:
    if is_logistic:
        return float(np.log1p(np.exp(scores)).sum() - np.vdot(targets, scores))
    return float(np.vdot(errors := targets - scores, errors))


def warm_up_kernels() -> None:
    """Compile the kernels, or load them from the cache."""
    bins, folds = np.zeros((_MIN_ROWS, 1), np.uint8), np.arange(_MIN_ROWS) % 2
    zeros = np.zeros((2, _MIN_ROWS, 1))
    fit_boosted_trees(bins, zeros[0], zeros, folds).predict(zeros[0], bins, folds)

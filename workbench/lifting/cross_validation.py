"""Cross-validation that decides whether lifting applies and estimates the overdispersion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import expit

from workbench.lifting.backoff import (
    DEFAULT_PRIOR_STRENGTH,
    build_fixed_hierarchy,
    compute_binary_log_loss,
    compute_sum_standard_error,
    estimate_link_probabilities,
    fit_backoff_hierarchy,
)
from workbench.lifting.features import DirectionMode, PairFeatures
from workbench.lifting.model_selection import SelectionPenalty, select_backoff_model
from workbench.lifting.positional_baseline import predict_with_forest
from workbench.progress import report_progress
from workbench.stats.significance import Z_90

LiftingVerdict = Literal["applies", "no better than the overall rate", "position wins"]
COMPARED_METHODS = ("pair structure", "nodes alone", "position", "overall rate")
STRUCTURE_METHOD, NODES_METHOD, POSITION_METHOD, OVERALL_RATE_METHOD = COMPARED_METHODS
FOLD_COUNT = 5
_AUXILIARY_METHODS = ("score", "every level")
_MIN_TOTAL_GAIN = 1  # nats, over all probes
_MIN_STANDARD_ERRORS = 2.5  # margin by which the positional baseline must win


@dataclass(frozen=True, eq=False)
class LiftingValidation:
    """The cross-validated comparison of lifting with its baselines.

    Attributes
    ----------
    verdict : {"applies", "no better than the overall rate", "position wins"}
        Whether lifting applies.
    held_out : pandas.DataFrame
        The out-of-fold probability, by probe and method.
    comparison : pandas.DataFrame
        By method: log_loss, the 90% margin of its difference from the overall rate, and accuracy.
    overdispersion : float
        The variance of the pairs' true probabilities around their estimates, as a fraction of p(1 - p).
    """

    verdict: LiftingVerdict
    held_out: pd.DataFrame
    comparison: pd.DataFrame
    overdispersion: float


def cross_validate_lifting(
    features_by_mode: Mapping[DirectionMode, PairFeatures],
    penalties: Mapping[DirectionMode, SelectionPenalty],
    outcomes: np.ndarray,
    clusters: np.ndarray,
    positional_features: np.ndarray,
    seed: int,
) -> LiftingValidation:
    """Cross-validate lifting and its baselines on `outcomes`, repeating model selection in each fold.

    Probes are assigned to folds by their index in `clusters` modulo `FOLD_COUNT`.
    """
    held_out = pd.DataFrame(0.5, range(len(outcomes)), [*COMPARED_METHODS, *_AUXILIARY_METHODS])
    folds = clusters % FOLD_COUNT
    for fold in range(min(FOLD_COUNT, clusters.max() + 1) if clusters.any() else 0):
        report_progress(fold / FOLD_COUNT, "Testing on probes that were held back")
        is_train, is_test = folds != fold, folds == fold
        train_outcomes, train_clusters = outcomes[is_train], clusters[is_train]
        train_by_mode = {mode: features[is_train] for mode, features in features_by_mode.items()}
        selection = select_backoff_model(train_by_mode, penalties, train_outcomes, train_clusters)
        train, test = train_by_mode[selection.direction_mode], features_by_mode[selection.direction_mode][is_test]
        prior_strengths = dict.fromkeys(train.joint_keys, DEFAULT_PRIOR_STRENGTH)
        full_hierarchy = build_fixed_hierarchy(train.joint_keys, train_outcomes, prior_strengths)
        endpoint_hierarchy = fit_backoff_hierarchy(train.endpoint_keys, train_outcomes, train_clusters)
        columns = [
            estimate_link_probabilities(selection.hierarchy, selection.get_backoff_keys(test)).probability,
            estimate_link_probabilities(endpoint_hierarchy, test.endpoint_keys).probability,
            predict_with_forest(positional_features[is_train], train_outcomes, positional_features[is_test], seed),
            np.full(is_test.sum(), full_hierarchy.overall_rate),
            expit(selection.score.compute_log_odds(test.measures)),
            estimate_link_probabilities(full_hierarchy, test.joint_keys).probability,
        ]
        held_out.loc[is_test] = np.column_stack(columns)
    losses = {
        name: np.bincount(clusters, compute_binary_log_loss(held_out[name].to_numpy(), outcomes))
        for name in COMPARED_METHODS
    }
    verdict = _decide_verdict(losses)
    errors = [compute_sum_standard_error(loss - losses[OVERALL_RATE_METHOD]) for loss in losses.values()]
    metrics = {
        "log_loss": [loss.sum() / len(outcomes) for loss in losses.values()],
        "margin": [Z_90 * error / len(outcomes) for error in errors],
        "accuracy": [((held_out[name] > 0.5) == outcomes).mean() for name in COMPARED_METHODS],
    }
    comparison = pd.DataFrame(metrics, pd.Index(COMPARED_METHODS, name="method"))
    predictions = held_out[STRUCTURE_METHOD if verdict == "applies" else OVERALL_RATE_METHOD].to_numpy()
    alternatives = held_out.drop(columns=OVERALL_RATE_METHOD).to_numpy()
    overdispersion = _estimate_overdispersion(predictions, alternatives, outcomes)
    return LiftingValidation(verdict, held_out[[*COMPARED_METHODS]], comparison, overdispersion)


def _decide_verdict(losses: Mapping[str, np.ndarray]) -> LiftingVerdict:
    """Decide whether lifting applies, from each method's per-cluster log loss in `losses`."""
    gains = (losses[name] - losses[POSITION_METHOD] for name in (STRUCTURE_METHOD, OVERALL_RATE_METHOD))
    if all(gain.sum() > _MIN_TOTAL_GAIN + _MIN_STANDARD_ERRORS * compute_sum_standard_error(gain) for gain in gains):
        return "position wins"
    structure_gain = (losses[OVERALL_RATE_METHOD] - losses[STRUCTURE_METHOD]).sum()
    return "applies" if structure_gain > _MIN_TOTAL_GAIN else "no better than the overall rate"


def _estimate_overdispersion(predictions: np.ndarray, alternatives: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the fraction of residual variance that the predictions `alternatives` explain, rounded up for noise.

    One binary outcome does not show how far a pair's true probability is from `predictions`. The part of
    the residual that another method predicts is not noise, so it is a lower bound on that distance.
    """
    residuals, disagreements = outcomes - predictions, alternatives - predictions[:, None]
    coefficients = nnls(disagreements, residuals)[0]
    explained = ((disagreements @ coefficients) ** 2).sum() / (predictions * (1 - predictions)).mean()
    return float(min((np.sqrt(max(explained - (coefficients > 0).sum(), 0)) + 1) ** 2 / len(outcomes), 0.9))

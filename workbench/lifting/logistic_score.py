"""Logistic regression on pair measures. Bands of its log-odds are backoff keys for additive rules."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from workbench.lifting.features import BackoffKeys

BAND_WIDTHS = {"broad mix of paths and links": 1.0, "mix of paths and links": 0.5}  # in log-odds
_RIDGE_PENALTY = 1.0
_BAND_OFFSET = 0.2371  # balanced probes score exactly 0, where rounding error would decide the band


@dataclass(frozen=True, eq=False)
class LogisticScore:
    feature_means: np.ndarray
    coefficients: np.ndarray
    intercept: float
    effective_df: float  # effective number of coefficients

    def compute_log_odds(self, measures: np.ndarray) -> np.ndarray:
        return (measures - self.feature_means) @ self.coefficients + self.intercept

    def compute_band_keys(self, measures: np.ndarray) -> BackoffKeys:
        values = self.compute_log_odds(measures) + _BAND_OFFSET
        return {name: np.floor(values / width).astype(np.int64) for name, width in BAND_WIDTHS.items()}


def fit_logistic_score(measures: np.ndarray, outcomes: np.ndarray, clusters: np.ndarray) -> LogisticScore:
    """Fit a ridge logistic regression of `outcomes` on `measures` by Newton's method.

    The effective degrees of freedom use a sandwich estimator, which allows for correlation within
    `clusters`.
    """
    feature_means = measures.mean(axis=0)
    design = np.column_stack([measures - feature_means, np.ones(len(measures))])
    ridge = np.r_[np.full(len(feature_means), _RIDGE_PENALTY), _RIDGE_PENALTY / 100]
    coefficients = np.zeros(len(ridge))

    def compute_loss(coefficients: np.ndarray) -> float:
        return np.logaddexp(0, (1 - 2 * outcomes) * (design @ coefficients)).sum() + ridge @ coefficients**2 / 2

    for _ in range(50):
        p = expit(design @ coefficients)
        hessian = (design.T * (p * (1 - p))) @ design + np.diag(ridge)
        step = np.linalg.solve(hessian, design.T @ (outcomes - p) - ridge * coefficients)
        if np.abs(step).max() < 1e-6:
            break
        while np.abs(step).max() > 0.1 and compute_loss(coefficients + step) > compute_loss(coefficients):
            step /= 2
        coefficients = coefficients + step
    cluster_gradients = np.zeros((clusters.max() + 1, len(ridge)))
    np.add.at(cluster_gradients, clusters, design * (outcomes - p)[:, None])
    effective_df = np.trace(np.linalg.solve(hessian, cluster_gradients.T @ cluster_gradients)) - 1
    return LogisticScore(feature_means, coefficients[:-1], coefficients[-1], max(effective_df, 0))

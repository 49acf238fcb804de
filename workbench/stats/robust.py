"""Least squares with heteroskedasticity-robust Wald tests (sandwich covariance)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class RobustFit:
    """A regression of a target's features on blocks of features, over the complete cases."""

    coefficients: np.ndarray  # [feature, target feature]
    influence: np.ndarray  # [row, feature]: coefficients = influence.T @ target
    residuals: np.ndarray
    leverage: np.ndarray
    feature_slices: list[slice]

    @classmethod
    def from_features(
        cls, target: np.ndarray, feature_blocks: Sequence[np.ndarray], instruments: Sequence[np.ndarray] = ()
    ) -> RobustFit:
        """Regress `target` on `feature_blocks`, by instrumental variables if `instruments` has one per block.

        Each array is indexed [row, feature].
        """
        stacked = np.hstack([target, *feature_blocks, *instruments])
        stacked = stacked[~np.isnan(stacked).any(axis=1)]
        stacked -= stacked.sum(axis=0) / max(len(stacked), 1)
        bounds = np.cumsum([0, *(block.shape[1] for block in feature_blocks)]).tolist()
        y, regressors = stacked[:, : target.shape[1]], stacked[:, target.shape[1] :]
        x, z = regressors[:, : bounds[-1]], regressors[:, -bounds[-1] :]
        influence = z @ np.linalg.inv(x.T @ z + _RIDGE * np.eye(bounds[-1]))
        coefficients = influence.T @ y
        leverage = np.zeros(len(x)) if instruments else np.minimum((influence * x).sum(axis=1), 0.9)
        feature_slices = [slice(*interval) for interval in pairwise(bounds)]
        return cls(coefficients, influence, y - x @ coefficients, leverage, feature_slices)

    @property
    def has_positive_trace(self) -> np.ndarray:
        """For each block, whether its coefficient matrix has a positive trace (a positive association)."""
        return np.array([self.coefficients[block].trace() > 0 for block in self.feature_slices])

    def compute_wald_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each block's homoskedastic Wald statistic, NaN with too few rows, and degrees of freedom."""
        residual_df = len(self.residuals) - len(self.coefficients) - 1
        residual_covariance = self.residuals.T @ self.residuals / max(residual_df, 1)
        inverse_gram = self.influence.T @ self.influence
        statistics = [
            np.vdot(
                _solve_regularized(inverse_gram[block, block], self.coefficients[block]),
                _solve_regularized(residual_covariance, self.coefficients[block].T).T,
            )
            for block in self.feature_slices
        ]
        df = np.array([self.coefficients[block].size for block in self.feature_slices])
        return np.array(statistics) * (1 if residual_df > 0 else np.nan), df

    def compute_robust_wald_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum of each block's homoskedastic and HC3 Wald statistics, and degrees of freedom."""
        homoskedastic, df = self.compute_wald_statistics()
        errors, statistics = self.residuals / (1 - self.leverage[:, None]), []
        for block in self.feature_slices:
            coefficients = self.coefficients[block].ravel()
            contributions = (self.influence[:, block, None] * errors[:, None]).reshape(len(errors), len(coefficients))
            statistics.append(coefficients @ _solve_regularized(contributions.T @ contributions, coefficients))
        return np.minimum(homoskedastic, statistics), df


def _solve_regularized(covariance: np.ndarray, values: np.ndarray) -> np.ndarray:
    if len(covariance) == 1:
        return values / (covariance[0, 0] + 1e-30)
    return np.linalg.solve(covariance + (_RIDGE * covariance.trace() + 1e-30) * np.eye(len(covariance)), values)


def compute_orthogonal_deviations(
    feature_blocks: Sequence[np.ndarray], units: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the forward orthogonal deviations and backward deviations of `feature_blocks` within `units`.

    They subtract the mean of the unit's later and earlier rows respectively, and are NaN where there are none.
    Both remove the unit's fixed effect. The second is independent of later noise, so it instruments the first.
    """
    stacked = np.hstack(feature_blocks)
    rows = np.flatnonzero(~np.isnan(stacked).any(axis=1))
    values, index = stacked[rows], np.arange(len(rows))
    first, end = (np.searchsorted(units[rows], units[rows], side) for side in ("left", "right"))
    sums = np.vstack([np.zeros(stacked.shape[1]), values.cumsum(axis=0)])
    later_count, earlier_count = (np.where(n > 0, n, np.nan)[:, None] for n in (end - index - 1, index - first))
    forward = (values - (sums[end] - sums[index + 1]) / later_count) * np.sqrt(later_count / (later_count + 1))
    backward = values - (sums[index] - sums[first]) / earlier_count
    bounds = np.cumsum([block.shape[1] for block in feature_blocks])[:-1]
    return np.split(forward, bounds, axis=1), np.split(backward, bounds, axis=1)

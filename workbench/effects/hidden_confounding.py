"""Sensitivity to unmeasured confounding: E-values, robustness values and covariate benchmarks."""

import math
from dataclasses import dataclass

import numpy as np

from workbench.effects.answers import Effect
from workbench.effects.columns import Column, stack_linear_features
from workbench.effects.screening import compute_residuals

_LOG_RISK_RATIO_PER_DEVIATION = 0.91


@dataclass(frozen=True)
class CovariateBenchmark:
    """The strength of a measured covariate, as a reference for that of a latent confounder.

    Attributes
    ----------
    name : str
        The covariate.
    treatment_r2 : float
        Its partial R² with the treatment.
    outcome_r2 : float
        Its partial R² with the outcome, given the treatment.
    """

    name: str
    treatment_r2: float
    outcome_r2: float

    @property
    def strength(self) -> float:
        """The partial Cohen's f of the largest bias that omitting this covariate could cause."""
        return math.sqrt(self.outcome_r2 * self.treatment_r2 / max(1 - self.treatment_r2, 1e-12))


def compute_e_values(effect: Effect, deviation: float | None = None) -> tuple[float, float]:
    """Return the E-values (VanderWeele and Ding 2017) of `effect` and of its interval bound nearest zero.

    For a mean, `deviation` is the outcome's standard deviation. For a range over edge orientations, the
    E-value is that of the weakest effect.
    """

    def compute_e_value(low: float, high: float) -> float:
        if low <= 0 <= high:
            return 1.0
        change, baseline = min(low, high, key=abs), (effect.versus.low + effect.versus.high) / 2
        if deviation:
            ratio = math.exp(min(_LOG_RISK_RATIO_PER_DEVIATION * abs(change) / deviation, 50))
        else:
            lower, higher = sorted((baseline, max(baseline + change, 0)))
            ratio = higher / lower if lower else math.inf
        return ratio + math.sqrt(ratio * (ratio - 1))

    return compute_e_value(effect.change.low, effect.change.high), compute_e_value(*effect.change.interval)


def compute_robustness_value(t_statistic: float, degrees_of_freedom: float) -> float:
    """Return the partial R² with both treatment and outcome that erases an estimate (Cinelli and Hazlett 2020)."""
    f_squared = t_statistic**2 / max(degrees_of_freedom, 1)
    return (math.sqrt(f_squared**2 + 4 * f_squared) - f_squared) / 2


def find_strongest_covariate(
    treatment: np.ndarray, outcome: np.ndarray, covariates: tuple[Column, ...]
) -> CovariateBenchmark | None:
    """Return the covariate whose omission from a linear regression could bias the effect most."""
    features = stack_linear_features(covariates, len(outcome))
    covariate_indices = np.repeat(np.arange(len(covariates)), [len(column.linear_features) for column in covariates])

    def compute_partial_r2(target: np.ndarray, regressors: np.ndarray) -> list[float]:
        """Return each covariate's partial R² with `target`.

        Dropping a block of coefficients adds their Wald form to the residual sum of squares.
        """
        regressors = regressors - regressors.mean(axis=0)
        inverse = np.linalg.inv(regressors.T @ regressors + 1e-6 * np.eye(regressors.shape[1]))
        coefficients = inverse @ regressors.T @ target
        residual = float((compute_residuals(target[:, None], regressors) ** 2).sum())
        blocks = (np.flatnonzero(covariate_indices == index) for index in range(len(covariates)))
        gains = (coefficients[i] @ np.linalg.solve(inverse[np.ix_(i, i)], coefficients[i]) for i in blocks)
        return [float(gain / max(gain + residual, 1e-300)) for gain in gains]

    scaled = treatment / (treatment.std() or 1)
    treatment_r2 = compute_partial_r2(scaled, features)
    outcome_r2 = compute_partial_r2(outcome, np.column_stack([features, scaled]))
    benchmarks = map(CovariateBenchmark, (column.name for column in covariates), treatment_r2, outcome_r2, strict=True)
    return max(benchmarks, key=lambda benchmark: benchmark.strength, default=None)

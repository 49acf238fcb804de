"""Estimated means under several policies, with the covariance that intervals for any contrast need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from workbench.data.sampling_design import SamplingDesign, sum_by_code

SPLIT_COUNT = 10
_MIN_CLUSTERS_FOR_VARIANCE = 8


@dataclass(frozen=True, eq=False)
class Variance:
    """`covariance` has shape (outputs, policies, policies), `degrees_of_freedom` (outputs, policies)."""

    covariance: np.ndarray
    degrees_of_freedom: np.ndarray

    @classmethod
    def from_influence(cls, influence: np.ndarray) -> Variance:
        """Estimate the variance from the `influence` of independent units, of shape (units, policies, outputs).

        The degrees of freedom fall as fewer units dominate the variance, as with a small arm or heavy tails.
        """
        unit_count, by_output = len(influence), np.ascontiguousarray(influence.transpose(2, 1, 0))
        squares = by_output**2
        fractions = squares / np.maximum(squares.sum(axis=-1, keepdims=True), 1e-300)
        degrees_of_freedom = np.clip(3 / np.maximum((fractions**2).sum(axis=-1), 1e-300), 1, max(unit_count - 1, 1))
        return cls(by_output @ by_output.mT * unit_count / max(unit_count - 1, 1), degrees_of_freedom)

    def compute_margins(self, contrast: np.ndarray, level: float) -> np.ndarray:
        """Return the half-width of the Student's t interval of `contrast` at `level`, for each output."""
        parts = contrast**2 * np.diagonal(self.covariance, axis1=1, axis2=2) + 1e-300 * (contrast != 0)
        parts /= np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)
        degrees_of_freedom = 1 / np.maximum((parts / self.degrees_of_freedom).sum(axis=1), 1e-9)
        standard_errors = np.sqrt(np.maximum(self.covariance @ contrast @ contrast, 0))
        return stdtrit(degrees_of_freedom, (1 + level) / 2) * standard_errors


@dataclass(frozen=True, eq=False)
class JointEstimate:
    """Means of shape (policies, outputs). The last policy is the natural course, in which nothing is set.

    Attributes
    ----------
    variances
        Alternative estimates of the variance, such as by row and by cluster. The widest interval is given.
    split_influence
        Shape (SPLIT_COUNT, policies, outputs): the influence summed over each part of a split of the rows.
    population_fraction, population_text
        The part of the requested population that the estimate is for, if overlap restricted it.
    """

    means: np.ndarray
    variances: tuple[Variance, ...]
    split_influence: np.ndarray
    row_count: int = 0
    population_fraction: float = 1.0
    population_text: str = ""
    warnings: tuple[str, ...] = ()
    sampling_error: float = 0.0  # of a probability, if the network was too large for exact inference
    estimator_name: str = ""  # by default it follows from the method of identification

    @classmethod
    def from_influence(cls, means: np.ndarray, influence: np.ndarray, design: SamplingDesign) -> JointEstimate:
        """Build an estimate from `means` and each row's `influence`, of shape (rows, policies, outputs)."""
        flat = influence.reshape(len(influence), -1)
        flat = flat - flat.mean(axis=0)
        variances = [Variance.from_influence(flat.reshape(influence.shape))]
        # A few clusters whose effects are removed are fixed strata, not a sample of clusters.
        min_count = _MIN_CLUSTERS_FOR_VARIANCE if design.has_cluster_effects else 2
        if design.labels is not None and design.cluster_count >= min_count:
            variances.append(Variance.from_influence(design.sum_by_cluster(flat).reshape(-1, *means.shape)))
        splits = sum_by_code(flat, design.assign_folds(SPLIT_COUNT), SPLIT_COUNT).reshape(-1, *means.shape)
        return cls(means, tuple(variances), splits, len(influence))

    def select_policies(self, policies: list[int]) -> JointEstimate:
        """Return the estimate for the policies with these indices."""
        variances = tuple(
            Variance(variance.covariance[:, policies][:, :, policies], variance.degrees_of_freedom[:, policies])
            for variance in self.variances
        )
        splits = self.split_influence[:, policies]
        return replace(self, means=self.means[policies], variances=variances, split_influence=splits)

    def add_variance(self, covariance: np.ndarray) -> JointEstimate:
        variances = (replace(variance, covariance=variance.covariance + covariance) for variance in self.variances)
        return replace(self, variances=tuple(variances))

    def compute_contrast(self, policy: int, reference: int | None, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return, by output, the mean under `policy` less that under `reference`, and the interval's half-width."""
        contrast = np.zeros(len(self.means))
        contrast[policy] = 1
        if reference is not None:
            contrast[reference] -= 1
        margins = [variance.compute_margins(contrast, level) for variance in self.variances]
        return contrast @ self.means, np.max(margins, axis=0)


def pool_imputations(estimates: Sequence[JointEstimate]) -> JointEstimate:
    """Combine the estimates from several imputations by Rubin's rules."""
    first, imputation_count = estimates[0], len(estimates)
    if imputation_count == 1:
        return first
    means = np.array([estimate.means for estimate in estimates])
    spread = Variance.from_influence(means - means.mean(axis=0)).covariance
    between, variances = spread / imputation_count * (1 + 1 / imputation_count), []
    for parts in zip(*(estimate.variances for estimate in estimates), strict=True):
        total = np.mean([part.covariance for part in parts], axis=0) + between
        missing_information = np.einsum("mpp->mp", between) / np.maximum(np.einsum("mpp->mp", total), 1e-300)
        degrees_of_freedom = 1 / (1 / parts[0].degrees_of_freedom + missing_information**2 / (imputation_count - 1))
        variances.append(Variance(total, degrees_of_freedom))
    splits = np.mean([estimate.split_influence for estimate in estimates], axis=0)
    return replace(first, means=means.mean(axis=0), variances=tuple(variances), split_influence=splits)

"""Augmented inverse probability weighting (AIPW) for a treatment with a few values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.data.sampling_design import SamplingDesign, sum_by_code
from workbench.effects.columns import Column
from workbench.effects.estimators.stages import Assignment
from workbench.effects.nuisance.basis import build_basis
from workbench.effects.nuisance.propensity import predict_propensity_scores
from workbench.effects.nuisance.regression import predict_conditional_means

_MIN_SUPPORTED_PROPENSITY = 0.01


class ArmStage:
    """A discrete treatment and its propensity model. Each distinct value of `treatment` is an arm."""

    def __init__(self, treatment: Column, history: tuple[Column, ...], design: SamplingDesign) -> None:
        self.treatment, self.history, self.design = treatment, history, design
        self.values, self.arms, self.counts = np.unique(treatment.values, return_inverse=True, return_counts=True)
        self.propensity_scores = predict_propensity_scores(history, self.arms, design)

    @cached_property
    def clipped_scores(self) -> np.ndarray:
        """The propensity scores, clipped from below. The bound, and its bias, shrink with the row count."""
        row_count = len(self.arms)
        bound = np.minimum(5 / (np.sqrt(row_count) * np.log(row_count)), self.counts / row_count / 4)
        return np.maximum(self.propensity_scores, bound)

    def get_arm_probabilities(self, assignment: Assignment) -> np.ndarray:
        """Return the probability, shape (rows, arms), with which `assignment` gives each row each arm."""
        by_option = [
            np.bincount(np.searchsorted(self.values, values), minlength=len(self.values)) / max(len(values), 1)
            for values in assignment.options
        ]
        return assignment.probabilities @ np.array(by_option)

    def find_unsupported_rows(self, assignment: Assignment) -> np.ndarray:
        threshold = np.minimum(_MIN_SUPPORTED_PROPENSITY, self.counts / len(self.arms) / 10)
        return (self.get_arm_probabilities(assignment) * (self.propensity_scores < threshold)).sum(axis=1) > 0.01

    def fit(self, targets: np.ndarray) -> ArmFit:
        if self.history or self.design.has_cluster_effects:
            basis = build_basis(self.history, len(targets))
            predictions = predict_conditional_means(basis, targets, self.design, self.arms)
            leverage: np.ndarray | float = 0.0
        else:  # the difference of means
            means = sum_by_code(targets, self.arms, len(self.values)) / self.counts[:, None]
            predictions = np.broadcast_to(means[:, None], (len(means), *targets.shape))
            leverage = 1 / self.counts[self.arms, None]
        return ArmFit(self, predictions, targets - predictions[self.arms, np.arange(len(targets))], leverage)

    def reweight(self, weights: np.ndarray, assignment: Assignment, is_treated: bool) -> np.ndarray:
        """Return inverse propensity weights, normalized within each arm to its mass under `assignment`."""
        probabilities, row_indices = self.get_arm_probabilities(assignment), np.arange(len(weights))
        expected = weights
        if is_treated:  # weight each row by its probability of being treated
            is_selected = np.bincount(self.arms, weights, len(self.values)) > 0
            expected = self.propensity_scores @ is_selected
            expected = np.where(is_selected[self.arms], self.clipped_scores[row_indices, self.arms], expected)
        unnormalized = expected * probabilities[row_indices, self.arms] / self.clipped_scores[row_indices, self.arms]
        if not (weights >= 0).all():  # after a dose stage, whose weights can cancel within an arm
            return unnormalized
        totals = np.bincount(self.arms, unnormalized, len(self.values))
        return unnormalized * (weights @ probabilities / np.where(totals > 0, totals, 1))[self.arms]


@dataclass(eq=False)
class ArmFit:
    stage: ArmStage
    predictions: np.ndarray  # shape (arms, rows, outputs)
    residuals: np.ndarray
    leverage: np.ndarray | float

    def predict(self, assignment: Assignment) -> np.ndarray:
        return np.einsum("na,anm->nm", self.stage.get_arm_probabilities(assignment), self.predictions)

    def reweight(self, weights: np.ndarray, assignment: Assignment, is_treated: bool) -> np.ndarray:
        return self.stage.reweight(weights, assignment, is_treated)

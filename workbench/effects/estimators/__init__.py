"""The estimators that work on rows, by the method of identification that they serve."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from workbench.caching import memoize
from workbench.effects.estimators.formula import estimate_formula
from workbench.effects.estimators.sequential import estimate_sequentially
from workbench.effects.identification import Identification, IdentificationMethod
from workbench.effects.joint_estimate import JointEstimate
from workbench.effects.question import EffectQuestion
from workbench.effects.sample import EstimationSample
from workbench.stats.blas import limit_blas_threads


class Estimator(Protocol):
    def __call__(
        self, sample: EstimationSample, question: EffectQuestion, identification: Identification
    ) -> JointEstimate:
        """Estimate the outcome under each intervention of `question`, and under the natural course."""


def estimate_natural_course(
    sample: EstimationSample, question: EffectQuestion, identification: Identification
) -> JointEstimate:
    """Return the sample mean for every policy, which is correct if the interventions have no effect."""
    targets = sample.target_matrix
    means = np.tile(targets.mean(axis=0), (len(question.interventions) + 1, 1))
    return JointEstimate.from_influence(means, (targets[:, None] - means) / len(targets), sample.design)


ESTIMATORS: dict[IdentificationMethod, Estimator] = {
    IdentificationMethod.NO_EFFECT: estimate_natural_course,
    IdentificationMethod.ADJUSTMENT: estimate_sequentially,
    IdentificationMethod.SEQUENTIAL: estimate_sequentially,
    IdentificationMethod.FORMULA: estimate_formula,
}


@memoize(maxsize=512)
def estimate_from_rows(
    sample: EstimationSample, question: EffectQuestion, identification: Identification
) -> JointEstimate:
    """Run the estimator for `identification.method`. Probabilities are projected onto the simplex."""
    with limit_blas_threads():
        estimate = ESTIMATORS[identification.method](sample, question, identification)
    if question.is_mean:
        return estimate
    probabilities = np.maximum(estimate.means, 0)
    return replace(estimate, means=probabilities / probabilities.sum(axis=1, keepdims=True))

"""Cross-fitted conditional means: a ridge stack, then boosting on its residuals."""

import numpy as np

from workbench.data.sampling_design import SamplingDesign
from workbench.effects.nuisance.basis import Basis, Term
from workbench.effects.nuisance.boosting import fit_boosted_trees
from workbench.effects.nuisance.ridge import choose_fold_count, fit_ridge_stack, solve_ridge

_MAX_BOOSTED_OUTPUTS = 12
_MAX_ARM_INTERACTIONS = 160


def predict_conditional_means(
    basis: Basis,
    targets: np.ndarray,
    design: SamplingDesign,
    arms: np.ndarray | None = None,
    is_observed: np.ndarray | None = None,
) -> np.ndarray:
    """Estimate E[targets | covariates, arm] for each row, from the folds that do not hold it.

    Parameters
    ----------
    basis
        The expanded covariates.
    targets
        Shape (rows, outputs).
    design
        Gives the folds. If it has cluster effects, each prediction includes its cluster's.
    arms
        Each row's treatment arm, numbered from 0; None for a single arm.
    is_observed
        The rows to learn from; all by default.

    Returns
    -------
    Shape (arms, rows, outputs).
    """
    row_count = len(targets)
    arms = np.zeros(row_count, np.intp) if arms is None else arms
    training_rows = slice(None) if is_observed is None else is_observed
    arm_count = int(arms.max()) + 1
    indicators = arms[:, None] == np.arange(arm_count if arm_count > 1 else 0)
    offsets = np.broadcast_to(targets[training_rows].mean(axis=0), targets.shape)
    if design.has_cluster_effects:
        offsets = _estimate_cluster_effects(np.hstack([indicators, basis.linear]), targets, design)
    centered = (targets - offsets)[training_rows]
    folds = design.assign_folds(choose_fold_count(len(centered)), arms if is_observed is None else is_observed)

    # Each arm has its own intercept and, up to _MAX_ARM_INTERACTIONS, its own coefficients.
    width = len(basis.terms)
    widths = [np.count_nonzero(basis.terms <= term) for term in (Term.PRODUCT, Term.SPLINE, Term.LINEAR)]
    arm_width = next((count for count in widths if count * arm_count <= _MAX_ARM_INTERACTIONS), 1)
    arm_features = basis.features[:, :arm_width]
    arm_terms = np.where(np.arange(arm_width) == 0, Term.INTERCEPT, Term.ARM_INTERACTION)
    features = np.hstack([basis.features, *(arm_features * column[:, None] for column in indicators.T)])
    terms = np.concatenate([basis.terms, *[arm_terms] * indicators.shape[1]])
    coefficients = fit_ridge_stack(features[training_rows], terms, centered, folds[training_rows])
    if len(coefficients) <= folds.max():  # the last folds have no observed row
        folds = folds % len(coefficients)

    predictions = np.empty((arm_count, *targets.shape))
    for fold, fold_coefficients in enumerate(coefficients):
        held_out = basis.features[in_fold := folds == fold]
        predictions[:, in_fold] = held_out @ fold_coefficients[:width]
        if arm_count > 1:
            by_arm = fold_coefficients[width:].reshape(arm_count, arm_width, -1)
            predictions[:, in_fold] += held_out[:, :arm_width] @ by_arm
    if width > 1 and targets.shape[1] <= _MAX_BOOSTED_OUTPUTS:
        arm_order = np.argsort(indicators.argmax(axis=0))  # by first appearance, so that labels play no part
        bins = np.hstack([basis.bins, indicators[:, arm_order]])
        scores = features[training_rows] @ coefficients
        forest = fit_boosted_trees(bins[training_rows], centered, scores, folds[training_rows])
        for arm in range(arm_count):
            bins[:, basis.bins.shape[1] :] = arm_order == arm
            predictions[arm] = forest.predict(predictions[arm], bins, folds)
    predictions += offsets
    if design.has_cluster_effects:
        predictions += design.compute_cluster_means(targets - predictions[arms, np.arange(row_count)])
    return predictions


def _estimate_cluster_effects(features: np.ndarray, targets: np.ndarray, design: SamplingDesign) -> np.ndarray:
    """Return each row's intercept in a linear regression with cluster fixed effects."""
    if features.shape[1]:
        within = features - design.compute_cluster_means(features)
        targets = targets - features @ solve_ridge(within.T @ within, within.T @ targets, 1e-3)
    return design.compute_cluster_means(targets)

"""Cross-fitted propensity scores: a stack of penalized logistic regressions, then boosting."""

import numpy as np
from scipy.special import expit, logit

from workbench.data.sampling_design import SamplingDesign
from workbench.effects.columns import Column
from workbench.effects.nuisance.basis import Basis, Term, build_basis
from workbench.effects.nuisance.boosting import fit_boosted_trees
from workbench.effects.nuisance.ridge import choose_fold_count, fit_ridge_stack, solve_ridge

_MAX_WIDTH = 120
_MAX_MODELED_ARMS = 24
_MAX_NEWTON_STEPS = 25
_MAX_LOGIT = 20


def predict_propensity_scores(covariates: tuple[Column, ...], arms: np.ndarray, design: SamplingDesign) -> np.ndarray:
    """Return P(arm | covariates) for each row, shape (rows, arms), from the folds that do not hold the row.

    With cluster effects, the scores of each cluster add up to its count of each arm.
    """
    counts = np.bincount(arms)
    indicators = (arms[:, None] == np.arange(len(counts))).astype(float)
    scores = np.tile(counts / len(arms), (len(arms), 1))
    if design.has_cluster_effects:
        sizes = np.bincount(design.cluster_codes)[design.cluster_codes, None]
        scores = (design.compute_cluster_means(indicators) * sizes + scores) / (sizes + 1)
    if covariates and len(counts) > 1:
        folds = design.assign_folds(choose_fold_count(len(arms)), arms)
        basis = build_basis(covariates, len(arms), _MAX_WIDTH)
        modeled = [arms[0]] if len(counts) == 2 else np.argsort(-counts, kind="stable")[:_MAX_MODELED_ARMS]
        for arm in modeled:
            if design.has_cluster_effects:
                cluster_odds = Column("cluster", logit(scores[:, arm]))
                basis = build_basis((*covariates, cluster_odds), len(arms), _MAX_WIDTH)
            scores[:, arm] = expit(_predict_logits(basis, indicators[:, arm], folds))
        if len(counts) == 2:
            scores[:, 1 - arms[0]] = 1 - scores[:, arms[0]]
    scores /= scores.sum(axis=1, keepdims=True)
    for _ in range(20 if design.has_cluster_effects else 0):  # iterative proportional fitting
        factors = design.sum_by_cluster(indicators) / np.maximum(design.sum_by_cluster(scores), 1e-300)
        scores *= factors[design.cluster_codes]
        scores /= scores.sum(axis=1, keepdims=True)
    return scores


def _predict_logits(basis: Basis, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return cross-fitted logits of `labels`, from a logistic ridge stack followed by boosting.

    Each candidate and fold takes one Newton step, a weighted ridge regression, from a fit on all rows.
    """
    if len(basis.terms) == 1:
        return np.full(len(labels), logit(labels.mean()))
    penalties = np.where(basis.terms <= Term.LINEAR, 0.3, 10.0) * (basis.terms > Term.INTERCEPT)
    coefficients = np.zeros(len(basis.terms))
    coefficients[0] = logit(labels.mean())
    for width in dict.fromkeys([1 + basis.linear.shape[1], len(basis.terms)]):
        coefficients[:width] = _fit_logistic(basis.features[:, :width], labels, penalties[:width], coefficients[:width])
    logits = np.clip(basis.features @ coefficients, -_MAX_LOGIT, _MAX_LOGIT)
    probabilities = expit(logits)
    root_weights = np.sqrt(probabilities * (1 - probabilities))[:, None]
    # The intercept is an offset, so that a candidate with few terms is not shrunk towards even odds.
    response = root_weights * (logits - coefficients[0])[:, None] + (labels - probabilities)[:, None] / root_weights
    stack = fit_ridge_stack(basis.features * root_weights, basis.terms, response, folds)
    scores = np.clip(basis.features @ stack + coefficients[0], -_MAX_LOGIT, _MAX_LOGIT)
    forest = fit_boosted_trees(basis.bins, labels[:, None], scores, folds, is_logistic=True)
    return forest.predict(scores[folds, np.arange(len(labels))], basis.bins, folds)[:, 0]


def _fit_logistic(
    features: np.ndarray, labels: np.ndarray, penalties: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Fit a penalized logistic regression by Newton's method with step halving, from `coefficients`."""

    def compute_loss(candidate: np.ndarray) -> float:
        logits = features @ candidate
        return np.logaddexp(0, logits).sum() - labels @ logits + penalties @ candidate**2 / 2

    loss = compute_loss(coefficients)
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = expit(features @ coefficients)
        weighted = features * np.sqrt(probabilities * (1 - probabilities))[:, None]
        gradient = features.T @ (labels - probabilities) - penalties * coefficients
        step = solve_ridge(weighted.T @ weighted, gradient, penalties + 1e-6)
        while (new_loss := compute_loss(coefficients + step)) > loss + 1e-6:
            step /= 2
        coefficients, gain, loss = coefficients + step, loss - new_loss, new_loss
        if gain < 1:
            break
    return coefficients

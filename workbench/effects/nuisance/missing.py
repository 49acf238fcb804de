"""Missing values, under missing at random: weighting for an outcome, multiple imputation for the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from workbench.data.sampling_design import SamplingDesign
from workbench.effects.columns import Column, stack_linear_features
from workbench.effects.nuisance.basis import build_basis
from workbench.effects.nuisance.propensity import predict_propensity_scores
from workbench.effects.nuisance.regression import predict_conditional_means
from workbench.effects.nuisance.ridge import solve_ridge
from workbench.progress import track_progress

_MAX_PREDICTORS = 20
_MIN_OBSERVATION_PROBABILITY = 0.02
_DONOR_COUNT = 5
_CYCLE_COUNT = 3


def fill_missing_outcomes(
    targets: np.ndarray, is_observed: np.ndarray, predictors: tuple[Column, ...], design: SamplingDesign
) -> np.ndarray:
    """Return doubly robust pseudo-outcomes, whose mean given `predictors` is that of the complete `targets`."""
    design = replace(design, has_cluster_effects=False)
    targets = np.where(is_observed[:, None], targets, targets[is_observed].mean(axis=0))
    predictors = _screen_predictors(predictors, np.column_stack([targets, is_observed]))
    predictors += tuple(Column(item.name, item.is_missing) for item in predictors if item.is_missing.mean() > 0.02)
    basis = build_basis(predictors, len(targets))
    means = predict_conditional_means(basis, targets, design, is_observed=is_observed)[0]
    probabilities = predict_propensity_scores(predictors, is_observed.astype(np.intp), design)[:, 1]
    weights = is_observed / np.maximum(probabilities, _MIN_OBSERVATION_PROBABILITY)
    return means + (weights / weights.mean())[:, None] * (targets - means)


def impute_columns(columns: tuple[Column, ...], predictors: tuple[Column, ...]) -> Iterator[dict[Column, Column]]:
    """Yield imputations of `columns`, each as a mapping from the original to the completed column.

    Chained equations with predictive mean matching. Each draws its regressions from a Bayesian bootstrap.
    `predictors`, such as the outcome, are used but not returned. There are more imputations the more is missing.
    """
    missing_fraction = np.any([column.is_missing for column in columns], axis=0).mean()
    if not missing_fraction:
        yield {column: column for column in columns}
        return
    ordered = sorted({*columns, *predictors}, key=lambda column: column.sort_key)
    incomplete = [column for column in ordered if column.is_missing.any() and column in columns]
    imputation_count = 1 if missing_fraction < 0.04 else 5 if missing_fraction < 0.25 else 10
    for seed in track_progress(range(imputation_count), "Filling in the blank cells"):
        generator, completed = np.random.default_rng(seed), {column: column for column in ordered}
        for column in incomplete * (_CYCLE_COUNT if len(incomplete) > 1 else 1):
            others = tuple(completed[other] for other in ordered if other != column)
            completed[column] = _match_predictive_means(column, others, generator)
        yield completed


def _match_predictive_means(column: Column, predictors: tuple[Column, ...], generator: np.random.Generator) -> Column:
    """Return `column` completed by predictive mean matching on `predictors`."""
    is_observed, targets = ~column.is_missing, column.linear_features.T
    observed_count, values = int(is_observed.sum()), column.values.copy()
    if not targets.shape[1]:
        return replace(column, values=np.full(len(values), values[is_observed][0] if observed_count else 0))
    basis = build_basis(_screen_predictors(predictors, targets), len(values), min(60, observed_count // 10))
    features, penalties = basis.features[is_observed], np.choose(basis.terms, [1e-6, 0.1, 10, 10])
    weighted = features * generator.exponential(size=(observed_count, 1))
    coefficients = solve_ridge(weighted.T @ features, weighted.T @ targets[is_observed], penalties)
    # Rounding and jitter break the ties of discrete predictors at random, whatever the units.
    means = np.round(basis.features @ coefficients, 6)
    means += 1e-8 * generator.standard_normal(means.shape)
    ranks = range(1, min(_DONOR_COUNT, observed_count) + 1)
    donors = KDTree(means[is_observed]).query(means[~is_observed], list(ranks))[1]
    selected_donors = donors[np.arange(len(donors)), generator.integers(len(ranks), size=len(donors))]
    values[~is_observed] = values[is_observed][selected_donors]
    return replace(column, values=values)


def _screen_predictors(predictors: tuple[Column, ...], targets: np.ndarray) -> tuple[Column, ...]:
    """Keep the predictors that are most correlated with any target."""
    if len(predictors) <= _MAX_PREDICTORS:
        return predictors
    targets = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-300)

    def compute_strength(column: Column) -> float:
        features = stack_linear_features((column,), len(targets))
        return np.abs(features.T @ targets / np.linalg.norm(features, axis=0)[:, None]).max(initial=0)

    return tuple(sorted(predictors, key=compute_strength, reverse=True)[:_MAX_PREDICTORS])

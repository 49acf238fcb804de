"""Overlap (positivity): the part of the population for which the rows support an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.effects.columns import Column
from workbench.effects.estimators.aipw import ArmStage
from workbench.effects.estimators.stages import Assignment, Stage
from workbench.effects.question import EffectQuestion
from workbench.errors import InsufficientDataError
from workbench.messages import format_range, quote_name

MAX_UNSUPPORTED_FRACTION = 0.1
_MAX_EXTRAPOLATED_FRACTION = 0.5
_MIN_ROWS_PER_ARM = 5
_MAX_DESCRIBED_COVARIATES = 3


@dataclass(frozen=True, eq=False)
class Overlap:
    """`mask` selects the population of the estimate, which is `fraction` of the requested one."""

    mask: np.ndarray
    fraction: float = 1.0
    description: str = ""
    warnings: tuple[str, ...] = ()
    extrapolated_fractions: tuple[float, ...] = ()  # by intervention, of the rows without overlap; empty if few


def restrict_population(
    stages: Sequence[Stage],
    assignments: Sequence[Sequence[Assignment]],
    requested: np.ndarray,
    question: EffectQuestion,
) -> Overlap:
    """Trim `requested` if most of its rows lack overlap on the first treatment, or if `question` says so.

    A dose or a later treatment is never trimmed on; poor overlap there gives a warning.
    """
    overlap, warnings, extrapolated = Overlap(requested), [], np.zeros((len(assignments), len(requested)), bool)
    trim_threshold = 0 if question.population == "overlap" else _MAX_EXTRAPOLATED_FRACTION if question.may_trim else 1
    for index, stage in enumerate(stages):
        options = [assignment[index] for assignment in assignments]
        unsupported = np.array([stage.find_unsupported_rows(option) for option in options])
        fraction = unsupported.any(axis=0)[overlap.mask].mean()
        if index == 0 and isinstance(stage, ArmStage) and fraction > trim_threshold:
            overlap = _trim_population(stage, options, requested & ~unsupported.any(axis=0), requested)
            continue
        is_frequent = unsupported[:, overlap.mask].mean(axis=1, keepdims=True) > MAX_UNSUPPORTED_FRACTION
        extrapolated |= unsupported & is_frequent
        if fraction > MAX_UNSUPPORTED_FRACTION:
            warnings.append(
                f"About {fraction:.0%} of the rows are of a kind in which {quote_name(stage.treatment.name)} is almost "
                "never like this. For them these data cannot answer, and the figure carries over what the others show."
            )
    fractions = tuple(extrapolated[:, overlap.mask].mean(axis=1).tolist()) if extrapolated.any() else ()
    return Overlap(overlap.mask, overlap.fraction, overlap.description, tuple(warnings), fractions)


def _trim_population(
    stage: ArmStage, assignments: Sequence[Assignment], supported: np.ndarray, requested: np.ndarray
) -> Overlap:
    """Keep the subpopulation with the least variance (Crump, Hotz, Imbens and Mitnik 2009)."""
    max_arm_probabilities = np.max([stage.get_arm_probabilities(assignment) for assignment in assignments], axis=0)
    costs = (max_arm_probabilities**2 / np.maximum(stage.propensity_scores, 1e-12)).sum(axis=1)
    ordered = np.sort(costs[supported])
    variances = np.cumsum(ordered) / np.arange(1, len(ordered) + 1) ** 2
    mask = supported & (costs <= ordered[variances.argmin()] if len(ordered) else False)
    arm_counts = np.bincount(stage.arms[mask], minlength=len(stage.values))
    is_required = max_arm_probabilities[mask].sum(axis=0) >= max(mask.sum() / 4, 1)
    is_required &= requested.all() | (arm_counts > 0)
    if mask.sum() < 2 * _MIN_ROWS_PER_ARM or (arm_counts[is_required] < _MIN_ROWS_PER_ARM).any():
        raise InsufficientDataError(
            "These data cannot answer that: rows that are otherwise alike hardly ever differ in "
            f"{quote_name(stage.treatment.name)} in this way. Compare other values, or run an experiment.",
            code="no_overlap",
        )
    return Overlap(mask, mask.sum() / requested.sum(), _describe_rows(stage, mask, requested))


def _describe_rows(stage: ArmStage, mask: np.ndarray, requested: np.ndarray) -> str:
    """Name the covariates in which the selected rows differ most from the requested ones."""

    def compute_shift(column: Column) -> float:
        features = column.linear_features
        return np.abs(features[:, mask].mean(axis=1) - features[:, requested].mean(axis=1)).max(initial=0)

    def describe_covariate(column: Column) -> str:
        values = column.values[mask]
        if column.categories is not None:
            return f"{quote_name(column.name)} is {column.categories[np.bincount(values.astype(np.intp)).argmax()]}"
        bounds = np.quantile(values, [0.1, 0.9], method="nearest")
        texts = (f"{bound:,.4g}" if abs(bound) < 1e3 else f"{bound:,.0f}" for bound in bounds)
        return f"{quote_name(column.name)} is {format_range(*texts)}"

    ranked = sorted(stage.history, key=compute_shift, reverse=True)[:_MAX_DESCRIBED_COVARIATES]
    parts = [describe_covariate(column) for column in ranked if compute_shift(column) > 0.2]
    in_clusters = "those whose group has such rows to compare" if stage.design.has_cluster_effects else ""
    return "; ".join(filter(None, [in_clusters, f"mostly where {', '.join(parts)}" if parts else ""]))

"""Hierarchical backoff smoothing of probe outcomes.

Starting from the overall rate, each level updates p to (s + m p) / (n + m), where n probes with s
successes share the pair's key at that level and m is the level's prior strength.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from workbench.lifting.features import ENDPOINT_COLOUR_KEYS, FINEST_KEY, BackoffKeys

PRIOR_STRENGTHS = (0.5, 2, 8, 32, 128)
DEFAULT_PRIOR_STRENGTH = 8
MIN_LOSS_REDUCTION = 2  # nats of leave-one-out log loss that a level must save
# Few probes share a fine key. Two that agree by chance could save MIN_LOSS_REDUCTION, and one outcome would
# then determine an estimate.
_FINE_KEY_STANDARD_ERRORS = 2
_FINEST_PRIOR_STRENGTHS = (0.5, 1, 2, 4, 8, 16, 32, 128)
_DEFAULT_FINEST_PRIOR_STRENGTH = 32


@dataclass(frozen=True, eq=False)
class BackoffLevel:
    """The probe and success counts for each value of one key."""

    name: str
    prior_strength: float  # equivalent sample size of the coarser estimate
    keys: pd.Index
    probe_counts: np.ndarray  # by key, with a trailing zero for unseen keys
    success_counts: np.ndarray

    def get_counts(self, keys: BackoffKeys) -> tuple[np.ndarray, np.ndarray]:
        """Return the probe counts and the success counts of the pairs with `keys`."""
        indices = self.keys.get_indexer(keys[self.name])
        return self.probe_counts[indices], self.success_counts[indices]


@dataclass(frozen=True, eq=False)
class BackoffHierarchy:
    """The overall counts and the backoff levels, from coarse to fine."""

    probe_count: int
    success_count: int
    levels: tuple[BackoffLevel, ...] = ()
    finest_level: BackoffLevel | None = None  # always used: the probes that may be exactly symmetric
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0))  # leave-one-out log loss by cluster
    overdispersion: float = 0.0  # variance between the finest keys, as a fraction of p(1 - p)
    skipped_level: BackoffLevel | None = None  # finer than `levels`; its squared update is added to the variance

    @property
    def overall_rate(self) -> float:
        """The Laplace-smoothed success rate of all probes."""
        return (self.success_count + 1) / (self.probe_count + 2)

    @property
    def all_levels(self) -> tuple[BackoffLevel, ...]:
        return (*self.levels, self.finest_level) if self.finest_level else self.levels


@dataclass(frozen=True, eq=False)
class BackoffEstimates:
    probability: np.ndarray
    variance: np.ndarray
    has_similar: np.ndarray
    effective_sample_size: np.ndarray  # Kish's formula on the probe weights


def compute_binary_log_loss(probability: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return -np.log(np.where(outcomes, probability, 1 - probability).clip(1e-12))


def compute_sum_standard_error(values: np.ndarray) -> float:
    """Return the standard error of the sum of independent `values`."""
    return float(np.linalg.norm(values - values.mean()))


def fit_backoff_hierarchy(keys: BackoffKeys, outcomes: np.ndarray, clusters: np.ndarray) -> BackoffHierarchy:
    """Select a prior strength for each level of `keys`, or skip it, by leave-one-out log loss on `outcomes`.

    Probes with the same value in `clusters` are left out together.
    """
    singleton_clusters = np.arange(len(outcomes))
    n, s = _count_outside_cluster(np.zeros_like(singleton_clusters), outcomes, clusters)
    p = (s + 1) / (n + 2)
    levels, key_count, skipped_level = [], 1, None
    for name in (name for name in keys if name != FINEST_KEY):
        codes, unique_keys = pd.factorize(keys[name])
        if len(unique_keys) == key_count:  # same partition of the probes as the previous level
            continue
        n, s = _count_outside_cluster(codes, outcomes, clusters)
        standard_errors = _FINE_KEY_STANDARD_ERRORS if name in ENDPOINT_COLOUR_KEYS else 0
        candidates = {m: (s + m * p) / (n + m) for m in PRIOR_STRENGTHS}
        if m := _select_prior_strength(candidates, p, outcomes, standard_errors):
            levels.append(_build_level(name, m, keys, outcomes))
            p, key_count, skipped_level = candidates[m], len(unique_keys), None
        elif name not in ENDPOINT_COLOUR_KEYS:
            skipped_level = _build_level(name, DEFAULT_PRIOR_STRENGTH, keys, outcomes)
    losses = np.bincount(clusters, compute_binary_log_loss(p, outcomes))
    n, s = _count_outside_cluster(pd.factorize(keys[FINEST_KEY])[0], outcomes, singleton_clusters)
    candidates = {m: (s + m * p) / (n + m) for m in _FINEST_PRIOR_STRENGTHS}
    baseline = candidates[_DEFAULT_FINEST_PRIOR_STRENGTH]
    m = _select_prior_strength(candidates, baseline, outcomes, _FINE_KEY_STANDARD_ERRORS)
    finest_level = _build_level(FINEST_KEY, m or _DEFAULT_FINEST_PRIOR_STRENGTH, keys, outcomes)
    overdispersion = 1 / (m + 1) if m else 0.0
    return BackoffHierarchy(
        len(outcomes), int(outcomes.sum()), tuple(levels), finest_level, losses, overdispersion, skipped_level
    )


def build_fixed_hierarchy(
    keys: BackoffKeys, outcomes: np.ndarray, prior_strengths: Mapping[str, float]
) -> BackoffHierarchy:
    """Build a hierarchy with one level for each entry of `prior_strengths`, without selection."""
    levels = tuple(_build_level(name, m, keys, outcomes) for name, m in prior_strengths.items())
    return BackoffHierarchy(len(outcomes), int(outcomes.sum()), levels)


def estimate_link_probabilities(
    hierarchy: BackoffHierarchy, keys: BackoffKeys, overdispersion: float = 0.0
) -> BackoffEstimates:
    """Return the probability and its variance under `hierarchy` for each pair in `keys`.

    `overdispersion` is the variance between pairs that the levels miss, as a fraction of p(1 - p).
    """
    p = np.full(len(keys[FINEST_KEY]), hierarchy.overall_rate)
    variance = p * (1 - p) / (hierarchy.probe_count + 3)
    for level in hierarchy.levels:
        (n, s), m = level.get_counts(keys), level.prior_strength
        p = (s + m * p) / (n + m)
        variance = p * (1 - p) / (n + m + 1) + (m / (n + m)) ** 2 * variance
    variance = variance + max(overdispersion, hierarchy.overdispersion) * p * (1 - p)
    if hierarchy.skipped_level:
        n, s = hierarchy.skipped_level.get_counts(keys)
        variance += ((s - n * p) / (n + hierarchy.skipped_level.prior_strength)) ** 2
    if hierarchy.finest_level:
        (n, s), m = hierarchy.finest_level.get_counts(keys), hierarchy.finest_level.prior_strength
        p = (s + m * p) / (n + m)
        variance = n * p * (1 - p) / (n + m) ** 2 + (m / (n + m)) ** 2 * variance
    return BackoffEstimates(p, variance, *_compute_support(hierarchy, keys))


def _compute_support(hierarchy: BackoffHierarchy, keys: BackoffKeys) -> tuple[np.ndarray, np.ndarray]:
    """Return whether any level has probes for each pair, and Kish's effective sample size of its weights.

    The weights are those of `compute_probe_weights`. Finer keys must be nested within coarser ones.
    """
    max_weight = np.full(len(keys[FINEST_KEY]), 1 / (hierarchy.probe_count + 2))
    weight_sum = hierarchy.probe_count * max_weight
    squared_weight_sum = hierarchy.probe_count * max_weight**2
    matched = np.zeros(len(max_weight), bool)
    for level in hierarchy.all_levels:
        n, m = level.get_counts(keys)[0], level.prior_strength
        added_weight, shrinkage = 1 / (n + m), m / (n + m)
        added_squares = n * added_weight * (added_weight + 2 * shrinkage * max_weight)
        squared_weight_sum = shrinkage**2 * squared_weight_sum + added_squares
        max_weight = shrinkage * max_weight + added_weight
        weight_sum = shrinkage * weight_sum + n * added_weight
        matched = matched | (n > 0)
    return matched, (weight_sum**2 / squared_weight_sum).round().astype(np.int64)


def compute_probe_weights(
    hierarchy: BackoffHierarchy, probe_keys: BackoffKeys, pair_keys: BackoffKeys
) -> tuple[np.ndarray, np.ndarray]:
    """Return each probe's weight in the estimate for `pair_keys`, and the finest level they share, or "".

    The remainder, 1 minus the sum of the weights, is the weight of the prior probability 0.5.
    """
    probe_weights = np.zeros(hierarchy.probe_count)
    shared_levels = np.full(hierarchy.probe_count, "", object)
    remaining_weight = 1.0
    for level in reversed(hierarchy.all_levels):
        is_match = probe_keys[level.name] == pair_keys[level.name][0]
        probe_weights += remaining_weight * is_match / (is_match.sum() + level.prior_strength)
        remaining_weight *= level.prior_strength / (is_match.sum() + level.prior_strength)
        shared_levels[is_match & (shared_levels == "")] = level.name
    return probe_weights + remaining_weight / (hierarchy.probe_count + 2), shared_levels


def _build_level(name: str, prior_strength: float, keys: BackoffKeys, outcomes: np.ndarray) -> BackoffLevel:
    codes, unique_keys = pd.factorize(keys[name])
    counts = (np.bincount(codes, values, len(unique_keys) + 1) for values in (None, outcomes))
    return BackoffLevel(name, prior_strength, pd.Index(unique_keys), *counts)


def _count_outside_cluster(
    codes: np.ndarray, outcomes: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each probe, count the probes and successes with its value in `codes` and another in `clusters`."""
    subgroups = pd.factorize(clusters * len(codes) + codes)[0]
    n, s = (np.bincount(codes, w)[codes] - np.bincount(subgroups, w)[subgroups] for w in (None, outcomes))
    return n, s


def _select_prior_strength(
    candidates: Mapping[float, np.ndarray], baseline: np.ndarray, outcomes: np.ndarray, standard_errors: float
) -> float | None:
    """Return the prior strength in `candidates` that reduces the log loss of `baseline` most, or None.

    The reduction must be at least `MIN_LOSS_REDUCTION` nats plus `standard_errors` standard errors.
    """
    baseline_loss = compute_binary_log_loss(baseline, outcomes)
    reductions = {m: baseline_loss - compute_binary_log_loss(p, outcomes) for m, p in candidates.items()}
    significant = {
        m: round(reduction.sum(), 8)
        for m, reduction in reductions.items()
        if reduction.sum() >= MIN_LOSS_REDUCTION + standard_errors * compute_sum_standard_error(reduction)
    }
    return max(significant, key=significant.__getitem__, default=None)

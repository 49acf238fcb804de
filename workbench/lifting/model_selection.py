"""Selection of the backoff hierarchy and the direction mode by penalized leave-one-out loss."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from workbench.lifting.backoff import (
    MIN_LOSS_REDUCTION,
    BackoffHierarchy,
    compute_sum_standard_error,
    fit_backoff_hierarchy,
)
from workbench.lifting.features import (
    DISTANCE_KEY,
    FINEST_KEY,
    PATH_COUNT_KEY,
    BackoffKeys,
    DirectionMode,
    PairFeatures,
)
from workbench.lifting.hashing import combine_hashes
from workbench.lifting.logistic_score import BAND_WIDTHS, LogisticScore, fit_logistic_score
from workbench.lifting.network import ProbeNetwork


@dataclass(frozen=True, order=True)
class SelectionPenalty:
    """The log loss reduction that a direction mode needs to be selected: nats plus standard errors."""

    nats: float
    standard_errors: float


_NO_PENALTY = SelectionPenalty(0, 0)
_LOW_PENALTY = SelectionPenalty(MIN_LOSS_REDUCTION, 0)
_MEDIUM_PENALTY = SelectionPenalty(MIN_LOSS_REDUCTION, 2.5)
_HIGH_PENALTY = SelectionPenalty(2 * MIN_LOSS_REDUCTION, 2.5)


@dataclass(frozen=True, eq=False)
class BackoffSelection:
    """A direction mode with its fitted backoff hierarchy and logistic score."""

    direction_mode: DirectionMode
    hierarchy: BackoffHierarchy
    score: LogisticScore
    is_banded: bool
    is_ambiguous: bool = False  # another direction mode has a lower loss, but not significantly

    def get_backoff_keys(self, features: PairFeatures) -> BackoffKeys:
        """Return the keys of `features` that `hierarchy` was fitted on."""
        return _compute_banded_keys(features, self.score) if self.is_banded else features.joint_keys


def get_mode_penalties(network: ProbeNetwork, ordered: bool | None) -> dict[DirectionMode, SelectionPenalty]:
    """Return the penalty of each direction mode that `network.kind` and `ordered` allow."""
    directed_penalty = _LOW_PENALTY if _is_tree_like(network) else _MEDIUM_PENALTY
    undirected = {(False, False): _NO_PENALTY, (False, True): _MEDIUM_PENALTY}  # by (directed, ordered)
    penalties = {
        None: undirected | {(True, True): directed_penalty, (True, False): _HIGH_PENALTY},
        "undirected": undirected,
        "directed": {(True, True): _NO_PENALTY, (True, False): _MEDIUM_PENALTY},
        "bipartite": {(True, False): _NO_PENALTY, (True, True): _MEDIUM_PENALTY},
    }[network.kind]
    return {DirectionMode(*flags): penalty for flags, penalty in penalties.items() if ordered in (None, flags[1])}


def _is_tree_like(network: ProbeNetwork) -> bool:
    """Return whether every in-degree or every out-degree is at most 1, and some degree exceeds 2.

    That is unlikely if the links of `network` were listed in arbitrary directions.
    """
    return bool(network.degree_features[:, 1:3].max(axis=0).min() <= 1 and network.degrees.max() > 2)


def select_backoff_model(
    features_by_mode: Mapping[DirectionMode, PairFeatures],
    penalties: Mapping[DirectionMode, SelectionPenalty],
    outcomes: np.ndarray,
    clusters: np.ndarray,
) -> BackoffSelection:
    """Return the candidate with the lowest leave-one-out log loss plus its entry in `penalties`.

    The logistic score is fitted on all `outcomes`, so a banded hierarchy is also penalized by the
    score's effective degrees of freedom.
    """
    candidates = []
    for mode, features in features_by_mode.items():
        score = fit_logistic_score(features.measures, outcomes, clusters)
        unbanded = fit_backoff_hierarchy(features.joint_keys, outcomes, clusters)
        banded = fit_backoff_hierarchy(_compute_banded_keys(features, score), outcomes, clusters)
        candidates += [BackoffSelection(mode, unbanded, score, False), BackoffSelection(mode, banded, score, True)]

    def compute_penalized_loss(candidate: BackoffSelection) -> float:
        band_penalty = candidate.is_banded * (candidate.score.effective_df + MIN_LOSS_REDUCTION)
        penalty = penalties[candidate.direction_mode].nats + band_penalty
        return round(candidate.hierarchy.losses.sum() + penalty, 6)

    baseline_mode = min(penalties, key=penalties.__getitem__)
    baseline = min((c for c in candidates if c.direction_mode == baseline_mode), key=compute_penalized_loss)

    def compute_conservative_loss(candidate: BackoffSelection) -> float:
        standard_error = compute_sum_standard_error(candidate.hierarchy.losses - baseline.hierarchy.losses)
        multiplier = (candidate.direction_mode != baseline_mode) * penalties[candidate.direction_mode].standard_errors
        return compute_penalized_loss(candidate) + multiplier * standard_error

    best = min([baseline, *candidates], key=compute_conservative_loss)
    return replace(best, is_ambiguous=min(map(compute_penalized_loss, candidates)) < compute_penalized_loss(best))


def _compute_banded_keys(features: PairFeatures, score: LogisticScore) -> BackoffKeys:
    """Return the keys of `features` with bands of `score` in place of distance and path count."""
    bands = score.compute_band_keys(features.measures)
    narrowest = bands[[*BAND_WIDTHS][-1]]
    finer = {name: key for name, key in features.joint_keys.items() if name not in (DISTANCE_KEY, PATH_COUNT_KEY)}
    banded = {name: combine_hashes(narrowest, key) for name, key in finer.items()}
    return bands | banded | {FINEST_KEY: finer[FINEST_KEY]}

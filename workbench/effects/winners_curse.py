"""Corrections for the winner's curse, the upward bias of the largest of several estimates.

The point estimate is cross-validated: the option is selected without one split of the rows, and
evaluated on that split. The interval has a Bonferroni correction over the options that could plausibly
be the best. Neither changes if one option is clearly the best.
"""

import numpy as np

from workbench.effects.evaluation import DEFAULT_LEVEL
from workbench.effects.joint_estimate import SPLIT_COUNT
from workbench.model.expectations import Estimate

_CONTENDER_DISTANCE = 2  # in interval half-widths; an option further below the best is not a contender


def select_by_split(values: np.ndarray, split_influence: np.ndarray) -> np.ndarray:
    """Return, for each split of the rows, the index of the highest of `values` without that split."""
    return (values - split_influence * SPLIT_COUNT / (SPLIT_COUNT - 1)).argmax(axis=1)


def evaluate_selections(values: np.ndarray, split_influence: np.ndarray, choices: np.ndarray) -> float:
    """Return the mean value of `choices`, each evaluated on its held-out split."""
    return float(values[choices].mean() + split_influence[np.arange(SPLIT_COUNT), choices].sum())


def find_contenders(values: np.ndarray, change: Estimate) -> np.ndarray:
    """Return a mask of the options that could be the highest, given the margin of `change`."""
    margin = max(change.low - change.interval[0], change.interval[1] - change.high)
    return values >= values.max() - _CONTENDER_DISTANCE * margin


def compute_bonferroni_level(option_count: int) -> float:
    return 1 - (1 - DEFAULT_LEVEL) / option_count if option_count > 1 else DEFAULT_LEVEL


def merge_estimates(cross_validated: Estimate, uncorrected: Estimate) -> Estimate:
    """Return the range of `cross_validated` with the interval of `uncorrected`, extended to contain it."""
    low, high = cross_validated.low, cross_validated.high
    return Estimate(low, high, (min(uncorrected.interval[0], low), max(uncorrected.interval[1], high)))

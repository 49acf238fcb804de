"""The interface of one treatment in sequential regression: predictions under a policy, and debiasing weights."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from workbench.effects.columns import Column


@dataclass(frozen=True, eq=False)
class Assignment:
    """How a policy sets one treatment.

    Attributes
    ----------
    options
        For each option, the raw values that it draws from: one dose, or the observed values of a bin or state.
    probabilities
        Shape (rows, options).
    """

    options: tuple[np.ndarray, ...]
    probabilities: np.ndarray


class StageFit(Protocol):
    """A regression of targets on one treatment and its history. Arrays have shape (rows, outputs)."""

    residuals: np.ndarray
    leverage: np.ndarray | float  # of each row on its own prediction; 0 if that is cross-fitted

    def predict(self, assignment: Assignment) -> np.ndarray:
        """Return the expected targets if the treatment followed `assignment`."""

    def reweight(self, weights: np.ndarray, assignment: Assignment, is_treated: bool) -> np.ndarray:
        """Return weights on the residuals that correct the `weights`-average of `predict(assignment)`.

        `is_treated` says that `weights` select rows by this very treatment.
        """


class Stage(Protocol):
    """One treatment with the model of its assignment given `history`."""

    treatment: Column
    history: tuple[Column, ...]

    def fit(self, targets: np.ndarray) -> StageFit: ...

    def find_unsupported_rows(self, assignment: Assignment) -> np.ndarray:
        """Return a mask of the rows that almost never get what `assignment` gives them."""

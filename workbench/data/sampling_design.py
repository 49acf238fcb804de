"""How rows depend on each other. A design owns the bootstrap, the folds and the train-test splits of its rows."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from workbench.errors import InvalidParameterError
from workbench.messages import pluralize

MIN_CLUSTER_COUNT = 20  # with fewer, whole clusters are too coarse to resample, hold out or estimate a variance from

type Split = tuple[np.ndarray, np.ndarray]  # the masks of the training rows and of the test rows


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Independent rows, and the base class of other designs. Equal by content, so that it can be a cache key.

    Attributes
    ----------
    labels
        In a subclass, each row's cluster as an integer from 0.
    has_cluster_effects
        Whether cluster-level confounders are removed by cluster fixed effects.
    """

    row_count: int
    labels: np.ndarray | None = None
    has_cluster_effects: bool = False

    @cached_property
    def _key(self) -> tuple[object, ...]:
        digest = None if self.labels is None else hashlib.sha256(self.labels.tobytes()).digest()
        return type(self), self.row_count, digest, self.has_cluster_effects

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SamplingDesign) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def take_rows(self, rows: np.ndarray) -> Self:
        return replace(self, row_count=len(rows), labels=None if self.labels is None else self.labels[rows])

    def draw_units(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the independent units of a bootstrap sample, with replacement."""
        return rng.integers(self.row_count, size=self.row_count)

    def take_units(self, units: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Self]:
        """Return the row indices and the design of the bootstrap sample that consists of `units`."""
        rows = np.unique(units)  # duplicate rows predict each other, so a score would reward false edges
        return rows, self.take_rows(rows)

    def split_rows(self, fold_count: int, test_fraction: float | None, seed: int) -> Iterator[Split]:
        """Yield `fold_count` splits, or one that holds out `test_fraction`. Clusters are kept whole."""
        labels = np.arange(self.row_count) if self.labels is None else self.labels
        count = int(labels.max()) + 1
        rank = np.random.default_rng(seed).permutation(count)[labels]
        if test_fraction is not None and 0 < round(test_fraction * count) < count:
            yield rank >= round(test_fraction * count), rank < round(test_fraction * count)
        elif test_fraction is None and 2 <= fold_count <= count:
            yield from ((rank % fold_count != fold, rank % fold_count == fold) for fold in range(fold_count))
        else:
            raise InvalidParameterError(
                f"{pluralize(count, 'row' if self.labels is None else 'group')} cannot be split that way. "
                "Use fewer folds, at least two, or hold out a share that leaves some on each side.",
                code="invalid_split",
            )

    @cached_property
    def cluster_codes(self) -> np.ndarray:
        """Numbered from 0. An independent row is its own cluster."""
        return np.arange(self.row_count) if self.labels is None else pd.factorize(self.labels)[0]

    @property
    def cluster_count(self) -> int:
        return int(self.cluster_codes.max()) + 1

    def assign_folds(self, fold_count: int, strata: np.ndarray | None = None) -> np.ndarray:
        """Return each row's fold, below `fold_count`.

        Folds consist of whole clusters if there are enough; otherwise they are stratified by `strata`.
        """
        generator = np.random.default_rng(fold_count)
        if self.labels is not None and self.cluster_count >= max(MIN_CLUSTER_COUNT, fold_count):
            return (generator.permutation(self.cluster_count) % fold_count)[self.cluster_codes]
        order = generator.permutation(self.row_count)
        if strata is not None:
            order = order[np.argsort(pd.factorize(strata)[0][order], kind="stable")]
        folds = np.empty(self.row_count, np.int64)
        folds[order] = np.arange(self.row_count) % fold_count
        return folds

    def sum_by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Return the sums of `values`, shape (rows, columns), as (clusters, columns)."""
        return sum_by_code(values, self.cluster_codes, self.cluster_count)

    def compute_cluster_means(self, values: np.ndarray) -> np.ndarray:
        """Return, for each row of `values`, the mean of its cluster."""
        return (self.sum_by_cluster(values) / np.bincount(self.cluster_codes)[:, None])[self.cluster_codes]


@dataclass(frozen=True, eq=False)
class ClusteredDesign(SamplingDesign):
    """Rows in independent clusters. With few clusters, rows are resampled and split within each."""

    labels: np.ndarray = field()

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> Self:
        """A row whose label is negative, for a missing key, is a cluster of its own."""
        return cls(len(labels), np.where(labels < 0, labels.max() + np.cumsum(labels < 0), labels))

    def draw_units(self, rng: np.random.Generator) -> np.ndarray:
        return np.sort(rng.integers(self.cluster_count, size=self.cluster_count))

    def take_units(self, units: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Self]:
        """A cluster that is drawn twice counts as two."""
        sizes, rows_by_cluster = np.bincount(self.labels, minlength=len(units)), np.argsort(self.labels, kind="stable")
        starts = np.cumsum(sizes) - sizes
        if len(units) < MIN_CLUSTER_COUNT:
            return super().take_units(rows_by_cluster[starts[self.labels] + rng.integers(sizes[self.labels])], rng)
        labels = np.repeat(np.arange(len(units)), sizes[units])
        offsets = np.arange(len(labels)) - (np.cumsum(sizes[units]) - sizes[units])[labels]
        return rows_by_cluster[starts[units][labels] + offsets], replace(self, row_count=len(labels), labels=labels)

    def split_rows(self, fold_count: int, test_fraction: float | None, seed: int) -> Iterator[Split]:
        if self.cluster_count >= MIN_CLUSTER_COUNT or not _is_valid_split(fold_count, test_fraction):
            return super().split_rows(fold_count, test_fraction, seed)
        if test_fraction is None and fold_count > np.bincount(self.labels).max():  # some fold would be empty
            return super().split_rows(fold_count, test_fraction, seed)
        keys = pd.Series(np.random.default_rng(seed).random(self.row_count))
        rank, sizes = keys.groupby(self.labels).rank().to_numpy() - 1, np.bincount(self.labels)[self.labels]
        if test_fraction:
            return iter([(rank >= test_fraction * sizes, rank < test_fraction * sizes)])
        return ((rank % fold_count != fold, rank % fold_count == fold) for fold in range(fold_count))


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeSeriesDesign(SamplingDesign):
    """Rows sorted by unit and time. `labels` are blocks of consecutive rows, long enough to be nearly independent."""

    steps: np.ndarray
    lags: int

    @classmethod
    def from_steps(cls, steps: np.ndarray, lags: int) -> Self:
        return cls(len(steps), np.arange(len(steps)) // _compute_block_length(len(steps), lags), steps=steps, lags=lags)

    def take_rows(self, rows: np.ndarray) -> Self:
        return replace(super().take_rows(rows), steps=self.steps[rows])

    def draw_units(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the rows of a circular block bootstrap."""
        block_length = _compute_block_length(self.row_count, self.lags)
        starts = rng.integers(self.row_count, size=-(-self.row_count // block_length))
        return (starts[:, None] + np.arange(block_length)) % self.row_count

    def split_rows(self, fold_count: int, test_fraction: float | None, seed: int) -> Iterator[Split]:
        """Yield expanding-window splits: the later half in `fold_count` blocks, or the last `test_fraction`.

        A gap of `lags` steps keeps the lagged values of the test rows out of the training rows.
        """
        steps, times = self.steps, np.unique(self.steps)
        fractions = np.linspace(0.5, 1, max(fold_count, 0) + 1) if test_fraction is None else [1 - test_fraction, 1]
        cuts = np.unique(np.rint(np.multiply(fractions, len(times))).astype(int))
        if not _is_valid_split(fold_count, test_fraction) or len(cuts) < 2 or times[cuts[0]] - self.lags <= times[0]:
            raise InvalidParameterError(
                f"{pluralize(len(times), 'step')} cannot be split that way. Use at least two folds, or hold out a "
                "share that leaves earlier steps to fit on.",
                code="invalid_split",
            )
        for start, end in pairwise(cuts):
            yield steps < times[start] - self.lags, (steps >= times[start]) & (steps <= times[end - 1])


def _compute_block_length(row_count: int, lags: int) -> int:
    return max(min(max(round(2 * row_count ** (1 / 3)), lags + 1), row_count // 5), 1)


def _is_valid_split(fold_count: int, test_fraction: float | None) -> bool:
    return fold_count >= 2 if test_fraction is None else 0 < test_fraction < 1


def sum_by_code(values: np.ndarray, codes: np.ndarray, code_count: int) -> np.ndarray:
    sums = [np.bincount(codes, column, code_count) for column in values.T]
    return np.reshape(sums, (-1, code_count)).T

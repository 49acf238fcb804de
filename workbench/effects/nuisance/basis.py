"""Feature expansion of covariates: linear terms, a spline for each number, and pairwise products."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from workbench.effects.columns import Column, stack_linear_features

_MAX_BIN_COUNT = 250
_MAX_WIDTH = 240
_MAX_CELLS = 4e7
_MAX_JOINT_CATEGORIES = 64


class Term(IntEnum):
    """The kinds of feature, each with its own ridge penalty."""

    INTERCEPT = 0
    LINEAR = 1
    SPLINE = 2
    PRODUCT = 3
    ARM_INTERACTION = 4


@dataclass(frozen=True, eq=False)
class Basis:
    """`features` has shape (rows, features), ordered by `terms`; the intercept is the first."""

    features: np.ndarray
    terms: np.ndarray

    @property
    def linear(self) -> np.ndarray:
        return self.features[:, 1 : 1 + np.count_nonzero(self.terms == Term.LINEAR)]

    @cached_property
    def bins(self) -> np.ndarray:
        """The linear features as quantile bins, for boosting."""
        bins = np.empty(self.linear.shape, np.uint8)
        # A threshold inside a bin misleads both nuisance models alike, so the bins are as fine as time allows.
        bin_count = int(np.clip(min(len(bins) / 10, 3000 / max(bins.shape[1], 1)), 32, _MAX_BIN_COUNT))
        for index, values in enumerate(np.round(self.linear.T, 9)):
            ordered = np.sort(values)
            quantiles = ordered[len(values) * np.arange(1, bin_count) // bin_count]
            bins[:, index] = np.searchsorted(np.unique([ordered[0], *quantiles]), values)
        return bins


def build_basis(columns: tuple[Column, ...], row_count: int, max_width: int = _MAX_WIDTH) -> Basis:
    """Expand `columns`. The splines get more terms with more rows, up to `max_width` nonlinear features in all."""
    columns = tuple(sorted(columns, key=lambda column: column.sort_key))
    linear = stack_linear_features(columns, row_count).T
    width = int(min(max_width, _MAX_CELLS / row_count, row_count / 2))
    numeric_features = [column.linear_features[0] for column in columns if _needs_spline(column)]
    term_count = min(round(1.3 * row_count ** (1 / 3)), 40, 2 * width // (3 * len(numeric_features) or 1))
    splines = [feature for values in numeric_features for feature in _build_spline_features(values, term_count)]
    products = _build_products(columns, width - len(splines))
    blocks = ([np.ones(row_count)], linear, splines, products)
    features = np.array([feature for block in blocks for feature in block]).T
    return Basis(features, np.repeat(np.arange(len(blocks)), [len(block) for block in blocks]))


def _needs_spline(column: Column) -> bool:
    return column.categories is None and len(np.unique(column.values[~column.is_missing])) > 2


def _build_spline_features(values: np.ndarray, term_count: int) -> list[np.ndarray]:
    """Return the square of `values` and a cosine series, at most `term_count` features in all.

    The scale of the series decreases with frequency, so that a ridge penalty penalizes roughness.
    """
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    # Halfway between rank and value, so that both the bulk and the tails are resolved.
    position = (np.cumsum(counts) - counts / 2) / len(values) + (distinct - distinct[0]) / np.ptp(distinct)
    first = np.cos(np.pi / 2 * position)[inverse]
    square = values**2 - 1
    features, previous, current = [square / square.std()], np.ones(len(values)), first
    for frequency in range(1, min(term_count, len(distinct) - 1)):
        features.append((current - current.mean()) * (4 / max(frequency, 2)))
        previous, current = current, 2 * first * current - previous
    return features[:term_count]


def _build_products(columns: tuple[Column, ...], max_count: int) -> list[np.ndarray]:
    """Return all pairwise products of `columns`, or none if they exceed `max_count`.

    The joint categories of three or more discrete columns are included if they fit too.
    """
    blocks = [column.linear_features for column in columns]
    widths = np.array([len(block) for block in blocks])
    if (widths.sum() ** 2 - widths @ widths) / 2 > max_count:
        return []
    products = [a * b for i, block in enumerate(blocks) for other in blocks[:i] for a in block for b in other]
    discrete = [column for column in columns if len(column.linear_features) and not _needs_spline(column)]
    cell_count = math.prod(max(len(column.linear_features), 2) for column in discrete)
    if len(discrete) > 2 and cell_count <= min(_MAX_JOINT_CATEGORIES, max_count - len(products)):
        cells: np.ndarray = np.zeros(len(discrete[0].values))
        for column in discrete:
            cells = cells * (_MAX_JOINT_CATEGORIES + 1) + np.unique(column.values, return_inverse=True)[1]
            cells = np.unique(cells, return_inverse=True)[1]
        products.extend(Column("cells", cells, ()).linear_features)
    return products

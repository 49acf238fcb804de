"""The raw columns that estimators read."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from workbench.data.variables import is_numeric_column


@dataclass(frozen=True)
class Column:
    """A numeric or categorical column. Equal whenever name and content are, so results can be cached on it.

    Attributes
    ----------
    values
        Floats, with NaN for a missing value. Those of a categorical column are indices into `categories`.
    """

    name: str
    values: np.ndarray = field(compare=False, repr=False)
    categories: tuple[str, ...] | None = None
    digest: bytes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        values = np.ascontiguousarray(self.values, float)
        self.__dict__.update(values=values, digest=hashlib.sha256(values.data).digest())

    @classmethod
    def from_series(cls, series: pd.Series) -> Column:
        if is_numeric_column(series):
            return cls(str(series.name), series.to_numpy())
        codes = series.array.codes
        return cls(str(series.name), np.where(codes < 0, np.nan, codes), tuple(series.cat.categories))

    def take_rows(self, row_indices: np.ndarray) -> Column:
        return replace(self, values=self.values[row_indices])

    @cached_property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def sort_key(self) -> tuple[int, ...]:
        """A key that depends on content alone, so that no result depends on names, units or column order."""
        head = self.values[:512]
        if self.categories is not None:
            return tuple(pd.factorize(head)[0].tolist())
        return tuple(np.unique(head, return_inverse=True)[1].tolist())

    @cached_property
    def linear_features(self) -> np.ndarray:
        """Shape (features, rows), centered: the standardized number, or an indicator for each category.

        A missing value is at the mean. Categories are in order of appearance; a constant has no feature.
        """
        is_observed = ~self.is_missing
        if not is_observed.any() or np.ptp(self.values[is_observed]) == 0:
            return np.empty((0, len(self.values)))
        if self.categories is None:
            features = self.values[None] / self.values[is_observed].std()
        else:
            codes, observed_categories = pd.factorize(self.values)
            indicator_count = len(observed_categories) if len(observed_categories) > 2 else 1
            features = 2.0 * (codes == np.arange(indicator_count)[:, None])
        return np.where(is_observed, features - features[:, is_observed].mean(axis=1, keepdims=True), 0)


def stack_linear_features(columns: tuple[Column, ...], row_count: int) -> np.ndarray:
    """Return the columns' linear features as (rows, features)."""
    return np.vstack([np.empty((0, row_count)), *(column.linear_features for column in columns)]).T

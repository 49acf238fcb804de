"""A test of whether a numeric column is a function of others plus noise that is independent of them.

Unless the function is linear and the noise Gaussian, that holds in at most one direction (Hoyer et al. 2009).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from workbench.kernels.columns import NUMERIC, EncodedColumns
from workbench.stats.misfit import compute_residuals, standardize_rows
from workbench.stats.splines import MIN_ROW_COUNT, build_basis, get_features

_MAX_ROW_COUNT = 3_000
_SPLINE_COUNT = 8
_MAX_INTERACTING_PARENTS = 4
_MIN_ROWS_PER_REGRESSOR = 4
_MAX_MOMENT_Z = 4.0


def has_gaussian_marginals(columns: EncodedColumns) -> bool:
    """Return whether the skewness and the kurtosis of every numeric column are those of a Gaussian sample."""
    step = math.ceil(columns.codes.shape[1] / _MAX_ROW_COUNT)
    values = standardize_rows(columns.values[columns.value_row[columns.kind == NUMERIC], ::step])
    squares, row_count = values * values, values.shape[1]
    skewness, kurtosis = np.vecdot(squares, values) / row_count, np.vecdot(squares, squares) / row_count - 3
    return bool((row_count * (skewness**2 / 6 + kurtosis**2 / 24) < 2 * _MAX_MOMENT_Z**2).all())


@dataclass(frozen=True, eq=False)
class AdditiveNoiseTest:
    """Tests on evenly spaced rows of `columns`, which have no missing values."""

    columns: EncodedColumns
    _cache: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @property
    def _rows(self) -> slice:
        return slice(None, None, math.ceil(self.columns.codes.shape[1] / _MAX_ROW_COUNT))

    def compute_p_value(self, child: int, parents: Sequence[int], excluded_rows: np.ndarray | None = None) -> float:
        """Return the p-value for independent noise in the regression of `child` on `parents`, or NaN if untestable.

        The test correlates the second and third Hermite polynomials of the residuals with functions of the parents.
        To first order, the error of the regression does not affect these two.
        """
        bases, probes = zip(*map(self._get_bases, parents), strict=True)
        pairs = combinations(bases, 2) if len(parents) <= _MAX_INTERACTING_PARENTS else ()
        rows = slice(None) if excluded_rows is None else ~excluded_rows[self._rows]
        regressors = np.vstack([*bases, *(first[0] * second[0] for first, second in pairs)])[:, rows]
        if regressors.shape[1] < max(MIN_ROW_COUNT, _MIN_ROWS_PER_REGRESSOR * len(regressors)):
            return math.nan
        residuals = standardize_rows(compute_residuals(self._get_bases(child)[0][:1, rows], regressors))[0]
        squares = residuals * residuals
        second = standardize_rows(squares)
        third = standardize_rows(compute_residuals(((squares - 3) * residuals)[None], second[None]))[0]
        moments, probe_matrix = np.array([second, third]), np.vstack(probes)[:, rows]
        explained = moments - compute_residuals(moments, probe_matrix)
        return float(chdtrc(2 * len(probe_matrix), np.vdot(explained, explained)))

    def _get_bases(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the regressors of `column`, and the bounded functions of it on which the noise must not depend."""
        if column not in self._cache:
            features = standardize_rows(get_features(self.columns, column, self._rows).astype(float))
            self._cache[column] = features, features
            if self.columns.kind[column] == NUMERIC and self.columns.cardinality[column] > 2:
                ranks = np.searchsorted(np.sort(features[0]), features[0]) / features.shape[1] - 0.5
                basis = np.vstack([features, build_basis(features[0], _SPLINE_COUNT)])
                self._cache[column] = basis, np.array([ranks, ranks * ranks, ranks * ranks * ranks])
        return self._cache[column]

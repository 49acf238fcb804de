"""A regression model of trend, seasonality and unit fixed effects, which cause spurious correlation.

All columns share one design matrix. Partialling the same terms out of cause and effect preserves a linear
relation between them, and the span of polynomial and Fourier terms is invariant under a lag.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

_MAX_SAMPLE_SIZE = 50_000  # rows used to select and fit the shared terms


@dataclass(frozen=True)
class TrendModel:
    """The polynomial, Fourier and per-unit terms to remove from a time series."""

    last_step: int
    degree: int = 0  # of the polynomial trend that all units share
    seasons: tuple[tuple[float, int], ...] = ()  # (period in steps, harmonic count)
    unit_degree: int = 0  # of each unit's polynomial trend; 0 is a fixed effect only
    amplitude_degree: int = 0  # of the polynomial that scales the seasonal terms

    def build_design_matrix(self, steps: np.ndarray) -> np.ndarray:
        """Return the shared terms at `steps`, shaped [row, term]."""
        polynomials = legvander(2 * steps / max(self.last_step, 1) - 1, max(self.degree, self.amplitude_degree))
        fourier_blocks = [build_fourier_terms(steps, *season) for season in self.seasons]
        amplitudes = polynomials.T[: self.amplitude_degree + 1]
        modulated_blocks = (block * amplitude[:, None] for amplitude in amplitudes for block in fourier_blocks)
        return np.hstack([polynomials[:, 1 : self.degree + 1], *modulated_blocks])

    def residualize_columns(self, values: np.ndarray, steps: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return the least-squares residuals of `values` [row, column], preserving NaN. Rows are sorted by unit."""
        if not (missing := np.isnan(values)).any():
            return self._compute_residuals(values, steps, units)
        is_complete, residuals = ~missing.any(axis=0), np.full(values.shape, np.nan)
        residuals[:, is_complete] = self._compute_residuals(values[:, is_complete], steps, units)
        for column in np.flatnonzero(~is_complete & ~missing.all(axis=0)):
            rows = ~missing[:, column]
            observed = values[rows, column, None]
            residuals[rows, column] = self._compute_residuals(observed, steps[rows], units[rows])[:, 0]
        return residuals

    def _compute_residuals(self, values: np.ndarray, steps: np.ndarray, units: np.ndarray) -> np.ndarray:
        if values.size and (self.degree or self.seasons):
            rows = sample_row_indices(len(steps))
            terms = self.build_design_matrix(steps[rows])
            terms = detrend_within_units(terms, steps[rows], units[rows], self.unit_degree)
            beta = np.linalg.pinv(terms.T @ terms, 1e-12, hermitian=True) @ (terms.T @ values[rows])
            batches = (slice(start, start + _MAX_SAMPLE_SIZE) for start in range(0, len(steps), _MAX_SAMPLE_SIZE))
            values = np.vstack([values[batch] - self.build_design_matrix(steps[batch]) @ beta for batch in batches])
        return detrend_within_units(values, steps, units, self.unit_degree)


def sample_row_indices(row_count: int) -> np.ndarray:
    """Return all indices below `row_count`, or a seeded random sample if there are too many.

    Evenly spaced indices could alias with a seasonal period.
    """
    if row_count <= _MAX_SAMPLE_SIZE:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, _MAX_SAMPLE_SIZE, replace=False))


def build_fourier_terms(steps: np.ndarray, period: float, harmonic_count: int) -> np.ndarray:
    """Return a cosine and a sine at `steps` for each harmonic of `period`, shaped [row, term]."""
    angles = 2 * np.pi / period * steps[:, None] * np.arange(1, harmonic_count + 1)
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(steps), -1)


def detrend_within_units(values: np.ndarray, steps: np.ndarray, units: np.ndarray, degree: int = 0) -> np.ndarray:
    """Subtract each unit's polynomial trend of `degree` from `values` [row, column]. Rows are sorted by unit."""
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    sizes = np.diff(starts, append=len(units))

    def project_out(columns: np.ndarray, term: np.ndarray) -> np.ndarray:
        squares = np.add.reduceat(term * term, starts)
        coefficients = np.add.reduceat(columns * term, starts) / np.where(squares > 1e-6, squares, np.inf)
        fitted = coefficients.repeat(sizes, axis=0)
        fitted *= term
        return np.subtract(columns, fitted, out=fitted)

    terms = [np.ones((len(units), 1))]
    for _ in range(degree):
        term = project_out(steps[:, None].astype(float), terms[0]) * terms[-1]
        for earlier in terms:
            term = project_out(term, earlier)
        terms.append(term)
    for term in terms:
        values = project_out(values, term)
    return values

"""A dose-response curve for a numeric treatment, by double machine learning.

The outcome is modeled as g(history) + f(dose) + dose * h(history). The outcome and a natural cubic spline basis of
the dose are both residualized on the history with cross-fitting, so an error in either regression alone does not
bias f. The curve is a straight line, the partially linear model, where the rows are too few for a spline.
"""

from dataclasses import dataclass

import numpy as np

from workbench.data.sampling_design import SamplingDesign
from workbench.effects.columns import Column
from workbench.effects.estimators.stages import Assignment
from workbench.effects.nuisance.basis import Basis, build_basis
from workbench.effects.nuisance.regression import predict_conditional_means

_KNOT_COUNTS = (3, 5, 8, 13)
_MIN_ROWS_PER_KNOT = 12
_PENALTY_PER_TERM = 3.0  # between AIC's and BIC's
_MAX_SKEWNESS = 2
_MAX_MODIFIERS = 6
_SUPPORT_QUANTILE = 0.005


@dataclass(frozen=True, eq=False)
class _Spline:
    """The nonlinear part of a natural cubic spline basis, orthonormal to the line on the fitted doses.

    With `log_origin`, the spline is in the logarithm of the distance from it, as suits a long right tail.
    """

    knots: np.ndarray
    log_origin: float | None
    transform: np.ndarray

    @classmethod
    def fit(cls, doses: np.ndarray, knots: np.ndarray) -> _Spline:
        is_skewed, low = (doses**3).mean() > _MAX_SKEWNESS, doses.min()
        origin = low - (doses[doses > low].min() - low + knots[0] - low) / 2 if is_skewed else None
        raw = cls(knots, origin, np.eye(len(knots) + int(is_skewed))).evaluate_basis(doses)
        return cls(knots, origin, np.linalg.pinv(np.linalg.qr(raw, "r"))[:, 2:] * np.sqrt(len(doses)))

    def evaluate_basis(self, doses: np.ndarray) -> np.ndarray:
        positions, knots, linear = doses, self.knots, [np.ones(len(doses)), doses]
        if self.log_origin is not None:
            positions, knots = np.log(doses - self.log_origin), np.log(knots - self.log_origin)
            linear.append(positions)
        hinges = np.maximum(positions[:, None] - knots, 0)
        cubes = hinges * hinges * hinges
        differences = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([*linear, differences[:, :-1] - differences[:, -1:]]) @ self.transform


class DoseStage:
    """A continuous treatment, with its dose and spline bases residualized on `history`."""

    def __init__(self, treatment: Column, history: tuple[Column, ...], design: SamplingDesign) -> None:
        self.treatment, self.history, self.design = treatment, history, design
        self._center, self._scale = treatment.values.mean(), treatment.values.std()
        self.doses = self.standardize_doses(treatment.values)
        self.basis = build_basis(history, len(self.doses))
        self.dose_residuals = self._residualize(self.basis, self.doses[:, None])[:, 0]
        self.expected_doses = self.doses - self.dose_residuals
        self.splines = [_Spline.fit(self.doses, knots) for knots in self._choose_knots()]
        self.curves = [spline.evaluate_basis(self.doses) for spline in self.splines]
        # The expected dose is the direction in which a curve's conditional mean is most nonlinear.
        index = (Column("expected dose", self.expected_doses),) if len(history) > 1 else ()
        self.index_basis = build_basis(index, len(self.doses)) if index else self.basis
        curves = self._residualize(self.index_basis, np.hstack([np.empty((len(self.doses), 0)), *self.curves]))
        curves = self._residualize(self.basis, curves) if index else curves
        self.curve_residuals = np.split(curves, np.cumsum([curve.shape[1] for curve in self.curves]), axis=1)
        modifiers = np.column_stack([self.expected_doses, self.basis.linear])
        self.modifiers = modifiers - modifiers.mean(axis=0) if history else modifiers[:, :0]

    def standardize_doses(self, doses: np.ndarray) -> np.ndarray:
        return (doses - self._center) / self._scale

    def _choose_knots(self) -> list[np.ndarray]:
        """Return the knots of each candidate spline.

        They lie halfway between the quantiles of the rows and of the distinct values, so that a repeated
        dose gets one knot.
        """
        distinct, counts = np.unique(self.doses, return_counts=True)
        position = (np.cumsum(counts) - counts / 2) / len(self.doses) + np.linspace(0, 1, len(distinct))
        return [
            np.interp(np.linspace(0, 2, 2 * count + 1)[1::2] * (1 + 0.8 / count) - 0.8 / count, position, distinct)
            for count in _KNOT_COUNTS
            if count < len(distinct) and count * _MIN_ROWS_PER_KNOT <= len(self.doses) - counts.max()
        ]

    def _residualize(self, basis: Basis, targets: np.ndarray) -> np.ndarray:
        """Return the centered residuals of `targets` on `basis`, a function of the history."""
        if not targets.shape[1]:
            return targets
        if self.history or self.design.has_cluster_effects:
            targets = targets - predict_conditional_means(basis, targets, self.design)[0]
        return targets - targets.mean(axis=0)

    def find_unsupported_rows(self, assignment: Assignment) -> np.ndarray:
        low, high = np.quantile(self.dose_residuals, [_SUPPORT_QUANTILE, 1 - _SUPPORT_QUANTILE])
        shifts = self.compute_mean_doses(assignment) - self.expected_doses
        return ((shifts < low) | (shifts > high)) & bool(self.history)

    def compute_mean_doses(self, assignment: Assignment) -> np.ndarray:
        means = [self.standardize_doses(values).mean() if len(values) else 0 for values in assignment.options]
        return assignment.probabilities @ np.array(means)

    def fit(self, targets: np.ndarray) -> DoseFit:
        linear = self.dose_residuals[:, None]
        # Subtract the linear dose term first, so that the regression on the history need not fit it.
        regressors = np.column_stack([self.doses, np.ones(len(targets)), self.basis.linear])
        slopes = np.linalg.lstsq(regressors, targets)[0][:1]
        remainder = self._residualize(self.basis, targets - self.doses[:, None] * slopes) + linear * slopes
        candidates = [linear, *(np.hstack([linear, curve]) for curve in self.curve_residuals[:-1])]
        best_index = int(np.argmin([_score_fit(features, remainder) for features in candidates]))
        index = min(best_index + 1, len(candidates) - 1)  # undersmoothed by one step, so that intervals cover
        if best_index:  # likewise for the spline, whose conditional mean is harder to estimate
            coefficients = np.linalg.lstsq(candidates[index], remainder)[0]
            fitted = np.column_stack([self.doses, self.curves[index - 1]]) @ coefficients
            remainder = self._residualize(self.basis, targets - fitted) + candidates[index] @ coefficients
        modifiers = self._select_modifiers(candidates[index], remainder)
        features = np.hstack([candidates[index], linear * modifiers])
        projection = np.linalg.pinv(features.T @ features, 1e-10, hermitian=True) @ features.T
        coefficients = projection @ remainder
        leverage = np.einsum("nk,kn->n", features, projection)[:, None]
        residuals = remainder - features @ coefficients
        return DoseFit(self, index, modifiers, projection, coefficients, targets - residuals, residuals, leverage)

    def _select_modifiers(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the covariates that change the dose's slope, by forward selection."""
        interactions, selected = self.dose_residuals[:, None] * self.modifiers, list[int]()
        threshold = _PENALTY_PER_TERM + 2 * np.log(max(interactions.shape[1], 1))
        for _ in range(min(_MAX_MODIFIERS, interactions.shape[1])):
            orthonormal = np.linalg.qr(np.hstack([features, interactions[:, selected]]))[0]
            residuals, candidates = (x - orthonormal @ (orthonormal.T @ x) for x in (targets, interactions))
            variances = (candidates**2).T @ residuals**2 + 1e-9 * len(targets) * targets.var(axis=0) + 1e-300
            statistics = ((candidates.T @ residuals) ** 2 / variances).mean(axis=1)
            if statistics.max() < threshold:
                break
            selected.append(int(np.round(statistics, 6).argmax()))
        return self.modifiers[:, selected]


def _score_fit(features: np.ndarray, targets: np.ndarray) -> float:
    """Return a penalized Gaussian deviance for each output; lower is better."""
    residuals = targets - features @ np.linalg.lstsq(features.T @ features, features.T @ targets)[0]
    fraction = (residuals**2).sum() / max((targets**2).sum(), 1e-300)
    return len(targets) * np.log(fraction + 1e-12) + _PENALTY_PER_TERM * features.shape[1]


@dataclass(eq=False)
class DoseFit:
    stage: DoseStage
    candidate_index: int  # 0 for the linear model, else one more than the index of the spline
    modifiers: np.ndarray
    projection: np.ndarray  # maps targets to coefficients
    coefficients: np.ndarray
    fitted: np.ndarray
    residuals: np.ndarray
    leverage: np.ndarray | float

    def _compute_shifts(self, assignment: Assignment) -> np.ndarray:
        """Return how far `assignment` moves each row's features from their observed values."""
        stage = self.stage
        shifts = [(stage.compute_mean_doses(assignment) - stage.doses)[:, None]]
        if self.candidate_index:
            spline = stage.splines[self.candidate_index - 1]
            curves = (spline.evaluate_basis(stage.standardize_doses(values)) for values in assignment.options)
            means = np.array([curve.sum(axis=0) / max(len(curve), 1) for curve in curves])
            shifts.append(assignment.probabilities @ means - stage.curves[self.candidate_index - 1])
        return np.hstack([*shifts, shifts[0] * self.modifiers])

    def predict(self, assignment: Assignment) -> np.ndarray:
        return self.fitted + self._compute_shifts(assignment) @ self.coefficients

    def reweight(self, weights: np.ndarray, assignment: Assignment, is_treated: bool) -> np.ndarray:
        return weights + weights @ self._compute_shifts(assignment) @ self.projection

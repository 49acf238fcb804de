"""The plug-in estimate of a formula from the ID algorithm, with a delete-a-group jackknife for its interval.

Each factor is a regression on its raw conditioning variables, evaluated on a grid. A number is spread over its two
nearest grid points, which preserves its mean, so a linear mechanism is reproduced exactly whatever the grid.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from workbench import limits
from workbench.data.sampling_design import SamplingDesign
from workbench.effects.columns import Column
from workbench.effects.id_algorithm import ConditionalFactor, Expression, Formula, Ratio, Sum, list_factors
from workbench.effects.identification import Identification
from workbench.effects.joint_estimate import SPLIT_COUNT, JointEstimate, Variance, pool_imputations
from workbench.effects.nuisance.basis import build_basis
from workbench.effects.nuisance.ridge import solve_ridge
from workbench.effects.question import EffectQuestion, Intervention
from workbench.effects.sample import EstimationSample, encode_states, is_continuous, resolve_policy
from workbench.errors import InsufficientDataError, InvalidParameterError, WorkbenchError
from workbench.messages import format_names
from workbench.model.cpt import TableTooLargeError
from workbench.progress import track_progress

_GROUP_COUNT = 4 * SPLIT_COUNT
_GRID_SIZES = (12, 8, 5, 3)
_MAX_GRID_CELLS = 20_000
_MAX_PRODUCT_CELLS = 5_000_000
_MAX_POINTS = 60_000
_MIN_BASELINE_ROWS = 40
_PENALTIES = np.array([1e-6, 1e-3, 10, 0.1])
_ROW_AXIS = ("rows",)

type Axis = str | tuple[str]


@dataclass(frozen=True, eq=False)
class Tensor:
    values: np.ndarray
    axes: tuple[Axis, ...]


def estimate_formula(
    sample: EstimationSample, question: EffectQuestion, identification: Identification
) -> JointEstimate:
    """Estimate `question` by the plug-in estimator of `identification.formula`, pooled over imputations."""
    assert identification.formula is not None
    is_mixed = any(policy.fixed_option is None for policy in question.policies)
    if question.population == "treated" or (identification.formula.fixed_evidence and is_mixed):
        raise InvalidParameterError(
            "With these hidden common causes, that can be answered only for one value set for all cases. "
            "Ask it that way.",
            code="unsupported_query",
        )
    estimates = [
        _PlugInEstimator(columns, sample.design, question, identification).estimate_with_jackknife(sample)
        for columns in sample.generate_imputations()
    ]
    return pool_imputations(estimates)


def evaluate_expression(expression: Expression, factors: Mapping[ConditionalFactor, Tensor]) -> Tensor:
    match expression:
        case ConditionalFactor():
            return factors[expression]
        case Sum(variables, terms):
            tensors = [evaluate_expression(term, factors) for term in terms]
            axes = dict.fromkeys(axis for tensor in tensors for axis in tensor.axes if axis not in variables)
            return contract_tensors(tensors, tuple(axes))
        case Ratio(numerator, denominator):
            top, bottom = (evaluate_expression(part, factors) for part in (numerator, denominator))
            return contract_tensors([top, Tensor(1 / bottom.values, bottom.axes)], top.axes)


def contract_tensors(tensors: list[Tensor], axes: tuple[Axis, ...]) -> Tensor:
    """Return the product of `tensors`, summed over every axis but `axes`, by variable elimination."""
    sizes = {axis: size for tensor in tensors for axis, size in zip(tensor.axes, tensor.values.shape, strict=True)}

    def list_joined_axes(group: list[Tensor]) -> list[Axis]:
        return list(dict.fromkeys(axis for tensor in group for axis in tensor.axes))

    def count_cells(group: list[Tensor]) -> int:
        return math.prod(sizes[axis] for axis in list_joined_axes(group))

    def multiply_tensors(group: list[Tensor], output_axes: Sequence[Axis]) -> Tensor:
        axis_indices = {axis: position for position, axis in enumerate(list_joined_axes(group))}
        if count_cells(group) > _MAX_PRODUCT_CELLS:
            raise _create_size_error(axis_indices)
        operands = [part for tensor in group for part in (tensor.values, [axis_indices[axis] for axis in tensor.axes])]
        return Tensor(np.einsum(*operands, [axis_indices[axis] for axis in output_axes]), tuple(output_axes))

    while summed := [axis for axis in list_joined_axes(tensors) if axis not in axes]:
        groups = {axis: [tensor for tensor in tensors if axis in tensor.axes] for axis in summed}
        axis = min(summed, key=lambda axis: count_cells(groups[axis]))
        product = multiply_tensors(groups[axis], [other for other in list_joined_axes(groups[axis]) if other != axis])
        tensors = [*(tensor for tensor in tensors if axis not in tensor.axes), product]
    return multiply_tensors(tensors, axes)


def _create_size_error(axes: Iterable[Axis]) -> WorkbenchError:
    names = format_names(sorted(axis for axis in axes if isinstance(axis, str)))
    return TableTooLargeError(
        f"The hidden common causes tie together too many variables to work this out: {names}. "
        "Leave some out, or reject weak edges.",
        code="table_too_large",
    )


def _has_ratio(expression: Expression) -> bool:
    return isinstance(expression, Ratio) or (isinstance(expression, Sum) and any(map(_has_ratio, expression.terms)))


class _PlugInEstimator:
    def __init__(
        self,
        columns: Mapping[str, Column],
        design: SamplingDesign,
        question: EffectQuestion,
        identification: Identification,
    ) -> None:
        assert identification.formula is not None
        self.columns, self.question, self.identification = columns, question, identification
        self.formula: Formula = identification.formula
        self.factors = list(dict.fromkeys(list_factors(self.formula.expression)))
        self.groups = design.assign_folds(min(_GROUP_COUNT, max(design.cluster_count, SPLIT_COUNT)))  # jackknife
        gridded = [name for name in columns if name not in self.formula.baseline]
        for grid_size in _GRID_SIZES:
            self.grids = {name: self._build_grid(name, grid_size) for name in gridded}
            sizes = ([len(self.grids.get(name, [0])) for name in factor.conditioning_set] for factor in self.factors)
            cell_count = max(map(math.prod, sizes))
            if cell_count * (_MIN_BASELINE_ROWS if self.formula.baseline else 1) <= _MAX_GRID_CELLS:
                break
        if cell_count * _MIN_BASELINE_ROWS > limits.MAX_CPT_CELL_COUNT:
            raise _create_size_error(self.grids)
        row_count = max(_MAX_POINTS // cell_count, _MIN_BASELINE_ROWS)
        self.baseline_rows = np.random.default_rng(0).permutation(design.row_count)[:row_count]

    def _build_grid(self, name: str, size: int) -> np.ndarray:
        values = self.columns[name].values
        if not is_continuous(self.columns[name]):
            return np.unique(values)
        if self._is_queried_by_state(name):
            states = self._encode_states(name)
            return np.array([values[states == state].mean() for state in np.unique(states)])
        return np.unique(np.quantile(values, np.linspace(0, 1, size)))

    def _is_queried_by_state(self, name: str) -> bool:
        estimand, is_mean = self.question.estimand, self.question.is_mean
        return name in {*estimand.evidence, *estimand.input_names} or (name == estimand.outcome and not is_mean)

    def _encode_states(self, name: str, values: np.ndarray | None = None) -> np.ndarray:
        question, column = self.question, self.columns[name]
        inputs = (variable for policy in question.policies for variable in policy.inputs)
        variables = [question.outcome, *(variable for variable, _ in question.evidence), *inputs]
        variable = next(variable for variable in variables if variable.name == name)
        return encode_states(variable, column if values is None else Column(name, values, column.categories))

    def _get_points(self, name: str) -> np.ndarray:
        """Return the values at which `name` is evaluated: its grid or, for a baseline variable, the sampled rows."""
        return self.grids[name] if name in self.grids else self.columns[name].values[self.baseline_rows]

    def _compute_grid_weights(self, name: str, values: np.ndarray) -> np.ndarray:
        """Return each value's weights on the grid of `name`, shape (values, grid points)."""
        grid = self.grids[name]
        if is_continuous(self.columns[name]) and self._is_queried_by_state(name):
            return 1.0 * (self._encode_states(name, values)[:, None] == self._encode_states(name, grid))
        return np.column_stack([np.interp(values, grid, unit) for unit in np.eye(len(grid))])

    def _fit_factor(
        self, factor: ConditionalFactor
    ) -> tuple[np.ndarray, np.ndarray, tuple[Axis, ...], tuple[int, ...]]:
        """Fit the ridge regression for `factor`.

        Return the features of the evaluation points, the coefficients without each jackknife group and then
        with all rows, and the factor's axes and shape.
        """
        has_rows = not self.formula.baseline.isdisjoint(factor.conditioning_set)
        gridded = [name for name in factor.conditioning_set if name in self.grids]
        shape = (*[len(self.baseline_rows)] * has_rows, *(len(self.grids[name]) for name in gridded))
        indices, row_count = np.indices(shape).reshape(len(shape), math.prod(shape)), len(self.groups)
        columns = []
        for name in factor.conditioning_set:
            column = self.columns[name]
            points = self._get_points(name)[indices[has_rows + gridded.index(name) if name in gridded else 0]]
            columns.append(Column(name, np.r_[column.values, points], column.categories))
        basis = build_basis(tuple(columns), row_count + indices.shape[1], min(80, max(row_count // 25, 8)))
        targets = self._compute_grid_weights(factor.variable, self.columns[factor.variable].values)
        masks = (self.groups == group for group in np.unique(self.groups))
        parts = [(basis.features[:row_count][mask], targets[mask]) for mask in masks]
        gram, moment = np.sum([x.T @ x for x, _ in parts], axis=0), np.sum([x.T @ y for x, y in parts], axis=0)
        omitted = [*((x.T @ x, x.T @ y) for x, y in parts), (0, 0)]
        coefficients = [solve_ridge(gram - a, moment - b, _PENALTIES[basis.terms]) for a, b in omitted]
        axes: tuple[Axis, ...] = (*[_ROW_AXIS] * has_rows, *gridded, factor.variable)
        return basis.features[row_count:], np.array(coefficients), axes, (*shape, targets.shape[1])

    def _build_policy_tensors(self, intervention: Intervention) -> list[Tensor]:
        tensors = []
        for policy in (policy for policy in intervention if policy.name in self.identification.treatments):
            name = policy.name
            options, _ = resolve_policy(policy, self.columns)
            table = policy.table[..., policy.table.reshape(-1, policy.table.shape[-1]).any(axis=0)]
            if table.shape[-1] != len(options):
                raise InsufficientDataError(
                    "These data cannot answer that: no row meets one case of the rule. Drop it.", code="too_few_rows"
                )
            weights = table @ np.array([self._compute_grid_weights(name, values).mean(axis=0) for values in options])
            tensors.append(Tensor(weights, (*((rule_input.name,) for rule_input in policy.inputs), name)))
            for variable in policy.inputs:  # from the rows or the grid of an input to its states
                states = self._encode_states(variable.name, self._get_points(variable.name))
                axis = variable.name if variable.name in self.grids else _ROW_AXIS
                tensors.append(Tensor(np.eye(variable.cardinality)[states], (axis, (variable.name,))))
        return tensors

    def estimate_with_jackknife(self, sample: EstimationSample) -> JointEstimate:
        question, outcome = self.question, self.question.outcome.name
        fits = {factor: self._fit_factor(factor) for factor in self.factors}
        policies = [self._build_policy_tensors(intervention) for intervention in question.interventions]
        evidence, matches = [], np.ones(len(self.groups), bool)
        for variable, state in question.evidence:
            if (name := variable.name) in self.grids:
                matches &= self._encode_states(name) == state
                evidence.append(Tensor(1.0 * (self._encode_states(name, self.grids[name]) == state), (name,)))
        if len(np.unique(self.groups[matches])) < SPLIT_COUNT:
            raise InsufficientDataError(
                "These data cannot answer that: too few rows match what you see. Remove a finding.", code="too_few_rows"
            )
        grid, cardinality = self.grids[outcome], question.outcome.cardinality
        measure = grid[:, None] if question.is_mean else np.eye(cardinality)[self._encode_states(outcome, grid)]
        targets, replicates = sample.target_matrix, []
        for index, group in enumerate(track_progress([*np.unique(self.groups), -1], "Resampling the rows")):
            tensors = {}
            for factor, (features, coefficients, axes, shape) in fits.items():
                values = (features @ coefficients[index]).reshape(shape)
                if _has_ratio(self.formula.expression):  # a linear fit can be negative, which only sums tolerate
                    values = np.maximum(values, 1e-3 / shape[-1])
                    values /= values.sum(axis=-1, keepdims=True)
                tensors[factor] = Tensor(values, axes)
            joint = evaluate_expression(self.formula.expression, tensors)
            means, row_weights = [], Tensor(1.0 * (self.groups[self.baseline_rows] != group), (_ROW_AXIS,))
            for policy_tensors in policies:
                weight_tensors = [*policy_tensors, *evidence, row_weights]
                # The formula can mention a variable on which its value does not depend. That one is averaged out.
                free_axes = set(joint.axes) - {outcome, *(axis for tensor in weight_tensors for axis in tensor.axes)}
                weight_tensors += [
                    Tensor(self._compute_grid_weights(name, self.columns[name].values).mean(axis=0), (name,))
                    for name in sorted(self.grids.keys() & free_axes)
                ]
                distribution = contract_tensors([joint, *weight_tensors], (outcome,)).values
                means.append(distribution @ measure / distribution.sum())
            replicates.append([*means, targets[matches & (self.groups != group)].mean(axis=0)])
        *jackknife_means, full_sample_means = np.array(replicates)
        group_count = len(jackknife_means)
        influence = (np.mean(jackknife_means, axis=0) - jackknife_means) * (group_count - 1) / group_count
        splits = np.array([influence[start::SPLIT_COUNT].sum(axis=0) for start in range(SPLIT_COUNT)])
        return JointEstimate(full_sample_means, (Variance.from_influence(influence),), splits, len(self.groups))

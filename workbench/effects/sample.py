"""The subset of a model's training rows and columns that one question and one identification need."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from workbench.caching import memoize
from workbench.data.sampling_design import SamplingDesign
from workbench.data.variables import format_state
from workbench.effects.columns import Column
from workbench.effects.id_algorithm import list_factors
from workbench.effects.identification import Identification
from workbench.effects.nuisance.missing import fill_missing_outcomes, impute_columns
from workbench.effects.question import EffectQuestion, Policy
from workbench.errors import InsufficientDataError
from workbench.messages import format_names, pluralize, quote_name
from workbench.model.bins import DiscreteVariable
from workbench.model.network import TrainingData

MIN_ROWS = 10
_MAX_ROWS = 250_000
_MIN_ARM_ROWS = 3
_MAX_NUMERIC_ARMS = 6
_MAX_PREDICTOR_CATEGORIES = 50


@dataclass(frozen=True)
class EstimationSample:
    """Selected rows, possibly with missing values. Equal by content, so that estimates are cached across models.

    Attributes
    ----------
    targets
        The outcome, or an indicator for each of its states. Where it is missing they hold pseudo-outcomes.
    """

    columns: tuple[Column, ...]
    targets: tuple[Column, ...]
    outcome: Column
    design: SamplingDesign

    @property
    def target_matrix(self) -> np.ndarray:
        return np.column_stack([target.values for target in self.targets])

    def take_rows(self, indices: np.ndarray) -> EstimationSample:
        columns = tuple(column.take_rows(indices) for column in self.columns)
        targets = tuple(target.take_rows(indices) for target in self.targets)
        return EstimationSample(columns, targets, self.outcome.take_rows(indices), self.design.take_rows(indices))

    def generate_imputations(self) -> Iterator[dict[str, Column]]:
        """Yield the completed columns by name, once for each imputation."""
        for completed in impute_columns(self.columns, (self.outcome,)):
            yield {column.name: completed[column] for column in self.columns}


def select_sample(
    training: TrainingData,
    question: EffectQuestion,
    identification: Identification,
    has_cluster_effects: bool = False,
    natural_variables: Collection[str] = (),
) -> EstimationSample:
    """Select the rows that match the evidence and set none of `natural_variables`, and the columns in use."""
    if not (mask := ~training.find_intervened_rows(natural_variables)).any():
        intervened = sorted(name for name in natural_variables if training.find_intervened_rows([name]).any())
        raise InsufficientDataError(
            f"These data cannot answer that: every experiment set at least one of {format_names(intervened)}. "
            "Add rows in which they were left alone.",
            code="always_intervened",
        )
    for variable, state in question.evidence:
        if variable.name not in identification.affected_evidence:
            mask &= training.codes[variable.name] == state
    if (row_count := int(mask.sum())) < MIN_ROWS:
        evidence_text = f" with those values of {format_names(question.estimand.evidence)}" if question.evidence else ""
        raise InsufficientDataError(
            f"These data cannot answer that: there are only {pluralize(row_count, 'row')}{evidence_text}, and at least "
            f"{MIN_ROWS} are needed. Ask about more cases, or add rows.",
            code="too_few_rows",
        )
    names = {*identification.treatments, *identification.adjustment_set, *identification.affected_evidence}
    names.update(question.estimand.input_names)
    for factor in list_factors(identification.formula.expression) if identification.formula else ():
        names.update([factor.variable, *factor.conditioning_set])
    sample = EstimationSample(
        tuple(get_column(training, name) for name in sorted(names)),
        _get_targets(training, question.outcome, question.is_mean),
        get_column(training, question.outcome.name),
        replace(training.design, has_cluster_effects=has_cluster_effects),
    )
    if row_count > _MAX_ROWS:  # small clusters are sampled whole, to keep within-cluster comparisons
        has_small_clusters = sample.design.cluster_count > _MAX_ROWS / 20
        units = sample.design.cluster_codes if has_small_clusters else np.arange(len(mask))
        mask &= (np.random.default_rng(0).random(units.max() + 1) < _MAX_ROWS / row_count)[units]
    return sample if mask.all() else sample.take_rows(np.flatnonzero(mask))


def get_column(training: TrainingData, name: str) -> Column:
    columns = _get_column_cache(training)
    if name not in columns:
        columns[name] = Column.from_series(training.frame[name])
    return columns[name]


@memoize(maxsize=2)
def _get_column_cache(training: TrainingData) -> dict[str, Column]:
    return {}


@memoize(maxsize=8)
def _get_targets(training: TrainingData, outcome: DiscreteVariable, is_mean: bool) -> tuple[Column, ...]:
    column = get_column(training, outcome.name)
    values = [column.values] if is_mean else training.codes[outcome.name] == np.arange(len(outcome.states))[:, None]
    targets = tuple(Column(outcome.name, target) for target in values)
    if not column.is_missing.any():
        return targets
    names = sorted(set(training.frame) - {outcome.name, training.cluster_column})
    others = (get_column(training, name) for name in names)
    predictors = tuple(other for other in others if len(other.categories or ()) <= _MAX_PREDICTOR_CATEGORIES)
    return _fill_targets(targets, column, predictors, training.design)


@memoize(maxsize=8)
def _fill_targets(
    targets: tuple[Column, ...], outcome: Column, predictors: tuple[Column, ...], design: SamplingDesign
) -> tuple[Column, ...]:
    """Return `targets` as doubly robust pseudo-outcomes, for an `outcome` with missing values."""
    if (observed_count := int((~outcome.is_missing).sum())) < MIN_ROWS:
        raise InsufficientDataError(
            f"These data cannot answer that: {quote_name(outcome.name)} is filled in on only "
            f"{pluralize(observed_count, 'row')}. Add rows.",
            code="too_few_rows",
        )
    matrix = np.column_stack([target.values for target in targets])
    filled = fill_missing_outcomes(matrix, ~outcome.is_missing, predictors, design)
    return tuple(Column(outcome.name, values) for values in filled.T)


def encode_states(variable: DiscreteVariable, column: Column) -> np.ndarray:
    """Return the index of each row's state. `column` has no missing values."""
    if column.categories is None:
        return np.searchsorted(variable.cuts, column.values, side="right")
    merged = dict(variable.merged)
    states = [variable.states.index(merged.get(category, category)) for category in column.categories]
    return np.array(states)[column.values.astype(np.intp)]


def is_continuous(column: Column) -> bool:
    """Return whether `column` is modeled as a continuous dose, and not as a few discrete arms."""
    return column.categories is None and len(np.unique(column.values[~column.is_missing])) > _MAX_NUMERIC_ARMS


def resolve_policy(policy: Policy, columns: Mapping[str, Column]) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Return the raw values of each option that `policy` uses, and the options' probabilities for each row.

    Raises
    ------
    InsufficientDataError
        If a dose lies outside the data, or too few rows have a state.
    """
    variable, column = policy.variable, columns[policy.name]
    states = encode_states(variable, column)
    table = policy.table[tuple(encode_states(rule_input, columns[rule_input.name]) for rule_input in policy.inputs)]
    probabilities = np.broadcast_to(table, (len(states), table.shape[-1]))
    options, used_options = [], np.flatnonzero(probabilities.any(axis=0))
    for option in used_options:
        if option < len(variable.states):
            options.append(column.values[states == option])
            _validate_row_count(variable, variable.states[option], len(options[-1]))
        else:
            options.append(np.array([dose := policy.doses[option - len(variable.states)]]))
            _validate_dose(variable, column, dose)
    return tuple(options), probabilities[:, used_options]


def _validate_dose(variable: DiscreteVariable, column: Column, dose: float) -> None:
    low, high = column.values.min(), column.values.max()
    if not low <= dose <= high:
        raise InsufficientDataError(
            f"These data cannot answer that: {quote_name(variable.name)} runs from {low:g} to {high:g} in these rows, "
            f"and {dose:g} lies outside. Choose an amount within that range.",
            code="dose_out_of_range",
        )
    if not is_continuous(column):
        _validate_row_count(variable, format_state(dose), int((column.values == dose).sum()))


def _validate_row_count(variable: DiscreteVariable, value: str, row_count: int) -> None:
    if row_count < _MIN_ARM_ROWS:
        raise InsufficientDataError(
            f"These data cannot answer that: {quote_name(variable.name)} is {value} in {pluralize(row_count, 'row')} "
            "of those in question. Choose another value, or add rows.",
            code="too_few_rows",
        )

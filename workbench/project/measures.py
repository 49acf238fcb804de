"""A project's default outcome, and the scalar summary of an outcome's distribution."""

from collections.abc import Callable
from dataclasses import dataclass

from workbench.effects.answers import WhatIfAnswer
from workbench.errors import ProjectStateError
from workbench.graph.causal_graph import build_parent_map
from workbench.messages import format_amount, format_percent, format_range
from workbench.model.bins import DiscreteVariable
from workbench.model.expectations import Estimate
from workbench.project import results
from workbench.project.state import ProjectState


@dataclass(frozen=True)
class OutcomeMeasure:
    """A scalar summary of an outcome: the probability of `state`, or the mean if `state` is None."""

    state: str | None
    description: str
    format_number: Callable[[float], str]
    unit: str = ""

    def format_range(self, low: float, high: float | None = None) -> str:
        bounds = map(self.format_number, (low, low if high is None else high))
        return f"{format_range(*bounds)} {self.unit}".strip()

    @property
    def axis_format(self) -> str:
        """The d3 format string for a chart axis."""
        return ",~f" if self.state is None else "%"

    def extract_estimate(self, answer: WhatIfAnswer) -> Estimate:
        return answer.mean if self.state is None and answer.mean else answer.states[str(self.state)]

    def format_estimate(self, estimate: Estimate) -> str:
        return self.format_range(estimate.low, estimate.high)

    def format_interval_suffix(self, estimate: Estimate) -> str:
        """Return the 90% interval of `estimate` as a suffix, or "" if it has none, as in a model without rows."""
        has_interval = estimate.interval != (estimate.low, estimate.high)
        return f" (90% sure: {self.format_range(*estimate.interval)})" if has_interval else ""

    def format_signed_estimate(self, change: Estimate) -> str:
        return self.format_signed_range(change.low, change.high)

    def format_signed_range(self, low: float, high: float) -> str:
        bounds = (f"{'−' if value < 0 else '+'}{self.format_number(abs(value))}" for value in (low, high))
        return f"{format_range(*bounds)} {self.unit}".strip()

    def format_signed_interval_suffix(self, change: Estimate) -> str:
        """Return the 90% interval of `change`, with signs, as a suffix, or "" if it has none."""
        has_interval = change.interval != (change.low, change.high)
        return f" (90% sure: {self.format_signed_range(*change.interval)})" if has_interval else ""


def get_default_outcome(project: ProjectState) -> str:
    """Return the outcome of the project's question or, failing that, the variable with the most parents."""
    reviewed_graph = results.get_reviewed_graph(project)
    parents = build_parent_map(reviewed_graph.pdag.nodes, reviewed_graph.dag)
    if not parents:
        raise ProjectStateError("No column is in use. Choose some on the Data page.", code="no_columns")
    if project.question.outcome in parents and project.question.outcome:
        return project.question.outcome
    return max((name for name in project.column_ids if name in parents), key=lambda name: len(parents[name]))


def get_default_state(variable: DiscreteVariable) -> str | None:
    """Return None (the mean) if `variable` is binned or numeric with over two values, else its positive state."""
    return None if variable.means and (len(variable.means) > 2 or variable.is_binned) else get_positive_state(variable)


def get_positive_state(variable: DiscreteVariable) -> str:
    """Return the state of `variable` named "yes" or "true", which imported models often list first, else the last."""
    return next((state for state in variable.states if state.lower() in ("yes", "true")), variable.states[-1])


def build_outcome_measure(project: ProjectState, variable: DiscreteVariable, state: str | None) -> OutcomeMeasure:
    """Return the measure for the probability of `state`, or for the mean of `variable` if `state` is None."""
    label, unit, means = project.labels[variable.name], project.column_metadata[variable.name].unit, variable.means
    if state is None and means:
        span = max(means) - min(means) or 1
        return OutcomeMeasure(None, f"the average {label}", lambda value: format_amount(value, span), unit)
    return OutcomeMeasure(state, f"the chance that {label} is {state}", format_percent)

"""Converts user-supplied evidence and interventions to the state indices and CPTs that inference uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InvalidParameterError
from workbench.messages import format_names, quote_name
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable, validate_cpt_size

VariableAssignments = Mapping[str, Any] | None


@dataclass(frozen=True)
class Rule:
    """A conditional intervention, which sets a variable as a function of other variables.

    Use it as a value of `do`. The rule may not depend on a possible descendant of a variable set by a rule.

    Parameters
    ----------
    given : str or tuple of str
        The variables on which the rule depends.
    cases : mapping
        The result for each state of `given`. With several variables, the keys are tuples of states. A result
        is a state, or a mapping from state to probability.
    otherwise : optional
        The result for all other states. Required unless `cases` is exhaustive.

    Examples
    --------
    >>> rule = wb.Rule("Earlier grades", {"low": "yes"}, otherwise="no")
    >>> probabilities = model.query("Exam score", do={"Tutoring": rule})
    """

    given: str | tuple[str, ...]
    cases: Mapping[Any, Any]
    otherwise: Any = None


@dataclass(frozen=True, eq=False)
class Scenario:
    """By variable: the observed state index (`evidence`), and the CPT that replaces its own (`interventions`)."""

    evidence: Mapping[str, int] = field(default_factory=dict)
    interventions: Mapping[str, ProbabilityTable] = field(default_factory=dict)

    @property
    def conditioning_variables(self) -> set[str]:
        """The observed variables, and those on which the intervention rules depend."""
        return {*self.evidence, *(name for table in self.interventions.values() for name in table.parents)}


def lookup_variable(variables: Mapping[str, DiscreteVariable], name: object) -> DiscreteVariable:
    if (variable := variables.get(str(name))) is None:
        raise InvalidParameterError(
            f"The model has no variable {quote_name(name)}. Choose from {format_names(variables)}.",
            code="unknown_variable",
        )
    return variable


def build_scenario(
    variables: Mapping[str, DiscreteVariable], evidence: VariableAssignments, do: VariableAssignments
) -> Scenario:
    state_indices = {}
    for name, state in (evidence or {}).items():
        variable = lookup_variable(variables, name)
        if not (isinstance(state, str) or pd.api.types.is_scalar(state)):
            raise InvalidParameterError(
                f"evidence for {quote_name(name)} must be one state, got {state!r}.", code="invalid_evidence"
            )
        if isinstance(state, str) or not pd.isna(state):  # a missing value means unobserved
            state_indices[variable.name] = variable.get_state_index(state)
    interventions = {}
    for name, value in (do or {}).items():
        variable = lookup_variable(variables, name)
        if isinstance(value, Rule):
            interventions[variable.name] = _build_rule_cpt(variables, variable, value)
        else:
            interventions[variable.name] = ProbabilityTable((), variable.parse_distribution(value))
    return Scenario(state_indices, interventions)


def _build_rule_cpt(
    variables: Mapping[str, DiscreteVariable], variable: DiscreteVariable, rule: Rule
) -> ProbabilityTable:
    given = [rule.given] if isinstance(rule.given, str) else rule.given
    inputs = [lookup_variable(variables, name) for name in given]
    names, shape = tuple(parent.name for parent in inputs), [len(parent.states) for parent in inputs]
    validate_cpt_size(variable.name, names, [*shape, len(variable.states)])
    cases = {}
    for key, result in rule.cases.items():
        states = key if isinstance(key, tuple) else (key,)
        if len(states) != len(inputs) or len(set(names)) < len(names):
            raise InvalidParameterError(
                f"Each case of the rule needs one state for each of {format_names(names)}. Correct {key!r}.",
                code="invalid_rule",
            )
        cases[tuple(parent.get_state_index(state) for parent, state in zip(inputs, states, strict=True))] = result
    values = np.empty([*shape, len(variable.states)])
    for parent_configuration in product(*map(range, shape)):
        if (result := cases.get(parent_configuration, rule.otherwise)) is None:
            states = tuple(parent.states[index] for parent, index in zip(inputs, parent_configuration, strict=True))
            raise InvalidParameterError(
                f"The rule for {quote_name(variable.name)} has no case for {format_names(states)}. Add one.",
                code="invalid_rule",
            )
        values[parent_configuration] = variable.parse_distribution(result)
    return ProbabilityTable(names, values)

"""An interventional question as a hashable value, parsed from the arguments that users give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from workbench.effects.identification import Estimand
from workbench.errors import InvalidParameterError
from workbench.messages import quote_name
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable
from workbench.model.network import Model
from workbench.model.scenarios import Rule, Scenario, VariableAssignments, build_scenario

type Population = Literal["all", "treated", "overlap"]


@dataclass(frozen=True)
class Policy:
    """How one treatment is set.

    Attributes
    ----------
    doses
        Exact values. They follow the variable's states as further options.
    inputs
        The variables on which a rule depends.
    probabilities
        The flattened `table`, which has an axis for each input and a last axis for the options.
    """

    variable: DiscreteVariable
    doses: tuple[float, ...]
    inputs: tuple[DiscreteVariable, ...]
    probabilities: tuple[float, ...]

    @classmethod
    def for_state(cls, variable: DiscreteVariable, state: str) -> Policy:
        return cls(variable, (), (), tuple(variable.get_state_values(state).tolist()))

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def table(self) -> np.ndarray:
        return np.reshape(self.probabilities, [*(len(rule_input.states) for rule_input in self.inputs), -1])

    @property
    def fixed_option(self) -> int | None:
        """The option that every row gets, if there is one."""
        return None if self.inputs or max(self.probabilities) < 1 else int(np.argmax(self.probabilities))


type Intervention = tuple[Policy, ...]  # sorted by the treatments' names


@dataclass(frozen=True)
class EffectQuestion:
    """The outcome under each of `interventions`, which set the same treatments, and under the natural course.

    Attributes
    ----------
    is_mean
        Whether the one output is the outcome's mean. Otherwise there is an output for each state's probability.
    evidence
        (variable, index of its state) pairs.
    population
        "treated" is the rows that already have what the first intervention sets.
        "overlap" is those that can be compared.
    may_trim
        Whether to restrict the population where most of it lacks overlap.
    """

    outcome: DiscreteVariable
    is_mean: bool
    interventions: tuple[Intervention, ...] = ()
    evidence: tuple[tuple[DiscreteVariable, int], ...] = ()
    population: Population = "all"
    may_trim: bool = True

    @property
    def policies(self) -> list[Policy]:
        """The policies of all interventions."""
        return [policy for intervention in self.interventions for policy in intervention]

    @property
    def estimand(self) -> Estimand:
        treatments = tuple(dict.fromkeys(policy.name for policy in self.policies))
        evidence = tuple(variable.name for variable, _ in self.evidence)
        rule_inputs = {(policy.name, name) for policy in self.policies for name in policy.input_names}
        return Estimand(self.outcome.name, treatments, evidence, tuple(sorted(rule_inputs)))

    def to_scenarios(self) -> list[Scenario]:
        """Return the interventions, then the natural course, for inference in the Bayesian network."""
        if any(policy.doses for policy in self.policies):
            raise InvalidParameterError(
                "An exact amount needs the rows, and this answer comes from the probability tables, which know "
                "only bins. Name a bin instead.",
                code="rows_required",
            )
        evidence = {variable.name: state for variable, state in self.evidence}
        return [
            Scenario(evidence, {policy.name: ProbabilityTable(policy.input_names, policy.table) for policy in policies})
            for policies in (*self.interventions, ())
        ]


def parse_question(
    model: Model, outcome: str, is_mean: bool, evidence: VariableAssignments, *interventions: Mapping[str, Any]
) -> EffectQuestion:
    """Validate the arguments against `model`. In an intervention, a number for a binned variable is an exact dose."""
    for do in interventions or [{}]:
        scenario = model.parse_scenario(evidence, do)  # also raises if a rule depends on its own descendant
    parsed = (tuple(_parse_policy(model, name, do[name]) for name in sorted(do, key=str)) for do in interventions)
    observations = tuple((model.variables[name], state) for name, state in sorted(scenario.evidence.items()))
    return EffectQuestion(model.get_variable(outcome), is_mean, tuple(parsed), observations)


def _parse_policy(model: Model, name: str, value: Any) -> Policy:
    variable, doses = model.get_variable(name), dict[float, str]()

    def label_doses(value: Any) -> Any:
        if isinstance(value, Rule):
            cases = {key: label_doses(result) for key, result in value.cases.items()}
            return replace(value, cases=cases, otherwise=label_doses(value.otherwise))
        if isinstance(value, Mapping):
            return {label_doses(key): probability for key, probability in value.items()}
        if (dose := variable.parse_dose(value)) is not None:
            return doses.setdefault(dose, " " * (len(doses) + 1))  # no state name consists of spaces
        return value

    labeled = label_doses(value)
    extended = replace(variable, states=(*variable.states, *doses.values()))
    scenario = build_scenario({**model.variables, variable.name: extended}, None, {name: labeled})
    table = scenario.interventions[variable.name]
    if variable.name in table.parents:
        raise InvalidParameterError(
            f"The rule for {quote_name(name)} looks at itself. Base it on another variable.", code="invalid_rule"
        )
    inputs = tuple(model.variables[parent] for parent in table.parents)
    return Policy(variable, tuple(doses), inputs, tuple(table.values.ravel().tolist()))

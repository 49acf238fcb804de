"""Formatting and evaluation of a project's saved scenarios."""

from collections.abc import Sequence
from typing import Any

from workbench.effects.answers import Effect, effect, what_if
from workbench.errors import ProjectStateError
from workbench.messages import format_percent
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.model.overrides import Override, hash_discretization
from workbench.model.scenarios import Rule
from workbench.project.measures import OutcomeMeasure
from workbench.project.state import ProjectState, SavedIntervention, SavedScenario


def build_do_mapping(interventions: Sequence[SavedIntervention]) -> dict[str, Any]:
    """Convert `interventions` to the `do` argument of `effect` and `what_if`."""
    do: dict[str, Any] = {}
    for item in interventions:
        rule = item.conditioning_variable and Rule(item.conditioning_variable, dict(item.cases))
        do[item.variable] = rule or dict(item.probabilities) or item.dose
    return do


def format_interventions(project: ProjectState, interventions: Sequence[SavedIntervention]) -> str:
    def format_assignment(intervention: SavedIntervention) -> str:
        if intervention.conditioning_variable:
            cases = ", ".join(f"{case}: {state}" for case, state in intervention.cases)
            return f"by {project.labels[intervention.conditioning_variable]} ({cases})"
        if intervention.dose is not None:
            return f"to {intervention.dose:g} {project.column_metadata[intervention.variable].unit}".strip()
        if len(intervention.probabilities) == 1:
            return f"to {intervention.probabilities[0][0]}"
        parts = (f"{format_percent(value)} {state}" for state, value in intervention.probabilities if value)
        return f"to {', '.join(parts)}"

    return " and ".join(f"{project.labels[item.variable]} {format_assignment(item)}" for item in interventions)


def format_evidence(project: ProjectState, evidence: dict[str, str]) -> str:
    return " and ".join(f"{project.labels[name]} is {state}" for name, state in evidence.items())


def format_scenario(project: ProjectState, scenario: SavedScenario) -> str:
    parts = {
        "Set": format_interventions(project, scenario.interventions),
        "Among cases where": format_evidence(project, dict(scenario.evidence)),
    }
    return " ".join(f"{prefix} {part}." for prefix, part in parts.items() if part)


def format_override(project: ProjectState, override: Override) -> str:
    condition = f", if {format_evidence(project, dict(override.line))}" if override.line else ""
    probabilities = ", ".join(f"{state} {format_percent(value)}" for state, value in override.probabilities)
    change = probabilities or f"never {override.ruled_out}"
    return f"{project.labels[override.variable]}{condition}: {change}. Reason: {override.reason}"


def evaluate_scenario(
    model: Model, scenario: SavedScenario, outcome: str, measure: OutcomeMeasure
) -> tuple[Estimate, Effect | None]:
    """Return the estimate of `outcome` in `scenario` and, if it intervenes, the effect given the same evidence."""
    names, variables, evidence = scenario.variable_names, model.variables, dict(scenario.evidence)
    if not names <= variables.keys() or hash_discretization(names, variables) != scenario.bins_fingerprint:
        raise ProjectStateError("Its columns or their bins have changed.", code="stale_scenario")
    if do := build_do_mapping(scenario.interventions):
        result = effect(model, outcome, do, evidence=evidence, state=measure.state)
        return result.result, result
    return measure.extract_estimate(what_if(model, outcome, evidence)), None

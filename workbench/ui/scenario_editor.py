"""Widgets that specify evidence and interventions, and save and compare them as scenarios."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from workbench.errors import WorkbenchError
from workbench.messages import quote_name, substitute_labels
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.model.overrides import hash_discretization
from workbench.project.facade import Project
from workbench.project.measures import OutcomeMeasure, get_positive_state
from workbench.project.permissions import get_actor
from workbench.project.scenarios import evaluate_scenario, format_evidence, format_interventions, format_scenario
from workbench.project.state import ProjectState, SavedIntervention, SavedScenario
from workbench.ui import charts, session
from workbench.ui.cpt_view import input_probabilities
from workbench.ui.text import escape_markdown

_DOSE_LABEL, _STOCHASTIC_LABEL, _RULE_LABEL = "An exact amount…", "A mix of states…", "By a rule…"


def select_evidence(project: ProjectState, model: Model, names: Sequence[str]) -> dict[str, str]:
    with st.container(horizontal=True):
        return {name: _select_state(project, model, name, "finding") for name in names}


def _select_state(project: ProjectState, model: Model, name: str, key: str, extra_options: Sequence[str] = ()) -> str:
    states, label = model.variables[name].states, f"{escape_markdown(project.labels[name])} is"
    index = states.index(get_positive_state(model.variables[name]))
    persistence = session.get_persistence_options(project, f"{key}:{name}")
    return st.selectbox(label, [*states, *extra_options], index, width=220, **persistence)


def select_interventions(project: ProjectState, model: Model, names: Sequence[str]) -> list[SavedIntervention]:
    """Render and return an intervention for each of `names`: a state, a dose, a distribution or a rule."""
    descendants = model.dag_extensions.find_possible_descendants(names)
    covariates = [name for name in project.column_ids if name in model.variables and name not in descendants]
    selections, interventions = {}, []
    with st.container(horizontal=True):
        for name in names:
            kinds = [_DOSE_LABEL] if model.training and model.variables[name].is_binned else []
            kinds += [_STOCHASTIC_LABEL, _RULE_LABEL] if covariates else [_STOCHASTIC_LABEL]
            selections[name] = _select_state(project, model, name, "change", kinds)
    for name, selection in selections.items():
        if selection == _DOSE_LABEL and model.training:
            interventions.append(SavedIntervention(name, dose=_input_dose(project, name, model.training.frame[name])))
        elif selection == _STOCHASTIC_LABEL:
            st.caption(f"{escape_markdown(project.labels[name])} is given out at random in these shares:")
            cardinality = len(model.variables[name].states)
            probabilities = input_probabilities(
                model.variables[name], np.full(cardinality, 1 / cardinality), f"mix:{name}"
            )
            interventions.append(SavedIntervention(name, tuple(probabilities.items())))
        elif selection == _RULE_LABEL:
            interventions.append(_select_rule(project, model, name, covariates))
        else:
            interventions.append(SavedIntervention(name, ((selection, 1.0),)))
    return interventions


def _input_dose(project: ProjectState, name: str, values: pd.Series) -> float:
    unit = project.column_metadata[name].unit
    label = f"{project.labels[name]}{f' in {unit}' if unit else ''}, from {values.min():.4g} to {values.max():.4g}"
    median, step = float(f"{values.median():.3g}"), float(f"{values.std() / 2:.1g}")
    persistence = session.get_persistence_options(project, f"dose:{name}")
    return st.number_input(escape_markdown(label), value=median, step=step, format="%g", width=300, **persistence)


def _select_rule(project: ProjectState, model: Model, name: str, covariates: list[str]) -> SavedIntervention:
    """Render and return an intervention that sets `name` by the state of one of `covariates`."""
    index = next((covariates.index(parent) for parent in model.tables[name].parents if parent in covariates), 0)
    label = f"Choose {escape_markdown(project.labels[name])} by"
    persistence = session.get_persistence_options(project, f"given:{name}")
    covariate = st.selectbox(label, covariates, index, project.labels.__getitem__, width=220, **persistence)
    states, cases = model.variables[name].states, {}
    with st.container(horizontal=True):
        for state in model.variables[covariate].states:
            persistence = session.get_persistence_options(project, f"case:{name}:{covariate}:{state}")
            cases[state] = st.selectbox(f"If {escape_markdown(state)}", states, width=140, **persistence)
    return SavedIntervention(name, conditioning_variable=covariate, cases=tuple(cases.items()))


def select_contrast(project: ProjectState, model: Model, interventions: Sequence[SavedIntervention]) -> dict[str, Any]:
    """Return the `versus` and `population` arguments of `effect`, where they differ from the defaults."""
    if len(interventions) != 1 or model.training is None:
        return {}
    name, probabilities = interventions[0].variable, interventions[0].probabilities
    state = probabilities[0][0] if len(probabilities) == 1 else None
    other_states = [other for other in model.variables[name].states if other != state]
    populations = {"all": "All cases", "overlap": "Cases that can be compared"}
    if state and other_states:
        populations["treated"] = "Cases that have it now"
    with st.expander("Compare in another way", key="comparison_box"), st.container(horizontal=True):
        population = st.selectbox("For", populations, 0, populations.__getitem__, width=260, key=f"population:{name}")
        baseline_options = [] if population == "treated" else [None]
        versus = st.selectbox(
            "Compared with",
            [*baseline_options, *other_states],
            format_func=lambda other: "Things as they are" if other is None else f"Setting it to {other}",
            placeholder="Things as they are",
            width=260,
            key=f"versus:{name}:{state}:{bool(baseline_options)}",
        )
    options: dict[str, Any] = {"population": population} if population != "all" else {}
    return options | ({"versus": {name: versus}} if versus is not None else {})


def render_scenario_form(
    project: ProjectState, model: Model, evidence: dict[str, str], interventions: Sequence[SavedIntervention]
) -> None:
    with session.open_inline_form("scenario"):
        title = st.text_input("Name this scenario to compare it with others", key="scenario_title", width=380).strip()
        if st.form_submit_button("Save", key="save_scenario", disabled=not (evidence or interventions)):
            parts = format_interventions(project, interventions), format_evidence(project, evidence)
            title = title or ", where ".join(filter(None, parts))
            build_scenario = partial(SavedScenario, title, tuple(evidence.items()), tuple(interventions))
            scenario = build_scenario(hash_discretization(build_scenario("").variable_names, model.variables))
            if (saved_title := Project(project.path).add_scenario(scenario)) != title:
                st.toast(escape_markdown(f"That name is taken, so this one is saved as {quote_name(saved_title)}."))
            st.rerun()


def render_scenario_comparison(
    project: ProjectState, model: Model, outcome: str, measure: OutcomeMeasure, baseline: Estimate
) -> None:
    """Recompute every saved scenario with `model`, and chart its difference in `outcome`."""
    chart_container, bars = st.container(), []
    for scenario in project.scenarios:
        text = format_scenario(project, scenario)
        try:
            estimate, effect = evaluate_scenario(model, scenario, outcome, measure)
            if effect:
                low, high = effect.change.low, effect.change.high
                reference_text = " for the same cases" if scenario.evidence else ""
            else:
                low, high = estimate.low - baseline.low, estimate.high - baseline.low
                reference_text = " against all cases"
            summary = f"{measure.format_estimate(estimate)} ({measure.format_signed_range(low, high)}{reference_text})"
            bars.append(charts.DivergingBar(scenario.title, min(low, 0), max(high, 0), summary))
            if effect and effect.population_fraction < 1:
                text += f" For the {effect.population_fraction:.0%} of the cases that can be compared."
        except WorkbenchError as error:
            text += f" No answer: {substitute_labels(error, project.labels)}"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{escape_markdown(scenario.title)}**: {escape_markdown(text)}", width="stretch")
            if get_actor(project.path).can_modify(scenario.guest_id):
                delete = Project(project.path).delete_scenario
                session.render_action_button("Delete", delete, scenario.title, key=f"delete_scenario:{scenario.title}")
    if bars:
        with chart_container:
            title = f"Difference in {measure.description}"
            charts.render_diverging_bars(bars, title, measure.axis_format, "What each scenario changes")

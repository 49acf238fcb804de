"""A variable's conditional probability table (CPT) as a heat map, and the editor for expert overrides."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import streamlit as st

from workbench.messages import format_names, format_percent, pluralize
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt_sizes import MIN_ROWS_PER_CONFIGURATION
from workbench.model.network import Model
from workbench.model.overrides import Override, apply_overrides, get_inactive_reason, hash_discretization
from workbench.project.facade import Project
from workbench.project.permissions import Permission
from workbench.project.scenarios import format_override
from workbench.project.state import ProjectState
from workbench.ui import charts, session
from workbench.ui.text import escape_markdown

_PAGE_SIZE = 16  # parent configurations


def render_cpt(project: ProjectState, model: Model, name: str) -> None:
    """Render the CPT of `name` as a paginated heat map, with row counts and 90% intervals."""
    cpt, states = model.tables[name], model.variables[name].states
    counts, configuration_count = cpt.counts, cpt.values.size // len(states)
    row_counts = np.full(configuration_count, np.inf) if counts is None else counts.sum(axis=-1).ravel()
    parents_text = f"depends on {format_names(cpt.parents, 12)}" if cpt.parents else "has no causes in the graph"
    text = f"{format_names([name])} {parents_text}."
    if sparse_count := int((row_counts < MIN_ROWS_PER_CONFIGURATION).sum()):
        text += f" {sparse_count:,} of {pluralize(configuration_count, 'line')} rest on fewer than "
        text += f"{MIN_ROWS_PER_CONFIGURATION} rows, and are pale."
    st.markdown(session.format_message(text))
    if neighbours := sorted(b if a == name else a for a, b in model.pdag.undirected_edges if name in (a, b)):
        session.render_caption(
            f"Its link with {format_names(neighbours)} is unsettled; this table shows one way round."
        )
    if proxies := [other for other in cpt.parents if (other, name) not in model.network.directed_edges]:
        session.render_caption(
            f"{format_names(proxies)}: in the table as a sign of a hidden common cause, not as a cause."
        )

    chart_container, page_count = st.container(), -(-configuration_count // _PAGE_SIZE)
    page = st.pagination(page_count, key=f"lines:{name}:{page_count}") if page_count > 1 else 1
    low, high = (100 * bounds.reshape(configuration_count, -1) for bounds in cpt.compute_credible_intervals())
    cells = []
    for row in range((page - 1) * _PAGE_SIZE, min(page * _PAGE_SIZE, configuration_count)):
        configuration = np.unravel_index(row, cpt.values.shape[:-1])
        is_overridden = cpt.overridden is not None and bool(cpt.overridden[configuration])
        is_estimated = counts is not None and not is_overridden
        is_sparse = is_estimated and bool(row_counts[row] < MIN_ROWS_PER_CONFIGURATION)
        parent_states = [
            model.variables[parent].states[i] for parent, i in zip(cpt.parents, configuration, strict=True)
        ]
        support_text = "overridden" if is_overridden else "as given"
        if is_estimated:
            support_text = pluralize(int(row_counts[row]), "row") if row_counts[row] else "no rows: a guess"
        row_label = f"{' · '.join(parent_states) or 'All rows'}   [{support_text}]"
        for column, (state, probability) in enumerate(zip(states, cpt.values[configuration], strict=True)):
            interval = f" ({low[row, column]:.0f}–{high[row, column]:.0f})" if is_estimated else ""
            text = f"{probability:.0%}{interval if len(states) <= 7 else ''}" if len(states) <= 25 else ""
            count_text = "" if counts is None else f", {pluralize(int(counts[configuration][column]), 'row')}"
            detail = f"{format_percent(probability)}{interval}{count_text}"
            cells.append(charts.HeatMapCell(row_label, state, probability, text, detail, is_sparse))
    with chart_container:
        parent_labels = " · ".join(project.labels[parent] for parent in cpt.parents)
        legend_text = "" if counts is None else " In brackets: the rows behind a line, and the range that is 90% sure."
        st.caption(escape_markdown(f"Lines: {parent_labels or 'one only'}.{legend_text}"))
        charts.render_heat_map(cells, project.labels[name], None, "The chance of each state on each line")


def render_override_editor(project: ProjectState, model: Model, name: str) -> None:
    """Render a form that overrides a distribution in the CPT of `name`, or makes one state impossible."""
    cpt, variables, configuration = model.tables[name], model.variables, {}
    with st.container(horizontal=True):
        for parent in cpt.parents:
            label = f"If {escape_markdown(project.labels[parent])} is"
            configuration[parent] = st.selectbox(label, variables[parent].states, key=f"line:{parent}")
    index = tuple(variables[parent].get_state_index(state) for parent, state in configuration.items())
    kinds = ["Give this line's probabilities", "Rule out a state on this line", "Rule out a state on every line"]
    kind = st.radio("Override", kinds, key="override_kind", horizontal=True, label_visibility="collapsed")
    with st.form("override", border=False):
        probabilities, impossible_state = {}, None
        if kind == kinds[0]:
            probabilities = input_probabilities(variables[name], cpt.values[index], f"share:{name}:{configuration}")
        else:
            impossible_state = st.selectbox("This cannot occur", variables[name].states, key=f"ruled_out:{name}")
        reason = st.text_input("Reason", key="override_reason").strip()
        if not st.form_submit_button("Record the override", key="record_override"):
            return
        if not reason:
            session.render_error("Give a reason, so that others can see why the data were overruled.")
            return
        with session.report_errors():
            parent_states = None if kind == kinds[2] else tuple(configuration.items())
            basis = hash_discretization([name, *dict(parent_states or ())], variables)
            override = Override(name, parent_states, tuple(probabilities.items()), impossible_state, reason, basis)
            apply_overrides(cpt, name, [*project.overrides, override], variables)  # raises if it is infeasible
            Project(project.path).record_override(override)
            st.rerun()


def input_probabilities(variable: DiscreteVariable, defaults: np.ndarray, key: str) -> dict[str, float]:
    """Render a percentage input per state of `variable`, and return the values as probabilities.

    `defaults` are rounded so that the initial percentages sum to exactly 100.
    """
    percentages = np.diff((100 * np.cumsum(defaults)).round(1), prepend=0).round(1).tolist()
    probabilities = {}
    with st.container(horizontal=True):
        for state, default in zip(variable.states, percentages, strict=True):
            label = f"{escape_markdown(state)} (%)"
            percentage = st.number_input(label, 0.0, 100.0, default, 5.0, "%g", f"{key}:{state}", width=150)
            probabilities[state] = percentage / 100
    return probabilities


def render_override_list(
    project: ProjectState, parents: Mapping[str, tuple[str, ...]], variables: Mapping[str, DiscreteVariable]
) -> None:
    for override in project.overrides:
        reason = get_inactive_reason(override, parents.get(override.variable), variables)
        prefix = f"**Inactive**, because {session.format_message(reason)}. " if reason else ""
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(prefix + escape_markdown(format_override(project, override)), width="stretch")
            if session.has_permission(Permission.MODEL):
                withdraw = partial(Project(project.path).record_override, override, withdraw=True)
                session.render_action_button("Withdraw", withdraw, key=f"withdraw:{override.replacement_key}")

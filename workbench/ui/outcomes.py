"""Widgets that select an outcome, and display estimates of it as text and bars."""

import time
from collections.abc import Mapping, Sequence

import streamlit as st

from workbench.effects.answers import Effect
from workbench.graph.causal_graph import Pair
from workbench.messages import format_pairs, format_percent, format_range
from workbench.model.bins import DiscreteVariable
from workbench.model.expectations import Estimate
from workbench.project import results
from workbench.project.facade import Project
from workbench.project.measures import OutcomeMeasure, build_outcome_measure, get_default_outcome, get_default_state
from workbench.project.state import ProjectState
from workbench.ui import charts, session
from workbench.ui.text import escape_markdown

_MAX_REVIEW_BUTTONS = 3


def select_variable(project: ProjectState, label: str, key: str) -> str:
    nodes = set(results.get_reviewed_graph(project).pdag.nodes)
    names = [name for name in project.column_ids if name in nodes]
    index = names.index(get_default_outcome(project))
    persistence = session.get_persistence_options(project, f"{key}:{project.question.outcome}")
    return st.selectbox(label, names, index, project.labels.__getitem__, width=380, **persistence)


def select_measure(project: ProjectState, variable: DiscreteVariable) -> OutcomeMeasure:
    """Render a selector between the mean of `variable` and the probability of each of its states."""
    state_by_label = {f"Chance of: {state}": state for state in variable.states}
    options: dict[str, str | None] = {**({"Average": None} if variable.means else {}), **state_by_label}
    default_index = list(options.values()).index(get_default_state(variable))
    persistence = session.get_persistence_options(project, f"measure:{variable.name}")
    label = st.selectbox("Measured as", options, default_index, width=260, **persistence)
    return build_outcome_measure(project, variable, options[label])


def select_goal(project: ProjectState, outcome: str) -> bool:
    """Return whether a lower `outcome` is better. The owner's choice is saved; a guest's lasts for the session."""
    goals, is_lower_better = ["higher", "lower"], outcome in project.lower_outcomes
    if not session.is_owner():
        persistence = session.get_persistence_options(project, f"goal:{outcome}")
        return st.selectbox("We want it", goals, int(is_lower_better), width=140, **persistence) == "lower"
    set_goal = Project(project.path).set_outcome_goal
    binding = session.bind_value("goal", goals[is_lower_better], lambda goal: set_goal(outcome, goal == "lower"))
    st.selectbox("We want it", goals, width=140, **binding)
    return is_lower_better


def render_state_probabilities(states: Mapping[str, Estimate], colour: str, x_max: float) -> None:
    bars = []
    for state, estimate in states.items():
        text = format_range(format_percent(estimate.low), format_percent(estimate.high))
        bars.append(charts.RangeBar(state, estimate.low, estimate.high, text, colour))
    charts.render_range_bars(bars, "Chance", x_max, "%", "The chance of each state")


def format_intervention(project: ProjectState, do: Mapping[str, str]) -> str:
    return " and ".join(f"{project.labels[name]} to {state}" for name, state in do.items())


def render_effect_notes(effect: Effect) -> None:
    """Render the warnings of `effect` and the notes on how it was estimated."""
    if effect.cautions:
        session.render_warning(" ".join(effect.cautions))
    session.render_caption(" ".join(note for note in effect.notes if note not in effect.cautions))


def render_unoriented_warning(project: ProjectState, undirected_edges: Sequence[Pair]) -> None:
    """Warn that the estimate depends on the orientation of `undirected_edges`, if there are any."""
    if undirected_edges:
        session.render_warning(
            f"Where there is a range, it depends on the direction of {format_pairs(undirected_edges)}, "
            "which the data cannot settle. A reviewer who knows which is the cause can say so.",
            icon=":material/help:",
        )
        render_review_buttons(project, undirected_edges, "unsettled")


def render_review_buttons(project: ProjectState, edges: Sequence[Pair], key: str) -> None:
    """Render a button for each of the first few `edges`, which opens that edge on the Review page."""
    if "review" not in session.list_accessible_pages():
        return
    with st.container(horizontal=True):
        for edge in list(dict.fromkeys(map(project.time_axis.shift_to_present, edges)))[:_MAX_REVIEW_BUTTONS]:
            label = " – ".join(escape_markdown(project.labels[name]) for name in edge)
            edge_id = "-".join(map(str, sorted(project.column_ids[name] for name in edge)))
            if st.button(f"Review {label}", key=f"review:{key}:{edge_id}", icon=":material/rate_review:"):
                st.session_state.requested_edge = {"id": edge_id, "time": time.time()}
                session.open_project(project.path, "review")


def render_assumptions_caption() -> None:
    st.caption("These answers assume that the graph is right, and marks every hidden common cause.")

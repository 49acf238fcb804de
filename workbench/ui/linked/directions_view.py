"""The Directions tab: which dependencies are oriented, and by which facts."""

from collections.abc import Collection

import streamlit as st

from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_names, pluralize, quote_name
from workbench.project.linked import results
from workbench.project.linked.state import LinkedProject
from workbench.relational.dependencies import Dependency
from workbench.relational.inflection import capitalize_first_letter
from workbench.relational.model import RelationalModel, RelationalPattern
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.sentences import describe_constraint, describe_dependency
from workbench.ui import session
from workbench.ui.linked import diagrams
from workbench.ui.text import escape_markdown

_FROM_DATA_LABEL = "What these data and your verdicts settle"
_IN_PRINCIPLE_LABEL = "What any data could settle, if the model is right"


def render_directions_tab(project: LinkedProject) -> None:
    orientation = results.get_reviewed_model(project).orientation
    model = orientation.model
    if not model.dependencies:
        st.info("There are no dependencies yet. Add or discover some on the Dependencies tab.")
        return
    uses_data = project.current_run is not None
    if uses_data:
        questions = [_FROM_DATA_LABEL, _IN_PRINCIPLE_LABEL]
        question = st.radio("Question", questions, horizontal=True, label_visibility="collapsed", key="question")
        uses_data = question == _FROM_DATA_LABEL
    left, right = st.columns([1, 2], gap="medium")
    with left:
        list_container = st.container()
        pattern = orientation.pattern if uses_data else _select_completed_pattern(model)
        with list_container:
            dependency = _select_dependency(model, pattern, uses_data)
    conflicts = orientation.conflicts if uses_data else ()
    conflict = next((facts for facts in conflicts if any(dependency.pair in fact.pairs for fact in facts)), ())
    with right:
        _render_orientation_reasons(model, pattern, dependency, conflict, has_conflicts=bool(conflicts))


def _select_dependency(model: RelationalModel, pattern: RelationalPattern, uses_data: bool) -> Dependency:
    oriented_label, unoriented_label = ("Settled", "Open") if uses_data else ("Can be settled", "Data cannot tell")
    dependencies = {dependency.undirected: dependency for dependency in pattern.dependencies}
    is_oriented = {key: dependency.directed_edge in pattern.arrows for key, dependency in dependencies.items()}
    captions = [f"✓ {oriented_label}" if value else f"? {unoriented_label}" for value in is_oriented.values()]

    def format_option(key: Dependency) -> str:
        text = describe_dependency(model.schema, dependencies[key], is_oriented[key] or not uses_data)
        return escape_markdown(capitalize_first_letter(text))

    st.markdown(f"**{oriented_label}: {len(pattern.oriented)} of {pluralize(len(dependencies), 'direction')}**")
    with st.container(height=520 if len(dependencies) > 8 else "content", border=False):
        key = st.radio(
            "Dependency", dependencies, 0, format_option, key="why", captions=captions, label_visibility="collapsed"
        )
    return dependencies[key]


def _select_completed_pattern(model: RelationalModel) -> RelationalPattern:
    """Return the completed pattern of `model`, given the directed edges that the user selects as known."""
    edges = sorted(model.directed_edges)
    known_edges = st.multiselect("Suppose that we also knew", edges, format_func=" causes ".join, key="supposing")
    if count := len(model.unsettled):
        st.caption(f"The model leaves {pluralize(count, 'direction')} open. Here they are taken as written.")
    return model.completed_pattern(known_edges)


def _render_orientation_reasons(
    model: RelationalModel,
    pattern: RelationalPattern,
    dependency: Dependency,
    conflict: Collection[OrientationConstraint],
    has_conflicts: bool,
) -> None:
    """Render the facts that orient `dependency`, the `conflict` that involves it, or why it stays unoriented."""
    cause, effect = map(quote_name, dependency.directed_edge)
    facts: Collection[OrientationConstraint] = pattern.reasons(dependency)
    if facts:
        st.subheader(escape_markdown(f"Why {cause} causes {effect}"), anchor=False)
        if len(facts) > 1:
            st.markdown("The other way round would contradict these, taken together.")
    elif conflict:
        st.subheader(escape_markdown(f"The data point both ways on {format_names(dependency.pair)}"), anchor=False)
        st.markdown("These cannot all be true, so none of the findings is used. Your verdict decides.")
        facts = conflict
    else:
        st.subheader(escape_markdown(f"Either of {format_names(dependency.pair)} could be the cause"), anchor=False)
        st.markdown(
            "Nothing is inferred while findings conflict. Settle those marked ! on the Dependencies tab first."
            if has_conflicts
            else "Nothing here tells these two apart. It takes an expert’s verdict, or an experiment."
        )
        session.render_notices(
            f"{capitalize_first_letter(describe_dependency(model.schema, orientation))}."
            for orientation in (dependency, dependency.reverse)
        )
    for index, fact in enumerate(facts):
        render_orientation_fact(model, fact, fact.directed_edges or pattern.arrows, f"witness-{index}")


def render_orientation_fact(
    model: RelationalModel, fact: OrientationConstraint, directed_edges: Collection[DirectedEdge], key: str
) -> None:
    """Render `fact` as text and, unless it is background knowledge, the smallest witness of its triple."""
    triple = None
    if fact.kind != "known":
        x, y, z = fact.names
        triple = min(model.triples[x, y, z], model.triples[z, y, x], key=lambda item: len(item.witness.classes))
    st.markdown(escape_markdown(describe_constraint(model.schema, fact, triple)))
    if triple:
        diagrams.render_witness_diagram(model.schema, triple, directed_edges, key)

"""The Compare tab: whether two relational models are Markov equivalent, and what distinguishes them."""

from dataclasses import replace
from functools import partial

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.messages import format_names, pluralize, quote_name
from workbench.project.linked import edits, results
from workbench.project.linked.state import LinkedProject
from workbench.project.permissions import Permission
from workbench.relational.model import RelationalModel, RelationalModelDifference, orient_dependencies
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.sentences import describe_dependency
from workbench.ui import session
from workbench.ui.linked.directions_view import render_orientation_fact
from workbench.ui.text import escape_markdown

_REVERSED_LABEL, _SAVED_LABEL, _FILE_LABEL = "The same, with directions reversed", "A saved version", "A model file"
_MODEL_LABELS = ("the present model", "the other model")


def render_compare_tab(project: LinkedProject) -> None:
    model = results.get_relational_model(project)
    left, right = st.columns([2, 3], gap="medium")
    try:
        with left:
            other = _select_other_model(project, model)
        with right:
            if other:
                _render_model_difference(model, other)
            else:
                st.info("Choose another model, to see whether any data could tell the two apart.")
    except WorkbenchError as error:
        right.error(escape_markdown(error), icon=":material/error:")


def _select_other_model(project: LinkedProject, model: RelationalModel) -> RelationalModel | None:
    """Return `model` with selected edges reversed, a saved version or an uploaded model; None if unselected."""
    sources = [_REVERSED_LABEL, _SAVED_LABEL, _FILE_LABEL]
    source = st.radio("Compare the present model with", sources, key="compare_with")
    if source == _FILE_LABEL:
        file = st.file_uploader("A model in JSON, as exported from this page", type="json", key="other_model")
        return results.parse_relational_model(file.getvalue()) if file else None
    if source == _REVERSED_LABEL:
        selected = st.multiselect("Reverse", sorted(model.directed_edges), format_func=" → ".join, key="turned")
        edges = frozenset((effect, cause) for cause, effect in selected)
        return replace(model, dependencies=orient_dependencies(model.dependencies, edges)) if edges else None
    title = st.selectbox("Version", project.versions, key="version", placeholder="None is saved yet")
    if session.has_permission(Permission.MODEL):
        _render_version_controls(project, model, title)
    return project.versions[title] if title else None


def _render_version_controls(project: LinkedProject, model: RelationalModel, title: str | None) -> None:
    """Render the controls that delete the version `title` and save `model` as a new version."""
    set_version = partial(session.run_callback, edits.set_model_version, project.path)
    if title:
        st.button("Delete this version", key=f"delete_version:{title}", on_click=set_version, args=(title, None))
    with st.form("save_version", clear_on_submit=True):
        st.text_input("Save the present model, to compare with later", placeholder="A name", key="version_name")
        st.form_submit_button("Save", key="save", on_click=lambda: set_version(st.session_state.version_name, model))


def _render_model_difference(model: RelationalModel, other: RelationalModel) -> None:
    difference = model.difference(other)
    if difference:
        st.subheader("Data can tell these two apart", anchor=False)
    else:
        st.subheader("These two are equivalent", anchor=False)
        reversed_edges = sorted(model.directed_edges - other.directed_edges)
        session.render_notices(
            f"They disagree on whether {quote_name(a)} causes {quote_name(b)} or the reverse."
            for a, b in reversed_edges
        )
        st.markdown(
            "They predict the same relations in any tables of this kind, so only an expert or an experiment can choose."
            if reversed_edges
            else "They have the same dependencies, pointing the same way."
        )
    if pairs := model.unsettled | other.unsettled:
        st.caption(f"Open in one model or both, and taken here as written: {pluralize(len(pairs), 'direction')}.")
    for label, side, dependencies in zip(_MODEL_LABELS, (model, other), difference.dependencies, strict=True):
        session.render_notices(
            f"Only in {label}: {describe_dependency(model.schema, dependency, dependency.pair not in side.unsettled)}."
            for dependency in dependencies
        )
    _render_collider_difference(model, difference)


def _render_collider_difference(model: RelationalModel, difference: RelationalModelDifference) -> None:
    sides = {names: _MODEL_LABELS[side] for side, colliders in enumerate(difference.colliders) for names in colliders}
    if not sides:
        return

    def describe_collider(names: tuple[str, str, str]) -> str:
        x, y, z = names
        causes = format_names([x, z]) if x != z else f"{quote_name(x)} in two rows"
        return escape_markdown(f"Only in {sides[names]} is {quote_name(y)} a shared effect of {causes}")

    names = st.radio("What tells them apart", sides, format_func=describe_collider, key="collider")
    st.markdown(f"**If {sides[names]} is right, data will show this, and otherwise not:**")
    render_orientation_fact(model, fact := OrientationConstraint("collider", names), fact.directed_edges, "difference")

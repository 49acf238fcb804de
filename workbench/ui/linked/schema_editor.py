"""Editor for the relational schema of a project without data."""

from functools import partial

import streamlit as st

from workbench.messages import format_names, quote_name
from workbench.project.linked import edits
from workbench.project.linked.state import LinkedProject
from workbench.relational.schema import Entity, Relationship
from workbench.ui import session
from workbench.ui.text import escape_markdown

_CARDINALITY_LABELS = {"many": "many of these links", "one": "at most one"}


def render_schema_editor(project: LinkedProject) -> None:
    schema = project.manual_schema
    entities = [entity.name for entity in schema.entities] if schema else []
    left, right = st.columns([2, 3])
    with left, st.form("entity"):
        st.markdown("**Add a kind of thing**")
        name = st.text_input("Name", placeholder="Employee", key="entity_name").strip()
        label = "What is measured, with commas between"
        text = st.text_input(label, placeholder="Competence, Salary", key="entity_attributes")
        if st.form_submit_button("Add", key="add_entity"):
            _save_schema_member(project, Entity(name, _parse_attribute_names(text)))
    with right, st.form("relationship"):
        st.markdown("**Link them**")
        with st.container(horizontal=True):
            name = st.text_input("Name", placeholder="Develops", key="link_name").strip()
            text = st.text_input("Measured on each link (optional)", placeholder="Hours", key="link_attributes")
        participants, get_label = [], _CARDINALITY_LABELS.__getitem__
        for index, label in enumerate(("Each", "And each", "And each (optional)")[: max(2, len(entities))]):
            with st.container(horizontal=True):
                entity = st.selectbox(label, entities, None, key=f"end:{index}")
                cardinality = st.selectbox("can be in", _CARDINALITY_LABELS, 0, get_label, key=f"how_many:{index}")
            participants += [(entity, cardinality)] if entity else []
        if st.form_submit_button("Add", key="add_link", disabled=not entities):
            if len(dict(participants)) < len(participants):
                session.render_error(
                    f"{quote_name(name)} would link {format_names(entity for entity, _ in participants)}. "
                    "Self-relationships are not supported: choose different kinds."
                )
            else:
                _save_schema_member(project, Relationship(name, dict(participants), _parse_attribute_names(text)))
    if schema:
        st.caption("To change something, add it again under the same name.")
        with st.container(horizontal=True):
            for name in schema.attributes:
                remove = partial(edits.set_schema_member, project.path, name, None)
                session.render_action_button(f"Remove {escape_markdown(name)}", remove, key=f"undefine:{name}")


def _parse_attribute_names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _save_schema_member(project: LinkedProject, member: Entity | Relationship) -> None:
    with session.report_errors():
        edits.set_schema_member(project.path, member.name, member)
        st.rerun()

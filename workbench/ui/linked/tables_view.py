"""The Tables tab: the schema as a diagram and as text, and the editor for the keys that it is inferred from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.messages import format_names, pluralize, quote_name
from workbench.project.linked import edits, results
from workbench.project.linked.state import LinkedProject
from workbench.relational.inflection import capitalize_first_letter
from workbench.relational.keys import TableKeys
from workbench.relational.sentences import describe_cardinality
from workbench.ui import session
from workbench.ui.confirmation import confirm_table_removal
from workbench.ui.linked import diagrams, project_setup, schema_editor
from workbench.ui.text import escape_markdown

_CARDINALITY_LABELS = {"": "As often as the rows show", "one": "At most once", "many": "Many times"}


def render_tables_tab(project: LinkedProject, open_next_tab: Callable[[], None]) -> None:
    """Render the schema and, for the owner, its editors. `open_next_tab` is called once the keys are confirmed."""
    _render_schema(project, open_next_tab)
    if not session.is_owner():
        return
    if project.has_data:
        for name in project.source.keys:
            _render_key_editor(project, name)
        save = partial(edits.set_skip_dangling, project.path)
        binding = session.bind_value("skip_dangling", project.source.skip_dangling, save)
        help_text = "Rows that refer to a key which the other table lacks. A notice counts them."
        st.checkbox("Leave out the links that lead nowhere", help=help_text, **binding)
    else:
        schema_editor.render_schema_editor(project)
    with st.expander("Add or replace tables"):
        st.caption("A file replaces the table of its name. Verdicts are kept, and count wherever the names still fit.")
        if uploads := project_setup.select_tables("more"):
            edits.put_tables(project.path, uploads)
            st.rerun()
    with st.expander("Begin another project"):
        project_setup.render_relational_setup()


def _render_key_confirmation(project: LinkedProject, open_next_tab: Callable[[], None]) -> None:
    def confirm_and_continue() -> None:
        edits.confirm_keys(project.path)
        open_next_tab()

    with st.container(horizontal=True, vertical_alignment="center"):
        st.info("These keys and links are a guess from the names and values. Check them, and correct any below.")
        if session.is_owner():
            session.render_action_button("The keys are right", confirm_and_continue, key="confirm", type="primary")


def _render_schema(project: LinkedProject, open_next_tab: Callable[[], None]) -> None:
    try:
        with st.spinner("Linking the tables"):
            schema = results.get_relational_schema(project)
    except WorkbenchError as error:
        (st.error if project.has_data else st.info)(escape_markdown(error))
        return
    tables = results.get_linked_tables(project.source) if project.has_data else None
    if tables and not project.is_confirmed:
        _render_key_confirmation(project, open_next_tab)
    row_counts = {name: tables.skeleton.count_items(name) for name in schema.attributes} if tables else {}
    diagrams.render_schema_diagram(schema, row_counts)
    texts = {
        item.name: ", and ".join(describe_cardinality(schema, item.name, entity) for entity in item.cardinalities)
        for item in schema.relationships
    }
    session.render_notices(f"{quote_name(name)}: {capitalize_first_letter(text)}." for name, text in texts.items())
    if tables and tables.notices:
        with st.expander(f"{pluralize(len(tables.notices), 'note')} on reading the tables", not project.is_confirmed):
            session.render_notices(tables.notices)


def _format_key_summary(name: str, keys: TableKeys) -> str:
    parts = [f"{quote_name(column)} refers to {quote_name(target)}" for column, target in keys.references.items()]
    kind = "links" if keys.is_relationship else f"key {quote_name(keys.key)}" if keys.key else "no key"
    parts += [f"{format_names(keys.left_out)} left out"] * bool(keys.left_out)
    return f"**{escape_markdown(name)}**: {escape_markdown('; '.join([kind, *parts]))}"


def _render_key_editor(project: LinkedProject, name: str) -> None:
    """Render the editor for the primary key, foreign keys, cardinalities and excluded columns of table `name`."""
    keys, grid = project.source.keys[name], results.load_table_cells(project.source)[name].grid
    columns, targets = grid.column_names, list(project.source.keys)
    references = keys.references
    default_target = next((table for table in targets if table not in (name, *references.values())), name)

    def bind_field(key: str, value: Any, update_keys: Callable[[Any], TableKeys]) -> dict[str, Any]:
        def save_field(selected: Any) -> None:
            edits.set_table_keys(project.path, name, update_keys(selected))

        return session.bind_value(f"{key}:{name}:{project.id}", value, save_field)

    def replace_foreign_keys(selected: list[str]) -> TableKeys:
        return keys.replace_references({column: references.get(column, default_target) for column in selected})

    def exclude_columns(selected: list[str]) -> TableKeys:
        remaining = {column: table for column, table in references.items() if column not in selected}
        return replace(keys, left_out=tuple(selected), references=remaining)

    with st.expander(_format_key_summary(name, keys), key=f"keys:{name}", on_change="rerun"):
        st.dataframe(grid.slice(0, 3).to_pylist(), hide_index=True)
        with st.container(horizontal=True):
            binding = bind_field("key", keys.key or "", lambda key: replace(keys, key=key or None))
            label = "Column that names each row"
            help_text = (
                "A table with none, and with two or more columns that refer to other tables, is a table of links."
            )
            st.selectbox(label, ["", *columns], format_func=lambda column: column or "None", help=help_text, **binding)
            binding = bind_field("references", list(references), replace_foreign_keys)
            st.multiselect("Columns that refer to other tables", columns, **binding)
            binding = bind_field("left_out", [column for column in keys.left_out if column in columns], exclude_columns)
            st.multiselect("Columns to leave out", columns, **binding)
            binding = bind_field("noun", keys.noun, lambda noun: replace(keys, noun=noun.strip()))
            st.text_input("One row is a", help="The word for sentences, if the table’s name will not do", **binding)
        for column, target in references.items():
            with st.container(horizontal=True):
                binding = bind_field(
                    f"target:{column}", target, partial(_replace_mapping_entry, keys, "references", column)
                )
                st.selectbox(escape_markdown(f"{quote_name(column)} holds keys of"), targets, **binding)
                update_keys = partial(_replace_mapping_entry, keys, "cardinalities", column)
                binding = bind_field(f"cardinality:{column}", keys.cardinalities.get(column, ""), update_keys)
                st.selectbox("Each key may occur", _CARDINALITY_LABELS, 0, _CARDINALITY_LABELS.__getitem__, **binding)
        if st.button("Remove this table", key=f"remove:{name}"):
            confirm_table_removal(name, partial(edits.remove_table, project.path, name))


def _replace_mapping_entry(keys: TableKeys, field: str, column: str, value: str) -> TableKeys:
    """Return a copy of `keys` in which the mapping named `field` maps `column` to `value`."""
    changes: dict[str, Any] = {field: {**getattr(keys, field), column: value}}
    return replace(keys, **changes)

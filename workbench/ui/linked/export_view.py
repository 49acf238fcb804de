"""The Export tab: model files, and flattening the tables into a single-table project."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from workbench.messages import pluralize
from workbench.project import catalog
from workbench.project.exports import sanitize_file_stem
from workbench.project.linked import edits, results
from workbench.project.linked.state import LinkedProject
from workbench.relational.flattening import list_relevant_variables
from workbench.relational.inflection import capitalize_first_letter
from workbench.relational.schema import MAX_HOP_COUNT
from workbench.relational.sentences import describe_relational_variable
from workbench.ui import session, sharing
from workbench.ui.download_buttons import render_download_button
from workbench.ui.linked.review_view import HOPS_HELP


def render_export_tab(project: LinkedProject) -> None:
    model_text = "The tables’ layout and the dependencies. Unsettled directions are marked."
    log_text = "Every verdict, with who gave it, when and why."
    files: dict[str, tuple[str, str, Callable[[], bytes | str]]] = {
        ".json": ("Model", model_text, partial(results.export_model_json, project)),
        ".csv": ("Decision log", log_text, partial(results.export_decisions_csv, project)),
    }
    if session.is_owner():
        export_whole_project = partial(catalog.export_project, project.path)
        files[catalog.SUFFIX] = ("Whole project", "With your data. Upload it on the Start page.", export_whole_project)
    columns, stem = st.columns(len(files), border=True), sanitize_file_stem(project.name)
    for column, (suffix, (title, description, build_content)) in zip(columns, files.items(), strict=True):
        with column:
            st.markdown(f"**{title}**  \n{description}")
            render_download_button(f"Download {suffix}", build_content, stem + suffix, f"download{suffix}")
    if session.is_owner():
        if project.has_data:
            _render_flatten_form(project)
        st.subheader("Invite a reviewer", anchor=False)
        sharing.render_sharing_controls(project.path)


def _render_flatten_form(project: LinkedProject) -> None:
    model = results.get_relational_model(project)
    schema = model.schema
    st.subheader("Make one table, to ask what if", anchor=False)
    with st.container(horizontal=True):
        table_name = st.selectbox("A row for each row of", schema.attributes, key="flat_table")
        label = "Also take everything within this many hops"
        hops = st.number_input(label, 0, MAX_HOP_COUNT, 2, key="flat_hops", help=HOPS_HELP)
    variables = list_relevant_variables(model, table_name, hops)
    selected_variables = st.multiselect(
        "Columns",
        variables,
        variables,
        lambda variable: capitalize_first_letter(describe_relational_variable(schema, variable)),
        key=f"flat_columns:{table_name}:{hash(tuple(variables))}",
    )
    row_count = results.get_linked_tables(project.source).skeleton.count_items(table_name)
    st.caption(
        f"A new project with {pluralize(row_count, 'row')}; this one stays as it is. Where a row is linked to many, "
        "it gets their average. Rows that share links are not independent, and causes further off are not in the "
        "table, so read its answers with care."
    )
    if st.button("Flatten into a new project", key="flatten", type="primary"):
        with st.spinner("Flattening the tables"):
            path = edits.create_flattened_project(project, table_name, selected_variables)
        session.open_project(path)

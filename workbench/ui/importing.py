"""Uploads on the Learn page: a graph or background knowledge from another tool, matched to the columns."""

from collections.abc import Collection

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.exchange.graphs import parse_graph, parse_knowledge
from workbench.exchange.matching import ColumnMatch, match_columns
from workbench.messages import pluralize
from workbench.project.facade import Project
from workbench.project.state import ProjectState
from workbench.ui import session
from workbench.ui.text import escape_markdown

_MAX_SELECTOR_COUNT = 24


def render_graph_import(project: ProjectState, column_names: list[str]) -> None:
    label = "An edge list, adjacency matrix, JSON, GraphML, DOT, DAGitty or Tetrad file"
    if not (file := st.file_uploader(label, key="graph_file")):
        return
    try:
        imported = parse_graph(file.getvalue(), file.name)
        matched = _match_imported_names(project, imported.pattern.nodes, column_names, file.file_id).graph(imported)
    except WorkbenchError as error:
        st.error(escape_markdown(error), icon=":material/error:")
        return
    edge_count, column_count = len(matched.dag), len(matched.pattern.nodes)
    st.markdown(f"It has {pluralize(edge_count, 'edge')} among {pluralize(column_count, 'column')}.")
    session.render_notices(matched.notices)
    if st.button("Review this graph", key="import_graph", type="primary"):
        Project(project.path).import_graph(matched, file.name)
        session.open_project(project.path, "review")


def render_knowledge_import(project: ProjectState, column_names: list[str]) -> None:
    if not (file := st.file_uploader("Or read it from a Tetrad knowledge file", key="knowledge_file")):
        return
    try:
        imported = parse_knowledge(file.getvalue(), column_names)
        match = _match_imported_names(project, sorted(imported.names), column_names, file.file_id)
        knowledge = match.knowledge(imported)
    except WorkbenchError as error:
        st.error(escape_markdown(error), icon=":material/error:")
        return
    replacement_text = " Its tiers replace the ones above." if knowledge.tiers and project.knowledge.tiers else ""
    st.markdown(
        f"It has {pluralize(len(knowledge.tiers), 'tier')}, {len(knowledge.required):,} required and "
        f"{pluralize(len(knowledge.forbidden), 'forbidden edge')}.{replacement_text}"
    )
    session.render_notices(match.notices)

    def merge_knowledge() -> None:
        Project(project.path).set_knowledge(project.knowledge.merge_with(knowledge))

    session.render_action_button("Add this to what I know", merge_knowledge, key="import_knowledge")


def _match_imported_names(
    project: ProjectState, imported_names: Collection[str], column_names: list[str], key: str
) -> ColumnMatch:
    """Match `imported_names` to `column_names`, rendering a selector of unused columns for each unmatched name."""
    match = match_columns(imported_names, column_names)
    unused, get_label, selected = match.unmatched_columns, project.labels.__getitem__, {}
    with st.container(horizontal=True):
        for name in match.unmatched_names[:_MAX_SELECTOR_COUNT] if unused else ():
            label, widget_key = f"{escape_markdown(name)} is the column", f"match:{key}:{name}"
            column = st.selectbox(label, unused, None, get_label, widget_key, placeholder="Not in the table", width=220)
            if column:
                selected[name] = column
    return match_columns(imported_names, column_names, selected)

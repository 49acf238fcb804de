"""The Tables tab: network options, column roles, and replacing a table."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from workbench.data.spreadsheets import to_safe_csv
from workbench.lifting.validation import RowProblem
from workbench.project.probes import edits
from workbench.project.probes.state import ROLES_BY_TABLE, ProbesProject
from workbench.ui import session
from workbench.ui.confirmation import confirm_table_removal
from workbench.ui.download_buttons import render_download_button
from workbench.ui.text import escape_markdown
from workbench.ui.uploading import render_table_uploader

TABLE_DESCRIPTIONS = {
    "links": ("Links", "The network before any suggestion: a row for each link, with its two ends."),
    "probes": ("Probes", "A row for each suggestion: its two ends, and yes or no for whether the link formed."),
    "nodes": ("Nodes (optional)", "A row for each node: its name, and anything known about it beforehand."),
}
_NETWORK_KIND_LABELS = {
    "auto": "Work it out from the data",
    "undirected": "Both ways, like friendships",
    "directed": "One way, like following",
    "bipartite": "Between two sides, like users and items",
}
_ORDERED_LABELS = {
    "auto": "Work it out from the data",
    True: "Yes, it is a different suggestion",
    False: "No, it is the same",
}
_ROLE_LABELS = {"source": "From", "target": "To", "type": "Type of link", "outcome": "Link formed", "node": "Name"}


def render_table_settings(project: ProbesProject) -> None:
    path, setup = project.path, project.setup
    with st.container(horizontal=True):
        for label, key, value, options in (
            ("How do the links run?", "network", setup.network_kind, _NETWORK_KIND_LABELS),
            ("Does suggesting A to B differ from suggesting B to A?", "ordered", setup.is_ordered, _ORDERED_LABELS),
        ):
            save = partial(_save_network_option, path, key)
            binding = session.bind_value(f"probes:{key}", "auto" if value is None else value, save)
            st.selectbox(
                label, list(options), 0, options.__getitem__, disabled=not session.is_owner(), width=400, **binding
            )
    columns = st.columns(3, border=True)
    for column, (table, (title, description)) in zip(columns, TABLE_DESCRIPTIONS.items(), strict=True):
        with column:
            st.subheader(title)
            st.caption(escape_markdown(setup.origins[table].file_name) if table in setup.origins else description)
            if table in setup.origins:
                _render_column_roles(project, table)
            if session.is_owner():
                _render_replacement_uploader(project, table)


def render_row_problems(problems: Sequence[RowProblem], key: str) -> None:
    rows = pd.DataFrame([(item.table, item.row, item.text) for item in problems], columns=["Table", "Row", "Problem"])
    st.dataframe(rows, hide_index=True, height=min(35 * len(rows) + 38, 250))
    with st.container(horizontal=True, vertical_alignment="center"):
        render_download_button("Download this list", partial(to_safe_csv, rows), "rows.csv", key)
        st.caption("Rows count from 1, without the column names and empty rows.")


def _save_network_option(path: Path, key: str, value: object) -> None:
    """Save `value` as the option `key`. "auto" is stored as None, so that the option is inferred from the data."""
    edits.set_option(path, key, None if value == "auto" else value)


def _render_column_roles(project: ProbesProject, table: str) -> None:
    path, setup, is_guest = project.path, project.setup, not session.is_owner()
    for role in ROLES_BY_TABLE[table]:
        save_role = partial(edits.set_column_role, path, table, role)
        binding = session.bind_value(f"probes:{table}:{role}", setup.roles[table][role], save_role)
        label, index, placeholder = _ROLE_LABELS[role], None if role == "type" else 0, "All links are of one type"
        st.selectbox(label, setup.columns[table], index, placeholder=placeholder, disabled=is_guest, **binding)
    if table == "nodes":
        attributes = setup.candidate_attributes

        def save_attributes(selected: list[str]) -> None:
            edits.set_option(path, "ignored", [name for name in attributes if name not in selected])

        included = [name for name in attributes if name not in setup.ignored_columns]
        binding = session.bind_value("probes:attributes", included, save_attributes)
        st.multiselect("Attributes that count", attributes, disabled=is_guest, **binding)


def _render_replacement_uploader(project: ProbesProject, table: str) -> None:
    has_table = table in project.setup.origins
    upload_count = st.session_state.get("probes:uploads", 0)  # a new widget key clears the uploader
    with st.expander("Replace this table" if has_table else "Add this table"):
        if upload := render_table_uploader(TABLE_DESCRIPTIONS[table][1], f"probes:replace:{table}:{upload_count}"):
            st.session_state["probes:uploads"] = upload_count + 1
            session.run_callback(edits.replace_probes_table, project.path, table, upload)
            st.rerun()
        if table == "nodes" and has_table and st.button("Remove it", key="probes:remove"):
            confirm_table_removal(table, partial(edits.remove_node_table, project.path))

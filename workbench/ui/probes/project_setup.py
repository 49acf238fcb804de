"""Creating a link probes project from the sample or from uploaded tables."""

from pathlib import Path

import streamlit as st

from workbench.project.probes import edits
from workbench.ui import session
from workbench.ui.probes.tables_view import TABLE_DESCRIPTIONS
from workbench.ui.uploading import TABLE_FORMATS_TEXT, render_table_uploader


def render_probes_setup() -> None:
    st.markdown(
        "You have a network, you suggested some links, and you know which formed. Each such try is a **probe**. "
        "Pairs in similar surroundings answer alike, so your probes also speak for the pairs you did not try."
    )
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            "**Two islands**  \nTwo simulated islands have the same web of friendships. Introductions were tried "
            "on North alone. Whom should we introduce on South?",
            width="stretch",
        )
        if st.button("Open this sample", key="probes:sample", type="primary"):
            session.open_project(edits.create_sample_probes_project())
    st.header("Or use your own network")
    st.caption(f"{TABLE_FORMATS_TEXT} each, with a line of column names.")
    uploads = {}
    columns = st.columns(3, border=True)
    for column, (table, (title, description)) in zip(columns, TABLE_DESCRIPTIONS.items(), strict=True):
        with column:
            st.subheader(title)
            if upload := render_table_uploader(description, f"probes:new:{table}"):
                uploads[table] = upload
    has_unread_nodes = st.session_state.get("probes:new:nodes") is not None and "nodes" not in uploads
    is_ready = {"links", "probes"} <= uploads.keys() and not has_unread_nodes
    if st.button("Create the project", key="probes:create", disabled=not is_ready):
        with session.report_errors():
            session.open_project(edits.create_probes_project(Path(uploads["links"].origin.file_name).stem, uploads))

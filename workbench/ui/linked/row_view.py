"""The One row tab: the ground graph around a selected row."""

import streamlit as st

from workbench.messages import pluralize, quote_name
from workbench.project.linked import results
from workbench.project.linked.state import LinkedProject
from workbench.relational.ground import build_local_ground_graph
from workbench.ui.linked import diagrams
from workbench.ui.text import escape_markdown

_MAX_LISTED_KEY_COUNT = 2_000  # any other key can be typed
_DEPTH_LABELS = {1: "Its direct causes and effects", 2: "And theirs"}


def render_row_tab(project: LinkedProject) -> None:
    if not project.has_data:
        st.info("This needs rows to draw. Add tables on the Tables tab.")
        return
    model, skeleton = results.get_relational_model(project), results.get_linked_tables(project.source).skeleton
    attributes = model.schema.attributes
    with st.container(horizontal=True, vertical_alignment="bottom"):
        table = st.selectbox("Table", [name for name in attributes if attributes[name]], key="row_table")
        keys = skeleton.keys[table][:_MAX_LISTED_KEY_COUNT].tolist()
        help_text = "Choose or type its key. A row without one goes by its number."
        row_key = (st.selectbox("Row", keys, key=f"row:{table}", accept_new_options=True, help=help_text) or "").strip()
        depth = st.radio("Show", _DEPTH_LABELS, format_func=_DEPTH_LABELS.__getitem__, key="row_steps", horizontal=True)
    graph = build_local_ground_graph(model, skeleton, table, row_key, radius=depth, max_node_count=16 * depth)
    omitted_count = graph.graph["left_out"]
    st.markdown(
        escape_markdown(f"What the model says about {quote_name(row_key)}, whose own values are ringed in blue.")
        + (f" To keep it readable, {pluralize(omitted_count, 'more value')} went undrawn." if omitted_count else "")
        + ("" if graph.edges else " No dependency reaches this row.")
    )
    diagrams.render_ground_graph(graph, model.schema, {(row_key, name) for name in attributes[table]})

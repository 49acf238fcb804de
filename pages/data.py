"""Data page: check how the file was parsed, configure the columns, and choose the outcome and treatments."""

from dataclasses import replace

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.messages import pluralize
from workbench.project import results
from workbench.project.facade import Project
from workbench.ui import column_editor, experiments_editor, session, table_replacement, timeline_editor
from workbench.ui.text import escape_markdown

st.title("Data")
project = session.require_project()
with st.spinner("Reading the table"):
    try:
        dataset = results.get_dataset(project.source)
    except WorkbenchError as error:  # new rows or a filter invalidated the time series, which is fixed on this page
        session.render_error(error)
        dataset = results.get_dataset(replace(project.source, timeline=None))
row_count, included_count = len(dataset.frame), sum(name in dataset.frame for name in project.columns)
st.markdown(
    f"Using **{pluralize(row_count, 'row')}** and **{included_count} of {pluralize(len(project.columns), 'column')}** "
    f"from {escape_markdown(project.file_name)}{', as a time series' if dataset.series else ''}. "
    "Check each column below; double-click a cell to change it."
)
if project.credit:
    st.caption(escape_markdown(project.credit))
with st.container():
    if not row_count:
        st.warning("The row filter leaves no rows. Loosen it below.")
    timeline_editor.render_time_series_hint(project, dataset)
    experiments_editor.render_experiments_hint(project, dataset)
    if dataset.notices:
        with st.expander(f"{pluralize(len(dataset.notices), 'thing')} to know about this file", expanded=True):
            session.render_notices(dataset.notices)
    if project.is_replaced and bool(dataset.series) == bool(project.lags):
        table_replacement.render_replacement_summary(project)

columns_tab, rows_tab = st.tabs(["Columns", "First rows"])
with columns_tab:
    column_editor.render_column_editor(project, dataset)
first_rows = dataset.frame.head(100).astype(object)
rows_tab.dataframe(first_rows, hide_index=True, placeholder="", alt="The first 100 rows in use")

st.header("Your question")
question, names, get_label = project.question, list(dataset.frame), project.labels.__getitem__
set_question = Project(project.path).set_question
left, middle, right = st.columns(3)

outcome = question.outcome if question.outcome in names else None
binding = session.bind_value("outcome", outcome, lambda name: set_question(name, question.changeable, question.group))
left.selectbox("The outcome I care about", names, None, get_label, placeholder="Optional", **binding)

treatments = [name for name in question.changeable if name in names]
binding = session.bind_value("changeable", treatments, lambda new: set_question(question.outcome, new, question.group))
middle.multiselect("What I can change", names, format_func=get_label, placeholder="Optional", **binding)

with right:
    help_text = "A school, family or shop. Learning can then compare rows within groups, and tests keep groups whole."
    column_editor.render_cluster_selector(project, disabled=bool(project.lags), placeholder="Optional", help=help_text)

with st.expander("Experiments", expanded=bool(project.source.experiments)):
    experiments_editor.render_experiments_editor(project, dataset)
with st.expander("Time series", key="timeline_box"):
    timeline_editor.render_timeline_editor(project, dataset)
with st.expander("Use only some rows"):
    column_editor.render_filter_editor(project, dataset)
with st.expander("Put a column's states in order"):
    column_editor.render_state_order_editor(project, dataset)
with st.expander("Import labels from a file"):
    column_editor.render_dictionary_import(project)
with st.expander("Numbers, dates, blank words and spellings"):
    column_editor.render_parsing_options(project)
with st.expander("Replace the table with new data"):
    table_replacement.render_table_replacement(project)
session.render_page_link("learn", "Next: learn the graph")

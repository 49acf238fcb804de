"""Grouped data page: test whether an association persists within clusters."""

import numpy as np
import streamlit as st

from workbench.messages import format_names, pluralize
from workbench.project import grouped, results
from workbench.stats.clusters import is_cluster_level, suggest_cluster_columns
from workbench.ui import column_editor, grouped_views, session

st.title("Grouped data")
project = session.require_project()
if project.lags:
    message = "This table is a time series. Name its groups there, as “One series for each”."
    session.stop_with_link(message, "data", "Go to Data")
dataset, cluster_column = results.get_dataset(project.source), project.question.group
st.markdown(
    "Pupils share schools and customers share shops. Comparing rows only within their group removes every cause "
    "that a whole group shares, measured or not."
)
column_editor.render_cluster_selector(project, width=380)
if cluster_column is None:
    if candidate_columns := suggest_cluster_columns(dataset.filtered_frame):
        session.render_info(f"Choose the group column. Likely: {format_names(candidate_columns)}.")
else:
    clusters = grouped.get_cluster_codes(project.source, cluster_column)
    cluster_sizes = np.bincount(clusters[clusters >= 0])
    names = [name for name in dataset.frame if name != cluster_column]
    constant_columns = [name for name in names if is_cluster_level(dataset.frame[name], clusters)]
    session.render_caption(
        f"{pluralize(len(cluster_sizes), 'group')}, {int((cluster_sizes == 1).sum()):,} of them with a single row; "
        f"{pluralize(int((clusters < 0).sum()), 'row')} with a blank key. Such rows have nothing to be compared with."
        + (f" The same throughout each group: {format_names(constant_columns, 10)}." if constant_columns else "")
    )
    if len(cluster_sizes) < 2 or cluster_sizes.max() < 2 or len(names) < 2:
        st.info("Not testable: that needs two other columns, and a key that some rows share and others do not.")
    else:
        grouped_views.render_association_comparison(project, dataset.frame, cluster_column, constant_columns)
    with st.expander("Add a table of groups"):
        grouped_views.render_cluster_table_join(project, cluster_column)
        join_codes = ("unmatched_rows", "unmatched_groups")
        session.render_notices(notice for notice in dataset.notices if notice.code in join_codes)
    session.render_page_link("review", "Test every edge within groups, on the Review page")
with st.expander("See how groups fake a link", key="demonstration", on_change="rerun"):
    if st.session_state.demonstration:
        grouped_views.render_false_positive_demo()

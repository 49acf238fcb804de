"""Graph queries on the Review page: d-separation, adjustment sets, Markov blanket and Markov network."""

import pandas as pd
import streamlit as st

from workbench.data.spreadsheets import to_safe_csv
from workbench.messages import format_names, format_pairs, pluralize, quote_name
from workbench.project import edge_statistics, results
from workbench.project.state import ProjectState
from workbench.review import graph_queries
from workbench.ui import session
from workbench.ui.canvas import graph_views
from workbench.ui.download_buttons import render_download_button


def _select_node(project: ProjectState, label: str, key: str, excluded: tuple[str, ...] = ()) -> str | None:
    names = [name for name in results.get_reviewed_graph(project).pdag.nodes if name not in excluded]
    return st.selectbox(label, names, None, project.labels.__getitem__, key=key)


def render_independence_query(project: ProjectState) -> None:
    """Render a d-separation query, highlighting an open path if there is one."""
    graph = results.get_reviewed_graph(project)
    with st.container(horizontal=True):
        x = _select_node(project, "Does this", "ask_x")
        y = _select_node(project, "tell anything about this", "ask_y", (x or "",))
        candidates = [name for name in graph.pdag.nodes if name not in (x, y)]
        given = st.multiselect("once we know these", candidates, None, project.labels.__getitem__, key="ask_given")
    if x and y:
        if path := graph_queries.find_connecting_path(graph, x, y, given):
            session.render_info(f"Yes: the graph keeps them related along {' – '.join(map(quote_name, path))}.")
        else:
            session.render_info(f"No: by this graph, {format_names([x, y])} are then independent.")
        graph_views.render_highlighted_path(project, path or (), given)


def render_adjustment_query(project: ProjectState) -> None:
    """Render a query for a backdoor adjustment set, highlighting a backdoor path if there is one."""
    with st.container(horizontal=True):
        treatment = _select_node(project, "To measure the effect of", "adjust_x")
        outcome = _select_node(project, "on", "adjust_y", (treatment or "",))
    if not (treatment and outcome):
        return
    adjustment = graph_queries.find_backdoor_adjustment(results.get_reviewed_graph(project), treatment, outcome)
    if edges := adjustment.edges_to_orient:
        message = f"That depends on the unsettled direction of {format_pairs(edges)}. Settle it first."
    elif not adjustment.is_cause:
        message = f"By this graph {quote_name(treatment)} has no effect on {quote_name(outcome)}."
    elif adjustment.adjustment_set is None:
        message = "No set of columns will do: a hidden common cause keeps a back door open."
    elif adjustment.adjustment_set:
        names_text = format_names(sorted(adjustment.adjustment_set), 30)
        message = f"Adjust for {names_text}. Otherwise the path that is lit up passes for an effect."
    else:
        message = "Nothing needs adjusting for: no other path ties the two."
    session.render_info(message)
    adjustment_set = () if edges else adjustment.adjustment_set or ()
    graph_views.render_highlighted_path(project, adjustment.backdoor_path or (), adjustment_set)


def render_relevance_query(project: ProjectState) -> None:
    """Render the Markov blanket of a selected target and the relevance of every other variable."""
    if not (target := _select_node(project, "To predict", "relevant_to")):
        return
    relevance = graph_queries.classify_feature_relevance(results.get_reviewed_graph(project), target)
    if markov_blanket := [name for name in relevance if relevance[name] == "strongly relevant"]:
        prefix = f"Given {format_names(markov_blanket, 30)} (its Markov blanket), no other column tells more"
    else:
        prefix = "No column tells anything"
    session.render_info(f"{prefix} about {quote_name(target)}.")
    graph_views.render_highlighted_path(project, (), markov_blanket)
    order = ["strongly relevant", "weakly relevant", "irrelevant"]
    rows = [(name, project.labels[name], level) for level in order for name in relevance if relevance[name] == level]
    features = pd.DataFrame(rows, columns=["column", "label", "relevance"])
    st.dataframe(features, hide_index=True)
    render_download_button("Download the feature list", lambda: to_safe_csv(features), "features.csv", "features")


def render_markov_network_query(project: ProjectState) -> None:
    """Render the Markov network learned by forward or backward stepwise search."""
    search_labels = ["Forward: start from no edges", "Backward: start from many"]
    is_backward = st.radio("Search", search_labels, key="stepwise", horizontal=True) == search_labels[1]
    with st.spinner("Searching"):
        edges = edge_statistics.get_markov_network(project, is_backward)
    st.info(
        f"{pluralize(len(edges), 'pair')} stay related whatever else is known. This view (a Markov network) comes from "
        "the data alone and names no causes, so it holds even if some causes were not measured."
    )
    graph_views.render_undirected_graph(project, edges)


QUERY_VIEWS = {
    "Are two things independent?": render_independence_query,
    "What must I adjust for?": render_adjustment_query,
    "What predicts a variable?": render_relevance_query,
    "Undirected view": render_markov_network_query,
}

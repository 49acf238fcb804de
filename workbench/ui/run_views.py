"""Views of a discovery run on the Learn page: its graph, bootstrap edge stability and run comparison."""

from collections import Counter
from collections.abc import Iterable, Mapping

import pandas as pd
import streamlit as st

from workbench.discovery.bootstrap import EdgeStability
from workbench.discovery.comparison import AGREE, DIRECTION, ONLY_A, ONLY_B, compare
from workbench.graph.causal_graph import make_pair
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.messages import pluralize
from workbench.project.state import LearningRun, ProjectState
from workbench.ui import charts, learning_forms, session
from workbench.ui.canvas import graph_views
from workbench.ui.text import escape_markdown

_MARK_TEMPLATES = {  # formatted with the pair's labels
    None: "no link",
    "--": "unsettled",
    "->": "{0} → {1}",
    "<-": "{1} → {0}",
    "<->": "hidden cause",
    "o->": "{0} → {1}, or hidden cause",
    "<-o": "{1} → {0}, or hidden cause",
    "o-o": "unsettled, or hidden cause",
}


def _filter_canonical_edges(run: LearningRun, edges: Iterable[DirectedEdge]) -> list[DirectedEdge]:
    """Return `edges` without time-shifted duplicates: a time series edge counts only at its latest step."""
    return list(filter(run.learned_graph.pdag.time_axis.is_canonical, edges))


def render_run(project: ProjectState, run: LearningRun) -> None:
    edge_count = len(_filter_canonical_edges(run, run.learned_graph.weights))
    undirected_count = len(_filter_canonical_edges(run, run.learned_graph.pdag.undirected_edges))
    st.header(f"{'Found' if run.is_learned else 'Imported'} {pluralize(edge_count, 'edge')}")
    st.markdown(
        f"{escape_markdown(learning_forms.format_run_title(run))}. "
        + (f"The direction of {undirected_count} of them is unsettled. " if undirected_count else "")
        + (
            f"For {count}, something unmeasured may cause both ends instead."
            if (count := len(run.learned_graph.pdag.circle_pairs))
            else ""
        )
    )
    if run.is_learned and project.knowledge == Knowledge() and not project.log:
        st.caption(
            "If nothing here can cause some variable, such as age or sex, say so under “What you already know” and "
            "learn again. The data alone often turn such arrows round."
        )
    graph_views.render_run_graph(project, run)
    session.render_notices(run.notices)
    if run.stability:
        _render_edge_stability(project, run, run.stability)


def _render_edge_stability(project: ProjectState, run: LearningRun, stability: EdgeStability) -> None:
    """Render the bootstrap frequency of each edge of `run`, and the frequent edges that it lacks."""
    graph, pdag, get_label = run.learned_graph, run.learned_graph.pdag, project.labels.__getitem__
    percent_column = st.column_config.ProgressColumn(format="percent", min_value=0, max_value=1, color=charts.BLUE)
    edges = sorted(_filter_canonical_edges(run, graph.weights), key=lambda edge: -graph.weights[edge])
    stable_edges = _filter_canonical_edges(run, stability.list_stable_edges())
    missing_edges = [
        (a, b) for a, b in stable_edges if b not in pdag.neighbors[a] and make_pair(a, b) not in pdag.bidirected_edges
    ]
    with st.expander(f"How often each edge came back in {pluralize(stability.replicate_count, 'resample')}"):
        st.caption("Weight is how closely two variables go together, from 0 to 1. It is not a probability.")
        rows = [
            {
                "Edge": f"{get_label(a)} {'→' if (a, b) in pdag.directed_edges else '–'} {get_label(b)}",
                "Weight": round(graph.weights[a, b], 2),
                **({"Coefficient": round(run.coefficients[a, b], 2)} if run.coefficients else {}),
                "Found": None if is_forced else stability.get_stability(a, b),
                "This way round": None if is_forced else stability.get_direction_share(a, b),
            }
            for a, b in edges
            for is_forced in [not graph.constrained_pairs.isdisjoint([(a, b), (b, a)])]
        ]
        column_config = {"Found": percent_column, "This way round": percent_column}
        st.dataframe(pd.DataFrame(rows), hide_index=True, column_config=column_config, placeholder="fixed by reviewer")
    if missing_edges:
        with st.expander(f"{pluralize(len(missing_edges), 'edge')} that most resamples have and this graph lacks"):
            st.caption("If one makes sense, add it on the Review page.")
            rows = [
                {"Edge": f"{get_label(a)} – {get_label(b)}", "Found": stability.get_stability(a, b)}
                for a, b in missing_edges
            ]
            st.dataframe(pd.DataFrame(rows), hide_index=True, column_config={"Found": percent_column})


def render_run_comparison(project: ProjectState, runs: Mapping[int, LearningRun]) -> None:
    st.header("Compare runs")
    if len(runs) < 2:
        st.caption(
            "Learn again with another method, other options or more knowledge to see where the two graphs agree."
        )
        return
    titles = {
        run_id: learning_forms.format_run_title(run)
        + ("" if project.is_run_current(run) else " (earlier data or knowledge)")
        for run_id, run in runs.items()
    }
    left, right = st.columns(2)
    first = runs[left.selectbox("Compare", runs, len(runs) - 2, titles.__getitem__, key=f"Compare:{max(runs)}")]
    second = runs[right.selectbox("With", runs, len(runs) - 1, titles.__getitem__, key=f"With:{max(runs)}")]
    comparison = compare(first.learned_graph.pdag, second.learned_graph.pdag)
    entries = [item for item in comparison.pairs if _filter_canonical_edges(second, [item.pair])]
    counts = Counter(item.status for item in entries)
    st.markdown(
        f"They agree on **{pluralize(counts[AGREE], 'edge')}**. With another direction: **{counts[DIRECTION]}**. "
        f"Only in run {first.id}: **{counts[ONLY_A]}**. Only in run {second.id}: **{counts[ONLY_B]}**."
    )
    if first.input_fingerprint != second.input_fingerprint and first.is_learned and second.is_learned:
        st.caption("The data or what you know changed between these runs.")
    rows = []
    for item in sorted(entries, key=lambda item: item.status):
        if item.status != AGREE:
            labels = [project.labels[name] for name in item.pair]
            rows.append(
                [" – ".join(labels), *(_MARK_TEMPLATES[mark].format(*labels) for mark in (item.in_a, item.in_b))]
            )
    graph_column, table_column = st.columns(2) if rows else (st.container(), None)
    with graph_column:
        graph_views.render_comparison_graph(project, first, second, comparison)
    if table_column:
        table = pd.DataFrame(rows, columns=["Differing edge", f"Run {first.id}", f"Run {second.id}"])
        table_column.dataframe(table, hide_index=True, alt="The edges on which the two runs differ")

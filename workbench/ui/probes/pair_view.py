"""The One pair tab: the prediction for a pair of nodes, next to the probes that contribute to it."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from workbench.data.spreadsheets import to_safe_csv
from workbench.data.variables import get_natural_sort_key
from workbench.errors import WorkbenchError
from workbench.lifting.explanation import OrbitMembers, PairExplanation, explain_pair
from workbench.lifting.neighbourhood import lay_out_neighbourhood
from workbench.lifting.prediction import EXACT_EVIDENCE, OVERALL_RATE_EVIDENCE, SIMILAR_EVIDENCE
from workbench.lifting.study import ProbeStudy
from workbench.lifting.suggestions import PairSuggestions
from workbench.messages import format_percent, pluralize
from workbench.project.probes.state import ProbesProject
from workbench.ui import charts, session
from workbench.ui.download_buttons import render_download_button
from workbench.ui.probes.neighbourhood_chart import render_neighbourhood
from workbench.ui.text import escape_markdown

_MAX_LISTED_NODE_COUNT = 5000  # a longer list slows the browser
_MAX_LISTED_PROBE_COUNT = 30
_EVIDENCE_BADGES = {
    EXACT_EVIDENCE: ("green", "A probed pair sits in exactly the same surroundings."),
    SIMILAR_EVIDENCE: (
        "blue",
        "The answer comes from probed pairs that are alike, not identical, so it is an approximation.",
    ),
    OVERALL_RATE_EVIDENCE: ("gray", "No probed pair is like this one, so this is only the rate over all probes."),
}


def select_network_node(study: ProbeStudy, label: str, side: int | None, key: str, default: str | None) -> str | None:
    """Render a node selector, or a text input for a large network. `side` selects a side of a bipartite one."""
    network = study.network
    names = network.names[network.sides == side] if side is not None and network.sides.any() else network.names
    widget_options: dict[str, Any] = {"key": key, "persist_state": "session", "width": 260}
    if len(names) > _MAX_LISTED_NODE_COUNT:
        return st.text_input(label, default or "", placeholder="Type a name", **widget_options) or None
    choices = sorted(set(names), key=get_natural_sort_key)
    index = choices.index(default) if default else None
    return st.selectbox(label, choices, index, placeholder="Any node", **widget_options)


def render_pair_tab(project: ProbesProject, study: ProbeStudy, suggestions: PairSuggestions) -> None:
    first_probe_pair = study.network.names[[study.probes.sources[0], study.probes.targets[0]]]
    default_pair = suggestions.pairs.iloc[0, :2].tolist() if len(suggestions.pairs) else first_probe_pair
    if study.network.sides[study.probes.sources[0]] and not len(suggestions.pairs):
        default_pair = first_probe_pair[::-1]
    with st.container(horizontal=True):
        source, target = (
            select_network_node(study, label, side, f"probes:end{side}:{project.path.stem}", default_pair[side])
            for side, label in enumerate(("If we suggest a link from", "to"))
        )
    try:
        with st.spinner("Looking for symmetric probes"):
            explanation = _get_cached_explanation(project, study, source, target)
    except WorkbenchError as error:
        session.render_info(error)
        return
    _render_link_prediction(study, explanation)
    _render_neighbourhood_comparison(study, explanation)
    with st.expander("Every probe, and its weight in this answer"):
        rows = explanation.borrowed.assign(outcome=np.where(explanation.borrowed["outcome"], "yes", "no"))
        table = rows.rename(columns={"outcome": "link formed", "shares": "what it has in common"})
        column_config = {"Weight": st.column_config.NumberColumn(format="percent")}
        st.dataframe(table.rename(columns=str.capitalize), hide_index=True, column_config=column_config)
        st.caption("The answer is the weighted share of yeses. What the weights lack of 100% counts as half a yes.")
        render_download_button("Download as CSV", partial(to_safe_csv, rows), "borrowed.csv", "probes:borrowed")


def _get_cached_explanation(
    project: ProbesProject, study: ProbeStudy, source: str | None, target: str | None
) -> PairExplanation:
    cache_key, cache_entry = (project.path, project.setup, source, target), st.session_state.get("probes:explained")
    if cache_entry is None or cache_entry[0] != cache_key:
        cache_entry = st.session_state["probes:explained"] = (cache_key, explain_pair(study, source, target))
    return cache_entry[1]


def _render_link_prediction(study: ProbeStudy, explanation: PairExplanation) -> None:
    prediction = explanation.prediction
    colour, description = _EVIDENCE_BADGES[prediction.evidence]
    st.subheader(f"The link forms with a chance of {_format_probability(prediction.probability)}")
    st.markdown(
        f"90% interval for pairs like this one: **{format_percent_interval(prediction.low, prediction.high)}**. "
        f"It rests on about {pluralize(int(prediction.effective_probes), 'probe')}.  \n"
        f":{colour}-badge[{prediction.evidence.capitalize()}] {description} "
        f"{_describe_orbit_members(explanation.orbit_members)}"
    )
    if prediction.already_linked:
        st.info("These two are already linked.")


def format_percent_interval(low: float, high: float) -> str:
    """Format the interval from `low` to `high` as whole percentages, rounded outwards."""
    return f"{math.floor(100 * low)}% to {math.ceil(100 * high)}%"


def _format_probability(probability: float) -> str:
    return f"{probability:.0%}" if 0.01 < probability < 0.99 else format_percent(probability)


def _describe_orbit_members(orbit_members: OrbitMembers) -> str:
    text = ""
    if orbit_members.probe_count:
        text = (
            f"Of {pluralize(orbit_members.probe_count, 'such probe')}, {orbit_members.success_count:,} formed a link, "
            f"which alone would mean {format_percent_interval(*orbit_members.interval)}. "
        )
    if orbit_members.undetermined_count:
        undetermined_text = pluralize(orbit_members.undetermined_count, "probe")
        text += f"Exact symmetry is **undetermined** for {undetermined_text}: the search ran out of time."
    return text


def _render_neighbourhood_comparison(study: ProbeStudy, explanation: PairExplanation) -> None:
    network, mode, probes = study.network, study.selection.direction_mode, explanation.borrowed
    probes = probes[probes["shares"] != "overall rate"].head(_MAX_LISTED_PROBE_COUNT)

    def render_pair(endpoints: tuple[int, int], colour: str) -> None:
        subgraph = lay_out_neighbourhood(network, endpoints, mode.directed, mode.ordered)
        render_neighbourhood(subgraph, mode.directed and network.kind != "bipartite", colour)

    pair_column, probe_column = st.columns(2, border=True)
    with pair_column:
        with st.container(height=40, border=False, vertical_alignment="center"):
            source, target = (escape_markdown(network.names[node]) for node in explanation.endpoints)
            st.markdown(f"**This pair:** {source} and {target}")
        render_pair(explanation.endpoints, charts.ORANGE)
    with probe_column:
        if probes.empty:
            st.markdown("No probe is like this pair. Probing a few such pairs would tell you more.")
            return
        index = st.selectbox(
            "A probe that it borrowed from",
            probes.index.tolist(),
            format_func=lambda index: _format_probe(probes.loc[index]),
            key=f"probes:probe:{explanation.endpoints}",
            label_visibility="collapsed",
        )
        render_pair((int(study.probes.sources[index]), int(study.probes.targets[index])), charts.GREEN)
    probe = probes.loc[index]
    st.caption(
        f"The probe on the right (row {probe.row:,}) has {format_percent(probe.weight)} of the weight. In common with "
        f"this pair: {probe.shares}. Dashed is the suggested link; bold, the shortest paths between the two."
    )


def _format_probe(probe: pd.Series) -> str:
    result = "link formed" if probe.outcome else "no link"
    return f"Probed: {probe.source} and {probe.target} · {result} · row {probe.row}"

"""A pair's neighbourhood as an Altair chart."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from workbench.lifting.neighbourhood import PairNeighbourhood
from workbench.lifting.paths import FAR_DISTANCE
from workbench.messages import pluralize
from workbench.ui import charts
from workbench.ui.text import escape_markdown

_WIDTH, _HEIGHT = 500, 250
_HALF_WIDTH, _HALF_HEIGHT = 2.2, 1.15
_MAX_LABEL_LENGTH = 16


def render_neighbourhood(subgraph: PairNeighbourhood, is_directed: bool, colour: str) -> None:
    """Render `subgraph` with large endpoints, bold shortest paths and the suggested link dashed."""
    nodes, links, text_colour = subgraph.nodes, subgraph.links, charts.get_text_colour()
    nodes = nodes.assign(
        label=[
            name if len(name) <= _MAX_LABEL_LENGTH else f"{name[: _MAX_LABEL_LENGTH - 1]}…" for name in nodes["name"]
        ],
        size=nodes["role"].map({"end": 420, "between": 170, "behind": 90}),
        colour=nodes["role"].map({"end": colour, "between": charts.BLUE, "behind": charts.GREY}),
    )
    first, second = (nodes.loc[links[endpoint], ["x", "y"]].to_numpy() for endpoint in ("first", "second"))
    segments = pd.DataFrame(np.c_[first, second], columns=["x", "y", "x2", "y2"])
    suggested_link = pd.DataFrame({"x": [-1], "y": [0], "x2": [1], "y2": [0]})
    on_path = links["on_path"].to_numpy()
    x = alt.X("x:Q", axis=None).scale(domain=[-_HALF_WIDTH, _HALF_WIDTH], nice=False)
    y = alt.Y("y:Q", axis=None).scale(domain=[-_HALF_HEIGHT, _HALF_HEIGHT], nice=False)

    def build_edge_layer(rows: pd.DataFrame, **mark_options: Any) -> alt.Chart:
        return alt.Chart(rows, mark=alt.MarkDef("rule", **mark_options)).encode(x, y, x2="x2:Q", y2="y2:Q")

    def build_label_layer(mask: pd.Series, **mark_options: Any) -> alt.Chart:
        return alt.Chart(nodes[mask]).mark_text(color=text_colour, **mark_options).encode(x, y, text="label:N")

    is_endpoint = nodes["role"] == "end"
    points = alt.Chart(nodes).encode(x, y, alt.Size("size:Q", scale=None), alt.Color("colour:N", scale=None))
    tooltip = [alt.Tooltip("name:N", title="Node"), alt.Tooltip("links:Q", title="Neighbours")]
    tooltip += [alt.Tooltip("about:N", title="Attributes")] * bool(nodes["about"].any())
    layers = [
        build_edge_layer(segments[~on_path], color=charts.GREY, opacity=0.55),
        build_edge_layer(segments[on_path], color=charts.BLUE, strokeWidth=2.5),
        build_edge_layer(suggested_link, color=colour, strokeDash=[6, 5], strokeWidth=2),
        points.mark_circle(opacity=1).encode(tooltip=tooltip),
        build_label_layer(is_endpoint, dy=21, fontSize=13, fontWeight="bold"),
        build_label_layer(~is_endpoint & (nodes["y"] >= 0), dy=-13, fontSize=11),
        build_label_layer(~is_endpoint & (nodes["y"] < 0), dy=14, fontSize=11),
    ]
    if is_directed:
        forward, backward = links["forward"].to_numpy(), links["backward"].to_numpy()
        heads = _compute_arrowheads(np.r_[first[forward], second[backward]], np.r_[second[forward], first[backward]])
        triangles = alt.Chart(heads).mark_point(shape="triangle", filled=True, size=70, opacity=1, color=text_colour)
        layers.append(triangles.encode(x, y, angle=alt.Angle("angle:Q", scale=None)))
    description = _describe_neighbourhood(subgraph)
    st.altair_chart(alt.layer(*layers), width=_WIDTH, height=_HEIGHT, alt=f"The surroundings of a pair. {description}")
    attributes = "".join(f" {node.name} ({node.about})." for node in nodes[is_endpoint].itertuples() if node.about)
    st.caption(escape_markdown(description + attributes))


def _compute_arrowheads(starts: np.ndarray, stops: np.ndarray) -> pd.DataFrame:
    """Return the position and screen angle of an arrowhead on each segment from `starts` to `stops`."""
    dx, dy = ((stops - starts) * [_WIDTH / _HALF_WIDTH, _HEIGHT / _HALF_HEIGHT]).T
    x, y = (starts + 0.65 * (stops - starts)).T
    return pd.DataFrame({"x": x, "y": y, "angle": np.degrees(np.arctan2(dx, dy))})


def _describe_neighbourhood(subgraph: PairNeighbourhood) -> str:
    distance, count = subgraph.distance, subgraph.omitted_count
    distance_text = f"More than {FAR_DISTANCE - 1} steps" if distance == FAR_DISTANCE else pluralize(distance, "step")
    return f"{distance_text} apart." + (f" Not drawn: {pluralize(count, 'more neighbour')}." if count else "")

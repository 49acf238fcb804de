"""A format-independent drawing of a graph: node boxes, edge curves and a legend, styled like the canvas."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd

from workbench.data.readers.documents import INVALID_XML_PATTERN, check_variable_count
from workbench.errors import InvalidGraphError
from workbench.exchange.edge_list import build_graph_edge_table
from workbench.exchange.graph_builder import parse_finite_float
from workbench.graph.causal_graph import from_networkx, make_pair
from workbench.graph.layout import compute_layered_layout
from workbench.graph.time_layout import compute_time_layout
from workbench.review.statuses import EDGE_STYLES, STATUS_RULES, EdgeStyle, get_circle_style

TEXT_COLOR, NODE_FILL_COLOR = "#26282E", "#F8F8F6"
FONT_FAMILY = "Helvetica, Arial, Liberation Sans, Noto Sans, DejaVu Sans, sans-serif"
FONT_SIZE, LINE_HEIGHT = 14, 17
_STYLE_BY_STATUS: dict[str, str] = {status: rule.style for status, rule in STATUS_RULES.items() if rule.is_direct}
_MAX_TEXT_WIDTH, _MAX_LINE_COUNT = 122, 5
_CANDIDATE_CURVATURES = (0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 0.45, -0.45)


@dataclass(frozen=True, eq=False)
class NodeBox:
    label: str
    lines: list[str]
    center: np.ndarray
    half_size: np.ndarray  # half the width and half the height
    is_outcome: bool


@dataclass(frozen=True, eq=False)
class EdgeCurve:
    source: str
    target: str
    style: str
    width: float
    curvature: float
    tooltip: str

    @property
    def arrowheads(self) -> tuple[bool, bool]:
        """Whether there is an arrowhead at the source, and at the target."""
        return self.style == "hidden", self.style not in ("unsettled", "unsettled_or_hidden")


@dataclass(frozen=True)
class Scene:
    boxes: dict[str, NodeBox]
    curves: list[EdgeCurve]
    legend: list[EdgeStyle]
    caption: str


def build_scene(
    graph: nx.DiGraph,
    edges: pd.DataFrame | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    positions: Mapping[str, tuple[float, float]] | None = None,
    outcome: str | None = None,
) -> Scene:
    """Lay out `graph`. Weights and review status come from `edges` or from the graph's edge attributes.

    `positions` are in canvas pixels, and are used only if they cover every node.
    """
    pdag, dag = from_networkx(graph)
    check_variable_count(len(pdag.nodes))
    if not pdag.nodes:
        raise InvalidGraphError(
            "The graph has no variables, so there is nothing to draw. Add some.", code="no_variables"
        )
    if not (positions and positions.keys() >= set(pdag.nodes)):
        positions = (compute_time_layout if pdag.lags else compute_layered_layout)(pdag.nodes, dag)
    texts = [sanitize_label((labels or {}).get(name) or name) for name in pdag.nodes]
    lines = [_wrap_label(text) for text in texts]
    text_sizes = np.array([(max(map(estimate_text_width, label)), len(label) * LINE_HEIGHT) for label in lines])
    half_sizes = text_sizes / 2 + (9, 6)
    centers = _stretch_vertically(np.array([positions[name] for name in pdag.nodes], float), half_sizes)
    boxes = {
        name: NodeBox(texts[index], lines[index], centers[index], half_sizes[index], name == outcome)
        for index, name in enumerate(pdag.nodes)
    }

    def build_curve(a: str, b: str, style: str, weight: float | None, status: str, occupied: float | None) -> EdgeCurve:
        others = [index for index, name in enumerate(boxes) if name not in (a, b)]
        curvature = _select_curvature(boxes[a].center, boxes[b].center, centers[others], half_sizes[others], occupied)
        symbol = {"unsettled": "–", "unsettled_or_hidden": "–", "hidden": "← a hidden cause →"}.get(style, "→")
        weight_text = "" if weight is None else f"weight {weight:.2f}"
        tooltip = ", ".join(filter(None, [f"{boxes[a].label} {symbol} {boxes[b].label}", status, weight_text]))
        return EdgeCurve(a, b, style, 1.4 + 4.6 * min(abs(weight or 0), 1), curvature, tooltip)

    curves, has_weights = [], False
    for row in build_graph_edge_table(graph, edges).to_dict("records"):
        a, b, weight, occupied_curvature = row["source"], row["target"], parse_finite_float(row.get("weight")), None
        if (a, b) in dag:
            status = row["status"] if row.get("status") in _STYLE_BY_STATUS else ""
            style = _STYLE_BY_STATUS.get(status, "agree") if row["direction_known"] else "unsettled"
            if make_pair(a, b) in pdag.circle_pairs:
                style = get_circle_style(row["direction_known"])
            curves.append(build_curve(a, b, style, weight, status, None))
            occupied_curvature, has_weights = curves[-1].curvature, has_weights or weight is not None
        # In a time series, most of the oldest lagged variables are confounded by earlier steps. Omit those edges.
        if make_pair(a, b) in pdag.bidirected_edges and pdag.time_axis.is_canonical((a, b)):
            curves.append(build_curve(a, b, "hidden", None, "", occupied_curvature))
    legend = [style for key, style in EDGE_STYLES.items() if any(curve.style == key for curve in curves)]
    caption = "Thicker is stronger. Weight is closeness of relation, not a probability." if has_weights else ""
    return Scene(boxes, curves, legend, caption)


def sanitize_label(text: str) -> str:
    return " ".join(re.sub(INVALID_XML_PATTERN, " ", text).split())


def estimate_text_width(text: str) -> float:
    """Return a conservative estimate of the width of `text` in pixels, since the viewer's font is unknown."""

    def estimate_em_width(char: str) -> float:
        if unicodedata.category(char) in ("Mn", "Me", "Cf"):
            return 0
        if unicodedata.east_asian_width(char) in "WF" or char in "MWmw@%ЖШЩЮМжшщюф":
            return 1
        return 0.3 if char in " iljtfI.,:;'|!()[]-" else 0.73 if char.isupper() else 0.59

    return FONT_SIZE * sum(map(estimate_em_width, text))


def _wrap_label(text: str) -> list[str]:
    lines = [""]
    for word in re.split(r"(?<=[ _/-])", text):
        for piece in [word] if estimate_text_width(word.strip()) <= _MAX_TEXT_WIDTH else word:
            if estimate_text_width((lines[-1] + piece).strip()) > _MAX_TEXT_WIDTH:
                lines.append("")
            lines[-1] += piece
    lines = [line.strip() for line in lines]
    if len(lines) > _MAX_LINE_COUNT:  # long names often differ only at the end
        lines[_MAX_LINE_COUNT - 2 : -1] = [f"{lines[_MAX_LINE_COUNT - 2][:-1]}…"]
    return lines


def _stretch_vertically(centers: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
    """Scale the y coordinates of `centers` until there is room for an edge between stacked boxes."""
    distances, min_distances = np.abs(centers[:, None] - centers), half_sizes[:, None] + half_sizes
    is_stacked = (distances[..., 0] < min_distances[..., 0]) & (distances[..., 1] > 40)
    return centers * [1, ((min_distances[is_stacked, 1] + 24) / distances[is_stacked, 1]).max(initial=1)]


def compute_curve_points(start: np.ndarray, stop: np.ndarray, curvature: float, parameters: np.ndarray) -> np.ndarray:
    """Return points on the quadratic Bézier curve that vis-network draws for `curvature`, so all formats agree."""
    dx, dy = stop - start
    angle = math.atan2(-dy, dx) + (curvature + 1) / 2 * math.pi
    control_point = start + (abs(curvature) + 1) / 2 * math.hypot(dx, dy) * np.array([math.sin(angle), math.cos(angle)])
    t = parameters[:, None]
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * control_point + t**2 * stop


def _select_curvature(
    start: np.ndarray, stop: np.ndarray, centers: np.ndarray, half_sizes: np.ndarray, occupied_curvature: float | None
) -> float:
    """Return the smallest curvature that crosses the fewest boxes and is distinct from `occupied_curvature`.

    An edge that passes under a node would look like a chain of two edges.
    """
    length = math.dist(start, stop)
    parameters = np.linspace(0, 1, min(2 + int(length / 12), 400))
    is_near = np.linalg.norm(centers - (start + stop) / 2, axis=1) < length / 2 + 90
    centers, half_sizes = centers[is_near], half_sizes[is_near] + 5
    crossing_counts = {}
    for curvature in _CANDIDATE_CURVATURES:
        if occupied_curvature is None or abs(curvature - occupied_curvature) * length > min(45, 0.4 * length):
            points = compute_curve_points(start, stop, curvature, parameters)
            in_x, in_y = (np.abs(points[:, axis, None] - centers[:, axis]) < half_sizes[:, axis] for axis in (0, 1))
            crossing_counts[curvature] = (in_x & in_y).any(axis=0).sum()
            if not crossing_counts[curvature]:
                break
    return min(crossing_counts, key=crossing_counts.__getitem__, default=0.45)

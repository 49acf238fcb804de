"""Mounting the canvas components. They use the vis-network build bundled with pyvis, so they work offline."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import streamlit as st

from workbench.project.state import ProjectState
from workbench.review.statuses import EDGE_STYLES, STATEMENT_RULES, STATUS_RULES

_TABLES = {"STATEMENT_RULES": STATEMENT_RULES, "STATUS_RULES": STATUS_RULES, "EDGE_STYLES": EDGE_STYLES}
_TABLES_SCRIPT = "\n".join(f"const {name} = {json.dumps(table, default=asdict)};" for name, table in _TABLES.items())
_DEPENDENCIES = {"graph_view": ["renderer"], "review_editor": ["renderer", "messages", "neighborhood_layout", "outbox"]}

type Payload = dict[str, Any]


@cache
def _read_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@cache
def _read_vis_library() -> str:
    spec = find_spec("pyvis")  # importing pyvis would load IPython
    assert spec and spec.origin
    code = (Path(spec.origin).parent / "lib" / "vis-9.1.2" / "vis-network.min.js").read_text(encoding="utf-8")
    return f'if (!window.vis) {{\n{code}\n}}\nwindow.dispatchEvent(new Event("vis-ready"));\nexport default () => {{}};'


def load_vis_library() -> None:
    """Load vis-network. Call once per page, outside any fragment, so that it is not resent on every edit."""
    st.html("<style>.st-key-vis-library { position: absolute }</style>")
    st.components.v2.component("workbench_vis", js=_read_vis_library())(key="vis-library", height=0)


def mount_canvas(name: str, data: Mapping[str, Any], **options: Any) -> None:
    """Mount the component `name`, "graph_view" or "review_editor", from the .js and .html files of that name."""
    scripts = [_read_asset(f"{stem}.js") for stem in (*_DEPENDENCIES[name], name)]
    component = st.components.v2.component(
        f"workbench_{name}",
        html=_read_asset(f"{name}.html"),
        css=_read_asset("canvas.css"),
        js="\n".join([_TABLES_SCRIPT, *scripts]),
    )
    component(data=data, **options)


def mount_graph_view(
    key: str, view_id: str, nodes: list[Payload], edges: list[Payload], legend: Mapping[str, str], height: float = 520
) -> None:
    """Mount a read-only graph, `height` pixels tall. A new `view_id` fits the viewport to the nodes again."""
    payload = {"viewId": view_id, "nodes": nodes, "edges": edges, "legend": legend, "height": float(height)}
    mount_canvas("graph_view", payload, key=key)


def build_edge_payload(source_id: int, target_id: int, style: str, is_directed: bool = False, **fields: Any) -> Payload:
    """Return an edge of a read-only graph. `style` is a key of EDGE_STYLES."""
    return {"from": source_id, "to": target_id, "style": style, "isDirected": is_directed, **fields}


def build_node_payload(project: ProjectState, positions: Mapping[str, tuple[float, float]]) -> list[Payload]:
    nodes = []
    for name, (x, y) in positions.items():
        metadata, label = project.column_metadata[name], project.labels[name]
        lines = [metadata.description, metadata.unit and f"Unit: {metadata.unit}", f"Column: {name}" * (label != name)]
        node = {"id": project.column_ids[name], "label": label, "x": x, "y": y}
        nodes.append(
            node | {"tooltip": "\n".join(filter(None, lines)), "isEmphasized": name == project.question.outcome}
        )
    return nodes

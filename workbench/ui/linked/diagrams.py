"""Diagrams of relational models: the schema, the witness of a triple, and the ground graph around a row."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import networkx as nx
import numpy as np

from workbench.graph.knowledge import DirectedEdge
from workbench.graph.layout import compute_layered_layout
from workbench.graph.schema_layout import compute_schema_layout
from workbench.messages import pluralize
from workbench.relational.ground import GroundNode
from workbench.relational.schema import Schema
from workbench.relational.sentences import get_item_noun
from workbench.relational.triples import UnshieldedTriple
from workbench.ui.canvas.component import Payload, build_edge_payload, mount_graph_view

_MAX_ATTRIBUTE_LINES = 5
_DIRECTION_LEGEND = {"confirmed": "Causes", "unsettled": "Direction unsettled"}


def render_schema_diagram(schema: Schema, row_counts: Mapping[str, int]) -> None:
    names = sorted(schema.attributes)
    index_pairs = [(names.index(a), names.index(b)) for a, b in schema.is_to_many if b in schema.relationship_by_name]
    positions = compute_schema_layout(len(names), index_pairs)
    nodes = []
    for index, name in enumerate(names):
        is_relationship = name in schema.relationship_by_name
        lines = [f"· {attribute}" for attribute in schema.attributes[name]]
        tooltip = "\n".join(lines)
        if len(lines) > _MAX_ATTRIBUTE_LINES:
            lines[_MAX_ATTRIBUTE_LINES - 1 :] = [f"and {len(lines) - _MAX_ATTRIBUTE_LINES + 1} more"]
        if row_counts:
            lines.insert(0, pluralize(row_counts[name], "link" if is_relationship else "row"))
        node = _build_node(index, "\n".join([name, *lines]), *positions[index], tooltip=tooltip)
        nodes.append(node | {"isRounded": is_relationship, "isEmphasized": not is_relationship})
    edges = [
        build_edge_payload(a, b, "agree", label="many" if schema.is_to_many[names[a], names[b]] else "one")
        for a, b in index_pairs
    ]
    _render_diagram("schema", nodes, edges, {}, min(520, np.ptp(positions[:, 1]) + 200))


def render_witness_diagram(
    schema: Schema, triple: UnshieldedTriple, directed_edges: Collection[DirectedEdge], key: str
) -> None:
    """Render the witness of `triple`: its items along the bottom, and the three attributes above them."""
    witness, names = triple.witness, triple.signature
    skeleton_graph = nx.Graph(witness.links)
    skeleton_graph.add_nodes_from(witness.triple_items)
    # A relationship item that only joins two entities is drawn as an edge.
    collapsed_items = [
        item
        for item, name in enumerate(witness.classes)
        if name in schema.relationship_by_name and item not in witness.triple_items and skeleton_graph.degree(item) == 2
    ]
    visible_items = [item for item in range(len(witness.classes)) if item not in collapsed_items]
    show_edge_labels = len(visible_items) <= 3  # with more items, the relationship names do not fit
    spacing = 215 if show_edge_labels else 145
    noun_counts: Counter[str] = Counter()
    nodes = []
    for index, item in enumerate(visible_items):
        noun_counts[name := get_item_noun(schema, witness.classes[item])] += 1
        x = spacing * (index - (len(visible_items) - 1) / 2)
        nodes.append(_build_node(item, f"{name} {noun_counts[name]}", x, 170, isRounded=True))
    edges = [build_edge_payload(a, b, "agree") for a, b in witness.links if a in visible_items and b in visible_items]
    for item in collapsed_items:
        a, b = skeleton_graph[item]
        label = witness.classes[item].rpartition(": ")[2] if show_edge_labels else None
        edges.append(build_edge_payload(a, b, "agree", label=label))
    width = max(205, spacing * (len(visible_items) - 1) / 2)
    attribute_ids = [len(witness.classes) + index for index in range(3)]
    for index, (name, item) in enumerate(zip(names, witness.triple_items, strict=True)):
        label = f"{name} of {nodes[visible_items.index(item)]['label']}"
        x, y = width * (index - 1), 0 if index == 1 else 40
        nodes.append(_build_node(attribute_ids[index], label, x, y, isEmphasized=True))
        edges.append(build_edge_payload(attribute_ids[index], item, "belongs"))
    for index in (0, 2):
        a, b = (1, index) if (names[1], names[index]) in directed_edges else (index, 1)
        edges.append(_build_causal_edge(attribute_ids[a], attribute_ids[b], (names[a], names[b]) in directed_edges))
    _render_diagram(key, nodes, edges, _DIRECTION_LEGEND | {"agree": "Linked rows"}, 250)


def render_ground_graph(graph: nx.DiGraph, schema: Schema, selected_nodes: Collection[GroundNode]) -> None:
    node_ids = {node: node_id for node_id, node in enumerate(graph)}
    positions = compute_layered_layout(
        map(str, node_ids.values()), [(str(node_ids[a]), str(node_ids[b])) for a, b in graph.edges]
    )
    nodes = []
    for (key, attribute), node_id in node_ids.items():
        item = f"{get_item_noun(schema, schema.class_by_attribute[attribute])} {key}" if key.isdigit() else key
        node = _build_node(node_id, f"{attribute}\n{item}", *positions[str(node_id)], tooltip=f"{attribute} of {item}")
        nodes.append(node | {"selected": (key, attribute) in selected_nodes})
    edges = [
        _build_causal_edge(node_ids[a], node_ids[b], is_directed)
        for a, b, is_directed in graph.edges(data="direction_known")
    ]
    height = min(560, np.ptp([y for _, y in positions.values()]) + 150)
    _render_diagram("ground", nodes, edges, _DIRECTION_LEGEND, height)


def _build_node(node_id: int, label: str, x: float, y: float, **fields: Any) -> Payload:
    return {"id": node_id, "label": label, "x": float(x), "y": float(y), **fields}


def _build_causal_edge(source: int, target: int, is_directed: bool) -> Payload:
    return build_edge_payload(source, target, "confirmed" if is_directed else "unsettled", is_directed, weight=0.15)


def _render_diagram(
    key: str, nodes: list[Payload], edges: list[Payload], legend: dict[str, str], height: float
) -> None:
    mount_graph_view(key, f"{key}:{hash(str(nodes))}", nodes, edges, legend, height)

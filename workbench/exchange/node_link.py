"""Formats that list nodes and edges with their attributes: JSON and GraphML."""

import io
import json
import re
from typing import Any, NoReturn
from xml.etree.ElementTree import Element

import networkx as nx
import pandas as pd

from workbench.data.readers.documents import INVALID_XML_PATTERN, format_excerpt, parse_json, parse_xml
from workbench.data.settings import ColumnMetadata
from workbench.errors import FileFormatError
from workbench.exchange.edge_list import serialize_graph_json
from workbench.exchange.graph_builder import GraphBuilder
from workbench.exchange.graph_format import UNDIRECTED_LOSS, GraphFormat
from workbench.graph.causal_graph import STRUCTURE_ATTRIBUTES, CausalGraph


def _get_prefix(data: bytes) -> bytes:
    """Return the first characters of `data`, which is in UTF-8 or UTF-16, without leading white space."""
    return data[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def _parse_json_graph(data: bytes, suffix: str) -> GraphBuilder | None:
    """Parse `data` as a Causal Workbench graph, or in the node-link format of networkx and D3."""
    first_character = _get_prefix(data)[:1]
    if first_character == b"<" or suffix == ".csv" or (suffix != ".json" and first_character not in (b"{", b"[")):
        return None
    document, builder = parse_json(data), GraphBuilder()
    document = document if isinstance(document, dict) else {"edges": document}
    if document.get("format") == "causal-workbench-model":
        raise_model_file_error()
    if document.get("format") == "causal-workbench-graph" and document.get("version") != 1:
        raise FileFormatError(
            "This graph was saved by a newer Causal Workbench. Upgrade to open it.", code="unsupported_version"
        )
    nodes, edges = document.get("nodes", []), document.get("edges", document.get("links"))
    if not (isinstance(nodes, list) and isinstance(edges, list)):
        raise FileFormatError(
            "A graph in JSON needs a list of “edges”, each with a source and a target. Add it.", code="missing_edges"
        )
    names, labels = [], {}
    for node in nodes:
        fields = node if isinstance(node, dict) else {"id": node}
        names.append(builder.add_node(fields.get("id", fields.get("name"))))
        if "id" in fields and isinstance(label := fields.get("name", fields.get("label")), str):
            labels[names[-1]] = label.encode(errors="replace").decode()
    for edge in edges:
        if isinstance(edge, list) and len(edge) == 2:
            edge = {"source": edge[0], "target": edge[1]}
        if not isinstance(edge, dict) or not edge.keys() >= {"source", "target"}:
            raise FileFormatError(
                f"The edge {format_excerpt(edge)} needs a source and a target. Add them.", code="invalid_edge"
            )
        for endpoint in ("source", "target"):  # D3 refers to nodes by index
            if type(edge[endpoint]) is int and str(edge[endpoint]) not in names and 0 <= edge[endpoint] < len(names):
                edge[endpoint] = names[edge[endpoint]]
        builder.add_record(edge, document.get("directed") is not False)
    builder.add_graph_attributes(document)
    if isinstance(document.get("graph"), dict):
        builder.add_graph_attributes(document["graph"])
    return builder.apply_labels(labels)


def _parse_graphml(data: bytes, suffix: str) -> GraphBuilder | None:
    if suffix != ".graphml" and not re.match(rb"<(\?xml|!|graphml|bif)", _get_prefix(data), re.IGNORECASE):
        return None
    root, builder, labels = parse_xml(data), GraphBuilder(), {}
    if root.tag == "bif":
        raise_model_file_error()
    if root.tag != "graphml" or len(graphs := root.findall("graph")) != 1:
        raise FileFormatError(
            "This XML file is not GraphML with one graph in it. Choose another.", code="wrong_file_type"
        )
    keys = {key.get("id"): key.get("attr.name", key.get("id", "")) for key in root.iter("key")}
    defaults = {
        keys[key.get("id")]: key.findtext("default")
        for key in root.iter("key")
        if key.get("for") == "edge" and key.get("attr.name") in ("direction_known", "has_hidden_cause")
    }

    def get_data_fields(element: Element) -> dict[str, Any]:
        return {keys.get(child.get("key"), ""): child.text or "" for child in element.findall("data")}

    for node in root.iter("node"):
        if node.find("graph") is None:  # otherwise it is a group of nodes
            node_data = get_data_fields(node)
            yed_label = node.findtext("data/*/nodelabel", "")
            labels[builder.add_node(node.get("id"))] = node_data.get("name") or node_data.get("label") or yed_label
    default_directed = "false" if graphs[0].get("edgedefault") == "undirected" else "true"
    for edge in root.iter("edge"):
        record = {**defaults, **get_data_fields(edge), "source": edge.get("source"), "target": edge.get("target")}
        builder.add_record(record, edge.get("directed", default_directed) in ("true", "1"))
    attributes = get_data_fields(graphs[0]).items()
    builder.add_graph_attributes({key: parse_json(text) for key, text in attributes if key in STRUCTURE_ATTRIBUTES})
    return builder.apply_labels(labels)


def raise_model_file_error() -> NoReturn:
    raise FileFormatError(
        "This file holds a model with its probabilities, not just a graph. Open it as a model.", code="wrong_file_type"
    )


def sanitize_graphml_name(name: str) -> str:
    return re.sub(INVALID_XML_PATTERN, " ", name)


def write_graphml(graph: CausalGraph, edges: pd.DataFrame) -> bytes:
    """Serialize `graph` with the attributes in `edges`.

    A pair with only a bidirected edge is not written as an edge, since other tools would read it as directed.
    """
    output_graph = nx.DiGraph(**{key: json.dumps(value) for key, value in graph.get_attributes().items() if value})
    output_graph.add_nodes_from(graph.nodes)
    for row in edges.to_dict("records"):
        endpoints = row.pop("source"), row.pop("target")
        if row.get("status") != "hidden":
            attributes = {
                key: sanitize_graphml_name(value) if isinstance(value, str) else value
                for key, value in row.items()
                if not pd.isna(value) and value != ""
            }
            output_graph.add_edge(*endpoints, **attributes)
    nx.write_graphml_xml(output_graph, file := io.BytesIO(), named_key_ids=True)
    return file.getvalue()


def _write_json(graph: CausalGraph, edges: pd.DataFrame) -> bytes:
    return serialize_graph_json(edges, dict.fromkeys(graph.nodes, ColumnMetadata()), **graph.get_attributes())


JSON_FORMAT = GraphFormat(
    "json", "JSON", ".json", "The whole graph, with nothing lost, for programs.", _write_json, _parse_json_graph
)
GRAPHML_FORMAT = GraphFormat(
    "graphml",
    "GraphML",
    ".graphml",
    "For Gephi, Cytoscape, yEd and networkx.",
    write_graphml,
    _parse_graphml,
    sanitize_graphml_name,
    {
        **UNDIRECTED_LOSS,
        "bidirected_edges": "Hidden common causes are in the attribute hidden_causes, which other tools ignore: {}.",
    },
)

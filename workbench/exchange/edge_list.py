"""A graph as an edge list: a table for CSV, and JSON that also holds the decision log."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.data.settings import ColumnMetadata
from workbench.exchange.graph_builder import parse_finite_float
from workbench.graph.causal_graph import MARK_COLUMNS, CausalGraph, from_networkx, get_mark_fields, make_pair
from workbench.review.decision_log import LogEntry

if TYPE_CHECKING:  # a runtime import would load the learners
    from workbench.review.ranking import RankedEdge


_COLUMNS = (
    *("source", "target", "weight", "direction_known", "sign"),
    *("stability", "direction_share", "fixed", "status", "settled_by", "has_hidden_cause", "reason"),
)


def build_reviewed_edge_table(ranked_edges: Sequence[RankedEdge], pdag: CausalGraph) -> pd.DataFrame:
    """Return a row for each of `ranked_edges` that is in the reviewed graph `pdag`, strongest first."""
    rows = [
        {
            **vars(ranked),
            **vars(ranked.edge),
            "direction_known": ranked.edge.settled_by is not None,
            "fixed": ranked.is_constrained,
            "status": ranked.edge.status.value,
        }
        for ranked in ranked_edges
        if ranked.edge.is_direct or ranked.edge.has_hidden_cause
    ]
    if not pdag.possibly_confounded_pairs:
        return pd.DataFrame(rows, columns=list(_COLUMNS))
    return pd.DataFrame([row | get_mark_fields(pdag, row) for row in rows], columns=[*_COLUMNS, *MARK_COLUMNS])


def build_graph_edge_table(graph: nx.DiGraph, details: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return the edges and latent confounders of `graph`, strongest first, with attributes and `details`."""
    pdag = from_networkx(graph)[0]
    records = [] if details is None else details.to_dict("records")
    details_by_pair = {make_pair(row["source"], row["target"]): row for row in records}
    rows = {}
    for a, b, attributes in graph.edges(data=True):
        pair = make_pair(str(a), str(b))
        scalars = {key: value for key, value in attributes.items() if pd.api.types.is_scalar(value)}
        structure = {"source": str(a), "target": str(b), "direction_known": pair not in pdag.undirected_edges}
        rows[pair] = scalars | details_by_pair.get(pair, {}) | structure
    for a, b in sorted(pdag.bidirected_edges - rows.keys()):
        structure = {"source": a, "target": b, "direction_known": False, "status": "hidden"}
        rows[a, b] = details_by_pair.get((a, b), {}) | structure
    for pair in rows if pdag.bidirected_edges else ():
        rows[pair]["has_hidden_cause"] = pair in pdag.bidirected_edges
    for row in rows.values():
        if pdag.possibly_confounded_pairs or MARK_COLUMNS[0] in row:
            row |= get_mark_fields(pdag, row)
    keys = dict.fromkeys(["source", "target", "direction_known", *(key for row in rows.values() for key in row)])
    columns = [key for key in _COLUMNS if key in keys] + [key for key in keys if key not in _COLUMNS]
    sorted_rows = sorted(
        rows.values(), key=lambda row: (-(parse_finite_float(row.get("weight")) or 0), row["source"], row["target"])
    )
    table = pd.DataFrame(sorted_rows, columns=columns, dtype=object)
    return table.map(lambda value: value.item() if isinstance(value, np.generic) else value)


def serialize_graph_json(
    edges: pd.DataFrame, nodes: Mapping[str, ColumnMetadata], log: Sequence[LogEntry] = (), **graph_attributes: Any
) -> bytes:
    decisions = [
        {**asdict(entry.verdict), **{key: value for key, value in vars(entry).items() if key != "verdict"}}
        for entry in log
    ]
    document = {
        "format": "causal-workbench-graph",
        "version": 1,
        **graph_attributes,
        "nodes": [{"name": name, **asdict(metadata)} for name, metadata in nodes.items()],
        "edges": edges.astype(object).where(edges.notna(), None).to_dict("records"),
        "decisions": decisions,
    }
    return json.dumps(document, ensure_ascii=False, indent=1).encode()

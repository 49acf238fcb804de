"""Tetrad's text format for graphs, which causal-learn also writes."""

import io
import re
from collections.abc import Iterator

import pandas as pd

from workbench.data.readers.documents import decode_document, format_excerpt, raise_line_error
from workbench.errors import FileFormatError
from workbench.exchange.graph_builder import GraphBuilder
from workbench.exchange.graph_format import LAGS_LOSS, GraphFormat
from workbench.graph.causal_graph import (
    BIDIRECTED,
    DIRECTED,
    NONDIRECTED,
    PARTIALLY_DIRECTED,
    UNDIRECTED,
    CausalGraph,
    Mark,
    make_triple,
)

GRAPH_HEADER_PATTERN = re.compile(r"^[ \t]*Graph Nodes:", re.IGNORECASE | re.MULTILINE)

_MARKS = {"-": Mark.TAIL, "<": Mark.ARROW, ">": Mark.ARROW, "o": Mark.CIRCLE}
_OPERATORS = {DIRECTED: "-->", UNDIRECTED: "---", BIDIRECTED: "<->", PARTIALLY_DIRECTED: "o->", NONDIRECTED: "o-o"}
_AMBIGUOUS_TRIPLES_HEADING = (
    "Ambiguous triples (i.e. list of triples for which there is ambiguous data about whether they are "
    "colliders or not):"
)


def enumerate_nonblank_lines(text: str) -> Iterator[tuple[int, str]]:
    return ((line_number, line.strip()) for line_number, line in enumerate(io.StringIO(text), 1) if line.strip())


def _parse_tetrad(data: bytes, suffix: str) -> GraphBuilder | None:
    if not GRAPH_HEADER_PATTERN.search(text := decode_document(data)):
        return None
    builder, section, has_edges = GraphBuilder(), "", False
    for line_number, line in enumerate_nonblank_lines(text):
        if heading := re.match(r"graph (nodes|edges):|graph [a-z ]+:|[a-z ]+ triples\b", line, re.IGNORECASE):
            section, line = heading[0].lower(), line[heading.end() :].strip() if heading[1] else ""
            has_edges |= section == "graph edges:"
        if line and section == "graph nodes:":
            for match in re.finditer(r"[^;,\s][^;,]*", line):
                name = match[0].strip()
                if name.startswith("(") and name.endswith(")"):
                    builder.latent_nodes.add(name := name[1:-1])
                builder.add_node(name)
        elif line and section == "graph edges:":
            _parse_edge_line(builder, line_number, line)
        elif line.startswith("<") and section == "ambiguous triples":
            if len(names := [name.strip() for name in line[1:-1].split(",", 3)]) != 3:
                raise_line_error(line_number, "expected a triple such as <X1, X2, X3>")
            builder.ambiguous_triples.add(make_triple(*names))
    if not has_edges:
        message = "This Tetrad graph has no “Graph Edges:” line, so it may be cut short. Save it again."
        raise FileFormatError(message, code="truncated_file")
    builder.report_latent_nodes()
    return builder


def _parse_edge_line(builder: GraphBuilder, line_number: int, line: str) -> None:
    line = re.sub(r"^\d+\.\s+", "", line)
    if not (operator := re.search(r"(?<=\s)[<o-]-[>o-](?=\s)", line)):
        raise_line_error(line_number, f"expected an edge such as “1. X --> Y”, but found {format_excerpt(line)}")
    source, remainder = line[: operator.start()].strip(), line[operator.end() :].strip()
    # Edge annotations, such as bootstrap frequencies, may follow the target's name.
    target = max((name for name in builder.nodes if f"{remainder} ".startswith(f"{name} ")), key=len, default=remainder)
    for name in (source, target):
        if name not in builder.nodes:
            raise_line_error(line_number, f"{format_excerpt(name)} is not listed under “Graph Nodes”")
    builder.add_edge((_MARKS[operator[0][0]], _MARKS[operator[0][-1]]), source, target)


def sanitize_tetrad_name(name: str) -> str:
    """Return `name` without delimiters. The format has no quoting, and parentheses mark a latent variable."""
    return re.sub(r"[\s;,\x00-\x1f]+|^\(|^(?=[<o-]-[>o-]$)", "_", name)


def write_tetrad(graph: CausalGraph, edge_table: pd.DataFrame) -> bytes:
    lines = ["Graph Nodes:", ";".join(graph.nodes), "", "Graph Edges:"]
    lines += [f"{index}. {a} {_OPERATORS[marks]} {b}" for index, (a, b, marks) in enumerate(graph.edges, 1)]
    if triples := [f"<{', '.join(names)}>" for names in sorted(graph.ambiguous_triples)]:
        lines += ["", _AMBIGUOUS_TRIPLES_HEADING, *triples]
    return "\n".join([*lines, ""]).encode()


TETRAD_FORMAT = GraphFormat(
    "tetrad",
    "Tetrad",
    ".txt",
    "For Tetrad and causal-learn.",
    write_tetrad,
    _parse_tetrad,
    sanitize_tetrad_name,
    LAGS_LOSS,
)

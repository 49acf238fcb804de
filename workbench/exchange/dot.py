"""Graphviz DOT, and DAGitty syntax, which extends DOT with more edge types."""

import html
import json
import re
from collections.abc import Iterator
from itertools import product

import pandas as pd

from workbench.data.readers.documents import C_COMMENT_PATTERN, Tokenizer, decode_document, parse_json
from workbench.exchange.graph_builder import GraphBuilder
from workbench.exchange.graph_format import AMBIGUITY_LOSS, LAGS_LOSS, GraphFormat
from workbench.graph.causal_graph import (
    BIDIRECTED,
    DIRECTED,
    NONDIRECTED,
    PARTIALLY_DIRECTED,
    UNDIRECTED,
    CausalGraph,
    Mark,
)

_COMMENTS = rf"{C_COMMENT_PATTERN}|#[^\n]*"
_GRAPH_TYPES = "digraph|graph|dag|pdag|mag|pag"
HEADER_PATTERN = re.compile(
    rf"(?:\s+|{_COMMENTS})*+(?:strict\s+)?({_GRAPH_TYPES})\b\s*+(?:\"[^\"]*\"|[\w.]*)\s*{{", re.DOTALL | re.IGNORECASE
)
_WORD = r"(?:-(?=[\d.]))?[\w.\x80-\U0010ffff]+"
_EDGE_OPERATOR = re.compile(r"<->|<-@|@->|@-@|@--|--@|->|<-|--|@-|-@")
_MAX_NESTING_DEPTH = 50
_MARKS = {"none": Mark.TAIL, "odot": Mark.CIRCLE}  # by arrow shape; any other is an arrowhead
_OPERATORS = {DIRECTED: "->", UNDIRECTED: "--", BIDIRECTED: "<->", PARTIALLY_DIRECTED: "@->", NONDIRECTED: "@-@"}

DotAttributes = dict[str, str]


def _parse_dot(data: bytes, suffix: str) -> GraphBuilder | None:
    """Parse `data` as DOT or DAGitty. Return None unless it starts with `HEADER_PATTERN`."""
    if not (header := HEADER_PATTERN.match(text := decode_document(data))):
        return None
    graph_type = header[1].lower()
    parser = _DotParser(Tokenizer(text, _COMMENTS, _WORD), is_dagitty="graph" not in graph_type)
    parser.builder.is_ancestral = graph_type in ("mag", "pag")
    parser.tokens.seek_to(header.end())
    parser.parse_block({}, 0)
    if parser.tokens.lookahead:
        parser.tokens.raise_syntax_error("there is more after the end of the graph")
    builder = parser.builder if parser.is_dagitty else parser.builder.apply_labels(parser.labels)
    builder.report_latent_nodes()
    return builder


class _DotParser:
    """A recursive descent parser that adds nodes and edges to `builder`."""

    def __init__(self, tokens: Tokenizer, is_dagitty: bool) -> None:
        self.tokens, self.is_dagitty = tokens, is_dagitty
        self.builder = GraphBuilder()
        self.labels: dict[str, str] = {}

    def parse_block(self, defaults: DotAttributes, depth: int) -> set[str]:
        """Parse statements up to the closing brace, with the edge attributes `defaults`, and return their nodes."""
        tokens, defaults, nodes = self.tokens, dict(defaults), set()
        if depth > _MAX_NESTING_DEPTH:
            tokens.raise_syntax_error("the braces are nested too deeply")
        while not tokens.accept_token("}"):
            if tokens.accept_token(";", ","):
                continue
            word, start = tokens.lookahead.lower(), tokens.start
            if word in ("graph", "node", "edge") and tokens.consume_token() and tokens.lookahead == "[":
                attributes = self.parse_attributes()
                defaults |= attributes if word == "edge" else {}
                self.apply_graph_attributes(attributes)
                continue
            tokens.seek_to(start)
            if tokens.is_at_name and (key := self.parse_name()) and tokens.accept_token("="):
                self.apply_graph_attributes({key: self.parse_value()})
                continue
            tokens.seek_to(start)
            nodes |= self.parse_edge_chain(defaults, depth)
        return nodes

    def parse_edge_chain(self, defaults: DotAttributes, depth: int) -> set[str]:
        """Parse a node statement or a chain such as `a -> {b c} -> d`, and return its nodes."""
        tokens, segments = self.tokens, []
        nodes = left = self.parse_operand(defaults, depth)
        while match := _EDGE_OPERATOR.match(tokens.text, tokens.start):
            tokens.seek_to(match.end())
            right = self.parse_operand(defaults, depth)
            segments.append((left, match[0], right))
            nodes, left = nodes | right, right
        attributes = self.parse_attributes()
        for sources, operator, targets in segments:
            for source, target in product(sorted(sources), sorted(targets)):
                self.add_edge(source, operator, target, defaults | attributes)
        if not segments:
            if "label" in attributes:
                self.labels |= dict.fromkeys(nodes, attributes["label"])
            if self.is_dagitty and attributes.keys() & {"latent", "unobserved", "u"}:
                self.builder.latent_nodes |= nodes
        return nodes

    def parse_operand(self, defaults: DotAttributes, depth: int) -> set[str]:
        """Parse a node or a subgraph, and return its nodes."""
        tokens = self.tokens
        is_subgraph = not self.is_dagitty and tokens.lookahead.lower() == "subgraph"
        if is_subgraph and tokens.consume_token() and tokens.is_at_name:
            self.parse_name()
        if tokens.accept_token("{"):
            return self.parse_block(defaults, depth + 1)
        name = self.builder.add_node(self.parse_name())
        while tokens.accept_token(":"):  # a port
            self.parse_name()
        return {name}

    def add_edge(self, source: str, operator: str, target: str, attributes: DotAttributes) -> None:
        direction = {"->": "forward", "<-": "back", "<->": "both"}.get(operator, "none")
        direction = attributes.get("dir", direction)
        head = attributes.get("arrowhead", "normal") if direction in ("forward", "both") else "none"
        tail = attributes.get("arrowtail", "normal") if direction in ("back", "both") else "none"
        if "@" in operator:
            shapes = {"@": "odot", "<": "normal", ">": "normal", "-": "none"}
            tail, head = shapes[operator[0]], shapes[operator[-1]]
        if "invis" not in attributes.get("style", ""):  # an invisible edge only affects the layout
            self.builder.add_edge((_MARKS.get(tail, Mark.ARROW), _MARKS.get(head, Mark.ARROW)), source, target)

    def parse_attributes(self) -> DotAttributes:
        tokens, attributes = self.tokens, {}
        while tokens.accept_token("["):
            while not tokens.accept_token("]"):
                key = self.parse_name()
                attributes[key] = self.parse_value() if tokens.accept_token("=") else ""
                tokens.accept_token(",", ";")
        return attributes

    def apply_graph_attributes(self, attributes: DotAttributes) -> None:
        if "possible_colliders" in attributes:
            self.builder.add_graph_attributes({"possible_colliders": parse_json(attributes["possible_colliders"])})

    def parse_value(self) -> str:
        tokens, depth = self.tokens, 0
        if tokens.lookahead != "<":
            return self.parse_name()
        start = tokens.start
        for bracket in re.compile("[<>]").finditer(tokens.text, start):  # an HTML label
            if not (depth := depth + (1 if bracket[0] == "<" else -1)):
                break
        if depth:
            tokens.raise_syntax_error("a label's “<” is not closed")
        tokens.seek_to(bracket.end())
        return html.unescape(re.sub("<[^<>]*>", "", tokens.text[start + 1 : bracket.start()]))

    def parse_name(self) -> str:
        return self.tokens.read_name('"') if self.is_dagitty else self.tokens.read_name()


def sanitize_dot_name(name: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", name)


def sanitize_dagitty_name(name: str) -> str:
    """Return `name` without backslashes, which DAGitty cannot escape, and avoiding its two reserved words."""
    return sanitize_dot_name(name).replace("\\", "_") + "_" * (name in ("graph", "node"))


def write_dot(graph: CausalGraph, edge_table: pd.DataFrame) -> bytes:
    styles = {
        "->": "",
        "--": ' [dir=none, style=dotted, color="#D98A00", penwidth=2]',
        "<->": ' [dir=both, style=dashed, color="#CC79A7", constraint=false]',
        "@->": ' [dir=both, arrowtail=odot, color="#CC79A7"]',
        "@-@": ' [dir=both, arrowtail=odot, arrowhead=odot, color="#CC79A7"]',
    }
    lines = ["node [shape=box, style=rounded]"]
    if graph.ambiguous_triples:
        lines.append(f"possible_colliders={_quote_dot_string(json.dumps(sorted(graph.ambiguous_triples)))}")
    for name in graph.nodes:  # Graphviz would render "&lt;" as "<"
        label = f" [label={_quote_dot_string(name.replace('&', '&amp;'))}]" if "&" in name else ""
        lines.append(_quote_dot_string(name) + label)
    lines += [f"{a} -> {b}{styles[operator]}" for a, operator, b in _generate_quoted_edges(graph)]
    return "\n".join(["digraph {", *(f"  {line};" for line in lines), "}\n"]).encode()


def write_dagitty(graph: CausalGraph, edge_table: pd.DataFrame) -> bytes:
    lines = [*map(_quote_dot_string, graph.nodes), *map(" ".join, _generate_quoted_edges(graph))]
    graph_type = "pag" if graph.possibly_confounded_pairs else "pdag" if graph.undirected_edges else "dag"
    return "\n".join([f"{graph_type} {{", *lines, "}\n"]).encode()


def _generate_quoted_edges(graph: CausalGraph) -> Iterator[tuple[str, str, str]]:
    return ((_quote_dot_string(a), _OPERATORS[marks], _quote_dot_string(b)) for a, b, marks in graph.edges)


def _quote_dot_string(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


DOT_FORMAT = GraphFormat(
    "dot", "DOT", ".dot", "For drawing with Graphviz.", write_dot, _parse_dot, sanitize_dot_name, LAGS_LOSS
)
DAGITTY_FORMAT = GraphFormat(
    "dagitty",
    "DAGitty",
    ".dagitty",
    "For finding what to adjust for, in DAGitty or its R package.",
    write_dagitty,
    _parse_dot,
    sanitize_dagitty_name,
    LAGS_LOSS | AMBIGUITY_LOSS,
)

"""Hugin's NET language, for networks of discrete chance nodes."""

import math
import re
from itertools import batched, pairwise

from workbench import limits
from workbench.data.readers.documents import C_COMMENT_PATTERN, QUOTED_STRING_PATTERN, Tokenizer, decode_document
from workbench.errors import FileFormatError
from workbench.graph.layout import compute_layered_layout
from workbench.messages import quote_name
from workbench.model.formats.raw_network import RawNetwork, format_cpt_rows, parse_cpt_numbers

_COMMENTS = rf"%[^\n]*|{C_COMMENT_PATTERN}"
_WORD = r'[^\s,;(){}|="%]+'
_VALUE = re.compile(rf'(?:[^;"%/{{}}]++|{QUOTED_STRING_PATTERN}|{_COMMENTS})*+', re.DOTALL)
_COMMENT = re.compile(_COMMENTS, re.DOTALL)
_UNSUPPORTED_NODE_TYPES = ("continuous", "decision", "utility", "function", "instance", "class")


def read_net(data: bytes) -> RawNetwork:
    tokens, network = Tokenizer(decode_document(data), _COMMENTS, _WORD), RawNetwork()
    for _ in tokens:
        tokens.accept_token("discrete")
        if tokens.accept_token("net"):
            _parse_attributes(tokens)
        elif tokens.accept_token("node"):
            name = tokens.read_name()
            network.add_variable(name, _parse_states(_parse_attributes(tokens)))
        elif tokens.accept_token("potential"):
            _parse_potential(tokens, network)
        elif tokens.lookahead in _UNSUPPORTED_NODE_TYPES:
            raise FileFormatError(
                f"The network uses Hugin's {quote_name(tokens.lookahead)}, and only discrete chance nodes can be "
                "opened. Save it as a plain network of those.",
                code="unsupported_node_type",
            )
        else:
            tokens.raise_unexpected_token("“net”, “node” or “potential”")
    return network


def _parse_attributes(tokens: Tokenizer) -> dict[str, str]:
    """Return the unparsed values of the attributes that define states or probabilities."""
    attributes = {}
    tokens.expect_token("{")
    while not tokens.accept_token("}"):
        key = tokens.read_name()
        tokens.expect_token("=")
        value = _VALUE.match(tokens.text, tokens.start)
        assert value
        tokens.seek_to(value.end())
        tokens.expect_token(";")
        if key in ("states", "state_values", "data"):
            attributes[key] = value[0]
    return attributes


def _parse_states(attributes: dict[str, str]) -> list[str]:
    """Return the state names in `attributes`. Unnamed states of a numbered or interval node get their values."""
    states = _parse_name_list(attributes.get("states", "()"))
    values = _parse_name_list(attributes.get("state_values", "()"))
    if len(values) == len(states) + 1:
        values = [f"{low} to under {high}" for low, high in pairwise(values)]
    if len(values) != len(states):
        values = [f"state {index}" for index in range(len(states))]
    return [state or value for state, value in zip(states, values, strict=True)]


def _parse_name_list(text: str) -> list[str]:
    tokens, names = Tokenizer(text, _COMMENTS, _WORD), list[str]()
    while tokens.lookahead and len(names) <= limits.MAX_STATE_COUNT + 1:
        if tokens.is_at_name:
            names.append(tokens.read_name())
        else:
            tokens.consume_token()
    return names


def _parse_potential(tokens: Tokenizer, network: RawNetwork) -> None:
    tokens.expect_token("(")
    name, parents = tokens.read_name(), list[str]()
    if tokens.accept_token("|"):
        while tokens.is_at_name and len(parents) <= limits.MAX_COLUMN_COUNT:
            parents.append(tokens.read_name())
            tokens.accept_token(",")
    tokens.expect_token(")")
    shape = network.reserve_cpt(name, parents)
    if not (data := _parse_attributes(tokens).get("data")):
        raise FileFormatError(
            f"The table of {quote_name(name)} has no numbers. Have Hugin generate its tables first.", code="missing_cpt"
        )
    text = _COMMENT.sub(" ", data).replace("(", " ").replace(")", " ")
    network.add_cpt(name, parents, parse_cpt_numbers(name, text, math.prod(shape)).reshape(shape), as_weights=True)


def write_net(network: RawNetwork, metadata: str) -> str:
    lines = ["net", "{", "}", f"% {metadata}"]
    coordinates = compute_layered_layout(network.states, network.build_graph().directed_edges)
    left, bottom = min(x for x, _ in coordinates.values()), max(y for _, y in coordinates.values())
    for name, states in network.states.items():
        x, y = coordinates[name]
        labels = " ".join(f'"{state}"' for state in states)
        position = f"  position = ( {x - left + 50:.0f} {bottom - y + 50:.0f} );"  # Hugin's y points up
        lines += [f"node {name}", "{", f"  states = ( {labels} );", position, "}"]
    for name, table in network.tables.items():
        parts = [f"({row})" for row in format_cpt_rows(table, " ")]
        for cardinality in reversed(table.values.shape[:-1]):
            parts = ["(" + "\n    ".join(batch) + ")" for batch in batched(parts, cardinality, strict=True)]
        condition = f" | {' '.join(table.parents)}" if table.parents else ""
        lines += [f"potential ( {name}{condition} )", "{", f"  data = {parts[0]};", "}"]
    return "\n".join([*lines, ""])

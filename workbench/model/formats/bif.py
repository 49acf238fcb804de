"""The Bayesian Interchange Format (BIF), in the dialects of bnlearn, pgmpy, pyAgrum and JavaBayes."""

import math
import re
from itertools import product

import numpy as np

from workbench import limits
from workbench.data.readers.documents import (
    C_COMMENT_PATTERN,
    QUOTED_STRING_PATTERN,
    Tokenizer,
    decode_document,
    format_excerpt,
)
from workbench.messages import quote_name
from workbench.model.formats.raw_network import RawNetwork, format_cpt_rows, parse_cpt_numbers, validate_state_count

_WORD = r'(?:[^\s,;(){}\[\]|"/]++|/(?![/*]))++'
_PROPERTY = re.compile(rf'(?:{QUOTED_STRING_PATTERN}|[^;"]++)*+;')
_NUMBERS = re.compile(rf"(?:[^;/}}]++|{C_COMMENT_PATTERN})*+", re.DOTALL)
_COMMENT = re.compile(C_COMMENT_PATTERN, re.DOTALL)


def read_bif(data: bytes) -> RawNetwork:
    tokens, network = Tokenizer(decode_document(data), C_COMMENT_PATTERN, _WORD), RawNetwork()
    for _ in tokens:
        if tokens.accept_token("network"):
            _parse_word_groups(tokens, "{")
            _skip_properties(tokens)
            tokens.expect_token("}")
        elif tokens.accept_token("variable"):
            _parse_variable(tokens, network)
        elif tokens.accept_token("probability"):
            _parse_cpt(tokens, network)
        elif not tokens.accept_token(";"):
            tokens.raise_unexpected_token("“network”, “variable” or “probability”")
    return network


def _skip_properties(tokens: Tokenizer) -> None:
    while tokens.lookahead == "property":
        if not (match := _PROPERTY.match(tokens.text, tokens.start)):
            tokens.raise_syntax_error("a property has no “;” at its end")
        tokens.seek_to(match.end())


def _parse_word_groups(tokens: Tokenizer, closing_token: str) -> list[list[str]]:
    """Return the comma-separated groups of words before `closing_token`.

    Depending on the writer, a space either separates two names or is part of one.
    """
    groups: list[list[str]] = [[]]
    for _ in range(20 * limits.MAX_STATE_COUNT):
        if tokens.accept_token(closing_token):
            return list(filter(None, groups))
        if tokens.accept_token(",", "|"):
            groups.append([])
        else:
            groups[-1].append(tokens.read_name())
    return tokens.raise_syntax_error("the list of names is too long")


def _parse_names(tokens: Tokenizer, closing_token: str, expected_count: int) -> list[str]:
    """Return exactly `expected_count` names before `closing_token`."""
    groups = _parse_word_groups(tokens, closing_token)
    names = [*map(" ".join, groups)] if len(groups) == expected_count else [word for group in groups for word in group]
    if len(names) != expected_count:
        tokens.raise_syntax_error(f"the list before this has {len(names)} names where {expected_count} are needed")
    return names


def _parse_variable(tokens: Tokenizer, network: RawNetwork) -> None:
    name = _parse_names(tokens, "{", 1)[0]
    _skip_properties(tokens)
    for word in ("type", "discrete", "["):
        tokens.expect_token(word)
    if not re.fullmatch(r"[0-9]{1,18}", tokens.lookahead):
        tokens.raise_unexpected_token("the number of states")
    validate_state_count(name, state_count := int(tokens.consume_token()))
    tokens.expect_token("]")
    tokens.accept_token("=")
    tokens.expect_token("{")
    network.add_variable(name, _parse_names(tokens, "}", state_count))
    tokens.accept_token(";")
    _skip_properties(tokens)
    tokens.expect_token("}")


def _parse_cpt(tokens: Tokenizer, network: RawNetwork) -> None:
    tokens.expect_token("(")
    groups = [(" ".join(words), words) for words in _parse_word_groups(tokens, ")") or [[""]]]
    name, *parents = (member for text, words in groups for member in ([text] if text in network.states else words))
    shape = network.reserve_cpt(name, parents)
    values, is_defined, default = np.zeros(shape), np.zeros(shape[:-1], bool), None
    state_indices = [{state: index for index, state in enumerate(network.states[parent])} for parent in parents]

    def parse_entries(count: int) -> np.ndarray:
        match = _NUMBERS.match(tokens.text, tokens.start)
        assert match
        tokens.seek_to(match.end())
        tokens.expect_token(";")
        return parse_cpt_numbers(name, _COMMENT.sub(" ", match[0]), count)

    tokens.expect_token("{")
    _skip_properties(tokens)
    while not tokens.accept_token("}"):
        if tokens.accept_token("table"):  # the child's state is the slowest-varying index
            values = np.moveaxis(parse_entries(math.prod(shape)).reshape(shape[-1], *shape[:-1]), 0, -1).copy()
            is_defined[...] = True
        elif tokens.accept_token("default"):
            default = parse_entries(shape[-1])
        else:
            tokens.expect_token("(")
            states, indices = _parse_names(tokens, ")", len(parents)), []
            for parent, state, index_by_state in zip(parents, states, state_indices, strict=True):
                if state not in index_by_state:
                    tokens.raise_syntax_error(f"{quote_name(parent)} has no state {format_excerpt(state)}")
                indices.append(index_by_state[state])
            if is_defined[*indices]:
                tokens.raise_syntax_error(f"the table of {quote_name(name)} has this line twice")
            values[*indices], is_defined[*indices] = parse_entries(shape[-1]), True
        _skip_properties(tokens)
    if not is_defined.all():
        if default is None:
            tokens.raise_syntax_error(f"the table of {quote_name(name)}, which ends above, lacks a line")
        values[~is_defined] = default
    network.add_cpt(name, parents, values)


def write_bif(network: RawNetwork, metadata: str) -> str:
    lines = ["network workbench {", "}", f"// {metadata}"]
    for name, states in network.states.items():
        lines += [f"variable {name} {{", f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};", "}"]
    for name, table in network.tables.items():
        condition = f" | {', '.join(table.parents)}" if table.parents else ""
        parent_configurations = product(*(network.states[parent] for parent in table.parents))
        prefixes = (f"({', '.join(states)})" if states else "table" for states in parent_configurations)
        body = (f"  {prefix} {row};" for prefix, row in zip(prefixes, format_cpt_rows(table, ", "), strict=True))
        lines += [f"probability ( {name}{condition} ) {{", *body, "}"]
    return "\n".join([*lines, ""])

"""Sanitizes names for the interchange formats, by the strictest rule of pgmpy, pyAgrum and bnlearn."""

import re
import unicodedata

from workbench.data.readers.documents import INVALID_XML_PATTERN

_KEYWORDS = {
    *("network", "variable", "probability", "property", "type", "discrete", "default", "table"),
    *("net", "node", "potential", "states", "data", "label", "position", "experience", "continuous", "decision"),
    *("utility", "function", "class", "instance", "node_size", "ID"),
}
_SYMBOL_NAMES = {"<=": "le", ">=": "ge", "≤": "le", "≥": "ge", "<": "lt", ">": "gt", "+": "plus", "%": "pct"}


def _convert_to_ascii(text: str) -> str:
    """Strip the accents from `text`, and replace letters of other scripts with their code points."""
    chars = (char for char in unicodedata.normalize("NFKD", text.replace("ß", "ss")) if not unicodedata.combining(char))
    return "".join(char if char.isascii() else f"u{ord(char):04x}" if char.isalnum() else " " for char in chars)


def _is_reserved(word: str) -> bool:
    return word in _KEYWORDS or word.endswith("node")  # pgmpy parses "lymph_node x" as a node declaration


def sanitize_identifier(name: str) -> str:
    """Return `name` as an ASCII identifier that starts with a letter and is not reserved in BIF or NET."""
    word = name
    if not re.fullmatch(r"\w+", name, re.ASCII):
        expanded = re.sub("|".join(map(re.escape, _SYMBOL_NAMES)), lambda match: f" {_SYMBOL_NAMES[match[0]]} ", name)
        expanded = re.sub(r"(?<!\w)-(?=\d)", "minus ", expanded)
        word = "_".join(re.findall("[A-Za-z0-9]+", _convert_to_ascii(expanded)))
    return ("" if word[:1].isalpha() else "x") + word + "_" * _is_reserved(word)


def sanitize_bif_state(state: str) -> str:
    return state if re.fullmatch("0|[1-9][0-9]{0,8}", state) else sanitize_identifier(state)


def sanitize_net_state(state: str) -> str:
    """Return `state` as a NET label. Labels are quoted, but other readers split them at spaces and brackets."""
    return state if re.fullmatch(r"[\w<>+.-]+", state, re.ASCII) else sanitize_identifier(state)


def sanitize_xml_name(name: str) -> str:
    return re.sub(rf"{INVALID_XML_PATTERN}|[\t\r\n]", " ", name).strip()

"""Helpers shared by graph and model file formats: text, XML and JSON parsing, tokenizing and output."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from workbench import limits
from workbench.atomic_io import write_atomically
from workbench.data.readers.cells import decode_text
from workbench.errors import ExecutionError, FileFormatError, LimitExceededError, WorkbenchError
from workbench.messages import Notice, quote_name
from workbench.progress import report_progress

QUOTED_STRING_PATTERN = r'"(?:[^"\\]|\\.)*+"'
C_COMMENT_PATTERN = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
INVALID_XML_PATTERN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"  # invalid in XML even when escaped

# A parsed element or number takes many times the memory of its text, so the file size limit is not enough.
_MAX_ELEMENT_COUNT = 500_000
_MAX_VALUE_COUNT = 25_000_000


@dataclass(frozen=True)
class FileFormat:
    key: str
    title: str
    suffix: str
    description: str


@dataclass(frozen=True)
class ExportedFile:
    """The content of an exported file.

    Attributes
    ----------
    data : bytes
        The file content.
    notices : tuple of Notice
        What was changed or omitted because the format cannot represent it.
    """

    data: bytes
    notices: tuple[Notice, ...] = ()


@contextmanager
def prefix_errors_with_file_name(file_name: str) -> Iterator[None]:
    """Add `file_name` to the message of any WorkbenchError raised in the context."""
    try:
        yield
    except WorkbenchError as error:
        error.args = (f"Cannot open {quote_name(file_name) if file_name else 'the file'}. {error}",)
        raise


def decode_document(data: bytes) -> str:
    """Decode `data` as text, raising if it is empty or binary."""
    if not data.strip():
        raise FileFormatError("The file is empty. Choose another.", code="empty_file")
    try:
        return decode_text(data)
    except WorkbenchError as error:
        raise FileFormatError(
            "This file is not text, or is in an unusual encoding. Save it as UTF-8.", code="undecodable_text"
        ) from error


def parse_xml(data: bytes) -> ElementTree.Element:
    """Parse `data` as XML, with lowercase tags and no namespace prefixes. Entity declarations raise."""
    parser, builder, element_count = expat.ParserCreate(), ElementTree.TreeBuilder(), 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal element_count
        if (element_count := element_count + 1) > _MAX_ELEMENT_COUNT:
            _raise_too_many_elements()
        builder.start(tag.rpartition(":")[2].lower(), attributes)

    def reject_entity(*_: object) -> NoReturn:
        raise FileFormatError(
            "This XML file declares entities, which can be used to exhaust memory or read other files. "
            "Remove its <!ENTITY …> lines and write the text out.",
            code="xml_entity",
        )

    parser.buffer_text = True
    parser.specified_attributes = True  # a long default attribute would expand like an entity
    parser.StartElementHandler, parser.EndElementHandler = start_element, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_entity
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise FileFormatError(
            f"This is not well-formed XML ({error}). Export it again, as UTF-8.", code="invalid_xml"
        ) from error
    return builder.close()


def parse_json(data: bytes | str) -> Any:
    raw = data.encode() if isinstance(data, str) else data
    if raw.count(b",") > _MAX_VALUE_COUNT or raw.count(b"[") + raw.count(b"{") > _MAX_ELEMENT_COUNT:
        _raise_too_many_elements()
    try:
        return json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise FileFormatError(
            f"This is not valid JSON ({error}). Export it again, as UTF-8.", code="invalid_json"
        ) from error


def _raise_too_many_elements() -> NoReturn:
    raise LimitExceededError(
        f"The file has more than {_MAX_ELEMENT_COUNT:,} parts or {_MAX_VALUE_COUNT:,} values, which is the limit. "
        "Choose a smaller graph or model.",
        code="too_many_elements",
    )


class Tokenizer:
    """A tokenizer with one token of lookahead. `lookahead` includes any quotes, and is empty at the end."""

    def __init__(self, text: str, comment_pattern: str, word_pattern: str) -> None:
        self.text = text
        self._pattern = re.compile(
            rf"(?:\s+|{comment_pattern})*+({QUOTED_STRING_PATTERN}|(?P<word>{word_pattern})|.|\Z)", re.DOTALL
        )
        self.seek_to(0)

    def seek_to(self, position: int) -> None:
        match = self._pattern.match(self.text, position)
        assert match
        self.lookahead, (self.start, self._end) = match[1], match.span(1)
        self.is_at_name = match["word"] is not None or self.lookahead.startswith('"')
        if self.lookahead == '"':
            self.raise_syntax_error("a quote is not closed")

    def __iter__(self) -> Iterator[str]:
        """Yield the lookahead token until the text ends. The caller consumes one statement per iteration."""
        while self.lookahead:
            report_progress(self.start / len(self.text), "Reading the file")
            yield self.lookahead

    def consume_token(self) -> str:
        if not (token := self.lookahead):
            self.raise_syntax_error("the file ends too early")
        self.seek_to(self._end)
        return token

    def accept_token(self, *tokens: str) -> bool:
        """Consume the lookahead token if it is one of `tokens`, and return whether it was."""
        return self.lookahead in tokens and bool(self.consume_token())

    def expect_token(self, token: str) -> None:
        if not self.accept_token(token):
            self.raise_unexpected_token(quote_name(token))

    def read_name(self, escapable_pattern: str = r'["\\]') -> str:
        """Consume a word or a quoted string, unescaping the characters that match `escapable_pattern`."""
        if not self.is_at_name:
            self.raise_unexpected_token("a name")
        token = self.consume_token()
        return re.sub(rf"\\({escapable_pattern})", r"\1", token[1:-1]) if token.startswith('"') else token

    def raise_unexpected_token(self, expected: str) -> NoReturn:
        actual = f"found {format_excerpt(self.lookahead)}" if self.lookahead else "the file ends"
        self.raise_syntax_error(f"expected {expected}, but {actual}")

    def raise_syntax_error(self, problem: str) -> NoReturn:
        raise_line_error(self.text.count("\n", 0, self.start) + 1, problem)


def raise_line_error(line_number: int, problem: str) -> NoReturn:
    raise FileFormatError(
        f"Line {line_number:,}: {problem}. Mend that line, or export the file again.", code="syntax_error"
    )


def format_excerpt(value: object) -> str:
    """Return `value` truncated, sanitized and quoted for an error message."""
    text = " ".join(str(value)[:61].split()).encode(errors="replace").decode()
    return quote_name(text if len(text) <= 60 else f"{text[:59]}…")


def validate_name(value: object) -> str:
    """Return `value` as a name, raising unless it is a non-empty valid string or an integer."""
    if type(value) not in (str, int) or not str(value) or re.search("[\ud800-\udfff]", str(value)):
        raise FileFormatError(
            f"The file has {format_excerpt(value)} where a name should be. Give a name there.", code="invalid_name"
        )
    return str(value)


def check_variable_count(count: int) -> None:
    if count > limits.MAX_COLUMN_COUNT:
        message = f"There are more than {limits.MAX_COLUMN_COUNT} variables, which is the limit. Remove some."
        raise LimitExceededError(message, code="too_many_variables")


def assign_unique_identifiers(
    names: Iterable[str], sanitize: Callable[[str], str], normalize: Callable[[str], str] = str
) -> dict[str, str]:
    """Map each of `names` through `sanitize` to an identifier that is unique even after `normalize`.

    Names that need no change take priority.
    """
    preferred = {name: sanitize(name) or "_" for name in names}
    identifiers, used_keys = dict(preferred), set()
    for name in sorted(preferred, key=lambda name: (preferred[name] != name, name)):
        suffix_number = 1
        while normalize(identifiers[name]) in used_keys:
            suffix_number += 1
            identifiers[name] = f"{preferred[name]}_{suffix_number}"
        used_keys.add(normalize(identifiers[name]))
    return identifiers


def format_renames(renames: Iterable[tuple[str, str]]) -> str:
    """Format up to four of the (old, new) `renames` that differ; empty if none do."""
    changes = [f"{quote_name(old)} as {quote_name(new)}" for old, new in dict.fromkeys(renames) if old != new]
    return ", ".join(changes[:4]) + (f" and {len(changes) - 4} more" if len(changes) > 4 else "")


def write_exported_file(path: str | PathLike[str], export: ExportedFile) -> tuple[Notice, ...]:
    """Write `export` to `path` atomically, and return its notices."""
    try:
        write_atomically(Path(path), export.data)
    except OSError as error:
        raise ExecutionError(
            f"Cannot write {quote_name(path)}: {error.strerror}. Any earlier file of that name is unchanged. "
            "Check the path, its permissions and the free space.",
            code="write_failed",
        ) from error
    return export.notices

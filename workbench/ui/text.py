"""Escaping of user text. Streamlit renders labels and messages as Markdown, so a name could load an image."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Autolinks, emoji and arrows are matched after unescaping, so a word joiner (U+2060) is inserted to break them.
_JOINER_POSITIONS = re.compile(r"(?<=www)(?=\.)|(?<=[:@])(?=\S)|(?<=[-<>~])(?=[->=])", re.IGNORECASE)


def escape_markdown(text: object) -> str:
    """Return `text` with whitespace collapsed and Markdown syntax escaped."""
    return _PUNCTUATION.sub(r"\\\g<0>", _JOINER_POSITIONS.sub("\u2060", " ".join(str(text).split())))

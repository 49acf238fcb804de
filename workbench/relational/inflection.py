"""Minimal English inflection, for building sentences from table and column names."""

import re

_IRREGULAR_PLURALS = {"person": "people", "child": "children", "man": "men", "woman": "women", "staff": "staff"}


def split_words(name: str) -> list[str]:
    """Split `name` at whitespace, underscores and camelCase boundaries."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", name).split()


def singularize_noun(noun: str) -> str:
    if irregular := [singular for singular, plural in _IRREGULAR_PLURALS.items() if plural == noun]:
        return irregular[0]
    return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<=[a-z]{2}[^sui])s$", "", re.sub(r"(?<=[^v])ies$", "y", noun))


def pluralize_noun(noun: str) -> str:
    if noun in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[noun]
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def capitalize_first_letter(text: str) -> str:
    return text[:1].upper() + text[1:]

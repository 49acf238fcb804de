"""Notices, and the formatting of names and numbers in messages."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Notice:
    """Something the user should know about a result, and the columns it concerns."""

    text: str
    columns: tuple[str, ...] = ()
    code: str = field(default="", kw_only=True, compare=False)

    def __str__(self) -> str:
        return self.text


def quote_name(name: object) -> str:
    """Quote `name` for a message. Pages find column names by these quotes and substitute their labels."""
    return f"“{name}”"


def format_names(names: Iterable[object], max_count: int = 6) -> str:
    """Format `names` as a phrase of at most `max_count` items: “a”, “b” and “c”."""
    items = [quote_name(name) for name in names]
    if len(items) > max_count:
        items[max_count - 1 :] = [f"{len(items) - max_count + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def substitute_labels(message: object, labels: Mapping[str, str]) -> str:
    """Return `message` with each quoted column name replaced by its entry in `labels`."""
    return re.sub("“([^“”]*)”", lambda match: quote_name(labels.get(match[1], match[1])), str(message))


def format_path(names: Iterable[object]) -> str:
    return " → ".join(quote_name(name) for name in names)


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, without rounding a value between 0 and 1 to 0% or 100%."""
    if 1e-12 < fraction < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 < fraction < 1 - 1e-12 else f"{fraction:.1%}".replace(".0%", "%")


def format_amount(value: float, scale: float) -> str:
    """Format `value` with enough decimals to resolve about a hundredth of `scale`."""
    decimals = max(0, 2 - int(f"{scale:e}".partition("e")[2]))
    return f"{value:z,.{decimals}f}"


def format_range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def format_pairs(pairs: Iterable[tuple[str, str]], separator: str = "–") -> str:
    texts = [f"{quote_name(a)} {separator} {quote_name(b)}" for a, b in sorted(pairs)]
    return ", ".join(texts[:4]) + (f" and {len(texts) - 4} more" if len(texts) > 4 else "")

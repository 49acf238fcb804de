"""Renders a report as one self-contained, printable HTML file without scripts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path


@dataclass(frozen=True)
class LeadParagraph:
    """The main result of a section."""

    text: str


@dataclass(frozen=True)
class BulletList:
    items: Sequence[str]


@dataclass(frozen=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class SvgFigure:
    svg: str  # trusted markup, with its text already escaped


@dataclass(frozen=True)
class CodeBlock:
    text: str


ReportBlock = str | LeadParagraph | BulletList | TableBlock | SvgFigure | CodeBlock


def render_report_html(title: str, byline: str, sections: Mapping[str, Sequence[ReportBlock]]) -> bytes:
    """Return the UTF-8 HTML document for `sections`, which maps each heading to its blocks."""
    stylesheet = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    body = "\n".join(
        f"<section>{_render_element('h2', heading)}\n{''.join(map(_render_block, blocks))}</section>"
        for heading, blocks in sections.items()
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"{_render_element('title', title)}<style>{stylesheet}</style></head>\n"
        f'<body>{_render_element("h1", title)}<p class="byline">{escape(byline)}</p>\n{body}</body></html>\n'
    ).encode()


def _render_element(tag: str, text: object) -> str:
    return f"<{tag}>{escape(str(text))}</{tag}>"


def _render_table_row(cell_tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(_render_element(cell_tag, cell) for cell in cells)}</tr>\n"


def _render_block(block: ReportBlock) -> str:
    match block:
        case LeadParagraph(text):
            return f'<p class="lead">{escape(text)}</p>\n'
        case BulletList(items):
            return f"<ul>{''.join(_render_element('li', item) for item in items)}</ul>\n" if items else ""
        case TableBlock(header, rows):
            head = f"<thead>{_render_table_row('th', header)}</thead>" if header else ""
            body = "".join(_render_table_row("td", row) for row in rows)
            return f"<table>{head}<tbody>{body}</tbody></table>\n" if rows else ""
        case SvgFigure(svg):
            return f"<figure>{svg}</figure>\n"
        case CodeBlock(text):
            return _render_element("pre", text)
    return f"{_render_element('p', block)}\n" if block else ""

"""Overlap and covariate balance charts as one SVG image, for the report."""

from collections.abc import Iterator
from xml.sax.saxutils import escape

import pandas as pd

_BLUE, _ORANGE, _GREY = "#0072B2", "#E69F00", "#8A8F98"
_MAX_COVARIATES = 7
_MAX_NAME_LENGTH = 20


def draw_diagnostics(overlap: pd.DataFrame, balance: pd.DataFrame, is_dose: bool) -> str:
    """Return SVG markup for the `overlap` and `balance` frames of an effect's diagnostics."""
    shapes = "".join([*_draw_overlap(overlap, is_dose), *_draw_balance(balance.head(_MAX_COVARIATES))])
    return f'<svg viewBox="0 0 760 200" role="img" aria-label="Overlap and balance" font-size="12">{shapes}</svg>'


def _draw_text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="currentColor">{escape(text)}</text>'


def _draw_overlap(overlap: pd.DataFrame, is_dose: bool) -> Iterator[str]:
    low, high, scale = overlap["start"].min(), overlap["stop"].max(), 65 / overlap["fraction"].max()
    yield _draw_text(0, 14, "Overlap: cases with the value above, the others below")
    for group, start, stop, fraction in overlap.itertuples(index=False):
        x, width, height = 320 * (start - low) / (high - low), 320 * (stop - start) / (high - low), scale * fraction
        y, color = (95 - height, _BLUE) if group == "set" else (96, _GREY)
        yield f'<rect x="{x:.1f}" y="{y:.1f}" width="{width - 1:.1f}" height="{height:.1f}" fill="{color}"/>'
    for x, value, anchor in ((0, low, "start"), (320, high, "end")):
        yield _draw_text(x, 178, f"{value:.3g}" if is_dose else f"{value:.0%}", anchor)
    quantity = "Amount to expect" if is_dose else "Chance of the value"
    yield _draw_text(160, 194, f"{quantity}, judging by its causes", "middle")


def _draw_balance(balance: pd.DataFrame) -> Iterator[str]:
    scale = 220 / max(balance["before"].max(), balance["after"].max(), 0.5)
    yield _draw_text(390, 14, "Balance: how much the sides differ, before ◆ and after ●")
    yield f'<path d="M530 26V{26 + 22 * len(balance)}" stroke="{_GREY}"/>'
    for index, (name, before, after) in enumerate(balance.itertuples(index=False)):
        y, start, stop = 38 + 22 * index, 530 + scale * before, 530 + scale * after
        label = name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}…"
        yield _draw_text(520, y + 4, label, "end")
        yield f'<path d="M{start:.1f} {y}H{stop:.1f}" stroke="{_GREY}"/>'
        yield f'<path d="M{start:.1f} {y - 6}l6 6-6 6-6-6z" fill="{_ORANGE}"/>'
        yield f'<circle cx="{stop:.1f}" cy="{y}" r="4.5" fill="{_BLUE}"/>'

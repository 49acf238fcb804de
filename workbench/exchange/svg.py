"""Renders a Scene as SVG or PNG. The SVG has no ids, styles or scripts, so a page can embed several."""

import io
import math
import unicodedata
from collections.abc import Iterable, Iterator
from html import escape

import numpy as np
import resvg_py
from PIL import Image

from workbench.data.readers.documents import ExportedFile
from workbench.errors import ExecutionError
from workbench.exchange.scene import (
    FONT_FAMILY,
    FONT_SIZE,
    LINE_HEIGHT,
    NODE_FILL_COLOR,
    TEXT_COLOR,
    EdgeCurve,
    NodeBox,
    Scene,
    compute_curve_points,
    estimate_text_width,
)
from workbench.messages import Notice, format_names
from workbench.review.statuses import EDGE_STYLES, GREY, EdgeStyle

_MARGIN, _LEGEND_ROW_HEIGHT, _MIN_LEGEND_WIDTH = 16, 22, 520
_MAX_PIXEL_COUNT = 30e6
_CURVE_PARAMETERS = np.linspace(0, 1, 1001)


def render_svg(scene: Scene) -> str:
    return _render_scene(scene)[0]


def _render_scene(scene: Scene) -> tuple[str, float, float]:
    """Return the SVG markup of `scene`, its width and its height."""
    polylines = [(curve, _clip_curve(curve, scene)) for curve in scene.curves]
    corners = [box.center + side * box.half_size for box in scene.boxes.values() for side in (-1, 1)]
    points = np.vstack([*corners, *(polyline for _, polyline in polylines)])
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    width = max(right - left, _MIN_LEGEND_WIDTH if scene.legend else 0)
    left -= (width - (right - left)) / 2
    legend_scale = max(1, width / 900)  # keeps the legend legible when a wide image is scaled down
    legend, legend_row_count = _render_legend(scene, width / legend_scale)
    legend_height = (legend_row_count + 0.5 * bool(legend_row_count)) * _LEGEND_ROW_HEIGHT * legend_scale
    width, height = width + 2 * _MARGIN, bottom - top + 2 * _MARGIN + legend_height
    bounds = f'x="{left - _MARGIN:.1f}" y="{top - _MARGIN:.1f}" width="{width:.0f}" height="{height:.0f}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="Causal graph" width="{width:.0f}" '
        f'height="{height:.0f}" viewBox="{left - _MARGIN:.1f} {top - _MARGIN:.1f} {width:.0f} {height:.0f}" '
        f'font-family="{FONT_FAMILY}" font-size="{FONT_SIZE}" fill="{TEXT_COLOR}" stroke-linecap="round">',
        f'<rect {bounds} fill="white"/>',
        *(_render_edge(curve, polyline) for curve, polyline in reversed(polylines)),  # strongest edge on top
        *map(_render_node, scene.boxes.values()),
        f'<g transform="translate({left:.1f} {bottom + 1.5 * _LEGEND_ROW_HEIGHT * legend_scale:.1f}) '
        f'scale({legend_scale:.3f})">{legend}</g>',
        "</svg>\n",
    ]
    return "\n".join(parts), width, height


def _clip_curve(curve: EdgeCurve, scene: Scene) -> np.ndarray:
    """Return the points of `curve` that lie outside its two endpoint boxes."""
    boxes = source, target = scene.boxes[curve.source], scene.boxes[curve.target]
    points = compute_curve_points(source.center, target.center, curve.curvature, _CURVE_PARAMETERS)
    is_outside = np.all([(np.abs(points - box.center) > box.half_size + 1.5).any(axis=1) for box in boxes], axis=0)
    return points[is_outside] if is_outside.sum() > 2 else points


def _render_edge(curve: EdgeCurve, points: np.ndarray) -> str:
    style, arrowheads, head_size = EDGE_STYLES[curve.style], [], 9 + 1.8 * curve.width
    for has_head in curve.arrowheads:
        points = points[::-1]  # the source endpoint is processed first, then the target
        tip = points[-1]
        if has_head and (is_outside_head := np.linalg.norm(points - tip, axis=1) > 0.8 * head_size).sum() > 2:
            points = points[is_outside_head]
            head_axis = (points[-1] - tip) * head_size / math.dist(points[-1], tip)
            head_offset = 0.38 * head_axis[::-1] * [1, -1]
            outline = _format_points([tip, tip + head_axis + head_offset, points[-1], tip + head_axis - head_offset])
            arrowheads.append(f'<polygon points="{outline}" fill="{style.color}"/>')
    midpoint = (points[(len(points) - 1) // 2] + points[len(points) // 2]) / 2
    control_point = 2 * midpoint - (points[0] + points[-1]) / 2
    commands = f"M{_format_points(points[:1])} Q{_format_points([control_point, points[-1]])}"
    path = f'<path d="{commands}" {_format_stroke(style, curve.width)}/>'
    return f"<g><title>{escape(curve.tooltip)}</title>{path}{''.join(arrowheads)}</g>"


def _format_points(points: Iterable[np.ndarray]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _format_stroke(style: EdgeStyle, width: float) -> str:
    # Round caps extend into the gaps, so a wide stroke needs longer gaps.
    dashes = " ".join(f"{dash + index % 2 * max(width - 2.5, 0):.1f}" for index, dash in enumerate(style.dashes))
    return f'fill="none" stroke="{style.color}" stroke-width="{width:.1f}" stroke-dasharray="{dashes or "none"}"'


def _render_node(box: NodeBox) -> str:
    (left, top), (width, height) = box.center - box.half_size, 2 * box.half_size
    border = f'stroke="{TEXT_COLOR}" stroke-width="3"' if box.is_outcome else f'stroke="{GREY}"'
    lines = (
        f'<text x="{box.center[0]:.1f}" y="{top + 2 + row * LINE_HEIGHT:.1f}">{escape(line)}</text>'
        for row, line in enumerate(box.lines, 1)
    )
    return (
        f'<g text-anchor="middle"><title>{escape(box.label)}</title><rect x="{left:.1f}" y="{top:.1f}" '
        f'width="{width:.1f}" height="{height:.1f}" rx="6" fill="{NODE_FILL_COLOR}" {border}/>{"".join(lines)}</g>'
    )


def _render_legend(scene: Scene, width: float) -> tuple[str, int]:
    """Return the legend markup of `scene`, wrapped at `width`, and its row count."""
    parts, x, row = [], 0.0, 0
    for style in scene.legend:
        item_width = 44 + 0.85 * estimate_text_width(style.label)
        x, row = (0, row + 1) if x + item_width > width else (x, row)
        parts.append(f'<path d="M{x:.0f} {row * _LEGEND_ROW_HEIGHT - 4}h36" {_format_stroke(style, 2.5)}/>')
        parts.append(f'<text x="{x + 44:.0f}" y="{row * _LEGEND_ROW_HEIGHT}" font-size="13">{style.label}</text>')
        x += item_width + 20
    if scene.caption:
        row += 1
        parts.append(f'<text y="{row * _LEGEND_ROW_HEIGHT}" font-size="13" fill="#5C616B">{scene.caption}</text>')
    return "".join(parts), row + 1 if parts else 0


def render_png(scene: Scene) -> ExportedFile:
    """Render `scene` as PNG at twice its size, for print, or smaller if that exceeds _MAX_PIXEL_COUNT."""
    markup, width, height = _render_scene(scene)
    missing_characters = set(_find_missing_glyphs({"a", *(char for box in scene.boxes.values() for char in box.label)}))
    if "a" in missing_characters:
        raise ExecutionError(
            "This computer has no font to draw a PNG with. Install DejaVu Sans or Noto Sans, or choose SVG.",
            code="missing_font",
        )
    data = resvg_py.svg_to_bytes(markup, zoom=min(2, math.sqrt(_MAX_PIXEL_COUNT / (width * height))))
    if not (labels := [box.label for box in scene.boxes.values() if missing_characters.intersection(box.label)]):
        return ExportedFile(data)
    text = (
        f"No font on this computer has every character of {format_names(labels)}, so the PNG shows empty boxes for "
        "some. Choose SVG, which uses the viewer's fonts, or install Noto Sans for that script."
    )
    return ExportedFile(data, (Notice(text, code="missing_glyphs"),))


def _find_missing_glyphs(characters: set[str]) -> Iterator[str]:
    """Yield the `characters` that render like a private-use code point, which no font covers."""
    chars = ["\U0010fffd", *(char for char in sorted(characters) if unicodedata.category(char)[0] in "LNPS")]
    elements = "".join(f'<text x="4" y="{24 * row + 18}">{escape(char)}</text>' for row, char in enumerate(chars))
    image_bytes = resvg_py.svg_to_bytes(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="24" height="{24 * len(chars)}" '
        f'font-family="{FONT_FAMILY}" font-size="{FONT_SIZE}">{elements}</svg>'
    )
    alpha = np.asarray(Image.open(io.BytesIO(image_bytes)).getchannel("A"), int).reshape(len(chars), -1)
    return (char for char, glyph in zip(chars[1:], alpha[1:], strict=True) if np.abs(glyph - alpha[0]).max() < 40)

"""Altair charts in the colour-blind-safe Okabe-Ito palette. Anything encoded by colour is also given as text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from workbench.data.variables import format_state, is_numeric_column

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#E69F00", "#009E73", "#8A8F98"
_PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#D55E00", GREY]
_ROW_HEIGHT = 30


class RangeBar(NamedTuple):
    """A bar that is solid from 0 to `low` and translucent from `low` to `high`, with an optional `interval`."""

    name: str
    low: float
    high: float
    text: str
    colour: str
    interval: tuple[float, float] | None = None


class DivergingBar(NamedTuple):
    """A bar from `start` to `stop`, either of which may be negative."""

    name: str
    start: float
    stop: float
    text: str


class HeatMapCell(NamedTuple):
    """A cell at row `line` and column `state`, shaded by `share` (0 to 1), with the tooltip `detail`."""

    line: str
    state: str
    share: float
    text: str
    detail: str
    faint: bool = False


def _build_bar_base(bars: pd.DataFrame, label_limit: int) -> alt.Chart:
    y = alt.Y("name:N", sort=None, title=None).axis(labelLimit=label_limit, ticks=False, labelOverlap=False)
    return alt.Chart(bars).encode(y=y, tooltip=[alt.Tooltip("name:N", title=" "), alt.Tooltip("text:N", title="  ")])


def render_range_bars(rows: Sequence[RangeBar], title: str, x_max: float, axis_format: str, alt_text: str) -> None:
    """Render `rows` as horizontal bars on an axis from 0 to `x_max`."""
    bars = pd.DataFrame(rows).drop(columns="interval")
    bars[["start", "stop"]] = [row.interval or (row.high, row.high) for row in rows]
    bars = bars.assign(**{column: bars[column].clip(lower=0) for column in ("low", "high", "start", "stop")})
    scale = alt.Scale(domain=[0, x_max], nice=False)
    # The axis extends past 100% only to fit the text, so those tick labels are hidden.
    label_expression = "datum.value > 1 ? '' : datum.label" if axis_format == "%" else "datum.label"
    axis = alt.Axis(format=axis_format, tickCount=4, labelExpr=label_expression, grid=False)
    x = alt.X("low:Q", title=title, scale=scale, axis=axis)
    base, colour_encoding = _build_bar_base(bars, 260), alt.Color("colour:N", scale=None)
    chart = alt.layer(
        base.mark_bar().encode(x=x, color=colour_encoding),
        base.mark_bar(opacity=0.3).encode(x=x, x2="high:Q", color=colour_encoding),
        base.mark_rule(color=get_text_colour(), clip=True).encode(x="start:Q", x2="stop:Q"),
        base.mark_text(align="left", dx=4, color=get_text_colour()).encode(x="stop:Q", text="text:N"),
    )
    st.altair_chart(chart, height=_ROW_HEIGHT * len(bars) + 56, width="stretch", alt=alt_text)


def render_histogram(column: pd.Series, cuts: Sequence[float], title: str) -> None:
    """Render a histogram of `column` with a dashed rule at each of `cuts`."""
    values = column.dropna().to_numpy()
    low, high = values.min(), values.max()
    bin_width = (high - low) // 60 + 1  # for integer columns, so that every bin covers the same number of integers
    bins = 40 if (values % 1).any() else np.arange(low, high + bin_width + 1, bin_width)
    counts, bin_edges = np.histogram(values, bins)
    bars = pd.DataFrame({"start": bin_edges[:-1], "stop": bin_edges[1:], "rows": counts})
    x = alt.X("start:Q", title=title, bin="binned", scale=alt.Scale(zero=False))
    chart = alt.layer(
        alt.Chart(bars).mark_bar(color=BLUE).encode(x=x, x2="stop:Q", y=alt.Y("rows:Q", title="Rows")),
        alt.Chart(pd.DataFrame({"start": cuts})).mark_rule(color=ORANGE, size=2, strokeDash=[5, 3]).encode(x="start:Q"),
    )
    st.altair_chart(chart, height=200, width="stretch", alt="How the values spread, with a line at each cut")


def render_diverging_bars(bars: Sequence[DivergingBar], title: str, axis_format: str, alt_text: str) -> None:
    """Render `bars` on either side of zero, labelled at the right."""
    x = alt.X("start:Q", title=title, axis=alt.Axis(format=axis_format, tickCount=5))
    base = _build_bar_base(pd.DataFrame(bars), 520)
    chart = alt.layer(
        base.mark_bar(color=BLUE).encode(x=x, x2="stop:Q"),
        alt.Chart(pd.DataFrame({"start": [0]})).mark_rule(color=get_text_colour()).encode(x="start:Q"),
        base.mark_text(align="left", dx=8, color=get_text_colour()).encode(x=alt.value("width"), text="text:N"),
    )
    st.altair_chart(chart, height=_ROW_HEIGHT * len(bars) + 56, width="stretch", alt=alt_text)


def render_heat_map(rows: Iterable[HeatMapCell], x_title: str, y_title: str | None, alt_text: str) -> None:
    cells = pd.DataFrame(rows, columns=HeatMapCell._fields)
    x = alt.X("state:N", sort=None, title=x_title).axis(orient="top", labelAngle=0, labelLimit=150, labelFlush=False)
    y_axis = alt.Axis(labelLimit=520, ticks=False, labelOverlap=False, labelFlush=False)
    y = alt.Y("line:N", sort=None, title=y_title, axis=y_axis)
    tooltip = [alt.Tooltip(f"{field}:N", title=" " * i) for i, field in enumerate(["line", "state", "detail"], 1)]
    base = alt.Chart(cells).encode(x=x, y=y, tooltip=tooltip)
    fill_colour = alt.Color("share:Q", scale=alt.Scale(domain=[0, 1], range=["#F2F7FB", BLUE]), legend=None)
    text_colour = alt.when("datum.share > 0.7 && !datum.faint").then(alt.value("white")).otherwise(alt.value("#1B1D22"))
    faded_base = base.transform_calculate(share="datum.faint ? datum.share / 3 : datum.share")
    rectangles = faded_base.mark_rect(stroke="white").encode(color=fill_colour)
    chart = rectangles + base.mark_text().encode(text="text:N", color=text_colour)
    st.altair_chart(chart, height=26 * cells["line"].nunique() + 80, width="stretch", alt=alt_text)


def render_unit_curves(points: pd.DataFrame, x_title: str, y_title: str, show_points: bool, alt_text: str) -> None:
    """Render one curve per state on the unit square, with the diagonal for reference.

    `points` has the columns state, x and y. States differ in dash pattern as well as colour.
    """
    unit_scale, states = alt.Scale(domain=[0, 1]), list(dict.fromkeys(points["state"]))
    x, y = alt.X("x:Q", title=x_title, scale=unit_scale), alt.Y("y:Q", title=y_title, scale=unit_scale)
    legend = alt.Legend(title=None, orient="bottom", columns=3)
    colour = alt.Color("state:N", legend=legend).scale(domain=states, range=_PALETTE)
    dash = alt.StrokeDash("state:N", legend=legend).scale(domain=states)
    lines = alt.Chart(points.reset_index(names="step")).mark_line(point=show_points)
    lines = lines.encode(x.axis(format="%"), y.axis(format="%"), colour, dash, order="step:Q")
    diagonal = (
        alt.Chart(pd.DataFrame({"x": [0, 1], "y": [0, 1]})).mark_line(color=GREY, size=1).encode(x="x:Q", y="y:Q")
    )
    st.altair_chart(lines + diagonal, height=360, width="stretch", alt=alt_text)


def render_bivariate_plot(x: pd.Series, y: pd.Series, x_title: str, y_title: str) -> None:
    """Plot `y` against `x`: a scatter plot if both are continuous, box plots if one is, else a heat map."""
    rows = pd.DataFrame({"x": x, "y": y}).dropna()
    is_continuous = {axis: is_numeric_column(rows[axis]) and rows[axis].nunique() > 6 for axis in "xy"}
    titles = {"x": x_title, "y": y_title}
    if not any(is_continuous.values()):
        counts = rows.groupby(["x", "y"], observed=True).size().unstack(fill_value=0)
        fractions = counts.div(counts.sum(axis=1), axis=0).iloc[:12, :8]
        cells = (
            HeatMapCell(format_state(x_state), format_state(y_state), fraction, f"{fraction:.0%}", f"{fraction:.0%}")
            for (x_state, y_state), fraction in fractions.stack().items()
        )
        render_heat_map(cells, y_title, x_title, "Shares of one for each state of the other")
        return
    scale = alt.Scale(zero=False)
    if all(is_continuous.values()):
        base = alt.Chart(rows.sample(min(len(rows), 600), random_state=0))
        base = base.encode(alt.X("x:Q", title=x_title, scale=scale), alt.Y("y:Q", title=y_title, scale=scale))
        trend = base.transform_loess("x", "y", bandwidth=0.6).mark_line(color=ORANGE)
        chart, height = base.mark_circle(color=BLUE, opacity=0.3) + trend, 230
    else:
        numeric_axis, category_axis = ("x", "y") if is_continuous["x"] else ("y", "x")
        groups = rows.groupby(category_axis, observed=True)[numeric_axis]
        boxes = groups.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack().head(25)
        boxes = pd.DataFrame(boxes.to_numpy(), columns=list("abcde")).assign(state=list(map(format_state, boxes.index)))
        base = alt.Chart(boxes).encode(
            alt.Y("state:N", sort=None, title=titles[category_axis]).axis(labelOverlap=False)
        )
        chart = (
            base.mark_rule(color=GREY).encode(alt.X("a:Q", title=titles[numeric_axis], scale=scale), x2="e:Q")
            + base.mark_bar(color=BLUE).encode(x="b:Q", x2="d:Q")
            + base.mark_tick(color=ORANGE, thickness=3).encode(x="c:Q")
        )
        height = 90 + 16 * max(len(boxes), 5)
    st.altair_chart(chart, height=height, width="stretch", alt="How the two variables go together")


def get_text_colour() -> str:
    return "#E6E6E6" if st.context.theme.type == "dark" else "#31333F"

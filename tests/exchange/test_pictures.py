import io
from functools import partial
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import resvg_py
from PIL import Image

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.browser.conftest import chromium  # noqa: F401
from tests.exchange.samples import SPECIAL_CHARACTER_NAMES, make_random_graph
from workbench.exchange.graphs import write_graph
from workbench.exchange.pictures import picture_file
from workbench.exchange.scene import build_scene
from workbench.review.statuses import EDGE_STYLES


def test_svg_escapes_node_names():
    graph = make_random_graph(np.random.default_rng(0), [*SPECIAL_CHARACTER_NAMES, "bell\a"])
    root = ElementTree.fromstring(picture_file(graph, "svg").data)
    assert {element.text for element in root.findall(".//{*}text")} >= {*SPECIAL_CHARACTER_NAMES, "bell"}
    assert {element.tag.partition("}")[2] for element in root.iter()} == {
        "svg",
        "g",
        "rect",
        "path",
        "polygon",
        "text",
        "title",
    }


def test_edge_types_have_distinct_arrowheads_and_legend_entries():
    graph = nx.DiGraph([("a", "b"), ("c", "d", {"direction_known": False})], hidden_causes=[("a", "b")])
    details = pd.DataFrame({"source": ["a"], "target": ["b"], "weight": [0.5], "status": ["confirmed"]})
    root = ElementTree.fromstring(picture_file(graph, "svg", details, labels={"a": "Age"}).data)
    edges = (element for element in root.findall("{*}g[{*}title]") if element.find("{*}path") is not None)
    assert {element.findtext("{*}title"): len(element.findall("{*}polygon")) for element in edges} == {
        "Age → b, confirmed, weight 0.50": 1,
        "Age ← a hidden cause → b": 2,
        "c – d": 0,
    }
    scene = build_scene(graph, details)
    assert scene.legend == [EDGE_STYLES[key] for key in ("confirmed", "unsettled", "hidden")]
    assert scene.curves[0].curvature != scene.curves[1].curvature


def test_scene_avoids_overlapping_boxes_and_curves_around_nodes():
    names = [f"{'A rather long question ' * 6}{index}" for index in range(20)]
    boxes = build_scene(make_random_graph(np.random.default_rng(1), names)).boxes.values()
    assert all((abs(a.center - b.center) > a.half_size + b.half_size).any() for a, b in combinations(boxes, 2))
    assert len({tuple(box.lines) for box in boxes}) == 20
    collinear_scene = build_scene(nx.DiGraph(["ab", "bc", "ac"]), positions={"a": (0, 0), "b": (0, 90), "c": (0, 180)})
    assert [(curve.source, curve.target) for curve in collinear_scene.curves if curve.curvature] == [("a", "c")]


def test_png_renders_labels_and_reports_missing_glyphs(tmp_path, monkeypatch):
    assert write_graph(nx.DiGraph([("Größe", "b")]), tmp_path / "g.png") == ()
    assert np.asarray(Image.open(tmp_path / "g.png").convert("L")).min() < 60  # only text is that dark
    export = picture_file(nx.DiGraph([("a", "\U00013460\U00018b00\U0002ebf0")]), "png")
    assert has_notice(export.notices, "missing_glyphs")
    monkeypatch.setattr(resvg_py, "svg_to_bytes", partial(resvg_py.svg_to_bytes, skip_system_fonts=True))
    with raises_code(wb.ExecutionError, "missing_font"):
        picture_file(nx.DiGraph(["ab"]), "png")


def test_large_png_is_scaled_to_pixel_limit():
    data = picture_file(nx.DiGraph(["ab"]), "png", positions={"a": (0, 0), "b": (40_000, 20_000)}).data
    assert np.prod(Image.open(io.BytesIO(data)).size) < 31e6


def test_html_page_works_offline_and_escapes_names(chromium, tmp_path):  # noqa: F811
    script_payload = "</script><img src=x onerror='window.ran = 1'> href"
    graph = nx.DiGraph([(script_payload, "b"), ("c", "{{ 7 * 7 }}")])
    (tmp_path / "g.html").write_bytes(picture_file(graph, "html", title=script_payload).data)
    page, events = chromium.new_context(offline=True).new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error))
    page.on("console", lambda message: events.append(message.text))
    page.goto((tmp_path / "g.html").as_uri())
    page.fill("#search", "HREF")
    assert page.evaluate("edges.map((edge) => edge.color.opacity)") == [1, 0.12]
    position, box = (
        page.evaluate("network.canvasToDOM(network.getPosition(0))"),
        page.locator("#graph").bounding_box(),
    )
    page.mouse.move(position["x"], position["y"] + box["y"], steps=2)
    assert page.wait_for_selector(".vis-tooltip").inner_text() == page.inner_text("h1") == script_payload
    assert page.evaluate("window.ran") is None and events == [(tmp_path / "g.html").as_uri()]

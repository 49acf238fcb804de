"""Renders a graph as SVG, PNG or an interactive HTML page that works offline."""

from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from workbench.data.readers.documents import ExportedFile, FileFormat
from workbench.errors import InvalidParameterError
from workbench.exchange.scene import FONT_FAMILY, FONT_SIZE, NODE_FILL_COLOR, TEXT_COLOR, Scene, build_scene
from workbench.exchange.svg import render_png, render_svg
from workbench.messages import format_names, quote_name
from workbench.review.statuses import EDGE_STYLES, GREY

PICTURE_FORMATS = {
    file_format.key: file_format
    for file_format in (
        FileFormat("png", "PNG", ".png", "A picture for slides and messages."),
        FileFormat("svg", "SVG", ".svg", "A picture that stays sharp at any size, for print."),
        FileFormat("html", "Web page", ".html", "A graph to search, zoom and drag, which works offline."),
    )
}


def picture_file(
    graph: nx.DiGraph,
    format: str,
    edges: pd.DataFrame | None = None,
    *,
    title: str = "Causal graph",
    **scene_options: Any,
) -> ExportedFile:
    """Render a graph as an image or an interactive HTML page.

    Parameters
    ----------
    graph : networkx.DiGraph
        The causal graph.
    format : {"png", "svg", "html"}
        The file format.
    edges : pandas.DataFrame, optional
        The columns source and target, with weight and status. They override the graph's edge attributes.
    title : str, default "Causal graph"
        The title of the HTML page.
    **scene_options
        `labels` (display name by node), `positions` (pixel coordinates by node, used only if every node has
        them) and `outcome` (a node to highlight).

    Returns
    -------
    ExportedFile
        The file content (`data`), and `notices` on labels that a PNG cannot show.

    Raises
    ------
    InvalidParameterError
        If `format` is unknown.
    InvalidGraphError
        If `graph` is empty or has a directed cycle.
    ExecutionError
        If `format` is "png" and no font is installed.

    Examples
    --------
    >>> from workbench.exchange.pictures import picture_file
    >>> picture_file(graph, "svg", outcome="Exam score").data[:4]
    b'<svg'
    """
    if format not in PICTURE_FORMATS:
        message = f"There is no picture format {quote_name(format)}. Choose from {format_names(PICTURE_FORMATS)}."
        raise InvalidParameterError(message, code="unknown_format")
    scene = build_scene(graph, edges, **scene_options)
    if format == "png":
        return render_png(scene)
    return ExportedFile((render_svg(scene) if format == "svg" else _render_html_page(scene, title)).encode())


def _render_html_page(scene: Scene, title: str) -> str:
    from pyvis.network import Network  # lazy, because pyvis imports IPython

    network, ids = Network(directed=True), {name: index for index, name in enumerate(scene.boxes)}
    for name, box in scene.boxes.items():
        network.add_node(
            ids[name],
            "\n".join(box.lines) or " ",
            shape="box",
            color={"background": NODE_FILL_COLOR, "border": TEXT_COLOR if box.is_outcome else GREY},
            borderWidth=3 if box.is_outcome else 1,
            title=box.label,
            x=float(box.center[0]),
            y=float(box.center[1]),
        )
    for curve in scene.curves:
        style = EDGE_STYLES[curve.style]
        arrowheads = zip(("from", "to"), curve.arrowheads, strict=True)
        network.add_edge(
            ids[curve.source],
            ids[curve.target],
            title=curve.tooltip,
            width=curve.width,
            color={"color": style.color},
            dashes=style.dashes or False,
            arrows={endpoint: {"enabled": has_head, "scaleFactor": 0.75} for endpoint, has_head in arrowheads},
            smooth={
                "enabled": bool(curve.curvature),
                "type": "curvedCW" if curve.curvature > 0 else "curvedCCW",
                "roundness": abs(curve.curvature),
            },
        )
    library_path = Path(network.template_dir).parent / "lib" / "vis-9.1.2" / "vis-network.min.js"
    network.set_template_dir(str(Path(__file__).parent), "picture.html")
    network.templateEnv.autoescape = True
    network.templateEnv.globals.update(
        title=title,
        scene=scene,
        font={"face": FONT_FAMILY, "size": FONT_SIZE, "color": TEXT_COLOR},
        library=library_path.read_text(encoding="utf-8").partition("//# sourceMappingURL")[0],
    )
    return network.generate_html()

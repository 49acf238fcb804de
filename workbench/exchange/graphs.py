"""Reads and writes graphs in all supported formats, and reads background knowledge."""

from collections import ChainMap
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from workbench.data.readers.documents import (
    ExportedFile,
    FileFormat,
    assign_unique_identifiers,
    decode_document,
    format_renames,
    prefix_errors_with_file_name,
    write_exported_file,
)
from workbench.data.readers.table import read_file_bytes
from workbench.errors import FileFormatError, InvalidParameterError, LimitExceededError
from workbench.exchange import delimited, dot, node_link, tetrad, tetrad_knowledge
from workbench.exchange.edge_list import build_graph_edge_table
from workbench.exchange.graph_builder import GraphBuilder, ImportedGraph
from workbench.exchange.matching import match_columns
from workbench.exchange.pictures import PICTURE_FORMATS, picture_file
from workbench.graph.causal_graph import to_networkx
from workbench.graph.knowledge import Knowledge
from workbench.graph.latent_projection import read_measured_graph
from workbench.messages import Notice, format_names, quote_name

__all__ = [
    "FORMATS",
    "ImportedGraph",
    "graph_file",
    "match_columns",
    "parse_graph",
    "parse_knowledge",
    "read_graph",
    "read_knowledge",
    "write_graph",
]

FORMATS = {
    file_format.key: file_format
    for file_format in (
        delimited.EDGE_LIST_FORMAT,
        delimited.MATRIX_FORMAT,
        node_link.JSON_FORMAT,
        node_link.GRAPHML_FORMAT,
        dot.DOT_FORMAT,
        dot.DAGITTY_FORMAT,
        tetrad.TETRAD_FORMAT,
    )
}
OUTPUT_FORMATS: Mapping[str, FileFormat] = ChainMap[str, Any](PICTURE_FORMATS, FORMATS)
MAX_FILE_BYTES = 20 * 2**20


def parse_graph(data: bytes, file_name: str = "") -> ImportedGraph:
    """Parse a graph from bytes. The format is detected from the content.

    Parameters
    ----------
    data : bytes
        An edge list, adjacency matrix, JSON, GraphML, DOT, DAGitty or Tetrad file.
    file_name : str, optional
        The file name, used in error messages and as a hint for the format.

    Returns
    -------
    ImportedGraph
        The graph (`graph`, `pattern`) and the `notices` on how the file was interpreted.

    Raises
    ------
    FileFormatError
        If `data` is not a graph in a supported format.
    InvalidGraphError
        If the graph has a directed cycle.
    LimitExceededError
        If the file or the graph exceeds a size limit.

    Examples
    --------
    >>> from workbench.exchange.graphs import parse_graph
    >>> list(parse_graph(b"dag { a -> b }").graph.edges)
    [('a', 'b')]
    """
    _validate_file_size(data)
    with prefix_errors_with_file_name(file_name):
        return _detect_and_parse(data, Path(file_name).suffix.lower()).build_graph()


def _detect_and_parse(data: bytes, suffix: str) -> GraphBuilder:
    """Detect the format of `data` from its content and `suffix`, and parse it into a GraphBuilder."""
    if suffix in (".bif", ".net"):
        node_link.raise_model_file_error()
    for graph_format in FORMATS.values():
        if builder := graph_format.parse(data, suffix):
            return builder
    text = decode_document(data)
    if tetrad_knowledge.KNOWLEDGE_HEADER_PATTERN.search(text):
        raise FileFormatError(
            "This is a Tetrad knowledge file, not a graph. Open it as knowledge.", code="wrong_file_type"
        )
    if suffix in (".dot", ".gv", ".dagitty"):
        raise FileFormatError(
            "DOT starts with “digraph {” and DAGitty with “dag {”. Add that, and a closing “}”.", code="syntax_error"
        )
    return delimited.read_delimited_graph(text)


def parse_knowledge(data: bytes, columns: Collection[str] = ()) -> Knowledge:
    """Parse background knowledge from the bytes of a Tetrad knowledge file.

    Parameters
    ----------
    data : bytes
        The file content.
    columns : collection of str, optional
        The column names against which wildcards such as `X*` are expanded.

    Returns
    -------
    Knowledge
        The required edges, forbidden edges and tiers.

    Raises
    ------
    FileFormatError
        If `data` is not a valid Tetrad knowledge file.
    InvalidParameterError
        If a wildcard matches none of `columns`.
    LimitExceededError
        If the file exceeds a size limit.

    Examples
    --------
    >>> from workbench.exchange.graphs import parse_knowledge
    >>> lines = [b"/knowledge", b"addtemporal", b"1 a", b"2 x*"]
    >>> parse_knowledge(bytes([10]).join(lines), ["x1", "x2"]).tiers
    (('a',), ('x1', 'x2'))
    """
    _validate_file_size(data)
    return tetrad_knowledge.read_tetrad_knowledge(decode_document(data), columns)


def _validate_file_size(data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        problem = f"The file is larger than {MAX_FILE_BYTES // 2**20} MB, the limit for a graph or knowledge."
        raise LimitExceededError(f"{problem} Choose another.", code="file_too_large")


def graph_file(graph: nx.DiGraph, format: str, edges: pd.DataFrame | None = None) -> ExportedFile:
    """Serialize a graph to bytes, as `write_graph` does to a file.

    Parameters
    ----------
    graph : networkx.DiGraph
        The causal graph.
    format : {"edges", "matrix", "json", "graphml", "dot", "dagitty", "tetrad"}
        The file format.
    edges : pandas.DataFrame, optional
        The columns source and target, and any edge attributes to write with them.

    Returns
    -------
    ExportedFile
        The file content (`data`), and `notices` on what the format cannot express.

    Raises
    ------
    InvalidParameterError
        If `format` is unknown.
    InvalidGraphError
        If `graph` has a directed cycle.

    Examples
    --------
    >>> from workbench.exchange.graphs import graph_file
    >>> graph_file(nx.DiGraph([("a", "b")]), "dagitty").data.decode().splitlines()
    ['dag {', '"a"', '"b"', '"a" -> "b"', '}']
    """
    if format not in FORMATS:
        message = f"There is no graph format {quote_name(format)}. Choose from {format_names(FORMATS, 12)}."
        raise InvalidParameterError(message, code="unknown_format")
    notices: list[Notice] = []
    graph_format, (original, dag) = FORMATS[format], read_measured_graph(graph, notices)
    if len(original.nodes) < len(graph):  # no writer marks latent nodes
        graph = to_networkx(original, dag)
    table = build_graph_edge_table(graph, edges)
    names = assign_unique_identifiers(map(str, graph), graph_format.sanitize_name)
    table[["source", "target"]] = table[["source", "target"]].map(names.get)
    messages = graph_format.describe_losses(original)
    if changes := format_renames(names.items()):
        messages.append(f"This format cannot hold every character, so it writes {changes}.")
    notices += [Notice(text, code="lossy_export") for text in messages]
    return ExportedFile(graph_format.write(original.rename_nodes(names), table), tuple(notices))


def export_graph(
    graph: nx.DiGraph, format: str, edges: pd.DataFrame | None = None, **scene_options: Any
) -> ExportedFile:
    """Serialize `graph` in `format`, a key of `OUTPUT_FORMATS`. Only pictures use `scene_options`."""
    if format in PICTURE_FORMATS:
        return picture_file(graph, format, edges, **scene_options)
    return graph_file(graph, format, edges)


def read_graph(path: str | PathLike[str]) -> nx.DiGraph:
    """Read a causal graph from a file. The format is detected from the content.

    Parameters
    ----------
    path : str or path-like
        An edge list, adjacency matrix, JSON, GraphML, DOT, DAGitty or Tetrad file.

    Returns
    -------
    networkx.DiGraph
        A graph for `fit`. Any notes on how the file was interpreted are in `graph.graph["notices"]`.

    Raises
    ------
    FileFormatError
        If the file is not a graph in a supported format.
    InvalidGraphError
        If the graph has a directed cycle.
    LimitExceededError
        If the file or the graph exceeds a size limit.

    Examples
    --------
    >>> notices = wb.write_graph(nx.DiGraph([("a", "b")]), "graph.dot")
    >>> list(wb.read_graph("graph.dot").edges)
    [('a', 'b')]
    """
    imported = parse_graph(read_file_bytes(path), Path(path).name)
    graph = imported.graph
    if imported.notices:
        graph.graph["notices"] = [notice.text for notice in imported.notices]
    return graph


def read_knowledge(path: str | PathLike[str], columns: Collection[str] = ()) -> Knowledge:
    """Read background knowledge from a Tetrad knowledge file.

    Parameters
    ----------
    path : str or path-like
        The file.
    columns : collection of str, optional
        The column names against which wildcards such as `X*` are expanded.

    Returns
    -------
    Knowledge
        The required edges, forbidden edges and tiers.

    Raises
    ------
    FileFormatError
        If the file is not a valid Tetrad knowledge file.
    InvalidParameterError
        If a wildcard matches none of `columns`.
    LimitExceededError
        If the file exceeds a size limit.

    Examples
    --------
    >>> with open("knowledge.txt", "w") as file:
    ...     for line in ["/knowledge", "addtemporal", "1 Tutoring", "2 Sleep"]:
    ...         print(line, file=file)
    >>> wb.read_knowledge("knowledge.txt").tiers
    (('Tutoring',), ('Sleep',))
    """
    return parse_knowledge(read_file_bytes(path), columns)


def write_graph(graph: nx.DiGraph, path: str | PathLike[str], format: str | None = None) -> tuple[Notice, ...]:
    """Write a causal graph to a graph file or an image.

    Parameters
    ----------
    graph : networkx.DiGraph
        The causal graph.
    path : str or path-like
        The output file.
    format : str, optional
        One of "edges", "matrix", "json", "graphml", "dot", "dagitty", "tetrad", "png", "svg" and "html".
        By default it is inferred from the suffix of `path`; .csv means "edges".

    Returns
    -------
    tuple of Notice
        What the format cannot express.

    Raises
    ------
    InvalidParameterError
        If `format` or the suffix is unknown.
    InvalidGraphError
        If `graph` has a directed cycle.

    Examples
    --------
    >>> wb.write_graph(graph, "graph.json")
    ()
    """
    return write_exported_file(path, export_graph(graph, format or infer_graph_format(path)))


def infer_graph_format(path: str | PathLike[str]) -> str:
    """Return the key of the first graph or image format with the suffix of `path`."""
    key_by_suffix = {entry.suffix: key for key, entry in reversed(list(OUTPUT_FORMATS.items()))} | {".gv": "dot"}
    if (suffix := Path(path).suffix.lower()) not in key_by_suffix:
        suffixes = ", ".join(sorted(key_by_suffix))
        message = f"Cannot write {quote_name(Path(path).name)}. End the name in one of {suffixes}."
        raise InvalidParameterError(message, code="unknown_format")
    return key_by_suffix[suffix]

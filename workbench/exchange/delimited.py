"""Reads edge lists and adjacency matrices from delimited text.

The data table reader is unsuitable: it would drop a last edge from a variable named "total" as a totals row.
"""

import csv
import io
import unicodedata
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from workbench import limits
from workbench.data.readers.documents import check_variable_count, format_excerpt, raise_line_error
from workbench.data.spreadsheets import to_safe_csv, unescape_formula
from workbench.errors import FileFormatError
from workbench.exchange.graph_builder import GraphBuilder, parse_finite_float
from workbench.exchange.graph_format import AMBIGUITY_LOSS, LAGS_LOSS, UNDIRECTED_LOSS, GraphFormat
from workbench.graph.causal_graph import DIRECTED, UNDIRECTED, CausalGraph, Edge, Mark
from workbench.messages import Notice, format_names, format_pairs, pluralize

NumberedRow = tuple[int, list[str]]  # line number and cells

_ENDPOINT_COLUMN_NAMES = (("source", "target"), ("from", "to"), ("cause", "effect"), ("parent", "child"))
_MAX_HEADER_SEARCH_ROWS = 20
_ZERO_TOKENS = {"", "0", "0.0", "false", "-", "."}


_MARKS = {-1.0: Mark.TAIL, 1.0: Mark.ARROW, 2.0: Mark.CIRCLE}  # of causal-learn, at the row's variable


def normalize_node_name(name: str) -> str:
    """Normalize the Unicode form and whitespace of `name`, as for the column names of a data table."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\u200b", "").replace("\ufeff", "").split())


def read_delimited_graph(text: str) -> GraphBuilder:
    """Parse `text` as an edge list or an adjacency matrix, detecting its delimiter and header row."""
    for delimiter in ",;\t|":
        leading_rows = list(islice(_generate_rows(text, delimiter, strict=False), _MAX_HEADER_SEARCH_ROWS))
        for index, (_, header) in enumerate(leading_rows):
            keys = [cell.lower().replace(" ", "_") for cell in header]
            rows = islice(_generate_rows(text, delimiter), index + 1, None)
            if index + 1 < len(leading_rows) and _is_matrix_header(header, leading_rows[index + 1][1]):
                builder = _parse_adjacency_matrix(header, rows)
            elif endpoint_columns := _find_endpoint_columns(keys):
                builder = _parse_edge_list(keys, endpoint_columns, rows)
            else:
                continue
            if skipped_count := sum(not row[0].startswith("sep=") for _, row in leading_rows[:index]):
                message = f"Skipped {pluralize(skipped_count, 'line')} above the column names."
                builder.notices.insert(0, Notice(message, code="skipped_rows"))
            return builder
    raise FileFormatError(
        "This is no graph in a known format. An edge list needs columns named source and target, and an "
        "adjacency matrix needs the names of the variables in its first row. Add them.",
        code="unknown_format",
    )


def _find_endpoint_columns(keys: list[str]) -> tuple[str, str] | None:
    return next((pair for pair in _ENDPOINT_COLUMN_NAMES if set(pair) <= set(keys)), None)


def _generate_rows(text: str, delimiter: str, strict: bool = True) -> Iterator[NumberedRow]:
    """Yield the non-empty rows of `text` with their line numbers, without trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            while row and not row[-1].strip():
                row.pop()
            if cells := row[: 2 * limits.MAX_COLUMN_COUNT]:
                yield reader.line_num, [unescape_formula(normalize_node_name(cell)) for cell in cells]
    except csv.Error:
        if strict:
            raise_line_error(reader.line_num, "a quote is not closed, or a cell is far too long")


def _parse_edge_list(keys: list[str], endpoint_columns: tuple[str, str], rows: Iterator[NumberedRow]) -> GraphBuilder:
    builder = GraphBuilder()
    for line_number, row in rows:
        record = dict(zip(keys, row, strict=False))
        source, target = (record.get(column, "") for column in endpoint_columns)
        if len(row) > len(keys):
            problem = "there are more cells than column names; a name with a separator needs quotes"
            raise_line_error(line_number, problem)
        if (source.lower(), target.lower()) == endpoint_columns and [cell.lower() for cell in row] == keys:
            continue
        if source and target:
            builder.add_record({**record, "source": source, "target": target})
        elif name := source or target:
            builder.add_node(name)
            if len(builder.notices) < 5:
                text = f"Line {line_number:,} names only {format_excerpt(name)}, so it adds a variable and no edge."
                builder.notices.append(Notice(text, code="isolated_node"))
        else:
            raise_line_error(line_number, "the edge has no names")
    directed_edges = {(a, b) for a, b, marks in builder.edges if marks == DIRECTED}
    reciprocal = {edge for edge in directed_edges if edge[::-1] in directed_edges}
    if reciprocal and endpoint_columns == ("from", "to"):  # bnlearn's convention
        builder.edges = [
            Edge(a, b, UNDIRECTED if marks == DIRECTED and (a, b) in reciprocal else marks)
            for a, b, marks in builder.edges
        ]
        builder.stored_orientations -= reciprocal
        text = f"Listed both ways, so read as unsettled: {format_pairs((a, b) for a, b in reciprocal if a < b)}."
        builder.notices.append(Notice(text, code="reciprocal_edges"))
    return builder


def _parse_matrix_entry(cell: str) -> float | None:
    return 0.0 if cell.lower() in _ZERO_TOKENS else 1.0 if cell.lower() in ("true", "x") else parse_finite_float(cell)


def _is_matrix_header(header: list[str], row: list[str]) -> bool:
    """Return whether `row`, which follows `header`, is numeric apart from an optional label found in `header`."""
    keys, label = [cell.lower() for cell in header], row[0].lower()
    is_labeled = label in filter(None, keys)
    if _find_endpoint_columns(keys) and not is_labeled:
        return False
    if not header[0] and len(row) > 2 and _parse_matrix_entry(row[-1]) is not None:
        return True  # an empty corner cell implies a matrix; errors are reported later
    if len(row) < 2 - (header[0] == "") or any(_parse_matrix_entry(cell) is None for cell in row[1:]):
        return False
    return is_labeled or (len(row) == len(header) and _parse_matrix_entry(label) is not None)


def _parse_adjacency_matrix(header: list[str], body: Iterator[NumberedRow]) -> GraphBuilder:
    check_variable_count(len(header) - 1)
    rows = list(islice(body, limits.MAX_COLUMN_COUNT + 1))
    labels, names = [row[0] for _, row in rows], header[-len(rows) :]
    label_by_lowercase = {label.lower(): label for label in labels}
    matched_names = [name if name in labels else label_by_lowercase.get(name.lower(), name) for name in names]
    if len(header) - len(rows) in (0, 1) and sorted(labels) == sorted(matched_names):
        rows, names = [(line_number, row[1:]) for line_number, row in rows], matched_names
    elif len(header) == len(rows) and all(header) and all(len(row) == len(rows) for _, row in rows):
        labels = names
    else:
        mismatched = format_names(sorted(set(labels) ^ set(header[1:])))
        raise FileFormatError(
            f"This looks like an adjacency matrix, but its rows and columns differ: {mismatched}. "
            "Give each variable one row and one column. An edge list needs columns named source and target.",
            code="matrix_label_mismatch",
        )
    builder = GraphBuilder()
    entries: dict[tuple[str, str], float] = {}
    if len({builder.add_node(name) for name in names}) < len(names):
        raise FileFormatError("Two columns of the matrix have the same name. Give each its own.", code="duplicate_name")
    for label, (line_number, row) in zip(labels, rows, strict=True):
        if len(row) > len(names) or None in (values := [_parse_matrix_entry(cell) for cell in row]):
            raise_line_error(line_number, "a row of an adjacency matrix needs one number for each variable")
        entries |= {(label, name): value for name, value in zip(names, values, strict=False) if value}
    _add_matrix_edges(builder, entries)
    return builder


def _add_matrix_edges(builder: GraphBuilder, entries: dict[tuple[str, str], float]) -> None:
    """Add the edges for the nonzero `entries`, read as causal-learn endpoint marks or as row-causes-column."""
    values = set(entries.values())
    if values - {1} and values <= _MARKS.keys() and all((b, a) in entries for a, b in entries):
        for (a, b), mark in entries.items():
            if a <= b:
                builder.add_edge((_MARKS[mark], _MARKS[entries[b, a]]), a, b)
        text = "Read as causal-learn writes a matrix: -1 at a cause, 1 at its effect, and 2 for a circle."
    else:
        for (a, b), value in entries.items():
            if entries.get((b, a)) != value:
                builder.add_edge(DIRECTED, a, b)
            elif a <= b:
                builder.add_edge(UNDIRECTED, a, b)
        text = (
            "Each row of the matrix is read as a cause of the columns that it marks, and a pair marked both ways as "
            "unsettled. If your tool puts causes in the columns, transpose the matrix."
        )
    builder.notices.append(Notice(text, code="matrix_convention"))


def _write_matrix(graph: CausalGraph, edges: pd.DataFrame) -> bytes:
    pairs = graph.directed_edges | graph.undirected_edges | {edge[::-1] for edge in graph.undirected_edges}
    rows = [[a, *(int((a, b) in pairs) for b in graph.nodes)] for a in graph.nodes]
    return to_safe_csv(pd.DataFrame(rows, columns=["", *graph.nodes]))


_ISOLATED_LOSS = {"isolated_nodes": "An edge list has no row for a variable without edges: {}."}

# Neither has `parse`: any file that no other format recognizes is read as delimited text.
EDGE_LIST_FORMAT = GraphFormat(
    "edges",
    "Edge list",
    ".csv",
    "One row for each edge, for spreadsheets and scripts.",
    lambda graph, edges: to_safe_csv(edges),
    sanitize_name=normalize_node_name,
    losses=_ISOLATED_LOSS | LAGS_LOSS | UNDIRECTED_LOSS | AMBIGUITY_LOSS,
)
MATRIX_FORMAT = GraphFormat(
    "matrix",
    "Adjacency matrix",
    ".csv",
    "A square table with a 1 where the row causes the column.",
    _write_matrix,
    sanitize_name=normalize_node_name,
    losses={
        **LAGS_LOSS,
        "undirected_edges": "Unsettled links are marked both ways: {}.",
        "bidirected_edges": "A matrix cannot hold hidden common causes, so these are left out: {}.",
        "possibly_confounded_pairs": "A matrix cannot say that a hidden common cause may be behind {}.",
        **AMBIGUITY_LOSS,
    },
)

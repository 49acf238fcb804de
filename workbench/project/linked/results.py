"""Results derived from a project of linked tables, each cached on its inputs."""

import json
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from workbench.caching import memoize
from workbench.data.readers.cells import CellGrid
from workbench.data.readers.documents import parse_json
from workbench.data.readers.table import infer_column_types
from workbench.data.spreadsheets import to_safe_csv
from workbench.errors import ProjectStateError
from workbench.messages import Notice, quote_name
from workbench.project.linked.state import LinkedProject, LinkedSource
from workbench.project.results import compute_graph_layout
from workbench.project.storage.tables import load_cells
from workbench.relational.linking import LinkedTables, link_tables
from workbench.relational.means import MeanAggregationTest
from workbench.relational.model import RelationalModel
from workbench.relational.rpcd import RpcdResult
from workbench.relational.schema import Schema
from workbench.relational.sentences import describe_dependency
from workbench.review.dependencies import ReviewedModel, get_verdict_dependency, review_dependencies


def get_text_frame(cells: CellGrid, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Return `columns` of `cells` as untyped text. Keys need this: typing would equate 007 with 7, and A with a."""
    return cells.grid.select(list(cells.grid.column_names if columns is None else columns)).to_pandas()


@memoize(maxsize=2)
def load_table_cells(source: LinkedSource) -> dict[str, CellGrid]:
    return {name: load_cells(source.path, name) for name in source.origins}


@memoize(maxsize=2)
def get_linked_tables(source: LinkedSource) -> LinkedTables:
    """Link the tables of `source`, with key columns as text and attribute columns typed."""
    frames, notices = {}, []
    for name, cells in load_table_cells(source).items():
        keys, columns, table_notices = source.keys[name], cells.grid.column_names, cells.notices
        key_columns = [column for column in columns if column == keys.key or column in keys.references]
        frames[name] = get_text_frame(cells, key_columns)
        if attributes := [column for column in columns if column not in (*key_columns, *keys.left_out)]:
            attribute_cells = replace(cells, grid=cells.grid.select(attributes), notices=())
            table = infer_column_types(attribute_cells, source.origins[name].read_options)
            frames[name], table_notices = table.frame.assign(**frames[name]), (*table.notices, *table_notices)
        notices += [Notice(f"In {quote_name(name)}: {notice}", code="table_notice") for notice in table_notices]
    keys_by_table = {name: replace(keys, left_out=()) for name, keys in source.keys.items()}  # dropped above
    linked_tables = link_tables(frames, keys_by_table, skip_dangling=source.skip_dangling)
    return replace(linked_tables, notices=(*notices, *linked_tables.notices))


@memoize(maxsize=2)
def get_means_test(source: LinkedSource) -> MeanAggregationTest:
    return MeanAggregationTest(get_linked_tables(source))


def get_relational_schema(project: LinkedProject) -> Schema:
    if project.has_data:
        return get_linked_tables(project.source).schema
    if project.manual_schema is None:
        raise ProjectStateError("There is no schema yet. Add a kind of thing, or upload tables.", code="no_schema")
    return project.manual_schema


@memoize(maxsize=8)
def get_reviewed_model(project: LinkedProject) -> ReviewedModel:
    findings = project.current_run.findings if project.current_run else RpcdResult()
    ever_learned = {item for run in project.runs for item in set(run.findings.dependencies) - run.required_dependencies}
    return review_dependencies(get_relational_schema(project), findings, ever_learned, project.log)


def get_relational_model(project: LinkedProject) -> RelationalModel:
    return get_reviewed_model(project).orientation.model


def compute_attribute_layout(model: RelationalModel) -> dict[str, tuple[float, float]]:
    return compute_graph_layout(tuple(sorted(model.schema.class_by_attribute)), model.directed_edges, 0)


def get_attribute_positions(project: LinkedProject) -> dict[str, tuple[float, float]]:
    """Return the run's layout, which verdicts do not change, overridden by the positions that the user saved."""
    default_positions = compute_attribute_layout(get_relational_model(_strip_verdicts(project)))
    return {name: project.positions.get(name, position) for name, position in sorted(default_positions.items())}


@memoize(maxsize=2)
def _strip_verdicts(project: LinkedProject) -> LinkedProject:
    return replace(project, log=())


def export_model_json(project: LinkedProject) -> bytes:
    return json.dumps(get_relational_model(project).to_dict(), indent=2, ensure_ascii=False).encode()


def parse_relational_model(data: bytes) -> RelationalModel:
    return RelationalModel.from_dict(parse_json(data))


def build_decision_frame(project: LinkedProject) -> pd.DataFrame:
    """Return the decision log as a DataFrame, oldest entry first."""
    schema = get_relational_schema(project)
    valid = {item.dependency.undirected for item in get_reviewed_model(project).dependencies}
    rows = []
    for entry in project.log:
        verdict, dependency = entry.verdict, get_verdict_dependency(entry.verdict)
        step = "undo" if entry.undoes else "redo" if entry.redoes else "verdict"
        subject = dependency.cause, dependency.effect, " > ".join(dependency.path)
        text = describe_dependency(schema, dependency, verdict.is_directed) if dependency.undirected in valid else ""
        rows.append((entry.time, entry.reviewer, step, verdict.statement, *subject, text, verdict.reason))
    column_names = ["time", "reviewer", "step", "statement", "cause", "effect", "path", "sentence", "reason"]
    return pd.DataFrame(rows, columns=column_names)


def export_decisions_csv(project: LinkedProject) -> bytes:
    return to_safe_csv(build_decision_frame(project))

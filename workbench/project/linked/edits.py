"""Creation of and write operations on a project of linked tables. Each runs in one transaction."""

import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from workbench.errors import ConflictError, InsufficientDataError, InvalidParameterError
from workbench.messages import format_names, quote_name
from workbench.progress import report_progress
from workbench.project import catalog, jobs
from workbench.project.history import record_change
from workbench.project.linked import results
from workbench.project.linked.state import (
    LinkedProject,
    LinkedRequestSchema,
    LinkedResultSchema,
    RelationalRequest,
    TableKeysSchema,
    load_linked_project,
    read_linked_project,
)
from workbench.project.permissions import Permission, require_permission
from workbench.project.storage.database import (
    claim_event,
    get_timestamp,
    put_setting,
    update_mapping_setting,
    write_transaction,
)
from workbench.project.storage.log_rows import (
    DEPENDENCY_SUBJECT,
    append_log_entries,
    build_step_entries,
    encode_relational_node,
)
from workbench.project.storage.tables import Upload, drop_table, put_table, read_upload
from workbench.relational import discovery
from workbench.relational.dependencies import RelationalVariable, validate_acyclic_dependencies, validate_dependency
from workbench.relational.examples import COMPANY, company_tables
from workbench.relational.flattening import flatten
from workbench.relational.keys import TableKeys, infer_keys
from workbench.relational.means import MeanAggregationTest
from workbench.relational.model import RelationalModel
from workbench.relational.schema import Entity, Relationship, Schema
from workbench.review.decision_log import ReviewStep, get_effective_verdicts
from workbench.review.dependencies import (
    DEPENDENCY_STATEMENTS,
    get_dependency_verdicts,
    get_oriented_attribute_edges,
    get_verdict_dependency,
    make_dependency_verdict,
)
from workbench.review.statuses import Statement


def create_linked_project(name: str, uploads: Mapping[str, Upload]) -> Path:
    """Create a project from `uploads`, by table name. If there are none, the user defines the schema manually."""
    return catalog.create_project_file(name, "linked", lambda connection: _store_tables(connection, uploads, {}, {}))


def create_project_from_relational_model(name: str, model: RelationalModel) -> Path:
    def populate_project(connection: sqlite3.Connection) -> None:
        put_setting(connection, "schema", model.schema.to_dict())
        put_setting(connection, "positions", results.compute_attribute_layout(model))
        verdicts = [
            make_dependency_verdict(item, Statement.LINKED if item.pair in model.unsettled else Statement.CAUSES)
            for item in model.dependencies
        ]
        entries = build_step_entries(connection, (), verdicts, "", False)
        append_log_entries(connection, DEPENDENCY_SUBJECT, entries, encode_relational_node)

    return catalog.create_project_file(name, "linked", populate_project)


def create_company_project() -> Path:
    files = {name: frame.to_csv(index=False).encode() for name, frame in company_tables().items()}
    uploads = {name: read_upload(f"{name}.csv", data) for name, data in files.items()}

    def populate_project(connection: sqlite3.Connection) -> None:
        _store_tables(connection, uploads, {}, {})
        put_setting(connection, "confirmed", True)
        put_setting(connection, "versions", {"The model that generated the data": COMPANY.to_dict()})

    return catalog.create_project_file("Company example", "linked", populate_project)


def create_flattened_project(project: LinkedProject, table_name: str, variables: Iterable[RelationalVariable]) -> Path:
    """Create a single-table project with one row for each row of `table_name`, and `variables` as its columns."""
    frame = flatten(results.get_linked_tables(project.source), table_name, variables=variables)
    if len(frame.columns) < 2:
        message = "A graph needs at least two columns. Choose more, or look further."
        raise InsufficientDataError(message, code="too_few_columns")
    data = frame.to_csv(index=False, float_format="%.12g").encode()
    return catalog.create_project_from_bytes(f"{project.name}, by {table_name}", f"{table_name}.csv", data)


def put_tables(path: Path, uploads: Mapping[str, Upload]) -> None:
    """Add `uploads`, replacing tables of the same names. Keys are retained where the columns are unchanged."""
    source = load_linked_project(path).source
    existing_frames = {name: results.get_text_frame(cells) for name, cells in results.load_table_cells(source).items()}
    retained_keys = {
        name: keys
        for name, keys in source.keys.items()
        if name not in uploads or set(uploads[name].cells.grid.column_names) == set(existing_frames[name])
    }
    with record_change(path) as connection:
        _store_tables(connection, uploads, existing_frames, retained_keys)


def _store_tables(
    connection: sqlite3.Connection,
    uploads: Mapping[str, Upload],
    existing_frames: dict[str, pd.DataFrame],
    retained_keys: Mapping[str, TableKeys],
) -> None:
    for name, upload in uploads.items():
        put_table(connection, name, upload)
    keys = infer_keys(existing_frames | {name: results.get_text_frame(table.cells) for name, table in uploads.items()})
    for name, old_keys in retained_keys.items():  # an existing table may reference a new one
        new_references = {
            column: table
            for column, table in keys[name].references.items()
            if table not in existing_frames and column != old_keys.key
        }
        keys[name] = replace(old_keys, references=new_references | dict(old_keys.references))
    put_setting(connection, "keys", {name: TableKeysSchema.encode(table) for name, table in keys.items()})
    if keys != retained_keys:
        put_setting(connection, "confirmed", False)


def remove_table(path: Path, name: str) -> None:
    with record_change(path) as connection:
        records = {}
        for table, keys in read_linked_project(connection, path).source.keys.items():
            if table != name:
                references = {column: target for column, target in keys.references.items() if target != name}
                records[table] = TableKeysSchema.encode(keys.replace_references(references))
        drop_table(connection, name)
        put_setting(connection, "keys", records)


def set_table_keys(path: Path, table: str, keys: TableKeys) -> None:
    """Store the `keys` of `table`, even if the rows violate them, because a correction can take several edits."""
    if keys.key in keys.references:
        message = f"{quote_name(keys.key)} cannot both name the rows and refer to another table. Choose one."
        raise ConflictError(message, code="conflicting_keys")
    with record_change(path) as connection:
        update_mapping_setting(connection, "keys", {table: TableKeysSchema.encode(keys)})


def set_skip_dangling(path: Path, skip: bool) -> None:
    with write_transaction(path) as connection:
        put_setting(connection, "skip_dangling", skip)


def confirm_keys(path: Path) -> None:
    """Mark the keys as confirmed. Raise if the tables cannot be linked with them."""
    results.get_relational_schema(load_linked_project(path))
    with write_transaction(path) as connection:
        put_setting(connection, "confirmed", True)


def set_schema_member(path: Path, name: str, member: Entity | Relationship | None) -> None:
    """Add `member` to the manual schema, replacing any member called `name`. None removes that member."""
    with record_change(path) as connection:
        old_schema = read_linked_project(connection, path).manual_schema
        members = {item.name: item for item in old_schema.item_classes} if old_schema else {}
        if member and not isinstance(members.get(name, member), type(member)):
            raise InvalidParameterError(f"The name {quote_name(name)} is taken. Choose another.", code="duplicate_name")
        updated_members = (members | {name: member}).values()
        entities = tuple(item for item in updated_members if isinstance(item, Entity))
        relationships = tuple(item for item in updated_members if isinstance(item, Relationship))
        if not member and (dependent_names := [item.name for item in relationships if name in item.cardinalities]):
            message = f"{quote_name(name)} is linked by {format_names(dependent_names)}. Remove that first."
            raise ConflictError(message, code="entity_in_use")
        record = Schema(entities, relationships).to_dict() if entities or relationships else None
        put_setting(connection, "schema", record)


def set_attribute_positions(path: Path, positions: Mapping[str, tuple[float, float]]) -> None:
    with record_change(path, Permission.REVIEW) as connection:
        update_mapping_setting(connection, "positions", positions)


def set_model_version(path: Path, title: str, model: RelationalModel | None) -> None:
    """Save `model` under `title` for later comparison, or delete that version if `model` is None."""
    if not title.strip() or (model and title.strip() in load_linked_project(path).versions):
        message = "A saved version needs a name of its own. Type a new one."
        raise InvalidParameterError(message, code="invalid_version_title")
    with record_change(path, Permission.MODEL) as connection:
        update_mapping_setting(connection, "versions", {title.strip(): model and model.to_dict()})


def record_dependency_review_step(
    path: Path,
    step: ReviewStep[RelationalVariable],
    reviewer: str = "",
    resolves_dispute: bool = False,
    event_id: str | None = None,
) -> None:
    """Append `step` to the decision log as one action: verdicts, "undo" or "redo".

    Raise if the verdicts form a cycle among themselves; learned orientations are overridden instead.
    A repeated `event_id` is ignored.
    """
    schema = results.get_relational_schema(load_linked_project(path))
    for verdict in () if isinstance(step, str) else step:
        validate_dependency(schema, get_verdict_dependency(verdict))
        if verdict.statement not in DEPENDENCY_STATEMENTS:
            message = "Models of linked tables have no hidden causes. Give another verdict."
            raise InvalidParameterError(message, code="unsupported_statement")
    with write_transaction(path, Permission.REVIEW) as connection:
        if not claim_event(connection, event_id):
            return
        log = read_linked_project(connection, path).log
        entries = build_step_entries(connection, log, step, reviewer, resolves_dispute)
        # Include verdicts that do not fit the current schema: they apply again if it changes.
        validate_acyclic_dependencies(get_oriented_attribute_edges(get_effective_verdicts([*log, *entries]).values()))
        append_log_entries(connection, DEPENDENCY_SUBJECT, entries, encode_relational_node)


def start_discovery(project: LinkedProject, request: RelationalRequest) -> jobs.Job:
    require_permission(project.path, Permission.LEARN)
    return jobs.start_job(project.path, lambda job: _run_discovery(project, request))


def _run_discovery(project: LinkedProject, request: RelationalRequest) -> None:
    """Run relational discovery and store the run.

    `project` is the state at the start of the run, so a concurrent change makes the run stale.
    """
    report_progress(0, "Linking the tables")
    linked_tables = results.get_linked_tables(project.source)
    verdicts = get_dependency_verdicts(linked_tables.schema, project.log)
    rejected = [item for item, verdict in verdicts.items() if verdict.statement is Statement.NO_LINK]
    required = [item for item, verdict in verdicts.items() if verdict.is_definite and item not in rejected]
    findings, notices = discovery.search_dependencies(
        MeanAggregationTest(linked_tables), request.hops, request.level, request.most_given, required, rejected
    )
    result = {
        "dependencies": findings.dependencies,
        "forced": required,
        "facts": findings.constraints,
        "notices": [*map(str, notices)],
    }
    report_progress(1, "Saving")
    request_json, result_json = LinkedRequestSchema.encode_json(request), LinkedResultSchema.encode_json(result)
    with write_transaction(project.path) as connection:
        row = [get_timestamp(), request_json, project.input_fingerprint, result_json]
        connection.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, NULL)", row)

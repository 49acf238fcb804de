"""The immutable state of a project of linked tables, and its deserialization."""

import hashlib
import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Literal

from workbench.caching import memoize
from workbench.project.storage import database
from workbench.project.storage.log_rows import DEPENDENCY_SUBJECT, decode_relational_node, read_log_entries
from workbench.project.storage.tables import TableOrigin, read_table_origins
from workbench.project.storage.value_schemas import ReadingSchema, ValueSchema
from workbench.relational.dependencies import Dependency, RelationalVariable
from workbench.relational.keys import TableKeys
from workbench.relational.model import RelationalModel
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.rpcd import RpcdResult
from workbench.relational.schema import Schema
from workbench.review.decision_log import LogEntry
from workbench.review.dependencies import DEPENDENCY_STATEMENTS, get_verdict_dependency
from workbench.review.statuses import Statement


@dataclass(frozen=True)
class RelationalRequest:
    """The parameters of a relational discovery run, named as in `discover_linked`."""

    hops: int = 4
    level: float = 0.01
    most_given: int = 3


@dataclass(frozen=True)
class RelationalRun:
    id: int
    request: RelationalRequest
    input_fingerprint: str
    findings: RpcdResult
    required_dependencies: frozenset[Dependency]  # required by a verdict, and not tested
    notices: tuple[str, ...]


@dataclass(frozen=True)
class LinkedSource:
    """The tables and their keys. Equality compares only `path` and `digest`, so it can be a cache key."""

    path: Path
    origins: Mapping[str, TableOrigin] = field(compare=False)
    keys: Mapping[str, TableKeys] = field(compare=False)
    skip_dangling: bool = field(compare=False)
    digest: str


@dataclass(frozen=True, eq=False)
class LinkedProject:
    path: Path
    name: str
    source: LinkedSource
    is_confirmed: bool
    manual_schema: Schema | None  # used only while there are no tables
    runs: tuple[RelationalRun, ...]
    log: tuple[LogEntry[RelationalVariable], ...]
    positions: Mapping[str, tuple[float, float]]
    versions: Mapping[str, RelationalModel]

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def has_data(self) -> bool:
        return bool(self.source.origins)

    @cached_property
    def input_fingerprint(self) -> str:
        """A hash of everything that a run depends on: `source`, except the tables' display nouns."""
        source = self.source
        keys = {name: TableKeysSchema.encode(table_keys) | {"noun": ""} for name, table_keys in source.keys.items()}
        return _compute_digest(source.origins, keys, source.skip_dangling)

    @property
    def current_run(self) -> RelationalRun | None:
        """The latest run, or None if there is none or the tables or their keys have changed since."""
        return self.runs[-1] if self.runs and self.runs[-1].input_fingerprint == self.input_fingerprint else None


class TableKeysSchema(ValueSchema):
    value_type = TableKeys
    key: str | None
    references: dict[str, str]
    cardinalities: dict[str, str]
    left_out: tuple[str, ...]
    noun: str


class LinkedRequestSchema(ValueSchema):
    value_type = RelationalRequest
    hops: int
    level: float
    most_given: int


class LinkedResultSchema(ValueSchema):
    dependencies: tuple[tuple[tuple[str, ...], str, str], ...]  # path, cause, effect
    forced: tuple[tuple[tuple[str, ...], str, str], ...]
    facts: tuple[tuple[Literal["collider", "non-collider"], tuple[str, str, str]], ...]
    notices: tuple[str, ...]


def load_linked_project(path: Path) -> LinkedProject:
    """Return the state of the project at `path`. The object is reused until the file changes, so it is a cache key."""
    return _load_cached(path, database.get_cache_key(path))


@memoize(maxsize=8)
def _load_cached(path: Path, cache_key: tuple[int, ...]) -> LinkedProject:
    with database.read_transaction(path) as connection:
        return read_linked_project(connection, path)


def read_linked_project(connection: sqlite3.Connection, path: Path) -> LinkedProject:
    settings, tables = database.read_settings(connection), read_table_origins(connection)
    stored_keys, skip_dangling = settings.get("keys", {}), bool(settings.get("skip_dangling"))
    keys = {name: TableKeysSchema.decode(stored_keys[name]) for name in tables}
    return LinkedProject(
        path,
        database.read_project_name(connection),
        LinkedSource(path, tables, keys, skip_dangling, _compute_digest(tables, stored_keys, skip_dangling)),
        is_confirmed=bool(settings.get("confirmed")),
        manual_schema=Schema.from_dict(settings["schema"]) if settings.get("schema") else None,
        runs=tuple(starmap(_parse_run, connection.execute("SELECT id, request, inputs, result FROM runs ORDER BY id"))),
        log=tuple(map(_validate_entry, read_log_entries(connection, DEPENDENCY_SUBJECT, decode_relational_node))),
        positions={name: (float(x), float(y)) for name, (x, y) in settings.get("positions", {}).items()},
        versions={title: RelationalModel.from_dict(fields) for title, fields in settings.get("versions", {}).items()},
    )


def _compute_digest(tables: Mapping[str, TableOrigin], *extra_values: object) -> str:
    files = {name: [origin.sha256, ReadingSchema.encode(origin.read_options)] for name, origin in tables.items()}
    return hashlib.sha256(json.dumps([files, *extra_values], sort_keys=True).encode()).hexdigest()


def _validate_entry(entry: LogEntry[RelationalVariable]) -> LogEntry[RelationalVariable]:
    is_supported = entry.verdict.statement in (*DEPENDENCY_STATEMENTS, Statement.UNREVIEWED)
    if not (is_supported and get_verdict_dependency(entry.verdict).path):
        raise ValueError(f"Log entry is not a verdict on a dependency: {entry.verdict!r}")
    return entry


def _parse_run(run_id: int, request_json: str, input_fingerprint: str, result_json: str) -> RelationalRun:
    stored, request = LinkedResultSchema.decode_json(result_json), LinkedRequestSchema.decode_json(request_json)
    constraints = tuple(starmap(OrientationConstraint, stored.facts))
    findings = RpcdResult(tuple(starmap(Dependency, stored.dependencies)), constraints)
    required = frozenset(starmap(Dependency, stored.forced))
    return RelationalRun(run_id, request, input_fingerprint, findings, required, stored.notices)

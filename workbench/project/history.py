"""The attributed history of changes to a project's settings, and undo.

A change is the difference between two snapshots of the tracked values, taken around one transaction. Verdicts
have their own log. The history is append-only: an undo is another change.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.errors import ConflictError, InvalidParameterError
from workbench.project.permissions import Permission, PermissionDeniedError, get_actor
from workbench.project.storage import database, schema
from workbench.project.storage.value_schemas import COLUMN_SCHEMAS

# ("column", id, field), ("setting", key), ("entry", key, entry name), ("scenario", title),
# ("override", JSON of its subject) or ("table", name).
type ValueLocation = tuple[Any, ...]

_SETTING_KEYS = ("prior", "knowledge", "schema", "experiments")
_MAPPING_KEYS = ("question", "goals", "versions", "checklist")  # each entry can be undone on its own
_OVERRIDE_KIND = "table line"


@dataclass(frozen=True)
class ValueEdit:
    """One tracked value before and after a change. None is the default, or absence."""

    location: ValueLocation
    before: Any
    after: Any


@dataclass(frozen=True)
class ProjectChange:
    """The edits of one transaction. `undoes` is the id of the change that it reverts, if any."""

    id: int
    time: str
    author: str
    guest_id: str | None
    permission: Permission
    edits: tuple[ValueEdit, ...]
    undoes: int | None
    is_reversible: bool  # every value is still as this change left it, and no table was replaced


@contextmanager
def record_change(
    path: Path, permission: Permission = Permission.MANAGE, undoes: int | None = None
) -> Iterator[sqlite3.Connection]:
    """Open a write transaction, and add what it changes to the history under the current actor's name."""
    with database.write_transaction(path, permission) as connection:
        before = _take_snapshot(connection)
        yield connection
        after = _take_snapshot(connection)
        edits = [[key, old, new] for key in before | after if (old := before.get(key)) != (new := after.get(key))]
        if edits:
            actor = get_actor(path)
            row = [database.get_timestamp(), actor.name, actor.guest_id, permission, json.dumps(edits), undoes]
            connection.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)


def list_changes(path: Path) -> list[ProjectChange]:
    """Return the project's changes, newest first."""
    with database.read_transaction(path) as connection:
        if schema.get_format_version(connection) < schema.FORMAT_VERSION:
            return []
        snapshot = _take_snapshot(connection)
        rows = connection.execute("SELECT * FROM changes ORDER BY id DESC").fetchall()
    changes = []
    for change_id, time, author, guest_id, permission, edits_json, undoes in rows:
        edits = tuple(ValueEdit(tuple(location), *values) for location, *values in json.loads(edits_json))
        permission, is_reversible = Permission(permission), _is_reversible(edits, snapshot)
        changes.append(ProjectChange(change_id, time, author, guest_id, permission, edits, undoes, is_reversible))
    return changes


def revert_change(path: Path, change_id: int, validate: Callable[[sqlite3.Connection], object]) -> None:
    """Restore the values from before the change `change_id`. `validate` may raise to roll the transaction back."""
    if not (change := next((change for change in list_changes(path) if change.id == change_id), None)):
        raise InvalidParameterError(f"The history has no change {change_id!r}. Reload the page.", code="unknown_change")
    if not get_actor(path).can_modify(change.guest_id):
        raise PermissionDeniedError("Someone else made that change. Ask the owner to undo it.", code="not_author")
    with record_change(path, change.permission, undoes=change_id) as connection:
        if not _is_reversible(change.edits, _take_snapshot(connection)):
            message = "That has been changed again since. Undo the later change first."
            raise ConflictError(message, code="change_superseded")
        for edit in change.edits:
            _restore_value(connection, edit, get_actor(path).name)
        validate(connection)


def append_override(connection: sqlite3.Connection, fields: dict[str, Any], author: str, is_withdrawn: bool) -> None:
    """Add an override, with columns by id, to the decision log."""
    subject = json.dumps({key: value for key, value in fields.items() if key != "reason"})
    statement = "withdrawn" if is_withdrawn else "overridden"
    action, time = database.get_next_action_id(connection), database.get_timestamp()
    row = [action, _OVERRIDE_KIND, subject, statement, fields["reason"], author, time]
    connection.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, 0)", row)


def _is_reversible(edits: tuple[ValueEdit, ...], snapshot: dict[ValueLocation, Any]) -> bool:
    return all(edit.location[0] != "table" and snapshot.get(edit.location) == edit.after for edit in edits)


def _take_snapshot(connection: sqlite3.Connection) -> dict[ValueLocation, Any]:
    snapshot: dict[ValueLocation, Any] = {}
    for column_id, *values in connection.execute(f"SELECT id, {', '.join(COLUMN_SCHEMAS)} FROM columns"):
        for field, value in zip(COLUMN_SCHEMAS, values, strict=True):
            if value:
                snapshot["column", column_id, field] = json.loads(value)
    settings = database.read_settings(connection)
    snapshot |= {("setting", key): settings.get(key) for key in _SETTING_KEYS}
    for key in _MAPPING_KEYS:
        snapshot |= {("entry", key, name): value or None for name, value in settings.get(key, {}).items()}
    snapshot |= {("scenario", scenario["title"]): scenario for scenario in settings.get("scenarios", ())}
    query = "SELECT subject, statement, reason FROM log WHERE subject_kind = ? ORDER BY id"
    for subject, statement, reason in connection.execute(query, [_OVERRIDE_KIND]):
        fields = json.loads(subject) | {"reason": reason}
        parent_configuration = None if fields["line"] is None else sorted(fields["line"])
        location = "override", json.dumps([fields["variable"], parent_configuration, fields["ruled_out"]])
        snapshot[location] = None if statement == "withdrawn" else fields
    checksums = connection.execute("SELECT * FROM cell_checksums")
    return snapshot | {("table", name): checksum for name, checksum in checksums}


def _restore_value(connection: sqlite3.Connection, edit: ValueEdit, author: str) -> None:
    value = edit.before
    match edit.location:
        case ("column", column_id, field) if field in COLUMN_SCHEMAS:
            value_json = None if value is None else json.dumps(value)
            connection.execute(f"UPDATE columns SET {field} = ? WHERE id = ?", [value_json, column_id])
        case ("setting", key) if value is None:
            connection.execute("DELETE FROM settings WHERE key = ?", [key])
        case ("setting", key):
            database.put_setting(connection, key, value)
        case ("entry", key, name):
            database.update_mapping_setting(connection, key, {name: value})
        case ("scenario", title):
            others = [item for item in database.read_settings(connection)["scenarios"] if item["title"] != title]
            database.put_setting(connection, "scenarios", [*others, value] if value else others)
        case ("override", _):
            append_override(connection, value or edit.after, author, is_withdrawn=value is None)
        case _:
            raise schema.DamagedProjectError

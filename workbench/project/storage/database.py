"""The project file: one SQLite database, in which every change is one transaction."""

import errno
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from workbench.caching import clear_caches
from workbench.errors import WorkbenchError
from workbench.project.permissions import Permission, require_permission
from workbench.project.storage import schema
from workbench.project.storage.schema import DamagedProjectError

_LOCK_TIMEOUT_SECONDS = 30
_STORAGE_ERROR_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)
# By path, the file's status when its records were last verified. Reads of an unchanged file skip the checksum.
_verified_status: dict[Path, tuple[int, ...]] = {}


class StorageError(WorkbenchError):
    """The operating system refused to read or write a project."""


def initialize_database(path: Path, name: str) -> None:
    """Initialize the empty file at `path` as a project called `name`."""
    with _open_connection(path) as connection, connection:
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("BEGIN")
        schema.migrate_schema(connection)
        connection.execute("INSERT INTO project VALUES (?, 0)", [name])
        schema.store_record_checksum(connection)


@contextmanager
def read_transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a read transaction on the file at `path`, after verifying its records."""
    with _open_connection(path) as connection, connection:
        status = path.stat()
        signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        connection.execute("BEGIN")
        if _verified_status.get(path) != signature:
            schema.verify_records(connection)
            _verified_status[path] = signature
        yield connection


@contextmanager
def write_transaction(path: Path, permission: Permission = Permission.MANAGE) -> Iterator[sqlite3.Connection]:
    """Open an exclusive transaction, if the current actor has `permission`.

    If the transaction replaces or drops a table, every cached result is cleared with it.
    """
    require_permission(path, permission)
    upgrade_file(path)
    with _open_connection(path) as connection, connection:
        connection.execute("BEGIN IMMEDIATE")
        schema.verify_records(connection)  # otherwise the new checksum would certify damaged records
        tables_before = set(connection.execute("SELECT * FROM cell_checksums"))
        yield connection
        connection.execute("UPDATE project SET revision = revision + 1")
        schema.store_record_checksum(connection)
        has_removed_cells = bool(tables_before - set(connection.execute("SELECT * FROM cell_checksums")))
    if has_removed_cells:
        clear_caches()


def upgrade_file(path: Path) -> None:
    """Migrate a file of an earlier format, and erase the replaced data that it still holds in unused pages."""
    with read_transaction(path) as connection:
        if schema.get_format_version(connection) == schema.FORMAT_VERSION:
            return
    status = path.stat()
    with _open_connection(path) as connection, connection:
        # Before the version changes, so that an interrupted upgrade is repeated in full.
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("VACUUM")
        connection.execute("BEGIN IMMEDIATE")
        schema.migrate_schema(connection)
        schema.store_record_checksum(connection)
    with suppress(PermissionError):  # the project list is ordered by the time of the user's last change
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def serialize_file(path: Path) -> bytes:
    """Return a vacuumed copy of the file at `path`: its records and tables, without unused pages."""
    with read_transaction(path) as connection, closing(sqlite3.connect(":memory:")) as copy:
        for table_name, blob in connection.execute("SELECT name, cells FROM tables"):
            schema.verify_cells(connection, table_name, blob)
        connection.backup(copy)
        copy.execute("PRAGMA secure_delete = ON")
        copy.execute("VACUUM")
        return copy.serialize()


def check_integrity(path: Path) -> None:
    """Raise DamagedProjectError unless SQLite finds the file's page structure intact."""
    with read_transaction(path) as connection:
        if connection.execute("PRAGMA integrity_check").fetchone() != ("ok",):
            raise DamagedProjectError


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Convert SQLite and operating system errors on `path` to StorageError or DamagedProjectError."""
    try:
        yield
    except OSError as error:
        is_read_only = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
        raise _build_storage_error(path, error.strerror or str(error), is_read_only) from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code not in _STORAGE_ERROR_CODES:
            raise DamagedProjectError from error
        is_read_only = path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        raise _build_storage_error(path, str(error), is_read_only) from error


def _build_storage_error(path: Path, cause: str, is_read_only: bool) -> StorageError:
    if is_read_only:
        return StorageError(
            f"The project could not be saved, because the folder {path.parent} or the file in it is read-only. "
            "Nothing was changed. Allow writing there, or set CAUSAL_WORKBENCH_HOME to another folder.",
            code="read_only",
        )
    return StorageError(
        f"The project file could not be used ({cause}), and nothing was changed. Check that it still exists "
        "and that the disk has room.",
        code="storage_unavailable",
    )


@contextmanager
def _open_connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect to the existing file at `path`. It is never created, so a deleted project stays deleted."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    with translate_errors(path), closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True)) as connection:
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("PRAGMA secure_delete = ON")
        yield connection


def get_cache_key(path: Path) -> tuple[int, ...]:
    """Return a value that changes with every transaction, and when another file replaces `path`."""
    with read_transaction(path) as connection:
        status = path.stat()
        [(revision,)] = connection.execute("SELECT revision FROM project")
        return revision, status.st_ino, status.st_ctime_ns


def claim_event(connection: sqlite3.Connection, event_id: str | None) -> bool:
    """Record `event_id` as applied. Return False if it already was, as when a browser sends it again."""
    query = "INSERT OR IGNORE INTO applied_events VALUES (?)"
    return event_id is None or connection.execute(query, [event_id]).rowcount == 1


def read_project_name(connection: sqlite3.Connection) -> str:
    return connection.execute("SELECT name FROM project").fetchone()[0]


def read_settings(connection: sqlite3.Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in connection.execute("SELECT key, value FROM settings")}


def put_setting(connection: sqlite3.Connection, key: str, value: object) -> None:
    connection.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [key, json.dumps(value)])


def update_mapping_setting(connection: sqlite3.Connection, key: str, changes: Mapping[str, object]) -> None:
    """Merge `changes` into the mapping stored as the setting `key`. A value of None deletes its entry."""
    merged = read_settings(connection).get(key, {}) | dict(changes)
    put_setting(connection, key, {name: value for name, value in merged.items() if value is not None})


def get_next_action_id(connection: sqlite3.Connection) -> int:
    """Return the next unused action id. Log entries with the same action id are undone together."""
    return connection.execute("SELECT coalesce(max(action), 0) + 1 FROM log").fetchone()[0]


def get_timestamp() -> str:
    """Return the current UTC time in ISO 8601 format, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")

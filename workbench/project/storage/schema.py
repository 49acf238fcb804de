"""The project file's SQL schema in each format version, its migration and its checksums."""

import hashlib
import sqlite3
from contextlib import closing
from functools import cache

from workbench.errors import FileFormatError, WorkbenchError

FORMAT_VERSION = 3
_APPLICATION_ID = 0x43574231  # "CWB1"
_CHECKSUM_VERSION = 3

# The statements that each format version adds. Format 2 added only new values.
# JSON values refer to columns by id, so that a column can be renamed and its table replaced.
_STATEMENTS = {
    1: (
        "CREATE TABLE project (name TEXT NOT NULL, revision INTEGER NOT NULL)",
        """CREATE TABLE tables (
    name TEXT PRIMARY KEY, file_name TEXT NOT NULL, sha256 TEXT NOT NULL, separator TEXT NOT NULL,
    notices TEXT NOT NULL, reading TEXT NOT NULL, cells BLOB NOT NULL
)""",
        """CREATE TABLE columns (
    id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, name TEXT NOT NULL,
    settings TEXT, wording TEXT, row_filter TEXT, bins TEXT, position TEXT, UNIQUE (table_name, name)
)""",
        "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE runs (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, request TEXT NOT NULL, inputs TEXT NOT NULL,
    result TEXT NOT NULL, stability TEXT
)""",
        """CREATE TABLE log (
    id INTEGER PRIMARY KEY, action INTEGER NOT NULL, subject_kind TEXT NOT NULL, subject TEXT NOT NULL,
    statement TEXT NOT NULL, reason TEXT NOT NULL, reviewer TEXT NOT NULL, time TEXT NOT NULL,
    undoes INTEGER, redoes INTEGER, resolves INTEGER NOT NULL
)""",
    ),
    3: (
        """CREATE TABLE changes (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, author TEXT NOT NULL, guest_id TEXT,
    permission TEXT NOT NULL, edits TEXT NOT NULL, undoes INTEGER
)""",
        "CREATE TABLE applied_events (id TEXT PRIMARY KEY) WITHOUT ROWID",
        "CREATE TABLE cell_checksums (table_name TEXT PRIMARY KEY, sha256 TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE record_checksum (sha256 TEXT NOT NULL)",
    ),
}
# Everything but the cells, whose checksums are records. The last three queries read the indexes.
_RECORD_QUERIES = (
    "SELECT type, name, tbl_name, sql FROM sqlite_schema ORDER BY name",
    "SELECT name, file_name, sha256, separator, notices, reading FROM tables ORDER BY rowid",
    *(f"SELECT * FROM {table} ORDER BY rowid" for table in ("project", "columns", "settings", "runs", "log")),
    *(f"SELECT * FROM {table} ORDER BY 1" for table in ("changes", "applied_events", "cell_checksums")),
    "SELECT name, rowid FROM tables ORDER BY name",
    "SELECT key, rowid FROM settings ORDER BY key",
    "SELECT table_name, name, rowid FROM columns ORDER BY table_name, name",
)


class DamagedProjectError(WorkbenchError):
    """The file is not a project, or its content does not match its checksums."""

    def __init__(self) -> None:
        super().__init__(
            "This is not a Causal Workbench project, or it is damaged. Use a backup, or export the project again.",
            code="damaged_project",
        )


def get_format_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate_schema(connection: sqlite3.Connection, target_version: int = FORMAT_VERSION) -> None:
    """Add what the file lacks for `target_version`. An empty file has version 0."""
    version = get_format_version(connection)
    for added_in, statements in _STATEMENTS.items():
        for statement in statements if version < added_in <= target_version else ():
            connection.execute(statement)
    if version < _CHECKSUM_VERSION <= target_version:
        for name, blob in connection.execute("SELECT name, cells FROM tables"):
            store_cell_checksum(connection, name, blob)
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {target_version}")


def verify_records(connection: sqlite3.Connection) -> None:
    """Raise unless the file has a known version, exactly that version's tables, and intact records."""
    version = get_format_version(connection)
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID or version < 1:
        raise DamagedProjectError
    if version > FORMAT_VERSION:
        message = f"This project has format {version}, from a newer Causal Workbench. Upgrade to open it."
        raise FileFormatError(message, code="unsupported_version")
    if _list_objects(connection) != _list_expected_objects(version):
        raise DamagedProjectError
    if version >= _CHECKSUM_VERSION:
        stored = connection.execute("SELECT sha256 FROM record_checksum").fetchall()
        if stored != [(_hash_records(connection),)]:
            raise DamagedProjectError


def store_record_checksum(connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM record_checksum")
    connection.execute("INSERT INTO record_checksum VALUES (?)", [_hash_records(connection)])


def store_cell_checksum(connection: sqlite3.Connection, table_name: str, blob: bytes) -> None:
    checksum = hashlib.sha256(blob).hexdigest()
    connection.execute("INSERT OR REPLACE INTO cell_checksums VALUES (?, ?)", [table_name, checksum])


def verify_cells(connection: sqlite3.Connection, table_name: str, blob: object) -> None:
    """Raise unless `blob` is what was stored for `table_name`. Older formats have nothing to compare with."""
    if not isinstance(blob, bytes):
        raise DamagedProjectError
    if get_format_version(connection) >= _CHECKSUM_VERSION:
        stored = connection.execute("SELECT sha256 FROM cell_checksums WHERE table_name = ?", [table_name])
        if stored.fetchall() != [(hashlib.sha256(blob).hexdigest(),)]:
            raise DamagedProjectError


def _hash_records(connection: sqlite3.Connection) -> str:
    digest = hashlib.sha256()
    for query in _RECORD_QUERIES:
        # Unlike repr, ascii does not depend on the interpreter's Unicode version.
        digest.update(ascii(connection.execute(query).fetchall()).encode())
    return digest.hexdigest()


def _list_objects(connection: sqlite3.Connection) -> list[tuple[str, str]]:
    return connection.execute("SELECT type, name FROM sqlite_schema ORDER BY name").fetchall()


@cache
def _list_expected_objects(version: int) -> list[tuple[str, str]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        migrate_schema(connection, version)
        return _list_objects(connection)

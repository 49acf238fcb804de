"""The project directory: creating, listing, importing and exporting projects."""

import json
import os
import re
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from pkgutil import resolve_name

import platformdirs

from workbench.data.variables import check_file_size
from workbench.errors import FileFormatError, WorkbenchError
from workbench.locations import PROJECT_SUFFIX
from workbench.progress import track_progress
from workbench.project import history
from workbench.project.permissions import require_permission
from workbench.project.state import MAIN_TABLE
from workbench.project.storage import database
from workbench.project.storage.schema import DamagedProjectError
from workbench.project.storage.tables import Upload, load_cells, put_main_table, read_table_origins, read_upload

SUFFIX = PROJECT_SUFFIX
_MAX_DRAFT_AGE_SECONDS = 86_400
# By project kind, the "module:function" in this package that loads it. Imported on demand.
_LOADERS_BY_KIND = {
    "table": "storage.records:load_project",
    "model": "storage.records:load_project",
    "linked": "linked:load_linked_project",
    "probes": "probes:load_probes_project",
}


@dataclass(frozen=True)
class ProjectListing:
    """One entry of the project list. `error_message` is set if the file cannot be opened."""

    path: Path
    name: str
    modified_time: datetime
    error_message: str | None = None


def get_project_directory() -> Path:
    return Path(os.environ.get("CAUSAL_WORKBENCH_HOME") or platformdirs.user_data_path("causal-workbench"))


def find_project_path(project_id: str, directory: Path | None = None) -> Path | None:
    """Return the path of the project `project_id` in `directory`, or None.

    `project_id` comes from a URL, so only 16 hexadecimal digits are accepted.
    """
    path = (directory or get_project_directory()) / f"{project_id}{SUFFIX}"
    return path if re.fullmatch(r"[0-9a-f]{16}", project_id) and path.exists() else None


def scan_projects(directory: Path | None = None) -> list[ProjectListing]:
    """Return the projects in `directory`, most recently changed first."""
    directory, listings = directory or get_project_directory(), []
    for path in filter(None, (find_project_path(path.stem, directory) for path in directory.glob(f"*{SUFFIX}"))):
        modified_time = datetime.fromtimestamp(path.stat().st_mtime)
        try:
            listings.append(ProjectListing(path, open_stored_project(path), modified_time))
        except WorkbenchError as error:
            listings.append(ProjectListing(path, path.name, modified_time, str(error)))
    return sorted(listings, key=lambda listing: listing.modified_time, reverse=True)


def open_stored_project(path: Path) -> str:
    """Upgrade the app's own project file at `path` to the current format, and return the project's name."""
    with suppress(database.StorageError):  # a read-only file stays readable in its own format
        database.upgrade_file(path)
    with database.read_transaction(path) as connection:
        return database.read_project_name(connection)


def get_project_kind(path: Path) -> str:
    with database.read_transaction(path) as connection:
        row = connection.execute("SELECT value FROM settings WHERE key = 'kind'").fetchone()
    return json.loads(row[0]) if row else "table"


def create_project_file(
    name: str, kind: str, populate: Callable[[sqlite3.Connection], object], directory: Path | None = None
) -> Path:
    """Create a project of `kind`, call `populate` on it in one transaction, and return its path.

    If `populate` raises, no file is left.
    """
    with _create_draft_file(directory) as draft_path:
        database.initialize_database(draft_path, name)
        with database.write_transaction(draft_path) as connection:
            database.put_setting(connection, "kind", kind)
            populate(connection)
    return draft_path.with_suffix(SUFFIX)


def create_project_from_bytes(name: str, file_name: str, data: bytes) -> Path:
    return create_project_from_upload(name, read_upload(file_name, data))


def create_project_from_upload(name: str, upload: Upload, directory: Path | None = None) -> Path:
    return create_project_file(name, "table", lambda connection: put_main_table(connection, upload), directory)


def import_project(data: bytes) -> Path:
    """Add the exported project `data` under a new id and return its path. No existing project is replaced."""
    check_file_size(len(data))
    with _create_draft_file() as draft_path:
        draft_path.write_bytes(data)
        validate_project_file(draft_path)
        database.upgrade_file(draft_path)
    return draft_path.with_suffix(SUFFIX)


def validate_project_file(path: Path) -> None:
    """Raise DamagedProjectError unless every part of the untrusted file at `path` can be read."""
    database.check_integrity(path)
    try:
        _read_all_content(path)
    except (ValueError, TypeError, LookupError, AttributeError, FileFormatError) as error:
        raise DamagedProjectError from error


def _read_all_content(path: Path) -> None:
    kind = get_project_kind(path)
    project = resolve_name(f"workbench.project.{_LOADERS_BY_KIND[kind]}")(path)
    history.list_changes(path)
    with database.read_transaction(path) as connection:
        names = read_table_origins(connection)
        grids = {name: load_cells(path, name).grid for name in track_progress(names, "Checking the tables")}
    if kind == "table" and set(grids[MAIN_TABLE].column_names) != set(project.columns):
        raise DamagedProjectError


def export_project(path: Path) -> bytes:
    require_permission(path)
    return database.serialize_file(path)


@contextmanager
def _create_draft_file(directory: Path | None = None) -> Iterator[Path]:
    """Yield a temporary file in `directory`, which is renamed to a project file only if the block succeeds."""
    require_permission(None)
    draft_path = (directory or get_project_directory()) / f"{secrets.token_hex(8)}.draft"
    with database.translate_errors(draft_path):
        try:
            draft_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for other_draft in draft_path.parent.glob("*.draft"):  # left by a server that was killed
                with suppress(FileNotFoundError):
                    if time.time() - other_draft.stat().st_mtime > _MAX_DRAFT_AGE_SECONDS:
                        other_draft.unlink()
            draft_path.touch(mode=0o600)
            yield draft_path
            draft_path.rename(draft_path.with_suffix(SUFFIX))
        finally:
            if draft_path.exists():
                draft_path.unlink()

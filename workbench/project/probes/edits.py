"""Creation of and write operations on a link probes project. Each runs in one transaction."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

from workbench.errors import ConflictError
from workbench.locations import APP_DIRECTORY
from workbench.messages import quote_name
from workbench.project import catalog
from workbench.project.history import record_change
from workbench.project.permissions import Permission
from workbench.project.probes.roles import infer_column_roles
from workbench.project.probes.state import ROLES_BY_TABLE, read_probes_project
from workbench.project.storage import database
from workbench.project.storage.tables import Upload, drop_table, put_table, read_upload


def create_probes_project(name: str, uploads: Mapping[str, Upload]) -> Path:
    """Create a project from `uploads`, which holds the tables "links", "probes" and optionally "nodes"."""

    def populate_project(connection: sqlite3.Connection) -> None:
        for table, upload in uploads.items():
            _store_table_and_roles(connection, table, upload, {})

    return catalog.create_project_file(name, "probes", populate_project)


def create_sample_probes_project() -> Path:
    files = {table: APP_DIRECTORY / "sample_data" / f"islands_{table}.csv" for table in ("links", "probes")}
    uploads = {table: read_upload(file.name, file.read_bytes()) for table, file in files.items()}
    return create_probes_project("Two islands", uploads)


def replace_probes_table(path: Path, table: str, upload: Upload) -> None:
    """Replace `table` with `upload`. The column roles are retained if `upload` has all of their columns."""
    with record_change(path) as connection:
        roles = read_probes_project(connection, path).setup.roles.get(table, {})
        _store_table_and_roles(connection, table, upload, roles)


def remove_node_table(path: Path) -> None:
    with record_change(path) as connection:
        drop_table(connection, "nodes")


def set_column_role(path: Path, table: str, role: str, column: str | None) -> None:
    """Assign `column` to `role` in `table`. If another role has that column, the two roles swap columns."""
    with database.write_transaction(path) as connection:
        old_roles = read_probes_project(connection, path).setup.roles[table]
        roles = {key: old_roles[role] if column and name == column else name for key, name in old_roles.items()}
        roles[role] = column
        if any(name is None for key, name in roles.items() if key != "type"):
            message = f"{quote_name(column)} already names an end of the links. Choose another column."
            raise ConflictError(message, code="column_in_use")
        database.put_setting(connection, f"roles of {table}", roles)
        read_probes_project(connection, path)


def set_option(path: Path, key: str, value: object) -> None:
    """Store `value` for `key`, one of "network", "ordered", "ignored" and "selection"."""
    with database.write_transaction(path) as connection:
        database.put_setting(connection, key, value)
        read_probes_project(connection, path)


def set_checklist_answer(path: Path, assumption: str, response: str | None) -> None:
    with record_change(path, Permission.REVIEW) as connection:
        database.update_mapping_setting(connection, "checklist", {assumption: response or None})
        read_probes_project(connection, path)


def _store_table_and_roles(
    connection: sqlite3.Connection, table: str, upload: Upload, roles: Mapping[str, str | None]
) -> None:
    columns, inferred_roles = upload.cells.grid.column_names, infer_column_roles(upload, ROLES_BY_TABLE[table])
    can_retain_roles = roles and all(column in (None, *columns) for column in roles.values())
    put_table(connection, table, upload)
    database.put_setting(connection, f"columns of {table}", columns)
    database.put_setting(connection, f"roles of {table}", dict(roles) if can_retain_roles else inferred_roles)

"""Creating a project from an exported project or a model file."""

import hashlib
import sqlite3
from pathlib import Path

from workbench.exchange.graph_builder import ImportedGraph
from workbench.project import catalog
from workbench.project.runs import build_imported_run, insert_run
from workbench.project.state import MAIN_TABLE
from workbench.project.storage.database import put_setting
from workbench.project.storage.records import read_project
from workbench.project.storage.tables import register_columns


def import_project_or_model(file_name: str, data: bytes) -> Path:
    """Create a project from `data`, an exported project or a model file, and return its path."""
    if Path(file_name).suffix.lower() == catalog.SUFFIX:
        return catalog.import_project(data)
    return _create_model_project(file_name, data)


def _create_model_project(file_name: str, data: bytes) -> Path:
    """Create a project that holds the model in `data` and no table."""
    from workbench.model.formats import model_file, parse_model  # deferred: it imports numba

    model = parse_model(data, file_name)
    model_json, digest = model_file(model, "json").data.decode(), hashlib.sha256(data).hexdigest()

    def populate_project(connection: sqlite3.Connection) -> None:
        register_columns(connection, MAIN_TABLE, model.variables)
        put_setting(connection, "model", {"file": file_name, "sha256": digest, "json": model_json})
        run = build_imported_run(file_name, ImportedGraph(model.pdag, model.network.directed_edges, {}))
        insert_run(connection, read_project(connection, Path()), *run, {}, model.notices)

    return catalog.create_project_file(Path(file_name).stem, "model", populate_project)

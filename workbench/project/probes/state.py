"""The state of a link probes project: its tables, their column roles, and the answers to the assumption checklist."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.lifting.assumptions import ASSUMPTION_ANSWER_LABELS, LIFTING_ASSUMPTIONS, PROBE_SELECTION_LABELS
from workbench.lifting.kinds import NETWORK_KINDS, NetworkKind
from workbench.project.storage import database
from workbench.project.storage.schema import DamagedProjectError
from workbench.project.storage.tables import TableOrigin, read_table_origins

# The column roles of each table. The "type" role and the "nodes" table are optional.
ROLES_BY_TABLE = {"links": ("source", "target", "type"), "probes": ("source", "target", "outcome"), "nodes": ("node",)}


@dataclass(frozen=True)
class ProbesSetup:
    """All inputs of the analysis."""

    origins: Mapping[str, TableOrigin]
    columns: Mapping[str, Sequence[str]]  # by table
    roles: Mapping[str, Mapping[str, str | None]]  # column name by table and role
    ignored_columns: Sequence[str]  # columns of the node table that are not used as attributes
    network_kind: NetworkKind | None
    is_ordered: bool | None

    @property
    def candidate_attributes(self) -> list[str]:
        return [name for name in self.columns.get("nodes", ()) if name != self.roles["nodes"]["node"]]


@dataclass(frozen=True)
class ProbesProject:
    path: Path
    name: str
    setup: ProbesSetup
    checklist: Mapping[str, str]  # by assumption: a key of ASSUMPTION_ANSWER_LABELS
    selection: str | None

    @property
    def violated_assumptions(self) -> list[str]:
        """The statements of the assumptions that the user marked as false."""
        statements = [LIFTING_ASSUMPTIONS[key].statement for key, answer in self.checklist.items() if answer == "no"]
        return statements + ["The probes were chosen on recorded information alone."] * (self.selection == "unrecorded")


def load_probes_project(path: Path) -> ProbesProject:
    with database.read_transaction(path) as connection:
        return read_probes_project(connection, path)


def read_probes_project(connection: sqlite3.Connection, path: Path) -> ProbesProject:
    """Read and validate the project. Raise DamagedProjectError if a stored value is invalid."""
    settings, tables = database.read_settings(connection), read_table_origins(connection)
    if not {"links", "probes"} <= set(tables) <= set(ROLES_BY_TABLE):
        raise DamagedProjectError
    columns, roles = ({table: settings[f"{prefix} of {table}"] for table in tables} for prefix in ("columns", "roles"))
    ignored_columns, checklist = settings.get("ignored", []), settings.get("checklist", {})
    setup = ProbesSetup(tables, columns, roles, ignored_columns, settings.get("network"), settings.get("ordered"))
    project = ProbesProject(path, database.read_project_name(connection), setup, checklist, settings.get("selection"))
    is_valid = (
        setup.network_kind in (None, *NETWORK_KINDS)
        and setup.is_ordered in (None, True, False)
        and project.selection in (None, *PROBE_SELECTION_LABELS)
        and all(key in LIFTING_ASSUMPTIONS and answer in ASSUMPTION_ANSWER_LABELS for key, answer in checklist.items())
        and all(isinstance(name, str) for names in (*columns.values(), setup.ignored_columns) for name in names)
        and all(
            roles[table][role] in columns[table] or (role, roles[table][role]) == ("type", None)
            for table in tables
            for role in ROLES_BY_TABLE[table]
        )
    )
    if not is_valid:
        raise DamagedProjectError
    return project

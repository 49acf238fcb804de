"""The base class of `Project`'s groups of methods."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.errors import InvalidParameterError
from workbench.messages import format_names
from workbench.project.state import ProjectState
from workbench.project.storage.records import load_project


@dataclass(frozen=True)
class ProjectHandle:
    path: Path

    @property
    def state(self) -> ProjectState:
        """An immutable snapshot of the file, which is the same object until the file changes."""
        return load_project(self.path)

    def _validate_columns(self, *names: str | None) -> None:
        validate_column_names([name for name in names if name is not None], list(self.state.column_ids))


def validate_column_names(names: list[str], columns: list[str]) -> None:
    if unknown_names := [name for name in names if name not in columns]:
        message = f"The table has no column {format_names(unknown_names)}. Check the spelling."
        raise InvalidParameterError(message, code="unknown_column")


def validate_types(**arguments: tuple[object, Any]) -> None:
    """Raise unless each of `arguments`, given as a pair of a value and a type, is an instance of its type."""
    for name, (value, expected_type) in arguments.items():
        if not isinstance(value, expected_type):
            type_name = expected_type.__name__ if isinstance(expected_type, type) else expected_type
            message = f"`{name}` must be of type {type_name}, got {type(value).__name__}."
            raise InvalidParameterError(message, code="invalid_type")


def store_column_values(connection: sqlite3.Connection, field: str, values: Mapping[str, Any]) -> None:
    rows = [(None if value is None else json.dumps(value), name) for name, value in values.items()]
    connection.executemany(f"UPDATE columns SET {field} = ? WHERE name = ?", rows)

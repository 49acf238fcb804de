"""The bundled sample tables, each opened as a project with labels and a question."""

import sqlite3
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.data.experiments import Experiments
from workbench.locations import APP_DIRECTORY
from workbench.project import catalog
from workbench.project.edits.handle import store_column_values
from workbench.project.state import ProjectQuestion
from workbench.project.storage.database import put_setting
from workbench.project.storage.records import QuestionSchema
from workbench.project.storage.tables import put_main_table, read_upload
from workbench.project.storage.value_schemas import ColumnSettingsSchema, ExperimentsSchema, WordingSchema

_SAMPLE_DIRECTORY = APP_DIRECTORY / "sample_data"


@dataclass(frozen=True)
class SampleDataset:
    """One entry of `samples.toml`. The field names are its keys."""

    file: str
    title: str
    about: str
    credit: str
    outcome: str
    changeable: list[str]
    columns: dict[str, dict[str, Any]]
    group: str | None = None
    environment: str | None = None
    targets: dict[str, list[str]] | None = None


def list_samples() -> list[SampleDataset]:
    manifest = tomllib.loads((_SAMPLE_DIRECTORY / "samples.toml").read_text(encoding="utf-8"))
    return [SampleDataset(**entry) for entry in manifest["sample"]]


def create_sample_project(sample: SampleDataset) -> Path:
    upload = read_upload(sample.file, (_SAMPLE_DIRECTORY / sample.file).read_bytes())

    def populate_project(connection: sqlite3.Connection) -> None:
        put_main_table(connection, upload)
        column_ids = dict(connection.execute("SELECT name, id FROM columns"))
        for field, schema in (("wording", WordingSchema), ("settings", ColumnSettingsSchema)):
            # Each schema takes its own keys from a column's entry, and ignores the others.
            records = {name: schema.encode(entry) for name, entry in sample.columns.items()}
            store_column_values(connection, field, records)
        question = ProjectQuestion(sample.outcome, tuple(sample.changeable), sample.group)
        put_setting(connection, "question", QuestionSchema.encode(question, column_ids))
        if experiments := Experiments.from_arguments(sample.environment, sample.targets):
            put_setting(connection, "experiments", ExperimentsSchema.encode(experiments, column_ids))
        put_setting(connection, "credit", sample.credit)

    return catalog.create_project_file(sample.title, "table", populate_project)

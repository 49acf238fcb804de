"""Load a command's input file as a table, a graph or a project."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import workbench as wb
from workbench.cli import terminal
from workbench.data.readers.table import read_file_bytes
from workbench.data.settings import ColumnSettings
from workbench.data.timeseries.lags import Timeline
from workbench.data.variables import Table
from workbench.errors import InvalidParameterError
from workbench.exchange.graph_builder import ImportedGraph
from workbench.exchange.graphs import parse_graph
from workbench.exchange.matching import match_columns
from workbench.locations import MODEL_SUFFIXES, PROJECT_SUFFIX
from workbench.messages import quote_name

_FITTING_OPTIONS = ("graph", "prior", "group", "cuts", "environment", "targets")
_TABLE_ONLY_OPTIONS = (*_FITTING_OPTIONS, "category", "time", "unit", "lags", "sheet", "decimal", "blank_words")


def detect_input_kind(args: Namespace) -> Literal["project", "model", "table"]:
    """Classify `args.data` by its suffix, raising if a table option is given for another kind of file."""
    suffix = args.data.suffix.lower()
    if suffix not in (PROJECT_SUFFIX, *MODEL_SUFFIXES):
        return "table"
    if invalid_options := [name.replace("_", "-") for name in _TABLE_ONLY_OPTIONS if getattr(args, name, None)]:
        message = f"--{invalid_options[0]} is for a table, and {quote_name(args.data.name)} is none. Leave it out."
        raise InvalidParameterError(message, code="conflicting_options")
    return "project" if suffix == PROJECT_SUFFIX else "model"


def load_input_table(args: Namespace) -> Table:
    if detect_input_kind(args) != "table":
        message = f"{quote_name(args.data.name)} is not a table. Give a CSV, TSV, Excel or Parquet file."
        raise InvalidParameterError(message, code="table_required")
    options = {name: getattr(args, name) for name in ("encoding", "decimal", "blank_words", "sheet", "dates")}
    with terminal.show_progress():
        return wb.read_table(args.data, kinds=dict.fromkeys(args.category, "category"), **options)


def parse_timeline(args: Namespace) -> Timeline | None:
    if (args.time, args.unit, args.lags) == (None, None, None):
        return None
    return Timeline(args.time, args.unit, 1 if args.lags is None else args.lags)


def parse_experiments(args: Namespace) -> dict[str, Any]:
    """Return the arguments `environment` and `targets` of `learn` and `fit`."""
    targets = {
        label: [name for other, *names in args.targets if other == label for name in names]
        for label, *_ in args.targets
    }
    return {"environment": args.environment, "targets": targets or None}


def load_input_graph(path: Path, names: Sequence[str]) -> ImportedGraph:
    """Read the graph file `path`, and match its nodes to the column `names`."""
    imported = parse_graph(read_file_bytes(path), path.name)
    return match_columns(imported.pattern.nodes, names).graph(imported)


@contextmanager
def create_temporary_project(args: Namespace) -> Iterator[wb.Project]:
    """Yield a project for the table `args.data`, which is deleted on exit."""
    load_input_table(args)  # validates the options
    markers = None if args.blank_words is None else tuple(args.blank_words)
    options = wb.TableReadOptions(args.decimal, markers, dates=args.dates, encoding=args.encoding, sheet=args.sheet)
    with tempfile.TemporaryDirectory() as directory:
        project = wb.create_project(Path(directory, args.data.stem + PROJECT_SUFFIX), args.data, options)
        project.update_columns(settings=dict.fromkeys(args.category, ColumnSettings("category")))
        if timeline := parse_timeline(args):
            project.set_timeline(timeline)
        yield project

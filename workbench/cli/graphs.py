"""The commands that write graphs: learn and export."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import workbench as wb
from workbench.cli import inputs, terminal
from workbench.cli.arguments import collect_learner_options
from workbench.data.readers.documents import ExportedFile, parse_json, prefix_errors_with_file_name
from workbench.data.readers.table import read_file_bytes
from workbench.data.spreadsheets import to_safe_csv
from workbench.errors import InvalidParameterError
from workbench.exchange.graphs import OUTPUT_FORMATS, export_graph, infer_graph_format
from workbench.exchange.matching import match_columns
from workbench.locations import MODEL_SUFFIXES, PROJECT_SUFFIX
from workbench.messages import pluralize
from workbench.project import catalog, exports

_GRAPH_SUFFIXES = list(dict.fromkeys(file_format.suffix for file_format in OUTPUT_FORMATS.values()))


def run_learn_command(args: Namespace) -> None:
    terminal.validate_output_path(args, args.output, [*_GRAPH_SUFFIXES, PROJECT_SUFFIX])
    options = {name: getattr(args, name) for name in collect_learner_options() if getattr(args, name) is not None}
    if args.output and args.output.suffix.lower() == PROJECT_SUFFIX:
        _learn_project(args, options)
        return
    screen_format = "json" if args.json else "matrix" if args.matrix else "edges"
    format_key = _resolve_output_format(args) if args.output else screen_format
    table = inputs.load_input_table(args)
    options |= {name: getattr(args, name) for name in ("block", "seed", "workers", "cluster", "time", "unit", "lags")}
    knowledge = _build_knowledge(args, list(table.frame))
    with terminal.show_progress():
        result = wb.learn(
            table.frame, args.method, knowledge, args.bootstrap, **options, **inputs.parse_experiments(args)
        )
    terminal.queue_notices(args, (*table.notices, *result.notices, *result.report_suspected_hidden_causes()))
    if format_key == "edges" and result.lagged is None:
        exported_file = ExportedFile(to_safe_csv(result.edges))
    else:
        exported_file = export_graph(result.graph, format_key, result.edges)
    if args.output:
        terminal.write_output(args, exported_file, pluralize(len(result.edges), "edge"))
    else:
        terminal.queue_notices(args, exported_file.notices)
        sys.stdout.buffer.write(exported_file.data)


def _learn_project(args: Namespace, options: dict[str, Any]) -> None:
    if args.output.exists():
        message = f"The project {args.output} exists, and may hold verdicts. Choose another name, or delete it."
        raise InvalidParameterError(message, code="output_exists")
    with inputs.create_temporary_project(args) as project:
        project.set_question(group=args.block)
        project.set_experiments(**inputs.parse_experiments(args))
        project.set_knowledge(_build_knowledge(args, project.state.columns))
        options |= {name: getattr(args, name) for name in ("bootstrap", "seed", "workers", "cluster")}
        with terminal.show_progress():
            project.learn(args.method, **options)
        terminal.queue_notices(args, project.notices)
        terminal.write_output(args, ExportedFile(catalog.export_project(project.path)), "the project")


def _build_knowledge(args: Namespace, names: Sequence[str]) -> wb.Knowledge:
    """Combine the knowledge options in `args` with the --knowledge file, matched to the column `names`."""
    option_knowledge = wb.Knowledge(args.require, args.forbid, args.tier, args.no_causes, args.no_effects)
    if args.knowledge is None:
        return option_knowledge
    if args.tier:
        message = "--tier and --knowledge could give two orders. Put the tiers in the file."
        raise InvalidParameterError(message, code="conflicting_options")
    file_knowledge = wb.read_knowledge(args.knowledge, names)
    match = match_columns(sorted(file_knowledge.names), names)
    terminal.queue_notices(args, match.notices)
    return option_knowledge.merge_with(match.knowledge(file_knowledge))


def _resolve_output_format(args: Namespace) -> str:
    format_key = infer_graph_format(args.output)
    if args.matrix and format_key != "edges":
        message = "An adjacency matrix is a CSV file. End the name in .csv, or leave --matrix out."
        raise InvalidParameterError(message, code="conflicting_options")
    return "matrix" if args.matrix else format_key


def _is_graph_json(path: Path) -> bool:
    with prefix_errors_with_file_name(path.name):
        document = parse_json(read_file_bytes(path))
    return not (isinstance(document, dict) and "tables" in document)


def run_export_command(args: Namespace) -> None:
    terminal.validate_output_path(args, args.output, list(dict.fromkeys([*_GRAPH_SUFFIXES, *MODEL_SUFFIXES])))
    input_kind = inputs.detect_input_kind(args)
    if input_kind == "model" and args.data.suffix.lower() == ".json" and _is_graph_json(args.data):
        input_kind = "table"  # a graph in JSON, not a model
    if args.model or args.output.suffix.lower() not in _GRAPH_SUFFIXES:
        if input_kind == "table":
            message = "A graph or a table has no probabilities yet. Make the model with the fit command."
            raise InvalidParameterError(message, code="model_required")
        from workbench.cli.models import run_fit_command

        run_fit_command(args)
    elif input_kind == "project":
        exported_file = exports.export_graph(wb.open_project(args.data).state, _resolve_output_format(args))
        terminal.write_output(args, exported_file, "the reviewed graph")
    else:
        graph = wb.read_model(args.data).graph if input_kind == "model" else wb.read_graph(args.data)
        terminal.queue_notices(args, graph.graph.get("notices", ()))
        terminal.write_output(args, export_graph(graph, _resolve_output_format(args)), "the graph")

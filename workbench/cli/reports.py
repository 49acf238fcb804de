"""The report command."""

from argparse import Namespace

import workbench as wb
from workbench.cli import inputs, terminal
from workbench.data.readers.documents import ExportedFile, write_exported_file
from workbench.errors import ProjectStateError
from workbench.project.answers import compute_project_answers
from workbench.project.report import build_report
from workbench.project.reproduction_script import build_reproduction_script
from workbench.project.state import ProjectState


def run_report_command(args: Namespace) -> None:
    terminal.validate_output_path(args, args.output, [".html"])
    terminal.validate_output_path(args, args.script, [".py"])
    if inputs.detect_input_kind(args) == "project":
        _write_report(args, wb.open_project(args.data).state)
        return
    with inputs.create_temporary_project(args) as project:
        if args.graph:
            project.import_graph(inputs.load_input_graph(args.graph, list(project.training_frame)), args.graph.name)
        else:
            with terminal.show_progress():
                project.learn()
        _write_report(args, project.state)


def _write_report(args: Namespace, project: ProjectState) -> None:
    if project.saved_model:
        message = "A report needs the rows, and this project has only a model. Use query or effect."
        raise ProjectStateError(message, code="rows_required")
    with terminal.show_progress():
        exported_file = ExportedFile(build_report(project, args.outcome, args.state, args.lower or None))
    if args.script:
        script = build_reproduction_script(project, compute_project_answers(project, args.outcome, args.state))
        write_exported_file(args.script, ExportedFile(script.encode()))
    terminal.write_output(args, exported_file, "the report")

"""The command line, each command in a new process, imports included."""

import subprocess
import sys
import time
from collections.abc import Iterator

import workbench as wb
from benchmarks.everything.measuring import BenchmarkInputs, Measurement
from workbench.locations import APP_DIRECTORY

_CLI_SCRIPT = """
import atexit, sys
from workbench.cli import main
atexit.register(lambda: print(next(line for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr))
sys.exit(main())
"""


def _measure_command(*arguments: object) -> Measurement:
    start = time.perf_counter()
    command = [sys.executable, "-c", _CLI_SCRIPT, *map(str, arguments)]
    process = subprocess.run(command, cwd=APP_DIRECTORY, capture_output=True, text=True, check=True)
    return Measurement(time.perf_counter() - start, int(process.stderr.split()[-2]) / 1024)


def benchmark_commands(inputs: BenchmarkInputs) -> Iterator[tuple[str, Measurement]]:
    """Command line"""
    data, outcome, treatment = inputs.csv_path, inputs.outcome, inputs.treatment
    graph, model, project = (inputs.directory / name for name in ("graph.json", "model.json", "review.workbench"))
    yield "`--help`", _measure_command("--help")
    yield "`inspect`", _measure_command("inspect", data)
    yield "`learn`", _measure_command("learn", data, "-o", graph)
    yield "`learn`, to a project", _measure_command("learn", data, "-o", project)
    yield "`test --block`", _measure_command("test", data, outcome, treatment, "--block", "site")
    yield "`fit --graph`", _measure_command("fit", data, "--graph", graph, "-o", model)
    variables = wb.read_model(model).variables
    intervention_arguments = ["--set", treatment, variables[treatment].states[-1]]
    yield "`query` a model", _measure_command("query", model, outcome, "--see", *intervention_arguments[1:])
    outcome_arguments = ["--outcome", outcome, "--state", variables[outcome].states[-1]]
    yield ("`effect` in a project", _measure_command("effect", project, *outcome_arguments, *intervention_arguments))
    yield (
        "`simulate`",
        _measure_command("simulate", model, "--rows", len(inputs.frame), "-o", inputs.directory / "rows.csv"),
    )
    yield "`export`, a graph", _measure_command("export", graph, "-o", inputs.directory / "graph.dot")
    yield ("`export`, a project's picture", _measure_command("export", project, "-o", inputs.directory / "graph.svg"))
    yield ("`report`", _measure_command("report", project, *outcome_arguments, "-o", inputs.directory / "report.html"))

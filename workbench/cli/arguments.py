"""The argument parser. This module has no slow imports, so that --help is fast."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from workbench.discovery.learner import LearnerOption
from workbench.discovery.registry import LEARNERS
from workbench.version import __version__

_TABLE_HELP = "a CSV, TSV, Excel or Parquet file"
_GRAPH_SUFFIX_HELP = ".csv, .json, .graphml, .dot, .dagitty, .txt (Tetrad), .svg, .png or .html"
_MODEL_SUFFIX_HELP = ".json, .xmlbif, .bif or .net"
_MODEL_SOURCE_HELP = "a model file, a project file, or a table"


def collect_learner_options() -> dict[str, LearnerOption]:
    return {option.name: option for learner in LEARNERS.values() for option in learner.options}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def build_parser() -> argparse.ArgumentParser:
    root_parser = _Parser(
        prog="causal-workbench", description="Learn, review and question a causal graph. Alone, opens the app."
    )
    root_parser.add_argument("--version", action="version", version=__version__)
    commands = root_parser.add_subparsers(title="commands", metavar="COMMAND")

    def add_command(name: str, module: str, help_text: str, input_help: str = "", output_help: str = "") -> Any:
        """Add the command `name`, whose handler is `run_<name>_command` in `module`."""
        subparser = commands.add_parser(name, help=help_text, description=f"{help_text[0].upper()}{help_text[1:]}.")
        subparser.set_defaults(command=f"{module}.run_{name}_command")
        if input_help:
            subparser.add_argument("data", type=Path, help=input_help)
            subparser.add_argument("--json", action="store_true", help="print the result as JSON")
            _add_table_options(subparser)
        if output_help:
            is_required = name not in ("learn", "simulate")
            subparser.add_argument("-o", "--output", type=Path, required=is_required, metavar="FILE", help=output_help)
        return subparser

    serve = add_command("serve", "serving", "run the app")
    _add_server_options(serve)
    root_parser.set_defaults(**vars(serve.parse_args([])))
    add_command("inspect", "tables", "show how a table is read", f"{_TABLE_HELP}, or a project file")

    output_help = f"{_GRAPH_SUFFIX_HELP}, or .workbench for a project to review; by default, CSV on the screen"
    learn = add_command("learn", "graphs", "learn a graph from a table", _TABLE_HELP, output_help)
    _add_learning_options(learn)

    input_help = f"{_TABLE_HELP}, or a project"
    fit = add_command("fit", "models", "fit probability tables and save the model", input_help, _MODEL_SUFFIX_HELP)
    query = add_command("query", "models", "give a variable's chances if something is seen or set", _MODEL_SOURCE_HELP)
    query.add_argument("target", help="the variable to ask about")
    _add_assignment_options(query, "--see", "--set")

    effect = add_command("effect", "models", "estimate what setting a variable does to an outcome", _MODEL_SOURCE_HELP)
    effect.add_argument("--outcome", required=True)
    effect.add_argument("--state", help="measure this state's chance; by default, a number's average")
    populations = ["all", "treated", "overlap"]
    effect.add_argument("--population", choices=populations, default="all", help="the cases to answer for")
    effect.add_argument("--level", type=float, default=0.9, help="of the intervals; 0.9 by default")
    _add_assignment_options(effect, "--set", "--versus", "--see")

    output_help = "a .csv file; by default the screen"
    simulate = add_command("simulate", "models", "draw rows from a model", _MODEL_SOURCE_HELP, output_help)
    simulate.add_argument("--rows", type=int, default=1000)
    simulate.add_argument("--seed", type=int, default=0)
    _add_assignment_options(simulate, "--set")
    for subparser in (fit, query, effect, simulate):
        _add_fitting_options(subparser)

    test = add_command("test", "tables", "test whether two columns are related, pooled or within groups", _TABLE_HELP)
    test.add_argument("x")
    test.add_argument("y")
    test.add_argument("--given", nargs="+", action="extend", default=[], metavar="NAME", help="columns to allow for")
    test.add_argument("--block", metavar="NAME", help="also compare rows only within this column's groups")
    test.add_argument("--robust", action=argparse.BooleanOptionalAction, help="by default, if there are enough groups")

    source_help = "a project, graph or model file"
    output_help = f"a graph ({_GRAPH_SUFFIX_HELP}) or a model (.xmlbif, .bif or .net)"
    export = add_command("export", "graphs", "write a graph or a model in another format", source_help, output_help)
    for subparser in (learn, export):
        subparser.add_argument("--matrix", action="store_true", help="write a .csv as an adjacency matrix")
    export.add_argument("--model", action="store_true", help="write a .json as the model, not the graph")

    report = add_command("report", "reports", "write the report", "a project file, or a table", "an .html file")
    report.add_argument("--outcome", help="by default the project's, or the variable with the most causes")
    report.add_argument("--state", help="measure this state's chance; by default, a number's average")
    report.add_argument("--lower", action="store_true", help="less of the outcome is better")
    report.add_argument("--script", type=Path, metavar="FILE", help="also write the Python script")
    _add_graph_option(report)
    return root_parser


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="by default the first free one from 8501")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    group = parser.add_argument_group("sharing (with any of these, every visitor needs a secret link)")
    group.add_argument("--share", action="store_true", help="use secret links, and still listen on loopback")
    group.add_argument("--address", default="127.0.0.1", help="listen here; 0.0.0.0 is every network")
    group.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="a name used by a proxy")
    parser.add_argument("--new-link", action="store_true", help="revoke the owner's link, and make another")


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a table")
    group.add_argument("--sheet", metavar="NAME", help="needed if a workbook has several")
    group.add_argument("--encoding", help="needed only if not UTF-8, UTF-16 or Western Windows")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--dates", choices=["auto", "day first", "month first"], default="auto")
    group.add_argument("--blank-words", nargs="*", metavar="WORD", help="the words that mean a blank cell")
    group.add_argument("--category", nargs="+", action="extend", default=[], metavar="NAME", help="codes, not numbers")
    group = parser.add_argument_group("time series")
    group.add_argument("--time", metavar="NAME", help="the column of times")
    group.add_argument("--unit", metavar="NAME", help="for a panel, the column that tells the series apart")
    group.add_argument("--lags", type=int, metavar="N", help="how many steps back a cause may lie; by default 1")


def _add_learning_options(parser: argparse.ArgumentParser) -> None:
    method_help = " ".join(f"{name}: {method.guidance}" for name, method in LEARNERS.items())
    parser.add_argument("--method", choices=list(LEARNERS), default="order", help=method_help)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bootstrap", type=int, default=0, metavar="N", help="resample N times for stability")
    parser.add_argument("--block", metavar="NAME", help="compare rows only within this column's groups")
    parser.add_argument("--workers", type=int, metavar="N", help="local cores to use; by default all")
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to resample on")
    _add_experiment_options(parser)
    group = parser.add_argument_group("what you know (each may be repeated)")
    for flag in ("--require", "--forbid"):
        group.add_argument(flag, nargs=2, action="append", default=[], metavar=("CAUSE", "EFFECT"))
    group.add_argument("--tier", nargs="+", action="append", default=[], metavar="NAME", help="earliest first")
    group.add_argument("--no-causes", nargs="+", action="extend", default=[], metavar="NAME")
    group.add_argument("--no-effects", nargs="+", action="extend", default=[], metavar="NAME")
    group.add_argument("--knowledge", type=Path, metavar="FILE", help="a Tetrad knowledge file")
    group = parser.add_argument_group("options of the methods")
    for name, option in collect_learner_options().items():
        methods = ", ".join(key for key, method in LEARNERS.items() if name in [item.name for item in method.options])
        choices = f" One of: {', '.join(option.choices)}." if option.choices else ""
        help_text = f"({methods}) {option.help}{choices}"
        group.add_argument(f"--{name.replace('_', '-')}", type=type(option.default), help=help_text)


def _add_experiment_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("experiments")
    group.add_argument("--environment", metavar="NAME", help="the column that names each row's experiment or site")
    help_text = "an environment, then the variables that it set; may be repeated"
    group.add_argument("--targets", nargs="+", action="append", default=[], metavar=("VALUE", "NAME"), help=help_text)


def _add_graph_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--graph", type=Path, metavar="FILE", help="a graph for the table; by default it is learned")


def _add_fitting_options(parser: argparse.ArgumentParser) -> None:
    _add_experiment_options(parser)
    group = parser.add_argument_group("fitting a table")
    _add_graph_option(group)
    group.add_argument("--prior", choices=["smooth", "bdeu", "k2", "mle"], help="by default smooth")
    group.add_argument("--group", metavar="NAME", help="rows that share this column belong together")
    help_text = "cut this number at these values; may be repeated"
    group.add_argument("--cuts", nargs="+", action="append", default=[], metavar=("NAME", "CUT"), help=help_text)


def _add_assignment_options(parser: argparse.ArgumentParser, *flags: str) -> None:
    help_texts = {"--set": "what to set", "--versus": "what to compare with", "--see": "a finding"}
    for flag in flags:
        parser.add_argument(
            flag, nargs=2, action="append", default=[], metavar=("NAME", "STATE"), help=help_texts[flag]
        )

"""The commands that need a model: fit, query, effect and simulate."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict

import workbench as wb
from workbench.cli import inputs, terminal
from workbench.data.readers.documents import ExportedFile
from workbench.data.spreadsheets import to_safe_csv
from workbench.errors import InvalidParameterError
from workbench.locations import MODEL_SUFFIXES
from workbench.messages import format_pairs, format_range, pluralize, quote_name
from workbench.model.expectations import Estimate
from workbench.model.formats import infer_model_format, model_file
from workbench.model.network import Model


def _load_model(args: Namespace, query_variables: Iterable[str] = ()) -> Model:
    """Return the model of the project or model file in `args`, or fit one to the table."""
    match inputs.detect_input_kind(args):
        case "project":
            model = wb.open_project(args.data).model
        case "model":
            model = wb.read_model(args.data)
        case "table":
            model = _fit_table_model(args, query_variables)
    terminal.queue_notices(args, model.notices)
    return model


def _fit_table_model(args: Namespace, query_variables: Iterable[str]) -> Model:
    bins, table = _parse_bins(args), inputs.load_input_table(args)
    terminal.queue_notices(args, table.notices)
    series = wb.lagged(table.frame, timeline) if (timeline := inputs.parse_timeline(args)) else None
    frame = series.frame if series else table.frame
    experiments = inputs.parse_experiments(args)
    if args.graph:
        imported = inputs.load_input_graph(args.graph, list(frame))
        graph, notices = imported.graph, (*(series.notices if series else ()), *imported.notices)
    else:
        with terminal.show_progress():
            result, experiments = wb.learn(series or frame, **experiments), {}  # the graph holds them
        graph, notices = result.graph, tuple(notice for notice in result.notices if notice not in table.notices)
    terminal.queue_notices(args, notices)
    graph.add_nodes_from(name for name in query_variables if name in frame)  # an edge list omits isolated nodes
    with terminal.show_progress():
        return wb.fit(graph, frame, args.prior or "smooth", bins=bins, group=args.group, **experiments)


def _parse_bins(args: Namespace) -> dict[str, wb.Bins]:
    bins = {}
    for name, *cuts in args.cuts:
        try:
            bins[name] = wb.Bins("cuts", cuts=tuple(map(float, cuts)))
        except ValueError:
            message = f"The cuts of {quote_name(name)} must be numbers, as in --cuts age 30 50."
            raise InvalidParameterError(message, code="invalid_cuts") from None
    return bins


def _parse_assignments(pairs: list[list[str]], model: Model) -> dict[str, object]:
    """Parse (name, text) `pairs`. For a binned variable of `model`, a number that is not a state is a float.

    Such a number is an exact dose in an intervention, and selects its bin in evidence.
    """
    if len(dict(pairs)) < len(pairs):
        raise InvalidParameterError("A variable is given two states. Name each once.", code="duplicate_assignment")

    def parse_value(name: str, text: str) -> object:
        variable = model.get_variable(name)
        try:
            return float(text) if variable.is_binned and text not in variable.states else text
        except ValueError:
            return text

    return {name: parse_value(name, text) for name, text in pairs}


def _format_estimate(estimate: Estimate, level: float = 0.9) -> str:
    value, (low, high) = format_range(f"{estimate.low:.4g}", f"{estimate.high:.4g}"), estimate.interval
    has_interval = (low, high) != (estimate.low, estimate.high)
    return f"{value} ({100 * level:g}% interval {low:.4g} to {high:.4g})" if has_interval else value


def _describe_unoriented_edges(undirected_edges: tuple[tuple[str, str], ...]) -> list[str]:
    return [f"The range is due to the unsettled {format_pairs(undirected_edges)}."] if undirected_edges else []


def run_fit_command(args: Namespace) -> None:
    terminal.validate_output_path(args, args.output, MODEL_SUFFIXES)
    model = _load_model(args)
    exported_file = model_file(model, infer_model_format(args.output))
    terminal.write_output(args, exported_file, f"a model of {pluralize(len(model.variables), 'variable')}")


def run_query_command(args: Namespace) -> None:
    model = _load_model(args, [args.target, *(name for name, _ in (*args.set, *args.see))])
    answer = wb.what_if(model, args.target, _parse_assignments(args.see, model), _parse_assignments(args.set, model))
    lines = terminal.align_columns([[state, _format_estimate(estimate)] for state, estimate in answer.states.items()])
    lines += _describe_unoriented_edges(answer.unsettled)
    if answer.sampling_error:
        lines.append(f"Sampled, with a standard error up to {answer.sampling_error:.2g}.")
    terminal.print_result(args, asdict(answer), [*lines, *answer.notes])


def run_effect_command(args: Namespace) -> None:
    model = _load_model(args, [args.outcome, *(name for name, _ in (*args.set, *args.see))])
    do, versus, evidence = (_parse_assignments(pairs, model) for pairs in (args.set, args.versus, args.see))
    options = {name: getattr(args, name) for name in ("state", "population", "level")}
    result = wb.effect(model, args.outcome, do, versus=versus, evidence=evidence, **options)
    estimates = {"If set": result.result, "Compared with": result.versus, "Change": result.change}
    lines = [f"{title}: {_format_estimate(estimate, result.level)}" for title, estimate in estimates.items()]
    lines += [f"Estimator: {result.estimator}", *_describe_unoriented_edges(result.unsettled), *result.notes]
    terminal.print_result(args, asdict(result) | {"adjustment_set": sorted(result.adjustment_set)}, lines)


def run_simulate_command(args: Namespace) -> None:
    terminal.validate_output_path(args, args.output, [".csv"])
    model = _load_model(args)
    rows = model.simulate(args.rows, args.seed, _parse_assignments(args.set, model))
    if args.output:
        terminal.write_output(args, ExportedFile(to_safe_csv(rows)), pluralize(len(rows), "row"))
    elif args.json:
        terminal.print_result(args, rows.to_dict("records"), ())
    else:
        sys.stdout.buffer.write(to_safe_csv(rows))

"""Generation of a Python script that reproduces a project's results from its table, through the public API.

User text enters the script only through `repr`, never in a comment.
"""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from workbench.graph.provenance import attach_provenance
from workbench.model.scenarios import Rule
from workbench.project import results
from workbench.project.answers import ProjectAnswers
from workbench.project.scenarios import build_do_mapping
from workbench.project.state import ProjectState

_SCRIPT_HEADER = '''"""Gets the answers of a Causal Workbench report again. Run: python THIS_FILE [TABLE]"""

import hashlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx

import workbench as wb
'''
_PRINT_FUNCTION_SOURCE = """

def print_estimate(title, estimate):
    bounds = " to ".join(dict.fromkeys(f"{bound:.6g}" for bound in (estimate.low, estimate.high)))
    print(f"{title}: {bounds} (90% sure: {estimate.interval[0]:.6g} to {estimate.interval[1]:.6g})")

"""


def build_reproduction_script(project: ProjectState, answers: ProjectAnswers) -> str:
    setup = (_generate_table_code(project), _generate_graph_code(project), _generate_model_code(project))
    setup_code = "\n\n".join(map("\n".join, setup))
    return "\n".join([_SCRIPT_HEADER, setup_code, _PRINT_FUNCTION_SOURCE, *_generate_query_code(answers)]) + "\n"


def _format_call(name: str, options: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in options.items())})"


def _format_dataclass(value: Any) -> str:
    """Return the constructor call for the public dataclass `value`, omitting fields that have their default."""
    arguments = {field.name: item for field in fields(value) if (item := getattr(value, field.name)) != field.default}
    return _format_call(f"wb.{type(value).__name__}", arguments)


def _format_multiline(prefix: str, items: Iterable[str], suffix: str) -> str:
    lines = "".join(f"\n    {item}," for item in items)
    return f"{prefix}{lines}\n{suffix}" if lines else prefix + suffix


def _generate_table_code(project: ProjectState) -> Iterator[str]:
    source = project.source
    yield f"path = Path(sys.argv[1] if len(sys.argv) > 1 else {project.file_name!r})"
    yield f"if hashlib.sha256(path.read_bytes()).hexdigest() != {source.sha256!r}:"
    yield '    print("This is not the very file of the report, so the answers may differ.", file=sys.stderr)'
    yield "directory = TemporaryDirectory()"
    read_options = _format_dataclass(source.read_options)
    yield f'project = wb.create_project(Path(directory.name, "report.workbench"), path, {read_options})'
    for parameter, values in (("settings", source.columns), ("row_filter", source.filters)):
        non_defaults = ((name, value) for name, value in values if name in project.columns and value != type(value)())
        if items := [f"{name!r}: {_format_dataclass(value)}" for name, value in non_defaults]:
            yield _format_multiline(f"project.update_columns({parameter}={{", items, "})")
    if source.timeline:
        yield f"project.set_timeline({_format_dataclass(source.timeline)})"
    if project.question.group:
        yield f"project.set_group_column({project.question.group!r})"
    if source.experiments:
        yield f"project.set_experiments({source.experiments.column!r})"
    yield "frame = project.training_frame"
    yield "directory.cleanup()"


def _generate_graph_code(project: ProjectState) -> Iterator[str]:
    graph = attach_provenance(results.get_reviewed_graph(project).graph, results.get_provenance(project))
    yield "# The graph as reviewed. An edge that is not settled could as well point the other way."
    yield f"graph = {_format_call('nx.DiGraph', {key: value for key, value in graph.graph.items() if value})}"
    yield f"graph.add_nodes_from({list(graph)!r})"
    for name, is_oriented in (("settled", True), ("unsettled", False)):
        if edges := [repr((a, b)) for a, b, known in graph.edges(data="direction_known") if known == is_oriented]:
            yield _format_multiline(f"{name} = [", edges, "]")
            yield f"graph.add_edges_from({name}, direction_known={is_oriented})"


def _generate_model_code(project: ProjectState) -> Iterator[str]:
    bins = results.get_applicable_bins(project)
    yield _format_multiline("bins = {", (f"{name!r}: {_format_dataclass(value)}" for name, value in bins.items()), "}")
    yield _format_multiline("overrides = [", map(_format_dataclass, project.overrides), "]")
    group_argument = f", group={project.question.group!r}" if project.question.group else ""
    yield f"model = wb.fit(graph, frame, {project.prior!r}, bins=bins, overrides=overrides{group_argument})"


def _generate_query_code(answers: ProjectAnswers) -> Iterator[str]:
    state = answers.measure.state
    accessor = ".mean" if state is None else ".states[state]"
    yield f"outcome, state = {answers.outcome!r}, {state!r}"
    yield f'print_estimate("As things are", wb.what_if(model, outcome){accessor})'
    if names := [treatment.name for treatment in answers.treatments]:
        yield f"names = {names!r}"
        yield "levers = {lever.name: lever for lever in wb.rank_levers(model, outcome, state, among=names).levers}"
        yield "for lever in map(levers.get, names):"
        yield '    print_estimate(f"{lever.name}: {lever.best} rather than {lever.worst}", lever.effect.change)'
    for scenario, answer in answers.scenarios:
        if isinstance(answer, str):
            continue
        evidence = dict(scenario.evidence)
        if scenario.interventions:
            do = ", ".join(
                f"{name!r}: {_format_dataclass(assignment) if isinstance(assignment, Rule) else repr(assignment)}"
                for name, assignment in build_do_mapping(scenario.interventions).items()
            )
            expression = f"wb.effect(model, outcome, {{{do}}}, evidence={evidence!r}, state=state).result"
        else:
            expression = f"wb.what_if(model, outcome, {evidence!r}){accessor}"
        yield f"print_estimate({scenario.title!r}, {expression})"

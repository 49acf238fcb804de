"""Writes api.md from the NumPy-style docstrings of the public API. Run: uv run python -m docs.build_api_reference"""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import workbench as wb

OUTPUT_PATH = Path(__file__).with_name("api.md")
# What the manual shows outside the `workbench` namespace.
MODULE_MEMBERS = {
    "exchange.graphs": "parse_graph parse_knowledge graph_file match_columns",
    "exchange.pictures": "picture_file",
    "model.formats": "parse_model model_file",
    "lifting.study": "study_probes",
    "lifting.prediction": "predict_pairs",
    "lifting.suggestions": "suggest_pairs",
    "lifting.explanation": "explain_pair",
    "relational.discovery": "discover_with",
    "relational.examples": "company_tables",
    "relational.ground": "ground_graph is_d_separated",
    "relational.keys": "TableKeys",
    "relational.rpcd": "oracle",
    "relational.skeleton": "Skeleton",
    "relational.walks": "terminal_set",
}
# Classes that public functions return.
RESULT_TYPES = (
    "data.variables:Table",
    "data.timeseries.lags:LaggedTable",
    "discovery.result:DiscoveryResult",
    "effects.answers:Effect",
    "effects.ranking:TreatmentRanking",
    "model.expectations:Estimate",
    "model.evaluation:PredictiveEvaluation",
    "stats.independence:IndependenceTestResult",
)


def iter_public_objects() -> Iterator[tuple[str, Any]]:
    """Yield the qualified name and the object of each public function, class, method and property.

    A method is public if its docstring has an example.
    """
    objects = {f"wb.{name}": getattr(wb, name) for name in sorted(wb.__all__, key=str.lower) if name[0] != "_"}
    for module, names in MODULE_MEMBERS.items():
        objects |= {f"workbench.{module}.{name}": resolve_name(f"workbench.{module}:{name}") for name in names.split()}
    for name, value in objects.items():
        yield name, value
        for member_name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
            is_property = isinstance(member, property | cached_property) and value is wb.Project
            if member_name[0] != "_" and (is_property or (inspect.isroutine(member) and ">>>" in get_text(member))):
                yield f"{name}.{member_name}", member
    yield from ((path.partition(":")[2], resolve_name(f"workbench.{path}")) for path in RESULT_TYPES)


def get_text(value: Any) -> str:
    return inspect.getdoc(value) or ""


def split_sections(docstring: str) -> dict[str, str]:
    """Return the text of each section by title. The summary has the empty title."""
    summary, *rest = re.split(r"\n\n([A-Z][\w ]+)\n-{3,}\n", docstring)
    return {"": summary} | dict(zip(rest[::2], rest[1::2], strict=True))


def format_signature(function: Any) -> str:
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [item.replace(annotation=item.empty) for item in signature.parameters.values() if item.name != "self"]
    return str(inspect.Signature(parameters))


def format_section(title: str, text: str) -> str:
    if title == "Examples":
        return f"```pycon\n{text}\n```"
    if title not in ("Parameters", "Attributes", "Returns", "Yields", "Raises"):
        return text
    entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", text))
    items = (f"- `{head}`" + f": {' '.join(body.split())}" * bool(body) for head, _, body in entries)
    return f"**{title}**\n\n" + "\n".join(items)


def build_reference() -> str:
    parts = [
        "# API reference",
        "Generated from the docstrings by `uv run python -m docs.build_api_reference`. The examples assume `wb`,\n"
        "`np`, `pd` and `nx`, the tutoring sample as `frame`, `graph = wb.learn(frame).graph` and "
        "`model = wb.fit(graph, frame)`.",
    ]
    for name, value in iter_public_objects():
        is_member = not inspect.isclass(value) and name.split(".")[-2][0].isupper()
        parts.append(f"{'###' if is_member else '##'} {name}")
        if inspect.isroutine(value):
            parts.append(f"`{name.rpartition('.')[2]}{format_signature(value)}`")
        parts += (format_section(title, text) for title, text in split_sections(get_text(value)).items())
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(build_reference(), encoding="utf-8")

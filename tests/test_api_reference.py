import doctest
import inspect
import re
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from docs import build_api_reference as reference
from workbench.locations import APP_DIRECTORY

OBJECTS = dict(reference.iter_public_objects())
FUNCTIONS = {name: value for name, value in OBJECTS.items() if inspect.isroutine(value)}
SOURCE_PATHS = [path for path in sorted(Path(wb.__file__).parent.rglob("*.py")) if ">>>" in path.read_text("utf-8")]


@pytest.fixture(scope="module")
def example_namespace():
    frame = wb.read_table(APP_DIRECTORY / "sample_data" / "tutoring.csv").frame
    graph = wb.learn(frame).graph
    return {"wb": wb, "np": np, "pd": pd, "nx": nx, "frame": frame, "graph": graph, "model": wb.fit(graph, frame)}


def test_reference_page_matches_the_docstrings():
    assert reference.OUTPUT_PATH.read_text("utf-8") == reference.build_reference()


def test_every_project_method_is_in_the_reference():
    assert {f"wb.Project.{name}" for name in dir(wb.Project) if name[0] != "_"} <= OBJECTS.keys()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring_has_parameters_result_and_example(name):
    signature = inspect.signature(FUNCTIONS[name], annotation_format=Format.STRING)
    sections = reference.split_sections(reference.get_text(FUNCTIONS[name]))
    headings = " ".join(re.findall(r"^(\S[^:\n]*)", sections.get("Parameters", ""), re.MULTILINE))
    assert set(re.findall(r"\w+", headings)) == signature.parameters.keys() - {"self"}
    assert sections.keys() & {"Returns", "Yields"} or signature.return_annotation in ("None", "Iterator[None]")
    assert "Examples" in sections


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=lambda path: "/".join(path.parts[-2:]))
def test_docstring_examples_run(path, example_namespace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = path.relative_to(Path(wb.__file__).parents[1]).with_suffix("").parts
    module = import_module(".".join(part for part in parts if part != "__init__"))
    result = doctest.testmod(module, globs=dict(example_namespace), optionflags=doctest.ELLIPSIS)
    assert result.attempted and not result.failed

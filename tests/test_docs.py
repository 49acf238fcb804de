import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from workbench.cli import main
from workbench.discovery.registry import LEARNERS
from workbench.exchange.graphs import FORMATS
from workbench.locations import APP_DIRECTORY
from workbench.relational.examples import COMPANY

PAGES = [APP_DIRECTORY / "README.md", *sorted((APP_DIRECTORY / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def sample_data_working_directory(tmp_path, monkeypatch):
    shutil.copytree(APP_DIRECTORY / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


def extract_code_blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def is_conditional_below_interventional(namespace):
    conditional, interventional = (
        namespace["model"].query("Exam score", **{keyword: {"Tutoring": "yes"}}) for keyword in ("evidence", "do")
    )
    return conditional.iloc[-1] < interventional.iloc[-1]


# For each page, a predicate on the namespace of its examples that checks the result the page states.
CHECKS_BY_PAGE = {
    "README.md": is_conditional_below_interventional,
    "reference.md": is_conditional_below_interventional,
    "tutorial.md": lambda namespace: namespace["change"].low == pytest.approx(6, abs=0.4),
    "effects.md": lambda namespace: namespace["result"].change.low == pytest.approx(6, abs=0.4),
    "learning.md": lambda namespace: "School" not in set(namespace["found"].edges["target"]),
    "formats.md": lambda namespace: namespace["rows"]["Tutoring"].tolist() == ["yes"] * 1000,
    "time-series.md": lambda namespace: (
        namespace["found"].edges[["source", "target"]].to_numpy().tolist() == [["ads (t-1)", "sales"]]
    ),
    "linked.md": lambda namespace: (
        (namespace["model"].pattern().oriented, namespace["model"].completed_pattern().oriented) == ([], [0, 1])
        and namespace["found"].model.is_equivalent(COMPANY)
    ),
    "projects.md": lambda namespace: namespace["result"].change.low == pytest.approx(6, abs=0.4),
    "extending.md": lambda _: Path("graph.marks").read_text() == "Tutoring\ttail\tarrow\tExam score\n",
    "probes.md": lambda namespace: namespace["found"]["probability"].is_monotonic_decreasing,
}


@pytest.mark.parametrize(
    "page", [path for path in PAGES if extract_code_blocks(path, "python")], ids=lambda path: path.name
)
def test_python_examples_give_documented_results(page):
    namespace = {}
    with patch.dict(LEARNERS), patch.dict(FORMATS):
        exec(extract_code_blocks(page, "python"), namespace)
    assert CHECKS_BY_PAGE[page.name](namespace)


@pytest.mark.parametrize(
    "page", [path for path in PAGES if extract_code_blocks(path, "sh")], ids=lambda path: path.name
)
def test_shell_examples_succeed(page):
    lines = [shlex.split(line, comments=True) for line in extract_code_blocks(page, "sh").splitlines()]
    assert {main(tokens[1:]) for tokens in lines if tokens[:1] == ["causal-workbench"]} == {0}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]

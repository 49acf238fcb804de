"""The HTML report and its reproduction script."""

import re
import runpy
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench import Bins, Override, Timeline
from workbench.data.readers.cells import read_cells
from workbench.data.settings import ColumnMetadata, ColumnSettings, RowFilter
from workbench.locations import APP_DIRECTORY
from workbench.model.overrides import hash_discretization
from workbench.project import catalog, exports, results
from workbench.project.answers import compute_project_answers
from workbench.project.facade import Project
from workbench.project.report import build_report
from workbench.project.reproduction_script import build_reproduction_script
from workbench.project.state import SavedIntervention, SavedScenario
from workbench.project.storage import records
from workbench.review.decision_log import Verdict

SAMPLE_PATH = APP_DIRECTORY / "sample_data" / "tutoring.csv"
UNSAFE_NAMES = ["<script>alert(1)</script>", "![x](y)", "=1+1", 'a"b\\', "href"]


class ParsedReport(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(data.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += f"{data}|"


def assert_script_reproduces_answers(path, table_path, tmp_path, monkeypatch, capsys):
    project = records.load_project(path)
    project_answers = compute_project_answers(project)
    (tmp_path / "again.py").write_text(build_reproduction_script(project, project_answers), encoding="utf-8")
    monkeypatch.setattr(sys, "argv", ["again.py", str(table_path)])
    runpy.run_path(str(tmp_path / "again.py"))
    output = capsys.readouterr()
    expected = [
        project_answers.measure.extract_estimate(wb.what_if(project_answers.model, project_answers.outcome)),
        *(item.effect.change for item in project_answers.treatments),
        *(estimate for _, (estimate, _) in project_answers.scenarios),
    ]
    intervals = [
        list(map(float, re.search(r"sure: (\S+) to (\S+)\)$", line).groups())) for line in output.out.splitlines()
    ]
    assert len(expected) > 1
    np.testing.assert_allclose(intervals, [item.interval for item in expected], rtol=1e-5)
    assert output.err == ""


def test_report_includes_review_and_script_applies_settings(tmp_path, monkeypatch, capsys):
    path = create_tutoring_project()
    order = ColumnSettings("ordered", ("yes", "no"))
    Project(path).update_columns(settings={"Fee waiver": order}, row_filter={"Sleep": RowFilter(low=6)})
    Project(run_learning_job(path, seed=7)).record_review_step(
        [Verdict("Tutoring", "Exam score", "causes", "seen in a trial")], "Reviewer A"
    )
    Project(path).record_review_step([Verdict("Commute", "Days absent", "hidden")], "Reviewer B")
    Project(path).set_bins({"Sleep": Bins(cuts=[7], names=["short", "long"])})
    Project(path).record_override(
        Override("Fee waiver", (), {"yes": 0.5, "no": 0.5}, reason="new policy"), "Reviewer B"
    )
    variables = results.get_model(records.load_project(path)).variables
    rule = SavedIntervention("Tutoring", conditioning_variable="Fee waiver", cases=(("yes", "yes"), ("no", "no")))
    for title, interventions in (("Waivers only", (rule,)), ("Just looking", ())):
        draft = SavedScenario(title, (("Sleep", "short"),), interventions, "")
        Project(path).add_scenario(
            SavedScenario(title, draft.evidence, interventions, hash_discretization(draft.variable_names, variables))
        )
    project = records.load_project(path)
    page = ParsedReport(build_report(project))
    for expected_text in (
        "Reviewer A",
        "seen in a trial",
        "new policy",
        "Waivers only",
        project.source.sha256,
        "Seed|7|",
    ):
        assert expected_text in page.text
    unreviewed_count = sum(ranked_edge.edge.status == "unreviewed" for ranked_edge in results.get_ranked_edges(project))
    assert f"{unreviewed_count} edges with no definite verdict" in page.text
    assert "svg" in page.tags
    assert_script_reproduces_answers(path, SAMPLE_PATH, tmp_path, monkeypatch, capsys)


def test_report_and_script_escape_user_text(tmp_path, monkeypatch, capsys):
    values = np.random.default_rng(0).normal(size=(600, 5)).cumsum(axis=1)
    frame = pd.DataFrame(np.where(values > 0, UNSAFE_NAMES[0], "'''\n#"), columns=UNSAFE_NAMES)
    frame.to_csv(tmp_path / "t.csv", index=False)
    path = run_learning_job(
        catalog.create_project_from_bytes(UNSAFE_NAMES[0], "t.csv", (tmp_path / "t.csv").read_bytes())
    )
    Project(path).record_review_step([Verdict(*UNSAFE_NAMES[:2], "causes", UNSAFE_NAMES[0])], '<img src="x">')
    Project(path).update_columns(wording={"href": ColumnMetadata('<a href="x">')})
    project = records.load_project(path)
    page = ParsedReport(build_report(project))
    assert not page.tags & {"script", "img", "a", "link"}
    assert not page.attributes & {"href", "src"}
    assert all(name in page.text for name in UNSAFE_NAMES)
    compile(build_reproduction_script(project, compute_project_answers(project)), "again.py", "exec")


@pytest.mark.parametrize("kind", ["joined", "series"])
def test_script_reproduces_joined_table_and_time_series(kind, tmp_path, monkeypatch, capsys):
    noise = np.random.default_rng(1).normal(size=(2, 400))
    frame = pd.DataFrame({"week": range(400), "shop": list("ab") * 200, "ads": noise[0]})
    frame["sales"] = frame.ads.shift(1, fill_value=0) + frame.ads + noise[1] + frame.week / 50
    table_path = tmp_path / "t.csv"
    frame.to_csv(table_path, index=False)
    path = catalog.create_project_from_bytes("t", "t.csv", table_path.read_bytes())
    if kind == "series":
        Project(path).set_timeline(Timeline("week"))
    else:
        Project(path).add_group_columns("shop", read_cells(b"shop,size\na,big\nb,small\n"), "shop")
        table_path.write_bytes(exports.export_table(path).data)
    assert_script_reproduces_answers(run_learning_job(path), table_path, tmp_path, monkeypatch, capsys)


def test_report_omits_cached_attributes_of_knowledge():
    path = create_tutoring_project()
    Project(path).set_knowledge(wb.Knowledge(forbidden=[("Exam score", "Sleep")]))
    project = records.load_project(run_learning_job(path))
    assert not project.knowledge.allows_edge("Exam score", "Sleep")  # populates the cached properties
    cells = ParsedReport(build_report(project, "Exam score")).text.split("|")
    constraints = cells[cells.index("Known in advance") + 1].split("; ")
    assert [constraint.partition(":")[0] for constraint in constraints] == ["forbidden"]

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from workbench.data.variables import coerce_variables


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    a = generator.normal(size=600)
    b = generator.normal(a)
    return pd.DataFrame({"a": a, "b": b, "c": generator.normal(b)})


@pytest.fixture
def project(tmp_path, frame):
    project = wb.create_project(tmp_path / "study.workbench", frame)
    project.learn(bootstrap=0)
    return project


def test_project_graph_and_model_match_learn_and_fit(project, frame):
    graph = wb.learn(frame).graph
    assert set(project.graph.edges(data="direction_known")) == set(graph.edges(data="direction_known"))
    pd.testing.assert_series_equal(project.model.query("c", {"a": 1}), wb.fit(graph, frame).query("c", {"a": 1}))


def test_graph_and_model_give_the_same_effect_after_a_verdict(project, frame):
    project.add_verdict("a", "b", "causes")
    models = project.model, wb.fit(project.graph, frame)
    first, second = (wb.effect(model, "c", {"b": 1}, versus={"b": 0}).change for model in models)
    assert first == second and first.low == pytest.approx(1, abs=0.15)


def test_add_verdict_updates_graph_edges_and_log(project):
    assert project.log.empty and "statement" in project.log
    project.add_verdict("c", "b", "causes", reviewer="first", reason="Measured earlier.")
    project.add_verdict("a", "b", "no link")
    reopened = wb.open_project(project.path)
    assert list(reopened.graph.edges(data="direction_known")) == [("c", "b", True)]
    assert reopened.edges[["source", "target", "reason"]].to_numpy().tolist() == [["c", "b", "Measured earlier."]]
    assert reopened.log[["statement", "reviewer"]].to_numpy().tolist() == [["causes", "first"], ["no link", ""]]


@pytest.mark.parametrize(
    "operation",
    [
        lambda project: project.add_verdict("a", "b", "reject"),
        lambda project: project.add_verdict("a", "z", "causes"),
        lambda project: project.add_verdict("a", "a", "causes"),
        lambda project: project.learn("magic"),
        lambda project: project.learn(lags=1),
        lambda project: project.learn(bootstrap=-1),
        lambda project: project.set_question("z"),
        lambda project: project.set_timeline(wb.Timeline("z")),
        lambda project: project.replace_table(project.frame, {"a": "z"}),
        lambda project: project.replace_table(project.frame.iloc[:0]),
        lambda project: project.replace_table([1, 2]),
        lambda project: project.export(project.path),
        lambda project: project.export(project.path.with_suffix(".docx")),
        lambda project: wb.create_project(project.path, project.frame),
        lambda project: wb.create_project(project.path.with_suffix(".csv"), project.frame),
        lambda project: wb.create_project(project.path.parent / "absent" / "a.workbench", project.frame),
        lambda project: wb.open_project(project.path.with_name("absent.workbench")),
    ],
)
def test_invalid_operation_raises_and_changes_nothing(project, operation):
    content = project.path.read_bytes()
    with pytest.raises(wb.WorkbenchError):
        operation(project)
    assert project.path.read_bytes() == content and list(project.path.parent.iterdir()) == [project.path]


def test_dataframe_types_and_values_are_preserved(tmp_path, frame):
    generator = np.random.default_rng(1)

    def sample_values(*values):
        return generator.choice(np.array(values, object), len(frame))

    frame = frame.assign(
        code=pd.Categorical(sample_values(3, 1, 2), [3, 1, 2]),
        size=pd.Categorical(sample_values("S", "M", "L"), ["S", "M", "L"], ordered=True),
        level=sample_values("low", "high"),
        country=sample_values("NA", "None", "na", None),
        postcode=sample_values("01", "1", "002"),
        date=sample_values("01/02/2020", "03/04/2020"),
        flag=sample_values(True, False),
        thousands=sample_values(1.234, 5.678, np.nan).astype(float),
    ).rename(columns={"a": 0})
    project = wb.create_project(tmp_path / "types.workbench", frame)
    pd.testing.assert_frame_equal(project.frame, coerce_variables(frame).frame, check_exact=True)
    frame = frame.assign(added=pd.Categorical(sample_values(1, 2)))
    project.replace_table(frame)
    pd.testing.assert_frame_equal(project.frame, coerce_variables(frame).frame, check_exact=True)


def test_replace_table_makes_run_stale_and_keeps_verdicts(project, frame):
    project.add_verdict("b", "a", "causes")
    project.replace_table(frame.head(400).rename(columns={"a": "first"}), {"a": "first"})
    with raises_code(wb.ProjectStateError, "stale_run"):
        project.edges.head()
    project.learn(bootstrap=0)
    assert project.graph.edges["b", "first"]["direction_known"] and len(project.frame) == 400


def test_project_reloads_file_replaced_at_same_revision(project, tmp_path):
    project.export(tmp_path / "copy.workbench")
    copy = wb.open_project(tmp_path / "copy.workbench")
    copy.add_verdict("a", "b", "no link")
    project.add_verdict("a", "b", "causes")
    assert project.graph.has_edge("a", "b")
    shutil.copyfile(copy.path, project.path)
    assert not project.graph.has_edge("a", "b")


def test_app_copy_shows_verdict_from_another_process(project):
    copy = project.copy_to_app()
    assert wb.list_projects() == [copy] and copy.name == "study" and copy.log.empty
    script = "import workbench as wb; wb.list_projects()[0].add_verdict('a', 'b', 'causes')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(copy.log) == 1 and project.log.empty


def test_export_selects_content_by_suffix(project, tmp_path):
    for name in ("graph.json", "graph.graphml", "graph.csv"):
        project.export(tmp_path / name)
        assert wb.compare(wb.read_graph(tmp_path / name), project.graph).shd == 0
    for name, is_model in (("model.bif", False), ("model.json", True)):
        project.export(tmp_path / name, model=is_model)
        assert wb.read_model(tmp_path / name).query("c").tolist() == pytest.approx(project.model.query("c").tolist())


@pytest.mark.parametrize("name", ["format_1", "format_2_series"])
def test_open_project_reads_released_formats_without_changing_them(tmp_path, name):
    original = Path(__file__).parent / "saved" / f"{name}.workbench"
    project = wb.open_project(shutil.copy(original, tmp_path))
    assert len(project.edges) and len(project.log) and project.model.variables
    assert project.path.read_bytes() == original.read_bytes()


def test_add_verdict_rejects_unreviewed_statement(project):
    with raises_code(wb.InvalidParameterError, "unknown_statement", "“unreviewed”"):
        project.add_verdict("a", "b", "unreviewed")
    assert project.log.empty

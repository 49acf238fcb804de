"""Project files written by earlier releases. They are never regenerated, and must always load."""

from pathlib import Path

import pytest

import workbench as wb
from workbench.model.overrides import hash_discretization
from workbench.project import catalog, history, linked, probes, results
from workbench.project.facade import Project
from workbench.project.linked import results as linked_results
from workbench.project.probes import results as probes_results
from workbench.project.probes.report import summarize_study
from workbench.project.storage import records
from workbench.relational.examples import COMPANY
from workbench.review.decision_log import get_effective_verdicts

SAVED_DIRECTORY = Path(__file__).with_name("saved")


def import_saved_project(name):
    return catalog.import_project((SAVED_DIRECTORY / f"{name}.workbench").read_bytes())


def test_format_1_project_loads():
    project = records.load_project(import_saved_project("format_1"))
    model = results.get_model(project)
    assert (project.labels["body_mass_g"], project.positions["sex"]) == ("Body mass", (10, 20))
    assert (project.knowledge.no_causes, project.runs[-1].stability.replicate_count) == (("sex",), 5)
    assert len(results.get_dataset(project.source).frame) == 341
    assert [(verdict.statement, verdict.reason) for verdict in get_effective_verdicts(project.log).values()] == [
        ("causes", "They nest apart"),
        ("hidden", ""),
    ]
    assert model.variables["body_mass_g"].states == ("light", "heavy")
    assert model.query("sex").tolist() == pytest.approx([0.5, 0.5], abs=1e-9)
    (scenario,) = project.scenarios
    assert scenario.bins_fingerprint == hash_discretization(scenario.variable_names, model.variables)


def test_format_2_time_series_project_loads():
    project = records.load_project(import_saved_project("format_2_series"))
    assert (project.source.timeline, project.removed_columns) == (wb.Timeline("week", None, 1), {"rain"})
    assert [run.request.method for run in project.runs] == ["imported", "order"]
    assert results.get_current_run(project).stability.replicate_count == 5
    (entry,) = project.log
    assert entry.verdict.pair == ("ads (t-1)", "sales")
    assert (entry.verdict.reason, entry.reviewer) == ("It takes a week", "first")
    assert ("ads (t-1)", "sales") in results.get_model(project).pdag.directed_edges


def test_format_2_model_project_loads():
    for model in (
        results.get_model(records.load_project(import_saved_project("format_2_model"))),
        wb.read_model(SAVED_DIRECTORY / "model.json"),
    ):
        assert model.query("wet", do={"rain": "yes"})["yes"] == pytest.approx(0.9)
        assert model.tables["wet"].counts.sum() == 40


def test_format_2_linked_project_loads():
    project = linked.load_linked_project(import_saved_project("format_2_linked"))
    assert len(project.source.origins) == 5 and project.is_confirmed and project.current_run.request.hops == 2
    assert project.versions["true"].is_equivalent(COMPANY)
    reviewed_dependency = {item.dependency: item for item in linked_results.get_reviewed_model(project).dependencies}[
        COMPANY.dependencies[0]
    ]
    assert (reviewed_dependency.oriented_by, reviewed_dependency.reason) == ("reviewer", "By contract")


def test_format_2_probes_project_loads():
    project = probes.load_probes_project(import_saved_project("format_2_probes"))
    assert (project.checklist, project.setup.network_kind) == ({"spillover": "no"}, "undirected")
    assert "Of 300 probes" in summarize_study(probes_results.analyze_probes_project(project).study)


def test_format_3_project_loads_with_history():
    path = import_saved_project("format_3")
    assert [(change.author, change.guest_id) for change in history.list_changes(path)] == [("second", "a"), ("", None)]
    assert records.load_project(path).scenarios[0].guest_id == "a"
    Project(path).undo_change(1)
    assert not records.load_project(path).bins


@pytest.mark.parametrize("name", ["format_1", "format_2_series", "format_2_model"])
def test_upgrade_keeps_runs_current(name):
    before = records.load_project(SAVED_DIRECTORY / f"{name}.workbench")
    after = records.load_project(import_saved_project(name))
    assert after.input_fingerprint == before.input_fingerprint and after.is_run_current(after.runs[-1])

"""The change history, undo, and the permissions that the project layer enforces."""

from functools import partial

import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.data.settings import ColumnMetadata, ColumnSettings, RowFilter, get_column_kind
from workbench.project import access_tokens, catalog, history, jobs, permissions, results, trash
from workbench.project.facade import Project
from workbench.project.history_text import describe_change
from workbench.project.linked import edits as linked_edits
from workbench.project.linked import load_linked_project as load_linked
from workbench.project.linked import results as linked_results
from workbench.project.permissions import Actor, Permission, PermissionDeniedError
from workbench.project.report import build_report
from workbench.project.state import LearningRequest, SavedScenario
from workbench.project.storage import records
from workbench.project.storage.tables import read_upload
from workbench.review.decision_log import Verdict

OVERRIDE = wb.Override("Tutoring", ruled_out="no", reason="Everyone is tutored")
SCENARIO = SavedScenario("Plan", (("Sleep", "short"),), (), "")
MODEL_CHANGES = {
    "bins": lambda path: Project(path).set_bins({"Exam score": wb.Bins(cuts=[50], names=["a", "b"])}),
    "override": lambda path: Project(path).record_override(wb.Override("Sleep", ruled_out="short", reason="No")),
    "withdrawal": lambda path: Project(path).record_override(OVERRIDE, withdraw=True),
    "prior": lambda path: Project(path).set_prior("k2"),
}
OWNER_CHANGES = {
    "kind": lambda path: Project(path).update_columns(settings={"Commute": ColumnSettings("category")}),
    "label": lambda path: Project(path).update_columns(wording={"Sleep": ColumnMetadata("Rest")}),
    "filter": lambda path: Project(path).update_columns(row_filter={"Exam score": RowFilter(low=40)}),
    "question": lambda path: Project(path).set_question("Sleep"),
    "group": lambda path: Project(path).set_group_column("Commute"),
    "knowledge": lambda path: Project(path).set_knowledge(wb.Knowledge(no_causes=["Sleep"])),
    "scenario deletion": lambda path: Project(path).delete_scenario("Plan"),
}
IRREVERSIBLE_CHANGES = {
    "rename": lambda path: Project(path).set_name("Other"),
    "table": lambda path: Project(path).replace_table(read_upload("new.csv", b"a,b\n1,2\n3,5\n"), {}),
    "learn": lambda path: jobs.start_learning(records.load_project(path), LearningRequest(bootstrap=0)),
    "cancel": jobs.cancel_job,
    "draw": lambda path: Project(path).start_manual_graph(),
    "trash": trash.trash_project,
    "export": catalog.export_project,
    "invite": lambda path: access_tokens.create_token(path.stem),
    "create": lambda path: create_tutoring_project(),
    "undo": lambda path: Project(path).undo_change(1),
}


@pytest.fixture
def path():
    path = run_learning_job(create_tutoring_project())
    Project(path).add_scenario(SCENARIO)
    Project(path).record_override(OVERRIDE)
    return path


@pytest.fixture
def act_as(monkeypatch):
    return lambda actor: monkeypatch.setattr(permissions, "_actor_provider", lambda project_id: actor)


def make_guest(guest_id, *grants):
    return Actor("Guest", guest_id, frozenset({Permission.REVIEW, *grants}))


def get_state(path):
    project = records.load_project(path)
    fields = ("input_fingerprint", "column_metadata", "bins", "question", "prior", "overrides", "scenarios")
    return [getattr(project, field) for field in fields]


@pytest.mark.parametrize("name", MODEL_CHANGES | OWNER_CHANGES)
def test_change_is_attributed_described_undone_and_redone(path, act_as, name):
    before = get_state(path)
    act_as(Actor("first"))
    (MODEL_CHANGES | OWNER_CHANGES)[name](path)
    after, change = get_state(path), history.list_changes(path)[0]
    column_names = {column_id: name for name, column_id in records.load_project(path).column_ids.items()}
    assert after != before and change.author == "first"
    assert "same settings" not in describe_change(change, column_names)
    Project(path).undo_change(change.id)
    assert get_state(path) == before
    Project(path).undo_change(history.list_changes(path)[0].id)
    assert get_state(path) == after


def test_undo_change_raises_only_if_value_changed_again(path):
    for prior in ("k2", "mle"):
        Project(path).set_prior(prior)
    with raises_code(wb.ConflictError, "change_superseded"):
        Project(path).undo_change(history.list_changes(path)[1].id)
    Project(path).add_scenario(SCENARIO)
    Project(path).undo_change(1)
    assert [scenario.title for scenario in records.load_project(path).scenarios] == ["Plan (2)"]


def test_undo_change_raises_on_cycle_with_verdicts(path):
    Project(path).set_knowledge(wb.Knowledge(required=[("Sleep", "Commute")]))
    Project(path).set_knowledge(wb.Knowledge())
    Project(path).record_review_step([Verdict("Commute", "School", "causes"), Verdict("School", "Sleep", "causes")])
    with raises_code(wb.ConflictError, "cycle"):
        Project(path).undo_change(history.list_changes(path)[0].id)
    assert not records.load_project(path).knowledge.required


def test_undo_change_restores_deleted_model_version():
    path = linked_edits.create_company_project()
    linked_edits.set_model_version(path, "Draft", linked_results.get_relational_model(load_linked(path)))
    linked_edits.set_model_version(path, "Draft", None)
    Project(path).undo_change(history.list_changes(path)[0].id)
    assert "Draft" in load_linked(path).versions


def test_add_scenario_numbers_duplicate_title(path):
    assert [Project(path).add_scenario(SCENARIO) for _ in range(2)] == ["Plan (2)", "Plan (3)"]
    assert len(records.load_project(path).scenarios) == 3


def test_set_group_column_restores_kind_of_previous_column(path):
    def get_kind():
        return get_column_kind(results.get_dataset(records.load_project(path).source).full_frame["Exam score"])

    Project(path).set_group_column("Exam score")
    assert get_kind() == "category"
    Project(path).set_group_column("School")
    assert get_kind() == "number"


def test_guest_is_denied_changes_without_permission(path, act_as, subtests):
    content = path.read_bytes()
    act_as(make_guest("a"))
    for name, change in (MODEL_CHANGES | OWNER_CHANGES | IRREVERSIBLE_CHANGES).items():
        with subtests.test(name), pytest.raises(PermissionDeniedError):
            change(path)
    assert path.read_bytes() == content
    act_as(make_guest("a", Permission.MODEL))
    for change in MODEL_CHANGES.values():
        change(path)
    assert [change.guest_id for change in history.list_changes(path)] == ["a"] * 4 + [None] * 2
    with pytest.raises(PermissionDeniedError):
        OWNER_CHANGES["kind"](path)


def test_guest_can_review_and_delete_only_own_scenarios(path, act_as):
    act_as(make_guest("a"))
    Project(path).record_review_step([Verdict("Commute", "Sleep", "causes")], "Guest")
    title = Project(path).add_scenario(SCENARIO)
    act_as(make_guest("b"))
    for change in (partial(Project(path).delete_scenario, title), partial(Project(path).undo_change, 3)):
        with pytest.raises(PermissionDeniedError):
            change()
    act_as(make_guest("a"))
    Project(path).delete_scenario(title)
    assert (records.load_project(path).scenarios, len(records.load_project(path).log)) == ((SCENARIO,), 1)


def test_record_review_step_ignores_repeated_event_id(path):
    for target in ("Sleep", "School"):
        Project(path).record_review_step([Verdict("Commute", target, "no link")])
    for _ in range(2):
        Project(path).record_review_step("undo", event_id="undo-1")
    assert len(records.load_project(path).log) == 3


def test_report_separates_inactive_overrides(path):
    Project(path).record_override(OVERRIDE, withdraw=True)
    Project(path).record_override(wb.Override("Sleep", {"Commute": "no such state"}, ruled_out="short", reason="Old"))
    text = build_report(records.load_project(path)).decode()
    assert "Inactive, because" in text and "in place of those from the data" not in text


def test_undo_change_rejects_unknown_id(path):
    with raises_code(wb.InvalidParameterError, "unknown_change", "999"):
        Project(path).undo_change(999)

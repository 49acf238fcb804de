"""Pages that could lose data: deletion, bins, scenarios, uploads, and a guest's controls."""

import pytest

import workbench as wb
from tests.pages.helpers import expect_error, find_widget, get_page_text, go_to_page, open_page, run_with_tab, start_app
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.project import access_tokens, catalog, history, results, trash
from workbench.project.facade import Project
from workbench.project.permissions import Permission
from workbench.project.storage import records


@pytest.fixture
def project_path():
    return run_learning_job(create_tutoring_project())


def open_bins(app):
    return run_with_tab(app, "probabilities_tab", "Bins and states")


def test_driver_fails_on_an_unexpected_error():
    app = open_page("start")
    with pytest.raises(AssertionError, match="unexpected error"):
        app.file_uploader[0].upload("broken.workbench", b"not a project").run()


def test_damaged_project_is_reported_and_the_start_page_still_works(project_path):
    project_path.write_bytes(project_path.read_bytes().replace(b"tutoring.csv", b"tutorinG.csv"))
    app = start_app(project_path)
    with expect_error("damaged"):
        app.run()
    assert "Your projects" in get_page_text(app.run())


def test_deleted_project_is_restored_or_purged_from_the_trash(project_path):
    other, app = create_tutoring_project(), open_page("start", project_path)
    for _ in range(2):
        app.button(key=f"delete:{project_path.stem}").click().run()
        assert project_path.exists()
        app.button(key=f"confirm:{project_path.stem}").click().run()
        assert [listing.path for listing in catalog.scan_projects()] == [other]
        app.button(key=f"restore:{project_path.stem}").click().run()
    trash.trash_project(project_path)
    app.run().button(key=f"purge:{project_path.stem}").click().run()
    app.button(key=f"confirm:{project_path.stem}").click().run()
    assert not trash.list_trashed_projects() and other.exists()


@pytest.mark.parametrize("title", ["", "Plan"])
def test_saving_under_a_duplicate_name_keeps_both_scenarios(project_path, title):
    app = open_page("what_if", project_path)
    for _ in range(2):
        app.text_input(key="scenario_title").set_value(title)
        app.button(key="save_scenario").click().run()
    first, second = (scenario.title for scenario in records.load_project(project_path).scenarios)
    assert second == f"{first} (2)"


@pytest.mark.parametrize(
    ("cuts", "expected"), [("45 70", ("fail", "pass", "merit")), ("50 70 80", ("fail", "pass", "70 to 79", "80 to 94"))]
)
def test_editing_cuts_keeps_the_names(project_path, cuts, expected):
    Project(project_path).set_bins({"Exam score": wb.Bins(cuts=[50, 70], names=["fail", "pass", "merit"])})
    app = open_bins(open_page("probabilities", project_path))
    find_widget(app, "text_input", "cuts").set_value(cuts)
    open_bins(app)
    assert results.get_model(records.load_project(project_path)).variables["Exam score"].states == expected


def test_what_if_buttons_leave_bins_unchanged(project_path):
    """No effect depends on bins, so the page has no reason to replace the user's."""
    custom_bins = {"Study time": wb.Bins(cuts=[5], names=["little", "much"])}
    Project(project_path).set_bins(custom_bins)
    Project(project_path).set_group_column(None)
    app = open_page("what_if", run_learning_job(project_path))
    for key in [button.key for button in app.main.button]:
        app.button(key=key).click().run()
    assert records.load_project(project_path).bins == custom_bins


def test_history_shows_a_guests_change_and_the_owner_undoes_it(project_path, act_as_guest, monkeypatch):
    act_as_guest(project_path, "Second reviewer", [Permission.MODEL])
    open_page("probabilities", project_path).radio(key="prior").set_value("k2").run()
    monkeypatch.delenv("CAUSAL_WORKBENCH_SHARE")
    app = open_page("data", project_path).button(key="history").click().run()
    assert "Changed how probabilities are estimated" in get_page_text(
        app
    ) and "Second reviewer (guest)" in get_page_text(app)
    app.button(key="undo:1").click().run()
    assert (records.load_project(project_path).prior, len(history.list_changes(project_path))) == ("smooth", 2)


def test_already_rendered_control_is_denied_to_a_guest(project_path, act_as_guest):
    Project(project_path).record_override(wb.Override("Sleep", ruled_out="short", reason="No"))
    app = open_page("probabilities", project_path)
    act_as_guest(project_path)
    with expect_error("does not include changing the model"):
        find_widget(app, "button", "withdraw").click().run()
    assert len(records.load_project(project_path).overrides) == 1
    assert [button.key for button in go_to_page(app, "probabilities").main.button] == ["stop"]


def test_revoked_guest_cannot_save_from_an_open_page(project_path, act_as_guest):
    access_token = act_as_guest(project_path)
    app = open_page("what_if", project_path)
    access_tokens.revoke_token(access_token)
    app.button(key="save_scenario").click().run()
    assert not records.load_project(project_path).scenarios


def test_upload_is_released_once_its_project_exists():
    app = open_page("start")
    app.file_uploader[0].upload("table.csv", b"a,b\n1,2\n3,5\n").run()
    assert len(catalog.scan_projects()) == 1 and not app.session_state.upload_caches

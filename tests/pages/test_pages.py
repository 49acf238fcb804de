import io
import runpy
import subprocess
import sys
from unittest import mock

import pandas as pd
import pytest
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from tests.pages.helpers import expect_error, find_widget, get_page_text, go_to_page, learn_on_page, open_page
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.data.settings import ColumnSettings
from workbench.locations import APP_DIRECTORY
from workbench.project import catalog, imports, jobs, results
from workbench.project.facade import Project
from workbench.project.measures import get_default_state
from workbench.project.storage import records
from workbench.review.decision_log import Verdict
from workbench.ui import server
from workbench.ui.column_editor import save_column_edits
from workbench.ui.session import PAGES

RESULT_PAGES = ["review", "probabilities", "what_if", "sensitivity", "export"]


@pytest.mark.parametrize("name", [name for name in PAGES if name not in ("start", "welcome", "linked", "probes")])
def test_each_page_reports_that_no_project_is_open(name):
    assert "No project is open" in get_page_text(open_page(name))


@pytest.mark.parametrize("name", RESULT_PAGES)
def test_no_page_shows_a_missing_or_stale_result(name):
    path = create_tutoring_project()
    assert "no graph yet" in get_page_text(open_page(name, path))
    Project(run_learning_job(path)).update_columns(settings={"Sleep": ColumnSettings(included=False)})
    assert "Learn again" in get_page_text(open_page(name, path))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a\n1\n2\n", "one column"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3\n4,5\n", "Line 3"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "picture"),
    ],
)
def test_invalid_upload_shows_error_and_creates_no_project(data, cause):
    app = open_page("start")
    with expect_error(cause):
        app.file_uploader[0].upload("table.csv", data).run()
    assert catalog.scan_projects() == []


def test_upload_reports_constants_identifiers_and_missing_values():
    rows = "".join(f"p{i},7,{i % 3 or 'NA'},{i % 2}\n" for i in range(30))
    app = open_page("start")
    app.file_uploader[0].upload("table.csv", f"id,seven,x,y\n{rows}".encode()).run()
    assert all(text in get_page_text(app) for text in ["“id” is set aside", "“seven” is set aside", "count as blank"])


def test_start_page_renames_and_deletes_project():
    path = create_tutoring_project()
    app = open_page("start", path)
    find_widget(app, "text_input", "name").set_value("Pilot").run()
    assert records.load_project(path).name == "Pilot"
    find_widget(app, "button", "delete").click().run()
    find_widget(app, "button", "confirm").click().run()
    assert not path.exists()
    assert "No project is open" in get_page_text(go_to_page(app, "data"))


def test_data_page_edits_are_applied_to_the_dataset():
    path = create_tutoring_project()
    save_column_edits(records.load_project(path), {"Days absent": {"kind": "Ordered"}, "Sleep": {"included": False}})
    app = open_page("data", path)
    app.file_uploader(key="dictionary").upload("labels.csv", b"name,label\nTutoring,Had a tutor\n").run()
    app.multiselect(key="filters").select("Tutoring").run()
    app.multiselect(key="keep:Tutoring").select("yes").run()
    app.selectbox(key="order_column").select("Earlier grades").run()
    app.multiselect(key="order:Earlier grades").set_value(["high", "middle", "low"]).run()
    app.button(key="save_order").click().run()
    app.selectbox(key="outcome").select("Days absent").run()
    assert "“Had a tutor” is set aside" in get_page_text(app)
    project = records.load_project(path)
    frame = results.get_dataset(project.source).frame
    assert frame["Earlier grades"].cat.categories.tolist() == ["high", "middle", "low"]
    assert frame["Days absent"].cat.ordered and "Sleep" not in frame and len(frame) < 4000
    assert project.question.outcome == "Days absent"


@pytest.mark.parametrize("method", ["hill-climb", "pc", "notears"])
def test_each_learner_uses_page_settings_and_can_be_compared(method):
    path = create_tutoring_project()
    app = open_page("learn", path)
    find_widget(app, "number_input", "bootstrap").set_value(2).run()
    app.multiselect(key="no_causes").select("Sleep").run()
    learn_on_page(app, path)
    find_widget(app, "radio", "method").set_value(method).run()
    assert "They agree on" in get_page_text(learn_on_page(app, path))
    run = records.load_project(path).runs[-1]
    assert (run.request.method, run.stability.replicate_count) == (method, 2)
    assert not any(target == "Sleep" for _, target in run.learned_graph.weights)


def test_contradictory_knowledge_is_rejected_and_widget_is_reset():
    path = create_tutoring_project()
    app = open_page("learn", path)
    app.selectbox(key="known_cause").select("Commute").run()
    app.selectbox(key="known_effect").select("Sleep").run()
    app.button(key="add_required").click().run()
    with expect_error("is required, but nothing may cause"):
        app.multiselect(key="no_causes").select("Sleep").run()
    assert app.multiselect(key="no_causes").value == []


def test_effect_range_names_its_edge_until_a_verdict_orients_it():
    path = run_learning_job(create_tutoring_project())
    app = open_page("what_if", path)
    find_widget(app, "multiselect", "changed").set_value(["Help at home"]).run()
    assert "direction of “Earlier grades” – “Help at home”" in get_page_text(app)
    Project(path).record_review_step([Verdict("Help at home", "Earlier grades", "causes")])
    assert "direction of" not in get_page_text(app.run())
    assert "Of what you can change, “Tutoring” raises it most" in get_page_text(go_to_page(app, "sensitivity"))


def test_foreign_origin_triggers_no_address_lookup(monkeypatch):
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, mock.Mock(side_effect=AssertionError("looked up an address")))
    runpy.run_path(str(APP_DIRECTORY / "app.py"))
    assert not is_url_from_allowed_origins("http://elsewhere.invalid")


def test_excluding_and_including_a_column_keeps_the_graph():
    path = run_learning_job(create_tutoring_project())
    for included in (False, True):
        save_column_edits(records.load_project(path), {"Sleep": {"included": included}})
    assert "Sleep" in results.get_reviewed_graph(records.load_project(path)).pdag.nodes


def test_start_page_imports_no_slow_library():
    script = """
import sys
from workbench.project import jobs
jobs.warm_up_in_background = lambda: None
from tests.pages.helpers import open_page
assert open_page("start").button
print({"numba", "pgmpy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=APP_DIRECTORY, text=True) == "set()\n"


def test_labels_come_from_selected_sheet_and_are_applied_once():
    workbook, path = io.BytesIO(), create_tutoring_project()
    with pd.ExcelWriter(workbook) as writer:
        for sheet in ("Rest", "Night"):
            pd.DataFrame({"name": ["Sleep"], "label": [sheet]}).to_excel(writer, sheet_name=sheet, index=False)
    app = open_page("data", path).file_uploader(key="dictionary").upload("labels.xlsx", workbook.getvalue()).run()
    assert records.load_project(path).labels["Sleep"] == "Sleep"
    assert "Read 1 column" in get_page_text(app.selectbox(key="dictionary:sheet").select("Night").run())
    assert records.load_project(path).labels["Sleep"] == "Night"
    Project(path).update_columns(wording={"Sleep": None})
    assert not app.run().exception and records.load_project(path).labels["Sleep"] == "Sleep"


def test_slow_computation_can_be_cancelled_and_resumed(monkeypatch):
    monkeypatch.setattr("workbench.ui.cancellation._PROGRESS_DELAY_SECONDS", 0)
    app = open_page("start", run_learning_job(create_tutoring_project()))
    app.button(key="stop").click()
    page_text = get_page_text(go_to_page(app, "sensitivity"))
    assert "Stopped." in page_text and "raises it most" not in page_text
    assert "raises it most" in get_page_text(app.button(key="carry_on:page").click().run())


def test_default_state_is_yes_regardless_of_state_order():
    bif = b"network n {} variable a { type discrete [2] {yes, no}; } probability (a) { table 0.2, 0.8; }"
    assert (
        get_default_state(
            results.get_model(records.load_project(imports.import_project_or_model("a.bif", bif))).variables["a"]
        )
        == "yes"
    )


def test_page_run_leaves_sys_path_unchanged_for_jobs(monkeypatch):
    recorded_paths = []
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(jobs, "warm_up_in_background", lambda: recorded_paths.append(list(sys.path)))
    server.pin_import_path()
    open_page("start")
    assert recorded_paths and all(path == sys.path for path in recorded_paths)

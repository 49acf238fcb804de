"""Replacement of the table of a reviewed project, and workbook uploads."""

import numpy as np
import pandas as pd

from tests.assertions import has_notice
from tests.data.test_file_formats import ROWS, build_workbook
from tests.pages.helpers import find_widget, get_page_text, go_to_page, open_page
from tests.project.factories import run_learning_job
from workbench.data.settings import ColumnMetadata, RowFilter
from workbench.project import catalog, queue, results
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.project.storage.tables import read_upload
from workbench.review.decision_log import Verdict, get_effective_verdicts


def simulate_table(seed, is_replacement=False):
    a, b, c, d, e, f = np.random.default_rng(seed).normal(size=(6, 1500))
    frame = pd.DataFrame(
        {
            "a": a,
            "b": b + (0 if is_replacement else a),
            "c": c + (a if is_replacement else 0),
            "d": d,
            "e": e + d,
            "f": f,
        }
    )
    return frame.rename(columns={"d": "D "}).drop(columns="f") if is_replacement else frame


def encode_csv(frame):
    return frame.to_csv(index=False).encode()


def create_reviewed_project():
    path = run_learning_job(catalog.create_project_from_bytes("t", "old.csv", encode_csv(simulate_table(0))))
    verdict_fields = [("a", "b", "causes"), ("a", "c", "no link"), ("d", "e", "causes"), ("a", "f", "no link")]
    Project(path).record_review_step([Verdict(*fields) for fields in verdict_fields])
    Project(path).update_columns(wording={"d": ColumnMetadata("Dose")})
    return path


def test_replaced_table_keeps_verdicts_and_reports_contradicted_ones():
    path = create_reviewed_project()
    assert queue.find_project_contradictions(records.load_project(path)) == ()
    app = open_page("data", path)
    find_widget(app, "file_uploader", "new_table").upload(
        "new.csv", encode_csv(simulate_table(1, is_replacement=True))
    ).run()
    assert "lacks “d” and “f”, and adds “D”" in get_page_text(app)
    app.button(key="replace_table").click().run()

    project = records.load_project(path)
    assert (project.labels["D"], project.removed_columns, len(get_effective_verdicts(project.log))) == (
        "Dose",
        {"f"},
        4,
    )
    findings = {dispute.verdict.pair: dispute.kind for dispute in queue.find_project_contradictions(project)}
    assert findings == {("a", "b"): "no sign", ("a", "c"): "related"}
    assert "Gone from the new table: “f”. Kept in case they come back: 1 verdict" in get_page_text(app)
    assert "The new rows dispute 2 verdicts" in get_page_text(app)
    assert "Learn again" in get_page_text(go_to_page(app, "what_if"))

    assert ("D", "e") in results.get_reviewed_graph(records.load_project(run_learning_job(path))).pdag.directed_edges
    for name in ("learn", "review", "probabilities", "what_if", "sensitivity", "export", "grouped"):
        go_to_page(app, name)
    assert records.load_project(catalog.import_project(catalog.export_project(path))).removed_columns == {"f"}


def test_restored_column_regains_its_verdicts_and_filter():
    path = create_reviewed_project()
    Project(path).update_columns(row_filter={"f": RowFilter(low=0)})
    Project(path).replace_table(read_upload("new.csv", encode_csv(simulate_table(1).drop(columns="f"))), {})
    assert has_notice(results.get_dataset(records.load_project(path).source).notices, "filter_column_missing")
    Project(path).replace_table(read_upload("old.csv", encode_csv(simulate_table(0))), {})
    project = records.load_project(path)
    assert not project.removed_columns
    assert ("a", "f") in get_effective_verdicts(project.log)
    assert results.get_dataset(project.source).frame.f.min() >= 0


def test_data_can_contradict_a_reviewed_direction():
    a, b, noise = np.random.default_rng(2).normal(size=(3, 2000))
    path = catalog.create_project_from_bytes(
        "t", "t.csv", encode_csv(pd.DataFrame({"a": a, "b": b, "c": a + b + noise}))
    )
    Project(path).start_manual_graph()
    Project(path).record_review_step([Verdict("a", "c", "causes"), Verdict("c", "b", "causes")])
    disputes = queue.find_project_contradictions(records.load_project(path))
    assert [(dispute.verdict.pair, dispute.kind) for dispute in disputes] == [(("b", "c"), "other way")]


def test_workbook_with_several_sheets_requires_sheet_selection():
    app = open_page("start")
    app.file_uploader(key="upload").upload("book.xlsx", build_workbook(Notes=[["read me"]], Rows=ROWS)).run()
    assert not catalog.scan_projects()
    app.selectbox(key="upload:sheet").select("Rows").run()
    assert "6 rows" in get_page_text(app)

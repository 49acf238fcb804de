import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.data.settings import ColumnMetadata, ColumnSettings, RowFilter
from workbench.graph.equivalence import compute_cpdag
from workbench.locations import APP_DIRECTORY
from workbench.project import catalog, exports, jobs, results, samples
from workbench.project.facade import Project
from workbench.project.state import LearningRequest
from workbench.project.storage import records
from workbench.review.decision_log import Verdict, get_effective_verdicts

REVERSAL = Verdict("Sleep", "Screen time", "causes", "=too tired for anything else")
REJECTION = Verdict("Commute", "Sleep", "no link")


@pytest.fixture
def path():
    return run_learning_job(create_tutoring_project())


def load_effective_verdicts(path):
    return list(get_effective_verdicts(records.load_project(path).log).values())


def test_tutoring_sample_recovers_true_graph_and_is_confounded(path):
    true_edges = pd.read_csv(APP_DIRECTORY / "sample_data" / "tutoring_true_edges.csv").itertuples(
        index=False, name=None
    )
    project = records.load_project(path)
    assert wb.compare(results.get_reviewed_graph(project).pdag, compute_cpdag(project.column_ids, true_edges)).shd <= 1
    queries = [({"Tutoring": "yes"}, {}), ({}, {}), ({}, {"Tutoring": "yes"})]
    conditional_mean, baseline_mean, interventional_mean = (
        wb.what_if(results.get_model(project), "Exam score", *query).mean.low for query in queries
    )
    assert conditional_mean + 2 < baseline_mean < interventional_mean - 2


@pytest.mark.parametrize("sample", samples.list_samples(), ids=lambda sample: sample.file)
def test_project_run_matches_learn(sample):
    handle = wb.open_project(samples.create_sample_project(sample))
    handle.learn(bootstrap=0, within_groups=False, effort="quick")
    project = handle.state
    expected = wb.learn(handle.training_frame, environment=sample.environment, targets=sample.targets, effort="quick")
    assert wb.compare(results.get_reviewed_graph(project).graph, expected.graph).shd == 0
    assert [ranked_edge.weight for ranked_edge in results.get_ranked_edges(project)] == pytest.approx(
        expected.edges["weight"].tolist()
    )


def test_undo_and_redo_only_append_to_log(path):
    Project(path).record_review_step([REVERSAL])
    Project(path).record_review_step([REJECTION, Verdict("Screen time", "Sleep", "unsure")])
    expected = load_effective_verdicts(path)
    Project(path).record_review_step("undo")
    assert load_effective_verdicts(path) == [REVERSAL]
    Project(path).record_review_step("undo")
    Project(path).record_review_step("undo")
    assert load_effective_verdicts(path) == []
    Project(path).record_review_step("redo")
    Project(path).record_review_step("redo")
    assert load_effective_verdicts(path) == expected
    assert len(records.load_project(path).log) == 9


def test_relearning_preserves_verdicts(path):
    Project(path).record_review_step([REVERSAL, REJECTION])
    project = records.load_project(run_learning_job(path, bootstrap=4))
    edges = {
        (ranked_edge.edge.source, ranked_edge.edge.target): ranked_edge
        for ranked_edge in results.get_ranked_edges(project)
    }
    assert edges["Commute", "Sleep"].edge.status == "rejected"
    reversed_edge = edges["Sleep", "Screen time"]
    assert (reversed_edge.edge.status, reversed_edge.is_constrained, reversed_edge.stability) == (
        "confirmed",
        True,
        None,
    )
    assert edges["Tutoring", "Exam score"].stability == 1


def test_results_raise_while_run_is_stale(path):
    Project(path).update_columns(wording={"Sleep": ColumnMetadata("Rest")})
    assert results.get_model(records.load_project(path))
    Project(path).update_columns(row_filter={"Sleep": RowFilter(low=7)})
    for get_result in (
        lambda: results.get_model(records.load_project(path)),
        lambda: exports.export_graph(records.load_project(path), "edges").data,
    ):
        with raises_code(wb.ProjectStateError, "stale_run"):
            get_result()
    Project(path).update_columns(row_filter={"Sleep": None})
    assert results.get_model(records.load_project(path))


def test_verdict_applies_again_when_column_is_included():
    path = create_tutoring_project()
    Project(path).start_manual_graph()
    Project(path).record_review_step([REVERSAL])
    Project(path).update_columns(settings={"Sleep": ColumnSettings(included=False)})
    assert results.get_ranked_edges(records.load_project(path)) == ()
    Project(path).update_columns(settings={"Sleep": None})
    assert [ranked_edge.edge.status for ranked_edge in results.get_ranked_edges(records.load_project(path))] == [
        "added"
    ]


def test_concurrent_verdicts_cannot_create_cycle(path):
    def try_to_record(endpoints):
        try:
            Project(path).record_review_step([Verdict(*endpoints, "causes")])
        except wb.WorkbenchError as error:
            return error.code

    with ThreadPoolExecutor(3) as pool:
        error_codes = list(
            pool.map(try_to_record, [("Sleep", "School"), ("School", "Tutoring"), ("Tutoring", "Sleep")])
        )
    assert (error_codes.count("cycle"), len(load_effective_verdicts(path))) == (1, 2)


def test_cancelled_job_stores_no_run():
    path = create_tutoring_project()
    job = jobs.start_learning(records.load_project(path), LearningRequest(options={"effort": "maximum"}))
    jobs.cancel_job(path)
    assert job.finished.wait(300)
    assert (records.load_project(path).runs, job.error) == ((), None)


def test_export_graph_includes_verdicts_and_escapes_formulas(path):
    Project(path).record_review_step([REVERSAL, REJECTION], "reviewer")
    edges = pd.read_csv(io.BytesIO(exports.export_graph(records.load_project(path), "edges").data)).set_index(
        ["source", "target"]
    )
    assert edges.loc[("Sleep", "Screen time"), "reason"] == "'" + REVERSAL.reason
    assert ("Commute", "Sleep") not in edges.index
    assert not edges["direction_known"].all()
    decisions = json.loads(exports.export_graph(records.load_project(path), "json").data)["decisions"]
    assert [(decision["statement"], decision["reviewer"]) for decision in decisions] == [
        ("causes", "reviewer"),
        ("no link", "reviewer"),
    ]


def test_project_round_trips_through_export_and_import(path):
    Project(path).record_review_step([REVERSAL])
    copy = catalog.import_project(catalog.export_project(path))
    assert copy != path
    assert (
        exports.export_graph(records.load_project(copy), "json").data
        == exports.export_graph(records.load_project(path), "json").data
    )


@pytest.mark.parametrize(
    "corrupting_sql",
    [
        "PRAGMA application_id = 1",
        "PRAGMA user_version = 99",
        "UPDATE tables SET cells = x'00'",
        "UPDATE runs SET result = '{}'",
        "CREATE TRIGGER t AFTER INSERT ON log BEGIN DELETE FROM log; END",
    ],
)
def test_import_project_rejects_invalid_file_and_cleans_up(path, corrupting_sql):
    intact_data = catalog.export_project(path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(corrupting_sql)
    for data in (path.read_bytes(), intact_data[: len(intact_data) // 2], b"a,b\n1,2\n", b""):
        with pytest.raises(wb.WorkbenchError):
            catalog.import_project(data)
    assert list(path.parent.iterdir()) == [path]


def test_find_project_path_rejects_path_traversal(path):
    assert catalog.find_project_path(path.stem) == path
    assert catalog.find_project_path(f"../projects/{path.stem}") is None


def test_learning_within_groups_ignores_verdict_on_group_column(path):
    Project(path).record_review_step([Verdict("School", "Commute", "causes")])
    assert (
        "School"
        not in results.get_reviewed_graph(records.load_project(run_learning_job(path, within_groups=True))).pdag.nodes
    )
    assert ("School", "Commute") in results.get_reviewed_graph(
        records.load_project(run_learning_job(path))
    ).pdag.directed_edges

import pytest

from tests.pages.helpers import find_widget, get_page_text, go_to_page, open_page, run_with_tab
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.data.settings import ColumnSettings
from workbench.exchange.graphs import parse_graph
from workbench.project import exports, jobs, results
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.review.decision_log import Verdict


@pytest.fixture
def project_path():
    return run_learning_job(create_tutoring_project())


def test_review_reports_contradicted_verdict_and_changes_after_relearning(project_path):
    Project(project_path).record_review_step([Verdict("Earlier grades", "Exam score", "no link")])
    app = open_page("review", project_path)
    assert "The data object: “Earlier grades” and “Exam score” stay related given" in get_page_text(app)
    assert "fits the data worse" in get_page_text(app) and "The answer moved by" in get_page_text(app)
    assert "possibly missing edges" in get_page_text(app.toggle(key="checking").set_value(True).run())
    app.button(key="relearn").click().run()
    assert jobs.get_latest_job(project_path).finished.wait(300)
    assert "New to review" in get_page_text(app.run())


@pytest.mark.parametrize(
    ("question", "choices", "answer"),
    [
        ("Are two things independent?", {"ask_x": "Fee waiver", "ask_y": "Sleep"}, "are then independent"),
        ("What must I adjust for?", {"adjust_x": "Tutoring", "adjust_y": "Exam score"}, "Adjust for “Earlier grades”"),
        ("What must I adjust for?", {"adjust_x": "Help at home", "adjust_y": "Exam score"}, "Settle it first"),
        ("What predicts a variable?", {"relevant_to": "Fee waiver"}, "Given “Earlier grades” and “Tutoring”"),
        ("Undirected view", {}, "stay related whatever else"),
    ],
)
def test_graph_queries_show_expected_answers(project_path, question, choices, answer):
    app = run_with_tab(open_page("review", project_path), "asking", True)
    app.radio(key="ask").set_value(question)
    for key, name in choices.items():
        run_with_tab(app, "asking", True).selectbox(key=key).select(name)
    assert answer in get_page_text(run_with_tab(app, "asking", True))


def test_result_pages_respect_latent_confounders(project_path):
    Project(project_path).record_review_step(
        [Verdict("Earlier grades", "Tutoring", "hidden"), Verdict("Sleep", "Days absent", "causes and hidden")]
    )
    bidirected_edges = results.get_reviewed_graph(
        records.load_project(run_learning_job(project_path))
    ).pdag.bidirected_edges
    assert {
        tuple(sorted(endpoints))
        for endpoints in parse_graph(
            exports.export_graph(records.load_project(project_path), "edges").data
        ).graph.graph["hidden_causes"]
    } == bidirected_edges
    assert len(bidirected_edges) == 2
    app = open_page("what_if", project_path)
    assert "Tutoring ← a hidden cause → Earlier grades" in get_page_text(app)
    assert "cannot answer that" in get_page_text(find_widget(app, "multiselect", "changed").set_value(["Sleep"]).run())
    assert "cannot tell the effect of “Sleep”" in get_page_text(go_to_page(app, "sensitivity"))
    for tab in ["Which probabilities matter", "Which assumptions matter"]:
        assert "Tutoring" in get_page_text(run_with_tab(app, "sensitivity_tab", tab)) and not app.error
    assert not go_to_page(app, "probabilities").error


def test_guided_review_handles_no_outcome_and_excluded_columns():
    path = create_tutoring_project()
    Project(path).set_question()
    Project(path).record_review_step([Verdict("Commute", "Sleep", "causes")])
    Project(path).update_columns(settings={"Commute": ColumnSettings(included=False)})
    page_text = get_page_text(run_with_tab(open_page("review", run_learning_job(path)), "order", "guided"))
    assert "Impact is on the outcome “Exam score”. None is named" in page_text
    assert "in use again: 1 verdict" in page_text

import pyarrow as pa
import pytest

import workbench as wb
from tests.pages.helpers import (
    expect_error,
    find_widget,
    get_page_text,
    go_to_page,
    learn_on_page,
    open_page,
    run_with_tab,
)
from tests.project.factories import create_tutoring_project, run_learning_job
from tests.public_data import get_public_file
from workbench.effects.graph_sensitivity import rank_edge_sensitivities
from workbench.project import catalog, results
from workbench.project.facade import Project
from workbench.project.report import build_report
from workbench.project.storage import records
from workbench.review.decision_log import Verdict
from workbench.ui.column_editor import save_column_edits


def run_bins_tab(app):
    return run_with_tab(app, "probabilities_tab", "Bins and states")


def test_pages_reproduce_the_published_student_tutorial():
    path = catalog.create_project_from_bytes(
        "students", "student-por.csv", get_public_file("tables/student-por.csv").read_bytes()
    )
    causes = ["failures", "studytime", "schoolsup", "higher"]
    changes = {name: {"included": name in [*causes, "G1", "Medu"]} for name in records.load_project(path).column_ids}
    save_column_edits(records.load_project(path), changes | {"failures": {"kind": "Category"}})
    app = open_page("learn", path)
    app.selectbox(key="known_cause").select("higher").run()
    app.selectbox(key="known_effect").select("Medu").run()
    app.button(key="add_forbidden").click().run()
    go_to_page(learn_on_page(app, path), "review")
    assert ("higher", "Medu") not in results.get_reviewed_graph(records.load_project(path)).dag
    rejections = [(a, "no link", b) for a, b in results.get_reviewed_graph(records.load_project(path)).dag]
    for source, statement, target in [*rejections, *((cause, "causes", "G1") for cause in causes)]:
        for key, value in {"source": source, "statement": statement, "target": target}.items():
            app.selectbox(key=key).select(value)
        app.button(key="record").click().run()

    go_to_page(app, "probabilities").radio(key="prior").set_value("k2").run()
    for name, cut, names in [("studytime", "3", "short; long"), ("G1", "10", "fail; pass")]:
        find_widget(app, "selectbox", "table").select(name)
        find_widget(run_bins_tab(app), "selectbox", "method").select("cuts")
        find_widget(run_bins_tab(app), "text_input", "cuts").set_value(cut)
        find_widget(run_bins_tab(app), "text_input", "names").set_value(names)
        run_bins_tab(app)
    find_widget(app, "selectbox", "table").select("failures")
    find_widget(run_bins_tab(app), "multiselect", "merge_values").set_value(["1", "2", "3"])
    app.button(key="merge").click()
    find_widget(run_bins_tab(app), "selectbox", "table").select("G1")
    run_with_tab(app, "probabilities_tab", "How well it predicts").selectbox(key="split").select("One held-out part")
    assert "On 130 rows that it had not seen" in get_page_text(
        run_with_tab(app, "probabilities_tab", "How well it predicts")
    )

    find_widget(go_to_page(app, "what_if"), "selectbox", "measure").select("Chance of: fail").run()
    find_widget(app, "multiselect", "changed").set_value(["higher"]).run()
    assert "fail is 25.3%. If we set higher to yes, expect 20." in get_page_text(app)
    assert results.get_model(records.load_project(path)).query("G1", do={"higher": "yes"})["fail"] == pytest.approx(
        0.207, abs=5e-4
    )
    find_widget(app, "multiselect", "seen").set_value(["studytime"]).run()
    assert "Where studytime is long, it is 15.5%" in get_page_text(app)
    assert "it is 27.8%" in get_page_text(find_widget(app, "selectbox", "finding").select("short").run())


@pytest.fixture
def project_path():
    return run_learning_job(create_tutoring_project())


def test_what_if_names_the_back_door_and_what_it_adjusted_for(project_path):
    app = open_page("what_if", project_path)
    assert "tied by Tutoring ← Earlier grades → Exam score" in get_page_text(app)
    assert "From 4,000 rows, comparing cases that are alike in" in get_page_text(app)
    text = get_page_text(run_with_tab(app, "trust", True))
    assert all(
        f"{topic}." in text
        for topic in ("Allowed for", "Overlap", "Balance", "Placebo", "Other graphs", "Hidden causes")
    )


def test_what_if_answers_for_the_treated_and_for_an_exact_dose(project_path):
    app, model = open_page("what_if", project_path), results.get_model(records.load_project(project_path))
    find_widget(app, "selectbox", "population").select("treated").run()
    expected = wb.effect(model, "Exam score", {"Tutoring": "yes"}, population="treated").change.low
    assert f"a change of +{expected:.1f} points against" in get_page_text(app)
    find_widget(app, "multiselect", "changed").set_value(["Study time"]).run()
    find_widget(app, "selectbox", "change").select("An exact amount…").run()
    find_widget(app, "number_input", "dose").set_value(12.0).run()
    assert f"expect {wb.effect(model, 'Exam score', {'Study time': 12}).result.low:.1f} points" in get_page_text(app)
    app.button(key="save_scenario").click().run()
    assert records.load_project(project_path).scenarios[0].interventions[0].dose == 12
    assert "lies outside" in get_page_text(find_widget(app, "number_input", "dose").set_value(500.0).run())


def test_what_if_and_sensitivity_agree_under_an_override_on_the_treatment(project_path):
    Project(project_path).record_override(wb.Override("Tutoring", ruled_out="no", reason="Policy"))
    expected = wb.effect(
        results.get_model(records.load_project(project_path)), "Exam score", {"Tutoring": "yes"}
    ).result.low
    assert f"Tutoring to yes, expect {expected:.1f}" in get_page_text(open_page("what_if", project_path))
    assert f"Set to yes, expect {expected:.1f}" in get_page_text(open_page("sensitivity", project_path))


def test_saved_scenario_for_a_subgroup_is_charted_against_that_subgroup(project_path):
    app = open_page("what_if", project_path)
    find_widget(app, "multiselect", "seen").set_value(["Earlier grades"]).run()
    find_widget(app, "selectbox", "finding").select("low").run()
    app.button(key="save_scenario").click().run()
    model = results.get_model(records.load_project(project_path))
    expected = wb.effect(model, "Exam score", {"Tutoring": "yes"}, evidence={"Earlier grades": "low"}).change.low
    (dataset, *_) = (
        pa.ipc.open_stream(data.data.data).read_all() for data in app.get("vega_lite_chart")[-1].proto.datasets
    )
    assert 0 < expected == pytest.approx(dataset["stop"][0].as_py())


def test_goal_is_saved_and_reaches_the_report(project_path):
    app = open_page("sensitivity", project_path).selectbox(key="goal").select("lower").run()
    assert "“Tutoring” lowers it most. Set to no" in get_page_text(app)
    text = build_report(records.load_project(project_path)).decode()
    assert "What would lower" in text and "Set to no" in text and "Overlap and balance" in text


def test_assumptions_tab_reports_shifts_in_the_top_effect(project_path):
    app = run_with_tab(open_page("sensitivity", project_path), "sensitivity_tab", "Which assumptions matter")
    model = results.get_model(records.load_project(project_path))
    interventions = ({"Tutoring": "yes"}, {"Tutoring": "no"})
    change = wb.effect(model, "Exam score", interventions[0], versus=interventions[1]).change.low
    shifts = {
        (entry.kind, *entry.edge): entry.shift for entry in rank_edge_sensitivities(model, "Exam score", *interventions)
    }
    assert f"by +{change:.1f} points" in get_page_text(app)
    assert shifts["removed", "Tutoring", "Exam score"] == pytest.approx(-change)


def test_advice_on_public_table_reports_no_significant_treatment():
    path = run_learning_job(
        catalog.create_project_from_bytes(
            "heart", "heart.csv", get_public_file("tables/heart_cleveland.csv").read_bytes()
        ),
        bootstrap=20,
    )
    Project(path).set_question("num", ("chol",))
    assert "Nothing that you can change can be said to move it" in get_page_text(open_page("sensitivity", path))


def test_scenarios_are_saved_compared_and_invalidated_by_new_bins(project_path):
    app = open_page("what_if", project_path)
    for choice, title in [("A mix of states…", "Half"), ("By a rule…", "Targeted")]:
        find_widget(app, "selectbox", "change").select(choice).run()
        app.text_input(key="scenario_title").set_value(title)
        app.button(key="save_scenario").click().run()
    app = open_page("what_if", catalog.import_project(catalog.export_project(project_path)))
    assert "Half: Set Tutoring to 50% no, 50% yes" in get_page_text(app)
    assert "Targeted: Set Tutoring by Earlier grades" in get_page_text(app)
    assert "No answer" not in get_page_text(app)
    Project(project_path).set_bins({"Earlier grades": wb.Bins(merge={"low": "middle"})})
    assert get_page_text(open_page("what_if", project_path)).count("No answer") == 1


def test_override_is_logged_applied_and_kept_when_inactive(project_path):
    app = open_page("probabilities", project_path)
    find_widget(app, "selectbox", "table").select("Tutoring").run()
    app.number_input[0].set_value(10.0)
    app.number_input[1].set_value(90.0)
    with expect_error("Give a reason"):
        app.button(key="record_override").click().run()
    app.text_input(key="override_reason").set_value("New policy")
    app.button(key="record_override").click().run()
    assert results.get_model(records.load_project(project_path)).table("Tutoring").iloc[0].tolist() == pytest.approx(
        [0.1, 0.9]
    )
    Project(project_path).record_review_step([Verdict("Fee waiver", "Tutoring", "no link")])
    assert "Inactive, because its causes have changed" in get_page_text(app.run())
    find_widget(app, "button", "withdraw").click().run()
    project = records.load_project(project_path)
    assert (project.overrides, [entry.override.reason for entry in project.override_log]) == ((), ["New policy"] * 2)


@pytest.mark.parametrize("method", ["quantiles", "width", "percentiles", "cuts", "outliers", "tree", "mdlp"])
def test_each_binning_method_can_be_selected(project_path, method):
    app = open_page("probabilities", project_path)
    find_widget(app, "selectbox", "table").select("Study time")
    find_widget(run_bins_tab(app), "selectbox", "method").select(method)
    assert not run_bins_tab(app).error
    assert records.load_project(project_path).bins["Study time"].method == method
    assert len(results.get_model(records.load_project(project_path)).variables["Study time"].states) > 1


def test_predictions_for_uploaded_file_match_query(project_path):
    app = run_with_tab(open_page("probabilities", project_path), "probabilities_tab", "Predict for a file")
    app.file_uploader(key="to_predict").upload("new.csv", b"Earlier grades;Study time\nhigh;12,5\nlow;\n")
    predictions = run_with_tab(app, "probabilities_tab", "Predict for a file").dataframe[0].value
    model = results.get_model(records.load_project(project_path))
    expected = model.query("Exam score", {"Earlier grades": "high", "Study time": 12.5})
    assert predictions.filter(like="chance of").iloc[0].tolist() == pytest.approx(expected.tolist(), abs=1e-6)
    assert predictions.iloc[:, 0].tolist() == [expected.index[-1], expected.index[0]]


@pytest.mark.parametrize(
    ("tab", "sentences"),
    [
        ("Where to act", ["Of what you can change, “Tutoring”", "nobody has reviewed", "case by case"]),
        ("What to look at", ["Seeing Earlier grades tells most"]),
        ("Which probabilities matter", ["could swing the answer"]),
        ("Which assumptions matter", ["E-value"]),
    ],
)
def test_each_sensitivity_tab_shows_its_summary(project_path, tab, sentences):
    app = run_with_tab(open_page("sensitivity", project_path), "sensitivity_tab", tab)
    assert [sentence for sentence in sentences if sentence not in get_page_text(app)] == []
    assert not app.error

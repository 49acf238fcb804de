import io
import json

import pandas as pd
import pytest

from tests.assertions import raises_code
from tests.pages.helpers import expect_error, find_widget, get_page_text, open_page, run_with_tab
from workbench.errors import InvalidGraphError
from workbench.project import catalog, jobs
from workbench.project import results as main_results
from workbench.project.linked import edits, load_linked_project, results
from workbench.project.linked.state import RelationalRequest
from workbench.project.storage import database, records
from workbench.project.storage.schema import DamagedProjectError
from workbench.project.storage.tables import read_upload
from workbench.relational.dependencies import Dependency
from workbench.relational.examples import COMPANY, company_tables
from workbench.relational.model import RelationalModel
from workbench.review.dependencies import make_dependency_verdict
from workbench.ui.linked import dependency_editor

PAY, SUCCESS, REVENUE, BUDGET, FUNDING = COMPANY.dependencies
COLLEAGUES = Dependency(("Employee", "Develops", "Product", "Develops", "Employee"), "Competence", "Salary")
FILES = {
    "pupils.csv": b"id,![x](y),school_id\n007,1.5,s1\n7,2.5,s1\n8,0.5,s2\n",
    "schools.csv": b"id,<b>size\ns1,10.5\ns2,30\n",
    "clubs.csv": b"id,fee\n1,5.5\n2,7\n",
    "joins.csv": b"pupil_id,club_id\n007,1\n7,1\n7,2\n",
}


def run_discovery(path):
    job = edits.start_discovery(load_linked_project(path), RelationalRequest())
    assert job.finished.wait(120) and job.error is None
    return path


@pytest.fixture
def project_path():
    return run_discovery(edits.create_company_project())


def run_linked_tab(app, title):
    return run_with_tab(app, f"linked_tab:{app.session_state.project}", title)


def find_reviewed_dependency(path, dependency):
    return next(
        reviewed
        for reviewed in results.get_reviewed_model(load_linked_project(path)).dependencies
        if reviewed.dependency.undirected == dependency.undirected
    )


def upload_tables(files):
    app = open_page("linked")
    find_widget(app, "file_uploader", "tables").set_value(
        [(name, data, "text/csv") for name, data in files.items()]
    ).run()
    find_widget(app, "button", "use").click().run()
    return app, catalog.find_project_path(app.session_state.project)


def test_example_opens_and_shows_tables_directions_and_comparison():
    app = open_page("linked").button(key="company").click().run()
    path = catalog.find_project_path(app.session_state.project)
    assert jobs.get_latest_job(path).finished.wait(120)
    assert "Exploratory" in get_page_text(app.run())
    assert set(results.get_relational_model(load_linked_project(path)).dependencies) == set(COMPANY.dependencies)
    assert "A product has at most one funder" in get_page_text(run_linked_tab(app, "Tables"))
    text = get_page_text(run_linked_tab(app, "Directions"))
    assert "Settled: 5 of 5" in text and "“Budget” and “Success” do not both cause “Revenue”" in text
    assert "about “B0001”" in get_page_text(run_linked_tab(app, "One row"))
    run_linked_tab(app, "Compare").radio(key="compare_with").set_value("A saved version")
    assert "These two are equivalent" in get_page_text(run_linked_tab(app, "Compare"))


def test_compare_tab_reports_differences_between_models(project_path):
    app = run_linked_tab(open_page("linked", project_path), "Compare")
    app.multiselect(key="turned").set_value([("Revenue", "Budget")])
    assert "both “Budget” and “Success” cause “Revenue”" in get_page_text(run_linked_tab(app, "Compare"))
    app.multiselect(key="turned").set_value([("Competence", "Salary")])
    with expect_error("make a cycle"):
        run_linked_tab(app, "Compare")
    app.radio(key="compare_with").set_value("A model file")
    other_model_json = json.dumps(RelationalModel(COMPANY.schema, (*COMPANY.dependencies, COLLEAGUES)).to_dict())
    run_linked_tab(app, "Compare").file_uploader(key="other_model").upload("m.json", other_model_json.encode())
    assert "Only in the other model: an employee’s salary depends on the competence of the other" in get_page_text(
        run_linked_tab(app, "Compare")
    )
    app.file_uploader(key="other_model").upload("m.json", b"\xff{")
    with expect_error("not valid JSON"):
        run_linked_tab(app, "Compare")


def test_uploaded_tables_require_key_confirmation():
    app, path = upload_tables(FILES)
    assert "a guess" in get_page_text(app) and "A pupil has at most one school" in get_page_text(app)
    assert results.get_linked_tables(load_linked_project(path).source).skeleton.keys["pupils"].tolist() == [
        "007",
        "7",
        "8",
    ]
    assert "First confirm the keys" in get_page_text(run_linked_tab(app, "Dependencies"))
    find_widget(run_linked_tab(app, "Tables"), "selectbox", "cardinality:pupil_id:joins").set_value("one")
    with expect_error("“7” is in rows 2 and 3"):
        run_linked_tab(app, "Tables")
    find_widget(app, "selectbox", "cardinality:pupil_id:joins").set_value("many")
    run_linked_tab(app, "Tables").button(key="confirm").click().run()
    app.button(key="discover").click().run()
    assert jobs.get_latest_job(path).finished.wait(120)
    assert "Not testable with these rows" in get_page_text(run_linked_tab(app, "Dependencies"))
    assert not any("![x]" in element.value or "<b>" in element.value for element in app.markdown)


def test_dangling_key_is_reported_and_can_be_skipped():
    with expect_error("Row 4 of “joins” refers to “07”"):
        app, _ = upload_tables(FILES | {"joins.csv": FILES["joins.csv"] + b"07,2\n"})
    assert "first in row 4" in get_page_text(app.checkbox(key="skip_dangling").check().run())


def test_self_relationship_is_reported_and_can_be_excluded():
    with expect_error("“feeds” would link “schools” to itself"):
        app, path = upload_tables(FILES | {"schools.csv": b"id,size,feeds\ns1,10.5,s2\ns2,30,\n"})
    find_widget(app, "multiselect", "left_out:schools").set_value(["feeds"]).run()
    assert results.get_relational_schema(load_linked_project(path)).attributes["schools"] == ("size",)


def test_workbook_sheets_are_read_as_tables():
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        for name, frame in company_tables(40).items():
            frame.to_excel(writer, sheet_name=name, index=False)
    assert results.get_relational_schema(
        load_linked_project(upload_tables({"company.xlsx": workbook.getvalue()})[1])
    ).has_same_structure(COMPANY.schema)


def test_schema_can_be_defined_without_data():
    app = open_page("linked").button(key="define").click().run()
    for name, attributes in (("Teacher", "Skill"), ("Class", "Mood, Noise")):
        app.text_input(key="entity_name").set_value(name)
        app.text_input(key="entity_attributes").set_value(attributes)
        app.button(key="add_entity").click().run()

    def add_relationship(second_entity):
        app.text_input(key="link_name").set_value("Teaches")
        for key, value in {"end:0": "Class", "how_many:0": "one", "end:1": second_entity}.items():
            app.selectbox(key=key).set_value(value)
        return app.button(key="add_link").click().run()

    with expect_error("Self-relationships are not supported"):
        add_relationship("Class")
    assert "at most one teacher" in get_page_text(add_relationship("Teacher"))
    with expect_error("is linked by “Teaches”"):
        app.button(key="undefine:Class").click().run()

    run_linked_tab(app, "Dependencies").button(key="add").click()
    run_linked_tab(app, "Dependencies").selectbox(key="effect").set_value("Noise")
    app.selectbox(key="cause").set_value("Mood")
    assert len(find_widget(run_linked_tab(app, "Dependencies"), "radio", "path").options) == 2
    app.button(key="record").click()
    run_linked_tab(app, "Dependencies")
    assert "Can be settled: 0 of 1" in get_page_text(run_linked_tab(app, "Directions"))
    skill_dependency = Dependency(("Class", "Teaches", "Teacher"), "Skill", "Mood")
    edits.record_dependency_review_step(
        catalog.find_project_path(app.session_state.project), [make_dependency_verdict(skill_dependency)]
    )
    assert "Can be settled: 2 of 2" in get_page_text(run_linked_tab(app, "Directions"))


def test_flatten_opens_a_single_table_project(project_path):
    app = run_linked_tab(open_page("linked", project_path), "Export")
    app.selectbox(key="flat_table").set_value("Employee")
    run_linked_tab(app, "Export").button(key="flatten").click()
    run_linked_tab(app, "Export")
    frame = main_results.get_dataset(
        records.load_project(catalog.find_project_path(app.session_state.project)).source
    ).frame
    tables = company_tables()
    joined = tables["Develops"].merge(tables["Product"], left_on="Product ID", right_on="ID")
    expected = joined.groupby("Developer ID").Success.mean().reindex(tables["Employee"].ID)
    assert frame["Mean Success of their products"].tolist() == pytest.approx(expected.tolist(), nan_ok=True)
    assert "Mean Budget of the funders of their products" in frame


def test_verdicts_override_discovery_and_can_be_undone(project_path):
    edits.record_dependency_review_step(
        project_path, [make_dependency_verdict(REVENUE, "no link", "Prices are fixed")], "Ada"
    )
    assert (
        find_reviewed_dependency(project_path, REVENUE).status,
        find_reviewed_dependency(project_path, BUDGET).oriented_by,
    ) == ("rejected", None)
    edits.record_dependency_review_step(project_path, "undo", "Ada")
    assert (
        find_reviewed_dependency(project_path, REVENUE).status,
        find_reviewed_dependency(project_path, BUDGET).oriented_by,
    ) == ("unreviewed", "data")
    edits.record_dependency_review_step(project_path, [make_dependency_verdict(BUDGET.reverse)], "Ada")
    assert BUDGET.reverse in results.get_relational_model(load_linked_project(project_path)).dependencies
    assert "If “Budget” → “Revenue”, as was stated, the data give conflicting" in get_page_text(
        open_page("linked", project_path)
    )
    edits.record_dependency_review_step(project_path, [make_dependency_verdict(REVENUE)], "Ada")
    assert "The data point another way" in get_page_text(open_page("linked", project_path))
    edits.record_dependency_review_step(project_path, [make_dependency_verdict(BUDGET)], "Bo")
    assert find_reviewed_dependency(project_path, BUDGET).is_disputed
    assert "Ada says “Budget” causes “Revenue”" in get_page_text(open_page("linked", project_path))
    edits.record_dependency_review_step(
        project_path,
        [
            make_dependency_verdict(SUCCESS),
            make_dependency_verdict(REVENUE),
            make_dependency_verdict(BUDGET),
            make_dependency_verdict(FUNDING),
        ],
        "Bo",
        True,
    )
    with raises_code(InvalidGraphError, "cycle"):
        edits.record_dependency_review_step(project_path, [make_dependency_verdict(PAY.reverse)])
    assert b"Prices are fixed" in results.export_decisions_csv(load_linked_project(project_path))


def test_parallel_dependencies_are_two_edges_that_reverse_together():
    path = edits.create_project_from_relational_model("m", RelationalModel(COMPANY.schema, (PAY, COLLEAGUES)))
    first, second = dependency_editor.build_dependency_payload(load_linked_project(path))["edges"]
    assert first["id"] != second["id"] and first["curvature"] == -second["curvature"] != 0
    verdict = {"id": first["id"], "from": first["to"], "statement": "causes", "reason": ""}
    dependency_editor.apply_dependency_event(
        load_linked_project(path),
        {},
        {"kind": "verdicts", "verdicts": [verdict], "reviewer": "", "resolves": False, "id": "1"},
    )
    assert set(results.get_relational_model(load_linked_project(path)).dependencies) == {
        PAY.reverse,
        COLLEAGUES.reverse,
    }


def test_orientation_conflict_is_shown_until_a_verdict_resolves_it(project_path):
    with database.write_transaction(project_path) as connection:
        result = json.loads(connection.execute("SELECT result FROM runs").fetchone()[0])
        result["facts"].append(["collider", ["Success", "Competence", "Success"]])
        connection.execute("UPDATE runs SET result = ?", [json.dumps(result)])
    app = open_page("linked", project_path)
    assert "conflicting directions among “Competence” and “Success”" in get_page_text(app)
    assert (
        find_reviewed_dependency(project_path, SUCCESS).has_conflict
        and find_reviewed_dependency(project_path, SUCCESS).oriented_by is None
    )
    run_linked_tab(app, "Directions").radio(key="why").set_value(SUCCESS.undirected)
    assert "cannot all be true" in get_page_text(run_linked_tab(app, "Directions"))
    edits.record_dependency_review_step(project_path, [make_dependency_verdict(SUCCESS)])
    assert not results.get_reviewed_model(load_linked_project(project_path)).orientation.conflicts
    assert not results.get_relational_model(load_linked_project(project_path)).unsettled


def test_new_rows_invalidate_run_and_next_run_respects_verdicts(project_path):
    edits.record_dependency_review_step(
        project_path, [make_dependency_verdict(PAY, "no link"), make_dependency_verdict(COLLEAGUES)]
    )
    data = company_tables(seed=1)["Product"].to_csv(index=False).encode()
    edits.put_tables(project_path, {"Product": read_upload("Product.csv", data)})
    assert results.get_relational_model(load_linked_project(project_path)).dependencies == (COLLEAGUES,)
    assert "withheld" in get_page_text(open_page("linked", project_path))
    dependencies = load_linked_project(run_discovery(project_path)).current_run.findings.dependencies
    assert COLLEAGUES in dependencies and PAY not in dependencies
    assert find_reviewed_dependency(project_path, COLLEAGUES).status == "added"
    edits.remove_table(project_path, "Develops")
    assert results.get_reviewed_model(load_linked_project(project_path)).inactive_verdict_count == 1


def test_project_and_model_files_round_trip(project_path):
    edits.record_dependency_review_step(project_path, [make_dependency_verdict(BUDGET, "linked")])
    model = results.get_relational_model(load_linked_project(project_path))
    assert model.unsettled == {BUDGET.pair}
    assert (
        results.get_relational_model(load_linked_project(catalog.import_project(catalog.export_project(project_path))))
        == model
    )
    reloaded = results.get_relational_model(
        load_linked_project(
            edits.create_project_from_relational_model(
                "m", results.parse_relational_model(results.export_model_json(load_linked_project(project_path)))
            )
        )
    )
    assert (reloaded.unsettled, reloaded.directed_edges - {BUDGET.directed_edge, BUDGET.reverse.directed_edge}) == (
        model.unsettled,
        model.directed_edges - {BUDGET.directed_edge, BUDGET.reverse.directed_edge},
    )


@pytest.mark.parametrize(
    "corrupting_sql",
    [
        "UPDATE runs SET result = '{}'",
        "UPDATE log SET subject = '[1, 2]'",
        "UPDATE log SET statement = 'maybe'",
        "DELETE FROM settings WHERE key = 'keys'",
        "UPDATE settings SET value = '{\"a\": 1}' WHERE key = 'versions'",
    ],
)
def test_import_rejects_corrupt_linked_project(project_path, corrupting_sql):
    edits.record_dependency_review_step(project_path, [make_dependency_verdict(PAY)])
    with database.write_transaction(project_path) as connection:
        connection.execute(corrupting_sql)
    with pytest.raises(DamagedProjectError):
        catalog.import_project(catalog.export_project(project_path))


def test_guest_cannot_change_tables_or_create_projects(project_path, act_as_guest):
    act_as_guest(project_path)
    app = open_page("linked", project_path)
    assert app.button(key="add")
    for title in ("Tables", "Export"):
        run_linked_tab(app, title)
        assert [button.key for button in app.main.button] == ["stop"]
        assert not (app.exception or app.file_uploader or app.selectbox or app.checkbox)
    assert [button.label for button in app.download_button] == ["Download .json", "Download .csv"]

import threading

import pytest

from tests.assertions import raises_code
from tests.lifting import experiments
from tests.pages.helpers import expect_error, find_widget, get_page_text, open_page, run_with_tab
from workbench.errors import ConflictError, InvalidDataError
from workbench.progress import report_progress
from workbench.project import catalog, jobs, probes
from workbench.project.probes import edits as probes_edits
from workbench.project.probes import results as probes_results
from workbench.project.probes.report import build_probes_report
from workbench.project.storage import database
from workbench.project.storage.schema import DamagedProjectError
from workbench.project.storage.tables import read_upload

RING_CSV = "who,whom\n7,007\n007,![x](y)\n![x](y),=1+1\n=1+1,Ann\nAnn,ANN\nANN,7\n"
PROBES_CSV = "Took it,From,To\n" + "yes,7,![x](y)\nno,7,=1+1\n" * 8


def create_probe_project(**tables):
    tables = {"links": RING_CSV, "probes": PROBES_CSV, **tables}
    return probes_edits.create_probes_project(
        "Ring", {name: read_upload(f"{name}.csv", text.encode()) for name, text in tables.items()}
    )


def open_after_analysis(path):
    assert probes_results.get_or_start_analysis(probes.load_probes_project(path)).job.finished.wait(120)
    return open_page("probes", path)


def run_probes_tab(app, path, title):
    return run_with_tab(app, f"probes:tab:{path.stem}", title)


def test_sample_opens_and_lifts_probes_to_the_other_component():
    open_page("probes").button(key="probes:sample").click().run()
    (listing,) = catalog.scan_projects()
    app = open_after_analysis(listing.path)
    assert "Exact symmetry" in get_page_text(app) and "This pair: South" in get_page_text(app)
    assert find_widget(app, "selectbox", "probes:probe").options[0].startswith("Probed: North")
    ranked = run_probes_tab(app, listing.path, "Worth suggesting").dataframe[0].value
    assert ranked["Chance"].round(6).is_monotonic_decreasing and len(ranked) == 1000
    assert "shorter the bar" in get_page_text(run_probes_tab(app, listing.path, "Does it work here?"))


def test_uploads_create_project_with_escaped_node_names():
    app = open_page("probes")
    for table, text in (("links", RING_CSV), ("probes", PROBES_CSV)):
        app.file_uploader(key=f"probes:new:{table}").upload(f"{table}.csv", text.encode())
    app.run().button(key="probes:create").click().run()
    app = open_after_analysis(catalog.scan_projects()[0].path)
    assert "6 nodes" in get_page_text(app)
    find_widget(app, "selectbox", "probes:end0").select("![x](y)")
    find_widget(app, "selectbox", "probes:end1").select("Ann").run()
    assert not any("![x](y)" in element.value for element in app.markdown)
    assert "Of 8 such probes, 8 formed a link" in get_page_text(app)
    find_widget(app, "selectbox", "probes:end0").select("Ann").run()
    assert "paired with itself" in get_page_text(app) and "chance of" not in get_page_text(app)


def test_invalid_rows_are_listed_and_valid_rows_are_used():
    path = create_probe_project(probes=PROBES_CSV + "yes,07,Ann\nno,7,7\nmaybe,7,Ann\nyes,7,007\n")
    app = open_after_analysis(path)
    assert "3 rows could not be used" in get_page_text(app) and "Of 17 probes" in get_page_text(app)
    problems = run_probes_tab(app, path, "Tables").dataframe[0].value
    assert problems["Row"].tolist() == [17, 18, 19, 20] and "already linked" in problems["Problem"].iloc[-1]


def test_no_pair_is_predicted_where_lifting_does_not_apply():
    case = experiments.make_identity_experiment(0)
    path = create_probe_project(links=case.links.to_csv(index=False), probes=case.probes.to_csv(index=False))
    app = open_after_analysis(path)
    assert "Lifting does not apply" in get_page_text(app) and "chance of" not in get_page_text(app)
    assert not run_probes_tab(app, path, "Worth suggesting").dataframe


def test_checklist_is_saved_and_reported_without_rerunning_the_job():
    path = create_probe_project()
    app, job = run_probes_tab(open_after_analysis(path), path, "Assumptions"), jobs.get_latest_job(path)
    find_widget(app, "button_group", "probes:assumption:spillover").set_value("no")
    run_probes_tab(app, path, "Assumptions").radio(key="probes:selection").set_value("random")
    run_probes_tab(app, path, "Assumptions")
    assert "may be biased" in get_page_text(open_page("probes", path)) and jobs.get_latest_job(path) is job
    project = probes.load_probes_project(catalog.import_project(catalog.export_project(path)))
    text = build_probes_report(project, probes_results.analyze_probes_project(project))
    assert "another. [Not true]" in text and "[At random]" in text and "16 of 16 probes" in text


def test_option_change_hides_stale_results_and_job_can_be_cancelled(monkeypatch):
    path, release = create_probe_project(), threading.Event()
    app = open_after_analysis(path)
    assert "chance of" in get_page_text(app)
    with monkeypatch.context() as patch:
        patch.setattr(probes_results, "analyze_probes_project", lambda _: release.wait(60) and report_progress(0, ""))
        probes_edits.set_option(path, "network", "directed")
        assert "chance of" not in get_page_text(app.run())
        assert "cancelled" in get_page_text(app.button(key="cancel").click().run())
        release.set()
    app.button(key="probes:again").click().run()
    assert "read with their direction" in get_page_text(run_probes_tab(open_after_analysis(path), path, "Tables"))


def test_guest_cannot_replace_tables_or_create_project(act_as_guest):
    path = create_probe_project()
    app = run_probes_tab(open_after_analysis(path), path, "Tables")
    assert app.file_uploader and "probes:another" in [element.key for element in app.button]
    act_as_guest(path)
    run_probes_tab(app, path, "Tables")
    assert [element.key for element in app.main.button] == ["stop"]
    assert not app.file_uploader and all(element.disabled for element in app.selectbox)


def test_column_roles_can_be_changed_and_attributes_excluded():
    path = create_probe_project(nodes="Name,town\n7,a\n007,b\nloner,a\n")
    probes_edits.set_column_role(path, "links", "source", "whom")
    assert probes.load_probes_project(path).setup.roles["links"] == {"source": "whom", "target": "who", "type": None}
    with raises_code(ConflictError, "column_in_use", "“who”"):
        probes_edits.set_column_role(path, "links", "type", "who")
    network = probes_results.analyze_probes_project(probes.load_probes_project(path)).study.network
    assert len(network) == 7 and [attribute.name for attribute in network.attributes] == ["town"]
    probes_edits.set_option(path, "ignored", ["town"])
    assert not probes_results.analyze_probes_project(probes.load_probes_project(path)).study.network.attributes


def test_uploaded_pairs_are_predicted_except_invalid_rows():
    study = probes_results.analyze_probes_project(probes.load_probes_project(create_probe_project())).study
    predictions, problems = probes_results.predict_uploaded_pairs(
        study, read_upload("p.csv", b"a,b\nnobody,7\nAnn,7\n")
    )
    assert predictions["source"].tolist() == ["Ann"] and [problem.row for problem in problems] == [1]


def test_unsuitable_tables_are_rejected():
    with raises_code(InvalidDataError, "too_few_columns", "“probes.csv”", "source", "target", "outcome"):
        create_probe_project(probes=RING_CSV)
    assert not catalog.scan_projects()
    with expect_error("names two nodes"):
        open_after_analysis(create_probe_project(links=RING_CSV.replace("who,whom", "Ann,007")))


@pytest.mark.parametrize(
    ("key", "value"),
    [("network", "round"), ("checklist", {"x": "yes"}), ("roles of links", {"source": "x"}), ("ignored", 3)],
)
def test_import_rejects_malformed_probe_project(key, value):
    path = create_probe_project()
    with database.write_transaction(path) as connection:
        database.put_setting(connection, key, value)
    with raises_code(DamagedProjectError, "damaged_project"):
        catalog.import_project(catalog.export_project(path))

"""Import and export of graphs, knowledge and models through the pages."""

import pytest

import workbench as wb
from tests.pages.helpers import find_widget, get_page_text, go_to_page, open_page, run_with_tab
from tests.project.factories import create_tutoring_project, run_learning_job
from tests.public_data import get_public_file
from workbench.exchange.graphs import OUTPUT_FORMATS, parse_graph
from workbench.locations import MODEL_SUFFIXES
from workbench.model.formats import SUFFIXES
from workbench.project import catalog, exports, imports, results
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.review.decision_log import Verdict

DAGITTY = b'dag { tutoring -> "exam_score"; grades -> tutoring; Sleep -- Commute; Sleep <-> exam_score; luck }'


def test_imported_graph_is_matched_to_columns_and_can_be_reviewed():
    path = create_tutoring_project()
    app = open_page("learn", path)
    app.file_uploader(key="graph_file").upload("mine.txt", DAGITTY).run()
    assert "In the file but not in the table: “grades” and “luck”" in get_page_text(app)
    next(item for item in app.selectbox if item.key.endswith(":grades")).select("Earlier grades").run()
    app.button(key="import_graph").click().run()

    pdag = results.get_reviewed_graph(records.load_project(path)).pdag
    assert pdag.directed_edges == {("Earlier grades", "Tutoring"), ("Tutoring", "Exam score")}
    assert (pdag.undirected_edges, pdag.bidirected_edges) == ({("Commute", "Sleep")}, {("Exam score", "Sleep")})
    assert all(
        item.weight > 0
        for item in results.get_ranked_edges(records.load_project(path))
        if item.edge.source == "Earlier grades"
    )
    Project(path).record_review_step(
        [Verdict("Exam score", "Sleep", "no link"), Verdict("Exam score", "Earlier grades", "causes")]
    )
    graph = results.get_reviewed_graph(records.load_project(path))
    assert not graph.pdag.bidirected_edges
    assert sum(edge.is_overridden for edge in graph.edges) == 1
    for name in ("review", "what_if", "export"):
        go_to_page(app, name)
    assert "They agree on" in get_page_text(open_page("learn", run_learning_job(path)))


def test_tetrad_knowledge_is_merged_into_project_knowledge():
    path = catalog.create_project_from_bytes(
        "cars", "auto_mpg.csv", get_public_file("tables/auto_mpg.csv").read_bytes()
    )
    app = open_page("learn", path)
    app.file_uploader(key="knowledge_file").upload(
        "k.txt", get_public_file("formats/auto_mpg_knowledge.txt").read_bytes()
    )
    app.run().button(key="import_knowledge").click().run()
    assert "mpg" in records.load_project(path).knowledge.tiers[-1]


def test_export_offers_every_graph_format_and_warns_of_omissions():
    path = run_learning_job(create_tutoring_project())
    Project(path).record_review_step([Verdict("Commute", "Tutoring", "hidden")])
    project, app = records.load_project(path), open_page("export", path)
    for key in OUTPUT_FORMATS:
        app.selectbox(key="graph_format").select(key).run()
        assert ("cannot hold hidden common causes" in get_page_text(app)) == (key == "matrix")
    for key in ("json", "graphml", "dot", "dagitty"):
        parsed = parse_graph(exports.export_graph(project, key).data).pattern
        assert (parsed.directed_edges, parsed.bidirected_edges) == (
            results.get_reviewed_graph(project).pdag.directed_edges,
            {("Commute", "Tutoring")},
        )


@pytest.mark.parametrize("suffix", [".json", ".bif"])
def test_exported_model_opens_without_data_and_gives_same_answers(suffix):
    project = records.load_project(run_learning_job(create_tutoring_project()))
    app = open_page("start")
    app.file_uploader(key="upload").upload(f"m{suffix}", exports.export_model(project, suffix[1:]).data).run()
    reopened = records.load_project(catalog.scan_projects()[0].path)
    fitted, saved, do = results.get_model(project), results.get_model(reopened), {"Tutoring": "yes"}
    assert saved.query("Exam score", do).tolist() == pytest.approx(fitted.query("Exam score", do).tolist())
    # An intervention comes from the CPTs in one and from the rows in the other, so they differ by sampling noise.
    from_rows = wb.what_if(fitted, "Exam score", do=do).states
    for state, probability in saved.query("Exam score", do=do).items():
        assert from_rows[state].interval[0] < probability < from_rows[state].interval[1]
    assert "If we set" in get_page_text(app)
    assert (
        records.load_project(catalog.import_project(catalog.export_project(reopened.path))).saved_model
        == reopened.saved_model
    )


def test_imported_bif_model_works_on_every_page_that_needs_no_rows():
    path = imports.import_project_or_model("asia.bif", get_public_file("networks/asia.bif").read_bytes())
    app = open_page("probabilities", path)
    assert "depends on" in get_page_text(app)
    assert "90% sure" not in get_page_text(go_to_page(app, "what_if"))
    go_to_page(app, "sensitivity")
    for tab in ("Where to act", "What to look at", "Which probabilities matter", "Which assumptions matter"):
        assert not run_with_tab(app, "sensitivity_tab", tab).error
        assert app.info
    find_widget(go_to_page(app, "export"), "button", "open_simulated").click().run()
    assert "1,000 rows" in get_page_text(app)


def test_start_page_accepts_every_model_suffix():
    assert set(MODEL_SUFFIXES) == set(SUFFIXES)
    assert set(wb.__all__) <= {name for name in dir(wb) if getattr(wb, name)}

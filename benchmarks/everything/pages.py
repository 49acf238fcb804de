"""Page run times, in the order of a first visit, without a browser. Import time is excluded."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.everything import measuring
from benchmarks.everything.measuring import BenchmarkInputs, Measurement, measure_call, simulate_probe_network
from tests.pages.helpers import find_widget, go_to_page, open_page, run_with_tab
from workbench.data.settings import ColumnSettings, RowFilter
from workbench.data.timeseries.lags import Timeline
from workbench.model.bins import Bins
from workbench.project import catalog, exports, jobs, probes, results
from workbench.project.facade import Project
from workbench.project.linked import edits as linked_edits
from workbench.project.linked import load_linked_project as load_linked
from workbench.project.linked.state import RelationalRequest as LinkedRequest
from workbench.project.probes import edits as probes_edits
from workbench.project.probes import results as probes_results
from workbench.project.report import build_report
from workbench.project.state import LearningRequest
from workbench.project.storage import records
from workbench.project.storage.tables import read_upload
from workbench.relational.examples import company_tables
from workbench.review.decision_log import Verdict
from workbench.ui.graph_query_view import QUERY_VIEWS

Step = tuple[str, Callable[[], object]]


def benchmark_pages(inputs: BenchmarkInputs) -> Iterator[tuple[str, Measurement]]:
    """Pages"""
    logging.disable(logging.WARNING)
    for _, action in _generate_steps(measuring.create_inputs((2_000, 8), inputs.seed + 1, inputs.directory)):
        action()
    return ((name, measure_call(action)) for name, action in _generate_steps(inputs))


def _generate_steps(inputs: BenchmarkInputs) -> Iterator[Step]:
    yield from _generate_single_table_steps(inputs)
    yield from _generate_linked_table_steps(inputs)
    yield from _generate_link_probe_steps(inputs)


def _assert_no_errors(app: object) -> None:
    if errors := [*app.exception, *app.error]:
        raise RuntimeError(errors[0].value)


def _generate_tab_steps(app: object, page: str, key: str, titles: list[str]) -> Iterator[Step]:
    for title in titles:
        yield f"{page}: {title}", lambda title=title: _assert_no_errors(run_with_tab(app, key, title))


def _generate_single_table_steps(inputs: BenchmarkInputs) -> Iterator[Step]:
    app, data = open_page("start"), inputs.frame.to_csv(index=False).encode()
    yield "Start: upload, and show Data", app.file_uploader(key="upload").upload("table.csv", data).run
    path = catalog.scan_projects()[0].path
    yield ("Data: choose the outcome", go_to_page(app, "data").selectbox(key="outcome").select(inputs.outcome).run)
    Project(path).set_question(inputs.outcome, (inputs.treatment,))
    yield "Learn: open", partial(go_to_page, app, "learn")
    yield (
        "Learn: the job, without resamples",
        lambda: jobs.start_learning(records.load_project(path), LearningRequest(bootstrap=0)).finished.wait(),
    )
    yield "Learn: show the graph", app.run
    yield "Review: open", partial(go_to_page, app, "review")
    first, second = (
        weighted_edge.edge for weighted_edge in (results.get_ranked_edges(records.load_project(path)) * 2)[:2]
    )

    def record_verdict(verdict: Verdict) -> None:
        Project(path).record_review_step([verdict])
        _assert_no_errors(app.run())

    yield "Review: first verdict", partial(record_verdict, Verdict(first.source, first.target, "causes"))
    yield "Review: reject an edge", partial(record_verdict, Verdict(second.source, second.target, "no link"))
    yield "Review: undo", lambda: (Project(path).record_review_step("undo"), app.run())
    yield "Review: Guide me", partial(run_with_tab, app, "order", "guided")
    yield ("Review: a verdict while guided", partial(record_verdict, Verdict(second.source, second.target, "unsure")))
    app.session_state.order = "weight"
    yield "Review: check the whole graph", app.toggle(key="checking").set_value(True).run
    keys = (["ask_x", "ask_y"], ["adjust_x", "adjust_y"], ["relevant_to"], [])
    for question, choices in zip(QUERY_VIEWS, keys, strict=True):
        run_with_tab(app, "asking", True).radio(key="ask").set_value(question)
        for key, name in zip(choices, (inputs.treatment, inputs.outcome), strict=False):
            run_with_tab(app, "asking", True).selectbox(key=key).select(name)
        yield f"Review: {question}", lambda: _assert_no_errors(run_with_tab(app, "asking", True))
    yield "Probabilities: Table", partial(go_to_page, app, "probabilities")
    yield from _generate_tab_steps(
        app, "Probabilities", "probabilities_tab", ["Bins and states", "How well it predicts"]
    )
    find_widget(run_with_tab(app, "probabilities_tab", "Predict for a file"), "file_uploader", "to_predict").upload(
        "a.csv", data
    )
    yield from _generate_tab_steps(app, "Probabilities", "probabilities_tab", ["Predict for a file"])
    run_with_tab(app, "probabilities_tab", "Table").text_input(key="override_reason").set_value("Simulated")
    yield (
        "Probabilities: record an override",
        lambda: _assert_no_errors(app.button(key="record_override").click().run()),
    )
    yield (
        "Probabilities: withdraw it",
        lambda: _assert_no_errors(find_widget(app, "button", "withdraw").click().run()),
    )
    numeric_column = next(iter(inputs.frame.select_dtypes("number")))
    yield ("Probabilities: other bins", lambda: (Project(path).set_bins({numeric_column: Bins(count=3)}), app.run()))
    yield "What if: open", partial(go_to_page, app, "what_if")
    yield "What if: another setting", find_widget(app, "selectbox", "change").select_index(0).run
    app.text_input(key="scenario_title").set_value("saved")
    yield "What if: save a scenario", lambda: _assert_no_errors(app.button(key="save_scenario").click().run())
    yield "Sensitivity: Where to act", partial(go_to_page, app, "sensitivity")
    titles = ["What to look at", "Which probabilities matter", "Which assumptions matter"]
    yield from _generate_tab_steps(app, "Sensitivity", "sensitivity_tab", titles)
    yield "Export: open", partial(go_to_page, app, "export")
    yield "Export: the report", lambda: build_report(records.load_project(path))
    yield "Export: the graph as PNG", lambda: exports.export_graph(records.load_project(path), "png")
    yield "Export: the model as BIF", lambda: exports.export_model(records.load_project(path), "bif")
    graphml = exports.export_graph(records.load_project(path), "graphml").data
    yield "Export: the project", partial(catalog.export_project, path)
    table_upload = find_widget(go_to_page(app, "data"), "file_uploader", "new_table").upload("new.csv", data + b"\n")
    yield (
        "Data: upload and replace the table",
        lambda: _assert_no_errors(table_upload.run().button(key="replace_table").click().run()),
    )
    graph_upload = go_to_page(app, "learn").file_uploader(key="graph_file").upload("graph.graphml", graphml)
    yield (
        "Learn: import a graph",
        lambda: _assert_no_errors(graph_upload.run().button(key="import_graph").click().run()),
    )
    Project(path).set_group_column("site")
    yield "Grouped data: open", partial(go_to_page, app, "grouped")
    yield ("Grouped data: how groups fake a link", lambda: _assert_no_errors(run_with_tab(app, "demonstration", True)))
    yield "Review: test within groups", go_to_page(app, "review").toggle(key="within").set_value(True).run
    go_to_page(app, "data")
    for name, change in {
        "change a kind": partial(Project(path).update_columns, settings={"site": ColumnSettings("ordered")}),
        "filter the rows": partial(Project(path).update_columns, row_filter={numeric_column: RowFilter(low=-2)}),
        "make it a time series": partial(Project(path).set_timeline, Timeline(None)),
    }.items():
        yield f"Data: {name}", lambda change=change: (change(), _assert_no_errors(app.run()))


def _generate_linked_table_steps(inputs: BenchmarkInputs) -> Iterator[Step]:
    files = [
        (f"{name}.csv", frame.to_csv(index=False).encode(), "text/csv")
        for name, frame in company_tables(len(inputs.frame), inputs.seed).items()
    ]
    app = open_page("linked")
    find_widget(app, "file_uploader", "tables").set_value(files)
    yield (
        "Linked tables: upload, an employee a row",
        lambda: _assert_no_errors(find_widget(app.run(), "button", "use").click().run()),
    )
    path: Path = catalog.scan_projects()[0].path
    find_widget(app, "button", "confirm").click().run()
    yield (
        "Linked tables: the job",
        lambda: linked_edits.start_discovery(load_linked(path), LinkedRequest()).finished.wait(),
    )
    titles = ["Dependencies", "Directions", "Compare", "One row", "Export"]
    yield from _generate_tab_steps(app, "Linked tables", f"linked_tab:{path.stem}", titles)


def _generate_link_probe_steps(inputs: BenchmarkInputs) -> Iterator[Step]:
    frames = zip(("links", "probes"), simulate_probe_network(len(inputs.frame), inputs.seed), strict=True)
    uploads = {name: read_upload(f"{name}.csv", frame.to_csv(index=False).encode()) for name, frame in frames}
    path = probes_edits.create_probes_project("network", uploads)
    yield (
        "Link probes: the job, a node a row",
        lambda: probes_results.get_or_start_analysis(probes.load_probes_project(path)).job.finished.wait(),
    )
    yield "Link probes: one pair", lambda: _assert_no_errors(open_page("probes", path))
    yield from _generate_tab_steps(
        open_page("probes", path), "Link probes", f"probes:tab:{path.stem}", ["Worth suggesting", "Does it work here?"]
    )

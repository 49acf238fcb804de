import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import workbench as wb
from benchmarks.learning.cases import add_missing_values, simulate_mixed
from tests.browser.helpers import (
    click_edge,
    drag_mouse,
    draw_edge,
    find_edge_row,
    get_node_position,
    navigate_to_page,
    open_review_page,
    wait_until_idle,
    wait_until_saved,
)
from tests.discovery.simulation import simulate_linear
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.locations import APP_DIRECTORY
from workbench.project import catalog
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.review.decision_log import Verdict, get_effective_verdicts
from workbench.ui.canvas import component

SAMPLE_PATH = APP_DIRECTORY / "sample_data" / "tutoring.csv"


def create_project_from_frame(frame, name="wide", file_name="wide.csv"):
    return catalog.create_project_from_bytes(name, file_name, frame.to_csv(index=False).encode())


def test_semicolon_csv_works_from_upload_to_graph_download(page, server, tmp_path):
    pd.read_csv(SAMPLE_PATH).to_csv(tmp_path / "pupils.csv", sep=";", decimal=",", index=False)
    page.goto(server.url)
    page.locator("input[type=file]").set_input_files(tmp_path / "pupils.csv")
    expect(page.get_by_text("13 of 13 columns")).to_be_visible()
    navigate_to_page(page, "Learn")
    page.get_by_role("button", name="Learn the graph").click()
    page.get_by_text("Next: review the edges").click()

    click_edge(page, "Screen time", "Sleep")
    page.get_by_role("button", name="Reverse").click()
    wait_until_saved(page)
    draw_edge(page, "Part-time job", "Sleep")
    expect(find_edge_row(page, "Part-time job → Sleep")).to_have_class("added")
    wait_until_saved(page)
    page.reload()
    expect(find_edge_row(page, "Sleep → Screen time")).to_have_class("confirmed")
    expect(find_edge_row(page, "Part-time job → Sleep")).to_have_class("added")

    navigate_to_page(page, "Probabilities")
    expect(page.get_by_text("“Exam score” depends on")).to_be_visible()
    navigate_to_page(page, "What if")
    page.get_by_role("combobox", name="What if").fill("Tutoring")
    page.get_by_role("option", name="Tutoring").click()
    expect(page.get_by_text("Tutoring to yes").first).to_be_visible()
    page.keyboard.press("Escape")
    navigate_to_page(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download .csv").click()
    edges = pd.read_csv(download.value.path()).set_index(["source", "target"])["status"]
    assert (edges["Sleep", "Screen time"], edges["Part-time job", "Sleep"]) == ("confirmed", "added")


def test_rapid_keyboard_verdicts_survive_a_killed_server(page, server):
    path = run_learning_job(create_tutoring_project())
    open_review_page(page, server, path)  # a deep link into a server that has just started
    get_node_position(page, "Sleep")
    page.locator("#list").focus()
    for _ in range(10):
        page.keyboard.press("ArrowDown")
        page.keyboard.press("u")
        page.keyboard.press("k")
    page.keyboard.press("w")
    page.keyboard.type("seen in class\n")
    wait_until_saved(page)
    server.kill()
    server.start()
    page.reload()
    expect(page.locator("#count")).to_contain_text("10 of")
    log = records.load_project(path).log
    assert (len(log), log[-1].verdict.reason) == (21, "seen in class")


def test_editor_handles_cycles_threshold_search_undo_and_layout(page, server):
    path = run_learning_job(create_tutoring_project())
    open_review_page(page, server, path)
    for source, target in [("Sleep", "School"), ("School", "Tutoring"), ("Tutoring", "Sleep")]:
        draw_edge(page, source, target)
        wait_until_saved(page)
    expect(page.locator("#error")).to_contain_text("“Tutoring” → “Sleep” → “School” → “Tutoring”")
    expect(find_edge_row(page, "Tutoring → Sleep")).to_have_count(0)

    page.locator("#threshold").fill("0.4")
    expect(find_edge_row(page, "Fee waiver")).to_have_count(0)
    assert len(get_effective_verdicts(records.load_project(path).log)) == 2
    page.locator("#rejectBelow").click()
    wait_until_saved(page)
    assert len(get_effective_verdicts(records.load_project(path).log)) > 3
    page.locator("#list").press("Control+z")
    wait_until_saved(page)
    assert len(get_effective_verdicts(records.load_project(path).log)) == 2
    page.locator("#threshold").fill("0")

    page.locator("#search").fill("waiv")
    page.keyboard.press("Enter")
    expect(page.locator("#list").get_by_role("option")).to_have_count(1)
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Zoom out").click()
    x, y = get_node_position(page, "Exam score")
    drag_mouse(page, (x, y), (x + 90, y - 20))
    wait_until_saved(page)
    moved_position = get_node_position(page, "Exam score")
    assert moved_position[0] > x + 50
    navigate_to_page(page, "Export")
    navigate_to_page(page, "Review")
    assert get_node_position(page, "Exam score") == pytest.approx(moved_position, abs=3)
    page.reload()
    assert get_node_position(page, "Exam score") == pytest.approx(moved_position, abs=3)


def test_names_are_escaped_on_every_page(page, server):
    names = {
        "Exam score": "![x](http://127.0.0.2:9/x.png) a*b*c www.x.test -> :smile: :material/home: $x$",
        "Tutoring": "<img src=http://127.0.0.2:9/y.png> href",
    }
    frame = pd.read_csv(SAMPLE_PATH)[["Earlier grades", "Fee waiver", *names]].rename(columns=names)
    frame = frame.replace({"yes": "![y](http://127.0.0.2:9/z.png)"})
    path = run_learning_job(create_project_from_frame(frame, names["Exam score"], "`*x*.csv"))
    open_review_page(page, server, path)
    find_edge_row(page, "href → ![x]").click()
    expect(page.locator("#claim")).to_contain_text(names["Exam score"])
    for title in ["Data", "Learn", "Probabilities", "What if", "Sensitivity"]:
        navigate_to_page(page, title)
        expect(page.get_by_text("Next: ").last).to_be_visible()
        wait_until_idle(page)
    assert names["Exam score"] in page.get_by_test_id("stAlert").first.inner_text().replace("\u2060", "")
    assert page.get_by_test_id("stAlert").first.locator("a, img").count() == 0
    for title, last_text in [("Export", "Simulated rows"), ("Grouped data", "Rows belong"), ("Start", "Your projects")]:
        navigate_to_page(page, title)
        expect(page.get_by_text(last_text).last).to_be_visible()
    assert names["Exam score"] in page.get_by_test_id("stMain").inner_text().replace("\u2060", "")


def test_selected_edge_of_large_graph_is_zoomed_in(page, server):
    noise = np.random.default_rng(0).standard_normal((400, 150))
    frame = pd.DataFrame(noise + np.roll(noise, 1, axis=1) * (np.arange(150) % 3 > 0)).add_prefix("v")
    path = run_learning_job(create_project_from_frame(frame), method="hill-climb")
    open_review_page(page, server, path)
    view_script = "(root) => [root.view.renderer.nodes.length, root.view.renderer.network.getScale()]"
    page.get_by_role("option", name="weight").first.click()
    node_count, scale = page.locator(".review-editor").evaluate(view_script)
    assert 2 <= node_count < 10 and scale > 0.7
    page.keyboard.press("x")
    wait_until_saved(page)
    page.get_by_role("button", name="Show everything").click()
    assert page.locator(".review-editor").evaluate(view_script)[0] == 150
    assert not records.load_project(path).positions
    navigate_to_page(page, "What if")
    expect(page.get_by_text("Of 150 variables")).to_be_visible()


def test_two_reviewers_are_synchronized_and_resolve_a_dispute(page, chromium, server):
    path = run_learning_job(create_tutoring_project())
    other_page = chromium.new_page(viewport={"width": 1440, "height": 900})
    for tab, name, key in [(page, "first", "k"), (other_page, "second", "x")]:
        open_review_page(tab, server, path)
        get_node_position(tab, "Sleep")
        tab.get_by_label("Your name").fill(name)
        find_edge_row(tab, "Commute → Sleep").click()
        tab.keyboard.press(key)
        wait_until_saved(tab)
    expect(page.locator("#claim")).to_contain_text("Reviewers disagree")
    expect(page.get_by_text("second says no direct link")).to_be_visible()
    page.get_by_role("button", name="Hidden cause").click()
    expect(other_page.locator("#claim")).to_contain_text("A hidden common cause ties")
    assert [entry.reviewer for entry in records.load_project(path).log] == ["first", "second", "first"]
    other_page.close()


def test_guided_review_visits_influential_edges_and_terminates(page, server):
    path = run_learning_job(create_tutoring_project(), bootstrap=10)
    open_review_page(page, server, path)
    get_node_position(page, "Sleep")
    page.get_by_label("Order of the list").select_option("guided")
    claim = page.locator("#claim")
    for _ in range(15):
        expect(claim).to_contain_text(re.compile(r"\?|You can stop"))
        if "You can stop" in claim.inner_text():
            break
        page.keyboard.press("k")
    expect(claim).to_have_text("You can stop here.")
    effective_verdicts = get_effective_verdicts(records.load_project(path).log)
    assert ("Exam score", "Tutoring") in effective_verdicts and len(effective_verdicts) < 15


def test_review_shows_pair_charts_and_saves_verdict_to_project_from_python(page, server, tmp_path):
    open_review_page(page, server, run_learning_job(create_tutoring_project()))
    find_edge_row(page, "Tutoring → Exam score").click()
    expect(page.get_by_text("the two go the opposite way")).to_be_visible()  # the marginal association's sign differs
    find_edge_row(page, "Study time → Exam score").click()
    expect(page.get_by_text("The picture shows the two alone")).to_be_visible()

    original = wb.create_project(tmp_path / "Prepared in Python.workbench", pd.read_csv(SAMPLE_PATH))
    original.learn(bootstrap=0)
    project = original.copy_to_app()
    assert project.log.empty and project.graph.has_edge("Study time", "Exam score")
    open_review_page(page, server, project.path)
    page.get_by_label("Your name").fill("browser")
    find_edge_row(page, "Study time → Exam score").click()
    page.keyboard.press("x")
    wait_until_saved(page)
    (entry,) = project.log.itertuples()
    assert {entry.source, entry.target} == {"Study time", "Exam score"}
    assert (entry.statement, entry.reviewer) == ("no link", "browser")
    assert not project.graph.has_edge("Study time", "Exam score")
    assert original.log.empty


def test_editor_survives_superseded_update_and_is_freed_on_navigation(page, server):
    open_review_page(page, server, run_learning_job(create_tutoring_project()))
    find_edge_row(page, "Commute → Sleep").click()
    script = component._TABLES_SCRIPT + component._read_asset("renderer.js")
    supersede_script = """(root, script) => {
        const view = root.view, { data, setStateValue } = view;
        const mountView = new Function(`${script}; return mountView`)();
        mountView({ parentElement: root.parentNode, data, setStateValue })();
        window.editorRoot = root;
        return root.view === view;
    }"""
    assert page.locator(".review-editor").evaluate(supersede_script, script)
    navigate_to_page(page, "Data")
    page.wait_for_function("!window.editorRoot.view")


def test_slow_computation_on_review_page_can_be_cancelled(page, server):
    frame = add_missing_values(simulate_mixed(200, 3, 5_000, 0), 0.02, 0).frame
    path = create_project_from_frame(frame)
    Project(path).start_manual_graph()
    open_review_page(page, server, path)
    page.get_by_text("Ask the graph").click()
    stop_button = page.get_by_role("button", name="Stop", exact=True)
    expect(page.get_by_text("Undirected view")).to_be_visible()
    expect(stop_button).to_be_hidden()
    page.get_by_text("Undirected view").click()
    stop_button.click()
    expect(page.get_by_text("Stopped.")).to_be_visible()


def test_editor_works_after_a_progress_bar(page, server):
    path = run_learning_job(create_tutoring_project())
    Project(path).record_review_step([Verdict("Tutoring", "Exam score", "no link")])  # its feedback needs a fit
    server.kill()
    import_script = "from workbench import cli; from workbench.ui import cancellation as c; "
    server.start(
        program=("-c", import_script + "c._PROGRESS_DELAY_SECONDS = c._UPDATE_INTERVAL_SECONDS = 0; cli.main()")
    )
    open_review_page(page, server, path)
    expect(page.get_by_text("Add or change an edge without the mouse")).to_be_visible()
    find_edge_row(page, "Commute → Sleep").click()
    expect(page.get_by_text("The picture shows the two alone")).to_be_visible()


def test_download_can_be_cancelled_and_each_click_gives_one_current_file(page, server):
    frame = simulate_mixed(60, 2, 500, 0).frame
    path = run_learning_job(create_project_from_frame(frame))
    files = []
    page.on("download", lambda file: files.append(file.suggested_filename))
    page.goto(f"{server.url}/export?project={path.stem}")
    page.get_by_role("spinbutton", name="Rows").fill("1000000")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Simulated rows").click()
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    for reason in ("first reason", "second reason"):
        Project(path).record_review_step([Verdict(*frame.columns[:2], "no link", reason)])
        with page.expect_download() as download:
            page.locator(".st-key-report button").click()
        assert reason in download.value.path().read_text("utf-8")
    assert [name.rpartition("-")[2] for name in files] == ["report.html"] * 2


def test_undirected_view_is_drawn_without_the_cluster_column(page, server):
    path = create_tutoring_project()
    Project(path).set_group_column("School")
    open_review_page(page, server, run_learning_job(path, within_groups=True))
    page.get_by_text("Ask the graph").click()
    page.get_by_text("Undirected view").click()
    expect(page.locator(".st-key-undirected canvas")).to_be_visible()
    page.wait_for_timeout(500)


def test_possible_confounders_are_asked_in_plain_words(page, server):
    edges = [("a", "x"), ("hidden", "x"), ("hidden", "y"), ("b", "y")]
    project = Project(create_project_from_frame(simulate_linear(edges)))
    project.learn("fci", bootstrap=0)
    open_review_page(page, server, project.path)
    find_edge_row(page, "a → x").click()
    expect(page.locator("#claim")).to_have_text("a causes x, or something unmeasured causes both. Which?")
    page.locator("#keep").click()
    wait_until_saved(page)
    find_edge_row(page, "x ↔ y").click()
    expect(page.locator("#evidence")).to_contain_text("Suggested: hidden cause")
    assert project.graph.graph["possible_hidden_causes"] == [("b", "y")]

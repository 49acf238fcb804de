"""State that a server restart, a double click or a stale drawing could lose or misreport."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import (
    find_edge_row,
    get_node_position,
    navigate_to_page,
    open_review_page,
    wait_until_idle,
    wait_until_saved,
)
from tests.project.factories import create_tutoring_project, run_learning_job
from tests.public_data import get_public_file
from workbench.project import catalog, trash
from workbench.project.facade import Project
from workbench.project.storage import records

# The heights of the filled bars that one redraw paints inside a node.
_BAR_HEIGHTS_SCRIPT = """(root, label) => {
    const { network, nodes, container } = root.view.renderer;
    const context = container.querySelector("canvas").getContext("2d");
    const { x, y } = nodes.get().find((node) => node.label === label), heights = [];
    context.fillRect = function (left, baselineY, width, height) {
        const isInside = Math.abs(left - x) < 70 && Math.abs(baselineY - y) < 33;
        if (isInside && this.globalAlpha === 1) heights.push(Math.abs(height));
    };
    network.redraw();
    delete context.fillRect;
    return heights;
}"""


@pytest.mark.parametrize("should_reload", [False, True])
def test_verdict_given_while_the_server_is_down_is_saved_once(page, server, should_reload):
    path = run_learning_job(create_tutoring_project())
    open_review_page(page, server, path)
    get_node_position(page, "Sleep")
    page.locator("#list").focus()
    page.keyboard.press("ArrowDown")
    wait_until_idle(page)
    server.kill()
    for key in ("k", "ArrowDown", "x", "Control+z"):
        page.keyboard.press(key)
    expect(page.locator("#saveStatus")).to_contain_text("Kept in this browser")
    if should_reload:
        page.goto("about:blank")
    server.start()
    if should_reload:
        open_review_page(page, server, path)
    wait_until_saved(page)
    page.reload()
    expect(page.locator("#count")).to_contain_text("1 of")
    assert [entry.verdict.statement for entry in records.load_project(path).log] == ["causes", "no link", "unreviewed"]


def test_double_click_on_the_confirmation_deletes_only_the_named_project(page, server):
    for name in ("First", "Second", "Third"):
        Project(create_tutoring_project()).set_name(name)
    page.goto(server.url)
    page.get_by_role("button", name="Delete", exact=True).first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Delete “Third”?")
    button = page.get_by_role("button", name="Move to the trash")
    box = button.bounding_box()
    button.dblclick()
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    wait_until_idle(page)
    assert [listing.name for listing in trash.list_trashed_projects()] == ["Third"]
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_role("heading", name="Trash")).to_have_count(0)
    assert len(catalog.scan_projects()) == 3


def test_what_if_graph_draws_the_current_scenario(page, server):
    page.goto(f"{server.url}/what_if?project={run_learning_job(create_tutoring_project()).stem}")
    for state, expected in (("yes", [0, 36]), ("no", [36, 0])):
        page.get_by_role("combobox", name="Tutoring is").click()
        page.get_by_role("option", name=state, exact=True).click()
        expect(page.get_by_text(f"Tutoring to {state}").first).to_be_visible()
        expect(page.get_by_text("Next: find where to act")).to_be_visible()
        wait_until_idle(page)
        assert page.locator(".graph-view").evaluate(_BAR_HEIGHTS_SCRIPT, "Tutoring")[:2] == expected


def test_history_drawer_undoes_a_change_and_redraws_the_page(page, server):
    path = run_learning_job(create_tutoring_project())
    Project(path).set_group_column(None)
    open_review_page(page, server, path)
    expect(page.get_by_text("Learn again; every verdict is kept")).to_be_visible()
    page.get_by_role("button", name="History").click()
    expect(page.get_by_role("dialog")).to_contain_text("Cleared the group column")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.locator("#count")).to_contain_text("reviewed")


def test_public_table_works_from_upload_to_report(page, server):
    page.goto(server.url)
    page.locator("input[type=file]").set_input_files(get_public_file("tables/heart_cleveland.csv"))
    page.get_by_text("Next: learn the graph").click()
    page.get_by_role("button", name="Learn the graph").click()
    page.get_by_text("Next: review the edges").click()
    find_edge_row(page, "age").first.click()
    page.keyboard.press("k")
    wait_until_saved(page)
    navigate_to_page(page, "What if")
    expect(page.get_by_text("As things are, ")).to_be_visible()
    navigate_to_page(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    assert "1 verdict in force" in download.value.path().read_text("utf-8")


def test_advice_links_to_the_edge_that_it_depends_on(page, server):
    page.goto(f"{server.url}/sensitivity?project={run_learning_job(create_tutoring_project()).stem}")
    page.get_by_role("button", name="Review Tutoring – Exam score").click()
    expect(page.locator("#claim")).to_contain_text(re.compile("Tutoring.*Exam score"))

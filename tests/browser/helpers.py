"""Helpers that operate the review editor with mouse and keyboard events."""

from playwright.sync_api import expect

_NODE_POSITION_SCRIPT = """(root, label) => {
    const { network, nodes, container } = root.view.renderer, box = container.getBoundingClientRect();
    const { x, y } = network.canvasToDOM(network.getPosition(nodes.get().find((node) => node.label === label).id));
    return [box.left + x, box.top + y];
}"""


def navigate_to_page(page, title):
    page.get_by_test_id("stSidebarNav").get_by_text(title, exact=True).click()
    heading = "Causal Workbench" if title == "Start" else title
    expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()


def open_review_page(page, server, path):
    page.goto(f"{server.url}/review?project={path.stem}")


def find_edge_row(page, text):
    return page.get_by_role("option").filter(has_text=text)


def get_node_position(page, label):
    """Wait for the review editor, and return the viewport coordinates of the node `label`."""
    expect(page.locator("#count")).to_contain_text("reviewed")
    return page.locator(".review-editor").evaluate(_NODE_POSITION_SCRIPT, label)


def click_edge(page, a, b):
    (ax, ay), (bx, by) = get_node_position(page, a), get_node_position(page, b)
    page.mouse.click((ax + bx) / 2, (ay + by) / 2)


def drag_mouse(page, start, stop):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*stop, steps=6)
    page.mouse.up()


def draw_edge(page, source, target):
    page.keyboard.down("Shift")
    drag_mouse(page, get_node_position(page, source), get_node_position(page, target))
    page.keyboard.up("Shift")


def wait_until_saved(page):
    expect(page.locator("#saveStatus")).to_have_text("Saved")


def wait_until_idle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")

from playwright.sync_api import expect

from tests.browser.helpers import draw_edge, find_edge_row, navigate_to_page, wait_until_saved


def test_company_example_can_be_reviewed_in_the_editor(page, server):
    page.goto(server.url)
    navigate_to_page(page, "Linked tables")
    page.get_by_role("button", name="Open the example").click()
    expect(page.locator("#count")).to_have_text("0 of 5 reviewed")

    find_edge_row(page, "success depends on the competence of its developers").click()
    page.keyboard.press("k")
    expect(page.locator("#claim")).to_have_text(
        "Confirmed: a product’s success depends on the competence of its developers."
    )
    find_edge_row(page, "budget depends on its own revenue").click()
    page.keyboard.press("r")
    wait_until_saved(page)
    expect(find_edge_row(page, "revenue depends on its own budget")).to_be_visible()
    page.keyboard.press("Control+z")
    expect(page.locator("#count")).to_have_text("1 of 5 reviewed")

    draw_edge(page, "Competence", "Salary")
    page.get_by_role("dialog").get_by_text("the other developers of their products").click()
    page.get_by_role("dialog").get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#count")).to_have_text("2 of 6 reviewed")
    page.reload()
    expect(find_edge_row(page, "salary depends on their own competence")).to_be_visible()
    expect(find_edge_row(page, "salary depends on the competence of the other developers")).to_contain_text("+")

    page.get_by_role("tab", name="Directions").click()
    page.get_by_text("revenue depends on the success of its products", exact=False).last.click()
    expect(page.get_by_role("heading", name="Why “Success” causes “Revenue”")).to_be_visible()
    expect(page.locator(".graph-view canvas")).to_have_count(1)
    labels = page.locator(".graph-view").evaluate("root => root.view.renderer.nodes.map((node) => node.label)")
    assert {"Success of product 1", "Success of product 2", "Revenue of business unit 1"} < set(labels)

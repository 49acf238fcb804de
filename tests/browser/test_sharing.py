"""Access control of a shared server on the loopback interface: tokens, their scope and revocation."""

import http.client

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ServerProcess
from tests.project.factories import create_tutoring_project, run_learning_job
from workbench.project import access_tokens, catalog
from workbench.project.storage import records


@pytest.fixture
def server(isolated_projects_directory):
    server_process = ServerProcess()
    server_process.start("--share")
    yield server_process
    server_process.close()


def get_status(server, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path, headers={name.replace("_", "-"): text for name, text in headers.items()})
    return connection.getresponse().status


def test_guest_reviews_one_project_until_token_is_revoked(chromium, server, page):
    shared_project = run_learning_job(create_tutoring_project())
    private_project = catalog.create_project_from_bytes("Payroll", "p.csv", b"a,b\n1,2\n3,5\n")
    for path in ("/", f"/review?project={shared_project.stem}", "/?key=guess", "/media/x.csv", "/media/_stcore/health"):
        assert get_status(server, path) == 403

    page.goto(f"{server.url}/?key={access_tokens.get_or_create_owner_token().key}")
    expect(page.get_by_text("Payroll")).to_be_visible()
    assert "key" not in page.url
    page.goto(f"{server.url}/export?project={shared_project.stem}")
    page.get_by_role("button", name="Make a link").click()
    invitation_url = page.get_by_test_id("stCode").filter(has_text="key=").inner_text().strip()

    guest = chromium.new_context(viewport={"width": 1440, "height": 900}).new_page()
    guest.goto(invitation_url)
    guest.get_by_role("link", name="Start reviewing").click()
    guest.get_by_role("listbox").get_by_role("option").first.click()
    guest.keyboard.press("k")
    expect(guest.get_by_text("After the last verdict")).to_be_visible()
    assert len(records.load_project(shared_project).log) == 1

    second_tab = guest.context.new_page()
    for page_name in ("start", "data", "learn", "review", "export"):
        second_tab.goto(f"{server.url}/{page_name}?project={private_project.stem}")
        expect(second_tab.get_by_test_id("stSidebar")).to_contain_text(records.load_project(shared_project).name)
        expect(second_tab.get_by_role("heading").first).to_be_attached()
        for private_text in ("Payroll", "Make a link", "Upload a table"):
            expect(second_tab.get_by_text(private_text)).to_have_count(0)
    second_tab.close()

    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    guest.keyboard.press("x")
    expect(guest.get_by_text("You need a secret link to come in")).to_be_visible()
    expect(guest.get_by_role("dialog")).to_have_count(0)
    assert guest.reload().status == 403
    assert len(records.load_project(shared_project).log) == 1
    guest.context.close()


def test_other_host_name_or_proxy_requires_access_token():
    default_server, allow_host_server = ServerProcess(), ServerProcess()
    default_server.start()
    allow_host_server.start("--allow-host", "workbench.test")
    try:
        assert get_status(default_server, "/") == 200
        assert get_status(default_server, "/", X_Forwarded_For="192.0.2.1") == 403
        assert get_status(allow_host_server, "/") == 403
        owner_key = access_tokens.get_or_create_owner_token().key
        assert get_status(allow_host_server, f"/?key={owner_key}", Host="workbench.test") == 303
    finally:
        default_server.close()
        allow_host_server.close()

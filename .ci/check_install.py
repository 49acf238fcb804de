"""Runs the start command given as arguments. In Chromium, creates a project, changes it, and reopens it."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def run_server(home_directory: str) -> Iterator[str]:
    """Yield the address that the command prints. `BROWSER=true` keeps it from opening a window."""
    environment = {**os.environ, "CAUSAL_WORKBENCH_HOME": home_directory, "BROWSER": "true"}
    with subprocess.Popen(
        sys.argv[1:], env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            yield next(line.split()[-1] for line in server.stdout if line.startswith("Causal Workbench is at"))
        finally:
            os.killpg(server.pid, signal.SIGKILL)


expect.set_options(timeout=420_000)
with tempfile.TemporaryDirectory() as home_directory, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which(os.environ.get("CHROMIUM", "chromium")))
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(420_000)
    with run_server(home_directory) as address:
        page.goto(address)
        page.get_by_role("button", name="Open this sample").first.click()
        page.get_by_text("Next: learn the graph").click()
        page.get_by_role("button", name="Learn the graph").click()
        page.get_by_text("Next: review the edges").click()
        page.get_by_role("listbox").get_by_role("option").first.click()
        page.keyboard.press("k")
        expect(page.locator("#saveStatus")).to_have_text("Saved")
        page.goto("about:blank")
    with run_server(home_directory) as address:
        page.goto(address)
        page.get_by_role("button", name="Open", exact=True).click()
        navigation = page.get_by_test_id("stSidebarNav")
        expect(page.get_by_text("Next: learn the graph")).to_be_visible()
        navigation.get_by_text("Review", exact=True).click()
        expect(page.locator("#count")).to_contain_text("1 of")
        navigation.get_by_text("What if", exact=True).click()
        expect(page.get_by_text("As things are, ")).to_be_visible()
    print(f"{' '.join(sys.argv[1:])}: a project was created, changed and reopened.")

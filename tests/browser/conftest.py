"""Fixtures for a real server on the loopback interface, and for Chromium."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.public_data import skip_outside_ci
from workbench.locations import APP_DIRECTORY


class ServerProcess:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = tempfile.TemporaryFile()  # noqa: SIM115

    def start(self, *flags, program=("-m", "workbench")):
        command = [sys.executable, *program, "serve", "--port", str(self.port), "--no-browser", *flags]
        environment = {**os.environ, "PYTHONWARNINGS": "default::DeprecationWarning"}
        self.process = subprocess.Popen(
            command, cwd=APP_DIRECTORY, env=environment, stdout=subprocess.DEVNULL, stderr=self.log
        )
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.1)
        pytest.fail("The server did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        """Stop the server, and fail if a page raised or the product used something deprecated."""
        self.kill()
        with self.log:
            self.log.seek(0)
            text = self.log.read().decode()
        failure_pattern = r"Uncaught app e|A job failed|(workbench|pages)/\S+: \w+Warning|Please replace"
        assert not re.search(failure_pattern, text), text


@pytest.fixture
def server(isolated_projects_directory):
    server_process = ServerProcess()
    server_process.start()
    yield server_process
    server_process.close()


@pytest.fixture(scope="module")
def chromium():
    executable = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        skip_outside_ci("Chromium is not on PATH, nor named by CHROMIUM")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])


@pytest.fixture
def page(chromium, server):
    """Yield a page. Fail the test if it requests another host, or if a script throws."""
    context = chromium.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(120_000)
    errors = []
    context.route(
        lambda url: urlsplit(url).hostname != "127.0.0.1",
        lambda route: (errors.append(route.request.url), route.abort()),
    )
    browser_page = context.new_page()
    browser_page.on("pageerror", lambda error: errors.append(error))
    browser_page.on("websocket", lambda ws: urlsplit(ws.url).hostname == "127.0.0.1" or errors.append(ws.url))
    yield browser_page
    # Streamlit catches a component's exceptions and shows them on the page.
    errors += browser_page.get_by_text("BidiComponent Error").all_inner_texts()
    errors += browser_page.get_by_test_id("stAlertContentError").all_inner_texts()
    context.close()
    assert errors == []

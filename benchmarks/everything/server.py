"""A real server and real Chromium: the first page, five reviewers beside a job, and a thousand verdicts."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.everything.measuring import read_memory_megabytes
from benchmarks.learning import cases
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement
from workbench.project import catalog, jobs
from workbench.project.state import LearningRequest
from workbench.project.storage import records

# A verdict is complete when the review editor shows that the server has saved it.
_TIME_VERDICT_SCRIPT = """async (root, button) => {
    const status = root.querySelector("#saveStatus"), start = performance.now();
    root.querySelector(button).click();
    do await new Promise((resolve) => setTimeout(resolve, 3)); while (status.textContent !== "Saved");
    return performance.now() - start;
}"""
_BUTTONS = ["#keep", "#unsure", "#reject", "#linked"]


def _create_project(case: cases.LearningCase) -> Path:
    return catalog.create_project_from_bytes(case.name, "data.csv", case.frame.to_csv(index=False).encode())


def _open_review_editor(browser: Any, url: str, reviewer: str) -> Any:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    page.goto(url)
    page.locator("#reviewer").fill(reviewer)
    page.get_by_role("option", name="weight").first.click()
    return page


def _time_verdict(page: Any, verdict_index: int) -> float:
    return page.locator(".review-editor").evaluate(_TIME_VERDICT_SCRIPT, _BUTTONS[verdict_index % len(_BUTTONS)])


def benchmark_server(seed: int) -> Iterator[str | BenchmarkTarget]:
    """One server, in a browser"""
    from playwright.sync_api import sync_playwright

    from tests.browser.conftest import ServerProcess

    if not (executable := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        raise cases.MissingDependencyError("Chromium is not on PATH")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["CAUSAL_WORKBENCH_HOME"] = home
        reviewed_project = _create_project(cases.simulate_categorical(40, 3, 5_000, seed))
        large_project = _create_project(cases.simulate_mixed(100, 3, 20_000, seed))
        jobs.start_learning(records.load_project(reviewed_project), LearningRequest(bootstrap=0)).finished.wait()
        browser, server_process = playwright.chromium.launch(executable_path=executable), ServerProcess()
        owner, start = browser.new_page(), time.perf_counter()
        server_process.start()
        try:
            owner.goto(server_process.url)
            owner.get_by_role("button", name="Open this sample").first.wait_for()
            yield f"From the command to the first page: {time.perf_counter() - start:.1f} s."
            url = f"{server_process.url}/review?project={reviewed_project.stem}"
            editors = [_open_review_editor(browser, url, f"Simulated {index}") for index in range(5)]

            def time_verdict_round() -> list[str]:
                """Time 50 verdicts by five reviewers in rotation. Each also reruns the other four's pages."""
                times = [_time_verdict(editors[verdict_index % 5], verdict_index // 5) for verdict_index in range(50)]
                return [format_measurement(median(times)), format_measurement(np.percentile(times, 90))]

            time_verdict_round()
            table_rows = [["Five reviewers", *time_verdict_round()]]
            owner.goto(f"{server_process.url}/learn?project={large_project.stem}")
            owner.get_by_role("button", name="Learn the graph").click()
            owner.get_by_role("progressbar").wait_for()
            table_rows.append(["Five reviewers while a job runs", *time_verdict_round()])
            owner.get_by_role("button", name="Cancel").or_(owner.get_by_role("button", name="Stop resampling")).click()
            for page in (owner, *editors[1:]):
                page.close()
            yield format_markdown_table(
                ["Milliseconds until a verdict is saved", "median", "90th percentile"], table_rows
            )
            yield from _measure_memory_growth(editors[0], server_process.process.pid, reviewed_project)
        finally:
            server_process.kill()


def _measure_memory_growth(page: Any, process_id: int, path: Path) -> Iterator[str | BenchmarkTarget]:
    table_rows, memory, initial_count = [], [], len(records.load_project(path).log)
    while (verdict_count := len(records.load_project(path).log) - initial_count) < 1_000:
        times = [_time_verdict(page, verdict_index) for verdict_index in range(verdict_count, verdict_count + 250)]
        memory.append(read_memory_megabytes("VmRSS", process_id))
        verdict_count = len(records.load_project(path).log) - initial_count
        table_rows.append([f"{verdict_count:,}", f"{memory[-1]:,.0f}", format_measurement(median(times))])
    yield format_markdown_table(["Verdicts", "Server's MB", "Median ms"], table_rows)
    yield BenchmarkTarget(
        "Memory after a thousand verdicts, over that after the first 250", memory[-1] / memory[0], 1.1
    )

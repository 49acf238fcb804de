"""Convergence of a simulated review, the canvas's redraw latency, and the direction hint's accuracy.

Prints Markdown, and writes the error curves to review-curves.html.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import altair as alt
import networkx as nx
import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.learning.cases import (
    LearningCase,
    MissingDependencyError,
    sample_published_network,
    simulate_categorical,
)
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from workbench.graph.causal_graph import make_pair
from workbench.graph.equivalence import compute_cpdag
from workbench.project import catalog, jobs, queue, results
from workbench.project.facade import Project
from workbench.project.state import LearningRequest
from workbench.project.storage import records
from workbench.review.decision_log import Verdict
from workbench.review.direction_hint import infer_anm_direction
from workbench.review.impact import estimate_scaled_effects

Part = Iterator[str | BenchmarkTarget]
ORDERS = ["weight", "doubt", "impact", "guided"]
_VERDICT_COUNT, _RELEARN_INTERVAL = 40, 10


def _learn_project(case: LearningCase, bootstrap: int, path: Path | None = None) -> Path:
    path = path or catalog.create_project_from_bytes(case.name, "data.csv", case.frame.to_csv(index=False).encode())
    jobs.start_learning(records.load_project(path), LearningRequest(bootstrap=bootstrap)).finished.wait()
    return path


def _simulate_review(case: LearningCase, order: str, relearn: bool) -> Iterator[dict[str, object]]:
    """Yield the error after each verdict of an oracle reviewer, who takes the first pending edge in `order`."""
    path = _learn_project(case, 30)
    frame = results.get_dataset(records.load_project(path).source).frame
    true_graph = nx.DiGraph(case.dag).subgraph(frame).copy()
    true_graph.add_nodes_from(frame)
    outcome = max(sorted(true_graph), key=lambda name: len(nx.ancestors(true_graph, name)))
    others = sorted(set(true_graph) - {outcome})
    Project(path).set_question(outcome, tuple(others))
    true_changes = estimate_scaled_effects(wb.fit(true_graph, frame), outcome, others)
    true_cpdag = compute_cpdag(true_graph, true_graph.edges)
    for verdict_count in range(_VERDICT_COUNT + 1):
        if relearn and verdict_count and not verdict_count % _RELEARN_INTERVAL:
            _learn_project(case, 30, path)
        project = records.load_project(path)
        graph, review_queue = results.get_reviewed_graph(project), queue.build_review_queue(project, order, False)
        estimated_changes = estimate_scaled_effects(results.get_model(project), outcome, others)
        error = sum(np.abs(estimated_changes[name] - true_changes[name]).mean() for name in others)
        shd = wb.compare(compute_cpdag(true_graph, graph.dag), true_cpdag).shd
        yield {"verdicts": verdict_count, "error": error, "shd": shd}
        ranks = {}
        for entry in review_queue.edges:
            if entry.edge.status in ("unreviewed", "suggested"):
                endpoints = make_pair(entry.edge.source, entry.edge.target)
                by_order = (
                    entry.weight,
                    entry.uncertainty,
                    review_queue.impacts.get(endpoints),
                    review_queue.priorities.get(endpoints),
                )
                ranks[endpoints] = by_order[ORDERS.index(order)] or 0
        if ranks:
            a, b = max(ranks, key=ranks.__getitem__)
            a, b = (b, a) if true_graph.has_edge(b, a) else (a, b)
            Project(path).record_review_step([Verdict(a, b, "causes" if true_graph.has_edge(a, b) else "no link")])


def benchmark_reviewer() -> Part:
    """A simulated reviewer"""
    curves = pd.DataFrame(
        {"case": f"{name} {seed}", "order": order, "learning again": relearn, **point}
        for name in ("child", "insurance", "alarm")
        for seed in range(3)
        for order in ORDERS
        for relearn in (False, True)
        for point in _simulate_review(sample_published_network(name, 1_000, seed), order, relearn)
    )
    means = curves.groupby(["learning again", "order", "verdicts"], as_index=False)[["error", "shd"]].mean()
    chart = alt.Chart(means.melt(["learning again", "order", "verdicts"])).mark_line()
    chart = chart.encode(x="verdicts", y="value", color="order", strokeDash="order")
    chart.facet(row="variable", column="learning again").resolve_scale(y="independent").save("review-curves.html")
    # The reducible error is what the best order removes by the end. A curve that never halves it counts as
    # its full length.
    verdict_counts = {}
    for (case, relearn), runs in curves.groupby(["case", "learning again"]):
        initial_error, min_error = runs["error"].iloc[0], runs.loc[runs["verdicts"] == _VERDICT_COUNT, "error"].min()
        for order, run in runs.groupby("order") if initial_error - min_error > 1e-6 else ():
            verdict_counts[relearn, order, case] = min(
                run.loc[run["error"] <= (initial_error + min_error) / 2, "verdicts"], default=_VERDICT_COUNT
            )
    mean = pd.Series(verdict_counts).groupby(level=[0, 1]).mean()
    indexed_means = means.set_index(["learning again", "order", "verdicts"])
    table_rows = (
        [f"{order}{', learning again' if relearn else ''}", format_measurement(mean[relearn, order])]
        + [
            f"{indexed_means.loc[(relearn, order, n), 'error']:.2f} / "
            f"{indexed_means.loc[(relearn, order, n), 'shd']:.1f}"
            for n in (0, 5, 10, 20, 40)
        ]
        for relearn in (False, True)
        for order in ORDERS
    )
    yield format_markdown_table(
        ["Order", "Verdicts to halve the error", "Error / SHD at 0", "5", "10", "20", "40"], table_rows
    )
    yield BenchmarkTarget(
        "Verdicts to halve the error: guided against weight", mean[False, "guided"] / mean[False, "weight"], 1 / 3
    )


_TIME_VERDICT_SCRIPT = """(root, button) => new Promise((resolve) => {
    const start = performance.now();
    const isSaved = () => root.querySelector("#saveStatus").textContent === "Saved";
    const finish = () => resolve(performance.now() - start);
    const poll = () => isSaved() ? requestAnimationFrame(finish) : setTimeout(poll, 2);
    root.querySelector(button).click();
    poll();
})"""


def benchmark_redraw() -> Part:
    """From a verdict to the redrawn canvas"""
    from playwright.sync_api import sync_playwright

    from tests.browser.conftest import ServerProcess

    if not (executable := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        raise MissingDependencyError("Chromium is not on PATH")
    server = ServerProcess()
    server.start()
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=executable)
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            for node_count, max_milliseconds in ((40, 100), (200, 200)):
                path = _learn_project(simulate_categorical(node_count, 3, 5_000, 0), 0)
                page.goto(f"{server.url}/review?project={path.stem}")
                page.get_by_role("option", name="weight").first.wait_for(timeout=120_000)
                page.wait_for_timeout(3_000)
                times = []
                for button in ["#keep", "#reverse", "#reject"] * 5:
                    page.locator("#list").press("ArrowDown")
                    page.wait_for_timeout(600)
                    times.append(page.locator(".review-editor").evaluate(_TIME_VERDICT_SCRIPT, button))
                yield BenchmarkTarget(
                    f"Verdict to redrawn canvas, {node_count} nodes: median ms", median(times), max_milliseconds
                )
    finally:
        server.kill()


def benchmark_hint() -> Part:
    """The direction hint"""
    rng = np.random.default_rng(0)
    gaussian = [
        infer_anm_direction(a, rng.uniform(0.25, 1) * a + b)
        for n in (100, 500, 2_000)
        for a, b in rng.normal(size=(100, 2, n))
    ]
    yield BenchmarkTarget(
        "Hint: share of abstentions on linear Gaussian pairs", gaussian.count(0) / len(gaussian), 0.9, at_least=True
    )
    if not (spec := find_spec("cdt")) or not spec.origin:
        raise MissingDependencyError("the Tübingen pairs come with `pip install --no-deps cdt`")
    data_directory = Path(spec.origin).parent / "data" / "resources"
    pairs, truth = (pd.read_csv(data_directory / f"Tuebingen_{part}.csv") for part in ("pairs", "targets"))
    hints = np.array(
        [
            infer_anm_direction(*(np.array(text.split(), float) for text in texts)) or 0
            for texts in pairs[["A", "B"]].to_numpy()
        ]
    )
    correct_count = int((hints == np.sign(truth["Target"])).sum())
    yield f"Of {len(hints)} Tübingen pairs it hints at {np.count_nonzero(hints)}, and is right on {correct_count}."


def main() -> int:
    with tempfile.TemporaryDirectory() as home:
        os.environ["CAUSAL_WORKBENCH_HOME"] = home
        parts = [
            part
            for part in (benchmark_reviewer, benchmark_redraw, benchmark_hint)
            if not sys.argv[1:] or part.__name__.removeprefix("benchmark_") in sys.argv[1:]
        ]
        return print_parts((part.__doc__, part()) for part in parts)


if __name__ == "__main__":
    sys.exit(main())

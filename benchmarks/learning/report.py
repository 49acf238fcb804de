"""Timing, ratios and Markdown tables."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.learning.cases import LearningCase, MissingDependencyError
from benchmarks.learning.peers import LearnerRun
from workbench.data.sampling_design import SamplingDesign
from workbench.discovery.comparison import compare
from workbench.discovery.execution import run_learner as run_discovery_task
from workbench.discovery.learning import learn
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.registry import LEARNERS, resolve_options
from workbench.discovery.task import DiscoveryTask, EdgeConstraints
from workbench.graph.causal_graph import from_networkx
from workbench.graph.knowledge import Knowledge
from workbench.stats.preparation import prepare_table


@dataclass(frozen=True)
class BenchmarkTarget:
    """A measured `value` and its upper `bound` or, with `at_least`, its lower bound."""

    description: str
    value: float
    bound: float
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        return self.value >= self.bound if self.at_least else self.value <= self.bound

    def format_cells(self) -> list[str]:
        bound = f"{'≥' if self.at_least else '≤'} {self.bound:g}"
        return [self.description, bound, format_measurement(self.value), "yes" if self.is_met else "**no**"]


Trials = list[tuple[LearningCase, dict[str, LearnerRun]]]


def run_workbench(frame: pd.DataFrame, method: str = "order", **options: Any) -> LearnerRun:
    """Run `learn` with `method`, timed from the DataFrame to the weighted edges."""
    start = time.perf_counter()
    result = learn(frame, method, **options)
    seconds = time.perf_counter() - start
    cpdag, dag = from_networkx(result.graph)
    return LearnerRun(cpdag, seconds, dag)


def run_search_only(frame: pd.DataFrame, method: str) -> LearnerRun:
    """Run `method`, timed like the peers: from the encoded table to the graph, without screening or weights."""
    prepared, knowledge = prepare_table(frame), Knowledge()
    constraints = EdgeConstraints.from_knowledge(knowledge, prepared.names)
    task = DiscoveryTask(
        prepared.names,
        prepared.cells,
        knowledge,
        constraints,
        SamplingDesign(len(frame)),
        LEARNERS[method],
        resolve_options(method, {}),
    )
    start = time.perf_counter()
    result = run_discovery_task(task, np.random.default_rng([0, 0]), ProgressMonitor())
    return LearnerRun(result.pdag, time.perf_counter() - start, result.dag)


def compute_shd(case: LearningCase, run: LearnerRun) -> int:
    return compare(run.cpdag, case.truth).shd


def compute_shd_ratio(trials: Trials, learner: str, peer: str) -> float:
    return geometric_mean(
        (compute_shd(case, runs[learner]) + 1) / (compute_shd(case, runs[peer]) + 1)
        for case, runs in trials
        if peer in runs
    )


def compute_speedup(trials: Trials, learner: str, peer: str) -> float:
    return geometric_mean(runs[peer].seconds / runs[learner].seconds for _, runs in trials if peer in runs)


def has_peer_runs(trials: Trials, peer: str) -> bool:
    return any(peer in runs for _, runs in trials)


def format_trial_table(trials: Trials, columns: Sequence[str]) -> str:
    """Return a Markdown table of the mean SHD and seconds over the seeds of each case in `trials`."""
    table_rows = []
    for name in dict.fromkeys(case.name for case, _ in trials):
        cells = [name]
        for learner in columns:
            case_runs = [(case, runs[learner]) for case, runs in trials if case.name == name and learner in runs]
            if case_runs:
                mean_shd = fmean(compute_shd(*case_run) for case_run in case_runs)
                seconds = fmean(run.seconds for _, run in case_runs)
            cells.append(f"{mean_shd:.1f} / {format_measurement(seconds)}" if case_runs else "–")
        table_rows.append(cells)
    return format_markdown_table(["SHD / seconds", *columns], table_rows)


def format_markdown_table(header: Sequence[str], table_rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *table_rows])


def format_measurement(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"


def print_parts(parts: Iterable[tuple[str | None, Iterable[str | BenchmarkTarget]]]) -> int:
    """Print each titled part, then the targets. Return the exit status: 1 if a target is missed."""
    targets = []
    for title, results in parts:
        print(f"### {title}\n", flush=True)
        try:
            for result in results:
                if isinstance(result, BenchmarkTarget):
                    targets.append(result)
                else:
                    print(f"{result}\n", flush=True)
        except MissingDependencyError as reason:
            print(f"Skipped: {reason}.\n", flush=True)
    print(
        "### "
        "Targets\n\n"
        + format_markdown_table(["Measure", "Target", "Measured", "Met"], map(BenchmarkTarget.format_cells, targets))
    )
    return 0 if all(target.is_met for target in targets) else 1

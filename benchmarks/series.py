"""Time series: accuracy, speed against CausalNex, and false edges. Prints Markdown; exits with 1 on a miss."""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean, geometric_mean, median

import numpy as np
import pandas as pd

from benchmarks.learning.peers import run_causalnex_dynotears
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from tests.series.simulation import TREND_SCENARIOS, simulate_svar, simulate_trending_series
from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name
from workbench.discovery.learner import Capability
from workbench.discovery.learning import learn, warm_up_learners
from workbench.discovery.registry import LEARNERS
from workbench.graph.equivalence import compute_cpdag
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.graph.shifts import build_present_knowledge

CASES = list(product((5, 10, 20, 50), (1, 2)))  # variables and lags
_PEER_PENALTY = 0.05
_PEER_THRESHOLDS = (0.01, 0.05, 0.1, 0.15, 0.2, 0.3)
_SERIES_COUNT = 6
_CROSS_PAIR_COUNT = 3 * _SERIES_COUNT * (_SERIES_COUNT - 1) // 2  # same time, and one lag either way
METHODS = [name for name, learner in LEARNERS.items() if Capability.LATENT_CONFOUNDERS not in learner.capabilities]


def compute_f1(directed_edges: set[DirectedEdge], edge_count: int, truth: set[DirectedEdge]) -> float:
    """Return the F1 score of `directed_edges` against `truth`.

    A match needs the true endpoints, lag and direction. An undirected edge counts in `edge_count` only.
    """
    return 2 * len(directed_edges & truth) / (edge_count + len(truth))


def _score_workbench(frame: pd.DataFrame, lags: int, truth: set[DirectedEdge], method: str) -> tuple[float, float]:
    """Return the F1 score of `method`, and the seconds from the DataFrame to the weighted edges."""
    start = time.perf_counter()
    edges = learn(frame, method, time="time", lags=lags).edges
    seconds = time.perf_counter() - start
    oriented = edges[edges["direction_known"]]
    return compute_f1(set(zip(oriented["source"], oriented["target"], strict=True)), len(edges), truth), seconds


def _compute_max_f1(truth: set[DirectedEdge]) -> float:
    """Return the F1 score of the CPDAG of `truth`, the best that independence tests can reach."""
    names = {name for edge in truth for name in edge}
    cpdag = compute_cpdag(names, truth, build_present_knowledge(Knowledge(), names, TimeAxis(1)))
    return compute_f1(set(cpdag.directed_edges), len(truth), truth)


def _score_causalnex(frame: pd.DataFrame, lags: int, truth: set[DirectedEdge]) -> tuple[list[float], float]:
    """Return CausalNex's F1 score at each threshold, and its seconds. Columns are centered but not scaled."""
    frame = frame.drop(columns="time")
    values = (frame - frame.mean()).to_numpy()
    past = np.hstack([values[lags - lag : -lag] for lag in range(1, lags + 1)])
    weights, seconds = run_causalnex_dynotears(values[lags:], past, _PEER_PENALTY)
    names = [format_lagged_name(name, lag) for lag in range(lags + 1) for name in frame]
    edges_by_threshold = [
        {(names[a], names[b]) for a, b in np.argwhere(np.abs(weights) >= threshold)} for threshold in _PEER_THRESHOLDS
    ]
    return [compute_f1(directed_edges, len(directed_edges), truth) for directed_edges in edges_by_threshold], seconds


def benchmark_accuracy(seeds: Sequence[int]) -> Iterator[str | BenchmarkTarget]:
    """F1 on structural autoregressions of 500 steps"""
    scores = {}
    for variable_count, lags in CASES:
        cases = [simulate_svar(variable_count, lags, seed) for seed in seeds]
        scores[variable_count, lags] = [
            *(fmean(_score_workbench(frame, lags, truth, method)[0] for frame, truth in cases) for method in METHODS),
            fmean(_compute_max_f1(truth) for _, truth in cases),
        ]
    table_rows = ([*map(str, case), *(f"{score:.3f}" for score in row)] for case, row in scores.items())
    yield format_markdown_table(["Variables", "Lags", *METHODS, "Ceiling"], table_rows)
    yield BenchmarkTarget("Default F1, mean", fmean(row[0] for row in scores.values()), 0.9, at_least=True)
    yield BenchmarkTarget("Default F1, worst size", min(row[0] for row in scores.values()), 0.9, at_least=True)
    notears_index = METHODS.index("notears")
    min_difference = min(row[0] - row[notears_index] for row in scores.values())
    yield BenchmarkTarget("Default F1 less our DYNOTEARS's, worst size", min_difference, 0, at_least=True)


def benchmark_causalnex(seeds: Sequence[int]) -> Iterator[str | BenchmarkTarget]:
    """Against CausalNex's DYNOTEARS, at the threshold that is best for it at each size"""
    table_rows, f1_differences, speedups = [], [], {"order": [], "notears": []}
    for variable_count, lags in CASES:
        cases = [simulate_svar(variable_count, lags, seed) for seed in seeds[: 50 // variable_count]]
        peer_runs = [_score_causalnex(frame, lags, truth) for frame, truth in cases]
        peer_summary = (np.mean([scores for scores, _ in peer_runs], axis=0).max(), median(run[1] for run in peer_runs))
        row = [
            str(variable_count),
            str(lags),
            str(len(cases)),
            f"{peer_summary[0]:.3f} / {format_measurement(peer_summary[1])}",
        ]
        for method, method_speedups in speedups.items():
            runs = [_score_workbench(frame, lags, truth, method) for frame, truth in cases]
            score, seconds = fmean(run[0] for run in runs), median(run[1] for run in runs)
            row.append(f"{score:.3f} / {format_measurement(seconds)}")
            method_speedups.append(peer_summary[1] / seconds)
            f1_differences += [score - peer_summary[0]] if method == "order" else []
        table_rows.append(row)
    yield format_markdown_table(["Variables", "Lags", "Seeds", "CausalNex: F1 / seconds", *speedups], table_rows)
    yield BenchmarkTarget("Default F1 less CausalNex's, mean", fmean(f1_differences), 0, at_least=True)
    yield BenchmarkTarget("Default F1 less CausalNex's, worst size", min(f1_differences), 0, at_least=True)
    for method, method_speedups in speedups.items():
        yield BenchmarkTarget(
            f"Speed of {method} over CausalNex, geometric mean", geometric_mean(method_speedups), 5, at_least=True
        )
        yield BenchmarkTarget(f"Speed of {method} over CausalNex, worst size", min(method_speedups), 5, at_least=True)


def _learn_cross_edges(frame: pd.DataFrame, **options: bool) -> set[DirectedEdge]:
    edges = learn(frame, time="time", unit="unit", **options).edges
    return {(a, b) for a, b in zip(edges["source"], edges["target"], strict=True) if TimeAxis(1).get_variable(a) != b}


def benchmark_trends(seeds: Sequence[int]) -> Iterator[str | BenchmarkTarget]:
    """False edges among six unrelated series, and how often one true edge on top of them is found"""
    table_rows, rates = [], []
    for kind in TREND_SCENARIOS:
        frames = [simulate_trending_series(kind, seed, _SERIES_COUNT) for seed in seeds]
        rate, undetrended_rate = (
            fmean(len(_learn_cross_edges(frame, detrend=detrend)) for frame in frames) / _CROSS_PAIR_COUNT
            for detrend in (True, False)
        )
        true_positive_rate = fmean(
            ("s0 (t-1)", "s1") in _learn_cross_edges(simulate_trending_series(kind, seed, _SERIES_COUNT, 0.5))
            for seed in seeds
        )
        table_rows.append([kind, f"{rate:.2%}", f"{undetrended_rate:.2%}", f"{true_positive_rate:.0%}"])
        rates.append(rate)
    yield format_markdown_table(
        ["Series", "Pairs falsely joined", "With `detrend=False`", "True edge found"], table_rows
    )
    yield BenchmarkTarget("Share of pairs falsely joined, worst kind", max(rates), 0.01)


def main() -> int:
    parts = {
        part.__name__.removeprefix("benchmark_"): part
        for part in (benchmark_accuracy, benchmark_causalnex, benchmark_trends)
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.series", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(100, 130)))
    arguments = parser.parse_args()
    warm_up_learners()
    return print_parts((parts[name].__doc__, parts[name](arguments.seeds)) for name in arguments.only)


if __name__ == "__main__":
    sys.exit(main())

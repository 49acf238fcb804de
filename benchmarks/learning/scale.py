"""Time and memory as the rows grow, and the cost of the first call."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.learning import cases
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, run_workbench
from benchmarks.learning.simulated import Part

_FROM_CSV_SCRIPT = """
import sys, time
from workbench.data.readers.table import read_table
from workbench.discovery.learning import learn, warm_up_learners
warm_up_learners()
start = time.perf_counter()
learn(read_table(sys.argv[1]).frame).edges.to_csv(sys.argv[2])
print(time.perf_counter() - start)
# Linux's own count of this process's peak memory; getrusage would include the parent's.
print(next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 2**20)
"""
_FIRST_CALL_SCRIPT = """
import time
from benchmarks.learning import cases
from workbench.discovery.learning import learn, warm_up_learners
frame = cases.simulate_mixed(5, 2, 100, 0).frame
start = time.perf_counter()
learn(frame)
print(time.perf_counter() - start)
warm_up_learners()
print(time.perf_counter() - start)
"""


def benchmark_rows(seeds: Sequence[int]) -> Part:
    """Ten times the rows"""
    seconds = {}
    with tempfile.TemporaryDirectory() as directory:
        data, edges = Path(directory) / "table.csv", Path(directory) / "edges.csv"
        measurements, long_frame = [], cases.simulate_categorical(50, 3, 1_000_000, seeds[0]).frame
        for row_count in (100_000, 1_000_000):
            long_frame.head(row_count).to_csv(data, index=False)
            measurements.append(_run_measurement_script(_FROM_CSV_SCRIPT, data, edges))
    seconds["50 categories from CSV, 100,000 rows"] = [elapsed for elapsed, _ in measurements]
    for name, simulate, column_count, row_count in [
        ("numbers", cases.simulate_gaussian, 50, 100_000),
        ("mixed", cases.simulate_mixed, 20, 5_000),
    ]:
        long_frame = simulate(column_count, 3, 10 * row_count, seeds[0]).frame
        frames = long_frame.head(row_count).copy(), long_frame
        seconds[f"{column_count} {name}, {row_count:,} rows"] = [run_workbench(frame).seconds for frame in frames]
    yield format_markdown_table(
        ["Seconds", "these rows", "ten times as many"],
        [[name, *map(format_measurement, timings)] for name, timings in seconds.items()],
    )
    for name, (small, large) in seconds.items():
        yield BenchmarkTarget(f"Time at ten times the rows: {name}", large / small, 12)
    yield BenchmarkTarget("1 million × 50 from CSV to edges: peak GiB", measurements[1][1], 3)


def benchmark_first_call(seeds: Sequence[int]) -> Part:
    """First call"""
    with tempfile.TemporaryDirectory() as cache_directory:
        table_rows = [
            [
                state,
                *map(format_measurement, _run_measurement_script(_FIRST_CALL_SCRIPT, NUMBA_CACHE_DIR=cache_directory)),
            ]
            for state in ("After installing", "In any later process")
        ]
    yield format_markdown_table(["Seconds", "default learner", "all learners"], table_rows)


def _run_measurement_script(script: str, *arguments: Path, **environment: str) -> list[float]:
    command = [sys.executable, "-c", script, *arguments]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=os.environ | environment)
    return [float(token) for token in output.split()]

"""The simulated inputs, and the measurement of time and memory."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.learning import cases

Size = tuple[int, int]
SIZES = [(5_000, 20), (50_000, 20), (5_000, 200)]


class Measurement(NamedTuple):
    seconds: float
    megabytes: float


@dataclass(frozen=True, eq=False)
class BenchmarkInputs:
    """Mixed columns with a cluster column. `outcome` has the most ancestors, and `treatment` is its parent."""

    seed: int
    directory: Path
    frame: pd.DataFrame
    outcome: str
    treatment: str

    @property
    def csv_path(self) -> Path:
        return self.directory / "table.csv"


def create_inputs(size: Size, seed: int, directory: Path) -> BenchmarkInputs:
    # The graph depends on the row count, so a shorter table is a prefix of a long one.
    case = cases.simulate_mixed(size[1] - 1, 3, max(size[0], SIZES[1][0]), seed)
    graph = nx.DiGraph(sorted(case.dag))
    outcome = max(sorted(graph), key=lambda name: len(nx.ancestors(graph, name)))
    clusters = np.random.default_rng(seed).integers(40, size=size[0])
    frame = case.frame.head(size[0]).assign(site=pd.Categorical([f"site {cluster}" for cluster in clusters])).round(4)
    inputs = BenchmarkInputs(seed, directory, frame, outcome, min(graph.predecessors(outcome)))
    frame.to_csv(inputs.csv_path, index=False)
    return inputs


Part = Callable[[BenchmarkInputs], Iterator[tuple[str, Measurement]]]


def measure_at_size(part: Part, size: Size, seed: int) -> dict[str, Measurement]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["CAUSAL_WORKBENCH_HOME"] = home
        return dict(part(create_inputs(size, seed, Path(home))))


def read_memory_megabytes(field: str, process_id: int | str = "self") -> float:
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure_call(action: Callable[[], object]) -> Measurement:
    """Return the duration of `action`, and the peak memory of the whole process while it runs."""
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    action()
    return Measurement(time.perf_counter() - start, read_memory_megabytes("VmHWM"))


def simulate_probe_network(node_count: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a Watts-Strogatz edge list, and a probe for every ten nodes. Near pairs link more often."""
    graph, generator = nx.watts_strogatz_graph(node_count, 4, 0.3, seed=seed), np.random.default_rng(seed)
    sources = generator.integers(node_count, size=node_count // 10)
    steps = generator.choice([3, 4, 50], node_count // 10)
    outcomes = (generator.random(len(steps)) < 2 / steps).astype(int)
    probes = pd.DataFrame({"source": sources, "target": (sources + steps) % node_count, "outcome": outcomes})
    return nx.to_pandas_edgelist(graph), probes

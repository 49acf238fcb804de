"""Inference against pyAgrum, the smooth prior against BDeu, and the Sensitivity page. Prints Markdown."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter
from statistics import geometric_mean
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.learning.cases import MissingDependencyError, get_public_data_path, sample_published_network
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from workbench.model.inference import engine
from workbench.model.inference.posterior import compute_posterior

NETWORKS = ["asia", "sachs", "child", "insurance", "alarm", "hepar2", "andes", "munin1"]
Part = Iterator[str | BenchmarkTarget]


def _read_model(name: str) -> wb.Model:
    from pgmpy.readwrite import BIFReader

    return wb.Model.from_pgmpy(BIFReader(get_public_data_path(f"networks/{name}.bif")).get_model())


def _convert_to_pyagrum(model: wb.Model) -> Any:
    try:
        import pyagrum
    except ImportError as error:
        raise MissingDependencyError("pyAgrum is not installed") from error
    network = pyagrum.BayesNet()
    for name, variable in model.variables.items():
        network.add(name, len(variable.states))
    for name, cpt in model.tables.items():
        for parent in reversed(cpt.parents):
            network.addArc(parent, name)
        network.cpt(name).fillWith(cpt.values.ravel().tolist())
    return network, pyagrum.LazyPropagation(network)


def _sample_evidence(model: wb.Model, rng: np.random.Generator) -> dict[str, int]:
    """Return a tenth of the variables of one forward sample, so that the evidence is possible."""
    row: dict[str, int] = {}
    for name in TopologicalSorter({name: cpt.parents for name, cpt in model.tables.items()}).static_order():
        probabilities = model.tables[name].values[tuple(row[parent] for parent in model.tables[name].parents)]
        row[name] = int(rng.choice(len(probabilities), p=probabilities))
    return {str(name): row[name] for name in rng.choice(sorted(row), max(1, len(row) // 10), replace=False)}


def _time_call(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def _compare_with_pyagrum(name: str) -> tuple[list[float], float]:
    """Return the timings on the network `name`, and the largest difference between the marginals.

    The timings are the seconds of our first call, then the mean seconds of our Series, pyAgrum, `derivatives` and
    our arrays. Every marginal is read.
    """
    model, rng = _read_model(name), np.random.default_rng(0)
    _network, peer = _convert_to_pyagrum(model)  # pyAgrum crashes if its network is collected
    outcome = max(model.variables, key=lambda node: len(model.network.get_ancestral_parents([node])))

    def run_pyagrum(state_indices: dict[str, int]) -> dict[str, Any]:
        peer.setEvidence(state_indices)
        peer.makeInference()
        return {node: peer.posterior(node) for node in model.variables}

    def read_series(evidence: dict[str, str]) -> dict[str, pd.Series]:
        return dict(model.marginals(evidence))

    def read_arrays(evidence: dict[str, str]) -> list[np.ndarray]:
        posterior = compute_posterior(model.network, model.parse_scenario(evidence, None), model.variables)
        return list(map(posterior.get_marginal, model.variables))

    times, max_difference = [], 0.0
    wb.derivatives(model, outcome, model.variables[outcome].states[0])  # plans the outcome's ancestral subnetwork
    for _ in range(4 if name == "munin1" else 31):
        state_indices = _sample_evidence(model, rng)
        evidence = {node: model.variables[node].states[state] for node, state in state_indices.items()}
        our_seconds, our_marginals = _time_call(read_series, evidence)
        peer_seconds, peer_marginals = _time_call(run_pyagrum, state_indices)
        state = model.variables[outcome].states[0]
        derivative_seconds = _time_call(wb.derivatives, model, outcome, state, evidence)[0]
        times.append([our_seconds, peer_seconds, derivative_seconds, _time_call(read_arrays, evidence)[0]])
        max_difference = max(
            max_difference,
            *(np.abs(our_marginals[node].to_numpy() - peer_marginals[node].toarray()).max() for node in our_marginals),
        )
    return [times[0][0], *np.mean(times[1:], axis=0)], max_difference


def benchmark_marginals() -> Part:
    """All marginals under new evidence"""
    engine.compile_inference_kernels()
    results = {name: _compare_with_pyagrum(name) for name in NETWORKS}
    table_rows = [
        [name, *(format_measurement(1000 * seconds) for seconds in times)] for name, (times, _) in results.items()
    ]
    yield format_markdown_table(
        ["Milliseconds", "ours, first call", "ours", "pyAgrum", "our derivatives", "our arrays"], table_rows
    )
    speedups = [times[2] / times[1] for times, _ in results.values()]
    yield BenchmarkTarget("All marginals: speed against pyAgrum", geometric_mean(speedups), 4, at_least=True)
    array_speedup = geometric_mean(times[2] / times[4] for times, _ in results.values())
    yield BenchmarkTarget("All marginals as arrays: speed against pyAgrum", array_speedup, 10, at_least=True)
    yield BenchmarkTarget("All marginals: lowest speed against pyAgrum", min(speedups), 1, at_least=True)
    yield BenchmarkTarget(
        "All marginals: largest difference", max(difference for _, difference in results.values()), 1e-9
    )
    yield BenchmarkTarget(
        "Derivatives: highest cost in all marginals", max(t[3] / t[1] for t, _ in results.values()), 3
    )


def _compute_log_loss(model: wb.Model, frame: pd.DataFrame) -> float:
    codes = {name: variable.encode_column(frame[name]) for name, variable in model.variables.items()}
    cells = (cpt.values[tuple(codes[node] for node in (*cpt.parents, name))] for name, cpt in model.tables.items())
    return -sum(float(np.log(probabilities).mean()) for probabilities in cells)


def benchmark_priors() -> Part:
    """Held-out log loss: smooth less BDeu"""
    sizes, gains = [100, 500, 50_000], {}
    for name in ["child", "insurance", "alarm", "hepar2", "andes"]:
        runs = []
        for case in (sample_published_network(name, 60_000, seed) for seed in range(3)):
            frame, graph = case.frame, nx.DiGraph(case.dag)
            losses = [
                [_compute_log_loss(wb.fit(graph, frame[:n], p), frame[-10_000:]) for p in ("smooth", "bdeu")]
                for n in sizes
            ]
            runs.append(np.subtract(*np.transpose(losses)))
        gains[name] = np.mean(runs, axis=0)
    yield format_markdown_table(
        ["Nats a row", *(f"{n:,} rows" for n in sizes)],
        ([name, *map(format_measurement, row)] for name, row in gains.items()),
    )
    for n, gain in zip(sizes, np.mean(list(gains.values()), axis=0), strict=True):
        yield BenchmarkTarget(f"Smooth less BDeu, {n:,} rows: mean", gain, 0 if n < 1_000 else 0.005)


def benchmark_sensitivity_page() -> Part:
    """The Sensitivity page"""
    from streamlit.testing.v1 import AppTest

    from workbench.locations import APP_DIRECTORY
    from workbench.project import catalog, jobs, results
    from workbench.project.state import LearningRequest
    from workbench.project.storage import records
    from workbench.ui.server import SHELL_SCRIPT

    tabs = ["Where to act", "What to look at", "Which probabilities matter", "Which assumptions matter"]
    seconds = {}
    for name in ["child", "alarm", "hepar2"]:  # the first only pays for the imports
        path = catalog.create_project_from_bytes(
            name, "data.csv", sample_published_network(name, 5_000, 0).frame.to_csv(index=False).encode()
        )
        jobs.start_learning(records.load_project(path), LearningRequest(bootstrap=0)).finished.wait()
        model = results.get_model(records.load_project(path))
        app = AppTest.from_file(str(SHELL_SCRIPT), default_timeout=120)
        app.query_params["project"] = path.stem
        app.run().switch_page(str(APP_DIRECTORY / "pages" / "sensitivity.py"))
        by_ancestor_count = sorted(model.variables, key=lambda node: len(model.network.get_ancestral_parents([node])))
        times = []
        for outcome in by_ancestor_count[-3:]:
            for tab in tabs:
                app.session_state[f"asked:None:{path.stem}"], app.session_state["sensitivity_tab"] = outcome, tab
                times.append(_time_call(app.run)[0])
                assert not app.exception and not app.error
        seconds[name] = np.reshape(times, (3, -1)).max(axis=0)
    del seconds["child"]
    yield format_markdown_table(
        ["Seconds", *tabs], ([name, *map(format_measurement, row)] for name, row in seconds.items())
    )
    yield BenchmarkTarget("Sensitivity page: slowest tab, seconds", max(map(max, seconds.values())), 1)


def main() -> int:
    with tempfile.TemporaryDirectory() as home:
        os.environ["CAUSAL_WORKBENCH_HOME"] = home
        parts = (benchmark_marginals, benchmark_priors, benchmark_sensitivity_page)
        return print_parts(
            (part.__doc__, part())
            for part in parts
            if not sys.argv[1:] or part.__name__.removeprefix("benchmark_") in sys.argv[1:]
        )


if __name__ == "__main__":
    sys.exit(main())

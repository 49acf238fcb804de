"""False-positive rates by grouping method, learning within clusters, and the blocked test's speed.

Prints Markdown.
"""

import re
import sys
import time
from collections.abc import Iterator

import networkx as nx
import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.learning.cases import MissingDependencyError, get_public_data_path
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from workbench.graph.causal_graph import make_pair
from workbench.relational.grouped.simulation import SPURIOUS_ASSOCIATION_MODELS, simulate_false_positive_rates

Part = Iterator[str | BenchmarkTarget]
_RUN_COUNT, _REFERENCE_RUN_COUNT = 500, 2_000
_COLUMNS = ["naive", "conditioned", "split", "conditioned 100", "split 100", "partial", "blocked"]


def _read_reference_rates() -> Iterator[tuple[str, float, dict[str, float]]]:
    text = get_public_data_path("../specs/blocking.md").read_text(encoding="utf-8")
    for model, strength, rates in re.findall(
        r"^\| (?:([ab]) \| )?([01][.\d]*) \|((?: [01]?\.\d{3} \|){5,7})$", text, re.MULTILINE
    ):
        names = [name for name in _COLUMNS if not (model and name.startswith("split"))]
        values = map(float, rates.strip("| ").split("|"))
        yield (
            SPURIOUS_ASSOCIATION_MODELS["abc".index(model or "c")],
            float(strength),
            dict(zip(names, values, strict=True)),
        )


def benchmark_false_links() -> Part:
    """False links"""
    table_rows, out_of_range_count = [], 0
    for model, strength, expected in _read_reference_rates():
        rates = simulate_false_positive_rates(model, strength, _RUN_COUNT)
        rates |= {
            f"{name} 100": rate
            for name, rate in simulate_false_positive_rates(model, strength, _RUN_COUNT, level_count=100).items()
        }
        for name, rate in expected.items():
            rate = 0.05 if name == "blocked" else rate
            tolerance = max(
                3.3 * np.sqrt(rate * (1 - rate) * (1 / _RUN_COUNT + (name != "blocked") / _REFERENCE_RUN_COUNT)), 0.02
            )
            out_of_range_count += abs(rates[name] - rate) > tolerance
        table_rows.append([f"{model}, {strength:g}", *(f"{rates[name]:.3f}" for name in _COLUMNS)])
    if not table_rows:
        raise MissingDependencyError("no reference rates were found")
    yield format_markdown_table(["Model, strength", *_COLUMNS], table_rows)
    yield BenchmarkTarget("False-link rates outside their accepted range", out_of_range_count, 0)


def _simulate_clustered(seed: int, cluster_count: int, cluster_size: int) -> tuple[pd.DataFrame, set[tuple[str, str]]]:
    """Simulate ten numeric and four binary columns, and return them with the true skeleton.

    Each cluster has two latent confounders and its own noise scale.
    """
    rng, cluster = np.random.default_rng(seed), np.repeat(np.arange(cluster_count), cluster_size)
    graph = nx.DiGraph((a, b) for a, b in nx.gnm_random_graph(14, 14, seed=seed).edges)
    graph.add_nodes_from(range(14))
    latent_confounders = rng.normal(size=(cluster_count, 2))[cluster]
    noise_scale = np.exp(0.5 * rng.normal(size=cluster_count))[cluster]
    is_category, values = rng.permutation(14) < 4, {}
    for node in range(14):
        total = latent_confounders @ rng.normal(0, 0.7, 2) + rng.normal(size=len(cluster)) * (
            1 if is_category[node] else noise_scale
        )
        for parent in graph.predecessors(node):
            total += (
                rng.choice([-1, 1])
                * rng.uniform(0.4, 1)
                * (values[parent] - values[parent].mean())
                / values[parent].std()
            )
        values[node] = total > 0 if is_category[node] else total
    frame = pd.DataFrame({f"v{node}": values[node] for node in rng.permutation(14)})
    return frame.assign(group=cluster), {make_pair(f"v{a}", f"v{b}") for a, b in graph.edges}


def benchmark_learning() -> Part:
    """Learning within groups"""
    counts = {}
    for method in ("order", "pc"):
        for block in (None, "group"):
            edge_counts = []
            for frame, true_pairs in (
                _simulate_clustered(seed, *shape) for seed in range(5) for shape in ((1_000, 3), (100, 30))
            ):
                graph = wb.learn(frame if block else frame.drop(columns="group"), method, block=block).graph
                pairs = {make_pair(*edge) for edge in graph.edges}
                edge_counts.append((len(pairs - true_pairs), len(pairs & true_pairs)))
            counts[method, block] = np.mean(edge_counts, axis=0)
    table_rows = (
        [f"{method}, {'blocked' if block else 'pooled'}", *map(format_measurement, row)]
        for (method, block), row in counts.items()
    )
    yield format_markdown_table(["Mean edges", "false", "true, of 14"], table_rows)
    for method in ("order", "pc"):
        yield BenchmarkTarget(
            f"False edges, blocked against pooled: {method}", counts[method, "group"][0] / counts[method, None][0], 0.2
        )


def benchmark_speed() -> Part:
    """One test on a million rows"""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=10**6), "y": rng.normal(size=10**6), "group": rng.permutation(10**6) // 10}
    )
    test = wb.independence_test
    start = time.perf_counter()
    statistic = test(frame, "x", "y", block="group", robust=False).statistic
    loop_start, total, variance = time.perf_counter(), 0.0, 0.0
    for _, rows in frame.groupby("group"):
        x, y = (values - values.mean() for values in (rows["x"].to_numpy(), rows["y"].to_numpy()))
        total, variance = total + x @ y, variance + (x @ x) * (y @ y) / (len(x) - 1)
    our_seconds, loop_seconds = loop_start - start, time.perf_counter() - loop_start
    yield f"In 100,000 groups it takes {our_seconds:.2f} s, and a pandas group-by loop {loop_seconds:.1f} s."
    yield BenchmarkTarget("Blocked test: speed against the loop", loop_seconds / our_seconds, 10, at_least=True)
    yield BenchmarkTarget("Blocked test: difference from the loop", abs(statistic - total**2 / variance), 1e-9)


if __name__ == "__main__":
    parts = [
        part
        for part in (benchmark_false_links, benchmark_learning, benchmark_speed)
        if not sys.argv[1:] or part.__name__.removeprefix("benchmark_") in sys.argv[1:]
    ]
    sys.exit(print_parts((part.__doc__, part()) for part in parts))

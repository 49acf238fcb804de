"""Relational discovery: accuracy, scaling with the link count, and completing a large model's pattern.

Prints Markdown.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from benchmarks.random_relational import sample_relational_model, sample_skeleton
from workbench.relational.discovery import LinkedDiscoveryResult, discover_linked
from workbench.relational.examples import COMPANY, company_tables, generate_company_skeleton, simulate_linked_tables
from workbench.relational.model import RelationalModel

Part = Iterator[str | BenchmarkTarget]
_RUN_COUNT = 200
_FIRST_SEED = 1_000  # disjoint from the seeds of the tests


def _count_matches(result: LinkedDiscoveryResult, truth: RelationalModel) -> Counter[str]:
    true_dependencies, learned_dependencies = (
        {dependency.undirected for dependency in model.dependencies} for model in (truth, result.model)
    )
    oriented = [
        dependency
        for dependency in result.model.dependencies
        if dependency.directed_edge in result.pattern.arrows and dependency.undirected in true_dependencies
    ]
    completed = truth.completed_pattern()
    return Counter(
        {
            "true": len(true_dependencies),
            "found": len(learned_dependencies),
            "both": len(true_dependencies & learned_dependencies),
            "can be settled": len(completed.oriented),
            "settled": len(oriented),
            "right": sum(dependency.directed_edge in truth.directed_edges for dependency in oriented),
            "same dependencies": true_dependencies == learned_dependencies,
            "exact": true_dependencies == learned_dependencies and result.pattern.arrows == completed.arrows,
            "conflict": bool(result.conflicts),
        }
    )


def benchmark_company() -> Part:
    """The company, with a new skeleton and new values in each run"""
    table_rows, exact = [], {}
    for employee_count in (200, 1_000, 4_000):
        total: Counter[str] = Counter()
        for seed in range(_FIRST_SEED, _FIRST_SEED + _RUN_COUNT):
            rng = np.random.default_rng([employee_count, seed])
            total += _count_matches(
                discover_linked(simulate_linked_tables(COMPANY, generate_company_skeleton(employee_count, rng), rng)),
                COMPANY,
            )
        percentages = (f"{total[name] / _RUN_COUNT:.1%}" for name in ("same dependencies", "exact", "conflict"))
        table_rows.append([f"{employee_count:,}", *percentages, f"{total['right'] / total['settled']:.1%}"])
        exact[employee_count] = total["exact"] / _RUN_COUNT
    yield format_markdown_table(
        ["Employees", "Dependencies exact", "Completed pattern exact", "Conflict reported", "Directions right"],
        table_rows,
    )
    yield BenchmarkTarget("Exact at 1,000 employees", exact[1_000], 0.8, at_least=True)
    yield BenchmarkTarget("Exact at 4,000 employees", exact[4_000], 0.95, at_least=True)


def benchmark_random_models() -> Part:
    """50 random models: 3 entities, 3 relationships, 7 attributes, 7 dependencies of up to 2 hops"""
    table_rows = []
    for row_count in (300, 3_000):
        total: Counter[str] = Counter()
        for seed in range(_FIRST_SEED, _FIRST_SEED + 50):
            model = sample_relational_model(rng := np.random.default_rng(seed), 3, 3, 7, 7, 2)
            linked = simulate_linked_tables(model, sample_skeleton(model.schema, rng, row_count, 2 * row_count), rng)
            total += _count_matches(discover_linked(linked, hops=2), model)
        ratios = (("both", "found"), ("both", "true"), ("right", "settled"), ("right", "can be settled"))
        table_rows.append(
            [f"{row_count:,}", *(f"{total[a] / total[b]:.2f}" for a, b in ratios), f"{total['conflict']} of 50"]
        )
    yield format_markdown_table(
        ["Rows an entity", "Precision", "Recall", "Direction precision", "Direction recall", "Conflict reported"],
        table_rows,
    )


def _time_call(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _reduce_business_units(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return `tables` with 50 business units, so that pairs with a common funder grow quadratically."""
    units = tables["Business unit"].head(50)
    funds = tables["Funds"].assign(**{"Funder ID": np.resize(units["ID"], len(tables["Funds"]))})
    return tables | {"Business unit": units, "Funds": funds}


def benchmark_growth() -> Part:
    """From DataFrames to the ranked dependencies, best of three"""
    link_counts, seconds = [], []
    for employee_count in (3_000, 10_000, 30_000, 100_000):
        tables = company_tables(employee_count)
        link_counts.append(len(tables["Develops"]) + len(tables["Funds"]))
        seconds.append(
            [
                min(_time_call(discover_linked, variant) for _ in range(3))
                for variant in (tables, _reduce_business_units(tables))
            ]
        )
    table_rows = (
        [f"{count:,}", *map(format_measurement, times)] for count, times in zip(link_counts, seconds, strict=True)
    )
    yield format_markdown_table(["Links", "Seconds", "Seconds with only 50 units"], table_rows)
    for name, exponent in zip(("", ", 50 units"), np.polyfit(np.log(link_counts), np.log(seconds), 1)[0], strict=True):
        yield BenchmarkTarget(f"Power of the links in the time{name}", exponent, 1.2)


def benchmark_completion() -> Part:
    """Triples and the completed pattern of 20 models with 50 attributes and 150 dependencies of up to 6 hops"""
    models = (sample_relational_model(np.random.default_rng(_FIRST_SEED + n), 8, 9, 50, 150, 6) for n in range(20))
    seconds = [_time_call(model.completed_pattern) for model in models]
    yield f"The median takes {np.median(seconds):.3f} s and the slowest {max(seconds):.3f} s."
    yield BenchmarkTarget("Seconds to complete the slowest model", max(seconds), 0.5)


if __name__ == "__main__":
    parts = [
        part
        for part in (benchmark_company, benchmark_random_models, benchmark_growth, benchmark_completion)
        if not sys.argv[1:] or part.__name__.removeprefix("benchmark_") in sys.argv[1:]
    ]
    sys.exit(print_parts((part.__doc__, part()) for part in parts))

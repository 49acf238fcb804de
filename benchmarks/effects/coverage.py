"""Empirical coverage of the confidence intervals over repeated studies."""

from collections.abc import Callable, Iterator
from statistics import NormalDist

import numpy as np
from joblib import Parallel, delayed

import workbench as wb
from benchmarks.effects.cases import SimulatedStudy
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table

type Part = Iterator[str | BenchmarkTarget]


def measure_case(
    simulate: Callable[[int], SimulatedStudy], seeds: range, is_learned: bool
) -> tuple[float, float, float, int]:
    """Run `simulate` for each of `seeds`, and summarize the intervals.

    Return the coverage, the median width as a multiple of the efficient width, the bias over the mean
    half-width, and the number of intervals of zero width. A WorkbenchError counts as not covering.
    """
    rows = []
    for seed in seeds:
        study, graph = simulate(seed), None
        try:
            if is_learned:
                graph = wb.learn(study.frame, block=study.fit_options.get("group"), workers=1).graph
            change = study.estimate_effect(graph).change
        except wb.WorkbenchError:
            rows.append([0, np.nan, np.nan])
            continue
        low, high = change.interval
        rows.append([low <= study.truth <= high, high - low, (change.low + change.high) / 2 - study.truth])
    covers, widths, errors = np.array(rows).T
    efficient_width = 2 * NormalDist().inv_cdf(0.95) * (study.efficient_error or np.nan)
    return (
        covers.mean(),
        np.nanmedian(widths) / efficient_width,
        2 * np.nanmean(errors) / np.nanmean(widths),
        (widths == 0).sum(),
    )


def report_coverage(
    cases: dict[str, Callable[[int], SimulatedStudy]], seeds: range, title: str, is_learned: bool = False
) -> Part:
    results = Parallel(2)(delayed(measure_case)(simulate, seeds, is_learned) for simulate in cases.values())
    table_rows = (
        [name, f"{row[0]:.0%}", "" if np.isnan(row[1]) else f"{row[1]:.2f}", f"{row[2]:+.2f}"]
        for name, row in zip(cases, results, strict=True)
    )
    yield format_markdown_table(["Case", "Coverage", "Width / efficient", "Bias / margin"], table_rows)
    coverages, widths, _, zero_widths = np.array(results).T
    yield BenchmarkTarget(f"{title}: mean coverage", coverages.mean(), 0.85, at_least=True)
    yield BenchmarkTarget(f"{title}: lowest coverage", coverages.min(), 0.75 if is_learned else 0.8, at_least=True)
    if is_learned:
        yield BenchmarkTarget(f"{title}: intervals of zero width", zero_widths.sum(), 0)
    else:
        yield BenchmarkTarget(f"{title}: mean coverage", coverages.mean(), 0.95)
        yield BenchmarkTarget(f"{title}: largest width / efficient", np.nanmax(widths), 1.3)

"""NOTEARS against CausalNex, and every learner on the Sachs tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.learning import cases, peers
from benchmarks.learning.cases import LearningCase, get_public_data_path
from benchmarks.learning.report import (
    BenchmarkTarget,
    compute_shd,
    format_markdown_table,
    format_measurement,
    run_workbench,
)
from benchmarks.learning.simulated import Part, add_peer_runs
from workbench.discovery.algorithms.group_lasso import GroupLassoProblem
from workbench.discovery.algorithms.notears import solve_notears
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.registry import LEARNERS, resolve_options
from workbench.discovery.task import EdgeConstraints
from workbench.graph.causal_graph import make_pair
from workbench.graph.knowledge import Knowledge


def benchmark_notears(seeds: Sequence[int]) -> Part:
    """NOTEARS"""
    student = pd.read_csv(get_public_data_path("tables/student-por.csv"), sep=";")
    # CausalNex takes only numbers, and its tutorial label-encodes the categories.
    coded = student.apply(lambda column: column if column.dtype.kind == "i" else pd.factorize(column, sort=True)[0])
    tables = [("student", student, coded)]
    for seed in seeds:
        frame = cases.simulate_gaussian(50, 4, 1000, seed).frame
        tables.append((f"50 columns, seed {seed}", frame, frame))
    settings, table_rows, speedups, excesses = resolve_options("notears", {}), [], [], []
    for name, frame, numeric_frame in tables:
        matrix = ((numeric_frame - numeric_frame.mean()) / numeric_frame.std(ddof=0)).to_numpy()
        (row_count, column_count), penalty = matrix.shape, settings["penalty"]
        regression = GroupLassoProblem(
            matrix.T @ matrix / row_count, np.arange(column_count + 1), np.full((column_count, column_count), penalty)
        )
        our_weights = solve_notears(
            regression, EdgeConstraints.from_knowledge(Knowledge(), list(frame)), settings["rounds"], ProgressMonitor()
        )[0]
        seconds = run_workbench(frame, "notears").seconds
        peer_weights, peer_seconds = peers.run_causalnex_notears(matrix, penalty)
        objectives = [
            ((matrix - matrix @ w) ** 2).sum() / (2 * row_count) + penalty * np.abs(w).sum()
            for w in (our_weights, peer_weights)
        ]
        table_rows.append(
            [
                name,
                f"{objectives[0]:.3f} / {format_measurement(seconds)}",
                f"{objectives[1]:.3f} / {format_measurement(peer_seconds)}",
            ]
        )
        speedups.append(peer_seconds / seconds)
        excesses.append(objectives[0] - objectives[1])
    yield format_markdown_table(["Objective / seconds", "notears", "CausalNex"], table_rows)
    yield BenchmarkTarget("NOTEARS: lowest speed against CausalNex", min(speedups), 20, at_least=True)
    yield BenchmarkTarget("NOTEARS: highest objective less CausalNex's", max(excesses), 0)


def benchmark_sachs(seeds: Sequence[int]) -> Part:
    """Sachs protein signalling"""
    files = {"853 rows": "sachs_observational.csv", "7,466 rows": "sachs_full_with_condition.csv"}
    frames = {
        name: pd.read_csv(get_public_data_path(f"tables/{file}")).select_dtypes("number")
        for name, file in files.items()
    }
    trials = [
        (
            LearningCase(name, frame, frozenset()),
            {method: run_workbench(frame, method, seed=seeds[0]) for method in LEARNERS},
        )
        for name, frame in frames.items()
    ]
    for label, scale in [("raw", lambda frame: frame), ("logs", np.log)]:

        def run_scaled_bnlearn(case: LearningCase, label: str = label, scale=scale) -> dict[str, peers.LearnerRun]:
            runs = peers.run_bnlearn(scale(case.frame), "tabu", "mmhc", "pc.stable")
            return {f"{name}, {label}": run for name, run in runs.items()}

        yield from add_peer_runs(trials, run_scaled_bnlearn)
    yield from add_peer_runs(trials, lambda case: {"FLOP, raw": peers.run_flop(case.frame)})
    yield from add_peer_runs(trials, lambda case: {"FLOP, logs": peers.run_flop(np.log(case.frame))})
    columns = {}
    for case, runs in trials:
        for size in (17, 20):
            edges = pd.read_csv(get_public_data_path(f"tables/sachs_consensus_{size}_edges.csv"))
            consensus = LearningCase(case.name, case.frame, frozenset(edges.itertuples(index=False, name=None)))
            columns[f"{case.name}, {size} edges"] = [_format_agreement(consensus, run) for run in runs.values()]
    yield format_markdown_table(
        ["SHD (pairs right / found)", *columns], list(zip(runs, *columns.values(), strict=True))
    )


def _format_agreement(consensus: LearningCase, run: peers.LearnerRun) -> str:
    learned_pairs = {make_pair(*endpoints) for endpoints in run.cpdag.directed_edges | run.cpdag.undirected_edges}
    return (
        f"{compute_shd(consensus, run)} "
        f"({len(learned_pairs & {make_pair(*endpoints) for endpoints in consensus.dag})} / {len(learned_pairs)})"
    )

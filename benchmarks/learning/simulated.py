"""Accuracy and speed on tables whose true graph is known. Each part yields tables, notes and targets."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import product, starmap
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd

from benchmarks.learning import cases, peers
from benchmarks.learning.cases import LearningCase
from benchmarks.learning.peers import LearnerRun, MissingDependencyError
from benchmarks.learning.report import (
    BenchmarkTarget,
    Trials,
    compute_shd,
    compute_shd_ratio,
    compute_speedup,
    format_markdown_table,
    format_measurement,
    format_trial_table,
    has_peer_runs,
    run_search_only,
    run_workbench,
)
from workbench.discovery.learning import learn
from workbench.graph.causal_graph import build_parent_map, make_pair
from workbench.graph.equivalence import compute_cpdag

Part = Iterator[str | BenchmarkTarget]
NETWORKS = ("child", "insurance", "alarm", "hepar2", "andes")


def list_discrete_cases(seeds: Sequence[int]) -> list[LearningCase]:
    return [
        cases.sample_published_network(name, row_count, seed)
        for name in NETWORKS
        for row_count in (2000, 5000)
        for seed in seeds
    ]


def add_peer_runs(trials: Trials, run_peer: Callable[[LearningCase], dict[str, LearnerRun]]) -> Part:
    try:
        for case, runs in trials:
            runs.update(run_peer(case))
    except MissingDependencyError as reason:
        yield f"A peer was skipped: {reason}."


def benchmark_discrete(seeds: Sequence[int]) -> Part:
    """Default learner, discrete"""
    trials = [(case, {"order": run_workbench(case.frame)}) for case in list_discrete_cases(seeds)]
    yield from add_peer_runs(trials, lambda case: peers.run_bnlearn(case.frame, "tabu", "tabu-bdeu", "mmhc"))
    yield from add_peer_runs(trials, lambda case: {"MIIC": peers.run_pyagrum(case.frame, "miic")})
    available_peers = [peer for peer in ("tabu", "tabu-bdeu", "mmhc", "MIIC") if has_peer_runs(trials, peer)]
    yield format_trial_table(trials, ["order", *available_peers])
    for peer in available_peers:
        yield BenchmarkTarget(f"Discrete: SHD against {peer}", compute_shd_ratio(trials, "order", peer), 0.4)
    right_counts = [
        [len(case.dag & graph.directed_edges) for graph in (run.cpdag, compute_cpdag(case.frame, run.dag))]
        for case, runs in trials
        for run in [runs["order"]]
    ]
    kept_count, cpdag_count = map(sum, zip(*right_counts, strict=True))
    yield BenchmarkTarget("Discrete: right directions that stay settled", kept_count / cpdag_count, 0.9, at_least=True)
    if "MIIC" in available_peers:
        yield BenchmarkTarget(
            "Discrete: speed against MIIC", compute_speedup(trials, "order", "MIIC"), 4, at_least=True
        )


def benchmark_gaussian(seeds: Sequence[int]) -> Part:
    """Default learner, Gaussian"""
    tables = [
        cases.simulate_gaussian(node_count, degree, 1000, seed)
        for node_count in (20, 50, 100)
        for degree in (4, 8)
        for seed in seeds
    ]
    trials = [(case, {"order": run_workbench(case.frame)}) for case in tables]
    yield from add_peer_runs(trials, lambda case: {"FLOP": peers.run_flop(case.frame)})
    yield format_trial_table(trials, ["order", "FLOP"])
    if has_peer_runs(trials, "FLOP"):
        excess = fmean(compute_shd(case, runs["order"]) - compute_shd(case, runs["FLOP"]) for case, runs in trials)
        yield BenchmarkTarget("Gaussian: mean SHD less FLOP's", excess, 1)
        yield BenchmarkTarget(
            "Gaussian: speed against FLOP", compute_speedup(trials, "order", "FLOP"), 3, at_least=True
        )


def benchmark_mixed(seeds: Sequence[int]) -> Part:
    """Default learner, mixed columns"""
    tables = [
        cases.simulate_mixed(node_count, 3, row_count, seed)
        for node_count in (20, 40)
        for row_count in (1000, 5000)
        for seed in seeds
    ]
    trials = [(case, {"order": run_workbench(case.frame)}) for case in tables]
    yield from add_peer_runs(trials, lambda case: peers.run_bnlearn(case.frame, "tabu"))
    yield format_trial_table(trials, ["order", "tabu"])
    if has_peer_runs(trials, "tabu"):
        yield BenchmarkTarget("Mixed: SHD against tabu (bic-cg)", compute_shd_ratio(trials, "order", "tabu"), 0.5)


def benchmark_mixed_speed(seeds: Sequence[int]) -> Part:
    """Default learner, time on mixed columns"""
    table_rows = []
    for node_count, degree in [(500, 3), (30, 12)]:
        case = cases.simulate_mixed(node_count, degree, 2000, seeds[0])
        categorical = case.frame.apply(
            lambda column: column if column.dtype == "category" else pd.qcut(column, 3).astype(str)
        )
        frames = case.frame, cases.simulate_gaussian(node_count, degree, 2000, seeds[0]).frame, categorical
        mixed, *others = (run_workbench(frame).seconds for frame in frames)
        table_rows.append([f"{node_count} columns, degree {degree}", *map(format_measurement, [mixed, *others])])
        yield BenchmarkTarget(
            f"Mixed: time against the slower pure table, {node_count} columns", mixed / max(others), 10
        )
    yield format_markdown_table(["Seconds", "mixed", "numeric", "categorical"], table_rows)


def compare_with_numeric_peers(tables: Sequence[LearningCase]) -> Generator[str | BenchmarkTarget, None, Trials]:
    """Yield a table of the default learner, FLOP, bnlearn's tabu search and the empty graph. Return the trials."""
    trials = [
        (case, {"order": run_workbench(case.frame), "empty": LearnerRun(compute_cpdag(case.frame.columns, ()), 0)})
        for case in tables
    ]
    yield from add_peer_runs(trials, lambda case: {"FLOP": peers.run_flop(case.frame.astype(float))})
    yield from add_peer_runs(trials, lambda case: peers.run_bnlearn(case.frame.astype(float), "tabu"))
    yield format_trial_table(trials, list(trials[0][1]))
    return trials


def _compute_worst_mean_error(trials: Trials) -> float:
    """Return the highest mean number of wrong adjacencies of the default learner, over the cases of `trials`."""
    errors_by_case = defaultdict(list)
    for case, runs in trials:
        errors_by_case[case.name].append(
            len({*starmap(make_pair, case.dag)} ^ {*starmap(make_pair, runs["order"].dag)})
        )
    return max(map(fmean, errors_by_case.values()))


def benchmark_nonlinear(seeds: Sequence[int]) -> Part:
    """Default learner, nonlinear"""
    models = [("saturating", "Gaussian"), ("non-monotone", "Gaussian"), ("non-monotone", "exponential")]
    trials = yield from compare_with_numeric_peers(
        [cases.simulate_additive(*model, count, seed) for model in models for count in (2000, 50_000) for seed in seeds]
        + [cases.simulate_interactions(2000, seed) for seed in seeds]
    )
    yield BenchmarkTarget("Nonlinear: mean wrong pairs, worst case", _compute_worst_mean_error(trials), 2)


def benchmark_scales(seeds: Sequence[int]) -> Part:
    """Default learner, five-point scales"""
    trials = yield from compare_with_numeric_peers(
        [
            cases.discretize_to_scales(cases.simulate_additive("linear", "Gaussian", row_count, seed), seed)
            for row_count in (2000, 50_000)
            for seed in seeds
        ]
    )
    yield BenchmarkTarget("Five-point scales: mean wrong pairs, worst case", _compute_worst_mean_error(trials), 5)


def benchmark_blanks(seeds: Sequence[int]) -> Part:
    """Default learner, blank cells and categories coded as numbers"""
    trials = []
    for seed in seeds:
        case = cases.sample_published_network("alarm", 5000, seed)
        frames = {
            "full table": case.frame,
            "10% blank": cases.add_missing_values(case, 0.1, seed).frame,
            "coded as numbers": case.frame.apply(lambda column: column.cat.codes),
        }
        trials.append((case, {name: run_workbench(frame) for name, frame in frames.items()}))
    yield format_trial_table(trials, list(frames))
    excess = fmean(
        compute_shd(case, runs["10% blank"]) - compute_shd(case, runs["full table"]) for case, runs in trials
    )
    yield BenchmarkTarget("10% blank: mean SHD less the full table's", excess, 10)


def benchmark_hill_climbing(seeds: Sequence[int]) -> Part:
    """Hill climbing"""
    # Columns that copy others are kept, so that every tool's score covers the same columns.
    trials = [
        (case, {"hill-climb": run_workbench(case.frame, "hill-climb", keep=case.frame.columns)})
        for case in list_discrete_cases(seeds)
    ]
    for case, runs in trials:
        runs["search alone"] = run_search_only(case.frame, "hill-climb")
    yield from add_peer_runs(trials, lambda case: {"bnlearn": peers.run_bnlearn(case.frame, "hc")["hc"]})
    yield from add_peer_runs(trials, lambda case: {"pyAgrum": peers.run_pyagrum(case.frame, "hc")})
    yield format_trial_table(trials, ["hill-climb", "search alone", "bnlearn", "pyAgrum"])
    for peer, factor in [("bnlearn", 10), ("pyAgrum", 5)]:
        if has_peer_runs(trials, peer):
            bic_differences = [
                _compute_bic(case.frame, runs["hill-climb"]) - _compute_bic(case.frame, runs[peer])
                for case, runs in trials
            ]
            worse_count = sum(difference < -1e-6 for difference in bic_differences)
            yield (
                f"BIC is below {peer}'s on {worse_count} of {len(bic_differences)} tables (least lead "
                f"{min(bic_differences):.1f})."
            )
            for learner, label in [("hill-climb", "whole call"), ("search alone", "search alone")]:
                ratio = compute_speedup(trials, learner, peer)
                yield BenchmarkTarget(f"Hill climbing, {label}: speed against {peer}", ratio, factor, at_least=True)
            yield BenchmarkTarget(f"Hill climbing: mean BIC less {peer}'s", fmean(bic_differences), 0, at_least=True)


def _compute_bic(frame: pd.DataFrame, run: LearnerRun) -> float:
    total = 0.0
    for child, parents in build_parent_map(frame.columns, run.dag).items():
        cardinalities = [len(frame[name].cat.categories) for name in (*parents, child)]
        cells = np.ravel_multi_index([frame[name].cat.codes for name in (*parents, child)], cardinalities)
        counts = np.bincount(cells, minlength=np.prod(cardinalities)).reshape(-1, cardinalities[-1])
        probabilities = np.maximum(counts, 1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        total += (counts * np.log(probabilities)).sum() - np.log(len(frame)) / 2 * len(counts) * (cardinalities[-1] - 1)
    return total


def benchmark_pc(seeds: Sequence[int]) -> Part:
    """PC"""
    trials = [(case, {"pc": run_workbench(case.frame, "pc")}) for case in list_discrete_cases(seeds)]
    timed_out: list[str] = []

    def run_with_timeout(case: LearningCase) -> dict[str, LearnerRun]:
        network = case.name.split()[0]
        try:
            return {} if network in timed_out else peers.run_bnlearn(case.frame, "pc.stable", timeout=60)
        except peers.PeerTimeoutError:
            timed_out.append(network)
            return {}

    yield from add_peer_runs(trials, run_with_timeout)
    yield format_trial_table(trials, ["pc", "pc.stable"])
    for network in timed_out:
        yield f"pc.stable took over 60 s on {network}, and was stopped. Its ratios leave those tables out."
    if has_peer_runs(trials, "pc.stable"):
        yield BenchmarkTarget(
            "PC: speed against pc.stable", compute_speedup(trials, "pc", "pc.stable"), 10, at_least=True
        )
        yield BenchmarkTarget("PC: SHD against pc.stable", compute_shd_ratio(trials, "pc", "pc.stable"), 1)


def benchmark_bootstrap(seeds: Sequence[int]) -> Part:
    """100 bootstrap replicates"""
    frame = cases.sample_published_network("alarm", 5000, seeds[0]).frame
    seconds = {method: run_workbench(frame, method, bootstrap=100).seconds for method in ("order", "hill-climb")}
    seconds["boot.strength"] = peers.run_bnlearn(frame, "boot.strength")["boot.strength"].seconds
    yield format_markdown_table(["Seconds", *seconds], [["alarm 5,000", *map(format_measurement, seconds.values())]])
    yield BenchmarkTarget(
        "Bootstrap: speed against boot.strength", seconds["boot.strength"] / seconds["order"], 5, True
    )


def benchmark_doubt(seeds: Sequence[int]) -> Part:
    """Doubt on small samples"""
    ratios, tables = [], []
    for name, row_count, seed in product(NETWORKS[:4], (400, 1500), seeds):
        case = cases.sample_published_network(name, row_count, seed)
        edges = learn(case.frame, bootstrap=100).edges
        is_wrong = np.array([edge not in case.dag for edge in zip(edges.source, edges.target, strict=True)])
        tables.append(edges.assign(is_wrong=is_wrong))
        if is_wrong.any():
            by_doubt, by_weight = (
                np.searchsorted(ordered.cumsum(), 0.8 * is_wrong.sum()) + 1
                for ordered in (is_wrong[np.argsort(-edges.doubt.to_numpy(), kind="stable")], is_wrong)
            )
            ratios.append(by_doubt / by_weight)
    edges = pd.concat(tables, ignore_index=True)
    groups = edges.groupby(pd.cut(edges.doubt, [0, 0.1, 0.3, 0.5, 1], include_lowest=True), observed=True)
    means = groups[["doubt", "is_wrong"]].mean()
    table_rows = [[f"{groups.size()[key]}", *(f"{mean:.2f}" for mean in row)] for key, row in means.iterrows()]
    yield format_markdown_table(["Edges", "mean doubt", "fraction wrong"], table_rows)
    yield BenchmarkTarget("Reviews by doubt against by weight", geometric_mean(ratios), 0.5)
    yield BenchmarkTarget("Doubt: largest gap to the error rate", (means.doubt - means.is_wrong).abs().max(), 0.1)

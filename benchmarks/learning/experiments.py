"""The default learner on several experiments, against the interventional equivalence class of the true graph."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
import pandas as pd

from benchmarks.learning import cases, peers
from benchmarks.learning.cases import LearningCase
from benchmarks.learning.peers import LearnerRun
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, run_workbench
from benchmarks.learning.simulated import Part
from workbench.discovery.comparison import compare
from workbench.graph.equivalence import compute_cpdag, find_intervention_oriented_edges

_SACHS_TARGETS = {
    "cd3_cd28+aktinhib": ["akt"],
    "cd3_cd28+g0076": ["pkc"],
    "cd3_cd28+psitect": ["pip2"],
    "cd3_cd28+u0126": ["mek"],
    "cd3_cd28+ly": ["pip3"],
    "pma": ["pkc"],
    "b2camp": ["pka"],
}
_MEASURES = ("SHD", "wrong pairs", "arrows", "right arrows", "seconds")


def _score_learners(
    case: LearningCase, targets: Mapping[str, list[str]], peer_values: pd.DataFrame
) -> dict[str, list[float]]:
    """Return each learner's _MEASURES on `case`. GIES gets `peer_values`."""
    names, oriented_edges = list(peer_values), find_intervention_oriented_edges(case.dag, targets.values())
    truth = compute_cpdag(names, case.dag, known_edges=oriented_edges)
    runs = {
        "order, known targets": run_workbench(case.frame, environment="condition", targets=targets),
        "order, unknown targets": run_workbench(case.frame, environment="condition"),
        "order, pooled": run_workbench(case.frame[names]),
        "GIES, known targets": peers.run_gies(peer_values, case.frame.condition, targets),
        "empty": LearnerRun(compute_cpdag(names, ()), 0),
    }
    scores = {}
    for name, run in runs.items():
        comparison, arrows = compare(run.cpdag, truth), run.cpdag.directed_edges
        wrong_count = sum(None in (pair.in_a, pair.in_b) for pair in comparison.pairs)
        scores[name] = [comparison.shd, wrong_count, len(arrows), len(arrows & case.dag), run.seconds]
    return scores


def _format_scores(title: str, trials: Sequence[Mapping[str, list[float]]]) -> str:
    means = {name: map(fmean, zip(*(scores[name] for scores in trials), strict=True)) for name in trials[0]}
    return format_markdown_table(
        [title, *_MEASURES], ([name, *map(format_measurement, row)] for name, row in means.items())
    )


def benchmark_experiments(seeds: Sequence[int]) -> Part:
    """Experiments"""
    simulations = [cases.simulate_experiments(15, 3, 6, 500, 100 + seed) for seed in seeds]
    trials = [_score_learners(case, targets, case.frame.drop(columns="condition")) for case, targets in simulations]
    yield _format_scores(simulations[0][0].name, trials)
    frame = pd.read_csv(cases.get_public_data_path("tables/sachs_full_with_condition.csv"))
    edges = pd.read_csv(cases.get_public_data_path("tables/sachs_consensus_20_edges.csv")).to_numpy()
    case = LearningCase("Sachs", frame, frozenset(map(tuple, edges)))
    scores = _score_learners(case, _SACHS_TARGETS, np.log(frame.drop(columns="condition")))
    yield _format_scores("Sachs, 9 conditions", [scores])
    shd, _, arrow_count, right_count, _ = scores["order, known targets"]
    yield BenchmarkTarget("Sachs with targets: SHD", shd, 12)
    yield BenchmarkTarget("Sachs with targets: arrows", arrow_count, 6, at_least=True)
    yield BenchmarkTarget("Sachs with targets: fraction right", right_count / max(arrow_count, 1), 0.75, at_least=True)

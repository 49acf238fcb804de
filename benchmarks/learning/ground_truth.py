"""The default learner on public tables whose graph, or whose temporal order, is known."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import starmap
from statistics import fmean

import pandas as pd

from benchmarks.learning.cases import LearningCase, get_public_data_path
from benchmarks.learning.report import BenchmarkTarget, compute_shd, format_markdown_table, run_workbench
from benchmarks.learning.simulated import Part, compare_with_numeric_peers
from workbench import read_table
from workbench.graph.causal_graph import make_pair
from workbench.graph.equivalence import compute_cpdag

_TIERED_TABLES = ("abalone", "airfoil", "auto_mpg", "forest_fires", "pima")
# Tables of the causaldata package, earliest tier first. The first three were looked at during development.
_MODEL_LABELLED_TIERS = {
    "nhefs_complete": [
        "sex race age",
        "education",
        "smokeintensity smokeyrs exercise active wt71 ht",
        "qsmk",
        "wt82_71 death",
    ],
    "close_college": ["black nearc4", "educ", "exper married smsa south", "lwage"],
    "cps_mixtape": ["age black hisp", "educ nodegree marr", "re74", "re75", "re78"],
    "nsw_mixtape": ["age black hisp", "educ nodegree marr", "re74", "re75", "treat", "re78"],
    "thornton_hiv": ["age distvct hiv2004", "tinc any", "got"],
    "social_insure": [
        "age male",
        "literacy agpop ricearea_2010 risk_averse disaster_prob",
        "default intensive",
        "pre_takeup_rate",
        "takeup_survey",
    ],
    "credit_cards": ["AGE", "LateApril BillApril", "LateSept"],
    "black_politicians": [
        "south totalpop urbanpercent blackpercent medianhhincom",
        "leg_black leg_senator leg_democrat",
        "treat_out",
        "responded",
    ],
    "adult_services": ["age black hispanic", "schooling", "bmi married", "llength unsafe", "lnw"],
}


def _read_csv(name: str) -> pd.DataFrame:
    return pd.read_csv(get_public_data_path(f"ground_truth/{name}.csv"))


def _read_case(title: str, name: str) -> LearningCase:
    return LearningCase(title, _read_csv(name), frozenset(map(tuple, _read_csv(f"{name}_edges").to_numpy())))


def benchmark_known_graphs(seeds: Sequence[int]) -> Part:
    """Default learner, SynTReN and the light tunnel"""
    tables = [_read_case("SynTReN", f"syntren_{index}") for index in range(1, 6)]
    *syntren, (tunnel, tunnel_runs) = yield from compare_with_numeric_peers(
        [*tables, _read_case("Light tunnel", "light_tunnel")]
    )
    skeletons = [({*starmap(make_pair, case.dag)}, {*starmap(make_pair, runs["order"].dag)}) for case, runs in syntren]
    f1_score = fmean(2 * len(true & learned) / (len(true) + len(learned)) for true, learned in skeletons)
    yield BenchmarkTarget("SynTReN: SHD", fmean(compute_shd(case, runs["order"]) for case, runs in syntren), 30)
    yield BenchmarkTarget("SynTReN: skeleton F1", f1_score, 0.43, at_least=True)
    yield BenchmarkTarget("Light tunnel: SHD", compute_shd(tunnel, tunnel_runs["order"]), 20)


def _read_tiered_tables() -> Iterator[tuple[str, pd.DataFrame, dict[str, int]]]:
    for name in _TIERED_TABLES:
        frame = read_table(get_public_data_path(f"ground_truth/{name}.csv")).frame
        yield name, frame, dict(_read_csv(f"{name}_tiers").to_numpy())
    for name, groups in _MODEL_LABELLED_TIERS.items():
        tiers = {column: index for index, group in enumerate(groups) for column in group.split()}
        yield name, import_module(f"causaldata.{name}").load_pandas().data[list(tiers)], tiers


def benchmark_tiers(seeds: Sequence[int]) -> Part:
    """Directed edges between known tiers"""
    counts = {}
    for name, frame, tiers in _read_tiered_tables():
        run = run_workbench(frame, seed=seeds[0])
        counts[name] = []
        for graph in (run.cpdag, compute_cpdag(run.cpdag.nodes, run.dag)):
            steps = [tiers[b] - tiers[a] for a, b in graph.directed_edges if a in tiers and b in tiers]
            counts[name] += [sum(step > 0 for step in steps), sum(step < 0 for step in steps)]
    header = ["", "forward", "backward", "forward in the DAG's CPDAG", "backward in it"]
    yield format_markdown_table(header, ([name, *map(str, row)] for name, row in counts.items()))
    forward_count, backward_count, *_ = map(sum, zip(*counts.values(), strict=True))
    backward_fraction = backward_count / max(forward_count + backward_count, 1)
    yield BenchmarkTarget("Known tiers: fraction of directed edges that point backward", backward_fraction, 0.143)

"""Prints the tables of docs/benchmarks-effects.md."""

import argparse
import sys
import time
from pathlib import Path
from statistics import fmean

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special

import workbench as wb
from benchmarks.effects import real
from benchmarks.effects.cases import list_held_out_cases, list_specified_cases
from benchmarks.effects.coverage import Part, report_coverage
from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from workbench.caching import clear_caches
from workbench.effects.nuisance.boosting import warm_up_kernels

_DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data" / "effects"
# These need what the learner is not given: a latent confounder, or the lags of an already lagged table.
_NOT_LEARNABLE = ("Time series, two lags", "Two treatments in sequence", "Front door")


def benchmark_true_graph(seeds: range) -> Part:
    """The true graph"""
    return report_coverage(list_specified_cases(), seeds, "True graph")


def benchmark_fresh_mechanisms(seeds: range) -> Part:
    """Other mechanisms, with the true graph"""
    return report_coverage(list_held_out_cases(), seeds, "Other mechanisms")


def benchmark_learned_graph(seeds: range) -> Part:
    """A learned graph, with no knowledge and no review"""
    cases = {name: simulate for name, simulate in list_specified_cases().items() if name not in _NOT_LEARNABLE}
    return report_coverage(cases, seeds, "Learned graph", is_learned=True)


def benchmark_textbook_studies(seeds: range) -> Part:
    """Textbook studies"""
    smoking, table_rows = real.load_smoking(), []
    for title, frame, confounders, treatment, outcome, options in (
        ("Quitting smoking, kg", smoking, real.NHEFS_CONFOUNDERS, "qsmk", "wt82_71", {}),
        ("The same, women", smoking, real.NHEFS_CONFOUNDERS, "qsmk", "wt82_71", {"evidence": {"sex": 1}}),
        ("Job training trial, $", real.load_job_trial(), [], "treat", "re78", {}),
        (
            "Survey controls, on the treated",
            real.load_job_survey(),
            real.JOB_CONFOUNDERS,
            "treat",
            "re78",
            {"population": "treated"},
        ),
    ):
        graphs = (
            real.build_study_graph(confounders, treatment, outcome),
            real.learn_study_graph(frame, treatment, outcome),
        )
        changes = (
            wb.effect(wb.fit(graph, frame), outcome, {treatment: 1}, versus={treatment: 0}, **options).change
            for graph in graphs
        )
        table_rows.append(
            [
                title,
                *(
                    f"{format_measurement(change.low)} ({format_measurement(change.interval[0])} to "
                    f"{format_measurement(change.interval[1])})"
                    for change in changes
                ),
            ]
        )
    college = real.read_study("close_college").dropna()
    model = wb.fit(real.build_study_graph(["exper", "black", "south", "married", "smsa"], "educ", "lwage"), college)
    low, high = (bound / 4 for bound in wb.effect(model, "lwage", {"educ": 16}, versus={"educ": 12}).change.interval)
    table_rows.append(["A year of college, log wage", f"{(low + high) / 2:.3f} ({low:.3f} to {high:.3f})", ""])
    yield format_markdown_table(["Study", "Drawn graph", "Learned, given time order"], table_rows)
    graph, excluded_count = real.build_study_graph(real.NHEFS_CONFOUNDERS, "qsmk", "wt82_71"), 0
    for seed in seeds:
        shuffled = smoking.assign(qsmk=np.random.default_rng(seed).permutation(smoking["qsmk"].to_numpy()))
        low, high = wb.effect(wb.fit(graph, shuffled), "wt82_71", {"qsmk": 1}, versus={"qsmk": 0}).change.interval
        excluded_count += not low <= 0 <= high
    yield BenchmarkTarget("Quitting shuffled: intervals that exclude zero", excluded_count / len(seeds), 0.2)


def run_double_ml(
    covariates: pd.DataFrame, treatment: np.ndarray, outcome: np.ndarray, seed: int = 0
) -> tuple[float, float, float]:
    """Return the estimate, its standard error and the seconds taken, with scikit-learn's default boosting."""
    import doubleml
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    start = time.perf_counter()
    np.random.seed(seed)
    data = doubleml.DoubleMLData.from_arrays(pd.get_dummies(covariates).to_numpy(float), outcome, treatment)
    fitted = doubleml.DoubleMLIRM(data, HistGradientBoostingRegressor(), HistGradientBoostingClassifier()).fit()
    return fitted.coef[0], fitted.se[0], time.perf_counter() - start


def benchmark_acic(seeds: range) -> Part:
    """ACIC 2016, all 58 covariates as confounders"""
    covariates, outcomes, truths = (
        pd.read_csv(_DATA_DIRECTORY / f"acic_{name}.csv") for name in ("covariates", "outcomes", "truth")
    )
    graph, rows = real.build_study_graph(list(covariates), "t", "y"), []
    for setting, truth in truths.itertuples(index=False):
        for seed in seeds[:3]:  # the order of the rows decides the folds of both
            frame = covariates.assign(t=outcomes[f"t{setting}"], y=outcomes[f"y{setting}"]).sample(
                frac=1, random_state=seed
            )
            start = time.perf_counter()
            change = wb.effect(wb.fit(graph, frame), "y", {"t": 1}, versus={"t": 0}).change
            seconds = time.perf_counter() - start
            value, standard_error, peer_seconds = run_double_ml(
                frame[covariates.columns], frame["t"].to_numpy(), frame["y"].to_numpy(), seed
            )
            covers = (change.interval[0] <= truth <= change.interval[1], abs(value - truth) <= 1.645 * standard_error)
            rows.append([setting, abs(change.low - truth), abs(value - truth), *covers, seconds, peer_seconds])
    results = pd.DataFrame(rows, dtype=float).groupby(0).mean()
    header = ["Setting", "Error", "DoubleML", "Covers", "DoubleML", "Seconds", "DoubleML"]
    yield format_markdown_table(
        header, ([f"{setting:g}", *map(format_measurement, row)] for setting, row in results.iterrows())
    )
    yield BenchmarkTarget("ACIC: error against DoubleML", results[1].mean() / results[2].mean(), 0.7)
    yield BenchmarkTarget("ACIC: speed against DoubleML", results[6].mean() / results[5].mean(), 3, at_least=True)


def benchmark_ranking(seeds: range) -> Part:
    """Ranking treatments on 5,000 rows"""
    for treatment_count in (20, 200):
        generator = np.random.default_rng(seeds[0])
        confounders = generator.standard_normal((5000, 5))
        treatments = 1.0 * (
            generator.random((5000, treatment_count))
            < special.expit(confounders @ generator.normal(0, 0.4, (5, treatment_count)))
        )
        outcome = generator.normal(treatments @ generator.normal(0, 0.3, treatment_count) + confounders.sum(axis=1))
        frame = pd.concat([pd.DataFrame(confounders).add_prefix("z"), pd.DataFrame(treatments).add_prefix("t")], axis=1)
        names = [f"t{index}" for index in range(treatment_count)]
        graph = nx.DiGraph([*((f"z{i}", name) for i in range(5) for name in names), *((name, "y") for name in frame)])
        clear_caches()
        start = time.perf_counter()
        wb.rank_levers(wb.fit(graph, frame.assign(y=outcome)), "y", among=names, limit=12)
        seconds = time.perf_counter() - start
        peer_seconds = fmean(
            run_double_ml(frame.drop(columns=name), frame[name].to_numpy(), outcome)[2] for name in names[:3]
        )
        yield (
            f"{treatment_count} treatments: 12 leaders in {seconds:.2g} s with the fit; "
            f"one DoubleML fit in {peer_seconds:.2g} s."
        )
        yield BenchmarkTarget(
            f"Ranking {treatment_count} treatments: time against one DoubleML fit each",
            seconds / (treatment_count * peer_seconds),
            0.1,
        )


PARTS = {
    part.__name__.removeprefix("benchmark_"): part
    for part in (
        benchmark_true_graph,
        benchmark_fresh_mechanisms,
        benchmark_learned_graph,
        benchmark_textbook_studies,
        benchmark_acic,
        benchmark_ranking,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.effects", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seed-count", type=int, default=100)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seed_count)
    warm_up_kernels()
    return print_parts((PARTS[name].__doc__, PARTS[name](seeds)) for name in arguments.only)


if __name__ == "__main__":
    sys.exit(main())

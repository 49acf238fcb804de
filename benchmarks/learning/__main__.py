"""Prints the measurements as Markdown. Exits with 1 if a target is missed."""

import argparse
import sys

from benchmarks.learning.experiments import benchmark_experiments
from benchmarks.learning.ground_truth import benchmark_known_graphs, benchmark_tiers
from benchmarks.learning.hidden import benchmark_hidden
from benchmarks.learning.real import benchmark_notears, benchmark_sachs
from benchmarks.learning.report import print_parts
from benchmarks.learning.scale import benchmark_first_call, benchmark_rows
from benchmarks.learning.simulated import (
    benchmark_blanks,
    benchmark_bootstrap,
    benchmark_discrete,
    benchmark_doubt,
    benchmark_gaussian,
    benchmark_hill_climbing,
    benchmark_mixed,
    benchmark_mixed_speed,
    benchmark_nonlinear,
    benchmark_pc,
    benchmark_scales,
)
from workbench.discovery.learning import warm_up_learners

_BENCHMARKS = (
    benchmark_discrete,
    benchmark_gaussian,
    benchmark_mixed,
    benchmark_mixed_speed,
    benchmark_nonlinear,
    benchmark_scales,
    benchmark_blanks,
    benchmark_hill_climbing,
    benchmark_pc,
    benchmark_notears,
    benchmark_bootstrap,
    benchmark_doubt,
    benchmark_rows,
    benchmark_first_call,
    benchmark_sachs,
    benchmark_known_graphs,
    benchmark_tiers,
    benchmark_experiments,
    benchmark_hidden,
)
PARTS = {part.__name__.removeprefix("benchmark_"): part for part in _BENCHMARKS}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    warm_up_learners()
    return print_parts((PARTS[name].__doc__, PARTS[name](arguments.seeds)) for name in arguments.only)


if __name__ == "__main__":
    sys.exit(main())

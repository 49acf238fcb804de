"""Link probes: accuracy and coverage in simulations, and how time grows with the network.

python -m benchmarks.probes [accuracy] [fresh] [time]
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.learning.report import BenchmarkTarget, format_markdown_table, format_measurement, print_parts
from tests.lifting import experiments
from tests.lifting.experiments import ProbeExperiment, count_common_neighbours, make_graph_experiment
from workbench.lifting.backoff import estimate_link_probabilities, fit_backoff_hierarchy
from workbench.lifting.positional_baseline import compute_positional_features, predict_with_forest
from workbench.lifting.prediction import predict_pairs, predict_probes
from workbench.lifting.study import study_probes

SEEDS = range(10)


def compute_clustering_probability(graph: nx.Graph, u: int, v: int) -> float:
    degree_difference = abs(graph.degree(u) - graph.degree(v))
    return expit(
        -1
        + 2 * sum(nx.clustering(graph, (u, v)).values())
        + np.log1p(count_common_neighbours(graph, u, v))
        - 0.3 * degree_difference**0.5
    )


ACCEPTANCE_EXPERIMENTS = {
    "Islands": experiments.make_islands_experiment,
    "Family": experiments.make_family_experiment,
    "Near-symmetric": experiments.make_near_symmetric_experiment,
    "Unmatched rule": experiments.make_unmatched_rule_experiment,
    "Identity": experiments.make_identity_experiment,
}
ADDITIONAL_EXPERIMENTS = {
    "Clustering": lambda seed: make_graph_experiment(
        nx.powerlaw_cluster_graph(1000, 3, 0.4, seed), 600, seed, compute_clustering_probability
    ),
    "Noise": lambda seed: make_graph_experiment(
        nx.powerlaw_cluster_graph(300, 3, 0.4, seed), 200, seed, lambda *_: 0.3
    ),
}


def measure_experiment(case: ProbeExperiment) -> dict[str, float]:
    """Return the metrics of lifting and of the baselines on `case`.

    The only option is the node table. The baselines train on all probes, as lifting does.
    """
    study = study_probes(case.links, case.probes, nodes=case.nodes)
    predictions, network, probes = predict_pairs(study, case.pairs), study.network, study.probes
    sources, targets, _ = network.resolve_pairs(case.pairs, "pairs")
    endpoints = (np.r_[probes.sources, sources], np.r_[probes.targets, targets])
    training_features, test_features = np.split(
        compute_positional_features(network, study.selection.direction_mode, *endpoints, 0), [len(probes)]
    )
    endpoint_hierarchy = fit_backoff_hierarchy(
        study.compute_features(probes.sources, probes.targets).endpoint_keys, probes.outcomes, np.arange(len(probes))
    )
    probabilities = {
        "Lifting": predictions["probability"],
        "Nodes": estimate_link_probabilities(
            endpoint_hierarchy, study.compute_features(sources, targets).endpoint_keys
        ).probability,
        "Position": predict_with_forest(training_features, probes.outcomes, test_features, 0),
        "Oracle": predictions["truth"],
    }
    return {
        **{name: ((probability > 0.5) == predictions["outcome"]).mean() for name, probability in probabilities.items()},
        "AUC": roc_auc_score(predictions["outcome"], predictions["probability"]),
        "Oracle's AUC": roc_auc_score(predictions["outcome"], predictions["truth"]),
        "Coverage": predictions["truth"].between(predictions["low"], predictions["high"]).mean(),
        "Width": (predictions["high"] - predictions["low"]).mean(),
        "Applies": study.is_applicable,
        "warned": study.check.verdict == "position wins",
    }


def benchmark_accuracy(seeds: range = SEEDS) -> Iterator[str | BenchmarkTarget]:
    runs = {
        name: pd.DataFrame([measure_experiment(create_experiment(seed)) for seed in seeds])
        for name, create_experiment in (ACCEPTANCE_EXPERIMENTS | ADDITIONAL_EXPERIMENTS).items()
    }
    means = pd.DataFrame({name: metrics.mean() for name, metrics in runs.items()}).T
    summary = means.drop(columns="warned")
    summary.insert(7, "Worst seed", [metrics["Coverage"].min() for metrics in runs.values()])
    yield format_markdown_table(
        ["Experiment", *summary], ([name, *(f"{x:.3f}" for x in row)] for name, row in summary.iterrows())
    )
    for name, max_deficit in (("Islands", 0.03), ("Near-symmetric", 0.02)):
        yield BenchmarkTarget(
            f"{name}: accuracy below the oracle's", means.at[name, "Oracle"] - means.at[name, "Lifting"], max_deficit
        )
    yield BenchmarkTarget("Family: accuracy", means.at["Family", "Lifting"], 0.98, True)
    for name, min_advantage in (("Islands", 0.07), ("Family", 0.15), ("Near-symmetric", 0.15)):
        yield BenchmarkTarget(
            f"{name}: lead over position", means.at[name, "Lifting"] - means.at[name, "Position"], min_advantage, True
        )
    yield BenchmarkTarget("Unmatched rule: AUC", means.at["Unmatched rule", "AUC"], 0.61, True)
    yield BenchmarkTarget("Identity: share of runs that warn", means.at["Identity", "warned"], 1, True)
    for name in ACCEPTANCE_EXPERIMENTS:
        yield BenchmarkTarget(f"{name}: coverage of the 90% interval", means.at[name, "Coverage"], 0.9, True)


def benchmark_held_out_seeds() -> Iterator[str | BenchmarkTarget]:
    """Coverage on seeds that had no part in designing the intervals."""
    for result in benchmark_accuracy(range(100, 130)):
        if isinstance(result, str):
            yield result
        elif "coverage" in result.description:
            yield replace(result, description=f"{result.description}, fresh seeds")


def build_hub_graph(size: int) -> nx.Graph:
    """Return a graph of `size` nodes, five of which are each adjacent to a tenth of the rest."""
    graph, rng = nx.watts_strogatz_graph(size, 4, 0.3, 0), np.random.default_rng(0)
    graph.add_edges_from((hub, node) for hub in range(5) for node in rng.integers(5, size, size // 10).tolist())
    return graph


def simulate_two_components(size: int) -> ProbeExperiment:
    rng, half = np.random.default_rng(0), size // 2
    graph = nx.disjoint_union_all([nx.watts_strogatz_graph(half, 4, 0.3, 0)] * 2)
    probed = experiments.sample_unlinked_pairs(graph, range(half), size // 10, rng)
    mirrored = [(u + half, v + half) for u, v in probed]
    return experiments.build_experiment(graph, probed, mirrored, experiments.compute_common_neighbour_probability, rng)


def simulate_hub_probes(size: int) -> ProbeExperiment:
    graph, rng = build_hub_graph(size), np.random.default_rng(0)
    pairs = list(zip(rng.integers(5, size=size // 5).tolist(), rng.integers(5, size, size // 5).tolist(), strict=True))
    return experiments.build_experiment(graph, pairs[::2], pairs[1::2], lambda _, hub, node: 0.1 + 0.2 * hub, rng)


NETWORKS = {
    "Small world": lambda size: make_graph_experiment(nx.watts_strogatz_graph(size, 4, 0.3, 0), size // 10, 0),
    "Two islands": simulate_two_components,
    "Preferential attachment": lambda size: make_graph_experiment(nx.barabasi_albert_graph(size, 3, 0), size // 10, 0),
    "Five giant hubs": lambda size: make_graph_experiment(build_hub_graph(size), size // 10, 0),
    "Every probe at a giant hub": simulate_hub_probes,
}


def measure_cpu_seconds(case: ProbeExperiment) -> float:
    start = time.process_time()
    predict_probes(case.links, case.probes, case.pairs)
    return time.process_time() - start


def benchmark_timing() -> Iterator[str | BenchmarkTarget]:
    measure_cpu_seconds(experiments.make_islands_experiment(0))  # compiles
    yield BenchmarkTarget(
        "2,000 nodes, 1,000 probes and pairs: CPU seconds",
        measure_cpu_seconds(experiments.make_near_symmetric_experiment(0)),
        10,
    )
    times = {
        name: [measure_cpu_seconds(create_experiment(size)) for size in (10_000, 100_000)]
        for name, create_experiment in NETWORKS.items()
    }
    yield "CPU seconds, with a probe and a pair for every ten nodes."
    yield format_markdown_table(
        ["Network", "10,000 nodes", "100,000 nodes"],
        ([name, *map(format_measurement, timings)] for name, timings in times.items()),
    )
    for name, (small, large) in times.items():
        yield BenchmarkTarget(f"{name}: time for ten times the size", large / small, 12)


if __name__ == "__main__":
    parts = {"accuracy": benchmark_accuracy, "fresh": benchmark_held_out_seeds, "time": benchmark_timing}
    sys.exit(print_parts((name.capitalize(), parts[name]()) for name in sys.argv[1:] or parts))

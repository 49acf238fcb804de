"""Tests of one pair of columns under five blocking schemes, and their interpretation.

The method follows Rattigan, Maier and Jensen.
"""

import numpy as np
import pandas as pd

from workbench.stats.significance import SIGNIFICANCE_LEVEL
from workbench.stats.within_cluster import (
    WithinClusterResult,
    compute_weighted_correlation,
    discretize_by_quantiles,
    find_complete_rows,
    run_within_cluster_test,
)

BLOCKED_TEST_METHODS = {
    "automatic": "Automatic: robust where there are enough groups",
    "score": "Score test (Cochran–Mantel–Haenszel for categories)",
    "robust": "Block-robust score test",
    "weighted r": "Weighted within-block r",
}


def compare_blocking_schemes(
    x: np.ndarray,
    y: np.ndarray,
    clusters: np.ndarray,
    z: np.ndarray | None = None,
    method: str = "automatic",
    level_count: int = 10,
) -> dict[str, WithinClusterResult]:
    """Test `x` against `y`, pooled ("naive") and within `clusters` ("blocked").

    With a cluster-level variable `z`, cut into `level_count` strata, also return the "conditioned",
    "split" and "partial" results. `method` is a key of `BLOCKED_TEST_METHODS`.
    """
    is_complete = find_complete_rows(x, y, clusters, *([] if z is None else [z]))
    x, y, clusters = x[is_complete], y[is_complete], clusters[is_complete]
    single_block = np.zeros(is_complete.sum(), np.intp)

    def run_test(blocks: np.ndarray, robust: bool | None = False) -> WithinClusterResult:
        if method == "weighted r":
            return compute_weighted_correlation(x, y, blocks)
        return run_within_cluster_test(x, y, [], blocks, robust)

    results = {"naive": run_test(single_block)}
    if z is not None and is_complete.any():
        strata = discretize_by_quantiles(z[is_complete], level_count)
        # Split each stratum at random into pseudo-clusters of the mean cluster size, to test whether block
        # size alone changes the result.
        random_rank = pd.Series(np.random.default_rng(0).random(len(x))).groupby(strata).rank().to_numpy() - 1
        pseudo_cluster = (random_rank // max(round(len(x) / len(np.unique(clusters))), 2)).astype(np.intp)
        results["conditioned"] = run_test(strata)
        results["split"] = run_test(pd.factorize(strata * len(x) + pseudo_cluster)[0])
        results["partial"] = run_within_cluster_test(x, y, [z[is_complete]], single_block, False)
    results["blocked"] = run_test(clusters, {"automatic": None, "robust": True}.get(method, False))
    return results


def interpret_blocking_results(results: dict[str, WithinClusterResult]) -> str:
    """Return a sentence template that interprets `results`, with the fields {x}, {y}, {z} and {group}."""
    if reason := results["blocked"].reason:
        return reason
    significant = {name for name, r in results.items() if r.p_value is not None and r.p_value < SIGNIFICANCE_LEVEL}
    if "blocked" in significant:
        if "naive" in significant and results["naive"].correlation * results["blocked"].correlation < 0:
            return "Within each {group}, the trend of {x} and {y} is the opposite of the pooled one."
        return "The link of {x} and {y} survives within each {group}: no cause that groups share explains it."
    if "naive" not in significant:
        if "conditioned" in significant:
            return "{x} and {y} look related only once {z} is held fixed. That fits {z} being an effect of both."
        return "{x} and {y} show no relation, pooled or within each {group}."
    if not is_pooled_outside_interval(results["naive"], results["blocked"]):
        return "The link of {x} and {y} does not show within each {group}, but too few rows vary to rule it out."
    if "conditioned" in results and "conditioned" not in significant:
        return "The link of {x} and {y} goes once {z} is held fixed. That fits {z} causing both."
    return "The link of {x} and {y} vanishes within each {group}. That fits a cause that whole groups share."


def is_pooled_outside_interval(pooled: WithinClusterResult, within: WithinClusterResult) -> bool:
    """Return whether the effect size of `pooled` lies outside the confidence interval of `within`."""
    return not within.interval[0] <= pooled.correlation <= within.interval[1]

"""Simulation of three cluster structures that induce a spurious association between X and Y."""

import numpy as np

from workbench.relational.grouped.comparison import compare_blocking_schemes
from workbench.stats.significance import SIGNIFICANCE_LEVEL

SPURIOUS_ASSOCIATION_MODELS = ("common cause", "hidden common cause", "common effect")


def simulate_false_positive_rates(
    model: str,
    strength: float,
    run_count: int,
    level_count: int = 10,
    cluster_count: int = 1_000,
    cluster_size: int = 10,
) -> dict[str, float]:
    """Return the false positive rate of the score test by blocking scheme, over `run_count` tables.

    `model` is one of `SPURIOUS_ASSOCIATION_MODELS`, with the coefficient `strength`. X never affects Y.
    """
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(cluster_count), cluster_size)
    results = []
    for _ in range(run_count):
        (z, latent), (x, y) = rng.normal(size=(2, cluster_count)), rng.normal(size=(2, len(clusters)))
        if model == "common effect":
            z += strength * np.bincount(clusters, x + y)
        else:
            cluster_effect = (strength * z if model == "common cause" else 0.5 * z + strength * latent)[clusters]
            x, y = x + cluster_effect, y + cluster_effect
        results.append(compare_blocking_schemes(x, y, clusters, z[clusters], "score", level_count))
    p_values = {name: np.array([result[name].p_value or 0 for result in results]) for name in results[0]}
    return {name: float(np.mean(values < SIGNIFICANCE_LEVEL)) for name, values in p_values.items()}

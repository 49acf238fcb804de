"""The significance level, the confidence level, and the correction for multiple testing."""

import math
from collections.abc import Iterable

SIGNIFICANCE_LEVEL = 0.05
Z_90 = 1.645  # the normal critical value of a two-sided 90% confidence interval


def compute_holm_threshold(p_values: Iterable[float]) -> float:
    """Return the threshold below which `p_values` are significant by Holm's method at `SIGNIFICANCE_LEVEL`."""
    ranked = sorted(p_values)
    return next((p for rank, p in enumerate(ranked) if p * (len(ranked) - rank) > SIGNIFICANCE_LEVEL), math.inf)

"""The within-cluster score test of independence: rows are compared only within their cluster.

Let f and g be the two variables (indicators, if categorical) minus their cluster means, and T the sum of
f ⊗ g. Under permutation within clusters, T has mean 0 and a known covariance V; the statistic is T' V⁺ T.
For two categorical variables this is the generalized Cochran–Mantel–Haenszel test. The cluster-robust form
estimates V from the variation between clusters, so it is also valid for repeated measurements.

A variable is an array: floats with NaN for missing if numeric, integer codes with -1 if categorical.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from workbench.data.sampling_design import MIN_CLUSTER_COUNT
from workbench.data.variables import is_numeric_column
from workbench.stats.significance import Z_90

_MIN_CLUSTERS_PER_DF = 10
_MAX_CELL_COUNT = 900
_CONDITIONING_BIN_COUNT = 10
_TOLERANCE = 1e-10
_NO_VARIATION_REASON = "Not testable: there is no group within which both vary."


@dataclass(frozen=True)
class WithinClusterResult:
    """The result of a within-cluster test. `correlation` is signed if both variables are numeric or binary."""

    row_count: int = 0  # in clusters where both variables vary
    cluster_count: int = 0
    statistic: float | None = None
    df: int = 0
    p_value: float | None = None
    correlation: float = 0.0
    interval: tuple[float, float] = (0.0, 0.0)
    is_robust: bool = False
    is_approximate: bool = False  # a numeric conditioning variable was discretized
    reason: str | None = None


def to_variable_array(column: pd.Series) -> np.ndarray:
    """Return the float values of a numeric `column`, or the integer codes of a categorical one."""
    return column.to_numpy() if is_numeric_column(column) else column.array.codes.astype(np.intp)


def is_observed(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values) if values.dtype.kind == "f" else values >= 0


def find_complete_rows(*variables: np.ndarray) -> np.ndarray:
    """Return a mask of the rows in which all `variables` are observed."""
    return np.logical_and.reduce([is_observed(values) for values in variables])


def discretize_by_quantiles(values: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the codes of `values` in at most `bin_count` quantile bins. Categorical codes are unchanged."""
    if values.dtype.kind != "f":
        return values
    distinct = np.unique(values[is_observed(values)])
    edges = distinct[1:] if len(distinct) <= bin_count else np.nanquantile(values, np.arange(1, bin_count) / bin_count)
    return np.where(is_observed(values), np.searchsorted(edges, values, side="right"), -1)


def build_feature_matrix(values: np.ndarray) -> np.ndarray:
    """Return the [feature, row] matrix of `values`: itself, or indicators of all states but the first."""
    if values.dtype.kind == "f":
        return values[None]
    return (values == np.flatnonzero(np.bincount(values))[1:, None]).astype(float)


def sum_by_cluster(feature_matrix: np.ndarray, cluster_codes: np.ndarray, cluster_count: int) -> np.ndarray:
    sums = [np.bincount(cluster_codes, feature, cluster_count) for feature in feature_matrix]
    return np.array(sums).reshape(len(feature_matrix), cluster_count)


def center_within_clusters(feature_matrix: np.ndarray, cluster_codes: np.ndarray) -> np.ndarray:
    """Subtract the cluster means from `feature_matrix`.

    One row of each cluster is subtracted first, so that a constant cluster gives exact zeros.
    """
    sizes = np.bincount(cluster_codes)
    reference_row = np.zeros(len(sizes), np.intp)
    reference_row[cluster_codes] = np.arange(len(cluster_codes))
    shifted = feature_matrix - feature_matrix[:, reference_row][:, cluster_codes]
    return shifted - (sum_by_cluster(shifted, cluster_codes, len(sizes)) / np.maximum(sizes, 1))[:, cluster_codes]


def _sum_cross_products(f: np.ndarray, g: np.ndarray, cluster_codes: np.ndarray, cluster_count: int) -> np.ndarray:
    return np.concatenate([sum_by_cluster(feature * g, cluster_codes, cluster_count) for feature in f])


def _compute_pseudoinverse(matrix: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the pseudoinverse and the rank of the symmetric `matrix`."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_nonzero = eigenvalues > _TOLERANCE * max(eigenvalues.max(), 0)
    inverse = (eigenvectors[:, is_nonzero] / eigenvalues[is_nonzero]) @ eigenvectors[:, is_nonzero].T
    return inverse, int(is_nonzero.sum())


def run_within_cluster_test(
    x: np.ndarray,
    y: np.ndarray,
    conditioning_variables: Sequence[np.ndarray],
    cluster_codes: np.ndarray,
    robust: bool | None = None,
) -> WithinClusterResult:
    """Test whether `x` and `y` are independent within clusters, given `conditioning_variables`.

    `cluster_codes` is -1 for a row without a cluster. If `robust` is None, the cluster-robust variance is
    used when there are enough clusters.
    """
    variables = (x, y, cluster_codes, *conditioning_variables)
    if not (is_complete := find_complete_rows(*variables)).all():
        x, y, cluster_codes, *conditioning_variables = (values[is_complete] for values in variables)
    untestable = WithinClusterResult(reason=_NO_VARIATION_REASON)
    if not len(x):
        return untestable
    strata, is_approximate = cluster_codes, False
    if x.dtype.kind != "f" and y.dtype.kind != "f":  # stratify: residualizing is invalid for two categorical variables
        for value in conditioning_variables:
            bin_codes = discretize_by_quantiles(value, _CONDITIONING_BIN_COUNT)
            is_approximate |= len(np.unique(value)) > len(np.unique(bin_codes))
            strata = pd.factorize(strata * (bin_codes.max() + 1) + bin_codes)[0]
        conditioning_variables = []
    feature_counts = [1 if value.dtype.kind == "f" else np.count_nonzero(np.bincount(value)) - 1 for value in (x, y)]
    if feature_counts[0] * feature_counts[1] > _MAX_CELL_COUNT:
        return WithinClusterResult(reason="Not testable: the two have too many different values. Merge some.")
    f = center_within_clusters(build_feature_matrix(x), strata)
    g = center_within_clusters(build_feature_matrix(y), strata)
    sizes = np.bincount(strata)
    is_informative = np.logical_and(*(np.bincount(strata, (m != 0).any(axis=0), len(sizes)) for m in (f, g)))
    residual_df, rank = len(x) - np.count_nonzero(sizes), 0
    if not is_informative.any():
        return untestable
    if conditioning_variables:
        features = np.concatenate([build_feature_matrix(values) for values in conditioning_variables])
        design = center_within_clusters(features, strata)
        design /= np.maximum(np.linalg.norm(design, axis=1, keepdims=True), 1e-300)
        inverse, rank = _compute_pseudoinverse(design @ design.T) if len(design) else (np.zeros((0, 0)), 0)
        residuals = [feature_matrix - feature_matrix @ design.T @ inverse @ design for feature_matrix in (f, g)]
        is_explained = ((r**2).sum() < _TOLERANCE * (m**2).sum() for r, m in zip(residuals, (f, g), strict=True))
        if residual_df - rank < 2 or any(is_explained):
            reason = "Not testable: nothing is left to compare once the other columns are held fixed."
            return WithinClusterResult(reason=reason)
        f, g = residuals

    a, b, u = (_sum_cross_products(p, q, strata, len(sizes)) for p, q in ((f, f), (g, g), (f, g)))
    cluster_by_stratum = np.zeros(len(sizes), np.intp)
    cluster_by_stratum[strata] = cluster_codes
    cluster_count = int(np.count_nonzero(np.bincount(cluster_by_stratum[is_informative])))
    score = u.sum(axis=1)
    permutation_covariance = ((a / np.maximum(sizes - 1, 1)) @ b.T).reshape(len(f), len(f), len(g), len(g))
    variance = permutation_covariance.transpose(0, 2, 1, 3).reshape(len(u), len(u)) * residual_df / (residual_df - rank)
    if robust is None:
        robust = cluster_count >= max(MIN_CLUSTER_COUNT, _MIN_CLUSTERS_PER_DF * _compute_pseudoinverse(variance)[1])
    if robust:
        cluster_scores = sum_by_cluster(u, cluster_by_stratum, int(cluster_by_stratum.max()) + 1)
        variance = cluster_scores @ cluster_scores.T
    inverse, df = _compute_pseudoinverse(variance)
    statistic, df = float(score @ inverse @ score), max(df, 1)
    a_inverse, a_rank = _compute_pseudoinverse(a.sum(axis=1).reshape(len(f), -1))
    b_inverse, b_rank = _compute_pseudoinverse(b.sum(axis=1).reshape(len(g), -1))
    if len(u) == 1:
        scale = float(np.sqrt(a_inverse * b_inverse).item())
        r, margin = float(score[0]) * scale, Z_90 * float(np.sqrt(variance).item()) * scale
        low, high = max(r - margin, -1.0), min(r + margin, 1.0)
    else:  # bias-corrected root mean square canonical correlation, with a noncentral chi-squared interval
        cross = score.reshape(len(f), len(g))
        scale = np.trace(a_inverse @ cross @ b_inverse @ cross.T) / min(a_rank, b_rank) / max(statistic, _TOLERANCE)
        bounds = (special.chndtrinc(statistic, df, p) if special.chdtr(df, statistic) > p else 0 for p in (0.95, 0.05))
        r, low, high = (min(float(np.sqrt(scale * max(value, 0))), 1.0) for value in (statistic - df, *bounds))
    row_count, p_value = int(sizes[is_informative].sum()), float(special.chdtrc(df, statistic))
    return WithinClusterResult(row_count, cluster_count, statistic, df, p_value, r, (low, high), robust, is_approximate)


def compute_weighted_correlation(x: np.ndarray, y: np.ndarray, cluster_codes: np.ndarray) -> WithinClusterResult:
    """Return the mean within-cluster correlation of `x` and `y`, weighted by cluster size minus one.

    Both variables must be numeric or binary.
    """
    is_complete = find_complete_rows(x, y, cluster_codes)
    cluster_codes, sizes = cluster_codes[is_complete], np.bincount(cluster_codes[is_complete])
    if not is_complete.any():
        return WithinClusterResult(reason="Not testable: no row has both values and a group.")
    f, g = (center_within_clusters(build_feature_matrix(variable[is_complete]), cluster_codes) for variable in (x, y))
    if len(f) != 1 or len(g) != 1:
        return WithinClusterResult(reason="Not testable: this method needs numbers, or categories with two states.")
    xx, yy, xy = (np.bincount(cluster_codes, (p * q)[0]) for p, q in ((f, f), (g, g), (f, g)))
    if not (is_informative := (xx > 0) & (yy > 0)).any():
        return WithinClusterResult(reason=_NO_VARIATION_REASON)
    weights = sizes[is_informative] - 1
    r = float(np.average(xy[is_informative] / np.sqrt(xx[is_informative] * yy[is_informative]), weights=weights))
    statistic, margin = r * r * float(weights.sum()), Z_90 / float(np.sqrt(weights.sum()))
    interval = max(r - margin, -1.0), min(r + margin, 1.0)
    row_count, p_value = int(sizes[is_informative].sum()), float(special.chdtrc(1, statistic))
    return WithinClusterResult(row_count, int(is_informative.sum()), statistic, 1, p_value, r, interval)

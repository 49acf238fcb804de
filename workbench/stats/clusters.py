"""Utilities for clustered rows: cluster codes and cluster-level columns."""

import numpy as np
import pandas as pd

from workbench.stats.within_cluster import center_within_clusters, is_observed, to_variable_array


def encode_clusters(column: pd.Series) -> np.ndarray:
    """Return each row's zero-based cluster code, or -1 where `column` is missing."""
    return pd.factorize(column, sort=True)[0]


def is_cluster_level(column: pd.Series, cluster_codes: np.ndarray) -> bool:
    """Return whether `column` is constant within every cluster."""
    values = to_variable_array(column)
    is_complete = is_observed(values) & (cluster_codes >= 0)
    observed = values[is_complete][None].astype(float)
    return not is_complete.any() or not center_within_clusters(observed, cluster_codes[is_complete]).any()


def suggest_cluster_columns(frame: pd.DataFrame) -> list[str]:
    """Return up to three columns of `frame` that may identify clusters, by number of cluster-level columns."""
    scores, frame = {}, frame.head(20_000)
    for name, column in frame.items():
        cluster_codes = encode_clusters(column)
        is_discrete = to_variable_array(column).dtype.kind != "f" or not (column.dropna() % 1).any()
        if is_discrete and 5 <= cluster_codes.max() + 1 <= len(frame) / 2:
            others = (other for other_name, other in frame.items() if other_name != name and other.nunique() > 1)
            cluster_level_count = sum(is_cluster_level(other, cluster_codes) for other in others)
            if cluster_level_count or to_variable_array(column).dtype.kind != "f":
                scores[name] = cluster_level_count, int(cluster_codes.max())
    return sorted(scores, key=scores.__getitem__, reverse=True)[:3]

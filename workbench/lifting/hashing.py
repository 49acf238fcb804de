"""64-bit hashes that depend only on values, so that keys are invariant under node renaming."""

import numpy as np
import pandas as pd


def combine_hashes(*parts: np.ndarray | int) -> np.ndarray:
    """Hash the integer arrays `parts` elementwise. The result depends on their order."""
    state = np.ones(1, np.uint64)
    for part in parts:
        state = state * np.uint64(0x9E3779B97F4A7C15) + np.asarray(part).astype(np.uint64, copy=False)
        state = pd.util.hash_array(state)
    return state


def hash_strings(strings: pd.Index | pd.Series) -> np.ndarray:
    return pd.util.hash_array(strings.to_numpy(object))


def hash_multisets(values: np.ndarray, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return an order-independent hash of `values` for each of the `group_count` groups in `group_indices`."""
    totals = np.zeros(group_count, np.uint64)
    np.add.at(totals, group_indices, values)
    return totals

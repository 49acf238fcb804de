"""Linear trends of one column against another, pooled and within the largest clusters."""

import numpy as np
import pandas as pd

from workbench.data.variables import is_numeric_column

POOLED_LABEL, WITHIN_CLUSTER_LABEL = "Pooled", "Within one group"
_MAX_CLUSTER_COUNT = 40


def get_plotted_state(column: pd.Series) -> str | None:
    """Return the state whose indicator is plotted for `column`, or None if `column` is numeric.

    This is the mode, or the second of two states so that the slope has the sign of the correlation.
    """
    if is_numeric_column(column):
        return None
    states = column.cat.remove_unused_categories().cat.categories
    return states[1] if len(states) == 2 else column.mode().iloc[0]


def compute_trend_lines(x: pd.Series, y: pd.Series, clusters: np.ndarray) -> pd.DataFrame:
    """Return the endpoints of the least-squares lines of `y` on `x`, pooled and within `clusters`.

    The result has the columns x, y, line and kind.
    """
    is_complete = x.notna().to_numpy() & y.notna().to_numpy() & (clusters >= 0)
    if not is_complete.any():
        return pd.DataFrame()
    x, y = (column if is_numeric_column(column) else column == get_plotted_state(column) for column in (x, y))
    rows = pd.DataFrame({"x": x.to_numpy(float), "y": y.to_numpy(float), "group": clusters})[is_complete]
    is_plotted = rows["group"].isin(rows["group"].value_counts().index[:_MAX_CLUSTER_COUNT])
    subsets = [(WITHIN_CLUSTER_LABEL, str(name), subset) for name, subset in rows[is_plotted].groupby("group")]
    endpoints = []
    for kind, name, subset in [*subsets, (POOLED_LABEL, "all", rows)]:
        if subset["x"].nunique() > 1:
            polynomial = np.polynomial.Polynomial.fit(subset["x"], subset["y"], 1)
            endpoints += [(endpoint, polynomial(endpoint), name, kind) for endpoint in polynomial.domain]
    return pd.DataFrame(endpoints, columns=["x", "y", "line", "kind"])

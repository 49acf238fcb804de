"""Discretization of node attributes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.variables import coerce_variables, format_cells, is_numeric_column
from workbench.lifting.hashing import hash_strings
from workbench.messages import Notice, pluralize, quote_name

_MAX_UNBINNED_CARDINALITY = 6
_BIN_COUNT = 4


@dataclass(frozen=True, eq=False)
class NodeAttribute:
    name: str
    states: pd.Index  # sorted; the empty string means missing
    codes: np.ndarray  # by node

    @property
    def hashes(self) -> np.ndarray:
        return hash_strings(self.states)[self.codes]


def read_node_attributes(
    frame: pd.DataFrame, node_indices: np.ndarray, node_count: int
) -> tuple[tuple[NodeAttribute, ...], list[Notice]]:
    """Discretize the columns of `frame`, whose rows describe `node_indices` out of `node_count` nodes."""
    table = coerce_variables(frame)
    attributes, notices = [], list(table.notices)
    for name in sorted(table.frame):
        column = table.frame[name]
        cardinality = column.nunique()
        if is_numeric_column(column) and cardinality > _MAX_UNBINNED_CARDINALITY:
            column = _bin_by_quantiles(column)
            text = f"{quote_name(name)} is cut into {pluralize(column.nunique(), 'range')} of about equal size."
            notices.append(Notice(text, (name,), code="column_binned"))
        elif cardinality > max(_MAX_UNBINNED_CARDINALITY, column.count() / 2):
            text = f"{quote_name(name)} is set aside: nearly every node has its own value, so no two would be alike."
            notices.append(Notice(text, (name,), code="identifier_column"))
            continue
        values = np.full(node_count, "", object)
        values[node_indices] = format_cells(column)
        if missing_count := int((values == "").sum()):
            text = f"{quote_name(name)} is blank for {pluralize(missing_count, 'node')}, which count as alike in that."
            notices.append(Notice(text, (name,), code="missing_values"))
        codes, states = pd.factorize(values, sort=True)
        attributes.append(NodeAttribute(name, pd.Index(states), codes))
    return tuple(attributes), notices


def _bin_by_quantiles(column: pd.Series) -> pd.Series:
    cut_points = np.unique(np.nanquantile(column, np.arange(1, _BIN_COUNT) / _BIN_COUNT, method="lower"))
    if not len(cut_points := cut_points[cut_points < column.max()]):
        cut_points = np.array([column[column < column.max()].max()])
    labels = [*(f"up to {cut_point:.12g}" for cut_point in cut_points), f"over {cut_points[-1]:.12g}"]
    return pd.cut(column, [-np.inf, *cut_points, np.inf], labels=labels)

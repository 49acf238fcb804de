"""Properties of a table that would mislead a learner."""

import numpy as np
import pandas as pd

from workbench.kernels.columns import MISSING_CODE, NUMERIC, EncodedColumns
from workbench.messages import Notice, format_names, format_pairs
from workbench.stats.preparation import PreparedTable

_MIN_DUPLICATE_FRACTION = 0.02
_MAX_CHECKED_ROWS = 200_000
_SUM_ROW_COUNT = 1_000
_RIDGE = 1e-10


def find_disjoint_pairs(columns: EncodedColumns) -> np.ndarray:
    """Return the symmetric mask of the pairs of columns that are observed together in fewer than three rows."""
    incomplete, mask = np.flatnonzero(columns.has_missing), np.zeros((len(columns.kind),) * 2, bool)
    observed = np.packbits(columns.codes[incomplete] != MISSING_CODE, axis=1)
    for column, bits in zip(incomplete, observed, strict=True):
        mask[column, incomplete] = np.bitwise_count(observed & bits).sum(axis=1) < 3
    np.fill_diagonal(mask, False)
    return mask


def report_disjoint_pairs(prepared: PreparedTable, mask: np.ndarray) -> tuple[Notice, ...]:
    pairs = [(prepared.names[a], prepared.names[b]) for a, b in np.argwhere(np.triu(mask))]
    text = f"Hardly any row has both of {format_pairs(pairs)}, so the data cannot say whether they are linked."
    names = tuple(sorted({name for pair in pairs for name in pair}))
    return (Notice(text, names, code="untestable_pairs"),) if pairs else ()


def report_duplicate_rows(prepared: PreparedTable) -> tuple[Notice, ...]:
    """Return a notice if rows are identical although a column is nearly continuous, which rules out chance."""
    cells = prepared.cells
    if not (cells.kind == NUMERIC).any():
        return ()
    values, codes = cells.values[:, :_MAX_CHECKED_ROWS], cells.codes[:, :_MAX_CHECKED_ROWS]
    factors = np.random.default_rng(0).random(len(values) + len(codes))
    hashes = sum(map(np.multiply, (*values, *codes), factors, strict=True))
    distinct_count, row_count = len(pd.unique(hashes)), codes.shape[1]
    duplicate_fraction = 1 - distinct_count / row_count
    if duplicate_fraction < _MIN_DUPLICATE_FRACTION or max(len(pd.unique(row)) for row in values) < distinct_count / 2:
        return ()
    text = (
        f"{duplicate_fraction:.0%} of the rows are exact copies of others. Each counts as new evidence, which can add "
        "false edges. Unless they are different cases, remove the copies."
    )
    return (Notice(text, code="duplicate_rows"),)


def report_exact_sums(frame: pd.DataFrame) -> tuple[Notice, ...]:
    """Return a notice if numeric columns of `frame` are linearly dependent, as a total is on its parts."""
    numbers = frame.iloc[:: max(len(frame) // _SUM_ROW_COUNT, 1)].select_dtypes("float")
    values = numbers.to_numpy()
    is_usable = values.std(axis=0) > 0  # false for a column with missing values
    names, values = numbers.columns[is_usable], values[:, is_usable]
    if len(names) < 3 or len(values) < 2 * len(names):
        return ()
    precision = np.linalg.inv(np.corrcoef(values.T) + _RIDGE * np.eye(len(names)))
    if not (dependent := tuple(sorted(names[np.diag(precision) > 1e-3 / _RIDGE]))):
        return ()
    text = (
        f"Among {format_names(dependent, 12)}, some are exact sums or differences of others, so the data cannot tell "
        "which are causes. Leave out each column that was calculated from the others."
    )
    return (Notice(text, dependent, code="exact_sum"),)

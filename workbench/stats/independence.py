"""Conditional independence tests for any mix of categorical and numeric columns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from workbench.data.variables import coerce_variables
from workbench.errors import InvalidParameterError
from workbench.kernels.columns import EncodedColumns, ScratchBuffers, allocate_scratch
from workbench.kernels.dependence import compute_test_statistics, encode_test
from workbench.messages import format_names, quote_name
from workbench.stats.clusters import encode_clusters
from workbench.stats.preparation import prepare_table
from workbench.stats.within_cluster import run_within_cluster_test, to_variable_array


@dataclass(frozen=True)
class IndependenceTestResult:
    """The result of `independence_test`.

    Attributes
    ----------
    statistic : float or None
        The chi-squared statistic. None if the pair is untestable.
    df : int
        Degrees of freedom.
    p_value : float or None
        A small value is evidence against independence. None if the pair is untestable.
    rows : int
        Number of rows used.
    reason : str or None
        Why the pair is untestable.
    is_approximate : bool
        Whether a numeric conditioning variable was discretized.
    """

    statistic: float | None
    df: int
    p_value: float | None
    rows: int
    reason: str | None = None
    is_approximate: bool = False

    @property
    def is_testable(self) -> bool:
        """Whether the data allowed the test, so that `p_value` is set."""
        return self.p_value is not None


def independence_test(
    frame: pd.DataFrame, x: str, y: str, given: Iterable[str] = (), block: str | None = None, robust: bool | None = None
) -> IndependenceTestResult:
    """Test whether two columns are conditionally independent, on the complete cases of the columns involved.

    Categorical columns use the G² test with adjusted degrees of freedom, and other columns the
    likelihood-ratio test of a regression.

    Parameters
    ----------
    frame : pandas.DataFrame
        The data.
    x, y : str
        The columns to test.
    given : iterable of str, optional
        The conditioning set.
    block : str, optional
        Column that identifies clusters of rows. If set, a within-cluster score test is used.
    robust : bool, optional
        Whether the within-cluster test uses the cluster-robust variance. By default it does if there are
        enough clusters. True requires `block`.

    Returns
    -------
    IndependenceTestResult
        If the data do not allow the test, `p_value` is None and `reason` says why.

    Raises
    ------
    InvalidParameterError
        If a column is unknown or named twice, or `robust` is True without `block`.
    LimitExceededError
        If a categorical column has too many states.

    Examples
    --------
    >>> result = wb.independence_test(frame, "Sleep", "Exam score", given=["Days absent"])
    >>> 0 <= result.p_value <= 1
    True
    """
    if robust and block is None:
        raise InvalidParameterError(
            "robust=True needs a block column, got block=None. Pass block, or omit robust.",
            code="incompatible_arguments",
        )
    if not isinstance(frame, pd.DataFrame):
        coerce_variables(frame)  # raises the error for a wrong type
    names = [str(name) for name in (*dict.fromkeys([given] if isinstance(given, str) else given), x, y)]
    if duplicate_names := {name for name in names if names.count(name) > 1}:
        raise InvalidParameterError(
            f"{format_names(sorted(duplicate_names))} can have only one role in a test. Name it once.",
            code="duplicate_column",
        )
    if block is not None:
        return _test_within_clusters(frame, names, str(block), robust)
    prepared = prepare_table(coerce_variables(frame.loc[:, [str(name) in names for name in frame]]).frame.dropna())
    *conditioning_set, x_index, y_index = map(prepared.get_column_index, names)
    members = encode_test(conditioning_set, x_index, y_index)
    (statistic,), (df,), (row_count,), (p_value,) = run_independence_tests(prepared.columns, members)
    if math.isnan(p_value):
        condition_text = f" among rows that agree on {format_names(names[:-2])}" if conditioning_set else ""
        reason = f"Not testable: too few rows in which both {quote_name(x)} and {quote_name(y)} vary{condition_text}."
        return IndependenceTestResult(None, 0, None, int(row_count), reason)
    return IndependenceTestResult(float(statistic), int(df), float(p_value), int(row_count))


def _test_within_clusters(
    frame: pd.DataFrame, names: list[str], block: str, robust: bool | None
) -> IndependenceTestResult:
    """Test the last two `names` given the others, within the clusters of the column `block`."""
    columns = coerce_variables(frame.loc[:, [str(name) in (*names, block) for name in frame]]).frame
    if unknown_names := [name for name in (*names, block) if name not in columns]:
        raise InvalidParameterError(
            f"The table has no column {format_names(unknown_names)}. Check the spelling.", code="unknown_column"
        )
    *conditioning_variables, x, y = (to_variable_array(columns[name]) for name in names)
    cluster_codes = encode_clusters(columns[block])
    if cluster_codes.max(initial=-1) < 1:
        reason = f"Not testable: {quote_name(block)} does not divide the rows into groups."
        return IndependenceTestResult(None, 0, None, 0, reason)
    result = run_within_cluster_test(x, y, conditioning_variables, cluster_codes, robust)
    return IndependenceTestResult(
        result.statistic, result.df, result.p_value, result.row_count, result.reason, result.is_approximate
    )


class IndependenceResults(NamedTuple):
    """One entry for each test of a batch. The p-value of an untestable pair is NaN."""

    statistic: np.ndarray
    df: np.ndarray
    row_count: np.ndarray
    p_value: np.ndarray


def run_independence_tests(
    columns: EncodedColumns, tests: np.ndarray, scratch: ScratchBuffers | None = None
) -> IndependenceResults:
    """Run pooled `tests`, which are encoded as by `encode_test`."""
    statistic, df, row_count = compute_test_statistics(columns, tests, scratch or allocate_scratch(columns))
    return IndependenceResults(statistic, df, row_count, np.where(df > 0, chdtrc(np.maximum(df, 1), statistic), np.nan))

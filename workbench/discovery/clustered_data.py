"""Structure learning on clustered rows.

PC uses the within-cluster test directly. The score-based learners search on numeric columns centered within
clusters, and an edge is then kept only if that test is significant given the target's other parents.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.sampling_design import ClusteredDesign
from workbench.data.variables import is_numeric_column
from workbench.stats.independence import IndependenceResults
from workbench.stats.within_cluster import center_within_clusters, run_within_cluster_test

_ALPHA = 0.1  # Bonferroni-corrected by the column count, since the search selects among all columns


@dataclass(frozen=True, eq=False)
class WithinClusterTest:
    """The `IndependenceTest` that compares rows only within clusters, on the uncentered `columns`."""

    columns: tuple[np.ndarray, ...]
    design: ClusteredDesign

    @property
    def cost(self) -> int:
        return 100 * self.design.row_count

    def run_tests(self, tests: np.ndarray) -> IndependenceResults:
        rows = []
        for *given, a, b in ([self.columns[index] for index in test] for test in tests.tolist()):
            result = run_within_cluster_test(a, b, given, self.design.labels)
            rows.append((result.statistic or 0, result.df, result.row_count, result.p_value))
        return IndependenceResults(*np.array(rows, float).reshape(-1, 4).T)

    def take_units(self, units: np.ndarray, rng: np.random.Generator, column_order: np.ndarray) -> WithinClusterTest:
        """Return the test on the bootstrap sample of the clusters `units`."""
        rows, design = self.design.take_units(units, rng)
        return WithinClusterTest(tuple(self.columns[column][rows] for column in column_order), design)


def standardize_within_clusters(frame: pd.DataFrame, cluster_codes: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Return `frame` with numeric columns standardized within clusters, and the cluster codes of its rows.

    The first row of each cluster is dropped, because centering makes it linearly dependent on the others.
    """
    numeric_columns = {}
    for name, column in frame.items():
        if is_numeric_column(column):
            values, is_observed = column.to_numpy().copy(), column.notna().to_numpy()
            values[is_observed] = center_within_clusters(values[is_observed][None], cluster_codes[is_observed])[0]
            numeric_columns[name] = values / np.nanstd(values)
    if numeric_columns:
        # One scale factor for all columns of a cluster preserves the relations among them.
        mean_squares = np.nansum(np.square(list(numeric_columns.values())), axis=0) / len(numeric_columns)
        variances = (np.bincount(cluster_codes, mean_squares) + 0.1) / (np.bincount(cluster_codes) - 0.9)
        cluster_std = np.sqrt(variances)[cluster_codes]
        frame = frame.assign(**{name: (values / cluster_std).round(9) for name, values in numeric_columns.items()})
    row_mask = pd.Series(cluster_codes).duplicated().to_numpy()
    return frame[row_mask].reset_index(drop=True), cluster_codes[row_mask]


def find_independent_categorical_pairs(clusters: WithinClusterTest) -> np.ndarray:
    """Return a mask of the categorical pairs with no significant association within `clusters`.

    Centering cannot remove cluster effects from categorical columns.
    """
    is_category = np.array([column.dtype.kind != "f" for column in clusters.columns])
    pairs = np.argwhere(np.triu(np.outer(is_category, is_category), 1))
    is_independent = np.zeros((len(is_category), len(is_category)), bool)
    is_independent[pairs[:, 0], pairs[:, 1]] = ~(clusters.run_tests(pairs).p_value <= _ALPHA)
    return is_independent | is_independent.T


def prune_by_within_cluster_test(clusters: WithinClusterTest, dag: np.ndarray, forced: np.ndarray) -> np.ndarray:
    """Return `dag` after backward elimination, by the within-cluster test, of edges that are not `forced`."""
    dag = dag.copy()
    for child in range(len(dag)):
        while removable := np.flatnonzero(dag[:, child] & ~forced[:, child]).tolist():
            parents = np.flatnonzero(dag[:, child])
            tests = np.array([[*parents[parents != parent], parent, child] for parent in removable])
            p_values = np.nan_to_num(clusters.run_tests(tests).p_value)  # an untestable edge is kept
            if p_values.max() <= _ALPHA / len(dag):
                break
            dag[removable[p_values.argmax()], child] = False
    return dag

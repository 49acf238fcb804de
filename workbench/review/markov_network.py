"""Greedy structure learning of a Markov network, which does not assume causal sufficiency.

An edge's gain is the change in the BIC of the pseudo-likelihood: each variable given its neighbours.
"""

from itertools import count

import numpy as np

from workbench.discovery.imputation import impute_hot_deck
from workbench.graph.causal_graph import Pair, make_pair
from workbench.kernels.columns import allocate_scratch
from workbench.kernels.dependence import APPROXIMATE, EXACT, compute_test_statistics
from workbench.progress import report_progress, track_progress
from workbench.stats.preparation import PreparedTable, build_encoded_columns

_MAX_INITIAL_NEIGHBOUR_COUNT = 12  # in backward search
_APPROXIMATE_PENALTY_FACTOR = 0.5  # the approximate test can underestimate a dependence


def learn_markov_network(prepared_data: PreparedTable, backward: bool = False) -> list[Pair]:
    """Return the edges of a Markov network: add the best edge until none has a gain, then remove redundant ones.

    Forward search starts from the empty graph. With `backward`, the search starts from each variable's most
    dependent partners (in a small table, the complete graph) and removes edges first.
    """
    search = _MarkovNetworkSearch(prepared_data)
    # With missing values, each regression needs its own pass over the rows, so the first screening uses imputed data.
    if is_imputed := prepared_data.columns.has_missing.any() and prepared_data.cells.has_numeric_features:
        search.screening_columns = build_encoded_columns(impute_hot_deck(prepared_data.cells, np.random.default_rng(0)))
    marginal_gains = search.estimate_all_gains()
    if backward:
        partners = np.argsort(marginal_gains, kind="stable")[:, -_MAX_INITIAL_NEIGHBOUR_COUNT:]
        np.put_along_axis(search.adjacency, partners, True, 1)
        search.adjacency |= search.adjacency.T
        np.fill_diagonal(search.adjacency, False)
        search.remove_edges(marginal_gains)
    search.add_edges()
    if is_imputed:  # imputation noise hides weak edges
        search.screening_columns = prepared_data.columns
        search.add_edges()
    search.remove_edges(marginal_gains)
    names = prepared_data.names
    return sorted(make_pair(names[a], names[b]) for a, b in np.argwhere(np.triu(search.adjacency)))


class _MarkovNetworkSearch:
    def __init__(self, prepared_data: PreparedTable) -> None:
        self.columns = prepared_data.columns
        self.scratch = allocate_scratch(prepared_data.columns)
        self.node_count = len(prepared_data.names)
        self.screening_columns = self.columns
        self.adjacency = np.zeros((self.node_count, self.node_count), bool)
        self.edge_penalty = 2 * np.log(self.node_count)  # corrects for selection among all pairs

    def _compute_gains(self, node: int, conditioning_set: np.ndarray, candidates: np.ndarray, form: int) -> np.ndarray:
        tests = np.tile([*conditioning_set, node, node], (len(candidates), 1))
        tests[:, -2] = candidates
        columns = self.screening_columns if form == APPROXIMATE else self.columns
        statistics, df, row_counts = compute_test_statistics(columns, tests, self.scratch, form)
        penalty_factor = _APPROXIMATE_PENALTY_FACTOR if form == APPROXIMATE else 1
        return (statistics - penalty_factor * df * np.log(np.maximum(row_counts, 1))) / 2

    def compute_exact_gain(self, node: int, candidate: int) -> float:
        """Return the BIC gain from `candidate` as a predictor of `node`, given the other neighbours of `node`."""
        neighbours = np.flatnonzero(self.adjacency[node])
        return self._compute_gains(node, neighbours[neighbours != candidate], np.array([candidate]), EXACT)[0]

    def estimate_gains(self, node: int) -> np.ndarray:
        """Return a fast, optimistic estimate of `compute_exact_gain` for each non-neighbour of `node`, else -inf."""
        candidates = np.flatnonzero(~self.adjacency[node] & (np.arange(self.node_count) != node))
        gains = np.full(self.node_count, -np.inf)
        gains[candidates] = self._compute_gains(node, np.flatnonzero(self.adjacency[node]), candidates, APPROXIMATE)
        return gains

    def estimate_all_gains(self) -> np.ndarray:
        nodes = track_progress(range(self.node_count), "Testing each pair")
        return np.array([self.estimate_gains(node) for node in nodes])

    def add_edges(self) -> None:
        """Add edges by lazy greedy search: test the best estimated pair exactly, and add it if it is still the best."""
        gains = self.estimate_all_gains()
        is_exact = np.zeros_like(self.adjacency)
        for iteration in count():
            report_progress(iteration / (iteration + 5 * self.node_count), "Adding edges")  # the total is unknown
            a, b = divmod(int(np.argmax(gains + gains.T)), self.node_count)
            if gains[a, b] + gains[b, a] <= self.edge_penalty:
                return
            estimated_edges = [edge for edge in ((a, b), (b, a)) if not is_exact[edge]]
            for edge in estimated_edges:
                gains[edge], is_exact[edge] = self.compute_exact_gain(*edge), True
            if not estimated_edges:
                self.adjacency[a, b] = self.adjacency[b, a] = True
                gains[[a, b]], is_exact[[a, b]] = [self.estimate_gains(a), self.estimate_gains(b)], False

    def remove_edges(self, marginal_gains: np.ndarray) -> None:
        """Remove edges without a gain, by ascending `marginal_gains`: large conditioning sets leave a test no power."""
        changed = set(range(self.node_count))
        while changed:
            edges = [(a, b) for a, b in np.argwhere(np.triu(self.adjacency)) if a in changed or b in changed]
            changed = set()
            for a, b in track_progress(sorted(edges, key=marginal_gains.__getitem__), "Dropping edges"):
                if self.compute_exact_gain(a, b) + self.compute_exact_gain(b, a) <= self.edge_penalty:
                    self.adjacency[a, b] = self.adjacency[b, a] = False
                    changed |= {a, b}

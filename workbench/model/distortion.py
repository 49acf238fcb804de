"""Detects interventional queries that the CPTs of a model without training rows would answer with bias."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import networkx as nx
import numpy as np
from scipy.special import chdtrc

from workbench.errors import InsufficientDataError
from workbench.graph.provenance import Provenance
from workbench.graph.separation import find_causal_path_nodes
from workbench.messages import format_names, quote_name

_CLUSTER_TEST_LEVEL = 0.01


class RowsRequiredError(InsufficientDataError):
    """The query needs the training rows, and the model was loaded without them."""


def _raise_rows_required(cause: str) -> NoReturn:
    raise RowsRequiredError(f"{cause}. Ask the project, or fit the model to its rows again.", code="rows_required")


@dataclass(frozen=True)
class Distortions:
    """Properties of the training rows, saved so that a loaded model can reject queries that its CPTs bias.

    Attributes
    ----------
    coarsened
        The variables that were binned or merged.
    clustered
        The variables whose distribution differs between clusters.
    """

    coarsened: frozenset[str] = frozenset()
    clustered: frozenset[str] = frozenset()

    def validate_path(self, graph: nx.DiGraph, treatments: Collection[str], outcome: str) -> None:
        """Raise RowsRequiredError if binning or clustering biases the effect of `treatments` on `outcome`.

        A CPT on a causal path in `graph` is biased if a coarsened parent is d-connected to a treatment given
        the uncoarsened parents.
        """
        path_nodes, label = find_causal_path_nodes(graph, treatments, outcome), quote_name(outcome)
        if self.clustered.intersection(treatments) and self.clustered & path_nodes:
            _raise_rows_required(f"The saved tables pool all groups, which could fake or hide an effect on {label}")
        for name in sorted(path_nodes):
            parents = set(graph.pred[name]) - set(treatments)
            exact_parents = {parent for parent in parents - self.coarsened if isinstance(parent, str)}
            connected_parents = format_names(
                parent
                for parent in sorted(parents & self.coarsened)
                if not nx.is_d_separator(graph, {parent}, set(treatments), exact_parents)
            )
            if connected_parents:
                _raise_rows_required(
                    f"The saved tables hold {connected_parents} only in bins, which would distort the effect on {label}"
                )


def validate_absent_path(provenance: Provenance, treatment: str, outcome: str) -> None:
    """Raise RowsRequiredError if, in `provenance`, only the learner excludes a path from `treatment` to `outcome`."""
    if provenance.find_exclusion(treatment, outcome) is None:
        endpoints = f"from {quote_name(treatment)} to {quote_name(outcome)}"
        _raise_rows_required(f"The learner found no path {endpoints}, which does not show that there is no effect")


def is_cluster_dependent(codes: np.ndarray, clusters: np.ndarray) -> bool:
    """Return whether a chi-squared test rejects the independence of the state `codes` and `clusters`."""
    states, clusters = (np.unique(values[codes >= 0], return_inverse=True)[1] for values in (codes, clusters))
    cardinality = states.max() + 1
    cells, counts = np.unique(clusters * cardinality + states, return_counts=True)
    margin_products = np.bincount(clusters)[cells // cardinality] * np.bincount(states)[cells % cardinality]
    statistic = len(states) * ((counts**2 / margin_products).sum() - 1)
    degrees_of_freedom = states.max() * clusters.max()
    return bool(degrees_of_freedom and chdtrc(degrees_of_freedom, statistic) < _CLUSTER_TEST_LEVEL)

"""The DAG extensions of a model's PDAG that an intervention can distinguish, each with its network."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import networkx as nx
import numpy as np

from workbench.errors import NotIdentifiedError
from workbench.graph.causal_graph import CausalGraph, Pair, build_parent_map, find_unshielded_colliders, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.orientations import list_dag_extensions
from workbench.graph.separation import find_ancestors, find_descendants
from workbench.messages import format_pairs
from workbench.model.confounding import (
    CptFitter,
    LatentConfoundingError,
    build_query_network,
    describe_possible_confounding,
)
from workbench.model.cpt import ProbabilityTable, normalize_rows, validate_cpt_size
from workbench.model.distortion import RowsRequiredError
from workbench.model.inference.circuit import BayesianNetwork
from workbench.model.inference.engine import InferenceTooLargeError
from workbench.model.inference.posterior import compute_joint_distributions

ANSWER_TOLERANCE = 1e-9  # smaller differences between answers are rounding error


@dataclass(frozen=True, eq=False)
class DagExtensions:
    """Builds and caches a network for each DAG extension of `pdag`. `reference` is the model's own network."""

    pdag: CausalGraph
    reference: BayesianNetwork
    fit_cpt: CptFitter | None
    _network_cache: dict[frozenset[DirectedEdge], BayesianNetwork] = field(default_factory=dict)

    @cached_property
    def _possible_edge_graph(self) -> nx.DiGraph:
        undirected = self.pdag.undirected_edges
        graph = nx.DiGraph([*self.pdag.directed_edges, *undirected, *(edge[::-1] for edge in undirected)])
        graph.add_nodes_from(self.pdag.nodes)
        return graph

    def find_possible_ancestors(self, names: Iterable[str], intervened: Collection[str] = ()) -> set[str]:
        """Return `names` and their possible ancestors, after removing the edges into `intervened`."""
        graph = self._possible_edge_graph
        mutilated = nx.restricted_view(graph, [], graph.in_edges(intervened)) if intervened else graph
        return find_ancestors(mutilated, list(names))

    def find_possible_descendants(self, names: Iterable[str]) -> set[str]:
        """Return `names` and their possible descendants."""
        return find_descendants(self._possible_edge_graph, list(names))

    def find_relevant_undirected_edges(self, intervened: Collection[str], ancestors: Collection[str]) -> list[Pair]:
        """Return the undirected edges whose orientation can affect a query with the possible `ancestors`.

        Markov equivalent DAGs share one joint distribution, so only the parents of `intervened` matter. An edge
        of an ambiguous triple also matters between `intervened` and the target, since it can block the path.
        """
        treatments = set(intervened).intersection(ancestors)
        undirected_edges = {edge for edge in self.pdag.undirected_edges if treatments.intersection(edge)}
        path_nodes = self.find_possible_descendants(treatments).intersection(ancestors)
        for a, middle, b in self.pdag.ambiguous_triples:
            if middle in path_nodes:
                undirected_edges |= {make_pair(a, middle), make_pair(b, middle)} & self.pdag.undirected_edges
        confounded = path_nodes.intersection(chain(*self.pdag.bidirected_edges))
        undirected_edges |= {edge for edge in self.pdag.undirected_edges if confounded.intersection(edge)}
        return sorted(undirected_edges)

    def enumerate_networks(
        self, intervened: Collection[str], ancestors: Collection[str]
    ) -> tuple[list[Pair], list[BayesianNetwork]]:
        """Return the relevant undirected edges, and a network for each of their orientations."""
        path_nodes = self.find_possible_descendants(intervened).intersection(ancestors)
        if not path_nodes <= set(intervened) and (
            pairs := list(filter(set(ancestors).issuperset, self.pdag.possibly_confounded_pairs))
        ):
            raise LatentConfoundingError(describe_possible_confounding(pairs), code="not_identified")
        if not (undirected_edges := self.find_relevant_undirected_edges(intervened, ancestors)):
            return [], [self.get_reference_network(ancestors, intervened)]
        reference_dag = self.reference.directed_edges
        dags = list_dag_extensions(self.pdag, undirected_edges, reference_dag, intervened).dags
        if self.pdag.bidirected_edges:
            return undirected_edges, [self.refit_network(dag, ancestors, intervened) for dag in dags]
        network_by_colliders = {find_unshielded_colliders(reference_dag): self.reference}
        self._network_cache[reference_dag] = self.reference
        for dag in dags:
            colliders = find_unshielded_colliders(dag)
            if dag not in self._network_cache:
                self._network_cache[dag] = self._reorient_network(dag, network_by_colliders.get(colliders))
            network_by_colliders.setdefault(colliders, self._network_cache[dag])
        return undirected_edges, [self._network_cache[dag] for dag in dags]

    def get_reference_network(self, targets: Collection[str], intervened: Collection[str]) -> BayesianNetwork:
        """Return a network for intervening on `intervened`, with undirected edges oriented as in `reference`."""
        if self.pdag.bidirected_edges and intervened:
            return self.refit_network(self.reference.directed_edges, targets, intervened)
        return self.reference

    def refit_network(
        self, dag: frozenset[DirectedEdge], targets: Collection[str], intervened: Collection[str]
    ) -> BayesianNetwork:
        """Return a network on `dag` for intervening on `intervened`, reusing each CPT with unchanged parents."""

        def get_or_fit_cpt(name: str, parents: tuple[str, ...]) -> ProbabilityTable:
            if {*parents} == {*self.reference.tables[name].parents}:
                return self.reference.tables[name]
            if self.fit_cpt is None:
                raise RowsRequiredError(
                    "Trying other edges needs the rows. Fit the model to a table first.", code="rows_required"
                )
            return self.fit_cpt(name, parents)

        return build_query_network(self.pdag.with_dag(dag), targets, intervened, get_or_fit_cpt)

    def _reorient_network(self, dag: frozenset[DirectedEdge], equivalent: BayesianNetwork | None) -> BayesianNetwork:
        """Return the network for `dag`.

        Given a Markov `equivalent` network, the CPTs are derived from its joint distribution, because refitted
        CPTs would differ by the effect of the prior.
        """
        base, fit_cpt = equivalent or self.reference, self.fit_cpt
        parents = build_parent_map(self.pdag.nodes, dag)
        changed = {name: parents[name] for name in parents if {*base.tables[name].parents} != {*parents[name]}}
        if equivalent or not fit_cpt:
            try:
                return BayesianNetwork({**base.tables, **_derive_cpts_from_joint(base, changed)})
            except InferenceTooLargeError:
                if not fit_cpt:
                    raise
        return BayesianNetwork({**base.tables, **{name: fit_cpt(name, parents[name]) for name in changed}})


def _derive_cpts_from_joint(base: BayesianNetwork, parents: dict[str, tuple[str, ...]]) -> dict[str, ProbabilityTable]:
    """Return the CPT of each variable given its `parents`, from the joint distribution of `base`."""
    families = [(*new_parents, name) for name, new_parents in parents.items()]
    for family in families:
        validate_cpt_size(family[-1], family[:-1], [base.tables[member].values.shape[-1] for member in family])
    tables = {}
    for name, joint in zip(parents, compute_joint_distributions(base, families), strict=True):
        counts = base.tables[name].counts
        expected_counts = None if counts is None else joint * counts.sum()
        tables[name] = ProbabilityTable(parents[name], normalize_rows(joint), expected_counts)
    return tables


def find_influential_edges(
    undirected_edges: Sequence[Pair],
    dags: Sequence[frozenset[DirectedEdge]],
    answers: np.ndarray,
    sampling_error: float = 0.0,
) -> tuple[Pair, ...]:
    """Return the `undirected_edges` whose orientation changes the range of `answers`, largest change first.

    `answers` has one row per DAG in `dags`. If the answers differ but no single edge explains it, return all.
    """
    tolerance = ANSWER_TOLERANCE + 4 * sampling_error
    if not undirected_edges or np.ptp(answers, axis=0).max() <= tolerance:
        return ()
    shifts = {}
    for edge in undirected_edges:
        is_forward = np.array([edge in dag for dag in dags])
        if is_forward.any() and not is_forward.all():
            differences = (bound(answers[is_forward], 0) - bound(answers[~is_forward], 0) for bound in (np.min, np.max))
            shifts[edge] = max(np.abs(difference).max() for difference in differences)
    influential_edges = [edge for edge in shifts if shifts[edge] > tolerance]
    return tuple(sorted(influential_edges, key=lambda edge: -shifts[edge]) or undirected_edges)


def validate_no_influential_edges(edges: Collection[Pair]) -> None:
    """Raise NotIdentifiedError if there are `edges` on whose orientation a query depends."""
    if edges:
        raise NotIdentifiedError(
            f"The answer depends on the unsettled direction of {format_pairs(edges)}. "
            "Settle it, or use query_range for the range of possible answers.",
            code="unoriented_edges",
        )

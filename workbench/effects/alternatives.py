"""The alternative graphs over which an effect is estimated, each with its identification.

Each orientation of the relevant undirected edges is one alternative. The unreviewed parts of a learned
graph are uncertain too: an absent path is estimated as if the direct edge existed, and other plausible
graphs widen the interval.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import pairwise

import networkx as nx

from workbench.effects.identification import (
    Estimand,
    Identification,
    IdentificationMethod,
    identify_effect,
    is_identification_valid,
)
from workbench.graph.causal_graph import CausalGraph, Pair, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.orientations import list_dag_extensions
from workbench.graph.provenance import Provenance
from workbench.graph.separation import find_ancestors, find_causal_path_nodes, find_descendants
from workbench.messages import format_path, quote_name
from workbench.model.confounding import describe_possible_confounding
from workbench.model.network import Model

_MIN_SUPPORT = 0.15
_MAX_BOOTSTRAP_ALTERNATIVES = 4

# Maps candidate covariates and an identification to the candidates that the data flag as confounders.
type ConfounderScreen = Callable[[Collection[str], Identification], Collection[str]]


class AlternativeRole(Enum):
    """How an alternative graph contributes to the reported range and interval."""

    ORIENTATION = auto()  # a DAG extension of the graph; counts in the range
    REVERSAL = auto()  # an unreviewed edge reversed; counts in the range of `effect`
    PLAUSIBLE = auto()  # only widens the interval


@dataclass(eq=False)
class AlternativeGraph:
    """One identification and the `diagrams` that share it. `edges` are those that the model's DAG lacks."""

    identification: Identification
    role: AlternativeRole
    diagrams: list[CausalGraph] = field(default_factory=list)
    edges: tuple[DirectedEdge, ...] = ()
    description: str = "As drawn"


@dataclass(frozen=True, eq=False)
class IdentificationPlan:
    """The alternative graphs of one estimand.

    Attributes
    ----------
    alternatives
        The first is the model's own DAG.
    undirected_edges
        The undirected edges whose orientations were enumerated.
    assumed_edges
        The treatment → outcome edges that were added because no path exists and no person excluded one.
    is_complete
        Whether every orientation of `undirected_edges` is among the alternatives.
    """

    alternatives: list[AlternativeGraph]
    undirected_edges: list[Pair]
    assumed_edges: tuple[DirectedEdge, ...]
    is_complete: bool = True


def plan_alternatives(model: Model, estimand: Estimand, screen: ConfounderScreen) -> IdentificationPlan:
    """List and identify the alternative graphs of `model` for `estimand`. `screen` flags missed confounders."""
    pdag, provenance, model_dag = model.pdag, model.provenance, model.network.directed_edges
    targets = [*estimand.query_variables, *(estimand.treatments if provenance.is_learned else ())]
    ancestors = model.dag_extensions.find_possible_ancestors(targets)
    undirected_edges = model.dag_extensions.find_relevant_undirected_edges(estimand.treatments, ancestors)
    dags, is_complete = [model_dag], True
    if undirected_edges:
        dags, is_complete = list_dag_extensions(pdag, undirected_edges, model_dag, estimand.treatments)
    alternatives: list[AlternativeGraph] = []
    assumed_edges: dict[DirectedEdge, None] = {}

    def add_alternative(diagram: CausalGraph, role: AlternativeRole, edges: Sequence[DirectedEdge]) -> None:
        """Add `diagram`, which differs from the model's DAG by having `edges`."""
        diagram, added = assume_direct_edges(diagram, estimand, provenance)
        diagram = _assume_possible_confounders(diagram, estimand)
        for alternative in alternatives:
            if is_identification_valid(alternative.identification, diagram, estimand):
                alternative.diagrams += [diagram] * (role is alternative.role)
                return
        identification = identify_conservatively(diagram, estimand, provenance, model.max_covariates)
        if identification.failure_reason and (doubtful := diagram.bidirected_edges - pdag.bidirected_edges):
            nearest = [pair for pair in doubtful if not set(pair).isdisjoint(estimand.treatments)]
            identification = replace(identification, failure_reason=describe_possible_confounding(nearest or doubtful))
        if role is AlternativeRole.ORIENTATION or identification.method is not IdentificationMethod.UNIDENTIFIED:
            description = f"If {', '.join(map(format_path, edges[:3]))}" if edges else "As drawn"
            alternatives.append(AlternativeGraph(identification, role, [diagram], tuple(edges), description))
            assumed_edges.update(dict.fromkeys(added if role is AlternativeRole.ORIENTATION else ()))

    diagrams = [pdag.with_dag(dag) for dag in sorted(dags, key=lambda dag: len(dag - model_dag))]
    for diagram in diagrams:
        reoriented_edges = (edge for edge in diagram.directed_edges - model_dag if make_pair(*edge) in undirected_edges)
        add_alternative(diagram, AlternativeRole.ORIENTATION, sorted(reoriented_edges))
    if provenance.is_learned:
        first_diagram = diagrams[0]
        if not any(alternative.identification.has_effect for alternative in alternatives):
            for diagram, edges in _remove_reverse_paths(first_diagram, estimand, provenance):
                add_alternative(diagram, AlternativeRole.REVERSAL, [edge[::-1] for edge in edges])
        for edge in _list_plausible_edges(first_diagram, estimand, provenance, assumed_edges):
            diagram = first_diagram.edit_edges([edge], [edge[::-1]])
            if nx.is_directed_acyclic_graph(diagram.latent_dag):
                add_alternative(diagram, AlternativeRole.PLAUSIBLE, [edge])
        if widened := _add_missed_confounders(alternatives, estimand, provenance, screen):
            alternatives.append(widened)
    return IdentificationPlan(alternatives, undirected_edges, tuple(assumed_edges), is_complete)


def _assume_possible_confounders(diagram: CausalGraph, estimand: Estimand) -> CausalGraph:
    """Return `diagram`, one member of a PAG, with the confounders under which an identification holds for them all.

    For adjustment it suffices that the causal paths start with unconfounded edges (the generalized adjustment
    criterion; Perković et al. 2018). Any other formula must hold with a confounder wherever one is possible.
    """
    if not diagram.possibly_confounded_pairs:
        return diagram
    local = diagram.assume_confounders(estimand.treatments)
    identification = identify_effect(local, estimand)
    is_adjustment = identification.method is IdentificationMethod.ADJUSTMENT and len(estimand.treatments) == 1
    if (is_adjustment and not identification.affected_evidence) or identification.failure_reason:
        return local
    return diagram.assume_confounders(diagram.nodes)


def assume_direct_edges(
    diagram: CausalGraph, estimand: Estimand, provenance: Provenance
) -> tuple[CausalGraph, list[DirectedEdge]]:
    """Add treatment → outcome to `diagram` where no directed path joins them and no person excluded it.

    Return the new diagram and the added edges. A graph that was not learned is unchanged.
    """
    added = []
    for name in estimand.treatments if provenance.is_learned else ():
        edge = name, estimand.outcome
        has_path = any(nx.has_path(diagram.latent_dag, *endpoints) for endpoints in (edge, edge[::-1]))
        if not has_path and provenance.find_exclusion(*edge) is None:
            diagram = diagram.edit_edges([edge])
            added.append(edge)
    return diagram, added


def identify_conservatively(
    diagram: CausalGraph, estimand: Estimand, provenance: Provenance, max_covariates: int
) -> Identification:
    """Identify `estimand` in `diagram`, and enlarge the adjustment set if the graph was learned.

    The additions are the treatments' other parents (double selection) and, if they fit within
    `max_covariates`, the variables that background knowledge puts before every treatment.
    """
    identification = identify_effect(diagram, estimand)
    if not (provenance.is_learned and identification.is_adjustment):
        return identification
    treatments = identification.treatments
    candidates = _list_candidate_confounders(diagram, estimand, identification, provenance)
    parents = {name for name in candidates if any((name, child) in diagram.directed_edges for child in treatments)}
    earlier = {name for name in candidates if all(provenance.is_earlier(name, treatment) for treatment in treatments)}
    is_within_limit = len(parents | earlier | identification.adjustment_set) <= max_covariates
    for names in ([parents | earlier] if is_within_limit and earlier - parents else []) + [parents]:
        if not names or is_identification_valid(identification.add_covariates(names), diagram, estimand):
            return identification.add_covariates(names)
    return identification


def find_unreviewed_edges(model: Model, plan: IdentificationPlan, estimand: Estimand) -> tuple[DirectedEdge, ...]:
    """Return the learned, unreviewed edges on the causal paths of `plan`, those out of a treatment first."""
    graph = plan.alternatives[0].diagrams[0].latent_dag
    path_nodes = find_causal_path_nodes(graph, estimand.treatments, estimand.outcome)
    sources = path_nodes.union(estimand.treatments)
    path_edges = (edge for edge in model.network.directed_edges if edge[0] in sources and edge[1] in path_nodes)
    edges = [edge for edge in path_edges if not model.provenance.is_reviewed(*edge)]
    return tuple(sorted(edges, key=lambda edge: (edge[0] not in estimand.treatments, edge)))


def _list_candidate_confounders(
    diagram: CausalGraph, estimand: Estimand, identification: Identification, provenance: Provenance
) -> list[str]:
    """Return the variables of `diagram` that could be confounders omitted from `identification`."""
    excluded = find_descendants(diagram.latent_dag, [estimand.outcome, *estimand.treatments])
    excluded |= {*estimand.evidence, *identification.adjustment_set}
    candidates = (name for name in diagram.nodes if name not in excluded)
    return [name for name in candidates if not provenance.find_exclusion(name, estimand.outcome)]


def _remove_reverse_paths(
    diagram: CausalGraph, estimand: Estimand, provenance: Provenance
) -> Iterator[tuple[CausalGraph, tuple[DirectedEdge, ...]]]:
    """Yield `diagram` without the unreviewed edges on its paths from the outcome to a treatment.

    Each diagram comes with the unreviewed edges of one such path.
    """
    outcome, graph = estimand.outcome, diagram.latent_dag
    for name in estimand.treatments:
        if provenance.find_exclusion(name, outcome) is None and nx.has_path(graph, outcome, name):
            path_nodes = find_descendants(graph, [outcome]) & find_ancestors(graph, [name])
            path_edges = filter(path_nodes.issuperset, diagram.directed_edges)
            unreviewed = {edge for edge in path_edges if not provenance.is_reviewed(*edge)}
            if not nx.has_path((edited := diagram.edit_edges(removed=unreviewed)).latent_dag, outcome, name):
                path = pairwise(nx.shortest_path(graph, outcome, name))
                yield edited, tuple(edge for edge in path if edge in unreviewed)


def _list_plausible_edges(
    diagram: CausalGraph, estimand: Estimand, provenance: Provenance, assumed_edges: Collection[DirectedEdge]
) -> Iterator[DirectedEdge]:
    """Yield the plausible edges at a treatment that `diagram` lacks or has in the opposite direction."""
    for name, outcome in assumed_edges:  # the collider was oriented assuming that the two are nonadjacent
        for child in sorted(set(diagram.latent_dag.succ[name]) & set(diagram.latent_dag.succ[outcome])):
            if not provenance.is_reviewed(name, child):
                yield child, name
    edges, treatments, candidates = diagram.directed_edges, estimand.treatments, []
    for source, target, support in sorted(provenance.support, key=lambda entry: -entry[2]):
        is_relevant = target in treatments or (source in treatments and (target, source) in edges)
        if support < _MIN_SUPPORT or not is_relevant or (source, target) in edges:
            continue
        if {source, target} <= set(diagram.nodes) and provenance.find_exclusion(source, target) is None:
            candidates.append((source, target))
    yield from candidates[:_MAX_BOOTSTRAP_ALTERNATIVES]


def _add_missed_confounders(
    alternatives: list[AlternativeGraph], estimand: Estimand, provenance: Provenance, screen: ConfounderScreen
) -> AlternativeGraph | None:
    """Return an alternative that also adjusts for the confounders that `screen` flags, or None."""
    for alternative in alternatives:
        if (identification := alternative.identification).is_adjustment:
            # A variable that is a descendant in one orientation may be a confounder in another.
            candidates, diagram = max(
                (
                    (_list_candidate_confounders(item, estimand, identification, provenance), item)
                    for item in alternative.diagrams
                ),
                key=lambda entry: len(entry[0]),
            )
            names = screen(candidates, identification)
            if names and is_identification_valid(widened := identification.add_covariates(names), diagram, estimand):
                description = f"If {' or '.join(map(quote_name, sorted(names)[:3]))} were a common cause too"
                return AlternativeGraph(widened, AlternativeRole.PLAUSIBLE, [diagram], (), description)
            break
    return None

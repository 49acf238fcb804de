"""The ID and IDC algorithms, which are complete for graphs with latent confounders.

References: Tian and Pearl (2002) for c-factors; Shpitser and Pearl (2006) for completeness and conditioning.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import networkx as nx

from workbench.graph.causal_graph import CausalGraph
from workbench.graph.districts import (
    extract_ancestral_subgraph,
    find_conditioning_sets,
    find_district,
    sort_topologically,
)
from workbench.graph.separation import find_ancestors, find_descendants


@dataclass(frozen=True)
class ConditionalFactor:
    """P(variable | conditioning_set)."""

    variable: str
    conditioning_set: tuple[str, ...]


@dataclass(frozen=True)
class Sum:
    """The product of `terms`, summed over `variables`."""

    variables: frozenset[str]
    terms: tuple[Expression, ...]


@dataclass(frozen=True)
class Ratio:
    numerator: Expression
    denominator: Expression


type Expression = ConditionalFactor | Sum | Ratio


@dataclass(frozen=True)
class Formula:
    """`expression` is P(targets, evidence | do(treatments), baseline), in terms of the observed distribution.

    Attributes
    ----------
    baseline
        Variables that neither a treatment nor a latent confounder affects. They are averaged over the rows.
    fixed_evidence
        Evidence that the expression treats as set, by the second rule of the do-calculus.
    """

    expression: Expression
    baseline: frozenset[str]
    fixed_evidence: frozenset[str]


@dataclass(frozen=True)
class Hedge:
    """The witness of non-identifiability: a confounded set that holds a treatment and one of its effects."""

    variables: frozenset[str]


def identify_formula(
    graph: CausalGraph, treatments: Collection[str], targets: Collection[str], evidence: Collection[str] = ()
) -> Formula | Hedge:
    """Identify P(targets | do(treatments), evidence) in `graph`.

    Return a `Hedge` if it is not identifiable.
    """
    graph = extract_ancestral_subgraph(graph, [*targets, *evidence])
    dag = graph.latent_dag.subgraph(set(graph.nodes)).copy()
    treatments = set(treatments).intersection(dag)
    baseline = set(dag) - find_descendants(dag, treatments.union(*graph.bidirected_edges))
    result = _identify_joint(graph, dag, treatments, {*targets, *evidence}, baseline)
    if not isinstance(result, Hedge):
        return Formula(result, frozenset(baseline), frozenset())
    fixed, remaining = set[str](), set(evidence)
    latent_dag = graph.latent_dag

    def can_exchange_for_intervention(name: str) -> bool:
        """Return whether rule 2 of the do-calculus turns the observation of `name` into an intervention."""
        removed_edges = [*latent_dag.in_edges(treatments | fixed), *latent_dag.out_edges(name)]
        mutilated = nx.restricted_view(latent_dag, [], removed_edges)
        return nx.is_d_separator(mutilated, set(targets), {name}, treatments | fixed | remaining - {name})

    while (name := next(filter(can_exchange_for_intervention, sorted(remaining)), None)) is not None:
        fixed.add(name)
        remaining.remove(name)
    result = _identify_joint(graph, dag, treatments | fixed, {*targets, *remaining}, set())
    return result if isinstance(result, Hedge) else Formula(result, frozenset(), frozenset(fixed))


def list_factors(expression: Expression) -> Iterator[ConditionalFactor]:
    match expression:
        case ConditionalFactor():
            yield expression
        case Sum(_, terms):
            for term in terms:
                yield from list_factors(term)
        case Ratio(numerator, denominator):
            yield from list_factors(numerator)
            yield from list_factors(denominator)


def _identify_joint(
    graph: CausalGraph, dag: nx.DiGraph, treatments: set[str], targets: set[str], baseline: set[str]
) -> Expression | Hedge:
    """Identify P(targets | do(treatments), baseline) by the c-component factorization of Tian and Pearl."""
    order, conditioning_sets = sort_topologically(graph), find_conditioning_sets(graph)
    bidirected_edges = graph.bidirected_edges
    relevant = find_ancestors(nx.restricted_view(dag, treatments, []), targets) - baseline
    terms: list[Expression] = []
    components = {frozenset(find_district(name, bidirected_edges, relevant)) for name in relevant}
    for component in sorted(components, key=sorted):
        members = find_district(min(component), bidirected_edges, dag)
        factor = _sum_out((), [ConditionalFactor(name, conditioning_sets[name]) for name in order if name in members])
        while members != component:
            ancestors = find_ancestors(dag.subgraph(members), component)
            if ancestors == members:
                return Hedge(frozenset(members))
            factor = _sum_out(members - ancestors, [factor])
            members = find_district(min(component), bidirected_edges, ancestors)
            if members != ancestors:
                ordered = [name for name in order if name in ancestors]
                ratios = [
                    Ratio(_sum_out(ordered[index + 1 :], [factor]), _sum_out(ordered[index:], [factor]))
                    for index, name in enumerate(ordered)
                    if name in members
                ]
                factor = _sum_out((), ratios)
        terms.append(factor)
    return _sum_out(relevant - targets, terms)


def _sum_out(variables: Collection[str], terms: Collection[Expression]) -> Expression:
    return Sum(frozenset(variables), tuple(terms))

"""Identification: how an interventional distribution follows from the observed one, given one graph."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import networkx as nx

from workbench.effects.id_algorithm import Formula, Hedge, identify_formula
from workbench.graph.causal_graph import CausalGraph
from workbench.graph.districts import sort_topologically
from workbench.graph.separation import find_ancestors, find_causal_path_nodes, find_descendants
from workbench.model.confounding import describe_confounding


class IdentificationMethod(StrEnum):
    NO_EFFECT = "no effect"
    ADJUSTMENT = "adjustment"
    SEQUENTIAL = "sequential adjustment"
    FORMULA = "formula"
    UNIDENTIFIED = "unidentified"


@dataclass(frozen=True)
class Estimand:
    """The variables of P(outcome | do(treatments), evidence). `rule_inputs` has (treatment, input) pairs."""

    outcome: str
    treatments: tuple[str, ...]
    evidence: tuple[str, ...] = ()
    rule_inputs: tuple[tuple[str, str], ...] = ()

    @property
    def input_names(self) -> list[str]:
        """The variables on which the rules depend."""
        return [name for _, name in self.rule_inputs]

    @property
    def query_variables(self) -> list[str]:
        """The outcome, the evidence and the inputs of the rules."""
        return [self.outcome, *self.evidence, *self.input_names]


@dataclass(frozen=True)
class Identification:
    """The result of identification.

    Attributes
    ----------
    histories
        The treatments that matter, in causal order, each with the covariates to adjust for.
    affected_evidence
        The evidence that cannot be applied by selecting rows, because it comes after a treatment.
    failure_reason
        Why there is no estimand, if `method` is UNIDENTIFIED.
    """

    method: IdentificationMethod
    histories: tuple[tuple[str, frozenset[str]], ...] = ()
    affected_evidence: frozenset[str] = frozenset()
    formula: Formula | None = None
    failure_reason: str = ""

    @property
    def treatments(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.histories)

    @property
    def adjustment_set(self) -> frozenset[str]:
        return frozenset().union(*(history for _, history in self.histories)) - set(self.treatments)

    @property
    def has_effect(self) -> bool:
        return self.method is not IdentificationMethod.NO_EFFECT

    @property
    def is_adjustment(self) -> bool:
        """Whether `method` is adjustment for covariates, at once or sequentially."""
        return self.method in (IdentificationMethod.ADJUSTMENT, IdentificationMethod.SEQUENTIAL)

    def add_covariates(self, names: Collection[str]) -> Identification:
        return replace(self, histories=tuple((name, history.union(names)) for name, history in self.histories))


def identify_effect(diagram: CausalGraph, estimand: Estimand) -> Identification:
    """Identify `estimand` by adjustment if possible, then by sequential adjustment, then by the ID algorithm.

    An adjustment set is the efficient one of Henckel, Perković and Maathuis (2022) wherever that is valid.
    """
    problem = _IdentificationProblem.from_estimand(diagram, estimand)
    if not (treatments := problem.treatments):
        return Identification(IdentificationMethod.NO_EFFECT)
    for histories in problem.propose_histories():
        if problem.is_valid(histories):
            is_sequential = histories[0] - set(treatments) != histories[-1] - set(treatments)
            method = IdentificationMethod.SEQUENTIAL if is_sequential else IdentificationMethod.ADJUSTMENT
            return Identification(method, tuple(zip(treatments, histories, strict=True)), problem.affected_evidence)
    inputs = {name for names in problem.rule_inputs.values() for name in names} - set(treatments)
    formula = identify_formula(diagram, treatments, {estimand.outcome, *inputs}, set(estimand.evidence) - inputs)
    if isinstance(formula, Hedge):
        treatment = min(formula.variables.intersection(treatments) or treatments)
        effects = formula.variables & (find_descendants(diagram.latent_dag, [treatment]) - {treatment})
        reason = describe_confounding(treatment, effects or [estimand.outcome])
        return Identification(IdentificationMethod.UNIDENTIFIED, failure_reason=reason)
    baselines = tuple((name, formula.baseline) for name in treatments)
    affected_evidence = frozenset(estimand.evidence) - formula.baseline
    return Identification(IdentificationMethod.FORMULA, baselines, affected_evidence, formula)


def is_identification_valid(identification: Identification, diagram: CausalGraph, estimand: Estimand) -> bool:
    """Return whether `identification`, found in another graph, gives the effect in `diagram` too."""
    problem = _IdentificationProblem.from_estimand(diagram, estimand)
    if identification.method in (IdentificationMethod.FORMULA, IdentificationMethod.UNIDENTIFIED):
        return identify_effect(diagram, estimand) == identification
    return (
        problem.treatments == identification.treatments
        and problem.affected_evidence == identification.affected_evidence
        and problem.is_valid([history for _, history in identification.histories])
    )


@dataclass(frozen=True, eq=False)
class _IdentificationProblem:
    """An estimand in one graph, reduced to the treatments that can matter."""

    graph: nx.DiGraph
    treatments: tuple[str, ...]
    targets: frozenset[str]  # the outcome, and the evidence that treatments affect
    affected_evidence: frozenset[str]
    selection_evidence: frozenset[str]  # selects rows; also adjusted for, since values vary within a bin
    rule_inputs: Mapping[str, frozenset[str]]

    @classmethod
    def from_estimand(cls, diagram: CausalGraph, estimand: Estimand) -> _IdentificationProblem:
        graph = diagram.latent_dag
        inputs = {name: frozenset(b for a, b in estimand.rule_inputs if a == name) for name in estimand.treatments}
        ancestors = _find_mutilated_ancestors(graph, [estimand.outcome, *estimand.evidence], inputs)
        treatments = [name for name in estimand.treatments if name in ancestors]
        if len(treatments) > 1:
            rule_edges = [(source, target) for target, source in estimand.rule_inputs]
            order = sort_topologically(diagram.edit_edges(rule_edges))
            treatments.sort(key=order.index)
        affected = frozenset(find_descendants(graph, treatments).intersection(estimand.evidence))
        targets, selected = affected | {estimand.outcome}, frozenset(estimand.evidence) - affected
        return cls(graph, tuple(treatments), targets, affected, selected, {name: inputs[name] for name in treatments})

    def propose_histories(self) -> Iterator[list[frozenset[str]]]:
        """Yield the parents of the causal paths, then with the treatments' parents, then all ancestors.

        If any set is valid for one treatment, the last one is (van der Zander, Liśkiewicz and Textor 2014).
        """
        graph, treatments = self.graph, self.treatments
        paths = set().union(*(find_causal_path_nodes(graph, treatments, target) for target in self.targets))
        efficient = {parent for name in paths | self.targets for parent in graph.predecessors(name)} | self.targets
        parents = {parent for name in treatments for parent in graph.predecessors(name)}
        rule_inputs = frozenset().union(*self.rule_inputs.values())
        ancestors = find_ancestors(graph, [*self.targets, *self.selection_evidence, *treatments, *rule_inputs])
        descendants_by_stage = [find_descendants(graph, treatments[index:]) for index in range(len(treatments))]
        exclusions = [[descendants_by_stage[0]] * len(treatments), descendants_by_stage][: len(treatments)]
        for candidates in (efficient, efficient | parents, ancestors):
            measured = frozenset(name for name in candidates if isinstance(name, str)) | rule_inputs
            for exclusion in exclusions:
                yield [
                    (measured - excluded).union(self.selection_evidence, treatments[:index])
                    for index, excluded in enumerate(exclusion)
                ]

    def is_valid(self, histories: Sequence[frozenset[str]]) -> bool:
        """Return whether `histories` meet the sequential back-door criterion (Pearl and Robins 1995).

        The inputs of later rules count as edges.
        """
        for index, (name, history) in enumerate(zip(self.treatments, histories, strict=True)):
            if not self.rule_inputs[name] <= history or history & find_descendants(self.graph, self.treatments[index:]):
                return False
            parents = {later: self.rule_inputs[later] for later in self.treatments[index + 1 :]}
            ancestors = _find_mutilated_ancestors(self.graph, [name, *self.targets, *history], parents)
            edges = ((parent, node) for node in ancestors for parent in parents.get(node, self.graph.pred[node]))
            graph = nx.DiGraph()
            graph.add_nodes_from(ancestors)
            graph.add_edges_from(edge for edge in edges if edge[0] != name)
            if not nx.is_d_separator(graph, {name}, set(self.targets - history), set(history)):
                return False
        return True


def _find_mutilated_ancestors(
    graph: nx.DiGraph, names: Collection[str], parents: Mapping[str, Collection[str]]
) -> set[str]:
    """Return `names` and their ancestors, where `parents` replaces those of some nodes."""
    ancestors, pending = set(names), list(names)
    while pending:
        node = pending.pop()
        unvisited = set(parents.get(node, graph.pred[node])) - ancestors
        ancestors |= unvisited
        pending.extend(unvisited)
    return ancestors

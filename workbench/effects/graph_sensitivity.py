"""The sensitivity of an effect to the removal or reversal of one edge, with the estimator of `effect`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import networkx as nx
import numpy as np

from workbench.effects.alternatives import assume_direct_edges, identify_conservatively
from workbench.effects.answers import build_question
from workbench.effects.estimators.cpt import estimate_from_cpts
from workbench.effects.evaluation import estimate_identified, get_diagram, is_overridden, plan_question
from workbench.effects.identification import Identification, IdentificationMethod, is_identification_valid
from workbench.effects.question import EffectQuestion
from workbench.errors import InsufficientDataError, WorkbenchError
from workbench.graph.causal_graph import CausalGraph, Pair
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.provenance import Provenance
from workbench.graph.separation import find_ancestors, find_descendants
from workbench.model.confounding import LatentConfoundingError
from workbench.model.network import Model
from workbench.model.scenarios import VariableAssignments
from workbench.progress import mute_progress, track_progress


@dataclass(frozen=True)
class EdgeSensitivity:
    """The change `shift` in an effect if `edge` is removed or reversed, according to `kind`."""

    kind: Literal["removed", "reversed"]
    edge: DirectedEdge
    shift: float


@dataclass(frozen=True, eq=False)
class EdgeChange:
    """The `diagram` that results if a reviewer orients `edge` this way or, with `is_removed`, rejects it."""

    edge: DirectedEdge
    is_removed: bool
    diagram: CausalGraph
    endpoints: frozenset[str]  # at every time shift


@dataclass(frozen=True, eq=False)
class GraphSensitivity:
    """Estimates of `question` under the DAG of `model` and under single-edge changes to it.

    Undirected edges keep their orientation in that DAG.
    """

    model: Model
    question: EffectQuestion

    @classmethod
    def from_question(cls, model: Model, question: EffectQuestion) -> GraphSensitivity:
        """Build the analysis. For a time series, extend `model` to as many lags as `question` needs."""
        if model.training and model.training.fit_extended_model:
            with suppress(WorkbenchError):
                model = plan_question(model, question.estimand)[0]
        return cls(model, question)

    @cached_property
    def baseline(self) -> np.ndarray:
        """The means by policy and output."""
        return self.estimate_means(get_diagram(self.model), self.model.provenance)

    def estimate_change(self, change: EdgeChange) -> np.ndarray:
        """Return the means under `change`. They equal `baseline` if its adjustment set stays valid."""
        provenance, estimand = self.model.provenance, self.question.estimand
        if change.is_removed:
            endpoints = provenance.time_axis.shift_to_present(change.edge)
            provenance = replace(provenance, rejections=(*provenance.rejections, (*endpoints, "")))
        if not self._uses_cpts:
            if self._sensitive_nodes is not None and self._sensitive_nodes.isdisjoint(change.endpoints):
                return self.baseline
            diagram, _ = assume_direct_edges(change.diagram, estimand, provenance)
            if is_identification_valid(self._identification, diagram, estimand):
                return self.baseline
        return self.estimate_means(change.diagram, provenance)

    def estimate_means(self, diagram: CausalGraph, provenance: Provenance) -> np.ndarray:
        """Identify and estimate the question in `diagram`. Return the means, of shape (policies, outputs)."""
        model, estimand = self.model, self.question.estimand
        with mute_progress():
            if self._uses_cpts:
                dag = diagram.directed_edges
                network = model.dag_extensions.refit_network(dag, [estimand.outcome], estimand.treatments)
                return estimate_from_cpts(network, self.question, None).means
            diagram, identification = self._identify_in_diagram(diagram, provenance)
            if identification.method is IdentificationMethod.UNIDENTIFIED:
                raise LatentConfoundingError(identification.failure_reason, code="not_identified")
            return estimate_identified(model, self.question, identification, diagram).means

    def _identify_in_diagram(self, diagram: CausalGraph, provenance: Provenance) -> tuple[CausalGraph, Identification]:
        diagram, _ = assume_direct_edges(diagram, self.question.estimand, provenance)
        return diagram, identify_conservatively(diagram, self.question.estimand, provenance, self.model.max_covariates)

    @cached_property
    def _uses_cpts(self) -> bool:
        return self.model.training is None or is_overridden(self.model, self.question.estimand)

    @cached_property
    def _identification(self) -> Identification:
        return self._identify_in_diagram(get_diagram(self.model), self.model.provenance)[1]

    @cached_property
    def _sensitive_nodes(self) -> set[str] | None:
        """The nodes whose edges can change the estimate, or None if any edge can.

        They are restricted only if all parents of the treatments are adjusted for.
        """
        graph, estimand = get_diagram(self.model).latent_dag, self.question.estimand
        parents = {parent for name in estimand.treatments for parent in graph.pred[name]}
        identification = self._identification
        if identification.method is IdentificationMethod.ADJUSTMENT and parents <= identification.adjustment_set:
            return find_descendants(graph, [estimand.outcome, *estimand.treatments])
        return None


def list_edge_changes(model: Model, endpoints: Pair) -> Iterator[EdgeChange]:
    """Yield each acyclic removal or orientation of the edge between `endpoints`, at every time shift."""
    diagram, time_axis = get_diagram(model), model.pdag.time_axis
    shifted_edges = {edge: time_axis.unroll([edge]) for edge in (endpoints, endpoints[::-1])}
    pruned = diagram.edit_edges(removed=frozenset().union(*shifted_edges.values()))
    for edge, edges in shifted_edges.items():
        if edge in diagram.directed_edges:
            yield EdgeChange(edge, True, pruned, frozenset().union(*edges))
        elif not any(time_axis.is_backward(a, b) or nx.has_path(pruned.latent_dag, b, a) for a, b in edges):
            yield EdgeChange(edge, False, pruned.edit_edges(edges), frozenset().union(*edges))


def rank_edge_sensitivities(
    model: Model, outcome: str, do: VariableAssignments, versus: VariableAssignments, state: object = None
) -> list[EdgeSensitivity]:
    """Remove or reverse one edge at a time, and return the shifts in the effect of `do`, largest first."""
    question, output = build_question(model, outcome, do, versus, state=state)
    if model.training is None:
        raise InsufficientDataError(
            "Trying other edges needs the rows. Fit the model to a table first.", code="rows_required"
        )
    sensitivity, sensitivities = GraphSensitivity.from_question(model, question), []
    model, treatments = sensitivity.model, question.estimand.treatments
    ancestors = find_ancestors(get_diagram(model).latent_dag, [question.outcome.name, *treatments])
    edges = sorted(edge for edge in model.network.directed_edges if edge[1] in ancestors or edge[0] in treatments)
    threshold = 1e-9 * np.ptp(question.outcome.get_state_values(state))
    for edge in track_progress(list(filter(model.pdag.time_axis.is_canonical, edges)), "Trying other edges"):
        for change in list_edge_changes(model, edge):
            with suppress(WorkbenchError):  # the effect is unidentified, or the data are insufficient
                difference = (sensitivity.estimate_change(change) - sensitivity.baseline)[:, output]
                if abs(shift := float(difference[0] - difference[1])) > threshold:
                    sensitivities.append(EdgeSensitivity("removed" if change.is_removed else "reversed", edge, shift))
    return sorted(sensitivities, key=lambda entry: -abs(entry.shift))

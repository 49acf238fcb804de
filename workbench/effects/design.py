"""How the clusters and the experiments of a table change an estimate: its rows, and what it adjusts for."""

from dataclasses import dataclass, replace

from workbench.effects.identification import Identification
from workbench.effects.question import EffectQuestion
from workbench.effects.sample import MIN_ROWS, EstimationSample, select_sample
from workbench.graph.causal_graph import CausalGraph
from workbench.graph.separation import find_ancestors, find_causal_path_nodes, find_descendants
from workbench.model.network import Model


@dataclass(frozen=True)
class EstimationDesign:
    identification: Identification
    has_cluster_effects: bool = False
    natural_variables: frozenset[str] = frozenset()  # the rows in which any of them was set are left out

    def select_sample(self, model: Model, question: EffectQuestion) -> EstimationSample:
        assert model.training is not None
        return select_sample(
            model.training, question, self.identification, self.has_cluster_effects, self.natural_variables
        )


def plan_design(model: Model, outcome: str, identification: Identification, diagram: CausalGraph) -> EstimationDesign:
    """Return the design for `identification`, which was found in `diagram`.

    Cluster fixed effects apply if the treatments and all nodes on their causal paths to `outcome` vary within
    clusters, and the cluster column is no descendant of a treatment. That column is then not adjusted for.

    The environment is adjusted for, unless some environment set a treatment and no node on a causal path varies with
    it. It is then an instrument, and the comparison between environments is the experiment itself.
    """
    training, treatments = model.training, identification.treatments
    if not (training and (training.cluster_column or training.experiments)):
        return EstimationDesign(identification)
    graph = diagram.latent_dag
    path_nodes = find_causal_path_nodes(graph, treatments, outcome).difference(treatments) | {outcome}
    natural_variables = frozenset[str]()
    if experiments := training.experiments:
        natural_variables = frozenset(find_ancestors(graph, [outcome]).intersection(diagram.nodes))
        if identification.is_adjustment or (~training.find_intervened_rows(natural_variables)).sum() < MIN_ROWS:
            natural_variables = frozenset(path_nodes)
        is_treated = training.find_intervened_rows(treatments) & ~training.find_intervened_rows(natural_variables)
        if identification.is_adjustment and (path_nodes.intersection(experiments.varying) or not is_treated.any()):
            identification = identification.add_covariates([experiments.column])
    if (
        not (training.cluster_column and identification.is_adjustment)
        or training.cluster_level_variables & {*treatments, *path_nodes}
        or training.cluster_column in find_descendants(graph, treatments)
    ):
        return EstimationDesign(identification, False, natural_variables)
    histories = tuple((name, history - {training.cluster_column}) for name, history in identification.histories)
    return EstimationDesign(replace(identification, histories=histories), True, natural_variables)

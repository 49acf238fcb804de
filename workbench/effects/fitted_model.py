"""A model with its training rows, whose interventional queries agree with `effect`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields

import networkx as nx
import numpy as np
import pandas as pd

from workbench.data.experiments import Experiments, Targets
from workbench.effects.alternatives import AlternativeRole
from workbench.effects.evaluation import QuestionEvaluation, evaluate_question, is_overridden, plan_question
from workbench.effects.question import EffectQuestion, parse_question
from workbench.errors import InsufficientDataError
from workbench.graph.separation import find_ancestors, find_backdoor_path_nodes, find_causal_path_nodes
from workbench.model.bins import Bins
from workbench.model.confounding import LatentConfoundingError
from workbench.model.dag_extensions import validate_no_influential_edges
from workbench.model.fitting import fit_network
from workbench.model.network import Marginals, Model
from workbench.model.overrides import Override
from workbench.model.scenarios import VariableAssignments
from workbench.progress import track_progress


def fit(
    graph: nx.DiGraph,
    frame: pd.DataFrame,
    prior: str = "smooth",
    *,
    bins: Mapping[str, Bins] | None = None,
    overrides: Sequence[Override] = (),
    group: str | None = None,
    environment: str | None = None,
    targets: Targets | None = None,
) -> Model:
    """Fit a Bayesian network to `frame`, and keep the rows for effect estimation.

    Parameters
    ----------
    graph : networkx.DiGraph
        A DAG over columns of `frame`, such as `learn(...).graph`.
    frame : pandas.DataFrame
        The training rows. Missing values are allowed.
    prior : {"smooth", "bdeu", "k2", "mle"}, default "smooth"
        The prior of the conditional probability tables (CPTs). "mle" is maximum likelihood.
    bins : mapping of str to Bins, optional
        For each column, how a number is discretized or how categories are merged. Effects that are
        estimated from the rows do not depend on them.
    overrides : sequence of Override, optional
        An expert's probabilities, which replace the fitted ones.
    group : str, optional
        A column that identifies clusters of rows. Effects are then estimated within clusters, with
        cluster-robust intervals.
    environment, targets : optional
        As in `learn`; by default, what `graph` was learned with. Neither a variable's CPT nor an effect on or through
        it uses the rows in which it was set.

    Returns
    -------
    Model
        The fitted network. Its `notices` report what was omitted, coarsened or imputed.

    Raises
    ------
    WorkbenchError
        If `prior` is unknown, `graph` is empty or cyclic, or `frame` has no rows or lacks a column that
        `graph`, `bins` or `group` names.

    Examples
    --------
    >>> dag = nx.DiGraph([("Tutoring", "Exam score")])
    >>> fitted = wb.fit(dag, frame, bins={"Exam score": wb.Bins(cuts=[60], names=["fail", "pass"])})
    >>> fitted.variables["Exam score"].states
    ('fail', 'pass')
    """
    experiments = Experiments.from_arguments(environment, targets)
    model = fit_network(graph, frame, prior, bins=bins, overrides=overrides, group=group, experiments=experiments)
    return FittedModel(**{field.name: getattr(model, field.name) for field in fields(model)})


class FittedModel(Model):
    """A `Model` with training rows, as returned by `fit`.

    An interventional query uses exact inference in the CPTs where that is unbiased, and otherwise the
    estimator of `effect`. The attributes are those of `Model`.
    """

    def query(self, target: str, evidence: VariableAssignments = None, do: VariableAssignments = None) -> pd.Series:
        """Return the distribution of `target`, given `evidence` and under `do`.

        Parameters
        ----------
        target : str
            The variable to query.
        evidence : mapping, optional
            The observed state of each variable to condition on.
        do : mapping, optional
            For each treatment: a state, an exact dose, probabilities by state, or a `Rule`.

        Returns
        -------
        pandas.Series
            The probability of each state. If the population was trimmed for poor overlap,
            `attrs["population_fraction"]` is the fraction that remains.

        Raises
        ------
        InvalidParameterError
            If a variable or state is unknown.
        NotIdentifiedError
            If the answer depends on the direction of an undirected edge (use `query_range`), or a latent
            confounder makes it unidentifiable.
        InsufficientDataError
            If a dose lies outside the observed range, or too few rows can be compared.

        Examples
        --------
        >>> model.query("Tutoring", evidence={"Fee waiver": "yes"}).index.tolist()
        ['no', 'yes']
        """
        if (evaluation := self._evaluate_rows(target, evidence, do)) is None:
            return super().query(target, evidence, self._drop_irrelevant_intervention(target, evidence, do))
        means = [estimate.means[0] for estimate in evaluation.estimates]
        validate_no_influential_edges(evaluation.find_direction_sensitive_edges(means, includes_reversals=False))
        outcome, estimate = evaluation.question.outcome, evaluation.estimates[0]
        series = pd.Series(means[0], outcome.states, name=outcome.name)
        if estimate.population_fraction < 1:
            series.name = f"{outcome.name} (for the {estimate.population_fraction:.0%} of the rows with overlap)"
            series.attrs["population_fraction"] = estimate.population_fraction
        return series

    def query_range(
        self, target: str, evidence: VariableAssignments = None, do: VariableAssignments = None
    ) -> pd.DataFrame:
        """Return the bounds on the distribution of `target` over the orientations of the undirected edges.

        Parameters
        ----------
        target : str
            The variable to query.
        evidence : mapping, optional
            The observed state of each variable to condition on.
        do : mapping, optional
            For each treatment: a state, an exact dose, probabilities by state, or a `Rule`.

        Returns
        -------
        pandas.DataFrame
            A row for each state, with the columns `low` and `high`. If the population was trimmed for poor
            overlap, `attrs["population_fraction"]` is the fraction that remains.

        Raises
        ------
        InvalidParameterError
            If a variable or state is unknown.
        NotIdentifiedError
            If a latent confounder makes the answer unidentifiable.
        InsufficientDataError
            If a dose lies outside the observed range, or too few rows can be compared.

        Examples
        --------
        >>> model.query_range("Exam score", do={"Tutoring": "yes"}).columns.tolist()
        ['low', 'high']
        """
        if (evaluation := self._evaluate_rows(target, evidence, do, includes_reversals=True)) is None:
            return super().query_range(target, evidence, self._drop_irrelevant_intervention(target, evidence, do))
        outcome = evaluation.question.outcome
        bounds = [(estimate.low, estimate.high) for estimate in evaluation.summarize_states().values()]
        frame = pd.DataFrame(bounds, pd.Index(outcome.states, name=outcome.name), ["low", "high"])
        if (fraction := evaluation.leading_estimate.population_fraction) < 1:
            frame.attrs["population_fraction"] = fraction
        return frame

    def marginals(
        self, evidence: VariableAssignments = None, do: VariableAssignments = None
    ) -> Mapping[str, pd.Series]:
        """Return the distribution of every variable, given `evidence` and under `do`.

        Parameters
        ----------
        evidence : mapping, optional
            The observed state of each variable to condition on.
        do : mapping, optional
            For each treatment: a state, an exact dose, probabilities by state, or a `Rule`.

        Returns
        -------
        mapping of str to pandas.Series
            The result of `query` for each variable. One that needs the rows is estimated when it is read.

        Raises
        ------
        WorkbenchError
            In the same cases as `query`, possibly only when the variable is read.

        Examples
        --------
        >>> model.marginals(evidence={"Fee waiver": "yes"})["Tutoring"].index.tolist()
        ['no', 'yes']
        """
        if do and not self._has_exact_cpts():
            self.parse_scenario(evidence, do)
        else:
            with suppress(LatentConfoundingError):
                return super().marginals(evidence, do)
        return Marginals(self.variables, lambda name: self.query(self.variables[name].name, evidence, do))

    def estimate_marginals(self, do: VariableAssignments) -> dict[str, np.ndarray]:
        """Return the marginals under `do` that are estimated from the rows. Simulation is raked to them."""
        marginals, possible_descendants = {}, self.dag_extensions.find_possible_descendants(map(str, do or ()))
        for name in track_progress(self.variables if do else (), "Estimating each variable"):
            with suppress(*([] if name in possible_descendants else [InsufficientDataError])):
                if self._evaluate_rows(name, None, do):
                    marginals[name] = self.query(name, None, do).to_numpy()
        return marginals

    def _has_exact_cpts(self) -> bool:
        """Return whether the CPTs suffice for every query that involves no latent confounder."""
        assert self.training is not None
        is_pooled = self.training.cluster_column or self.training.experiments
        is_uncertain = self.provenance.is_learned or self.pdag.possibly_confounded_pairs
        return not (self.coarsened or is_pooled or is_uncertain or self._sparse_variables)

    @property
    def _sparse_variables(self) -> set[str]:
        """The variables whose CPT exceeds the size limit, or has more parent configurations than rows.

        Such a CPT is dominated by its prior.
        """
        row_count = len(self.training.frame) if self.training else 0
        sparse = {name for name, table in self.tables.items() if table.values[..., 0].size > row_count}
        return sparse | (self.variables.keys() - self.tables.keys())

    def _drop_irrelevant_intervention(
        self, target: str, evidence: VariableAssignments, do: VariableAssignments
    ) -> VariableAssignments:
        """Return `do`, or None if it cannot affect `target` or `evidence`, so that its CPTs are not needed."""
        treatments = self.parse_scenario(evidence, do).interventions
        possible_descendants = self.dag_extensions.find_possible_descendants(treatments)
        return None if possible_descendants.isdisjoint(map(str, [target, *(evidence or ())])) else do

    def _evaluate_rows(
        self, target: str, evidence: VariableAssignments, do: VariableAssignments, includes_reversals: bool = False
    ) -> QuestionEvaluation | None:
        """Return the answer from the rows, or None if the CPTs give it."""
        if not do:
            return None
        question = parse_question(self, target, False, evidence, do)
        estimand = question.estimand
        if {estimand.outcome, *estimand.evidence} & {*estimand.treatments} or estimand.outcome in estimand.evidence:
            return None
        if is_overridden(self, estimand):
            question.to_scenarios()  # raises for an exact dose
            return None
        return evaluate_question(self, question) if self._needs_rows(question, includes_reversals) else None

    def _needs_rows(self, question: EffectQuestion, includes_reversals: bool) -> bool:
        """Return whether the CPTs would give a biased answer to `question`, or none."""
        assert self.training is not None
        if self._has_exact_cpts() and not self.pdag.bidirected_edges:
            return False
        estimand = question.estimand
        model, plan = plan_question(self, estimand)
        roles = [AlternativeRole.ORIENTATION, *([AlternativeRole.REVERSAL] if includes_reversals else [])]
        alternatives = [item for item in plan.alternatives if item.role in roles and item.identification.has_effect]
        if not alternatives:
            return False
        if plan.assumed_edges or model is not self or alternatives[0].role is AlternativeRole.REVERSAL:
            return True
        if self.training.cluster_column or self.training.experiments or self.coarsened.intersection(estimand.evidence):
            return True
        for graph in (diagram.latent_dag for alternative in alternatives for diagram in alternative.diagrams):
            for name in (estimand.outcome, *estimand.evidence):
                path_nodes = find_causal_path_nodes(graph, estimand.treatments, name).union(estimand.treatments)
                path_nodes |= find_backdoor_path_nodes(graph, estimand.treatments, name)
                if self.coarsened & path_nodes - {estimand.outcome}:
                    return True
                if self._sparse_variables & find_ancestors(graph, [name]):
                    return True
        try:
            self.enumerate_networks([estimand.outcome], question.to_scenarios()[0])
        except LatentConfoundingError:  # the CPTs cover only the cases of Tian and Pearl's criterion
            return True
        return False

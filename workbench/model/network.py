"""The fitted causal model and its query interface."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from html import escape
from os import PathLike
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from workbench.caching import memoize
from workbench.data.experiments import Experiments
from workbench.data.readers.documents import write_exported_file
from workbench.data.sampling_design import SamplingDesign
from workbench.errors import InvalidGraphError, InvalidParameterError, NotIdentifiedError
from workbench.graph.causal_graph import CausalGraph, Pair, to_networkx
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.provenance import Provenance, attach_provenance
from workbench.messages import Notice, format_names, format_pairs, pluralize, quote_name
from workbench.model import pgmpy_adapter
from workbench.model.bins import DiscreteVariable
from workbench.model.confounding import CptFitter, LatentConfoundingError
from workbench.model.cpt import ProbabilityTable
from workbench.model.dag_extensions import DagExtensions, find_influential_edges, validate_no_influential_edges
from workbench.model.distortion import Distortions, RowsRequiredError, validate_absent_path
from workbench.model.inference.circuit import BayesianNetwork, CptMapping
from workbench.model.inference.posterior import Posterior, compute_posterior
from workbench.model.inference.sampling import sample_states, validate_simulation_options
from workbench.model.scenarios import Scenario, VariableAssignments, build_scenario, lookup_variable
from workbench.stats.clusters import is_cluster_level


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The rows on which a model was fitted."""

    frame: pd.DataFrame
    codes: Mapping[str, np.ndarray]
    fit_cpt: CptFitter
    design: SamplingDesign
    cluster_column: str | None = None
    fit_extended_model: Callable[[], Model] | None = None  # time series only: twice the lag order
    experiments: Experiments | None = None  # `frame` has its column as a categorical

    def find_intervened_rows(self, names: Collection[str]) -> np.ndarray:
        """Return a mask of the rows in which an experiment set any of the variables `names`."""
        if self.experiments is None:
            return np.zeros(len(self.frame), bool)
        return self.experiments.find_intervened_rows(self.frame[self.experiments.column].array, names)

    @cached_property
    def cluster_level_variables(self) -> frozenset[str]:
        """The variables that are constant within every cluster."""
        clusters = self.design.labels
        return frozenset(
            name for name in self.codes if clusters is not None and is_cluster_level(self.frame[name], clusters)
        )


@dataclass(frozen=True, eq=False)
class Marginals(Mapping[str, pd.Series]):
    """A mapping from variable to a Series of state probabilities.

    Each Series is built on access, because that costs more than inference in the CPTs.
    """

    variables: Mapping[str, DiscreteVariable]
    compute_marginal: Callable[[str], pd.Series]  # raises if the model cannot answer for that variable

    def __getitem__(self, name: str) -> pd.Series:
        return self.compute_marginal(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A causal model: a discrete Bayesian network that answers observational and interventional queries.

    Create one with `fit`, `read_model` or `Model.from_pgmpy`.

    Attributes
    ----------
    variables : mapping of str to DiscreteVariable
        The states and bins of each variable.
    tables : mapping of str to ProbabilityTable
        The conditional probability table (CPT) of each variable.
    pdag : CausalGraph
        The causal graph, with directed, undirected and bidirected edges.
    notices : tuple of Notice
        Diagnostics from fitting or reading the model.
    training : TrainingData or None
        The training rows. None for a model that was read from a file or from pgmpy.
    dag : frozenset of (str, str) or None
        A DAG extension of `pdag`. Required if latent confounders make CPTs depend on more than the parents.
    precomputed_cpts : mapping or None
        For a saved model, by variable and parents, the CPTs that it would otherwise fit on demand.
    provenance : Provenance
        How the graph was obtained.
    distortions : Distortions or None
        For a saved model that was fitted to rows, the variables that can bias its CPTs.

    Examples
    --------
    >>> model = wb.fit(graph, frame)
    >>> model.variables["Tutoring"].states
    ('no', 'yes')
    >>> probabilities = model.query("Exam score", do={"Tutoring": "yes"})
    """

    variables: Mapping[str, DiscreteVariable]
    tables: CptMapping
    pdag: CausalGraph
    notices: tuple[Notice, ...] = ()
    training: TrainingData | None = None
    dag: frozenset[DirectedEdge] | None = None
    precomputed_cpts: Mapping[tuple[str, tuple[str, ...]], ProbabilityTable] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    distortions: Distortions | None = None

    def __repr__(self) -> str:
        sizes = [pluralize(len(self.variables), "variable"), pluralize(self.graph.number_of_edges(), "edge")]
        sizes.append(pluralize(len(self.training.frame), "row") if self.training else "no rows")
        return f"<Model: {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        """Return an HTML table of each variable's states and parents, for notebooks."""
        graph = self.graph
        rows = {
            name: {"states": format_names(variable.states), "parents": format_names(graph.predecessors(name))}
            for name, variable in self.variables.items()
        }
        return f"<p>{escape(repr(self))}</p>{pd.DataFrame.from_dict(rows, orient='index').to_html(max_rows=60)}"

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached inference plans from a pickle."""
        return {model_field.name: getattr(self, model_field.name) for model_field in fields(self)}

    @cached_property
    def coarsened(self) -> frozenset[str]:
        """The variables with a state that covers several distinct values."""
        return frozenset(name for name, variable in self.variables.items() if variable.is_coarsened)

    @property
    def max_covariates(self) -> int:
        """The maximum number of optional adjustment covariates: one per ten training rows."""
        return len(self.training.frame) // 10 if self.training else 0

    @cached_property
    def network(self) -> BayesianNetwork:
        return BayesianNetwork(self.tables, self.dag)

    @cached_property
    def dag_extensions(self) -> DagExtensions:
        fallback_fitter = None if self.precomputed_cpts is None else self._get_precomputed_cpt
        return DagExtensions(self.pdag, self.network, self.training.fit_cpt if self.training else fallback_fitter)

    def _get_precomputed_cpt(self, name: str, parents: tuple[str, ...]) -> ProbabilityTable:
        if (table := (self.precomputed_cpts or {}).get((name, parents))) is None:
            raise RowsRequiredError(
                f"That needs a table for {quote_name(name)} that was not saved with the model. "
                "Fit the model to its rows again, or settle more directions before saving it.",
                code="rows_required",
            )
        return table

    @property
    def graph(self) -> nx.DiGraph:
        """The causal graph as a new `networkx.DiGraph`, whose edges have the attribute `direction_known`."""
        return attach_provenance(to_networkx(self.pdag, self.network.directed_edges), self.provenance)

    def query(self, target: str, evidence: VariableAssignments = None, do: VariableAssignments = None) -> pd.Series:
        """Return the distribution of `target` given evidence and interventions.

        Parameters
        ----------
        target : str
            The variable to query.
        evidence : mapping, optional
            The observed state by variable. A number selects the bin that contains it.
        do : mapping, optional
            The intervention by variable: a state, a mapping from state to probability, or a `Rule`.

        Returns
        -------
        pandas.Series
            Probability by state. If inference was approximate, `attrs["sampling_error"]` bounds its standard
            error.

        Raises
        ------
        InvalidParameterError
            If a variable, state or distribution is invalid.
        ImpossibleEvidenceError
            If `evidence` has probability zero.
        NotIdentifiedError
            If a latent confounder prevents identification, or the result depends on the orientation of an
            undirected edge. In the second case, use `query_range`.
        RowsRequiredError
            If the query needs the training rows and the model has none.

        Examples
        --------
        >>> model.query("Tutoring", evidence={"Earlier grades": "low"}).index.tolist()
        ['no', 'yes']
        >>> probabilities = model.query("Exam score", do={"Tutoring": "yes"})
        """
        name, scenario = self.get_variable(target).name, self._parse_query(evidence, do)
        return self.select_model(name, scenario)._compute_marginals([name], scenario)[name]

    def marginals(
        self, evidence: VariableAssignments = None, do: VariableAssignments = None
    ) -> Mapping[str, pd.Series]:
        """Return the distribution of every variable, as `query` does for one.

        Parameters
        ----------
        evidence : mapping, optional
            The observed state by variable.
        do : mapping, optional
            The intervention by variable: a state, a mapping from state to probability, or a `Rule`.

        Returns
        -------
        mapping of str to pandas.Series
            By variable, the probability of each state.

        Raises
        ------
        WorkbenchError
            In the same cases as `query`, possibly only when a variable is looked up.

        Examples
        --------
        >>> model.marginals(evidence={"Tutoring": "yes"})["Fee waiver"].index.tolist()
        ['no', 'yes']
        """
        return self._compute_marginals(self.variables, self._parse_query(evidence, do))

    def query_range(
        self, target: str, evidence: VariableAssignments = None, do: VariableAssignments = None
    ) -> pd.DataFrame:
        """Return the bounds on the distribution of `target` over the orientations of the undirected edges.

        Parameters
        ----------
        target : str
            The variable to query.
        evidence : mapping, optional
            The observed state by variable.
        do : mapping, optional
            The intervention by variable: a state, a mapping from state to probability, or a `Rule`.

        Returns
        -------
        pandas.DataFrame
            One row per state, with the columns low and high.

        Raises
        ------
        WorkbenchError
            If a variable or state is unknown, or a latent confounder makes the answer unidentifiable.

        Examples
        --------
        >>> model.query_range("Exam score", do={"Tutoring": "yes"}).columns.tolist()
        ['low', 'high']
        """
        name, scenario = self.get_variable(target).name, self._parse_query(evidence, do)
        self.validate_intervention(name, scenario)
        _, networks = self.select_model(name, scenario).enumerate_networks([name], scenario)
        posteriors = [compute_posterior(network, scenario, [name]) for network in networks]
        marginals = np.array([posterior.get_marginal(name) for posterior in posteriors])
        index = pd.Index(self.variables[name].states, name=name)
        frame = pd.DataFrame({"low": marginals.min(axis=0), "high": marginals.max(axis=0)}, index)
        if sampling_error := max(posterior.sampling_error for posterior in posteriors):
            frame.columns.name, frame.attrs["sampling_error"] = "sampled", sampling_error
        return frame

    def table(self, name: str) -> pd.DataFrame:
        """Return the conditional probability table (CPT) of a variable.

        Parameters
        ----------
        name : str
            The variable.

        Returns
        -------
        pandas.DataFrame
            One row per parent configuration and one column per state.

        Raises
        ------
        InvalidParameterError
            If `name` is not a variable of the model.
        TableTooLargeError
            If the CPT exceeds the size limit and was not fitted.

        Examples
        --------
        >>> model.table("Tutoring").columns.tolist()
        ['no', 'yes']
        """
        variable = self.get_variable(name)
        table = self.tables[variable.name]
        parent_states = [self.variables[parent].states for parent in table.parents]
        index = pd.MultiIndex.from_product(parent_states, names=table.parents) if parent_states else None
        return pd.DataFrame(table.values.reshape(-1, variable.cardinality), index, variable.states)

    def simulate(self, rows: int, seed: int = 0, do: VariableAssignments = None) -> pd.DataFrame:
        """Draw random rows from the model, by ancestral sampling.

        Parameters
        ----------
        rows : int
            Number of rows.
        seed : int, default 0
            Non-negative random seed.
        do : mapping, optional
            The intervention by variable: a state, a mapping from state to probability, or a `Rule`.

        Returns
        -------
        pandas.DataFrame
            A categorical column per variable. A binned variable is given as its bin.

        Raises
        ------
        InvalidParameterError
            If `rows`, `seed` or `do` is invalid.
        NotIdentifiedError
            If the effect of `do` depends on an undirected edge, or a latent confounder prevents identification.

        Examples
        --------
        >>> len(model.simulate(5, seed=1))
        5
        """
        validate_simulation_options(rows, seed)
        self.validate_tables()
        scenario = self._parse_query(None, do)
        for name in sorted(self.dag_extensions.find_possible_descendants(scenario.interventions)):
            self.validate_intervention(name, scenario)
        undirected_edges, networks = self.enumerate_networks(self.variables, scenario)
        if len(networks) > 1:
            raise NotIdentifiedError(
                f"The rows depend on the unsettled direction of {format_pairs(undirected_edges)}. Settle it first.",
                code="unoriented_edges",
            )
        codes = sample_states({**networks[0].tables, **scenario.interventions}, rows, seed, self.estimate_marginals(do))
        columns = {
            name: pd.Categorical.from_codes(codes.pop(name), variable.states, ordered=variable.means is not None)
            for name, variable in self.variables.items()
        }
        return pd.DataFrame(columns, copy=False)

    def estimate_marginals(self, do: VariableAssignments) -> dict[str, np.ndarray]:
        """Return the marginals under `do` that are estimated better than by the CPTs. `simulate` rakes to them."""
        return {}

    def validate_tables(self) -> None:
        """Raise TableTooLargeError if any CPT exceeds the size limit."""
        for name in self.variables:
            self.tables[name]

    def validate_intervention(self, outcome: str, scenario: Scenario) -> None:
        """Raise RowsRequiredError if the saved CPTs would bias the effect of `scenario` on `outcome`."""
        if self.distortions is None or outcome in scenario.interventions:
            return
        for name in scenario.interventions:
            if outcome not in self.dag_extensions.find_possible_descendants([name]):
                validate_absent_path(self.provenance, name, outcome)
        for network in self.enumerate_networks([outcome], scenario)[1] if scenario.interventions else ():
            graph = self.pdag.with_dag(network.directed_edges).latent_dag
            for target in (outcome, *sorted(scenario.evidence.keys() - scenario.interventions.keys())):
                self.distortions.validate_path(graph, scenario.interventions, target)

    def _parse_query(self, evidence: VariableAssignments, do: VariableAssignments) -> Scenario:
        scenario = self.parse_scenario(evidence, do)
        for name, value in (do or {}).items() if self.training is None else ():
            if self.get_variable(name).parse_dose(value) is not None:
                raise RowsRequiredError(
                    f"An exact amount of {quote_name(name)} needs the rows, and this model was opened without them. "
                    f"Name a bin instead: {format_names(self.get_variable(name).states, 12)}.",
                    code="rows_required",
                )
        return scenario

    def save(self, path: str | PathLike[str]) -> tuple[Notice, ...]:
        """Write the model to a file, without its training rows.

        Parameters
        ----------
        path : str or path-like
            The output file. Its suffix selects the format: .json, .xmlbif (.bifxml, .xml), .bif or .net.

        Returns
        -------
        tuple of Notice
            What other tools will not read from the file.

        Raises
        ------
        InvalidParameterError
            If the suffix is unknown.
        LimitExceededError
            If the model exceeds the limits for a model file.

        Examples
        --------
        >>> notices = model.save("model.json")
        """
        from workbench.model import formats  # avoids a circular import

        return write_exported_file(path, formats.model_file(self, formats.infer_model_format(path)))

    def to_pgmpy(self) -> Any:
        """Convert the model to a pgmpy network.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork
            A network with the same CPTs, whose edges have the attribute `direction_known`.

        Raises
        ------
        InvalidGraphError
            If the graph has a latent confounder, which pgmpy's network cannot express.
        TableTooLargeError
            If a CPT exceeds the size limit and was not fitted.

        Examples
        --------
        >>> network = wb.fit(nx.DiGraph([("Fee waiver", "Tutoring")]), frame).to_pgmpy()
        >>> list(network.edges)
        [('Fee waiver', 'Tutoring')]
        """
        self.validate_tables()
        if pairs := self.pdag.bidirected_edges | self.pdag.possibly_confounded_pairs:
            raise InvalidGraphError(
                f"A pgmpy network cannot express the hidden common cause of {format_pairs(pairs)}, "
                "and would give wrong effects. Query this model instead.",
                code="latent_confounder",
            )
        return pgmpy_adapter.build_pgmpy_network(self.variables, self.tables, self.graph)

    @classmethod
    def from_pgmpy(cls, network: Any) -> Model:
        """Create a model from a pgmpy network.

        Parameters
        ----------
        network : pgmpy.models.DiscreteBayesianNetwork
            A network with a CPD for every node.

        Returns
        -------
        Model
            A model without training rows.

        Raises
        ------
        InvalidParameterError
            If `network` has another type, or a CPD is missing or inconsistent with the graph.

        Examples
        --------
        >>> network = wb.fit(nx.DiGraph([("Fee waiver", "Tutoring")]), frame).to_pgmpy()
        >>> sorted(wb.Model.from_pgmpy(network).variables)
        ['Fee waiver', 'Tutoring']
        """
        return cls(*pgmpy_adapter.parse_pgmpy_network(network))

    def get_variable(self, name: str) -> DiscreteVariable:
        """Return the variable `name`, or raise InvalidParameterError."""
        return lookup_variable(self.variables, name)

    def parse_scenario(self, evidence: VariableAssignments, do: VariableAssignments) -> Scenario:
        """Validate `evidence` and `do`, and convert them to a Scenario."""
        scenario = build_scenario(self.variables, evidence, do)
        rules = {name: table.parents for name, table in scenario.interventions.items() if table.parents}
        # A rule may not depend on a possible descendant of any variable set by a rule, which also excludes cycles.
        descendants = self.dag_extensions.find_possible_descendants(rules) if rules else set()
        for name, rule_inputs in rules.items():
            if affected_inputs := sorted(descendants.intersection(rule_inputs)):
                raise InvalidParameterError(
                    f"The rule for {quote_name(name)} looks at {format_names(affected_inputs)}, which may itself be "
                    "changed by what is set. Base the rule on something else, or settle the directions between them.",
                    code="invalid_rule",
                )
        return scenario

    def select_model(self, target: str, scenario: Scenario) -> Model:
        """Return this model, or the one with twice the lag order if `scenario` is not identified for `target`.

        In a time series, variables before the oldest lag act as latent confounders.
        """
        if scenario.interventions and self.training and self.training.fit_extended_model:
            try:
                self.enumerate_networks([target], scenario)
            except LatentConfoundingError:
                return self.training.fit_extended_model()
        return self

    def enumerate_networks(
        self, names: Collection[str], scenario: Scenario
    ) -> tuple[list[Pair], list[BayesianNetwork]]:
        """Return the undirected edges relevant to `names` under `scenario`, and a network per orientation."""
        if not (
            scenario.interventions
            and (self.pdag.undirected_edges or self.pdag.bidirected_edges or self.pdag.possibly_confounded_pairs)
        ):
            return [], [self.network]
        ancestors = self.dag_extensions.find_possible_ancestors([*names, *scenario.conditioning_variables])
        return self.dag_extensions.enumerate_networks(scenario.interventions, ancestors)

    def _compute_marginals(self, names: Collection[str], scenario: Scenario) -> Marginals:
        """Return the marginals of `names` under `scenario`; raise if they depend on an undirected edge."""
        undirected_edges, networks = self.enumerate_networks(names, scenario)
        posteriors = [compute_posterior(network, scenario, names) for network in networks]
        if undirected_edges:
            answers = np.array([np.concatenate([result.get_marginal(name) for name in names]) for result in posteriors])
            dags = [network.directed_edges for network in networks]
            sampling_error = max(result.sampling_error for result in posteriors)
            validate_no_influential_edges(find_influential_edges(undirected_edges, dags, answers, sampling_error))
        return Marginals(self.variables, lambda name: self._read_marginal(name, scenario, posteriors[0]))

    def _read_marginal(self, name: str, scenario: Scenario, posterior: Posterior) -> pd.Series:
        self.validate_intervention(name, scenario)
        series = pd.Series(
            posterior.get_marginal(name), _get_state_index(self.variables[name].states).view(), name=name, copy=False
        )
        if posterior.effective_sample_size:
            series.name = f"{name} (sampled, standard error up to {posterior.sampling_error:.3f})"
            series.attrs["sampling_error"] = posterior.sampling_error
        return series


@memoize(maxsize=4096)
def _get_state_index(states: tuple[str, ...]) -> pd.Index:
    """Return `states` as an Index. Building one takes several times as long as the inference of a marginal."""
    return pd.Index(states)

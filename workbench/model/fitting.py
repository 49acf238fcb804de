"""Fits a discrete Bayesian network to a graph and a DataFrame."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx
import numpy as np
import pandas as pd

from workbench.data.experiments import Experiments
from workbench.data.sampling_design import ClusteredDesign, SamplingDesign, TimeSeriesDesign
from workbench.data.timeseries.lags import double_lags
from workbench.data.variables import coerce_variables
from workbench.errors import InsufficientDataError, InvalidParameterError
from workbench.graph.causal_graph import CausalGraph, to_networkx
from workbench.graph.districts import find_conditioning_sets
from workbench.graph.knowledge import DirectedEdge
from workbench.graph.latent_projection import read_measured_graph
from workbench.graph.provenance import Provenance, attach_provenance, read_provenance
from workbench.graph.shifts import extend_lags
from workbench.messages import Notice, format_names, quote_name
from workbench.model.bins import Bins, DiscreteVariable
from workbench.model.cpt import (
    FittedCpts,
    ProbabilityTable,
    TableTooLargeError,
    compute_pseudocounts,
    count_family_states,
    normalize_rows,
    validate_cpt_size,
    validate_prior,
)
from workbench.model.cpt_sizes import discretize_variables
from workbench.model.expectation_maximization import fit_cpts_by_em
from workbench.model.inference.engine import InferenceTooLargeError
from workbench.model.network import Model, TrainingData
from workbench.model.overrides import Override, apply_overrides, get_inactive_reason
from workbench.progress import track_progress
from workbench.stats.clusters import encode_clusters


def fit_network(
    graph: nx.DiGraph,
    frame: pd.DataFrame,
    prior: str = "smooth",
    *,
    bins: Mapping[str, Bins] | None = None,
    overrides: Sequence[Override] = (),
    group: str | None = None,
    experiments: Experiments | None = None,
) -> Model:
    """Fit a CPT for each node of `graph` to `frame`. The parameters are those of `workbench.fit`."""
    validate_prior(prior)
    notices: list[Notice] = []
    (pdag, dag), provenance = read_measured_graph(graph, notices), read_provenance(graph)
    typed, bins_by_variable = coerce_variables(frame), dict(bins or {})
    labels, experiments = None, experiments or provenance.experiments
    if experiments:
        if pdag.lags or experiments.column in pdag.nodes:
            message = (
                f"The environment column {quote_name(experiments.column)} cannot be a node, nor part of a time series."
            )
            raise InvalidParameterError(message, code="incompatible_arguments")
        labels, provenance = experiments.read_labels(frame), replace(provenance, experiments=experiments)
    steps, frame, notices = frame.index, typed.frame, [*typed.notices, *notices]
    validate_columns(frame, [*pdag.nodes, *bins_by_variable, *([group] if group else [])])
    if not pdag.nodes or not len(frame):
        raise InsufficientDataError(
            "There is nothing to fit: the graph needs nodes and the table needs rows.", code="empty_input"
        )
    parents = find_conditioning_sets(pdag.with_dag(dag))
    variables, coarsened = discretize_variables(frame, parents, bins_by_variable)
    codes = {name: variable.encode_column(frame[name]) for name, variable in variables.items()}

    intervened_rows, key_columns = {}, [group]
    if experiments and labels is not None:
        frame, key_columns = frame.assign(**{experiments.column: labels}), [group, experiments.column]
        intervened_rows = {name: experiments.find_intervened_rows(labels, [name]) for _, name in experiments.targets}
    fitter = _CachedCptFitter(variables, codes, prior, tuple(overrides), intervened_rows)
    if unused_columns := tuple(name for name in frame if name not in variables and name not in key_columns):
        text = f"Not in the graph, so not in the model: {format_names(unused_columns)}."
        notices.append(Notice(text, unused_columns, code="unused_columns"))
    if coarsened:
        text = f"Fewer bins for {format_names(coarsened)}, to keep tables within the limit."
        notices.append(Notice(text, coarsened, code="bins_reduced"))
    tables, errors = {}, {}
    for name in track_progress(variables, "Working out the probabilities"):
        try:
            tables[name] = fitter.fit_without_overrides(name, parents[name])
        except TableTooLargeError as error:
            errors[name] = str(error)
    if errors:
        text = f"No table for {format_names(errors)}: it would pass the limit. Effects do not need one."
        notices.append(Notice(text, tuple(errors), code="cpt_too_large"))
    if incomplete_columns := tuple(name for name in codes if (codes[name] < 0).any()):
        remedy = "The network is too large to estimate them, so each table uses the rows that are complete for it"
        if intervened_rows:
            remedy = "Each table uses the rows that are complete for it"
        elif not errors:
            with suppress(InferenceTooLargeError):
                tables = dict(fit_cpts_by_em(tables, codes, prior))
                remedy = "They are estimated from the rest of their rows, so no row is dropped"
        text = f"There are blank cells in {format_names(incomplete_columns)}. {remedy}."
        notices.append(Notice(text, incomplete_columns, code="missing_values"))
    for override in overrides:
        if reason := get_inactive_reason(override, parents.get(override.variable), variables):
            text = f"An override on {quote_name(override.variable)} is inactive: {reason}."
            notices.append(Notice(text, (override.variable,), code="inactive_override"))
    tables = {name: apply_overrides(table, name, overrides, variables) for name, table in tables.items()}
    design = SamplingDesign(len(frame))
    if group:
        design = ClusteredDesign.from_labels(encode_clusters(frame[group]))
    elif pdag.lags:
        design = TimeSeriesDesign.from_steps(steps.to_numpy(), pdag.lags)
    extended_fitter = None
    if pdag.lags:
        fitted_bins = {name: Bins(cuts=item.cuts) for name, item in variables.items() if item.is_binned and item.cuts}
        extended_fitter = _ExtendedModelFitter(
            pdag, dag, provenance, frame, steps, bins_by_variable, fitted_bins, fitter
        )
    training = TrainingData(frame, codes, fitter, design, group, extended_fitter, experiments)
    return Model(variables, FittedCpts(tables, errors), pdag, tuple(notices), training, dag, provenance=provenance)


def validate_columns(frame: pd.DataFrame, names: Iterable[str]) -> None:
    """Raise InvalidParameterError unless `frame` has a column for each of `names`."""
    if missing_columns := sorted(set(names) - set(frame)):
        raise InvalidParameterError(
            f"The table has no column {format_names(missing_columns)}. Check the spelling.", code="unknown_column"
        )


@dataclass(frozen=True, eq=False)
class _CachedCptFitter:
    """Fits and caches the CPT of a variable for any parent set. Unlike a closure, it lets a Model be pickled."""

    variables: Mapping[str, DiscreteVariable]
    codes: Mapping[str, np.ndarray]
    prior: str
    overrides: tuple[Override, ...]
    intervened_rows: Mapping[str, np.ndarray]  # by variable; they say nothing about its CPT
    _cache: dict[tuple[str, tuple[str, ...]], ProbabilityTable] = field(default_factory=dict)

    def __call__(self, name: str, parents: tuple[str, ...]) -> ProbabilityTable:
        if (name, parents) not in self._cache:
            table = self.fit_without_overrides(name, parents)
            self._cache[name, parents] = apply_overrides(table, name, self.overrides, self.variables)
        return self._cache[name, parents]

    def fit_without_overrides(self, name: str, parents: tuple[str, ...]) -> ProbabilityTable:
        shape = tuple(self.variables[member].cardinality for member in (*parents, name))
        validate_cpt_size(name, parents, shape)
        codes = self.codes
        if name in self.intervened_rows:
            codes = {member: codes[member][~self.intervened_rows[name]] for member in (*parents, name)}
        counts = count_family_states((*parents, name), codes, shape)
        pseudocounts = compute_pseudocounts(counts, self.prior)
        pseudocount = float(np.sum(pseudocounts) / counts[..., 0].size) if np.ndim(pseudocounts) else 0.0
        return ProbabilityTable(parents, normalize_rows(counts + pseudocounts), counts, pseudocount=pseudocount)


@dataclass(frozen=True, eq=False)
class _ExtendedModelFitter:
    """Lazily fits the model of a time series with twice the lag order."""

    pdag: CausalGraph
    dag: frozenset[DirectedEdge]
    provenance: Provenance
    frame: pd.DataFrame
    steps: pd.Index
    requested_bins: dict[str, Bins]
    fitted_bins: dict[str, Bins]
    cpt_fitter: _CachedCptFitter

    def __call__(self) -> Model:
        return self._model

    @cached_property
    def _model(self) -> Model:
        lags, requested_bins = self.pdag.lags, self.requested_bins
        extended_frame = double_lags(self.frame, self.steps, lags)
        sources = {name: self.pdag.time_axis.get_variable(name) for name in extended_frame}
        inherited_bins = {name: requested_bins[source] for name, source in sources.items() if source in requested_bins}
        graph = attach_provenance(extend_lags(to_networkx(self.pdag, self.dag), lags), self.provenance)
        bins, fitter = inherited_bins | self.fitted_bins | requested_bins, self.cpt_fitter
        model = fit_network(graph, extended_frame, fitter.prior, bins=bins, overrides=fitter.overrides)
        return replace(model, training=model.training and replace(model.training, fit_extended_model=None))

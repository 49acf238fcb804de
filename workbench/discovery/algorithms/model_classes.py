"""The default learner: the order search, in the simplest class of models that fits the table."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from workbench.discovery.algorithms.order_search import (
    needs_approximate_score,
    refine_graph,
    run_linear_order_search,
    search_orders,
)
from workbench.discovery.dag_search import fit_dag_search
from workbench.discovery.directions import settle_directions
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.scoring import get_linear_builder
from workbench.discovery.task import DiscoveryTask, EdgeConstraints, LearnerOutput
from workbench.kernels.columns import NOMINAL, NUMERIC, ORDINAL, EncodedColumns, allocate_scratch
from workbench.kernels.families import to_adjacency_matrix
from workbench.kernels.order_moves import SELECT_PARENTS
from workbench.kernels.scores import ScoreParameters, find_linear_columns, make_score_parameters
from workbench.kernels.splines import SplineFeatures, evaluate_spline_fit
from workbench.stats.latent_correlation import estimate_latent_correlation, get_observed_correlation
from workbench.stats.misfit import Interaction, Misfit, find_misfit, standardize_rows
from workbench.stats.nonlinear_tests import get_nonlinear_pairs
from workbench.stats.preparation import EncodedCells, build_encoded_columns, subsample_rows
from workbench.stats.splines import build_splines, get_features, get_max_row_count

# The subsample sizes of a nonlinear model, for its order and for its parents. _MIN_WEIGHT makes more rows useless.
_ROW_COUNTS, _DRAFT_ROW_COUNTS = (3_000, 20_000), (1_000, 4_000)
_MIN_LATENT_ROWS_PER_COLUMN = 10  # effective rows
_MAX_LATENT_EDGE_RATIO = 0.95
_MAX_INTERACTION_COUNT = 16
_MIN_WEIGHT = 0.1  # a weaker dependence may be the error of approximating a curve


def fit_default_search(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> LearnerOutput:
    """Implement `Learner.fit`. The checks of directions assume independent rows, so a time series skips them."""
    output = fit_dag_search(run_default_search, task, columns, rng, monitor.create_span(0, 0.6))
    return output if task.series else settle_directions(task, columns, output, rng, monitor.create_span(0.6, 1))


def run_default_search(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> np.ndarray:
    """Return the best DAG found for `task` in the model class that suits `columns`, indexed [parent, child]."""
    if task.settings["score"] != "adaptive":
        return run_linear_order_search(task, columns, rng, monitor)
    is_nonlinear = get_nonlinear_pairs(columns)
    # An ordinal response saturates even if its latent variable is linear.
    may_be_gaussian = not (is_nonlinear[columns.kind == NUMERIC].any() or task.environment_targets)
    if may_be_gaussian and (dag := _search_latent_gaussian(task, columns, rng, monitor)) is not None:
        return dag
    span = monitor.create_span(0, 0.2 if is_nonlinear.any() else 0.9)
    dag, is_linear = run_linear_order_search(task, columns, rng, span), find_linear_columns(columns)
    misfit = find_misfit(
        columns, dag, is_linear & task.constraints.can_have_parents, task.find_intervened_rows(columns.codes)
    )
    if not (misfit.is_curved.any() or misfit.interactions):
        return dag
    span = monitor.create_span(0.2 if is_nonlinear.any() else 0.9, 1)
    return _search_nonlinear(task, columns, dag, misfit, is_nonlinear[is_linear].any(axis=0), rng, span)


def _search_latent_gaussian(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> np.ndarray | None:
    """Return the DAG of the latent variables behind ordinal `columns`, or None if the observed values explain as much.

    Whether a scale is itself the cause or only measures it is decided by sparsity: at the same sample size, the
    wrong one of the two correlation matrices needs extra edges.
    """
    column_count, row_count = columns.codes.shape
    is_scale = (columns.kind == ORDINAL) & (columns.cardinality > 2)
    if not is_scale.any() or ((columns.kind == NOMINAL) & (columns.cardinality > 2)).any():
        return None
    latent, efficiency = estimate_latent_correlation(columns)
    if (sample_size := int(efficiency * row_count)) < _MIN_LATENT_ROWS_PER_COLUMN * column_count:
        return None
    # A Gaussian score reads only the covariance and the number of rows.
    gaussian = columns._replace(kind=np.full(column_count, NUMERIC), codes=columns.codes[:, :sample_size].copy())

    def search(correlation: np.ndarray) -> np.ndarray:
        sample = gaussian._replace(covariance=correlation)
        return to_adjacency_matrix(
            search_orders(task, sample, get_linear_builder(), rng, monitor.create_span(0, 0)).best_families
        )

    dag = search(latent)
    return dag if dag.sum() < _MAX_LATENT_EDGE_RATIO * search(get_observed_correlation(columns)).sum() else None


def _search_nonlinear(
    task: DiscoveryTask,
    columns: EncodedColumns,
    linear_dag: np.ndarray,
    misfit: Misfit,
    is_predictor: np.ndarray,
    rng: np.random.Generator,
    monitor: ProgressMonitor,
) -> np.ndarray:
    """Return the DAG of an additive noise model with splines of the columns in `is_predictor`, and products.

    As in CAM (Bühlmann et al. 2014), the order is found first, and the parents within it. The order's score uses the
    entropy of the residuals, not their variance: with skewed or bounded noise a spline fits better against the causal
    direction, and the variance alone would reverse edges and add false ones. Away from `misfit`, only the
    adjacencies of `linear_dag` are candidates.
    """
    column_count, owner = len(linear_dag), np.repeat(np.arange(len(linear_dag)), columns.feature_count)
    interactions = misfit.interactions[:_MAX_INTERACTION_COUNT]
    is_misfit = misfit.is_curved.any(axis=0) | misfit.is_curved.any(axis=1)
    is_misfit[owner[[feature for interaction in interactions for feature in interaction]]] = True
    skeleton = linear_dag | linear_dag.T
    is_near = is_misfit | skeleton[is_misfit].any(axis=0)
    allowed, forced = task.constraints
    task = replace(
        task, constraints=EdgeConstraints(allowed & (skeleton | is_near | is_near[:, None]) | forced, forced)
    )
    is_predictor = is_predictor & is_near | misfit.is_curved.any(axis=0)
    order_row_count, row_count = _DRAFT_ROW_COUNTS if task.is_draft else _ROW_COUNTS
    max_row_count = get_max_row_count(columns, is_predictor) // (1 + len(task.environment_targets) // 4)
    columns = subsample_rows(columns, min(row_count, max_row_count), rng)
    task, columns = _append_products(task, columns, interactions, skeleton)
    is_predictor = np.pad(is_predictor, (0, len(columns.kind) - column_count))

    def build_score(sample: EncodedColumns, splines: SplineFeatures) -> ScoreParameters:
        score, min_gain = make_score_parameters(sample), -sample.codes.shape[1] / 2 * math.log(1 - _MIN_WEIGHT**2)
        edge_cost = max(score.edge_cost, min_gain - score.parameter_cost)
        return score._replace(splines=splines, edge_cost=edge_cost)

    def build_order_score(sample: EncodedColumns, splines: SplineFeatures) -> ScoreParameters:
        score, scratch, negentropy = build_score(sample, splines), allocate_scratch(sample), np.zeros(len(is_predictor))
        for column in np.flatnonzero(sample.kind == NUMERIC):
            negentropy[column] = evaluate_spline_fit(sample, score.splines, np.array([column]), 0.0, scratch)[2]
        return score._replace(null_negentropy=negentropy, is_approximate=needs_approximate_score(task))

    sample = subsample_rows(columns, order_row_count, rng)
    chain = search_orders(
        task, sample, build_order_score, rng, monitor.create_span(0, 0.9), build_splines(sample, is_predictor)
    )
    monitor.report(0.9, "Choosing the edges")
    chain.families[:] = 0
    dag = refine_graph(
        task, columns, build_score, chain, [(SELECT_PARENTS, 0)], rng, monitor, build_splines(columns, is_predictor)
    )
    factors = task.constraints.forced[:column_count, column_count:]
    return dag[:column_count, :column_count] | factors @ dag[column_count:, :column_count]


def _append_products(
    task: DiscoveryTask, columns: EncodedColumns, interactions: list[Interaction], skeleton: np.ndarray
) -> tuple[DiscoveryTask, EncodedColumns]:
    """Add a column for the product of each interaction, with its factors as required parents.

    As a parent it stands for both factors at once, so a greedy search finds an interaction without main effects.
    Unless `skeleton` joins both factors to the response, any of the three may be the effect, so all products are added.
    """
    column_count, owner = len(columns.kind), np.repeat(np.arange(len(columns.kind)), columns.feature_count)
    pairs = sorted(
        {
            pair
            for item in interactions
            for pair in (
                [item[1:]]
                if skeleton[owner[item.response], owner[list(item[1:])]].all()
                else combinations(sorted(item), 2)
            )
        }
    )
    if not pairs:
        return task, columns
    products = np.ones((len(pairs), columns.codes.shape[1]))
    allowed, forced = (np.pad(matrix, (0, len(pairs))) for matrix in task.constraints)
    for index, pair in enumerate(pairs):
        for feature in pair:
            products[index] *= standardize_rows(
                get_features(columns, owner[feature])[feature - columns.first_feature[owner[feature]]]
            )
        factors = owner[list(pair)]
        allowed[column_count + index, :column_count] = allowed[factors, :column_count].all(axis=0)
        allowed[factors, column_count + index] = forced[factors, column_count + index] = True
    cells = EncodedCells.from_columns(columns).append_columns(products > 0, standardize_rows(products))
    return replace(task, constraints=EdgeConstraints(allowed, forced)), build_encoded_columns(cells)

"""NOTEARS (Zheng et al. 2018): L1-penalized least squares with a smooth acyclicity constraint.

It minimizes  tr((I - W)' C (I - W)) / 2 + penalty * sum of |W_uv|,  where C is the feature covariance and
|W_uv| the Frobenius norm of the block from column u to column v. The acyclicity function is the polynomial
h(A) = tr (I + A / m)^m - d  with A_uv = |W_uv|², and its weight increases each round. Remaining cycles are
then broken, and a local search over DAGs lowers the objective further, so the result is always acyclic.

Only columns that may have parents get weights, and only they can lie on a cycle. With lagged variables,
which have a separate penalty, this is DYNOTEARS (Pamfil et al. 2020).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.discovery.algorithms.group_lasso import GroupLassoProblem, fit_group_lasso
from workbench.discovery.dag_search import build_learner_output
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.task import DiscoveryTask, EdgeConstraints, LearnerOutput
from workbench.kernels.columns import NOMINAL, EncodedColumns, allocate_scratch
from workbench.kernels.dependence import encode_test
from workbench.messages import Notice
from workbench.stats.independence import run_independence_tests
from workbench.stats.preparation import EncodedCells, build_encoded_columns

_SQUARING_COUNT = 4  # m = 16
_ACYCLICITY_TOLERANCE = 1e-8
_INITIAL_ACYCLICITY_WEIGHT, _WEIGHT_GROWTH_FACTOR, _MAX_STEP_COUNT = 0.1, 2.0, 40


class _ProximalProblem(NamedTuple):
    lasso: GroupLassoProblem
    effects: np.ndarray | slice  # the columns that may have parents
    target_covariance: np.ndarray  # [feature, feature of the effects]
    soft_threshold: np.ndarray  # [column, effect]: the penalty times the step size
    step_size: float


def fit_notears(
    task: DiscoveryTask, columns: EncodedColumns, rng: np.random.Generator, monitor: ProgressMonitor
) -> LearnerOutput:
    columns = build_encoded_columns(EncodedCells.from_columns(columns), with_covariance=True)
    (column_count, row_count), forced = columns.codes.shape, task.constraints.forced
    is_lagged = np.array([[task.time_axis.get_lag(name) > 0] for name in task.names])
    requested_penalty = np.where(is_lagged, task.settings["lag_penalty"], task.settings["penalty"])
    penalty = np.maximum(requested_penalty, np.sqrt(2 * np.log(column_count) / row_count) * task.is_high_dimensional)
    # Rounded because the optimization amplifies the last digits, which depend on the columns' units.
    covariance = _whiten_covariance(columns).round(7)
    lasso = GroupLassoProblem(covariance, np.append(0, columns.feature_count.cumsum()), penalty * ~forced)
    weights, dag, converged = solve_notears(lasso, task.constraints, task.settings["rounds"], monitor)
    is_large = np.sqrt(lasso.compute_squared_norms(weights)) >= task.settings["threshold"]
    dag = task.prune_time_series_edges(_prune_insignificant_edges(task, columns, dag & (is_large | forced), monitor))
    weights = fit_group_lasso(lasso, dag, EdgeConstraints(dag, dag), monitor)[0]
    is_ordered, norms = columns.kind != NOMINAL, np.sqrt(lasso.compute_squared_norms(weights))
    signed_weights = weights[np.ix_(columns.first_feature, columns.first_feature)]
    values = np.where(np.outer(is_ordered, is_ordered), signed_weights, norms)
    coefficients = {(task.names[a], task.names[b]): round(float(values[a, b]), 6) for a, b in np.argwhere(dag)}
    text = "NOTEARS did not converge, so the weakest edges of its cycles were cut. Allow more rounds."
    notices = () if converged else (Notice(text, code="not_converged"),)
    return replace(build_learner_output(task, columns, dag), coefficients=coefficients, notices=notices)


def _whiten_covariance(columns: EncodedColumns) -> np.ndarray:
    """Return the covariance with each column's features whitened, making it invariant to category coding."""
    covariance = columns.covariance.copy()
    for first_feature, feature_count in zip(columns.first_feature, columns.feature_count, strict=True):
        feature_slice = slice(first_feature, first_feature + feature_count)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance[feature_slice, feature_slice])
        inverse_root = eigenvectors * np.where(eigenvalues > 1e-7, np.abs(eigenvalues) ** -0.5, 0) @ eigenvectors.T
        covariance[feature_slice] = inverse_root @ covariance[feature_slice]
        covariance[:, feature_slice] = covariance[:, feature_slice] @ inverse_root
    return covariance


def solve_notears(
    lasso: GroupLassoProblem, constraints: EdgeConstraints, max_rounds: int, monitor: ProgressMonitor
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the weights, their DAG, and whether the acyclicity constraint was met within `max_rounds`."""
    can_have_parents = constraints.can_have_parents
    can_have_parents[0] |= not can_have_parents.any()  # keeps the problem non-empty
    effects = slice(None) if can_have_parents.all() else np.flatnonzero(can_have_parents)
    target_covariance = lasso.covariance[:, can_have_parents.repeat(np.diff(lasso.bounds))]
    weights = np.zeros(target_covariance.shape)
    acyclicity_weight = _INITIAL_ACYCLICITY_WEIGHT
    constraint_violation = np.inf
    step_size = 1 / max(np.linalg.eigvalsh(lasso.covariance)[-1], 1)
    soft_threshold = np.where(constraints.allowed, step_size * lasso.penalty, np.inf)[:, effects]
    problem = _ProximalProblem(
        lasso, effects, np.ascontiguousarray(target_covariance), np.ascontiguousarray(soft_threshold), step_size
    )
    for round_index in range(max_rounds):
        span = monitor.create_span(0, round_index / (round_index + 20))
        weights = _run_proximal_gradient(problem, weights, acyclicity_weight, span)
        constraint_violation = _compute_acyclicity_matrix(problem, weights).trace() - can_have_parents.sum()
        if constraint_violation < _ACYCLICITY_TOLERANCE:
            break
        acyclicity_weight = min(acyclicity_weight * _WEIGHT_GROWTH_FACTOR, 1e16)
    squared_norms = np.zeros(constraints.allowed.shape)
    squared_norms[:, effects] = lasso.compute_squared_norms(weights, effects).round(6)
    dag = _select_acyclic_edges(squared_norms, constraints)
    return *fit_group_lasso(lasso, dag, constraints, monitor), constraint_violation < _ACYCLICITY_TOLERANCE


def _compute_acyclicity_matrix(problem: _ProximalProblem, weights: np.ndarray) -> np.ndarray:
    """Return the transpose of (I + A / m)^m, where A holds the squared norms of `weights` among the effects.

    Its trace minus its dimension is h. Up to a factor near one, it is also the gradient of h.
    """
    squared_norms = problem.lasso.compute_squared_norms(weights, problem.effects)[problem.effects]
    power = np.divide(squared_norms, 2**_SQUARING_COUNT, order="C")
    power.ravel()[:: len(power) + 1] += 1
    for _ in range(_SQUARING_COUNT):
        power = power.dot(power)  # faster than @ on small matrices
    return power.T


def _run_proximal_gradient(
    problem: _ProximalProblem, weights: np.ndarray, acyclicity_weight: float, monitor: ProgressMonitor
) -> np.ndarray:
    """Run accelerated proximal gradient steps (FISTA with adaptive restart) from `weights`.

    The stiff acyclicity term is treated as a ridge penalty on each block and solved exactly.
    """
    lasso, effects, target_covariance, soft_threshold, step_size = problem
    extrapolated, momentum = weights, 0
    for _ in range(_MAX_STEP_COUNT):
        monitor.report(0.8, "Pressing the cycles out")
        updated = extrapolated + step_size * (target_covariance - lasso.covariance.dot(extrapolated))
        shrinkage = np.maximum(1 - soft_threshold / np.sqrt(lasso.compute_squared_norms(updated, effects) + 1e-30), 0)
        shrinkage[effects] /= 1 + 2 * step_size * acyclicity_weight * _compute_acyclicity_matrix(problem, extrapolated)
        updated *= lasso.expand_to_features(shrinkage, effects)
        change = updated - weights
        if np.vdot(change, change) < 1e-9:
            return updated
        momentum = 0 if np.vdot(extrapolated - updated, change) > 0 else momentum + 1
        weights, extrapolated = updated, updated + momentum / (momentum + 3) * change
    return weights


def _select_acyclic_edges(squared_norms: np.ndarray, constraints: EdgeConstraints) -> np.ndarray:
    """Build a DAG greedily: required edges, other forced edges, then by descending `squared_norms`."""
    sources, targets = np.nonzero((squared_norms > 0) | constraints.forced)
    keys = (squared_norms, constraints.forced, constraints.required)
    ranking = np.lexsort([-key[sources, targets].astype(float) for key in keys])
    dag, is_reachable = np.zeros(squared_norms.shape, bool), np.eye(len(squared_norms), dtype=bool)
    for source, target in zip(sources[ranking].tolist(), targets[ranking].tolist(), strict=True):
        if not is_reachable[target, source]:
            dag[source, target] = True
            is_reachable[is_reachable[:, source]] |= is_reachable[target]
    return dag


def _prune_insignificant_edges(
    task: DiscoveryTask, columns: EncodedColumns, dag: np.ndarray, monitor: ProgressMonitor
) -> np.ndarray:
    """Prune each column's parents in `dag` by backward elimination. The L1 penalty alone keeps too many."""
    dag, scratch = dag.copy(), allocate_scratch(columns)
    for child in range(len(dag)):
        monitor.report(0.9, "Testing the edges")
        while removable := np.flatnonzero(dag[:, child] & ~task.constraints.forced[:, child]).tolist():
            parents = set(np.flatnonzero(dag[:, child]).tolist())
            tests = np.concatenate([encode_test(parents - {parent}, parent, child) for parent in removable])
            p_values = np.nan_to_num(run_independence_tests(columns, tests, scratch).p_value, nan=1.0)
            if p_values.max() <= task.settings["alpha"]:
                break
            dag[removable[p_values.argmax()], child] = False
    return dag

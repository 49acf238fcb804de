"""Group lasso under a DAG constraint: exact coefficients per column, and local search by edge reversal."""

from itertools import pairwise

import numpy as np

from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.task import EdgeConstraints
from workbench.kernels.group_lasso import GroupLassoProblem, run_coordinate_descent

_MAX_PASS_COUNT = 20


def fit_group_lasso(
    problem: GroupLassoProblem, dag: np.ndarray, constraints: EdgeConstraints, monitor: ProgressMonitor
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights and a DAG, starting from `dag`, that no column refit or edge reversal improves."""
    # The kernel fits one effect at a time, so its arrays are indexed [effect, cause].
    weights, parents = np.zeros_like(problem.covariance), dag.T.copy()
    allowed, forced = constraints.allowed.T.copy(), (constraints.forced & dag).T.copy()
    workspace = np.empty((np.diff(problem.bounds).max(), len(weights)))
    traversal_buffers, losses = np.empty((2, len(dag)), np.int64), np.full(len(dag), np.inf)
    features = [range(start, stop) for start, stop in pairwise(problem.bounds)]

    def refit_column(child: int) -> None:
        losses[child] = run_coordinate_descent(
            problem, child, allowed[child], forced[child], weights, parents, workspace, traversal_buffers
        )

    for _ in range(_MAX_PASS_COUNT):
        previous_loss = losses.sum()
        for child in range(len(dag)):
            refit_column(child)
        for child, parent in np.argwhere(parents & ~forced & allowed.T).tolist():
            monitor.report(0.8, "Fitting the coefficients")
            if not parents[child, parent]:
                continue
            pair, feature_indices = [child, parent], [*features[child], *features[parent]]
            saved = weights[feature_indices], parents[pair], losses[pair]
            parents[child] = forced[child]  # so that the child can become a predictor of the parent
            refit_column(parent)
            refit_column(child)
            if losses[child] + losses[parent] > saved[2].sum() - 1e-7:
                weights[feature_indices], parents[pair], losses[pair] = saved
        if losses.sum() > previous_loss - 1e-7:
            break
    return weights.T, parents.T

"""Runs the learner of a task, after imputing missing values if it cannot handle them."""

from dataclasses import replace

import numpy as np

from workbench.discovery.algorithms.order_search import run_linear_order_search
from workbench.discovery.imputation import impute_by_gibbs_sampling, impute_hot_deck
from workbench.discovery.learner import Capability
from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.registry import resolve_options
from workbench.discovery.task import DiscoveryTask, LearnerOutput
from workbench.kernels.columns import MISSING_CODE, EncodedColumns
from workbench.stats.preparation import EncodedCells, build_encoded_columns

_IMPUTATION_ROUND_COUNT = 3


def run_learner(
    task: DiscoveryTask, rng: np.random.Generator, monitor: ProgressMonitor, columns: EncodedColumns | None = None
) -> LearnerOutput:
    """Return the output of `task.learner`. `columns` are those of `task.cells`, if they are built already."""
    if Capability.MISSING_VALUES not in task.learner.capabilities and task.cells.codes.max() == MISSING_CODE:
        columns = build_encoded_columns(_impute_cells(task, rng, monitor.create_span(0, 0.5)))
        monitor = monitor.create_span(0.5, 1)
    return task.learner.fit(task, columns or build_encoded_columns(task.cells), rng, monitor)


def _impute_cells(task: DiscoveryTask, rng: np.random.Generator, monitor: ProgressMonitor) -> EncodedCells:
    """Alternate between learning a graph and redrawing the missing values from it (stochastic structural EM)."""
    draft_task = replace(task, settings=resolve_options("order", {}), is_draft=True)
    imputed = impute_hot_deck(task.cells, rng)
    for index in range(_IMPUTATION_ROUND_COUNT):
        span = monitor.create_span(index / _IMPUTATION_ROUND_COUNT, (index + 1) / _IMPUTATION_ROUND_COUNT)
        dag = run_linear_order_search(draft_task, build_encoded_columns(imputed), rng, span.create_span(0, 0.5))
        impute_by_gibbs_sampling(task.cells, imputed, dag, rng, span.create_span(0.5, 1))
    return imputed

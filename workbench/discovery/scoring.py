"""The family scorers of a task. Each variable is scored only on the rows in which it was not set."""

import math
from collections.abc import Callable

import numpy as np

from workbench.discovery.monitor import ProgressMonitor
from workbench.discovery.task import DiscoveryTask
from workbench.kernels.columns import EncodedColumns
from workbench.kernels.families import FamilyScorer, ScoredTable, make_scorers
from workbench.kernels.scores import ScoreParameters, make_score_parameters
from workbench.kernels.splines import NO_SPLINES, SplineFeatures
from workbench.stats.preparation import take_rows
from workbench.stats.splines import take_spline_rows

type ScoreBuilder = Callable[[EncodedColumns, SplineFeatures], ScoreParameters]

_MAX_COPIED_CELLS = 30_000_000  # over the tables of all intervened variables
_MIN_ROW_COUNT = 3


def get_linear_builder(name: str = "adaptive", is_approximate: bool = False) -> ScoreBuilder:
    """Return the builder of the score `name` without splines."""
    return lambda columns, _: make_score_parameters(columns, name)._replace(is_approximate=is_approximate)


def create_scorers(
    task: DiscoveryTask,
    columns: EncodedColumns,
    build_score: ScoreBuilder,
    monitor: ProgressMonitor,
    thread_count: int = 1,
    slot_count: int = 64,
    splines: SplineFeatures = NO_SPLINES,
) -> list[FamilyScorer]:
    """Return the result of `make_scorers` for `columns`, which may be a subsample of the task's."""
    masks, tables = task.find_intervened_rows(columns.codes), {}
    step = math.ceil(len(masks) * columns.codes.size / _MAX_COPIED_CELLS)
    for children, is_intervened in masks.items():
        if len(row_indices := np.flatnonzero(~is_intervened)[::step]) >= _MIN_ROW_COUNT:
            subset = take_rows(columns, row_indices)
            tables[children] = ScoredTable(subset, build_score(subset, take_spline_rows(splines, row_indices)))
    table = ScoredTable(columns, build_score(columns, splines))
    return make_scorers(table, tables, task.constraints, monitor.stop_flag, thread_count, slot_count)

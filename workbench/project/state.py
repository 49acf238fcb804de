"""The immutable state of a project, except its cells. Columns are identified by name."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.data.experiments import Experiments
from workbench.data.readers.table import TableReadOptions
from workbench.data.settings import ColumnMetadata, ColumnSettings, RowFilter, build_display_names
from workbench.data.timeseries.lags import Timeline
from workbench.data.timeseries.time_axis import TimeAxis
from workbench.discovery.bootstrap import EdgeStability
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.model.bins import Bins
from workbench.model.overrides import Override
from workbench.project.storage.value_schemas import (
    ColumnSettingsSchema,
    ExperimentsSchema,
    KnowledgeSchema,
    ReadingSchema,
    RowFilterSchema,
    TimelineSchema,
)
from workbench.review.decision_log import LogEntry
from workbench.review.reviewed_graph import LearnedGraph

MAIN_TABLE = "main"
LAGGED_TABLE = "lags"  # a pseudo-table that owns the column ids of a time series' lagged variables
# The `method` of runs whose graph was not learned from data.
MANUAL_METHOD = "by hand"
IMPORTED_METHOD = "imported"


@dataclass(frozen=True)
class DatasetSource:
    """Everything that determines which rows and columns are used, and their types. Used as a cache key."""

    path: Path
    sha256: str
    read_options: TableReadOptions
    columns: tuple[tuple[str, ColumnSettings], ...]
    filters: tuple[tuple[str, RowFilter], ...]
    timeline: Timeline | None = None
    group: str | None = None
    experiments: Experiments | None = None

    @property
    def column_settings(self) -> dict[str, ColumnSettings]:
        """`columns` as a dict, with the group column categorical by default, even if its values are numeric.

        The environment column is categorical too, and is no variable.
        """
        settings = dict(self.columns)
        if self.experiments:
            settings[self.experiments.column] = ColumnSettings("category", included=False)
        if self.group:
            stored = settings.get(self.group, ColumnSettings())
            settings[self.group] = replace(stored, kind=stored.kind or "category")
        return settings


@dataclass(frozen=True)
class ProjectQuestion:
    """The outcome of interest, the variables that can be intervened on, and the cluster column."""

    outcome: str | None = None
    changeable: tuple[str, ...] = ()
    group: str | None = None  # rows with the same value form a cluster


@dataclass(frozen=True)
class SavedIntervention:
    """An intervention on `variable`.

    It is an exact `dose`, a distribution `probabilities` over states, or a rule: `cases` gives the state to set
    for each state of `conditioning_variable`.
    """

    variable: str
    probabilities: tuple[tuple[str, float], ...] = ()
    conditioning_variable: str | None = None
    cases: tuple[tuple[str, str], ...] = ()
    dose: float | None = None


@dataclass(frozen=True)
class SavedScenario:
    title: str
    evidence: tuple[tuple[str, str], ...]
    interventions: tuple[SavedIntervention, ...]
    bins_fingerprint: str  # of the bins that its states refer to
    guest_id: str | None = None  # of the guest who saved it

    @property
    def variable_names(self) -> set[str]:
        names = {name for item in self.interventions for name in (item.variable, item.conditioning_variable) if name}
        return names.union(dict(self.evidence))


@dataclass(frozen=True)
class OverrideLogEntry:
    """A log entry that records or withdraws a CPT override."""

    override: Override
    withdrawn: bool
    reviewer: str
    time: str


@dataclass(frozen=True)
class LearningRequest:
    """The parameters of a structure learning run."""

    method: str = "order"
    options: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    bootstrap: int = 100
    from_reviewed: bool = False
    within_groups: bool = False


@dataclass(frozen=True, eq=False)
class LearningRun:
    """A stored graph, learned, imported or started manually, with the fingerprint of its inputs."""

    id: int
    time: str
    request: LearningRequest
    input_fingerprint: str
    learned_graph: LearnedGraph
    coefficients: Mapping[DirectedEdge, float]
    notices: tuple[str, ...]
    stability: EdgeStability | None
    experiments: Experiments | None = None  # with the changes that the run found

    @property
    def is_learned(self) -> bool:
        """Whether the graph was learned from data. A manual or imported graph never becomes stale."""
        return self.request.method not in (MANUAL_METHOD, IMPORTED_METHOD)


@dataclass(frozen=True, eq=False)
class ProjectState:
    """A snapshot of a single-table or model project. It hashes by identity, and is used as a cache key."""

    path: Path
    name: str
    file_name: str
    column_ids: Mapping[str, int]
    columns: tuple[str, ...]  # of the current table; `column_ids` also has removed and lagged columns
    removed_columns: frozenset[str]  # of earlier tables; their settings and verdicts apply again if they return
    source: DatasetSource
    column_metadata: Mapping[str, ColumnMetadata]
    bins: Mapping[str, Bins]
    positions: Mapping[str, tuple[float, float]]
    knowledge: Knowledge
    question: ProjectQuestion
    prior: str
    lower_outcomes: frozenset[str]  # the outcomes for which lower values are better
    credit: str
    is_replaced: bool  # whether the original table has been replaced
    saved_model: str | None  # as JSON, in a project that has a model and no table
    runs: tuple[LearningRun, ...]
    log: tuple[LogEntry, ...]
    override_log: tuple[OverrideLogEntry, ...]
    scenarios: tuple[SavedScenario, ...]

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def lags(self) -> int:
        return self.source.timeline.lags if self.source.timeline else 0

    @cached_property
    def time_axis(self) -> TimeAxis:
        return TimeAxis(self.lags, frozenset((*self.columns, *self.removed_columns))) if self.lags else TimeAxis()

    @cached_property
    def labels(self) -> dict[str, str]:
        return build_display_names(self.column_ids, self.column_metadata)

    @cached_property
    def overrides(self) -> tuple[Override, ...]:
        """The overrides that are not withdrawn, whether or not they apply to the current graph and bins."""
        latest = {entry.override.replacement_key: entry for entry in self.override_log}
        return tuple(entry.override for entry in latest.values() if not entry.withdrawn)

    @cached_property
    def input_fingerprint(self) -> str:
        """A hash of everything that a run depends on. Verdicts are excluded: they never make a run stale.

        Runs store it, so only non-default values are hashed: adding a setting must not change it.
        """
        source = self.source
        per_column = [
            {name: fields for name, value in values if (fields := schema.encode_non_defaults(value))}
            for schema, values in ((ColumnSettingsSchema, source.columns), (RowFilterSchema, source.filters))
        ]
        reading = ReadingSchema.encode_non_defaults(source.read_options)
        parts = [source.sha256, reading, per_column, KnowledgeSchema.encode_non_defaults(self.knowledge)]
        parts += [self.question.group] if self.question.group else []
        parts += [TimelineSchema.encode(source.timeline)] if source.timeline else []
        parts += [ExperimentsSchema.encode(source.experiments)] if source.experiments else []
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def is_run_current(self, run: LearningRun) -> bool:
        return not run.is_learned or run.input_fingerprint == self.input_fingerprint

"""Serialization between project state and database rows. The file refers to columns by id."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

from msgspec import field

from workbench.caching import memoize
from workbench.data.experiments import Experiments
from workbench.data.readers.table import TableReadOptions
from workbench.data.settings import ColumnMetadata
from workbench.data.timeseries.time_axis import TimeAxis, format_lagged_name
from workbench.discovery.bootstrap import EdgeStability
from workbench.graph.causal_graph import PAIR_FIELDS, CausalGraph, make_pair, make_triple
from workbench.messages import Notice
from workbench.project.state import (
    IMPORTED_METHOD,
    LAGGED_TABLE,
    MAIN_TABLE,
    DatasetSource,
    LearningRequest,
    LearningRun,
    OverrideLogEntry,
    ProjectQuestion,
    ProjectState,
    SavedIntervention,
    SavedScenario,
)
from workbench.project.storage.database import get_cache_key, read_project_name, read_settings, read_transaction
from workbench.project.storage.log_rows import PAIR_SUBJECT, read_log_entries
from workbench.project.storage.tables import TableOrigin, read_table_origins
from workbench.project.storage.value_schemas import (
    COLUMN_SCHEMAS,
    Assignments,
    ColumnPairs,
    ColumnReference,
    Columns,
    EdgeValues,
    ExperimentsSchema,
    KnowledgeSchema,
    OverrideSchema,
    Probabilities,
    TimelineSchema,
    ValueSchema,
)
from workbench.review.reviewed_graph import LearnedGraph


class QuestionSchema(ValueSchema):
    value_type = ProjectQuestion
    outcome: ColumnReference | None = None
    changeable: Columns = ()
    group: ColumnReference | None = None


class InterventionSchema(ValueSchema, omit_defaults=True):
    value_type = SavedIntervention
    variable: ColumnReference = field(name="name")
    probabilities: Probabilities = field(name="shares")
    conditioning_variable: ColumnReference | None = field(name="given")
    cases: tuple[tuple[str, str], ...]
    dose: int | float | None = None  # since format 3


class ScenarioSchema(ValueSchema, omit_defaults=True):
    value_type = SavedScenario
    title: str
    evidence: Assignments = field(name="findings")
    interventions: tuple[InterventionSchema, ...] = field(name="settings")
    bins_fingerprint: str = field(name="basis")
    guest_id: str | None = None  # since format 3


class RequestSchema(ValueSchema):
    value_type = LearningRequest
    method: str
    options: dict[str, Any]
    seed: int
    bootstrap: int
    from_reviewed: bool = False
    within_groups: bool = False


class _GraphSchema(ValueSchema):
    nodes: Columns
    directed_edges: ColumnPairs = field(name="arrows")
    undirected_edges: ColumnPairs = field(name="links")
    ambiguous_triples: tuple[Columns, ...] = field(name="possible_colliders")
    forced_pairs: ColumnPairs = field(name="forced")
    bidirected_edges: ColumnPairs = field(default=(), name="hidden")
    circle_pairs: ColumnPairs = ()  # since format 3, as are the next four
    invisible_pairs: ColumnPairs = ()
    suspected_pairs: ColumnPairs = ()
    leanings: ColumnPairs = ()
    is_model_confirmed: bool = False


class _ResultSchema(ValueSchema):
    graph: _GraphSchema
    weights: EdgeValues
    coefficients: EdgeValues
    notices: tuple[str, ...]
    lags: int = 0
    experiments: ExperimentsSchema | None = None  # since format 3


class _StabilitySchema(ValueSchema):
    replicate_count: int = field(name="replicates")
    directed_counts: EdgeValues = field(name="arrows")
    undirected_counts: EdgeValues = field(name="links")


def _flatten_edge_values(values: Mapping[tuple[str, str], float]) -> list[tuple[str, str, float]]:
    return [(*edge, value) for edge, value in values.items()]


def _index_edge_values(rows: Iterable[tuple[str, str, Any]]) -> dict[tuple[str, str], Any]:
    return {(source, target): value for source, target, value in rows}


def serialize_run_result(
    learned_graph: LearnedGraph,
    coefficients: Mapping[Any, float],
    notices: Iterable[Notice],
    experiments: Experiments | None,
    ids: Mapping[str, int],
) -> str:
    graph = learned_graph.pdag
    result = {
        "graph": {
            "nodes": graph.nodes,
            "arrows": sorted(graph.directed_edges),
            "links": sorted(graph.undirected_edges),
            "possible_colliders": sorted(graph.ambiguous_triples),
            "hidden": sorted(graph.bidirected_edges),
            "forced": sorted(learned_graph.constrained_pairs),
            "circle_pairs": sorted(graph.circle_pairs),
            "invisible_pairs": sorted(graph.invisible_pairs),
            "suspected_pairs": sorted(learned_graph.suspected_pairs),
            "is_model_confirmed": learned_graph.is_model_confirmed,
            "leanings": sorted(learned_graph.leanings),
        },
        "experiments": experiments,
        "lags": graph.lags,
        "weights": _flatten_edge_values(learned_graph.weights),
        "coefficients": _flatten_edge_values(coefficients),
        "notices": [notice.text for notice in notices],
    }
    return _ResultSchema.encode_json(result, ids)


def serialize_stability(stability: EdgeStability, column_ids: Mapping[str, int]) -> str:
    counts = {
        "arrows": _flatten_edge_values(stability.directed_edge_counts),
        "links": _flatten_edge_values(stability.undirected_edge_counts),
    }
    return _StabilitySchema.encode_json({"replicates": stability.replicate_count, **counts}, column_ids)


def _parse_override_entry(row: tuple[Any, ...], names: Mapping[int, str]) -> OverrideLogEntry:
    subject, statement, reason, reviewer, time = row
    override = replace(OverrideSchema.decode_json(subject, names), reason=reason)
    return OverrideLogEntry(override, statement == "withdrawn", reviewer, time)


def load_project(path: Path) -> ProjectState:
    """Return the state of the project at `path`. The object is reused until the file changes, so it is a cache key."""
    return _load_cached(path, get_cache_key(path))


@memoize(maxsize=8)
def _load_cached(path: Path, cache_key: tuple[int, ...]) -> ProjectState:
    with read_transaction(path) as connection:
        return read_project(connection, path)


def read_project(connection: sqlite3.Connection, path: Path) -> ProjectState:
    table_columns, lagged_columns = (
        dict(connection.execute("SELECT id, name FROM columns WHERE table_name = ? ORDER BY id", [table]))
        for table in (MAIN_TABLE, LAGGED_TABLE)
    )
    names = table_columns | lagged_columns
    settings = read_settings(connection)
    if model := settings.get("model"):
        origin = TableOrigin(model["file"], model["sha256"], TableReadOptions())
    else:
        origin = read_table_origins(connection)[MAIN_TABLE]

    def read_column_field(field: str) -> dict[str, Any]:
        query = f"SELECT id, {field} FROM columns WHERE {field} IS NOT NULL ORDER BY id"
        schema = COLUMN_SCHEMAS.get(field)
        return {
            names[column_id]: schema.decode_json(text, names) if schema else tuple(json.loads(text))
            for column_id, text in connection.execute(query)
        }

    columns, filters = (tuple(read_column_field(field).items()) for field in ("settings", "row_filter"))
    wording = read_column_field("wording")
    removed_columns = frozenset(names[column_id] for column_id in settings.get("gone", ()))
    question = QuestionSchema.decode(settings.get("question", {}), names)
    timeline = TimelineSchema.decode(settings.get("timeline"), names)
    if timeline or question.group in removed_columns:
        question = replace(question, group=None)
    experiments = ExperimentsSchema.decode(settings.get("experiments"), names)
    if timeline or (experiments and experiments.column in removed_columns):
        experiments = None
    wording = {name: wording.get(name, ColumnMetadata()) for name in table_columns.values()}
    wording = {name: _derive_lagged_metadata(name, wording) for name in lagged_columns.values()} | wording
    run_rows = connection.execute("SELECT id, time, request, inputs, result, stability FROM runs ORDER BY id")
    id_name_pairs = tuple(names.items())
    override_rows = connection.execute(
        "SELECT subject, statement, reason, reviewer, time FROM log WHERE subject_kind = 'table line' ORDER BY id"
    )
    return ProjectState(
        path=path,
        name=read_project_name(connection),
        file_name=origin.file_name,
        column_ids={name: column_id for column_id, name in id_name_pairs},
        columns=tuple(name for name in table_columns.values() if name not in removed_columns),
        removed_columns=removed_columns,
        source=DatasetSource(
            path, origin.sha256, origin.read_options, columns, filters, timeline, question.group, experiments
        ),
        column_metadata=wording,
        bins=read_column_field("bins"),
        positions=read_column_field("position"),
        knowledge=KnowledgeSchema.decode(settings.get("knowledge", {}), names),
        question=question,
        prior=settings.get("prior", "smooth"),
        lower_outcomes=frozenset(names[int(column_id)] for column_id in settings.get("goals", ())),
        credit=settings.get("credit", ""),
        is_replaced=settings.get("replaced", False),
        saved_model=model["json"] if model else None,
        runs=tuple(_parse_run(row, id_name_pairs) for row in run_rows),
        log=read_log_entries(connection, PAIR_SUBJECT, names.__getitem__),
        override_log=tuple(_parse_override_entry(row, names) for row in override_rows),
        scenarios=tuple(ScenarioSchema.decode(fields, names) for fields in settings.get("scenarios", ())),
    )


def _derive_lagged_metadata(name: str, wording: Mapping[str, ColumnMetadata]) -> ColumnMetadata:
    variable, lag = TimeAxis(1).locate(name)
    base_metadata = wording[variable]
    return replace(base_metadata, label=base_metadata.label and format_lagged_name(base_metadata.label, lag))


@memoize(maxsize=256)
def _parse_run(row: tuple[Any, ...], id_name_pairs: tuple[tuple[int, str], ...]) -> LearningRun:
    run_id, time, request_json, input_fingerprint, result_json, stability_json = row
    names = dict(id_name_pairs)
    result, request = _ResultSchema.decode_json(result_json, names), RequestSchema.decode_json(request_json)
    graph = result.graph
    undirected, constrained, suspected, bidirected, circles, invisible = (
        frozenset(starmap(make_pair, getattr(graph, name)))
        for name in ("undirected_edges", "forced_pairs", "suspected_pairs", *PAIR_FIELDS.values())
    )
    triples = frozenset(starmap(make_triple, graph.ambiguous_triples))
    pdag = CausalGraph(
        graph.nodes, frozenset(graph.directed_edges), undirected, triples, bidirected, circles, invisible
    )
    weights, is_imported = _index_edge_values(result.weights), request.method == IMPORTED_METHOD
    learned_graph = LearnedGraph(
        pdag.with_lags(result.lags),
        weights,
        constrained,
        is_imported=is_imported,
        is_model_confirmed=graph.is_model_confirmed,
        leanings=frozenset(graph.leanings),
        suspected_pairs=suspected,
    )
    stability = None
    if stability_json:
        stored = _StabilitySchema.decode_json(stability_json, names)
        counts = map(_index_edge_values, (stored.directed_counts, stored.undirected_counts))
        stability = EdgeStability(stored.replicate_count, *counts)
    coefficients = _index_edge_values(result.coefficients)
    return LearningRun(
        run_id,
        time,
        request,
        input_fingerprint,
        learned_graph,
        coefficients,
        result.notices,
        stability,
        result.experiments,
    )

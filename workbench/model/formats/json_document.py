"""A model as a JSON document, with everything that its queries depend on but without training rows."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np

from workbench.data.readers.documents import validate_name
from workbench.errors import FileFormatError
from workbench.graph.causal_graph import STRUCTURE_ATTRIBUTES, from_networkx
from workbench.graph.equivalence import extend_to_dag
from workbench.graph.provenance import Provenance
from workbench.messages import Notice, quote_name
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable, validate_cpt_values
from workbench.model.distortion import Distortions, is_cluster_dependent
from workbench.model.formats.precomputed_cpts import precompute_cpts
from workbench.model.formats.raw_network import RawNetwork
from workbench.model.network import Model
from workbench.progress import track_progress

JsonDocument = dict[str, Any]

_FORMAT_NAME = "causal-workbench-model"


def serialize_model(model: Model) -> tuple[JsonDocument, list[Notice]]:
    """Return the JSON document of `model`, with a notice if its precomputed CPTs are incomplete."""
    pdag, (precomputed_cpts, is_complete) = model.pdag, precompute_cpts(model)
    extra_cpts = [_serialize_cpt(name, table) for (name, _), table in (precomputed_cpts or {}).items()]
    document: JsonDocument = {
        "format": _FORMAT_NAME,
        "version": 1,
        "variables": [_serialize_variable(variable) for variable in model.variables.values()],
        "edges": [
            {"source": a, "target": b, "direction_known": (a, b) in pdag.directed_edges}
            for a, b in sorted(model.network.directed_edges)
        ],
        **pdag.get_attributes(),
        "tables": [_serialize_cpt(name, model.tables[name]) for name in model.variables],
        "spare_tables": None if precomputed_cpts is None else extra_cpts,
    }
    if distortions := _record_distortions(model):
        document["coarsened"], document["clustered"] = sorted(distortions.coarsened), sorted(distortions.clustered)
        rejections = tuple((a, b, "") for a, b, _ in model.provenance.rejections)  # without the reviewers' names
        document["provenance"] = replace(model.provenance, support=(), rejections=rejections).to_dict()
    text = (
        "There are too many unsettled links or hidden causes to save a table for every way that they can go. "
        "Reopened without its rows, the model will refuse some interventions."
    )
    return document, [] if is_complete else [Notice(text, code="precomputed_cpts_incomplete")]


def _record_distortions(model: Model) -> Distortions | None:
    if (training := model.training) is None:
        return model.distortions
    varying = frozenset(training.experiments.varying if training.experiments else ())
    if not training.cluster_column or (clusters := training.design.labels) is None:
        return Distortions(model.coarsened, varying)
    clustered = (name for name, codes in training.codes.items() if is_cluster_dependent(codes, clusters))
    return Distortions(model.coarsened, varying.union(clustered))


def _serialize_variable(variable: DiscreteVariable) -> JsonDocument:
    entry: JsonDocument = {"name": variable.name, "states": variable.states}
    if variable.means is not None:
        entry |= {"cuts": variable.cuts, "means": variable.means, "is_binned": bool(variable.is_binned)}
    return entry | ({"merged": dict(variable.merged)} if variable.merged else {})


def _serialize_cpt(name: str, table: ProbabilityTable) -> JsonDocument:
    arrays = {"probabilities": table.values, "counts": table.counts, "overridden": table.overridden}
    flat = {key: np.ravel(array).tolist() for key, array in arrays.items() if array is not None}
    prior = {"pseudocount": table.pseudocount} if table.pseudocount else {}
    return {"variable": name, "given": table.parents, **flat, **prior}


@contextmanager
def translate_document_errors() -> Iterator[None]:
    """Convert the errors caused by a missing or mistyped part of a document to one FileFormatError."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise FileFormatError(
            "The model's description is damaged: a part is missing or of the wrong kind. Save the model again.",
            code="corrupt_file",
        ) from error


def validate_document_version(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != _FORMAT_NAME:
        raise FileFormatError(
            "This JSON file is not a saved model. If it holds a graph, open it as a graph.", code="wrong_file_type"
        )
    if document.get("version") != 1:
        raise FileFormatError(
            "This model was saved by a newer Causal Workbench. Upgrade to open it.", code="unsupported_version"
        )


def deserialize_model(document: Any) -> Model:
    """Validate the JSON `document` and return its model."""
    validate_document_version(document)
    network = RawNetwork()
    with translate_document_errors():
        parsed = (_deserialize_variable(entry, network) for entry in document["variables"])
        variables = {variable.name: variable for variable in parsed}
        tables = {}
        for entry in track_progress(document["tables"], "Checking the tables"):
            name, table = _deserialize_cpt(entry, network)
            network.add_cpt(name, table.parents, table.values)
            tables[name] = replace(table, values=network.tables[name].values)
        precomputed_cpts = None
        if document["spare_tables"] is not None:
            network.cell_count = 0  # the precomputed CPTs have a separate size limit
            precomputed_cpts = {
                (name, table.parents): replace(table, values=validate_cpt_values(name, table.values))
                for name, table in (_deserialize_cpt(entry, network) for entry in document["spare_tables"])
            }
        cpt_edges = network.build_graph().directed_edges
        graph = nx.DiGraph(**{key: document[key] for key in STRUCTURE_ATTRIBUTES if key in document})
        graph.add_nodes_from(variables)
        for edge in document["edges"]:
            graph.add_edge(edge["source"], edge["target"], direction_known=edge["direction_known"] is True)
        if not (graph.edges <= cpt_edges and (document["hidden_causes"] or graph.edges == cpt_edges)):
            raise FileFormatError(
                "The model's edges are not those of its tables. Save the model again.", code="corrupt_file"
            )
        pdag, dag = from_networkx(graph)
        provenance, distortions = Provenance.from_dict(document.get("provenance", {}), pdag.time_axis), None
        if "coarsened" in document:
            coarsened, clustered = (frozenset(map(validate_name, document[key])) for key in ("coarsened", "clustered"))
            distortions = Distortions(coarsened, clustered)
    extend_to_dag(pdag)  # raises if the PDAG has no DAG extension
    model = Model(variables, tables, pdag, network.notices, dag=dag, provenance=provenance)
    return replace(model, precomputed_cpts=precomputed_cpts, distortions=distortions)


def _deserialize_variable(entry: Mapping[str, Any], network: RawNetwork) -> DiscreteVariable:
    name = network.add_variable(entry["name"], entry["states"])
    merged = tuple((validate_name(old), validate_name(new)) for old, new in entry.get("merged", {}).items())
    variable = DiscreteVariable(name, network.states[name], merged=merged)
    if "means" not in entry:
        return variable
    cuts, means = (tuple(map(float, entry[key])) for key in ("cuts", "means"))
    is_consistent = len(cuts) + 1 == len(means) == len(variable.states) and sorted(cuts) == list(cuts)
    if not (is_consistent and all(map(math.isfinite, cuts + means))):
        raise FileFormatError(
            f"The bins of {quote_name(name)} do not fit its states. Save the model again.", code="corrupt_file"
        )
    return replace(variable, cuts=cuts, means=means, is_binned=entry["is_binned"] is True)


def _deserialize_cpt(entry: Mapping[str, Any], network: RawNetwork) -> tuple[str, ProbabilityTable]:
    name, parents = validate_name(entry["variable"]), tuple(map(validate_name, entry["given"]))
    shape = network.reserve_cpt(name, parents)
    counts = overridden = None
    if "counts" in entry:
        counts = np.fromiter(entry["counts"], float).reshape(shape)
        if not ((counts >= 0) & (counts < 1e15)).all():
            raise FileFormatError(
                f"The row counts of {quote_name(name)} are damaged. Save the model again.", code="corrupt_file"
            )
        counts = counts if (counts % 1).any() else counts.astype(np.int64)
    if "overridden" in entry:
        overridden = np.fromiter(entry["overridden"], bool).reshape(shape[:-1])
    values = np.fromiter(entry["probabilities"], float).reshape(shape)
    return name, ProbabilityTable(parents, values, counts, overridden, max(0.0, float(entry.get("pseudocount", 0))))

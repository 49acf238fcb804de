"""Models in the interchange formats, with a metadata comment that other tools skip and we use to round-trip."""

import json
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote_to_bytes

from workbench.data.readers.documents import ExportedFile, assign_unique_identifiers, format_renames, parse_json
from workbench.errors import FileFormatError
from workbench.messages import Notice, format_names, format_pairs
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable
from workbench.model.formats import bif, hugin, xmlbif
from workbench.model.formats.identifiers import (
    sanitize_bif_state,
    sanitize_identifier,
    sanitize_net_state,
    sanitize_xml_name,
)
from workbench.model.formats.json_document import (
    deserialize_model,
    serialize_model,
    translate_document_errors,
    validate_document_version,
)
from workbench.model.formats.raw_network import RawNetwork
from workbench.model.network import Model

_METADATA_PREFIX = "causal-workbench:"
_METADATA_PATTERN = re.compile(rb"(?:// |% |<PROPERTY>)\s*" + _METADATA_PREFIX.encode() + rb"([^\s<]*)")


@dataclass(frozen=True)
class InterchangeFormat:
    """The reader, writer and name sanitizers of a format. Names with the same `normalize_name` collide."""

    read: Callable[[bytes], RawNetwork]
    write: Callable[[RawNetwork, str], str]
    sanitize_name: Callable[[str], str]
    sanitize_state: Callable[[str], str]
    normalize_name: Callable[[str], str] = str


INTERCHANGE_FORMATS = {
    "xmlbif": InterchangeFormat(xmlbif.read_xmlbif, xmlbif.write_xmlbif, sanitize_xml_name, sanitize_xml_name),
    "bif": InterchangeFormat(bif.read_bif, bif.write_bif, sanitize_identifier, sanitize_bif_state, str.lower),
    "net": InterchangeFormat(hugin.read_net, hugin.write_net, sanitize_identifier, sanitize_net_state, str.lower),
}


def export_interchange_model(model: Model, file_format: InterchangeFormat) -> ExportedFile:
    """Serialize `model` in `file_format`, with sanitized names and the metadata comment."""
    names = assign_unique_identifiers(model.variables, file_format.sanitize_name, file_format.normalize_name)
    states = {
        name: assign_unique_identifiers(variable.states, file_format.sanitize_state)
        for name, variable in model.variables.items()
    }
    network = RawNetwork()
    for name, identifier in names.items():
        table = model.tables[name]
        network.states[identifier] = tuple(states[name].values())
        network.tables[identifier] = ProbabilityTable(tuple(names[parent] for parent in table.parents), table.values)
    document, notices = serialize_model(model)
    for entry in document["tables"]:
        del entry["probabilities"]
    document["written_as"] = {name: [names[name], *states[name].values()] for name in names}
    document["checksum"] = _compute_cpt_checksum(network)
    # Percent-encoded, because pgmpy also matches its keywords inside comments.
    metadata = _METADATA_PREFIX + quote(json.dumps(document, separators=(",", ":")), safe=",:[]")
    losses = _describe_export_losses(model, names, states)
    return ExportedFile(file_format.write(network, metadata).encode(), (*losses, *notices))


def _describe_export_losses(
    model: Model, names: Mapping[str, str], states: Mapping[str, Mapping[str, str]]
) -> list[Notice]:
    """Return notices on what other tools will not read from the exported `model`."""
    losses, pdag = [], model.pdag
    if pdag.bidirected_edges:
        losses.append(
            f"This format cannot express the hidden common cause of {format_pairs(pdag.bidirected_edges)}. Other tools "
            "see extra arrows in its place: their probabilities are right, but their effects of interventions are not."
        )
    if pdag.possibly_confounded_pairs:
        losses.append(
            f"Other tools ignore that {format_pairs(pdag.possibly_confounded_pairs)} may share a hidden cause."
        )
    if pdag.undirected_edges:
        losses.append(
            f"Other tools see the unsettled links {format_pairs(pdag.undirected_edges)} as arrows, "
            "and give one effect where there is a range."
        )
    state_pairs = (pair for state_names in states.values() for pair in state_names.items())
    for kind, pairs in (("variables", names.items()), ("states", state_pairs)):
        if changes := format_renames(pairs):
            losses.append(f"Other tools see some {kind} under plainer names: {changes}.")
    if constant_variables := [name for name, state_names in states.items() if len(state_names) == 1]:
        losses.append(f"Some tools drop or refuse a variable with one state: {format_names(constant_variables)}.")
    return [Notice(text, code="lossy_export") for text in losses]


def _compute_cpt_checksum(network: RawNetwork) -> int:
    return zlib.crc32(b"".join(network.tables[name].values.astype("<f8").tobytes() for name in sorted(network.tables)))


def parse_interchange_model(data: bytes, file_format: InterchangeFormat) -> Model:
    """Parse `data` in `file_format`, restoring what its metadata comment records, if it has one."""
    network = file_format.read(data)
    pdag = network.build_graph()
    # The metadata is ASCII, so removing NUL bytes also finds it in UTF-16.
    if not (metadata := _METADATA_PATTERN.search(data.replace(b"\0", b""))):
        variables = {name: DiscreteVariable(name, states) for name, states in network.states.items()}
        return Model(variables, network.tables, pdag, network.notices)
    validate_document_version(document := parse_json(unquote_to_bytes(metadata[1])))
    notices = network.notices
    with translate_document_errors():
        names = {name: written_names[0] for name, written_names in document["written_as"].items()}
        states = {written_names[0]: tuple(written_names[1:]) for written_names in document["written_as"].values()}
        parents = {names[entry["variable"]]: tuple(map(names.get, entry["given"])) for entry in document["tables"]}
        if states != network.states or parents != {name: table.parents for name, table in network.tables.items()}:
            raise FileFormatError(
                "Variables, states or edges were changed after Causal Workbench saved this file, so its note on names "
                "and unsettled links no longer fits. "
                f"Delete the line with “{_METADATA_PREFIX}” to open it as it stands.",
                code="stale_metadata",
            )
        for entry in document["tables"]:
            entry["probabilities"] = network.tables[names[entry["variable"]]].values.ravel()
        if document["checksum"] != _compute_cpt_checksum(network):
            document["spare_tables"] = None if document["spare_tables"] is None else []
            for entry in document["tables"]:
                entry.pop("counts", None)
            text = "Probabilities were edited after saving, so the row counts are left out."
            notices += (Notice(text, code="counts_dropped"),)
    return replace(deserialize_model(document), notices=notices)

"""Construction of a `ProbeNetwork` from the link and node tables."""

import numpy as np
import pandas as pd

from workbench import limits
from workbench.data.variables import format_cells
from workbench.errors import InsufficientDataError, InvalidDataError, InvalidParameterError, LimitExceededError
from workbench.lifting.attributes import read_node_attributes
from workbench.lifting.hashing import combine_hashes, hash_multisets, hash_strings
from workbench.lifting.kinds import NETWORK_KINDS, NetworkKind
from workbench.lifting.network import ProbeNetwork, StepTypes, make_node_keys
from workbench.lifting.validation import ENDPOINT_COLUMNS, RowProblem, require_table_columns
from workbench.messages import Notice, format_names, pluralize, quote_name

_MAX_STEP_TYPE_COUNT = 50_000  # a sequence of four step codes must fit in an int64


def read_probe_network(
    links: pd.DataFrame, nodes: pd.DataFrame | None = None, kind: NetworkKind | None = None
) -> tuple[ProbeNetwork, list[RowProblem]]:
    """Return the network built from the valid rows of `links` and `nodes`, and the invalid rows."""
    if kind is not None and kind not in NETWORK_KINDS:
        raise InvalidParameterError(
            f"`kind` must be one of {format_names(NETWORK_KINDS)}; got {quote_name(kind)}.", code="unknown_network_kind"
        )
    require_table_columns(links, "links", ENDPOINT_COLUMNS)
    nodes = pd.DataFrame({"node": []}) if nodes is None else nodes
    require_table_columns(nodes, "nodes", ["node"])
    sources, targets = (format_cells(links[column]) for column in ENDPOINT_COLUMNS)
    is_complete = (sources != "") & (targets != "")
    problems = [RowProblem("links", row + 1, "an end is blank") for row in np.flatnonzero(~is_complete).tolist()]
    types = format_cells(links["type"])[is_complete] if "type" in links else np.full(is_complete.sum(), "", object)
    sources, targets = sources[is_complete], targets[is_complete]
    has_overlap = not set(sources).isdisjoint(targets)
    kind = "bipartite" if kind is None and not has_overlap else kind
    has_shared_names = kind == "bipartite" and has_overlap
    declared_sides = _read_node_sides(nodes, has_shared_names) if kind == "bipartite" else None
    node_names = format_cells(nodes["node"])
    listed_keys = make_node_keys(node_names, 0 if declared_sides is None else declared_sides, has_shared_names)
    is_valid = _find_valid_nodes(node_names, listed_keys, problems)
    source_keys = make_node_keys(sources, 0, has_shared_names)
    target_keys = make_node_keys(targets, 1, has_shared_names)
    # Nodes are indexed in order of appearance, so their names do not affect any result.
    codes, keys = pd.factorize(np.r_[source_keys, target_keys, listed_keys[is_valid]])
    source_indices, target_indices, node_indices = np.split(codes, [len(sources), 2 * len(sources)])
    if not (source_indices != target_indices).any():
        raise InsufficientDataError(
            "The network has no links between two nodes. Add rows with a source and a target.", code="no_links"
        )
    names, sides = np.empty(len(keys), object), np.zeros(len(keys), np.int64)
    names[codes] = np.r_[sources, targets, node_names[is_valid]]
    if declared_sides is not None:
        sides[node_indices], nodes = declared_sides[is_valid], nodes.drop(columns="side")
    if kind == "bipartite":
        sides[source_indices], sides[target_indices] = 0, 1
    attributes, notices = read_node_attributes(nodes[is_valid].drop(columns="node"), node_indices, len(keys))
    unique_links = _deduplicate_links(source_indices, target_indices, types, notices)
    loops = unique_links[unique_links["source"] == unique_links["target"]]
    loop_hashes = hash_multisets(combine_hashes(loops["type"].to_numpy()), loops["source"].to_numpy(), len(keys))
    adjacency = _build_adjacency(unique_links.drop(loops.index), len(keys))
    reverse_codes = adjacency[-1].reverse_codes
    if kind is None and (reverse_codes == np.arange(len(reverse_codes))).all():
        kind = "undirected"
    index = pd.Index(keys, dtype=object)
    network = ProbeNetwork(
        kind, names, index, sides, *adjacency, loop_hashes, attributes, has_shared_names, tuple(notices)
    )
    return network, problems


def _read_node_sides(nodes: pd.DataFrame, is_required: bool) -> np.ndarray | None:
    """Return the side column of `nodes` as 0 (source) or 1 (target), or None if it is absent or invalid."""
    if "side" in nodes and np.isin(labels := format_cells(nodes["side"]), ENDPOINT_COLUMNS).all():
        return (labels == "target").astype(np.int64)
    if is_required and len(nodes):
        raise InvalidDataError(
            "The two sides of the network share names, so a name does not say which node is meant. "
            "Give the table of nodes a column “side” that says “source” or “target” in every row.",
            code="missing_side_column",
        )
    return None


def _find_valid_nodes(names: np.ndarray, keys: np.ndarray, problems: list[RowProblem]) -> np.ndarray:
    """Return a mask of the rows that are neither unnamed nor duplicates; append the others to `problems`."""
    is_invalid = (names == "") | pd.Index(keys, dtype=object).duplicated()
    for row in np.flatnonzero(is_invalid).tolist():
        text = f"{quote_name(names[row])} is already listed above" if names[row] else "the node is blank"
        problems.append(RowProblem("nodes", row + 1, text))
    return ~is_invalid


def _deduplicate_links(
    sources: np.ndarray, targets: np.ndarray, types: np.ndarray, notices: list[Notice]
) -> pd.DataFrame:
    """Return the unique links with hashed `types`, appending diagnostics to `notices`."""
    links = pd.DataFrame({"source": sources, "target": targets, "type": hash_strings(pd.Index(types))})
    if links["type"].nunique() > limits.MAX_STATE_COUNT:
        raise LimitExceededError(
            f"The links have more than {limits.MAX_STATE_COUNT} types, which is the limit. "
            "Merge types, or leave them out.",
            code="too_many_link_types",
        )
    links = links.drop_duplicates()
    if duplicate_count := len(sources) - len(links):
        text = f"A link counts once, however often it is listed: {pluralize(duplicate_count, 'repeat')}."
        notices.append(Notice(text, code="duplicate_links"))
    if loop_count := int((links["source"] == links["target"]).sum()):
        text = f"A link from a node to itself counts as an attribute of that node: {pluralize(loop_count, 'link')}."
        hint = "If the two columns name different things, the network is bipartite."
        notices.append(Notice(f"{text} {hint}", code="self_loops"))
    return links


def _build_adjacency(links: pd.DataFrame, node_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, StepTypes]:
    """Return the CSR `indptr` and neighbours of `links`, each entry's step code, and the step types."""
    sources, targets, types = (links[name].to_numpy() for name in (*ENDPOINT_COLUMNS, "type"))
    both_directions = np.r_[sources * node_count + targets, targets * node_count + sources]
    entry_keys, entries = np.unique(both_directions, return_inverse=True)
    types, is_forward = np.tile(types, 2), np.arange(len(entries)) < len(sources)
    directed = hash_multisets(combine_hashes(types, is_forward), entries, len(entry_keys))
    reverse = hash_multisets(combine_hashes(types, ~is_forward), entries, len(entry_keys))
    is_first = ~pd.Index(combine_hashes(entries, types)).duplicated()
    undirected = hash_multisets(combine_hashes(types[is_first]), entries[is_first], len(entry_keys))
    has_forward_link = np.bincount(entries, is_forward) > 0
    labels, first_indices, codes = np.unique(directed, return_index=True, return_inverse=True)
    if len(labels) > _MAX_STEP_TYPE_COUNT:
        raise LimitExceededError(
            "Pairs are linked by too many mixes of types. Merge types, or leave them out.", code="too_many_link_types"
        )
    reverse_codes = np.searchsorted(labels, reverse[first_indices])
    step_types = StepTypes(reverse_codes, has_forward_link[first_indices], labels, undirected[first_indices])
    indptr = np.searchsorted(entry_keys, np.arange(node_count + 1) * node_count)
    return indptr, entry_keys % node_count, codes, step_types

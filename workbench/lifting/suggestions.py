"""Ranking of the pairs that are neither linked nor probed, by their probability of forming a link."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.variables import format_cells
from workbench.errors import InvalidParameterError, NotIdentifiedError
from workbench.lifting.backoff import estimate_link_probabilities
from workbench.lifting.network import ProbeNetwork
from workbench.lifting.orbits import DEFAULT_ORBIT_TIMEOUT
from workbench.lifting.prediction import compute_pair_predictions
from workbench.lifting.study import ProbeStudy, describe_lifting_verdict
from workbench.messages import quote_name
from workbench.progress import mute_progress, report_progress

DEFAULT_CANDIDATE_COUNT = 200_000
_PAIRS_PER_BATCH = 20_000


@dataclass(frozen=True, eq=False)
class PairSuggestions:
    """The result of `suggest_pairs`.

    Attributes
    ----------
    pairs : pandas.DataFrame
        The top pairs by descending probability, with the columns of `predict_probes`.
    candidate_count : int
        The number of pairs that were scored.
    is_complete : bool
        Whether every eligible pair was scored, rather than a sample.
    """

    pairs: pd.DataFrame
    candidate_count: int
    is_complete: bool


def suggest_pairs(
    study: ProbeStudy,
    count: int = 100,
    *,
    node: object = None,
    candidates: int = DEFAULT_CANDIDATE_COUNT,
    seed: int = 0,
) -> PairSuggestions:
    """Return the pairs, neither linked nor probed, that are most likely to form a link.

    Ties in probability are broken by the logistic score, then by node name.

    Parameters
    ----------
    study : ProbeStudy
        The result of `study_probes`.
    count : int, default 100
        Maximum number of pairs to return.
    node : object, optional
        Rank only the partners of this node, all of which are scored.
    candidates : int, default 200000
        Above this many possible pairs, score a sample of this size that favours nearby pairs.
    seed : int, default 0
        Seed for that sample.

    Returns
    -------
    PairSuggestions
        The ranking is in `pairs`.

    Raises
    ------
    WorkbenchError
        If lifting does not apply, `count` or `candidates` is below 1, or `node` is unknown.

    Examples
    --------
    >>> from workbench.lifting.study import study_probes
    >>> from workbench.lifting.suggestions import suggest_pairs
    >>> links = nx.to_pandas_edgelist(nx.cycle_graph(6))
    >>> probes = pd.DataFrame({"source": 0, "target": [2, 3] * 10, "outcome": [1, 0] * 10})
    >>> suggest_pairs(study_probes(links, probes), 2, node=1).pairs["target"].tolist()
    ['3', '5']
    """
    if not study.is_applicable:
        raise NotIdentifiedError(describe_lifting_verdict(study), code="lifting_not_applicable")
    if min(count, candidates) < 1:
        raise InvalidParameterError(
            f"`count` and `candidates` must be at least 1; got {count} and {candidates}.", code="out_of_range"
        )
    network = study.network
    source_nodes = np.flatnonzero(network.sides == 0) if node is None else _resolve_node(network, node)
    is_target = network.sides != network.sides[source_nodes[0]] if network.kind == "bipartite" else network.sides == 0
    target_nodes = np.flatnonzero(is_target)
    is_complete = len(source_nodes) * len(target_nodes) <= candidates or node is not None
    if is_complete:
        sources, targets = np.repeat(source_nodes, len(target_nodes)), np.tile(target_nodes, len(source_nodes))
    else:
        rng = np.random.default_rng(seed)
        sources, targets = _sample_candidate_pairs(network, source_nodes, target_nodes, candidates, rng)
    if network.sides[source_nodes[0]]:
        sources, targets = targets, sources
    sources, targets = _filter_eligible_pairs(study, sources, targets)
    probability, score = _score_pairs(study, sources, targets)
    name_rank = pd.factorize(network.names, sort=True)[0]
    if not study.selection.direction_mode.ordered and node is None and network.kind != "bipartite":
        sources, targets = np.where(name_rank[sources] < name_rank[targets], (sources, targets), (targets, sources))
    top = np.lexsort((name_rank[targets], name_rank[sources], -score.round(6), -probability.round(12)))[:count]
    names = pd.DataFrame({"source": network.names[sources[top]], "target": network.names[targets[top]]})
    predictions = compute_pair_predictions(study, sources[top], targets[top], DEFAULT_ORBIT_TIMEOUT)
    return PairSuggestions(names.join(predictions), len(sources), is_complete)


def _score_pairs(study: ProbeStudy, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return two rows, the probability and the log-odds, for the pairs in `sources` and `targets`."""
    scores = np.zeros((2, len(sources)))
    for start in range(0, len(sources), _PAIRS_PER_BATCH):
        batch = slice(start, start + _PAIRS_PER_BATCH)
        report_progress(start / len(sources), "Ranking pairs")
        with mute_progress():
            features = study.compute_features(sources[batch], targets[batch])
        keys = study.selection.get_backoff_keys(features)
        scores[0, batch] = estimate_link_probabilities(study.hierarchy, keys).probability
        scores[1, batch] = study.selection.score.compute_log_odds(features.measures)
    return scores


def _resolve_node(network: ProbeNetwork, node: object) -> np.ndarray:
    """Return the index of `node` as a one-element array. A name on both sides means the source."""
    for side in (0, 1):
        if (indices := network.get_node_indices(format_cells(pd.Series([node])), side))[0] >= 0:
            return indices
    raise InvalidParameterError(
        f"{quote_name(node)} is not in the network. Check how it is spelt.", code="unknown_node"
    )


def _sample_candidate_pairs(
    network: ProbeNetwork, source_nodes: np.ndarray, target_nodes: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Sample about `count` pairs: the endpoints of short random walks, and some uniformly random pairs."""
    lengths = (3, 3, 3, 3) if network.kind == "bipartite" else (2, 2, 3, 4)
    sample_size, non_isolated = -(-count // (len(lengths) + 1)), source_nodes[network.degrees[source_nodes] > 0]
    sources, targets = [rng.choice(source_nodes, sample_size)], [rng.choice(target_nodes, sample_size)]
    for length in lengths:
        sources.append(current := rng.choice(non_isolated, sample_size))
        for _ in range(length):
            current = network.neighbours[network.indptr[current] + rng.integers(network.degrees[current])]
        targets.append(current)
    return np.concatenate(sources), np.concatenate(targets)


def _filter_eligible_pairs(
    study: ProbeStudy, sources: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Drop the pairs that are duplicates, self-pairs, already probed or already linked."""

    def encode_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if not study.selection.direction_mode.ordered:
            first, second = np.minimum(first, second), np.maximum(first, second)
        return first * len(study.network) + second

    pair_keys = pd.Index(encode_pairs(sources, targets))
    is_seen = pair_keys.isin(encode_pairs(study.probes.sources, study.probes.targets)) | pair_keys.duplicated()
    mask = ~is_seen & (sources != targets) & ~study.is_linked(sources, targets)
    return sources[mask], targets[mask]

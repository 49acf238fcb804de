"""Isomorphism-invariant features of node pairs: backoff keys from coarse to fine, and numeric measures."""

from dataclasses import dataclass

import numpy as np

from workbench.lifting.hashing import combine_hashes
from workbench.lifting.network import ProbeNetwork
from workbench.lifting.paths import FAR_DISTANCE, MAX_COUNTED_PATHS, PairPaths, hash_path_profile

BackoffKeys = dict[str, np.ndarray]

# Each key is named after what the pairs with equal values have in common.
DISTANCE_KEY, PATH_COUNT_KEY, PATH_PROFILE_KEY = "distance", "number of paths", "kinds of paths"
ENDPOINT_COLOUR_KEYS = ("attributes", "neighbours", "surroundings two steps out", "surroundings three steps out")
FINEST_KEY = "whole surroundings"
_MAX_ENCODED_STATE_COUNT = 12


@dataclass(frozen=True)
class DirectionMode:
    """Whether links are treated as directed, and whether pairs are treated as ordered."""

    directed: bool
    ordered: bool


@dataclass(frozen=True, eq=False)
class PairFeatures:
    """The backoff keys and numeric measures of many node pairs."""

    joint_keys: BackoffKeys
    endpoint_keys: BackoffKeys  # of the endpoints alone, for the baseline that ignores the paths between them
    measures: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> PairFeatures:
        joint_keys = {name: key[rows] for name, key in self.joint_keys.items()}
        endpoint_keys = {name: key[rows] for name, key in self.endpoint_keys.items()}
        return PairFeatures(joint_keys, endpoint_keys, self.measures[rows])


def compute_pair_features(network: ProbeNetwork, paths: PairPaths, mode: DirectionMode) -> PairFeatures:
    """Compute the features of the pairs in `paths`, symmetrized unless `mode.ordered`."""
    forward = _compute_ordered_features(network, paths, mode.directed, backwards=False)
    if mode.ordered:
        return forward
    backward = _compute_ordered_features(network, paths, mode.directed, backwards=True)
    joint_keys = {name: np.minimum(key, backward.joint_keys[name]) for name, key in forward.joint_keys.items()}
    endpoint_keys = {name: np.minimum(key, backward.endpoint_keys[name]) for name, key in forward.endpoint_keys.items()}
    return PairFeatures(joint_keys, endpoint_keys, (forward.measures + backward.measures) / 2)


def _compute_ordered_features(network: ProbeNetwork, paths: PairPaths, directed: bool, backwards: bool) -> PairFeatures:
    """Compute the features of the ordered pairs in `paths`, or of their reverses if `backwards`."""
    first, second = (paths.targets, paths.sources) if backwards else (paths.sources, paths.targets)
    labels = network.step_types.get_labels(directed)
    labels = labels[network.step_types.reverse_codes] if backwards else labels
    path_profile, counts = hash_path_profile(paths, labels, backwards), paths.shortest_path_counts
    path_count = np.minimum(np.bincount(counts.row, counts.data, len(first)), MAX_COUNTED_PATHS)
    endpoint_keys = {
        name: combine_hashes(colours[first], colours[second])
        for name, colours in zip((*ENDPOINT_COLOUR_KEYS, FINEST_KEY), network.colours[directed], strict=True)
    }
    joint_keys = {
        DISTANCE_KEY: combine_hashes(paths.distance),
        PATH_COUNT_KEY: combine_hashes(paths.distance, path_count),
        PATH_PROFILE_KEY: path_profile,
        **{name: combine_hashes(path_profile, key) for name, key in endpoint_keys.items()},
    }
    joint_keys[FINEST_KEY] = combine_hashes(joint_keys[FINEST_KEY], *paths.walk_counts.T)
    return PairFeatures(joint_keys, endpoint_keys, _compute_measures(network, paths, first, second, directed))


def _compute_measures(
    network: ProbeNetwork, paths: PairPaths, first: np.ndarray, second: np.ndarray, directed: bool
) -> np.ndarray:
    """Return standard link prediction features, scaled so that a difference of 1 is large."""
    columns = [paths.distance[:, None] == np.arange(1, FAR_DISTANCE + 1), np.log1p(paths.walk_counts)]
    log_degrees = [np.log1p(network.degree_features[endpoint]) for endpoint in (first, second)]
    for log_degree in log_degrees:
        columns += [log_degree[:, :3] if directed else log_degree[:, :1], log_degree[:, 3] - log_degree[:, 0]]
    columns.append(np.abs(log_degrees[0][:, 0] - log_degrees[1][:, 0]))
    for attribute in network.attributes:
        codes = attribute.codes
        frequent_states = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_ENCODED_STATE_COUNT]
        columns.append(codes[first] == codes[second])
        columns += [codes[endpoint, None] == frequent_states for endpoint in (first, second)]
    return np.column_stack(columns)

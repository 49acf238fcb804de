"""The positional baseline: a random forest on SVD embeddings of the two nodes."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.extmath import randomized_svd

from workbench.lifting.features import DirectionMode
from workbench.lifting.network import ProbeNetwork

SVD_RANK = 16
_TREE_COUNT = 60
_MAX_PROBES_PER_TREE = 2000
_MIN_PROBABILITY = 0.01  # a forest often predicts 0 or 1, and one such error would dominate the log loss


def compute_positional_features(
    network: ProbeNetwork, mode: DirectionMode, sources: np.ndarray, targets: np.ndarray, seed: int
) -> np.ndarray:
    """Return a row per pair: the embeddings of `sources` and `targets`, their products and node attributes."""
    order = np.lexsort((network.colours[mode.directed][-1], network.sides))  # independent of the input row order
    sorted_index = np.argsort(order)
    is_asymmetric = mode.directed and network.kind != "bipartite"
    matrix = network.build_adjacency_matrix(is_asymmetric)[order][:, order].astype(np.float32)
    left, singular_values, right = randomized_svd(
        matrix, min(SVD_RANK, len(network)), n_oversamples=SVD_RANK, n_iter=10, transpose=False, random_state=seed
    )
    factors = (left, right.T) if is_asymmetric else (left,)
    embeddings = np.hstack([factor * np.sqrt(singular_values) for factor in factors])
    endpoints = sorted_index[np.array([sources, targets])]
    first, second = endpoints if mode.ordered else np.sort(endpoints, axis=0)
    products = embeddings[first] * embeddings[second]
    attributes = [attribute.codes[order[endpoint]] for attribute in network.attributes for endpoint in (first, second)]
    return np.column_stack([embeddings[first], embeddings[second], products, products.sum(axis=1), *attributes])


def predict_with_forest(
    train_features: np.ndarray, outcomes: np.ndarray, test_features: np.ndarray, seed: int
) -> np.ndarray:
    """Fit a random forest to `train_features` and `outcomes`; return probabilities for `test_features`."""
    max_samples = _MAX_PROBES_PER_TREE if len(train_features) > _MAX_PROBES_PER_TREE else None
    forest = RandomForestClassifier(_TREE_COUNT, min_samples_leaf=3, max_samples=max_samples, random_state=seed)
    forest.fit(train_features, outcomes)
    return (forest.predict_proba(test_features) @ forest.classes_).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)

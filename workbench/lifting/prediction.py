"""Causal link prediction by causal lifting (Cotta, Bevilacqua, Ahmed and Ribeiro, 2023).

Pairs in the same orbit of the network's automorphism group have the same outcome distribution, so a probe
of one informs the others. Exact symmetry is rare, so the estimate backs off to coarser structural keys.
"""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from workbench.lifting.backoff import BackoffEstimates, estimate_link_probabilities
from workbench.lifting.features import FINEST_KEY
from workbench.lifting.kinds import NetworkKind
from workbench.lifting.orbits import DEFAULT_ORBIT_TIMEOUT, OrbitMatcher
from workbench.lifting.study import ProbeStudy, study_probes
from workbench.lifting.validation import ENDPOINT_COLUMNS, raise_row_problems, require_table_columns

EXACT_EVIDENCE, SIMILAR_EVIDENCE, OVERALL_RATE_EVIDENCE = "exact symmetry", "similar structure", "overall rate only"
SYMMETRY_LABELS = {True: "found", False: "none", None: "undetermined"}


def predict_probes(
    links: pd.DataFrame,
    probes: pd.DataFrame,
    pairs: pd.DataFrame,
    *,
    nodes: pd.DataFrame | None = None,
    kind: NetworkKind | None = None,
    ordered: bool | None = None,
    skip_bad_rows: bool = False,
    orbit_seconds: float = DEFAULT_ORBIT_TIMEOUT,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate, for each of `pairs`, the probability that a link forms if it is suggested.

    Parameters
    ----------
    links : pandas.DataFrame
        The network before any probe: columns source, target and optionally type.
    probes : pandas.DataFrame
        Columns source, target and outcome (yes or no, 1 or 0, true or false).
    pairs : pandas.DataFrame
        The pairs to predict: columns source and target.
    nodes : pandas.DataFrame, optional
        A column node, and any node attributes.
    kind : {"undirected", "directed", "bipartite"}, optional
        The network type. Inferred from the data by default.
    ordered : bool, optional
        Whether suggesting A to B differs from suggesting B to A. Inferred from the data by default.
    skip_bad_rows : bool, default False
        Drop invalid rows of `links`, `nodes` and `probes` with a notice, instead of raising.
    orbit_seconds : float, default 2.0
        CPU time limit for proving symmetries. It changes labels, never probabilities.
    seed : int, default 0
        Seed for the cross-validation folds and the positional baseline.

    Returns
    -------
    pandas.DataFrame
        `pairs`, in order, with the added columns probability, low, high, evidence, effective_probes,
        symmetry, already_linked and lifting_applies. If lifting does not apply, every probability is the
        overall rate. `.attrs["notices"]` says why, and how the tables were interpreted.

    Raises
    ------
    WorkbenchError
        For a missing column, and by row for unknown nodes, self-pairs and non-binary outcomes.

    Examples
    --------
    >>> links = nx.to_pandas_edgelist(nx.cycle_graph(6))
    >>> probes = pd.DataFrame({"source": 0, "target": [2, 3] * 10, "outcome": [1, 0] * 10})
    >>> pairs = pd.DataFrame({"source": [1], "target": [3]})
    >>> wb.predict_probes(links, probes, pairs)["evidence"].tolist()
    ['exact symmetry']
    """
    require_table_columns(pairs, "pairs", ENDPOINT_COLUMNS)
    study = study_probes(links, probes, nodes=nodes, kind=kind, ordered=ordered, skip_bad_rows=skip_bad_rows, seed=seed)
    return predict_pairs(study, pairs, orbit_seconds=orbit_seconds)


def predict_pairs(
    study: ProbeStudy, pairs: pd.DataFrame, *, orbit_seconds: float = DEFAULT_ORBIT_TIMEOUT
) -> pd.DataFrame:
    """Estimate the link probability of each of `pairs` from a fitted study.

    Parameters
    ----------
    study : ProbeStudy
        The result of `study_probes`.
    pairs : pandas.DataFrame
        The pairs to predict: columns source and target.
    orbit_seconds : float, default 2.0
        CPU time limit for proving symmetries. It changes labels, never probabilities.

    Returns
    -------
    pandas.DataFrame
        The same columns and notices as from `predict_probes`.

    Raises
    ------
    WorkbenchError
        For a missing column, and by row for unknown nodes and self-pairs.

    Examples
    --------
    >>> from workbench.lifting.prediction import predict_pairs
    >>> from workbench.lifting.study import study_probes
    >>> links = nx.to_pandas_edgelist(nx.cycle_graph(6))
    >>> probes = pd.DataFrame({"source": 0, "target": [2, 3] * 10, "outcome": [1, 0] * 10})
    >>> pairs = pd.DataFrame({"source": [1, 1], "target": [2, 3]})
    >>> predict_pairs(study_probes(links, probes), pairs)["already_linked"].tolist()
    [True, False]
    """
    require_table_columns(pairs, "pairs", ENDPOINT_COLUMNS)
    sources, targets, problems = study.network.resolve_pairs(pairs, "pairs")
    raise_row_problems(problems)
    predictions = compute_pair_predictions(study, sources, targets, orbit_seconds)
    result = pairs.assign(**{name: column.array for name, column in predictions.items()})
    result.attrs = {"notices": [str(notice) for notice in study.notices]}
    return result


def compute_pair_predictions(
    study: ProbeStudy, sources: np.ndarray, targets: np.ndarray, orbit_seconds: float
) -> pd.DataFrame:
    """Return the result columns of `predict_probes` for the node indices `sources` and `targets`."""
    keys = study.selection.get_backoff_keys(study.compute_features(sources, targets))
    estimates = estimate_link_probabilities(study.hierarchy, keys, study.overdispersion)
    low, high = compute_beta_interval(estimates)
    symmetry = _label_symmetries(study, sources, targets, keys[FINEST_KEY], orbit_seconds)
    evidence = np.where(symmetry == SYMMETRY_LABELS[True], EXACT_EVIDENCE, SIMILAR_EVIDENCE)
    columns = {
        "probability": estimates.probability,
        "low": low,
        "high": high,
        "evidence": np.where(estimates.has_similar, evidence, OVERALL_RATE_EVIDENCE),
        "effective_probes": estimates.effective_sample_size,
        "symmetry": symmetry,
        "already_linked": study.is_linked(sources, targets),
        "lifting_applies": study.is_applicable,
    }
    return pd.DataFrame(columns)


def compute_beta_interval(estimates: BackoffEstimates) -> tuple[np.ndarray, np.ndarray]:
    """Return the central 90% interval of the Beta distribution with the mean and variance of `estimates`.

    It extends to 0 or 1 where the density is unbounded there. It always contains the Jeffreys interval for
    the effective sample size, so that a run of successes does not rule out a failure.
    """
    p, sample_size = estimates.probability, estimates.effective_sample_size
    concentration = 1 / np.minimum(estimates.variance / (p * (1 - p)), 0.99) - 1
    a, b = (np.array([fraction * concentration, fraction * sample_size + 0.5]) for fraction in (p, 1 - p))
    low, high = np.where(a < 1, 0, betaincinv(a, b, 0.05)), np.where(b < 1, 1, betaincinv(a, b, 0.95))
    return low.min(axis=0), high.max(axis=0)


def _label_symmetries(
    study: ProbeStudy, sources: np.ndarray, targets: np.ndarray, keys: np.ndarray, timeout: float
) -> np.ndarray:
    """Label each pair by whether it is symmetric to a probed pair. That requires equal finest `keys`."""
    probes, matcher = study.probes, OrbitMatcher(study.network, study.selection.direction_mode, timeout)
    pairs, probed = np.column_stack([sources, targets]), np.column_stack([probes.sources, probes.targets])
    probes_by_key = pd.Series(probes.keys[FINEST_KEY]).groupby(probes.keys[FINEST_KEY]).indices
    is_candidate, is_known = np.isin(keys, probes.keys[FINEST_KEY]), matcher.find_known_symmetries(pairs, probed)
    labels = np.where(is_candidate, SYMMETRY_LABELS[None], SYMMETRY_LABELS[False]).astype(object)
    for row in np.flatnonzero(is_candidate & ~is_known):
        if matcher.is_timed_out:
            is_known |= matcher.find_known_symmetries(pairs, probed)
            break
        is_symmetric = matcher.is_symmetric_to_any((sources[row], targets[row]), probed[probes_by_key[keys[row]]])
        labels[row] = SYMMETRY_LABELS[is_symmetric]
    labels[is_known] = SYMMETRY_LABELS[True]
    return labels

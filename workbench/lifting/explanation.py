"""Explanation of one pair's estimate: the weight of each probe, and the probes in the pair's orbit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from workbench.errors import InvalidParameterError
from workbench.lifting.backoff import compute_probe_weights
from workbench.lifting.features import FINEST_KEY
from workbench.lifting.orbits import DEFAULT_ORBIT_TIMEOUT, OrbitMatcher
from workbench.lifting.prediction import EXACT_EVIDENCE, SYMMETRY_LABELS, compute_pair_predictions
from workbench.lifting.study import ProbeStudy


@dataclass(frozen=True)
class OrbitMembers:
    """The probes that are proven symmetric to a pair. The lifting theorem applies only to these.

    Attributes
    ----------
    probe_count, success_count : int
        The number of symmetric probes, and of those that formed a link.
    undetermined_count : int
        The number of probes for which the automorphism search timed out.
    """

    probe_count: int
    success_count: int
    undetermined_count: int

    @property
    def interval(self) -> tuple[float, float]:
        """The central 90% interval of the Beta posterior under a uniform prior."""
        low, high = betaincinv(self.success_count + 1, self.probe_count - self.success_count + 1, [0.05, 0.95])
        return float(low), float(high)


@dataclass(frozen=True, eq=False)
class PairExplanation:
    """The result of `explain_pair`.

    Attributes
    ----------
    endpoints : tuple of (int, int)
        The node indices of the pair.
    prediction : pandas.Series
        The columns that `predict_probes` adds, for this pair.
    borrowed : pandas.DataFrame
        One row per probe, indexed by its position in the study, with the columns row, source, target,
        outcome, weight and shares (the finest key that it shares with the pair).
    orbit_members : OrbitMembers
        The probes that are proven symmetric to the pair.
    """

    endpoints: tuple[int, int]
    prediction: pd.Series
    borrowed: pd.DataFrame
    orbit_members: OrbitMembers


def explain_pair(
    study: ProbeStudy, source: object, target: object, *, orbit_seconds: float = DEFAULT_ORBIT_TIMEOUT
) -> PairExplanation:
    """Return the estimate for one pair and the weight of every probe in it.

    Parameters
    ----------
    study : ProbeStudy
        The result of `study_probes`.
    source, target : object
        Node names, compared as strings.
    orbit_seconds : float, default 2.0
        CPU time limit for proving symmetries.

    Returns
    -------
    PairExplanation
        Its `borrowed` table lists the exactly symmetric probes first, then the rest by descending weight.

    Raises
    ------
    WorkbenchError
        If `source` or `target` is not in the network, or they are the same node.

    Examples
    --------
    >>> from workbench.lifting.explanation import explain_pair
    >>> from workbench.lifting.study import study_probes
    >>> links = nx.to_pandas_edgelist(nx.cycle_graph(6))
    >>> probes = pd.DataFrame({"source": 0, "target": [2, 3] * 10, "outcome": [1, 0] * 10})
    >>> list(explain_pair(study_probes(links, probes), 1, 3).borrowed.columns)
    ['row', 'source', 'target', 'outcome', 'weight', 'shares']
    """
    network, probes = study.network, study.probes
    sources, targets, problems = network.resolve_pairs(pd.DataFrame({"source": [source], "target": [target]}), "pairs")
    if problems:
        raise InvalidParameterError(
            f"That is not a pair: {problems[0].text}. Choose two different nodes of the network.", code="invalid_pair"
        )
    endpoints = (int(sources[0]), int(targets[0]))
    keys = study.selection.get_backoff_keys(study.compute_features(sources, targets))
    weight, shared_levels = compute_probe_weights(study.hierarchy, probes.keys, keys)
    matcher = OrbitMatcher(network, study.selection.direction_mode, orbit_seconds)
    candidates = np.flatnonzero(probes.keys[FINEST_KEY] == keys[FINEST_KEY][0])
    symmetries = [matcher.is_symmetric(endpoints, (probes.sources[i], probes.targets[i])) for i in candidates]
    exact = candidates[np.array(symmetries, bool)]
    members = OrbitMembers(len(exact), int(probes.outcomes[exact].sum()), symmetries.count(None))
    shared_levels[shared_levels == ""], shared_levels[exact] = "overall rate", EXACT_EVIDENCE
    columns = {"row": probes.rows, "source": network.names[probes.sources], "target": network.names[probes.targets]}
    contributions = pd.DataFrame(columns).assign(outcome=probes.outcomes, weight=weight, shares=shared_levels)
    prediction = compute_pair_predictions(study, sources, targets, 0).iloc[0].copy()
    is_symmetric = True if members.probe_count else None if members.undetermined_count else False
    prediction["symmetry"] = SYMMETRY_LABELS[is_symmetric]
    if is_symmetric and study.is_applicable:
        prediction["evidence"] = EXACT_EVIDENCE
    order = np.lexsort((probes.rows, -weight, shared_levels != EXACT_EVIDENCE))
    return PairExplanation(endpoints, prediction, contributions.iloc[order], members)

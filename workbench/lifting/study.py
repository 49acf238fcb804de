"""Fitting and cross-validation of the lifting estimator from the input tables."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from workbench.errors import InsufficientDataError, InvalidParameterError
from workbench.lifting.backoff import BackoffHierarchy
from workbench.lifting.cross_validation import LiftingValidation, cross_validate_lifting
from workbench.lifting.features import FINEST_KEY, BackoffKeys, DirectionMode, PairFeatures, compute_pair_features
from workbench.lifting.hashing import combine_hashes, hash_multisets
from workbench.lifting.kinds import NetworkKind
from workbench.lifting.model_selection import BackoffSelection, get_mode_penalties, select_backoff_model
from workbench.lifting.network import ProbeNetwork
from workbench.lifting.network_reader import read_probe_network
from workbench.lifting.paths import count_pair_paths
from workbench.lifting.positional_baseline import compute_positional_features
from workbench.lifting.validation import (
    ENDPOINT_COLUMNS,
    RowProblem,
    parse_outcomes,
    raise_row_problems,
    require_table_columns,
)
from workbench.messages import Notice, pluralize
from workbench.progress import report_progress, scale_progress

OUTCOME_LEAKAGE_WARNING = (
    "The probes that formed a link are mostly among the links already. If the links were listed after the probes, "
    "the answers are wrong: use the network as it was before."
)
AMBIGUOUS_MODE_WARNING = (
    "The probes hint that direction or order counts otherwise than assumed, but not clearly. "
    "Say how the links run, and whether the order of a pair matters."
)
_MIN_PAIRS_FOR_CLUSTERING = 30
_MAX_UNIQUE_COLOUR_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class ProbeSet:
    """The valid probes, in an order that is independent of node names and input row order."""

    rows: np.ndarray  # 1-based, in the input table
    sources: np.ndarray
    targets: np.ndarray
    outcomes: np.ndarray
    keys: BackoffKeys

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class ProbeStudy:
    """A fitted and cross-validated lifting estimator: the result of `study_probes`.

    Attributes
    ----------
    network : ProbeNetwork
        The network before any probe.
    probes : ProbeSet
        The valid probes.
    selection : BackoffSelection
        The selected direction mode, backoff hierarchy and logistic score.
    check : LiftingValidation
        The cross-validation, with its `verdict` and its `comparison` of methods.
    problems : tuple of RowProblem
        The input rows that were dropped.
    already_linked : tuple of int
        The 1-based rows of the probes whose pair was already linked.
    overlapping_probe_count : int
        The number of probes that share a node with another probe.
    notices : tuple of Notice
        Diagnostics on the data and on how they were interpreted.
    """

    network: ProbeNetwork
    probes: ProbeSet
    selection: BackoffSelection
    check: LiftingValidation
    problems: tuple[RowProblem, ...]
    already_linked: tuple[int, ...]
    overlapping_probe_count: int
    notices: tuple[Notice, ...]

    @property
    def is_applicable(self) -> bool:
        """Whether cross-validation found that lifting applies."""
        return self.check.verdict == "applies"

    @property
    def flagged_rows(self) -> list[RowProblem]:
        """The rows that were dropped, and the probes of pairs that were already linked."""
        linked = (RowProblem("probes", row, "the pair was already linked (kept)") for row in self.already_linked)
        return [*self.problems, *linked]

    @property
    def has_outcome_leakage(self) -> bool:
        """Whether the links reveal the outcomes, which suggests that they were recorded after the probes."""
        linked, formed = np.isin(self.probes.rows, self.already_linked), self.probes.outcomes == 1
        return bool((linked & formed).sum() > max(2, 0.8 * (linked | formed).sum()))

    def compute_features(self, sources: np.ndarray, targets: np.ndarray) -> PairFeatures:
        """Return the `PairFeatures` of the node indices `sources` and `targets`, in the selected mode."""
        paths = count_pair_paths(self.network, sources, targets)
        return compute_pair_features(self.network, paths, self.selection.direction_mode)

    def is_linked(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return a mask of the pairs of node indices in `sources` and `targets` that are already linked."""
        return _is_linked(self.network, self.selection.direction_mode, sources, targets)

    @property
    def overdispersion(self) -> float:
        """The variance that the levels miss, as a fraction of p(1 - p), including the logistic score's error."""
        is_scored = self.is_applicable and self.selection.is_banded
        return self.check.overdispersion + is_scored * self.selection.score.effective_df / len(self.probes)

    @property
    def hierarchy(self) -> BackoffHierarchy:
        """The hierarchy used for prediction. If lifting does not apply, it gives only the overall rate."""
        fitted = self.selection.hierarchy
        if self.is_applicable:
            return fitted
        return BackoffHierarchy(fitted.probe_count, fitted.success_count, overdispersion=fitted.overdispersion)


def study_probes(
    links: pd.DataFrame,
    probes: pd.DataFrame,
    *,
    nodes: pd.DataFrame | None = None,
    kind: NetworkKind | None = None,
    ordered: bool | None = None,
    skip_bad_rows: bool = False,
    seed: int = 0,
) -> ProbeStudy:
    """Fit the lifting estimator and cross-validate it, for reuse across several queries.

    Parameters
    ----------
    links : pandas.DataFrame
        The network before any probe: columns source, target and optionally type.
    probes : pandas.DataFrame
        Columns source, target and outcome (yes or no, 1 or 0, true or false).
    nodes : pandas.DataFrame, optional
        A column node, and any node attributes.
    kind : {"undirected", "directed", "bipartite"}, optional
        The network type. Inferred from the data by default.
    ordered : bool, optional
        Whether suggesting A to B differs from suggesting B to A. Inferred from the data by default.
    skip_bad_rows : bool, default False
        Drop invalid rows of `links`, `nodes` and `probes` with a notice, instead of raising.
    seed : int, default 0
        Seed for the cross-validation folds and the positional baseline.

    Returns
    -------
    ProbeStudy
        The input for `predict_pairs`, `explain_pair` and `suggest_pairs`.

    Raises
    ------
    WorkbenchError
        For an invalid option, a missing column, no links or no probes, and by row for unknown nodes,
        self-pairs and non-binary outcomes.

    Examples
    --------
    >>> from workbench.lifting.study import study_probes
    >>> links = nx.to_pandas_edgelist(nx.cycle_graph(6))
    >>> probes = pd.DataFrame({"source": 0, "target": [2, 3] * 10, "outcome": [1, 0] * 10})
    >>> study_probes(links, probes).check.verdict
    'applies'
    """
    if ordered not in (None, True, False):
        raise InvalidParameterError(f"`ordered` must be True, False or None; got {ordered!r}.", code="invalid_type")
    report_progress(0, "Reading the network")
    network, problems = read_probe_network(links, nodes, kind)
    rows, sources, targets, outcomes = _read_valid_probes(network, probes, problems, skip_bad_rows)
    with scale_progress(0.1, 0.2):
        paths = count_pair_paths(network, sources, targets)
    penalties = get_mode_penalties(network, ordered)
    features_by_mode = {mode: compute_pair_features(network, paths, mode) for mode in penalties}
    pair_codes = pd.factorize(np.minimum(sources, targets) * len(network) + np.maximum(sources, targets))[0]
    order, clusters = _assign_holdout_clusters(features_by_mode, pair_codes, outcomes, seed)
    rows, sources, targets, outcomes = (values[order] for values in (rows, sources, targets, outcomes))
    features_by_mode = {mode: values[order] for mode, values in features_by_mode.items()}
    selection = select_backoff_model(features_by_mode, penalties, outcomes, clusters)
    mode = selection.direction_mode
    report_progress(0.3, "Placing the nodes, for comparison")
    positional_features = compute_positional_features(network, mode, sources, targets, seed)
    with scale_progress(0.4, 1):
        check = cross_validate_lifting(features_by_mode, penalties, outcomes, clusters, positional_features, seed)
    probe_set = ProbeSet(rows, sources, targets, outcomes, selection.get_backoff_keys(features_by_mode[mode]))
    linked_rows = tuple(np.sort(rows[_is_linked(network, mode, sources, targets)]).tolist())
    probe_counts = np.bincount(np.r_[sources, targets])
    overlap_count = int((np.maximum(probe_counts[sources], probe_counts[targets]) > 1).sum())
    study = ProbeStudy(network, probe_set, selection, check, tuple(sorted(problems)), linked_rows, overlap_count, ())
    return replace(study, notices=(*network.notices, *_collect_study_notices(study, ordered, pair_codes.max() + 1)))


def describe_lifting_verdict(study: ProbeStudy) -> str:
    return {
        "applies": "Lifting applies: on probes that were held back, structure predicted better than the overall rate.",
        "no better than the overall rate": "Lifting does not apply: on probes that were held back, structure "
        "predicted no better than the overall rate. More probes or node attributes may change that.",
        "position wins": "Lifting does not apply: where the nodes sit predicted clearly better than what surrounds "
        "them. Identity or community seems to matter. If you know the communities, add them as a node attribute.",
    }[study.check.verdict]


def describe_direction_mode(study: ProbeStudy) -> str:
    mode = study.selection.direction_mode
    link_text = "Links are read with their direction" if mode.directed else "Links are read without direction"
    link_text = "The network is read as two-sided" if study.network.kind == "bipartite" else link_text
    return f"{link_text}, and suggesting A to B {'differs from' if mode.ordered else 'counts as'} suggesting B to A."


def _is_linked(network: ProbeNetwork, mode: DirectionMode, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return a mask of the linked pairs. In a directed and ordered `mode`, a reverse link does not count."""
    codes = network.get_step_codes(sources, targets)
    is_directional = mode.directed and mode.ordered and network.kind != "bipartite"
    return (codes >= 0) & (network.step_types.has_forward_link[codes] | (not is_directional))


def _read_valid_probes(
    network: ProbeNetwork, probes: pd.DataFrame, problems: list[RowProblem], skip_bad_rows: bool
) -> tuple[np.ndarray, ...]:
    """Return the 1-based rows, sources, targets and outcomes of the valid `probes`.

    Invalid rows are appended to `problems`, which raise unless `skip_bad_rows` is set and a probe is valid.
    """
    require_table_columns(probes, "probes", (*ENDPOINT_COLUMNS, "outcome"))
    if not len(probes):
        raise InsufficientDataError(
            "There are no probes. Add the pairs that were tried, and whether each link formed.", code="no_probes"
        )
    sources, targets, pair_problems = network.resolve_pairs(probes, "probes")
    outcomes, outcome_problems = parse_outcomes(probes["outcome"])
    problems += pair_problems + outcome_problems
    is_valid = (sources >= 0) & (targets >= 0) & (sources != targets) & (outcomes >= 0)
    if not (skip_bad_rows and is_valid.any()):
        raise_row_problems(problems)
    return np.flatnonzero(is_valid) + 1, sources[is_valid], targets[is_valid], outcomes[is_valid]


def _assign_holdout_clusters(
    features_by_mode: dict[DirectionMode, PairFeatures], pair_codes: np.ndarray, outcomes: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a canonical order of the probes and, in that order, the cluster that each is held out with.

    Repeats of a pair form one cluster, or memorizing the pair would count as prediction. With fewer than
    `_MIN_PAIRS_FOR_CLUSTERING` pairs that leaves too little training data, so each probe is a cluster.
    """
    clusters = pair_codes if pair_codes.max() + 1 >= _MIN_PAIRS_FOR_CLUSTERING else np.arange(len(pair_codes))
    hashes = [combine_hashes(seed, features.joint_keys[FINEST_KEY], outcomes) for features in features_by_mode.values()]
    signatures = [hash_multisets(values, clusters, int(clusters.max()) + 1) for values in hashes]
    success_rate = np.bincount(clusters, outcomes) / np.bincount(clusters)
    clusters = np.argsort(np.lexsort((*signatures[::-1], success_rate)))[clusters]
    order = np.lexsort((*hashes[::-1], clusters))
    return order, clusters[order]


def _collect_study_notices(study: ProbeStudy, ordered: bool | None, pair_count: int) -> list[Notice]:
    messages = {} if study.is_applicable else {"not_applicable": describe_lifting_verdict(study)}
    network = study.network
    if network.kind is None or ordered is None:
        advice = "That was worked out from the data; if it is wrong, say so."
        messages["inferred_direction_mode"] = f"{describe_direction_mode(study)} {advice}"
    if dropped_rows := {(problem.table, problem.row) for problem in study.problems}:
        messages["unusable_rows"] = f"Left out {pluralize(len(dropped_rows), 'row')} that cannot be used."
    if rows := study.already_linked:
        listed = ", ".join(map(str, rows[:6])) + (", …" if len(rows) > 6 else "")
        messages["already_linked"] = f"The pair was already linked in {pluralize(len(rows), 'probe')} (row {listed})."
    if study.selection.is_ambiguous:
        messages["ambiguous_direction_mode"] = AMBIGUOUS_MODE_WARNING
    if study.has_outcome_leakage:
        messages["outcome_leakage"] = OUTCOME_LEAKAGE_WARNING
    if pair_count < min(_MIN_PAIRS_FOR_CLUSTERING, len(study.probes)):
        pairs = pluralize(pair_count, "pair")
        messages["few_pairs"] = f"With only {pairs} probed, the test counts repeats of a pair as new probes."
    max_colour_count = _MAX_UNIQUE_COLOUR_FRACTION * len(network)
    if len(network.attributes) > 1 and len(pd.unique(network.colours[False][0])) > max_colour_count:
        messages["identifying_attributes"] = (
            "Together the attributes single out most nodes, so few pairs are exactly alike. Try fewer."
        )
    return [Notice(text, code=code) for code, text in messages.items()]

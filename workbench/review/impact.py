"""The impact of a single edge: how much changing it can shift the effects in the project's question."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from workbench.effects.graph_sensitivity import GraphSensitivity, list_edge_changes
from workbench.effects.question import EffectQuestion, Policy
from workbench.effects.ranking import list_settable_states
from workbench.errors import WorkbenchError
from workbench.graph.causal_graph import Pair, make_pair
from workbench.model.network import Model
from workbench.progress import track_progress

_MIN_UNCERTAINTY = 0.05  # the bootstrap cannot detect an error that all replicates share

# By treatment: the effect of setting each of its states on each output, as a fraction of the outcome's range.
type ScaledEffects = Mapping[str, np.ndarray]


def estimate_scaled_effects(model: Model, outcome: str, treatments: Collection[str]) -> ScaledEffects:
    """Return the effects of `treatments` on `outcome` in the model's DAG extension. An inestimable effect is zero."""
    sensitivities = _list_sensitivities(model, outcome, treatments)
    return {name: _scale_effects(sensitivity, _get_baseline(sensitivity)) for name, sensitivity in sensitivities}


def compute_effect_shift(before: ScaledEffects, after: ScaledEffects) -> float:
    """Return the largest absolute difference between the effects `before` and `after`."""
    return max((float(np.abs(before[name] - after[name]).max()) for name in before), default=0.0)


def compute_edge_impacts(
    model: Model, outcome: str, treatments: Collection[str], pairs: Iterable[Pair]
) -> dict[Pair, float]:
    """Return, for each of `pairs`, the largest effect shift from removing, reversing or adding its edge."""
    sensitivities = [(entry, _get_baseline(entry)) for _, entry in _list_sensitivities(model, outcome, treatments)]
    impacts = {}
    for pair in track_progress(list(pairs), "Trying each edge"):
        shifts = [0.0]
        changes = {key: list(list_edge_changes(key, pair)) for key in {entry.model for entry, _ in sensitivities}}
        for sensitivity, baseline in sensitivities:
            for change in changes[sensitivity.model]:
                with suppress(WorkbenchError):  # the effect would be unidentified, or not estimable from these data
                    difference = sensitivity.estimate_change(change) - baseline
                    shifts.append(float(np.abs(_scale_effects(sensitivity, difference)).max()))
        impacts[make_pair(*pair)] = max(shifts)
    return impacts


def compute_review_priority(impact: float, uncertainty: float | None) -> float:
    """Return the expected effect shift from a verdict: `impact` times `uncertainty`, the edge's error probability."""
    return impact * max(0.5 if uncertainty is None else uncertainty, _MIN_UNCERTAINTY)


def _list_sensitivities(
    model: Model, outcome: str, treatments: Collection[str]
) -> Iterator[tuple[str, GraphSensitivity]]:
    """Yield each treatment with its graph sensitivity. The queries match the ranking's, so estimates are shared."""
    variable = model.get_variable(outcome)
    for name in treatments:
        policies = tuple(
            (Policy.for_state(model.variables[name], state),) for state in list_settable_states(model, name)
        )
        question = EffectQuestion(variable, variable.means is not None, policies, may_trim=False)
        yield name, GraphSensitivity.from_question(model, question)


def _get_baseline(sensitivity: GraphSensitivity) -> np.ndarray:
    question = sensitivity.question
    try:
        return sensitivity.baseline
    except WorkbenchError:
        return np.zeros((len(question.interventions) + 1, 1 if question.is_mean else len(question.outcome.states)))


def _scale_effects(sensitivity: GraphSensitivity, means: np.ndarray) -> np.ndarray:
    question = sensitivity.question
    return (means[:-1] - means[-1]) / ((np.ptp(question.outcome.get_state_values()) or 1) if question.is_mean else 1)

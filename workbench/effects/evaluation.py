"""Evaluation of one question: the choice between rows and CPTs, and an estimate for each alternative.

The estimator follows from the estimand and the sampling design, never from comparing estimates.
"""

from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench.caching import memoize
from workbench.effects.alternatives import AlternativeGraph, AlternativeRole, IdentificationPlan, plan_alternatives
from workbench.effects.design import plan_design
from workbench.effects.estimators import estimate_from_rows
from workbench.effects.estimators.cpt import estimate_from_cpts
from workbench.effects.identification import Estimand, Identification, IdentificationMethod
from workbench.effects.joint_estimate import JointEstimate, Variance
from workbench.effects.question import EffectQuestion
from workbench.effects.screening import screen_confounders
from workbench.errors import InsufficientDataError, InvalidParameterError
from workbench.graph.causal_graph import CausalGraph, Pair, make_pair
from workbench.messages import format_names
from workbench.model.confounding import LatentConfoundingError
from workbench.model.cpt import TableTooLargeError
from workbench.model.dag_extensions import find_influential_edges
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.progress import track_progress

DEFAULT_LEVEL = 0.9
_NO_EFFECT = Identification(IdentificationMethod.NO_EFFECT)


@dataclass(frozen=True, eq=False)
class QuestionEvaluation:
    """An estimate for each alternative of `plan`. In a time series, `model` has the lags that are needed."""

    model: Model
    question: EffectQuestion
    plan: IdentificationPlan
    estimates: list[JointEstimate]
    uses_cpts: bool = False

    @property
    def leading_index(self) -> int:
        """The first alternative in the range under which the treatments have an effect, or else the first."""
        for index, alternative in enumerate(self.plan.alternatives):
            if alternative.role is not AlternativeRole.PLAUSIBLE and alternative.identification.has_effect:
                return index
        return 0

    @property
    def leading_alternative(self) -> AlternativeGraph:
        return self.plan.alternatives[self.leading_index]

    @property
    def leading_estimate(self) -> JointEstimate:
        return self.estimates[self.leading_index]

    @property
    def in_range_estimates(self) -> list[JointEstimate]:
        """The estimates that count in the reported range, and not only in the interval."""
        pairs = zip(self.plan.alternatives, self.estimates, strict=True)
        return [estimate for alternative, estimate in pairs if alternative.role is not AlternativeRole.PLAUSIBLE]

    def summarize_states(self) -> dict[str, Estimate]:
        """Return the probability of each state of the outcome under the first policy."""
        states = self.question.outcome.states
        return {state: self.summarize_contrast(0, None, index) for index, state in enumerate(states)}

    def summarize_contrast(
        self, policy: int, reference: int | None, output: int, level: float = DEFAULT_LEVEL
    ) -> Estimate:
        """Return the estimate of `output` under `policy`, minus that under `reference` unless it is None.

        The range is over `in_range_estimates`. The interval is the union of all alternatives' intervals at `level`.
        """
        contrasts = [estimate.compute_contrast(policy, reference, level) for estimate in self.estimates]
        values, margins = np.array(contrasts)[..., output].T
        in_range_values = values[[item.role is not AlternativeRole.PLAUSIBLE for item in self.plan.alternatives]]
        bounds = (-np.inf, np.inf) if self.question.is_mean else (0 if reference is None else -1, 1)
        limits = [in_range_values.min(), in_range_values.max(), (values - margins).min(), (values + margins).max()]
        low, high, lower_limit, upper_limit = np.clip(limits, *bounds).tolist()
        return Estimate(low, high, (lower_limit, upper_limit))

    def find_direction_sensitive_edges(
        self, values: Collection[np.ndarray], includes_reversals: bool = True
    ) -> tuple[Pair, ...]:
        """Return the edges whose direction changes `values`, which has an array for each alternative."""
        scale = float(np.ptp(self.question.outcome.get_state_values())) if self.question.is_mean else 1.0
        dags, answers, reversals = [], [], []
        for alternative, value in zip(self.plan.alternatives, values, strict=True):
            if alternative.role is AlternativeRole.ORIENTATION:
                dags += [diagram.directed_edges for diagram in alternative.diagrams]
                answers += [value / (scale or 1)] * len(alternative.diagrams)
            elif alternative.role is AlternativeRole.REVERSAL and includes_reversals:
                reversals += [make_pair(*edge) for edge in alternative.edges]
        sampling_error = max(estimate.sampling_error for estimate in self.estimates)
        return *find_influential_edges(self.plan.undirected_edges, dags, np.array(answers), sampling_error), *reversals


def evaluate_question(model: Model, question: EffectQuestion, output: int | None = None) -> QuestionEvaluation:
    """Estimate `question` under every alternative graph of `model`.

    If `output` is given, the other outputs may be left at zero.

    Raises
    ------
    NotIdentifiedError
        If a latent confounder makes the effect unidentifiable.
    InsufficientDataError
        If too few rows support the question.
    """
    estimand = question.estimand
    if observed_treatments := sorted(set(estimand.evidence) & {*estimand.treatments}):
        raise InvalidParameterError(
            f"{format_names(observed_treatments)} cannot be both seen and set here. Remove the finding.",
            code="evidence_on_treatment",
        )
    if not estimand.treatments:
        alternative = AlternativeGraph(_NO_EFFECT, AlternativeRole.ORIENTATION, [get_diagram(model)])
        return _evaluate_observation(model, question, IdentificationPlan([alternative], [], ()))
    if model.training is None or is_overridden(model, estimand) or estimand.outcome in estimand.evidence:
        return _evaluate_cpts(model, question, output)
    model, plan = plan_question(model, estimand)
    if not any(alternative.identification.has_effect for alternative in plan.alternatives):
        return _evaluate_observation(model, question, plan)
    alternatives, estimates = [], []
    for alternative in track_progress(plan.alternatives, "Estimating the effect"):
        is_required = alternative.role is AlternativeRole.ORIENTATION
        with nullcontext() if is_required else suppress(InsufficientDataError, TableTooLargeError):
            estimates.append(estimate_identified(model, question, alternative.identification, alternative.diagrams[0]))
            alternatives.append(alternative)
    assert model.training is not None
    natural_course, observation = None, replace(question, interventions=())
    if question.population != "treated" and is_overridden(model, observation.estimand):
        natural_course = estimate_from_cpts(model.network, observation, model.training)
    elif question.population != "treated" and model.training.find_intervened_rows(estimand.treatments).any():
        natural_course = estimate_identified(model, observation, _NO_EFFECT, get_diagram(model))
    if natural_course:
        estimates = [
            _replace_natural_course(estimate, natural_course, alternative.identification.has_effect)
            for alternative, estimate in zip(alternatives, estimates, strict=True)
        ]
    return QuestionEvaluation(model, question, replace(plan, alternatives=alternatives), estimates)


@memoize(maxsize=256)
def plan_question(model: Model, estimand: Estimand) -> tuple[Model, IdentificationPlan]:
    """Return `model`, extended by more lags if a time series needs them, and its plan for `estimand`."""
    assert model.training is not None
    plan = plan_alternatives(model, estimand, partial(screen_confounders, model.training, estimand.outcome))
    methods = {item.identification.method for item in plan.alternatives if item.role is AlternativeRole.ORIENTATION}
    is_confounded = methods & {IdentificationMethod.FORMULA, IdentificationMethod.UNIDENTIFIED}
    if is_confounded and model.training.fit_extended_model:
        return plan_question(model.training.fit_extended_model(), estimand)
    for alternative in plan.alternatives:
        if alternative.identification.method is IdentificationMethod.UNIDENTIFIED:
            raise LatentConfoundingError(alternative.identification.failure_reason, code="not_identified")
    return model, plan


def estimate_identified(
    model: Model, question: EffectQuestion, identification: Identification, diagram: CausalGraph
) -> JointEstimate:
    """Estimate `question` from the rows under one identification, which was found in `diagram`."""
    if identification.method is IdentificationMethod.NO_EFFECT and question.population == "treated":
        (policy,) = question.interventions[0]
        question = replace(question, evidence=(*question.evidence, (policy.variable, int(policy.fixed_option or 0))))
    design = plan_design(model, question.outcome.name, identification, diagram)
    return estimate_from_rows(design.select_sample(model, question), question, design.identification)


def is_overridden(model: Model, estimand: Estimand) -> bool:
    """Return whether an expert's override in `model` affects `estimand` once its treatments are set."""
    overridden = {name for name, table in model.tables.items() if table.overridden is not None}
    if not overridden:
        return False
    causes = model.dag_extensions.find_possible_ancestors(estimand.query_variables, estimand.treatments)
    # An assumed direct edge is in no CPT, so the CPTs cannot give its effect.
    has_assumed_edge = model.provenance.is_learned and any(
        name not in causes and model.provenance.find_exclusion(name, estimand.outcome) is None
        for name in estimand.treatments
    )
    return bool(overridden & causes - set(estimand.treatments)) and not has_assumed_edge


def get_diagram(model: Model) -> CausalGraph:
    return model.pdag.with_dag(model.network.directed_edges)


def _evaluate_cpts(model: Model, question: EffectQuestion, output: int | None) -> QuestionEvaluation:
    estimand, scenarios = question.estimand, question.to_scenarios()
    model = model.select_model(estimand.outcome, scenarios[0])
    model.validate_intervention(estimand.outcome, scenarios[0])
    undirected_edges, networks = model.enumerate_networks([estimand.outcome, *estimand.input_names], scenarios[0])
    identification = Identification(IdentificationMethod.ADJUSTMENT)
    diagrams = (model.pdag.with_dag(network.directed_edges) for network in networks)
    alternatives = [AlternativeGraph(identification, AlternativeRole.ORIENTATION, [diagram]) for diagram in diagrams]
    plan = IdentificationPlan(alternatives, undirected_edges, ())
    estimates = [estimate_from_cpts(network, question, model.training, output) for network in networks]
    return QuestionEvaluation(model, question, plan, estimates, uses_cpts=True)


def _evaluate_observation(model: Model, question: EffectQuestion, plan: IdentificationPlan) -> QuestionEvaluation:
    """Evaluate `question` when no intervention has an effect.

    Probabilities come from the Bayesian network. A mean comes from the rows, to avoid binning error.
    """
    observation, training = replace(question, interventions=()), model.training
    can_use_rows = training is not None and not is_overridden(model, observation.estimand)

    def evaluate_rows() -> QuestionEvaluation:
        estimate = estimate_identified(model, question, _NO_EFFECT, get_diagram(model))
        return QuestionEvaluation(model, question, plan, [estimate])

    if question.population == "treated":
        return evaluate_rows()
    if can_use_rows and question.is_mean:
        with suppress(InsufficientDataError):
            return evaluate_rows()
    try:
        natural_course = estimate_from_cpts(model.network, observation, training)
    except TableTooLargeError:
        if not can_use_rows:
            raise
        return evaluate_rows()
    estimate = natural_course.select_policies([0] * (len(question.interventions) + 1))
    return QuestionEvaluation(model, question, plan, [estimate], uses_cpts=True)


def _replace_natural_course(estimate: JointEstimate, natural_course: JointEstimate, has_effect: bool) -> JointEstimate:
    """Return `estimate` with `natural_course` as its last policy.

    This serves an override that affects only the distribution without intervention, and rows that set a treatment.
    """
    if not has_effect:
        return natural_course.select_policies([0] * len(estimate.means))
    variances = []
    for variance in estimate.variances:
        covariance = variance.covariance.copy()
        covariance[:, -1], covariance[:, :, -1] = 0, 0
        covariance[:, -1, -1] = natural_course.variances[0].covariance[:, 0, 0]
        variances.append(Variance(covariance, variance.degrees_of_freedom))
    return replace(estimate, means=np.vstack([estimate.means[:-1], natural_course.means]), variances=tuple(variances))

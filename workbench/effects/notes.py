"""User-facing sentences on how an effect was estimated, and on its limits."""

from workbench.effects.alternatives import AlternativeRole
from workbench.effects.design import EstimationDesign
from workbench.effects.evaluation import QuestionEvaluation, is_overridden
from workbench.effects.identification import Estimand, IdentificationMethod
from workbench.messages import format_names, format_pairs, pluralize, quote_name


def describe_method(evaluation: QuestionEvaluation, design: EstimationDesign) -> tuple[str, ...]:
    """Return the sentences that describe the estimator and the adjustment of `evaluation`."""
    model, estimand = evaluation.model, evaluation.question.estimand
    identification = design.identification
    if not identification.has_effect:
        reasons = (model.provenance.find_exclusion(name, estimand.outcome) for name in estimand.treatments)
        reason = next(filter(None, reasons), "the arrows that people fixed, or the other changes, leave no path")
        return (f"The effect is 0 by assumption, not from the data: {reason}.",)
    if evaluation.uses_cpts:
        cause = "an expert's override bears on it" if model.training else "the model was opened without its rows"
        return (f"This comes from the probability tables, because {cause}.",)
    row_count_text = pluralize(evaluation.leading_estimate.row_count, "row")
    cluster_column = model.training.cluster_column if model.training else None
    covariates = sorted(identification.adjustment_set - {cluster_column})
    conditions = [f"are alike in {format_names(covariates)}"] if covariates else []
    if design.has_cluster_effects:
        conditions.append(f"share a {quote_name(cluster_column)}")
    if identification.method is IdentificationMethod.FORMULA:
        notes = [f"From {row_count_text}, step by step along the arrows, which gets round the hidden common cause."]
    elif conditions:
        notes = [f"From {row_count_text}, comparing cases that {', and '.join(conditions)}."]
    else:
        notes = [f"From {row_count_text}, by a plain comparison: the graph gives nothing to allow for."]
    if model.training and (excluded_count := int(model.training.find_intervened_rows(design.natural_variables).sum())):
        notes.append(
            f"Left out: {pluralize(excluded_count, 'row')} from experiments that changed the outcome or a step to it."
        )
    if is_overridden(model, Estimand(estimand.outcome, (), estimand.evidence)):
        notes.append("Things as they are come from the probability tables, because an expert's override bears on them.")
    return tuple(notes)


def list_effect_warnings(evaluation: QuestionEvaluation, is_within_clusters: bool) -> tuple[str, ...]:
    """Return the warnings on reversed edges, trimming, overlap, assumed edges and clusters in `evaluation`."""
    plan, training, warnings = evaluation.plan, evaluation.model.training, []
    first_trimmed = next((item for item in evaluation.in_range_estimates if item.population_fraction < 1), None)
    for alternative, estimate in zip(plan.alternatives, evaluation.estimates, strict=True):
        if alternative.role is AlternativeRole.REVERSAL:
            edges = format_pairs((edge[::-1] for edge in alternative.edges), "→")
            warnings.append(
                f"The graph puts the outcome first, but only through {edges}, which "
                "nobody has reviewed. If that is right there is no effect, so the answer is a range."
            )
        if estimate is first_trimmed:
            warnings.append(
                f"This is for the {estimate.population_fraction:.0%} of the cases that can be compared"
                f"{f' ({estimate.population_text})' if estimate.population_text else ''}. "
                "The others almost never have such a value, so these data cannot answer for them."
            )
    warnings += evaluation.leading_estimate.warnings
    if not plan.is_complete:
        warnings.append(
            "So many directions are unsettled that only the extreme cases were tried, and the range may be a little "
            "wider. Say what comes first to narrow it."
        )
    if plan.assumed_edges:
        warnings.append(
            f"The learner found no path for {format_pairs(plan.assumed_edges, '→')}. "
            "That does not show that there is no effect, so this is estimated as if the arrow were there."
        )
    has_effect = evaluation.leading_alternative.identification.has_effect
    if training and training.cluster_column and not is_within_clusters and has_effect:
        warnings.append(
            f"This cannot be worked out within each {quote_name(training.cluster_column)}, "
            "so it assumes that the graph holds every cause that a whole group shares."
        )
    return tuple(dict.fromkeys(warnings))

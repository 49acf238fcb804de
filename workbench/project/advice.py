"""Recommendations derived from a treatment ranking, for the Sensitivity page and the report."""

from dataclasses import dataclass

from workbench.effects.ranking import (
    RankedTreatment,
    TreatmentRanking,
    estimate_top_treatment_effect,
    find_tied_treatments,
)
from workbench.graph.knowledge import DirectedEdge
from workbench.messages import format_names, format_pairs, pluralize, quote_name
from workbench.project.measures import OutcomeMeasure
from workbench.project.state import ProjectState


@dataclass(frozen=True)
class Advice:
    """A recommendation on which treatment to intervene on.

    `treatments` holds the changeable treatments or, if none of them is ranked, all ranked treatments, with the
    recommended one first. `edges_to_review` holds the unreviewed and undirected edges that its effect depends on.
    """

    treatments: tuple[RankedTreatment, ...]
    headline: str
    qualifications: tuple[str, ...]
    edges_to_review: tuple[DirectedEdge, ...]


def get_best_and_worst_states(treatment: RankedTreatment, is_lower: bool) -> tuple[str, str]:
    """Return the best and the worst state of `treatment`. `is_lower` means that a lower outcome is better."""
    return (treatment.worst, treatment.best) if is_lower else (treatment.best, treatment.worst)


def build_advice(project: ProjectState, ranking: TreatmentRanking, measure: OutcomeMeasure, is_lower: bool) -> Advice:
    """Summarize `ranking` as a recommendation in the units of `measure`. `is_lower` means that lower is better."""
    changeable = [treatment for treatment in ranking.levers if treatment.name in project.question.changeable]
    candidates = changeable or list(ranking.levers)
    baseline_text = f"As things are, {measure.description} is {measure.format_range(ranking.baseline)}."
    if not candidates:
        return Advice((), f"{baseline_text} No variable in this graph is known to move it.", (), ())
    significant = [treatment for treatment in candidates if treatment.is_significant]
    top, scope = (significant or candidates)[0], "Of what you can change, " if changeable else ""
    effect, name = top.effect, quote_name(top.name)
    best_state, worst_state = get_best_and_worst_states(top, is_lower)
    others = [treatment for treatment in candidates if treatment is not top]
    qualifications = []
    if significant:
        rivals = find_tied_treatments([top, *(treatment for treatment in others if treatment.is_significant)])
        verb = "lower" if is_lower else "raise"
        claim = f"is among those that {verb} it most" if rivals or top is not candidates[0] else f"{verb}s it most"
        expected = {top.best: measure.format_estimate(effect.result), top.worst: measure.format_estimate(effect.versus)}
        headline = (
            f"{baseline_text} {scope}{name} {claim}. Set to {best_state}, expect {expected[best_state]}; "
            f"set to {worst_state}, expect {expected[worst_state]}."
        )
        if rivals:
            names = format_names([treatment.name for treatment in rivals], 4)
            qualifications.append(f"These data cannot tell whether it does more than {names}.")
            if (gap := estimate_top_treatment_effect([top, *rivals])) < 0.95 * effect.change.low:
                gap_text = measure.format_range(gap)
                qualifications.append(f"Allowing for the luck in looking best, expect a gap of {gap_text}.")
    else:
        subject = "Nothing that you can change" if changeable else "No variable"
        cause = "until a direction is reviewed" if effect.unsettled else "from these data"
        change = measure.format_signed_range(*orient_bounds(effect.change.interval, is_lower))
        headline = (
            f"{baseline_text} {subject} can be said to move it, {cause}. "
            f"The likeliest is {name}: {best_state} rather than {worst_state} could change it by {change}."
        )
    if unreviewed := sorted(effect.unreviewed, key=lambda edge: _get_bootstrap_support(project, edge) or 0):
        qualifications.append(f"This rests on {_describe_edges(project, unreviewed)}, which nobody has reviewed.")
    edges = {frozenset(edge): edge for edge in (*unreviewed[:1], *effect.unsettled, *unreviewed)}
    return Advice((top, *others), headline, (*qualifications, *effect.cautions), tuple(edges.values()))


def describe_unranked_variables(ranking: TreatmentRanking) -> list[str]:
    """Return one sentence for each reason why `ranking` omits variables."""
    templates = (
        (ranking.unidentified, "These data cannot tell the effect of {} from that of a hidden common cause."),
        (ranking.unanswerable, "There are too few rows to compare, or none, to rank {}."),
    )
    return [template.format(format_names(names, 12)) for names, template in templates if names]


def orient_bounds(bounds: tuple[float, float], is_lower: bool) -> tuple[float, float]:
    """Return the `bounds` of a ranked treatment's effect, negated if `is_lower`."""
    low, high = bounds
    return (-high, -low) if is_lower else (low, high)


def _get_bootstrap_support(project: ProjectState, edge: DirectedEdge) -> float | None:
    """Return the fraction of bootstrap replicates that contain the directed `edge`, or None without a bootstrap."""
    stability = project.runs[-1].stability
    return stability.get_stability(*edge) * stability.get_direction_share(*edge) if stability else None


def _describe_edges(project: ProjectState, edges: list[DirectedEdge]) -> str:
    if (support := _get_bootstrap_support(project, edges[0])) is None:
        return format_pairs(edges, "→")
    remainder_text = f" and {pluralize(len(edges) - 1, 'more arrow')}" if len(edges) > 1 else ""
    return f"{format_pairs(edges[:1], '→')} (found in {support:.0%} of the resamples){remainder_text}"

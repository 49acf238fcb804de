"""One user-facing sentence for each effect diagnostic, for the "Can I trust this?" panel and the report."""

from dataclasses import dataclass
from typing import Literal

from workbench.effects.diagnostics import EffectDiagnostics
from workbench.effects.estimators.overlap import MAX_UNSUPPORTED_FRACTION
from workbench.messages import format_names, format_pairs, quote_name
from workbench.project.measures import OutcomeMeasure

_MAX_IMBALANCE = 0.15  # in standard deviations

type DiagnosticTopic = Literal["Allowed for", "Overlap", "Balance", "Placebo", "Other graphs", "Hidden causes"]


@dataclass(frozen=True)
class DiagnosticSummary:
    topic: DiagnosticTopic
    text: str
    is_passed: bool


def summarize_diagnostics(
    diagnostics: EffectDiagnostics, outcome: str, measure: OutcomeMeasure
) -> list[DiagnosticSummary]:
    """Return a summary of each applicable check in `diagnostics`. Names are quoted, so that labels can replace them."""
    summaries = (
        _describe_adjustment(diagnostics, outcome),
        _describe_overlap(diagnostics),
        _describe_balance(diagnostics),
        _describe_placebo(diagnostics, measure),
        _describe_graphs(diagnostics, measure),
        _describe_latent_confounding(diagnostics, outcome),
    )
    return [summary for summary in summaries if summary]


def _describe_adjustment(diagnostics: EffectDiagnostics, outcome: str) -> DiagnosticSummary:
    effect, treatment = diagnostics.effect, quote_name(diagnostics.treatment)
    if effect.estimator in ("assumption", "cpt", "formula"):
        return DiagnosticSummary("Allowed for", effect.notes[0], effect.estimator == "formula")
    reasons = (
        (diagnostics.confounders, "which could fake the link"),
        (effect.adjustment_set - diagnostics.confounders, "to sharpen the figure or to be safe"),
    )
    parts = [f"{format_names(sorted(names))}, {reason}" for names, reason in reasons if names]
    if effect.source == "groups":
        parts.append("everything that a whole group shares")
    no_adjustment_text = f"Nothing: in the graph, {treatment} and {quote_name(outcome)} have no common cause."
    text = f"It allows for {'; and for '.join(parts)}." if parts else no_adjustment_text
    return DiagnosticSummary("Allowed for", text, True)


def _describe_overlap(diagnostics: EffectDiagnostics) -> DiagnosticSummary | None:
    if (fraction := diagnostics.unsupported_fraction) is None:
        return None
    if fraction <= MAX_UNSUPPORTED_FRACTION:
        text = "Nearly every case has similar cases with the other value to compare it with."
        return DiagnosticSummary("Overlap", text, True)
    remedy = "are left out" if diagnostics.effect.population_fraction < 1 else "rest on what the others show"
    text = f"{fraction:.0%} of the cases have hardly any similar case to compare with, and {remedy}."
    return DiagnosticSummary("Overlap", text, False)


def _describe_balance(diagnostics: EffectDiagnostics) -> DiagnosticSummary | None:
    if (balance := diagnostics.balance) is None or balance.empty:
        return None
    unbalanced = balance.loc[balance["after"] > _MAX_IMBALANCE, "name"]
    name, before, _ = balance.iloc[0]
    if len(unbalanced):
        text = f"Even after allowing for them, the two sides still differ in {format_names(unbalanced, 3)}."
    elif before > _MAX_IMBALANCE:
        text = f"The two sides differed most in {quote_name(name)}; after allowing for that they are alike."
    else:
        text = "The two sides were alike from the start."
    return DiagnosticSummary("Balance", text, unbalanced.empty)


def _describe_placebo(diagnostics: EffectDiagnostics, measure: OutcomeMeasure) -> DiagnosticSummary | None:
    if (placebo := diagnostics.placebo) is None:
        return None
    is_null = placebo.interval[0] <= 0 <= placebo.interval[1]
    finding = "no more than chance, as it should be" if is_null else "more than chance, so the method is not sound here"
    treatment, change = quote_name(diagnostics.treatment), measure.format_signed_estimate(placebo)
    text = f"With {treatment} shuffled, the same method finds {change}: {finding}."
    return DiagnosticSummary("Placebo", text, is_null)


def _describe_graphs(diagnostics: EffectDiagnostics, measure: OutcomeMeasure) -> DiagnosticSummary:
    effect, estimates = diagnostics.effect, diagnostics.graphs.values()
    unreviewed = f"; nobody has reviewed {format_pairs(effect.unreviewed, '→')}" if effect.unreviewed else ""
    if len(estimates) == 1:
        text = f"Nothing points to a graph with another answer{unreviewed}."
        return DiagnosticSummary("Other graphs", text, not unreviewed)
    low, high = min(estimate.low for estimate in estimates), max(estimate.high for estimate in estimates)
    text = f"Over {len(estimates)} plausible graphs the change is {measure.format_signed_range(low, high)}{unreviewed}."
    return DiagnosticSummary("Other graphs", text, low * high > 0 and not unreviewed)


def _describe_latent_confounding(diagnostics: EffectDiagnostics, outcome: str) -> DiagnosticSummary | None:
    if diagnostics.effect.estimator == "assumption":
        return None
    estimate_e_value, interval_e_value = diagnostics.e_values
    if interval_e_value == 1:
        return DiagnosticSummary("Hidden causes", "The change could be nil even with no hidden cause.", False)
    text = (
        f"To erase the change, a hidden cause would have to make both {quote_name(diagnostics.treatment)} and "
        f"{quote_name(outcome)} {estimate_e_value:.1f} times as likely to be high (the E-value)"
    )
    robustness, benchmark = diagnostics.robustness_value, diagnostics.benchmark
    if robustness is not None:
        text += f", or explain {robustness:.0%} of what is left unexplained in each"
    if robustness is None or benchmark is None:
        return DiagnosticSummary("Hidden causes", f"{text}.", interval_e_value > 1.5)
    text += (
        f"; the strongest measured cause, {quote_name(benchmark.name)}, explains {benchmark.treatment_r2:.0%} "
        f"of the first and {benchmark.outcome_r2:.0%} of the second."
    )
    return DiagnosticSummary("Hidden causes", text, benchmark.strength < robustness / max(1 - robustness, 1e-12) ** 0.5)

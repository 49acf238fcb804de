"""Verdicts that the data contradict.

These are a rejected edge that is significant, an accepted edge that is not, and an orientation whose reverse fits
better.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import networkx as nx

from workbench.graph.districts import find_conditioning_sets, sort_topologically
from workbench.messages import format_names
from workbench.review.checks import compute_bic_change, run_candidate_tests
from workbench.review.decision_log import Verdict
from workbench.review.formatting import format_verdict
from workbench.review.reviewed_graph import ReviewedGraph
from workbench.review.statuses import Statement
from workbench.review.time_series import index_canonical_verdicts
from workbench.stats.preparation import PreparedTable
from workbench.stats.significance import SIGNIFICANCE_LEVEL, compute_holm_threshold

MIN_BIC_GAIN = 3  # BIC points: a Bayes factor of 20


@dataclass(frozen=True)
class Contradiction:
    """A verdict, and the way in which the data contradict it."""

    verdict: Verdict
    kind: Literal["related", "no sign", "other way"]

    @property
    def text(self) -> str:
        explanation = {
            "related": "the two stay related once their other causes are allowed for",
            "no sign": "these rows show no sign of that link",
            "other way": "these rows fit the other direction clearly better",
        }[self.kind]
        subject_text = "" if self.verdict.is_directed else f" on {format_names(self.verdict.pair)}"
        return f"The verdict{subject_text} is: {format_verdict(self.verdict)}. But {explanation}."


def find_contradicted_verdicts(
    prepared_data: PreparedTable, reviewed_graph: ReviewedGraph, verdicts: Iterable[Verdict]
) -> tuple[Contradiction, ...]:
    """Return the `verdicts` that `prepared_data` contradicts, by conditional independence tests and BIC.

    Verdicts on variables outside `reviewed_graph`, and untestable ones, are skipped. Tests of rejected edges use
    Holm's correction.
    """
    order = {name: index for index, name in enumerate(sort_topologically(reviewed_graph.extension))}
    conditioning_sets, tests = find_conditioning_sets(reviewed_graph.extension), {}
    for pair, verdict in index_canonical_verdicts(verdicts, reviewed_graph.pdag.time_axis).items():
        if verdict.is_definite and set(pair) <= order.keys():
            earlier, later = sorted(pair, key=order.__getitem__)
            conditioning_set = tuple(name for name in conditioning_sets[later] if name != earlier)
            tests[verdict] = run_candidate_tests(prepared_data, later, conditioning_set, (earlier,))[0]
    p_values = {verdict: test.p_value for verdict, test in tests.items() if not math.isnan(test.p_value)}
    threshold = compute_holm_threshold(p for verdict, p in p_values.items() if verdict.statement is Statement.NO_LINK)
    contradictions = []
    for verdict, p_value in p_values.items():
        if verdict.statement is Statement.NO_LINK:
            if p_value < threshold:
                contradictions.append(Contradiction(verdict, "related"))
        elif p_value > SIGNIFICANCE_LEVEL:
            contradictions.append(Contradiction(verdict, "no sign"))
        elif verdict.is_directed and _is_reversal_better(prepared_data, reviewed_graph, verdict):
            contradictions.append(Contradiction(verdict, "other way"))
    return tuple(contradictions)


def _is_reversal_better(prepared_data: PreparedTable, reviewed_graph: ReviewedGraph, verdict: Verdict) -> bool:
    """Return whether reversing the edge of `verdict` keeps the graph acyclic and gains over MIN_BIC_GAIN."""
    source, target = verdict.source, verdict.target
    if reviewed_graph.pdag.time_axis.get_lag(source):  # oriented by time
        return False
    other_edges = reviewed_graph.dag - {(source, target)}
    # A covered edge: both orientations are Markov equivalent, so the data cannot distinguish them.
    if {a for a, b in other_edges if b == source} == {a for a, b in other_edges if b == target}:
        return False
    reversed_dag = other_edges | {(target, source)}
    if not nx.is_directed_acyclic_graph(nx.DiGraph(list(reversed_dag))):
        return False
    return compute_bic_change(prepared_data, reviewed_graph, replace(reviewed_graph, dag=reversed_dag)) > MIN_BIC_GAIN

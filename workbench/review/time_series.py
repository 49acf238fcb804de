"""Verdicts on a time series. A verdict applies at every time shift, so the log stores only its canonical form."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from workbench.data.timeseries.time_axis import TimeAxis
from workbench.graph.causal_graph import Pair
from workbench.graph.knowledge import Knowledge
from workbench.graph.shifts import canonicalize_knowledge
from workbench.review.decision_log import LogEntry, Verdict, merge_verdicts_into_knowledge


def canonicalize_verdict(verdict: Verdict, time_axis: TimeAxis) -> Verdict:
    """Return `verdict` shifted in time so that its later endpoint has lag 0."""
    source, target = time_axis.shift_to_present((verdict.source, verdict.target))
    return replace(verdict, source=source, target=target)


def index_canonical_verdicts(verdicts: Iterable[Verdict], time_axis: TimeAxis) -> dict[Pair, Verdict]:
    """Return `verdicts` by canonical pair. Of two verdicts on shifts of the same edge, the later takes precedence."""
    return {verdict.pair: verdict for verdict in (canonicalize_verdict(verdict, time_axis) for verdict in verdicts)}


def merge_lagged_verdicts_into_knowledge(
    knowledge: Knowledge, log: Sequence[LogEntry], names: Collection[str], time_axis: TimeAxis
) -> Knowledge:
    """Apply `merge_verdicts_into_knowledge` to lagged `names`. A verdict overrides every shift of its edge."""
    entries = [replace(entry, verdict=canonicalize_verdict(entry.verdict, time_axis)) for entry in log]
    return merge_verdicts_into_knowledge(canonicalize_knowledge(knowledge, names, time_axis), entries, names)

"""The review queue, and feedback on the latest verdict."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import networkx as nx

from workbench.caching import memoize
from workbench.errors import WorkbenchError
from workbench.graph.causal_graph import Pair, make_pair
from workbench.graph.knowledge import DirectedEdge
from workbench.project import results
from workbench.project.measures import get_default_outcome
from workbench.project.state import ProjectState
from workbench.review import checks, impact
from workbench.review.contradictions import Contradiction, find_contradicted_verdicts
from workbench.review.decision_log import get_effective_verdicts
from workbench.review.ranking import RankedEdge
from workbench.review.reviewed_graph import apply_verdicts
from workbench.review.statuses import STATUS_RULES

_MAX_SUGGESTION_COUNT = 12
_SUSPECTED_DOUBT = 0.75  # of an edge that looks confounded, which resampling cannot reveal
_MAX_DEFAULT_TREATMENT_COUNT = 8


@dataclass(frozen=True)
class ReviewQueue:
    edges: tuple[RankedEdge, ...]
    impacts: dict[Pair, float] = field(default_factory=dict)
    priorities: dict[Pair, float] = field(default_factory=dict)
    failure_reason: str = ""  # why the requested order is unavailable
    outcome: str | None = None  # on which the impacts are measured


@dataclass(frozen=True)
class VerdictFeedback:
    """How the latest action in the decision log changed the fit, the implied independences and the effects."""

    reviewed_pairs: tuple[Pair, ...]
    bic_change: float
    violations: tuple[checks.ImpliedIndependenceTest, ...]
    effect_shift: float | None  # None if the project has no outcome or no model


def get_outcome_and_treatments(project: ProjectState) -> tuple[str, list[str]]:
    """Return the outcome and the treatments: the changeable variables or, failing that, those nearest the outcome."""
    outcome = get_default_outcome(project)
    graph = results.get_reviewed_graph(project).graph
    changeable = [name for name in graph if name in project.question.changeable and name != outcome]
    distances = nx.shortest_path_length(graph.to_undirected(as_view=True), outcome)
    nearest = sorted((name for name in project.column_ids if distances.get(name)), key=distances.__getitem__)
    return outcome, changeable or nearest[:_MAX_DEFAULT_TREATMENT_COUNT]


@memoize(maxsize=8)
def check_project_graph(project: ProjectState) -> checks.GraphCheck:
    return checks.check_graph(
        results.get_prepared_data(project.source, project.runs[-1].experiments), results.get_reviewed_graph(project)
    )


@memoize(maxsize=4)
def find_project_contradictions(project: ProjectState) -> tuple[Contradiction, ...]:
    """Return the verdicts that the current rows contradict, tested in the latest run's graph even if it is stale."""
    if not project.runs:
        return ()
    verdicts = get_effective_verdicts(project.log)
    learned_graph = results.align_to_current_variables(project.runs[-1].learned_graph, project)
    reviewed_graph = apply_verdicts(learned_graph, project.knowledge, verdicts)
    return find_contradicted_verdicts(
        results.get_prepared_data(project.source, project.runs[-1].experiments), reviewed_graph, verdicts.values()
    )


@memoize(maxsize=8)
def build_review_queue(project: ProjectState, order: str, include_failed_tests: bool) -> ReviewQueue:
    """Return the edges to review, with impacts and priorities if `order` is "impact" or "guided".

    Absent edges are suggested if most bootstrap replicates contain them or, with `include_failed_tests`, if their
    implied independence is rejected.
    """
    stability, allows_edge = results.get_current_run(project).stability, project.knowledge.allows_edge
    candidates: list[DirectedEdge] = stability.list_stable_edges() if stability else []
    if include_failed_tests:
        candidates += [(test.a, test.b) for test in check_project_graph(project).violations[:_MAX_SUGGESTION_COUNT]]
    suggested_edges = tuple((a, b) for a, b in candidates if allows_edge(a, b) or allows_edge(b, a))
    edges = results.get_ranked_edges(project, suggested_edges)
    if suspected_pairs := results.get_learned_graph(project).suspected_pairs:
        edges = tuple(
            replace(item, uncertainty=max(item.uncertainty or 0, _SUSPECTED_DOUBT))
            if make_pair(item.edge.source, item.edge.target) in suspected_pairs
            else item
            for item in edges
        )
    if order == "doubt" and stability is None:
        return ReviewQueue(edges, failure_reason="Doubt comes from resampling, which this run has not finished.")
    if order not in ("impact", "guided"):
        return ReviewQueue(edges)
    outcome, treatments = get_outcome_and_treatments(project)
    pending = (item for item in edges if STATUS_RULES[item.edge.status].is_pending)
    uncertainties = {make_pair(item.edge.source, item.edge.target): item.uncertainty for item in pending}
    try:
        impacts = impact.compute_edge_impacts(results.get_model(project), outcome, treatments, uncertainties)
    except WorkbenchError as error:
        return ReviewQueue(edges, failure_reason=str(error))
    priorities = {pair: impact.compute_review_priority(impacts[pair], uncertainties[pair]) for pair in impacts}
    return ReviewQueue(edges, impacts, priorities, outcome=outcome)


@memoize(maxsize=4)
def compute_verdict_feedback(project: ProjectState) -> VerdictFeedback | None:
    """Return feedback on the latest action in the log, or None if there is none since the latest run."""
    if not project.log or project.log[-1].time < project.runs[-1].time:
        return None
    action = project.log[-1].action
    previous_project = replace(project, log=tuple(entry for entry in project.log if entry.action != action))
    reviewed_pairs = tuple(entry.verdict.pair for entry in project.log if entry.action == action)
    prepared_data = results.get_prepared_data(project.source, project.runs[-1].experiments)
    before, after = map(results.get_reviewed_graph, (previous_project, project))
    effect_shift = None
    if project.question.outcome in after.pdag.nodes:
        query = get_outcome_and_treatments(project)
        with suppress(WorkbenchError, ValueError):  # no model, or the default bins changed to fit the CPT size limit
            models = map(results.get_model, (previous_project, project))
            effect_shift = impact.compute_effect_shift(
                *(impact.estimate_scaled_effects(model, *query) for model in models)
            )
    bic_change = checks.compute_bic_change(prepared_data, before, after)
    violations = checks.find_new_violations(prepared_data, before, after, reviewed_pairs)
    return VerdictFeedback(reviewed_pairs, bic_change, tuple(violations), effect_shift)


def count_inactive_verdicts(project: ProjectState) -> int:
    """Return the number of effective verdicts that name a column absent from the graph."""
    nodes = set(results.get_reviewed_graph(project).pdag.nodes)
    return sum(not nodes.issuperset(pair) for pair in get_effective_verdicts(project.log))


def compare_last_two_runs(project: ProjectState) -> tuple[frozenset[Pair], frozenset[Pair], frozenset[Pair]]:
    """Return the pairs that the latest run added, removed and reoriented, ignoring constrained edges."""
    if len(project.runs) < 2 or not all(run.is_learned for run in project.runs[-2:]):
        return frozenset(), frozenset(), frozenset()
    old, new = (run.learned_graph for run in project.runs[-2:])
    reoriented = frozenset(make_pair(*edge) for edge in old.pdag.directed_edges ^ new.pdag.directed_edges)
    removed = old.learned_pairs - new.learned_pairs - new.constrained_pairs
    return new.learned_pairs - old.learned_pairs, removed, reoriented & old.learned_pairs & new.learned_pairs

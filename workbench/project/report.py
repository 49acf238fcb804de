"""The content of the HTML report, for readers who did not take part in the review."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from workbench.discovery.registry import LEARNERS
from workbench.effects.diagnostics import diagnose_effect
from workbench.effects.ranking import RankedTreatment
from workbench.messages import format_names, format_pairs, format_percent, pluralize, quote_name, substitute_labels
from workbench.model.cpt import PRIORS
from workbench.model.overrides import get_inactive_reason
from workbench.project import exports, grouped, queue, results
from workbench.project.advice import describe_unranked_variables, get_best_and_worst_states, orient_bounds
from workbench.project.answers import ProjectAnswers, ScenarioAnswer, compute_project_answers
from workbench.project.diagnostic_summaries import summarize_diagnostics
from workbench.project.reproduction_script import build_reproduction_script
from workbench.project.scenarios import build_do_mapping, format_override, format_scenario
from workbench.project.state import ProjectState
from workbench.project.storage.database import get_timestamp
from workbench.relational.grouped.edges import SUSPECT_STATUSES
from workbench.reporting.diagnostic_charts import draw_diagnostics
from workbench.reporting.html_document import (
    BulletList,
    CodeBlock,
    LeadParagraph,
    ReportBlock,
    SvgFigure,
    TableBlock,
    render_report_html,
)
from workbench.review.decision_log import find_disputes, get_reviewer_verdicts
from workbench.review.formatting import format_graph_check, format_statement, format_violation
from workbench.review.ranking import RankedEdge
from workbench.review.statuses import ReviewStatus
from workbench.version import __version__

_MAX_VIOLATION_COUNT = 12


def build_report(
    project: ProjectState, outcome: str | None = None, state: str | None = None, is_lower: bool | None = None
) -> bytes:
    """Return the HTML report on `project`. `outcome`, `state` and `is_lower` are as in `compute_project_answers`."""
    edges = results.get_ranked_edges(project)
    answers = compute_project_answers(project, outcome, state, is_lower)
    sections = {
        "The question and the answers": _build_answers_section(project, answers),
        "Can I trust this?": _build_diagnostics_section(project, answers),
        "The graph": _build_graph_section(project, edges),
        "What the reviewers said": _build_verdicts_section(project),
        "What is still unreviewed": _build_unreviewed_section(edges),
        "Checks against the data": _build_checks_section(project),
        "What the answers assume": _build_assumptions_section(project),
        "Where this came from": _build_provenance_section(project, answers),
    }
    byline = f"A Causal Workbench report, written {get_timestamp()[:16].replace('T', ' ')} UTC"
    labelled = {title: [_apply_labels(block, project) for block in blocks] for title, blocks in sections.items()}
    return render_report_html(project.name, byline, labelled)


def _apply_labels(block: ReportBlock, project: ProjectState) -> ReportBlock:
    """Replace the quoted column names in `block` with their labels."""

    def relabel_text(content: object) -> str:
        return substitute_labels(content, project.labels)

    match block:
        case str():
            return relabel_text(block)
        case LeadParagraph(content):
            return LeadParagraph(relabel_text(content))
        case BulletList(items):
            return BulletList([relabel_text(item) for item in items])
        case TableBlock(_, rows):
            return replace(block, rows=[[relabel_text(cell) for cell in row] for row in rows])
    return block


def _build_answers_section(project: ProjectState, answers: ProjectAnswers) -> Iterator[ReportBlock]:
    measure, changeable, labels = answers.measure, project.question.changeable, project.labels
    changeable_text = f" What can be changed: {format_names(changeable, 20)}." if changeable else ""
    yield f"What would {'lower' if answers.is_lower else 'raise'} {quote_name(answers.outcome)}?{changeable_text}"
    yield LeadParagraph(answers.advice.headline)
    yield BulletList(list(answers.advice.qualifications))

    def describe_treatment(treatment: RankedTreatment) -> list[str]:
        change, states = treatment.effect.change, get_best_and_worst_states(treatment, answers.is_lower)
        ranges = (orient_bounds(bounds, answers.is_lower) for bounds in ((change.low, change.high), change.interval))
        return [labels[treatment.name], *states, *(measure.format_signed_range(*bounds) for bounds in ranges)]

    rows = list(map(describe_treatment, answers.treatments))
    yield TableBlock(["If we set", "To", "Rather than", "Change", "90% sure"], rows)
    notes = [
        f"{quote_name(treatment.name)}: {' '.join(treatment.effect.cautions)}"
        for treatment in answers.treatments
        if treatment.effect.cautions and treatment.name in changeable
    ]
    if undirected_edges := list(dict.fromkeys(edge for item in answers.treatments for edge in item.effect.unsettled)):
        notes.append(f"Where a change is a range, it depends on the direction of {format_pairs(undirected_edges)}.")
    if no_effect_names := [name for name in changeable if name in answers.ranking.without_effect]:
        notes.append(f"No effect, by assumption: {format_names(no_effect_names, 20)}.")
    yield BulletList([*notes, *describe_unranked_variables(answers.ranking)])

    def describe_answer(answer: ScenarioAnswer) -> list[str]:
        if isinstance(answer, str):
            return [f"No answer. {answer}", "", ""]
        estimate, effect = answer
        cells = [measure.format_estimate(estimate), measure.format_range(*estimate.interval)]
        if not effect:
            return [*cells, ""]
        change = effect.change
        return [*cells, measure.format_signed_estimate(change) + measure.format_signed_interval_suffix(change)]

    rows = [
        [item.title, format_scenario(project, item), *describe_answer(answer)] for item, answer in answers.scenarios
    ]
    yield TableBlock(["Saved scenario", "What it is", "Expect", "90% sure", "Change for these cases"], rows)


def _build_diagnostics_section(project: ProjectState, answers: ProjectAnswers) -> Iterator[ReportBlock]:
    """Yield the diagnostics of the top treatment's effect, and of each saved scenario with an intervention."""
    questions: dict[str, dict[str, Any]] = {}
    for treatment in answers.advice.treatments[:1]:
        best_state, worst_state = get_best_and_worst_states(treatment, answers.is_lower)
        title = f"Setting {quote_name(treatment.name)} to {best_state} rather than {worst_state}:"
        questions[title] = {"do": {treatment.name: best_state}, "versus": {treatment.name: worst_state}}
    for scenario, answer in answers.scenarios:
        if scenario.interventions and not isinstance(answer, str):
            do = build_do_mapping(scenario.interventions)
            questions[f"The scenario {scenario.title}:"] = {"do": do, "evidence": dict(scenario.evidence)}
    if not questions:
        yield "There is no effect to check."
    for title, question in questions.items():
        diagnostics = diagnose_effect(answers.model, answers.outcome, state=answers.measure.state, **question)
        checks = summarize_diagnostics(diagnostics, answers.outcome, answers.measure)
        yield title
        rows = [[check.topic, "Good" if check.is_passed else "Take care", check.text] for check in checks]
        yield TableBlock(["Check", "Result", "What it shows"], rows)
        if diagnostics.overlap is not None and diagnostics.balance is not None and not diagnostics.balance.empty:
            balance = diagnostics.balance.assign(name=diagnostics.balance["name"].replace(project.labels))
            yield SvgFigure(draw_diagnostics(diagnostics.overlap, balance, diagnostics.is_dose))


def _build_graph_section(project: ProjectState, edges: tuple[RankedEdge, ...]) -> Iterator[ReportBlock]:
    yield exports.summarize_graph(edges)
    yield SvgFigure(exports.export_graph(project, "svg").data.decode())


def _build_verdicts_section(project: ProjectState) -> Iterator[ReportBlock]:
    verdicts_by_pair, disputed = get_reviewer_verdicts(project.log), find_disputes(project.log)
    dates = {(entry.verdict, entry.reviewer): entry.time[:10].replace("-", "‑") for entry in project.log}
    nodes = set(results.get_reviewed_graph(project).pdag.nodes)
    rows = [
        [
            ("" if verdict.is_directed else f"{format_names(pair)}: ")
            + format_statement(verdict)
            + (" (disputed, so counted as unsure)" if pair in disputed else "")
            + ("" if nodes.issuperset(pair) else " (not in use)"),
            reviewer or "Unsigned",
            dates[verdict, reviewer],
            verdict.reason,
        ]
        for pair, verdicts in verdicts_by_pair.items()
        for reviewer, verdict in verdicts.items()
    ]
    count_by_reviewer = Counter(row[1] for row in rows)
    reviewers = ", ".join(f"{name} ({count})" for name, count in count_by_reviewer.most_common())
    summary = f"{pluralize(len(rows), 'verdict')} in force, by {reviewers}."
    yield summary if rows else "Nobody has reviewed this graph."
    yield TableBlock(["Verdict", "Who", "When", "Why"], rows)
    entries = {entry.override: entry for entry in project.override_log}
    model, active, inactive = results.get_model(project), [], []
    for override in project.overrides:
        entry, cpt = entries[override], model.tables.get(override.variable)
        text = f"{format_override(project, override)} ({entry.reviewer or 'Unsigned'}, {entry.time[:10]})"
        if reason := get_inactive_reason(override, cpt.parents if cpt else None, model.variables):
            inactive.append(f"{text}. Inactive, because {reason}.")
        else:
            active.append(text)
    if active:
        yield "Probabilities that a reviewer gave in place of those from the data:"
        yield BulletList(active)
    if inactive:
        yield "Overrides that no longer apply, and have no part in the answers:"
        yield BulletList(inactive)


def _build_unreviewed_section(edges: tuple[RankedEdge, ...]) -> Iterator[ReportBlock]:
    pending = [item for item in edges if item.edge.status in (ReviewStatus.UNREVIEWED, ReviewStatus.UNSURE)]
    if not pending:
        yield "Every edge has a verdict."
        return
    yield (
        f"{pluralize(len(pending), 'edge')} with no definite verdict, and the answers rely on them all the same. "
        "Weight says how closely the two go together, from 0 to 1; it is not the chance that the edge is real."
    )
    yield TableBlock(["Edge", "Weight", "Found again in resamples", "Status"], list(map(_describe_edge, pending)))


def _describe_edge(ranked_edge: RankedEdge) -> list[str]:
    edge, weight, stability = ranked_edge.edge, ranked_edge.weight, ranked_edge.stability
    stability_text = "not tried" if stability is None else format_percent(stability)
    return [
        f"{quote_name(edge.source)} {'→' if edge.settled_by else '–'} {quote_name(edge.target)}",
        "not measurable" if weight is None else f"{weight:.2f}",
        "fixed in advance" if ranked_edge.is_constrained else stability_text,
        edge.status + ("" if edge.settled_by else ", direction unsettled"),
    ]


def _build_checks_section(project: ProjectState) -> Iterator[ReportBlock]:
    check = queue.check_project_graph(project)
    yield format_graph_check(check)
    yield BulletList([f"{format_violation(test)}." for test in check.violations[:_MAX_VIOLATION_COUNT]])
    if project.log:
        contradictions = queue.find_project_contradictions(project)
        subject = pluralize(len(contradictions), "verdict") if contradictions else "none of the verdicts"
        yield f"The rows dispute {subject}."
        yield BulletList([result.text for result in contradictions])
    if group := project.question.group:
        suspects = [
            f"{format_names(edge)}: {result.within_cluster_status}."
            for edge, result in grouped.get_within_cluster_edges(project).items()
            if result.within_cluster_status in SUSPECT_STATUSES
        ]
        yield f"Compared within each {quote_name(group)}, {len(suspects) or 'none'} of the edges vanish or change."
        yield BulletList(suspects)


def _build_assumptions_section(project: ProjectState) -> Iterator[ReportBlock]:
    dependence = "The rows are independent."
    if project.lags:
        dependence = (
            f"The same causes act at every step, and none lies more than {pluralize(project.lags, 'step')} back. "
            "“(t-1)” marks a variable one step earlier."
        )
    if group := project.question.group:
        dependence += f" That is, apart from those that share a {quote_name(group)}, which the ranges allow for."
    if experiments := project.source.experiments:
        dependence += f" Each {quote_name(experiments.column)} changes only the variables that were named or found."
    assumptions = [
        "The graph is right: every direct cause is drawn, and every arrow points the right way.",
        "Every unmeasured common cause is marked in it.",
        "The rows are like the cases that will be acted on, and acting changes nothing but what is set.",
        dependence,
        "“90% sure” allows for the limited number of rows and for the other graphs that the data make plausible. "
        "It does not allow for a mistake that the learner always makes.",
    ]
    yield BulletList(assumptions)


def _build_provenance_section(project: ProjectState, answers: ProjectAnswers) -> Iterator[ReportBlock]:
    dataset, run = results.get_dataset(project.source), results.get_current_run(project)
    request = run.request
    method_title = LEARNERS[request.method].title if run.is_learned else request.method.capitalize()
    options = {option.name: option.default for option in LEARNERS[request.method].options} if run.is_learned else {}
    constraints = {name.replace("_", " "): value for name, value in asdict(project.knowledge).items() if value}
    binned = [variable for variable in answers.model.variables.values() if variable.is_binned or variable.merged]
    facts = {
        "Data": f"{project.file_name}{f', sheet {sheet}' if (sheet := project.source.read_options.sheet) else ''}",
        "Credit": project.credit,
        "SHA-256 of the data": project.source.sha256,
        "In use": f"{pluralize(len(dataset.frame), 'row')}, {pluralize(len(dataset.frame.columns), 'variable')}",
        "Left out": format_names([name for name in project.columns if name not in dataset.frame], 30),
        "Graph": f"{method_title}, {run.time[:10]}{', within groups' if request.within_groups else ''}",
        "Options": ", ".join(f"{name} {value}" for name, value in {**options, **request.options}.items()),
        "Seed": str(request.seed) if run.is_learned else "",
        "Resamples": f"{run.stability.replicate_count:,}" if run.stability else "",
        "Known in advance": "; ".join(f"{key}: {_format_constraint(key, value)}" for key, value in constraints.items()),
        "Probabilities": PRIORS[project.prior],
        "Version": f"Causal Workbench {__version__}",
    }
    yield TableBlock([], [row for row in facts.items() if row[1]])
    yield BulletList(list(dict.fromkeys(map(str, (*dataset.notices, *run.notices, *answers.model.notices)))))
    rows = [[quote_name(variable.name), " · ".join(variable.states)] for variable in binned]
    yield TableBlock(["Variable", "Its bins or merged states"], rows)
    yield "This script gets the answers again from the data file:"
    yield CodeBlock(build_reproduction_script(project, answers))


def _format_constraint(kind: str, value: tuple) -> str:
    if kind == "tiers":
        return ", then ".join(format_names(tier, len(tier)) for tier in value)
    if kind.startswith("no "):
        return format_names(value, len(value))
    return ", ".join((" – " if kind == "linked" else " → ").join(map(quote_name, edge)) for edge in value)

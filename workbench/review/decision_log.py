"""The decision log: reviewers' verdicts on pairs of variables. It is append-only; an undo is another entry."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, Literal

from workbench.errors import InvalidParameterError
from workbench.graph.causal_graph import make_pair
from workbench.graph.knowledge import Knowledge
from workbench.messages import format_names, quote_name
from workbench.review.statuses import STATEMENT_RULES, Statement, StatementRule


@dataclass(frozen=True)
class Verdict[Node = str]:
    """A reviewer's statement about a pair of nodes: column names, or the variables of a relational dependency."""

    source: Node
    target: Node
    statement: Statement
    reason: str = ""

    def __post_init__(self) -> None:
        self.__dict__["statement"] = parse_statement(self.statement, Statement)

    @property
    def pair(self) -> tuple[Node, Node]:
        nodes: list[Any] = [self.source, self.target]
        return min(nodes), max(nodes)

    @property
    def rule(self) -> StatementRule:
        return STATEMENT_RULES[self.statement]

    @property
    def is_directed(self) -> bool:
        return self.rule.is_directed

    @property
    def is_definite(self) -> bool:
        return self.rule.has_edge is not None

    @property
    def claim(self) -> tuple[object, ...]:
        """The statement and its endpoints, without the reason, for comparing verdicts."""
        return self.statement, *((self.source, self.target) if self.is_directed else self.pair)


def parse_statement(text: str, allowed: Collection[Statement]) -> Statement:
    if text not in allowed:
        choices = [statement for statement in allowed if statement is not Statement.UNREVIEWED]
        message = f"Unknown statement {quote_name(text)}. Choose from {format_names(choices, 8)}."
        raise InvalidParameterError(message, code="unknown_statement")
    return Statement(text)


@dataclass(frozen=True)
class LogEntry[Node = str]:
    """One entry of the decision log. Entries with the same `action` were made in one step, and are undone together."""

    verdict: Verdict[Node]
    action: int
    reviewer: str
    time: str
    undoes: int | None = None
    redoes: int | None = None
    resolves: bool = False  # whether it resolves a dispute, superseding the other reviewers' verdicts


type ReviewStep[Node = str] = Sequence[Verdict[Node]] | Literal["undo", "redo"]


def get_reviewer_verdicts[Node](log: Sequence[LogEntry[Node]]) -> dict[tuple[Node, Node], dict[str, Verdict[Node]]]:
    """Return, by pair and reviewer, the latest verdict in `log` that is neither undone nor superseded."""
    undone_actions: set[int | None] = set()
    for entry in log:
        if entry.undoes or entry.redoes:
            undone_actions = (undone_actions | {entry.undoes}) - {entry.redoes}
    verdicts_by_pair: dict[tuple[Node, Node], dict[str, Verdict[Node]]] = {}
    for entry in log:
        if not (entry.undoes or entry.redoes or entry.action in undone_actions):
            # Removing before inserting keeps the pairs, and the reviewers of each, ordered by their latest verdict.
            verdicts = verdicts_by_pair.pop(entry.verdict.pair, {})
            verdicts.pop(entry.reviewer, None)
            verdicts_by_pair[entry.verdict.pair] = ({} if entry.resolves else verdicts) | {
                entry.reviewer: entry.verdict
            }
    return verdicts_by_pair


def _is_disputed[Node](verdicts: Iterable[Verdict[Node]]) -> bool:
    return len({verdict.claim for verdict in verdicts if verdict.is_definite}) > 1


def find_disputes[Node](log: Sequence[LogEntry[Node]]) -> dict[tuple[Node, Node], dict[str, Verdict[Node]]]:
    """Return the verdicts by reviewer for each pair on which definite verdicts in `log` disagree."""
    return {pair: verdicts for pair, verdicts in get_reviewer_verdicts(log).items() if _is_disputed(verdicts.values())}


def get_effective_verdicts[Node](log: Sequence[LogEntry[Node]]) -> dict[tuple[Node, Node], Verdict[Node]]:
    """Return the effective verdict of each pair in `log`, oldest first. A disputed pair counts as unsure."""
    effective = {}
    for pair, by_reviewer in get_reviewer_verdicts(log).items():
        verdicts = [verdict for verdict in by_reviewer.values() if verdict.is_definite] or list(by_reviewer.values())
        effective[pair] = Verdict(*pair, Statement.UNSURE) if _is_disputed(verdicts) else verdicts[-1]
    return effective


def get_undo_redo_actions[Node](log: Sequence[LogEntry[Node]], reviewer: str) -> tuple[int | None, int | None]:
    """Return the ids of the actions that `reviewer` can undo and redo next, each None if there is none."""
    undo_stack: list[int] = []
    redo_stack: list[int] = []
    for action, entry in {entry.action: entry for entry in log if entry.reviewer == reviewer}.items():
        if entry.undoes is not None:
            redo_stack.append(undo_stack.pop())
        elif entry.redoes is not None:
            undo_stack.append(redo_stack.pop())
        else:
            undo_stack.append(action)
            redo_stack.clear()
    return (undo_stack[-1] if undo_stack else None), (redo_stack[-1] if redo_stack else None)


def get_action_verdicts[Node](log: Sequence[LogEntry[Node]], action: int) -> list[Verdict[Node]]:
    return [entry.verdict for entry in log if entry.action == action]


def get_verdicts_before_action[Node](log: Sequence[LogEntry[Node]], action: int) -> list[Verdict[Node]]:
    """Return the effective verdicts on the pairs of `action` immediately before it."""
    previous_verdicts = get_effective_verdicts([entry for entry in log if entry.action < action])
    return [
        previous_verdicts.get(verdict.pair, replace(verdict, statement=Statement.UNREVIEWED, reason=""))
        for verdict in get_action_verdicts(log, action)
    ]


def build_log_entries[Node](
    log: Sequence[LogEntry[Node]],
    step: ReviewStep[Node],
    reviewer: str,
    action: int,
    time: str,
    resolves_dispute: bool = False,
) -> list[LogEntry[Node]]:
    """Return the entries that `step` appends to `log`.

    Verdicts that `reviewer` has already given are omitted, unless `resolves_dispute` is true.
    """
    if not isinstance(step, str):
        current, entries = get_reviewer_verdicts(log), []
        for verdict in step:
            parse_statement(verdict.statement, [item for item in Statement if item is not Statement.UNREVIEWED])
            if resolves_dispute or current.get(verdict.pair, {}).get(reviewer) != verdict:
                entries.append(LogEntry(verdict, action, reviewer, time, resolves=resolves_dispute))
        return entries
    undoable, redoable = get_undo_redo_actions(log, reviewer)
    if step == "undo" and undoable is not None:
        verdicts = get_verdicts_before_action(log, undoable)
        return [LogEntry(verdict, action, reviewer, time, undoes=undoable) for verdict in verdicts]
    if step == "redo" and redoable is not None:
        verdicts = get_action_verdicts(log, redoable)
        return [LogEntry(verdict, action, reviewer, time, redoes=redoable) for verdict in verdicts]
    return []


def merge_verdicts_into_knowledge(knowledge: Knowledge, log: Sequence[LogEntry], names: Collection[str]) -> Knowledge:
    """Return `knowledge` on the columns `names`, overridden by the effective verdicts in `log`."""
    knowledge, effective = knowledge.restrict_to(names), get_effective_verdicts(log)
    verdicts = {pair: verdict for pair, verdict in effective.items() if verdict.is_definite and set(pair) <= set(names)}
    directed = [(verdict.source, verdict.target) for verdict in verdicts.values() if verdict.is_directed]
    rejected = [pair for pair, verdict in verdicts.items() if verdict.statement is Statement.NO_LINK]
    # A latent confounder is passed as an adjacency, so that the learner adds no other edge to explain the dependence.
    adjacent = [pair for pair, verdict in verdicts.items() if not verdict.is_directed and pair not in rejected]
    allows = knowledge.allows_edge
    if not (all(allows(a, b) for a, b in directed) and all(allows(a, b) or allows(b, a) for a, b in adjacent)):
        # Tiers allow no exceptions, so expand them to forbidden edges.
        forbidden = [(a, b) for a, b in permutations(names, 2) if not allows(a, b) and make_pair(a, b) not in verdicts]
        knowledge = Knowledge(knowledge.required, forbidden, linked=knowledge.linked)
    return Knowledge(
        required=[*(edge for edge in knowledge.required if make_pair(*edge) not in verdicts), *directed],
        forbidden=[*knowledge.forbidden, *rejected, *(pair[::-1] for pair in rejected)],
        tiers=knowledge.tiers,
        no_causes=knowledge.no_causes,
        no_effects=knowledge.no_effects,
        linked=[*(pair for pair in knowledge.linked if pair not in verdicts), *adjacent],
    )

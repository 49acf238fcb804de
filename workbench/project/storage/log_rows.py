"""Reading and writing verdicts in the `log` table. Each subject kind has its own encoding of the two nodes."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from workbench.project.storage.database import get_next_action_id, get_timestamp
from workbench.relational.dependencies import RelationalVariable
from workbench.review.decision_log import LogEntry, ReviewStep, Verdict, build_log_entries
from workbench.review.statuses import Statement

PAIR_SUBJECT, DEPENDENCY_SUBJECT = "pair", "dependency"
_FIELDS = "subject, statement, reason, action, reviewer, time, undoes, redoes, resolves"


def read_log_entries[Node](
    connection: sqlite3.Connection, subject_kind: str, decode_node: Callable[[Any], Node]
) -> tuple[LogEntry[Node], ...]:
    entries = []
    rows = connection.execute(f"SELECT {_FIELDS} FROM log WHERE subject_kind = ? ORDER BY id", [subject_kind])
    for subject, statement, reason, action, reviewer, time, undoes, redoes, resolves in rows:
        source, target = map(decode_node, json.loads(subject))
        verdict = Verdict(source, target, Statement(statement), reason)
        entries.append(LogEntry(verdict, action, reviewer, time, undoes, redoes, bool(resolves)))
    return tuple(entries)


def build_step_entries[Node](
    connection: sqlite3.Connection, log: Sequence[LogEntry[Node]], step: ReviewStep[Node], reviewer: str, resolves: bool
) -> list[LogEntry[Node]]:
    """Return the entries that `step` appends to `log`, with the file's next action id and the current time."""
    return build_log_entries(log, step, reviewer, get_next_action_id(connection), get_timestamp(), resolves)


def append_log_entries[Node](
    connection: sqlite3.Connection, subject_kind: str, entries: Iterable[LogEntry[Node]], encode: Callable[[Node], Any]
) -> None:
    for entry in entries:
        verdict = entry.verdict
        subject = json.dumps([encode(verdict.source), encode(verdict.target)])
        values = [subject_kind, subject, verdict.statement, verdict.reason, entry.action, entry.reviewer, entry.time]
        connection.execute(
            f"INSERT INTO log (subject_kind, {_FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*values, entry.undoes, entry.redoes, entry.resolves],
        )


def encode_relational_node(node: RelationalVariable) -> str:
    return json.dumps([node.attribute, *node.path])


def decode_relational_node(text: str) -> RelationalVariable:
    attribute, *path = msgspec.json.decode(text, type=list[str])
    return RelationalVariable(tuple(path), attribute)

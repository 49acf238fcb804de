"""Inference of the role of each column of an uploaded table."""

import re
from collections.abc import Sequence

from workbench.errors import InvalidDataError
from workbench.lifting.validation import parse_outcomes
from workbench.messages import format_names, quote_name
from workbench.project.storage.tables import Upload

_NAME_PATTERNS_BY_ROLE = {
    "source": r"source|from|src|sender|user|parent|follower",
    "target": r"target|to|dst|dest|destination|receiver|item|child|followee",
    "outcome": r"outcome|result|formed|accepted|success|label",
    "type": r"((link|edge) )?(type|kind)|relation(ship)?",
    "node": r"node|id|name",
}


def infer_column_roles(upload: Upload, roles: Sequence[str]) -> dict[str, str | None]:
    """Assign a column of `upload` to each of `roles` by matching column names.

    Without a match, the outcome is the column with the fewest non-binary values, and the other required roles take
    the remaining columns in order.
    """
    unassigned = list(upload.cells.grid.column_names)
    if len(unassigned) < len(required_roles := [role for role in roles if role != "type"]):
        raise InvalidDataError(
            f"{quote_name(upload.origin.file_name)} needs columns for the {', '.join(required_roles[:-1])} and "
            f"{required_roles[-1]}, and has only {format_names(unassigned)}. Check that it is the right file.",
            code="too_few_columns",
        )
    column_by_role: dict[str, str | None] = dict.fromkeys(roles)

    def assign_column(role: str, column: str) -> None:
        column_by_role[role] = column
        unassigned.remove(column)

    for role in roles:
        pattern = rf"({_NAME_PATTERNS_BY_ROLE[role]})( ?(id|name|node))?"
        matches = [name for name in unassigned if re.fullmatch(pattern, re.sub(r"[\W_]+", " ", name.lower()))]
        unfilled_count = sum(column_by_role[required_role] is None for required_role in required_roles)
        if matches and (role != "type" or len(unassigned) > unfilled_count):
            assign_column(role, matches[0])
    if "outcome" in roles and column_by_role["outcome"] is None:
        first_rows = upload.cells.grid.slice(0, 1000).to_pandas()
        assign_column("outcome", min(reversed(unassigned), key=lambda name: len(parse_outcomes(first_rows[name])[1])))
    for role in (role for role in required_roles if column_by_role[role] is None):
        assign_column(role, unassigned[0])
    return column_by_role

"""User-facing descriptions of the change history."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.data.variables import format_state
from workbench.messages import format_percent, quote_name
from workbench.model.bins import BINNING_METHODS
from workbench.project.history import ProjectChange, ValueEdit

_MAX_SENTENCES = 3
_SETTING_TEXTS = {
    "prior": "Changed how probabilities are estimated",
    "knowledge": "Changed what is already known",
    "experiments": "Changed the experiments",
    "schema": "Changed the description of the tables",
}
_QUESTION_TEXTS = {"outcome": "the outcome", "changeable": "what can be changed", "group": "the group column"}


def describe_change(change: ProjectChange, column_names: Mapping[int, str]) -> str:
    """Return one or more sentences that describe `change`. `column_names` maps column ids to names."""
    sentences = [text for edit in change.edits for text in _describe_edit(edit, column_names)]
    remainder = len(sentences) - _MAX_SENTENCES
    text = ". ".join(sentences[:_MAX_SENTENCES]) + (f", and {remainder} more" if remainder > 0 else "")
    return f"{'Undo: ' if change.undoes else ''}{text or 'Saved the same settings again'}."


def _describe_edit(edit: ValueEdit, column_names: Mapping[int, str]) -> Iterator[str]:
    before, after = edit.before, edit.after
    verb = "Deleted" if after is None else "Saved"
    match edit.location:
        case ("column", column_id, field):
            yield from _describe_column_edit(quote_name(column_names[column_id]), field, before or {}, after or {})
        case ("setting", key):
            yield _SETTING_TEXTS[key]
        case ("entry", "question", key) if after:
            column_ids = after if isinstance(after, list) else [after]
            yield f"Set {_QUESTION_TEXTS[key]} to {', '.join(quote_name(column_names[i]) for i in column_ids)}"
        case ("entry", "question", key):
            yield f"Cleared {_QUESTION_TEXTS[key]}"
        case ("entry", "goals", column_id):
            yield f"Said that we want {quote_name(column_names[int(column_id)])} {after or 'higher'}"
        case ("entry", "versions", title):
            yield f"{verb} the version {quote_name(title)}"
        case ("entry", "checklist", key):
            yield f"Answered {after or 'nothing'} to the assumption on {key}"
        case ("scenario", title):
            yield f"{verb} the scenario {quote_name(title)}"
        case ("override", _):
            fields = after or before
            probabilities = ", ".join(f"{state} {format_percent(value)}" for state, value in fields["probabilities"])
            verb, name = "Recorded" if after else "Withdrew", quote_name(column_names[fields["variable"]])
            yield f"{verb} an override on {name} ({probabilities or f'never {fields["ruled_out"]}'})"
        case ("table", name):
            action = "Removed" if after is None else "Added" if before is None else "Replaced"
            yield f"{action} the table{'' if name == 'main' else f' {quote_name(name)}'}"


def _describe_column_edit(name: str, field: str, before: Any, after: Any) -> Iterator[str]:
    if field == "bins":
        yield f"Changed the states of {name} from {_describe_bins(before)} to {_describe_bins(after)}"
    elif field == "row_filter":
        yield f"{'Changed' if after else 'Removed'} the row filter on {name}"
    for key in before | after if field in ("settings", "wording") else ():
        old, new = before.get(key), after.get(key)
        if key == "included" and old != new:
            yield f"Left out {name}" if new is False else f"Used {name}" if new else f"Reset the use of {name}"
        elif (old or None) != (new or None):
            text = ", ".join(new) if isinstance(new, list) else new
            yield f"Set the {key} of {name} to {text}" if new else f"Reset the {key} of {name}"


def _describe_bins(bins: Mapping[str, Any]) -> str:
    if not bins:
        return "automatic"
    if bins["method"] == "cuts":
        text = f"cuts at {', '.join(map(format_state, bins['cuts']))}"
    else:
        text = BINNING_METHODS[bins["method"]].lower()
        text += f", {bins['count']} bins" if bins["method"] in ("quantiles", "width", "tree") else ""
    return f"{text} ({'; '.join(bins['names'])})" if bins["names"] else text

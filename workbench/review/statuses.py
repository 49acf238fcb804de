"""What each statement means, and how each review status is drawn. The browser is sent these same tables."""

from dataclasses import dataclass
from enum import StrEnum


class Statement(StrEnum):
    """What a reviewer says about a pair. The values are stored in project files."""

    CAUSES = "causes"
    LINKED = "linked"
    NO_LINK = "no link"
    UNSURE = "unsure"
    PASSED = "passed"  # unsure about an absent edge, which it does not add
    HIDDEN = "hidden"
    CAUSES_AND_HIDDEN = "causes and hidden"
    UNREVIEWED = "unreviewed"  # written only by an undo, which restores the state without a verdict


class ReviewStatus(StrEnum):
    UNREVIEWED = "unreviewed"
    CONFIRMED = "confirmed"
    ADDED = "added"
    UNSURE = "unsure"
    REJECTED = "rejected"
    HIDDEN = "hidden"
    SUSPECTED = "suspected"  # a learned hidden cause without a verdict
    SUGGESTED = "suggested"
    PASSED = "passed"


@dataclass(frozen=True)
class StatementRule:
    status: ReviewStatus
    has_edge: bool | None  # None if the statement does not decide
    template: str  # formatted with the source and the target
    form_label: str = ""  # if set, the Review page's form offers the statement
    is_directed: bool = False
    has_latent_confounder: bool = False


@dataclass(frozen=True)
class StatusRule:
    style: str  # a key of EDGE_STYLES
    symbol: str
    is_direct: bool = False  # whether the edge is in the graph
    is_pending: bool = False  # whether it awaits a verdict


@dataclass(frozen=True)
class EdgeStyle:
    label: str
    color: str
    dashes: tuple[int, ...] = ()


STATEMENT_RULES = {
    Statement.CAUSES: StatementRule(ReviewStatus.CONFIRMED, True, "{} causes {}", "causes", is_directed=True),
    Statement.LINKED: StatementRule(
        ReviewStatus.CONFIRMED, True, "linked, direction unknown", "is linked, direction unknown, with"
    ),
    Statement.NO_LINK: StatementRule(ReviewStatus.REJECTED, False, "no direct link", "has no direct link with"),
    Statement.UNSURE: StatementRule(ReviewStatus.UNSURE, None, "unsure"),
    Statement.PASSED: StatementRule(ReviewStatus.PASSED, None, "unsure, so not added"),
    Statement.HIDDEN: StatementRule(
        ReviewStatus.HIDDEN,
        False,
        "a hidden common cause",
        "only shares a hidden cause with",
        has_latent_confounder=True,
    ),
    Statement.CAUSES_AND_HIDDEN: StatementRule(
        ReviewStatus.CONFIRMED,
        True,
        "{} causes {}, with a hidden common cause",
        "causes, and shares a hidden cause with",
        is_directed=True,
        has_latent_confounder=True,
    ),
    Statement.UNREVIEWED: StatementRule(ReviewStatus.UNREVIEWED, None, "not reviewed"),
}
STATUS_RULES = {
    ReviewStatus.UNREVIEWED: StatusRule("unreviewed", "", is_direct=True, is_pending=True),
    ReviewStatus.CONFIRMED: StatusRule("confirmed", "✓", is_direct=True),
    ReviewStatus.ADDED: StatusRule("added", "+", is_direct=True),
    ReviewStatus.UNSURE: StatusRule("unreviewed", "?", is_direct=True),
    ReviewStatus.REJECTED: StatusRule("rejected", "✕"),
    ReviewStatus.HIDDEN: StatusRule("hidden", "↔"),
    ReviewStatus.SUSPECTED: StatusRule("hidden", "↔", is_pending=True),
    ReviewStatus.SUGGESTED: StatusRule("suggested", "○", is_pending=True),
    ReviewStatus.PASSED: StatusRule("passed", "?"),
}

GREY, BLUE, ORANGE, GREEN, RED, PURPLE = "#8A8F98", "#1583C4", "#D98A00", "#009E73", "#D55E00", "#CC79A7"
EDGE_STYLES = {
    "agree": EdgeStyle("Causes", GREY),
    "unreviewed": EdgeStyle("Not reviewed, or unsure", GREY, (7, 6)),
    "confirmed": EdgeStyle("Confirmed", BLUE),
    "added": EdgeStyle("Added", GREEN, (18, 6, 1, 6)),
    "unsettled": EdgeStyle("Direction unsettled", ORANGE, (1, 7)),
    "hidden": EdgeStyle("Hidden common cause", PURPLE, (12, 5)),
    "cause_or_hidden": EdgeStyle("Causes, or something unmeasured causes both", PURPLE, (14, 8, 1, 8)),
    "unsettled_or_hidden": EdgeStyle(
        "Either causes the other, or something unmeasured causes both", PURPLE, (1, 7, 1, 16)
    ),
    "rejected": EdgeStyle("Rejected", RED, (3, 12)),
    "suggested": EdgeStyle("Possibly missing", GREEN, (2, 12)),
    "passed": EdgeStyle("Unsure, so not added", GREY, (2, 12)),
    # For schema diagrams and comparisons, whose legends have their own labels.
    "belongs": EdgeStyle("", GREY, (1, 5)),
    "direction": EdgeStyle("", ORANGE, (1, 7)),
    "only_a": EdgeStyle("", BLUE, (7, 6)),
    "only_b": EdgeStyle("", PURPLE, (18, 6, 1, 6)),
}


def get_circle_style(is_directed: bool) -> str:
    """Return the style of an edge of a partial ancestral graph that may be only a latent confounder."""
    return "cause_or_hidden" if is_directed else "unsettled_or_hidden"


def get_review_status(statement: Statement, was_learned: bool, is_present: bool) -> ReviewStatus:
    """Return the status that `statement` gives a pair, according to whether a run learned it and the graph has it."""
    status = STATEMENT_RULES[statement].status
    if status is ReviewStatus.CONFIRMED and not was_learned:
        return ReviewStatus.ADDED
    return ReviewStatus.UNSURE if status is ReviewStatus.PASSED and is_present else status

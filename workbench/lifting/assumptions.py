"""The assumptions of causal lifting. None of them is testable from the data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LiftingAssumption:
    name: str
    statement: str
    violation_example: str


LIFTING_ASSUMPTIONS = {
    "before": LiftingAssumption(
        "A network from before the probes",
        "The links were recorded before any suggestion was made.",
        "It fails if the list already holds the links that the suggestions produced.",
    ),
    "time_gap": LiftingAssumption(
        "Time-gap ignorability",
        "Nothing that happened between a suggestion and its check changed the outcome.",
        "It fails if some pairs were checked after a day and others after a year.",
    ),
    "time_order": LiftingAssumption(
        "Time exchangeability",
        "The order in which the earlier links arose does not matter.",
        "It fails if a new shared friend counts for more than an old one.",
    ),
    "non_link": LiftingAssumption(
        "Non-link ignorability",
        "A pair that once declined a link behaves like a pair that was never offered one.",
        "It fails if people who have said no before are likelier to say no again.",
    ),
    "identifier": LiftingAssumption(
        "Identifier exchangeability",
        "Who a node is matters only through its links and its recorded attributes.",
        "It fails if one town is friendlier than another and the town is not recorded.",
    ),
    "spillover": LiftingAssumption(
        "No spillover",
        "One suggestion does not change the outcome of another.",
        "It fails if someone who gets five suggestions accepts only the first.",
    ),
}
ASSUMPTION_ANSWER_LABELS = {"yes": "True for us", "no": "Not true", "unsure": "Not sure"}
PROBE_SELECTION_LABELS = {
    "random": "At random",
    "recorded": "By a rule on the links or the recorded attributes",
    "unrecorded": "By judgement, or on information that is not recorded here",
}

"""Provenance of a graph: which parts a person specified, and which were learned."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import networkx as nx

from workbench.data.experiments import Experiments
from workbench.data.timeseries.time_axis import TimeAxis
from workbench.errors import InvalidGraphError
from workbench.graph.knowledge import Knowledge

_ATTRIBUTE = "provenance"


@dataclass(frozen=True)
class Provenance:
    """In a graph that is not learned, every edge and every absent edge is a person's assumption.

    Attributes
    ----------
    knowledge
        What people fixed, by verdict or in advance. In a time series it is about the edges that end in the present.
    rejections
        (a, b, reviewers) for each pair that a verdict declared unlinked.
    support
        (source, target, fraction) for directed edges of the bootstrap graphs; an undirected edge counts half.
    experiments
        The environments of the rows, with the variables that each one set or was found to change.
    """

    is_learned: bool = False
    knowledge: Knowledge = field(default_factory=Knowledge)
    rejections: tuple[tuple[str, str, str], ...] = ()
    support: tuple[tuple[str, str, float], ...] = ()
    time_axis: TimeAxis = field(default_factory=TimeAxis)
    experiments: Experiments | None = None

    def is_reviewed(self, source: str, target: str) -> bool:
        """Return whether a person, or time itself, fixed the direction of the edge source → target."""
        if not self.is_learned or self.time_axis.is_backward(target, source):
            return True
        return self.knowledge.forces_orientation(*self.time_axis.shift_to_present((source, target)))

    def find_exclusion(self, source: str, target: str) -> str | None:
        """Return who ruled out the edge source → target, as a phrase, or None if only a learner left it out."""
        if self.time_axis.is_backward(source, target):
            return "a cause cannot come after its effect"
        source, target = self.time_axis.shift_to_present((source, target))
        if (reviewers := self._reviewers.get(frozenset((source, target)))) is not None:
            return f"{reviewers or 'a reviewer'} rejected the link"
        if violation := self.knowledge.find_violation(source, target):
            return f"what you already know rules the link out: {violation}"
        if self.knowledge.forces_orientation(target, source):
            return "a person fixed the arrow the other way"
        return None if self.is_learned else "whoever drew the graph left out every path from one to the other"

    def is_earlier(self, name: str, other: str) -> bool:
        """Return whether a person stated that `name` may cause `other` and not the reverse."""
        return not self.time_axis and self.knowledge.forces_orientation(name, other)

    @cached_property
    def _reviewers(self) -> dict[frozenset[str], str]:
        return {frozenset((a, b)): reviewers for a, b, reviewers in self.rejections}

    def to_dict(self) -> dict[str, Any]:
        knowledge = {key: value for key, value in asdict(self.knowledge).items() if value}
        fields = {
            "is_learned": self.is_learned,
            "knowledge": knowledge,
            "rejections": self.rejections,
            "support": self.support,
            "experiments": self.experiments and asdict(self.experiments),
        }
        return {key: value for key, value in fields.items() if value}

    @classmethod
    def from_dict(cls, fields: dict[str, Any], time_axis: TimeAxis) -> Provenance:
        return cls(
            fields.get("is_learned") is True,
            Knowledge(**fields.get("knowledge", {})),
            tuple((str(a), str(b), str(reviewers)) for a, b, reviewers in fields.get("rejections", ())),
            tuple((str(a), str(b), float(fraction)) for a, b, fraction in fields.get("support", ())),
            time_axis,
            Experiments.from_dict(fields["experiments"]) if "experiments" in fields else None,
        )


def attach_provenance(graph: nx.DiGraph, provenance: Provenance) -> nx.DiGraph:
    """Store `provenance` on `graph` and return it. It is JSON text, which networkx's own writers accept."""
    if fields := provenance.to_dict():
        graph.graph[_ATTRIBUTE] = json.dumps(fields, ensure_ascii=False)
    return graph


def read_provenance(graph: nx.DiGraph) -> Provenance:
    try:
        fields = json.loads(graph.graph.get(_ATTRIBUTE, "{}"))
        return Provenance.from_dict(fields, TimeAxis.from_nodes(map(str, graph), int(graph.graph.get("lags", 0))))
    except (TypeError, ValueError, AttributeError) as error:
        raise InvalidGraphError(
            f"The graph attribute {_ATTRIBUTE!r} is not as `learn` wrote it. Delete it.", code="invalid_provenance"
        ) from error

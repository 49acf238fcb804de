"""Background knowledge for structure learning: required and forbidden edges, and temporal tiers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from workbench.errors import ConflictError, InvalidParameterError
from workbench.messages import format_names, format_path, quote_name

DirectedEdge = tuple[str, str]


@dataclass(frozen=True, init=False)
class Knowledge:
    """Background knowledge: constraints on the graph that every learning method obeys.

    Each parameter is stored as an attribute of the same name, as tuples.

    Parameters
    ----------
    required : iterable of (str, str), optional
        (cause, effect) edges that must exist.
    forbidden : iterable of (str, str), optional
        (cause, effect) edges that must not exist. List both directions to forbid an adjacency.
    tiers : iterable of iterable of str, optional
        Groups of variables, earliest first. No edge points from a later tier to an earlier one.
    no_causes : iterable of str, optional
        Variables that have no parents.
    no_effects : iterable of str, optional
        Variables that have no children.
    linked : iterable of (str, str), optional
        Pairs that must be adjacent, in either direction.

    Raises
    ------
    InvalidParameterError
        If an edge is not a pair of different names, or a string is given instead of a list of names.
    ConflictError
        If the constraints contradict each other, or the required edges form a cycle.

    Examples
    --------
    >>> knowledge = wb.Knowledge(tiers=[["Tutoring"], ["Exam score"]], no_causes=["School"])
    >>> knowledge.allows_edge("Exam score", "Tutoring")
    False
    """

    required: tuple[DirectedEdge, ...]
    forbidden: tuple[DirectedEdge, ...]
    tiers: tuple[tuple[str, ...], ...]
    no_causes: tuple[str, ...]
    no_effects: tuple[str, ...]
    linked: tuple[DirectedEdge, ...]

    def __init__(
        self,
        required: Iterable[Sequence[str]] = (),
        forbidden: Iterable[Sequence[str]] = (),
        tiers: Iterable[Iterable[str]] = (),
        no_causes: Iterable[str] = (),
        no_effects: Iterable[str] = (),
        linked: Iterable[Sequence[str]] = (),
    ) -> None:
        self.__dict__.update(
            required=_normalize_edges(required),
            forbidden=_normalize_edges(forbidden),
            tiers=tuple(filter(None, map(_normalize_names, tiers))),
            no_causes=_normalize_names(no_causes),
            no_effects=_normalize_names(no_effects),
            linked=_normalize_edges(sorted(pair) for pair in _normalize_edges(linked)),
        )
        self._check_consistency()

    @property
    def names(self) -> frozenset[str]:
        """The names of all variables that a constraint mentions."""
        groups = (*self.required, *self.forbidden, *self.linked, *self.tiers, self.no_causes, self.no_effects)
        return frozenset(name for group in groups for name in group)

    def merge_with(self, other: Knowledge) -> Knowledge:
        """Combine these constraints with those of `other`.

        Parameters
        ----------
        other : Knowledge
            The constraints to add. Tiers cannot be merged, so its tiers, if any, replace these.

        Returns
        -------
        Knowledge

        Raises
        ------
        ConflictError
            If the combined constraints contradict each other.

        Examples
        --------
        >>> wb.Knowledge(no_causes=["a"]).merge_with(wb.Knowledge(no_causes=["b"])).no_causes
        ('a', 'b')
        """
        merged_fields: dict[str, Any] = {key: (*value, *vars(other)[key]) for key, value in asdict(self).items()}
        merged_fields["tiers"] = other.tiers or self.tiers
        return Knowledge(**merged_fields)

    def find_violation(self, source: str, target: str) -> str | None:
        """Describe the constraint that the edge `source` → `target` would violate.

        Parameters
        ----------
        source, target : str
            The cause and the effect.

        Returns
        -------
        str or None
            A phrase for messages, or None if the edge is allowed.

        Examples
        --------
        >>> wb.Knowledge(forbidden=[("a", "b")]).find_violation("a", "b")
        'it is forbidden'
        """
        if (source, target) in self._forbidden_set:
            return "it is forbidden"
        if target in self.no_causes:
            return f"nothing may cause {quote_name(target)}"
        if source in self.no_effects:
            return f"{quote_name(source)} may cause nothing"
        if self._tier_indices.get(source, -1) > self._tier_indices.get(target, len(self.tiers)):
            return f"{quote_name(source)} is in a later tier than {quote_name(target)}"
        return None

    def allows_edge(self, source: str, target: str) -> bool:
        """Return whether `forbidden`, `tiers`, `no_causes` and `no_effects` allow `source` → `target`.

        Parameters
        ----------
        source, target : str
            The cause and the effect.

        Returns
        -------
        bool

        Examples
        --------
        >>> wb.Knowledge(no_causes=["a"]).allows_edge("b", "a")
        False
        """
        return self.find_violation(source, target) is None

    def forces_orientation(self, source: str, target: str) -> bool:
        """Return whether an edge between the two variables can only be oriented `source` → `target`.

        Parameters
        ----------
        source, target : str
            The cause and the effect.

        Returns
        -------
        bool

        Examples
        --------
        >>> wb.Knowledge(tiers=[["a"], ["b"]]).forces_orientation("a", "b")
        True
        """
        if (source, target) in self._required_set:
            return True
        return self.allows_edge(source, target) and not self.allows_edge(target, source)

    def build_allowed_matrix(self, names: Sequence[str]) -> np.ndarray:
        """Return the matrix of allowed edges among `names`.

        Parameters
        ----------
        names : sequence of str
            The variables, in the order of the rows and columns.

        Returns
        -------
        numpy.ndarray of bool
            Entry [i, j] is whether ``names[i]`` → ``names[j]`` may exist.

        Examples
        --------
        >>> wb.Knowledge(required=[("a", "b")]).build_allowed_matrix(["a", "b"]).tolist()
        [[False, True], [False, False]]
        """
        tier_indices = np.array([self._tier_indices.get(name, np.nan) for name in names])
        allowed = ~(np.eye(len(names), dtype=bool) | (tier_indices[:, None] > tier_indices))
        allowed[:, [name in self.no_causes for name in names]] = False
        allowed[[name in self.no_effects for name in names]] = False
        indices = {name: index for index, name in enumerate(names)}
        for source, target in (*self.forbidden, *(edge[::-1] for edge in self.required)):
            if source in indices and target in indices:
                allowed[indices[source], indices[target]] = False
        return allowed

    def check_names(self, names: Collection[str]) -> None:
        """Check that the constraints mention only variables in `names`.

        Parameters
        ----------
        names : collection of str
            The columns of the table.

        Raises
        ------
        InvalidParameterError
            If a constraint mentions another variable.

        Examples
        --------
        >>> wb.Knowledge(no_causes=["School"]).check_names(frame.columns)
        """
        if unknown := sorted(self.names - set(names)):
            message = f"The knowledge names {format_names(unknown)}, which the table lacks. Check the spelling."
            raise InvalidParameterError(message, code="unknown_column")

    def restrict_to(self, names: Collection[str]) -> Knowledge:
        """Return the constraints that involve only `names`.

        Parameters
        ----------
        names : collection of str
            The variables to retain.

        Returns
        -------
        Knowledge

        Examples
        --------
        >>> wb.Knowledge(required=[("a", "b"), ("b", "c")]).restrict_to(["a", "b"]).required
        (('a', 'b'),)
        """
        if self.names <= (name_set := set(names)):
            return self
        return Knowledge(
            required=filter(name_set.issuperset, self.required),
            forbidden=filter(name_set.issuperset, self.forbidden),
            tiers=[name_set.intersection(tier) for tier in self.tiers],
            no_causes=name_set.intersection(self.no_causes),
            no_effects=name_set.intersection(self.no_effects),
            linked=filter(name_set.issuperset, self.linked),
        )

    @cached_property
    def _forbidden_set(self) -> frozenset[DirectedEdge]:
        return frozenset(self.forbidden)

    @cached_property
    def _required_set(self) -> frozenset[DirectedEdge]:
        return frozenset(self.required)

    @cached_property
    def _tier_indices(self) -> dict[str, int]:
        return {name: index for index, tier in enumerate(self.tiers) for name in tier}

    def _check_consistency(self) -> None:
        for name, next_name in pairwise(sorted(name for tier in self.tiers for name in tier)):
            if name == next_name:
                message = f"{quote_name(name)} is in two tiers. Keep it in one."
                raise ConflictError(message, code="duplicate_tier_member")
        for edge in self.required:
            if violation := self.find_violation(*edge):
                message = f"{format_path(edge)} is required, but {violation}. Drop one of the two."
                raise ConflictError(message, code="required_edge_forbidden")
        forced_graph = nx.DiGraph(self.required)
        for a, b in self.linked:
            if not (self.allows_edge(a, b) or self.allows_edge(b, a)):
                message = f"{format_names([a, b])} must be linked, but both directions are ruled out."
                raise ConflictError(message, code="required_edge_forbidden")
            forced_graph.add_edges_from(edge for edge in [(a, b), (b, a)] if self.forces_orientation(*edge))
        if cycle := next(nx.simple_cycles(forced_graph), None):
            start = cycle.index(min(cycle))
            path = format_path([*cycle[start:], *cycle[: start + 1]])
            raise ConflictError(f"The required edges form a cycle: {path}. Drop one of them.", code="cycle")


def _normalize_names(names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise InvalidParameterError(
            f"Expected a list of names, not the single name {quote_name(names)}.", code="expected_name_list"
        )
    return tuple(sorted({str(name) for name in names}))


def _normalize_edges(pairs: Iterable[Sequence[str]]) -> tuple[DirectedEdge, ...]:
    edges = set()
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise InvalidParameterError(
                f"An edge is a pair of names, such as ('a', 'b'), not {pair!r}.", code="invalid_edge"
            )
        if pair[0] == pair[1]:
            raise InvalidParameterError(f"An edge cannot join {quote_name(pair[0])} to itself.", code="self_loop")
        edges.add((str(pair[0]), str(pair[1])))
    return tuple(sorted(edges))

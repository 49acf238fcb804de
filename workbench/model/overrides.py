"""Expert overrides of a CPT: fixed probabilities for a parent configuration, or an impossible state."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.data.variables import format_state
from workbench.errors import ConflictError, InvalidParameterError
from workbench.messages import format_names, quote_name
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable, normalize_rows


@dataclass(frozen=True)
class Override:
    """An expert's change to the CPT of one variable. Give either `probabilities` or `ruled_out`.

    An override is inactive while the variable's parents or the bins that it refers to differ from those
    for which it was made.

    Parameters
    ----------
    variable : str
        The variable whose CPT is changed.
    line : mapping, optional
        The parent configuration: a state for every parent. By default, all parent configurations.
    probabilities : mapping, optional
        Probability by state. The values must sum to 1.
    ruled_out : str, optional
        A state that gets probability zero. The other states are renormalized.
    reason : str, optional
        The expert's justification.
    basis : str, optional
        A fingerprint from `hash_discretization`. It deactivates the override if a bin changes its cut
        points but keeps its name.

    Raises
    ------
    InvalidParameterError
        If both or neither of `probabilities` and `ruled_out` are given.

    Examples
    --------
    >>> override = wb.Override("Tutoring", {"Fee waiver": "yes"}, ruled_out="no")
    >>> small_graph = nx.DiGraph([("Fee waiver", "Tutoring")])
    >>> wb.fit(small_graph, frame, overrides=[override]).table("Tutoring").iloc[1].tolist()
    [0.0, 1.0]
    """

    variable: str
    line: tuple[tuple[str, str], ...] | None = None
    probabilities: tuple[tuple[str, float], ...] = ()
    ruled_out: str | None = None
    reason: str = ""
    basis: str | None = None

    def __post_init__(self) -> None:
        if self.line is not None:
            states = {parent: format_state(state) for parent, state in dict(self.line).items()}
            self.__dict__.update(line=tuple(sorted(states.items())))
        probabilities = tuple((format_state(key), value) for key, value in dict(self.probabilities).items())
        state = None if self.ruled_out is None else format_state(self.ruled_out)
        self.__dict__.update(probabilities=probabilities, ruled_out=state)
        if bool(probabilities) == (state is not None):
            raise InvalidParameterError(
                "An override gives either probabilities or a state to rule out. Choose one.", code="invalid_override"
            )

    @property
    def replacement_key(self) -> tuple[object, ...]:
        """The key under which a later override replaces this one."""
        return self.variable, self.line, self.ruled_out


def hash_discretization(names: Iterable[str], variables: Mapping[str, DiscreteVariable]) -> str:
    """Return a fingerprint of the cut points and merged categories of the variables in `names`."""
    parts = sorted(repr((variables[name].cuts, variables[name].merged)) for name in names)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def get_inactive_reason(
    override: Override, parents: Sequence[str] | None, variables: Mapping[str, DiscreteVariable]
) -> str | None:
    """Return why `override` does not apply to a CPT with `parents` and `variables`, or None if it applies."""
    if parents is None:
        return "the variable is not in the graph"
    parent_configuration = dict(override.line or ())
    if override.line is not None and set(parent_configuration) != set(parents):
        return f"its causes have changed{f', to {format_names(parents)}' if parents else ''}"
    child_states = [override.ruled_out] if override.ruled_out is not None else dict(override.probabilities)
    referenced_states = [*parent_configuration.items(), *((override.variable, state) for state in child_states)]
    is_stale = override.basis not in (None, hash_discretization([override.variable, *parent_configuration], variables))
    if is_stale or any(not variables[name].has_state(state) for name, state in referenced_states):
        return "the bins or states have changed"
    return None


def apply_overrides(
    table: ProbabilityTable, name: str, overrides: Iterable[Override], variables: Mapping[str, DiscreteVariable]
) -> ProbabilityTable:
    """Return `table`, the CPT of `name`, with the active `overrides` applied. States are ruled out last."""
    candidates = (override for override in overrides if override.variable == name)
    active = [override for override in candidates if not get_inactive_reason(override, table.parents, variables)]
    if not active:
        return table
    values, is_allowed = table.values.copy(), np.ones(table.values.shape, bool)
    is_overridden = np.zeros(values.shape[:-1], bool)
    for override in active:
        states = dict(override.line or ())
        row_index = tuple(variables[parent].get_state_index(states[parent]) for parent in table.parents if states)
        if override.ruled_out is None:
            values[row_index] = variables[name].parse_distribution(dict(override.probabilities))
            is_overridden[row_index] = True
        else:
            is_allowed[row_index][..., variables[name].get_state_index(override.ruled_out)] = False
    if not is_allowed.any(axis=-1).all():
        raise ConflictError(
            f"That rules out every state of {quote_name(name)}. Withdraw one of its overrides.",
            code="all_states_ruled_out",
        )
    values *= is_allowed
    values = normalize_rows(np.where(values.any(axis=-1, keepdims=True), values, is_allowed))
    return replace(table, values=values, overridden=is_overridden)

"""A Bayesian network and its arithmetic circuits, in the flat array layout of the inference engine."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.graph.knowledge import DirectedEdge
from workbench.model.cpt import ProbabilityTable
from workbench.model.inference.engine import ForwardBackwardResult, run_forward_backward
from workbench.model.inference.planning import EliminationPlan, plan_elimination

CptMapping = Mapping[str, ProbabilityTable]
ParentOverrides = tuple[tuple[str, tuple[str, ...]], ...]  # variables whose parents an intervention replaces

_UNIT_WEIGHT = np.ones(1)
_MAX_CACHED_CIRCUITS = 64
_MAX_FULL_CIRCUIT_CELLS = 3e6  # below this, evaluating the full circuit is cheaper than planning a smaller one


class Circuit:
    """The factors of an ancestral set of variables, concatenated in the flat array `leaves`.

    The order is: an evidence indicator (a factor of ones) per variable, whose gradient gives its marginal;
    the CPTs; and a factor of ones per scope in `joint_scopes`.
    """

    def __init__(
        self, tables: CptMapping, parents: Mapping[str, tuple[str, ...]], joint_scopes: Sequence[Sequence[str]] = ()
    ) -> None:
        self.parents = parents
        self.variable_index = {name: index for index, name in enumerate(parents)}
        self._cardinalities = tuple(tables[name].values.shape[-1] for name in parents)
        named_scopes = [*((name,) for name in parents), *((*parents[name], name) for name in parents), *joint_scopes]
        self._scopes = tuple(tuple(self.variable_index[name] for name in named_scope) for named_scope in named_scopes)
        self._shapes = [tuple(self._cardinalities[variable] for variable in scope) for scope in self._scopes]
        self._offsets = np.cumsum([0, *map(math.prod, self._shapes)]).tolist()
        self.leaves = np.ones(self._offsets[-1])
        for name in parents:
            if parents[name] == tables[name].parents:
                self.get_cpt(self.leaves, name)[...] = tables[name].values

    @cached_property
    def plan_and_cost(self) -> tuple[EliminationPlan, float]:
        """The elimination plan and its cell count without evidence."""
        return plan_elimination(self._scopes, self._cardinalities)

    @cached_property
    def row_offsets(self) -> np.ndarray:
        """The offset in `leaves` of each factor row (parent configuration), followed by the total length."""
        widths = np.array([shape[-1] for shape in self._shapes])
        return np.r_[0, np.repeat(widths, np.diff(self._offsets) // widths).cumsum()]

    def evaluate(
        self, leaves: np.ndarray, rows: np.ndarray, weights: np.ndarray = _UNIT_WEIGHT, target_factor: int = -1
    ) -> ForwardBackwardResult:
        """Call `run_forward_backward` with this circuit's plan. The default `weights` are for a single row."""
        return run_forward_backward(self.plan_and_cost, leaves, rows, weights, target_factor)

    def get_factor(self, entries: np.ndarray, index: int) -> np.ndarray:
        """Return a view of factor `index` in `entries`, an array with the layout of `leaves`."""
        return entries[self._offsets[index] : self._offsets[index + 1]].reshape(self._shapes[index])

    def get_indicator(self, entries: np.ndarray, name: str) -> np.ndarray:
        """Return a view of the evidence indicator of `name` in `entries`."""
        return self.get_factor(entries, self.variable_index[name])

    def get_cpt(self, entries: np.ndarray, name: str) -> np.ndarray:
        """Return a view of the CPT of `name` in `entries`."""
        return self.get_factor(entries, len(self.variable_index) + self.variable_index[name])

    def get_joint_factor(self, entries: np.ndarray, joint_index: int) -> np.ndarray:
        """Return a view of the factor for `joint_scopes[joint_index]` in `entries`."""
        return self.get_factor(entries, 2 * len(self.variable_index) + joint_index)


@dataclass(eq=False, slots=True)
class CptArrayView(Mapping[str, np.ndarray]):
    """A mapping from variable to its CPT-shaped view of `entries`, omitting the `excluded` (intervened) ones."""

    circuit: Circuit
    entries: np.ndarray
    excluded: Collection[str]

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.excluded:
            raise KeyError(name)
        return self.circuit.get_cpt(self.entries, name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.circuit.variable_index if name not in self.excluded)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class BayesianNetwork:
    """A set of CPTs, with a cache of circuits for the ancestral subsets that have been queried."""

    def __init__(self, tables: CptMapping, directed_edges: frozenset[DirectedEdge] | None = None) -> None:
        """`directed_edges` is the causal DAG, if latent confounders make it differ from the CPTs' parent sets."""
        self.tables = tables
        cpt_edges = frozenset((parent, name) for name, table in tables.items() for parent in table.parents)
        self._is_complete = not getattr(tables, "errors", None)
        self.directed_edges = cpt_edges if directed_edges is None else directed_edges
        self._circuits: dict[tuple[frozenset[str], ParentOverrides], Circuit] = {}

    @cached_property
    def full_circuit(self) -> Circuit:
        return Circuit(self.tables, self.get_ancestral_parents(self.tables))

    def get_ancestral_parents(
        self, names: Iterable[str], parent_overrides: ParentOverrides = ()
    ) -> dict[str, tuple[str, ...]]:
        """Return the parents of each variable in `names` and of each of their ancestors, sorted by variable."""
        overrides, parents, stack = dict(parent_overrides), {}, list(names)
        while stack:
            if (name := stack.pop()) not in parents:
                parents[name] = overrides.get(name, self.tables[name].parents)
                stack.extend(parents[name])
        return dict(sorted(parents.items()))

    def get_circuit(
        self, targets: Iterable[str], evidence: Collection[str] = (), parent_overrides: ParentOverrides = ()
    ) -> Circuit:
        """Return a circuit that covers `targets`, `evidence` and their ancestors.

        If the full circuit is cheap it is reused, so that a new set of evidence does not need a new plan.
        """
        subcircuit = self._get_subcircuit(targets, parent_overrides)
        if all(map(subcircuit.variable_index.__contains__, evidence)):
            return subcircuit
        if not parent_overrides and self._is_complete and self.full_circuit.plan_and_cost[1] < _MAX_FULL_CIRCUIT_CELLS:
            return self.full_circuit
        return self._get_subcircuit([*subcircuit.variable_index, *evidence], parent_overrides)

    def _get_subcircuit(self, names: Iterable[str], parent_overrides: ParentOverrides) -> Circuit:
        key = frozenset(names), parent_overrides
        if not parent_overrides and self._is_complete and len(key[0]) == len(self.tables):
            return self.full_circuit
        if (circuit := self._circuits.get(key)) is None:
            if len(self._circuits) >= _MAX_CACHED_CIRCUITS:
                self._circuits.clear()
            circuit = self._circuits[key] = Circuit(self.tables, self.get_ancestral_parents(*key))
        return circuit

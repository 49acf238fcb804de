"""A network as the interchange formats represent it: states and CPTs, validated as they are parsed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import networkx as nx
import numpy as np

from workbench import limits
from workbench.data.readers.documents import check_variable_count, format_excerpt, validate_name
from workbench.errors import FileFormatError, LimitExceededError
from workbench.graph.causal_graph import CausalGraph, from_networkx
from workbench.messages import Notice, format_names, quote_name
from workbench.model.cpt import ProbabilityTable, validate_cpt_size, validate_cpt_values

MAX_TOTAL_CELL_COUNT = 5_000_000  # over all CPTs of one file
MAX_PARENT_COUNT = 30

Family = tuple[str, tuple[str, ...]]  # a variable and the conditioning variables of its CPT


@dataclass
class RawNetwork:
    """The states and CPTs of a model file. `rescaled` lists the variables whose CPTs were renormalized."""

    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    tables: dict[str, ProbabilityTable] = field(default_factory=dict)
    rescaled: list[str] = field(default_factory=list)
    cell_count: int = 0

    def add_variable(self, name: object, states: Sequence[object]) -> str:
        if (text := validate_name(name)) in self.states:
            raise FileFormatError(
                f"Two variables are called {format_excerpt(text)}. Rename one.", code="duplicate_name"
            )
        check_variable_count(len(self.states) + 1)
        validate_state_count(text, len(states))
        self.states[text] = tuple(map(validate_name, states))
        if not 0 < len(states) == len(set(self.states[text])):
            raise FileFormatError(
                f"{format_excerpt(text)} needs states, each with a name of its own. Correct them.",
                code="invalid_states",
            )
        return text

    def reserve_cpt(self, name: str, parents: Sequence[str]) -> tuple[int, ...]:
        """Validate the CPT of `name` given `parents`, count its cells toward the limit, and return its shape."""
        family = (*parents, name)
        if unknown := [member for member in family if member not in self.states]:
            raise FileFormatError(
                f"A table names {format_excerpt(unknown[0])}, which is not declared above it. Declare it.",
                code="unknown_variable",
            )
        if len(set(family)) < len(family):
            raise FileFormatError(
                f"The table of {quote_name(name)} names a variable twice. Correct it.", code="duplicate_name"
            )
        shape = tuple(len(self.states[member]) for member in family)
        validate_cpt_size(name, parents, shape)
        if len(parents) > MAX_PARENT_COUNT:
            raise LimitExceededError(
                f"{quote_name(name)} has more than {MAX_PARENT_COUNT} causes, the limit. Remove some.",
                code="too_many_parents",
            )
        self.cell_count += math.prod(shape)
        if self.cell_count > MAX_TOTAL_CELL_COUNT:
            raise LimitExceededError(
                f"The tables have more than {MAX_TOTAL_CELL_COUNT:,} cells in all, which is the limit for a model "
                "file. Remove edges, or use fewer states.",
                code="too_many_cells",
            )
        return shape

    def add_cpt(self, name: str, parents: Sequence[str], values: np.ndarray, as_weights: bool = False) -> None:
        """Validate and add the CPT of `name`. With `as_weights`, the rows of `values` need not sum to one."""
        if name in self.tables:
            raise FileFormatError(f"{quote_name(name)} has two tables. Keep one.", code="duplicate_cpt")
        validated = validate_cpt_values(name, values, as_weights)
        if np.abs(validated - values).max() > 1e-5:
            self.rescaled.append(name)
        self.tables[name] = ProbabilityTable(tuple(parents), validated)

    def build_graph(self) -> CausalGraph:
        """Return the graph of the CPTs. Raises if a CPT is missing or the graph has a cycle."""
        if not self.states:
            raise FileFormatError(
                "The file holds no variables. Choose a file with a Bayesian network.", code="no_variables"
            )
        if missing := [name for name in self.states if name not in self.tables]:
            raise FileFormatError(
                f"There is no table for {format_names(missing)}. The file may be cut short; save it again.",
                code="missing_cpt",
            )
        graph = nx.DiGraph([(parent, name) for name, table in self.tables.items() for parent in table.parents])
        graph.add_nodes_from(self.states)
        return from_networkx(graph)[0]

    @property
    def notices(self) -> tuple[Notice, ...]:
        names = format_names(self.rescaled)
        text = f"Lines in the tables of {names} did not add up to 1, and are scaled so that they do."
        return (Notice(text, tuple(self.rescaled), code="cpt_renormalized"),) if self.rescaled else ()


def validate_state_count(name: str, state_count: int) -> None:
    if state_count > limits.MAX_STATE_COUNT:
        raise LimitExceededError(
            f"{format_excerpt(name)} has more than {limits.MAX_STATE_COUNT} states, which is the limit. Merge some.",
            code="too_many_states",
        )


def parse_cpt_numbers(name: str, text: str, expected_count: int) -> np.ndarray:
    """Parse exactly `expected_count` numbers, separated by spaces or commas, without splitting `text` further."""
    words = text.replace(",", " ").split(maxsplit=expected_count)
    if len(words) != expected_count:
        raise FileFormatError(
            f"The table of {quote_name(name)} has too {'many' if len(words) > expected_count else 'few'} numbers where "
            f"{expected_count:,} are needed. Correct it; decimals need a point.",
            code="cpt_size_mismatch",
        )
    try:
        return np.fromiter(map(float, words), float, expected_count)
    except ValueError as error:
        raise FileFormatError(
            f"The table of {quote_name(name)} has an entry that is no number. Correct it.", code="invalid_number"
        ) from error


def format_cpt_rows(table: ProbabilityTable, separator: str) -> list[str]:
    """Format each row of `table` at full precision. The last parent is the fastest-varying index."""
    return [separator.join(map(repr, row)) for row in table.values.reshape(-1, table.values.shape[-1]).tolist()]

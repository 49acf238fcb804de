"""CPT sizes relative to the number of training rows, computed before fitting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from workbench import limits
from workbench.model.bins import Bins, DiscreteVariable, discretize_column

ParentSets = Mapping[str, tuple[str, ...]]

MIN_ROWS_PER_CONFIGURATION = 10


@dataclass(frozen=True)
class CptSize:
    name: str
    configuration_count: int
    cell_count: int
    rows_per_configuration: float
    parent_to_coarsen: str | None  # if the CPT is sparse, the parent with the most states, if over two


def discretize_variables(
    frame: pd.DataFrame, parents: ParentSets, bins: Mapping[str, Bins]
) -> tuple[dict[str, DiscreteVariable], tuple[str, ...]]:
    """Discretize each variable in `parents`, reducing default bins to keep the CPTs within the size limit.

    Returns the variables, and the names of those whose bins were reduced.
    """
    variables = {name: discretize_column(frame, name, bins.get(name)) for name in parents}

    def get_cardinality(name: str) -> int:
        return variables[name].cardinality

    def is_reducible(name: str) -> bool:
        return variables[name].is_binned and name not in bins

    coarsened = set()
    for name, parent_names in parents.items():
        family = (*parent_names, name)
        min_cell_count = math.prod(2 if is_reducible(member) else get_cardinality(member) for member in family)
        while min_cell_count <= limits.MAX_CPT_CELL_COUNT < math.prod(map(get_cardinality, family)):
            largest = max(filter(is_reducible, family), key=get_cardinality)  # has over two bins, by the condition
            variables[largest] = discretize_column(frame, largest, Bins(count=get_cardinality(largest) - 1))
            coarsened.add(largest)
    return variables, tuple(sorted(coarsened))


def compute_cpt_sizes(variables: Mapping[str, DiscreteVariable], parents: ParentSets, row_count: int) -> list[CptSize]:
    """Return the size of each CPT, in ascending order of rows per parent configuration."""
    sizes = []
    for name, parent_names in parents.items():
        ranks = {parent: (variables[parent].cardinality, variables[parent].is_binned) for parent in parent_names}
        configuration_count = math.prod(variables[parent].cardinality for parent in parent_names)
        cell_count = configuration_count * variables[name].cardinality
        is_sparse = row_count < MIN_ROWS_PER_CONFIGURATION * configuration_count
        reducible = [parent for parent in parent_names if is_sparse and variables[parent].cardinality > 2]
        largest = max(reducible, key=ranks.__getitem__, default=None)
        sizes.append(CptSize(name, configuration_count, cell_count, row_count / configuration_count, largest))
    return sorted(sizes, key=lambda size: size.rows_per_configuration)

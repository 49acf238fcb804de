"""Propositionalization: linked tables as one table, from the perspective of one item class."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from workbench.data.variables import check_table_shape, is_numeric_column
from workbench.errors import InvalidParameterError
from workbench.messages import quote_name
from workbench.relational.dependencies import RelationalVariable, get_adjacent_variables, validate_relational_variable
from workbench.relational.inflection import capitalize_first_letter
from workbench.relational.linking import LinkedTables
from workbench.relational.means import compute_column_means
from workbench.relational.model import RelationalModel
from workbench.relational.schema import Schema
from workbench.relational.sentences import describe_path
from workbench.relational.walks import compute_terminal_sets


def list_variables_within_hops(schema: Schema, item_class: str, hops: int) -> list[RelationalVariable]:
    """Return every relational variable whose path starts at `item_class` and has at most `hops` hops."""
    paths = schema.paths(hops, item_class)
    return [RelationalVariable(path, attribute) for path in paths for attribute in schema.attributes[path[-1]]]


def list_relevant_variables(model: RelationalModel, item_class: str, hops: int) -> list[RelationalVariable]:
    """Return the variables within `hops` of `item_class`, and the causes and effects of its attributes.

    Causes and effects in `model` are included at any distance.
    """
    nearby = list_variables_within_hops(model.schema, item_class, hops)
    adjacent = get_adjacent_variables(model.dependencies)
    distant = (variable for name in model.schema.attributes[item_class] for variable in adjacent.get(name, ()))
    return list(dict.fromkeys([*nearby, *distant]))


def flatten(
    linked: LinkedTables, name: str, hops: int = 2, variables: Iterable[RelationalVariable] | None = None
) -> pd.DataFrame:
    """Flatten linked tables into one DataFrame with a row per item of one table.

    Where a path can reach many items, a numeric attribute becomes their mean, and a categorical one the
    fraction in each state except the first. A cell is missing where the path reaches no value.

    Parameters
    ----------
    linked : LinkedTables
        The result of `link_tables`.
    name : str
        The table whose items become the rows.
    hops : int, default 2
        Include every variable within this many hops. Ignored if `variables` is given.
    variables : iterable of (path, attribute), optional
        The relational variables to include. Each path must start at `name`.

    Returns
    -------
    pandas.DataFrame
        One row per item, indexed by key.

    Raises
    ------
    WorkbenchError
        If `name` or a variable is invalid, there are too many variables, or following a path exceeds the
        step limit.

    Examples
    --------
    >>> from workbench.relational.examples import company_tables
    >>> flat = wb.flatten(wb.link_tables(company_tables(50)), "Employee")
    >>> list(flat.columns)
    ['Competence', 'Salary', 'Mean Success of their products']
    """
    schema, skeleton = linked.schema, linked.skeleton
    selected = list_variables_within_hops(schema, name, hops) if variables is None else list(variables)
    check_table_shape(0, len(selected))
    columns = {}
    for path, attribute in selected:
        validate_relational_variable(schema, RelationalVariable(path, attribute))
        if path[0] != name:
            raise InvalidParameterError(
                f"The path to {quote_name(attribute)} in `variables` must start from {quote_name(name)}; got {path!r}.",
                code="invalid_path",
            )
        values = linked.values[attribute]
        column_name = f"{attribute} of {describe_path(schema, path)}" if path[1:] else attribute
        if not schema.can_reach_many(path):
            items = np.full(skeleton.count_items(name), -1)
            rows, reached_items = compute_terminal_sets(skeleton, path).nonzero()
            items[rows] = reached_items
            columns[column_name] = values.reindex(items).array
        elif is_numeric_column(values):
            columns[f"Mean {column_name}"] = compute_column_means(linked, path, values.to_frame())[:, 0]
        else:
            indicators = pd.get_dummies(values, drop_first=True, dtype=float).where(values.notna(), axis=0)
            for state, fractions in zip(indicators, compute_column_means(linked, path, indicators).T, strict=True):
                columns[f"{capitalize_first_letter(column_name)}: share {state}"] = fractions
    return pd.DataFrame(columns, index=skeleton.keys[name].rename(name))

"""Construction of a schema, a skeleton and attribute values from tables and their keys."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.screening import find_exclusion_reasons
from workbench.data.variables import coerce_variables, is_ordered_column
from workbench.errors import InvalidDataError, InvalidParameterError
from workbench.messages import Notice, format_names, pluralize, quote_name
from workbench.relational.keys import TableKeys, get_name_stem, infer_keys
from workbench.relational.schema import Entity, Relationship, Schema
from workbench.relational.skeleton import (
    Skeleton,
    make_row_keys,
    to_string_index,
    validate_foreign_keys,
    validate_primary_keys,
)

_MAX_STATE_COUNT = 12  # each state of an unordered category is averaged separately


@dataclass(frozen=True, eq=False)
class LinkedTables:
    """Relational data: the result of `link_tables`.

    Attributes
    ----------
    skeleton : Skeleton
        The items and their links.
    values : mapping of str to pandas.Series
        By attribute, a numeric or categorical value for each item of its class.
    notices : tuple of Notice
        Diagnostics from reading the tables.
    schema : Schema
        The schema of `skeleton`.
    """

    skeleton: Skeleton
    values: Mapping[str, pd.Series]
    notices: tuple[Notice, ...] = ()

    @property
    def schema(self) -> Schema:
        return self.skeleton.schema


@dataclass(frozen=True, eq=False)
class _RelationshipRows:
    """The links of one relationship: the rows of a link table, or of an entity table with a foreign key."""

    name: str
    table: str
    columns: Mapping[str, str]  # by entity
    rows: np.ndarray
    members: Mapping[str, np.ndarray]


def link_tables(
    tables: Mapping[str, pd.DataFrame], keys: Mapping[str, TableKeys] | None = None, *, skip_dangling: bool = False
) -> LinkedTables:
    """Link tables by their keys into relational data.

    A table with a primary key is an entity, and each of its foreign keys is a relationship. A table with
    no primary key and two or more foreign keys is a relationship.

    Parameters
    ----------
    tables : mapping of str to pandas.DataFrame
        The tables, by name.
    keys : mapping of str to TableKeys, optional
        The keys, by table name. They are inferred for each table that is not listed.
    skip_dangling : bool, default False
        Drop links to unknown keys with a notice, instead of raising.

    Returns
    -------
    LinkedTables
        The input for `discover_linked` and `flatten`.

    Raises
    ------
    WorkbenchError
        If a key column does not exist, a key is missing, duplicated or dangling, a cardinality is
        violated, or a table references itself.

    Examples
    --------
    >>> from workbench.relational.examples import company_tables
    >>> linked = wb.link_tables(company_tables(50))
    >>> [entity.name for entity in linked.schema.entities]
    ['Business unit', 'Employee', 'Product']
    """
    if not isinstance(tables, Mapping) or not all(isinstance(frame, pd.DataFrame) for frame in tables.values()):
        raise InvalidParameterError(
            "`tables` must be a dictionary of pandas DataFrames, by table name.", code="invalid_type"
        )
    keys = dict(keys or {})
    if unknown := sorted(keys.keys() - tables.keys()):
        raise InvalidParameterError(
            f"`keys` names {format_names(unknown)}, which `tables` lacks. Check the spelling.", code="unknown_table"
        )
    keys = keys if set(keys) >= set(tables) else infer_keys(tables) | keys
    names = sorted(tables)
    for name in names:
        _validate_table_keys(name, tables, keys)
    entity_keys = {}
    for name in names:
        if key := keys[name].key:
            entity_keys[name] = validate_primary_keys(name, to_string_index(tables[name][key]))
        elif not keys[name].is_relationship:
            entity_keys[name] = make_row_keys(np.arange(len(tables[name])))
    notices: list[Notice] = []
    relationships = [
        _resolve_foreign_keys(relationship_name, name, columns, tables[name], entity_keys, skip_dangling, notices)
        for name in names
        for relationship_name, columns in _get_relationship_columns(name, keys[name]).items()
    ]
    rows = {links.name: links.rows for links in relationships}
    frames = {
        name: _select_attributes(name, tables[name].iloc[rows.get(name, slice(None))], keys[name], notices)
        for name in names
    }
    columns_by_table = _disambiguate_attribute_names(frames, notices)
    schema = Schema(
        tuple(Entity(name, tuple(columns_by_table[name]), keys[name].noun) for name in entity_keys),
        tuple(_build_relationship(links, keys, tuple(columns_by_table.get(links.name, ()))) for links in relationships),
    )
    link_keys = {links.name: make_row_keys(links.rows) for links in relationships}
    members = {(links.name, entity): items for links in relationships for entity, items in links.members.items()}
    skeleton = Skeleton(schema, entity_keys | link_keys, members)
    linked_entities = {entity for _, entity in members}
    if len(entity_keys) > 1 and (isolated := [name for name in entity_keys if name not in linked_entities]):
        text = f"Nothing links {format_names(isolated)} to another table. Check the keys."
        notices.append(Notice(text, code="unlinked_table"))
    values = {attribute: column for columns in columns_by_table.values() for attribute, column in columns.items()}
    return LinkedTables(skeleton, values, tuple(notices))


def _validate_table_keys(name: str, tables: Mapping[str, pd.DataFrame], keys: Mapping[str, TableKeys]) -> None:
    """Raise if the keys of table `name` use an unknown column, a self-relationship or a keyless table."""
    table_keys = keys[name]
    named_columns = filter(None, [table_keys.key, *table_keys.references, *table_keys.left_out])
    if missing := [column for column in named_columns if column not in tables[name]]:
        raise InvalidParameterError(
            f"{quote_name(name)} has no column {format_names(missing)}. Choose its keys again.", code="unknown_column"
        )
    for column, target in table_keys.references.items():
        columns = [other for other, other_target in table_keys.references.items() if other_target == target]
        if target == name or (table_keys.is_relationship and len(columns) > 1):
            remedy = "leave out one of those columns, or that table" if len(columns) > 1 else "leave out that column"
            raise InvalidDataError(
                f"In {quote_name(name)}, {format_names(columns)} would link {quote_name(target)} to itself. "
                f"Self-relationships are not supported: {remedy}.",
                code="self_relationship",
            )
        if target not in tables or not keys[target].key:
            raise InvalidParameterError(
                f"{quote_name(column)} in {quote_name(name)} refers to {quote_name(target)}, which has no key column. "
                "Give that table a key, or refer to another.",
                code="missing_primary_key",
            )


def _get_relationship_columns(table: str, keys: TableKeys) -> dict[str, dict[str, str]]:
    """Return the foreign key column by entity, for each relationship that `table` defines."""
    if keys.is_relationship:
        return {table: {target: column for column, target in keys.references.items()}}
    return {f"{table}: {column}": {target: column} for column, target in keys.references.items()}


def _resolve_foreign_keys(
    name: str,
    table: str,
    columns: Mapping[str, str],
    frame: pd.DataFrame,
    entity_keys: Mapping[str, pd.Index],
    skip_dangling: bool,
    notices: list[Notice],
) -> _RelationshipRows:
    """Resolve the foreign key `columns` of `frame` to item indices, appending diagnostics to `notices`."""
    members = {} if name == table else {table: np.arange(len(frame))}
    for entity, column in columns.items():
        foreign_keys = to_string_index(frame[column])
        members[entity] = entity_keys[entity].get_indexer(foreign_keys)
        if not skip_dangling:  # a foreign key may be missing in an entity table, but not in a link table
            is_dangling = (members[entity] < 0) & ((foreign_keys != "") | (name == table))
            validate_foreign_keys(table, entity, foreign_keys, is_dangling)
    is_complete = np.min(list(members.values()), axis=0) >= 0
    if not is_complete.all():
        rows = f"{pluralize(int((~is_complete).sum()), 'row')} of {quote_name(table)}"
        reason = f"{' or '.join(map(quote_name, columns.values()))} is blank or an unknown key"
        text = f"In {rows}, first in row {is_complete.argmin() + 1}, {reason}, so there is no link."
        notices.append(Notice(text, code="dangling_keys_skipped"))
    members = {entity: items[is_complete] for entity, items in members.items()}
    if duplicate_count := int(pd.DataFrame(members).duplicated().sum()):
        text = f"{quote_name(table)} repeats a link in {pluralize(duplicate_count, 'row')}."
        notices.append(Notice(f"{text} Each row counts as a link of its own.", code="duplicate_links"))
    return _RelationshipRows(name, table, columns, np.flatnonzero(is_complete), members)


def _build_relationship(
    links: _RelationshipRows, keys: Mapping[str, TableKeys], attributes: tuple[str, ...]
) -> Relationship:
    """Build the relationship of `links`, inferring its roles and the cardinalities that `keys` omits."""
    table_keys = keys[links.table]
    cardinalities = {
        entity: table_keys.cardinalities.get(links.columns.get(entity, ""))
        or ("many" if np.bincount(item_indices, minlength=1).max() > 1 else "one")
        for entity, item_indices in links.members.items()
    }
    # A foreign key "developer_id" to employees gives them the role "developer".
    roles = {
        entity: stem
        for entity, column in links.columns.items()
        if column != keys[entity].key
        and len(stem := get_name_stem(column)) > 3
        and stem.replace(" ", "").removesuffix("id") not in get_name_stem(entity)
    }
    noun = table_keys.noun if table_keys.is_relationship else ""
    return Relationship(links.name, cardinalities, attributes, roles, noun)


def _select_attributes(table: str, frame: pd.DataFrame, keys: TableKeys, notices: list[Notice]) -> pd.DataFrame:
    """Return the usable attribute columns of `frame`, appending diagnostics to `notices`."""
    typed = coerce_variables(frame.drop(columns=[keys.key, *keys.references, *keys.left_out], errors="ignore"))
    reasons = find_exclusion_reasons(typed.frame)
    for name, column in typed.frame.items():
        if name not in reasons and not is_ordered_column(column) and column.nunique() > _MAX_STATE_COUNT:
            reasons[name] = (
                f"it has {column.nunique()} categories, and at most {_MAX_STATE_COUNT} can be averaged. "
                "Make it a table of its own"
            )
    notices += typed.notices
    for name, reason in reasons.items():
        text = f"{quote_name(name)} in {quote_name(table)} is set aside: {reason}."
        notices.append(Notice(text, code="column_excluded"))
    usable = typed.frame.drop(columns=list(reasons))
    if incomplete_columns := [name for name in usable if usable[name].isna().any()]:
        text = f"{quote_name(table)} has blanks in {format_names(incomplete_columns)}. Each test uses the rows it can."
        notices.append(Notice(text, code="missing_values"))
    return usable


def _disambiguate_attribute_names(
    frames: Mapping[str, pd.DataFrame], notices: list[Notice]
) -> dict[str, dict[str, pd.Series]]:
    """Return the columns of `frames` by table, appending the table name to each duplicated column name."""
    name_counts = Counter(name for frame in frames.values() for name in frame)
    if duplicate_names := sorted(name for name, count in name_counts.items() if count > 1):
        text = f"More than one table has {format_names(duplicate_names)}, so the table's name is added."
        notices.append(Notice(text, code="duplicate_attribute_name"))
    return {
        table: {f"{name} ({table})" if name in duplicate_names else name: column for name, column in frame.items()}
        for table, frame in frames.items()
    }

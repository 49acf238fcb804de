"""Relational skeletons: the items of each class and the links between them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from workbench.data.variables import format_cells, format_state
from workbench.errors import InvalidDataError, InvalidParameterError
from workbench.messages import format_names, pluralize, quote_name
from workbench.relational.schema import Schema


@dataclass(frozen=True, eq=False)
class Skeleton:
    """An instance of a schema. Items are indexed from 0 within their class; see also `from_keys`.

    Parameters
    ----------
    schema : Schema
        The schema that is instantiated.
    keys : mapping of str to pandas.Index
        The item keys by item class. The key of a link is its 1-based row number.
    members : mapping of (str, str) to numpy.ndarray
        `members[relationship, entity]` holds, for each link, the index of the item that it joins.

    Raises
    ------
    WorkbenchError
        If a cardinality of "one" is violated.
    """

    schema: Schema
    keys: Mapping[str, pd.Index]
    members: Mapping[tuple[str, str], np.ndarray]

    def __post_init__(self) -> None:
        for (relationship, entity), items in self.members.items():
            if not self.schema.is_to_many[entity, relationship] and np.bincount(items, minlength=1).max() > 1:
                item = items[pd.Index(items).duplicated().argmax()]
                first, second = self.keys[relationship][items == item][:2]
                raise InvalidDataError(
                    f"Each {quote_name(entity)} may be in only one {quote_name(relationship)} link, but "
                    f"{quote_name(self.keys[entity][item])} is in rows {first} and {second}. "
                    "Remove one of those rows, or allow many.",
                    code="cardinality_violation",
                )

    @classmethod
    def from_keys(
        cls,
        schema: Schema,
        entities: Mapping[str, Collection[object]],
        links: Mapping[str, Mapping[str, Collection[object]]],
    ) -> Skeleton:
        """Build a skeleton from entity keys and foreign key columns.

        Parameters
        ----------
        schema : Schema
            The schema to instantiate.
        entities : mapping of str to collection
            The item keys, by entity. Keys are compared as strings.
        links : mapping of str to mapping of str to collection
            By relationship and then by entity, one key per link.

        Returns
        -------
        Skeleton

        Raises
        ------
        WorkbenchError
            If a key is missing, duplicated or dangling, the columns of a relationship differ in length, or a
            cardinality is violated.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> from workbench.relational.skeleton import Skeleton
        >>> entities = {"Employee": ["Ada"], "Product": ["Laptop"]}
        >>> skeleton = Skeleton.from_keys(COMPANY.schema, entities, {"Develops": entities})
        >>> skeleton.keys["Develops"].tolist()
        ['1']
        """
        keys, members = {}, {}
        for name in (entity.name for entity in schema.entities):
            keys[name] = validate_primary_keys(name, to_string_index(pd.Series(entities.get(name, []))))
        for name, relationship in schema.relationship_by_name.items():
            columns = {entity: links.get(name, {}).get(entity, []) for entity in relationship.cardinalities}
            if len(lengths := {len(column) for column in columns.values()}) > 1:
                raise InvalidDataError(
                    f"{quote_name(name)} needs as many keys in `links` for each of {format_names(columns)}; "
                    f"got lengths {sorted(lengths)}.",
                    code="length_mismatch",
                )
            keys[name] = make_row_keys(np.arange(lengths.pop()))
            for entity, column in columns.items():
                foreign_keys = to_string_index(pd.Series(column))
                members[name, entity] = keys[entity].get_indexer(foreign_keys)
                validate_foreign_keys(name, entity, foreign_keys, members[name, entity] < 0)
        return cls(schema, keys, members)

    def count_items(self, item_class: str) -> int:
        return len(self.keys[item_class])

    def get_item_index(self, item_class: str, key: object) -> int:
        if item_class not in self.keys or format_state(key) not in self.keys[item_class]:
            raise InvalidParameterError(
                f"{quote_name(item_class)} has no row {quote_name(key)}. Check the key; 007 is not 7.",
                code="unknown_key",
            )
        return self.keys[item_class].get_loc(format_state(key))

    @cached_property
    def incidence_matrices(self) -> dict[tuple[str, str], sparse.csr_array]:
        """By (source, target) pair of adjacent item classes, a matrix with a 1 for each pair of linked items."""
        matrices = {}
        for (relationship, entity), items in self.members.items():
            csr_arrays = np.ones(len(items)), items, np.arange(len(items) + 1)
            matrices[relationship, entity] = sparse.csr_array(csr_arrays, shape=(len(items), self.count_items(entity)))
            matrices[entity, relationship] = matrices[relationship, entity].T.tocsr()
        return matrices


def to_string_index(column: pd.Series) -> pd.Index:
    return pd.Index(format_cells(column), dtype=object)


def make_row_keys(rows: np.ndarray) -> pd.Index:
    """Return the 0-based indices `rows` as 1-based string keys."""
    return pd.Index(rows + 1).astype(str)


def validate_primary_keys(table: str, keys: pd.Index) -> pd.Index:
    """Return `keys`, or raise if a key of `table` is missing or duplicated."""
    if (is_missing := keys == "").any():
        raise InvalidDataError(
            f"Row {is_missing.argmax() + 1} of {quote_name(table)} has no key. "
            "Fill it in, or choose another key column.",
            code="missing_key",
        )
    if not keys.is_unique:
        key = keys[keys.duplicated().argmax()]
        first, second = np.flatnonzero(keys == key)[:2] + 1
        raise InvalidDataError(
            f"Rows {first} and {second} of {quote_name(table)} have the same key, {quote_name(key)}. "
            "Keep one row for each key, or choose another key column.",
            code="duplicate_key",
        )
    return keys


def validate_foreign_keys(table: str, entity: str, foreign_keys: pd.Index, is_dangling: np.ndarray) -> None:
    """Raise for the first row of `table` that `is_dangling` marks as having no key of `entity`."""
    if is_dangling.any():
        row, other_count = int(is_dangling.argmax()), int(is_dangling.sum()) - 1
        key = foreign_keys[row]
        reason = f"refers to {quote_name(key)}, which is not a key of" if key else "has no key for"
        suffix = f" The same goes for {pluralize(other_count, 'more row')}." if other_count else ""
        raise InvalidDataError(
            f"Row {row + 1} of {quote_name(table)} {reason} {quote_name(entity)}.{suffix} "
            "Correct the key, or leave out the links that lead nowhere.",
            code="dangling_key",
        )

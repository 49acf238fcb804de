"""Primary and foreign keys of tables, and their inference from column names and values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from workbench.relational.inflection import singularize_noun, split_words
from workbench.relational.skeleton import to_string_index

_STRONG_KEY_WORDS = {"id", "key", "uuid"}
_KEY_WORDS = _STRONG_KEY_WORDS | {"code", "no", "nr", "number", "ref", "name"}
_NUMERIC_VALUE_MATCH, _TEXT_VALUE_MATCH, _NAME_MATCH = 1, 2, 3  # match types, weakest first
_MIN_KEY_FRACTION = 0.9  # below 1, so that a duplicate or dangling key is reported and does not disqualify the column


@dataclass(frozen=True)
class TableKeys:
    """The primary key and the foreign keys of one table.

    A table with no `key` and two or more `references` is a relationship. Any other is an entity.

    Parameters
    ----------
    key : str, optional
        The primary key column.
    references : mapping of str to str, optional
        The referenced table, by foreign key column.
    cardinalities : mapping of str to {"one", "many"}, optional
        How often a key may occur, by foreign key column. Inferred from the rows by default.
    left_out : tuple of str, optional
        Columns to exclude from the attributes.
    noun : str, optional
        What generated sentences call one row. Derived from the table name by default.

    Examples
    --------
    >>> from workbench.relational.keys import TableKeys
    >>> keys = TableKeys(key="id", references={"school_id": "schools"})
    """

    key: str | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    cardinalities: Mapping[str, str] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    noun: str = ""

    @property
    def is_relationship(self) -> bool:
        return self.key is None and len(self.references) > 1

    def replace_references(self, references: Mapping[str, str]) -> TableKeys:
        """Return a copy with `references`. A former foreign key column is excluded: it is not an attribute."""
        excluded = (column for column in (*self.left_out, *self.references) if column not in references)
        return replace(self, references=references, left_out=tuple(excluded))


@dataclass(frozen=True, eq=False)
class _KeyCandidate:
    table: str
    name: str
    values: pd.Index  # distinct and non-missing
    is_integer: bool

    @property
    def last_word(self) -> str:
        return "".join(split_words(self.name)[-1:]).lower()

    @property
    def stem(self) -> str:
        return get_name_stem(self.name)

    def is_named_after(self, table: str) -> bool:
        column_stem, table_stem = self.stem, get_name_stem(table)
        is_same = column_stem.replace(" ", "").removesuffix("id") == table_stem.replace(" ", "")
        is_suffix = f" {table_stem}".endswith(f" {column_stem}") or column_stem.endswith(f" {table_stem}")
        return bool(column_stem) and (is_same or is_suffix)


def get_name_stem(column: str) -> str:
    """Return the singular lowercase stem of `column` without a key suffix: "developer" for Developer_ID."""
    words = [word.lower() for word in split_words(column)]
    return singularize_noun(" ".join(words[:-1] if words and words[-1] in _KEY_WORDS else words))


def infer_keys(tables: Mapping[str, pd.DataFrame]) -> dict[str, TableKeys]:
    """Infer the primary key and the foreign keys of each of `tables` from column names and values."""
    columns = {
        table: [candidate for name in frame if (candidate := _make_key_candidate(table, str(name), frame[name]))]
        for table, frame in sorted(tables.items())
    }
    likely_keys = [key for table in columns if (key := _select_primary_key(columns[table], tables[table]))]
    # A key that two tables share belongs to the table that it is named after, else to the one with more
    # distinct values.
    likely_keys.sort(
        key=lambda key: (bool(key.stem) and not key.is_named_after(key.table), -len(key.values), key.table)
    )
    primary_keys: list[_KeyCandidate] = []
    for candidate in likely_keys:
        if all(_score_foreign_key(candidate, key) < (_TEXT_VALUE_MATCH,) for key in primary_keys):
            primary_keys.append(candidate)
    references: dict[str, dict[str, str]] = {table: {} for table in columns}
    for column in chain.from_iterable(columns.values()):
        if primary_keys and column not in primary_keys:
            best_match = max(primary_keys, key=partial(_score_foreign_key, column))
            if _score_foreign_key(column, best_match):
                references[column.table][column.name] = best_match.table
    referenced_tables = {target for targets in references.values() for target in targets.values()}
    keys = {table: TableKeys(None, targets) for table, targets in references.items()}
    for key in primary_keys:
        targets = references[key.table]
        # A table with only a surrogate key and foreign keys is still a relationship.
        if 1 < len(targets) == len(tables[key.table].columns) - 1 and key.table not in referenced_tables:
            keys[key.table] = TableKeys(None, targets, left_out=(key.name,))
        else:
            keys[key.table] = TableKeys(key.name, targets)
    return keys


def _make_key_candidate(table: str, name: str, column: pd.Series) -> _KeyCandidate | None:
    """Return `column` as a key candidate, or None if it is empty or holds non-integer numbers."""
    if to_string_index(column.head(200)).str.fullmatch(r"-?\d*[.,]\d+([eE].\d+)?").any():
        return None
    strings = to_string_index(column)
    values = strings[strings != ""].unique()
    is_integer = all(re.fullmatch(r"-?[1-9]\d*|0", text) for text in values[:200])
    return _KeyCandidate(table, name, values, is_integer) if len(values) else None


def _select_primary_key(columns: list[_KeyCandidate], frame: pd.DataFrame) -> _KeyCandidate | None:
    """Return the one of `columns` that is most likely the primary key of `frame`, or None."""

    def score_candidate(candidate: _KeyCandidate) -> int:
        distinct_fraction, is_named = len(candidate.values) / len(frame), candidate.is_named_after(candidate.table)
        if candidate.last_word in _KEY_WORDS and (is_named or not candidate.stem) and distinct_fraction > 0.5:
            return 4 if candidate.last_word in _STRONG_KEY_WORDS else 2 if candidate.last_word == "name" else 3
        looks_like_key = candidate.name == str(frame.columns[0]) or is_named or candidate.last_word in _KEY_WORDS
        return int(distinct_fraction >= _MIN_KEY_FRACTION and looks_like_key)

    return max(filter(score_candidate, columns), key=score_candidate, default=None)


def _score_foreign_key(column: _KeyCandidate, key: _KeyCandidate) -> tuple[float, ...]:
    """Return a sortable score for `column` being a foreign key to `key`; an empty tuple means no match."""
    is_same_table, is_id = key.table == column.table, column.last_word in _STRONG_KEY_WORDS
    overlap_fraction = float(np.mean(key.values.get_indexer(column.values) >= 0))
    if column.stem and not is_same_table and (column.is_named_after(key.table) or column.stem == key.stem):
        is_match = overlap_fraction > 0.5 or is_id
        return (_NAME_MATCH, overlap_fraction, column.stem == get_name_stem(key.table)) if is_match else ()
    if overlap_fraction < _MIN_KEY_FRACTION or (is_same_table and column.stem == key.stem):
        return ()
    if not column.is_integer:
        return _TEXT_VALUE_MATCH, overlap_fraction
    # Small integers, such as ages, are a subset of any auto-increment key, so they also need an ID-like column name.
    return (_NUMERIC_VALUE_MATCH, is_same_table, len(column.values) / len(key.values)) if is_id and column.stem else ()

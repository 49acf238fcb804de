"""Relational schemas: entities, relationships and the valid paths through them.

Definitions follow Lee and Honavar (UAI 2016), under path semantics.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from workbench import limits
from workbench.errors import FileFormatError, InvalidParameterError, LimitExceededError
from workbench.messages import format_names, format_path, quote_name

RelationalPath = tuple[str, ...]  # alternating entities and relationships; n names make n - 1 hops

MAX_HOP_COUNT = 12  # the number of overlays of two paths is exponential in their length
_MAX_PATH_COUNT = 20_000


@dataclass(frozen=True)
class Entity:
    """An entity class.

    Parameters
    ----------
    name : str
        A name that is unique in the schema.
    attributes : tuple of str, optional
        Attribute names, unique in the schema.
    noun : str, optional
        What generated sentences call one item. Derived from `name` by default.
    """

    name: str
    attributes: tuple[str, ...] = ()
    noun: str = ""


@dataclass(frozen=True)
class Relationship:
    """A relationship class between two or more different entities.

    Parameters
    ----------
    name : str
        A name that is unique in the schema.
    cardinalities : mapping of str to {"one", "many"}
        By entity, in how many links of this relationship one item may take part.
    attributes : tuple of str, optional
        Attribute names, unique in the schema.
    roles : mapping of str to str, optional
        By entity, its role in generated sentences, such as "developer" for an employee.
    noun : str, optional
        What generated sentences call one link.
    """

    name: str
    cardinalities: Mapping[str, str] = field(hash=False)
    attributes: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict, hash=False)
    noun: str = ""


@dataclass(frozen=True)
class Schema:
    """A relational schema.

    Parameters
    ----------
    entities : tuple of Entity
        At least one entity class.
    relationships : tuple of Relationship, optional
        The relationship classes between them.

    Raises
    ------
    WorkbenchError
        If there is no entity, a name is empty or duplicated, there are too many attributes, or a
        relationship is invalid.
    """

    entities: tuple[Entity, ...]
    relationships: tuple[Relationship, ...] = ()

    def __post_init__(self) -> None:
        if not self.entities:
            raise InvalidParameterError(
                "The schema has no entity. Add a kind of thing, such as “Employee”.", code="empty_schema"
            )
        attributes = [name for item_class in self.item_classes for name in item_class.attributes]
        tables = [item_class.name for item_class in self.item_classes]
        for kind, names in (("table", tables), ("attribute", attributes)):
            if not all(isinstance(name, str) and name.strip() for name in names):
                raise InvalidParameterError(f"Every {kind} needs a name, as text. Give each one.", code="empty_name")
            if duplicates := [name for name, count in Counter(names).items() if count > 1]:
                raise InvalidParameterError(
                    f"More than one {kind} is named {format_names(duplicates)}. Give each its own name.",
                    code="duplicate_name",
                )
        if len(attributes) > limits.MAX_COLUMN_COUNT:
            raise LimitExceededError(
                f"There are {len(attributes):,} attributes; the limit is {limits.MAX_COLUMN_COUNT}. Leave some out.",
                code="too_many_columns",
            )
        for relationship in self.relationships:
            _validate_relationship(relationship, [item_class.name for item_class in self.entities])

    @property
    def item_classes(self) -> tuple[Entity | Relationship, ...]:
        return *self.entities, *self.relationships

    @cached_property
    def attributes(self) -> dict[str, tuple[str, ...]]:
        """The attribute names by item class (entity or relationship)."""
        return {item_class.name: item_class.attributes for item_class in self.item_classes}

    @cached_property
    def class_by_attribute(self) -> dict[str, str]:
        return {attribute: name for name, attributes in self.attributes.items() for attribute in attributes}

    @cached_property
    def relationship_by_name(self) -> dict[str, Relationship]:
        return {relationship.name: relationship for relationship in self.relationships}

    @cached_property
    def is_to_many(self) -> dict[tuple[str, str], bool]:
        """By (source, target) pair of adjacent item classes, whether that step can reach more than one item."""
        steps = {}
        for relationship in self.relationships:
            for entity, cardinality in relationship.cardinalities.items():
                steps[entity, relationship.name], steps[relationship.name, entity] = cardinality == "many", False
        return dict(sorted(steps.items()))

    def can_reach_many(self, path: RelationalPath) -> bool:
        """Return whether a terminal set of `path` can have more than one item."""
        return any(self.is_to_many[step] for step in pairwise(path))

    def get_path_error(self, path: RelationalPath) -> str | None:
        """Return the reason why `path` is invalid, or None if it is valid."""
        if unknown := [name for name in path if name not in self.attributes]:
            return f"the schema has no {format_names(dict.fromkeys(unknown))}"
        for a, b in pairwise(path):
            if (a, b) not in self.is_to_many:
                return f"{quote_name(b)} is not next to {quote_name(a)} in the schema"
        for a, b, c in zip(path, path[1:], path[2:], strict=False):
            if a == c and not self.is_to_many[b, a]:
                return f"each {quote_name(b)} has only one {quote_name(a)}, so turning back there reaches nothing new"
        return None if path else "it is empty"

    def validate_path(self, path: RelationalPath) -> None:
        if reason := self.get_path_error(path):
            raise InvalidParameterError(
                f"The path {format_path(path) or '[]'} is not valid: {reason}. Choose another path.",
                code="invalid_path",
            )

    def paths(self, hops: int, start: str | None = None) -> list[RelationalPath]:
        """Return every valid relational path of at most `hops` hops, shortest first.

        Parameters
        ----------
        hops : int
            Maximum number of hops, from 0 to 12.
        start : str, optional
            Return only the paths that start at this item class.

        Returns
        -------
        list of tuple of str

        Raises
        ------
        WorkbenchError
            If `start` is not an item class, or `hops` is out of range or gives more than 20,000 paths.

        Examples
        --------
        >>> from workbench.relational.examples import COMPANY
        >>> COMPANY.schema.paths(1, "Employee")
        [('Employee',), ('Employee', 'Develops')]
        """
        if start is not None and start not in self.attributes:
            raise InvalidParameterError(f"There is no table {quote_name(start)}. Check the name.", code="unknown_table")
        validate_hop_count(hops, "The search for paths")
        valid_paths: list[RelationalPath] = [(name,) for name in sorted(self.attributes) if start in (None, name)]
        for path in valid_paths:
            if len(valid_paths) > _MAX_PATH_COUNT:
                raise LimitExceededError(
                    f"Over {_MAX_PATH_COUNT:,} paths have up to {hops} hops. Allow fewer hops.", code="too_many_paths"
                )
            if len(path) <= hops:
                valid_paths.extend(self._iter_path_extensions(path))
        return valid_paths

    def _iter_path_extensions(self, path: RelationalPath) -> Iterator[RelationalPath]:
        for (source, target), is_to_many in self.is_to_many.items():
            if source == path[-1] and (is_to_many or path[-2:-1] != (target,)):
                yield (*path, target)

    def has_same_structure(self, other: Schema) -> bool:
        """Return whether `other` equals this schema, ignoring order, nouns and roles."""
        structure, other_structure = (
            (set(schema.attributes), set(schema.relationship_by_name), schema.class_by_attribute, schema.is_to_many)
            for schema in (self, other)
        )
        return structure == other_structure

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Schema:
        """Build a schema from `data`, which has the layout of `to_dict`."""
        try:
            entities = [
                Entity(entry["name"], parse_name_list(entry.get("attributes", [])), str(entry.get("noun", "")))
                for entry in data["entities"]
            ]
            relationships = [
                Relationship(
                    entry["name"],
                    dict(entry["cardinalities"].items()),
                    parse_name_list(entry.get("attributes", [])),
                    {entity: str(role) for entity, role in entry.get("roles", {}).items()},
                    str(entry.get("noun", "")),
                )
                for entry in data.get("relationships", [])
            ]
        except (AttributeError, KeyError, TypeError) as error:
            raise FileFormatError(
                "A schema needs a list of “entities”, each with a “name” and a list of “attributes”, and its "
                "“relationships” also need “cardinalities” by entity. Correct the description.",
                code="malformed_schema",
            ) from error
        return cls(tuple(entities), tuple(relationships))

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as a JSON-serializable dictionary, omitting empty optional fields."""

        def serialize_item_class(item_class: Entity | Relationship, **fields: Any) -> dict[str, Any]:
            optional = {key: value for key, value in (fields | {"noun": item_class.noun}).items() if value}
            return {"name": item_class.name, "attributes": list(item_class.attributes)} | optional

        relationships = [
            serialize_item_class(entry, cardinalities=dict(entry.cardinalities), roles=dict(entry.roles))
            for entry in self.relationships
        ]
        return {"entities": [serialize_item_class(entity) for entity in self.entities], "relationships": relationships}


def parse_name_list(values: object) -> tuple[str, ...]:
    """Return `values` as a tuple of strings. Raise TypeError for anything else, including a bare string."""
    if not isinstance(values, list | tuple) or not all(isinstance(name, str) for name in values):
        raise TypeError(f"expected a list of strings, got {values!r}")
    return tuple(values)


def validate_hop_count(hops: int, subject: str) -> None:
    """Raise unless `hops` is from 0 to `MAX_HOP_COUNT`. The error message starts with `subject`."""
    if not 0 <= hops <= MAX_HOP_COUNT:
        raise InvalidParameterError(
            f"{subject} takes {hops} hops; from 0 to {MAX_HOP_COUNT} are allowed. Use fewer hops.", code="out_of_range"
        )


def _validate_relationship(relationship: Relationship, entities: list[str]) -> None:
    label, cardinalities = quote_name(relationship.name), relationship.cardinalities
    if unknown := [name for name in cardinalities if name not in entities]:
        raise InvalidParameterError(
            f"{label} links {format_names(unknown)}, which is not an entity. Add it, or correct the name.",
            code="unknown_entity",
        )
    if len(cardinalities) < 2:
        joined = f"{format_names(cardinalities)} only to itself" if cardinalities else "nothing"
        raise InvalidParameterError(
            f"{label} links {joined}. Self-relationships are not supported: name two different entities.",
            code="self_relationship",
        )
    for entity, value in cardinalities.items():
        if value not in ("one", "many"):
            raise InvalidParameterError(
                f"In {label}, the cardinality of {quote_name(entity)} is {quote_name(value)}. Use “one” or “many”.",
                code="invalid_cardinality",
            )

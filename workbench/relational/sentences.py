"""English descriptions of paths, dependencies and orientation constraints. Names are not escaped."""

import re
from itertools import pairwise

from workbench.messages import quote_name
from workbench.relational.dependencies import Dependency, RelationalVariable
from workbench.relational.inflection import capitalize_first_letter, pluralize_noun, singularize_noun, split_words
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.schema import RelationalPath, Schema
from workbench.relational.triples import UnshieldedTriple

_PERSON_NOUNS = {"employee", "person", "child", "student", "pupil", "teacher", "patient", "doctor", "customer", "user"}


def _humanize_name(name: str) -> str:
    """Return `name` as lowercase words: "business unit" for Business_unit. IQ and X1 are unchanged."""
    words = (word.lower() if word.isalpha() and word[1:].islower() else word for word in split_words(name))
    return " ".join(words) or name


def get_item_noun(schema: Schema, name: str) -> str:
    """Return the singular noun for the item class `name`.

    A relationship is often named by a verb, so its name is used only if it has a noun suffix.
    """
    word = singularize_noun(_humanize_name(name))
    if name in schema.relationship_by_name and not re.fullmatch(r"[\w ]+(ment|ion|ship|ance|ing)", word):
        word = f"{quote_name(name)} link"
    return next(item_class.noun for item_class in schema.item_classes if item_class.name == name) or word


def format_indefinite_noun(schema: Schema, name: str) -> str:
    """Return the noun for the item class `name` with its indefinite article."""
    text = get_item_noun(schema, name)
    return f"{'an' if re.match('“?([aeio]|u(?!ni|se))', text, re.IGNORECASE) else 'a'} {text}"


def _format_attribute(schema: Schema, name: str) -> str:
    return _humanize_name(name.removesuffix(f" ({schema.class_by_attribute[name]})"))


def _get_possessive(schema: Schema, name: str) -> str:
    return "their" if get_item_noun(schema, name) in _PERSON_NOUNS else "its"


def _get_role_noun(schema: Schema, relationship: str, entity: str) -> str:
    return schema.relationship_by_name[relationship].roles.get(entity) or get_item_noun(schema, entity)


def describe_path(schema: Schema, path: RelationalPath) -> str:
    """Describe what `path`, of at least one hop, reaches from its start: "the funders of their products"."""
    text = ""
    for position, (previous, name) in enumerate(pairwise(path), 1):
        is_relationship = name in schema.relationship_by_name
        if is_relationship and position < len(path) - 1:
            continue
        noun = get_item_noun(schema, name) if is_relationship else _get_role_noun(schema, previous, name)
        word = pluralize_noun(noun) if schema.can_reach_many(path[: position + 1]) else noun
        if not is_relationship and position > 1:
            parallel = (other for other in schema.relationships if {name, path[position - 2]} <= {*other.cardinalities})
            if sum(_get_role_noun(schema, other.name, name) == noun for other in parallel) > 1:
                word += f" (through {quote_name(previous)})"
        word = f"other {word}" if name in path[:position] else word
        text = f"the {word} of {text}" if text else f"{_get_possessive(schema, path[0])} {word}"
    return text


def describe_relational_variable(schema: Schema, variable: RelationalVariable) -> str:
    path, attribute = variable.path, _format_attribute(schema, variable.attribute)
    if len(path) > 1:
        return f"the {attribute} of {describe_path(schema, path)}"
    return f"{_get_possessive(schema, path[0])} own {attribute}"


def format_attribute_subject(schema: Schema, attribute: str) -> str:
    """Return `attribute` as the subject of a sentence: "a product’s success"."""
    owner = format_indefinite_noun(schema, schema.class_by_attribute[attribute])
    return f"{owner}’s {_format_attribute(schema, attribute)}"


def describe_dependency(schema: Schema, dependency: Dependency, is_oriented: bool = True) -> str:
    """Describe `dependency`, with no initial capital or full stop.

    For example, "a product’s success depends on the competence of its developers". The verb is
    "is linked with" if `is_oriented` is false.
    """
    verb = "depends on" if is_oriented else "is linked with"
    cause = describe_relational_variable(schema, dependency.cause_variable)
    return f"{format_attribute_subject(schema, dependency.effect)} {verb} {cause}"


def describe_cardinality(schema: Schema, relationship: str, entity: str) -> str:
    is_many = schema.is_to_many[entity, relationship]
    entities = schema.relationship_by_name[relationship].cardinalities
    other_nouns = [_get_role_noun(schema, relationship, name) for name in entities if name != entity]
    object_noun = other_nouns[0] if len(other_nouns) == 1 else get_item_noun(schema, relationship)
    predicate = f"can have many {pluralize_noun(object_noun)}" if is_many else f"has at most one {object_noun}"
    return f"{format_indefinite_noun(schema, entity)} {predicate}"


def describe_constraint(schema: Schema, constraint: OrientationConstraint, triple: UnshieldedTriple | None) -> str:
    """Describe the test results behind `constraint`, and the orientation that they imply.

    `triple` is None for a known edge.
    """
    if triple is None:
        return f"It is given that {quote_name(constraint.names[0])} causes {quote_name(constraint.names[1])}."
    x, y, z = map(quote_name, triple.signature)
    nearest = min(triple.middle, key=lambda variable: (len(variable.path), variable))
    middle = describe_relational_variable(schema, nearest)
    subject = capitalize_first_letter(format_attribute_subject(schema, triple.signature[0]))
    endpoints = f"{subject} and {describe_relational_variable(schema, triple.endpoint)}"
    if constraint.kind == "collider":
        causes = f"{x} causes" if x == z else f"both {x} and {z} cause"
        return (
            f"{endpoints} have no direct link, but go together once we allow for {middle}. "
            f"That is the mark of a shared effect: {causes} {y}."
        )
    outcome = f"{y} causes {x}" if x == z else f"{x} and {z} do not both cause {y}"
    return f"{endpoints} go together, but only until we allow for {middle}. That rules out a shared effect: {outcome}."

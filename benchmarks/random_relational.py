"""Random relational models and skeletons."""

import numpy as np

from workbench.relational.dependencies import list_candidate_dependencies
from workbench.relational.model import RelationalModel, orient_dependencies
from workbench.relational.schema import Entity, Relationship, Schema
from workbench.relational.skeleton import Skeleton


def sample_relational_model(
    rng: np.random.Generator,
    entity_count: int,
    relationship_count: int,
    attribute_count: int,
    dependency_count: int,
    max_hops: int,
) -> RelationalModel:
    """Return a random model, with fewer than `dependency_count` dependencies if the schema allows no more."""
    names = [*(f"E{n}" for n in range(entity_count)), *(f"R{n}" for n in range(relationship_count))]
    weights = np.array([1.0] * entity_count + [0.3] * relationship_count)
    owners = rng.choice(len(names), attribute_count, p=weights / weights.sum())
    attributes_by_owner = {
        name: tuple(f"X{n}" for n in np.flatnonzero(owners == index)) for index, name in enumerate(names)
    }
    relationships = []
    for name in names[entity_count:]:
        participants = rng.choice(entity_count, 3 if entity_count > 2 and rng.random() < 0.15 else 2, replace=False)
        relationships.append(
            Relationship(
                name,
                {names[n]: "many" if rng.random() < 0.6 else "one" for n in participants},
                attributes_by_owner[name],
            )
        )
    schema = Schema(
        tuple(Entity(name, attributes_by_owner[name]) for name in names[:entity_count]), tuple(relationships)
    )
    candidate_dependencies = list_candidate_dependencies(schema, max_hops)
    selected = [candidate_dependencies[n] for n in rng.permutation(len(candidate_dependencies))[:dependency_count]]
    rank = dict(zip(schema.class_by_attribute, rng.permutation(attribute_count), strict=True))
    directed_edges = frozenset(
        (a, b) for dependency in selected for a, b in (dependency.pair, dependency.pair[::-1]) if rank[a] < rank[b]
    )
    return RelationalModel(schema, orient_dependencies(selected, directed_edges))


def sample_skeleton(schema: Schema, rng: np.random.Generator, item_count: int, link_count: int) -> Skeleton:
    """Return `item_count` items of each entity, and `link_count` links of each relationship.

    A relationship has fewer links if its cardinalities require it.
    """
    columns = {}
    for relationship in schema.relationships:
        row_count = min(link_count, item_count) if "one" in relationship.cardinalities.values() else link_count
        columns[relationship.name] = {
            entity: rng.choice(item_count, row_count, replace=cardinality == "many")
            for entity, cardinality in relationship.cardinalities.items()
        }
    return Skeleton.from_keys(schema, {entity.name: range(item_count) for entity in schema.entities}, columns)

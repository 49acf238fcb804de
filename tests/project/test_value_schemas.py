import dataclasses

import pytest
from msgspec import structs

from workbench.data.settings import RowFilter
from workbench.graph.knowledge import Knowledge
from workbench.project import access_tokens  # noqa: F401 (it defines a schema)
from workbench.project.linked import state  # noqa: F401
from workbench.project.storage import records  # noqa: F401
from workbench.project.storage.value_schemas import KnowledgeSchema, RowFilterSchema, ValueSchema

SCHEMAS = [schema for schema in ValueSchema.__subclasses__() if schema.value_type]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_schema_stores_every_field_of_its_value_type(schema):
    expected = {field.name for field in dataclasses.fields(schema.value_type)}
    assert {field.name for field in structs.fields(schema)} == expected


def test_stored_keys_match_format_3():
    stored = {" ".join(field.encode_name for field in structs.fields(schema)) for schema in SCHEMAS}
    assert stored == {
        "decimal blank_words merge_case dates encoding sheet",
        "kind order included",
        "label description unit",
        "states low high",
        "method count cuts names percentiles target merge",
        "time unit lags detrend",
        "required forbidden tiers no_causes no_effects linked",
        "variable line probabilities ruled_out reason basis",
        "outcome changeable group",
        "column targets varying",
        "name shares given cases dose",
        "title findings settings basis guest_id",
        "method options seed bootstrap from_reviewed within_groups",
        "key project made_for time grants",
        "key references cardinalities left_out noun",
        "hops level most_given",
    }


def test_columns_are_stored_by_id():
    text = KnowledgeSchema.encode_json(Knowledge([("a", "b")], tiers=[["a"], ["b"]]), {"a": 1, "b": 2})
    assert KnowledgeSchema.decode_json(text, {1: "x", 2: "y"}) == Knowledge([("x", "y")], tiers=[["x"], ["y"]])


def test_integer_bound_keeps_its_json_text():
    text = '{"states": null, "low": 5, "high": 7.0}'
    assert RowFilterSchema.decode_json(text) == RowFilter(None, 5, 7)
    assert RowFilterSchema.encode_json(RowFilterSchema.decode_json(text)) == text


def test_decode_rejects_wrong_type():
    with pytest.raises(ValueError, match="low"):
        RowFilterSchema.decode({"low": "five"})

import pytest

from tests.assertions import raises_code
from workbench.errors import ConflictError, InvalidParameterError
from workbench.graph.knowledge import Knowledge


@pytest.mark.parametrize(
    ("constraints", "expected_error"),
    [
        (
            {"required": [("a", "b")], "forbidden": [("a", "b")]},
            (ConflictError, "required_edge_forbidden", "“a” → “b”"),
        ),
        ({"required": [("b", "a")], "tiers": [["a"], ["b"]]}, (ConflictError, "required_edge_forbidden", "“b” → “a”")),
        ({"required": [("a", "b")], "no_causes": ["b"]}, (ConflictError, "required_edge_forbidden", "“a” → “b”")),
        ({"required": [("a", "b")], "no_effects": ["a"]}, (ConflictError, "required_edge_forbidden", "“a” → “b”")),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, (ConflictError, "cycle", "“a” → “b” → “c” → “a”")),
        ({"linked": [("a", "b")], "no_causes": ["a", "b"]}, (ConflictError, "required_edge_forbidden", "“a”", "“b”")),
        ({"tiers": [["a"], ["a", "b"]]}, (ConflictError, "duplicate_tier_member")),
        ({"tiers": ["age", "pay"]}, (InvalidParameterError, "expected_name_list")),
        ({"required": ("ab", "cd")}, (InvalidParameterError, "invalid_edge")),
        ({"forbidden": [("a", "a")]}, (InvalidParameterError, "self_loop")),
    ],
)
def test_knowledge_rejects_conflicting_or_malformed_constraints(constraints, expected_error):
    with raises_code(*expected_error):
        Knowledge(**constraints)


def test_allowed_matrix_combines_all_constraints():
    knowledge = Knowledge(required=[("a", "d")], forbidden=[("d", "c")], tiers=[["a"], ["b"]], no_effects=["c"])
    assert knowledge.build_allowed_matrix("abcd").astype(int).tolist() == [
        [0, 1, 1, 1],
        [0, 0, 1, 1],
        [0, 0, 0, 0],
        [0, 1, 0, 0],
    ]


def test_check_names_rejects_unknown_variable():
    with raises_code(InvalidParameterError, "unknown_column", "“agee”"):
        Knowledge(no_causes=["agee"]).check_names(["age"])

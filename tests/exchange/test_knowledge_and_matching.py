from contextlib import suppress

import numpy as np

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.exchange.samples import corrupt_bytes
from tests.public_data import get_public_file
from workbench.exchange.graphs import match_columns, parse_graph, parse_knowledge, read_graph, read_knowledge

KNOWLEDGE = b"""/knowledge
addtemporal
// stars forbid edges within a tier, and a dash those that skip one
1*- a b
2 "study time"
3 x*

forbiddirect
x1 x2
requiredgroup
a b
"study time"
"""


def test_parse_knowledge_reads_tier_flags_wildcards_and_groups():
    assert parse_knowledge(KNOWLEDGE, ["x1", "x2", "y"]) == wb.Knowledge(
        required=[("a", "study time"), ("b", "study time")],
        forbidden=[("a", "b"), ("b", "a")]
        + [(source, target) for source in "ab" for target in ("x1", "x2")]
        + [("x1", "x2")],
        tiers=[["a", "b"], ["study time"], ["x1", "x2"]],
    )
    with raises_code(wb.InvalidParameterError, "unknown_column", "“x*”"):
        parse_knowledge(KNOWLEDGE)


def test_read_knowledge_parses_public_files():
    tiers = read_knowledge(get_public_file("formats/auto_mpg_knowledge.txt")).tiers
    assert len(tiers) == 5 and tiers[0] == ("modelyear", "origin", "weight") and tiers[4] == ("acceleration", "mpg")
    true_graph = read_graph(get_public_file("formats/sachs_ground_truth.txt"))
    assert read_knowledge(get_public_file("formats/sachs_knowledge.txt")) == wb.Knowledge(required=true_graph.edges)


def test_corrupt_knowledge_parses_or_raises_workbench_error():
    rng, parsed_count = np.random.default_rng(0), 0
    for _ in range(400):
        with suppress(wb.WorkbenchError):
            parsed_count += isinstance(parse_knowledge(corrupt_bytes(KNOWLEDGE, rng), ["x1", "x2"]), wb.Knowledge)
    assert 0 < parsed_count < 400


def test_match_columns_prefers_exact_and_skips_ambiguous_matches():
    names = ["age", "Age", "model.year", "a_b", "x<5", "?", "hp"]
    columns = ["Age", "AGE", "Model year", "a b", "a-b", "x>5", "!", "Horsepower"]
    match = match_columns(names, columns, {"hp": "Horsepower"})
    assert match.columns == {"age": "AGE", "Age": "Age", "model.year": "Model year", "hp": "Horsepower"}
    assert match.unmatched_names == ("?", "a_b", "x<5")
    assert match.unmatched_columns == ("a b", "a-b", "x>5", "!")
    with raises_code(wb.InvalidParameterError, "duplicate_column", "“Age”"):
        match_columns(names, columns, {"hp": "Age", "age": "Age"})


def test_unmatched_common_cause_becomes_bidirected_edge():
    imported = parse_graph(b"dag { u -> x -> m -> y u -> y }")
    matched = match_columns(imported.pattern.nodes, ["X", "Y"]).graph(imported)
    assert matched.pattern.directed_edges == matched.pattern.bidirected_edges == {("X", "Y")}
    assert has_notice(matched.notices, "unmatched_names", "“m” and “u”")
    with raises_code(wb.InvalidParameterError, "no_matching_columns"):
        match_columns(imported.pattern.nodes, ["p"]).graph(imported)


def test_column_match_renames_and_restricts_knowledge():
    knowledge = wb.Knowledge(required=[("a", "b"), ("a", "c")], tiers=[["a"], ["b", "c"]])
    matched = match_columns(knowledge.names, ["A", "B"]).knowledge(knowledge)
    assert matched == wb.Knowledge(required=[("A", "B")], tiers=[["A"], ["B"]])

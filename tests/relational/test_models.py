import json
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

from benchmarks.random_relational import sample_relational_model, sample_skeleton
from tests.assertions import raises_code
from tests.public_data import get_public_file
from workbench.errors import ConflictError, FileFormatError, InvalidGraphError, InvalidParameterError
from workbench.graph.causal_graph import find_unshielded_colliders
from workbench.relational import orientation
from workbench.relational.dependencies import Dependency, list_candidate_dependencies
from workbench.relational.examples import COMPANY
from workbench.relational.ground import ground_graph
from workbench.relational.model import RelationalModel, orient_dependencies
from workbench.relational.orientation import OrientationConstraint
from workbench.relational.schema import Entity, Schema
from workbench.relational.sentences import describe_dependency
from workbench.relational.skeleton import Skeleton

CLASS_BY_INITIAL = {name[0]: name for name in COMPANY.schema.attributes}


def parse_path(initials):
    """Return the path through the company schema whose item classes have `initials`."""
    return tuple(CLASS_BY_INITIAL[initial] for initial in initials)


def make_small_model(seed):
    return sample_relational_model(np.random.default_rng(seed), 3, 1 + seed % 3, 5, 5, 4)


def list_acyclic_orientations(model):
    orders = permutations(sorted({name for edge in model.directed_edges for name in edge}))
    edge_sets = {frozenset(tuple(sorted(edge, key=order.index)) for edge in model.directed_edges) for order in orders}
    return [
        RelationalModel(model.schema, orient_dependencies(model.dependencies, directed_edges))
        for directed_edges in edge_sets
    ]


def test_patterns_match_pyrcds_reference_cases():
    cases = json.loads(get_public_file("../specs/rcm_cases.json").read_text("utf-8"))["cases"]
    assert len(cases) == 60
    for case in cases:
        model = RelationalModel.from_dict(case)
        assert case["expected"] == {
            "colliders": [list(names) for names in model.colliders],
            "non_colliders": [list(names) for names in model.non_colliders],
            "pattern_oriented": model.pattern().oriented,
            "cprcm_oriented": model.completed_pattern().oriented,
            "class_size": len(list(model.equivalent_models())),
        }, case["id"]


def test_company_model_has_ten_unshielded_triples():
    expected = """Budget BFPDE.Salary BFPDE.Competence yes, Competence EDP.Success EDPDE.Competence yes,
        Success PFB.Revenue PFBFP.Success yes, Budget BFPDE.Salary BFPDEDPFB.Budget yes,
        Budget B.Revenue BFP.Success no, Revenue B.Budget BFPDE.Salary no, Competence EDP.Success EDPFB.Revenue no,
        Salary E.Competence EDP.Success no, Success PDE.Competence PDEDP.Success no,
        Salary EDPFB.Budget EDPDE.Salary no"""
    for entry in expected.split(","):
        x, middle_path, y, endpoint_path, z, is_collider = entry.replace(".", " ").split()
        triple = COMPANY.triples[x, y, z]
        assert (triple.middle, triple.endpoint) == ({(parse_path(middle_path), y)}, (parse_path(endpoint_path), z))
        assert (min(x, z), y, max(x, z)) in (COMPANY.colliders if is_collider == "yes" else COMPANY.non_colliders)
    assert len(COMPANY.colliders + COMPANY.non_colliders) == 10


def test_completed_pattern_orients_and_explains_revenue_to_budget():
    assert COMPANY.pattern().oriented == [0, 1, 2, 4]
    completed = COMPANY.completed_pattern()
    assert completed.oriented == [0, 1, 2, 3, 4]
    assert set(completed.reasons(COMPANY.dependencies[3])) == {
        OrientationConstraint("non-collider", ("Budget", "Revenue", "Success")),
        OrientationConstraint("collider", ("Success", "Revenue", "Success")),
    }


def test_company_paths_descriptions_and_json_round_trip():
    schema = COMPANY.schema
    assert schema.get_path_error(parse_path("PFBFP")) is None
    assert "only one" in schema.get_path_error(parse_path("PFBFPFB"))
    assert (len(schema.paths(4)), len(list_candidate_dependencies(schema, 4))) == (43, 11)
    assert (
        describe_dependency(schema, COMPANY.dependencies[1])
        == "a product’s success depends on the competence of its developers"
    )
    assert RelationalModel.from_dict(json.loads(json.dumps(COMPANY.to_dict()))) == COMPANY


@pytest.mark.parametrize("seed", range(10))
def test_dependency_descriptions_are_unique(seed):
    schema = sample_relational_model(np.random.default_rng(seed), 3, 4, 7, 0, 0).schema
    dependencies = [
        dependency
        for candidate in list_candidate_dependencies(schema, 5)
        for dependency in (candidate, candidate.reverse)
    ]
    assert len({describe_dependency(schema, dependency) for dependency in dependencies}) == len(dependencies)


def build_witness_skeleton(schema, witness):
    """Build the skeleton of `witness`, adding an entity item for each link endpoint that it lacks."""
    entities = {
        item_class.name: [index for index, name in enumerate(witness.classes) if name == item_class.name]
        for item_class in schema.entities
    }
    links = {
        item_class.name: {entity: [] for entity in item_class.cardinalities} for item_class in schema.relationships
    }
    graph = nx.Graph(witness.links)
    graph.add_nodes_from(witness.triple_items)
    for item, name in enumerate(witness.classes):
        for entity, column in links.get(name, {}).items():
            (key,) = [index for index in graph[item] if witness.classes[index] == entity] or [f"new {item}"]
            column.append(key)
            entities[entity] += [key] * isinstance(key, str)
    return Skeleton.from_keys(schema, entities, links)


@pytest.mark.parametrize("seed", range(40))
def test_equivalence_matches_brute_force_on_ground_graphs(seed):
    model, rng = make_small_model(seed), np.random.default_rng(seed)
    witnesses = [
        build_witness_skeleton(model.schema, member.witness) for (x, _, z), member in model.triples.items() if x <= z
    ]
    skeletons = [sample_skeleton(model.schema, rng, size, size + 1) for size in (2, 3, 5)] + witnesses
    graphs = [ground_graph(model, skeleton) for skeleton in skeletons]
    ground_signatures = {
        (a[1], middle[1], b[1])
        for graph in map(nx.Graph, graphs)
        for middle in graph
        for a, b in permutations(graph[middle], 2)
        if b not in graph[a]
    }
    assert ground_signatures == set(model.triples)

    def find_ground_colliders(other):
        reoriented = [
            [(a, b) if (a[1], b[1]) in other.directed_edges else (b, a) for a, b in graph.edges] for graph in graphs
        ]
        return [find_unshielded_colliders(edges) for edges in reoriented]

    expected_colliders, orientations = find_ground_colliders(model), list_acyclic_orientations(model)
    equivalent = [other for other in orientations if find_ground_colliders(other) == expected_colliders]
    assert equivalent == [other for other in orientations if model.is_equivalent(other)]
    assert {member.directed_edges for member in equivalent} == {
        member.directed_edges for member in model.equivalent_models()
    }
    assert model.completed_pattern().arrows == frozenset.intersection(*(member.directed_edges for member in equivalent))
    for known_edge in sorted(equivalent[0].directed_edges):
        pattern = model.completed_pattern([known_edge])
        assert pattern.arrows == frozenset.intersection(
            *(member.directed_edges for member in equivalent if known_edge in member.directed_edges)
        )
        for member in (pattern.dependencies[index] for index in pattern.oriented):
            assert member.directed_edge in orientation.find_implied_edges([member.pair], pattern.reasons(member))


@pytest.mark.parametrize("seed", range(25))
def test_single_entity_completed_pattern_matches_pgmpy_cpdag(seed):
    from pgmpy.base import DAG

    rng = np.random.default_rng(seed)
    directed_edges = [
        endpoints for endpoints in combinations(rng.permutation(list("abcdefg")).tolist(), 2) if rng.random() < 0.35
    ]
    model = RelationalModel(
        Schema((Entity("E", tuple("abcdefg")),)), tuple(Dependency(("E",), *edge) for edge in directed_edges)
    )
    assert set(model.colliders) == find_unshielded_colliders(directed_edges)
    assert model.completed_pattern().arrows == set(DAG(directed_edges).to_pdag().directed_edges)


def test_difference_reports_dependency_or_collider():
    smaller = RelationalModel(COMPANY.schema, COMPANY.dependencies[:4])
    assert COMPANY.difference(smaller).dependencies == ((COMPANY.dependencies[4],), ())
    reoriented = RelationalModel(COMPANY.schema, orient_dependencies(COMPANY.dependencies, {("Budget", "Revenue")}))
    assert COMPANY.difference(reoriented).colliders == ((), (("Budget", "Revenue", "Success"),))
    with raises_code(InvalidParameterError, "schema_mismatch"):
        COMPANY.difference(make_small_model(0))
    with raises_code(ConflictError, "inconsistent_knowledge", "“Budget” → “Revenue”"):
        COMPANY.completed_pattern([("Budget", "Revenue")])


def test_remove_conflicts_is_order_independent():
    a, b, c, d = (OrientationConstraint("collider", tuple(names)) for names in ("xyz", "wxy", "vzy", "pqr"))
    for constraints in permutations([a, b, c, d]):
        retained, conflicts = orientation.remove_conflicts([], constraints)
        assert retained == [d]
        assert {frozenset(conflict) for conflict in conflicts} == {frozenset([a, b]), frozenset([a, c])}


@pytest.mark.parametrize(
    ("initials", "cause", "effect", "expected_error"),
    [
        (
            "EDE",
            "Competence",
            "Salary",
            (InvalidParameterError, "invalid_path", "“Employee” → “Develops” → “Employee”"),
        ),
        ("EP", "Success", "Salary", (InvalidParameterError, "invalid_path", "“Product”", "“Employee”")),
        ("EDP", "Competence", "Success", (InvalidParameterError, "invalid_path", "“Competence”")),
        ("", "Competence", "Salary", (InvalidParameterError, "invalid_path", "[]")),
        ("E", "Luck", "Salary", (InvalidParameterError, "unknown_attribute", "“Luck”")),
        ("EDPDE", "Salary", "Salary", (InvalidGraphError, "self_loop", "“Salary”")),
        ("EDPDE", "Salary", "Competence", (InvalidGraphError, "cycle", "“Salary” → “Competence” → “Salary”")),
        ("EDPFB", "Budget", "Competence", (InvalidGraphError, "cycle", "“Success” → “Revenue”")),
        ("EDPD" * 3 + "EDP", "Success", "Salary", (InvalidParameterError, "out_of_range", "“Product”", "14 hops")),
        ("E", "Competence", "Salary", (InvalidGraphError, "duplicate_dependency")),
    ],
)
def test_from_dict_error_names_invalid_dependency(initials, cause, effect, expected_error):
    data = COMPANY.to_dict()
    data["dependencies"].append({"path": parse_path(initials), "cause": cause, "effect": effect})
    with raises_code(*expected_error):
        RelationalModel.from_dict(data)


@pytest.mark.parametrize(
    ("relationship", "expected_error"),
    [
        (
            {"name": "Manages", "cardinalities": {"Employee": "many"}},
            (InvalidParameterError, "self_relationship", "“Manages”", "“Employee”"),
        ),
        (
            {"name": "Buys", "cardinalities": {"Client": "many", "Product": "one"}},
            (InvalidParameterError, "unknown_entity", "“Client”"),
        ),
        (
            {"name": "Owns", "cardinalities": {"Employee": "two", "Product": "one"}},
            (InvalidParameterError, "invalid_cardinality", "“two”"),
        ),
        (
            {"name": "Funds", "cardinalities": {"Employee": "one", "Product": "one"}},
            (InvalidParameterError, "duplicate_name", "“Funds”"),
        ),
        ({"name": "Owns", "cardinalities": ["Employee"]}, (FileFormatError, "malformed_schema")),
        ({"name": "Owns", "cardinalities": {}, "attributes": "Share"}, (FileFormatError, "malformed_schema")),
    ],
)
def test_from_dict_error_names_invalid_relationship(relationship, expected_error):
    data = COMPANY.to_dict()
    data["schema"]["relationships"].append(relationship)
    with raises_code(*expected_error):
        RelationalModel.from_dict(data)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (None, "malformed_model"),
        ([], "malformed_model"),
        ({}, "malformed_model"),
        ({"schema": 1, "dependencies": []}, "malformed_schema"),
        ({"schema": {}, "dependencies": [1]}, "malformed_model"),
    ],
)
def test_from_dict_rejects_malformed_data(data, code):
    with raises_code(FileFormatError, code):
        RelationalModel.from_dict(data)

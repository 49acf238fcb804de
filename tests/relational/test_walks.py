import networkx as nx
import numpy as np
import pytest

from benchmarks.random_relational import sample_relational_model, sample_skeleton
from tests.assertions import raises_code
from tests.relational.test_models import parse_path
from workbench.errors import InvalidParameterError
from workbench.relational import walks
from workbench.relational.examples import COMPANY, generate_company_skeleton
from workbench.relational.ground import build_local_ground_graph, ground_graph, is_d_separated
from workbench.relational.skeleton import Skeleton
from workbench.relational.walks import TooManyWalksError

PRODUCTS = ["Case", "Adapter", "Laptop", "Tablet", "Smartphone"]
SMALL_SKELETON = Skeleton.from_keys(
    COMPANY.schema,
    {"Employee": ["Paul", "Quinn", "Roger", "Sally", "Thomas"], "Product": PRODUCTS, "Business unit": ["A", "D"]},
    {
        "Develops": {
            "Employee": ["Paul", "Quinn", "Quinn", "Quinn", "Roger", "Sally", "Sally", "Thomas", "Thomas"],
            "Product": [PRODUCTS[n] for n in (0, 0, 1, 2, 2, 2, 3, 3, 4)],
        },
        "Funds": {"Product": PRODUCTS, "Business unit": list("AADDD")},
    },
)


def test_company_ground_graph_and_terminal_sets_match_expected():
    graph = ground_graph(COMPANY, SMALL_SKELETON)
    assert (len(graph), len(graph.edges)) == (19, 27)
    assert walks.terminal_set(SMALL_SKELETON, parse_path("EDPDE"), "Quinn") == ["Paul", "Roger", "Sally"]
    assert set(walks.terminal_set(SMALL_SKELETON, parse_path("EDPFBFP"), "Quinn")) == {
        "Adapter",
        "Case",
        "Smartphone",
        "Tablet",
    }


@pytest.mark.parametrize("seed", range(16))
def test_terminal_sets_and_sums_match_brute_force(seed, monkeypatch):
    monkeypatch.setattr(walks, "_STEPS_PER_BATCH", 300)
    rng = np.random.default_rng(seed)
    schema = sample_relational_model(rng, 2 + seed % 2, 2 + seed // 8, 1, 0, 0).schema
    skeleton = sample_skeleton(schema, rng, 5, 7 if seed else 0)
    graph = nx.Graph()
    graph.add_nodes_from((name, index) for name in schema.attributes for index in range(skeleton.count_items(name)))
    graph.add_edges_from(
        ((relationship, index), (entity, int(item)))
        for (relationship, entity), items in skeleton.members.items()
        for index, item in enumerate(items)
    )
    paths = schema.paths(8)
    for sampled_path in (paths[index] for index in rng.permutation(len(paths))[:30]):
        enumerated_walks = [[(sampled_path[0], index)] for index in range(skeleton.count_items(sampled_path[0]))]
        for name in sampled_path[1:]:
            enumerated_walks = [
                [*walk, item]
                for walk in enumerated_walks
                for item in graph[walk[-1]]
                if item[0] == name and item not in walk
            ]
        expected = np.zeros((skeleton.count_items(sampled_path[0]), skeleton.count_items(sampled_path[-1])))
        for walk in enumerated_walks:
            expected[walk[0][1], walk[-1][1]] = 1
        assert (walks.compute_terminal_sets(skeleton, sampled_path).toarray() == expected).all(), sampled_path
        assert (walks.compute_terminal_sums(skeleton, sampled_path, np.eye(expected.shape[1])) == expected).all(), (
            sampled_path
        )


def test_terminal_sums_avoid_enumerating_walks_through_hub():
    products = np.arange(30_000)
    funds = {"Product": products, "Business unit": products * 0}
    skeleton = Skeleton.from_keys(COMPANY.schema, {"Product": products, "Business unit": [0]}, {"Funds": funds})
    with raises_code(TooManyWalksError, "too_many_walks"):
        walks.compute_terminal_sets(skeleton, parse_path("PFBFP"))
    sums = walks.compute_terminal_sums(skeleton, parse_path("PFBFP"), products[:, None])
    assert (sums[:, 0] == products.sum() - products).all()


def test_is_d_separated_on_company_skeleton():
    competence, colleague_competence = [(parse_path("E"), "Competence")], [(parse_path("EDPDE"), "Competence")]
    success, revenue = [(parse_path("EDP"), "Success")], [(parse_path("EDPFB"), "Revenue")]
    assert is_d_separated(COMPANY, SMALL_SKELETON, competence, colleague_competence)
    assert not is_d_separated(COMPANY, SMALL_SKELETON, competence, colleague_competence, success)
    assert not is_d_separated(
        COMPANY, SMALL_SKELETON, competence, revenue, success
    )  # a colleague's other product opens a path
    assert is_d_separated(COMPANY, SMALL_SKELETON, competence, revenue, success + colleague_competence)
    with raises_code(InvalidParameterError, "invalid_path", "Employee", "Product"):
        is_d_separated(COMPANY, SMALL_SKELETON, competence, [(parse_path("P"), "Success")])


@pytest.mark.parametrize("radius", [1, 2])
def test_local_ground_graph_is_induced_subgraph(radius):
    skeleton = generate_company_skeleton(40, np.random.default_rng(0))
    full_graph = ground_graph(COMPANY, skeleton)
    key = max(skeleton.keys["Employee"], key=lambda key: full_graph.degree((key, "Salary")))
    distances = nx.multi_source_dijkstra_path_length(
        nx.Graph(full_graph), {(key, "Salary"), (key, "Competence")}, radius
    )
    local_graph = build_local_ground_graph(COMPANY, skeleton, "Employee", key, radius=radius, max_node_count=1000)
    assert (set(local_graph), set(local_graph.edges)) == (set(distances), set(full_graph.subgraph(distances).edges))
    truncated_graph = build_local_ground_graph(COMPANY, skeleton, "Employee", key, max_node_count=5)
    assert len(truncated_graph) == 5
    assert truncated_graph.graph["left_out"] == sum(distance <= 1 for distance in distances.values()) - 5

import itertools
import pickle

import networkx as nx
import numpy as np
import pytest

import workbench as wb
from tests.discovery.simulation import simulate_linear
from workbench.discovery.algorithms.fci import refine_to_pag
from workbench.exchange.graphs import FORMATS, graph_file, parse_graph
from workbench.graph.causal_graph import from_networkx


def sample_hidden_dag(seed, observed_count, hidden_count, density):
    rng = np.random.default_rng(seed)
    observed = [f"v{index}" for index in rng.permutation(observed_count)]
    dag = nx.DiGraph([pair for pair in itertools.combinations(observed, 2) if rng.random() < density])
    dag.add_nodes_from(observed)
    for index in range(hidden_count):
        dag.add_edges_from((f"hidden{index}", str(name)) for name in rng.choice(observed, 2, replace=False))
    return dag, sorted(observed)


def run_with_oracle(dag, observed, seed):
    """Run FCI from the minimal independence map of a random order, with d-separation as the test."""

    def run_tests(tests):
        return np.array([float(nx.is_d_separator(dag, a, b, set(given))) for *given, a, b in tests])

    order = np.random.default_rng(seed).permutation(observed).tolist()
    start = [
        (a, b)
        for index, b in enumerate(order)
        for a in order[:index]
        if not nx.is_d_separator(dag, a, b, set(order[:index]) - {a})
    ]
    return refine_to_pag(observed, start, run_tests, wb.Knowledge(), 0.01, depth=len(observed))


def get_marks(pag):
    """Return the mark at b for each (a, b)."""
    return {key: str(mark) for a, b, marks in pag.edges for key, mark in zip([(b, a), (a, b)], marks, strict=True)}


def enumerate_pag_marks(dag, observed):
    """Return the marks that all ancestral graphs with the independences of `dag` share, by brute force."""
    queries = [
        (a, b, set(given))
        for a, b in itertools.combinations(observed, 2)
        for size in range(len(observed) - 1)
        for given in itertools.combinations(sorted(set(observed) - {a, b}), size)
    ]
    expected = [nx.is_d_separator(dag, *query) for query in queries]
    separated = {query[:2] for query, is_separated in zip(queries, expected, strict=True) if is_separated}
    pairs = [pair for pair in itertools.combinations(observed, 2) if pair not in separated]
    marks = {}
    for kinds in itertools.product(("->", "<-", "<->"), repeat=len(pairs)):
        candidate = nx.DiGraph()
        candidate.add_nodes_from(observed)
        for (a, b), kind in zip(pairs, kinds, strict=True):
            candidate.add_edges_from({"->": [(a, b)], "<-": [(b, a)], "<->": [((a, b), a), ((a, b), b)]}[kind])
        spouses = [pair for pair, kind in zip(pairs, kinds, strict=True) if kind == "<->"]
        if (
            nx.is_directed_acyclic_graph(candidate)
            and not any(nx.has_path(candidate, a, b) or nx.has_path(candidate, b, a) for a, b in spouses)
            and all(
                nx.is_d_separator(candidate, *query) == answer for query, answer in zip(queries, expected, strict=True)
            )
        ):
            for (a, b), kind in zip(pairs, kinds, strict=True):
                marks.setdefault((a, b), set()).add("tail" if kind == "<-" else "arrow")
                marks.setdefault((b, a), set()).add("tail" if kind == "->" else "arrow")
    return {key: values.pop() if len(values) == 1 else "circle" for key, values in marks.items()}


@pytest.mark.parametrize("seed", range(25))
def test_oracle_pag_equals_brute_force(seed):
    dag, observed = sample_hidden_dag(seed, 5, 2, 0.3)
    assert get_marks(run_with_oracle(dag, observed, seed)) == enumerate_pag_marks(dag, observed)


@pytest.mark.parametrize("seed", range(40))
def test_oracle_pag_is_sound_and_independent_of_start(seed):
    dag, observed = sample_hidden_dag(seed, 7, 3, 0.3)
    marks = get_marks(run_with_oracle(dag, observed, seed))
    assert marks == get_marks(run_with_oracle(dag, observed, seed + 1))
    for (a, b), mark in marks.items():
        assert mark == "circle" or (mark == "tail") == nx.has_path(dag, b, a)


@pytest.fixture(scope="module")
def frame():
    return simulate_linear([("a", "x"), ("hidden", "x"), ("hidden", "y"), ("b", "y"), ("y", "z")])


@pytest.fixture(scope="module")
def result(frame):
    return wb.learn(frame, "fci")


def test_learn_lists_marks(result):
    rows = result.edges[["source", "source_mark", "target_mark", "target"]].itertuples(index=False, name=None)
    assert set(rows) == {
        ("a", "circle", "arrow", "x"),
        ("b", "circle", "arrow", "y"),
        ("x", "arrow", "arrow", "y"),
        ("y", "tail", "arrow", "z"),
    }
    assert result.edges.weight.notna().all()


@pytest.mark.parametrize("method", ["order", "hill-climb", "notears"])
def test_other_learners_suspect_the_confounder(frame, method):
    learned = pickle.loads(pickle.dumps(wb.learn(frame, method)))
    assert learned.suspected_hidden_causes == [("x", "y")]


def test_unconfounded_table_has_no_suspects():
    frame = simulate_linear([("a", "x"), ("x", "y"), ("b", "y"), ("a", "y"), ("y", "z")])
    assert wb.learn(frame).suspected_hidden_causes == []


def test_knowledge_is_obeyed(frame):
    knowledge = wb.Knowledge(required=[("a", "x"), ("a", "z")], forbidden=[("y", "z")], linked=[("x", "y")])
    graph = wb.learn(frame, "fci", knowledge).graph
    assert graph.edges["a", "x"]["direction_known"] and graph.edges["a", "z"]["direction_known"]
    assert not graph.has_edge("y", "z")
    assert graph.has_edge("x", "y") or graph.has_edge("y", "x")


@pytest.mark.parametrize("format_key", [key for key in FORMATS if key != "matrix"])
def test_pag_survives_export(result, format_key):
    exported = graph_file(result.graph, format_key, result.edges)
    imported = parse_graph(exported.data, f"graph{FORMATS[format_key].suffix}")
    assert imported.pattern.edges == from_networkx(result.graph)[0].edges


def test_causal_learn_matrix_is_read():
    pattern = parse_graph(b",a,b,c\na,0,2,0\nb,1,0,1\nc,0,2,0\n", "pag.csv").pattern
    assert get_marks(pattern) == {("a", "b"): "arrow", ("b", "a"): "circle", ("c", "b"): "arrow", ("b", "c"): "circle"}


def test_effect_is_given_only_where_identified(frame, result, tmp_path):
    model = wb.fit(result.graph, frame)
    low, high = wb.effect(model, "z", {"y": 1}, versus={"y": 0}, level=0.99).change.interval
    assert low < 0.8 < high
    model.save(tmp_path / "model.json")
    state = model.variables["a"].states[0]
    for candidate in (model, wb.read_model(tmp_path / "model.json")):
        with pytest.raises(wb.NotIdentifiedError):
            wb.effect(candidate, "x", {"a": state})
        with pytest.raises(wb.NotIdentifiedError):
            candidate.query("x", do={"a": state})


def test_invisible_edge_is_not_identified(frame):
    graph = parse_graph(b"pag { a -> x }").graph
    with pytest.raises(wb.NotIdentifiedError):
        wb.effect(wb.fit(graph, frame), "x", {"a": 1}, versus={"a": 0})


def test_verdict_resolves_a_circle(frame, tmp_path):
    project = wb.create_project(tmp_path / "study.workbench", frame)
    project.learn("fci", bootstrap=2)
    assert project.edges.set_index("source").loc["x", "status"] == "suspected"
    with pytest.raises(wb.NotIdentifiedError):
        wb.effect(project.model, "x", {"a": 1}, versus={"a": 0})
    project.add_verdict("a", "x", "causes")
    assert wb.effect(project.model, "x", {"a": 1}, versus={"a": 0}).change.low == pytest.approx(0.8, abs=0.1)

import subprocess
import sys
import threading
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks.learning import cases
from tests.assertions import has_notice, raises_code
from tests.discovery.scoring import make_dag_scorer
from tests.discovery.simulation import DATA_KINDS, format_edge_marks, get_skeleton, parse_edges, simulate_frame
from tests.public_data import get_public_file
from workbench.discovery.comparison import compare
from workbench.discovery.learning import learn
from workbench.discovery.registry import LEARNERS
from workbench.errors import InsufficientDataError, InvalidParameterError
from workbench.graph.knowledge import Knowledge
from workbench.progress import OperationCancelledError

parametrize_methods = pytest.mark.parametrize("method", LEARNERS)


def compute_shd(case, frame=None, **options):
    return compare(learn(case.frame if frame is None else frame, **options).graph, case.truth).shd


@pytest.mark.parametrize("simulate", [cases.simulate_categorical, cases.simulate_gaussian, cases.simulate_mixed])
def test_order_search_recovers_most_edges_of_random_dag(simulate):
    networks = [simulate(20, 3, 2000, seed) for seed in (7, 8, 9)]
    assert sum(map(compute_shd, networks)) <= sum(len(case.dag) for case in networks) / 8


@parametrize_methods
def test_edge_table_is_sorted_by_weight_and_matches_graph(method):
    result = learn(simulate_frame("a>b b>c d").assign(c=lambda table: -table.c), method)
    extra_columns = {"notears": ["coefficient"], "fci": ["source_mark", "target_mark"]}.get(method, [])
    assert list(result.edges) == ["source", "target", "weight", "direction_known", "sign", *extra_columns]
    assert result.edges.weight.is_monotonic_decreasing
    edges = result.edges.drop(columns=["source_mark", "target_mark"], errors="ignore")
    assert edges.set_index(["source", "target"]).to_dict("index") == dict(result.graph.edges)
    assert sorted(result.edges.sign) == [-1, 1]
    assert list(result.graph) == list("abcd")
    assert result.stability is result.missing_edges is None


def test_notears_coefficient_is_soft_thresholded_correlation():
    frame = simulate_frame("a>b").assign(b=lambda table: -table.b)
    (coefficient,) = learn(frame, "notears", penalty=0.1).edges.coefficient
    assert coefficient == pytest.approx(frame.a.corr(frame.b) + 0.1, abs=1e-4)


def test_notears_is_invariant_to_category_labels():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=800)
    frame = pd.DataFrame({"g": np.array(list("abcd"))[codes], "y": codes % 2 + rng.standard_normal(800)})
    renamed = frame.assign(g=np.array(list("dacb"))[codes])
    assert format_edge_marks(learn(frame, "notears")) == "g-y"
    pd.testing.assert_frame_equal(learn(frame, "notears").edges, learn(renamed, "notears").edges)


@parametrize_methods
@pytest.mark.parametrize("kind", DATA_KINDS)
def test_learn_recovers_skeleton_without_complete_rows(method, kind):
    frame = simulate_frame("a>b b>c d>e f g h", kind, row_count=3000)
    frame = frame.mask(np.arange(3000)[:, None] % 8 == np.arange(8))
    result = learn(frame, method)
    assert get_skeleton(parse_edges("a>b b>c d>e")) <= get_skeleton(result.graph.edges)
    assert len(result.edges) <= 4
    assert has_notice(result.notices, "missing_values", "3,000")


def test_learn_tolerates_ten_percent_missing_values():
    case = cases.simulate_categorical(20, 3, 4000, seed=7)
    assert compute_shd(cases.add_missing_values(case, 0.1, seed=7)) <= compute_shd(case) + 5


@parametrize_methods
def test_monotone_transformations_add_few_edges(method):
    frame = cases.simulate_gaussian(12, 3, 2000, seed=7).frame
    transformations = [np.exp, lambda x: x**3, np.tanh, lambda x: np.exp(-2 * x)]
    transformed = pd.DataFrame({name: transformations[index % 4](frame[name]) for index, name in enumerate(frame)})
    assert len(learn(transformed, method).edges) <= len(learn(frame, method).edges) + 2


def test_learn_is_accurate_on_integer_coded_categories():
    for case in (cases.simulate_categorical(20, 3, 2000, seed) for seed in (7, 8)):
        assert compute_shd(case, case.frame.apply(lambda column: column.cat.codes)) <= compute_shd(case) + 2


@pytest.mark.parametrize(("method", "max_edge_count"), [("order", 6), ("hill-climb", 6), ("pc", 25), ("notears", 6)])
def test_learn_finds_few_edges_in_high_dimensional_noise(method, max_edge_count):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.lognormal(size=(40, 40))).add_prefix("n")
    codes = pd.DataFrame(rng.integers(3, size=(40, 20))).add_prefix("c")
    assert len(learn(numbers.join(codes), method).edges) <= max_edge_count


@parametrize_methods
def test_learn_handles_collinear_column(method):
    frame = simulate_frame("a b c>d").assign(total=lambda table: table.a + table.b)
    learned_skeleton = get_skeleton(learn(frame, method).graph.edges)
    assert (
        get_skeleton(parse_edges("a>total b>total c>d"))
        <= learned_skeleton
        <= get_skeleton(parse_edges("a>total b>total a>b c>d"))
    )


@parametrize_methods
def test_learn_keeps_required_parents_beyond_cpt_size_limit(method):
    frame = pd.DataFrame(np.random.default_rng(0).integers(20, size=(300, 7)), columns=list("abcdefg")).astype(str)
    required = [(parent, "g") for parent in "abcdef"]
    assert set(learn(frame, method, Knowledge(required)).graph.edges) >= set(required)


@parametrize_methods
@pytest.mark.parametrize(
    ("file_name", "read_options", "expected"),
    [
        ("student-por.csv", {"sep": ";"}, [("G2", "G3"), ("Medu", "Fedu"), ("Dalc", "Walc")]),
        ("penguins_raw.csv", {}, [("Species", "Island")]),
        ("heart_cleveland.csv", {"na_values": "?"}, [("slope", "oldpeak"), ("thal", "num")]),
    ],
)
def test_learn_finds_sparse_graph_with_known_edges_on_real_data(method, file_name, read_options, expected):
    graph = learn(pd.read_csv(get_public_file(f"tables/{file_name}"), **read_options), method).graph
    assert get_skeleton(expected) <= get_skeleton(graph.edges)
    assert len(graph.edges) <= 2.2 * len(graph)


def test_hill_climbing_improves_initial_graph():
    case = cases.simulate_gaussian(20, 6, 1000, seed=7)
    greedy_options = {"method": "hill-climb", "tabu": 0, "restarts": 0}
    start, score_dag = nx.DiGraph(sorted(case.dag)[3:]), make_dag_scorer(case.frame, "bic")
    assert score_dag(learn(case.frame, start=start, **greedy_options).graph.edges) > score_dag(start.edges)
    assert compute_shd(case, start=start, **greedy_options) < compute_shd(case, **greedy_options) / 2


def test_knowledge_overrides_initial_graph():
    knowledge = Knowledge(required=[("c", "a")], forbidden=[("a", "b")])
    graph = learn(
        simulate_frame("a>b b>c"), "hill-climb", knowledge, start=nx.DiGraph(parse_edges("a>b b>c a>c"))
    ).graph
    assert graph.has_edge("c", "a") and not graph.has_edge("a", "b")
    assert nx.is_directed_acyclic_graph(graph)


def test_learn_is_invariant_to_worker_count():
    frame = cases.simulate_categorical(40, 4, 1000, seed=7).frame
    pd.testing.assert_frame_equal(learn(frame, workers=1).edges, learn(frame, workers=3).edges)


@parametrize_methods
def test_progress_is_monotonic_and_reported_in_calling_thread(method):
    calls = []
    learn(
        simulate_frame("a>b"),
        method,
        bootstrap=3,
        progress=lambda fraction, _: calls.append((fraction, threading.get_ident())),
    )
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, threading.get_ident()), (1, threading.get_ident()))


@parametrize_methods
def test_cancellation_stops_worker_thread(method):
    def cancel_on_resampling(fraction, step):
        if step.startswith("Resampling"):
            raise OperationCancelledError

    initial_threads = set(threading.enumerate())
    with pytest.raises(OperationCancelledError):
        learn(simulate_frame("a>b b>c"), method, bootstrap=10**5, progress=cancel_on_resampling)
    for thread in set(threading.enumerate()) - initial_threads:
        if thread.name.startswith("learning"):
            thread.join(20)
            assert not thread.is_alive()


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"method": "ges"}, (InvalidParameterError, "unknown_method", "“ges”")),
        ({"alpha": 0.1}, (InvalidParameterError, "unknown_option", "“alpha”")),
        ({"effort": "huge"}, (InvalidParameterError, "invalid_option", "“effort”", "“quick”")),
        ({"method": "pc", "alpha": float("nan")}, (InvalidParameterError, "invalid_option", "“alpha”", "1e-06")),
        ({"method": "pc", "depth": 1.5}, (InvalidParameterError, "invalid_option", "“depth”", "1.5")),
        ({"bootstrap": -1}, (InvalidParameterError, "invalid_integer", "“bootstrap”", "-1")),
        ({"workers": 0}, (InvalidParameterError, "invalid_integer", "“workers”", " 0")),
        ({"block": "nowhere"}, (InvalidParameterError, "unknown_column", "“nowhere”")),
        ({"knowledge": [("a", "b")]}, (InvalidParameterError, "invalid_type", "Knowledge")),
        ({"start": nx.DiGraph()}, (InvalidParameterError, "incompatible_arguments", "“hill-climb”")),
        ({"method": "hill-climb", "start": nx.DiGraph([("a", "z")])}, (InvalidParameterError, "unknown_column", "“z”")),
        ({"frame": simulate_frame("a>b", row_count=5)}, (InsufficientDataError, "too_few_rows", "5 rows")),
        ({"frame": simulate_frame("a").assign(b=1)}, (InsufficientDataError, "too_few_columns")),
        ({"frame": [[1, 2]]}, (InvalidParameterError, "not_a_dataframe", "DataFrame")),
    ],
)
def test_learn_raises_for_invalid_arguments(arguments, expected_error):
    with raises_code(*expected_error):
        learn(**{"frame": simulate_frame("a>b", row_count=50), **arguments})


def test_methods_module_does_not_import_numeric_libraries():
    script = "import sys, workbench.discovery.registry; print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).strip() == b"set()"


def test_compare_reports_status_of_each_pair():
    first, second = nx.DiGraph(parse_edges("a>b b>c c>d d>e e>f")), nx.DiGraph(parse_edges("a>b c>b c>d f>e a>f"))
    for graph, edge in [(first, "cd"), (first, "ef"), (second, "fe")]:
        graph.edges[tuple(edge)]["direction_known"] = False
    comparison = compare(first, second)
    assert {"".join(entry.pair): entry.status for entry in comparison.pairs} == {
        "ab": "agree",
        "af": "only_b",
        "bc": "direction",
        "cd": "direction",
        "de": "only_a",
        "ef": "agree",
    }
    assert comparison.shd == 4


@pytest.mark.parametrize("method", ["order", "hill-climb"])
def test_learn_finds_weak_edge_undetectable_in_subsample(method):
    frame = simulate_frame("a>c b>c c>d", "mixed", row_count=100_000)
    frame["e"] = 0.03 * frame.a + np.random.default_rng(1).standard_normal(len(frame))
    assert format_edge_marks(learn(frame[:2000], method)) == "a>c b>c c>d"
    assert format_edge_marks(learn(frame, method)) == "a-e a>c b>c c>d"


def test_hill_climbing_satisfies_knowledge_when_subsampling():
    knowledge = Knowledge(required=[("d", "a")], forbidden=[("b", "c"), ("c", "b")])
    graph = learn(simulate_frame("a>c b>c c>d", "mixed", row_count=10_000), "hill-climb", knowledge).graph
    assert graph.has_edge("d", "a") and not graph.to_undirected().has_edge("b", "c")
    assert nx.is_directed_acyclic_graph(graph)


def test_learn_rejects_group_series_with_misaligned_index():
    frame = simulate_frame("a>b", row_count=200)
    group = pd.Series(np.arange(200) // 10, index=frame.index)
    assert set(learn(frame, group=group).graph) == {"a", "b"}
    for misaligned_group in (group[::-1], group[:-1]):
        with raises_code(InvalidParameterError, "misaligned_index"):
            learn(frame, group=misaligned_group)

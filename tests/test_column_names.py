"""A column's name is only a name: renaming columns changes no result."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.assertions import raises_code

SUSPICIOUS_NAMES = ["m (t-1)", "q (t-2)", "m\0", "m", "“m”", "hidden", "step", "weight", '["a"]', "a → b", "0", " "]
NAME_LISTS = st.lists(st.sampled_from(SUSPICIOUS_NAMES) | st.text(min_size=1), min_size=5, max_size=5, unique=True)
property_test = settings(max_examples=8, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def simulate_mixed_table():
    rng = np.random.default_rng(0)
    a, b, *noise = rng.normal(size=(5, 500))
    t = a + b + noise[0] > 0
    m = np.sign(t + noise[1] / 2 - 0.5)
    return pd.DataFrame({"a": a, "b": b, "t": t, "m": m, "y": a + m + noise[2]})


def list_edges(result, names):
    """Return the edges of `result` by column index. An unoriented edge may be drawn either way."""
    index = {name: position for position, name in enumerate(names)}
    return {
        (index[source], index[target]) if is_oriented else frozenset((index[source], index[target]))
        for source, target, is_oriented in result.graph.edges(data="direction_known")
    }


def summarize_learning(names):
    frame, (_, _, t, _, y) = simulate_mixed_table().set_axis(names, axis=1), names
    results = [wb.learn(frame, method, bootstrap=3) for method in ("order", "hill-climb", "pc", "notears")]
    change = wb.effect(wb.fit(results[0].graph, frame), y, {t: True}, versus={t: False}).change
    numbers = [*results[0].edges["weight"], *results[0].edges["stability"], change.low, change.high, *change.interval]
    return [list_edges(result, names) for result in results], numbers


@property_test
@given(NAME_LISTS)
@example(["y", "t", "m (t-1)", "b", "a"])
def test_renaming_changes_no_learned_graph_or_effect(names):
    (edges, numbers), (expected_edges, expected_numbers) = map(summarize_learning, (names, list("abtmy")))
    assert edges == expected_edges
    assert numbers == pytest.approx(expected_numbers)


def query_confounded_model(names):
    """Query a graph whose one district has more members than a lagged variable may be conditioned on."""
    rng = np.random.default_rng(1)
    latent = rng.random(3000) < 0.5
    frame = pd.DataFrame({name: latent ^ (rng.random(3000) < 0.25) for name in names}).assign(outcome=latent)
    a, b, c, d, m = names
    graph = nx.DiGraph([(a, b), (b, c), (c, d), (d, m)], hidden_causes=[(a, c), (a, d), (a, m)])
    model = wb.fit(graph, frame)
    evidence = dict.fromkeys([a, b, c, d], True)
    return [*model.query(m, evidence), *model.query(m, do={b: True}), *model.query(a, {m: True})]


@property_test
@given(NAME_LISTS.filter(lambda names: "outcome" not in names))
@example(["a", "b", "c", "d", "m (t-1)"])
@example(["a", "b", "b\0", "d", "m"])
def test_renaming_changes_no_probability_with_latent_confounders(names):
    assert query_confounded_model(names) == pytest.approx(query_confounded_model(list("abcdm")))


def summarize_series_project(names, path):
    time, x, y = names
    noise = np.random.default_rng(2).normal(size=(2, 300))
    project = wb.create_project(path, pd.DataFrame({time: range(300), x: noise[0], y: np.roll(noise[0], 1) + noise[1]}))
    project.set_timeline(wb.Timeline(time))
    project.learn(bootstrap=2)
    assert project.edges[["source", "target", "settled_by"]].to_numpy().tolist() == [[f"{x} (t-1)", y, "time"]]
    project.add_verdict(x, y, "causes")
    assert project.graph.has_edge(f"{x} (t-1)", f"{y} (t-1)")
    change = wb.effect(project.model, y, {f"{x} (t-1)": 1.0}, versus={f"{x} (t-1)": 0.0}).change
    return [*project.edges["weight"], change.low, *change.interval]


@pytest.mark.parametrize("names", [["week", "m (t-1)", "y"], ["when (t-1)", "x", "step"], ["t", "z (t-1)", "a (t-3)"]])
def test_renaming_changes_no_time_series_result(names, tmp_path):
    expected = summarize_series_project(["week", "x", "y"], tmp_path / "expected.workbench")
    assert summarize_series_project(names, tmp_path / "renamed.workbench") == pytest.approx(expected)


def test_time_series_rejects_a_column_named_as_anothers_lag():
    frame = simulate_mixed_table().rename(columns={"b": "a (t-1)"})
    with raises_code(wb.InvalidDataError, "ambiguous_lagged_name"):
        wb.learn(frame, lags=1)

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.discovery.simulation import TARGETS, simulate_chain
from workbench.data.experiments import suggest_environment_column
from workbench.data.variables import coerce_variables
from workbench.graph.causal_graph import find_unshielded_colliders, make_pair
from workbench.graph.equivalence import compute_cpdag, find_intervention_oriented_edges
from workbench.kernels.columns import allocate_scratch
from workbench.kernels.dependence import compute_test_statistics
from workbench.stats.preparation import prepare_table, take_rows


def get_invariants(dag, targets):
    """Return the skeleton and v-structures of `dag` under each intervention (Hauser and Bühlmann, theorem 10)."""
    mutilated = [{edge for edge in dag if edge[1] not in names} for names in targets]
    return [({make_pair(*edge) for edge in edges}, find_unshielded_colliders(edges)) for edges in mutilated]


@pytest.mark.parametrize("seed", range(40))
def test_interventional_class_equals_brute_force(seed):
    rng, names = np.random.default_rng(seed), list("abcde")
    dag = {pair for pair in itertools.combinations(rng.permutation(names).tolist(), 2) if rng.random() < 0.6}
    targets = [set(), *({name for name in names if rng.random() < 0.25} for _ in range(rng.integers(1, 3)))]
    candidates = (
        {(a, b) for a, b in itertools.combinations(order, 2) if (a, b) in dag or (b, a) in dag}
        for order in itertools.permutations(names)
    )
    members = [edges for edges in candidates if get_invariants(edges, targets) == get_invariants(dag, targets)]
    cpdag = compute_cpdag(names, dag, known_edges=find_intervention_oriented_edges(dag, targets))
    assert cpdag.directed_edges == set.intersection(*members)


def get_settled_edges(result):
    assert result.edges.direction_known.all()
    return set(result.graph.edges)


@pytest.mark.parametrize("method", ["order", "hill-climb"])
@pytest.mark.parametrize("targets", [TARGETS, None])
def test_experiments_orient_a_chain(method, targets):
    result = wb.learn(simulate_chain(), method, environment="condition", targets=targets)
    assert get_settled_edges(result) == {("x", "m"), ("m", "y")}
    assert set(result.graph) == {"x", "m", "y"}
    assert result.targets == TARGETS
    assert result.graph.edges["x", "m"]["weight"] == pytest.approx(0.8 / np.hypot(0.8, 1), abs=0.03)


def test_target_without_a_shift_is_found():
    result = wb.learn(simulate_chain(mean=0, deviation=0.4), environment="condition")
    assert get_settled_edges(result) == {("x", "m"), ("m", "y")}
    assert result.targets == TARGETS


def test_categorical_experiments_orient_a_chain():
    rng, condition = np.random.default_rng(0), np.repeat(["control", "set m"], 2000)
    x = rng.random(4000) < 0.5
    m = np.where(condition == "set m", True, x ^ (rng.random(4000) < 0.2))
    frame = pd.DataFrame({"x": x, "m": m, "y": m ^ (rng.random(4000) < 0.2)}).astype(str).assign(condition=condition)
    result = wb.learn(frame, environment="condition", targets={"set m": "m"}, bootstrap=5)
    assert get_settled_edges(result) == {("x", "m"), ("m", "y")}
    assert result.edges.stability.eq(1).all() and result.missing_edges.empty
    assert wb.fit(result.graph, frame).table("m").loc["False", "True"].item() == pytest.approx(0.2, abs=0.04)


def test_site_differences_add_no_edges_and_confound_no_effect():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(6), 400)
    frame = pd.DataFrame({name: site + rng.standard_normal(len(site)) for name in "abc"}).assign(site=site)
    result = wb.learn(frame, environment="site")
    assert not result.graph.edges
    effect = wb.effect(wb.fit(result.graph, frame), "b", {"a": 3}, versus={"a": 2})
    assert abs(effect.change.low) < 0.15
    assert "site" in effect.adjustment_set


def test_effects_use_only_rows_with_natural_mechanisms():
    frame = simulate_chain()
    model = wb.fit(nx.DiGraph([("x", "m"), ("m", "y")]), frame, environment="condition", targets=TARGETS)
    assert wb.effect(model, "y", {"x": 1}, versus={"x": 0}).change.low == pytest.approx(0.64, abs=0.1)
    effect = wb.effect(model, "y", {"m": 2})
    assert effect.result.low == pytest.approx(1.6, abs=0.1)
    assert effect.versus.low == wb.what_if(model, "y").mean.low == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"targets": TARGETS}, "invalid_targets"),
        ({"environment": "batch"}, "unknown_column"),
        ({"environment": "condition", "targets": {"set z": ["m"]}}, "unknown_environment"),
        ({"environment": "condition", "targets": {"set m": ["z"]}}, "unknown_column"),
        ({"environment": "condition", "method": "pc"}, "incompatible_arguments"),
        ({"environment": "condition", "lags": 1}, "incompatible_arguments"),
    ],
)
def test_invalid_arguments_are_refused(arguments, code):
    with pytest.raises(wb.InvalidParameterError) as error:
        wb.learn(simulate_chain(50), **arguments)
    assert error.value.code == code


def test_project_keeps_directions_and_masks(tmp_path):
    frame = simulate_chain()
    project = wb.create_project(tmp_path / "study.workbench", frame)
    assert suggest_environment_column(project.frame) == "condition"
    project.set_experiments("condition", {"set m": ["m"]})
    project.learn(bootstrap=3)
    reopened = wb.open_project(project.path)
    assert set(reopened.graph.edges(data="direction_known")) == {("x", "m", True), ("m", "y", True)}
    assert wb.effect(reopened.model, "y", {"x": 1}, versus={"x": 0}).change.low == pytest.approx(0.64, abs=0.1)
    project.set_experiments(None)
    with pytest.raises(wb.ProjectStateError):
        _ = project.graph


def test_subset_is_counted_exactly_with_the_scratch_of_the_whole_table():
    values = np.random.default_rng(0).integers(2, size=(4000, 3))
    columns = prepare_table(coerce_variables(pd.DataFrame(values).astype(str)).frame).columns
    subset, test = take_rows(columns, np.arange(700)), np.array([[0, 1, 2]])
    expected = compute_test_statistics(subset, test, allocate_scratch(subset))
    scratch = allocate_scratch(columns)
    scratch.masks[:] = 2**64 - 1  # as counting on the whole table may leave them
    np.testing.assert_array_equal(compute_test_statistics(subset, test, scratch), expected)

"""What Python users expect of the public objects: pickling, short reprs, notebook display, strict attributes."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code

MARKUP = "<b>z</b>"


@pytest.fixture(scope="module")
def frame():
    generator = np.random.default_rng(0)
    confounder = generator.normal(size=500)
    treatment = generator.normal(confounder) > 0
    outcome = generator.normal(treatment + confounder)
    return pd.DataFrame({MARKUP: confounder, "t": np.where(treatment, "yes", "no"), "y": outcome})


@pytest.fixture(scope="module")
def model(frame):
    return wb.fit(nx.DiGraph([(MARKUP, "t"), (MARKUP, "y"), ("t", "y")]), frame)


def estimate_effect(model):
    return wb.effect(model, "y", {"t": "yes"}, versus={"t": "no"})


def test_fitted_model_pickles_after_use(model):
    expected, probabilities = estimate_effect(model), model.query("y", {"t": "yes"})
    copy = pickle.loads(pickle.dumps(model))
    assert estimate_effect(copy) == expected == pickle.loads(pickle.dumps(expected))
    pd.testing.assert_series_equal(copy.query("y", {"t": "yes"}), probabilities)


def test_saved_model_pickles(model, tmp_path):
    model.save(tmp_path / "model.json")
    saved = wb.read_model(tmp_path / "model.json")
    expected = saved.query("y", {"t": "yes"})
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(saved)).query("y", {"t": "yes"}), expected)


def test_time_series_model_pickles(frame):
    result = wb.learn(frame, lags=1)
    model = wb.fit(result.graph, result.frame)
    copy = pickle.loads(pickle.dumps(model))
    assert estimate_effect(copy) == estimate_effect(model)
    assert copy.training.fit_extended_model().pdag == model.training.fit_extended_model().pdag


def test_repr_is_a_summary(model, frame):
    assert repr(model) == "<Model: 3 variables, 3 edges, 500 rows>"
    assert repr(wb.learn(frame)) == "<DiscoveryResult: 3 variables, 3 edges>"


def test_notebook_html_escapes_column_names(model, frame):
    for value in (model, wb.learn(frame), estimate_effect(model)):
        html = value._repr_html_()
        assert "<table" in html and "&lt;b&gt;z" in html and MARKUP not in html


def test_unknown_graph_attribute_raises(frame):
    with raises_code(wb.InvalidGraphError, "unknown_graph_attribute", "“hidden_cause”"):
        wb.fit(nx.DiGraph([("t", "y")], hidden_cause=[("t", "y")]), frame)


def test_attributes_that_networkx_sets_are_accepted(frame, tmp_path):
    nx.write_graphml(nx.DiGraph([("t", "y")], name="study"), tmp_path / "graph.graphml")
    assert set(wb.fit(nx.read_graphml(tmp_path / "graph.graphml"), frame).variables) == {"t", "y"}

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.model.networks import CONFOUNDED_MODEL, make_random_model, sample_rows
from workbench.model.overrides import hash_discretization

FRAME = sample_rows(CONFOUNDED_MODEL, 3000, np.random.default_rng(0))


def test_evaluate_approaches_bayes_accuracy_and_beats_baseline():
    result = wb.evaluate(CONFOUNDED_MODEL.graph, FRAME, "Y")
    assert result.model.accuracy == pytest.approx(0.48 * 0.9 + 0.12 * 0.5 + 0.12 * 0.7 + 0.28 * 0.9, abs=0.02)
    assert result.model.log_loss < result.constant.log_loss - 0.2
    assert result.constant.report["auc"].tolist() == [0.5, 0.5]
    assert result.model.confusion.to_numpy().sum() == result.row_count == 3000
    large_bins = result.model.calibration.query("rows > 200")
    np.testing.assert_allclose(large_bins["observed"], large_bins["predicted"], atol=0.08)


def test_evaluate_is_invariant_to_target_name_and_dtype():
    renamed = FRAME.rename(columns={"Y": "Q10"}).astype({"Q10": int})
    result = wb.evaluate(nx.relabel_nodes(CONFOUNDED_MODEL.graph, {"Y": "Q10"}), renamed, "Q10", test_share=0.2)
    pd.testing.assert_frame_equal(
        result.model.report, wb.evaluate(CONFOUNDED_MODEL.graph, FRAME, "Y", test_share=0.2).model.report
    )


def test_evaluate_fits_supervised_bins_on_training_rows_only():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.normal(size=600), "y": rng.random(600) < 0.5})
    result = wb.evaluate(nx.DiGraph([("x", "y")]), noise, "y", bins={"x": wb.Bins("tree", 30, target="y")})
    assert result.model.report["auc"].max() < 0.56


def test_evaluate_with_group_prevents_leakage_within_clusters():
    group = np.repeat(np.arange(60), 20)
    frame = pd.DataFrame({"g": group.astype(str), "y": np.random.default_rng(0).random(60)[group] < 0.5})
    graph = nx.DiGraph([("g", "y")])
    assert wb.evaluate(graph, frame, "y").model.accuracy == 1
    assert wb.evaluate(graph, frame, "y", group="g").model.accuracy < 0.7
    with raises_code(wb.InvalidParameterError, "invalid_split", "60 groups"):
        wb.evaluate(graph, frame, "y", group="g", folds=61)


def test_em_without_prior_truncates_tiny_probabilities():
    rng = np.random.default_rng(1)
    true_model = make_random_model(rng, 6, 0.7)
    frame = sample_rows(true_model, 80, rng).mask(rng.random((80, 6)) < 0.15)
    tables = wb.fit(true_model.graph, frame, "mle").tables.values()
    assert min(table.values[table.values > 0].min() for table in tables) > 1e-100


@pytest.mark.parametrize("parent_bins", [{}, {"x": wb.Bins(cuts=[0], names=["low", "high"])}])
def test_evaluate_applies_overrides_on_binned_variables(parent_bins):
    generator = np.random.default_rng(0)
    x = generator.normal(size=400)
    frame = pd.DataFrame({"x": x, "y": 12 + 3 * x + generator.normal(size=400)})
    graph, bins = nx.DiGraph([("x", "y")]), {"y": wb.Bins(cuts=[10], names=["fail", "pass"]), **parent_bins}
    variables = wb.fit(graph, frame, bins=bins).variables
    overrides = [
        wb.Override("y", {"x": state}, {"fail": 0.99, "pass": 0.01}, basis=hash_discretization("xy", variables))
        for state in variables["x"].states
    ]
    result = wb.evaluate(graph, frame, "y", bins=bins, overrides=overrides)
    assert result.model.accuracy == pytest.approx((frame["y"] < 10).mean())

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.model.networks import CONFOUNDED_MODEL, make_random_model, query_by_enumeration, sample_rows
from workbench.data.variables import coerce_variables
from workbench.model.bins import discretize_column
from workbench.model.cpt_sizes import compute_cpt_sizes
from workbench.model.overrides import hash_discretization


def make_step_function_frame(row_count=3000):
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=row_count)
    y = rng.random(row_count) < np.select([x < 30, x < 75], [0.1, 0.8], 0.3)
    return coerce_variables(pd.DataFrame({"x": x, "y": y, "noise": rng.normal(size=row_count)})).frame


def test_discretize_column_cuts_at_percentiles_and_tukey_fences():
    frame = pd.DataFrame({"x": [*np.arange(1.0, 100), 1000, -500]})
    assert discretize_column(frame, "x", wb.Bins(percentiles=[10, 50])).cuts == (10, 50)
    assert discretize_column(frame, "x", wb.Bins("outliers")).states == ("-500", "1 to 99", "1000")


def test_tree_cuts_match_sklearn_and_mdlp_finds_true_cuts():
    frame = make_step_function_frame()
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=4, min_samples_leaf=60).fit(
        frame[["x"]], frame["y"]
    )
    assert discretize_column(frame, "x", wb.Bins("tree", 4, target="y")).cuts == tuple(
        sorted(np.ceil(tree.tree_.threshold[tree.tree_.feature == 0]))
    )
    assert discretize_column(frame, "x", wb.Bins("mdlp", target="y")).cuts == pytest.approx((30, 75), abs=1)
    assert discretize_column(frame, "noise", wb.Bins("mdlp", target="y")).cuts == ()


def test_merge_combines_and_renames_categories():
    frame = pd.DataFrame({"job": list("abcc"), "y": list("pqpq")})
    model = wb.fit(
        nx.DiGraph([("job", "y")]), frame, "mle", bins={"job": wb.Bins(merge={"a": "office", "b": "office"})}
    )
    assert model.query("job").to_dict() == {"office": 0.5, "c": 0.5}


def test_compute_cpt_sizes_names_parent_to_coarsen():
    frame = make_step_function_frame(300)
    variables = {
        "x": discretize_column(frame, "x", wb.Bins(count=20)),
        "y": discretize_column(frame, "y"),
        "noise": discretize_column(frame, "noise"),
    }
    sparsest, *other_sizes = compute_cpt_sizes(variables, {"y": ("noise", "x"), "x": (), "noise": ()}, len(frame))
    assert (sparsest.name, sparsest.configuration_count, sparsest.parent_to_coarsen) == ("y", 60, "x")
    assert not any(size.parent_to_coarsen for size in other_sizes)


def test_em_recovers_cpts_where_complete_cases_are_biased():
    rng = np.random.default_rng(0)
    frame = sample_rows(CONFOUNDED_MODEL, 30_000, rng)
    frame.loc[(frame["Y"] == "1") & (rng.random(len(frame)) < 0.7), "Z"] = None
    assert abs((frame["Z"].dropna() == "1").mean() - 0.4) > 0.05
    model = wb.fit(CONFOUNDED_MODEL.graph, frame, "mle")
    for name, table in CONFOUNDED_MODEL.tables.items():
        fitted_cpt = model.tables[name]
        np.testing.assert_allclose(
            fitted_cpt.values.transpose([*map(fitted_cpt.parents.index, table.parents), -1]), table.values, atol=0.02
        )


def test_overrides_apply_until_parents_or_bins_change():
    frame, graph = make_step_function_frame(), nx.DiGraph([("x", "y")])
    bins = {"x": wb.Bins(cuts=[50], names=["low", "high"])}
    basis = hash_discretization("xy", wb.fit(graph, frame, bins=bins).variables)
    overrides = [
        wb.Override("y", {"x": "low"}, {True: 0.9, False: 0.1}, basis=basis),
        wb.Override("y", {"x": "high"}, ruled_out=True, basis=basis),
    ]
    model = wb.fit(graph, frame, bins=bins, overrides=overrides)
    assert model.table("y")["True"].tolist() == pytest.approx([0.9, 0])
    assert wb.what_if(model, "y", {"x": "low"}).states["True"].interval == pytest.approx((0.9, 0.9))
    rebinned_model = wb.fit(graph, frame, bins={"x": wb.Bins(cuts=[60], names=["low", "high"])}, overrides=overrides)
    assert has_notice(rebinned_model.notices, "inactive_override", columns=("y",))
    assert rebinned_model.table("y")["True"].min() > 0.3
    graph.add_edge("noise", "y")
    assert has_notice(wb.fit(graph, frame, bins=bins, overrides=overrides).notices, "inactive_override", "“noise”")
    with raises_code(wb.ConflictError, "all_states_ruled_out"):
        wb.fit(graph, frame, overrides=[wb.Override("y", ruled_out=state) for state in (True, False)])


def test_smooth_prior_beats_bdeu_on_small_samples_and_ties_on_large():
    def compute_log_loss(prior, row_count, seed):
        rng = np.random.default_rng(seed)
        true_model = make_random_model(rng, 7, 0.5)
        fitted = wb.fit(true_model.graph, sample_rows(true_model, row_count, rng), prior)
        test_codes = sample_rows(true_model, 3000, rng).apply(lambda column: column.cat.codes)
        likelihoods = (
            cpt.values[tuple(test_codes[member] for member in (*cpt.parents, name))]
            for name, cpt in fitted.tables.items()
        )
        return -sum(np.log(probabilities).mean() for probabilities in likelihoods)

    small_sample_difference, large_sample_difference = (
        np.mean(
            [
                compute_log_loss("smooth", row_count, trial_seed) - compute_log_loss("bdeu", row_count, trial_seed)
                for trial_seed in range(10)
            ]
        )
        for row_count in (200, 20_000)
    )
    assert small_sample_difference < 0 and large_sample_difference < 0.002


def test_predict_conditions_on_observed_values_only():
    rng = np.random.default_rng(1)
    model = make_random_model(rng, density=0.6)
    frame = sample_rows(model, 40, rng).mask(rng.random((40, 6)) < 0.3)
    predicted = wb.predict(model, frame, "c").frame
    for index, row in frame.iterrows():
        np.testing.assert_allclose(
            predicted.loc[index], query_by_enumeration(model.tables, "c", row.drop("c").dropna().to_dict())
        )
    notices = wb.predict(model, pd.DataFrame({"a": ["mauve"]}), "c").notices
    assert has_notice(notices, "unknown_values", "“mauve”", columns=("a",))

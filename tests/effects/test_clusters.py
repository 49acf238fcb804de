import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.effects.recommendations import find_best_by_subgroup, find_best_pair

YES, NO = {"x": True}, {"x": False}


def simulate_shops(seed=0, cluster_count=80, cluster_size=25, confounding_strength=2.0):
    """Simulate clusters in which x adds 1 to y, but is most frequent where y is lowest.

    w adds 0.5, and k defines a subgroup.
    """
    generator = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(cluster_count), cluster_size)
    latent_confounder, row_count = generator.normal(size=cluster_count)[cluster], len(cluster)
    x = generator.random(row_count) < 1 / (1 + np.exp(-1.5 * latent_confounder))
    w, k = generator.random((2, row_count)) < 0.5
    y = x + 0.5 * w + 0.3 * k - confounding_strength * latent_confounder + generator.normal(size=row_count)
    return pd.DataFrame({"shop": cluster, "hidden": latent_confounder, "x": x, "w": w, "k": k, "y": y})


def fit_clustered_model(frame, edges=("xy", "wy", "ky")):
    return wb.fit(nx.DiGraph(list(edges)), frame, group="shop")


def test_effect_equals_row_weighted_mean_of_within_cluster_differences():
    frame = simulate_shops(cluster_size=60).groupby("shop").filter(lambda rows: 0.25 < rows["x"].mean() < 0.75)
    differences = frame.pivot_table("y", "shop", "x").diff(axis=1)[True]
    result = wb.effect(fit_clustered_model(frame, ["xy"]), "y", YES, versus=NO)
    assert result.source == "groups" and result.change.low == pytest.approx(
        frame["shop"].map(differences).mean(), abs=0.01
    )
    assert result.result.low - result.versus.low == pytest.approx(result.change.low)


def test_learn_with_block_gives_within_cluster_weight_and_sign():
    frame = simulate_shops()[["shop", "x", "y"]].astype({"x": float})
    centered = frame[["x", "y"]].astype(float) - frame.groupby("shop")[["x", "y"]].transform("mean")
    (edge,) = wb.learn(frame, block="shop").edges.itertuples()
    assert frame["x"].corr(frame["y"]) < 0 and edge.sign == 1
    assert edge.weight == pytest.approx(centered["x"].corr(centered["y"]), abs=0.03)


def test_effect_is_unbiased_when_largest_in_balanced_clusters():
    frame = simulate_shops(cluster_count=200, cluster_size=200)
    gain = 2.0 * (frame["hidden"].abs() < 0.5)
    result = wb.effect(fit_clustered_model(frame.assign(y=frame["y"] + gain * frame["x"]), ["xy"]), "y", YES, versus=NO)
    assert result.change.low == pytest.approx(1 + gain.mean(), abs=0.06) and not result.cautions


def test_effect_warns_about_clusters_without_treated_rows():
    frame = simulate_shops(cluster_count=400, cluster_size=4)
    untreated_fraction = 1 - frame.groupby("shop")["x"].any().mean()
    (warning,) = wb.effect(fit_clustered_model(frame, ["xy"]), "y", YES).cautions
    assert warning.startswith(f"About {untreated_fraction:.0%} of the rows")


@pytest.mark.parametrize("confounding_strength", [0, 0.2, 2])
def test_interval_covers_truth_under_cluster_level_confounding(confounding_strength):
    results = [
        wb.effect(fit_clustered_model(simulate_shops(seed, 40, 10, confounding_strength), ["xy"]), "y", YES, versus=NO)
        for seed in range(60)
    ]
    assert sum(result.change.interval[0] < 1 < result.change.interval[1] for result in results) >= 48


def test_query_agrees_with_effect_within_clusters():
    frame = simulate_shops(cluster_count=300).assign(y=lambda rows: rows["y"] > 0)
    model = fit_clustered_model(frame)
    result = wb.effect(model, "y", YES, state=True)
    assert model.query("y", do=YES)["True"] == pytest.approx(result.result.low)
    assert result.result.low > frame["y"].mean() > model.query("y", YES)["True"]


def test_effect_of_rule_equals_effect_on_selected_rows():
    frame = simulate_shops(cluster_count=400).assign(y=lambda rows: rows["y"] + 2 * (rows["x"] & rows["k"]))
    result = wb.effect(fit_clustered_model(frame), "y", {"x": wb.Rule("k", {True: True}, otherwise=False)}, versus=NO)
    assert result.change.low == pytest.approx(3 * frame["k"].mean(), abs=0.08)


def test_ranking_and_recommendations_use_within_cluster_effects():
    model = fit_clustered_model(simulate_shops())
    treatments = wb.rank_levers(model, "y").levers
    assert [(entry.name, entry.best) for entry in treatments[:2]] == [("x", "True"), ("w", "True")]
    assert find_best_pair(model, "y", treatments).do == {"x": "True", "w": "True"}
    assert find_best_pair(model, "y", treatments, minimize=True).do == {"x": "False", "w": "False"}
    assert [entry.do for entry in find_best_by_subgroup(model, "y", treatments, "k").values()] == [{"x": "True"}] * 2


def test_rank_levers_selects_best_state_within_clusters():
    frame = simulate_shops(cluster_count=200)
    noisy = frame["hidden"] + np.random.default_rng(1).normal(size=len(frame))
    frame["v"] = np.array(["a", "b", "c"])[np.digitize(noisy, [-0.6, 0.6])]
    frame["y"] += frame["v"].map({"a": 0.0, "b": 1.0, "c": 0.5}) - frame["x"]
    (treatment,) = wb.rank_levers(fit_clustered_model(frame, ["vy"]), "y").levers
    assert (treatment.best, treatment.worst) == ("b", "a")
    assert treatment.effect.change.low == pytest.approx(1, abs=0.15)


def test_effect_tolerates_rare_state_with_missing_cluster():
    frame = simulate_shops().astype({"x": str, "shop": float})
    frame.loc[0, ["x", "shop"]] = "odd", np.nan
    assert wb.effect(fit_clustered_model(frame), "y", {"x": "True"}).change.low == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("cluster_level_column", ["x", "y"])
def test_effect_is_pooled_with_warning_for_cluster_level_variable(cluster_level_column):
    frame = simulate_shops()
    frame[cluster_level_column] = frame.groupby("shop")[cluster_level_column].transform("first")
    result = wb.effect(fit_clustered_model(frame, ["xy"]), "y", YES, versus=NO)
    assert result.source != "groups" and "a whole group shares" in result.cautions[0]


def test_effect_omits_fixed_effects_when_treatment_causes_cluster():
    generator = np.random.default_rng(0)
    x = generator.random(3000) < 0.5
    shop = generator.integers(4, size=3000) + 2 * x
    frame = pd.DataFrame({"x": x, "shop": shop.astype(str), "y": generator.random(3000) < shop / 5})
    model = fit_clustered_model(frame, [("x", "shop"), ("shop", "y")])
    assert wb.effect(model, "y", YES, versus=NO, state=True).change.low == pytest.approx(0.4, abs=0.05)

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import has_notice
from tests.pages.helpers import (
    expect_error,
    find_widget,
    get_page_text,
    go_to_page,
    learn_on_page,
    open_page,
    run_with_tab,
)
from workbench.data.sampling_design import ClusteredDesign
from workbench.project import catalog, results
from workbench.project.facade import Project
from workbench.project.report import build_report
from workbench.project.storage import records
from workbench.relational.grouped.edges import check_edges_within_clusters
from workbench.relational.grouped.simulation import simulate_false_positive_rates
from workbench.relational.grouped.trends import compute_trend_lines
from workbench.review.decision_log import Verdict
from workbench.stats.within_cluster import compute_weighted_correlation

SMALL_FRAME = pd.DataFrame(
    {
        "b": [1] * 4 + [2] * 3 + [3] * 5 + [4, 5, 5],
        "x": [1, 2, 4, 5, 10, 12, 17, 3, 4, 6, 8, 9, 7, 5, 5],
        "y": [2, 1, 5, 4, 8, 11, 12, 20, 23, 21, 26, 25, 9, 1, 3],
        "w": [0, 1, 1, 3, 2, 2, 5, 1, 0, 2, 4, 2, 1, 0, 2],
        "c": list("pqrrppqpqqrrpqr"),
    }
)
TWO_BY_TWO = [[[8, 2], [4, 6]], [[3, 5], [1, 9]], [[6, 1], [5, 4]]]
THREE_BY_THREE = [[[5, 2, 1], [2, 4, 2], [1, 2, 5]], [[3, 1, 0], [1, 3, 2], [0, 2, 4]]]


@pytest.mark.parametrize(
    ("tables", "statistic", "df", "p_value"),
    [
        (TWO_BY_TWO, 6.527874352, 1, 0.010619679),
        ([*TWO_BY_TWO, [[0, 0], [0, 0], [3, 2]]], 6.527874352, 1, 0.010619679),
        (THREE_BY_THREE, 14.62011278, 4, 0.005557594),
        ([*THREE_BY_THREE, [[2, 3, 1]], [[1]]], 14.62011278, 4, 0.005557594),
    ],
)
def test_blocked_test_matches_cochran_mantel_haenszel_in_r(tables, statistic, df, p_value):
    cells = [(b, *cell) for b, table in enumerate(tables) for cell, n in np.ndenumerate(table) for _ in range(n)]
    result = wb.independence_test(pd.DataFrame(cells, columns=list("bxy")).astype(str), "x", "y", block="b")
    assert (result.statistic, result.df, result.p_value) == pytest.approx((statistic, df, p_value))


@pytest.mark.parametrize(
    ("x", "options", "statistic", "p_value"),
    [
        ("x", {}, 5.6, 0.017960),
        ("x", {"robust": True}, 2.617211, 0.105710),
        ("x", {"given": ["w"]}, 3.491399, 0.061688),
        ("c", {}, 7.364513, 0.025166),
    ],
)
def test_blocked_test_matches_reference_values_and_is_invariant(x, options, statistic, p_value):
    transformed = SMALL_FRAME.assign(
        y=1000 * SMALL_FRAME["y"] + 0.1 * SMALL_FRAME["b"], b=-SMALL_FRAME["b"], c=SMALL_FRAME["c"].replace("p", "z")
    )
    with_singleton = pd.concat([transformed, SMALL_FRAME.head(1).assign(b=99)]).sample(frac=1, random_state=0)
    for frame, names in [(SMALL_FRAME, (x, "y")), (SMALL_FRAME, ("y", x)), (with_singleton, (x, "y"))]:
        result = wb.independence_test(frame, *names, block="b", **options)
        assert (result.statistic, result.p_value) == pytest.approx((statistic, p_value), abs=1e-6)


def test_weighted_correlation_matches_reference_values():
    result = compute_weighted_correlation(
        SMALL_FRAME["x"].to_numpy(float), SMALL_FRAME["y"].to_numpy(float), SMALL_FRAME["b"].to_numpy()
    )
    assert (result.correlation, result.p_value, result.row_count, result.cluster_count) == pytest.approx(
        (0.818091, 0.014117, 12, 3), abs=1e-6
    )


@pytest.mark.parametrize("overrides", [{"b": range(15)}, {"b": 1}, {"b": None}, {"x": SMALL_FRAME["b"] * 0.1}])
def test_blocked_test_is_untestable_without_within_cluster_variation(overrides):
    assert "Not testable" in wb.independence_test(SMALL_FRAME.assign(**overrides), "x", "y", block="b").reason


def test_default_blocked_test_controls_error_under_autocorrelation():
    rng, rejections = np.random.default_rng(0), []
    for _ in range(300):
        x, y = rng.normal(size=(2, 40, 15)).cumsum(axis=2).reshape(2, -1)
        frame = pd.DataFrame({"x": x, "y": y, "b": np.repeat(range(40), 15)})
        rejections.append(
            [wb.independence_test(frame, "x", "y", block="b", robust=robust).p_value < 0.05 for robust in (None, False)]
        )
    default_rate, non_robust_rate = np.mean(rejections, axis=0)
    assert default_rate < 0.09 < 0.2 < non_robust_rate


def test_blocking_avoids_collider_bias_of_conditioning():
    rates = simulate_false_positive_rates("common effect", 0.5, 60)
    assert rates["conditioned"] > 0.9 > 0.15 > rates["blocked"]


def simulate_schools(seed=0, cluster_count=300, cluster_size=6):
    """Simulate a → b → c and p → q within clusters, each with a latent confounder and a noise scale."""
    rng, clusters = np.random.default_rng(seed), np.repeat(np.arange(cluster_count), cluster_size)
    latent, scale = rng.normal(size=cluster_count)[clusters], np.exp(0.5 * rng.normal(size=cluster_count))[clusters]
    a, b, c, d, e = rng.normal(size=(5, len(clusters))) * scale + latent
    p, r = rng.normal(size=(2, len(clusters))) + latent > 0
    numeric_columns = {
        "a": a,
        "b": b + 0.7 * a,
        "c": c + 0.7 * (b + 0.7 * a),
        "d": d,
        "e": e,
        "size": rng.normal(size=cluster_count)[clusters],
    }
    return pd.DataFrame(
        {**numeric_columns, "p": p, "q": rng.normal(size=len(clusters)) + 1.5 * p > 0.7, "r": r, "school": clusters}
    )


@pytest.mark.parametrize("method", ["order", "hill-climb", "pc"])
def test_learn_with_block_recovers_within_cluster_structure(method):
    result = wb.learn(simulate_schools(), method, block="school", bootstrap=3)
    graphs = [wb.learn(simulate_schools(seed), method, block="school").graph for seed in range(6)]
    pairs = [{"".join(sorted(edge)) for edge in graph.edges} for graph in graphs]
    assert all(adjacencies >= {"ab", "bc", "pq"} for adjacencies in pairs) and sum(map(len, pairs)) <= 6 * 3 + 2
    assert has_notice(result.notices, "column_excluded", columns=("size",))
    assert result.edges["stability"].head(3).min() > 0.6
    assert len(wb.learn(simulate_schools().drop(columns="school"), method).edges) > 8


def test_bootstrap_resamples_clusters_or_rows_if_clusters_are_few():
    def draw_sample(design):
        rng = np.random.default_rng(0)
        return design.take_units(design.draw_units(rng), rng)

    clusters = np.repeat(np.arange(30), np.arange(1, 31))
    rows, resample = draw_sample(ClusteredDesign.from_labels(clusters))
    assert resample.labels.max() == 29 > len(set(clusters[rows]))
    assert all(
        np.array_equal(rows[resample.labels == n], np.flatnonzero(clusters == clusters[rows[resample.labels == n][0]]))
        for n in range(30)
    )
    rows, _ = draw_sample(ClusteredDesign.from_labels(clusters[:55]))
    assert set(clusters[rows]) == set(range(10))


def test_within_cluster_analysis_flags_edges_and_recovers_effect():
    frame = simulate_schools().assign(
        f=lambda rows: 4 * rows.groupby("school")["a"].transform("mean") - rows["a"] + rows["e"],
        g=lambda rows: rows["d"] + rows["p"],
    )
    model = wb.fit(nx.DiGraph(["ab", "de", "af", "pg"]), frame)
    edge_results = check_edges_within_clusters(
        model.training.frame, model.network.directed_edges, frame["school"].to_numpy()
    )
    assert (edge_results["d", "e"].within_cluster_status, edge_results["a", "f"].within_cluster_status) == (
        "vanishes",
        "changes sign",
    )
    within = wb.effect(wb.fit(model.graph, frame, group="school"), "g", {"p": True}).change
    assert within.low == pytest.approx(1 - frame["p"].mean(), abs=0.1)
    assert wb.effect(model, "g", {"p": True}).change.low > within.low + 0.3


def test_pages_use_selected_clusters_from_learning_to_report():
    frame = simulate_schools(cluster_count=150)
    path = catalog.create_project_from_bytes(
        "schools", "s.csv", frame.drop(columns="size").to_csv(index=False).encode()
    )
    app = open_page("grouped", path)
    app.selectbox(key="group").select("school").run()
    sizes = frame.groupby("school")["size"].first()

    def join_table(table):
        app.file_uploader[0].set_value(("groups.csv", table.to_csv().encode(), "text/csv")).run()
        return app.button(key="join").click().run()

    with expect_error("more than one row for “0”"):
        join_table(pd.concat([sizes, sizes[:1]]))
    assert "6 rows matched no group" in get_page_text(join_table(sizes[1:]))
    assert "The same throughout each group: “size”" in get_page_text(app) and "survives within each" in get_page_text(
        app
    )
    app.selectbox(key="pair_x").select("d").run()
    assert "vanishes within each" in get_page_text(app.selectbox(key="pair_y").select("e").run())
    assert "Both cause Z" in get_page_text(run_with_tab(app, "demonstration", True))

    find_widget(go_to_page(app, "learn"), "number_input", "bootstrap").set_value(0).run()
    learn_on_page(app, path)
    assert len(results.get_reviewed_graph(records.load_project(path)).dag) == 3
    Project(path).record_review_step([Verdict("d", "e", "causes")])
    assert "vanishes (1)" in get_page_text(go_to_page(app, "review").toggle(key="within").set_value(True).run())
    find_widget(go_to_page(app, "what_if"), "selectbox", "asked").select("e").run()
    assert "share a “school”" in get_page_text(app)
    assert "the two are also tied by their school" in get_page_text(app)
    find_widget(go_to_page(app, "sensitivity"), "selectbox", "asked").select("e").run()
    assert "share a “school”" in " ".join(app.dataframe[0].value["Note"])
    assert "everything that a whole group shares" in build_report(records.load_project(path), "e").decode()


@pytest.mark.parametrize(("cardinality", "is_approximate"), [(3, False), (300, True)])
def test_blocked_test_is_approximate_if_conditioning_column_is_binned(cardinality, is_approximate):
    x, y, clusters, z = np.random.default_rng(0).integers([[2], [2], [3], [cardinality]], size=(4, 600))
    frame = pd.DataFrame({"x": x == 1, "y": y == 1, "group": clusters, "z": z})
    assert wb.independence_test(frame, "x", "y", ["z"], block="group").is_approximate == is_approximate


def test_trend_lines_show_simpsons_paradox():
    x, y = pd.Series([0.0, 1, 10, 11, np.nan]), pd.Series([1.0, 0, 11, 10, 99])
    lines = compute_trend_lines(x, y, np.array([0, 0, 1, 1, 1]))
    assert lines["x"].tolist() == [0, 1, 10, 11, 0, 11]
    assert lines["y"].tolist() == pytest.approx([1, 0, 11, 10, *np.polyval(np.polyfit(x[:4], y[:4], 1), [0, 11])])


def test_trend_line_of_binary_column_has_sign_of_correlation():
    x = pd.Series(["no"] * 5 + ["yes"] * 2, dtype="category")
    lines = compute_trend_lines(x, pd.Series([0.0] * 5 + [3.0] * 2), np.zeros(7, int))
    assert lines["y"].tolist() == pytest.approx([0, 3, 0, 3])

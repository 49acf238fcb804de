import re
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.lifting import experiments
from tests.lifting.experiments import make_pair_frame
from workbench.lifting.backoff import build_fixed_hierarchy, estimate_link_probabilities
from workbench.lifting.explanation import explain_pair
from workbench.lifting.features import FINEST_KEY, DirectionMode
from workbench.lifting.prediction import predict_pairs
from workbench.lifting.study import study_probes
from workbench.lifting.suggestions import suggest_pairs
from workbench.locations import APP_DIRECTORY

CYCLE_LINKS = make_pair_frame(nx.cycle_graph(6).edges)
CYCLE_PROBES = make_pair_frame([(0, 2), (0, 3)] * 10, outcome=["yes", "no"] * 10)


@cache
def run_experiment(name):
    """Return the experiment `name`, its fitted study and the predictions for its test pairs."""
    experiment = getattr(experiments, f"make_{name}_experiment")(0)
    study = study_probes(experiment.links, experiment.probes, nodes=experiment.nodes)
    return experiment, study, predict_pairs(study, experiment.pairs)


def compute_accuracy(predictions, column="probability"):
    return ((predictions[column] > 0.5) == predictions["outcome"]).mean()


def test_backoff_estimate_matches_formula():
    keys = {"level": np.array([1, 1, 1, 2])}
    hierarchy = build_fixed_hierarchy(keys, np.array([1, 1, 0, 0]), {"level": 2})
    result = estimate_link_probabilities(hierarchy, {"level": np.array([1, 3]), FINEST_KEY: np.zeros(2)})
    assert result.probability == pytest.approx([(2 + 2 * 0.5) / 5, 0.5])
    assert result.variance == pytest.approx([0.24 / 6 + 0.4**2 * 0.25 / 7, 0.25 / 3 + 0.25 / 7])


def test_predict_probes_distinguishes_pairs_of_cycle_graph():
    pairs = make_pair_frame([(5, 1), (1, 4), (1, 2)], note=list("abc")).set_axis([7, 7, 3])
    result = wb.predict_probes(CYCLE_LINKS, CYCLE_PROBES, pairs)
    pd.testing.assert_frame_equal(result[list(pairs)], pairs)
    assert result["probability"].tolist() == pytest.approx([1, 0, 0.5], abs=0.05)
    assert result["evidence"].tolist() == ["exact symmetry", "exact symmetry", "overall rate only"]
    assert result["already_linked"].tolist() == [False, False, True]
    assert result["high"].iloc[2] - result["low"].iloc[2] > 0.9


def test_orbit_timeout_changes_labels_but_not_probabilities():
    completed, timed_out = (
        wb.predict_probes(CYCLE_LINKS, CYCLE_PROBES, make_pair_frame([(1, 3)]), orbit_seconds=timeout)
        for timeout in (9, 0)
    )
    assert timed_out.loc[0, ["evidence", "symmetry"]].tolist() == ["similar structure", "undetermined"]
    assert timed_out["probability"].equals(completed["probability"])


@pytest.mark.parametrize("name", ["islands", "family", "near_symmetric", "unmatched_rule"])
def test_default_accuracy_is_close_to_oracle(name):
    _, study, result = run_experiment(name)
    assert study.is_applicable
    assert study.selection.direction_mode == DirectionMode(name == "family", name == "family")
    assert compute_accuracy(result) > compute_accuracy(result, "truth") - 0.04


def test_intervals_have_high_coverage_and_bounded_width():
    results = [run_experiment(name)[2] for name in ("islands", "near_symmetric", "unmatched_rule")]
    assert np.mean([result["truth"].between(result["low"], result["high"]).mean() for result in results]) > 0.85
    assert all((result["high"] - result["low"]).mean() < 0.5 for result in results)


def test_isomorphic_components_give_exact_symmetry():
    assert set(run_experiment("islands")[2]["evidence"]) == {"exact symmetry"}


def test_prediction_is_overall_rate_if_positional_baseline_wins():
    experiment, study, result = run_experiment("identity")
    assert study.check.verdict == "position wins"
    assert has_notice(study.notices, "not_applicable", result.attrs["notices"][0])
    assert not result["lifting_applies"].any() and set(result["evidence"]) == {"overall rate only"}
    assert result["probability"].to_numpy() == pytest.approx(experiment.probes["outcome"].mean(), abs=0.002)
    assert result["truth"].between(result["low"], result["high"]).all()
    with raises_code(wb.NotIdentifiedError, "lifting_not_applicable"):
        suggest_pairs(study)


def test_lifting_does_not_apply_to_repeated_random_outcomes():
    experiment = experiments.make_graph_experiment(nx.gnm_random_graph(200, 500, 1), 100, 1, lambda *_: 0.5)
    study = study_probes(experiment.links, pd.concat([experiment.probes] * 6), nodes=experiment.nodes)
    assert study.check.verdict == "no better than the overall rate"
    assert study.hierarchy.overdispersion > 0.5


@pytest.mark.parametrize("name", ["islands", "family"])
def test_prediction_is_invariant_to_node_names_and_row_order(name):
    experiment, _, result = run_experiment(name)

    def rename_nodes(frame):
        return frame.assign(
            **{column: "n" + (-frame[column] % 9973).astype(str) for column in {"source", "target", "node"} & {*frame}}
        )

    links, probes, nodes, pairs = map(
        rename_nodes, (experiment.links, experiment.probes, experiment.nodes, experiment.pairs)
    )
    renamed_result = wb.predict_probes(links, probes, pairs, nodes=nodes)
    pd.testing.assert_frame_equal(renamed_result.iloc[:, 2:], result.iloc[:, 2:], check_exact=True)
    shuffled = wb.predict_probes(links[::-1], probes[::-1], pairs, nodes=nodes[::-1])
    assert shuffled["probability"].to_numpy() == pytest.approx(result["probability"].to_numpy())


def test_prediction_is_invariant_to_undirected_endpoint_order():
    experiment, _, result = run_experiment("islands")
    links = make_pair_frame(np.sort(experiment.links.to_numpy(), axis=1))
    swapped_result = wb.predict_probes(
        links, experiment.probes, experiment.pairs.rename(columns={"source": "target", "target": "source"})
    )
    assert swapped_result["probability"].to_numpy() == pytest.approx(result["probability"].to_numpy())


def test_explain_pair_weights_reproduce_probability():
    for name in ("family", "unmatched_rule"):
        experiment, study, result = run_experiment(name)
        for row in result.iloc[::150].itertuples():
            explanation = explain_pair(study, row.source, row.target)
            weight = explanation.borrowed["weight"]
            outcome = experiment.probes["outcome"].to_numpy()[explanation.borrowed["row"] - 1]
            assert weight @ outcome + (1 - weight.sum()) / 2 == pytest.approx(row.probability)
            assert explanation.prediction["evidence"] == row.evidence
            assert row.effective_probes == pytest.approx(weight.sum() ** 2 / (weight @ weight), abs=0.5)


def test_orbit_members_have_beta_posterior_interval():
    orbit_members = explain_pair(study_probes(CYCLE_LINKS, CYCLE_PROBES), 1, 3).orbit_members
    assert (orbit_members.probe_count, orbit_members.success_count, orbit_members.undetermined_count) == (10, 10, 0)
    assert orbit_members.interval == pytest.approx((0.05 ** (1 / 11), 0.95 ** (1 / 11)))


def test_suggest_pairs_returns_top_unlinked_unprobed_pairs():
    experiment, study, _ = run_experiment("islands")
    graph = nx.from_pandas_edgelist(pd.concat([experiment.links, experiment.probes]))
    eligible = predict_pairs(study, make_pair_frame(nx.non_edges(graph)), orbit_seconds=0)
    result = suggest_pairs(study, 400)
    assert result.is_complete and result.candidate_count == len(eligible)
    assert result.pairs["probability"].tolist() == pytest.approx(eligible["probability"].nlargest(400).tolist())
    sampled = suggest_pairs(study, 50, candidates=2000)
    assert not sampled.is_complete and sampled.pairs["probability"].min() > 0.5
    assert not any(graph.has_edge(int(a), int(b)) for a, b in sampled.pairs[["source", "target"]].to_numpy())
    assert suggest_pairs(study, node=3).candidate_count == len(graph) - 1 - graph.degree(3)


def test_bipartite_sides_can_share_node_names():
    rng = np.random.default_rng(0)
    links = make_pair_frame(rng.integers(40, size=(120, 2))).drop_duplicates()
    popular = links["target"].value_counts() >= 4
    pairs = make_pair_frame(zip(*(rng.choice(links[column].unique(), 300) for column in links), strict=True))
    pairs["outcome"] = popular[pairs["target"]].to_numpy()
    study = study_probes(links, pairs[:200], kind="bipartite")
    assert len(study.network) == links.nunique().sum()
    assert compute_accuracy(predict_pairs(study, pairs[200:])) > 0.95
    assert suggest_pairs(study, 20).pairs["target"].astype(int).map(popular).all()
    with raises_code(wb.InvalidDataError, "missing_side_column"):
        study_probes(links, pairs, kind="bipartite", nodes=pd.DataFrame({"node": [1], "age": [3]}))


def test_predict_probes_uses_link_types():
    links = make_pair_frame([(f"{i}{a}", f"{i}{b}") for i in range(40) for a, b in ("ab", "bc")])
    links["type"] = np.repeat(["friend", "rival"], 40)
    pairs = make_pair_frame([(f"{i}a", f"{i}c") for i in range(40)], outcome=np.arange(40) < 20)
    assert compute_accuracy(wb.predict_probes(links, pairs[::2], pairs[1::2])) == 1


def test_study_bins_numeric_attributes_and_excludes_identifiers():
    nodes = pd.DataFrame({"node": range(20), "age": np.arange(20) * 1.5, "email": [f"m{i}" for i in range(20)]})
    study = study_probes(CYCLE_LINKS, CYCLE_PROBES, nodes=nodes)
    assert [(attribute.name, np.bincount(attribute.codes).tolist()) for attribute in study.network.attributes] == [
        ("age", [5] * 4)
    ]
    assert has_notice(study.notices, "identifier_column", columns=("email",))


def test_predict_probes_reports_or_skips_invalid_rows():
    probes = pd.concat(
        [CYCLE_PROBES, make_pair_frame([("00", 2), (4, 4), (1, 3), (1, None)], outcome=[1, 0, "maybe", 1])]
    )
    invalid_cells = ("21: the source “00”", "22: “4”", "23: the outcome “maybe”", "24: the target")
    with raises_code(wb.InvalidDataError, "invalid_rows", *(f"probes, row {cell}" for cell in invalid_cells)):
        wb.predict_probes(CYCLE_LINKS, probes, CYCLE_LINKS)
    result = wb.predict_probes(CYCLE_LINKS, probes, CYCLE_LINKS, skip_bad_rows=True)
    assert any(" 4 rows" in text for text in result.attrs["notices"])


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [
        ({"pairs": make_pair_frame([(1, 9)])}, (wb.InvalidDataError, "invalid_rows", "pairs, row 1")),
        ({"probes": CYCLE_LINKS}, (wb.InvalidDataError, "missing_column", "“outcome”")),
        ({"probes": CYCLE_PROBES[:0]}, (wb.InsufficientDataError, "no_probes")),
        ({"links": CYCLE_LINKS[:0]}, (wb.InsufficientDataError, "no_links")),
        ({"links": [(0, 1)]}, (wb.InvalidParameterError, "invalid_type", "DataFrame")),
        ({"kind": "round"}, (wb.InvalidParameterError, "unknown_network_kind", "“bipartite”")),
        ({"nodes": pd.DataFrame({"node": [1, 1]})}, (wb.InvalidDataError, "invalid_rows", "nodes, row 2")),
    ],
)
def test_predict_probes_error_names_invalid_input(overrides, expected_error):
    with raises_code(*expected_error):
        wb.predict_probes(**{"links": CYCLE_LINKS, "probes": CYCLE_PROBES, "pairs": CYCLE_LINKS, **overrides})


def test_predict_probes_accepts_single_probe_and_empty_pairs():
    assert not wb.predict_probes(CYCLE_LINKS, CYCLE_PROBES[:1], CYCLE_LINKS)["lifting_applies"].any()
    assert "probability" in wb.predict_probes(CYCLE_LINKS, CYCLE_PROBES, CYCLE_LINKS[:0])


def test_study_detects_outcome_leakage():
    experiment, study, _ = run_experiment("islands")
    leaked_links = pd.concat([experiment.links, experiment.probes.query("outcome == 1")])
    assert study_probes(leaked_links, experiment.probes).has_outcome_leakage and not study.has_outcome_leakage


def test_probe_docs_examples_run(monkeypatch):
    monkeypatch.chdir(APP_DIRECTORY)
    namespace = {}
    text = (APP_DIRECTORY / "docs" / "probes.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), namespace)
    assert namespace["found"].loc[0, "evidence"] == "exact symmetry"


def test_few_probes_select_directed_mode_for_tree():
    experiment = experiments.make_family_experiment(0, lambda graph, u, v: any(v in graph[child] for child in graph[u]))
    grandparents = experiment.pairs.query("truth == 1")
    pairs = pd.concat([grandparents, grandparents.rename(columns={"source": "target", "target": "source"})])
    forward, backward = np.split(
        wb.predict_probes(experiment.links, experiment.probes[::4], pairs)["probability"].to_numpy(), 2
    )
    assert forward.min() > 0.9 and backward.max() < 0.5


def test_interval_has_positive_width_after_only_successes():
    result = run_experiment("family")[2]
    assert (result["high"] - result["low"]).min() > 0.005
    assert result["probability"].between(result["low"], result["high"]).all()

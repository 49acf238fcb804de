import json
from contextlib import suppress
from dataclasses import asdict
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.exchange.samples import SPECIAL_CHARACTER_NAMES, corrupt_bytes, corrupt_json
from tests.model.networks import CONFOUNDED_MODEL, compute_joint, make_binary_model, make_random_model, sample_rows
from tests.public_data import get_public_file
from workbench.graph.causal_graph import to_networkx
from workbench.graph.equivalence import compute_cpdag
from workbench.messages import format_pairs
from workbench.model.cpt import TableTooLargeError
from workbench.model.distortion import RowsRequiredError
from workbench.model.fitting import fit_network
from workbench.model.formats import FORMATS, model_file, parse_model, precomputed_cpts, read_model


def round_trip_model(model, format_key="json"):
    return parse_model(model_file(model, format_key).data, f"m.{format_key}")


def get_result_or_error(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except wb.WorkbenchError as error:
        return str(error)


@pytest.fixture(scope="module")
def fitted_model():
    rng = np.random.default_rng(0)
    z = rng.normal(size=600)
    x = np.where(z + rng.normal(size=600) > 0, "<5", ">5")
    states = rng.choice([*SPECIAL_CHARACTER_NAMES, " a ", "a\r\nb", "\0\x1b", "A", "a"], 600)
    frame = pd.DataFrame({"study time": z, "Study time": x, "y\t\n": z + rng.normal(size=600), "table": states})
    frame.loc[:20, "study time"] = np.nan
    graph = nx.DiGraph([("study time", "Study time"), ("study time", "y\t\n"), ("Study time", "y\t\n")])
    graph.add_edge("Study time", "table", direction_known=False)
    return wb.fit(graph, frame, bins={"table": wb.Bins(merge={"NA": "(0, 5]"})})


@pytest.mark.parametrize("format_key", FORMATS)
def test_round_trip_preserves_names_bins_counts_and_probabilities(fitted_model, format_key, tmp_path):
    notices = fitted_model.save(tmp_path / f"m.{format_key}")
    restored = read_model(tmp_path / f"m.{format_key}")
    assert restored.variables == fitted_model.variables and restored.pdag == fitted_model.pdag and not restored.notices
    for name, table in fitted_model.tables.items():
        np.testing.assert_equal(asdict(restored.tables[name]), asdict(table))
    undirected_text = format_pairs(fitted_model.pdag.undirected_edges)
    assert has_notice(notices, "lossy_export", undirected_text) == (format_key != "json")
    answers = (wb.what_if(model, "y\t\n", {"study time": 0.3}).states for model in (restored, fitted_model))
    assert next(answers) == next(answers)
    assert model_file(restored, format_key).data == (tmp_path / f"m.{format_key}").read_bytes()


@pytest.mark.parametrize("seed", range(24))
def test_round_trip_preserves_query_ranges_and_errors(seed):
    rng = np.random.default_rng(seed)
    true_model = make_random_model(rng, 5, 0.5)
    names, dag = sorted(true_model.variables), true_model.network.directed_edges
    graph = to_networkx(compute_cpdag(names, dag), dag)
    graph.graph["hidden_causes"] = [rng.choice(names, 2, replace=False) for _ in range(seed % 3)]
    if seed % 2:
        nx.set_edge_attributes(graph, {edge: rng.random() < 0.3 for edge in sorted(dag)}, "direction_known")
        graph.graph["possible_colliders"] = list(permutations(names, 3))
    model = fit_network(graph, sample_rows(true_model, 300, rng))
    restored = round_trip_model(model, list(FORMATS)[seed // 6])
    for treatment, target, observed in list(permutations(names, 3))[seed % 3 :: 5]:
        query = {"evidence": {observed: "0"} if rng.random() < 0.5 else None, "do": {treatment: "1"}}
        assert str(get_result_or_error(restored.query_range, target, **query)) == str(
            get_result_or_error(model.query_range, target, **query)
        )
        assert str(get_result_or_error(restored.query, target, **query)) == str(
            get_result_or_error(model.query, target, **query)
        )
    assert wb.rank_findings(restored, names[0]) == wb.rank_findings(model, names[0])
    np.testing.assert_equal(*(dict(wb.derivatives(candidate, names[0], "1")) for candidate in (restored, model)))


def test_query_raises_if_cpt_was_not_precomputed(monkeypatch):
    monkeypatch.setattr(precomputed_cpts, "_MAX_SETS_PER_VARIABLE", 0)
    graph = nx.DiGraph([("Z", "X"), ("X", "Y")], possible_colliders=[("Y", "X", "Z")])
    nx.set_edge_attributes(graph, False, "direction_known")
    export = model_file(wb.fit(graph, sample_rows(CONFOUNDED_MODEL, 200, np.random.default_rng(0))), "json")
    assert has_notice(export.notices, "precomputed_cpts_incomplete")
    with raises_code(RowsRequiredError, "rows_required", "“X”"):
        parse_model(export.data, "m.json").query_range("Y", do={"X": 1})


def test_effect_without_rows_raises_or_warns(fitted_model):
    with raises_code(RowsRequiredError, "rows_required", "“study time”"):
        wb.effect(round_trip_model(fitted_model), "y\t\n", {"Study time": "<5"})
    assert "how many rows" in wb.effect(round_trip_model(CONFOUNDED_MODEL), "Y", {"X": 1}, state=1).cautions[0]


def test_model_file_keeps_overrides_and_omits_training_rows():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)})
    model = wb.fit(nx.empty_graph(["x"], nx.DiGraph), frame)
    text = model_file(model, "json").data.decode()
    assert sum(repr(value) in text for value in frame["x"].tolist()) <= len(model.variables["x"].cuts)
    override = wb.Override("X", {"Z": "1"}, {"0": 0.5, "1": 0.5})
    model = wb.fit(
        CONFOUNDED_MODEL.graph, sample_rows(CONFOUNDED_MODEL, 99, np.random.default_rng(0)), overrides=[override]
    )
    assert round_trip_model(model, "bif").tables["X"].overridden.tolist() == [False, True]


def test_parse_model_detects_edits_after_saving():
    model = wb.fit(nx.empty_graph(["x"], nx.DiGraph), pd.DataFrame({"x": list("abbb")}), "mle")
    data = model_file(model, "bif").data
    edited = parse_model(data.replace(b"0.25, 0.75", b"0.5, 0.5"), "m.bif")
    assert edited.query("x")["a"] == 0.5 and edited.tables["x"].counts is None
    assert has_notice(edited.notices, "counts_dropped")
    with raises_code(wb.FileFormatError, "stale_metadata"):
        parse_model(data.replace(b"{ a, b }", b"{ b, a }"), "m.bif")


def test_public_networks_match_across_formats_and_published_values():
    bif_marginals = read_model(get_public_file("networks/alarm.bif")).marginals({"BP": "LOW"})
    net_marginals = read_model(get_public_file("formats/alarm.net")).marginals({"BP": "LOW"})
    assert all(np.allclose(bif_marginals[name], net_marginals[name], atol=1e-5) for name in bif_marginals)
    assert read_model(get_public_file("networks/asia.bif")).query("dysp")["yes"] == pytest.approx(0.4359706)
    assert read_model(get_public_file("formats/dog.bifxml")).query("light-on")["true"] == pytest.approx(0.1325)
    weighted_model = read_model(get_public_file("formats/hugin_test1.net"))
    assert (
        weighted_model.table("C2").loc[("State 2", "State 1"), "State 1"] == pytest.approx(7 / 12)
        and weighted_model.notices
    )
    assert read_model(get_public_file("networks/child.bif")).variables["CO2Report"].states == ("<7.5", ">=7.5")


BIF_VARIABLE_X = "variable x { type discrete [ 3 ] { a, b, c }; }\n"


def test_parse_model_accepts_legacy_bif_syntax():
    text = """network "old" { property "a; b"; }
    variable "p q" { type discrete[2] { "y" "n" }; property position = (1, 2); } /* a comment */
    variable study time { type discrete [2] { very low, high }; }"""
    text += f"""{BIF_VARIABLE_X} probability ( "p q" ) {{ table 0.25 /* ; */ 0.75 ; }}
    probability ( study time | p q ) {{ table 0.1 0.2 0.9 0.8; }}
    probability ( x | study time ) {{ default 0.333, 0.333, 0.333; (very low) 1, 0, 0; }}"""
    model = parse_model(text.encode("utf-16"), "m.BIF")
    assert model.table("study time")["very low"].tolist() == [0.1, 0.2]
    assert model.tables["x"].values == pytest.approx(np.array([[1, 0, 0], [1 / 3] * 3]))
    assert has_notice(model.notices, "cpt_renormalized", columns=("x",))


def make_wide_bif(children, parent_count):
    states = ", ".join(f"s{index}" for index in range(10))
    names = [f"p{index}" for index in range(parent_count)]
    text = "".join(f"variable {name} {{ type discrete [10] {{ {states} }}; }}" for name in [*names, *children])
    return text + "".join(
        f"probability ({child} | {', '.join(names)}) {{ default {'0.1 ' * 10}; }}" for child in children
    )


@pytest.mark.parametrize(
    ("suffix", "text", "expected_error"),
    [
        (
            "bif",
            BIF_VARIABLE_X + "probability (x) { table 0.5, 0.2, 0.1; }",
            (wb.FileFormatError, "invalid_probabilities"),
        ),
        (
            "bif",
            BIF_VARIABLE_X + "probability (x) { table 1.5, -0.5, 0; }",
            (wb.FileFormatError, "invalid_probabilities"),
        ),
        ("bif", BIF_VARIABLE_X + "probability (x) { table 0,5 0,5 0; }", (wb.FileFormatError, "cpt_size_mismatch")),
        ("bif", BIF_VARIABLE_X + "probability (x) { }", (wb.FileFormatError, "syntax_error", "Line 2", "“x”")),
        ("bif", BIF_VARIABLE_X, (wb.FileFormatError, "missing_cpt", "“x”")),
        (
            "bif",
            "variable x { type discrete [ 99999999999 ] { a }; }",
            (wb.LimitExceededError, "too_many_states", "200"),
        ),
        ("bif", make_wide_bif("a", 15), (TableTooLargeError, "cpt_too_large", "1,000,000")),
        ("bif", make_wide_bif("abcdef", 5), (wb.LimitExceededError, "too_many_cells", "5,000,000")),
        (
            "net",
            "".join(f'node n{n} {{ states = ("a"); }}' for n in range(501)),
            (wb.LimitExceededError, "too_many_variables", "500"),
        ),
        ("net", "continuous node x { }", (wb.FileFormatError, "unsupported_node_type")),
        (
            "net",
            'node a {states=("s");} node b {states=("s");} potential (a|b) {data=(1);} potential (b|a) {data=(1);}',
            (wb.InvalidGraphError, "cycle"),
        ),
        ("xml", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF>&a;</BIF>', (wb.FileFormatError, "xml_entity")),
        ("xml", "<BIF>" + "<a/>" * 500_001, (wb.LimitExceededError, "too_many_elements", "500,000")),
        ("json", "[" + "[]," * 500_001, (wb.LimitExceededError, "too_many_elements", "500,000")),
        ("json", '{"format": "causal-workbench-graph"}', (wb.FileFormatError, "wrong_file_type")),
        ("json", '{"format": "causal-workbench-model", "version": 2}', (wb.FileFormatError, "unsupported_version")),
        ("xdsl", "", (wb.InvalidParameterError, "unknown_format")),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else value[1],
)
def test_parse_model_error_names_the_cause(suffix, text, expected_error):
    with raises_code(*expected_error):
        parse_model(text.encode(), f"m.{suffix}")


@pytest.mark.parametrize("format_key", FORMATS)
def test_corrupt_model_file_raises_or_yields_valid_distributions(format_key):
    rng, parsed_count = np.random.default_rng(0), 0
    frame = sample_rows(CONFOUNDED_MODEL, 50, rng).assign(Z=rng.normal(size=50))
    graph = nx.DiGraph([("Z", "X", {"direction_known": False}), ("X", "Y")], hidden_causes=[("Z", "Y")])
    original = model_file(wb.fit(graph, frame), format_key).data
    without_metadata = b"\n".join(line for line in original.splitlines() if b"causal-workbench:" not in line)
    for iteration in range(500):
        corrupted = corrupt_bytes(without_metadata if iteration % 2 else original, rng)
        if format_key == "json" and iteration % 3:
            corrupted = json.dumps(corrupt_json(json.loads(original), rng)).encode()
        with suppress(wb.WorkbenchError):
            model = parse_model(corrupted, f"m.{format_key}")
            assert all(marginal.sum() == pytest.approx(1) for marginal in model.marginals().values())
            parsed_count += 1
            wb.what_if(model, "Y", do={"X": "1"})
    assert 0 < parsed_count < 500


def test_simulate_matches_joint_distribution_and_is_seeded():
    model = make_random_model(np.random.default_rng(1), 4)
    rows, expected = model.simulate(50_000), compute_joint(model.tables)
    cells = np.ravel_multi_index([rows[name].cat.codes for name in sorted(rows)], expected.shape)
    assert np.bincount(cells, minlength=expected.size) / len(rows) == pytest.approx(expected.ravel(), abs=0.006)
    assert model.simulate(50).equals(rows[:50]) and not model.simulate(50, seed=1).equals(rows[:50])
    assert (CONFOUNDED_MODEL.simulate(50_000, do={"X": 1})["Y"] == "1").mean() == pytest.approx(0.66, abs=0.008)
    rule_rows = CONFOUNDED_MODEL.simulate(50, do={"X": wb.Rule("Z", {0: 1, 1: 0})})
    assert (rule_rows["X"] != rule_rows["Z"]).all()
    for row_count in (0, 2.5, 5_000_001):
        with raises_code(wb.InvalidParameterError, "invalid_row_count"):
            model.simulate(row_count)


def test_simulate_handles_latent_confounders_and_undirected_edges():
    front_door = make_binary_model(
        U=("", 0.5), X=("U", [0.1, 0.9]), M=("X", [0.2, 0.8]), Y=("UM", [0.1, 0.3, 0.7, 0.9])
    )
    frame = front_door.simulate(40_000).drop(columns="U")
    model = round_trip_model(wb.fit(nx.DiGraph(["XM", "MY"], hidden_causes=["XY"]), frame), "net")
    rows = model.simulate(40_000, do={"X": 1})
    assert list(rows) == ["M", "X", "Y"] and (rows["Y"] == "1").mean() == pytest.approx(0.56, abs=0.015)
    with raises_code(wb.NotIdentifiedError, "unoriented_edges"):
        wb.fit(nx.DiGraph([("X", "M", {"direction_known": False})]), frame).simulate(5, do={"X": 1})

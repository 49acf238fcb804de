import csv
import io
import json
from contextlib import suppress
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import has_notice, raises_code
from tests.exchange.samples import SPECIAL_CHARACTER_NAMES, corrupt_bytes, corrupt_json, make_random_graph, run_r_script
from tests.project.factories import create_tutoring_project, run_learning_job
from tests.public_data import get_public_file
from workbench.exchange.graphs import FORMATS, graph_file, match_columns, parse_graph, read_graph, write_graph
from workbench.graph.causal_graph import CausalGraph, from_networkx, to_networkx
from workbench.messages import format_names, format_pairs, quote_name
from workbench.project import exports, results
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.review.decision_log import Verdict


def parse_to_edge_string(text, file_name=""):
    pdag = parse_graph(text.encode(), file_name).pattern
    edges_by_symbol = ((">", pdag.directed_edges), ("-", pdag.undirected_edges), ("~", pdag.bidirected_edges))
    return " ".join(f"{a}{symbol}{b}" for symbol, edges in edges_by_symbol for a, b in sorted(edges))


@pytest.mark.parametrize("format_key", FORMATS)
def test_special_character_names_round_trip_or_loss_is_reported(format_key):
    rng = np.random.default_rng(0)
    for _ in range(8):
        graph = make_random_graph(rng, SPECIAL_CHARACTER_NAMES)
        pdag, export = from_networkx(graph)[0], graph_file(graph, format_key)
        restored = parse_graph(export.data, f"g{FORMATS[format_key].suffix}")
        if format_key in ("dagitty", "tetrad"):
            sanitized_names = set(restored.pattern.nodes) - set(pdag.nodes)
            assert any(has_notice(export.notices, "lossy_export", quote_name(name)) for name in sanitized_names)
            restored = match_columns(restored.pattern.nodes, SPECIAL_CHARACTER_NAMES).graph(restored)
        if format_key == "matrix":
            assert has_notice(export.notices, "lossy_export", format_pairs(pdag.bidirected_edges, "↔"))
            pdag = replace(pdag, bidirected_edges=frozenset())
        if format_key == "edges" and restored.pattern.nodes != pdag.nodes:
            isolated_names = [name for name in pdag.nodes if name not in restored.pattern.nodes]
            assert has_notice(export.notices, "lossy_export", format_names(isolated_names))
            pdag = replace(pdag, nodes=restored.pattern.nodes)
        assert restored.pattern == pdag


@pytest.mark.parametrize("format_key", FORMATS)
def test_ambiguous_triples_round_trip_or_loss_is_reported(format_key):
    undirected_edges = frozenset({("a", "m"), ("b", "m")})
    pdag = CausalGraph(
        ("a", "b", "m"), undirected_edges=undirected_edges, ambiguous_triples=frozenset({("a", "m", "b")})
    )
    export = graph_file(to_networkx(pdag, [("a", "m"), ("m", "b")]), format_key)
    # Other losses have the same code and name the same node, so only the wording identifies this one.
    assert (parse_graph(export.data).pattern == pdag) != has_notice(export.notices, "lossy_export", "too narrow")


@pytest.mark.parametrize("format_key", ["edges", "matrix"])
def test_csv_export_escapes_spreadsheet_formulas(format_key):
    data = graph_file(nx.DiGraph([("=1+1", "@x"), ("+a", "-b")]), format_key).data
    assert not any(cell.startswith(tuple("=@+-")) for row in csv.reader(io.StringIO(data.decode())) for cell in row)


def test_project_graph_exports_round_trip():
    path = run_learning_job(create_tutoring_project())
    verdicts = [Verdict("Earlier grades", "Tutoring", "hidden"), Verdict("Sleep", "Days absent", "causes and hidden")]
    Project(path).record_review_step(verdicts)
    pdag = results.get_reviewed_graph(records.load_project(path)).pdag
    assert parse_graph(exports.export_graph(records.load_project(path), "json").data).pattern == pdag
    assert parse_graph(exports.export_graph(records.load_project(path), "edges").data).pattern == pdag


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My graph\n\nFrom;To\r\na;b\r\nb;a\r\n\r\nTotal;a\r\n", "Total>a a-b"),
        ('"","cause","effect"\n"1","a","b"\n', "a>b"),
        ("sep=;\nSource;Target;Direction known\n1;2;FALSCH\n2;3;WAHR\n", "2>3 1-2"),
        ("\ta\tb\tc\nc\t0\t0\t0\na\t0\t-0,5\t0\nb\t\t\t2\n", "a>b b>c"),
        ("a,b,c\n0,1,0\n1,0,0\n0,1,0\n", "c>b a-b"),
        ('"a","b"\n"a",0,1\n"b",0,0\n', "a>b"),
        (",A,B\na,0,1\nb,0,0\n", "a>b"),
        (",source,target\n0,1,2\n", "1>2"),
        (",0,1\n0,0,1\n1,0,0\n", "0>1"),
        (",source,target\nsource,0,1\ntarget,0,0\n", "source>target"),
        (",a,b,c\na,0,-1,1\nb,1,0,-1\nc,1,-1,0\n", "a>b b-c a~c"),
        ('{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0}]}', "b>a"),
        ('[["a", "b"]]', "a>b"),
        ("/* x */ strict digraph G { rankdir=LR; a:n -> {b c} -> d [label=<<b>1</b>>] }", "a>b a>c b>d c>d"),
        ("digraph { subgraph s { edge [dir=none] a -> b } c -> d [dir=back] a -> d [style=invis] }", "d>c a-b"),
        ("digraph { 0 [label=x] 1 [label=y] 0 -> 1 [dir=both, arrowtail=none, arrowhead=normal] }", "x>y"),
        ("graph { a -- b }", "a-b"),
        ('dag {\nbb="0,0,1,1"\nx [exposure,pos="1,2"]\nx<-z->y x<->y }', "z>x z>y x~y"),
        ("dag { u [latent] w -> u -> {x y} }", "w>x w>y x~y"),
        ("Graph Nodes:\na,b,(L)\n\nGraph Edges:\n1. L --> a dd nl\n2. b <-- L\n", "a~b"),
        (
            '<graphml><key id="k" attr.name="name"/><graph edgedefault="directed">'
            '<node id="n0"><data key="k">a</data></node><node id="n1"><data key="k">b</data></node>'
            '<edge source="n0" target="n1" directed="false"/></graph></graphml>',
            "a-b",
        ),
    ],
)
def test_parse_graph_reads_third_party_dialects(text, expected):
    assert parse_to_edge_string(text) == expected


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("source,target\na,b\nb,c\nc,a\n", (wb.InvalidGraphError, "cycle", "“a” → “b” → “c” → “a”")),
        ("source,target\na,b\nb,a\n", (wb.InvalidGraphError, "cycle")),
        ("dag { a -> a }", (wb.InvalidGraphError, "cycle")),
        ("a,b\nb,c\n", (wb.FileFormatError, "unknown_format")),
        ('source,target\na,"b\nb,c\n', (wb.FileFormatError, "syntax_error", "Line 3")),
        ("source,target\na,b,c\n", (wb.FileFormatError, "syntax_error", "Line 2")),
        ("source,target,direction_known\na,b,perhaps\n", (wb.FileFormatError, "invalid_boolean", "“perhaps”")),
        (",a,b\na,0,1\nc,0,0\n", (wb.FileFormatError, "matrix_label_mismatch")),
        (",a,b\na,NA,1\nb,0,0\n", (wb.FileFormatError, "syntax_error", "Line 2")),
        ("pag { a @-- b }", (wb.FileFormatError, "selection_bias")),
        ("digraph { a -> b [arrowhead=odot] }", (wb.FileFormatError, "selection_bias")),
        ("digraph {\na -> b\n", (wb.FileFormatError, "syntax_error", "Line 3")),
        ("dag { a -> b a -- b }", (wb.InvalidGraphError, "conflicting_edges")),
        ("/knowledge\n", (wb.FileFormatError, "wrong_file_type")),
        ('<!DOCTYPE g [<!ENTITY a "b">]><graphml/>', (wb.FileFormatError, "xml_entity")),
        ('{"format": "causal-workbench-graph", "version": 2}', (wb.FileFormatError, "unsupported_version")),
        ("dag { " + " ".join(f"x{n}" for n in range(501)) + "}", (wb.LimitExceededError, "too_many_variables", "500")),
        (
            "dag { {" + "} -> {".join(" ".join(f"{s}{n}" for n in range(200)) for s in "ab") + "} }",
            (wb.LimitExceededError, "too_many_edges", "10,000"),
        ),
        (
            "graph { {a b c} -- {" + " ".join(f"x{n}" for n in range(490)) + "} }",
            (wb.LimitExceededError, "too_many_triples"),
        ),
        ("dag " + "{" * 5000, (wb.FileFormatError, "syntax_error", "Line 1")),
        ("[" * 100_000, (wb.FileFormatError, "invalid_json")),
        (" " * (20 * 2**20 + 1), (wb.LimitExceededError, "file_too_large", "20 MB")),
        ("", (wb.FileFormatError, "empty_file")),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else value[1],
)
def test_parse_graph_error_names_the_cause(text, expected_error):
    with raises_code(*expected_error):
        parse_to_edge_string(text)


def test_parse_graph_reports_similar_names():
    assert has_notice(parse_graph(b"source,target\nage,b\nAGE,c\n").notices, "similar_names", "“AGE”", "“age”")


def test_only_json_and_graphml_preserve_lag_order():
    graph = nx.DiGraph([("a (t-1)", "a")], lags=1)
    assert [format_key for format_key in FORMATS if parse_graph(graph_file(graph, format_key).data).pattern.lags] == [
        "json",
        "graphml",
    ]


def test_parse_graph_rejects_xml_entities_in_utf16():
    with raises_code(wb.FileFormatError, "xml_entity"):
        parse_graph('<?xml version="1.0"?><!DOCTYPE g [<!ENTITY a "b">]><graphml/>'.encode("utf-16"))


def test_imported_undirected_edges_are_not_oriented_by_meek_rules():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 4)), columns=list("abcd"))
    for text in ("pdag { a -> b -- c d }", "pdag { a -- b -- c -- d -- a }"):
        model = wb.fit(parse_graph(text.encode()).graph, frame)
        with raises_code(wb.NotIdentifiedError, "unoriented_edges"):
            model.query("b", do={"c": 1})


def test_read_graph_parses_public_files():
    sachs = read_graph(get_public_file("formats/sachs_ground_truth.txt"))
    assert set(sachs.edges) == set(read_graph(get_public_file("tables/sachs_consensus_20_edges.csv")).edges)
    assert len(sachs.edges) == 20 and sachs.has_edge("raf", "mek")
    assert len(read_graph(get_public_file("tables/sachs_consensus_17_edges.csv")).edges) == 17
    cpdag = parse_graph(get_public_file("formats/cpdag_20_nodes.txt").read_bytes()).pattern
    assert [*map(len, (cpdag.nodes, cpdag.directed_edges, cpdag.undirected_edges, cpdag.ambiguous_triples))] == [
        20,
        18,
        8,
        8,
    ]


def test_write_graph_infers_format_from_suffix_and_keeps_weights(tmp_path):
    graph = nx.DiGraph([("b", "a", {"weight": np.float64(0.25), "direction_known": False})])
    for name in ("g.CSV", "g.json", "g.graphml"):
        write_graph(graph, tmp_path / name)
        assert list(read_graph(tmp_path / name).edges(data=True)) == list(graph.edges(data=True))
    with raises_code(wb.InvalidParameterError, "unknown_format"):
        write_graph(graph, tmp_path / "g.docx")


def test_graphml_and_json_interoperate_with_networkx():
    graph = make_random_graph(np.random.default_rng(1), SPECIAL_CHARACTER_NAMES)
    networkx_graph = nx.parse_graphml(graph_file(graph, "graphml").data)
    assert set(networkx_graph.edges(data="direction_known")) == set(graph.edges(data="direction_known"))
    assert parse_graph(json.dumps(nx.node_link_data(graph)).encode()).pattern == from_networkx(graph)[0]


def test_graph_round_trips_through_r_dagitty(tmp_path):
    write_graph(make_random_graph(np.random.default_rng(2), SPECIAL_CHARACTER_NAMES), tmp_path / "g.dagitty")
    code = 'cat(dagitty::dagitty(paste(readLines("g.dagitty", encoding="UTF-8"), collapse="\\n")))'
    dagitty_output = "\n".join(run_r_script(code, tmp_path)).encode()
    assert parse_graph(dagitty_output).pattern == parse_graph((tmp_path / "g.dagitty").read_bytes()).pattern


@pytest.mark.parametrize("format_key", FORMATS)
def test_corrupt_graph_file_parses_or_raises_workbench_error(format_key):
    rng, parsed_count = np.random.default_rng(3), 0
    data = graph_file(make_random_graph(rng, SPECIAL_CHARACTER_NAMES[:7]), format_key).data
    for _ in range(300):
        as_json = format_key == "json" and rng.random() < 0.7
        corrupted = json.dumps(corrupt_json(json.loads(data), rng)).encode() if as_json else corrupt_bytes(data, rng)
        with suppress(wb.WorkbenchError):
            parsed_count += nx.is_directed_acyclic_graph(parse_graph(corrupted).graph)
    assert 0 < parsed_count < 300


def test_read_graph_preserves_limit_error_class_when_adding_file_name(tmp_path):
    path = tmp_path / "wide.dagitty"
    path.write_text("dag { " + " ".join(f"x{index}" for index in range(501)) + "}", encoding="utf-8")
    with raises_code(wb.LimitExceededError, "too_many_variables", "“wide.dagitty”", "500"):
        read_graph(path)

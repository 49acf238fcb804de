import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.cli import main
from workbench.locations import APP_DIRECTORY

PENGUINS = str(APP_DIRECTORY / "sample_data" / "penguins.csv")


def test_learn_command_matches_python_api(tmp_path, capsys):
    flags = ["--method", "pc", "--alpha", "0.05", "--bootstrap", "3", "--no-causes", "sex"]
    assert main(["learn", PENGUINS, "-o", str(tmp_path / "edges.csv"), *flags]) == 0
    result = wb.learn(wb.read_table(PENGUINS).frame, "pc", wb.Knowledge(no_causes=["sex"]), 3, alpha=0.05)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "edges.csv"), result.edges)
    assert "count as blank" in capsys.readouterr().err


def test_learn_command_infers_json_from_suffix(tmp_path):
    assert main(["learn", PENGUINS, "-o", str(tmp_path / "g.json"), "--require", "year", "sex"]) == 0
    edges = json.loads((tmp_path / "g.json").read_bytes())["edges"]
    assert ("year", "sex") in [(edge["source"], edge["target"]) for edge in edges]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "absent.csv"], "Cannot read"),
        (["learn", PENGUINS, "-o", "edges.docx"], ".csv or .json"),
        (["learn", PENGUINS, "-o", PENGUINS], "overwrite"),
        (["learn", PENGUINS, "--forbid", "sex", "hight"], "“hight”"),
        (["learn", PENGUINS, "--alpha", "0.1"], "does not take"),
        (["learn", PENGUINS, "--encoding", "klingon"], "encoding"),
        (["inspect", "absent.workbench"], "Cannot read"),
        (["query", PENGUINS, "sex", "--see", "species", "Dodo"], "“Dodo”"),
        (["fit", PENGUINS, "-o", "m.bif", "--cuts", "year", "soon"], "must be numbers"),
        (["query", "m.bif", "sex", "--prior", "k2"], "--prior is for a table"),
        (["export", PENGUINS, "-o", "m.bif"], "no probabilities"),
        (["test", PENGUINS, "sex", "year", "--block", "nest"], "“nest”"),
        (["serve", "--port", "70000"], "no port"),
    ],
)
def test_invalid_input_prints_one_error_line(arguments, message, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_cli_import_does_not_load_numpy_or_streamlit():
    code = "import sys, workbench.cli; print({'numpy', 'streamlit'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=APP_DIRECTORY, text=True).strip() == "set()"


def test_effect_command_reads_edge_list_from_learn_command(tmp_path, capsys):
    data, edges = str(APP_DIRECTORY / "sample_data" / "tutoring.csv"), str(tmp_path / "edges.csv")
    main(["learn", data, "-o", edges])
    query_options = ["--outcome", "Exam score", "--set", "Help at home", "yes", "--json"]
    assert main(["effect", data, "--graph", edges, *query_options]) == 0
    frame = wb.read_table(data).frame
    expected = wb.effect(wb.fit(wb.learn(frame).graph, frame), "Exam score", {"Help at home": "yes"}).change
    change = json.loads(capsys.readouterr().out)["change"]
    assert expected.low + 1 < expected.high
    assert (change["low"], change["high"]) == pytest.approx((expected.low, expected.high))


def run_json_command(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_inspect_and_test_commands_match_python_api(capsys):
    frame, result = wb.read_table(PENGUINS).frame, run_json_command(capsys, "inspect", PENGUINS, "--category", "year")
    assert result["rows"] == len(frame)
    assert {column["name"]: column["kind"] for column in result["columns"]}["year"] == "category"
    pair = "bill_length_mm", "bill_depth_mm"
    tests = run_json_command(capsys, "test", PENGUINS, *pair, "--block", "species")
    assert tests["within_groups"]["statistic"] == wb.independence_test(frame, *pair, block="species").statistic
    assert tests["pooled"]["statistic"] == wb.independence_test(frame, *pair).statistic


def test_commands_run_end_to_end(tmp_path, capsys):
    data = APP_DIRECTORY / "sample_data" / "tutoring.csv"
    project, graph, model = (tmp_path / name for name in ("p.workbench", "g.dot", "m.xmlbif"))
    run_json_command(capsys, "learn", data, "-o", project)
    original_bytes = project.read_bytes()
    assert main(["learn", str(data), "-o", str(project)]) == 1
    run_json_command(capsys, "export", project, "-o", graph)
    run_json_command(capsys, "fit", data, "--graph", graph, "-o", model)
    frame = wb.read_table(data).frame
    expected = wb.fit(wb.learn(frame).graph, frame).query("Exam score", {"Sleep": 7.5}, {"Tutoring": "yes"})
    for source in (data, project, model):
        result = run_json_command(
            capsys, "query", source, "Exam score", "--set", "Tutoring", "yes", "--see", "Sleep", "7.5"
        )
        assert {state: estimate["low"] for state, estimate in result["states"].items()} == pytest.approx(
            expected.to_dict(),
            abs=0.04 if source == model else 1e-9,  # the saved model answers from its CPTs
        )
    run_json_command(capsys, "export", model, "-o", tmp_path / "m.json", "--model")
    run_json_command(capsys, "export", tmp_path / "m.json", "-o", tmp_path / "g.json")
    run_json_command(capsys, "export", tmp_path / "g.json", "-o", tmp_path / "g.csv", "--matrix")
    assert wb.compare(wb.read_graph(tmp_path / "g.csv"), wb.read_graph(graph)).shd == 0
    assert {
        row["Tutoring"] for row in run_json_command(capsys, "simulate", model, "--rows", 20, "--set", "Tutoring", "no")
    } == {"no"}
    for source in ([project], [data, "--graph", graph]):
        run_json_command(
            capsys,
            "report",
            *source,
            "--outcome",
            "Exam score",
            "-o",
            tmp_path / "r.html",
            "--script",
            tmp_path / "r.py",
        )
        assert "What would raise “Exam score”?" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert project.read_bytes() == original_bytes
    assert not (tmp_path / "projects").exists()


def test_learn_and_effect_commands_support_time_series(tmp_path, capsys):
    ads, noise = np.random.default_rng(0).normal(size=(2, 300))
    pd.DataFrame({"t": range(300), "ads": ads, "sales": np.roll(ads, 1) + noise}).to_csv(
        tmp_path / "s.csv", index=False
    )
    series_options = [tmp_path / "s.csv", "--time", "t", "--lags", "2"]
    run_json_command(capsys, "learn", *series_options, "-o", tmp_path / "g.csv")
    assert ("ads (t-1)", "sales") in wb.read_graph(tmp_path / "g.csv").edges
    query_options = ["--outcome", "sales", "--set", "ads (t-1)", "2"]
    result = run_json_command(capsys, "effect", *series_options, "--graph", tmp_path / "g.csv", *query_options)
    assert result["change"] == run_json_command(capsys, "effect", *series_options, *query_options)["change"]
    assert result["change"]["low"] > 0.5


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_printed_only_to_a_terminal(is_terminal, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert main(["report", str(APP_DIRECTORY / "sample_data/tutoring.csv"), "-o", str(tmp_path / "a.html")]) == 0
    assert ("% Trying each variable" in capsys.readouterr().err) == is_terminal


def test_export_command_reads_graph_json_with_variable_named_tables(tmp_path):
    wb.write_graph(nx.DiGraph([("tables", "sales")]), tmp_path / "graph.json")
    assert main(["export", str(tmp_path / "graph.json"), "-o", str(tmp_path / "graph.dot")]) == 0
    assert list(wb.read_graph(tmp_path / "graph.dot").edges) == [("tables", "sales")]

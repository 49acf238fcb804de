import pytest

import workbench as wb
from tests.public_data import get_public_file, list_public_files


def test_read_table_keeps_every_row_of_public_tables(subtests):
    for path in list_public_files("tables/*"):
        with subtests.test(path.name):
            assert len(wb.read_table(path).frame) == len(path.read_text("utf-8").strip().splitlines()) - 1


def test_read_model_keeps_every_variable_of_published_networks(subtests):
    for path in list_public_files("networks/*.bif"):
        with subtests.test(path.name):
            assert len(wb.read_model(path).variables) == path.read_text("utf-8").count("\nvariable ")


@pytest.mark.parametrize(("ci", "expected"), [("true", pytest.fail), ("", pytest.skip)])
def test_missing_public_data_fails_in_ci_and_skips_elsewhere(monkeypatch, ci, expected):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as outcome:
        get_public_file("tables/absent.csv")
    assert outcome.type is expected.Exception


def test_read_graph_parses_partial_ancestral_graph():
    graph = wb.read_graph(get_public_file("formats/airfoil_pag.txt"))
    assert (len(graph.edges), len(graph.graph["possible_hidden_causes"])) == (8, 5)
    assert graph.graph["hidden_causes"] == [("Chord", "Pressure")]

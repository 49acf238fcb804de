"""A learner, an independence test, an estimator or a graph format takes one definition and one registry entry."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from tests.extensions.chow_liu import ChowLiuLearner
from tests.pages.helpers import find_widget, get_page_text, go_to_page, learn_on_page, open_page
from tests.project.factories import create_tutoring_project
from workbench.cli import main
from workbench.discovery import independence_tests
from workbench.discovery.registry import LEARNERS
from workbench.effects.estimators import ESTIMATORS, estimate_natural_course
from workbench.effects.identification import IdentificationMethod
from workbench.exchange.graph_builder import GraphBuilder
from workbench.exchange.graph_format import GraphFormat
from workbench.exchange.graphs import FORMATS
from workbench.graph.causal_graph import Mark
from workbench.stats.independence import IndependenceResults


@pytest.fixture
def chain_frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1), columns=list("abc"))


@pytest.fixture
def registered_learner(monkeypatch):
    monkeypatch.setitem(LEARNERS, "tree", ChowLiuLearner())


@pytest.mark.usefixtures("registered_learner")
def test_registered_learner_runs_from_the_learn_page():
    path = create_tutoring_project()
    app = open_page("learn", path)
    find_widget(app, "radio", "method").set_value("tree").run()
    find_widget(app, "number_input", "tree:floor").set_value(0.2).run()
    find_widget(app, "number_input", "bootstrap").set_value(3).run()
    assert "Run 1: Tree, weakest link 0.2" in get_page_text(learn_on_page(app, path))
    project = wb.Project(path)
    assert nx.is_forest(project.graph) and project.edges["stability"].max() == 1
    go_to_page(app, "review")


@pytest.mark.usefixtures("registered_learner")
def test_registered_learner_runs_from_python_and_the_command_line(chain_frame, tmp_path):
    chain_frame.loc[::9, "b"] = np.nan
    edges = wb.learn(chain_frame, "tree").edges
    assert set(map(frozenset, edges[["source", "target"]].to_numpy())) == {frozenset("ab"), frozenset("bc")}
    chain_frame.to_csv(table := tmp_path / "t.csv", index=False)
    assert main(["learn", str(table), "--method", "tree", "--floor", "1", "-o", str(tmp_path / "g.json")]) == 0
    assert not wb.read_graph(tmp_path / "g.json").edges


@pytest.mark.usefixtures("registered_learner")
@pytest.mark.parametrize("arguments", [{"block": "group"}, {"start": nx.DiGraph()}])
def test_argument_needs_the_learners_capability(chain_frame, arguments):
    with raises_code(wb.InvalidParameterError, "incompatible_arguments"):
        wb.learn(chain_frame.assign(group=np.arange(500) % 25), "tree", **arguments)


def test_pc_uses_the_first_applicable_independence_test(chain_frame, monkeypatch):
    class AlwaysDependent:
        cost = 1

        def run_tests(self, tests):
            ones = np.ones(len(tests))
            return IndependenceResults(ones, ones, ones, p_value=0 * ones)

    assert len(wb.learn(chain_frame, "pc").edges) == 2
    registry = {"toy": lambda task, columns: AlwaysDependent()} | independence_tests.INDEPENDENCE_TESTS
    monkeypatch.setattr(independence_tests, "INDEPENDENCE_TESTS", registry)
    assert len(wb.learn(chain_frame, "pc").edges) == 3


def test_registered_estimator_answers_under_its_own_name(chain_frame, monkeypatch):
    def estimate_no_change(sample, question, identification):
        return replace(estimate_natural_course(sample, question, identification), estimator_name="toy")

    monkeypatch.setitem(ESTIMATORS, IdentificationMethod.ADJUSTMENT, estimate_no_change)
    result = wb.effect(wb.fit(nx.DiGraph([("a", "b")]), chain_frame + 0.125), "b", {"a": 1.0}, versus={"a": 0.0})
    assert (result.estimator, result.change.low) == ("toy", 0)


def test_registered_format_is_written_read_and_offered(monkeypatch, tmp_path):
    def write_marks(graph, edge_table):
        return b"marks\n" + json.dumps(graph.edges).encode()

    def parse_marks(data, suffix):
        if not data.startswith(b"marks\n"):
            return None
        builder = GraphBuilder()
        for source, target, marks in json.loads(data[6:]):
            builder.add_edge(tuple(map(Mark, marks)), source, target)
        return builder

    monkeypatch.setitem(FORMATS, "marks", GraphFormat("marks", "Marks", ".marks", "A toy.", write_marks, parse_marks))
    wb.write_graph(nx.DiGraph([("a", "b")], hidden_causes=[("a", "b")]), tmp_path / "g.marks")
    graph = wb.read_graph(tmp_path / "g.marks")
    assert (list(graph.edges), graph.graph["hidden_causes"]) == ([("a", "b")], [("a", "b")])
    project = wb.Project(create_tutoring_project())
    project.start_manual_graph()
    assert any("Marks" in " ".join(box.options) for box in open_page("export", project.path).selectbox)

from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.assertions import raises_code
from workbench.graph.causal_graph import CausalGraph, Edge, Mark, from_networkx, to_networkx


@pytest.mark.parametrize(
    ("first", "second"), [marks for marks in product(Mark, repeat=2) if {*marks} != {Mark.TAIL, Mark.CIRCLE}]
)
def test_from_edges_keeps_the_mark_at_each_endpoint(first, second):
    graph = CausalGraph.from_edges("ab", [Edge("a", "b", (first, second))])
    [edge] = graph.edges
    assert dict(zip(edge[:2], edge.marks, strict=True)) == {"a": first, "b": second}
    assert graph == CausalGraph.from_edges("ab", [Edge("b", "a", (second, first))])


def test_latent_nodes_survive_networkx_round_trip():
    graph = nx.DiGraph([("u", "a"), ("u", "b")])
    graph.nodes["u"]["latent"] = True
    assert dict(to_networkx(*from_networkx(graph)).nodes(data="latent")) == {"a": None, "b": None, "u": True}


def test_fit_treats_a_latent_node_as_unmeasured(tmp_path):
    rng = np.random.default_rng(0)
    latent = rng.random(4000) < 0.5
    treatment = latent ^ (rng.random(4000) < 0.2)
    frame = pd.DataFrame({"u": latent, "t": treatment, "y": treatment + 2 * latent + rng.normal(size=4000)})
    graph = nx.DiGraph([("u", "t"), ("u", "y"), ("t", "y")])
    assert wb.effect(wb.fit(graph, frame), "y", {"t": True}, versus={"t": False}).change.low == pytest.approx(
        1, abs=0.2
    )
    graph.nodes["u"]["latent"] = True
    wb.write_graph(graph, tmp_path / "g.json")
    for candidate in (graph, wb.read_graph(tmp_path / "g.json")):
        with pytest.raises(wb.NotIdentifiedError):
            wb.effect(wb.fit(candidate, frame), "y", {"t": True}, versus={"t": False})


@pytest.mark.parametrize("key", ["direction_know", "Direction_Known", "directionknown"])
def test_misspelled_edge_attribute_is_an_error(key):
    with raises_code(wb.InvalidGraphError, "unknown_graph_attribute"):
        from_networkx(nx.DiGraph([("a", "b", {key: False})]))


def test_other_attributes_are_accepted():
    graph = nx.DiGraph([("a", "b", {"weight": 1, "direction_share": 0.5, "color": "red"})])
    graph.nodes["a"]["label"] = "A"
    assert from_networkx(graph)[0].directed_edges == {("a", "b")}

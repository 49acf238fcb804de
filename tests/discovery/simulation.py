"""Simulation of small tables from graphs in text notation, and conversion of graphs to that notation."""

import networkx as nx
import numpy as np
import pandas as pd

DATA_KINDS = ("numbers", "categories", "mixed")


def parse_edges(text):
    return [tuple(token.split(">")) for token in text.split() if ">" in token]


def simulate_frame(text, kind="numbers", row_count=2000, seed=0):
    """Simulate data from a DAG such as "a>b b>c d". If `kind` is "mixed", every second column is binary."""
    rng, graph = np.random.default_rng(seed), nx.DiGraph(parse_edges(text))
    graph.add_nodes_from(token for token in text.split() if ">" not in token)
    effects, columns = {}, {}
    for index, node in enumerate(nx.lexicographical_topological_sort(graph)):
        linear_predictor = sum(
            (rng.uniform(0.6, 1) * effects[parent] for parent in graph.pred[node]), np.zeros(row_count)
        )
        if kind == "categories" or (kind == "mixed" and index % 2):
            state = 1.5 * linear_predictor + rng.logistic(size=row_count) > 0
            effects[node], columns[node] = 2.0 * state - 1, np.where(state, "yes", "no")
        else:
            columns[node] = linear_predictor + rng.standard_normal(row_count)
            effects[node] = columns[node] / columns[node].std()
    return pd.DataFrame(columns)


def format_edge_marks(result):
    """Return the edges of `result` as sorted text: "a>b" if oriented, and "a-b" otherwise."""
    edges = result.graph.edges(data="direction_known")
    return " ".join(sorted(f"{a}>{b}" if is_oriented else "-".join(sorted([a, b])) for a, b, is_oriented in edges))


def get_skeleton(edges):
    return {frozenset(edge) for edge in edges}


def simulate_linear(edges, row_count=6000):
    dag, rng, values = nx.DiGraph(edges), np.random.default_rng(1), {}
    for name in nx.topological_sort(dag):
        values[name] = sum((0.8 * values[parent] for parent in dag.pred[name]), rng.standard_normal(row_count))
    return pd.DataFrame({name: column for name, column in values.items() if name != "hidden"})


TARGETS = {"set m": ["m"], "set y": ["y"]}


def simulate_chain(row_count=1500, mean=2.0, deviation=0.5):
    """Simulate x → m → y with slopes of 0.8. Two of the three conditions set a variable."""
    rng, condition = np.random.default_rng(3), np.repeat(["control", *TARGETS], row_count)
    x, m_noise, y_noise = rng.standard_normal((3, len(condition)))
    m = np.where(condition == "set m", mean + deviation * m_noise, 0.8 * x + m_noise)
    y = np.where(condition == "set y", mean + deviation * y_noise, 0.8 * m + y_noise)
    return pd.DataFrame({"x": x, "m": m, "y": y, "condition": condition})

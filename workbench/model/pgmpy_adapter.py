"""Conversion to and from pgmpy. Only this module imports it, and lazily, because that takes seconds."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np

from workbench.data.variables import format_state
from workbench.errors import InvalidParameterError
from workbench.graph.causal_graph import CausalGraph, from_networkx
from workbench.messages import quote_name
from workbench.model.bins import DiscreteVariable
from workbench.model.cpt import ProbabilityTable, validate_cpt_values
from workbench.model.inference.circuit import CptMapping


def build_pgmpy_network(variables: Mapping[str, DiscreteVariable], tables: CptMapping, graph: nx.DiGraph) -> Any:
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    network = DiscreteBayesianNetwork()
    network.add_nodes_from(graph)
    network.graph.update(graph.graph)
    for source, target, attributes in graph.edges(data=True):
        network.add_edge(source, target)
        network.edges[source, target].update(attributes)
    for name, table in tables.items():
        *parent_sizes, cardinality = table.values.shape
        parents, values = list(table.parents), table.values.reshape(-1, cardinality).T
        state_names = {member: list(variables[member].states) for member in (name, *parents)}
        network.add_cpds(TabularCPD(name, cardinality, values, parents or None, parent_sizes or None, state_names))
    return network


def parse_pgmpy_network(network: Any) -> tuple[dict[str, DiscreteVariable], CptMapping, CausalGraph]:
    """Return the variables, CPTs and graph of the pgmpy DiscreteBayesianNetwork `network`."""
    from pgmpy.models import DiscreteBayesianNetwork

    if not isinstance(network, DiscreteBayesianNetwork):
        raise InvalidParameterError(
            f"network must be a pgmpy DiscreteBayesianNetwork, got {type(network).__name__}.", code="invalid_type"
        )
    cpds = {cpd.variable: cpd for cpd in network.get_cpds()}
    for node in network:
        if node not in cpds or set(cpds[node].variables[1:]) != set(network.predecessors(node)):
            raise InvalidParameterError(
                f"{quote_name(node)} has no table that matches its parents. Fit the network first.", code="missing_cpt"
            )
    variables, tables = {}, {}
    for node in network:
        cpd = cpds[node]
        values = np.moveaxis(np.asarray(cpd.values, float), 0, -1)
        for axis, parent in enumerate(cpd.variables[1:]):  # a CPD may list a parent's states in a different order
            parent_states, cpd_states = cpds[parent].state_names[parent], list(cpd.state_names[parent])
            if set(parent_states) != set(cpd_states):
                raise InvalidParameterError(
                    f"The table of {quote_name(node)} has other states for {quote_name(parent)}. Align them.",
                    code="state_mismatch",
                )
            values = values.take([cpd_states.index(state) for state in parent_states], axis)
        variables[str(node)] = DiscreteVariable(str(node), tuple(map(format_state, cpd.state_names[node])))
        tables[str(node)] = ProbabilityTable(tuple(map(str, cpd.variables[1:])), validate_cpt_values(str(node), values))
    return variables, tables, from_networkx(network)[0]

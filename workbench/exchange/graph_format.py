"""The interface of a graph file format. `exchange.graphs.FORMATS` is the registry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from workbench.data.readers.documents import FileFormat
from workbench.exchange.graph_builder import GraphBuilder
from workbench.graph.causal_graph import CausalGraph, make_pair
from workbench.messages import format_names, format_pairs

LAGS_LOSS = {"lags": "Each lagged copy is a variable of its own here. JSON also says that the edges repeat."}
UNDIRECTED_LOSS = {"undirected_edges": "Unsettled links are written one way round, with direction_known false: {}."}
AMBIGUITY_LOSS = {
    "ambiguous_triples": "This format cannot say that two unsettled links may both point at {}, so ranges worked out "
    "from it may be too narrow. JSON keeps that."
}


@dataclass(frozen=True)
class GraphFormat(FileFormat):
    """How to write a graph in one format, and how to recognize and read it.

    Attributes
    ----------
    write
        Called with the graph and its table of edges, after `sanitize_name` has been applied to the nodes.
    parse
        Called with a file's bytes and lowercase suffix. Returns None if the file is not in this format.
    losses
        A message template for each feature of a graph that the format cannot express; see `describe_losses`.
    """

    write: Callable[[CausalGraph, pd.DataFrame], bytes]
    parse: Callable[[bytes, str], GraphBuilder | None] = lambda data, suffix: None
    sanitize_name: Callable[[str], str] = str
    losses: Mapping[str, str] = field(default_factory=dict)

    def describe_losses(self, graph: CausalGraph) -> list[str]:
        connected = {name for edge in graph.edges for name in edge[:2]}
        # An ambiguous triple with one directed edge into its middle node is recovered when the file is read.
        middles = {
            m for a, m, b in graph.ambiguous_triples if {make_pair(a, m), make_pair(b, m)} <= graph.undirected_edges
        }
        features = {
            "isolated_nodes": format_names(name for name in graph.nodes if name not in connected),
            "lags": graph.lags,
            "undirected_edges": format_pairs(graph.undirected_edges),
            "bidirected_edges": format_pairs(graph.bidirected_edges, "↔"),
            "possibly_confounded_pairs": format_pairs(graph.possibly_confounded_pairs),
            "ambiguous_triples": format_names(sorted(middles)),
        }
        return [template.format(features[feature]) for feature, template in self.losses.items() if features[feature]]

"""Statistics for reviewing edges, other than their weights: direction hints, Markov network and sign reversal."""

from workbench.caching import memoize
from workbench.data.variables import is_numeric_column
from workbench.graph.causal_graph import Pair
from workbench.project import results
from workbench.project.state import DatasetSource, ProjectState
from workbench.review.direction_hint import infer_anm_direction
from workbench.review.markov_network import learn_markov_network
from workbench.review.ranking import RankedEdge
from workbench.stats.preparation import prepare_table


@memoize(maxsize=256)
def get_direction_hint(source: DatasetSource, endpoints: Pair) -> int | None:
    """Return `infer_anm_direction` for `endpoints`, or None if either is categorical or time orients the edge."""
    dataset = results.get_dataset(source)
    columns, series = [dataset.frame[name] for name in endpoints], dataset.series
    if not all(map(is_numeric_column, columns)) or (series and any(map(series.time_axis.get_lag, endpoints))):
        return None
    return infer_anm_direction(*(column.to_numpy() for column in columns))


def get_markov_network(project: ProjectState, backward: bool) -> list[Pair]:
    """Return the Markov network's edges over the graph's variables, which may be a subset of the table's columns."""
    return _learn_cached_markov_network(project.source, results.get_reviewed_graph(project).pdag.nodes, backward)


@memoize(maxsize=4)
def _learn_cached_markov_network(source: DatasetSource, nodes: tuple[str, ...], backward: bool) -> list[Pair]:
    return learn_markov_network(prepare_table(results.get_dataset(source).frame.filter(nodes)), backward)


def has_sign_reversal(project: ProjectState, ranked_edge: RankedEdge) -> bool:
    """Return whether the marginal sign of `ranked_edge` is opposite to its sign given the target's other parents."""
    edge = ranked_edge.edge
    _, marginal_sign, _ = results.get_weight_function(project.source)(edge.source, edge.target, ())
    return marginal_sign * ranked_edge.sign < 0

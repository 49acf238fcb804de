"""Ground graphs: the dependencies of a relational model, instantiated on the items of a skeleton."""

from collections.abc import Iterable

import networkx as nx
import numpy as np

from workbench.errors import InvalidParameterError
from workbench.relational.dependencies import RelationalVariable, validate_relational_variable
from workbench.relational.model import RelationalModel
from workbench.relational.skeleton import Skeleton
from workbench.relational.walks import compute_terminal_sets, terminal_set

GroundNode = tuple[str, str]  # (item key, attribute)


def ground_graph(model: RelationalModel, skeleton: Skeleton) -> nx.DiGraph:
    """Build the ground graph of `model` on `skeleton`.

    Parameters
    ----------
    model : RelationalModel
        The model whose dependencies are instantiated.
    skeleton : Skeleton
        The items and their links.

    Returns
    -------
    networkx.DiGraph
        Nodes are (key, attribute) tuples. Each edge has the boolean attribute `direction_known`.

    Raises
    ------
    WorkbenchError
        If the schemas of `model` and `skeleton` differ, or following a path exceeds the step limit.

    Examples
    --------
    >>> from workbench.relational.examples import COMPANY, company_tables
    >>> from workbench.relational.ground import ground_graph
    >>> skeleton = wb.link_tables(company_tables(50)).skeleton
    >>> ground_graph(COMPANY, skeleton).has_edge(("E0001", "Competence"), ("E0001", "Salary"))
    True
    """
    classes = model.schema.class_by_attribute
    items = {attribute: np.arange(skeleton.count_items(name)) for attribute, name in classes.items()}
    return _build_ground_subgraph(model, skeleton, items)


def build_local_ground_graph(
    model: RelationalModel,
    skeleton: Skeleton,
    item_class: str,
    key: object,
    *,
    radius: int = 1,
    max_node_count: int = 40,
) -> nx.DiGraph:
    """Build only the ground subgraph within `radius` edges of the attributes of the item `key`.

    Above `max_node_count` nodes, the node budget is divided among the dependencies, and
    `graph.graph["left_out"]` counts the omitted nodes.
    """
    item = skeleton.get_item_index(item_class, key)
    included = {attribute: np.array([item]) for attribute in model.schema.attributes[item_class]}
    omitted: set[tuple[str, int]] = set()
    both_directions = [oriented for dependency in model.dependencies for oriented in (dependency, dependency.reverse)]
    for _ in range(radius):
        reached = [
            (cause, np.unique(compute_terminal_sets(skeleton, path, included[effect]).indices))
            for path, cause, effect in both_directions
            if effect in included
        ]
        for index, (attribute, items) in enumerate(sorted(reached, key=lambda entry: len(entry[1]))):
            previous_items = included.get(attribute, items[:0])
            new_items = np.setdiff1d(items, previous_items)
            quota = max(0, -((sum(map(len, included.values())) - max_node_count) // (len(reached) - index)))
            included[attribute] = np.concatenate([previous_items, new_items[:quota]])
            omitted.update((attribute, item) for item in new_items[quota:].tolist())
    graph = _build_ground_subgraph(model, skeleton, included)
    omitted -= {(attribute, item) for attribute, items in included.items() for item in items.tolist()}
    graph.graph["left_out"] = len(omitted)
    return graph


def _build_ground_subgraph(model: RelationalModel, skeleton: Skeleton, items: dict[str, np.ndarray]) -> nx.DiGraph:
    """Build the ground subgraph induced by `items`, which holds item indices by attribute."""
    if not model.schema.has_same_structure(skeleton.schema):
        raise InvalidParameterError(
            "The model and the skeleton have different schemas. Build both from one schema.", code="schema_mismatch"
        )
    classes = model.schema.class_by_attribute
    nodes = {name: [(key, name) for key in skeleton.keys[classes[name]][items[name]].tolist()] for name in items}
    graph = nx.DiGraph()
    graph.add_nodes_from(node for attribute in sorted(nodes) for node in nodes[attribute])
    for dependency in model.dependencies:
        path, cause, effect = dependency
        if cause in items and effect in items:
            rows, columns = compute_terminal_sets(skeleton, path, items[effect])[:, items[cause]].nonzero()
            edges = ((nodes[cause][j], nodes[effect][i]) for i, j in zip(rows.tolist(), columns.tolist(), strict=True))
            graph.add_edges_from(edges, direction_known=dependency.pair not in model.unsettled)
    return graph


def is_d_separated(
    model: RelationalModel,
    skeleton: Skeleton,
    first: Iterable[RelationalVariable],
    second: Iterable[RelationalVariable],
    given: Iterable[RelationalVariable] = (),
) -> bool:
    """Return whether `given` d-separates `first` and `second` from every base item of `skeleton`.

    Parameters
    ----------
    model : RelationalModel
        The model to ground.
    skeleton : Skeleton
        The items and their links.
    first, second : iterable of (path, attribute)
        The two sets of relational variables. All paths must start at the same item class.
    given : iterable of (path, attribute), optional
        The conditioning set.

    Returns
    -------
    bool
        False refutes the independence. True does not prove it for other skeletons.

    Raises
    ------
    WorkbenchError
        If a variable is invalid, the paths start at different item classes, or the schemas differ.

    Examples
    --------
    >>> from workbench.relational.examples import COMPANY, company_tables
    >>> from workbench.relational.ground import is_d_separated
    >>> skeleton = wb.link_tables(company_tables(50)).skeleton
    >>> is_d_separated(COMPANY, skeleton, [(["Employee"], "Competence")], [(["Employee"], "Salary")])
    False
    """
    groups = [[RelationalVariable(tuple(path), name) for path, name in group] for group in (first, second, given)]
    variables = [variable for group in groups for variable in group]
    for variable in variables:
        validate_relational_variable(model.schema, variable)
    if len(starts := sorted({variable.path[0] for variable in variables})) != 1:
        raise InvalidParameterError(
            f"The paths in `first`, `second` and `given` must start from one table; got {starts}.", code="invalid_path"
        )
    graph = ground_graph(model, skeleton)
    for key in skeleton.keys[starts[0]]:
        u, v, w = (
            {(item, name) for path, name in group for item in terminal_set(skeleton, path, key)} for group in groups
        )
        u, v = u - w, v - w
        if u and v and (u & v or not nx.is_d_separator(graph, u, v, w)):
            return False
    return True

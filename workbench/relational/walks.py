"""Terminal sets under path semantics: the last items of all walks that follow a path and repeat no item.

A product of incidence matrices would let a walk revisit an item. Walks are therefore enumerated in
batches, and each stores only the items whose class occurs again in the path.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from workbench.errors import LimitExceededError
from workbench.messages import format_path
from workbench.relational.schema import RelationalPath
from workbench.relational.skeleton import Skeleton

_MAX_STEP_COUNT = 100_000_000
_STEPS_PER_BATCH = 500_000

_Walks = dict[int, np.ndarray]  # by position in the path, the item index of each walk


class TooManyWalksError(LimitExceededError):
    """Enumerating the walks along a path would exceed the step limit."""


def terminal_set(skeleton: Skeleton, path: RelationalPath, key: object) -> list[str]:
    """Return the keys of the items that `path` reaches from one item, by walks that repeat no item.

    Parameters
    ----------
    skeleton : Skeleton
        The items and their links.
    path : sequence of str
        A relational path of alternating entities and relationships.
    key : object
        The key of an item of the class `path[0]`, compared as a string.

    Returns
    -------
    list of str
        Keys of items of the class `path[-1]`.

    Raises
    ------
    WorkbenchError
        If `path` is invalid, `key` is unknown, or following `path` exceeds the step limit.

    Examples
    --------
    >>> from workbench.relational.examples import COMPANY
    >>> from workbench.relational.skeleton import Skeleton
    >>> from workbench.relational.walks import terminal_set
    >>> entities = {"Employee": ["Ada"], "Product": ["Laptop"]}
    >>> skeleton = Skeleton.from_keys(COMPANY.schema, entities, {"Develops": entities})
    >>> terminal_set(skeleton, ["Employee", "Develops", "Product"], "Ada")
    ['Laptop']
    """
    skeleton.schema.validate_path(path := tuple(path))
    reached = compute_terminal_sets(skeleton, path, np.array([skeleton.get_item_index(path[0], key)]))
    return skeleton.keys[path[-1]][reached.indices].tolist()


def compute_terminal_sets(
    skeleton: Skeleton, path: RelationalPath, starts: np.ndarray | None = None
) -> sparse.csr_array:
    """Return a binary matrix of the items that `path` reaches, one row per item of `starts` (default: all)."""
    starts = np.arange(skeleton.count_items(path[0])) if starts is None else starts
    blocks = [
        _count_pairs(rows, walks[len(path) - 1], (start_count, skeleton.count_items(path[-1]))).sign()
        for start_count, rows, walks in _iter_walk_batches(skeleton, path, starts, len(path) - 1)
    ]
    return sparse.vstack(blocks, format="csr")


def compute_terminal_sums(skeleton: Skeleton, path: RelationalPath, values: np.ndarray) -> np.ndarray:
    """Sum `values`, which has a row per item of the last class, over each item's terminal set of `path`.

    A path may end by fanning out from a hub, such as a department, to items with only one walk back to it.
    Enumerating those walks is quadratic in the size of the hub. Instead each hub is summed once, and the
    few items that a start cannot reach without a repeat are subtracted.
    """
    hub_position = len(path) - 1
    while hub_position and not skeleton.schema.is_to_many[path[hub_position], path[hub_position - 1]]:
        hub_position -= 1
    reverse_walks = _trace_walks_to_hub(skeleton, path, hub_position)
    values, hub_count = values[reverse_walks[len(path) - 1]], skeleton.count_items(path[hub_position])
    hub_by_item, indices = reverse_walks[hub_position], np.arange(len(values))
    totals = _count_pairs(hub_by_item, indices, (hub_count, len(values))) @ values
    descendants = {
        position: _count_pairs(items, indices, (skeleton.count_items(path[position]), len(values)))
        for position, items in reverse_walks.items()
        if position > hub_position and path[position] in path[:hub_position]
    }
    starts, sums = np.arange(skeleton.count_items(path[0])), []
    for start_count, rows, walks in _iter_walk_batches(skeleton, path, starts, hub_position, descendants):
        walk_counts = _count_pairs(rows, walks[hub_position], (start_count, hub_count))
        sums.append(walk_counts.sign() @ totals)
        if descendants and len(rows):
            walk, item = _find_walk_collisions(path, walks, hub_position, descendants, hub_by_item)
            excluded = _count_pairs(rows[walk], item, (start_count, len(values))).tocoo()
            if excluded.nnz:  # an item is unreachable if every walk to its hub excludes it
                excluded.data = 1.0 * (excluded.data == walk_counts[excluded.row, hub_by_item[excluded.col]])
                sums[-1] -= excluded @ values
    return np.concatenate(sums)


def _trace_walks_to_hub(skeleton: Skeleton, path: RelationalPath, hub_position: int) -> _Walks:
    """Return the unique walk, if any, from each item of the last class of `path` back to `hub_position`."""
    last = len(path) - 1
    walks = {last: np.arange(skeleton.count_items(path[last]))}
    for position in range(last - 1, hub_position - 1, -1):
        walks = _extend_walks(skeleton, path, walks, position + 1, position)[1]
    return walks


def _find_walk_collisions(
    path: RelationalPath,
    walks: _Walks,
    hub_position: int,
    descendants: dict[int, sparse.csr_array],
    hub_by_item: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (walk, item) pairs where the item's walk back to the same hub intersects that walk."""
    collisions = [
        matrix[walks[earlier]]
        for later, matrix in descendants.items()
        for earlier in range(hub_position)
        if path[earlier] == path[later]
    ]
    walk, item = sum(collisions[1:], collisions[0]).nonzero()
    same_hub = walks[hub_position][walk] == hub_by_item[item]
    return walk[same_hub], item[same_hub]


def _iter_walk_batches(
    skeleton: Skeleton,
    path: RelationalPath,
    starts: np.ndarray,
    last_position: int,
    descendants: dict[int, sparse.csr_array] | None = None,
) -> Iterator[tuple[int, np.ndarray, _Walks]]:
    """Yield the walks from `starts` up to `last_position`, in batches.

    Each batch is (number of starts, index of each walk's start within the batch, the walks' items).
    """
    step_counts = np.zeros(skeleton.count_items(path[last_position]))
    for position in range(last_position, 0, -1):
        step_counts = skeleton.incidence_matrices[path[position - 1], path[position]] @ (step_counts + 1)
        for later, matrix in (descendants or {}).items():
            if path[later] == path[position - 1]:
                step_counts += np.diff(matrix.indptr)
    cumulative_steps = np.cumsum(step_counts[starts])
    if len(cumulative_steps) and cumulative_steps[-1] > _MAX_STEP_COUNT:
        raise TooManyWalksError(
            f"Following {format_path(path)} from every row takes over {_MAX_STEP_COUNT:,} steps, which is the limit. "
            "Allow fewer hops.",
            code="too_many_walks",
        )
    boundaries = [0, *(np.flatnonzero(np.diff(cumulative_steps // _STEPS_PER_BATCH)) + 1), len(starts)]
    for low, high in pairwise(boundaries):
        rows, walks = np.arange(high - low), {0: starts[low:high]}
        for position in range(1, last_position + 1):
            parent, walks = _extend_walks(skeleton, path, walks, position - 1, position)
            rows = rows[parent]
            walks = {i: items for i, items in walks.items() if i == position or path[i] in path[position + 1 :]}
        yield high - low, rows, walks


def _extend_walks(
    skeleton: Skeleton, path: RelationalPath, walks: _Walks, from_position: int, to_position: int
) -> tuple[np.ndarray, _Walks]:
    """Extend `walks` by one step in every way that repeats no item; return parent indices and new walks."""
    reached = skeleton.incidence_matrices[path[from_position], path[to_position]][walks[from_position]]
    parent, items = np.repeat(np.arange(reached.shape[0]), np.diff(reached.indptr)), reached.indices
    for position, visited in walks.items():
        if path[position] == path[to_position]:
            is_new = visited[parent] != items
            parent, items = parent[is_new], items[is_new]
    return parent, {position: visited[parent] for position, visited in walks.items()} | {to_position: items}


def _count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix of how often each (row, column) pair occurs in `rows` and `columns`."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)

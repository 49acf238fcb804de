"""Plans variable elimination: the order of pairwise factor products and of summing out variables."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

FactorScope = tuple[int, ...]

_MAX_ATTEMPTS, _CELLS_PER_ATTEMPT = 20, 3e6
_INTRACTABLE_CELL_COUNT = 1e10
_INTRACTABLE_DEGREE = 30


class EliminationPlan(NamedTuple):
    """The steps of variable elimination, as flat arrays.

    The leaf factors are indexed first, then the result of each step. `scopes` concatenates their scopes.
    """

    cardinalities: np.ndarray
    scopes: np.ndarray
    scope_offsets: np.ndarray
    leaf_offsets: np.ndarray  # the offset of each leaf factor in the flat array of entries
    steps: np.ndarray  # rows of: left factor, right factor, variable summed out or -1


@lru_cache(maxsize=128)
def plan_elimination(scopes: tuple[FactorScope, ...], cardinalities: tuple[int, ...]) -> tuple[EliminationPlan, float]:
    """Return a plan for `scopes` and its cell count without evidence. Each variable needs at least two scopes."""
    best = _build_plan(_find_elimination_order(scopes, cardinalities, cardinalities), scopes, cardinalities)
    rng = np.random.default_rng(0)
    # The cost of greedy orders varies tenfold, so retry an expensive plan with randomly perturbed weights.
    for attempt in range(1, _MAX_ATTEMPTS):
        if not attempt * _CELLS_PER_ATTEMPT < best[1] < _INTRACTABLE_CELL_COUNT:
            break
        weights = (cardinalities * rng.lognormal(0, 0.4, len(cardinalities))).tolist()
        candidate = _build_plan(_find_elimination_order(scopes, cardinalities, weights), scopes, cardinalities)
        if candidate[1] < best[1]:
            best = candidate
    return best


def _build_plan(
    order: Sequence[int], leaf_scopes: tuple[FactorScope, ...], cardinalities: tuple[int, ...]
) -> tuple[EliminationPlan, float]:
    """Return the bucket elimination plan for `order`, and the total cell count of its intermediate factors."""

    def count_cells(scope: FactorScope) -> float:
        return math.exp(min(sum(math.log(cardinalities[variable]) for variable in scope), 600))

    rank = {variable: position for position, variable in enumerate(order)}
    buckets: list[list[int]] = [[] for _ in order]
    scopes, steps = list(leaf_scopes), []
    for factor, scope in enumerate(leaf_scopes):
        buckets[min(map(rank.__getitem__, scope))].append(factor)
    for variable, bucket in zip(order, buckets, strict=True):
        left, *other_factors = sorted(bucket, key=lambda factor: count_cells(scopes[factor]))
        for right in other_factors:
            summed_variable = variable if right == other_factors[-1] else -1
            scopes.append(tuple(sorted({*scopes[left], *scopes[right]} - {summed_variable}, key=rank.__getitem__)))
            steps.append((left, right, summed_variable))
            left = len(scopes) - 1
        if scopes[left]:
            buckets[rank[scopes[left][0]]].append(left)
    arrays = (
        cardinalities,
        [variable for scope in scopes for variable in scope],
        np.cumsum([0, *map(len, scopes)]),
        np.cumsum([0, *(math.prod(cardinalities[variable] for variable in scope) for scope in leaf_scopes)]),
        np.reshape(steps, (-1, 3)),
    )
    plan = EliminationPlan(*(np.array(array, np.int64) for array in arrays))
    return plan, sum(map(count_cells, scopes[len(leaf_scopes) :]))


def _find_elimination_order(
    scopes: Sequence[FactorScope], cardinalities: Sequence[int], weights: Sequence[float]
) -> list[int]:
    """Return a greedy weighted min-fill elimination order, with ties broken by the smallest factor."""
    neighbors: dict[int, set[int]] = {variable: set() for variable in range(len(cardinalities))}
    for scope in scopes:
        for variable in scope:
            neighbors[variable].update(set(scope) - {variable})

    def compute_cost(variable: int) -> tuple[float, float, int]:
        adjacent = neighbors[variable]
        if len(adjacent) > _INTRACTABLE_DEGREE:
            return math.inf, len(adjacent), variable
        fill_weight = sum(weights[a] * weights[b] for a in adjacent for b in adjacent - neighbors[a] if a < b)
        return (fill_weight, cardinalities[variable] * math.prod(cardinalities[other] for other in adjacent), variable)

    costs, order = {variable: compute_cost(variable) for variable in neighbors}, []
    while costs:
        fill_weight, _, variable = min(costs.values())
        order.append(variable)
        del costs[variable]
        adjacent = neighbors.pop(variable)
        for other in adjacent:
            neighbors[other] = (neighbors[other] | adjacent) - {other, variable}
        for other in adjacent.union(*(neighbors[other] for other in adjacent)) if fill_weight else adjacent:
            costs[other] = compute_cost(other)
    return order

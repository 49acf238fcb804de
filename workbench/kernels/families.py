"""Graph representation and cached local scores, shared by hill climbing and the order search.

A graph is an array with one row per family (a child and its parents): hash, local score, parent count, and
the parents in ascending order. Scores are fixed-point, so sums are exact and ties between Markov equivalent
graphs do not depend on rounding.
"""

import weakref
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import typeof

from workbench.kernels.columns import EncodedColumns, ScratchBuffers, allocate_scratch
from workbench.kernels.compiled import (
    RECORD_WORD_COUNT,
    compile_inline,
    compile_kernel,
    compile_subroutine,
    load_record,
    store_record,
)
from workbench.kernels.gaussian import allocate_gaussian_workspace, score_gaussian_neighbors
from workbench.kernels.scores import BDEU, ScoreParameters, compute_local_score, is_promising_parent

HASH, SCORE, PARENT_COUNT, PARENTS = range(4)
FIXED_POINT_SCALE = 2**20
TOLERANCE = FIXED_POINT_SCALE // 1000  # a smaller gain is a tie
UNKNOWN_SCORE = -(2**62)
_FORCED_EDGE_BONUS = 2**47  # larger than any score that data can produce
_MAX_UNSCREENED_COLUMNS = 12  # up to this count, every column is a candidate parent


class ScoredTable(NamedTuple):
    """Rows, and the scoring rule that was precomputed for them."""

    columns: EncodedColumns
    score: ScoreParameters


class FamilyScorer(NamedTuple):
    """Local score cache of one thread. Only `memo` is shared, and its values do not depend on the writer."""

    table: ScoredTable
    table_addresses: np.ndarray  # [child]: the record of a table with some of the rows to use instead, or 0
    scratch: ScratchBuffers
    allowed: np.ndarray  # [child, parent]
    forced: np.ndarray  # [child, parent]
    hashes: np.ndarray  # [0, child] and [1, parent]: Zobrist keys, combined by xor into a family's hash
    memo: np.ndarray  # [slot]: (hash xor score, score), so that a torn write never matches
    neighbor_keys: np.ndarray
    neighbor_scores: np.ndarray  # [slot, column]: the score with that parent toggled
    gaussian_workspace: np.ndarray  # empty unless every column is modeled as Gaussian
    stop: np.ndarray


def make_scorers(
    table: ScoredTable,
    tables_by_children: Mapping[tuple[int, ...], ScoredTable],
    constraints: tuple[np.ndarray, np.ndarray],
    stop: np.ndarray,
    thread_count: int = 1,
    slot_count: int = 64,
) -> list[FamilyScorer]:
    """Return `thread_count` scorers that share one memo and each cache `slot_count` families per column.

    A child is scored on its entry in `tables_by_children`, if it has one, and otherwise on `table`.
    """
    column_count, table_addresses = len(table.columns.kind), _store_tables(table, tables_by_children)
    is_gaussian = all(
        score.is_linear.all() and score.rule != BDEU and not len(score.splines.covariance)
        for _, score in (table, *tables_by_children.values())
    )
    slot_count = 1 << (min(slot_count * column_count, 2**21 // column_count) - 1).bit_length()
    memo = np.zeros((1 if is_gaussian else 1 << min((slot_count * column_count // 2).bit_length(), 21), 2), np.int64)
    hashes = np.random.default_rng(0).integers(1, 2**63, (2, column_count))
    allowed, forced = (matrix.T.copy() for matrix in constraints)
    return [
        FamilyScorer(
            table=table,
            table_addresses=table_addresses,
            scratch=allocate_scratch(table.columns),
            allowed=allowed,
            forced=forced,
            hashes=hashes,
            memo=memo,
            neighbor_keys=np.zeros(slot_count, np.int64),
            neighbor_scores=np.empty((slot_count, column_count), np.int64),
            gaussian_workspace=allocate_gaussian_workspace(column_count) if is_gaussian else np.empty((0, 0)),
            stop=stop,
        )
        for _ in range(thread_count)
    ]


def _store_tables(default: ScoredTable, tables_by_children: Mapping[tuple[int, ...], ScoredTable]) -> np.ndarray:
    """Return the address of each child's table. The tables stay alive as long as the result does."""
    addresses, referents = np.zeros(len(default.columns.kind), np.int64), []
    for children, table in tables_by_children.items():
        assert typeof(table) == typeof(default)
        buffer = np.zeros(RECORD_WORD_COUNT, np.int64)
        _store_table(table, buffer)
        addresses[list(children)] = buffer.ctypes.data
        referents.append((table, buffer))
    weakref.finalize(addresses, referents.clear)
    return addresses


@compile_kernel
def _store_table(table: ScoredTable, buffer: np.ndarray) -> None:
    store_record(table, buffer)


def make_empty_families(scorer: FamilyScorer) -> np.ndarray:
    """Return the family array of the graph without edges."""
    families = np.zeros((len(scorer.allowed), PARENTS + len(scorer.allowed)), np.int64)
    families[:, HASH] = scorer.hashes[0]
    return families


def to_adjacency_matrix(families: np.ndarray) -> np.ndarray:
    """Return the adjacency matrix of `families`, indexed [parent, child]."""
    children, indices = np.nonzero(np.arange(len(families)) < families[:, PARENT_COUNT, None])
    matrix = np.zeros((len(families), len(families)), bool)
    matrix[families[children, PARENTS + indices], children] = True
    return matrix


@compile_inline
def get_family_parents(family: np.ndarray) -> np.ndarray:
    return family[PARENTS : PARENTS + family[PARENT_COUNT]]


@compile_subroutine
def has_parent(family: np.ndarray, column: int) -> bool:
    is_parent = False
    for index in range(PARENTS, PARENTS + family[PARENT_COUNT]):
        is_parent |= family[index] == column
    return is_parent


@compile_subroutine
def copy_family(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(PARENTS + source[PARENT_COUNT]):
        target[index] = source[index]


@compile_subroutine
def _write_toggled_parents(parents: np.ndarray, column: int, result: np.ndarray) -> int:
    """Write `parents` with `column` added or removed to `result`, which may alias it. Return the count."""
    parent_count, index = len(parents), 0
    while index < parent_count and parents[index] < column:
        result[index] = parents[index]
        index += 1
    if index < parent_count and parents[index] == column:
        for later_index in range(index + 1, parent_count):
            result[later_index - 1] = parents[later_index]
        return parent_count - 1
    for later_index in range(parent_count, index, -1):
        result[later_index] = parents[later_index - 1]
    result[index] = column
    return parent_count + 1


@compile_subroutine
def toggle_parent(family: np.ndarray, column: int, hashes: np.ndarray, score: int) -> None:
    """Add `column` to the parents of `family`, or remove it. `score` is the resulting local score."""
    family[PARENT_COUNT] = _write_toggled_parents(get_family_parents(family), column, family[PARENTS:])
    family[HASH] ^= hashes[1, column]
    family[SCORE] = score


@compile_inline
def get_toggled_score(scorer: FamilyScorer, child: int, family: np.ndarray, column: int) -> int:
    """Return the local score of `family` with `column` added to or removed from its parents."""
    slot = family[HASH] & (len(scorer.neighbor_keys) - 1)
    if scorer.neighbor_keys[slot] != family[HASH] or scorer.neighbor_scores[slot, column] == UNKNOWN_SCORE:
        _compute_toggled_score(scorer, child, family, column)
    return scorer.neighbor_scores[slot, column]


@compile_subroutine
def _compute_toggled_score(scorer: FamilyScorer, child: int, family: np.ndarray, column: int) -> None:
    """Cache the score of `family` with `column` toggled. The Gaussian fast path caches every column."""
    slot = family[HASH] & (len(scorer.neighbor_keys) - 1)
    cached_scores, forced, parents = scorer.neighbor_scores[slot], scorer.forced[child], get_family_parents(family)
    table, bonus = load_record(scorer.table_addresses[child], scorer.table), 0
    for parent in parents:
        bonus += _FORCED_EDGE_BONUS * forced[parent]
    if len(scorer.gaussian_workspace):
        scorer.neighbor_keys[slot] = family[HASH]
        row_count, scores = table.columns.codes.shape[1], scorer.gaussian_workspace[0]
        score_gaussian_neighbors(
            table.columns.covariance, table.score, row_count, child, parents, scorer.gaussian_workspace
        )
        for other in range(len(cached_scores)):
            cached_scores[other] = (
                np.int64(scores[other] * FIXED_POINT_SCALE) + bonus + _FORCED_EDGE_BONUS * forced[other]
            )
        for parent in parents:
            cached_scores[parent] -= 2 * _FORCED_EDGE_BONUS * forced[parent]
        return
    if scorer.neighbor_keys[slot] != family[HASH]:
        scorer.neighbor_keys[slot] = family[HASH]
        for other in range(len(cached_scores)):
            cached_scores[other] = UNKNOWN_SCORE
    key, use_logistic = family[HASH] ^ scorer.hashes[1, column], True
    can_use_logistic = table.score.has_numeric_features and not table.score.is_linear[child]
    if can_use_logistic and not (table.score.is_approximate or forced[column] or has_parent(family, column)):
        use_logistic = is_promising_parent(table.columns, table.score, child, parents, column, scorer.scratch)
        key = key if use_logistic else ~key
    memo_entry = scorer.memo[key & (len(scorer.memo) - 1)]
    value = memo_entry[1]
    if memo_entry[0] ^ value != key and not scorer.stop[0]:
        members = scorer.scratch.members
        parent_count = _write_toggled_parents(parents, column, members)
        members[parent_count] = child
        bonus += _FORCED_EDGE_BONUS * forced[column] * (parent_count - len(parents))
        local_score = compute_local_score(
            table.columns, table.score, members[: parent_count + 1], use_logistic, scorer.scratch
        )
        value = np.int64(local_score * FIXED_POINT_SCALE) + bonus
        memo_entry[0], memo_entry[1] = key ^ value, value
    cached_scores[column] = value


@compile_subroutine
def initialize_candidates(
    scorer: FamilyScorer, empty_families: np.ndarray, candidates: np.ndarray, first_column: int
) -> None:
    """Mark in `candidates` the marginally dependent pairs, to which most moves are restricted.

    Threads with different values of `first_column` share the work through the memo.
    """
    column_count = len(candidates)
    is_screened = column_count > _MAX_UNSCREENED_COLUMNS and not len(scorer.gaussian_workspace)
    for offset in range(column_count):
        child = (first_column + offset) % column_count
        for column in range(child):
            is_candidate = not is_screened or scorer.forced[column, child]
            if is_candidate or get_toggled_score(scorer, child, empty_families[child], column) > 0:
                add_candidate_pair(scorer.allowed, candidates, child, column)


@compile_subroutine
def add_candidate_pair(allowed: np.ndarray, candidates: np.ndarray, a: int, b: int) -> None:
    """Make `a` and `b` candidate parents of each other, in the directions that are `allowed`."""
    candidates[a, b], candidates[b, a] = allowed[a, b], allowed[b, a]


def allocate_ancestor_bitsets(column_count: int) -> np.ndarray:
    return np.zeros((column_count, -(-column_count // 64)), np.int64)


@compile_subroutine
def compute_ancestor_bitsets(families: np.ndarray, other_families: np.ndarray, ancestors: np.ndarray) -> None:
    """Fill `ancestors` with the reflexive transitive closure of `families` united with `other_families`.

    The union may have cycles, and `other_families` may be empty.
    """
    for word in range(ancestors.shape[1]):
        for column in range(len(families)):
            ancestors[column, word] = (word == column >> 6) << (column & 63)
        has_changed = True
        while has_changed:
            has_changed = False
            for column in range(len(families)):
                bits = ancestors[column, word]
                for index in range(PARENTS, PARENTS + families[column, PARENT_COUNT]):
                    bits |= ancestors[families[column, index], word]
                for index in range(
                    PARENTS, PARENTS + other_families[column, PARENT_COUNT] if len(other_families) else 0
                ):
                    bits |= ancestors[other_families[column, index], word]
                has_changed |= bits != ancestors[column, word]
                ancestors[column, word] = bits


@compile_subroutine
def is_descendant(ancestors: np.ndarray, column: int, ancestor: int) -> bool:
    return ancestors[column, ancestor >> 6] >> (ancestor & 63) & 1 == 1


@compile_subroutine
def merge_best_components(
    families: np.ndarray, best: np.ndarray, ancestors: np.ndarray, component: np.ndarray, gain: np.ndarray
) -> None:
    """Overwrite `best` with the highest-scoring combination of the DAGs `families` and `best`.

    Each strongly connected component of their union is taken entirely from one DAG, which cannot create a
    cycle. A restart is therefore kept only in the regions that it improved. Ties go to `families`, so that
    the search can move among Markov equivalent graphs. On return, `component` holds each column's component
    and `gain` each component's score gain.
    """
    compute_ancestor_bitsets(families, best, ancestors)
    for column in range(len(families)):
        representative = 0
        while not (
            is_descendant(ancestors, column, representative) and is_descendant(ancestors, representative, column)
        ):
            representative += 1
        component[column], gain[column] = representative, TOLERANCE
        gain[representative] += families[column, SCORE] - best[column, SCORE]
    for column in range(len(families)):
        if gain[component[column]] >= 0:
            copy_family(families[column], best[column])


@compile_subroutine
def sample_neighbor(families: np.ndarray, column: int, rng_state: np.ndarray) -> int:
    """Return a random parent or child of `column` (reservoir sampling), or any column if it has none."""
    selected, neighbor_count = draw_integer(rng_state, len(families)), 0
    for other in range(len(families)):
        if has_parent(families[other], column) or has_parent(families[column], other):
            neighbor_count += 1
            selected = selected if draw_integer(rng_state, neighbor_count) else other
    return selected


@compile_subroutine
def draw_integer(state: np.ndarray, bound: int) -> int:
    """Return an integer below `bound` from the high bits of a linear congruential generator (Knuth's MMIX)."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(state[0] >> np.uint64(33))) % bound

"""Greedy and tabu search over single-edge changes of a DAG."""

from typing import NamedTuple

import numpy as np

from workbench.kernels.compiled import compile_kernel, compile_subroutine
from workbench.kernels.families import (
    HASH,
    SCORE,
    TOLERANCE,
    UNKNOWN_SCORE,
    FamilyScorer,
    compute_ancestor_bitsets,
    copy_family,
    get_family_parents,
    get_toggled_score,
    has_parent,
    initialize_candidates,
    is_descendant,
    merge_best_components,
    toggle_parent,
)

ADD, REMOVE, REVERSE = range(3)


class HillClimbState(NamedTuple):
    """The graphs, cached score gains and tabu list of a hill-climbing search."""

    families: np.ndarray
    restart_best: np.ndarray  # the best graph since the last restart
    best: np.ndarray
    workspace: np.ndarray
    candidates: np.ndarray  # [child, column]: the candidate parents
    gains: np.ndarray  # [child, column]: the score gain from toggling that parent
    max_gain: np.ndarray  # [child]: the maximum of `gains`
    is_stale: np.ndarray  # [child]: whether its gains must be recomputed
    ancestors: np.ndarray  # [column, word]: a bitset that includes the column itself
    tabu_until: np.ndarray  # [column, column]: the step at which the pair leaves the tabu list


@compile_kernel
def run_tabu_search(
    scorer: FamilyScorer, state: HillClimbState, moves: np.ndarray, tabu_length: int, is_first: bool
) -> None:
    """Apply the legal `moves` to `state.best`, run a tabu search, and merge improvements into `state.best`."""
    families, column_count = state.families, len(state.families)
    if is_first:
        initialize_candidates(scorer, families, state.candidates, 0)
    for child in range(column_count):
        state.is_stale[child] |= families[child, HASH] != state.best[child, HASH]
        copy_family(state.best[child], families[child])
        for column in range(column_count):
            state.tabu_until[child, column] = 0
    total_score, best_score, non_improving_count = 0, UNKNOWN_SCORE, 0
    for step in range(-len(moves), 100 * (column_count + tabu_length)):
        if scorer.stop[0]:
            return
        compute_ancestor_bitsets(families, families[:0], state.ancestors)
        if step < 0:
            parent, child, move_type = moves[step, 0], moves[step, 1], moves[step, 2]
            if not _is_legal_move(scorer.allowed, scorer.forced, state, parent, child, move_type):
                continue
            is_reversal = move_type == REVERSE
        else:
            _update_gains(scorer, state)
            gain, parent, child, is_reversal = _find_best_move(state, step, best_score - total_score)
            if gain <= TOLERANCE:
                non_improving_count += 1
                if total_score > best_score + TOLERANCE:
                    best_score, non_improving_count = total_score, 1
                    for column in range(column_count):
                        copy_family(families[column], state.restart_best[column])
                if child < 0 or non_improving_count > tabu_length:
                    break
                state.tabu_until[child, parent] = state.tabu_until[parent, child] = step + tabu_length + 1
        for _ in range(1 + is_reversal):
            score = get_toggled_score(scorer, child, families[child], parent)
            total_score += score - families[child, SCORE]
            toggle_parent(families[child], parent, scorer.hashes, score)
            state.is_stale[child] = True
            parent, child = child, parent
    merge_best_components(state.restart_best, state.best, state.ancestors, state.workspace[0], state.workspace[1])


@compile_subroutine
def _update_gains(scorer: FamilyScorer, state: HillClimbState) -> None:
    """Recompute the score gains of every stale child in `state`."""
    for child, family in enumerate(state.families):
        if state.is_stale[child]:
            state.is_stale[child], state.max_gain[child] = False, UNKNOWN_SCORE
            for column in range(len(state.families)):
                gain = UNKNOWN_SCORE
                if state.candidates[child, column]:
                    gain = get_toggled_score(scorer, child, family, column) - family[SCORE]
                state.gains[child, column] = gain
                state.max_gain[child] = max(state.max_gain[child], gain)


@compile_subroutine
def _find_best_move(state: HillClimbState, step: int, aspiration_gain: int) -> tuple[int, int, int, bool]:
    """Return the gain, parent, child and reversal flag of the best move at `step`.

    A tabu move is admissible only if its gain exceeds `aspiration_gain`. Only reversals may lower the score:
    otherwise the search would keep adding irrelevant edges, which lose the least.
    """
    best_gain, best_move = UNKNOWN_SCORE // 2, (-1, -1, False)
    for child, family in enumerate(state.families):
        gains, tabu_until = state.gains[child], state.tabu_until[child]
        for parent in range(len(gains) if state.max_gain[child] > max(best_gain, 0) + TOLERANCE else 0):
            gain = gains[parent]
            is_admissible = tabu_until[parent] <= step or gain > aspiration_gain + TOLERANCE
            if (
                gain > max(best_gain, 0) + TOLERANCE
                and is_admissible
                and not is_descendant(state.ancestors, parent, child)
            ):
                best_gain, best_move = gain, (parent, child, False)
        for parent in get_family_parents(family):
            gain = gains[parent] + state.gains[parent, child]
            is_admissible = tabu_until[parent] <= step or gain > aspiration_gain + TOLERANCE
            if gain > best_gain + TOLERANCE and is_admissible and _can_reverse(state.ancestors, family, parent):
                best_gain, best_move = gain, (parent, child, True)
    return best_gain, best_move[0], best_move[1], best_move[2]


@compile_subroutine
def _is_legal_move(
    allowed: np.ndarray, forced: np.ndarray, state: HillClimbState, parent: int, child: int, move_type: int
) -> bool:
    if move_type == ADD:
        return allowed[child, parent] and not is_descendant(state.ancestors, parent, child)
    if not has_parent(state.families[child], parent):
        return False
    if move_type == REMOVE:
        return not forced[child, parent]
    return allowed[parent, child] and _can_reverse(state.ancestors, state.families[child], parent)


@compile_subroutine
def _can_reverse(ancestors: np.ndarray, family: np.ndarray, parent: int) -> bool:
    """Return whether the edge from `parent` into `family` can be reversed without creating a cycle."""
    has_indirect_path = False
    for other in get_family_parents(family):
        has_indirect_path |= other != parent and is_descendant(ancestors, other, parent)
    return not has_indirect_path

"""Kernels of the order search. Each column greedily selects its parents among its predecessors."""

from typing import NamedTuple

import numpy as np

from workbench.kernels.compiled import compile_kernel, compile_subroutine
from workbench.kernels.families import (
    HASH,
    SCORE,
    TOLERANCE,
    FamilyScorer,
    add_candidate_pair,
    copy_family,
    draw_integer,
    get_family_parents,
    get_toggled_score,
    has_parent,
    initialize_candidates,
    is_descendant,
    merge_best_components,
    sample_neighbor,
    toggle_parent,
)

# The initial state for `advance_chain`. BUILD: a new greedy order. ADOPT: the current order with the families
# in `trial`, moving only the columns whose families change on these rows. LOCAL_SEARCH: the chain's best
# graph. RESTART: the same, perturbed by random moves. SELECT_PARENTS: as ADOPT, but the order stays fixed.
BUILD, ADOPT, LOCAL_SEARCH, RESTART, SELECT_PARENTS = range(5)


class SearchChain(NamedTuple):
    """The state of one iterated local search: its current and best solutions, and its workspace."""

    order: np.ndarray
    families: np.ndarray
    best_order: np.ndarray
    best_families: np.ndarray
    trial: np.ndarray  # tentative families; two extra rows hold the moved column's best in each direction
    position: np.ndarray
    is_predecessor: np.ndarray  # the columns that may currently be parents
    is_active: np.ndarray  # the columns that the local search must revisit
    candidates: np.ndarray  # [child, column]: the candidate parents
    ancestors: np.ndarray
    workspace: np.ndarray
    rng_state: np.ndarray


@compile_kernel
def advance_chain(scorer: FamilyScorer, chain: SearchChain, stage: int, iteration_count: int) -> None:
    """Merge the current graph of `chain` into its best one, then run `iteration_count` local searches."""
    column_count = len(chain.order)
    if stage == BUILD:
        _build_initial_order(scorer, chain)
    for child in range(column_count if stage in (ADOPT, SELECT_PARENTS) else 0):
        family = chain.families[child]
        for parent in get_family_parents(chain.trial[child]):
            toggle_parent(family, parent, scorer.hashes, get_toggled_score(scorer, child, family, parent))
    if stage == SELECT_PARENTS:
        _refresh_candidates(scorer, chain)
        return
    if stage in (BUILD, ADOPT):
        for index, column in enumerate(chain.order):
            chain.best_order[index] = column
            copy_family(chain.families[column], chain.best_families[column])
    for iteration in range(iteration_count + 1):
        _merge_with_best(chain)
        if iteration == iteration_count or scorer.stop[0]:
            return
        is_full_search = iteration == 0 and stage in (BUILD, LOCAL_SEARCH)
        for column in range(column_count):
            chain.is_active[column] = is_full_search
        if iteration == 0 or stage == ADOPT:
            _refresh_candidates(scorer, chain)
        for column in range(column_count if stage == ADOPT else 0):
            _activate_if_changed(chain.is_active, column, chain.best_families[column], chain.families[column])
        _run_local_search(scorer, chain, 0 if is_full_search or stage == ADOPT else 2 + column_count // 8)


@compile_subroutine
def _merge_with_best(chain: SearchChain) -> None:
    """Set the current and best graphs of `chain` to their best combination, in a random topological order."""
    column_count, ancestors = len(chain.order), chain.ancestors
    component = chain.workspace[0]
    gain = chain.workspace[1]
    priority = chain.workspace[2]
    sort_key = chain.workspace[3]
    merge_best_components(chain.families, chain.best_families, ancestors, component, gain)
    for column in range(column_count):
        priority[column] = draw_integer(chain.rng_state, 2**20)
    for index, column in enumerate(chain.best_order):
        # The key (maximum priority of the ancestors, ancestor count) never decreases along an edge.
        max_priority = ancestor_count = 0
        for other in range(column_count):
            is_ancestor = is_descendant(ancestors, column, other)
            max_priority = max(max_priority, priority[other] * is_ancestor)
            ancestor_count = ancestor_count + is_ancestor
        tie_breaker = chain.position[column] if gain[component[column]] >= 0 else index
        sort_key[column] = (
            (max_priority * (column_count + 1) + ancestor_count) * column_count + component[column]
        ) * column_count + tie_breaker
    for column in range(column_count):
        index = 0
        for other in range(column_count):
            index += sort_key[other] < sort_key[column]
        chain.order[index] = chain.best_order[index] = column
        chain.position[column] = index
        copy_family(chain.best_families[column], chain.families[column])


@compile_subroutine
def _run_grow_shrink(
    scorer: FamilyScorer, child: int, family: np.ndarray, is_predecessor: np.ndarray, allowed: np.ndarray
) -> None:
    """Greedily remove and add parents of `child` until no change improves the score of `family`."""
    for _ in range(4 * len(is_predecessor)):  # bounded, because rounding in a near-singular regression could cycle
        selected, score_to_beat = -1, family[SCORE] + TOLERANCE
        for parent in get_family_parents(family):
            score = get_toggled_score(scorer, child, family, parent)
            if score > score_to_beat:
                selected, score_to_beat = parent, score + TOLERANCE
        if selected < 0:
            for column in range(len(is_predecessor)):
                if is_predecessor[column] & allowed[column]:
                    score = get_toggled_score(scorer, child, family, column)
                    if score > score_to_beat:
                        selected, score_to_beat = column, score + TOLERANCE
        if selected < 0:
            return
        toggle_parent(family, selected, scorer.hashes, score_to_beat - TOLERANCE)


@compile_subroutine
def _update_family(
    scorer: FamilyScorer,
    child: int,
    family: np.ndarray,
    column: int,
    is_predecessor: np.ndarray,
    candidates: np.ndarray,
) -> int:
    """Update `family` after `column` has entered or left `is_predecessor`. Return the score gain."""
    previous_score = family[SCORE]
    if not (candidates[child, column] if is_predecessor[column] else has_parent(family, column)):
        return 0
    score = get_toggled_score(scorer, child, family, column)
    if score > previous_score + TOLERANCE or not is_predecessor[column]:
        toggle_parent(family, column, scorer.hashes, score)
        _run_grow_shrink(scorer, child, family, is_predecessor, candidates[child])
    return family[SCORE] - previous_score


@compile_subroutine
def _build_initial_order(scorer: FamilyScorer, chain: SearchChain) -> None:
    """Build an order by appending the column with the best local score, subject to background knowledge."""
    column_count, is_placed, pending_precedence = len(chain.order), chain.is_predecessor, chain.workspace[0]
    for child in range(column_count):
        is_placed[child], pending_precedence[child] = False, 0
        for parent in range(column_count):
            pending_precedence[child] += _get_precedence_weight(scorer.allowed, scorer.forced, parent, child)
    first_column = draw_integer(chain.rng_state, column_count)
    initialize_candidates(scorer, chain.families, chain.candidates, first_column)
    for index in range(column_count):
        selected = -1
        for offset in range(column_count):
            column = (first_column + offset) % column_count
            if is_placed[column]:
                continue
            if selected < 0 or pending_precedence[column] < pending_precedence[selected]:
                selected = column
            elif pending_precedence[column] == pending_precedence[selected]:
                is_better = chain.families[column, SCORE] > chain.families[selected, SCORE] + TOLERANCE
                selected = column if is_better else selected
        chain.order[index], chain.position[selected], is_placed[selected] = selected, index, True
        for child in range(column_count):
            if not is_placed[child]:
                pending_precedence[child] -= _get_precedence_weight(scorer.allowed, scorer.forced, selected, child)
                _update_family(scorer, child, chain.families[child], selected, is_placed, chain.candidates)


@compile_subroutine
def _get_precedence_weight(allowed: np.ndarray, forced: np.ndarray, parent: int, child: int) -> int:
    """Return the weight of the constraint that `parent` precede `child`.

    One required edge outweighs all pairs that are merely restricted to one direction.
    """
    if not allowed[child, parent] or allowed[parent, child]:
        return 0
    return len(allowed) if forced[child, parent] else 1


@compile_subroutine
def _refresh_candidates(scorer: FamilyScorer, chain: SearchChain) -> None:
    """Reselect each column's parents among all its predecessors, and add them to the candidates."""
    for column in chain.order:
        chain.is_predecessor[column] = False
    for column in chain.order:
        _run_grow_shrink(scorer, column, chain.families[column], chain.is_predecessor, scorer.allowed[column])
        chain.is_predecessor[column] = True
        for parent in get_family_parents(chain.families[column]):
            add_candidate_pair(scorer.allowed, chain.candidates, column, parent)
            for other in get_family_parents(chain.families[column]):
                add_candidate_pair(scorer.allowed, chain.candidates, parent, other)


@compile_subroutine
def _run_local_search(scorer: FamilyScorer, chain: SearchChain, perturbation_count: int) -> None:
    """Make `perturbation_count` random moves, then reinsert active columns optimally until none is active."""
    column_count = len(chain.order)
    column, is_local = draw_integer(chain.rng_state, column_count), draw_integer(chain.rng_state, 2)
    for _ in range(perturbation_count):
        column = (
            sample_neighbor(chain.families, column, chain.rng_state)
            if is_local
            else draw_integer(chain.rng_state, column_count)
        )
        target_index = draw_integer(chain.rng_state, column_count)
        if target_index != chain.position[column]:
            _evaluate_insertions(scorer, chain, column, target_index, True)
            _apply_insertion(chain, column, target_index)
    column, non_improving_count = draw_integer(chain.rng_state, column_count), 0
    for _ in range(100 * column_count):
        column, non_improving_count = (column + 1) % column_count, non_improving_count + 1
        if non_improving_count > column_count or scorer.stop[0]:
            return
        if chain.is_active[column]:
            left_gain, left_index = _evaluate_insertions(scorer, chain, column, 0, False)
            right_gain, right_index = _evaluate_insertions(scorer, chain, column, column_count - 1, False)
            if max(left_gain, right_gain) > 0:
                _apply_insertion(
                    chain, column, right_index if right_gain > left_gain + TOLERANCE or left_gain == 0 else left_index
                )
                non_improving_count = 0
            chain.is_active[column] = False


@compile_subroutine
def _evaluate_insertions(
    scorer: FamilyScorer, chain: SearchChain, moved_column: int, target_index: int, force_target: bool
) -> tuple[int, int]:
    """Score each position of `moved_column` up to `target_index` in `chain.trial`.

    Return the best gain and its index, or those at `target_index` if `force_target` is set.
    """
    column_count, start = len(chain.order), chain.position[moved_column]
    is_predecessor, trial, is_rightward = chain.is_predecessor, chain.trial, target_index > start
    for column in range(column_count):
        is_predecessor[column] = chain.position[column] < start
    is_predecessor[moved_column] = not is_rightward
    copy_family(chain.families[moved_column], trial[moved_column])
    gain, best_gain, best_index, step = 0, 0, start, 1 if is_rightward else -1
    for index in range(start + step, target_index + step, step):
        swapped_column = chain.order[index]
        is_predecessor[swapped_column] = is_rightward
        copy_family(chain.families[swapped_column], trial[swapped_column])
        gain += _update_family(
            scorer, swapped_column, trial[swapped_column], moved_column, is_predecessor, chain.candidates
        )
        gain += _update_family(
            scorer, moved_column, trial[moved_column], swapped_column, is_predecessor, chain.candidates
        )
        if gain > best_gain + TOLERANCE or (force_target and index == target_index):
            best_gain, best_index = gain, index
            copy_family(trial[moved_column], trial[column_count + is_rightward])
    return best_gain, best_index


@compile_subroutine
def _apply_insertion(chain: SearchChain, moved_column: int, target_index: int) -> None:
    """Move `moved_column` to `target_index`, using the families that `_evaluate_insertions` computed."""
    order, start = chain.order, chain.position[moved_column]
    step = 1 if target_index > start else -1
    for index in range(start, target_index + step, step):
        column = moved_column if index == target_index else order[index + step]
        order[index], chain.position[column] = column, index
        old_family = chain.families[column]
        new_family = chain.trial[len(order) + (step > 0) if index == target_index else column]
        if _activate_if_changed(chain.is_active, column, old_family, new_family):
            copy_family(new_family, old_family)


@compile_subroutine
def _activate_if_changed(is_active: np.ndarray, column: int, old_family: np.ndarray, new_family: np.ndarray) -> bool:
    """Return whether the family changed. If so, mark `column` and its old and new parents in `is_active`."""
    if old_family[HASH] != new_family[HASH]:
        is_active[column] = True
        for parent in get_family_parents(old_family):
            is_active[parent] = True
        for parent in get_family_parents(new_family):
            is_active[parent] = True
    return old_family[HASH] != new_family[HASH]

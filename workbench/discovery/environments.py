"""Structure learning from several environments.

Each environment gets an indicator column without parents (joint causal inference; Mooij et al. 2020), whose edges
mark the variables that it shifts. A variable is not scored in an environment that set it, or changed it in other ways.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from workbench.data.experiments import Experiments
from workbench.discovery.task import DiscoveryTask, EdgeConstraints, LearnerOutput
from workbench.kernels.columns import NUMERIC, EncodedColumns
from workbench.messages import Notice, format_names, quote_name
from workbench.stats.misfit import standardize_rows
from workbench.stats.splines import get_features

_MIN_ENVIRONMENT_ROWS = 20  # for a test of its mechanisms
_MIN_DIVERGENCE = 0.05  # per row; a smaller change may be the error of a linear model


def _get_indicator_name(label: str) -> str:
    return f"\0{label}"  # no column name has this character


def add_environments(task: DiscoveryTask, experiments: Experiments, labels: pd.Categorical) -> DiscoveryTask:
    """Return `task` with an indicator column for each environment in `labels`."""
    if len(labels.categories) < 2 and not experiments.targets:
        return task
    targets, codes = experiments.targets_by_environment, labels.codes == np.arange(len(labels.categories))[:, None]
    environment_targets = {
        _get_indicator_name(label): frozenset(targets.get(label, ())).intersection(task.names)
        for label in labels.categories
    }
    names = (*task.names, *environment_targets)
    allowed, forced = (np.pad(matrix, (0, len(codes))) for matrix in task.constraints)
    allowed[len(task.names) :, : len(task.names)] = True
    for name in frozenset.intersection(*environment_targets.values()):
        allowed[:, names.index(name)] = forced[:, names.index(name)]  # no row shows its own causes
    values = standardize_rows(codes.astype(float)) if task.cells.has_numeric_features else None
    return replace(
        task,
        names=names,
        cells=task.cells.append_columns(codes, values),
        constraints=EdgeConstraints(allowed, forced),
        environment_targets=environment_targets,
    )


def remove_indicators(output: LearnerOutput) -> LearnerOutput:
    """Return `output` without the indicator columns. Their children are added to `environment_targets`."""
    if not (targets := output.environment_targets):
        return output
    names = set(output.pdag.nodes) - targets.keys()
    return replace(
        output,
        pdag=output.pdag.restrict_to(names),
        dag=frozenset(filter(names.issuperset, output.dag)),
        environment_targets={
            indicator: variables.union(child for parent, child in output.dag if parent == indicator)
            for indicator, variables in targets.items()
        },
    )


def summarize_changes(declared: Experiments, labels: pd.Categorical, output: LearnerOutput) -> Experiments:
    """Return `declared` with the changes of `output` as targets or, if they cover most rows, as varying."""
    targets, varying, counts = set(declared.targets), [], labels.value_counts()
    for name in output.pdag.nodes:
        changed = {
            label
            for label in labels.categories
            if name in output.environment_targets.get(_get_indicator_name(label), ())
        }
        known = {label for label, other in declared.targets if other == name}
        unset_counts = counts.drop(list(known))
        if 2 * unset_counts[list(changed - known)].sum() < unset_counts.sum() or changed == known:
            targets.update((label, name) for label in changed)
        else:
            varying.append(name)
    return Experiments(declared.column, tuple(sorted(targets)), tuple(varying))


def report_changes(declared: Experiments, learned: Experiments) -> tuple[Notice, ...]:
    found = Experiments(learned.column, tuple(pair for pair in learned.targets if pair not in declared.targets))
    sentences = [
        f"{quote_name(label)} seems to change {format_names(names, 6)} directly."
        for label, names in found.targets_by_environment.items()
    ]
    if learned.varying:
        sentences.append(f"Most of the experiments differ in {format_names(learned.varying, 12)}.")
    names = tuple(sorted({*learned.varying, *(name for _, name in found.targets)}))
    return (Notice(" ".join(sentences), names, code="changed_mechanisms"),) if sentences else ()


def find_changed_mechanisms(task: DiscoveryTask, columns: EncodedColumns, dag: np.ndarray) -> dict[str, frozenset[str]]:
    """Return the task's targets, plus the numeric variables whose slopes or noise differ in a minority of the rows.

    Which mechanisms differ depends on the directions in `dag`, indexed [parent, child]. Among Markov equivalent DAGs
    the one with the fewest changes is taken (sparse mechanism shift; Perry et al. 2022).
    """
    indicators = [task.names.index(name) for name in task.environment_targets]
    rows_by_environment = [np.flatnonzero(columns.codes[indicator]) for indicator in indicators]
    counts = np.array(list(map(len, rows_by_environment)))
    dag = dag.copy()
    dag[indicators] = False

    @cache
    def find_changes(child: int, parents: frozenset[int], includes_shifts: bool) -> frozenset[int]:
        features = np.concatenate([get_features(columns, column) for column in (*parents, child)], dtype=float)
        is_unset = np.array([task.names[child] not in names for names in task.environment_targets.values()])
        candidates = np.flatnonzero(is_unset & (counts >= _MIN_ENVIRONMENT_ROWS + len(features)))
        samples = (features[:, rows_by_environment[index]] for index in candidates)
        return frozenset(candidates[_find_deviating_samples(samples, includes_shifts, dag.size)].tolist())

    def get_parents(child: int) -> frozenset[int]:
        return frozenset(np.flatnonzero(dag[:, child]).tolist())

    is_numeric = (columns.kind == NUMERIC) & ~np.isin(np.arange(len(dag)), indicators)
    can_reverse, undecided = task.constraints.allowed.T & is_numeric & is_numeric[:, None], set[tuple[int, int]]()
    for _ in range(len(dag)):
        previous, undecided = dag.copy(), set()
        for a, b in np.argwhere(dag & can_reverse).tolist():
            if (shared := get_parents(a)) | {a} == get_parents(b):  # a covered edge
                forward = find_changes(a, shared, True), find_changes(b, shared | {a}, True)
                backward = find_changes(a, shared | {b}, True), find_changes(b, shared, True)
                if (saving := sum(map(len, forward)) - sum(map(len, backward))) > 0:
                    dag[a, b], dag[b, a] = False, True
                elif saving == 0:
                    undecided |= {(index, b) for index in forward[1] - backward[1]}
        if (dag == previous).all():
            break
    targets = [set(names) for names in task.environment_targets.values()]
    for child in np.flatnonzero(is_numeric).tolist():
        changes = [index for index in find_changes(child, get_parents(child), False) if (index, child) not in undecided]
        unset_count = sum(count for count, names in zip(counts, targets, strict=True) if task.names[child] not in names)
        for index in changes if 2 * counts[changes].sum() < unset_count else ():
            targets[index].add(task.names[child])
    return dict(zip(task.environment_targets, map(frozenset, targets), strict=True))


def _find_deviating_samples(samples: Iterable[np.ndarray], includes_shifts: bool, test_count: int) -> list[int]:
    """Return the indices of the `samples` in which the regression of the last feature differs from the others'.

    The most deviant is removed until the rest agree. A different intercept counts only with `includes_shifts`.
    """
    grams = []
    for sample in samples:
        centered = sample if includes_shifts else sample - sample.mean(axis=1, keepdims=True)
        design = np.vstack([np.ones(sample.shape[1]), centered])
        grams.append(design @ design.T + 1e-8 * sample.shape[1] * np.eye(len(design)))
    stacked, remaining, deviating = np.array(grams), list(range(len(grams))), []

    def compute_likelihood(gram: np.ndarray) -> np.ndarray:
        row_count = gram[..., 0, 0]
        return row_count / 2 * np.log(row_count * np.linalg.inv(gram)[..., -1, -1])

    while len(remaining) > 1:
        own, total = stacked[remaining], stacked[remaining].sum(axis=0)
        gains = compute_likelihood(own) + compute_likelihood(total - own) - compute_likelihood(total)
        penalty = len(total) * math.log(total[0, 0]) / 2 + math.log(test_count)
        excess = gains - np.maximum(penalty, _MIN_DIVERGENCE * own[:, 0, 0]) - 1e-6 * own[:, 0, 0]
        if excess.max() <= 0:
            break
        deviating.append(remaining.pop(int(excess.argmax())))
    return deviating

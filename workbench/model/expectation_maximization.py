"""CPT estimation from rows with missing values, by expectation maximization (EM)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from workbench.model.cpt import compute_pseudocounts, count_family_states, normalize_rows
from workbench.model.inference.circuit import BayesianNetwork, CptMapping
from workbench.progress import track_progress

_CONVERGENCE_TOLERANCE = 1e-5  # stop when no probability changes by more than this
_MIN_PROBABILITY = 1e-30  # without a prior, some entries decay until their gradients overflow
_MAX_ITERATIONS, _MIN_ITERATIONS = 200, 3
_MAX_TOTAL_STEPS = 3e7  # rows times elimination steps, over all iterations: a few seconds


def fit_cpts_by_em(tables: CptMapping, codes: Mapping[str, np.ndarray], prior: str) -> CptMapping:
    """Refit `tables` by EM on `codes`, in which -1 marks a missing value.

    `tables` holds the initial CPTs, each fitted on the complete rows of its family. Raises
    InferenceTooLargeError if exact inference exceeds the memory limit.
    """
    circuit = BayesianNetwork(tables).full_circuit
    rows = np.column_stack([codes[name] for name in circuit.variable_index])
    is_incomplete = (rows < 0).any(axis=1)
    complete_codes = {name: column[~is_incomplete] for name, column in codes.items()}
    # View each row as one void scalar, which NumPy sorts many times faster than rows.
    packed = np.ascontiguousarray(rows[is_incomplete]).view(f"V{rows.shape[1] * rows.itemsize}")
    unique_packed, multiplicities = np.unique(packed, return_counts=True)
    unique_rows, weights = unique_packed.view(np.int16).reshape(-1, rows.shape[1]), multiplicities.astype(float)
    leaves, fixed_counts = circuit.leaves.copy(), {}
    for name, table in tables.items():
        assert table.counts is not None
        counts = count_family_states((*table.parents, name), complete_codes, table.values.shape)
        fixed_counts[name] = counts + compute_pseudocounts(table.counts, prior)
        circuit.get_cpt(leaves, name)[...] = normalize_rows(table.values + 1e-6)  # zero is a fixed point of EM
    affordable_count = _MAX_TOTAL_STEPS / (len(unique_rows) * len(circuit.plan_and_cost[0].steps))
    iteration_count = int(np.clip(affordable_count, _MIN_ITERATIONS, _MAX_ITERATIONS))
    for _ in track_progress(range(iteration_count), "Estimating the blank cells"):
        previous_leaves = leaves.copy()
        expected_counts = leaves * circuit.evaluate(leaves, unique_rows, weights).gradients
        for name, counts in fixed_counts.items():
            circuit.get_cpt(leaves, name)[...] = normalize_rows(counts + circuit.get_cpt(expected_counts, name))
        leaves[leaves < _MIN_PROBABILITY] = 0
        if np.abs(leaves - previous_leaves).max() < _CONVERGENCE_TOLERANCE:
            break
    return {name: replace(table, values=circuit.get_cpt(leaves, name)) for name, table in tables.items()}

"""Exact inference by variable elimination, with a forward and a backward pass over a precomputed plan.

The forward pass sums the product of all factors. The backward pass computes the gradient of the logarithm
of that sum with respect to every factor entry; an entry times its gradient is the entry's marginal
probability (Darwiche 2003). This yields marginals, sensitivities and the expected counts for EM. There is
no division by an entry, so zeros in CPTs are safe. The axis of an observed variable is omitted in every step.
"""

from typing import NamedTuple

import numpy as np

from workbench import limits
from workbench.errors import LimitExceededError
from workbench.kernels.circuit import apply_proportional_covariation, count_max_cells, run_forward_backward_kernel
from workbench.model.inference.planning import EliminationPlan, plan_elimination

_MAX_UNREDUCED_CELL_COUNT = 20_000  # up to this size, skip computing how many cells the evidence saves


class InferenceTooLargeError(LimitExceededError):
    """Exact inference would exceed `limits.MAX_INFERENCE_BYTES`."""

    def __init__(self) -> None:
        super().__init__(
            f"An exact answer would need more than {limits.MAX_INFERENCE_BYTES // 2**30} GB of memory, which is the "
            "limit. Reject weak edges, or use fewer bins.",
            code="inference_too_large",
        )


class ForwardBackwardResult(NamedTuple):
    gradients: np.ndarray  # per leaf entry, as a weighted sum over the rows
    log_probabilities: np.ndarray  # per row; -inf for a row with probability zero
    target_marginals: np.ndarray  # per row, the marginal of `target_factor`


def run_forward_backward(
    plan_and_cost: tuple[EliminationPlan, float],
    leaves: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    target_factor: int = -1,
) -> ForwardBackwardResult:
    """Run the forward and backward pass for each of `rows`, weighted by `weights`.

    `leaves` holds the concatenated factor entries. A row has a state index, or -1, for every variable.
    `target_factor` is the factor whose marginal is returned per row, or -1 for none.
    """
    plan, cell_count = plan_and_cost
    if cell_count > _MAX_UNREDUCED_CELL_COUNT:
        cell_count = count_max_cells(*plan, rows)
    if 16 * cell_count > limits.MAX_INFERENCE_BYTES:  # 8 bytes each for the value and the gradient
        raise InferenceTooLargeError
    arrays = run_forward_backward_kernel(*plan, leaves, rows, weights, target_factor, int(cell_count) + 2)
    return ForwardBackwardResult(*arrays)


def compile_inference_kernels() -> None:
    """Compile the numba kernels, or load them from the cache."""
    plan, _ = plan_elimination(((0,), (0,)), (2,))
    run_forward_backward((plan, _MAX_UNREDUCED_CELL_COUNT + 1), np.ones(4), np.full((1, 1), -1, np.int16), np.ones(1))
    apply_proportional_covariation(np.ones(2), np.ones(2), np.array([0, 2]))

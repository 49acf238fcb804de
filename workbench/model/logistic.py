"""The additive multinomial logistic model toward which the smooth prior shrinks a CPT."""

import numpy as np
from scipy import optimize, sparse, special

from workbench.stats.blas import limit_blas_threads

_RIDGE_PENALTY = 1.0  # a standard normal prior on each log-odds coefficient


def fit_logistic_cpt(counts: np.ndarray) -> np.ndarray:
    """Return the CPT of a ridge-penalized logistic regression on `counts`, with main effects only."""
    *parent_cardinalities, state_count = counts.shape
    observed = np.nonzero(counts.sum(axis=-1))
    observed_counts = counts[observed]
    totals, offsets = observed_counts.sum(axis=1, keepdims=True), np.cumsum([0, *parent_cardinalities])
    columns = np.column_stack(observed) + offsets[:-1]
    design = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(0, columns.size + 1, len(parent_cardinalities))),
        (len(observed_counts), offsets[-1]),
    )
    design_transposed, intercepts = design.T.tocsr(), np.log(observed_counts.sum(axis=0) + 0.5)
    scale = 1 / np.sqrt(design_transposed @ totals / state_count + _RIDGE_PENALTY)  # diagonal preconditioner

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = parameters.reshape(-1, state_count) * scale
        log_probabilities = intercepts + design @ coefficients
        log_probabilities -= np.logaddexp.reduce(log_probabilities, axis=1, keepdims=True)
        loss = _RIDGE_PENALTY / 2 * (coefficients**2).sum() - (observed_counts * log_probabilities).sum()
        errors = totals * np.exp(log_probabilities) - observed_counts
        return loss, ((design_transposed @ errors + _RIDGE_PENALTY * coefficients) * scale).ravel()

    initial = np.zeros(offsets[-1] * state_count)
    with limit_blas_threads():
        solution = optimize.minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B").x
    logits = intercepts
    for coefficients in reversed(np.split(solution.reshape(-1, state_count) * scale, offsets[1:-1])):
        logits = coefficients.reshape(len(coefficients), *[1] * (logits.ndim - 1), state_count) + logits
    return np.maximum(special.softmax(logits, axis=-1), 1e-12)


def compute_shared_covariance(counts: np.ndarray, probabilities: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Return the covariance of several functions of a CPT that is due to the error of `fit_logistic_cpt`.

    `gradients` has one CPT-shaped array per function, centered within each row. The Fisher information is
    approximated as block diagonal, with one small block per state.
    """
    *parent_cardinalities, state_count = counts.shape
    observed, offsets = np.nonzero(counts.sum(axis=-1)), np.cumsum([0, *parent_cardinalities])
    design = np.zeros((len(observed[0]), offsets[-1]))
    design[np.arange(len(design))[:, None], np.column_stack(observed) + offsets[:-1]] = 1
    expected_counts = counts[observed].sum(axis=1, keepdims=True) * probabilities[observed]
    logit_gradients = gradients * probabilities
    axes = range(1, len(parent_cardinalities) + 1)
    jacobian = np.concatenate([logit_gradients.sum(axis=tuple(set(axes) - {axis})) for axis in axes], axis=1)
    covariance = np.zeros((len(gradients), len(gradients)))
    for state in range(state_count):
        information = design.T * expected_counts[:, state] @ design + _RIDGE_PENALTY * np.eye(offsets[-1])
        covariance += jacobian[..., state] @ np.linalg.solve(information, jacobian[..., state].T)
    return covariance

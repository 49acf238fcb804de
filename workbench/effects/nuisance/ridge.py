"""A convex stack of ridge regressions, cross-fitted from one Gram matrix for each fold."""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

_EXCLUDED = np.inf
# A row is one candidate. Columns follow `Term`: intercept, linear, spline, product, arm interaction.
_PENALTIES = np.array(
    [
        [1e-6, _EXCLUDED, _EXCLUDED, _EXCLUDED, _EXCLUDED],
        [1e-6, 30, _EXCLUDED, _EXCLUDED, _EXCLUDED],
        [1e-6, 0.01, _EXCLUDED, _EXCLUDED, _EXCLUDED],
        [1e-6, 0.1, _EXCLUDED, _EXCLUDED, 3],
        [1e-6, 0.1, 0.3, _EXCLUDED, _EXCLUDED],
        [1e-6, 1, 30, _EXCLUDED, 300],
        [1e-6, 0.1, 1, 1, 3],
        [1e-6, 1, 100, 100, 100],
        [1e-6, 10, 1000, 1000, 1000],
    ]
)


def choose_fold_count(row_count: int) -> int:
    """Return the number of cross-fitting folds: more for a small `row_count`, to keep more training rows."""
    return 10 if row_count < 200 else 5


def solve_ridge(gram: np.ndarray, moments: np.ndarray, penalties: np.ndarray | float) -> np.ndarray:
    """Return the solution of (gram + diag(penalties)) @ coefficients = moments."""
    matrix = gram.copy()
    matrix.flat[:: len(matrix) + 1] += penalties + 1e-12 * gram.diagonal()
    return lapack.dposv(matrix.T, moments, overwrite_a=True)[1]


def fit_ridge_stack(features: np.ndarray, terms: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return coefficients of shape (folds, features, outputs), each fitted without its fold.

    The candidates' weights minimize the out-of-fold squared error, summed over the outputs.
    """
    parts = [(features[folds == fold], targets[folds == fold]) for fold in range(folds.max() + 1)]
    grams, moments = np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y for x, y in parts])
    gram, training_moments = grams.sum(axis=0), moments.sum(axis=0) - moments
    present_terms = np.unique(terms)
    candidates = np.array(list({tuple(row[present_terms]): row for row in _PENALTIES}.values()))[:, terms]
    coefficients = np.zeros((len(parts), len(terms), len(candidates), targets.shape[1]))
    for index, penalties in enumerate(candidates):
        used = np.flatnonzero(penalties < _EXCLUDED)
        block = (slice(len(used)),) * 2 if used[-1] < len(used) else np.ix_(used, used)
        training_grams = gram[block] - grams[:, *block]
        training_grams[:, range(len(used)), range(len(used))] += penalties[used] + 1e-12 * gram.diagonal()[used]
        for fold, matrix in enumerate(training_grams):
            coefficients[fold, used, index] = lapack.dposv(matrix.T, training_moments[fold, used], overwrite_a=True)[1]
    error_gram = np.zeros((len(candidates), len(candidates)))
    for (x, y), fold_coefficients in zip(parts, coefficients, strict=True):
        predictions = (x @ fold_coefficients.reshape(len(terms), -1)).reshape(len(x), len(candidates), y.shape[1])
        errors = (predictions - y[:, None]).transpose(1, 0, 2).reshape(len(candidates), -1)
        error_gram += errors @ errors.T
    return np.einsum("fdcm,c->fdm", coefficients, _find_convex_weights(error_gram))


def _find_convex_weights(error_gram: np.ndarray) -> np.ndarray:
    """Minimize w' G w over the simplex. That is the normalized solution of min w' G w + (sum(w) - 1)², w >= 0."""
    scale = max(error_gram.diagonal().min(), 1e-12 * error_gram.max()) or 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(error_gram / scale)
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0) + 1e-7)).T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1], maxiter=1000)[0]
    return weights / weights.sum()

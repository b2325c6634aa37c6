"""One system of normal equations, solved for every penalty."""

import numpy as np
from scipy.linalg import cho_solve, lapack

# A pivot this far below its diagonal entry leaves about six digits. Past it, what scikit-learn
# returns depends on its own rounding, and so only a refit can match it.
_MIN_PIVOT = 1e-10
# An eigendecomposition took as long as 12 to 20 Cholesky factorisations, on 50 to 1,000 columns.
_FACTORISATIONS_PER_EIGH = 15
# Its error is relative to the largest eigenvalue, where Cholesky's is to each column's own size.
_MIN_EIGENVALUE = 1e-6


def solve(matrix: np.ndarray, right: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """(alphas, columns, targets): each `inv(matrix + alpha I) @ right`, or NaN if near singular."""
    solutions = np.full((len(alphas), *right.shape), np.nan)
    left = np.ones(len(alphas), bool)
    if not np.isfinite(matrix.diagonal()).all():
        return solutions
    if len(alphas) > _FACTORISATIONS_PER_EIGH:
        values, vectors = np.linalg.eigh(matrix)
        left = values[0] + alphas <= _MIN_EIGENVALUE * values[-1]
        shrunk = (vectors.T @ right) / (values + alphas[~left, None])[:, :, None]
        solutions[~left] = np.tensordot(shrunk, vectors, (1, 1)).swapaxes(1, 2)
    for number in np.flatnonzero(left):
        if (lower := cholesky(matrix, alphas[number])) is not None:
            solutions[number] = cho_solve((lower, True), right, check_finite=False)
    return solutions


def cholesky(matrix: np.ndarray, penalty: np.ndarray | float) -> np.ndarray | None:
    """The lower factor of the matrix with `penalty` on its diagonal, unless near singular."""
    penalised, diagonal = matrix.copy(), matrix.diagonal() + penalty
    np.fill_diagonal(penalised, diagonal)
    lower, failed = lapack.dpotrf(penalised.T, lower=True, overwrite_a=True)
    return lower if not failed and (lower.diagonal() ** 2 > _MIN_PIVOT * diagonal).all() else None

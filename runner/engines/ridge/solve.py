"""One system of normal equations, solved for every penalty."""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

# A pivot this far below its diagonal entry leaves about six digits. Past it, what scikit-learn
# returns depends on its own rounding, and so only a refit can match it.
_MIN_PIVOT = 1e-10
# An eigendecomposition took as long as 12 to 20 Cholesky factorisations, on 50 to 1,000 columns.
_FACTORISATIONS_PER_EIGH = 15
# Its error is relative to the largest eigenvalue, where Cholesky's is to each column's own size.
_MIN_EIGENVALUE = 1e-6
# A factorisation took as long as one step of conjugate gradients for so many columns, at 500 to
# 1,500 of them. Even a close penalty takes a few steps.
_COLUMNS_PER_STEP, _MIN_STEPS = 25, 10
_BACKWARD_ERROR = 1e-14  # about that of a solution by Cholesky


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
    lower, factorised = None, 0.0
    for number in sorted(np.flatnonzero(left), key=alphas.__getitem__):
        alpha, found = alphas[number], None
        if lower is not None:
            found = _from_smaller_penalty(matrix, right, alpha, lower, alpha - factorised)
        if found is None:
            del lower  # before another one takes as much memory
            lower, factorised = cholesky(matrix, alpha), alpha
            found = np.full(right.shape, np.nan) if lower is None else _divide(lower, right)
        solutions[number] = found
    return solutions


def _from_smaller_penalty(
    matrix: np.ndarray, right: np.ndarray, alpha: float, lower: np.ndarray, rise: float
) -> np.ndarray | None:
    """By conjugate gradients, if that is quicker than a new factor and as exact."""
    steps = len(matrix) // _COLUMNS_PER_STEP
    if steps < _MIN_STEPS or right.shape[1] > 1:
        return None
    system = LinearOperator(matrix.shape, lambda x: x + rise * _divide(lower, x), dtype=float)
    found = cg(system, _divide(lower, right), rtol=_BACKWARD_ERROR / 10, maxiter=steps)[0]
    residual = matrix @ found + alpha * found - right[:, 0]
    sizes = np.sqrt(matrix.diagonal() + alpha)  # so that the test holds in any units
    exact = np.abs(residual) <= _BACKWARD_ERROR * sizes * np.linalg.norm(sizes * found)
    return found[:, None] if exact.all() else None


def _divide(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    """As `cho_solve`, which took three times as long on one column."""
    return lapack.dtrtrs(lower, lapack.dtrtrs(lower, right, lower=True)[0], lower=True, trans=1)[0]


def cholesky(matrix: np.ndarray, penalty: np.ndarray | float) -> np.ndarray | None:
    """The lower factor of the matrix with `penalty` on its diagonal, unless near singular."""
    penalised, diagonal = matrix.copy(), matrix.diagonal() + penalty
    np.fill_diagonal(penalised, diagonal)
    lower, failed = lapack.dpotrf(penalised.T, lower=True, overwrite_a=True)
    return lower if not failed and (lower.diagonal() ** 2 > _MIN_PIVOT * diagonal).all() else None

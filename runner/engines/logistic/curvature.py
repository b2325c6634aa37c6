"""What the solver knows of the objective's curvature: from the columns, and from its steps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Loss

# Steps that L-BFGS remembers. scikit-learn's has 10; 30 saved over half of the passes on
# 3,000 x 1,500, and is used while the history stays small beside the table.
MIN_MEMORY, _MAX_MEMORY, _HISTORY_SHARE = 10, 30, 0.25

_PASSES_PER_PENALTY = 20  # that the covariance may cost; on adult and usps it saves as many
_MIN_ROWS_PER_COLUMN = 2
_MIN_CURVATURE = 1e-8
_MIN_PRODUCT = 1e-30  # of a step and its change, which float32 must still hold


class Preconditioner:
    """The inverse Hessian, if all rows of a fold were equally uncertain.

    The folds share only the columns' covariance, or on a wide table their variances. A true
    Hessian would save passes, but it depends on fitted models, and so on labels that some fold
    holds out. Sharing one lowered a weak penalty's log loss by 0.005, on rare categories.
    """

    def __init__(self, loss: Loss, folds: Folds, penalties: int) -> None:
        self._dtype, self._vectors = loss.dtype, None
        if not _covariance_pays(loss, folds, penalties):
            self._folds, self._values = folds, np.ones(folds.free.shape[2] - 1, loss.dtype)
            squares = loss.sparse_squares() / loss.rows
            self._values[len(self._values) - len(squares) :] = squares
            return
        products = folds.gram_to_model(loss.gram() / loss.rows)
        centres, scales = np.r_[0, products[0, 1:]], np.median(folds.scales[:, 0], axis=0)
        covariance = products - np.outer(centres, centres)
        shared = replace(folds, centres=centres, scales=scales)
        self._folds = _without_outliers(shared, folds, covariance.diagonal())
        covariance /= np.outer(scales, scales)
        values, vectors = np.linalg.eigh(np.nan_to_num(covariance[1:, 1:], posinf=0, neginf=0))
        floor = 10 * np.finfo(loss.dtype).eps * values[-1]  # the rounding error of the sums
        self._values = np.maximum(values, floor).astype(loss.dtype)
        self._vectors = vectors.astype(loss.dtype)

    def tune(self, curvatures: np.ndarray, strengths: np.ndarray) -> None:
        """`curvatures` are (folds, outputs): about the mean of p(1 - p) over a fold's rows."""
        curvatures = np.fmax(curvatures, _MIN_CURVATURE).astype(self._dtype)[:, :, None]
        self._divisors = curvatures * np.r_[self._dtype.type(1), self._values]
        self._divisors[:, :, 1:] += strengths[:, None, None].astype(self._dtype)

    def __call__(self, gradients: np.ndarray) -> np.ndarray:
        folds, vectors = self._folds, self._vectors
        steps = np.array(folds.scaled(gradients), self._dtype)
        flat = steps.reshape(-1, steps.shape[2])[:, 1:]
        if vectors is not None:
            flat[:] = flat @ vectors
        steps /= self._divisors
        if vectors is not None:
            flat[:] = flat @ vectors.T
        steps = folds.unscaled(steps)
        if steps.shape[1] > 1:
            # Adding the same to every class changes only the penalty, which is least without it.
            present = folds.free[:, :, :1].astype(steps.dtype)
            steps -= steps.sum(axis=1, keepdims=True) * (present / present.sum(axis=1)[:, None])
        return steps


def _without_outliers(shared: Folds, own: Folds, variances: np.ndarray) -> Folds:
    """With a fold's own mean and spread, where rows that it lacks inflate a column's variance."""
    inflated = variances > 4 * own.variances
    scales = shared.scales * np.where(inflated, np.sqrt(own.variances / variances), 1)
    return replace(shared, centres=np.where(inflated, own.centres, shared.centres), scales=scales)


def _covariance_pays(loss: Loss, folds: Folds, penalties: int) -> bool:
    count, outputs, width = folds.free.shape
    # In nanoseconds, as measured on one core.
    models = count * outputs
    one_pass = loss.cells * (0.3 + 0.06 * models) + 3 * loss.rows * models + 200_000
    cost = 0.007 * loss.cells * width + 0.2 * width**3
    affordable = cost <= _PASSES_PER_PENALTY * penalties * one_pass
    return affordable and loss.rows >= _MIN_ROWS_PER_COLUMN * width


class History:
    """Each fold's latest steps and the changes in its gradient, which L-BFGS corrects by.

    The two loops of the usual recursion are two triangular systems here, so that all steps take
    part in one product.
    """

    def __init__(self, shape: tuple[int, ...], loss: Loss) -> None:
        folds, size = shape[0], shape[1] * shape[2]
        affordable = int(_HISTORY_SHARE * loss.cells / (2 * folds * size))
        self._memory = min(max(affordable, MIN_MEMORY), _MAX_MEMORY)
        self._shape, self._counts = shape, np.zeros(folds, int)
        self._steps, self._changes = np.zeros((2, folds, self._memory, size), loss.dtype)
        # Each step times the changes that came with it or later. 1 on the diagonal, if unused.
        self._products = np.tile(np.eye(self._memory), (folds, 1, 1))

    def add(self, fold: int, step: np.ndarray, change: np.ndarray) -> None:
        if np.vdot(step, change) > _MIN_PRODUCT:
            slot = self._counts[fold] % self._memory
            self._counts[fold] += 1
            self._steps[fold, slot], self._changes[fold, slot] = step.ravel(), change.ravel()
            self._products[fold, slot] = 0
            self._products[fold, :, slot] = self._steps[fold] @ self._changes[fold, slot]

    def add_curvature(self, diagonals: np.ndarray) -> None:
        """Restate the changes for a new penalty, which adds these to the Hessians' diagonals."""
        for fold in np.flatnonzero(diagonals.any(axis=(1, 2)) & (self._counts > 0)):
            steps, products = self._steps[fold], self._products[fold]
            added = steps * np.tile(diagonals[fold, 0], self._shape[1]).astype(steps.dtype)
            self._changes[fold] += added
            products += (products != 0) * (added @ steps.T)

    def directions(
        self, gradients: np.ndarray, precondition: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        used, every = slice(max(1, self._counts.max())), np.arange(len(gradients))
        last = np.maximum(self._counts - 1, 0) % self._memory
        steps, changes = self._steps[:, used], self._changes[:, used]
        products = self._products[:, used, used]
        inverse, flat = np.linalg.inv(products), gradients.reshape(len(gradients), -1)
        flat = flat.astype(steps.dtype)

        def preconditioned(vectors: np.ndarray) -> np.ndarray:
            return precondition(vectors.reshape(self._shape)).reshape(flat.shape)

        latest = changes[every, last]
        length = np.vecdot(latest, preconditioned(latest))
        scale = np.where(length > 0, products[every, last, last] / length, 1).astype(steps.dtype)
        first = _along(inverse, _along(steps, flat))
        found = preconditioned(flat - _mixed(first, changes)) * scale[:, None]
        second = _mixed(first * products.diagonal(0, 1, 2) - _along(changes, found), inverse)
        return -(found + _mixed(second, steps)).reshape(self._shape)


def _along(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors.astype(matrices.dtype, copy=False)[:, :, None])[:, :, 0]


def _mixed(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return (weights.astype(matrices.dtype)[:, None] @ matrices)[:, 0]

"""L-BFGS for several folds in step, along a path of penalties.

Each fold has its own iterates, line search and stopping test, all from its own training rows.
The folds share only a preconditioner, which is made of the columns and of no labels.
"""

import numpy as np

from runner.engines.logistic.curvature import History, Preconditioner
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Loss

_MAX_STEPS = 1000  # for one penalty
_SUFFICIENT_DECREASE = 1e-4
_MIN_LENGTH = 1e-12
_MAX_SHARE_LEFT = 0.02  # of the first gradient


class Solver:
    def __init__(
        self, loss: Loss, folds: Folds, start: np.ndarray, curvatures: np.ndarray, penalties: int
    ) -> None:
        """`start` has only intercepts, and `curvatures` (folds, outputs) are p(1 - p) there.

        `penalties` is how many times `minimise` will be called.
        """
        self._loss, self._folds, self._every = loss, folds, np.arange(len(start))
        self._coefficients, self._penalties = start, np.zeros(folds.scales.shape)
        self._history = History(start.shape, loss.dtype)
        self._precondition = Preconditioner(loss, folds, penalties)
        self._values, self._gradients = self._objective(start, self._every)
        # The rows' uncertainty falls about in proportion to the loss.
        self._curvatures_per_loss = curvatures / self._values[:, None]
        # With a very rare class the start may already be within `tol`, and it ranks no row.
        noise = 100 * np.finfo(loss.dtype).eps * self._values
        self._max_tols = np.maximum(_MAX_SHARE_LEFT * self._largest_gradients(), noise)

    def minimise(self, strengths: np.ndarray, tol: float) -> np.ndarray | None:
        """From the latest solution: coefficients on the table's columns, or None if it fails.

        `strengths` are each fold's penalty on half the squares of its scaled coefficients.
        """
        self._penalise(strengths)
        limits = np.minimum(tol, self._max_tols)
        for _ in range(_MAX_STEPS):
            going = np.flatnonzero(~(self._largest_gradients() <= limits))
            if not len(going):
                return self._folds.to_table(self._coefficients.copy(), self._every)
            self._precondition.tune(self._curvatures_per_loss * self._values[:, None], strengths)
            directions = self._history.directions(self._gradients, self._precondition)
            if not self._search(directions, going):
                break
        return None

    def _largest_gradients(self) -> np.ndarray:
        """What scikit-learn compares with `tol`."""
        return np.abs(self._folds.scaled(self._gradients)).max(axis=(1, 2))

    def _penalise(self, strengths: np.ndarray) -> None:
        penalties = self._folds.scales**2 * strengths[:, None, None]
        penalties[:, :, 0] = 0
        change = (penalties - self._penalties) * self._coefficients
        self._values += 0.5 * _dot(change, self._coefficients)
        self._gradients += change
        self._penalties = penalties

    def _objective(self, trial: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, gradients = self._loss(self._folds.to_table(trial, folds), folds)
        shrinkage = self._penalties[folds] * trial
        gradients = self._folds.to_model(gradients, folds) + shrinkage
        return losses + 0.5 * _dot(shrinkage, trial), gradients

    def _search(self, directions: np.ndarray, folds: np.ndarray) -> bool:
        """Move these folds along their directions, backtracking until each has descended."""
        slopes = _dot(directions, self._gradients)
        lengths, noise = np.zeros(len(slopes)), 8 * np.finfo(self._loss.dtype).eps
        lengths[folds], before = 1, self._gradients.copy()
        while len(folds) and lengths[folds].min() > _MIN_LENGTH:
            step = lengths[folds, None, None] * directions[folds]
            trial = self._coefficients[folds] + step
            values, gradients = self._objective(trial, folds)
            rise, expected = values - self._values[folds], (lengths * slopes)[folds]
            good = rise <= _SUFFICIENT_DECREASE * expected + noise * (1 + self._values[folds])
            good |= _dot(gradients, step) <= 0  # a convex function has then fallen all the way
            for place in np.flatnonzero(good):
                fold = folds[place]
                self._values[fold], self._gradients[fold] = values[place], gradients[place]
                self._coefficients[fold] = trial[place]
            parabola = np.fmin(np.fmax(expected / (2 * (expected - rise)), 0.1), 0.5)
            folds = folds[~good]
            lengths[folds] *= parabola[~good]
        self._history.add(lengths[:, None, None] * directions, self._gradients - before)
        return not len(folds)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.vecdot(left.reshape(len(left), -1), right.reshape(len(right), -1))

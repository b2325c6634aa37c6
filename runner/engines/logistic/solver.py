"""L-BFGS for several folds at once, along a path of penalties.

Each fold has its own iterates, line search and stopping test, all from its own training rows, and
goes on to its next penalty without waiting for the others. The folds share the passes over the
table, and a preconditioner that is made of the columns and of no labels.
"""

import numpy as np

from runner.engines.logistic.curvature import History, Preconditioner
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Loss

_MAX_PASSES = 1200  # for one penalty: 1,000 steps, of which some backtrack
_SUFFICIENT_DECREASE = 1e-4
_MIN_LENGTH = 1e-12
_MAX_SHARE_LEFT = 0.02  # of the first gradient


class Solver:
    """Minimises each fold's loss plus a penalty on half the squares of its scaled coefficients.

    `start` has only intercepts, and `curvatures` (folds, outputs) are p(1 - p) there. `strengths`
    are (folds, penalties), in the order to solve them in.
    """

    def __init__(
        self,
        loss: Loss,
        folds: Folds,
        start: np.ndarray,
        curvatures: np.ndarray,
        strengths: np.ndarray,
    ) -> None:
        self._loss, self._folds, self._strengths = loss, folds, strengths
        self._coefficients, self._penalties = start, np.zeros(folds.scales.shape)
        self._history = History(start.shape, loss)
        self._precondition = Preconditioner(loss, folds, strengths.shape[1])
        self._values, self._gradients = self._objective(start, np.arange(len(start)))
        # The rows' uncertainty falls about in proportion to the loss.
        self._curvatures_per_loss = curvatures / self._values[:, None]

    def solve(self, tol: float) -> np.ndarray:
        """(folds, penalties, outputs, the table's columns). NaN from where some fold fails."""
        # With a very rare class the start may already be within `tol`, and it ranks no row.
        noise = 100 * np.finfo(self._loss.dtype).eps * self._values
        limits = np.minimum(tol, np.maximum(_MAX_SHARE_LEFT * self._largest_gradients(), noise))
        count, end = self._strengths.shape
        places, passes, lengths = np.zeros(count, int), np.zeros(count, int), np.ones(count)
        strengths = self._penalise(places)
        found = np.full((count, end, *self._coefficients.shape[1:]), np.nan)
        while (going := places < end).any():
            if len(done := np.flatnonzero(going & (self._largest_gradients() <= limits))):
                found[done, places[done]] = self._coefficients[done]
                places[done], passes[done] = places[done] + 1, 0
                strengths = self._penalise(np.minimum(places, end - 1))
                continue
            self._precondition.tune(self._curvatures_per_loss * self._values[:, None], strengths)
            directions = self._history.directions(self._gradients, self._precondition)
            folds = np.flatnonzero(going)
            factors = self._try(lengths[folds, None, None] * directions[folds], folds)
            lengths[folds] = np.where(factors == 1, 1, lengths[folds] * factors)
            passes[folds] += 1
            end = places.min(initial=end, where=(passes >= _MAX_PASSES) | (lengths < _MIN_LENGTH))
        return self._folds.to_table(found.swapaxes(0, 1), np.arange(count)).swapaxes(0, 1)

    def _largest_gradients(self) -> np.ndarray:
        """What scikit-learn compares with `tol`."""
        return np.abs(self._folds.scaled(self._gradients)).max(axis=(1, 2))

    def _penalise(self, places: np.ndarray) -> np.ndarray:
        """Put each fold at its place on the path, and return its strength there."""
        strengths = self._strengths[np.arange(len(places)), places]
        penalties = self._folds.scales**2 * strengths[:, None, None]
        penalties[:, :, 0] = 0
        change = penalties - self._penalties
        self._values += 0.5 * _dot(change * self._coefficients, self._coefficients)
        self._gradients += change * self._coefficients
        self._history.add_curvature(change)
        self._penalties = penalties
        return strengths

    def _objective(self, trial: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, gradients = self._loss(self._folds.to_table(trial, folds), folds)
        shrinkage = self._penalties[folds] * trial
        gradients = self._folds.to_model(gradients, folds) + shrinkage
        return losses + 0.5 * _dot(shrinkage, trial), gradients

    def _try(self, steps: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Take the steps that descend. Return 1 for those, and for others what to shorten by."""
        trial, before = self._coefficients[folds] + steps, self._gradients[folds]
        values, gradients = self._objective(trial, folds)
        rise, expected = values - self._values[folds], _dot(before, steps)
        noise = 8 * np.finfo(self._loss.dtype).eps * (1 + self._values[folds])
        good = rise <= _SUFFICIENT_DECREASE * expected + noise
        good |= _dot(gradients, steps) <= 0  # a convex function has then fallen all the way
        for place, fold in zip(np.flatnonzero(good), folds[good], strict=True):
            self._history.add(fold, steps[place], gradients[place] - before[place])
            self._values[fold], self._gradients[fold] = values[place], gradients[place]
            self._coefficients[fold] = trial[place]
        parabola = expected / (2 * (expected - rise))
        return np.where(good, 1, np.fmin(np.fmax(parabola, 0.1), 0.5))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.vecdot(left.reshape(len(left), -1), right.reshape(len(right), -1))

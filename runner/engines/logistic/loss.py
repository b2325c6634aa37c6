"""The log loss of several folds' models, from one pass over the rows that any of them trains on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from runner.engines.encoded import Parts, combine, gram, weighted_sums

# Probabilities below exp(-40) change no sum, and some processors are slow on subnormal numbers.
_MAX_LOGIT = 40

Map = Callable[..., Iterable[Any]]


class Rows(NamedTuple):
    """The table in blocks of rows, with its classes."""

    blocks: list[tuple[slice, Parts]]
    y: np.ndarray
    classes: int


class Loss:
    """Coefficients are (folds, outputs, columns): one output for two classes, else one a class.

    Parameters
    ----------
    weights, totals
        (folds, rows), with 0 or False for a row that a fold does not train on; and their sums.
    each
        A `map`, which may use threads.
    """

    def __init__(self, rows: Rows, weights: np.ndarray, totals: np.ndarray, each: Map) -> None:
        own, self._parts = zip(*(b for b in rows.blocks if weights[:, b[0]].any()), strict=True)
        self._weights, self._totals, self._each = [weights[:, r] for r in own], totals, each
        self.dtype, labels = self._parts[0][0].dtype, [rows.y[r] for r in own]
        self.rows = sum(map(len, labels))
        self.cells = sum(part.size for parts in self._parts for part in parts)
        if rows.classes == 2:
            self._targets = [(1 - 2.0 * y).astype(self.dtype) for y in labels]
        else:
            self._targets = [y.astype(int) * len(y) + np.arange(len(y)) for y in labels]

    def __call__(
        self, coefficients: np.ndarray, folds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean losses and gradients of these folds."""
        flat = coefficients.reshape(-1, coefficients.shape[2]).astype(self.dtype)
        differentiate = _binomial if coefficients.shape[1] == 1 else _multinomial

        @np.errstate(all="ignore")  # the solver sees what has overflowed
        def of_block(parts: Parts, target: np.ndarray, weights: np.ndarray) -> tuple:
            logits, weights = combine(flat, parts), weights[folds].astype(self.dtype)
            return differentiate(logits, target, weights), weighted_sums(logits, parts)

        losses, gradients = np.zeros(len(folds)), np.zeros(flat.shape)
        for loss, gradient in self._each(of_block, self._parts, self._targets, self._weights):
            losses += loss
            gradients += gradient
        totals = self._totals[folds]
        return losses / totals, gradients.reshape(coefficients.shape) / totals[:, None, None]

    def gram(self) -> np.ndarray:
        """X'X of all its rows."""
        return sum(self._each(np.errstate(all="ignore")(gram), self._parts), np.zeros(1))

    def sparse_squares(self) -> np.ndarray:
        """The sums of squares of the sparse columns, which are the last ones. There may be none."""
        squares = [part.power(2).sum(axis=0) for parts in self._parts for part in parts[1:]]
        return np.sum(squares, axis=0) if squares else np.zeros(0)


def _binomial(logits: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each fold's loss. The logits become its derivatives by them."""
    logits *= signs
    odds = np.clip(logits, -_MAX_LOGIT, _MAX_LOGIT)
    losses = np.zeros(len(logits))
    if logits.max() > _MAX_LOGIT:
        losses += np.vecdot(np.maximum(logits - _MAX_LOGIT, 0), weights)
    total = np.exp(odds, out=odds) + 1
    np.divide(odds, total, out=logits)
    logits *= weights
    logits *= signs
    return losses + np.vecdot(np.log(total, out=total), weights)


def _multinomial(logits: np.ndarray, true_cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same, with a softmax over each fold's classes."""
    cube, flat = logits.reshape(len(weights), -1, logits.shape[1]), logits.reshape(len(weights), -1)
    cube -= cube.max(axis=1, keepdims=True)
    true_logits = flat.take(true_cells, axis=1)
    np.exp(np.clip(cube, -_MAX_LOGIT, 0, out=cube), out=cube)
    totals = cube.sum(axis=1)
    cube *= (weights / totals)[:, None]
    for cells, weight in zip(flat, weights, strict=True):
        cells[true_cells] -= weight
    return np.vecdot(np.log(totals) - true_logits, weights)

"""The log loss of several folds' models, from one pass over the rows that any of them trains on."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from runner.engines.encoded import Parts, combine, gram, weighted_sums

# Probabilities below exp(-40) change no sum, and some processors are slow on subnormal numbers.
_MAX_LOGIT = 40

Map = Callable[..., Iterable[Any]]


class Block(NamedTuple):
    parts: Parts  # some rows of the table
    y: np.ndarray
    weights: np.ndarray  # (folds, rows): 0 or False for a row that the fold does not train on


class Loss:
    """Coefficients are (folds, outputs, columns): one output for two classes, else one a class.

    `totals` are each fold's sum of weights. `each` is a `map`, which may use threads.
    """

    def __init__(
        self, blocks: Sequence[Block], totals: np.ndarray, classes: int, each: Map
    ) -> None:
        self.blocks, self.dtype, self._each = blocks, blocks[0].parts[0].dtype, each
        self.rows = sum(len(block.y) for block in blocks)
        self.cells = sum(part.size for block in blocks for part in block.parts)
        self._totals = totals
        if classes == 2:
            self._targets = [(1 - 2.0 * block.y).astype(self.dtype) for block in blocks]
        else:
            self._targets = [b.y.astype(int) * len(b.y) + np.arange(len(b.y)) for b in blocks]

    def __call__(
        self, coefficients: np.ndarray, folds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean losses and gradients of these folds."""
        flat = coefficients.reshape(-1, coefficients.shape[2]).astype(self.dtype)
        differentiate = _binomial if coefficients.shape[1] == 1 else _multinomial

        @np.errstate(all="ignore")  # the solver sees what has overflowed
        def of_block(block: Block, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            logits, weights = combine(flat, block.parts), block.weights[folds].astype(self.dtype)
            return differentiate(logits, target, weights), weighted_sums(logits, block.parts)

        losses, gradients = np.zeros(len(folds)), np.zeros(flat.shape)
        for loss, gradient in self._each(of_block, self.blocks, self._targets):
            losses += loss
            gradients += gradient
        totals = self._totals[folds]
        return losses / totals, gradients.reshape(coefficients.shape) / totals[:, None, None]

    def gram(self) -> np.ndarray:
        """X'X of all its rows."""
        products = self._each(np.errstate(all="ignore")(gram), [b.parts for b in self.blocks])
        return sum(products, np.zeros(1))

    def sparse_squares(self) -> np.ndarray:
        """The sums of squares of the sparse columns, which are the last ones. There may be none."""
        parts = [part for block in self.blocks for part in block.parts[1:]]
        squares = [part.power(2).sum(axis=0) for part in parts]
        return np.sum(squares, axis=0) if parts else np.zeros(0)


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

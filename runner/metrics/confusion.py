"""Metrics of the confusion matrix, from its diagonal and margins: it is never built whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runner.metrics.held_out import FoldScores, HeldOut

Average = Literal["binary", "macro", "weighted", "balanced"]


@dataclass(frozen=True)
class Counts:
    """Rows by class, which is the last axis."""

    hits: np.ndarray
    predicted: np.ndarray
    true: np.ndarray

    @property
    def outcomes(self) -> np.ndarray:
        """True positives, false positives, false negatives, true negatives, on a new last axis."""
        rest = self.true.sum(axis=-1, keepdims=True) - self.predicted - self.true + self.hits
        return np.stack(
            [self.hits, self.predicted - self.hits, self.true - self.hits, rest], axis=-1
        )


@dataclass(frozen=True)
class Ratio:
    """A ratio of two weighted sums of `Counts.outcomes`, for each class against the rest."""

    above: tuple[int, int, int, int]
    below: tuple[int, int, int, int]


PRECISION = Ratio((1, 0, 0, 0), (1, 1, 0, 0))
RECALL = Ratio((1, 0, 0, 0), (1, 0, 1, 0))
SPECIFICITY = Ratio((0, 0, 0, 1), (0, 1, 0, 1))
F1 = Ratio((2, 0, 0, 0), (2, 1, 1, 0))
JACCARD = Ratio((1, 0, 0, 0), (1, 1, 1, 0))


def averaged(ratio: Ratio, average: Average, held: HeldOut, values: np.ndarray) -> FoldScores:
    return _each_candidate(lambda y_pred: _averaged(ratio, average, held, y_pred), values)


def matthews(held: HeldOut, values: np.ndarray) -> FoldScores:
    return _each_candidate(lambda y_pred: _matthews(held, y_pred), values)


def rows_behind(weights: np.ndarray, sizes: np.ndarray) -> float:
    """The size of one sample that is as precise as this weighted mean of several."""
    return float(1 / np.sum(weights**2 / np.maximum(sizes, 1)))


def _each_candidate(result: Callable[[np.ndarray], FoldScores], values: np.ndarray) -> FoldScores:
    return FoldScores.join([result(column.astype(np.intp)) for column in values.T])


def _averaged(ratio: Ratio, average: Average, held: HeldOut, y_pred: np.ndarray) -> FoldScores:
    def parts(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        outcomes = counts.outcomes
        below = outcomes @ ratio.below
        rates = outcomes @ ratio.above / np.maximum(below, 1)  # 0/0 is 0, as in scikit-learn
        return rates, below, _class_weights(average, counts, held.positive)

    right = y_pred == held.y
    by_fold, total = _count(held, y_pred, right)
    fold_rates, _, fold_weights = parts(by_fold)
    rates, below, weights = parts(total)

    # What one more outcome of each kind does to the score; a row is a true negative elsewhere.
    effects = (ratio.above - np.outer(rates, ratio.below)).T * weights / np.maximum(below, 1)
    found, false_alarm, missed = effects[:3] - effects[3]
    influence = np.where(right, found[held.y], missed[held.y] + false_alarm[y_pred])
    if average == "weighted":
        influence += rates[held.y] / len(y_pred)

    folds = (fold_rates * fold_weights).sum(axis=1)
    trials = held.distinct(rows_behind(weights, below / max(ratio.below)))
    influence = held.clusters.centred_sums(influence)
    return FoldScores.of_one(held.complete, folds, rates @ weights, influence, trials)


def _class_weights(average: Average, counts: Counts, positive: int | None) -> np.ndarray:
    weights = {
        "binary": np.arange(counts.true.shape[-1]) == positive,
        "macro": counts.true + counts.predicted > 0,
        "balanced": counts.true > 0,
        "weighted": counts.true,
    }[average]
    return weights / weights.sum(axis=-1, keepdims=True)


def _matthews(held: HeldOut, y_pred: np.ndarray) -> FoldScores:
    def parts(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = counts.true.sum(axis=-1)
        joint = counts.hits.sum(axis=-1) * rows - (counts.predicted * counts.true).sum(axis=-1)
        of_predicted = np.maximum(rows**2 - (counts.predicted**2).sum(axis=-1), 1)
        of_true = np.maximum(rows**2 - (counts.true**2).sum(axis=-1), 1)
        return joint / np.sqrt(of_predicted * of_true), of_predicted, of_true

    right = y_pred == held.y
    by_fold, total = _count(held, y_pred, right)
    value, of_predicted, of_true = parts(total)
    influence = (right * len(y_pred) - total.true[y_pred] - total.predicted[held.y]) / np.sqrt(
        of_predicted * of_true
    )
    influence += value * (total.predicted[y_pred] / of_predicted + total.true[held.y] / of_true)
    present = total.true > 0
    trials = held.distinct(rows_behind(present / present.sum(), total.true))
    influence = held.clusters.centred_sums(influence)
    return FoldScores.of_one(held.complete, parts(by_fold)[0], float(value), influence, trials)


def _count(held: HeldOut, y_pred: np.ndarray, right: np.ndarray) -> tuple[Counts, Counts]:
    """The counts of each complete fold, and of all rows."""

    def counts(pairs: slice | np.ndarray, first: np.ndarray | int, folds: int) -> np.ndarray:
        size = folds * held.n_classes
        truth = first + held.y[pairs]
        columns = (truth, right[pairs]), (first + y_pred[pairs], None), (truth, None)
        table = np.array([np.bincount(codes, weights, size) for codes, weights in columns], float)
        return table.reshape(3, folds, held.n_classes)

    pairs, split = held.in_complete
    by_fold = counts(pairs, split * held.n_classes, int(held.complete.sum()))
    total = by_fold if held.complete.all() else counts(slice(None), 0, 1)
    return Counts(*by_fold), Counts(*total.sum(axis=1))

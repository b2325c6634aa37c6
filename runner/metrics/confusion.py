"""Metrics of the confusion matrix, from its diagonal and margins: it is never built whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import MIN_CASES, HeldOut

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
F2 = Ratio((5, 0, 0, 0), (5, 1, 4, 0))
NPV = Ratio((0, 0, 0, 1), (0, 0, 1, 1))
JACCARD = Ratio((1, 0, 0, 0), (1, 1, 1, 0))


def averaged(ratio: Ratio, average: Average, held: HeldOut, values: np.ndarray) -> FoldScores:
    return _each_candidate(lambda y_pred: _averaged(ratio, average, held, y_pred), values)


def matthews(held: HeldOut, values: np.ndarray) -> FoldScores:
    return _each_candidate(lambda y_pred: _agreement(_geometric, held, y_pred), values)


def kappa(held: HeldOut, values: np.ndarray) -> FoldScores:
    return _each_candidate(lambda y_pred: _agreement(_by_chance, held, y_pred), values)


def average_of(ratio: Ratio, average: Average, counts: Counts, positive: int | None) -> np.ndarray:
    return _average(*_parts(ratio, average, counts, positive))


def matthews_of(counts: Counts, _: int | None) -> np.ndarray:
    return _beyond_chance(_geometric, counts)


def kappa_of(counts: Counts, _: int | None) -> np.ndarray:
    return _beyond_chance(_by_chance, counts)


def accuracy_of(counts: Counts, _: int | None) -> np.ndarray:
    return counts.hits.sum(axis=-1) / counts.true.sum(axis=-1)


def cost_of(fn: float, fp: float, counts: Counts, positive: int | None) -> np.ndarray:
    prices = np.where(np.arange(counts.true.shape[-1]) == positive, fn, fp)
    return (counts.true - counts.hits) @ prices / counts.true.sum(axis=-1)


def rows_behind(weights: np.ndarray, sizes: np.ndarray) -> float:
    """The size of one sample that is as precise as this weighted mean of several."""
    return float(1 / np.sum(weights**2 / np.maximum(sizes, 1)))


def _each_candidate(score: Callable[[np.ndarray], FoldScores], values: np.ndarray) -> FoldScores:
    return FoldScores.join([score(column.astype(np.intp)) for column in values.T])


def _parts(
    ratio: Ratio, average: Average, counts: Counts, positive: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's rate, its denominator and its weight."""
    outcomes = counts.outcomes
    below = outcomes @ ratio.below
    rates = outcomes @ ratio.above / np.maximum(below, 1)
    return rates, below, _class_weights(average, counts, positive)


def _average(rates: np.ndarray, below: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A class that is never predicted counts as 0: leaving it out would reward that."""
    return np.where((below * weights).any(axis=-1), (rates * weights).sum(axis=-1), np.nan)


def _averaged(ratio: Ratio, average: Average, held: HeldOut, y_pred: np.ndarray) -> FoldScores:
    right = y_pred == held.y
    by_fold, total = _count(held, y_pred, right)
    fold_rates, fold_below, fold_weights = _parts(ratio, average, by_fold, held.positive)
    rates, below, weights = _parts(ratio, average, total, held.positive)

    # What one more outcome of each kind does to the score; a row is a true negative elsewhere.
    effects = (ratio.above - np.outer(rates, ratio.below)).T * weights / np.maximum(below, 1)
    found, false_alarm, missed = effects[:3] - effects[3]
    influence = np.where(right, found[held.y], missed[held.y] + false_alarm[y_pred])
    if average == "weighted":
        influence += rates[held.y] / len(y_pred)

    folds = _average(fold_rates, fold_below, fold_weights)
    counted, cases = weights > 0, below / max(ratio.below)
    whole = rates @ weights if below[counted].any() else np.nan
    filled = fold_below[:, counted].all() and held.can_average(cases[counted].min(), MIN_CASES)
    trials = held.distinct(rows_behind(weights, cases))
    reason = (
        ""
        if np.isfinite(whole)
        else "no row falls in its denominator, as when the positive class is never predicted"
    )
    return FoldScores.of_one(
        held, folds, None if filled and held.complete.all() else whole, influence, trials, reason
    )


def _class_weights(average: Average, counts: Counts, positive: int | None) -> np.ndarray:
    weights = {
        "binary": np.arange(counts.true.shape[-1]) == positive,
        "macro": counts.true + counts.predicted > 0,
        "balanced": counts.true > 0,
        "weighted": counts.true,
    }[average]
    return weights / weights.sum(axis=-1, keepdims=True)


# What an agreement beyond chance is divided by, and what a row adds to the logarithm of that: by
# its true class, and by its predicted one.
Scale = Callable[[Counts], tuple[np.ndarray, np.ndarray, np.ndarray]]


def _geometric(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For constant predictions the coefficient is 0, which is its limit."""
    square = counts.true.sum(axis=-1, keepdims=True) ** 2
    of_predicted = np.maximum(square - (counts.predicted**2).sum(axis=-1, keepdims=True), 1)
    of_true = np.maximum(square - (counts.true**2).sum(axis=-1, keepdims=True), 1)
    scale = np.sqrt(of_predicted * of_true)[..., 0]
    return scale, -counts.true / of_true, -counts.predicted / of_predicted


def _by_chance(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    square = counts.true.sum(axis=-1, keepdims=True) ** 2
    scale = np.maximum(square - (counts.predicted * counts.true).sum(axis=-1, keepdims=True), 1)
    return scale[..., 0], -counts.predicted / scale, -counts.true / scale


def _beyond_chance(scale_of: Scale, counts: Counts) -> np.ndarray:
    hits, rows = counts.hits.sum(axis=-1), counts.true.sum(axis=-1)
    return (hits * rows - (counts.predicted * counts.true).sum(axis=-1)) / scale_of(counts)[0]


def _agreement(scale_of: Scale, held: HeldOut, y_pred: np.ndarray) -> FoldScores:
    """Matthews' coefficient and Cohen's kappa, which differ only in their scale."""
    score = partial(_beyond_chance, scale_of)
    right = y_pred == held.y
    by_fold, total = _count(held, y_pred, right)
    present = total.true > 0
    whole = float(score(total)) if present.sum() > 1 else np.nan
    scale, by_true, by_predicted = scale_of(total)
    influence = (right * len(y_pred) - total.true[y_pred] - total.predicted[held.y]) / scale
    influence -= whole * (by_true[held.y] + by_predicted[y_pred])
    cases = (total.true + total.predicted)[present].min() / 2
    varied = (np.count_nonzero(by_fold.predicted, axis=1) > 1).all()
    filled = (
        varied and present.sum() > 1 and held.complete.all() and held.can_average(cases, MIN_CASES)
    )
    trials = held.distinct(rows_behind(present / present.sum(), total.true))
    return FoldScores.of_one(held, score(by_fold), None if filled else whole, influence, trials)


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

"""Metrics of the confusion matrix, from its diagonal and margins: it is never built whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from sklearn.utils import gen_batches

from runner.metrics.fold_scores import FoldScores, Sums
from runner.metrics.held_out import MIN_CASES, HeldOut

Average = Literal["binary", "macro", "weighted", "balanced"]

_BLOCK_CELLS = 1 << 16  # candidates are scored together while their temporaries stay in the cache
_NO_DENOMINATOR = "no row falls in its denominator, as when the positive class is never predicted"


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
        false_positives, false_negatives = self.predicted - self.hits, self.true - self.hits
        return np.stack([self.hits, false_positives, false_negatives, rest], axis=-1)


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

# What an agreement beyond chance is divided by, and what a row adds to the logarithm of that: by
# its true class, and by its predicted one.
Scale = Callable[[Counts], tuple[np.ndarray, np.ndarray, np.ndarray]]


def averaged(ratio: Ratio, average: Average, held: HeldOut, values: np.ndarray) -> FoldScores:
    return _in_blocks(partial(_averaged, ratio, average), held, values)


def agreement(scale_of: Scale, held: HeldOut, values: np.ndarray) -> FoldScores:
    """Matthews' coefficient and Cohen's kappa, which differ only in their scale."""
    return _in_blocks(partial(_agreement, scale_of), held, values)


def average_of(ratio: Ratio, average: Average, counts: Counts, positive: int | None) -> np.ndarray:
    return _average(*_parts(ratio, average, counts, positive))


def agreement_of(scale_of: Scale, counts: Counts, _: int | None = None) -> np.ndarray:
    hits, rows = counts.hits.sum(axis=-1), counts.true.sum(axis=-1)
    return (hits * rows - (counts.predicted * counts.true).sum(axis=-1)) / scale_of(counts)[0]


def accuracy_of(counts: Counts, _: int | None) -> np.ndarray:
    return counts.hits.sum(axis=-1) / counts.true.sum(axis=-1)


def cost_of(fn: float, fp: float, counts: Counts, positive: int | None) -> np.ndarray:
    prices = np.where(np.arange(counts.true.shape[-1]) == positive, fn, fp)
    return (counts.true - counts.hits) @ prices / counts.true.sum(axis=-1)


def rows_behind(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The size of one sample that is as precise as this weighted mean of several."""
    return 1 / np.sum(weights**2 / np.maximum(sizes, 1), axis=-1)


def _in_blocks(
    score: Callable[[HeldOut, np.ndarray], FoldScores], held: HeldOut, values: np.ndarray
) -> FoldScores:
    """`score` gets the predictions as (candidates, pairs)."""
    cells = max(len(values), held.fold_class_sizes.size)
    blocks = gen_batches(values.shape[1], max(_BLOCK_CELLS // cells, 1))
    return FoldScores.join([score(held, values.T[own].astype(np.intp, "C")) for own in blocks])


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
    outcomes = _outcomes(held, y_pred)
    by_fold, total = _count(held, outcomes)
    fold_rates, fold_below, fold_weights = _parts(ratio, average, by_fold, held.positive)
    rates, below, weights = _parts(ratio, average, total, held.positive)

    # What one more outcome of each kind does to the score; a row is a true negative elsewhere.
    slopes = ratio.above - rates[..., None] * ratio.below
    effects = np.moveaxis(slopes, -1, 0) * weights / np.maximum(below, 1)
    found, false_alarm, missed = effects[:3] - effects[3]
    by_true = missed + (rates / len(held.y) if average == "weighted" else 0)
    influence = _influence(held, outcomes, by_true, false_alarm, found - missed)

    counted, cases = np.broadcast_to(weights > 0, below.shape), below / max(ratio.below)
    filled = fold_below.all(axis=(1, 2), where=counted[:, None]) & held.complete.all()
    filled &= held.can_average(cases.min(axis=1, where=counted, initial=np.inf), MIN_CASES)
    folds, whole = _average(fold_rates, fold_below, fold_weights).T, _average(rates, below, weights)
    trials = held.distinct(rows_behind(weights, cases))
    reason = _NO_DENOMINATOR if np.isnan(whole).any() else ""
    return FoldScores.of(held, folds, whole, filled, influence, trials, reason=reason)


def _class_weights(average: Average, counts: Counts, positive: int | None) -> np.ndarray:
    weights = {
        "binary": np.arange(counts.true.shape[-1]) == positive,
        "macro": counts.true + counts.predicted > 0,
        "balanced": counts.true > 0,
        "weighted": counts.true,
    }[average]
    return weights / weights.sum(axis=-1, keepdims=True)


def matthews_scale(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For constant predictions the coefficient is 0, which is its limit."""
    square = counts.true.sum(axis=-1, keepdims=True) ** 2
    of_predicted = np.maximum(square - (counts.predicted**2).sum(axis=-1, keepdims=True), 1)
    of_true = np.maximum(square - (counts.true**2).sum(axis=-1, keepdims=True), 1)
    scale = np.sqrt(of_predicted * of_true)[..., 0]
    return scale, -counts.true / of_true, -counts.predicted / of_predicted


def kappa_scale(counts: Counts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    square = counts.true.sum(axis=-1, keepdims=True) ** 2
    scale = np.maximum(square - (counts.predicted * counts.true).sum(axis=-1, keepdims=True), 1)
    return scale[..., 0], -counts.predicted / scale, -counts.true / scale


def _agreement(scale_of: Scale, held: HeldOut, y_pred: np.ndarray) -> FoldScores:
    outcomes, present = _outcomes(held, y_pred), held.class_sizes > 0
    by_fold, total = _count(held, outcomes)
    whole = agreement_of(scale_of, total) * (1 if present.sum() > 1 else np.nan)
    scale, by_true, by_predicted = scale_of(total)
    by_true = -total.predicted / scale[:, None] - whole[:, None] * by_true
    if_wrong = -total.true / scale[:, None] - whole[:, None] * by_predicted
    if_right = if_wrong + len(held.y) / scale[:, None]
    influence = _influence(held, outcomes, by_true, if_wrong, if_right)
    cases = (total.true + total.predicted)[:, present].min(axis=1) / 2
    varied = (np.count_nonzero(by_fold.predicted, axis=2) > 1).all(axis=1) & (present.sum() > 1)
    filled = varied & held.complete.all() & held.can_average(cases, MIN_CASES)
    trials = held.distinct(rows_behind(present / present.sum(), total.true))
    return FoldScores.of(held, agreement_of(scale_of, by_fold).T, whole, filled, influence, trials)


def _outcomes(held: HeldOut, y_pred: np.ndarray) -> np.ndarray:
    """Each pair's place in a flat table of (candidates, predicted classes, wrong or right)."""
    return 2 * (y_pred + held.n_classes * np.arange(len(y_pred))[:, None]) + (y_pred == held.y)


def _count(held: HeldOut, outcomes: np.ndarray) -> tuple[Counts, Counts]:
    """By candidate, the counts of each complete fold, and those of all rows."""
    pairs, split = held.in_complete
    shape = np.count_nonzero(held.complete), len(outcomes), held.n_classes, 2
    size = np.prod(shape[1:])
    by_fold = np.bincount((outcomes[:, pairs] + split * size).ravel(), minlength=shape[0] * size)
    by_fold = total = by_fold.reshape(shape)
    if not held.complete.all():
        total = np.bincount(outcomes.ravel(), minlength=size).reshape(1, *shape[1:])

    def counts(table: np.ndarray, true: np.ndarray) -> Counts:
        hits = table[..., 1].astype(float)
        return Counts(hits, hits + table[..., 0], true + np.zeros_like(hits))

    by_candidate = by_fold.swapaxes(0, 1)
    return counts(by_candidate, held.fold_class_sizes), counts(total.sum(axis=0), held.class_sizes)


def _influence(
    held: HeldOut,
    outcomes: np.ndarray,
    by_true: np.ndarray,
    if_wrong: np.ndarray,
    if_right: np.ndarray,
) -> Sums:
    """A row's influence has a part for its true class, and one for its predicted class."""
    by_predicted = np.stack([if_wrong, if_right], axis=-1).take(outcomes)
    return Sums.of(held, by_predicted + by_true.take(held.y, axis=1))

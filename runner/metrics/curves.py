"""Areas under the ROC and precision-recall curves, for all folds and classes in one ranking.

A *curve* is one class against the rest in one fold. A *step* is the rows of a curve that have the
same score. With many classes most votes are zero: those rows are counted, never listed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from runner.metrics.confusion import rows_behind
from runner.metrics.fold_scores import FoldScores, Sums
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Response

# Average precision is too high on few positive rows, so folds with fewer than this are pooled.
# The ROC curve's area has no such bias. benchmarks/coverage.py measures both.
MIN_POSITIVES = 15


@dataclass(frozen=True, eq=False)
class Steps:
    """Ordered by curve, then by rising score. Each curve begins with the step of the zeros."""

    curve: np.ndarray
    first: np.ndarray  # (curves,)
    positives: np.ndarray
    negatives: np.ndarray

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.first)

    def up_to(self, values: np.ndarray) -> np.ndarray:
        """Running totals within each curve, the step itself included."""
        running = np.cumsum(values)
        return running - (running - values)[self.first][self.curve]

    def down_to(self, values: np.ndarray) -> np.ndarray:
        return self.total(values)[self.curve] - self.up_to(values) + values


# Each curve's area, and the influence on it of one positive and of one negative row at each step.
Area = Callable[[Steps], tuple[np.ndarray, np.ndarray, np.ndarray]]


def roc(steps: Steps) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The influences are DeLong's placement values."""
    positives = np.maximum(steps.total(steps.positives), 1)[steps.curve]
    negatives = np.maximum(steps.total(steps.negatives), 1)[steps.curve]
    beats = (steps.up_to(steps.negatives) - steps.negatives / 2) / negatives
    beaten = (steps.down_to(steps.positives) - steps.positives / 2) / positives
    areas = steps.total(beats * steps.positives) / positives[steps.first]
    area = areas[steps.curve]
    return areas, (beats - area) / positives, (beaten - area) / negatives


def precision_recall(steps: Steps) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    positives = np.maximum(steps.total(steps.positives), 1)[steps.curve]
    called = np.maximum(steps.down_to(steps.positives + steps.negatives), 1)
    precision = steps.down_to(steps.positives) / called
    areas = steps.total(precision * steps.positives) / positives[steps.first]
    dilutes = steps.up_to(steps.positives * precision / called)
    enriches = steps.up_to(steps.positives / called) - dilutes
    return areas, (precision - areas[steps.curve] + enriches) / positives, -dilutes / positives


def area_under(
    area: Area, min_positives: int, weighted: bool, held: HeldOut, scores: Response
) -> FoldScores:
    """The positive class's area, or with more classes the mean of each against the rest."""
    present = np.flatnonzero(held.class_sizes)
    if len(present) < 2:
        return FoldScores.undefined(held)
    classes = present if held.positive is None else np.array([held.positive])

    measure = partial(_areas, area, weighted, classes)
    folds, whole = np.empty(0), np.nan
    if held.complete.any():
        (pairs, split), shares = held.in_complete, held.weights[held.complete]
        true = held.fold_class_sizes
        folds, influence = measure(held.y[pairs], split, true, shares, scores.take(pairs))
    # Scores of different folds' models rank less well together, so uneven folds are only weighted.
    cases = held.class_sizes[classes].min()
    averaged = held.complete.all() and held.can_average(cases, min_positives, weighted=True)
    if not averaged:
        true = held.class_sizes[None]
        [whole], influence = measure(held.y, np.zeros_like(held.y), true, np.ones(1), scores)
    trials = held.distinct(rows_behind(np.array(1 / len(present)), held.class_sizes[present]) / 2)
    sums = Sums.of(held, influence[None])
    return FoldScores.of(held, folds[:, None], whole, averaged, sums, trials)


def _areas(
    area: Area,
    weighted: bool,
    classes: np.ndarray,
    y: np.ndarray,
    split: np.ndarray,
    true: np.ndarray,
    shares: np.ndarray,
    scores: Response,
) -> tuple[np.ndarray, np.ndarray]:
    """Each fold's area, and each row's influence on their mean with these shares.

    `true` counts the rows of each fold and class.
    """
    folds, positives = len(true), true[:, classes]
    negatives = true.sum(axis=1, keepdims=True) - positives
    weights = positives if weighted else np.ones(positives.shape)
    weights = weights / weights.sum(axis=1, keepdims=True)

    row, column, values = _entries(scores, classes)
    own = y[row] == classes[column]
    curve = split[row] * len(classes) + column
    steps, step = _steps(curve, values, own, positives.ravel(), negatives.ravel())
    areas, *influences = area(steps)
    if_positive, if_negative = (
        np.array(influences) * (weights * shares[:, None]).ravel()[steps.curve]
    )

    # Every row as if all its votes were zero, then what its listed entries change.
    zero_positive, zero_negative = if_positive[steps.first], if_negative[steps.first]
    at_zero = np.zeros(true.shape)
    at_zero[:, classes] = (zero_positive - zero_negative).reshape(folds, -1)
    at_zero += zero_negative.reshape(folds, -1).sum(axis=1, keepdims=True)
    change = np.stack(
        [if_negative - zero_negative[steps.curve], if_positive - zero_positive[steps.curve]], 1
    )
    influence = at_zero[split, y] + np.bincount(row, change.ravel()[2 * step + own], len(y))
    return (areas.reshape(folds, -1) * weights).sum(axis=1), influence


def _entries(scores: Response, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The scores other than zero votes: their rows, their places in `classes`, their values."""
    votes, total = scores.votes, scores.total
    if len(classes) < votes.shape[1]:
        votes = votes[:, classes]
    listed = np.ones(votes.shape, bool) if total is None else votes != 0
    cells = np.flatnonzero(listed)
    row = cells // len(classes)
    column = cells - row * len(classes)
    values = votes[row, column]
    if total is None or (values.dtype.kind in "iu" and total.min() == total.max()):
        return row, column, values
    return row, column, np.divide(values, total[row], dtype=float)


def _steps(
    curve: np.ndarray,
    values: np.ndarray,
    own: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
) -> tuple[Steps, np.ndarray]:
    """The steps of all curves, and each entry's step."""
    curves, counted = len(positives), values.dtype.kind in "iu"
    levels = int(values.max(initial=0)) + 1 if counted else 0
    if counted and curves * levels <= 2 * len(values):
        # A step for every count of votes, since empty steps cost less than a sort.
        curve_of_step, step = np.repeat(np.arange(curves), levels), curve * levels + values
    else:
        curve_of_step, step = _sorted_steps(curve, values, own, curves)
    first = np.searchsorted(curve_of_step, np.arange(curves))
    counts = np.bincount(2 * step + own, minlength=2 * len(curve_of_step)).reshape(-1, 2)
    counts[first] = np.column_stack([negatives, positives]) - np.add.reduceat(counts, first)
    return Steps(curve_of_step, first, *np.ascontiguousarray(counts.T[::-1])), step


def _sorted_steps(
    curve: np.ndarray, values: np.ndarray, own: np.ndarray, curves: int
) -> tuple[np.ndarray, np.ndarray]:
    """Negative rows with no positive one among them share a step, which changes no area."""
    narrow = np.min_scalar_type(curves)  # sorts by radix
    curve = np.concatenate([np.arange(curves, dtype=narrow), curve.astype(narrow)])
    values = np.concatenate([np.full(curves, -np.inf), values])  # the steps of the zeros
    order = np.argsort(values)
    order = order[np.argsort(curve[order], kind="stable")]
    values = values[order]
    edges = np.flatnonzero(np.r_[True, (values[1:] > values[:-1]) | (order[1:] < curves), True])
    marked = np.flatnonzero(np.concatenate([np.ones(curves, bool), own])[order])
    after = np.searchsorted(edges, marked, "right")
    kept = np.zeros(len(edges), bool)
    kept[after] = kept[after - 1] = kept[-1] = True
    edges = edges[kept]
    step = np.empty_like(order)
    step[order] = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    return curve[order[edges[:-1]]].astype(np.intp), step[curves:]

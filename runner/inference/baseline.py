"""What doing nothing scores: the commonest class, or the mean."""

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import ClassScores
from runner.metrics.held_out import HeldOut, Tally
from runner.metrics.names import Metric
from runner.splits.plan import Plan


def guesses_by_split(dataset: Dataset, plan: Plan, held: HeldOut) -> np.ndarray:
    """Each main split's one prediction."""
    y, splits = dataset.y[plan.train], len(plan.main)
    if plan.splits.spans is not None:
        return np.array([guess(dataset, y[slice(*span)]) for span in plan.splits.spans[:splits]])
    if dataset.classes is None:
        return (y.sum() - np.bincount(held.split, held.y)) / plan.splits.train_sizes[:splits]
    # Holding rows out makes their class the rarer one, so each fold's own commonest class would
    # do worse than chance: under leave-one-out on balanced classes it is always wrong.
    return np.full(splits, guess(dataset, y))


def guess(dataset: Dataset, y: np.ndarray) -> np.generic:
    return y.mean() if dataset.classes is None else np.bincount(y).argmax()


def tally_baseline(metric: Metric, held: HeldOut, guesses: np.ndarray, y: np.ndarray) -> Tally:
    """`y` is the training rows' target, whose class shares serve as probabilities."""
    if metric.needs == "values":
        return metric.measure(held, np.repeat(guesses, held.sizes)[:, None])
    shares = np.bincount(y, minlength=held.n_classes) / len(y)
    if metric.needs == "ranks" and not metric.slow:
        shares[:] = 0  # any constant ranks alike, and zeros cost nothing
    votes = np.broadcast_to(shares, (len(held.y), held.n_classes))
    return metric.measure(held, ClassScores(votes, np.ones(len(held.y))))

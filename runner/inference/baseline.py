"""What a model that ignores the features scores: the commonest class, or the mean."""

import numpy as np

from runner.data.dataset import Dataset
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut
from runner.metrics.metric import Metric, Response
from runner.splits.plan import EXCLUDED, Plan


def prior(dataset: Dataset, y: np.ndarray) -> np.ndarray:
    """All that the baseline learns from a target: the class shares, or the mean as one value."""
    if dataset.classes is None:
        return np.array([y.mean()])
    return np.bincount(y, minlength=len(dataset.classes)) / len(y)


def priors_by_split(dataset: Dataset, plan: Plan, held: HeldOut) -> np.ndarray:
    """A `prior` for each main split, or one for them all."""
    y, splits = dataset.y[plan.train], plan.splits
    last_round = splits.rounds[: len(plan.main)].max()
    if splits.spans is not None or (splits.folds[: last_round + 1] == EXCLUDED).any():
        return np.array([prior(dataset, y[splits.train(split)]) for split in plan.main])
    if dataset.classes is None:
        sums = y.sum() - np.bincount(held.split, held.y)
        return (sums / splits.train_sizes[: len(plan.main)])[:, None]
    # Holding rows out makes their class the rarer one, so each fold's own commonest class would
    # do worse than chance: under leave-one-out on balanced classes it is always wrong.
    return prior(dataset, y)[None]


def score_baseline(
    metric: Metric, held: HeldOut, priors: np.ndarray, predicted: int | None
) -> FoldScores:
    if predicted is not None and metric.needs == "values":  # a threshold changes no probability
        priors = np.eye(held.n_classes)[[predicted]]
    y_pred = _by_pair(held, priors.argmax(axis=1) if held.n_classes else priors[:, 0])
    if metric.needs == "values":
        return metric.measure(held, y_pred[:, None])
    if metric.needs == "ranks":
        # One constant for all splits, or pooled scores would rank the splits. Zeros cost least.
        priors = priors.mean(axis=0, keepdims=True) * (metric.scorer is not None)
    if metric.needs == "decisions":
        return metric.measure(held, Response(_by_pair(held, 2 * priors - 1), None, y_pred))
    return metric.measure(held, Response(_by_pair(held, priors), np.ones(len(held.y)), y_pred))


def _by_pair(held: HeldOut, values: np.ndarray) -> np.ndarray:
    if len(values) == 1:
        return np.broadcast_to(values, (len(held.y), *values.shape[1:]))
    return values[held.split]

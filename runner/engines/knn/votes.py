"""Predictions for every K from neighbours in order, by running totals."""

from collections.abc import Iterator, Sequence

import numpy as np

from runner.engines.knn import kernels
from runner.engines.predictions import ClassScores


def distance_weights(distances: np.ndarray) -> np.ndarray:
    """1 / distance; as in scikit-learn, neighbours at distance zero take all the weight."""
    with np.errstate(divide="ignore"):
        weights = 1 / distances
    touching = np.isinf(weights[:, 0])
    weights[touching] = np.isinf(weights[touching])
    return weights


def running_predictions(
    targets: np.ndarray, weights: np.ndarray | None, classes: int, compiled: bool
) -> np.ndarray:
    """(pairs, K): column k holds the prediction of the first k + 1 neighbours."""
    if not classes:
        if weights is None:
            return targets.cumsum(axis=1) / np.arange(1, targets.shape[1] + 1)
        return (targets * weights).cumsum(axis=1) / weights.cumsum(axis=1)
    weights = np.ones(targets.shape) if weights is None else weights
    return kernels.load(compiled).vote(targets, weights, classes)


def running_scores(
    labels: np.ndarray, weights: np.ndarray | None, classes: int, ks: Sequence[int]
) -> Iterator[ClassScores]:
    """The votes for each class at each of the ascending `ks`, in arrays that are used again."""
    votes = np.zeros((len(labels), classes), np.int32 if weights is None else np.float64)
    total, cells = np.zeros(len(labels)), np.arange(len(labels)) * classes
    counted = 0
    for k in ks:
        for place in range(counted, k):
            weight = 1 if weights is None else weights[:, place]
            votes.ravel()[cells + labels[:, place]] += weight
            total += weight
        counted = k
        yield ClassScores(votes, total)

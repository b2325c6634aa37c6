"""What a metric makes of held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runner.metrics.held_out import HeldOut

MOST_FOLDS = 10_000  # beyond this, the clusters say all that the folds would
_ARRAYS = ("folds", "mean", "pooled", "influence", "deviations", "trials", "bias")


class Sums(NamedTuple):
    """Of the pairs' influences on each candidate's score."""

    by_split: np.ndarray | None  # (splits, candidates); not needed for a mean of folds
    by_cluster: np.ndarray  # (clusters, candidates)

    @staticmethod
    def of(held: HeldOut, values: np.ndarray) -> "Sums":
        """`values` is (candidates, pairs)."""
        by_cluster = [np.bincount(held.clusters.codes, each, len(held.clusters)) for each in values]
        return Sums(np.add.reduceat(values, held.starts, axis=1).T, np.column_stack(by_cluster))


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One metric on some held-out rows. The last axis of each array but `defined` is the candidate.

    Attributes
    ----------
    defined
        (splits,): the folds whose rows can define the metric.
    folds
        The scores of those folds; NaN where a candidate's predictions leave one undefined.
    mean
        The score; NaN if it is undefined.
    pooled
        Whether the score is taken over all rows at once, and not as a mean of `folds`.
    influence
        (clusters, ...): each cluster's first-order effect on the score. They add up to 0.
    deviations
        (splits, ...): each fold's effect, times the number of folds. For a plain mean that is the
        fold's score less the mean. Empty for one split, and for very many.
    trials
        How many rows the score rests on: for recall, the positive ones.
    bias
        How far a mean of folds lies from the score on many rows, where that is known; else 0.
    reason
        Why a score is undefined, if the predictions are the cause.
    """

    defined: np.ndarray
    folds: np.ndarray
    mean: np.ndarray
    pooled: np.ndarray
    influence: np.ndarray
    deviations: np.ndarray
    trials: np.ndarray
    bias: np.ndarray
    reason: str = ""

    def among(self, candidates: np.ndarray) -> "FoldScores":
        arrays = {name: getattr(self, name)[..., candidates] for name in _ARRAYS}
        return FoldScores(self.defined, **arrays, reason=self.reason)

    @staticmethod
    def of(
        held: HeldOut,
        folds: np.ndarray,
        whole: np.ndarray | float,
        averaged: np.ndarray | np.bool | bool,
        influence: Sums,
        trials: np.ndarray | None = None,
        defined: np.ndarray | None = None,
        reason: str = "",
    ) -> "FoldScores":
        """The score is the mean of `folds` where `averaged`, else `whole`, that of all rows.

        Unless given, the score rests on every row, and the complete folds are `defined`.
        """
        by_split, by_cluster = influence
        splits, count = len(held.sizes), by_cluster.shape[1]
        averaged = np.broadcast_to(averaged, count)
        mean = np.where(averaged, held.average(folds) if averaged.any() else 0.0, whole)
        deviations = np.empty((0, count))
        if 1 < splits <= MOST_FOLDS:
            effects = 0.0 if by_split is None else _centred(by_split, held.sizes / len(held.y))
            if averaged.any():
                effects = np.where(averaged, (folds - mean) * held.weights[:, None], effects)
            deviations = np.multiply(splits, effects)
        return FoldScores(
            defined=held.complete if defined is None else defined,
            folds=folds,
            mean=mean,
            pooled=~averaged & (splits > 1),
            influence=_centred(by_cluster, held.clusters.shares),
            deviations=deviations,
            trials=np.full(count, held.clusters.rows if trials is None else trials, float),
            bias=np.zeros(count),
            reason=reason,
        )

    @staticmethod
    def undefined(held: HeldOut, reason: str = "the rows are all of one class") -> "FoldScores":
        folds = np.full((np.count_nonzero(held.complete), 1), np.nan)
        influence = Sums.of(held, np.zeros((1, len(held.y))))
        return FoldScores.of(held, folds, np.nan, False, influence, np.ones(1), reason=reason)

    @staticmethod
    def join(parts: Sequence["FoldScores"]) -> "FoldScores":
        """Candidates side by side."""
        if len(parts) == 1:
            return parts[0]
        arrays = {name: np.hstack([getattr(part, name) for part in parts]) for name in _ARRAYS}
        reason = next((part.reason for part in parts if part.reason), "")
        return FoldScores(parts[0].defined, **arrays, reason=reason)


def _centred(sums: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return sums - np.outer(shares, sums.sum(axis=0))

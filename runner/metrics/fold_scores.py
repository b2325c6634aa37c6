"""What a metric makes of held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runner.metrics.held_out import HeldOut

_ARRAYS = ("folds", "mean", "pooled", "influence", "deviations", "trials", "bias")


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
    def of_one(
        held: HeldOut,
        folds: np.ndarray,
        whole: float | None,
        influence: np.ndarray,
        trials: float,
        reason: str = "",
    ) -> "FoldScores":
        """From the complete folds' scores, the pooled one if it counts, and pairs' influences."""
        folds = folds[:, None]
        if whole is None:
            mean = held.average(folds)
            deviations = held.deviations(folds, mean)
        else:
            mean = np.array([whole])
            deviations = held.pooled_deviations(np.bincount(held.split, influence)[:, None])
        pooled = np.array([whole is not None and len(held.sizes) > 1])
        by_cluster = held.clusters.centred_sums(influence)[:, None]
        return FoldScores(
            held.complete,
            folds,
            mean,
            pooled,
            by_cluster,
            deviations,
            np.array([trials]),
            np.zeros(1),
            reason,
        )

    @staticmethod
    def undefined(held: HeldOut, reason: str = "the rows are all of one class") -> "FoldScores":
        folds = np.full(np.count_nonzero(held.complete), np.nan)
        return FoldScores.of_one(held, folds, np.nan, np.zeros(len(held.y)), 1, reason)

    @staticmethod
    def join(parts: Sequence["FoldScores"]) -> "FoldScores":
        """Candidates side by side."""
        if len(parts) == 1:
            return parts[0]
        arrays = {name: np.hstack([getattr(part, name) for part in parts]) for name in _ARRAYS}
        reason = next((part.reason for part in parts if part.reason), "")
        return FoldScores(parts[0].defined, **arrays, reason=reason)

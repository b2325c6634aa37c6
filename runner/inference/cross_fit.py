"""The correction for a threshold that was tuned on the held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from runner.inference.selection import OVERLAP_VARIANCE, SelectionRule
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The held-out rows in a few parts, each predicted as the other parts would have it.

    The bootstrap cannot do this: it takes each candidate's predictions as fixed. Run on these
    predictions, it left about a third of the optimism on noise.

    Attributes
    ----------
    parts
        (pairs,): each pair's part.
    values
        (pairs, candidates): the predictions, at thresholds tuned on the other parts.
    scores
        (parts, candidates): the first metric on the other parts, at those thresholds. None if no
        threshold changes that metric, and so none bears on the choice of the winner.
    """

    parts: np.ndarray
    values: np.ndarray
    scores: np.ndarray | None

    def chosen(self, rule: SelectionRule, best: int) -> np.ndarray:
        """(pairs, 1): each part's predictions by the candidate that the other parts choose."""
        if self.scores is None:
            return self.values[:, [best]]
        return np.take_along_axis(self.values, rule.choose(self.scores)[self.parts, None], axis=1)

    def among(self, candidates: np.ndarray) -> "CrossFit":
        scores = None if self.scores is None else self.scores[:, candidates]
        return replace(self, values=self.values[:, candidates], scores=scores)


def without_overlap(held: HeldOut, tuned: float, cross_fitted: FoldScores) -> float:
    """Parts that are trained on each other share some optimism, as the bootstrap's rows do."""
    stretch = OVERLAP_VARIANCE if len(held.sizes) > 1 else 1.0
    return float(tuned + stretch * (cross_fitted.mean[0] - tuned))

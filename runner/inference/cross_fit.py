"""The correction for a threshold that was tuned on the held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from runner.inference.selection import SelectionRule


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

"""What an engine returns: every candidate's prediction for every held-out row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from runner.messages import Notice


@dataclass(frozen=True, eq=False)
class ClassScores:
    """One candidate's confidence in each class, for every pair of the plan.

    Probabilities are `votes / total[:, None]`. The division is left to the reader, who often
    needs one entry a row. Where `total` is None, `votes` are decision values that only rank.
    """

    votes: np.ndarray  # (pairs, classes), over the Dataset's whole class list
    total: np.ndarray | None  # (pairs,)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Pairs are in the order of `Splits.pair_rows`, candidates in grid order."""

    values: np.ndarray  # (pairs, candidates): narrow unsigned class codes, or float64
    engine: str  # the road taken, for the summary: "one neighbour search for all folds"

    # Yields (candidate, scores) for the candidates asked for, in any order. The arrays may be
    # overwritten by the next step. None for regression, and for an estimator without scores.
    class_scores: Callable[[Iterable[int]], Iterator[tuple[int, ClassScores]]] | None = None

    # Leave-p-out in closed form: (rows, candidates) expected 0/1 loss or squared error.
    expected_loss: np.ndarray | None = None

    # The same for the rows of `Plan.training_sample`, each by its own split's models.
    training: "Predictions | None" = None
    notices: tuple[Notice, ...] = ()

"""What an engine returns: every candidate's prediction for every held-out row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
    engine: str  # how they were computed, for the summary: "one neighbour search for all folds"

    # Yields (candidate, scores) for the candidates asked for, in any order. The arrays may be
    # overwritten by the next step. None for regression, and for an estimator without scores.
    class_scores: Callable[[Iterable[int]], Iterator[tuple[int, ClassScores]]] | None = None

    # Leave-p-out in closed form: (rows, candidates) expected 0/1 loss or squared error.
    expected_loss: np.ndarray | None = None

    # The same for the rows of `Plan.training_sample`, each by its own split's models.
    training: "Predictions | None" = None
    notices: tuple[Notice, ...] = ()

    # Under `ties="estimator"`, (pairs, candidates): where the estimator's own rounding or choice
    # among ties could change the prediction or, if they were asked for, the class scores.
    doubtful: np.ndarray | None = None

    # After a race: (splits, candidates), true where the predictions are real and not stand-ins.
    ran: np.ndarray | None = None

    def among(self, candidates: np.ndarray) -> "Predictions":
        """The held-out predictions of these candidates, numbered from 0."""
        every = self.class_scores
        if every is None:
            return Predictions(self.values[:, candidates], self.engine)

        def class_scores(wanted: Iterable[int]) -> Iterator[tuple[int, ClassScores]]:
            return ((c, scores) for c in wanted for _, scores in every([int(candidates[c])]))

        return Predictions(self.values[:, candidates], self.engine, class_scores)


def from_arrays(
    values: np.ndarray, engine: str, scores: np.ndarray | None, probabilities: Sequence[bool]
) -> Predictions:
    """`scores` is (candidates, pairs, classes); `probabilities` says of each if that is so."""
    if scores is None:
        return Predictions(values, engine)
    ones = np.ones(len(values))

    def class_scores(wanted: Iterable[int]) -> Iterator[tuple[int, ClassScores]]:
        return ((c, ClassScores(scores[c], ones if probabilities[c] else None)) for c in wanted)

    return Predictions(values, engine, class_scores)


def join(parts: Sequence[Predictions], numbers: Sequence[np.ndarray]) -> Predictions:
    """Predictions for the same pairs, side by side. `numbers` places each part's candidates."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate(numbers))

    def class_scores(wanted: Iterable[int]) -> Iterator[tuple[int, ClassScores]]:
        wanted = list(wanted)
        for part, own in zip(parts, numbers, strict=True):
            assert part.class_scores is not None
            for place, scores in part.class_scores(np.flatnonzero(np.isin(own, wanted)).tolist()):
                yield int(own[place]), scores

    losses = [part.expected_loss for part in parts if part.expected_loss is not None]
    doubtful = None
    if any(part.doubtful is not None for part in parts):
        masks = [
            np.zeros(p.values.shape, bool) if p.doubtful is None else p.doubtful for p in parts
        ]
        doubtful = np.hstack(masks).take(order, axis=1)
    training = [part.training for part in parts if part.training is not None]
    return Predictions(
        values=np.hstack([part.values for part in parts]).take(order, axis=1),
        engine="; ".join(dict.fromkeys(part.engine for part in parts)),
        class_scores=class_scores if all(part.class_scores for part in parts) else None,
        expected_loss=np.hstack(losses).take(order, axis=1) if losses else None,
        training=join(training, numbers) if len(training) == len(parts) else None,
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        doubtful=doubtful,
    )

"""Predictions and class scores for every K from neighbours in order, by running totals."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.engines.knn import doubt, kernels
from runner.engines.knn.candidates import Candidate
from runner.engines.knn.ranking import Neighbours
from runner.engines.knn.spaces import Distance
from runner.engines.knn.ties import TiedLists
from runner.engines.predictions import ClassScores
from runner.learners.learner import Ties
from runner.learners.tie_rules import TOLERANCE, distance_weights


class Counted(NamedTuple):
    """Of a block of pairs. The arrays have a row for each, and take no account of ties."""

    pairs: np.ndarray
    arrays: dict[str, np.ndarray]
    tied: TiedLists | None


class Weighting(NamedTuple):
    """The candidates that weigh their neighbours alike."""

    weighted: bool
    ks: list[int]  # distinct and ascending
    columns: np.ndarray  # the candidates' places in `Voting.candidates`
    places: np.ndarray  # and those of their K in `ks`


@dataclass(frozen=True, eq=False)
class Voting:
    """One target, and the candidates that share a distance and so their neighbours."""

    candidates: list[Candidate]
    distance: Distance
    y: np.ndarray
    classes: int  # 0 for regression
    ties: Ties
    compiled: bool

    @property
    def k(self) -> int:
        return max(candidate.k for candidate in self.candidates)

    @cached_property
    def weightings(self) -> list[Weighting]:
        _, ks, weighted = map(np.array, zip(*self.candidates, strict=True))
        found = []
        for weighs in np.unique(weighted).tolist():
            columns = np.flatnonzero(weighted == weighs)
            distinct, places = np.unique(ks[columns], return_inverse=True)
            found.append(Weighting(weighs, distinct.tolist(), columns, places))
        return found

    def count(self, found: Neighbours) -> Counted:
        """The candidates' `values`; for classes also the votes, from which scores are made."""
        targets, tied = self.y.take(found.rows), None
        _, ks, weighted = map(np.array, zip(*self.candidates, strict=True))
        arrays, tables = {"labels": targets} if self.classes else {}, []
        for weighting in self.weightings:
            weights = self._weights(found.powers, weighting)
            arrays |= {"weights": weights} if self.classes and weights is not None else {}
            tables.append(self._running_predictions(targets, weights))
        columns = ks - 1 + targets.shape[1] * weighted * (len(tables) - 1)
        arrays["values"] = np.hstack(tables).take(columns, axis=1)
        arrays["tied"] = found.tied @ np.bincount(ks - 1).astype(np.float32) / len(ks)
        every = self.ties == "estimator" and self.weightings[-1].weighted
        if every or (self.ties in ("share", "estimator") and found.tied.any()):
            tied = TiedLists.among(found, targets, self.y, self.classes, every)
        return Counted(found.pairs, arrays, tied)

    def _weights(self, powers: np.ndarray, weighting: Weighting) -> np.ndarray | None:
        return distance_weights(self.distance.from_power(powers)) if weighting.weighted else None

    def _running_predictions(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """(pairs, K): column k holds the prediction of the first k + 1 neighbours."""
        if not self.classes:
            if weights is None:
                return targets.cumsum(axis=1) / np.arange(1, targets.shape[1] + 1)
            return (targets * weights).cumsum(axis=1) / weights.cumsum(axis=1)
        weights = np.ones((1, targets.shape[1])) if weights is None else weights
        return kernels.load(self.compiled).vote(targets, weights, self.classes)

    def share(self, lists: TiedLists, values: np.ndarray) -> np.ndarray:
        """The `values` of these lists, corrected in place where tied rows share the vote."""
        for weighting in self.weightings:
            weights = self._weights(lists.powers, weighting)
            if self.compiled and self.classes:
                weights = np.ones((1, self.k)) if weights is None else weights
                counts = (lists.last_sums.data, lists.last_sums.indices, lists.last_sums.indptr)
                ties = (lists.tied, lists.last_sizes, counts, self.classes)
                leaders = kernels.load(True).share(lists.targets, weights, *ties)
                values[:, weighting.columns] = leaders[
                    :, np.array(weighting.ks)[weighting.places] - 1
                ]
                continue
            shared = lists.shared_votes(weights, weighting.ks, self.classes)
            for place, (rows, votes) in enumerate(shared):
                if self.classes:
                    leading = votes >= votes.max(axis=1, keepdims=True) * (1 - TOLERANCE)
                    votes = leading.argmax(axis=1, keepdims=True)
                values[rows[:, None], weighting.columns[weighting.places == place]] = votes
        return values

    def doubtful(self, lists: TiedLists, values: np.ndarray, scores: bool) -> np.ndarray:
        """Which `values` of these lists, or their class `scores`, scikit-learn might not give."""
        doubtful = np.zeros(values.shape, bool)
        for weighted, ks, columns, places in self.weightings:
            unsure = np.zeros((len(values), len(ks)), bool)
            if scores or not self.classes:
                unsure |= doubt.unsure_scores(lists, weighted, ks, self.classes)
            if self.classes:
                leaders = np.empty(unsure.shape, int)
                leaders[:, places] = values[:, columns]
                distance = self.distance if weighted else None
                unsure |= doubt.unsure_leaders(lists, distance, ks, self.classes, leaders)
            doubtful[:, columns] = unsure[:, places]
        return doubtful

    def class_scores(
        self, arrays: dict[str, np.ndarray], lists: TiedLists | None, wanted: Iterable[int]
    ) -> Iterator[tuple[int, ClassScores]]:
        """For the `wanted` candidates. `lists.pairs` are rows of `arrays`."""
        wanted = set(wanted)
        for weighting in self.weightings:
            own = (self.candidates[column] for column in weighting.columns)
            chosen = sorted((each.k, each.number) for each in own if each.number in wanted)
            if not chosen:
                continue
            ks, numbers = zip(*chosen, strict=True)
            weights = arrays["weights"] if weighting.weighted else None
            scores = _running_scores(arrays["labels"], weights, self.classes, ks)
            if lists is not None:
                shared = lists.shared_votes(
                    self._weights(lists.powers, weighting), ks, self.classes
                )
                scores = _with_shared_votes(scores, shared, lists.pairs)
            yield from zip(numbers, scores, strict=True)


def _running_scores(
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


def _with_shared_votes(
    plain: Iterable[ClassScores], shared: Iterable[tuple[np.ndarray, np.ndarray]], pairs: np.ndarray
) -> Iterator[ClassScores]:
    for scores, (lists, votes) in zip(plain, shared, strict=True):
        if not len(lists):
            yield scores
            continue
        every, total = scores.votes.astype(float), np.array(scores.total)
        every[pairs[lists]], total[pairs[lists]] = votes, votes.sum(axis=1)
        yield ClassScores(every, total)

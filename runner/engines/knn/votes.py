"""Predictions and class scores for every K from neighbours in order, by running totals."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.engines.knn import doubt, kernels
from runner.engines.knn.candidates import Candidate
from runner.engines.knn.indexing import gather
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
    ks: np.ndarray  # ascending
    columns: np.ndarray  # consecutive places in `Voting.candidates`


@dataclass(frozen=True, eq=False)
class Voting:
    """One target, and the candidates that share a distance and so their neighbours."""

    candidates: list[Candidate]  # in ascending order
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
        weighted, ks, _ = map(np.array, zip(*self.candidates, strict=True))
        return [Weighting(weighted[own[0]], ks[own], own) for own in gather(weighted.astype(int))]

    def count(self, found: Neighbours) -> Counted:
        """The candidates' `values`; for classes also the votes, from which scores are made."""
        targets, tied = self.y.take(found.rows), None
        arrays, tables = {"labels": targets} if self.classes else {}, []
        for weighted, ks, _ in self.weightings:
            weights = self._weights(found.powers, weighted)
            arrays |= {"weights": weights} if self.classes and weighted else {}
            tables.append(self._running_predictions(targets, weights).take(ks - 1, axis=1))
        arrays["values"] = np.hstack(tables)
        asked = np.bincount([each.k - 1 for each in self.candidates]).astype(np.float32)
        arrays["tied"] = found.tied @ asked / len(self.candidates)
        every = self.ties == "estimator" and self.weightings[-1].weighted
        if every or (self.ties in ("share", "estimator") and found.tied.any()):
            tied = TiedLists.among(found, targets, self.y, self.classes, every)
        return Counted(found.pairs, arrays, tied)

    def _weights(self, powers: np.ndarray, weighted: bool) -> np.ndarray:
        """A row for each list, or one for all."""
        if not weighted:
            return np.ones((1, self.k))
        return distance_weights(self.distance.from_power(powers))

    def _running_predictions(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(pairs, K): column k holds the prediction of the first k + 1 neighbours."""
        if self.classes:
            return kernels.load(self.compiled).vote(targets, weights, self.classes)
        return (targets * weights).cumsum(axis=1) / weights.cumsum(axis=1)

    def share(self, lists: TiedLists, values: np.ndarray) -> np.ndarray:
        """The `values` of these lists, corrected in place where tied rows share the vote."""
        for weighted, ks, columns in self.weightings:
            weights = self._weights(lists.powers, weighted)
            if not self.classes:
                values[:, columns] = lists.shared_means(weights)[:, ks - 1]
            elif self.compiled:
                ties = (lists.tied, lists.last_sizes, kernels.unpack(lists.last_sums))
                leaders = kernels.load(True).share(lists.targets, weights, ties, self.classes)
                values[:, columns] = leaders[:, ks - 1]
            else:
                shared = lists.shared_votes(weights, ks)
                for column, (rows, votes) in zip(columns, shared, strict=True):
                    leading = votes >= votes.max(axis=1, keepdims=True) * (1 - TOLERANCE)
                    values[rows, column] = leading.argmax(axis=1)
        return values

    def doubtful(self, lists: TiedLists, values: np.ndarray, scores: bool) -> np.ndarray:
        """Which `values` of these lists, or their class `scores`, scikit-learn might not give."""
        doubtful = np.zeros(values.shape, bool)
        for weighted, ks, columns in self.weightings:
            if scores or not self.classes:
                doubtful[:, columns] = doubt.unsure_scores(lists, weighted, ks, self.classes)
            if self.classes:
                distance, leaders = self.distance if weighted else None, values[:, columns]
                doubtful[:, columns] |= doubt.unsure_leaders(lists, distance, ks, leaders)
        return doubtful

    def class_scores(
        self, arrays: dict[str, np.ndarray], lists: TiedLists | None, wanted: Sequence[int]
    ) -> Iterator[tuple[int, ClassScores]]:
        """For the `wanted` candidates. `lists.pairs` are rows of `arrays`."""
        for weighted, ks, columns in self.weightings:
            numbers = np.array([self.candidates[column].number for column in columns])
            if not (chosen := np.isin(numbers, wanted)).any():
                continue
            weights = arrays["weights"] if weighted else None
            scores = _running_scores(arrays["labels"], weights, self.classes, ks[chosen])
            if lists is not None:
                weights = self._weights(lists.powers, weighted)
                shared = lists.shared_votes(weights, ks[chosen])
                scores = _with_shared_votes(scores, shared, lists.pairs)
            yield from zip(numbers[chosen].tolist(), scores, strict=True)


def _running_scores(
    labels: np.ndarray, weights: np.ndarray | None, classes: int, ks: np.ndarray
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


def _with_shared_votes(plain: Iterable, shared: Iterable, pairs: np.ndarray) -> Iterator:
    """The `plain` scores, but for the `pairs` whose lists have `shared` votes."""
    for scores, (lists, votes) in zip(plain, shared, strict=True):
        if len(rows := pairs[lists]):
            every, total = scores.votes.astype(float), np.array(scores.total)
            every[rows], total[rows] = votes, np.einsum("ij->i", votes)
            scores = ClassScores(every, total)
        yield scores

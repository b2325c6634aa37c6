"""Where scikit-learn's own estimator could answer otherwise, by its rounding or its ties."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runner.data.given import take_rows
from runner.engines.knn.search import TREE_COLUMNS
from runner.engines.knn.spaces import Distance, Rounding
from runner.engines.knn.ties import TiedLists
from runner.engines.problem import Problem
from runner.learners.preprocess import Scaler
from runner.learners.tie_rules import TOLERANCE

_EPS = float(np.finfo(np.float64).eps)
_UNSURE_WEIGHT = 1e-4  # a weight less certain than this share is no mere rounding error
_ALL_THE_WEIGHT = 2.0**500  # at distance zero


class Imitated(NamedTuple):
    """The arithmetic of the scikit-learn pipeline whose own answers are wanted."""

    scaler: Scaler
    precision: float  # the machine epsilon of its input, in which it scales the rows
    brute_force: bool  # whether any candidate may search without a tree

    @classmethod
    def of(cls, problem: Problem) -> "Imitated":
        numbers, given, learner = problem.dataset.numbers, problem.dataset.given, problem.learner
        kind = np.asarray(numbers if given is None else take_rows(given, np.arange(1))).dtype
        k = max(params["n_neighbors"] for params in learner.settings)
        suits = numbers.shape[1] <= TREE_COLUMNS and k < problem.plan.fewest_training_rows // 2
        trees = {"kd_tree", "ball_tree", *(["auto"] if suits else [])}
        brute_force = any(params["algorithm"] not in trees for params in learner.settings)
        precision = float(np.finfo(kind).eps) if kind.kind == "f" else _EPS
        return cls(learner.preprocessing.scaler, precision, brute_force)

    def rounding(
        self, values: np.ndarray, centres: np.ndarray, factors: np.ndarray, distance: Distance
    ) -> Rounding:
        """Bounds on how far scikit-learn's distances are from ours, under any of some splits."""
        scaler, p, cosine = self.scaler, distance.p, distance.cosine
        precision, largest = self.precision, factors.max(axis=0)
        # For each row, the norm of the largest numbers that scaling it goes through. A common shift
        # changes no Minkowski distance, but `MinMaxScaler` shifts after scaling.
        shifts, centred = np.abs(centres).max(axis=0) * largest, np.abs(values - centres[0])
        shifted = scaler == "minmax" or cosine
        sizes = (centred + np.ptp(centres, axis=0)) * largest + shifts * shifted
        magnitudes = np.linalg.norm(sizes, min(p, 2), axis=1)
        if scaler == "robust":  # a difference of two quantiles, each rounded at its own size
            precision *= 1 + shifts.max()
        if scaler in ("minmax", "robust") and largest.max() > 1 / (20 * precision):
            precision = 1.0  # scikit-learn may take the column for a constant, so nothing is sure

        # Brute force computes |a|² + |b|² - 2ab in float64, and a cosine in the input's type.
        each_term = precision if cosine else _EPS * (p == 2 and self.brute_force)
        summing = (values.shape[1] + 8) * each_term
        zero_rows = np.zeros(len(values), bool)
        if cosine:
            lengths = np.linalg.norm(centred * factors[0], axis=1)
            zero_rows = lengths < 20 * precision  # to scikit-learn, equally far from all rows
            precision *= np.max(magnitudes / np.maximum(lengths, _EPS), initial=1)
            magnitudes = np.ones(len(values))

        # A neighbour's magnitude is at most the query's plus their distance, hence `relative`. Each
        # of the two rows is rounded at most three times, by half of `precision` each time.
        relative = TOLERANCE + 8 * precision + 4 * summing
        of_power = np.where(zero_rows, 4, 3 * summing * magnitudes**2)
        return Rounding(p, relative, 0.0, 3 * precision * magnitudes, of_power)


def unsure_scores(lists: TiedLists, weighted: bool, ks: np.ndarray, classes: int) -> np.ndarray:
    """(lists, ks): whether the class scores, or the mean target, could differ."""
    k, places = lists.tied.shape[1], ks - 1
    changes = np.zeros((len(lists.pairs), k + 1), np.int32)  # of the target, up to each place
    np.cumsum(lists.targets[:, 1:] != lists.targets[:, :-1], axis=1, out=changes[:, 1:k])
    changes[:, k] = changes[:, k - 1] + (np.diff(lists.last_sums.indptr) > 1 if classes else 1)
    first, last = lists.starts[:, places], lists.stops[:, places] - 1
    before, through = (np.take_along_axis(changes, a, 1) for a in (first, last))
    unsure = lists.tied[:, places] & (through > before)
    if weighted:
        unsure |= (lists.margins[:, :1] > _UNSURE_WEIGHT * lists.powers[:, :1]) & (through > 0)
    return unsure


def unsure_leaders(
    lists: TiedLists, distance: Distance | None, ks: np.ndarray, leaders: np.ndarray
) -> np.ndarray:
    """(lists, ks): whether a rival could overtake the leader. `distance` is for the weights.

    A rival does best if it takes all the tied places that it can, and the leader gets only those
    for which no other row is left.
    """
    most = least = ones = np.ones(lists.powers.shape)
    tallies: Iterable[tuple] = ((each, each, each) for each in lists.tallies(ones, ks))
    if distance is not None:
        most, least = (_weights(lists.powers + sign * lists.margins, distance) for sign in (-1, 1))
        tallies = zip(*(lists.tallies(w, ks) for w in (ones, least, most)), strict=True)
    unsure, classes = np.zeros(leaders.shape, bool), np.arange(lists.last_sums.shape[1])
    for place, ((before, through), (lowest, _), (highest, _)) in enumerate(tallies):
        k = ks[place]
        rows = np.flatnonzero(lists.tied[:, k - 1] | (distance is not None))
        leader, (sizes, left) = leaders[rows, place, None], lists.shares(rows, k)
        tie = through[rows] - before[rows]
        taken, others = np.minimum(tie, left), sizes - tie - np.take_along_axis(tie, leader, 1)
        rival = highest[rows] + taken * most[rows, lists.starts[rows, k - 1], None]
        own = np.maximum(left - taken - others, 0) * least[rows, k - 1, None]
        own += lowest[rows[:, None], leader]
        overtakes = (classes < leader) & (rival >= own) | (classes > leader) & (rival > own)
        unsure[rows, place] = overtakes.any(axis=1)
    return unsure


def _weights(powers: np.ndarray, distance: Distance) -> np.ndarray:
    return 1 / np.maximum(distance.from_power(np.maximum(powers, 0)), 1 / _ALL_THE_WEIGHT)

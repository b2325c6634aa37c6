"""Where scikit-learn's own estimator could answer otherwise, by its rounding or its ties."""

from collections.abc import Iterable

import numpy as np

from runner.engines.knn.spaces import Distance
from runner.engines.knn.ties import TiedLists

_UNSURE_WEIGHT = 1e-4  # a weight less certain than this share is no mere rounding error
_ALL_THE_WEIGHT = 2.0**500  # at distance zero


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
    lists: TiedLists, distance: Distance | None, ks: np.ndarray, classes: int, leaders: np.ndarray
) -> np.ndarray:
    """(lists, ks): whether a rival could overtake the leader. `distance` is for the weights.

    A rival does best if it takes all the tied places that it can, and the leader gets only those
    for which no other row is left.
    """
    most = least = ones = np.ones(lists.powers.shape)
    tallies: Iterable[tuple] = ((each, each, each) for each in lists.tallies(ones, ks, classes))
    if distance is not None:
        most, least = (_weights(lists.powers + sign * lists.margins, distance) for sign in (-1, 1))
        tallies = zip(*(lists.tallies(w, ks, classes) for w in (ones, least, most)), strict=True)
    unsure = np.zeros(leaders.shape, bool)
    for place, ((before, through), (lowest, _), (highest, _)) in enumerate(tallies):
        k = ks[place]
        rows = np.flatnonzero(lists.tied[:, k - 1] | (distance is not None))
        leader, (sizes, left) = leaders[rows, place, None], lists.shares(rows, k)
        tie = through[rows] - before[rows]
        taken, others = np.minimum(tie, left), sizes - tie - np.take_along_axis(tie, leader, 1)
        rival = highest[rows] + taken * most[rows, lists.starts[rows, k - 1], None]
        own = np.maximum(left - taken - others, 0) * least[rows, k - 1, None]
        own += lowest[rows[:, None], leader]
        earlier, later = np.arange(classes) < leader, np.arange(classes) > leader
        unsure[rows, place] = (earlier & (rival >= own) | later & (rival > own)).any(axis=1)
    return unsure


def _weights(powers: np.ndarray, distance: Distance) -> np.ndarray:
    return 1 / np.maximum(distance.from_power(np.maximum(powers, 0)), 1 / _ALL_THE_WEIGHT)

"""Identical rows, which would otherwise all tie, and each be ranked for each of the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.engines.knn.layout import Layout, equal_rows, ranges
from runner.engines.knn.ranking import Neighbours
from runner.splits.plan import EXCLUDED


def find_crowds(points: np.ndarray, k: int) -> np.ndarray:
    """A number for each row that has over `k` twins, which they share; -1 for the rest."""
    direction = np.random.default_rng(0).random(points.shape[1:2]).astype(points.dtype)
    marks = np.einsum("ij,j->i", points, direction)
    ordered = np.sort(marks)
    members = np.isin(marks, np.unique(ordered[k:][ordered[k:] == ordered[:-k]]))
    crowds = np.full(len(points), -1)
    crowds[members] = equal_rows(points[members])
    return crowds


@dataclass(frozen=True, eq=False)
class _ForAllTwins:
    """Hands each leading pair's neighbours to all the pairs that it stands for."""

    digest: Callable[[Neighbours], Any]
    leaders: np.ndarray  # ascending, one for each of `pairs`
    pairs: np.ndarray

    def __call__(self, found: Neighbours) -> Any:
        starts = np.searchsorted(self.leaders, found.pairs)
        sizes = np.searchsorted(self.leaders, found.pairs, side="right") - starts
        copies = (np.repeat(part, sizes, axis=0) for part in (found.rows, found.powers))
        return self.digest(Neighbours(self.pairs[ranges(starts, sizes)], *copies))


def leading_pairs(
    crowds: np.ndarray, layout: Layout, pairs: np.ndarray, digest: Callable[[Neighbours], Any]
) -> tuple[np.ndarray, Callable[[Neighbours], Any]]:
    """Twins that one split holds out have the same neighbours, so only one of them is asked."""
    kinds = crowds[layout.pair_rows[pairs]]
    inside = np.flatnonzero(kinds >= 0)
    if not len(inside):
        return pairs, digest
    cells = kinds[inside] * len(layout.splits) + layout.pair_splits[pairs[inside]]
    _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
    leaders = pairs.copy()
    leaders[inside] = pairs[inside[first]][inverse]
    order = np.argsort(leaders)
    return pairs[leaders == pairs], _ForAllTwins(digest, leaders[order], pairs[order])


def needed_rows(crowds: np.ndarray, folds: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    """`rows` without those that, in every split, have `k` earlier twins to train on."""
    members = rows[crowds[rows] >= 0]
    if not len(members):
        return rows
    kinds = crowds[members]
    needed = np.zeros(len(crowds), bool)
    needed[rows], needed[members] = True, False
    for round_ in folds:
        # A row shares the fate of the twins in its own fold, so k of those are enough...
        usable = np.flatnonzero(round_[members] != EXCLUDED)
        cells = kinds[usable] * (int(round_.max()) + 2) + round_[members[usable]]
        earlier = _earlier_equals(cells)
        usable, earlier = usable[earlier < k], earlier[earlier < k]
        # ...and a split takes away at most one fold's twins from those that come before a row.
        order = np.argsort(kinds[usable], kind="stable")
        usable, floor = usable[order], kinds[usable[order]] * (k + 1)
        taken = np.maximum.accumulate(floor + earlier[order] + 1) - floor
        needed[members[usable[_earlier_equals(kinds[usable]) - taken < k]]] = True
    return np.flatnonzero(needed)


def _earlier_equals(values: np.ndarray) -> np.ndarray:
    """For each value, how often it occurred before."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts

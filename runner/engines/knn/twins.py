"""Leave out of the search the copies of a row that can never be among the nearest K."""

import numpy as np

from runner.engines.knn.layout import equal_rows
from runner.splits.plan import BARRED


def needed_rows(points: np.ndarray, folds: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray:
    """`rows` without those that, in every split, have `k` earlier twins to train on.

    Many identical rows would otherwise all tie, and each would have to be ranked for each.
    """
    members, kinds = _crowds(points, rows, k)
    if not len(members):
        return rows
    needed = np.zeros(len(points), bool)
    needed[rows], needed[members] = True, False
    for round_ in folds:
        # A row shares the fate of the twins in its own fold, so k of those are enough...
        usable = np.flatnonzero(round_[members] != BARRED)
        cells = kinds[usable] * (int(round_.max()) + 2) + round_[members[usable]]
        earlier = _earlier_equals(cells)
        usable, earlier = usable[earlier < k], earlier[earlier < k]
        # ...and a split takes away at most one fold's twins from those that come before a row.
        order = np.argsort(kinds[usable], kind="stable")
        usable, floor = usable[order], kinds[usable[order]] * (k + 1)
        taken = np.maximum.accumulate(floor + earlier[order] + 1) - floor
        needed[members[usable[_earlier_equals(kinds[usable]) - taken < k]]] = True
    return np.flatnonzero(needed)


def _crowds(points: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows, ascending, that have over `k` twins, and a number shared by each set of twins."""
    direction = np.random.default_rng(0).random(points.shape[1]).astype(points.dtype)
    marks = np.einsum("ij,j->i", points, direction)[rows]
    ordered = np.sort(marks)
    common = np.unique(ordered[k:][ordered[k:] == ordered[:-k]])
    members = rows[np.isin(marks, common)]
    return members, equal_rows(points[members])


def _earlier_equals(values: np.ndarray) -> np.ndarray:
    """For each value, how often it occurred before."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts

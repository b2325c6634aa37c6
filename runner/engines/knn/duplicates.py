"""Identical rows, which would otherwise all tie, and each be ranked for each of the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from runner.engines.knn.indexing import equal_rows, ranges
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.spaces import Space
from runner.splits.plan import EXCLUDED, Splits


class RowSets(NamedTuple):
    """Sets of rows, each a signed sum of parts, so that a large part is listed only once."""

    parts: np.ndarray  # part `parts[i]` has the row `rows[i]`
    rows: np.ndarray
    part_count: int
    signs: csr_array | None = None  # (sets, parts); without them each part is a set

    def sizes(self) -> np.ndarray:
        sizes = np.bincount(self.parts, minlength=self.part_count).astype(float)
        return sizes if self.signs is None else self.signs @ sizes

    def sums(self, columns: np.ndarray, amounts: np.ndarray, width: int) -> csr_array:
        """(sets, width), where entry i of `rows` adds `amounts[i]` to the column `columns[i]`."""
        sums = csr_array((amounts, (self.parts, columns)), (self.part_count, width))
        return sums if self.signs is None else self.signs @ sums


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Rows that are the same point. A *common* point has more copies than a list has places."""

    firsts: np.ndarray  # for each row, its first copy
    points: np.ndarray  # for each row, the number of its point if that is common, or else -1
    copies: np.ndarray  # the rows of common points that some split trains on, by point
    starts: np.ndarray  # where each point's copies begin

    @classmethod
    def among(cls, space: Space, trained: np.ndarray, places: int) -> "Duplicates":
        # Only rows with equal projections can be equal, and most tables have few of those.
        table = space.points
        direction = np.random.default_rng(0).random(table.shape[1:2]).astype(table.dtype)
        marks = np.einsum("ij,j->i", table, direction)
        ordered = np.sort(marks)
        members = np.flatnonzero(np.isin(marks, ordered[1:][ordered[1:] == ordered[:-1]]))
        kinds = equal_rows(space.identities(members))
        _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
        firsts, points = np.arange(len(table)), np.full(len(table), -1)
        firsts[members] = members[first[kinds]]
        points[members] = np.where(counts > places, (counts > places).cumsum() - 1, -1)[kinds]
        copies = trained[points[trained] >= 0]
        copies = copies[np.argsort(points[copies], kind="stable")]
        starts = np.searchsorted(points[copies], np.arange(points.max() + 2))
        return cls(firsts, points, copies, starts)

    @classmethod
    def none(cls, rows: int) -> "Duplicates":
        return cls(np.arange(rows), np.full(rows, -1), np.zeros(0, int), np.zeros(1, int))

    def representatives(self, pairs: Pairs, chosen: np.ndarray) -> np.ndarray:
        """For each of `chosen`, the first pair of its split with the same point."""
        points, sources = self.firsts[pairs.rows[chosen]], chosen.copy()
        inside = np.flatnonzero(np.bincount(self.firsts)[points] > 1)
        cells = points[inside] * len(pairs.splits) + pairs.owners[chosen[inside]]
        _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
        sources[inside] = chosen[inside[first]][inverse]
        return sources

    def needed_rows(
        self, folds: np.ndarray, rows: np.ndarray, k: int, ranks: np.ndarray | None
    ) -> np.ndarray:
        """`rows` without those that, in every split, have `k` earlier copies to train on."""
        members = rows[self.points[rows] >= 0]
        if not len(members):
            return rows
        members = members if ranks is None else members[np.argsort(ranks[members])]
        kinds = self.points[members]
        needed = np.zeros(len(self.points), bool)
        needed[rows], needed[members] = True, False
        for round_ in folds:
            # Copies in one fold are held out together, so k of each fold are enough...
            usable = np.flatnonzero(round_[members] != EXCLUDED)
            cells = kinds[usable] * (int(round_.max()) + 2) + round_[members[usable]]
            earlier = _earlier_equals(cells)
            usable, earlier = usable[earlier < k], earlier[earlier < k]
            # ...and a split takes away at most one fold's copies from those before a row.
            order = np.argsort(kinds[usable], kind="stable")
            usable, floor = usable[order], kinds[usable[order]] * (k + 1)
            taken = np.maximum.accumulate(floor + earlier[order] + 1) - floor
            needed[members[usable[_earlier_equals(kinds[usable]) - taken < k]]] = True
        return np.flatnonzero(needed)

    def with_all_copies(
        self, sets: np.ndarray, rows: np.ndarray, owners: np.ndarray, splits: Splits
    ) -> RowSets:
        """Set `sets[i]` has the row `rows[i]`, and each copy that `owners[sets[i]]` trains on."""
        single, count = self.points[rows] < 0, len(self.starts)
        if single.all():
            return RowSets(sets, rows, len(owners))
        cells = np.unique(sets[~single] * count + self.points[rows[~single]])
        wanting, points = np.divmod(cells, count)
        # A split's copies are those of its round less those that it holds out.
        wanted = owners[wanting].astype(np.int64)
        wholes, whole = np.unique(splits.rounds[wanted] * count + points, return_inverse=True)
        holds, hold = np.unique(wanted * count + points, return_inverse=True)
        rounds, points = np.divmod(wholes, count)
        sizes = self.starts[points + 1] - self.starts[points]
        copies = self.copies[ranges(self.starts[points], sizes)]
        parts = np.repeat(np.arange(len(wholes)), sizes)
        folds = splits.folds[rounds[parts], copies].astype(np.int64)
        cells = folds * count + points[parts]
        usable, held = folds != EXCLUDED, np.isin(cells, holds)

        first, second = len(owners), len(owners) + len(wholes)  # where these two kinds start
        signs = np.repeat([1.0, 1.0, -1.0], [first, len(wanting), len(wanting)])
        by_set = np.concatenate([np.arange(first), wanting, wanting])
        by_part = np.concatenate([np.arange(first), first + whole, second + hold])
        held_parts = second + np.searchsorted(holds, cells[held])
        return RowSets(
            np.concatenate([sets[single], first + parts[usable], held_parts]),
            np.concatenate([rows[single], copies[usable], copies[held]]),
            second + len(holds),
            csr_array((signs, (by_set, by_part)), (first, second + len(holds))),
        )


def _earlier_equals(values: np.ndarray) -> np.ndarray:
    """For each value, how often it occurred before."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts

"""The sums of products that ridge needs of a fold, made from sums over parts of the table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.engines import moments
from runner.engines.answers import in_tasks
from runner.engines.encoded import MIN_CELLS, Encoded, gram, weighted_sums
from runner.parallel.workers import Workers
from runner.splits.plan import Splits

_MAX_PARTS = 100  # with more folds than this, keeping each one's sums saves little
_ARRAYS_PER_SPLIT = 4  # the medians and the scales, of this batch and of the last


@dataclass(frozen=True, eq=False)
class Sums:
    """Over some rows, in the table's columns. The first of those is the constant."""

    gram: np.ndarray  # X'X
    cross: np.ndarray  # (targets, columns): Y'X
    squares: np.ndarray  # (targets,)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.gram + other.gram, self.cross + other.cross, self.squares + other.squares)

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.gram - other.gram, self.cross - other.cross, self.squares - other.squares)

    @property
    def count(self) -> float:
        return self.gram[0, 0]

    def centred(self) -> "Sums":
        """About the rows' means. The constant's entries become zero."""
        means, totals = self.gram[0] / self.count, self.cross[:, 0]
        gram = np.outer(self.gram[0], -means)
        gram += self.gram
        cross = self.cross - np.outer(totals, means)
        return Sums(gram, cross, self.squares - totals**2 / self.count)


@dataclass(frozen=True, eq=False)
class Data:
    table: Encoded
    targets: np.ndarray  # (rows, targets)
    origin: np.ndarray  # of the targets

    @property
    def room(self) -> float:
        """How many Gram matrices take as much memory as the table."""
        return max(MIN_CELLS, len(self.table) * self.table.width) / self.table.width**2

    def sums(self, rows: np.ndarray) -> Sums:
        width, targets, step = self.table.width, len(self.origin), self.table.block_rows
        products, cross = np.zeros((width, width)), np.zeros((targets, width))
        squares = np.zeros(targets)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            parts, y = self.table.take(block), (self.targets.take(block, axis=0) - self.origin).T
            products += gram(parts)
            cross += weighted_sums(y, parts)
            squares += np.vecdot(y, y)
        return Sums(products, cross, squares)

    def filled(self, sums: Sums, medians: np.ndarray) -> Sums:
        """In the model's columns."""
        table = self.table
        cross = table.to_model(sums.cross, medians)
        return Sums(table.gram_to_model(sums.gram, medians), cross, sums.squares)

    def centred_on(self, rows: np.ndarray) -> "Data":
        """With origins that these rows alone decide."""
        table = replace(self.table, origin=moments.typical(self.table.numbers, rows))
        return Data(table, self.targets, moments.typical(self.targets, rows))


class Family(NamedTuple):
    """Splits that each train on the rows of `total`, less those of theirs that it includes."""

    splits: np.ndarray
    total: Sums
    held: dict[int, Sums] | None  # those already summed; None if `total` has no held-out row


def families(data: Data, splits: Splits, workers: Workers) -> Iterator[list[Family]]:
    """Every split, in lists that are to be solved and dropped one by one, to bound the memory."""
    if splits.spans is not None:
        order = np.lexsort(splits.spans.T)
        for chosen in np.array_split(order, math.ceil(len(order) / max(data.room // 4, 1))):
            yield _forward(data, chosen, splits.spans[chosen], workers)
        return
    for rounds, rows in moments.alike_rounds(splits, splits.rounds):
        places, name = np.flatnonzero(np.isin(splits.rounds, rounds)), f"total{rounds[0]}"
        if len(places) == 1:
            yield [Family(places, _total(data, splits.train(places[0]), workers, name), None)]
            continue
        # The held-out rows of one round add up to the total, so they are summed only once.
        first = places[splits.rounds[places] == rounds[0]]
        first = first[: int(data.room / 2) * (len(first) <= _MAX_PARTS)]
        parts, rest = [splits.held_out(split) for split in first], rows.copy()
        for part in parts:
            rest[part] = False
        held = dict(zip(first, _each(data, parts, workers, f"held{places[0]}"), strict=True))
        total = sum(held.values(), _total(data, np.flatnonzero(rest), workers, name))
        for batch in data.table.batches(places, _ARRAYS_PER_SPLIT):
            yield [Family(batch, total, held)]


def _forward(data: Data, chosen: np.ndarray, spans: np.ndarray, workers: Workers) -> list[Family]:
    """From the stretches between the spans' ends, with nothing subtracted."""
    ends = np.unique(spans)
    stretches = list(map(np.arange, ends[:-1], ends[1:]))
    parts = list(_each(data, stretches, workers, f"spans{chosen[0]}"))
    found, start, stop = [], None, 0
    for split, (first, last) in zip(chosen, np.searchsorted(ends, spans), strict=True):
        if first != start:
            total, start, stop = parts[first], first, first + 1
        total, stop = sum(parts[stop:last], total), last
        found.append(Family(np.array([split]), total, None))
    return found


def _total(data: Data, rows: np.ndarray, workers: Workers, name: str) -> Sums:
    parts = _each(data, in_tasks(rows, len(rows) * data.table.width, data.room), workers, name)
    return sum(parts, data.sums(rows[:0]))


def _each(data: Data, parts: list[np.ndarray], workers: Workers, name: str) -> Iterator[Sums]:
    return workers.map(Data.sums, data, parts, name=f"summing-{name}", threads=True)

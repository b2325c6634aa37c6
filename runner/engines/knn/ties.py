"""Votes where rows with different targets tie across the K-th place, and share what is left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from runner.engines.knn.duplicates import RowSets
from runner.engines.knn.ranking import Neighbours

_BATCH_CELLS = 200_000  # lists x (places + classes) at a time: their tallies stay in the cache


@dataclass(frozen=True, eq=False)
class TiedLists:
    """Lists of K neighbours, as in `Neighbours`, with their targets in place of their rows."""

    pairs: np.ndarray
    targets: np.ndarray
    powers: np.ndarray
    tied: np.ndarray
    margins: np.ndarray
    last_sizes: np.ndarray  # the number of rows in the tie that goes on beyond the list, if any
    last_sums: csr_array  # and its count of each class or, in one column, the sum of its targets

    @classmethod
    def among(
        cls, found: Neighbours, targets: np.ndarray, y: np.ndarray, classes: int, every: bool
    ) -> "TiedLists | None":
        """The lists with a tie between different targets; with `every`, with different targets."""
        differs = targets[:, 1:] != targets[:, :-1]
        wanted = (differs if every else differs & found.tied[:, :-1]).any(axis=1)
        last = found.last_ties or RowSets(found.pairs[:0], found.pairs[:0], len(targets))
        own, ones, sizes = y[last.rows], np.ones(len(last.rows)), last.sizes()
        sums = last.sums(own, ones, classes) if classes else last.sums(0 * last.parts, own, 1)
        wanted |= np.diff(sums.indptr) > 1 if classes else sizes > 0
        margins = found.powers[:, :0] if found.margins is None else found.margins
        lists = cls(found.pairs, targets, found.powers, found.tied, margins, sizes, sums)
        return lists.take(np.flatnonzero(wanted)) if wanted.any() else None

    @classmethod
    def join(cls, parts: Sequence["TiedLists"]) -> "TiedLists":
        *arrays, sums = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, arrays), vstack(sums, "csr"))  # type: ignore[call-arg]

    def take(self, lists: np.ndarray | slice) -> "TiedLists":
        return TiedLists(*(getattr(self, field.name)[lists] for field in fields(self)))

    def batches(self) -> Iterator["TiedLists"]:
        step = _BATCH_CELLS // (self.targets.shape[1] + self.last_sums.shape[1]) + 1
        return (self.take(slice(start, start + step)) for start in range(0, len(self.pairs), step))

    @cached_property
    def starts(self) -> np.ndarray:
        """For each place, the first place of its tie."""
        places = np.arange(self.tied.shape[1], dtype=np.min_scalar_type(self.tied.shape[1] + 1))
        starts = np.zeros(self.tied.shape, places.dtype)
        starts[:, 1:] = places[1:] * ~self.tied[:, :-1]
        return np.maximum.accumulate(starts, axis=1)

    @cached_property
    def stops(self) -> np.ndarray:
        """For each place, the first place after its tie: K + 1 if that goes on beyond the list."""
        k = self.tied.shape[1]
        stops = np.where(self.tied, k + 1, np.arange(1, k + 1)).astype(self.starts.dtype)
        return np.minimum.accumulate(stops[:, ::-1], axis=1)[:, ::-1]

    def shares(self, lists: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """(lists, 1): the number of rows tied with the k-th, and of the places left for them."""
        starts, stops = (a[:, k - 1].take(lists).astype(int) for a in (self.starts, self.stops))
        sizes = np.where(stops > self.tied.shape[1], self.last_sizes[lists], stops - starts)
        return sizes[:, None], k - starts[:, None]

    def tallies(self, weights: np.ndarray, ks: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """At each of the ascending `ks`: the votes before the k-th row's tie, and through it.

        They are (lists, classes), in arrays that are used again.
        """
        weights, shape = np.broadcast_to(weights, self.targets.shape), self.last_sums.shape
        listed, last = self.stops <= self.tied.shape[1], self.last_sums.tocoo()
        cells = (np.arange(shape[0])[:, None] * shape[1] + self.targets)[listed]
        before = _running_sums(cells, weights[listed], self.stops[listed], ks, shape)
        cells = np.append(cells, last.row.astype(int) * shape[1] + last.col)
        amounts = np.append(weights[listed], last.data * weights[last.row, -1])
        starts = np.append(self.starts[listed], self.starts[last.row, -1])
        return zip(before, _running_sums(cells, amounts, starts, ks, shape), strict=True)

    def shared_votes(self, weights: np.ndarray, ks: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """At each of `ks`: the lists with a tie across it, and their votes."""
        for k, (before, through) in zip(ks, self.tallies(weights, ks), strict=True):
            lists = np.flatnonzero(self.tied[:, k - 1])
            sizes, left = self.shares(lists, k)
            # Times the size of the tie, which keeps equal weights' votes whole numbers.
            yield lists, before.take(lists, 0) * (sizes - left) + through.take(lists, 0) * left

    def shared_means(self, weights: np.ndarray) -> np.ndarray:
        """(lists, K): the predictions for numbers, where each tied row has its tie's mean."""
        (count, k), firsts = self.tied.shape, np.ones(self.tied.shape, bool)
        firsts[:, 1:] = ~self.tied[:, :-1]
        starts, amounts = np.flatnonzero(firsts), weights * self.targets
        sizes = np.diff(starts, append=count * k)
        means = np.add.reduceat(amounts.ravel(), starts) / sizes
        open_ = np.flatnonzero(self.tied[:, -1])
        last = (self.last_sums.toarray() * weights[:, -1:])[open_, 0] / self.last_sizes[open_]
        means[firsts.sum(axis=1).cumsum()[open_] - 1] = last
        return means.repeat(sizes).reshape(count, k).cumsum(axis=1) / weights.cumsum(axis=1)


def _running_sums(
    cells: np.ndarray, amounts: np.ndarray, places: np.ndarray, ks: np.ndarray, shape: tuple
) -> Iterator[np.ndarray]:
    """At each of `ks`, the sum in each cell of the amounts whose place is below it."""
    order = np.argsort(places, kind="stable")
    cells, amounts, sums, done = cells[order], amounts[order], np.zeros(shape), 0
    for stop in np.searchsorted(places[order], ks.astype(places.dtype)):
        np.add.at(sums.ravel(), cells[done:stop], amounts[done:stop])
        done = stop
        yield sums

"""Votes where rows with different targets tie across the K-th place, and share what is left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from runner.engines.knn.ranking import Neighbours

_BATCH_CELLS = 200_000  # lists x (places + classes) at a time: their tallies stay in the cache


@dataclass(frozen=True, eq=False)
class TiedLists:
    """Lists of K neighbours, as in `Neighbours`, with their targets in place of their rows.

    Attributes
    ----------
    last_sizes, last_sums
        Of the tie that goes on beyond a list's end, if there is one: the number of its rows, and
        its count of each class or, in one column, the sum of its targets.
    """

    pairs: np.ndarray
    targets: np.ndarray
    powers: np.ndarray
    tied: np.ndarray
    margins: np.ndarray
    last_sizes: np.ndarray
    last_sums: csr_array

    @classmethod
    def among(
        cls, found: Neighbours, targets: np.ndarray, y: np.ndarray, classes: int, every: bool
    ) -> "TiedLists | None":
        """The lists with a tie between different targets; with `every`, with different targets."""
        differs = targets[:, 1:] != targets[:, :-1]
        wanted = (differs if every else differs & found.tied[:, :-1]).any(axis=1)
        if (last := found.last_ties) is not None:
            own, ones = y[last.rows], np.ones(len(last.rows))
            sums = last.sums(own, ones, classes) if classes else last.sums(0 * last.parts, own, 1)
            sizes = last.sizes()
            wanted |= np.diff(sums.indptr) > 1 if classes else sizes > 0
        if not wanted.any():
            return None
        if last is None:
            sizes, sums = np.zeros(len(targets)), csr_array((len(targets), classes or 1))
        margins = found.powers[:, :0] if found.margins is None else found.margins
        lists = cls(found.pairs, targets, found.powers, found.tied, margins, sizes, sums)
        return lists.take(np.flatnonzero(wanted))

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
        starts, stops = (a[lists, k - 1].astype(int) for a in (self.starts, self.stops))
        sizes = np.where(stops > self.tied.shape[1], self.last_sizes[lists], stops - starts)
        return sizes[:, None], k - starts[:, None]

    def tallies(
        self, weights: np.ndarray, ks: np.ndarray, classes: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each of the ascending `ks`: the sums before the k-th row's tie, and through it.

        They are (lists, classes) votes or (lists, 1) targets, in arrays that are used again.
        """
        weights = np.broadcast_to(weights, self.targets.shape)
        count, width = self.last_sums.shape
        cells = np.arange(count)[:, None] * width + (self.targets if classes else 0 * self.starts)
        amounts = weights if classes else weights * self.targets
        listed, last = self.stops <= self.tied.shape[1], self.last_sums.tocoo()
        cells, amounts = cells[listed], amounts[listed]
        before = _running_sums(cells, amounts, self.stops[listed], ks, (count, width))
        cells = np.append(cells, last.row.astype(int) * width + last.col)
        amounts = np.append(amounts, last.data * weights[last.row, -1])
        starts = np.append(self.starts[listed], self.starts[last.row, -1])
        return zip(before, _running_sums(cells, amounts, starts, ks, (count, width)), strict=True)

    def shared_votes(
        self, weights: np.ndarray, ks: np.ndarray, classes: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each of `ks`: the lists with a tie across it, and their votes or mean targets."""
        totals = np.broadcast_to(weights.cumsum(axis=1), self.targets.shape)
        for k, (before, through) in zip(ks, self.tallies(weights, ks, classes), strict=True):
            lists = np.flatnonzero(self.tied[:, k - 1])
            sizes, left = self.shares(lists, k)
            # Times the size of the tie, which keeps equal weights' votes whole numbers.
            votes = before[lists] * (sizes - left) + through[lists] * left
            if not classes:
                votes /= sizes * totals[lists, k - 1 : k]
            yield lists, votes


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

"""Rank what a search found by each split's own distance, and prove the answer complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn import kernels
from runner.engines.knn.brute_force import Search
from runner.engines.knn.duplicates import Duplicates, RowSets
from runner.engines.knn.nearby import Nearby
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.spaces import Space
from runner.engines.knn.threads import Threads

# A block is this many differences, a few milliseconds of work. Sorting a distance and counting
# its vote take as long as `_SORT_WORK` differences. NumPy holds them all, so it gets fewer.
_BLOCK_WORK, _NUMPY_BLOCK_WORK, _SORT_WORK = 16_000_000, 2_000_000, 48


class Neighbours(NamedTuple):
    """The K nearest training rows of some pairs, in order. They depend on no target."""

    pairs: np.ndarray
    rows: np.ndarray  # (pairs, K)
    powers: np.ndarray  # distances to the power p
    tied: np.ndarray  # whether the next row is as far away
    margins: np.ndarray | None  # the powers' uncertainty, if scikit-learn's rounding is allowed for

    # Without `ranks`, a set for each list: if its K-th row ties with the next, all of that tie.
    last_ties: RowSets | None


@dataclass(frozen=True, eq=False)
class NeighbourRequest:
    """What is asked of every space.

    Attributes
    ----------
    ranks
        The row of lower rank wins a tie. Without ranks, ties are left for the vote to settle.
    digest
        Applied to each block of neighbours as it is found, so that only its result is kept.
    """

    pairs: Pairs
    k: int
    ranks: np.ndarray | None
    compiled: bool
    digest: Callable[[Neighbours], Any]


class Block(NamedTuple):
    """Pairs that are ranked together."""

    pairs: np.ndarray
    lists: np.ndarray  # each pair's query in `nearby`, ascending
    nearby: Nearby


@dataclass(frozen=True, eq=False)
class Ranker:
    """Answers a request in one space."""

    request: NeighbourRequest
    space: Space
    duplicates: Duplicates

    def attempt(
        self, search: Search, pairs: np.ndarray, width: int, threads: Threads
    ) -> Iterator[tuple[Any, np.ndarray]]:
        """One search for these pairs. Yields, by blocks, digests and the unproven pairs."""
        rows = self.request.pairs.rows[pairs]
        found = search.find(np.flatnonzero(np.bincount(rows)), width, threads)
        lists = np.empty(len(self.space.points), int)
        lists[found.queries] = np.arange(len(found.queries))
        keys = np.sort(lists[rows] << 32 | pairs)

        work = len(pairs) * width * (self.space.points.shape[1] + _SORT_WORK)
        count = -(-work // (_BLOCK_WORK if self.request.compiled else _NUMPY_BLOCK_WORK))
        blocks = []
        for part in np.array_split(keys, min(count, len(keys))):
            lists = part >> 32
            nearby = Nearby(*(each[lists[0] : lists[-1] + 1] for each in found))
            blocks.append(Block(part & (2**32 - 1), lists - lists[0], nearby))
        return threads.map(Ranker._rank, self, blocks, "rank", keys, width, count)

    def _rank(self, block: Block) -> tuple[Any, np.ndarray]:
        splits, owners = self.request.pairs.splits, self.request.pairs.owners[block.pairs]
        run, (_, lists, nearby) = kernels.load(self.request.compiled), block
        measured = self.space.measure(run, nearby, lists, owners)
        run.exclude(measured, nearby.rows, lists, splits.folds, owners, splits.rounds[owners])
        return self.select(block, measured)

    def select(self, block: Block, measured: np.ndarray) -> tuple[Any, np.ndarray]:
        """The digest of the lists that these (pairs, width) powers prove, and the other pairs."""
        request, rounding, k = self.request, self.space.rounding, self.request.k
        pairs, owners = block.pairs, request.pairs.owners[block.pairs]
        rows, powers, tied = self._sorted(block, measured, k + 1)

        # A row that the search left out is at least as far as its bound, and must not even tie.
        bounds = self.space.own_bounds(block.nearby.bounds[block.lists], owners)
        with np.errstate(invalid="ignore"):
            safe = bounds - rounding.margins(bounds[:, None], request.pairs.rows[pairs])[:, 0]
        safe[bounds == np.inf] = np.inf
        proven, last_ties = powers[:, k - 1] < safe, None
        if len(open_ := np.flatnonzero(tied[:, k - 1] & proven)):
            again = Block(pairs[open_], block.lists[open_], block.nearby)
            all_rows, all_powers, all_tied = self._sorted(again, measured[open_], measured.shape[1])
            groups = _group_numbers(all_tied)
            in_tie = groups == groups[:, k - 1 : k]
            proven[open_] = whole = np.where(in_tie, all_powers, 0).max(axis=1) < safe[open_]
            rows[open_] = all_rows[:, : k + 1]
            if request.ranks is None and whole.any():
                in_tie &= whole[:, None]
                sets = (proven.cumsum() - 1)[open_].repeat(in_tie.sum(axis=1))
                last_ties = self.duplicates.with_all_copies(
                    sets, all_rows[in_tie], owners[proven], request.pairs.splits
                )
        kept = slice(None) if proven.all() else np.flatnonzero(proven)
        powers, margins = powers[kept, :k], None
        if rounding.absolute is not None:
            margins = rounding.margins(powers, request.pairs.rows[pairs[kept]])
        found = Neighbours(pairs[kept], rows[kept, :k], powers, tied[kept], margins, last_ties)
        return request.digest(found), pairs[~proven]

    def _sorted(self, block: Block, measured: np.ndarray, keep: int) -> tuple[np.ndarray, ...]:
        """The nearest `keep` rows, their powers, and which of them tie with the next."""
        request, rounding = self.request, self.space.rounding
        run = kernels.load(request.compiled)
        rows, powers = run.nearest(measured, block.nearby.rows, block.lists, keep)
        if rounding.zero:
            powers[powers < rounding.zero] = 0
        with np.errstate(invalid="ignore"):  # a short list ends in infinities, which do not tie
            margins = rounding.margins(powers, request.pairs.rows[block.pairs])
            tied = np.subtract(powers, margins, out=margins)[:, 1:] <= powers[:, :-1]
        if request.ranks is not None and len(some := np.flatnonzero(tied.any(axis=1))):
            keys = _group_numbers(tied[some]) << 32 | request.ranks.take(rows[some], mode="clip")
            rows[some] = np.take_along_axis(rows[some], np.argsort(keys, axis=1), 1)
        return rows, powers, tied


def _group_numbers(tied: np.ndarray) -> np.ndarray:
    """For each place, a number that the places of its tie share."""
    groups = np.zeros((len(tied), tied.shape[1] + 1), np.int64)
    np.cumsum(~tied, axis=1, out=groups[:, 1:])
    return groups

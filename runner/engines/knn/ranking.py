"""Rank what a search found by each split's own distance, and prove the answer complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn import kernels
from runner.engines.knn.duplicates import Duplicates, RowSets
from runner.engines.knn.pairs import Block, Pairs
from runner.engines.knn.search import Search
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
    """What is asked of every space."""

    pairs: Pairs
    k: int
    ranks: np.ndarray | None  # the lower rank wins a tie; without ranks, the vote settles it
    compiled: bool
    digest: Callable[[Neighbours], Any]  # applied to each block, so that only its result is kept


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
            pairs, lists = part & (2**32 - 1), part >> 32
            nearby = (each[lists[0] : lists[-1] + 1] for each in found)
            blocks.append(Block(pairs, self.request.pairs.owners[pairs], lists - lists[0], *nearby))
        return threads.map(Ranker._rank, self, blocks, "rank", keys, width, count)

    def _rank(self, block: Block) -> tuple[Any, np.ndarray]:
        return self.select(block, self.space.measure(kernels.load(self.request.compiled), block))

    def select(self, block: Block, measured: np.ndarray) -> tuple[Any, np.ndarray]:
        """The digest of the lists that these (pairs, width) powers prove, and the other pairs."""
        request, rounding, k = self.request, self.space.rounding, self.request.k
        queries = request.pairs.rows[block.pairs]
        rows, powers, tied = self._sorted(block, measured, k + 1)

        # A row that the search left out is at least as far as its bound, and must not even tie.
        bounds = self.space.own_bounds(block.bounds[block.lists], block.splits)
        with np.errstate(invalid="ignore"):
            safe = bounds - rounding.margins(bounds[:, None], queries)[:, 0]
        safe[bounds == np.inf] = np.inf
        proven, last_ties = powers[:, k - 1] < safe, None

        # If the K-th row ties with the next, the whole of that tie must be proven.
        if len(open_ := np.flatnonzero(tied[:, k - 1] & proven)):
            whole = self._sorted(block.take(open_), measured[open_], measured.shape[1])
            (all_rows, all_powers, _), groups = whole, _group_numbers(whole[2])
            in_tie = groups == groups[:, k - 1 : k]
            proven[open_] = np.where(in_tie, all_powers, 0).max(axis=1) < safe[open_]
            rows[open_] = all_rows[:, : k + 1]
            if request.ranks is None:
                in_tie &= proven[open_, None]
                sets = (proven.cumsum() - 1)[open_].repeat(in_tie.sum(axis=1))
                owners, splits = block.splits[proven], request.pairs.splits
                last_ties = self.duplicates.with_all_copies(sets, all_rows[in_tie], owners, splits)

        kept = slice(None) if proven.all() else np.flatnonzero(proven)
        rows, powers = rows[kept, :k], powers[kept, :k]
        margins = None if rounding.absolute is None else rounding.margins(powers, queries[kept])
        found = Neighbours(block.pairs[kept], rows, powers, tied[kept], margins, last_ties)
        return request.digest(found), block.pairs[~proven]

    def _sorted(self, block: Block, measured: np.ndarray, keep: int) -> tuple[np.ndarray, ...]:
        """The nearest `keep` rows, their powers, and which of them tie with the next."""
        request, rounding, splits = self.request, self.space.rounding, self.request.pairs.splits
        run = kernels.load(request.compiled)
        rows, powers = run.nearest(block, measured, splits.folds, splits.rounds, keep)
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

"""Rank what a search found by each split's own distance, and prove the answer complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn import kernels
from runner.engines.knn.duplicates import Duplicates, RowSets
from runner.engines.knn.indexing import gather
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.search import Search
from runner.engines.knn.spaces import Space
from runner.engines.knn.threads import Threads

# A block is this many differences, a few milliseconds of work. Sorting a distance and counting
# its vote take as long as `_SORT_WORK` differences. NumPy holds them all, so it gets fewer.
_BLOCK_WORK, _NUMPY_BLOCK_WORK, _SORT_WORK = 8_000_000, 2_000_000, 48


class Neighbours(NamedTuple):
    """The K nearest training rows of some pairs, in order. They depend on no target."""

    pairs: np.ndarray
    rows: np.ndarray  # (pairs, K)
    powers: np.ndarray  # distances to the power p
    tied: np.ndarray  # whether the next row is as far away
    margins: np.ndarray | None  # the powers' uncertainty, if scikit-learn's rounding is allowed for

    # Without `ranks`: for each list whose K-th row ties with the next, all rows of that tie.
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
        keys = np.sort(self.request.pairs.rows[pairs] << 32 | pairs)
        pairs, rows = keys & (2**32 - 1), keys >> 32
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        depths = np.diff(starts, append=len(pairs))
        queries, nearby, bounds = search.find(rows[starts], width, threads)
        order = np.searchsorted(rows[starts], queries)
        starts, depths = starts[order], depths[order]

        blocks, work = [], width * (self.space.points.shape[1] + _SORT_WORK)
        most = _BLOCK_WORK if self.request.compiled else _NUMPY_BLOCK_WORK
        for places in gather(depths):
            depth = depths[places[0]]
            count = -(-len(places) * depth * work // most)
            for part in np.array_split(places, min(count, len(places))):
                own = pairs[starts[part, None] + np.arange(depth)]
                blocks.append(Block(own, nearby[part], bounds[part]))
        del nearby
        return threads.map(Ranker._rank, self, blocks, "rank", keys, queries, width)

    def _rank(self, block: "Block") -> tuple[Any, np.ndarray]:
        pairs, run = self.request.pairs, kernels.load(self.request.compiled)
        splits, queries = pairs.owners[block.pairs], pairs.rows[block.pairs[:, 0]]
        measured = self.space.measure(run, queries, block.nearby, splits)
        run.exclude(measured, block.nearby, pairs.splits.folds, splits, pairs.splits.rounds[splits])
        return self.select(block, measured)

    def select(self, block: "Block", measured: np.ndarray) -> tuple[Any, np.ndarray]:
        """The digest of the lists that (queries, depth, width) powers prove; the other pairs."""
        request, rounding, k = self.request, self.space.rounding, self.request.k
        pairs, depth = block.pairs.ravel(), block.pairs.shape[1]
        rows, powers, tied = self._sorted(pairs, measured, block.nearby, k + 1)

        # A row that the search left out is at least as far as its bound, and must not even tie.
        bounds = self.space.own_bounds(np.repeat(block.bounds, depth), request.pairs.owners[pairs])
        with np.errstate(invalid="ignore"):
            safe = bounds - rounding.margins(bounds[:, None], request.pairs.rows[pairs])[:, 0]
        safe[bounds == np.inf] = np.inf
        proven, last_ties = powers[:, k - 1] < safe, None
        if len(open_ := np.flatnonzero(tied[:, k - 1] & proven)):
            lists = measured.reshape(len(pairs), 1, -1)[open_], block.nearby[open_ // depth]
            all_rows, all_powers, all_tied = self._sorted(pairs[open_], *lists, lists[1].shape[1])
            groups = _group_numbers(all_tied)
            in_tie = groups == groups[:, k - 1 : k]
            proven[open_] = whole = np.where(in_tie, all_powers, 0).max(axis=1) < safe[open_]
            rows[open_] = all_rows[:, : k + 1]
            if request.ranks is None and whole.any():
                in_tie, owners = in_tie[whole], request.pairs.owners[pairs[open_[whole]]]
                last_ties = self.duplicates.with_all_copies(
                    np.nonzero(in_tie)[0], all_rows[whole][in_tie], owners, request.pairs.splits
                )
        kept = slice(None) if proven.all() else np.flatnonzero(proven)
        powers, margins = powers[kept, :k], None
        if rounding.absolute is not None:
            margins = rounding.margins(powers, request.pairs.rows[pairs[kept]])
        found = Neighbours(pairs[kept], rows[kept, :k], powers, tied[kept], margins, last_ties)
        return request.digest(found), pairs[~proven]

    def _sorted(
        self, pairs: np.ndarray, measured: np.ndarray, nearby: np.ndarray, keep: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nearest `keep` rows, their powers, and which of them tie with the next."""
        request, rounding = self.request, self.space.rounding
        rows, powers = kernels.load(request.compiled).nearest(measured, nearby, keep)
        if rounding.zero:
            powers[powers < rounding.zero] = 0
        with np.errstate(invalid="ignore"):  # a short list ends in infinities, which do not tie
            margins = rounding.margins(powers, request.pairs.rows[pairs])
            tied = np.subtract(powers, margins, out=margins)[:, 1:] <= powers[:, :-1]
        if request.ranks is not None and len(some := np.flatnonzero(tied.any(axis=1))):
            keys = _group_numbers(tied[some]) << 32 | request.ranks.take(rows[some], mode="clip")
            rows[some] = np.take_along_axis(rows[some], np.argsort(keys, axis=1), 1)
        return rows, powers, tied


class Block(NamedTuple):
    pairs: np.ndarray  # (queries, depth): the pairs of a query share its nearby rows
    nearby: np.ndarray  # (queries, width)
    bounds: np.ndarray  # (queries,): no other row is closer among the points that were searched


def _group_numbers(tied: np.ndarray) -> np.ndarray:
    """For each place, a number that the places of its tie share."""
    groups = np.zeros((len(tied), tied.shape[1] + 1), np.int64)
    np.cumsum(~tied, axis=1, out=groups[:, 1:])
    return groups

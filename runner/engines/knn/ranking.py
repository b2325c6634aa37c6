"""Rank what a search found by each split's own distance, and prove the answer complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn import kernels
from runner.engines.knn.layout import Layout, gather
from runner.engines.knn.search import Search
from runner.engines.knn.spaces import Space
from runner.engines.knn.threads import Threads

_BLOCK_WORK = 8_000_000  # in differences; sorting a distance and its vote cost about 48 more


class Neighbours(NamedTuple):
    """The nearest rows of some pairs, in order. One more than K, to show a tie at the edge."""

    pairs: np.ndarray
    rows: np.ndarray
    powers: np.ndarray  # distances to the power p


@dataclass(frozen=True, eq=False)
class Request:
    """What is asked of every space."""

    layout: Layout
    k: int
    compiled: bool
    digest: Callable[[Neighbours], Any]  # applied on the spot, so that only its result is kept


class _Block(NamedTuple):
    pairs: np.ndarray  # (queries, depth): the pairs of a query share its nearby rows
    nearby: np.ndarray
    bounds: np.ndarray


def attempt(
    request: Request, space: Space, search: Search, pairs: np.ndarray, width: int, threads: Threads
) -> Iterator[tuple[Any, np.ndarray]]:
    """One search for these pairs. Yields, by blocks, digested answers and the unproven pairs."""
    keys = np.sort(request.layout.pair_rows[pairs] << 32 | pairs)
    pairs, rows = keys & (2**32 - 1), keys >> 32
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    depths = np.diff(starts, append=len(pairs))
    queries, nearby, bounds = search.find(rows[starts], width, threads)
    order = np.searchsorted(rows[starts], queries)
    starts, depths = starts[order], depths[order]

    blocks = []
    for places in gather(depths):
        depth = depths[places[0]]
        count = -(-len(places) * depth * width * (space.points.shape[1] + 48) // _BLOCK_WORK)
        for part in np.array_split(places, min(count, len(places))):
            own = pairs[starts[part, None] + np.arange(depth)]
            blocks.append(_Block(own, nearby[part], bounds[part]))
    del nearby
    return threads.map(_rank_block, (request, space), blocks, "rank", keys, queries, width)


def _rank_block(shared: tuple[Request, Space], block: _Block) -> tuple[Any, np.ndarray]:
    request, space = shared
    layout, run = request.layout, kernels.load(request.compiled)
    splits = layout.pair_splits[block.pairs]
    weights = space.weights[np.searchsorted(space.splits, splits)]
    queries, rounds = layout.pair_rows[block.pairs[:, 0]], layout.splits.rounds[splits]
    if short := -weights.shape[2] % 4:
        weights = np.pad(weights, ((0, 0), (0, 0), (0, short)))
    slab = min(weights.shape[2], 128 if request.compiled else 4)
    distances = run.measure(
        space.points, layout.folds, queries, block.nearby, splits, rounds, weights, space.p, slab
    )
    found = Neighbours(block.pairs.ravel(), *run.nearest(distances, block.nearby, request.k + 1))

    # Whatever the search left out is at least as far as its bound, under any split's weights.
    bounds = np.repeat(block.bounds, block.pairs.shape[1])
    proven = (found.powers[:, request.k - 1] < bounds) | (bounds == np.inf)
    if proven.all():
        return request.digest(found), found.pairs[:0]
    return request.digest(Neighbours(*(part[proven] for part in found))), found.pairs[~proven]

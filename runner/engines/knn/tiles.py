"""Brute force for large tables: distances are compared in the processor and never stored.

Each query first gets a limit from a sample of the rows, set so that somewhat more rows than it
needs lie below. A tile of distances is then only compared with the limits.
"""

from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from runner.engines.knn import hits
from runner.engines.knn.hits import BLOCK, pack, side_by_side
from runner.engines.knn.indexing import cut
from runner.engines.knn.jit import in_any_order, jit
from runner.engines.knn.search import Coordinates, Nearby, Search
from runner.engines.knn.threads import Threads
from runner.engines.knn.vectors import HEIGHT, LANES, PRODUCT, below_mask, fill_tile, lowest_bit

_SAMPLE_ONE_IN = 16  # a larger sample costs more than its tighter limits save
_LEAST_SAMPLE = 256
_SYMMETRIC_SHARE = 0.6  # of the rows as queries, from which searching all for all is faster
_TASKS = 8  # at least, if each has `LANES` queries: enough to share among cores

_RADIUS = 32_000  # of the largest row in int16, so that half a squared distance fits in int32
_BASE = 2**14  # half a squared norm is written as two int16 digits
_INTEGER_ERROR = 0.003  # of a distance. At 30 dimensions, a tenth more rows lie within this.


class _Side(NamedTuple):
    table: np.ndarray  # as queries on the left, and as panels on the right
    rows: np.ndarray
    limits: np.ndarray


class TiledSearch(Search):
    @classmethod
    def by_integers(cls, points: Coordinates, trained: np.ndarray) -> Self:
        """`by_products` in int16, where the sums are exact. The table's cells are pairs of them."""
        table, scale, error = _to_integers(*points[:3])
        errors = np.broadcast_to(np.sqrt(2) * error, len(table))  # of both rows, in the new unit
        unit, resolution = points.unit * np.sqrt(2) / scale, (errors / _INTEGER_ERROR) ** 2
        return cls(table.view(np.int32), 2.0, True, trained, unit, errors, resolution)

    @cached_property
    def sample(self) -> np.ndarray:
        count = len(self.trained)
        size = max(count // _SAMPLE_ONE_IN, min(count, _LEAST_SAMPLE)) // LANES * LANES
        return side_by_side(self.table, np.random.default_rng(0).choice(self.trained, size, False))

    @cached_property
    def panels(self) -> np.ndarray:
        return side_by_side(self.table, self.trained)

    @property
    def power(self) -> float:
        return PRODUCT if self.products else self.p

    def left_side(self, queries: np.ndarray, limits: np.ndarray) -> _Side:
        whole_tiles = np.append(queries, queries[:1].repeat(-len(queries) % HEIGHT))
        return _Side(self.as_queries(whole_tiles), queries, limits)

    def reach(self, queries: np.ndarray, width: int) -> np.ndarray:
        """A power that about 99 queries in 100 have at least `width` rows within."""
        expected = width * len(self.sample) * LANES / len(self.trained)
        place = int(expected + 2.5 * np.sqrt(expected))
        if place >= len(self.sample) * LANES:
            return np.full(len(queries), np.inf, self.dtype)
        # The few smallest seldom share a pool, and a minimum is cheaper than a partition.
        pools = min(len(self.sample), 8 * place // LANES + 1)
        left = self.left_side(queries, queries[:0]).table
        minima = np.full((len(left), pools, LANES), np.inf, self.dtype)
        _pool_minima(left, self.power, self.sample, minima)
        limits = np.partition(minima.reshape(len(left), -1)[: len(queries)], place)[:, place]
        # Just short of the sampled row, so that many rows at exactly its distance stay outside.
        return limits - np.abs(limits) * 2**-12

    def _search(self, queries: np.ndarray, width: int, threads: Threads) -> list[Nearby]:
        inside, parts = np.isin(queries, self.trained, kind="table"), []
        if inside.sum() >= max(_SYMMETRIC_SHARE * len(self.trained), 3 * BLOCK):
            parts, queries = self._among_themselves(width, threads), queries[~inside]
        if len(queries):
            count = max(-(-len(queries) // BLOCK), min(len(queries) // LANES, _TASKS))
            tasks, shared = np.array_split(queries, count), (self, self.panels, width)
            parts += threads.map(_search_block, shared, tasks, "tiles", queries, width)
        return parts

    def _among_themselves(self, width: int, threads: Threads) -> list[Nearby]:
        """Half of the tiles serve, since each holds the distances in both directions."""
        rows, tasks = self.trained, cut(self.trained, BLOCK)
        reach = partial(TiledSearch.reach, width=width)
        limits = np.concatenate(list(threads.map(reach, self, tasks, "limits", rows, width)))

        # With the limits falling, a tile's rows have larger limits than its columns, so one
        # comparison finds the hits of both.
        order = np.argsort(-limits, kind="stable")
        rows, limits = rows[order], limits[order]
        ordered = (self, side_by_side(self.table, rows), rows, limits)
        found: list[list[np.ndarray]] = [[] for _ in tasks]
        starts = range(0, len(rows), BLOCK)
        stripes = threads.map(_search_stripe, ordered, starts, "stripes", rows, limits)
        for first, stripe in enumerate(stripes):
            for block, keys in enumerate(stripe, first):
                found[block].append(keys)
        ends = list(zip(found, cut(rows, BLOCK), cut(limits, BLOCK), strict=True))
        return list(threads.map(_closest_block, width, ends, "sort", rows, limits))


def _search_block(shared: tuple[TiledSearch, np.ndarray, int], queries: np.ndarray) -> Nearby:
    search, panels, width = shared
    limits = search.reach(queries, width)
    right = _Side(panels, search.trained, limits[:0])
    keys, _, _ = _scan(search.left_side(queries, limits), right, search.power)
    return hits.closest(keys, queries, limits, width)


def _search_stripe(shared: tuple[Any, ...], start: int) -> list[np.ndarray]:
    """The hits of the block of rows from `start`, then those that it adds to each later block."""
    search, panels, rows, limits = shared
    onward = _Side(panels[start // LANES :], rows[start:], limits[start:])
    left = search.left_side(onward.rows[:BLOCK], onward.limits[:BLOCK])
    own, theirs, ends = _scan(left, onward, search.power)
    return [own, *(theirs[start:stop] for start, stop in pairwise(ends))]


def _closest_block(width: int, task: tuple[list[np.ndarray], np.ndarray, np.ndarray]) -> Nearby:
    keys, queries, limits = task
    return hits.closest(np.concatenate(keys), queries, limits, width)


@in_any_order
def _to_integers(points: np.ndarray, centre: np.ndarray, factors: np.ndarray) -> tuple:
    """The int16 table, the scale that it has, and the furthest that rounding moves a row."""
    (count, columns), largest, worst = points.shape, 1.0, 0.0
    for i in range(count):
        square = 0.0
        for j in range(columns):
            square += ((points[i, j] - centre[j]) * factors[j]) ** 2
        largest = max(largest, square)
    scale = (_RADIUS - np.sqrt(columns)) / np.sqrt(min(largest, 1e300))
    table = np.zeros((count, columns + columns % 2 + 4), np.int16)
    for i in range(count if largest < 1e300 else 0):  # else all rows are one point: unresolved
        square = moved = 0.0
        for j in range(columns):
            exact = (points[i, j] - centre[j]) * factors[j] * scale
            table[i, j] = whole = np.rint(exact)
            square, moved = square + whole**2, moved + (exact - whole) ** 2
        half, worst = int(square) // 2, max(worst, moved)
        table[i, -4], table[i, -3], table[i, -2], table[i, -1] = *divmod(half, _BASE), _BASE, 1
    return table, scale, np.sqrt(worst) + 1e-6


@jit
def _pool_minima(left: np.ndarray, power: float, panels: np.ndarray, minima: np.ndarray) -> None:
    """For each query, the least power in each of several sets of the panels' rows."""
    tile = np.empty((LANES, LANES), minima.dtype)
    for panel in range(len(panels)):
        pool = panel % minima.shape[1]
        for top in range(0, len(left), HEIGHT):
            fill_tile(tile, left, top, panels, None, panel, power)
            for i in range(top, top + HEIGHT):
                for lane in range(LANES):
                    minima[i, pool, lane] = min(minima[i, pool, lane], tile[i % LANES, lane])


@jit
def _scan(own_side: _Side, other_side: _Side, power: float) -> tuple[np.ndarray, ...]:
    """The queries' hits among `rows`; the hits of those rows; where each block's of these end.

    Rows have hits only if they have `row_limits`, and not in the first block: that is the queries.
    """
    (left, queries, limits), (panels, rows, row_limits) = own_side, other_side
    room, tile, one = len(left) * LANES, np.empty(LANES * LANES, limits.dtype), np.uint64(1)
    own, theirs = np.empty(4 * room, np.uint64), np.empty(4 * room, np.uint64)
    masks, owners = np.empty(LANES, np.uint64), np.empty(LANES, np.int64)
    count, their_count, ends = 0, 0, np.zeros(-(-len(rows) // BLOCK), np.int64)
    for panel in range(len(panels)):
        if count + room > len(own):
            own, theirs = np.concatenate((own, own)), np.concatenate((theirs, theirs))
        real = ~np.uint64(0) >> np.uint64(max((panel + 1) * LANES - len(rows), 0))
        for first in range(0, len(queries), LANES):
            stop, waiting = min(first + LANES, len(queries)), 0
            for top in range(first, stop, HEIGHT):
                fill_tile(tile, left, top, panels, None, panel, power)
            for i in range(first, stop):
                mask = below_mask(tile, (i - first) * LANES, limits[i]) & real
                masks[waiting], owners[waiting] = mask, i
                waiting += mask != 0
            # One hit of each waiting query in turn: a loop over a query's hits would end at a
            # branch that the processor cannot predict.
            while waiting:
                turn, waiting = waiting, 0
                for n in range(turn):
                    mask, i, lane = masks[n], owners[n], lowest_bit(masks[n])
                    place, distance = panel * LANES + lane, tile[(i - first) * LANES + lane]
                    own[count], count = pack(i, distance, rows[place]), count + 1
                    if BLOCK <= panel * LANES < len(row_limits):
                        theirs[their_count] = pack(place % BLOCK, distance, queries[i])
                        their_count += distance < row_limits[place]
                    masks[waiting], owners[waiting] = mask & (mask - one), i
                    waiting += mask & (mask - one) != 0
        ends[panel * LANES // BLOCK] = their_count
    return own[:count].copy(), theirs[:their_count].copy(), ends

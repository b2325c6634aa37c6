"""Brute force for large tables: distances are compared in the processor and never stored.

Each query first gets a limit from a sample of the rows, set so that somewhat more rows than it
needs lie below. A tile of distances is then only compared with the limits.
"""

from itertools import pairwise

import numpy as np

from runner.engines.knn import hits
from runner.engines.knn.brute_force import BruteForce
from runner.engines.knn.compiled import jit
from runner.engines.knn.hits import BLOCK, pack
from runner.engines.knn.nearby import Nearby, join
from runner.engines.knn.threads import Threads
from runner.engines.knn.vectors import HEIGHT, LANES, below_mask, fill_tile, lowest_bit

_SAMPLE_ONE_IN = 16  # a larger sample costs more than its tighter limits save
_FEW_QUERIES = 16  # too few to repay laying the table out in panels
_SYMMETRIC_SHARE = 0.6  # of the rows as queries, from which searching all for all is faster
_ALIGNMENT = 64  # bytes of a cache line


class TiledSearch(BruteForce):
    def search(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        if len(queries) < _FEW_QUERIES or len(self.trained) < _SAMPLE_ONE_IN * LANES:
            return super().search(queries, width, threads)
        inside = np.isin(queries, self.trained, kind="table")
        if inside.sum() < max(_SYMMETRIC_SHARE * len(self.trained), 3 * BLOCK):
            return join(self._from_outside(queries, width, threads))
        parts = self._among_themselves(width, threads)
        if inside.sum() < len(self.trained):
            found = join(parts)
            wanted = np.isin(found.queries, queries, kind="table")
            parts = [Nearby(*(part[wanted] for part in found))]
        if not inside.all():
            parts += self._from_outside(queries[~inside], width, threads)
        return join(parts)

    def _from_outside(self, queries: np.ndarray, width: int, threads: Threads) -> list[Nearby]:
        shared = (self, self._sample(), self._panels(self.trained), width)
        few = min(len(queries) // 64, 4) if threads.workers else 1  # so that they can share cores
        tasks = np.array_split(queries, max(len(hits.blocks(len(queries))), few))
        return list(threads.map(_search_block, shared, tasks, "tiles", queries, width))

    def _among_themselves(self, width: int, threads: Threads) -> list[Nearby]:
        """Half of the tiles serve, since each holds the distances in both directions."""
        rows, blocks = self.trained, hits.blocks(len(self.trained))
        shared = (self, self._sample(), width)
        tasks = [rows[block] for block in blocks]
        limits = np.concatenate(list(threads.map(_limits, shared, tasks, "limits", rows, width)))

        # With the limits falling, a tile's rows have larger limits than its columns, so one
        # comparison finds the hits of both.
        order = np.argsort(-limits, kind="stable")
        rows, limits = rows[order], limits[order]
        ordered = (self, self._panels(rows), rows, limits)
        found: list[list[np.ndarray]] = [[] for _ in blocks]
        stripes = threads.map(_search_stripe, ordered, blocks, "stripes", rows, limits)
        for first, stripe in enumerate(stripes):
            for block, keys in enumerate(stripe, first):
                found[block].append(keys)
        ends = [(keys, rows[b], limits[b]) for keys, b in zip(found, blocks, strict=True)]
        return list(threads.map(_closest_block, width, ends, "sort", rows, limits))

    def _sample(self) -> np.ndarray:
        size = len(self.trained) // (_SAMPLE_ONE_IN * LANES) * LANES
        return self._panels(np.random.default_rng(0).choice(self.trained, size, replace=False))

    def _panels(self, rows: np.ndarray) -> np.ndarray:
        """(panels, columns, LANES): these rows side by side, the last panel filled with zeros."""
        shape = (-(-len(rows) // LANES), self.table.shape[1], LANES)
        size = np.prod(shape) * self.table.itemsize
        memory = np.zeros(size + _ALIGNMENT, np.uint8)
        panels = memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(self.table.dtype)
        return _fill_panels(panels.reshape(shape), self.table, rows)

    def whole_tiles(self, queries: np.ndarray) -> np.ndarray:
        """`as_queries`, with further rows up to a multiple of a tile's height."""
        return self.as_queries(
            np.append(queries, [queries[0]] * (-len(queries) % HEIGHT)).astype(int)
        )


def _limits(shared: tuple[TiledSearch, np.ndarray, int], queries: np.ndarray) -> np.ndarray:
    """A distance that about 99 queries in 100 have at least `width` rows within."""
    method, sample, width = shared
    expected = width * len(sample) * LANES / len(method.trained)
    place = int(expected + 2.5 * np.sqrt(expected))
    if place >= len(sample) * LANES:
        return np.full(len(queries), np.inf, method.table.dtype)
    # The few smallest seldom share a pool, and a minimum is cheaper than a partition.
    pools = min(len(sample), 8 * place // LANES + 1)
    minima = _pool_minima(method.whole_tiles(queries), sample, method.power, pools)
    limits = np.partition(minima[: len(queries)], place)[:, place]
    # Just short of the sampled row, so that many rows at exactly its distance stay outside.
    return limits - np.abs(limits) * 2**-12


def _search_block(
    shared: tuple[TiledSearch, np.ndarray, np.ndarray, int], queries: np.ndarray
) -> Nearby:
    method, sample, panels, width = shared
    limits, left = _limits((method, sample, width), queries), method.whole_tiles(queries)
    keys, _, _ = _scan(left, queries, limits, panels, method.trained, limits[:0], method.power)
    return hits.closest(keys, queries, limits, width)


def _search_stripe(
    shared: tuple[TiledSearch, np.ndarray, np.ndarray, np.ndarray], block: slice
) -> list[np.ndarray]:
    """The hits of this block of rows, then those that it adds to each later block."""
    method, panels, rows, limits = shared
    left, onward = method.whole_tiles(rows[block]), slice(block.start, None)
    right = panels[block.start // LANES :], rows[onward], limits[onward]
    own, theirs, ends = _scan(left, rows[block], limits[block], *right, method.power)
    return [own, *(theirs[start:stop] for start, stop in pairwise(ends))]


def _closest_block(width: int, task: tuple[list[np.ndarray], np.ndarray, np.ndarray]) -> Nearby:
    keys, queries, limits = task
    return hits.closest(np.concatenate(keys), queries, limits, width)


@jit
def _fill_panels(panels: np.ndarray, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    for place, row in enumerate(rows):
        for column in range(table.shape[1]):
            panels[place // LANES, column, place % LANES] = table[row, column]
    return panels


@jit
def _pool_minima(left: np.ndarray, panels: np.ndarray, power: float, pools: int) -> np.ndarray:
    """For each query, the least distance in each of `pools` x `LANES` sets of the panels' rows."""
    minima = np.full((len(left), pools * LANES), np.inf, left.dtype)
    tile = np.empty(HEIGHT * LANES, left.dtype)
    for panel in range(len(panels)):
        for top in range(0, len(left), HEIGHT):
            fill_tile(tile, left, top, panels, panel, power)
            for i in range(HEIGHT):
                pool, found = minima[top + i, panel % pools * LANES :], tile[i * LANES :]
                for lane in range(LANES):
                    pool[lane] = min(pool[lane], found[lane])
    return minima


@jit
def _scan(
    left: np.ndarray,
    queries: np.ndarray,
    limits: np.ndarray,
    panels: np.ndarray,
    rows: np.ndarray,
    row_limits: np.ndarray,
    power: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The queries' hits among `rows`; the hits of those rows; where each block's of these end.

    Rows have hits only if they have `row_limits`, and not in the first block: that is the queries.
    """
    room, tile = len(left) * LANES, np.empty(HEIGHT * LANES, left.dtype)
    own, theirs = np.empty(4 * room, np.uint64), np.empty(4 * room, np.uint64)
    count, their_count, ends = 0, 0, np.zeros(-(-len(rows) // BLOCK), np.int64)
    for panel in range(len(panels)):
        if count + room > len(own):
            own, theirs = np.concatenate((own, own)), np.concatenate((theirs, theirs))
        for top in range(0, len(left), HEIGHT):
            fill_tile(tile, left, top, panels, panel, power)
            for i in range(top, min(top + HEIGHT, len(queries))):
                mask = below_mask(tile, (i - top) * LANES, limits[i])
                while mask:
                    lane, mask = lowest_bit(mask), mask & (mask - np.uint64(1))
                    place, distance = panel * LANES + lane, tile[(i - top) * LANES + lane]
                    if place < len(rows):
                        own[count] = pack(i, distance, rows[place])
                        count += 1
                    if BLOCK <= place < len(row_limits):
                        theirs[their_count] = pack(place % BLOCK, distance, queries[i])
                        their_count += distance < row_limits[place]
        ends[panel * LANES // BLOCK] = their_count
    return own[:count].copy(), theirs[:their_count].copy(), ends

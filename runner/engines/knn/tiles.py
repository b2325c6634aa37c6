"""Search in many dimensions: cheap lower bounds on all distances, a tile at a time.

Each query first gets a limit from a sample of the rows, set so that somewhat more rows than it
needs lie below. A tile is then only compared with the limits, and tiles are independent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from runner.engines.knn import hits, kernels
from runner.engines.knn.coordinates import Coordinates, squared_norms
from runner.engines.knn.hits import Nearby
from runner.engines.knn.threads import Threads

_SAMPLE_ONE_IN = 16
_TILE_CELLS = hits.BLOCK**2  # a tile of float32 this size stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Tiles:
    """`tile(as_queries(table[a]), table[b])` is within `slack` of the distance, from below."""

    table: np.ndarray
    norms: np.ndarray  # squared
    tile: Callable[[np.ndarray, np.ndarray], np.ndarray]
    as_queries: Callable[[np.ndarray], np.ndarray]
    slack: np.ndarray  # (rows,): how far below, roughly
    precision: float  # the relative rounding error of the coordinates
    trained: np.ndarray  # the rows to search among
    compiled: bool

    def resolves(self, queries: np.ndarray, width: int) -> bool:
        """Whether rounding is small beside the distances that matter, on a few queries."""
        if not self.norms.max() < np.finfo(self.norms.dtype).max / 16:
            return False
        probes = queries[:: len(queries) // 8 + 1]
        left = self.as_queries(self.table[probes])
        distances = np.hstack(
            [self.tile(left, self.table[b]) for b in _columns(len(self.table), 8)]
        )
        place = min(4 * width, len(self.trained) - 1)
        reach = np.partition(distances[:, self.trained], place)[:, place]
        return bool(np.mean(reach > 50 * self.slack[probes]) > 0.7)

    def search(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        inside = np.isin(queries, self.trained, kind="table")
        if inside.sum() < max(0.6 * len(self.trained), 3 * hits.BLOCK):
            return hits.join(self._from_outside(queries, width, threads))
        parts = self._among_themselves(width, threads)
        if inside.sum() < len(self.trained):
            found = hits.join(parts)
            wanted = np.isin(found.queries, queries, kind="table")
            parts = [Nearby(*(part[wanted] for part in found))]
        if not inside.all():
            parts += self._from_outside(queries[~inside], width, threads)
        return hits.join(parts)

    def _from_outside(self, queries: np.ndarray, width: int, threads: Threads) -> list[Nearby]:
        shared = (self, self._sample(), self._trained_table(), width)
        few = min(len(queries) // 64, 4) if threads.workers else 1  # so that they can share cores
        tasks = np.array_split(queries, max(len(hits.blocks(len(queries))), few))
        return list(threads.map(_search_block, shared, tasks, "search", queries, width))

    def _among_themselves(self, width: int, threads: Threads) -> list[Nearby]:
        """Half of the tiles serve, since each holds the distances in both directions."""
        rows, blocks = self.trained, hits.blocks(len(self.trained))
        shared = (self, self._sample(), width)
        tasks = [rows[block] for block in blocks]
        limits = np.concatenate(
            list(threads.map(_limit_block, shared, tasks, "limits", rows, width))
        )

        # With the limits falling, a tile's rows have larger limits than its columns, so one
        # comparison finds the hits of both.
        order = np.argsort(-limits, kind="stable")
        rows, limits = rows[order], limits[order]
        ordered = (self, self.table[rows], rows, limits)
        found: list[list[np.ndarray]] = [[] for _ in blocks]
        stripes = threads.map(_search_stripe, ordered, blocks, "stripes", rows, limits)
        for first, stripe in enumerate(stripes):
            for block, keys in enumerate(stripe, first):
                found[block].append(keys)
        ends = [(keys, rows[b], limits[b]) for keys, b in zip(found, blocks, strict=True)]
        return list(threads.map(_closest_block, width, ends, "sort", rows, limits))

    def _trained_table(self) -> np.ndarray:
        return self.table if len(self.trained) == len(self.table) else self.table[self.trained]

    def _sample(self) -> np.ndarray:
        size = len(self.trained) // _SAMPLE_ONE_IN
        return self.table[np.random.default_rng(0).choice(self.trained, size, replace=False)]


def products(points: Coordinates, dtype: type, trained: np.ndarray, compiled: bool) -> Tiles:
    """Squared Euclidean distances as one matrix product: |a|² + |b|² - 2ab, less its error."""
    table, precision = points.table(dtype, spare=2), float(np.finfo(dtype).eps)
    norms, error = squared_norms(table), 2 * (table.shape[1] + 2) * precision
    table[:, -2], table[:, -1] = norms * (1 - error), 1
    slack = 2 * error * norms
    return Tiles(table, norms, _product, _product_queries, slack, precision, trained, compiled)


def differences(points: Coordinates, p: float, trained: np.ndarray, compiled: bool) -> Tiles:
    """Any Minkowski distance, to the power p, from differences."""
    tile: Callable[[np.ndarray, np.ndarray], np.ndarray]
    if compiled and p == 1:
        table, tile = points.table(np.float32, spare=-len(points.centre) % 8), _cityblock
    else:
        table, tile = points.table(np.float64), partial(_minkowski, p=p)
    norms, precision = squared_norms(table), float(np.finfo(table.dtype).eps)
    slack = (precision * np.sqrt(norms * table.shape[1])) ** p
    return Tiles(table, norms, tile, np.asarray, slack, precision, trained, compiled)


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right.T


def _product_queries(rows: np.ndarray) -> np.ndarray:
    return np.hstack([-2 * rows[:, :-2], rows[:, -1:], rows[:, -2:-1]])


def _minkowski(left: np.ndarray, right: np.ndarray, p: float) -> np.ndarray:
    return cdist(left, right, "minkowski", p=p) ** p


def _cityblock(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return kernels.load(compiled=True).cityblock(left, right)


def _columns(count: int, height: int) -> list[slice]:
    step = min(_TILE_CELLS // height, 8 * hits.BLOCK)
    return [slice(start, start + step) for start in range(0, count, step)]


def _limit_block(shared: tuple[Tiles, np.ndarray, int], queries: np.ndarray) -> np.ndarray:
    """A distance that about 99 queries in 100 have at least `width` rows within."""
    tiles, sample, width = shared
    expected = width / _SAMPLE_ONE_IN
    place = int(expected + 2.5 * np.sqrt(expected))
    if place >= len(sample):
        return np.full(len(queries), np.inf, tiles.table.dtype)
    height = max(_TILE_CELLS // len(sample), 2 * sample.shape[1], 32)
    parts = (queries[start : start + height] for start in range(0, len(queries), height))
    distances = (tiles.tile(tiles.as_queries(tiles.table[part]), sample) for part in parts)
    limits = np.concatenate([_about_nth_smallest(tile, place) for tile in distances])
    # Just short of the sampled row, so that a crowd at exactly its distance stays outside.
    return limits - np.abs(limits) * 2**-12


def _about_nth_smallest(tile: np.ndarray, place: int) -> np.ndarray:
    """The few smallest seldom share a pool, and a minimum is cheaper than a partition."""
    pool = min(tile.shape[1] // (8 * place + 8), 64)
    if pool > 1:
        pools = tile.shape[1] // pool
        tile = tile[:, : pools * pool].reshape(len(tile), pool, pools).min(axis=1)
    return np.partition(tile, place)[:, place]


def _scan(
    tiles: Tiles, left: np.ndarray, table: np.ndarray, limits: np.ndarray, columns: list[slice]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places in `left` and in `table`, and the distances, of all pairs below the limits."""
    queries, below = tiles.as_queries(left), kernels.load(tiles.compiled).below
    found = []
    for block in columns:
        places, others, distances = below(tiles.tile(queries, table[block]), limits)
        found.append((places, others + block.start, distances))
    places, others, distances = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return places, others, distances


def _search_block(shared: tuple[Tiles, np.ndarray, np.ndarray, int], queries: np.ndarray) -> Nearby:
    tiles, sample, table, width = shared
    limits = _limit_block((tiles, sample, width), queries)
    columns = _columns(len(table), len(queries))
    places, others, distances = _scan(tiles, tiles.table[queries], table, limits, columns)
    return hits.closest(hits.pack(places, distances, tiles.trained[others]), queries, limits, width)


def _search_stripe(
    shared: tuple[Tiles, np.ndarray, np.ndarray, np.ndarray], block: slice
) -> list[np.ndarray]:
    """The hits of this block of rows, then those that it adds to each later block."""
    tiles, table, rows, limits = shared
    columns = hits.blocks(len(rows))[block.start // hits.BLOCK :]
    places, others, distances = _scan(tiles, table[block], table, limits[block], columns)
    own = hits.pack(places, distances, rows[others])

    mutual = np.flatnonzero((others >= block.stop) & (distances < limits[others]))
    others = others[mutual]
    theirs = hits.pack(others % hits.BLOCK, distances[mutual], rows[block][places[mutual]])
    edges = np.searchsorted(
        others // hits.BLOCK, np.arange(len(columns)) + block.stop // hits.BLOCK
    )
    return [own, *(theirs[start:stop] for start, stop in pairwise(edges))]


def _closest_block(width: int, task: tuple[list[np.ndarray], np.ndarray, np.ndarray]) -> Nearby:
    keys, queries, limits = task
    return hits.closest(np.concatenate(keys), queries, limits, width)

"""Rows found within a limit of a query, packed so that one integer sort puts them in order.

A hit is 64 bits: the query's place in its block, the leading bits of the distance, the row.
Cutting the distance short rounds it down, so it stays a lower bound.
"""

import math

import numpy as np

from runner.engines.knn.indexing import cut
from runner.engines.knn.jit import inlined, jit
from runner.engines.knn.search import NO_ROW, Nearby
from runner.engines.knn.vectors import LANES, below_mask, lowest_bit

BLOCK = 512  # queries that are searched together
_CACHE_LINE, _CACHED_CELLS = 64, 32_768  # bytes, and coordinates that are moved at a time
_ROW_BITS, _ROW_MASK = np.uint64(28), np.uint64(2**28 - 1)
_QUERY_SHIFT = np.uint64(55)
_DROPPED_BITS = np.uint64(36)  # of a float64, which leaves 16 bits of its fraction


def side_by_side(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(panels, columns, LANES), starting at a cache line. The last row fills the last panel."""
    shape = (-(-len(rows) // LANES), table.shape[1], LANES)
    size = math.prod(shape) * table.itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    panels = memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(table.dtype).reshape(shape)
    rows = np.append(rows, rows[-1:].repeat(-len(rows) % LANES)).reshape(-1, LANES)
    step = _CACHED_CELLS // (LANES * table.shape[1])
    for target, some in zip(cut(panels, step), cut(rows, step), strict=True):
        target[:] = table.take(some, axis=0).transpose(0, 2, 1)
    return panels


@inlined
def pack(place: int, distance: float, row: int) -> np.uint64:
    leading = np.float64(abs(max(distance, 0))).view(np.uint64) >> _DROPPED_BITS
    return np.uint64(place) << _QUERY_SHIFT | leading << _ROW_BITS | np.uint64(row)


def closest(keys: np.ndarray, queries: np.ndarray, limits: np.ndarray, width: int) -> Nearby:
    """The closest `width` hits of each query, given all its hits below its limit."""
    keys.sort()  # NumPy's sort uses vector instructions, and Numba's does not
    return Nearby(queries, *_unpack(keys, limits.astype(np.float64), width))


@jit
def _unpack(keys: np.ndarray, bounds: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    rows, stop = np.full((len(bounds), width), NO_ROW, np.uint32), 0
    for place in range(len(bounds)):
        start, mark = stop, np.uint64(place)
        while stop < len(keys) and keys[stop] >> _QUERY_SHIFT == mark:
            stop += 1
        own = keys[start:stop]
        for m in range(min(width, len(own))):
            rows[place, m] = own[m] & _ROW_MASK
        if len(own) > width:
            leading = (own[width] ^ mark << _QUERY_SHIFT) >> _ROW_BITS
            bounds[place] = np.uint64(leading << _DROPPED_BITS).view(np.float64)
    return rows, bounds


@inlined
def append_below(
    values: np.ndarray, limit: float, first: int, found: np.ndarray, places: np.ndarray, count: int
) -> int:
    """After `count` hits, add those below the limit, numbered from `first`. Returns the count."""
    for start in range(0, len(values), LANES):  # the length is a multiple of this
        mask = below_mask(values, start, limit)
        while mask:
            m, end = np.uint64(start + lowest_bit(mask)), np.uint64(count)
            found[end], places[end] = values[m], first + np.int64(m)
            count, mask = count + 1, mask & (mask - np.uint64(1))
    return count


@jit
def tighten(
    found: np.ndarray, places: np.ndarray, count: int, least: int, most: int
) -> tuple[int, float]:
    """Keep the nearest `least` to `most` hits, or fewer at a tie. Returns their count and limit.

    By bisection, which has no branch to mispredict.
    """
    limit, high, kept = np.inf, 0.0, np.uint64(0)
    for m in range(count):
        limit, high = min(limit, found[m]), max(high, found[m])
    high += high - limit  # so that the largest value can be the limit
    for _ in range(64):
        middle, below = found.dtype.type((limit + high) / 2), 0
        for m in range(count):
            below += found[m] < middle
        limit, high = (limit, middle) if below > most else (middle, high)
        if least <= below <= most:
            break
    for m in range(count):
        found[kept], places[kept] = found[m], places[m]
        kept += np.uint64(found[m] < limit)
    return np.int64(kept).item(), limit

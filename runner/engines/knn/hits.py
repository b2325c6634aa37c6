"""Rows found within a limit of a query, packed so that one integer sort puts them in order.

A hit is 64 bits: the query's place in its block, the leading bits of the distance, the row.
Cutting the distance short rounds it down, so it stays a lower bound.
"""

import numpy as np

from runner.engines.knn.compiled import inlined, jit
from runner.engines.knn.nearby import NO_ROW, Nearby

BLOCK = 512  # queries that are searched together
_ROW_BITS, _ROW_MASK = np.uint64(28), np.uint64(2**28 - 1)
_QUERY_SHIFT = np.uint64(55)
_DROPPED_BITS = np.uint64(36)  # of a float64, which leaves 16 bits of its fraction


def blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]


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

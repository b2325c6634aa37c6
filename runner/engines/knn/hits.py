"""Rows found within a limit of a query, packed so that one integer sort puts them in order.

A hit is 64 bits: the query's place in its block, the leading bits of the distance, the row.
Cutting the distance short rounds it down, so it stays a lower bound.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

BLOCK = 512  # queries that are searched together
NO_ROW = 2**32 - 1
_ROW_BITS = np.uint64(28)
_QUERY_SHIFT = np.uint64(55)
_DROPPED_BITS = np.uint64(36)  # of a float64, which leaves 16 bits of its fraction


class Nearby(NamedTuple):
    """What a search finds, and what it promises about everything else."""

    queries: np.ndarray  # in the search's own order, which may keep near ones together
    rows: np.ndarray  # (queries, width) uint32, closest first, padded with `NO_ROW`
    bounds: np.ndarray  # (queries,): no row left out is closer than this


def pack(place: int, distance: float, row: int) -> np.uint64:
    leading = np.float64(abs(max(distance, 0))).view(np.uint64) >> _DROPPED_BITS
    return np.uint64(place) << _QUERY_SHIFT | leading << _ROW_BITS | np.uint64(row)


def closest(keys: np.ndarray, queries: np.ndarray, limits: np.ndarray, width: int) -> Nearby:
    """The closest `width` hits of each query, given all its hits below its limit."""
    keys = np.append(keys, np.uint64(2**64 - 1))
    keys.sort()
    starts = np.searchsorted(keys, np.arange(len(queries), dtype=np.uint64) << _QUERY_SHIFT)
    counts = np.diff(starts, append=len(keys) - 1)
    first = keys.take(starts[:, None] + np.arange(width + 1), mode="clip")

    rows = first[:, :width].astype(np.uint32) & np.uint32(2 ** int(_ROW_BITS) - 1)
    short = np.flatnonzero(counts < width)
    rows[short] = np.where(np.arange(width) < counts[short, None], rows[short], NO_ROW)

    distance_bits = first[:, width] & np.uint64(2 ** int(_QUERY_SHIFT) - 1)
    left_out = (distance_bits >> _ROW_BITS << _DROPPED_BITS).view(np.float64)
    return Nearby(queries, rows, np.where(counts > width, left_out, limits))


def blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]


def join(parts: Iterable[Nearby]) -> Nearby:
    return Nearby(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

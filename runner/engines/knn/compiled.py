"""The kernels as machine code, and compiled stand-ins for three library calls."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from runner.engines.knn import kernels
from runner.engines.knn.vectors import LANES, below_mask, lowest_bit

jit: Callable[[Any], Any] = numba.njit(cache=True, nogil=True, error_model="numpy")
inlined: Callable[[Any], Any] = numba.njit(inline="always")


overload(kernels.each, inline="always")(lambda count: lambda count: range(count))
overload(kernels.lanes, inline="always")(lambda count: lambda count: 1)
overload(kernels.lane, inline="always")(lambda step: lambda step: 0)


measure = jit(kernels.measure)
vote = jit(kernels.vote)


@jit
def nearest(distances: np.ndarray, nearby: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """`kernels.nearest` by insertion, since the search leaves each list almost in order."""
    count, depth, width = distances.shape
    rows = np.zeros((count * depth, keep), nearby.dtype)
    first = np.full((count * depth, keep), np.inf)
    one, end = np.uint64(1), np.uint64(keep)  # unsigned indices need no wrap-around check
    for pair in range(count * depth):
        i, size = pair // depth, np.uint64(0)
        given, kept, kept_rows = distances[i, pair % depth], first[pair], rows[pair]
        for m in range(width):
            distance, row, place = given[m], nearby[i, m], size
            if distance == np.inf:
                continue
            while place and (
                distance < kept[place - one]
                or (distance == kept[place - one] and row < kept_rows[place - one])
            ):
                if place < end:
                    kept[place], kept_rows[place] = kept[place - one], kept_rows[place - one]
                place -= one
            if place < end:
                kept[place], kept_rows[place] = distance, row
            size = min(size + one, end)
    return rows, first


@inlined
def append_below(
    values: np.ndarray, limit: float, first: int, places: np.ndarray, count: int
) -> int:
    """Add `first + m` to `places` for each `values[m]` below the limit. Returns their count."""
    whole = len(values) - len(values) % LANES
    for start in range(0, whole, LANES):
        mask = below_mask(values, start, limit)
        while mask:
            places[count] = first + start + lowest_bit(mask)
            count, mask = count + 1, mask & (mask - np.uint64(1))
    for m in range(whole, len(values)):
        if values[m] < limit:
            places[count] = first + m
            count += 1
    return count


@jit
def below(tile: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`kernels.below` in one pass over the tile."""
    room = np.empty((2, tile.size), np.int32)  # never touched beyond the few hits
    rows, columns, count = room[0], room[1], 0
    for i in range(len(tile)):
        before, count = count, append_below(tile[i], limits[i], 0, columns, count)
        for hit in range(before, count):
            rows[hit] = i
    values = np.empty(count, tile.dtype)
    for hit in range(count):
        values[hit] = tile[rows[hit], columns[hit]]
    return rows[:count].copy(), columns[:count].copy(), values


@jit
def cityblock(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """SciPy's `cdist(left, right, "cityblock")` in float32, for columns padded to eights."""
    columns = np.ascontiguousarray(right.T)
    result = np.zeros((len(left), len(right)), np.float32)
    for j in range(0, len(columns), 8):
        b = columns[j : j + 8]
        for i in range(len(left)):
            a0, a1, a2, a3, a4, a5, a6, a7 = left[i, j : j + 8]
            out = result[i]
            for m in range(len(out)):
                out[m] += (
                    (abs(a0 - b[0, m]) + abs(a1 - b[1, m]))
                    + (abs(a2 - b[2, m]) + abs(a3 - b[3, m]))
                ) + (
                    (abs(a4 - b[4, m]) + abs(a5 - b[5, m]))
                    + (abs(a6 - b[6, m]) + abs(a7 - b[7, m]))
                )
    return result

"""The kernels as machine code, and compiled stand-ins for two library calls."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from runner.engines.knn import kernels

jit: Callable[[Any], Any] = numba.njit(cache=True, nogil=True, error_model="numpy")


overload(kernels.each, inline="always")(lambda count: lambda count: range(count))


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

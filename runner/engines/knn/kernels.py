"""The inner loops, written once for both NumPy and Numba.

`each(n)` stands for a loop whose steps are independent. Run as it is, it gives one slice, so
the loop's body is a single array operation. Compiled (see `compiled.py`), it is `range(n)` and
the body is scalar code. The arithmetic and its order are the same, so the results agree to the
bit, and a small job never waits for the compiler.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from runner.engines.knn.hits import NO_ROW
from runner.splits.plan import EXCLUDED

_COMPILED = "runner.engines.knn.compiled"
_START = np.array([0.0, np.inf])  # a row that may not be trained on is infinitely far away

# What it costs to load Numba and its cached machine code, in the time that NumPy takes.
_LOAD_SECONDS = 0.3


def worth_compiling(numpy_seconds: float) -> bool:
    return numpy_seconds > _LOAD_SECONDS or _COMPILED in sys.modules


def load(compiled: bool) -> Any:
    """This module, or its compiled twin."""
    return import_module(_COMPILED if compiled else __name__)


def each(count: int) -> Any:
    return (slice(count),)


def lanes(count: int) -> int:
    """How many steps of `each(count)` are under way at once, each needing its own scratch."""
    return count


def lane(step: Any) -> Any:
    """The scratch that belongs to a step."""
    return step


def measure(  # noqa: C901 - one body, so that the compiler sees all its loops together
    points: np.ndarray,  # (rows, columns)
    folds: np.ndarray,  # (rounds, rows)
    queries: np.ndarray,  # (queries,)
    nearby: np.ndarray,  # (queries, width)
    splits: np.ndarray,  # (queries, depth): the splits that hold each query out
    rounds: np.ndarray,  # (queries, depth)
    weights: np.ndarray,  # (queries, depth, columns), padded with zeros to a multiple of four
    p: float,
    slab: int,  # columns to fetch from a row at a time: a multiple of four
) -> np.ndarray:
    """Each split's own distance, to the power p, from a query to the rows nearby."""
    count, width = nearby.shape
    depth, columns = splits.shape[1], points.shape[1]
    result = np.empty((count, depth, width))
    # With the query as the last axis, one value per query broadcasts over its rows.
    total, rows = result.T, nearby.T
    # An odd number of cache lines to a column, or the columns would compete for a few of them.
    terms = np.zeros((lanes(count), slab, 8 * ((width + 7) // 8 | 1))).T
    for i in each(count):
        own = lane(i)
        for r in range(depth):
            split, round_ = splits[i, r], rounds[i, r]
            for m in each(width):
                fold = folds[round_, np.minimum(rows[m, i], len(points) - 1)]
                barred = (fold == split) | (fold == EXCLUDED) | (rows[m, i] == NO_ROW)
                total[m, r, i] = _START[1 * barred]
        for start in range(0, columns, slab):
            size, query = min(slab, columns - start), queries[i]
            for m in each(width):
                row = np.minimum(rows[m, i], len(points) - 1)
                for j in range(size):
                    at = np.uint32(start + j)  # an unsigned index needs no wrap-around check
                    gap = points[row, at] - np.float64(points[query, at])
                    terms[m, j, own] = gap * gap if p == 2 else np.abs(gap)
            for j in range(0 if p == 1 or p == 2 else size):
                for m in each(width):
                    terms[m, j, own] **= p
            for r in range(depth):
                for four in range((size + 3) // 4):  # to load and store `total` less often
                    t, at = np.uint32(4 * four), np.uint32(start + 4 * four)
                    a, b = weights[i, r, at], weights[i, r, at + 1]
                    c, d = weights[i, r, at + 2], weights[i, r, at + 3]
                    for m in each(width):
                        total[m, r, i] += (a * terms[m, t, own] + b * terms[m, t + 1, own]) + (
                            c * terms[m, t + 2, own] + d * terms[m, t + 3, own]
                        )
    return result


def nearest(distances: np.ndarray, nearby: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `keep` of each list by (distance, row), as (pairs, keep) rows and distances."""
    rows = np.broadcast_to(nearby[:, None, :], distances.shape)
    order = np.lexsort((rows, distances))[..., :keep]
    first_rows, first = (np.take_along_axis(a, order, -1) for a in (rows, distances))
    return first_rows.reshape(-1, keep), first.reshape(-1, keep)


def below(tile: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of each cell that is below its row's limit."""
    rows, columns = np.divmod(np.flatnonzero(tile < limits[:, None]), tile.shape[1])
    return rows, columns, tile[rows, columns]


def vote(labels: np.ndarray, weights: np.ndarray, classes: int, tolerance: float) -> np.ndarray:
    """(pairs, K): the leader after each neighbour has voted. A tie goes to the first class."""
    leaders = np.empty_like(labels)
    tally = np.zeros((lanes(len(labels)), classes))
    owners = np.arange(len(tally))
    for i in each(len(labels)):
        own, leader, top = owners[lane(i)], np.int64(labels[i, 0]), weights[i, 0]
        for k in range(labels.shape[1]):
            label = np.int64(labels[i, k])
            votes = tally[own, label] + weights[i, k]
            tally[own, label] = votes
            overtakes = (votes * (1 - tolerance) > top) | (
                (votes >= top * (1 - tolerance)) & (label < leader)
            )
            leader = leader + (label - leader) * overtakes
            top = np.maximum(top, votes)
            leaders[i, k] = leader
        for k in range(labels.shape[1]):
            tally[own, labels[i, k]] = 0
    return leaders

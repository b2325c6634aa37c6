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

from runner.splits.plan import BARRED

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
    return (slice(None),)


def measure(
    points: np.ndarray,  # (rows, columns)
    folds: np.ndarray,  # (rounds, rows)
    queries: np.ndarray,  # (queries,)
    nearby: np.ndarray,  # (queries, width)
    splits: np.ndarray,  # (queries, depth): the splits that hold each query out
    rounds: np.ndarray,  # (queries, depth)
    weights: np.ndarray,  # (queries, depth, columns)
    p: float,
) -> np.ndarray:
    """Each split's own distance, to the power p, from a query to the rows nearby."""
    count, width = nearby.shape
    depth = splits.shape[1]
    result = np.empty((count, depth, width))
    # With the query as the last axis, one value per query broadcasts over its rows.
    total, rows, terms = result.T, nearby.T, np.empty((count, width)).T
    for i in each(count):
        for r in range(depth):
            split, round_ = splits[i, r], rounds[i, r]
            for m in each(width):
                fold = folds[round_, rows[m, i]]
                total[m, r, i] = _START[1 * ((fold == split) | (fold == BARRED))]
        for j in range(points.shape[1]):
            here = np.float64(points[queries[i], j])
            for m in each(width):
                terms[m, i] = np.abs(points[rows[m, i], j] - here)
            if p != 1:
                for m in each(width):
                    terms[m, i] = terms[m, i] * terms[m, i] if p == 2 else terms[m, i] ** p
            for r in range(depth):
                weight = weights[i, r, j]
                for m in each(width):
                    total[m, r, i] += weight * terms[m, i]
    return result


def nearest(distances: np.ndarray, nearby: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `keep` of each list by (distance, row), as (pairs, keep) rows and distances."""
    rows = np.broadcast_to(nearby[:, None, :], distances.shape)
    order = np.lexsort((rows, distances))[..., :keep]
    first_rows, first = (np.take_along_axis(a, order, -1) for a in (rows, distances))
    return first_rows.reshape(-1, keep), first.reshape(-1, keep)


def vote(
    labels: np.ndarray,  # (pairs, K)
    weights: np.ndarray,  # (pairs, K)
    tally: np.ndarray,  # (lanes, classes) zeros, left as zeros
    lanes: np.ndarray,  # (pairs,): a row of `tally` that no other pair uses at the same time
) -> np.ndarray:
    """The leading class after each neighbour has voted. A tie goes to the first class."""
    leaders = np.empty_like(labels)
    for i in each(len(labels)):
        lane, leader, top = lanes[i], np.int64(labels[i, 0]), weights[i, 0]
        for k in range(labels.shape[1]):
            label = np.int64(labels[i, k])
            votes = tally[lane, label] + weights[i, k]
            tally[lane, label] = votes
            overtakes = (votes > top) | ((votes == top) & (label < leader))
            leader = leader + (label - leader) * overtakes
            top = np.maximum(top, votes)
            leaders[i, k] = leader
        for k in range(labels.shape[1]):
            tally[lane, labels[i, k]] = 0
    return leaders

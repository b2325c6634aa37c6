"""The kernels as machine code. Each gives what its namesake in `kernels.py` gives, to rounding."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

from runner.engines.knn.nearby import NO_ROW
from runner.engines.knn.vectors import LANES, below_mask, lowest_bit
from runner.learners.tie_rules import ZERO_LENGTH
from runner.splits.plan import EXCLUDED

# Numba notices a change only in a function's own file, not in the files that it draws on.
_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
_VERSION = zlib.crc32(_SOURCES + repr((EXCLUDED, ZERO_LENGTH)).encode())


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile at the first call, and keep the machine code on disk if there is a place for it."""
    function.__qualname__ += f"_{_VERSION:08x}"  # which names the cached file
    compile_ = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return compile_(cache=True)
    except RuntimeError:  # neither the install nor the home directory can be written to
        return compile_()


inlined: Callable[[Any], Any] = numba.njit(inline="always")
in_any_order = partial(jit, fastmath={"reassoc", "contract"})  # so that sums use vectors


@inlined
def raised(difference: float, p: float) -> float:
    size = abs(difference)
    return size * size if p == 2 else size if p == 1 else size * size * size if p == 3 else size**p


@inlined
def _filled(value: float, fill: float) -> float:
    return fill if np.isnan(value) else np.float64(value)


@in_any_order
def measure(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    fills: np.ndarray,
    p: float,
) -> np.ndarray:
    width, query = nearby.shape[1], np.empty(values.shape[1])
    result, rows = np.empty((*places.shape, width)), np.zeros(width + 3, np.uint32)
    for i, r in np.ndindex(places.shape):
        weight, fill = weights[places[i, r]], fills[places[i, r] % len(fills)]
        for j in range(len(query)):
            query[j] = _filled(values[queries[i], j], fill[j])
        for m in range(width):
            rows[m] = min(nearby[i, m], len(values) - 1)
        for m in range(0, width, 4):
            # Each common power has a loop of its own, which the compiler can vectorise.
            if p == 2:
                four = _measure_four(values, rows, m, query, weight, fill, 2)
            elif p == 1:
                four = _measure_four(values, rows, m, query, weight, fill, 1)
            else:
                four = _measure_four(values, rows, m, query, weight, fill, p)
            for n in range(min(4, width - m)):
                result[i, r, m + n] = four[n]
    return result


@inlined
def _measure_four(
    values: np.ndarray, rows: np.ndarray, m: int, query: Any, weight: Any, fill: Any, p: float
) -> tuple[float, float, float, float]:
    """Four rows at a time, so that the waits for them to come from memory overlap."""
    a, b, c, d = rows[m], rows[m + 1], rows[m + 2], rows[m + 3]
    to_a = to_b = to_c = to_d = 0.0
    for j in range(len(query)):
        to_a += weight[j] * raised(_filled(values[a, j], fill[j]) - query[j], p)
        to_b += weight[j] * raised(_filled(values[b, j], fill[j]) - query[j], p)
        to_c += weight[j] * raised(_filled(values[c, j], fill[j]) - query[j], p)
        to_d += weight[j] * raised(_filled(values[d, j], fill[j]) - query[j], p)
    return to_a, to_b, to_c, to_d


@in_any_order
def measure_angles(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
    fills: np.ndarray,
    centres: np.ndarray,
) -> np.ndarray:
    result = np.empty((*places.shape, nearby.shape[1]))
    query, point, last = np.empty(values.shape[1]), np.empty(values.shape[1]), len(values) - 1
    for i, r in np.ndindex(places.shape):
        own, query_is_zero = places[i, r], False
        factor, fill, centre = factors[own], fills[own % len(fills)], centres[own]
        for m in range(-1, nearby.shape[1]):  # the query first
            row, squares, total = queries[i] if m < 0 else min(nearby[i, m], last), 0.0, 0.0
            for j in range(len(point)):
                point[j] = (_filled(values[row, j], fill[j]) - centre[j]) * factor[j]
                squares += point[j] * point[j]
            is_zero = squares < ZERO_LENGTH**2
            scale = 0.0 if is_zero else 1 / np.sqrt(squares)
            if m < 0:
                query[:], query_is_zero = point * scale, is_zero
                continue
            for j in range(len(point)):
                total += (point[j] * scale - query[j]) ** 2
            result[i, r, m] = total + (is_zero != query_is_zero)
    return result


@jit
def exclude(
    powers: np.ndarray,
    nearby: np.ndarray,
    folds: np.ndarray,
    splits: np.ndarray,
    rounds: np.ndarray,
) -> None:
    last = np.uint32(folds.shape[1] - 1)
    for i, r in np.ndindex(splits.shape):
        split, round_, own = splits[i, r], folds[rounds[i, r]], powers[i, r]
        for m in range(len(own)):
            fold = round_[min(nearby[i, m], last)]
            excluded = (fold == split) | (fold == EXCLUDED) | (nearby[i, m] == NO_ROW)
            own[m] = np.inf if excluded else own[m]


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
def vote(labels: np.ndarray, weights: np.ndarray, classes: int, tolerance: float) -> np.ndarray:
    leaders, tally = np.empty_like(labels), np.zeros(classes)
    for i in range(len(labels)):
        leader, top, weight = labels[i, 0], 0.0, weights[i % len(weights)]
        for k in range(labels.shape[1]):
            label = labels[i, k]
            votes = tally[label] = tally[label] + weight[k]
            level = (votes >= top * (1 - tolerance)) & (label < leader)
            leader = label if level | (votes * (1 - tolerance) > top) else leader
            leaders[i, k], top = leader, max(top, votes)
        for label in labels[i]:
            tally[label] = 0
    return leaders

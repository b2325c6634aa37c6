"""The kernels as machine code. Each gives what its namesake in `kernels.py` gives, to rounding."""

from typing import Any

import numpy as np

from runner.engines.knn.hits import append_below, limit_for, tighten
from runner.engines.knn.jit import in_any_order, inlined, jit
from runner.engines.knn.nearby import NO_ROW
from runner.engines.knn.vectors import LANES
from runner.learners.tie_rules import TOLERANCE, ZERO_LENGTH
from runner.splits.plan import EXCLUDED


@inlined
def raised(difference: float, p: float) -> float:
    size = abs(difference)
    return size * size if p == 2 else size if p == 1 else size * size * size if p == 3 else size**p


@inlined
def _cell(values: np.ndarray, row: int, j: int, fills: np.ndarray | None, place: int) -> float:
    value = np.float64(values[row, j])
    if fills is None:  # settled when the caller is compiled
        return value
    fill = fills[place, j]
    return fill if np.isnan(value) else value


@in_any_order
def measure(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    lists: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    fills: np.ndarray | None,
    p: float,
) -> np.ndarray:
    """Four rows at a time, so that their loads overlap, for all pairs that share them."""
    width, stop = nearby.shape[1], 0
    powers, rows = np.empty((len(lists), width)), np.zeros(width + 3, np.uint32)
    while stop < len(lists):
        start, query = stop, queries[lists[stop]]
        while stop < len(lists) and lists[stop] == lists[start]:
            stop += 1
        for m in range(width):
            rows[m] = min(nearby[lists[start], m], len(values) - 1)
        for m in range(0, width, 4):
            four = rows[m], rows[m + 1], rows[m + 2], rows[m + 3]
            for i in range(start, stop):
                # Each common power has a loop of its own, which the compiler can vectorise.
                if p == 2:
                    a, b, c, d = _measure_four(values, query, four, weights, fills, places[i], 2)
                elif p == 1:
                    a, b, c, d = _measure_four(values, query, four, weights, fills, places[i], 1)
                else:
                    a, b, c, d = _measure_four(values, query, four, weights, fills, places[i], p)
                # Backwards, so that what lies beyond the list's end is overwritten.
                powers[i, min(m + 3, width - 1)], powers[i, min(m + 2, width - 1)] = d, c
                powers[i, min(m + 1, width - 1)], powers[i, m] = b, a
    return powers


@inlined
def _measure_four(
    values: np.ndarray, query: int, rows: Any, weights: Any, fills: Any, place: int, p: float
) -> tuple[float, float, float, float]:
    a = b = c = d = 0.0
    for j in range(values.shape[1]):
        weight, here = weights[place, j], _cell(values, query, j, fills, place)
        a += weight * raised(_cell(values, rows[0], j, fills, place) - here, p)
        b += weight * raised(_cell(values, rows[1], j, fills, place) - here, p)
        c += weight * raised(_cell(values, rows[2], j, fills, place) - here, p)
        d += weight * raised(_cell(values, rows[3], j, fills, place) - here, p)
    return a, b, c, d


@in_any_order
def measure_angles(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    lists: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
    fills: np.ndarray | None,
    centres: np.ndarray,
) -> np.ndarray:
    powers, last = np.empty((len(lists), nearby.shape[1])), len(values) - 1
    query, point = np.empty(values.shape[1]), np.empty(values.shape[1])
    for i, place in enumerate(places):
        query_is_zero = False
        for m in range(-1, nearby.shape[1]):  # the query first
            row = queries[lists[i]] if m < 0 else min(nearby[lists[i], m], last)
            squares = total = 0.0
            for j in range(len(point)):
                centred = _cell(values, row, j, fills, place) - centres[place, j]
                point[j] = centred * factors[place, j]
                squares += point[j] * point[j]
            is_zero = squares < ZERO_LENGTH**2
            scale = 0.0 if is_zero else 1 / np.sqrt(squares)
            if m < 0:
                for j in range(len(point)):
                    query[j] = point[j] * scale
                query_is_zero = is_zero
                continue
            for j in range(len(point)):
                total += (point[j] * scale - query[j]) ** 2
            powers[i, m] = total + (is_zero != query_is_zero)
    return powers


@jit
def exclude(
    powers: np.ndarray,
    nearby: np.ndarray,
    lists: np.ndarray,
    folds: np.ndarray,
    splits: np.ndarray,
    rounds: np.ndarray,
) -> None:
    last, added = np.uint32(folds.shape[1] - 1), np.array([0, np.inf])  # in place of a branch
    for i in range(len(lists)):
        own, split, round_ = lists[i], splits[i], rounds[i]
        for m in range(nearby.shape[1]):
            row = nearby[own, m]
            fold = folds[round_, min(row, last)]
            powers[i, m] += added[np.uint8((fold == split) | (fold == EXCLUDED) | (row == NO_ROW))]


@jit
def nearest(
    powers: np.ndarray, nearby: np.ndarray, lists: np.ndarray, keep: int
) -> tuple[np.ndarray, np.ndarray]:
    """By insertion, since the search leaves each list almost in order."""
    rows, first = np.zeros((len(lists), keep), nearby.dtype), np.full((len(lists), keep), np.inf)
    finite = np.empty(nearby.shape[1], np.uint32)
    one, end = np.uint64(1), np.uint64(keep)  # unsigned indices need no wrap-around check
    for i in range(len(lists)):
        own, count, size = lists[i], np.uint64(0), np.uint64(0)
        for m in range(len(finite)):
            finite[count] = m
            count += np.uint64(powers[i, m] < np.inf)
        for n in range(count):
            power, row, place = powers[i, finite[n]], nearby[own, finite[n]], size
            if size == end:
                if power >= first[i, end - one]:
                    continue
                place -= one
            while place and power < first[i, place - one]:
                first[i, place], rows[i, place] = first[i, place - one], rows[i, place - one]
                place -= one
            first[i, place], rows[i, place], size = power, row, min(size + one, end)
    return rows, first


@jit
def vote(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    leaders, tally = np.empty_like(labels), np.zeros(classes)
    for i in range(len(labels)):
        leader, top, weight = labels[i, 0], 0.0, weights[i % len(weights)]
        for k in range(labels.shape[1]):
            label = labels[i, k]
            votes = tally[label] = tally[label] + weight[k]
            level = (votes >= top * (1 - TOLERANCE)) & (label < leader)
            leader = label if level | (votes * (1 - TOLERANCE) > top) else leader
            leaders[i, k], top = leader, max(top, votes)
        for label in labels[i]:
            tally[label] = 0
    return leaders


@jit
def share(
    labels: np.ndarray,
    weights: np.ndarray,
    tied: np.ndarray,
    last_sizes: np.ndarray,
    last_counts: tuple[np.ndarray, np.ndarray, np.ndarray],
    classes: int,
) -> np.ndarray:
    """`vote` where tied rows share the places left, from the fields of `TiedLists`."""
    (counts, counted, starts), k = last_counts, labels.shape[1]
    leaders, before, inside = np.empty_like(labels), np.zeros(classes), np.zeros(classes)
    rivals = np.empty(max(k, classes) + 1, np.uint32)  # the last leader and the tie's classes
    for i in range(len(labels)):
        own, start, rivals[0] = i % len(weights), 0, labels[i, 0]
        while start < k:
            stop, count = start + 1, 1
            while stop < k and tied[i, stop - 1]:
                stop += 1
            if tied[i, stop - 1]:
                size = last_sizes[i]
                for n in range(starts[i], starts[i + 1]):
                    inside[counted[n]], rivals[count] = counts[n] * weights[own, k - 1], counted[n]
                    count += 1
            else:
                size = float(stop - start)
                for m in range(start, stop):
                    rivals[count] = labels[i, m]
                    count += inside[labels[i, m]] == 0
                    inside[labels[i, m]] += weights[own, m]
            for m in range(start, stop):
                leaders[i, m] = _leader(rivals, count, before, inside, (m + 1 - start) / size)
            for n in range(count):
                before[rivals[n]] += inside[rivals[n]]
                inside[rivals[n]] = 0
            start, rivals[0] = stop, leaders[i, stop - 1]
        before[:] = 0
    return leaders


@inlined
def _leader(rivals: Any, count: int, before: np.ndarray, inside: np.ndarray, share: float) -> int:
    top, leader = 0.0, len(before)
    for n in range(count):
        top = max(top, before[rivals[n]] + inside[rivals[n]] * share)
    for n in range(count):
        leads = before[rivals[n]] + inside[rivals[n]] * share >= top * (1 - TOLERANCE)
        leader = min(leader, rivals[n] if leads else leader)
    return leader


@jit
def closest(
    queries: tuple[np.ndarray, np.ndarray, np.ndarray],
    by_word: tuple[np.ndarray, np.ndarray, np.ndarray],
    table: np.ndarray,
    offsets: np.ndarray,
    k: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One query's powers at a time, which stay in the cache."""
    (amounts, words, ends), (weights, rows, starts), size = queries, by_word, table.shape[1]
    shape, least = (len(offsets), width), (k + width) // 2 + 1
    places, chosen = np.zeros(shape, np.int64), np.full(shape, np.inf)
    bounds, farthest = np.empty(len(offsets)), np.full(len(offsets), np.inf)
    pools = LANES * (4 * width // LANES + 1)
    powers = np.full(pools * (size // pools + 1), np.inf)
    found, found_places = np.empty(size), np.empty(size, np.int64)
    for i, offset in enumerate(offsets):
        own = i % len(table)
        for m in range(size):
            powers[m] = table[own, m] + offset
        for n in range(ends[i], ends[i + 1]):
            amount = amounts[n]
            for m in range(np.uint64(starts[words[n]]), np.uint64(starts[words[n] + 1])):
                powers[np.uint32(rows[m])] += amount * weights[m]

        # Where so many pools of rows have a minimum below a limit, as many rows are below it.
        limit = limit_for(_minima(powers, pools), pools, least, width) if size > pools else np.inf
        count = append_below(powers, limit, 0, found, found_places, 0)
        if count > width:
            count, limit = tighten(found, found_places, count, least, width)
        for m in range(count):
            places[i, m], chosen[i, m] = found_places[m], found[m]
        bounds[i] = limit
        if count < k:  # a long tie begins at the limit
            farthest[i] = _fill_up(powers, limit, places[i, count:], chosen[i, count:])
    return places, chosen, bounds, farthest


@inlined
def _minima(values: np.ndarray, pools: int) -> np.ndarray:
    minima = np.full(pools, np.inf)
    for part in values.reshape(-1, pools):
        for m in range(pools):
            minima[m] = min(minima[m], part[m])
    return minima


@inlined
def _fill_up(powers: np.ndarray, limit: float, places: np.ndarray, chosen: np.ndarray) -> float:
    """Fill the rest of a list with any rows from the limit on. Returns their largest power."""
    count, farthest = 0, 0.0
    for m, power in enumerate(powers):
        if limit <= power < np.inf:
            farthest = max(farthest, power)
            if count < len(places):
                places[count], chosen[count], count = m, power, count + 1
    return farthest

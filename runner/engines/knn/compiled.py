"""The kernels as machine code. Each gives what its namesake in `kernels.py` gives, to rounding."""

from typing import Any

import numpy as np

from runner.engines.knn.hits import append_below, tighten
from runner.engines.knn.jit import in_any_order, inlined, jit
from runner.engines.knn.kernels import Product, Scaled
from runner.engines.knn.pairs import Block
from runner.engines.knn.search import NO_ROW
from runner.engines.knn.vectors import LANES
from runner.learners.tie_rules import TOLERANCE, ZERO_LENGTH
from runner.splits.plan import EXCLUDED

_RUN = 4 * LANES  # powers that are compared with one limit


@inlined
def _raised(difference: float, p: float) -> float:
    size = abs(difference)
    return size * size if p == 2 else size if p == 1 else size * size * size if p == 3 else size**p


@jit
def _filled(value: float, fills: np.ndarray | None, place: int, j: int) -> float:
    if fills is None:  # settled when this is compiled
        return np.float64(value)
    fill = fills[place, j]
    return fill if np.isnan(value) else np.float64(value)


@in_any_order
def measure(block: Block, points: Scaled, places: np.ndarray, p: float) -> np.ndarray:
    """Four rows at a time, so that their loads overlap, for all pairs that share them."""
    (_, _, lists, queries, nearby, _), width, stop = block, block.nearby.shape[1], 0
    powers, rows = np.empty((len(lists), width)), np.zeros(width + 3, np.uint32)
    while stop < len(lists):
        start, query = stop, queries[lists[stop]]
        while stop < len(lists) and lists[stop] == lists[start]:
            stop += 1
        for m in range(width):
            rows[m] = min(nearby[lists[start], m], len(points[0]) - 1)
        for m in range(0, width, 4):
            four = rows[m], rows[m + 1], rows[m + 2], rows[m + 3]
            for i in range(start, stop):
                # Each common power has a loop of its own, which the compiler can vectorise.
                if p == 2:
                    a, b, c, d = _measure_four(points, places[i], query, four, 2)
                elif p == 1:
                    a, b, c, d = _measure_four(points, places[i], query, four, 1)
                else:
                    a, b, c, d = _measure_four(points, places[i], query, four, p)
                # Backwards, so that what lies beyond the list's end is overwritten.
                powers[i, min(m + 3, width - 1)], powers[i, min(m + 2, width - 1)] = d, c
                powers[i, min(m + 1, width - 1)], powers[i, m] = b, a
    return powers


@inlined
def _measure_four(points: Scaled, place: int, query: int, rows: Any, p: float) -> tuple:
    values, weights, fills = points
    a = b = c = d = 0.0
    for j in range(values.shape[1]):
        weight, here = weights[place, j], _filled(values[query, j], fills, place, j)
        a += weight * _raised(_filled(values[rows[0], j], fills, place, j) - here, p)
        b += weight * _raised(_filled(values[rows[1], j], fills, place, j) - here, p)
        c += weight * _raised(_filled(values[rows[2], j], fills, place, j) - here, p)
        d += weight * _raised(_filled(values[rows[3], j], fills, place, j) - here, p)
    return a, b, c, d


@in_any_order
def measure_angles(block: Block, points: Scaled, places: np.ndarray, centres: Any) -> np.ndarray:
    (_, _, lists, queries, nearby, _), (values, factors, fills) = block, points
    powers, columns = np.empty((len(lists), nearby.shape[1])), values.shape[1]
    scaled, scales = np.empty((1 + nearby.shape[1], columns)), np.empty(1 + nearby.shape[1])
    for i, place in enumerate(places):
        for m in range(len(scaled)):  # the query, then the rows nearby
            row = min(nearby[lists[i], m - 1], len(values) - 1) if m else queries[lists[i]]
            square = 0.0
            for j in range(columns):
                centred = _filled(values[row, j], fills, place, j) - centres[place, j]
                scaled[m, j] = centred * factors[place, j]
                square += scaled[m, j] ** 2
            scales[m] = 0.0 if square < ZERO_LENGTH**2 else 1 / np.sqrt(square)
        for j in range(columns):
            scaled[0, j] *= scales[0]
        for m in range(1, len(scaled)):
            total = 0.0
            for j in range(columns):
                total += (scaled[m, j] * scales[m] - scaled[0, j]) ** 2
            powers[i, m - 1] = total + ((scales[m] == 0) != (scales[0] == 0))
    return powers


@jit
def nearest(
    block: Block, powers: np.ndarray, folds: np.ndarray, rounds: np.ndarray, keep: int
) -> tuple[np.ndarray, np.ndarray]:
    """By insertion, since the search leaves each list almost in order."""
    (_, splits, lists, _, nearby, _), last = block, np.uint32(folds.shape[1] - 1)
    rows, first = np.zeros((len(lists), keep), nearby.dtype), np.full((len(lists), keep), np.inf)
    usable = np.empty(nearby.shape[1], np.uint32)
    one, end = np.uint64(1), np.uint64(keep)  # unsigned indices need no wrap-around check
    for i, split in enumerate(splits):
        own, round_, count, size = lists[i], rounds[split], np.uint64(0), np.uint64(0)
        for m in range(len(usable)):
            fold, usable[count] = folds[round_, min(nearby[own, m], last)], m
            count += np.uint64((fold != split) & (fold != EXCLUDED) & (nearby[own, m] != NO_ROW))
        for n in range(count):
            power, row, place = powers[i, usable[n]], nearby[own, usable[n]], min(size, end - one)
            if power >= first[i, place]:
                continue
            while place and power < first[i, place - one]:
                first[i, place], rows[i, place] = first[i, place - one], rows[i, place - one]
                place -= one
            first[i, place], rows[i, place], size = power, row, size + one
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
def share(labels: np.ndarray, weights: np.ndarray, ties: Any, classes: int) -> np.ndarray:
    """`vote` with `TiedLists.shared_votes`. `ties` are its `tied`, `last_sizes` and `last_sums`."""
    (tied, last_sizes, (counts, counted, starts)), k = ties, labels.shape[1]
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
    product: Product, chosen: np.ndarray, table: np.ndarray, offsets: np.ndarray, k: int, width: int
) -> tuple[np.ndarray, ...]:
    """One query's powers at a time, which stay in the cache."""
    size, least = table.shape[1], (k + width) // 2 + 1
    places, kept = np.zeros((len(chosen), width), np.int64), np.full((len(chosen), width), np.inf)
    bounds, farthest = np.empty(len(chosen)), np.full(len(chosen), np.inf)
    powers = np.full((size // _RUN + 1, _RUN), np.inf)
    found, found_places, cells = np.empty(size), np.empty(size, np.int64), powers.ravel()
    for i, offset in enumerate(offsets):
        own = i % len(table)
        for m in range(size):
            cells[m] = table[own, m] + offset
        _add_product(product, chosen[i], cells)
        count, limit = 0, np.inf
        for run in range(len(powers)):
            count = append_below(powers[run], limit, run * _RUN, found, found_places, count)
            if count > (2 * width if run < len(powers) - 1 else width):
                count, limit = tighten(found, found_places, count, least, width)
        for m in range(count):
            places[i, m], kept[i, m] = found_places[m], found[m]
        bounds[i] = limit
        if count < k:  # a long tie begins at the limit
            farthest[i] = _fill_up(cells, limit, places[i, count:], kept[i, count:])
    return places, kept, bounds, farthest


@inlined
def _fill_up(powers: np.ndarray, limit: float, places: np.ndarray, kept: np.ndarray) -> float:
    """Fill the rest of a list with any rows from the limit on. Returns their largest power."""
    count, farthest = 0, 0.0
    for m, power in enumerate(powers):
        if limit <= power < np.inf:
            farthest = max(farthest, power)
            if count < len(places):
                places[count], kept[count], count = m, power, count + 1
    return farthest


@jit
def add_products(
    product: Product, changes: Product, chosen: np.ndarray, squares: np.ndarray, table: np.ndarray
) -> None:
    for i, query in enumerate(chosen):
        products, grown = np.zeros(len(squares)), squares.copy()
        _add_product(product, query, products)
        _add_product(changes, query, grown)
        for m in range(len(squares)):
            table[i, m] += products[m] / np.sqrt(grown[m])


@jit
def _add_product(product: Product, query: int, sums: np.ndarray) -> None:
    (amounts, words, ends), (weights, rows, starts) = product
    for n in range(ends[query], ends[query + 1]):
        amount = amounts[n]
        for m in range(np.uint64(starts[words[n]]), np.uint64(starts[words[n] + 1])):
            sums[np.uint32(rows[m])] += amount * weights[m]

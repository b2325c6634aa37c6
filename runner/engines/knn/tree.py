"""Search in few dimensions: a k-d tree whose nodes are scanned with vector instructions."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from runner.engines.knn import hits
from runner.engines.knn.hits import append_below, side_by_side, tighten
from runner.engines.knn.indexing import cut
from runner.engines.knn.jit import inlined, jit
from runner.engines.knn.search import Nearby, Search
from runner.engines.knn.threads import Threads
from runner.engines.knn.vectors import LANES, fill_row

_GUESS = 2.0  # times the volume that held the last query's rows is nearly always enough
_PROBES = 32


class _Nodes(NamedTuple):
    """Each has `LANES` children side by side, or infinities. Leaves come first, the root last."""

    rows: np.ndarray  # the leaves' children
    leaves: np.ndarray  # (leaves, columns, LANES)
    lows: np.ndarray  # (further nodes, columns, LANES): corners of the boxes around their children
    highs: np.ndarray
    children: np.ndarray  # each further node's first


class Tree(Search):
    """Made `by_differences`."""

    @cached_property
    def nodes(self) -> _Nodes:
        rows = _in_tree_order(self.table, self.trained)
        low = high = leaves = side_by_side(self.table, rows)
        levels, children, counts = list[tuple](), [], [len(rows)]
        while not levels or len(low) > 1:
            boxes = np.arange(len(low))
            children.append(sum(counts[1:]) + boxes[::LANES])
            low, high = side_by_side(low.min(axis=2), boxes), side_by_side(high.max(axis=2), boxes)
            levels.append((low, high))
            counts.append(len(boxes))
        for level, count in zip([(leaves,), *levels], counts, strict=True):
            for corners in level:
                corners[-1, :, (count - 1) % LANES + 1 :] = np.inf
        lows, highs = map(np.concatenate, zip(*levels, strict=True))
        return _Nodes(rows, leaves, lows, highs, np.concatenate(children))

    def work(self, queries: np.ndarray, width: int) -> float:
        """The rows that are scanned for one query, on average over a few."""
        probes = self.table[queries[:: len(queries) // _PROBES + 1]]
        return _collect(probes, self.nodes, self.p, width)[2] * LANES / len(probes)

    def reach(self, queries: np.ndarray, width: int) -> np.ndarray:
        return _collect(self.table[queries], self.nodes, self.p, width)[1]

    def _search(self, queries: np.ndarray, width: int, threads: Threads) -> list[Nearby]:
        # Queries that are close together need the same leaves and about the same limit.
        rows = self.nodes.rows
        others = _in_tree_order(self.table, queries[~np.isin(queries, rows, kind="table")])
        queries = np.concatenate([rows[np.isin(rows, queries, kind="table")], others])
        tasks, shared = cut(queries, hits.BLOCK), (self.table, self.nodes, self.p, width)
        return list(threads.map(_search_block, shared, tasks, "tree", queries, width))


def _in_tree_order(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Halve the rows along their widest column, a whole level of nodes at a time."""
    rows, size = rows.copy(), 1 << len(rows).bit_length()
    while size > LANES:
        whole = len(rows) // size * size
        for level in (rows[:whole].reshape(-1, size), rows[None, whole:]):
            if level.size > size // 2:
                order = np.argpartition(_widest_column(points, level), size // 2)
                level[:] = level.take(order + size * np.arange(len(level))[:, None])
        size //= 2
    return rows


def _search_block(shared: tuple[np.ndarray, _Nodes, float, int], queries: np.ndarray) -> Nearby:
    table, nodes, p, width = shared
    keys, limits, _ = _collect(table[queries], nodes, p, width)
    return hits.closest(keys, queries, limits, width)


def _widest_column(points: np.ndarray, level: np.ndarray) -> np.ndarray:
    """For each node, its rows' values in the column where a sample of them spreads most."""
    sample = points.take(level[:, :: level.shape[1] // _PROBES + 1], axis=0)
    widest = np.einsum("nmj->nj", np.abs(np.diff(sample, axis=1))).argmax(axis=1)
    return points.take(level * points.shape[1] + widest[:, None])


@jit
def _collect(queries: np.ndarray, nodes: _Nodes, p: float, width: int) -> tuple[Any, Any, int]:
    """The hits within a limit of each query, the limit leaving `width` rows unless they tie."""
    rows, leaves, lows, highs, children = nodes
    most, room, dtype = width + width // 4 + 1, 3 * width, queries.dtype
    keys, limits = np.empty(len(queries) * most, np.uint64), np.empty(len(queries), dtype)
    found, places = np.empty(room + LANES, dtype), np.empty(room + LANES, np.int64)
    distances, stack = np.empty(8 * LANES, dtype), np.empty(8 * LANES, np.int64)  # nodes to visit
    powers, growth = np.empty(LANES, dtype), _GUESS ** (p / queries.shape[1])
    used, visits, i, guess = 0, 0, 0, np.inf
    while i < len(queries):
        query, limits[i], count, depth = queries[i : i + 1], guess, 0, 1
        stack[0], distances[0], tightened = len(leaves) + len(lows) - 1, 0.0, guess == np.inf
        while depth:
            depth -= 1
            node = stack[depth]
            if distances[depth] >= limits[i]:
                continue
            visits += 1
            if node < len(leaves):
                fill_row(powers, query, 0, leaves, None, node, p)
                count = append_below(powers, limits[i], node * LANES, found, places, count)
                if count > room:
                    count, limits[i] = tighten(found, places, count, width + 1, most)
                    tightened = True
                continue
            fill_row(powers, query, 0, lows, highs, node - len(leaves), p)
            first, before = children[node - len(leaves)], depth
            depth = append_below(powers, limits[i], first, distances, stack, depth)
            _nearest_on_top(distances, stack, before, depth)
        if count <= width and not tightened:
            guess = np.inf  # the last query's limit was too tight for this one
            continue
        if count > most:
            count, limits[i] = tighten(found, places, count, width + 1, most)
        for hit in range(count):
            keys[used + hit] = hits.pack(i, found[hit], rows[places[hit]])
        used, i, guess = used + count, i + 1, growth * limits[i]
    return keys[:used], limits, visits


@inlined
def _nearest_on_top(distances: np.ndarray, stack: np.ndarray, start: int, stop: int) -> None:
    nearest, top = stop - 1, stop - 1
    for m in range(start, top):
        nearest = m if distances[m] < distances[nearest] else nearest
    distances[nearest], distances[top] = distances[top], distances[nearest]
    stack[nearest], stack[top] = stack[top], stack[nearest]

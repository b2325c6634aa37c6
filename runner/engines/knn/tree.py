"""Search in few dimensions: a k-d tree whose leaves are scanned with vector instructions."""

from dataclasses import dataclass

import numpy as np

from runner.engines.knn import hits
from runner.engines.knn.compiled import append_below, inlined, jit, raised
from runner.engines.knn.coordinates import squared_norms
from runner.engines.knn.nearby import Nearby, join
from runner.engines.knn.threads import Threads

_LEAF = 64  # rows
_GUESS = 1.2  # times the last query's reach is nearly always enough for the next


@dataclass(frozen=True, eq=False)
class Tree:
    """A complete binary tree: node 1 is the root, and node n has children 2n and 2n + 1."""

    points: np.ndarray
    norms: np.ndarray  # squared
    p: float
    leaves: np.ndarray  # (leaves, columns, size), padded with infinity
    rows: np.ndarray  # (leaves * size,)
    boxes: np.ndarray  # (nodes, 2, columns): the low and high corners
    precision = float(np.finfo(np.float64).eps)

    def resolves(self, queries: np.ndarray, width: int) -> bool:
        """Always: differences in float64 lose nothing that another method would keep."""
        return True

    def rows_scanned(self, queries: np.ndarray, width: int) -> float:
        """The work for one query, on average over a few."""
        probes = self.points[queries[:: len(queries) // 32 + 1]]
        visits = _collect(probes, self.leaves, self.rows, self.boxes, self.p, width)[-1]
        return visits * self.leaves.shape[2] / len(probes)

    def search(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        # Queries that are close together need the same leaves and about the same limit.
        order = np.argsort(_home_leaves(self.points, queries, self.boxes), kind="stable")
        tasks = [queries[order[block]] for block in hits.blocks(len(queries))]
        return join(threads.map(_search_block, (self, width), tasks, "tree", queries, width))


def grow(points: np.ndarray, p: float, trained: np.ndarray) -> Tree:
    """Halve the rows along their widest column, a whole level of nodes at a time."""
    size = _LEAF
    count = 1 << max(0, int(np.ceil(np.log2(len(trained) / size))))
    rows = np.full(count * size, -1)
    rows[: len(trained)] = trained
    nodes = 1
    while nodes < count:
        level = rows.reshape(nodes, -1)
        order = np.argpartition(_widest_column(points, level), level.shape[1] // 2)
        rows, nodes = np.take_along_axis(level, order, 1).ravel(), 2 * nodes

    leaves = np.where(rows[:, None] < 0, np.nan, points[rows]).reshape(count, size, -1)
    leaves = np.ascontiguousarray(leaves.transpose(0, 2, 1), np.float64)
    boxes = np.zeros((2 * count, 2, points.shape[1]))
    boxes[count:, 0] = np.fmin.reduce(leaves, axis=2, initial=np.inf)
    boxes[count:, 1] = np.fmax.reduce(leaves, axis=2, initial=-np.inf)
    while nodes > 1:
        children = boxes[nodes : 2 * nodes]
        boxes[nodes // 2 : nodes, 0] = np.minimum(children[::2, 0], children[1::2, 0])
        boxes[nodes // 2 : nodes, 1] = np.maximum(children[::2, 1], children[1::2, 1])
        nodes //= 2
    leaves[np.isnan(leaves)] = np.inf
    return Tree(points, squared_norms(points), p, leaves, rows, boxes)


def _search_block(shared: tuple[Tree, int], queries: np.ndarray) -> Nearby:
    tree, width = shared
    keys, limits, _ = _collect(
        tree.points[queries], tree.leaves, tree.rows, tree.boxes, tree.p, width
    )
    return hits.closest(keys, queries, limits, width)


@jit
def _widest_column(points: np.ndarray, level: np.ndarray) -> np.ndarray:
    """For each node, its rows' values in the column where a sample of them spreads most."""
    values = np.empty(level.shape)
    for node in range(len(level)):
        sample = level[node, :: level.shape[1] // 64 + 1]
        widest, most = 0, -1.0
        for j in range(points.shape[1]):
            spread = 0.0
            for m in range(1, len(sample)):
                spread += abs(points[sample[m], j] - points[sample[m - 1], j])
            if spread > most:
                widest, most = j, spread
        for m, row in enumerate(level[node]):
            values[node, m] = points[row, widest] if row >= 0 else np.inf
    return values


@inlined
def _to_box(query: np.ndarray, boxes: np.ndarray, node: int, p: float) -> float:
    total = 0.0
    for j in range(len(query)):
        gap = max(boxes[node, 0, j] - query[j], query[j] - boxes[node, 1, j], 0.0)
        total += raised(gap, p)
    return total


@jit
def _home_leaves(points: np.ndarray, queries: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    homes = np.empty(len(queries), np.int32)
    for i, row in enumerate(queries):
        query, node = points[row], 1
        while 2 * node < len(boxes):
            left, right = (
                _to_box(query, boxes, 2 * node, 1.0),
                _to_box(query, boxes, 2 * node + 1, 1.0),
            )
            node = 2 * node + (right < left)
        homes[i] = node
    return homes


@inlined
def _to_leaf(query: np.ndarray, leaves: np.ndarray, leaf: int, p: float, out: np.ndarray) -> None:
    for m in range(_LEAF):
        out[m] = 0
    for j in range(len(query)):
        here = query[j]
        if p == 2:
            for m in range(_LEAF):
                out[m] += (leaves[leaf, j, m] - here) * (leaves[leaf, j, m] - here)
        elif p == 1:
            for m in range(_LEAF):
                out[m] += abs(leaves[leaf, j, m] - here)
        else:
            for m in range(_LEAF):
                out[m] += raised(leaves[leaf, j, m] - here, p)


@jit
def _tighten(distances: np.ndarray, slots: np.ndarray, count: int, width: int) -> tuple[int, float]:
    """Drop all but a few more than `width` hits. Bisection has no branch to mispredict."""
    low, high = 0.0, 0.0
    for m in range(count):
        high = max(high, distances[m])
    for _ in range(64):
        middle, below = (low + high) / 2, 0
        for m in range(count):
            below += distances[m] < middle
        if below > width + width // 4:
            high = middle
        else:
            low = middle
            if below > width:
                break
    kept = 0
    for m in range(count):
        distances[kept], slots[kept] = distances[m], slots[m]
        kept += distances[m] < low
    return kept, low


@jit
def _collect(
    queries: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    boxes: np.ndarray,
    p: float,
    width: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The hits within a limit of each query, the limit leaving `width` rows unless they tie."""
    size, room = _LEAF, 2 * width
    keys = np.empty(len(queries) * room, np.uint64)
    found, found_slots = np.empty(room + size + 1), np.empty(room + size + 1, np.int64)
    limits, scanned = np.empty(len(queries)), np.empty(size)
    stack, stack_distances = np.empty(128, np.int64), np.empty(128)
    used, visits, i, guess = 0, 0, 0, np.inf
    while i < len(queries):
        query, limit, count, depth = queries[i], guess, 0, 1
        stack[0], stack_distances[0] = 1, 0.0
        while depth:
            depth -= 1
            node = stack[depth]
            if stack_distances[depth] >= limit:
                continue
            if node < len(leaves):
                left, right = (
                    _to_box(query, boxes, 2 * node, p),
                    _to_box(query, boxes, 2 * node + 1, p),
                )
                stack[depth], stack_distances[depth] = 2 * node + (left <= right), max(left, right)
                stack[depth + 1] = 2 * node + (left > right)
                stack_distances[depth + 1] = min(left, right)
                depth += 2
                continue
            visits += 1
            leaf = node - len(leaves)
            _to_leaf(query, leaves, leaf, p, scanned)
            before, count = count, append_below(scanned, limit, leaf * size, found_slots, count)
            for hit in range(before, count):
                found[hit] = scanned[found_slots[hit] % size]
            if count > room:
                count, limit = _tighten(found, found_slots, count, width)
        if count <= width and limit == guess and guess < np.inf:
            guess = np.inf  # the last query's limit was too tight for this one
            continue
        if count > width + width // 4:
            count, limit = _tighten(found, found_slots, count, width)
        for hit in range(count):
            keys[used + hit] = hits.pack(i, found[hit], rows[found_slots[hit]])
        limits[i] = limit
        used, i, guess = used + count, i + 1, _GUESS**p * limit
    return keys[:used], limits, visits

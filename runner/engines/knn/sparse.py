"""Neighbours among sparse rows (text), for one split."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances

from runner.engines.knn.brute_force import smallest
from runner.engines.knn.hits import NO_ROW
from runner.engines.knn.ranking import Block, Ranker
from runner.engines.knn.spaces import Distance

_BLOCK_CELLS = 1_000_000


def sparse_neighbours(ranker: Ranker, distance: Distance) -> Iterator[Any]:
    pairs, space = ranker.request.pairs, ranker.space
    trained, own = pairs.trained(space.splits), pairs.owned_by(space.splits)
    others = space.points[trained]
    metric = "cosine" if distance.cosine else "manhattan" if distance.p == 1 else "euclidean"
    step = max(1, _BLOCK_CELLS // len(trained))
    for start in range(0, len(own), step):
        block = own[start : start + step]
        distances = pairwise_distances(space.points[pairs.rows[block]], others, metric)
        powers = 2 * distances if distance.cosine else distances**distance.p
        yield from _select(ranker, block, powers, trained)


def _select(ranker: Ranker, pairs: np.ndarray, powers: np.ndarray, rows: np.ndarray) -> Any:
    """From all the distances of these pairs. Texts with no word in common make long ties."""
    powers = np.pad(powers, ((0, 0), (0, 2)), constant_values=np.inf)
    rows, width = np.append(rows, [NO_ROW] * 2).astype(np.uint32), ranker.request.k + 8
    while len(pairs):
        width = min(width, len(rows) - 1)
        places, chosen = smallest(powers, width + 1)
        block = Block(pairs[:, None], rows[places[:, :-1]], chosen[:, -1])
        digest, unproven = ranker.select(block, np.ascontiguousarray(chosen[:, None, :-1]))
        yield digest
        pairs, powers, width = unproven, powers[np.isin(pairs, unproven)], 16 * width

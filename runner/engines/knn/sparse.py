"""Neighbours among sparse rows (text), for one split."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances

from runner.engines.knn import kernels
from runner.engines.knn.ranking import Neighbours, Request
from runner.engines.knn.spaces import Distance, Space

_BLOCK_CELLS = 1_000_000


def sparse_neighbours(request: Request, space: Space, distance: Distance) -> Iterator[Any]:
    layout = request.layout
    trained, pairs = layout.trained(space.splits), layout.pairs_of(space.splits)
    others, keep = space.points[trained], min(request.k + 1, len(trained))
    metric = "cosine" if distance.cosine else "manhattan" if distance.p == 1 else "euclidean"
    step = max(1, _BLOCK_CELLS // len(trained))
    for start in range(0, len(pairs), step):
        block = pairs[start : start + step]
        distances = pairwise_distances(space.points[layout.pair_rows[block]], others, metric)
        places = _closest_places(distances, keep)
        chosen = np.take_along_axis(distances, places, 1)
        rows, chosen = kernels.nearest(chosen[:, None], trained[places], keep)
        powers = 2 * chosen if distance.cosine else chosen**distance.p
        missing = ((0, 0), (0, request.k + 1 - keep))
        padded = np.pad(rows, missing), np.pad(powers, missing, constant_values=np.inf)
        yield request.digest(Neighbours(block, *padded))


def _closest_places(distances: np.ndarray, keep: int) -> np.ndarray:
    """The `keep` smallest of each row. Texts with no word in common tie, so take the earliest."""
    edge = np.partition(distances, keep - 1)[:, keep - 1 : keep]
    inside = distances <= edge
    for row in np.flatnonzero(np.count_nonzero(inside, axis=1) > keep):
        tied = np.flatnonzero(distances[row] == edge[row])
        inside[row, tied[keep - np.count_nonzero(inside[row]) :]] = False
    return np.flatnonzero(inside).reshape(-1, keep) % distances.shape[1]

"""Search by lower bounds on all distances. This plain form needs no compiler."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from runner.engines.knn.coordinates import Coordinates, squared_norms
from runner.engines.knn.nearby import Nearby, join, smallest
from runner.engines.knn.threads import Threads

PRODUCT = 0.0  # in place of a power: the table's rows are multiplied

_BLOCK_CELLS = 500_000  # distances at a time
_PROBES = 8

# Rounding is harmless if, for this share of the probes, it is that many times less than the
# distance of the last row wanted. The others only cost a second search.
_RESOLVED_SHARE, _RESOLVED_RATIO = 0.7, 50


@dataclass(frozen=True, eq=False)
class BruteForce:
    """Distances between rows of `table` are within `slack` of the true ones, from below."""

    table: np.ndarray
    power: float
    norms: np.ndarray  # squared
    slack: np.ndarray  # (rows,): how far below, roughly
    trained: np.ndarray  # the rows to search among

    @classmethod
    def by_products(cls, points: Coordinates, dtype: type, trained: np.ndarray) -> Self:
        """Squared Euclidean distances as one product: |a|² + |b|² - 2ab, less its error."""
        table = points.table(dtype, spare=2)
        norms, error = squared_norms(table), 2 * (table.shape[1] + 2) * float(np.finfo(dtype).eps)
        table[:, -2], table[:, -1] = norms * (1 - error), 1
        return cls(table, PRODUCT, norms, 2 * error * norms, trained)

    @classmethod
    def by_differences(cls, points: Coordinates, p: float, dtype: type, rows: np.ndarray) -> Self:
        """Any Minkowski distance, to the power p."""
        table = points.table(dtype)
        norms = squared_norms(table)
        return cls(
            table, p, norms, (np.finfo(dtype).eps * np.sqrt(norms * table.shape[1])) ** p, rows
        )

    @property
    def precision(self) -> float:
        """The relative rounding error of the coordinates."""
        return float(np.finfo(self.table.dtype).eps)

    def as_queries(self, rows: np.ndarray) -> np.ndarray:
        table = self.table[rows]
        if self.power == PRODUCT:
            table[:, :-2] *= -2
            table[:, -2:] = table[:, [-1, -2]]
        return table

    def distances(self, queries: np.ndarray) -> np.ndarray:
        """(queries, trained), to the power p."""
        left = self.as_queries(queries)
        if self.power == PRODUCT and 2 * len(self.trained) > len(self.table):
            found = left @ self.table.T  # with all rows, so that the table is not copied
            return (
                found.take(self.trained, axis=1) if len(self.trained) < len(self.table) else found
            )
        right = self.table[self.trained]
        if self.power == PRODUCT:
            return left @ right.T
        return cdist(left, right, "minkowski", p=self.power) ** self.power

    def resolves(self, queries: np.ndarray, width: int) -> bool:
        """Whether rounding is small beside the distances that matter, on a few queries."""
        if self.power != PRODUCT and self.table.dtype == np.float64:
            return True  # no other method is more exact
        if not self.norms.max() < np.finfo(self.norms.dtype).max / 16:
            return False
        probes, place = (
            queries[:: len(queries) // _PROBES + 1],
            min(4 * width, len(self.trained) - 1),
        )
        reach = np.partition(self.distances(probes), place)[:, place]
        return bool(np.mean(reach > _RESOLVED_RATIO * self.slack[probes]) > _RESOLVED_SHARE)

    def search(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        step = _BLOCK_CELLS // len(self.trained) + _PROBES
        tasks = [queries[start : start + step] for start in range(0, len(queries), step)]
        return join(threads.map(_search_block, (self, width), tasks, "search", queries, width))


def _search_block(shared: tuple[BruteForce, int], queries: np.ndarray) -> Nearby:
    method, width = shared
    places, distances = smallest(method.distances(queries), width + 1)
    return Nearby(queries, method.trained[places[:, :-1]].astype(np.uint32), distances[:, -1])

"""The plain search, which needs no compiler, and the bound that every search gives."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import KDTree

from runner.engines.knn.indexing import cut
from runner.engines.knn.threads import Threads

NO_ROW = 2**32 - 1
TREE_COLUMNS = 15  # with more, scikit-learn's "auto" is brute force

_CACHED_CELLS = 32_768  # coordinates at a time
_BLOCK_CELLS, _LEAST_QUERIES = 500_000, 256  # distances at a time, and queries
_PROBES = 8

# Rounding is harmless if, for this share of the probes, it is that many times less than the
# power of the last row wanted. The other queries only cost a second search.
_RESOLVED_SHARE, _RESOLVED_RATIO = 0.7, 50


class Nearby(NamedTuple):
    """What a search finds, and what it promises about everything else."""

    queries: np.ndarray  # in the search's own order, which may keep near ones together
    rows: np.ndarray  # (queries, width) uint32, closest first, padded with `NO_ROW`
    bounds: np.ndarray  # (queries,): no row left out is closer than this


class Coordinates(NamedTuple):
    """A search sees `(points - centre) * factors`. Times `unit`, its distances are true."""

    points: np.ndarray
    centre: np.ndarray
    factors: np.ndarray
    unit: float

    @classmethod
    def of(cls, points: np.ndarray, factors: np.ndarray) -> Self:
        """Centred on medians, since rounding errors grow with the norms, and of a size near 1."""
        sample = points[:: len(points) // 64 + 1].astype(np.float64)
        centre = np.sort(sample, axis=0)[len(sample) // 2]
        unit = 2.0 ** np.frexp(np.median(np.abs((sample - centre) * factors).max(axis=1)))[1]
        return cls(points, centre, factors / unit, unit)

    def table(self, dtype: type, spare: int = 0) -> np.ndarray:
        """With `spare` further columns of zeros. Each coordinate is rounded to `dtype` once."""
        count, columns = self.points.shape
        table: np.ndarray = np.zeros((count, columns + spare), dtype)
        step = _CACHED_CELLS // columns + 1
        with np.errstate(over="ignore"):  # `resolves` rejects such a table
            for start in range(0, count, step):
                block = self.points[start : start + step] - self.centre
                block *= self.factors
                table[start : start + step, :columns] = block
        return table


@dataclass(frozen=True, eq=False)
class Search:
    """Finds rows near each query among the `trained` ones, in arithmetic that may be coarse.

    Attributes
    ----------
    table
        Rounded coordinates. With `products`, two columns follow, so that the product of two rows
        is half their squared distance: |a|²/2 + |b|²/2 - a.b.
    unit
        The true distance where the table gives a power of 1.
    errors
        For each query, the most by which rounded coordinates can overstate a distance.
    resolution
        For each query, the least power at which rounding is harmless.
    """

    table: np.ndarray
    p: float
    products: bool
    trained: np.ndarray
    unit: float
    errors: np.ndarray
    resolution: np.ndarray

    @classmethod
    def by_products(cls, points: Coordinates, dtype: type, trained: np.ndarray) -> Self:
        """Euclidean distance. The product's rounding error is taken off in advance."""
        table, eps = points.table(dtype, spare=2), float(np.finfo(dtype).eps)
        squares, error = np.einsum("ij,ij->i", table, table), 2 * (table.shape[1] + 2) * eps
        table[:, -2], table[:, -1] = squares * (1 - error) / 2, 1
        bounds = 4 * eps * np.sqrt(squares), _RESOLVED_RATIO * error * squares
        return cls(table, 2.0, True, trained, points.unit * np.sqrt(2), *bounds)

    @classmethod
    def by_differences(cls, points: Coordinates, p: float, dtype: type, rows: np.ndarray) -> Self:
        """Any Minkowski distance."""
        table = points.table(dtype)
        norms = np.sqrt(np.einsum("ij,ij->i", table, table), dtype=np.float64)
        errors = 4 * float(np.finfo(dtype).eps) * norms * table.shape[1] ** max(1 / p - 0.5, 0)
        with np.errstate(over="ignore"):
            resolution = (_RESOLVED_RATIO * p * errors) ** p
        return cls(table, p, False, rows, points.unit, errors, resolution)

    @property
    def dtype(self) -> np.dtype:
        """Of the powers."""
        return np.dtype(np.float64 if self.table.dtype == np.float64 else np.float32)

    def find(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        """Rows near each query, and perhaps near others. The bounds are on true powers."""
        if width >= len(self.trained):
            rows = np.full((len(queries), width), NO_ROW, np.uint32)
            rows[:, : len(self.trained)] = self.trained
            return Nearby(queries, rows, np.full(len(queries), np.inf))
        parts = self._search(queries, width, threads.within(self.unit, self.table.itemsize))
        queries, rows, bounds = map(np.concatenate, zip(*parts, strict=True))
        eps = float(np.finfo(self.dtype).eps)
        reach = np.maximum(bounds.astype(np.float64) - eps**4, 0) ** (1 / self.p)  # underflow
        reach *= 1 - (self.table.shape[1] + 16) * eps  # the rounding of the sum
        reach -= self.errors[queries]
        return Nearby(queries, rows, (np.maximum(reach, 0) * self.unit) ** self.p)

    def resolves(self, queries: np.ndarray, width: int) -> bool:
        """Whether rounding is small beside the distances that matter, on a few queries."""
        if not self.products and self.dtype == np.float64:
            return True  # no other method is more exact
        largest = np.finfo(self.dtype).max ** (1 / max(self.p, 2)) / 4
        if not self.errors.max() < largest * np.finfo(self.dtype).eps:
            return False  # a power could overflow
        probes = queries[:: len(queries) // _PROBES + 1]
        reach = self.reach(probes, min(4 * width, len(self.trained) - 1))
        return bool(np.mean(reach > self.resolution[probes]) > _RESOLVED_SHARE)

    def as_queries(self, rows: np.ndarray) -> np.ndarray:
        """These rows of the table, as the left side of a product or a difference."""
        table = self.table[rows]
        if self.products:
            coordinates = table[:, :-2].view(np.int16) if table.dtype == np.int32 else table[:, :-2]
            coordinates *= -1
            table[:, -2:] = table[:, [-1, -2]]
        return table

    def reach(self, queries: np.ndarray, width: int) -> np.ndarray:
        """Roughly, the power within which each query has so many rows."""
        return np.partition(self._powers(queries), width)[:, width]

    def _search(self, queries: np.ndarray, width: int, threads: Threads) -> list[Nearby]:
        """With bounds on the table's powers."""
        tasks = cut(queries, max(_BLOCK_CELLS // len(self.trained), _LEAST_QUERIES))
        search = partial(Search._search_block, width=width)
        return list(threads.map(search, self, tasks, "search", queries, width))

    def _search_block(self, queries: np.ndarray, width: int) -> Nearby:
        if self.products or self.p == 1:
            places, powers = smallest(self._powers(queries), width + 1)
        else:  # each term is slow, so pruning pays even on a small table
            distances, places = self._tree.query(self.table[queries], width + 1)
            powers = distances**self.p
        return Nearby(queries, self.trained[places[:, :-1]].astype(np.uint32), powers[:, -1])

    def _powers(self, queries: np.ndarray) -> np.ndarray:
        left = self.as_queries(queries)
        right = self.table if len(self.trained) == len(self.table) else self.table[self.trained]
        return left @ right.T if self.products else cdist(left, right, "cityblock")

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.table[self.trained], leaf_size=30, metric="minkowski", p=self.p)


def smallest(table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and the values of each row's `count` smallest cells, in order."""
    places = np.argpartition(table, count - 1)[:, :count]
    places = np.take_along_axis(places, np.take_along_axis(table, places, 1).argsort(), 1)
    return places, np.take_along_axis(table, places, 1)

"""A search that suits the data's shape, with a bound that allows for its rounding."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from runner.engines.knn.brute_force import BruteForce
from runner.engines.knn.coordinates import Coordinates, place
from runner.engines.knn.nearby import NO_ROW, Nearby
from runner.engines.knn.threads import Threads

if TYPE_CHECKING:
    from runner.engines.knn.tree import Tree

# Nanoseconds, fitted to timings of both methods on Gaussian tables of 2 to 16 columns.
_TERM_NS = {1.0: 0.017, 2.0: 0.011, 3.0: 0.06}  # for a column of one distance in a tile, by p
_POWER_NS = 13  # for any other p
_TILE_ROW_NS, _LEAF_ROW_NS, _LEAF_TERM_NS = 0.1, 1.3, 0.35
_HIT_NS = 20  # that tiles spend more than a tree on each row that they find
_GROW_NS = 400  # for each row of a tree

# On those tables a tree scans 100 x columns² rows. Real rows may lie on a surface, so it is
# probed unless even this many would be too slow.
_TREE_ROWS = 30


@dataclass(frozen=True, eq=False)
class Search:
    method: "Tree | BruteForce"
    trained: np.ndarray
    p: float
    unit: float  # of the method's coordinates
    columns: int

    def find(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        """Rows near each query. The bounds are on the exact distance, to the power p."""
        if width >= len(self.trained):
            rows = np.full((len(queries), width), NO_ROW, np.uint32)
            rows[:, : len(self.trained)] = self.trained
            return Nearby(queries, rows, np.full(len(queries), np.inf))
        queries, rows, bounds = self.method.search(queries, width, threads)
        precision, bounds = self.method.precision, bounds.astype(np.float64)
        reach = np.maximum(bounds - precision**4, 0) ** (1 / self.p)  # less any underflow
        reach *= 1 - (self.columns + 16) * precision  # for the rounding of the sum
        norms = np.sqrt(self.method.norms[queries]) * self.columns ** max(1 / self.p - 0.5, 0)
        reach -= 4 * precision * norms  # and of the coordinates
        return Nearby(queries, rows, (np.maximum(reach, 0) * self.unit) ** self.p)


def make_search(
    points: np.ndarray,
    factors: np.ndarray,
    p: float,
    trained: np.ndarray,
    queries: np.ndarray,
    width: int,
    compiled: bool,
) -> Search:
    """Prepare to search the `trained` rows of `points`, each column multiplied by its factor."""
    coordinates = place(points, factors)
    method = _choose_method(coordinates, p, trained, queries, width, compiled)
    return Search(method, trained, p, coordinates.unit, points.shape[1])


def _choose_method(
    points: Coordinates,
    p: float,
    trained: np.ndarray,
    queries: np.ndarray,
    width: int,
    compiled: bool,
) -> "Tree | BruteForce":
    columns, tree = len(points.centre), None
    kind = import_module("runner.engines.knn.tiles").TiledSearch if compiled else BruteForce

    term = _TERM_NS.get(p, _POWER_NS)
    share = 0.6 if len(queries) > len(trained) / 2 else 1.1  # of all distances, given symmetry
    by_tiles = len(trained) * share * (_TILE_ROW_NS + columns * term) + _HIT_NS * width
    by_leaf = _LEAF_ROW_NS + columns * max(term, _LEAF_TERM_NS)
    repays_growing = len(queries) * by_tiles > len(trained) * _GROW_NS
    if compiled and repays_growing and _TREE_ROWS * columns**2 * by_leaf < by_tiles:
        tree = _grow_tree(points, p, trained)
        if tree.rows_scanned(queries, width) * by_leaf < by_tiles:
            return tree

    # One column can dwarf the rest, and then the rest is lost to rounding.
    for dtype in (np.float32, np.float64) if p == 2 else ():
        if (method := kind.by_products(points, dtype, trained)).resolves(queries, width):
            return method
    if p == 1 and compiled:
        method = kind.by_differences(points, p, np.float32, trained)
        if method.resolves(queries, width):
            return method
    if compiled and p in (1, 2):  # a tree then splits along that column, and prunes well
        return tree or _grow_tree(points, p, trained)
    return kind.by_differences(points, p, np.float64, trained)


def _grow_tree(points: Coordinates, p: float, trained: np.ndarray) -> "Tree":
    from runner.engines.knn.tree import grow  # loads Numba

    return grow(points.table(np.float64), p, trained)

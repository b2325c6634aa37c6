"""A search that suits the data's shape, with a bound that allows for its rounding."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from runner.engines.knn import tiles
from runner.engines.knn.coordinates import Coordinates, place
from runner.engines.knn.hits import NO_ROW, Nearby
from runner.engines.knn.threads import Threads

if TYPE_CHECKING:
    from runner.engines.knn.tree import Tree


@dataclass(frozen=True, eq=False)
class Search:
    method: "Tree | tiles.Tiles"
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
) -> "Tree | tiles.Tiles":
    columns = len(points.centre)
    tree = None
    if compiled and min(len(trained), 8 * len(queries)) > 1000 + 80 * columns**2:
        tree = _grow_tree(points, p, trained)
        # Nanoseconds for one query, as measured. A tree's depend on how the rows really spread.
        by_tree = tree.rows_scanned(queries, width) * (1.3 + 0.35 * columns)
        share = 0.55 if len(queries) > len(trained) / 2 else 1.05
        by_tiles = len(trained) * share * (0.55 + 0.02 * columns * (1 if p == 2 else 3))
        if by_tree < by_tiles + 60 * width or p not in (1, 2):
            return tree

    # One column can dwarf the rest, and then the products lose the rest to rounding.
    for dtype in (np.float32, np.float64) if p == 2 else ():
        if (method := tiles.products(points, dtype, trained, compiled)).resolves(queries, width):
            return method
    method = tiles.differences(points, p, trained, compiled)
    if compiled and (p == 2 or (p == 1 and not method.resolves(queries, width))):
        return tree or _grow_tree(points, p, trained)
    return method


def _grow_tree(points: Coordinates, p: float, trained: np.ndarray) -> "Tree":
    from runner.engines.knn.tree import grow  # loads Numba

    return grow(points.table(np.float64), p, trained)

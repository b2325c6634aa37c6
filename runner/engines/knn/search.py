"""A search that suits the data's shape, with a bound that allows for its rounding."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from runner.engines.knn import tiles
from runner.engines.knn.hits import Nearby
from runner.engines.knn.threads import Threads

if TYPE_CHECKING:
    from runner.engines.knn.tree import Tree


@dataclass(frozen=True, eq=False)
class Search:
    method: "Tree | tiles.Tiles"
    trained: np.ndarray
    p: float
    unit: float  # the method's coordinates are in this unit, which keeps float32 in range
    sizes: np.ndarray  # (rows,): at least each row's norm, in that unit
    columns: int

    def find(self, queries: np.ndarray, width: int, threads: Threads) -> Nearby:
        """Rows near each query. The bounds are on the exact distance, to the power p."""
        if width >= len(self.trained):
            rows = np.repeat(queries.astype(np.uint32)[:, None], width, axis=1)
            rows[:, : len(self.trained)] = self.trained
            return Nearby(queries, rows, np.full(len(queries), np.inf))
        queries, rows, bounds = self.method.search(queries, width, threads)
        precision = self.method.precision
        reach = np.maximum(bounds - precision**4, 0) ** (1 / self.p)  # less any underflow
        reach *= 1 - (self.columns + 16) * precision  # for the rounding of the sum
        reach -= 4 * precision * self.sizes[queries]  # and of the coordinates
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
    sample = points[:: len(points) // 128 + 1]
    scaled = np.subtract(points, np.median(sample, axis=0), dtype=np.float64)
    scaled *= factors
    unit = 2.0 ** np.frexp(max(scaled.max(), -scaled.min()))[1] / 2**10
    scaled /= unit
    columns = points.shape[1]
    sizes = np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) * columns ** max(1 / p - 0.5, 0)
    method = _choose_method(scaled, p, trained, queries, width, compiled)
    return Search(method, trained, p, unit, sizes, columns)


def _choose_method(
    points: np.ndarray,
    p: float,
    trained: np.ndarray,
    queries: np.ndarray,
    width: int,
    compiled: bool,
) -> "Tree | tiles.Tiles":
    columns = points.shape[1]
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


def _grow_tree(points: np.ndarray, p: float, trained: np.ndarray) -> "Tree":
    from runner.engines.knn.tree import grow  # loads Numba

    return grow(points, p, trained)

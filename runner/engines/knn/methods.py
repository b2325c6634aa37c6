"""Chooses the fastest search that is precise enough for a table."""

from collections.abc import Iterator

import numpy as np

from runner.engines.knn.search import TREE_COLUMNS, Coordinates, Search

# Nanoseconds, fitted to timings of both methods on Gaussian tables of 2 to 16 columns (AVX-512).
_TERM_NS = {1.0: 0.018, 2.0: 0.004, 3.0: 0.022}  # for a column of one distance in a tile, by p
_TILE_ROW_NS, _LEAF_ROW_NS, _LEAF_TERM_NS = 0.09, 0.45, 0.035
_HIT_NS = 8  # that tiles spend more than a tree on each row that they find
_GROW_NS = 150  # for each row of a tree

# On those tables a tree scans 100 x columns² rows. Real rows may lie on a surface, so it is
# probed unless even this many would be too slow.
_TREE_ROWS = 30


def make_search(
    points: Coordinates, p: float, rows: np.ndarray, queries: np.ndarray, width: int, compiled: bool
) -> Search:
    """Prepare to find about `width` of these `rows` for each of the `queries`."""
    searches = _with_numba(points, p, rows, queries, width) if compiled else _plain(points, p, rows)
    return next(search for search in searches if search.resolves(queries, width))


def _plain(points: Coordinates, p: float, trained: np.ndarray) -> Iterator[Search]:
    """From the fastest to the most precise, which is needed where one column dwarfs the rest."""
    for dtype in (np.float32, np.float64) if p == 2 else ():
        yield Search.by_products(points, dtype, trained)
    yield Search.by_differences(points, p, np.float64, trained)


def _with_numba(
    points: Coordinates, p: float, trained: np.ndarray, queries: np.ndarray, width: int
) -> Iterator[Search]:
    from runner.engines.knn import tiles, tree, vectors  # these load Numba

    columns, tiled = len(points.centre), tiles.TiledSearch
    if p not in _TERM_NS:  # no vector instruction has this power: choose as scikit-learn does
        kind = Search if columns <= TREE_COLUMNS else tiled
        yield kind.by_differences(points, p, np.float64, trained)
    share = 0.6 if len(queries) > len(trained) / 2 else 1.1  # of all distances, given symmetry
    by_tiles = len(trained) * share * (_TILE_ROW_NS + columns * _TERM_NS[p]) + _HIT_NS * width
    by_leaf = _LEAF_ROW_NS + columns * _LEAF_TERM_NS
    repays_growing = len(queries) * by_tiles > len(trained) * _GROW_NS
    if repays_growing and _TREE_ROWS * columns**2 * by_leaf < by_tiles:
        grown = tree.Tree.by_differences(points, p, np.float32, trained)
        if grown.resolves(queries, width) and grown.work(queries, width) * by_leaf < by_tiles:
            yield grown

    if p == 2 and vectors.MULTIPLIES_PAIRS:
        yield tiled.by_integers(points, trained)
    for dtype in (np.float32, np.float64) if p == 2 else ():
        yield tiled.by_products(points, dtype, trained)
    if p != 2:
        yield tiled.by_differences(points, p, np.float32, trained)
    # If one column dwarfs the rest, a tree splits along it and prunes well.
    yield tree.Tree.by_differences(points, p, np.float64, trained)

"""Each search keeps its promise, however it rounds: no row left out is closer than its bound."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from runner.engines.knn.search import NO_ROW, Coordinates, Search
from runner.engines.knn.threads import Threads
from runner.engines.knn.tiles import TiledSearch
from runner.engines.knn.tree import Tree
from runner.engines.knn.vectors import MULTIPLIES_PAIRS
from tests.knn.test_exact import TABLES

ROWS, WIDTH = 4500, 12  # enough for a tree with two levels of boxes
METHODS = {
    "int16": TiledSearch.by_integers,
    "float32 products": lambda points, rows: TiledSearch.by_products(points, np.float32, rows),
    "cubes": lambda points, rows: TiledSearch.by_differences(points, 3.0, np.float32, rows),
    "tree": lambda points, rows: Tree.by_differences(points, 2.0, np.float32, rows),
    "Manhattan tree": lambda points, rows: Tree.by_differences(points, 1.0, np.float64, rows),
    "NumPy": lambda points, rows: Search.by_products(points, np.float32, rows),
    "any power": lambda points, rows: Search.by_differences(points, 1.5, np.float64, rows),
}


@pytest.mark.parametrize("kind", ["plain", "ties", "heavy tails", "seconds", "cluster"])
@pytest.mark.parametrize("method", METHODS)
def test_no_row_left_out_is_closer_than_the_bound(method, kind):
    if method == "int16" and not MULTIPLIES_PAIRS:
        pytest.skip("this processor has no such instruction")
    X, factors = TABLES[kind](np.random.default_rng(0), (ROWS, 5)), np.arange(1.0, 6.0)
    trained, queries = np.arange(100, ROWS), np.arange(ROWS if method == "int16" else 200)
    search = METHODS[method](Coordinates.of(X, factors), trained)
    found = search.find(queries, WIDTH, Threads())
    assert sorted(found.queries) == list(queries)

    sampled, rows, bounds = (part[:: len(queries) // 200] for part in found)
    powers = cdist(X[sampled], X, "minkowski", p=search.p, w=factors**search.p) ** search.p
    np.put_along_axis(powers, np.where(rows == NO_ROW, 0, rows), np.inf, 1)
    left_out = powers[:, trained].min(axis=1)
    assert (bounds <= left_out).all()
    assert kind != "plain" or np.median(bounds / left_out) > 0.99

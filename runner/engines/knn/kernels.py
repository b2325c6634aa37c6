"""The inner loops in NumPy, so that a small job never waits for Numba. See `compiled.py`."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.sparsefuncs import sparse_matmul_to_dense

from runner.engines.knn.pairs import Block
from runner.engines.knn.search import NO_ROW, smallest
from runner.learners.tie_rules import TOLERANCE, unit_rows
from runner.splits.plan import EXCLUDED

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]  # the data, indices and indptr of a CSR array
Product = tuple[Sparse, Sparse]  # of (queries, words) and (words, rows)

# (rows, columns) values, then (splits, columns) weights and what missing values become, if any.
Scaled = tuple[np.ndarray, np.ndarray, np.ndarray | None]

_COMPILED = "runner.engines.knn.compiled"
_LOAD_SECONDS = 0.3  # that Numba and its cached machine code take to load


def worth_compiling(numpy_seconds: float) -> bool:
    return numpy_seconds > _LOAD_SECONDS or _COMPILED in sys.modules


def load(compiled: bool) -> Any:
    """This module, or its compiled counterpart."""
    return import_module(_COMPILED if compiled else __name__)


def unpack(table: Any) -> Sparse:
    return table.data, table.indices, table.indptr


def measure(block: Block, points: Scaled, places: np.ndarray, p: float) -> np.ndarray:
    """(pairs, width): the powers to the rows nearby. `places` are the pairs' splits in `points`."""
    values, weights, fills = points
    rows = _gather(block, values, fills, places)
    terms = rows[:, 1:] - rows[:, :1]
    terms = np.square(terms, out=terms) if p == 2 else np.abs(terms) ** p
    terms = terms[block.lists] if fills is None else terms
    return (terms @ weights[places, :, None])[:, :, 0]


def measure_angles(block: Block, points: Scaled, places: np.ndarray, centres: Any) -> np.ndarray:
    """As `measure`, but the squared distances between each split's own unit vectors."""
    values, factors, fills = points
    rows = _gather(block, values, fills, places)
    rows = rows[block.lists] if fills is None else rows
    rows = (rows - centres[places, None]) * factors[places, None]
    rows = unit_rows(rows.reshape(-1, values.shape[1])).reshape(*rows.shape[:2], -1)
    differences = rows[:, 1:] - rows[:, :1]
    return np.einsum("iwj,iwj->iw", differences, differences)


def _gather(block: Block, values: np.ndarray, fills: Any, places: np.ndarray) -> np.ndarray:
    """Each query's values, then those of the rows nearby; with `fills`, for each pair."""
    numbers = np.column_stack([block.queries, block.nearby])
    numbers = numbers if fills is None else numbers[block.lists]
    rows = values.take(numbers, axis=0, mode="clip").astype(np.float64, copy=False)
    return rows if fills is None else np.where(np.isnan(rows), fills[places, None], rows)


def nearest(
    block: Block, powers: np.ndarray, folds: np.ndarray, rounds: np.ndarray, keep: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's `keep` nearest training rows and their powers, or infinities for lack of rows."""
    rows, splits = block.nearby[block.lists], block.splits[:, None]
    fold = folds[rounds[splits], np.minimum(rows, folds.shape[1] - 1)]
    powers = np.where((fold == splits) | (fold == EXCLUDED) | (rows == NO_ROW), np.inf, powers)
    order = powers.argsort()[:, :keep]
    return np.take_along_axis(rows, order, 1), np.take_along_axis(powers, order, 1)


def vote(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """(pairs, K): the leader after each neighbour has voted. A tie goes to the first class.

    `weights` has a row for each pair, or one for all.
    """
    leaders, tally = np.empty_like(labels), np.zeros((len(labels), classes))
    pairs, leader, top = np.arange(len(labels)), labels[:, 0], np.zeros(len(labels))
    for k, label in enumerate(labels.T):
        votes = tally[pairs, label] = tally[pairs, label] + weights[:, k]
        level = (votes >= top * (1 - TOLERANCE)) & (label < leader)
        leader = np.where(level | (votes * (1 - TOLERANCE) > top), label, leader)
        leaders[:, k], top = leader, np.maximum(top, votes)
    return leaders


def closest(
    product: Product, chosen: np.ndarray, table: np.ndarray, offsets: np.ndarray, k: int, width: int
) -> tuple[np.ndarray, ...]:
    """The smallest powers of the `chosen` queries: their `product`, plus `table` and `offsets`.

    Returns the places and the values of up to `width`, and a lower bound on the others. Where the
    `k`-th reaches that bound, the last array has the largest finite power.
    """
    size = table.shape[1]
    powers = np.full((len(chosen), max(size, width + 1)), np.inf)
    powers[:, :size] = _multiply(*product, chosen, size) + table + offsets[:, None]
    places, least = smallest(powers, width + 1)
    farthest = powers.max(axis=1, where=powers < np.inf, initial=0)
    return places[:, :-1], least[:, :-1], least[:, -1], farthest


def add_products(
    product: Product, changes: Product, chosen: np.ndarray, squares: np.ndarray, table: np.ndarray
) -> None:
    """Add the `chosen` queries' `product`, over lengths whose `squares` grow by `changes`."""
    products, growth = (_multiply(*each, chosen, len(squares)) for each in (product, changes))
    table += products / np.sqrt(squares + growth)


def _multiply(queries: Sparse, by_word: Sparse, chosen: np.ndarray, size: int) -> np.ndarray:
    count, words = len(queries[2]) - 1, len(by_word[2]) - 1
    left = csr_array(queries, (count, words))[chosen]
    return sparse_matmul_to_dense(left, csr_array(by_word, (words, size)))

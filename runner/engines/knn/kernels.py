"""The inner loops in NumPy, so that a small job never waits for Numba. See `compiled.py`.

A search gives each query a list of rows `nearby`. Consecutive pairs with one query share its list.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.sparsefuncs import sparse_matmul_to_dense

from runner.engines.knn.nearby import NO_ROW, smallest
from runner.learners.tie_rules import TOLERANCE, unit_rows
from runner.splits.plan import EXCLUDED

_COMPILED = "runner.engines.knn.compiled"

# What it costs to load Numba and its cached machine code, in the time that NumPy takes.
_LOAD_SECONDS = 0.3


def worth_compiling(numpy_seconds: float) -> bool:
    return numpy_seconds > _LOAD_SECONDS or _COMPILED in sys.modules


def load(compiled: bool) -> Any:
    """This module, or its compiled counterpart."""
    return import_module(_COMPILED if compiled else __name__)


def measure(
    values: np.ndarray,  # (rows, columns)
    queries: np.ndarray,  # (queries,)
    nearby: np.ndarray,  # (queries, width)
    lists: np.ndarray,  # (pairs,): each pair's row in the last two
    places: np.ndarray,  # (pairs,): and its split's row in the next two
    weights: np.ndarray,  # (splits, columns)
    fills: np.ndarray | None,  # (splits, columns): what missing values become
    p: float,
) -> np.ndarray:
    """(pairs, width): each split's own distance, to the power p, to the rows nearby."""
    points = _gather(values, queries, nearby)
    if fills is not None:
        points = _filled(points[lists], fills[places])
    differences = points[:, 1:] - points[:, :1]
    terms = differences * differences if p == 2 else np.abs(differences) ** p
    return np.einsum("iwj,ij->iw", terms[lists] if fills is None else terms, weights[places])


def measure_angles(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    lists: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
    fills: np.ndarray | None,
    centres: np.ndarray,
) -> np.ndarray:
    """As `measure`, but the squared distances between each split's own unit vectors."""
    points = _gather(values, queries[lists], nearby[lists])
    points = points if fills is None else _filled(points, fills[places])
    points = (points - centres[places, None]) * factors[places, None]
    points = unit_rows(points.reshape(-1, values.shape[1])).reshape(*points.shape[:2], -1)
    differences = points[:, 1:] - points[:, :1]
    return np.einsum("iwj,iwj->iw", differences, differences)


def _gather(values: np.ndarray, queries: np.ndarray, nearby: np.ndarray) -> np.ndarray:
    """(queries, 1 + width, columns): each query, then the rows nearby."""
    rows = np.column_stack([queries, nearby])
    return values.take(rows, axis=0, mode="clip").astype(np.float64, copy=False)


def _filled(points: np.ndarray, fills: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(points), fills[:, None], points)


def exclude(
    powers: np.ndarray,
    nearby: np.ndarray,
    lists: np.ndarray,
    folds: np.ndarray,
    splits: np.ndarray,
    rounds: np.ndarray,
) -> None:
    """Put the rows that each pair's split may not train on infinitely far away."""
    rows = nearby[lists]
    fold = folds[rounds[:, None], np.minimum(rows, folds.shape[1] - 1)]
    powers[(fold == splits[:, None]) | (fold == EXCLUDED) | (rows == NO_ROW)] = np.inf


def nearest(
    powers: np.ndarray, nearby: np.ndarray, lists: np.ndarray, keep: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the powers of each pair's `keep` nearest, by a stable sort."""
    order = np.argsort(powers, kind="stable")[:, :keep]
    return nearby[lists[:, None], order], np.take_along_axis(powers, order, 1)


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
    queries: tuple[np.ndarray, np.ndarray, np.ndarray],  # sparse, as (data, indices, indptr)
    by_word: tuple[np.ndarray, np.ndarray, np.ndarray],  # likewise, (words, rows)
    table: np.ndarray,  # (queries or 1, rows)
    offsets: np.ndarray,  # (queries,)
    k: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The smallest of each query's powers, which are `queries @ by_word + table + offsets`.

    Returns the places and the values of up to `width` of them, a lower bound on the others, and
    an upper bound on all that are finite.
    """
    size, words = table.shape[1], len(by_word[2]) - 1
    left, right = csr_array(queries, (len(offsets), words)), csr_array(by_word, (words, size))
    powers = np.full((len(offsets), max(size, width + 1)), np.inf)
    powers[:, :size] = sparse_matmul_to_dense(left, right) + table + offsets[:, None]
    places, chosen = smallest(powers, width + 1)
    farthest = powers.max(axis=1, where=powers < np.inf, initial=0)
    return places[:, :-1], chosen[:, :-1], chosen[:, -1], farthest

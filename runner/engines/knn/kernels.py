"""The inner loops in NumPy, so that a small job never waits for Numba. See `compiled.py`.

Each query has `width` rows nearby, and is predicted by `depth` splits.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from runner.engines.knn.nearby import NO_ROW
from runner.learners.tie_rules import unit_rows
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
    places: np.ndarray,  # (queries, depth): each split's row in the next two
    weights: np.ndarray,  # (splits, columns)
    fills: np.ndarray,  # (splits or 1, columns): what missing values become
    p: float,
) -> np.ndarray:
    """(queries, depth, width): each split's own distance, to the power p, to the rows nearby."""
    points = _filled(values, queries, nearby, places, fills)
    differences = points[:, :, 1:] - points[:, :, :1]
    terms = differences * differences if p == 2 else np.abs(differences) ** p
    return np.einsum("...wj,...j->...w", terms, weights[places])


def measure_angles(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
    fills: np.ndarray,
    centres: np.ndarray,
) -> np.ndarray:
    """As `measure`, but the squared distances between each split's own unit vectors."""
    points = _filled(values, queries, nearby, places, fills) - centres[places][:, :, None]
    points *= factors[places][:, :, None]
    points = unit_rows(points.reshape(-1, values.shape[1])).reshape(*points.shape[:3], -1)
    differences = points[:, :, 1:] - points[:, :, :1]
    return np.einsum("...j,...j->...", differences, differences)


def _filled(
    values: np.ndarray,
    queries: np.ndarray,
    nearby: np.ndarray,
    places: np.ndarray,
    fills: np.ndarray,
) -> np.ndarray:
    """(queries, depth or 1, 1 + width, columns): each query, then the rows nearby."""
    rows = np.column_stack([queries, nearby])[:, None]
    points = values.take(rows, axis=0, mode="clip").astype(np.float64, copy=False)
    if (missing := np.isnan(points)).any():
        return np.where(missing, fills[places % len(fills)][:, :, None], points)
    return points


def exclude(
    powers: np.ndarray,
    nearby: np.ndarray,
    folds: np.ndarray,
    splits: np.ndarray,
    rounds: np.ndarray,
) -> None:
    """Put the rows that each of (queries, depth) splits may not train on infinitely far away."""
    rows = nearby[:, None]
    fold = folds[rounds[:, :, None], np.minimum(rows, folds.shape[1] - 1)]
    powers[(fold == splits[:, :, None]) | (fold == EXCLUDED) | (rows == NO_ROW)] = np.inf


def nearest(distances: np.ndarray, nearby: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `keep` of each list by (distance, row), as (pairs, keep) rows and distances."""
    rows = np.broadcast_to(nearby[:, None, :], distances.shape)
    order = np.lexsort((rows, distances))[..., :keep]
    first_rows, first = (np.take_along_axis(a, order, -1) for a in (rows, distances))
    return first_rows.reshape(-1, keep), first.reshape(-1, keep)


def vote(labels: np.ndarray, weights: np.ndarray, classes: int, tolerance: float) -> np.ndarray:
    """(pairs, K): the leader after each neighbour has voted. A tie goes to the first class.

    `weights` has a row for each pair, or one for all.
    """
    leaders, tally = np.empty_like(labels), np.zeros((len(labels), classes))
    pairs, leader, top = np.arange(len(labels)), labels[:, 0], np.zeros(len(labels))
    for k, label in enumerate(labels.T):
        votes = tally[pairs, label] = tally[pairs, label] + weights[:, k]
        level = (votes >= top * (1 - tolerance)) & (label < leader)
        leader = np.where(level | (votes * (1 - tolerance) > top), label, leader)
        leaders[:, k], top = leader, np.maximum(top, votes)
    return leaders

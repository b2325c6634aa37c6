"""What every search returns, and the nearest rows from a table of all distances."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

NO_ROW = 2**32 - 1

_SMALLEST_POOL = 4  # smaller ones save less than they cost


class Nearby(NamedTuple):
    """What a search finds, and what it promises about everything else."""

    queries: np.ndarray  # in the search's own order, which may keep near ones together
    rows: np.ndarray  # (queries, width) uint32, closest first, padded with `NO_ROW`
    bounds: np.ndarray  # (queries,): no row left out is closer than this


def join(parts: Iterable[Nearby]) -> Nearby:
    return Nearby(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def smallest(table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and the values of each row's `count` smallest cells, in order."""
    size, width = int(np.sqrt(table.shape[1] / count)), table.shape[1]
    if size < _SMALLEST_POOL:
        places = np.argpartition(table, count - 1)[:, :count]
    else:
        # They lie in the pools with the smallest minima, and minima are cheaper than a partition.
        pools = width // size
        minima = table[:, : size * pools].reshape(-1, size, pools).min(axis=1)
        best = np.argpartition(minima, count - 1)[:, None, :count]
        places = (best + pools * np.arange(size)[:, None]).reshape(len(table), -1)
        places = np.hstack([places, np.tile(np.arange(size * pools, width), (len(table), 1))])
        places = _along(places, np.argpartition(_along(table, places), count - 1)[:, :count])
    places = _along(places, np.argsort(_along(table, places), axis=1))
    return places, _along(table, places)


def _along(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`np.take_along_axis` for rows, in half the time."""
    return table.take(places + np.arange(len(table))[:, None] * table.shape[1])

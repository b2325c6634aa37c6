"""What every search returns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

NO_ROW = 2**32 - 1


class Nearby(NamedTuple):
    """What a search finds, and what it promises about everything else."""

    queries: np.ndarray  # in the search's own order, which may keep near ones together
    rows: np.ndarray  # (queries, width) uint32, closest first, padded with `NO_ROW`
    bounds: np.ndarray  # (queries,): no row left out is closer than this


def join(parts: Iterable[Nearby]) -> Nearby:
    return Nearby(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

"""Small operations on arrays of row numbers."""

import numpy as np


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each start, end to end."""
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


def equal_rows(table: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, shared by rows that are equal."""
    table = np.ascontiguousarray(table)
    # As bytes, because `np.unique(axis=0)` makes a field of every column.
    whole = table.view(np.dtype((np.void, table.shape[1] * table.itemsize))).ravel()
    return np.unique(whole, return_inverse=True)[1]


def gather(kinds: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct value, in ascending order."""
    order = np.argsort(kinds, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(kinds) else []


def cut(values: np.ndarray, size: int) -> list[np.ndarray]:
    """In pieces of this size, or of 1 if that is more."""
    return np.split(values, range(max(size, 1), len(values), max(size, 1))) if len(values) else []

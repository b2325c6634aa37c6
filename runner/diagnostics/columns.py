"""The columns of a table in any of the forms that a final model takes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from runner.data.dataset import Dataset
from runner.data.given import take_rows


def column_names(table: Any, dataset: Dataset) -> list[str]:
    """Texts, images and the like are a single column."""
    if isinstance(table, pd.DataFrame):
        return [str(label) for label in table.columns]
    count, names = _shape(table)[1] if len(_shape(table)) == 2 else 1, dataset.features.columns
    return [str(name) for name in (names if len(names) == count else range(count))]


def repeated_rows(table: Any, rows: np.ndarray) -> Any:
    """A user's own steps may join on the index, so it must stay unique."""
    taken = take_rows(table, rows)
    repeats = isinstance(taken, pd.DataFrame | pd.Series) and not taken.index.is_unique
    return taken.reset_index(drop=True) if repeats else taken


def with_column(table: Any, place: int, donors: Any) -> Any:
    """A copy of `table` in which one column is that of `donors`, which has the same shape."""
    if isinstance(table, pd.DataFrame):
        mixed = table.copy()
        mixed.isetitem(place, donors.iloc[:, place].set_axis(table.index))
        return mixed
    if len(_shape(table)) != 2:
        return donors
    if sparse.issparse(table):
        parts = table[:, :place], donors[:, [place]], table[:, place + 1 :]
        return sparse.hstack(parts, "csr")
    if isinstance(table, list):
        rows = zip(table, donors, strict=True)
        return [[*row[:place], donor[place], *row[place + 1 :]] for row, donor in rows]
    mixed = table.copy()
    mixed[:, place] = donors[:, place]
    return mixed


def _shape(table: Any) -> tuple[int, ...]:
    return np.shape(table[:1] if isinstance(table, list) else table)

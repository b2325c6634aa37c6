"""The first step of a saved model whose estimator took X as it was given.

Rows from a file or a server arrive in other types than X had, and a user's encoder would silently
take the text "2" for an unknown category where it knows the number 2. So each column is brought
back to the type that it had. These functions are saved by value (see `runner.portable`).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from runner.data.columns.cells import cell_text
from runner.data.dataset import Dataset
from runner.data.given import dimensions
from runner.data.limits import MAX_CATEGORIES


def to_given(dataset: Dataset) -> Callable[[Any], Any] | None:
    """Makes a table like `Dataset.given` of new rows, and leaves one that is like it alone."""
    given = dataset.given
    if not isinstance(given, pd.DataFrame):
        return None if sparse.issparse(given) else partial(_array, dimensions(given) == 1)
    aliases = dict(dataset.reading["aliases"])
    names = {aliases.get(label, str(label)): label for label in given}
    restorers = {label: _restorer(column) for label, column in given.items()}
    return partial(_frame, names, restorers)


def _array(flat: bool, table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    return table.iloc[:, 0].tolist() if flat and table.shape[1] == 1 else table.to_numpy()


def _frame(names: dict[str, Any], restorers: dict[Any, Any], table: Any) -> pd.DataFrame:
    labels = list(restorers)
    frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    if not hasattr(table, "columns") and frame.shape[1] == len(labels):
        frame = frame.set_axis(labels, axis="columns")
    frame = frame.rename(columns={n: label for n, label in names.items() if label not in frame})
    frame = frame[labels]
    for place, (label, dtype) in enumerate(frame.dtypes.items()):
        if dtype != restorers[label].args[0]:
            frame.isetitem(place, restorers[label](frame.iloc[:, place]))
    return frame


def _restorer(column: pd.Series) -> partial:
    """It keeps the labels that a file spells in another way, but no column of ids or texts."""
    if column.dtype.kind in "biufM":
        return partial(_typed, column.dtype)
    try:
        values = dict.fromkeys(column.dropna().unique().tolist())
    except TypeError:  # lists
        values = {}
    if column.dtype != "category" and len(values) > max(MAX_CATEGORIES, len(column) / 2):
        values = {}
    spelled = {text: value for value in values if (text := cell_text(value)) not in values}
    missing_values = column[column.isna()].head(1).tolist() or [np.nan]
    return partial(_labels, column.dtype, spelled, missing_values[0])


def _typed(dtype: Any, column: pd.Series) -> pd.Series:
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        dates = pd.to_datetime(column.astype(object), utc=zone is not None)
        return dates.dt.tz_convert(zone) if zone else dates
    whole = dtype.kind != "f" and column.dtype.kind == "f" and np.isfinite(column).all()
    return column.astype(dtype) if whole and (column.astype(dtype) == column).all() else column


def _labels(
    dtype: Any, spelled: dict[str, Any], missing_value: Any, column: pd.Series
) -> pd.Series:
    cells = [
        missing_value if missing else spelled.get(cell, cell) if isinstance(cell, str) else cell
        for cell, missing in zip(column.tolist(), column.isna(), strict=True)
    ]
    values = pd.Series(cells, column.index, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        new = [value for value in values.dropna().unique() if value not in dtype.categories]
        dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
    return values.astype(dtype)

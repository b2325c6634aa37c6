"""Tables from DataFrames and arrays, whether passed in or read from a binary file."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from runner.data.limits import check_size
from runner.data.table import Table, named_table
from runner.messages import InputError, Message, Private


def as_table(name: str, values: Any) -> Table:
    """A DataFrame or anything like a matrix, without copying it."""
    frame = _as_frame(name, values)
    if any(level is not None for level in frame.index.names) or frame.index.dtype.kind == "M":
        return _with_index(as_table(name, frame.reset_index(drop=True)), frame.index)
    positional = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    return named_table(name, frame, None if positional else frame.columns.tolist())


def pair_table(name: str, x: Any, y: Any) -> Table:
    """Features and target as one table."""
    table = as_table(name, x)
    if np.shape(y) not in {(len(table.cells),), (len(table.cells), 1)}:
        raise InputError(
            f"{name}: X has {len(table.cells):,} rows, but y has the shape {np.shape(y)}. "
            "Give one target value for each row."
        )
    values = _as_frame(name, y).iloc[:, 0].reset_index(drop=True)
    target = values.name if isinstance(values.name, str) else "target"
    while target in table.names:
        target += "_"
    cells = table.cells.copy(deep=False)
    cells[target] = values
    aliases = dict(enumerate(table.names)) | table.aliases
    return replace(table, cells=cells, aliases=aliases, implied={"target": target})


def _as_frame(name: str, values: Any) -> pd.DataFrame:
    if isinstance(values, pd.DataFrame):
        return values
    if issparse(values):
        check_size(name, values.shape[0] * values.shape[1])
        values = values.toarray()
    elif hasattr(values, "to_pandas"):  # Polars, Arrow
        values = values.to_pandas()
    elif isinstance(values, np.ndarray):  # pandas needs this machine's byte order
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    try:
        return pd.DataFrame(values, copy=False)
    except (TypeError, ValueError) as error:
        cure = "Give a DataFrame, or a pair (X, y) with one row for each sample in X."
        problem = f"{name} is not a table of rows and columns ("
        raise InputError(Message(problem, Private(error), f"). {cure}")) from None


def _with_index(table: Table, index: pd.Index) -> Table:
    """An index with a meaning can be declared as the group or the time, but is no feature."""
    levels = index.to_frame(index=False).rename(columns=str).rename(columns={"0": "index"})
    levels = levels.drop(columns=table.names, errors="ignore")
    cells = pd.concat([table.cells, levels], axis="columns")
    return replace(table, cells=cells, index_names=tuple(levels.columns))

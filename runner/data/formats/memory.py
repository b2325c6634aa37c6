"""Tables from DataFrames and arrays: passed in, read from a binary file, or bundled."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from runner.data.limits import check_size
from runner.data.table import Table, named_table
from runner.messages import InputError, Message, Private

_BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "series", "wine")


def as_table(name: str, values: Any) -> Table:
    """A DataFrame or anything like a matrix, without copying it."""
    frame = _as_frame(name, values)
    positional = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    header = None if positional else frame.columns.tolist()
    table = named_table(name, frame, header, sparse=issparse(values))
    if all(level is None for level in frame.index.names) and frame.index.dtype.kind != "M":
        return table
    # An index with a meaning can be declared as the group or the time, but is no feature.
    levels = frame.index.to_frame(index=False).rename(columns=str).rename(columns={"0": "index"})
    levels = levels.drop(columns=table.names, errors="ignore")
    cells = pd.concat([table.cells, levels], axis="columns")
    return replace(table, cells=cells, index_names=tuple(levels.columns))


def pair_table(name: str, x: Any, y: Any, unnamed: str = "target") -> Table:
    """Features and target as one table."""
    table = as_table(name, x)
    if np.shape(y) not in {(len(table.cells),), (len(table.cells), 1)}:
        raise InputError(
            f"{name}: X has {len(table.cells):,} rows, but y has the shape {np.shape(y)}. "
            "Give one target value for each row."
        )
    values = _as_frame(name, y).iloc[:, 0].reset_index(drop=True)
    target = values.name if isinstance(values.name, str) else unnamed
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


def bundled_table(name: str) -> Table:
    if name not in _BUNDLED:
        raise InputError(f"No bundled set is called {name!r}. Use one of {', '.join(_BUNDLED)}.")
    table = pair_table(name, *(_series() if name == "series" else _scikit_learn(name)))
    if name == "series":
        return replace(table, implied=table.implied | {"time": ("time",)})
    if name == "breast_cancer":
        # The classes stay numbers: the words would sort the other way round, and so change every
        # seeded stratified split and tied vote from what scikit-learn gives on its own copy.
        implied = table.implied | {"positive": "malignant"}
        return replace(table, implied=implied, class_names={0: "malignant", 1: "benign"})
    return table


@cache  # a sweep reads its set once
def _scikit_learn(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    y = bunch.target_names[bunch.target] if name == "iris" else bunch.target
    return pd.DataFrame(bunch.data, columns=list(map(str, bunch.feature_names))), y


def _series(hours: int = 1000) -> tuple[pd.DataFrame, pd.Series]:
    """Made-up hourly demand, which follows the time of day and the weather, and drifts."""
    random = np.random.RandomState(0)  # the one stream that NumPy promises never to change
    time = pd.date_range("2024-01-01", periods=hours, freq="h")
    daylight = -np.cos(2 * np.pi * time.hour.to_numpy() / 24)
    temperature = 10 + 4 * daylight + random.normal(0, 2, hours)
    weekend = time.day_of_week >= 5
    drift = random.normal(0, 0.4, hours).cumsum()
    demand = 100 + 20 * daylight - 1.5 * temperature - 12 * weekend + drift
    columns = {"time": time, "hour": time.hour, "weekend": weekend, "temperature": temperature}
    return pd.DataFrame(columns), pd.Series(demand + random.normal(0, 2, hours), name="demand")

"""X as it was handed over, for estimators that take it so, and groups that came as an array."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from runner.data.columns.roles import declare, set_aside
from runner.data.dataset import Dataset
from runner.data.formats.memory import as_table
from runner.data.load import load_dataset
from runner.data.options import DatasetOptions
from runner.messages import InputError


def take_rows(table: Any, rows: np.ndarray) -> Any:
    if isinstance(table, pd.DataFrame | pd.Series):
        return table.iloc[rows]
    return [table[row] for row in rows] if isinstance(table, list) else table[rows]


def of_arrays(numbers: np.ndarray, y: np.ndarray, classes: np.ndarray | None) -> Dataset:
    """For the engines alone: a table of finite numbers, with nothing read into it or checked."""
    names = [str(place) for place in range(numbers.shape[1])]
    features = {name: {"kind": "number"} for name in names}
    numbers = np.ascontiguousarray(numbers, np.float32 if numbers.dtype == np.float32 else float)
    return Dataset(
        reading={"features": features, "aliases": [], "options": {"na_values": []}, "gaps": []},
        features=pd.DataFrame(numbers, columns=names, copy=False),
        numbers=numbers,
        categories=np.empty((len(y), 0), np.int32),
        given=numbers,
        y=y,
        classes=classes,
        source_rows=np.arange(len(y)),
    )


def load_given(
    options: DatasetOptions, data: Any, groups: Any, in_time_order: bool, typed: bool
) -> Dataset:
    """A Dataset of `data` that also holds X as it is, less the columns that `options` take out.

    Unless some model needs it `typed`, no column is refused or left out for what it holds: the
    user's own steps may know what to do with it.
    """
    paired = isinstance(data, tuple | list) and len(data) == 2
    given = data[0] if paired else data
    given = given.to_pandas() if hasattr(given, "to_pandas") else given  # Polars, Arrow
    given = given.tocsr() if (is_sparse := sparse.issparse(given)) else given
    given = list(given) if isinstance(given, tuple) else given
    frame = given if typed or (not is_sparse and dimensions(given) == 2) else _stand_in(given)
    if not isinstance(frame, pd.DataFrame):
        frame = as_table("data", frame).cells.rename(columns=int)
    if groups is not None:
        frame, name = _with_groups(frame, groups)
        options = replace(options, group=name)
    kept = _kept_columns(frame, options, paired)
    if len(kept) < frame.shape[1]:
        given = frame[list(kept)].reset_index(drop=True)
    if not typed:
        if not frame.columns.is_unique:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"data has several columns named {twice!r}. Give each its own name.")
        labels = [label for label in kept if not _holds_numbers(frame[label])]
        frame = frame.astype(dict.fromkeys(labels, "string"))
        categorical = (*options.categorical, *(kept[label] for label in labels))
        options = replace(options, features=tuple(kept.values()), categorical=categorical, text=())
    dataset = load_dataset(options, (frame, data[1]) if paired else frame, in_time_order)
    # What a built-in model beside it has no use for, `predict` must still read for the user's own.
    unused = {
        name: {"kind": "number" if _holds_numbers(frame[label]) else "category"}
        for label, name in kept.items()
        if name not in dataset.reading["features"]
    }
    reading = dataset.reading | ({"as_given": unused} if unused else {})
    reading |= {"sparse_columns": given.shape[1]} if is_sparse and not typed else {}
    mostly_zeros = is_sparse and given.nnz < dataset.numbers.size / 10
    dataset = replace(dataset, given=given, reading=reading, sparse=mostly_zeros)
    return _with_source_labels(dataset, data[1]) if paired and not typed else dataset


def count_rows(table: Any) -> int:
    return table.shape[0] if hasattr(table, "shape") else len(table)


def dimensions(values: Any) -> int:
    """1 for anything that holds one object a row, such as texts or lists of uneven length."""
    if not isinstance(values, list):
        return np.ndim(values)
    return 1 + np.ndim(values[0]) if len({np.shape(row) for row in values}) == 1 else 1


def _holds_numbers(column: pd.Series) -> bool:
    kind = column.dtype.kind
    return kind in "biu" or (kind == "f" and not (column.abs() == np.inf).any())


def _with_source_labels(dataset: Dataset, y: Any) -> Dataset:
    """With the spaces that reading takes off a label, which `class_weight` and `score` go by."""
    if dataset.classes is None or dataset.classes.dtype != object:
        return dataset
    labels = np.ravel(np.asarray(y, object))[dataset.source_rows]
    classes = labels[np.unique(dataset.y, return_index=True)[1]]
    alike = all(isinstance(label, str) for label in classes) and [*classes] == sorted(classes)
    alike = alike and (classes[dataset.y] == labels).all()
    return replace(dataset, classes=classes) if alike else dataset


def _stand_in(values: Any) -> pd.DataFrame:
    """For texts, images or sparse rows: one column in which equal rows are equal."""
    if dimensions(values) == 1:
        return pd.DataFrame({"X": pd.Series(list(values), dtype="string")})
    rows = values if sparse.issparse(values) else np.reshape(values, (len(values), -1))
    marks = rows @ np.random.default_rng(0).random(rows.shape[1])
    return pd.DataFrame({"X": pd.Series(marks).astype("string")})


def _with_groups(frame: pd.DataFrame, groups: Any) -> tuple[pd.DataFrame, str]:
    """As a level of the index, which can be declared as the group and is never a feature."""
    if np.shape(groups) != (len(frame),):
        raise InputError(
            f"groups has the shape {np.shape(groups)}, but the data has {len(frame):,} rows. Give "
            "one group for each row."
        )
    name = "groups"
    while name in frame.columns or name in frame.index.names:
        name += "_"
    keeps_index = any(frame.index.names) or frame.index.dtype.kind == "M"
    return frame.set_index(pd.Index(np.asarray(groups), name=name), append=keeps_index), name


def _kept_columns(frame: pd.DataFrame, options: DatasetOptions, paired: bool) -> dict[Any, str]:
    """The label and the name of each column that no setting takes out of the features."""
    table = as_table("data", frame.head(1))
    if paired:  # these may name the target, which is not among the columns
        options = replace(options, target=None, categorical=(), subgroups=())
    out = set_aside(table, declare(table, options))
    return {label: name for label, name in zip(frame, table.names, strict=False) if name not in out}

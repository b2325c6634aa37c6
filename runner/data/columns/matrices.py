"""Typed columns as the arrays that the checks and the engines work on."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from runner.data.columns.cells import ColumnType
from runner.data.columns.dates import to_days
from runner.data.columns.text import as_text
from runner.data.table import Table, setting

ColumnTypes = dict[str, ColumnType]  # by the name of each feature

_LARGEST = 1e150  # whose square still fits a float
_BLOCK_CELLS = 2**15  # small enough for the processor's cache


def of_kind(types: ColumnTypes, kind: str) -> list[str]:
    return [name for name, found in types.items() if found["kind"] == kind]


def number_names(types: ColumnTypes) -> list[str]:
    """The source column behind each column of `number_matrix`."""
    vectors = [name for name in of_kind(types, "vector") for _ in range(types[name]["size"])]
    return [*of_kind(types, "number"), *of_kind(types, "date"), *vectors]


def number_matrix(
    table: Table, features: pd.DataFrame, types: ColumnTypes
) -> tuple[np.ndarray, dict[str, int]]:
    """Numbers, then dates as days, then vectors; and how many values each of them lacks."""
    arrays = [to_days(features[name]) for name in of_kind(types, "date")]
    arrays += [np.stack(features[name]) for name in of_kind(types, "vector")]
    blocks = [pd.DataFrame(array, features.index, copy=False) for array in arrays]
    frame = pd.concat([features[of_kind(types, "number")], *blocks], axis="columns")
    dtype: Any = np.float32 if set(frame.dtypes) == {np.dtype(np.float32)} else np.float64
    first = frame[:2].to_numpy()
    if first.flags.c_contiguous and np.shares_memory(first, frame[:2].to_numpy()):
        numbers = np.ascontiguousarray(frame.to_numpy(), dtype)  # an array is not copied
    else:
        numbers, step = np.empty(frame.shape, dtype), 64 + 8 * _BLOCK_CELLS // (1 + first.shape[1])
        for start in range(0, len(frame), step):  # with no second full copy
            numbers[start : start + step] = frame[start : start + step].to_numpy(dtype)
    if float(np.einsum("ij,ij", numbers, numbers)) <= _LARGEST**2:  # so none is missing either
        return numbers, {}
    names, ends = number_names(types), [end.reduce(numbers, None) for end in (np.fmin, np.fmax)]
    if float(np.abs(ends).max()) > _LARGEST:
        row, column = np.argwhere(np.abs(numbers) > np.float64(_LARGEST))[0]
        problem = "the value is infinite, or nearly. Give a number, or set"
        cure = setting("na_values", "inf", "-inf")
        raise table.fault(names[column], features.index[row], f"{problem} {cure}.")
    return numbers, dict(zip(names, np.isnan(numbers).sum(0, np.uint32).tolist(), strict=True))


def category_matrix(
    features: pd.DataFrame, types: ColumnTypes
) -> tuple[np.ndarray, dict[str, tuple[str, ...]]]:
    """Codes, and by column what they stand for: the sorted values, then "" if any is missing."""
    names, levels = of_kind(types, "category"), {}
    matrix = np.empty((len(features), len(names)), np.int32)
    for position, name in enumerate(names):
        column = pd.Categorical(features[name])
        labels = [*as_text(pd.Series(column.categories)).tolist(), ""]
        codes = np.where(column.codes < 0, np.intp(len(labels) - 1), column.codes)
        used = np.bincount(codes, minlength=len(labels)) > 0
        matrix[:, position] = codes if used[:-1].all() else (used.cumsum() - 1)[codes]
        levels[name] = tuple(compress(labels, used))
    return matrix, levels


def row_hashes(*matrices: np.ndarray) -> np.ndarray:
    """64 bits a row, equal for rows with equal values."""
    random, hashes = np.random.RandomState(0), np.zeros(len(matrices[0]), np.uint64)
    for matrix in (one.reshape(len(hashes), -1) for one in matrices):
        factors = random.randint(0, 2**64, matrix.shape[1], np.uint64) | np.uint64(1)
        step = 1 + _BLOCK_CELLS // (1 + len(factors))
        for start in range(0, len(hashes), step):
            # Adding zero turns -0.0 into 0.0.
            bits = np.add(matrix[start : start + step], 0.0, dtype=np.float64).view(np.uint64)
            # Small whole numbers differ only in a float's top bits, which a product would lose.
            bits ^= bits >> np.uint64(32)
            bits *= np.uint64(0x9E3779B97F4A7C15)
            bits ^= bits >> np.uint64(32)
            hashes[start : start + step] += bits @ factors
    return hashes

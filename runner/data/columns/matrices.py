"""Typed columns as the arrays that the checks and the kNN engine work on."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from runner.data.columns.cells import ColumnType
from runner.data.columns.dates import to_days
from runner.data.columns.text import as_text
from runner.data.table import Table

ColumnTypes = dict[str, ColumnType]  # by the name of each feature

_LARGEST = 1e150  # whose square still fits a float
_BLOCK_CELLS = 2**15  # small enough for the processor's cache


def of_kind(types: ColumnTypes, kind: str) -> list[str]:
    return [name for name, found in types.items() if found["kind"] == kind]


def number_names(types: ColumnTypes) -> list[str]:
    """The source column behind each column of `number_matrix`."""
    vectors = [name for name in of_kind(types, "vector") for _ in range(types[name]["size"])]
    return [*of_kind(types, "number"), *of_kind(types, "date"), *vectors]


def number_matrix(features: pd.DataFrame, types: ColumnTypes) -> np.ndarray:
    """Numbers, then dates as days, then vectors. An array that was passed in is not copied."""
    blocks = [
        features[of_kind(types, "number")].reset_index(drop=True),
        *(pd.DataFrame(to_days(features[name])) for name in of_kind(types, "date")),
        *(pd.DataFrame(np.stack(features[name]), copy=False) for name in of_kind(types, "vector")),
    ]
    frame = pd.concat(blocks, axis="columns", ignore_index=True)
    dtype = np.float32 if set(frame.dtypes) == {np.dtype(np.float32)} else np.float64
    if not frame.size or np.shares_memory(*(frame[:1].to_numpy() for _ in range(2))):
        return np.ascontiguousarray(frame.to_numpy(), dtype)  # the frame is one array already
    matrix, step = np.empty(frame.shape, dtype), max(64, 8 * _BLOCK_CELLS // frame.shape[1])
    for start in range(0, len(frame), step):  # with no second full copy
        matrix[start : start + step] = frame[start : start + step].to_numpy(dtype)
    return matrix


def refuse_infinite(
    table: Table, numbers: np.ndarray, names: Sequence[str], rows: pd.Index
) -> None:
    ends = (float(end.reduce(numbers, None, initial=0)) for end in (np.fmin, np.fmax))
    if max(map(abs, ends)) <= _LARGEST:
        return
    row, column = np.argwhere(np.abs(numbers) > np.float64(_LARGEST))[0]
    problem = (
        "the value is infinite, or nearly. Give a number, or set dataset.na_values=[inf,-inf]."
    )
    raise table.fault(names[column], rows[row], problem)


def encode(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Codes and what they stand for: the values in sorted order, then "" if any is missing."""
    if column.dtype == "category":  # of sorted labels, as the reader makes them
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, values = pd.factorize(column, sort=True)
    levels = [*as_text(pd.Series(values)), ""]
    codes = np.where(codes < 0, np.int32(len(levels) - 1), codes)
    used = np.bincount(codes, minlength=len(levels)) > 0
    codes = codes if used[:-1].all() else (used.cumsum() - 1)[codes]
    return codes, tuple(compress(levels, used))


def row_hashes(*matrices: np.ndarray) -> np.ndarray:
    """64 bits a row, equal for rows with equal values."""
    random = np.random.RandomState(0)
    hashes = np.zeros(len(matrices[0]), np.uint64)
    for matrix in matrices:
        matrix = matrix.reshape(len(hashes), -1)
        factors = random.randint(0, 2**64, matrix.shape[1], np.uint64) | np.uint64(1)
        step = max(1, _BLOCK_CELLS // max(1, matrix.shape[1]))
        for start in range(0, len(hashes), step):
            # Adding zero turns -0.0 into 0.0.
            bits = np.add(matrix[start : start + step], 0.0, dtype=np.float64).view(np.uint64)
            hashes[start : start + step] += _scrambled(bits) @ factors
    return hashes


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """Small whole numbers differ only in a float's top bits, which a product would lose."""
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(32)
    return bits

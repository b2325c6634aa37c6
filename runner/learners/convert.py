"""From a frame of source columns to a Dataset's values: the first step of a saved model.

These functions are saved by value (see `runner.portable`), so what they call may need nothing
but NumPy and pandas.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from runner.data.columns.cells import (
    BLANKS,
    ColumnType,
    as_floats,
    cell_text,
    missing_markers,
    read_number,
)
from runner.data.columns.dates import in_utc, to_dates, to_days
from runner.data.columns.matrices import ColumnTypes, of_kind
from runner.data.columns.spellings import other_spellings
from runner.data.dataset import Dataset

Converter = Callable[[Any], Any]

UNKNOWN = -1  # the code of a category that the Dataset lacks
_READ_AS_MISSING = ("", "NA", "None", "N/A", "n/a", "null")  # by pandas, whatever they meant


def to_numbers(dataset: Dataset) -> Converter:
    """Gives `Dataset.numbers`, as float64."""
    types = dataset.reading["features"]
    names = [name for kind in ("number", "date", "vector") for name in of_kind(types, kind)]
    return _of_columns(dataset, names, partial(_matrix, types, _number_reader(dataset)))


def to_codes(dataset: Dataset, names: Sequence[str]) -> Converter:
    """Gives these columns of `Dataset.categories`."""
    coders = _coders(dataset)
    return _of_columns(dataset, names, partial(_code_matrix, [coders[name] for name in names]))


def to_texts(dataset: Dataset, name: str) -> Converter:
    return _of_columns(dataset, [name], lambda frame, _: _texts(frame.iloc[:, 0]))


def to_frame(dataset: Dataset) -> Converter:
    """Gives the features under their source names, typed, with missing values left missing."""
    types, coders = dataset.reading["features"], _coders(dataset)
    readers: dict[str, Converter] = dict.fromkeys(of_kind(types, "text"), _texts)
    readers |= dict.fromkeys(of_kind(types, "vector"), list)
    readers |= {name: partial(_dates, types[name]) for name in of_kind(types, "date")}
    for (name, coder), levels in zip(coders.items(), dataset.levels, strict=True):
        readers[name] = partial(_categorical, coder, [level for level in levels if level])
    return _of_columns(dataset, [*types], partial(_frame, _number_reader(dataset), readers))


def _of_columns(dataset: Dataset, names: Sequence[str], convert: Callable[..., Any]) -> Converter:
    return partial(_select, convert, list(names), dict(dataset.reading["aliases"]))


def _select(convert: Callable[..., Any], names: list[str], aliases: dict, table: Any) -> Any:
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, copy=False)
    positions = {aliases.get(label, label): at for at, label in enumerate(frame.columns.tolist())}
    return convert(frame.take([positions[name] for name in names], axis="columns"), names)


def _number_reader(dataset: Dataset) -> Callable[..., np.ndarray]:
    na_values, types = dataset.reading["options"]["na_values"], dataset.reading["features"]
    return partial(_numbers, types, missing_markers(na_values), as_floats(na_values))


def _numbers(
    types: ColumnTypes,
    missing: frozenset[str],
    sentinels: list[float],
    frame: pd.DataFrame,
    names: list[str],
) -> np.ndarray:
    """Columns that are numbers already, which is the usual case, are converted in one call."""
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()], bool)
    values = np.empty(frame.shape)
    if numeric.all():
        values[:] = frame.to_numpy(np.float64, na_value=np.nan)
    else:
        values[:, numeric] = frame.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan)
    for at in np.flatnonzero(~numeric):
        codes, cells = pd.factorize(frame.iloc[:, at])  # -1 where missing, which picks the NaN
        read = partial(_number, names[at], types[names[at]], missing)
        values[:, at] = np.array([*map(read, cells), np.nan])[codes]
    return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values


def _number(name: str, found: ColumnType, missing: frozenset[str], cell: Any) -> float:
    value = cell if isinstance(cell, int | float) else read_number(cell_text(cell), found, missing)
    if value is None:
        raise ValueError(f"Column {name!r} has a cell that is not a number as it was in training.")
    return value


def _dates(found: ColumnType, column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return in_utc(column)
    text = pd.Series([cell_text(cell) for cell in column.tolist()], dtype=object)
    dates = to_dates(text, found.get("spelling", {}))
    if not {cell.lower() for cell in text[dates.isna()]} <= missing_markers(found.get("gaps", ())):
        raise ValueError(f"Column {column.name!r} has a date that is not spelled as in training.")
    return dates


def _matrix(types: ColumnTypes, numbers: Any, frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    count = sum(types[name]["kind"] == "number" for name in names)
    if count == len(names):
        return numbers(frame, names)
    blocks = [numbers(frame.iloc[:, :count], names)]
    for at, name in enumerate(names[count:], count):
        column, dated = frame.iloc[:, at], types[name]["kind"] == "date"
        blocks.append(to_days(_dates(types[name], column)) if dated else np.stack(column))
    return np.column_stack(blocks)


def _frame(numbers: Any, readers: dict[str, Converter], frame: Any, names: list[str]) -> Any:
    frame = frame.set_axis(names, axis="columns").reset_index(drop=True)
    plain = [name for name in names if name not in readers]
    typed = pd.DataFrame(numbers(frame[plain], plain), columns=plain, copy=False)
    others = {name: read(frame[name]) for name, read in readers.items()}
    return pd.concat([typed, pd.DataFrame(others)], axis="columns")[names] if others else typed


def category_codes(dataset: Dataset) -> dict[str, dict[str, int]]:
    """For each category column, the code of every spelling; that of "" is for a missing cell."""
    markers = ["", *BLANKS, *dataset.reading["options"]["na_values"], *dataset.reading["gaps"]]
    found = {}
    for name, levels in zip(
        of_kind(dataset.reading["features"], "category"), dataset.levels, strict=True
    ):
        codes = {level: code for code, level in enumerate(levels)}
        # pandas reads a region called NA as missing, so missing is that region if nothing else is.
        missing = next((codes[level] for level in _READ_AS_MISSING if level in codes), UNKNOWN)
        known = {other: code for level, code in codes.items() for other in other_spellings(level)}
        known |= dict.fromkeys(markers, missing)
        found[name] = {_tidy(text): code for part in (known, codes) for text, code in part.items()}
    return found


def unknown_cells(known: dict[str, int], column: pd.Series) -> pd.Series:
    """The cells that are neither missing nor among a column's `category_codes`."""
    return column[column.isin([c for c in column.dropna().unique() if _tidy(c) not in known])]


def _coders(dataset: Dataset) -> dict[str, Converter]:
    return {name: partial(_codes, known) for name, known in category_codes(dataset).items()}


def _tidy(cell: Any) -> str:
    return " ".join(normalize("NFKC", cell_text(cell)).replace("\0", " ").split())


def _codes(known: dict[str, int], column: pd.Series) -> np.ndarray:
    positions, cells = pd.factorize(column)  # -1 where missing, which picks the last code
    codes = [known.get(_tidy(cell), UNKNOWN) for cell in cells.tolist()]
    return np.array([*codes, known[""]])[positions]


def _code_matrix(coders: list[Converter], frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    columns = (column for _, column in frame.items())
    return np.column_stack([code(column) for code, column in zip(coders, columns, strict=True)])


def _categorical(to_codes: Converter, levels: list[str], column: pd.Series) -> pd.Categorical:
    codes = to_codes(column)  # that of a missing value comes after those of the levels
    return pd.Categorical.from_codes(np.where(codes < len(levels), codes, UNKNOWN), levels)


def _texts(column: pd.Series) -> np.ndarray:
    return column.astype(object).fillna("").map(str).to_numpy(object)

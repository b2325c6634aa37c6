"""From a frame of source columns to a Dataset's values: the first step of a saved model.

These functions are saved by value (see `runner.portable`), so what they call may need nothing
but NumPy and pandas.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from runner.data.cells import BLANKS, NUMBER_GAPS, as_floats, gap_pattern, plain_edits
from runner.data.dataset import Dataset
from runner.data.matrices import DAY, EPOCH, of_kind
from runner.data.spellings import other_spellings

Converter = Callable[[Any], Any]
Converters = dict[str, Converter]  # by source column

UNKNOWN = -1  # the code of a category that the Dataset lacks
_READ_AS_MISSING = ("", "NA", "None", "N/A", "n/a", "null")  # by pandas, whatever they meant


def to_numbers(dataset: Dataset) -> Converter:
    """Gives `Dataset.numbers`, as float64."""
    rules = dataset.reading["features"]
    names = [name for kind in ("number", "date", "vector") for name in of_kind(rules, kind)]
    return _of_columns(_stack, dataset, names, _number_converter)


def to_codes(dataset: Dataset, names: Sequence[str]) -> Converter:
    """Gives these columns of `Dataset.categories`."""
    return _of_columns(_stack, dataset, names, _code_converter)


def to_texts(dataset: Dataset, name: str) -> Converter:
    return _of_columns(_only, dataset, [name], lambda *_: _texts)


def to_frame(dataset: Dataset) -> Converter:
    """Gives the features under their source names, typed, with missing values left missing."""
    return _of_columns(_frame, dataset, list(dataset.reading["features"]), _typed_converter)


def _of_columns(
    join: Converter,
    dataset: Dataset,
    names: Sequence[str],
    converter: Callable[[Dataset, str], Converter],
) -> Converter:
    converters = {name: converter(dataset, name) for name in names}
    return partial(_convert, join, converters, dict(dataset.reading["aliases"]))


def _convert(join: Converter, converters: Converters, aliases: dict[Any, str], table: Any) -> Any:
    frame = pd.DataFrame(table, copy=False).rename(columns=aliases)
    return join({name: convert(frame[name]) for name, convert in converters.items()})


def _stack(columns: dict[str, Any]) -> np.ndarray:
    return np.column_stack(list(columns.values()))


def _only(columns: dict[str, Any]) -> Any:
    [column] = columns.values()
    return column


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns)


def _number_converter(dataset: Dataset, name: str) -> Converter:
    rule = dataset.reading["features"][name]
    if rule["kind"] == "vector":
        return partial(np.stack, dtype=np.float64)
    if rule["kind"] == "date":
        return partial(_days, rule)
    na_values = dataset.reading["options"]["na_values"]
    missing = gap_pattern([*NUMBER_GAPS, *na_values])
    edits = plain_edits(rule["decimal"], rule["unit"]) if "decimal" in rule else {}
    return partial(_numbers, missing, edits, as_floats(na_values))


def _numbers(
    missing: str, edits: dict[str, str], sentinels: list[float], column: pd.Series
) -> np.ndarray:
    if column.dtype.kind not in "biuf":
        column = column.replace(missing, np.nan, regex=True)
        column = column.replace(edits, regex=True) if edits else column
    values = column.astype(np.float64).to_numpy()
    return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values


def _dates(rule: dict[str, Any], column: pd.Series) -> Any:
    column = column.mask(column.isin(rule["gaps"])) if rule.get("gaps") else column
    return pd.to_datetime(column, utc=True, **rule.get("spelling", {})).array.tz_localize(None)


def _days(rule: dict[str, Any], column: pd.Series) -> np.ndarray:
    return np.asarray((_dates(rule, column) - EPOCH) / DAY)


def _levels(dataset: Dataset, name: str) -> tuple[str, ...]:
    return dataset.levels[of_kind(dataset.reading["features"], "category").index(name)]


def _code_converter(dataset: Dataset, name: str) -> Converter:
    codes = {level: code for code, level in enumerate(_levels(dataset, name))}
    # pandas reads a region called NA as missing, so missing is that region where nothing else is.
    missing = next((codes[level] for level in _READ_AS_MISSING if level in codes), UNKNOWN)
    markers = [*BLANKS, *dataset.reading["options"]["na_values"], *dataset.reading["gaps"]]
    respelled = {other: code for level, code in codes.items() for other in other_spellings(level)}
    known = respelled | dict.fromkeys(markers, missing) | codes
    return partial(_codes, {_tidy(text): code for text, code in known.items()}, missing)


def _tidy(cell: Any) -> str:
    return re.sub(r"[\s\0]+", " ", normalize("NFKC", str(cell))).strip()


def _codes(known: dict[str, int], missing: int, column: pd.Series) -> np.ndarray:
    positions, cells = pd.factorize(column)  # -1 where missing, which picks the last code
    return np.array([*(known.get(_tidy(cell), UNKNOWN) for cell in cells), missing])[positions]


def _texts(column: pd.Series) -> np.ndarray:
    return column.astype(object).fillna("").map(str).to_numpy(object)


def _typed_converter(dataset: Dataset, name: str) -> Converter:
    rule = dataset.reading["features"][name]
    if rule["kind"] == "category":
        levels = [level for level in _levels(dataset, name) if level]
        return partial(_categorical, _code_converter(dataset, name), levels)
    others: dict[str, Converter] = {"text": _texts, "date": partial(_dates, rule), "vector": list}
    return others.get(rule["kind"]) or _number_converter(dataset, name)


def _categorical(to_codes: Converter, levels: list[str], column: pd.Series) -> pd.Categorical:
    codes = to_codes(column)  # that of a missing value comes after those of the levels
    return pd.Categorical.from_codes(np.where(codes < len(levels), codes, UNKNOWN), levels)

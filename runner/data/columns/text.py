"""Columns of text: their different cells, and the type that those show."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.columns import cells
from runner.data.columns.cells import ColumnType
from runner.data.columns.dates import to_dates
from runner.data.options import DatasetOptions

SAMPLE_ROWS, _JUDGED_MARKS = 2000, 500
_FEW = 10  # different cells, which may well be labels such as 2nd or 3+
_HALF_HOURS = 48  # so few times of day serve better as categories
_MOST_UNITS = 4  # with more, the endings are parts of codes or names
_TIME_OF_DAY = re.compile(r"(?i)([01]?\d|2[0-3])(:\d\d){1,2}( ?[ap]m)?")


@lru_cache(maxsize=4)  # each of a table's columns asks for the same
def spread(rows: int, most: int = SAMPLE_ROWS) -> slice | np.ndarray:
    """Positions of a sample, in order. Drawn, since a fixed step can keep time with the data."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def as_text(column: pd.Series) -> pd.Series:
    """Stripped strings, with "" where a cell is missing. Whole floats lose their ".0"."""
    column = column.map(cells.cell_text, "ignore") if column.dtype == object else column
    text = pa.array(column.astype("string[pyarrow]").array).fill_null("")
    text = pd.array(pc.utf8_rtrim(pc.utf8_trim_whitespace(text), "\0"), "string[pyarrow]")
    text = pd.Series(text, column.index, copy=False)
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


class Distinct:
    """A column as its different cells, so that each is parsed once."""

    def __init__(self, column: pd.Series) -> None:
        column = column.infer_objects()
        column = as_text(column) if column.dtype == object else column  # lists have no hash
        self.codes, values = pd.factorize(column.array, use_na_sentinel=False)
        self.text, self.rows = as_text(pd.Series(values)), column.index
        self.counts = np.bincount(self.codes)

    def row_of(self, position: int) -> Any:
        """The first row that holds this one of `text`."""
        return self.rows[np.argmax(self.codes == position)]

    def by_row(self, values: Any) -> pd.Series:
        """From an array with a value for each of `text` to a value for each row."""
        return pd.Series(values.take(self.codes), self.rows, copy=False)


def plain_numbers(column: pd.Series, decimal: str, missing: Iterable[str]) -> np.ndarray | None:
    """A column of text as numbers, if it has some and no cell needs parsing."""
    text, markers = pa.array(column.array), pa.array(missing, pa.large_string())
    with suppress(pa.ArrowInvalid):
        for part in (text[:100], text):  # to fail on a whole column is slow
            part = pc.ascii_trim_whitespace(part)
            part = pc.if_else(pc.is_in(pc.ascii_lower(part), markers), None, part)
            if decimal == ",":  # a point must not pass for the decimal mark
                part = pc.replace_substring(pc.replace_substring(part, ".", "'"), ",", ".")
            values = part.cast(pa.float64())
        codes = pc.any(pc.match_substring_regex(part[:100], r"^0\d+$")).as_py()  # such as 007
        if values.null_count < len(values) and not codes:
            return values.to_numpy(zero_copy_only=False)
    return None


def infer_type(distinct: Distinct, options: DatasetOptions) -> ColumnType:
    """From some of the different cells, and how often each occurs."""
    some, missing = spread(len(distinct.text)), cells.missing_markers(options.na_values)
    found = Counter[str]()  # cells that differ only in their padding are one
    for text, count in zip(distinct.text.array[some].tolist(), distinct.counts[some], strict=True):
        found[text] += int(count)
    if found.keys() <= {*cells.BLANKS, *options.na_values}:
        return {"kind": "empty"}
    counts = {text: count for text, count in found.items() if text.lower() not in missing}
    texts, form = list(counts), options.date_format
    if texts and form and _nearly_all(counts, to_dates(pd.Series(texts), {"format": form}).notna()):
        return {"kind": "date"}
    if not any(map(re.compile(r"\d").search, texts)):
        boolean = texts and all(text.lower() in cells.BOOLEANS for text in texts)
        return {"kind": "number" if boolean else "category"}
    if all(map(str.isdecimal, texts)) and len({text.lstrip("0") for text in texts}) < len(texts):
        return {"kind": "category"}  # 007 beside 7 is a code
    if _nearly_all(counts, map(cells.DATE.fullmatch, texts)):
        return {"kind": "date"}
    return _duration_type(counts) or _number_type(counts) or {"kind": "category"}


def _nearly_all(counts: dict[str, int], fitting: Iterable[object]) -> bool:
    """Whether the cells that do not fit are faults in the column, and not labels of their own."""
    fits = dict(zip(counts, fitting, strict=True))
    good, odd = [text for text in fits if fits[text]], [text for text in fits if not fits[text]]
    rows, odd_rows = sum(counts.values()), sum(counts[text] for text in odd)
    if odd_rows <= rows * (0.05 if len(good) > _FEW or odd_rows == 1 else 0.02):
        return True
    # One marker may fill many rows. But many odd cells among whole numbers make a code.
    amounts = len(odd) <= 5 or not all(map(str.isdecimal, good))
    return amounts and len(good) > 0.85 * len(counts)


def _duration_type(counts: dict[str, int]) -> ColumnType | None:
    fits = [cells.parse_duration(text) is not None for text in counts]
    texts = list(compress(counts, fits))
    numbers = [cells.parse_number(text) for text in texts if text != "0"]
    units = {cells.unit_key(number.unit) for number in numbers if number}
    if (all(numbers) and len(units) < 2) or not _nearly_all(counts, fits):
        return None  # numbers of one unit stay as they are written
    times_of_day = all(map(_TIME_OF_DAY.fullmatch, texts))
    if times_of_day and len(texts) <= _HALF_HOURS:
        return {"kind": "category"}
    notation = "h:m"
    if not times_of_day and {1, 2} <= {text.count(":") for text in texts}:
        notation = "m:s"  # 59:30 beside 1:02:10
    elif any(re.search(r"(?i)\d ?y", text) for text in texts):
        notation = "y:m"
    return {"kind": "number", "duration": notation}


def _number_type(counts: dict[str, int]) -> ColumnType | None:
    numbers = [cells.parse_number(text) for text in counts]
    written = Counter(number.unit for number in numbers if number and number.unit)
    unit = written.most_common(1)[0][0] if written.total() >= len(counts) / 2 else ""
    if cells.is_symbol(unit):
        fits = [one if one and cells.is_symbol(one.unit) else None for one in numbers]
    else:  # 12 kg is an amount, but 2nd, 4WD and the seat 12A are labels
        units = Counter(map(cells.unit_key, written.elements()))
        many, measured = len(counts) > _FEW, any(map(re.compile(r"\d[., ]").search, counts))
        one_unit = max(units.values()) > 0.85 * units.total() and len(counts) > 1
        if not (many or measured if one_unit else many and measured and len(units) <= _MOST_UNITS):
            return None
        fits = list(numbers)
    return {"kind": "number", "unit": unit} if _nearly_all(counts, fits) else None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that most of the first cells with a mark show beyond doubt."""
    marked = islice((text for text in texts if "." in text or "," in text), _JUDGED_MARKS)
    numbers = filter(None, map(cells.parse_number, marked))
    marks = Counter(mark for one in numbers if len(one.values) == 1 for mark in one.values)
    return max(".,", key=marks.__getitem__) if marks else None

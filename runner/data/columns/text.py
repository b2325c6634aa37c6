"""Work on whole columns of text, at Arrow's speed."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.columns.cells import cell_text

SAMPLE_ROWS = 2000


def spread(rows: int, most: int = SAMPLE_ROWS) -> slice | np.ndarray:
    """Positions of a sample, in order. Drawn, since a fixed step can keep time with the data."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def as_text(cells: pd.Series) -> pd.Series:
    """Stripped strings, with "" where a cell is missing. Whole floats lose their ".0"."""
    cells = cells.map(cell_text, "ignore") if cells.dtype == object else cells
    text = pa.array(cells.astype("string[pyarrow]").array).fill_null("")
    text = pd.array(pc.utf8_rtrim(pc.utf8_trim_whitespace(text), "\0"), "string[pyarrow]")
    column = pd.Series(text, cells.index, copy=False)
    return column.str.removesuffix(".0") if cells.dtype.kind == "f" else column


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
    cells, markers = pa.array(column.array), pa.array(missing, pa.large_string())
    with suppress(pa.ArrowInvalid):
        for part in (cells[:100], cells):  # to fail on a whole column is slow
            part = pc.ascii_trim_whitespace(part)
            part = pc.if_else(pc.is_in(pc.ascii_lower(part), markers), None, part)
            if decimal == ",":  # a point must not pass for the decimal mark
                part = pc.replace_substring(pc.replace_substring(part, ".", "'"), ",", ".")
            values = part.cast(pa.float64())
        codes = pc.any(pc.match_substring_regex(part[:100], r"^0\d+$")).as_py()  # such as 007
        if values.null_count < len(values) and not codes:
            return values.to_numpy(zero_copy_only=False)
    return None

"""Work on whole columns of text, at Arrow's speed."""

from contextlib import suppress
from dataclasses import dataclass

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
    text = cells.astype("string[pyarrow]").fillna("").str.strip().str.rstrip("\0")
    return text.str.removesuffix(".0") if cells.dtype.kind == "f" else text


@dataclass(frozen=True, eq=False)
class Distinct:
    """A column as its different cells, so that each is parsed once."""

    text: pd.Series  # indexed by the row where each is first met
    codes: np.ndarray  # each row's position in `text`
    rows: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> "Distinct":
        codes, values = pd.factorize(column, use_na_sentinel=False)
        first = np.zeros(len(values), np.intp)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return cls(as_text(pd.Series(values, column.index[first])), codes, column.index)

    def by_row(self, values: pd.Series) -> pd.Series:
        """From a value for each of `text` to a value for each row."""
        return pd.Series(values.array.take(self.codes), self.rows, copy=False)


def plain_numbers(cells: pa.ChunkedArray, decimal: str, missing: pa.Array) -> np.ndarray | None:
    """The usual, quick case: every cell is missing, or a number with no ornament and no 007."""
    head = cells[:100]
    if pc.any(pc.starts_with(head, "0")).as_py() and _padded(head):
        return None
    for tidy in (False, True)[decimal == "," :]:
        with suppress(pa.ArrowInvalid):
            for part in (head, cells)[len(head) == len(cells) :]:  # a failure is slow on many rows
                if tidy:
                    part = pc.ascii_trim_whitespace(part)
                    part = pc.if_else(pc.is_in(pc.ascii_lower(part), missing), None, part)
                if decimal == ",":  # a point must not pass for the decimal mark
                    part = pc.replace_substring(pc.replace_substring(part, ".", "'"), ",", ".")
                values = part.cast(pa.float64()).to_numpy(zero_copy_only=False)
            return None if np.isnan(values).all() else values
    return None


def _padded(cells: pa.ChunkedArray) -> bool:
    return any(cell and cell[0] == "0" and cell[1:].isdecimal() for cell in cells.to_pylist())

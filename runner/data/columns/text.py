"""Work on whole columns of text, at Arrow's speed."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.columns.cells import cell_text

SAMPLE_ROWS = 2000
_BATCH_CELLS = 100_000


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


def plain_numbers(frame: pd.DataFrame, decimal: str, missing: Iterable[str]) -> pd.DataFrame:
    """Those columns of text whose cells need no parsing: numbers without ornament, or missing."""
    markers = pa.array(sorted(missing), pa.large_string())

    def cast(cells: pa.ChunkedArray) -> np.ndarray:
        if decimal == ".":
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64()).to_numpy()
        cells = pc.ascii_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), markers), None, cells)
        if decimal == ",":  # a point must not pass for the decimal mark
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
        return cells.cast(pa.float64()).to_numpy()

    def convert(part: pd.DataFrame) -> list[pd.DataFrame]:
        """In one go if all of these columns are plain, which spares a wide table many calls."""
        columns = [
            pa.chunked_array(pa.array(one.array, pa.large_string())) for _, one in part.items()
        ]
        head = pa.chunked_array([chunk for one in columns for chunk in one[:100].chunks])
        with suppress(pa.ArrowInvalid):
            cast(head)  # to fail on a whole column is slow
            if not pc.any(pc.match_substring_regex(head, r"^0\d+$")).as_py():  # 007 may be a code
                values = cast(pa.chunked_array([chunk for one in columns for chunk in one.chunks]))
                values = values.reshape(len(columns), -1).T
                found = pd.DataFrame(values, part.index, part.columns, copy=False)
                return [found.loc[:, ~np.isnan(np.fmax.reduce(values))]]
        return [one for name in part for one in convert(part[[name]])] if columns[1:] else []

    step = max(1, _BATCH_CELLS // len(frame))
    parts = (frame.iloc[:, start : start + step] for start in range(0, frame.shape[1], step))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        found = [one for converted in threads.map(convert, parts) for one in converted]
    return pd.concat([pd.DataFrame(index=frame.index), *found], axis="columns")

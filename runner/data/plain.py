"""Columns of ordinary numbers, which need not be held as text first.

Finding them all at once is what keeps long files small and wide files quick.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from runner.data import cells
from runner.data.options import ColumnRef, DatasetOptions
from runner.data.table import is_id_name, is_postal_name, named_table
from runner.messages import InputError

# Not 007, and not so many digits that a float would change them.
_ORDINARY = r"[+-]?((0|[1-9]\d{0,14})([.]\d*)?|[.]\d+)([eE][+-]?\d+)?"


@dataclass(frozen=True)
class Plain:
    positions: tuple[int, ...] = ()
    gaps: tuple[str, ...] = ()  # the markers that they were seen to hold
    decimal: str | None = None  # the mark, where the cells show it beyond doubt


def plain_columns(head: np.ndarray, header: Sequence[str] | None, options: DatasetOptions) -> Plain:
    """Judged by a table's first rows, as a matrix of strings. Labels are never among them."""
    head = head[: max(20, 10_000 // head.shape[1])]
    text = cells.as_text(pd.Series(head.ravel(), dtype=object))
    decimal = options.decimal or cells.decimal_mark(text)
    gap = cells.number_gaps(text).to_numpy(bool).reshape(head.shape)
    number = cells.matches(text, _ORDINARY.replace("[.]", f"[{decimal or '.'}]"))
    number = number.to_numpy().reshape(head.shape)
    plain = (number | gap).all(axis=0) & number.any(axis=0)
    fractional = (
        cells.matches(text, r".*[.,]\d*[1-9]\d*").to_numpy().reshape(head.shape).any(axis=0)
    )
    plain &= ~_labels(header, fractional, options)
    markers = set(text[(gap & plain).ravel()])
    return Plain(tuple(np.flatnonzero(plain).tolist()), tuple(sorted(markers)), decimal)


def _labels(
    header: Sequence[str] | None, fractional: np.ndarray, options: DatasetOptions
) -> np.ndarray:
    """Which columns must stay as typed. One with fractions in it is an amount."""
    table = named_table("", pd.DataFrame(np.empty((0, len(fractional)))), header)

    def among(*columns: ColumnRef | None) -> np.ndarray:
        names = []
        for column in columns:
            with suppress(InputError):  # which is raised again once the table has been read
                names += [] if column is None else [table.find(column, "")]
        return table.cells.columns.isin(names)

    amount = fractional & (options.task != "classification")
    declared = among(options.group, *options.time, *options.categorical, *options.text)
    coded = np.array([is_id_name(name) or is_postal_name(name) for name in table.names])
    return declared | (among(options.target) & ~amount) | (coded & ~fractional)


def typed_frame(grid: np.ndarray, plain: Plain) -> pd.DataFrame | None:
    """The matrix of strings with those columns as floats; None if a later cell is no number."""
    text = cells.as_text(pd.Series(grid[:, plain.positions].ravel(), dtype=object))
    text = text.mask(cells.number_gaps(text))
    if plain.decimal == ",":  # a point must not pass for the decimal mark
        text = text.str.replace(".", "'").str.replace(",", ".")
    numbers = cells.plain_numbers(text)
    if numbers is None:
        return None
    others = sorted(set(range(grid.shape[1])) - set(plain.positions))
    parts = [
        pd.DataFrame(numbers.reshape(len(grid), len(plain.positions)), columns=plain.positions),
        pd.DataFrame(grid[:, others], columns=others, dtype="string[pyarrow]"),
    ]
    return pd.concat(parts, axis="columns").sort_index(axis="columns")

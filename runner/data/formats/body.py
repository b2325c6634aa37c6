"""The rows below a header, without those that are not data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa

from runner.data.columns.cells import as_floats, value_form
from runner.data.formats.header import Header, Row
from runner.data.table import Table, named_table
from runner.messages import InputError, Message, Notice, Private

_TOTALS = {"total", "totals", "sum", "summe", "gesamt", "average", "mean", "mittelwert"}
_TAIL_ROWS = 300


def cell_columns(rows: Sequence[Row], width: int) -> pa.Table:
    """Rows as columns of text. Short rows are filled up with empty cells."""
    columns = zip_longest([""] * width, *rows)
    arrays = [pa.array([cell or None for cell in one[1:]], pa.large_string()) for one in columns]
    return pa.table(arrays[:width], names=list(map(str, range(width))))


def table_below(name: str, header: Header, body: pa.Table) -> Table:
    cells = body.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    table = named_table(name, cells, header.names, typed=False)
    cells = _without(table.cells, [""] * header.width)
    if header.names:  # files that were joined end to end repeat it
        cells = _without(cells, header.names)
    if cells.empty:
        raise InputError(f"{name} has no rows below its header. Check the path.")
    notes: list[str] = []
    while len(cells) > 1 and (note := _footnote(cells)):
        cells, notes = cells.iloc[:-1], [note, *notes]
    for column in table.names[:0:-1]:
        unnamed = header.names is None or column.startswith("Unnamed: ")
        if not (unnamed and _holds(cells[column], "").all()):
            break
        cells = cells.drop(columns=column)
    footer = Message("Rows below the table were left out: ", Private(repr("; ".join(notes)[:80])))
    rows = f"The header is taken to be {header.subheaders + 1} rows; the first has the names."
    notices = [Notice("footer", Message(footer, "."))] if notes else []
    notices += [Notice("subheader", rows)] if header.subheaders else []
    return replace(table, cells=cells, notices=tuple(notices))


def _holds(column: pd.Series, cell: str) -> np.ndarray:
    return (column.str.strip() == cell).to_numpy(bool, na_value=not cell)


def _without(cells: pd.DataFrame, row: Row) -> pd.DataFrame:
    """Without the rows that equal `row`. The first column or two usually rule out all."""
    equal = cells.index
    for name, cell in zip(cells.columns, row, strict=True):
        column = cells[name] if len(equal) == len(cells) else cells[name][equal]
        if (equal := equal[_holds(column, cell)]).empty:
            return cells
    return cells.drop(index=equal)


def _footnote(cells: pd.DataFrame) -> str | None:
    """The text of the last row, if that is a remark or a total."""
    last = cells.iloc[-1].str.strip().replace("", None).dropna()
    text, sparse = last.iloc[0], len(last) < cells.shape[1]
    if sparse and all(_adds_up(cells[name]) for name in last.index):
        return ", ".join(last)
    if value_form(text) or _holds(cells[last.index[0]].iloc[-_TAIL_ROWS:-1], text).any():
        return None
    is_total = text.lower().removeprefix("grand ").rstrip(" :.") in _TOTALS
    return text if is_total or (len(last) == 1 and cells.shape[1] > 2) else None


def _adds_up(column: pd.Series) -> bool:
    """Whether the last cell is the sum of the many above it."""
    for part in (column.iloc[-_TAIL_ROWS:], column):  # the first look rules out nearly all
        total, above = as_floats(part.iloc[-1:]), np.array(as_floats(part.iloc[:-1].dropna()))
        if not (total and (above > 0).sum() >= 10 and total[0] > 2 * above.max()):
            return False
    return bool(np.isclose(total[0], above.sum()))

"""The rows below a header, without those that are not data."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse, islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa

from runner.data.columns.cells import as_floats, missing_markers, value_form
from runner.data.columns.roles import ID_NAME, POSTAL_NAME
from runner.data.columns.text import as_text
from runner.data.formats.header import Header, Row, filled
from runner.data.options import DatasetOptions
from runner.data.table import Table, named_table
from runner.messages import InputError, Message, Notice, Private

_TOTALS = {"total", "totals", "sum", "summe", "gesamt", "average", "mean", "mittelwert"}
_TAIL_ROWS, _BATCH_CELLS = 300, 1_000_000


def cell_columns(rows: Iterable[Row], width: int) -> pa.Table:
    """Rows as columns of text, a batch at a time to spare memory. Short rows are filled up."""
    rows, names, batches = iter(rows), list(map(str, range(width))), list[pa.Table]()
    while (batch := list(islice(rows, 1 + _BATCH_CELLS // width))) or not batches:
        columns = islice(zip_longest(names, *batch, fillvalue=""), width)
        batches.append(pa.table([pa.array(one[1:], pa.large_string()) for one in columns], names))
    return pa.concat_tables(batches)


def fitted_rows(name: str, rows: Iterable[Row], width: int) -> Iterator[Row]:
    """Rows of any length as rows of this width. Raises at one that lacks cells or has too many."""
    refusal = None  # of a remark, which is in order only below the table
    for number, row in enumerate(filter(None, rows), 1):
        if len(row) >= width and not any(row[width:]):
            if refusal and any(row):
                raise refusal
            yield row
        elif not any(row) or row[0].startswith("#"):
            yield []
        elif filled(row) == width:  # columns lined up with extra tabs
            yield list(filter(None, row))
        else:
            problem = f"{name}, data row {number}: the table has {width} columns, but the row has "
            cure = "Add the missing cells, quote any that hold the separator, or set dataset.sep."
            start = Private(repr(", ".join(row)[:40]))
            error = InputError(Message(f"{problem}{len(row)} (it starts ", start, f"). {cure}"))
            if filled(row) > (width - 1) / 2 or any(map(value_form, row)):
                raise refusal or error
            refusal = refusal or error
            yield [" ".join(row)]


def number_columns(header: Header, options: DatasetOptions) -> tuple[list[int], set[str]]:
    """The columns that start with bare numbers and are no labels, and the missing cells in them."""
    table = named_table("", pd.DataFrame(np.empty((0, header.width))), header.names)
    labels = {*filter(ID_NAME.fullmatch, table.names), *filter(POSTAL_NAME.fullmatch, table.names)}
    declared = (*options.time, *options.categorical, *options.text, *options.subgroups)
    for column in {options.target, options.group, options.fold, *declared} - {None}:
        with suppress(InputError):  # which is raised again once the table is read
            labels.add(table.find(column, ""))
    # Neither 007 nor a whole number that a float would round.
    bare = re.compile(rf"(?!0\d+$)[-+]?(\d{{1,15}}|\d*[{header.decimal or '.'}]\d+)([eE][-+]?\d+)?")
    numbers, markers, missing = [], set(), missing_markers(options.na_values)
    for at, (name, *cells) in enumerate(zip(table.names, *header.sample, strict=False)):
        others = set(filterfalse(bare.fullmatch, cells))
        is_number = others != set(cells) and missing.issuperset(map(str.lower, others))
        if is_number and name not in labels and not options.model_takes:
            numbers.append(at)
            markers |= others
    return numbers, markers


def table_below(name: str, header: Header, body: pa.Table, implied: str | None) -> Table:
    """Uses up `body`. `implied` is the decimal mark of the format, for where no cell shows one."""
    as_string = {pa.large_string(): pd.StringDtype("pyarrow")}.get
    cells = body.to_pandas(types_mapper=as_string, self_destruct=True)
    table = named_table(name, cells, header.names, typed=False, decimal=header.decimal or implied)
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
    if column.dtype.kind == "f":
        return np.isin(column, as_floats([cell])) if cell else np.isnan(column.to_numpy())
    return (column.str.strip() == cell).to_numpy(bool)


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
    last = as_text(cells.iloc[-1]).replace("", None).dropna()
    text, sparse = last.iloc[0], len(last) < cells.shape[1]
    if sparse and all(_adds_up(cells[name]) for name in last.index):
        return ", ".join(last)
    if value_form(text) or _holds(cells[last.index[0]].iloc[-_TAIL_ROWS:-1], text).any():
        return None
    is_total = text.lower().removeprefix("grand ").rstrip(" :.") in _TOTALS
    return text if is_total or (len(last) == 1 and cells.shape[1] > 2) else None


def _adds_up(column: pd.Series) -> bool:
    """Whether the last cell is the sum of the many above it."""
    for part in map(as_text, (column.iloc[-_TAIL_ROWS:], column)):  # the first rules out nearly all
        total, above = as_floats(part.iloc[-1:]), np.array(as_floats(part.iloc[:-1]))
        if not (total and (above > 0).sum() >= 10 and total[0] > 2 * above.max()):
            return False
    return bool(np.isclose(total[0], above.sum()))

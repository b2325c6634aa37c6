"""Where the table lies in rows of text: below titles and rows of header, and above footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile, zip_longest
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from runner.data.columns.cells import as_floats, missing_markers, value_form
from runner.data.columns.text import as_text, decimal_mark
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name, named_table
from runner.messages import InputError, Message, Notice, Private

Row = list[str]  # stripped cells

_JUDGED_ROWS, _JUDGED_CELLS = 300, 20_000  # at the top and at the bottom
_SOME = 20  # columns at each end of a row, and cells of each, that show what belongs there
_MOST_SUBHEADERS = 3
_BATCH_ROWS = 500
_RULER = re.compile(r"[ |+:]*[-=]{3}[-= |+:]*")
_TOTALS = {"total", "totals", "sum", "summe", "gesamt", "average", "mean", "mittelwert"}


class Header(NamedTuple):
    start: int  # the first data row
    width: int  # cells in a data row
    names: Row | None
    subheaders: int  # rows of units, types or questions below the names
    sample: list[Row]  # the first data rows
    decimal: str | None  # the decimal mark that is set, or that they show


def filled(row: Row) -> int:
    return len(row) - row.count("")


def find_header(name: str, lines: Iterable[Row], options: DatasetOptions) -> Header:
    rows = list(islice(lines := iter(lines), 12))
    rows += islice(lines, min(_JUDGED_ROWS, _JUDGED_CELLS // max([1, *map(len, rows)])))
    if not (used := [(at, row) for at, row in enumerate(rows) if filled(row)]):
        raise InputError(f"{name} is empty. Check the path.")
    later = [row for _, row in used[len(used) // 4 :]]
    later = [row for row in later if not row[0].startswith("# ")] or later
    width = Counter(map(len, later)).most_common(1)[0][0]
    while len(used) > 1 and _is_title(used[0][1], rows[used[0][0] + 1], later):
        del used[0]
    (start, names), body = used[0], [row for _, row in used[1:] if len(row) == width]
    decimal = options.decimal or decimal_mark(cell for row in body for cell in row[: 5 * _SOME])
    if not (_is_header(names, body, options) if options.header is None else options.header):
        return Header(start, width, None, 0, [names, *body], decimal)
    if names[0] == "#" and len(names) > width:  # as NumPy writes a header
        names = names[1:]
    named_rows = len({row[0] for row in body}) == len(body) and all(row[-1] for row in body)
    if len(names) == width - 1 and named_rows:  # as R writes a table
        names = ["", *names]
    if any(names[width:]) or any(any(row[len(names) :]) for row in body):
        width = len(names)  # so that the rows are refused, not cut to fit
    below, settled = [row for _, row in used[1 : 1 + _MOST_SUBHEADERS]], body[_MOST_SUBHEADERS:]
    extra = len(list(takewhile(lambda row: _is_subheader(row, settled, options), below)))
    names = [*names, *[""] * width][:width]
    return Header(used[extra][0] + 1, width, names, extra, body[extra:], decimal)


def _is_title(row: Row, below: Row, later: Sequence[Row]) -> bool:
    count, first, usual = filled(row), next(filter(None, row)), median_high(map(filled, later))
    if count >= usual or as_floats([first]) or sum(first in other for other in later) > 1:
        return False
    sparse = count < usual / 2 and (count <= 2 or len(row) < len(later[-1]))
    return sparse or count == 1 or first.startswith("#") or not filled(below)


def _verdicts(row: Row, body: Sequence[Row], options: DatasetOptions) -> list[tuple[str, str]]:
    """Each cell that is not missing, and what it is in the column below it.

    Among values a cell "fits" or is "odd". Among labels it "fits" if it recurs, is "new" where
    the others do recur, and is otherwise "open".
    """
    missing, width = missing_markers(options.na_values), min(len(row), len(body[0]))
    verdicts = []
    for at, cell in enumerate(row[:width]):
        if min(at, width - 1 - at) >= _SOME or cell.lower() in missing:
            continue
        seen = Counter(other[at] for other in body if other[at])
        values = [other[at] for other in body if other[at].lower() not in missing]
        forms = list(map(value_form, values[-_SOME:]))
        # Good and Turing: labels that were seen once tell the chance of meeting a new one.
        closed = 1 + list(seen.values()).count(1) <= seen.total() / 10
        verdict = "fits" if cell in seen else "new" if closed else "open"
        if forms.count(None) < len(forms) / 5:
            verdict = "fits" if value_form(cell) in {"number", *forms} - {None} else "odd"
        verdicts.append((cell, verdict))
    return verdicts


def _is_subheader(row: Row, body: Sequence[Row], options: DatasetOptions) -> bool:
    """Whether the row is a ruler, or its cells do not fit their columns. A typo is one misfit."""
    found = Counter(one for _, one in _verdicts(row, body, options)) if body[4:] else Counter()
    misfits, sparse = found["odd"] + found["new"], filled(row) <= 2 * len(row) / 3
    unfit = misfits > 3 * found["fits"] and (misfits > 1 or sparse)
    return unfit or bool(_RULER.fullmatch("".join(row)))


def _is_header(row: Row, body: Sequence[Row], options: DatasetOptions) -> bool:
    if len(row) == 1 and " " in row[0]:  # a list of sentences
        return bool(find_name(str(options.target), row))
    if not body or len(row) == len(body[0]) - 1:
        return not as_floats(row)
    cells = _verdicts(row, body, options)
    if any(verdict == "odd" for _, verdict in cells):
        return True
    if _counts_up(row) and not any(map(_counts_up, body)):
        recurs = all(cell in column for cell, *column in zip(row, *body, strict=False))
        if len(row) > 5 or not recurs:
            return True
    words = [verdict for cell, verdict in cells if not value_form(cell)]
    if isinstance(options.target, str) and find_name(options.target, row) and {*words} - {"fits"}:
        return not value_form(options.target)
    if not words or "fits" in words:
        return False
    # Numbers can be names too (genes, years, wavelengths), but only a misfit shows that they are.
    numbers = as_floats(row)
    whole, rising = all(map(float.is_integer, numbers)), numbers[2:] and numbers == sorted(numbers)
    names = "new" in words and len(set(numbers)) == len(numbers) > 1 and bool(whole or rising)
    return names or len(words) == len(cells)


def _counts_up(row: Row) -> bool:
    """As the header 0,1,2 or 2019,2020,2021 does."""
    cells = [cell for cell in row[: 2 * _SOME] if as_floats([cell])]
    whole = len(cells) >= 3 and all(map(str.isdecimal, cells))
    return whole and all(int(b) - int(a) == 1 for a, b in pairwise(cells))


def cell_columns(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Rows as columns of text, a batch at a time to spare memory. Short rows are filled up."""
    rows, names, batches = iter(rows), list(map(str, range(width))), list[pa.Table]()
    while (batch := list(islice(rows, _BATCH_ROWS))) or not batches:
        columns = islice(zip_longest(names, *batch, fillvalue=""), width)
        batches.append(pa.table([pa.array(one[1:], pa.large_string()) for one in columns], names))
    return pa.concat_tables(batches).combine_chunks().to_pandas()


def table_below(name: str, header: Header, cells: pd.DataFrame, implied: str | None) -> Table:
    """`implied` is the decimal mark of the format, for where no cell shows one."""
    table = named_table(name, cells, header.names, typed=False, decimal=header.decimal or implied)
    cells, notes = table.cells, list[str]()
    # Files that were joined end to end repeat their header.
    for row in filter(None, ([""] * header.width, header.names)):
        equal = cells.index
        for column, cell in zip(table.names, row, strict=True):
            if (equal := equal[_holds(cells[column].reindex(equal), cell)]).empty:
                break
        else:
            cells = cells.drop(index=equal)
    if cells.empty:
        raise InputError(f"{name} has no rows below its header. Check the path.")
    while len(cells) > 1 and (note := _footnote(cells)):
        cells, notes = cells.iloc[:-1], [note, *notes]
    for column in table.names[:0:-1]:
        if (table.named and "Unnamed: " not in column) or not _holds(cells[column], "").all():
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
    return (as_text(column) == cell).to_numpy(bool)


def _footnote(cells: pd.DataFrame) -> str | None:
    """The text of the last row, if that is a remark or a total."""
    last = as_text(cells.iloc[-1]).replace("", None).dropna()
    text, sparse = last.iloc[0], len(last) < cells.shape[1]
    if sparse and all(_adds_up(cells[name]) for name in last.index):
        return ", ".join(last)
    if value_form(text) or _holds(cells[last.index[0]].iloc[-_JUDGED_ROWS:-1], text).any():
        return None
    is_total = text.lower().removeprefix("grand ").rstrip(" :.") in _TOTALS
    return text if is_total or (len(last) == 1 and cells.shape[1] > 2) else None


def _adds_up(column: pd.Series) -> bool:
    """Whether the last cell is the sum of the many above it."""
    for part in (column.iloc[-_JUDGED_ROWS:], column):  # the first look rules out nearly all
        total, above = as_floats(as_text(part[-1:])), np.array(as_floats(as_text(part[:-1])))
        if not (total and (above > 0).sum() >= 10 and total[0] > 2 * above.max()):
            return False
    return bool(np.isclose(total[0], above.sum()))

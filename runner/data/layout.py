"""Where the table stands in rows of text, among titles, a header, empty rows and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile
from statistics import median_high

import numpy as np
import pandas as pd

from runner.data import cells
from runner.data.dates import is_date
from runner.data.options import DatasetOptions
from runner.data.plain import Plain, plain_columns, typed_frame
from runner.data.table import Table, find_name, named_table
from runner.messages import InputError, Notice

Row = list[str]

HEAD_ROWS = 300  # enough to tell the layout
_SUBHEADERS = 3
_STARTS_AS_NUMBER = re.compile(r"\W*\d(?!/)|-?inf")  # but for a unit such as 1/s
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean|mittelwert)\W*")


@dataclass(frozen=True)
class Layout:
    start: int  # the first data row
    width: int  # cells in a data row
    header: Row | None
    subheaders: int = 0  # rows of units or questions between the header and `start`


def find_layout(name: str, rows: Sequence[Row], options: DatasetOptions) -> Layout:
    used = [(at, row) for at, row in enumerate(rows[:HEAD_ROWS]) if _filled(row)]
    if not used:
        raise InputError(f"{name} is empty. Check dataset.path.")
    later = [row for _, row in used[len(used) // 4 :]]
    width = Counter(map(len, later)).most_common(1)[0][0]
    usual = median_high(map(_filled, later))
    while len(used) > 1 and _is_title(used[0][1], rows[used[0][0] + 1], later, usual):
        del used[0]
    (start, first), body = used[0], [row for _, row in used[1:] if len(row) == width]
    if not (_is_header(first, body, options) if options.header is None else options.header):
        return Layout(start, width, None)
    if first[0] == "#" and len(first) > width:  # as NumPy writes a header
        first = first[1:]
    if len(first) == width - 1 and all(row[-1].strip() for row in body) and _row_names(body):
        first = ["", *first]  # as R writes a table
    width = max(width, _extent(first))
    if any(_extent(row) > len(first) for row in body):
        width = len(first)
    below = _subheaders(rows[start + 1 : start + 40], options)
    return Layout(start + 1 + below, width, [*first, *[""] * width][:width], below)


def _subheaders(rows: Sequence[Row], options: DatasetOptions) -> int:
    """How many of these rows are a ruler, or have only words above several columns of numbers."""
    body = [row for row in rows[_SUBHEADERS:] if len(row) == len(rows[-1])]
    columns = islice(enumerate(zip(*body, strict=True)), 50) if len(body) >= 5 else ()
    numeric = [at for at, column in columns if len(cells.as_floats(column)) > 0.8 * len(body)]
    gaps = {*cells.NUMBER_GAPS, *(marker.lower() for marker in options.na_values)}

    def is_subheader(row: Row) -> bool:
        above = [row[at].strip().lower() for at in numeric if at < len(row)]
        words = [cell for cell in above if cell not in gaps and re.search(r"[^\W\d]", cell)]
        ruler = re.fullmatch(r"[ |+:]*[-=]{3}[-= |+:]*", "".join(row))
        return bool(ruler) or (len(words) >= 2 and not any(map(_STARTS_AS_NUMBER.match, above)))

    return len(list(takewhile(is_subheader, rows[:_SUBHEADERS])))


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _extent(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def _row_names(body: Sequence[Row]) -> bool:
    return len({row[0] for row in body}) == len(body)


def _is_title(row: Row, below: Row, later: Sequence[Row], usual: int) -> bool:
    filled, first = _filled(row), next(cell for cell in row if cell.strip())
    if filled >= usual or cells.as_floats([first]) or sum(first in other for other in later) > 1:
        return False
    if filled == 1 or first.startswith("#") or not _filled(below):
        return True
    return filled < usual / 2 and (filled <= 2 or len(row) < len(later[-1]))


def _is_header(first: Row, body: Sequence[Row], options: DatasetOptions) -> bool:
    """Whether the first row is unlike those below it."""
    top = [cell.strip() for cell in first]
    width = len(body[0]) if body else len(top)
    if len(top) == width - 1:
        return not cells.as_floats(top)
    text = pd.Series([cell for row in [[*top, *[""] * width][:width], *body] for cell in row])
    text = cells.as_text(text.iloc[: width * max(30, 3000 // width)])
    gap = cells.number_gaps(text, options.na_values).to_numpy(bool).reshape(-1, width)
    value = (cells.is_number(text) | is_date(text) | cells.is_boolean(text)).to_numpy(bool)
    value = value.reshape(-1, width)
    of_values = value[1:].sum(axis=0) > 0.8 * (~gap[1:]).sum(axis=0)
    if (of_values & ~value[0] & ~gap[0]).any() or _numbers_columns(top, body):
        return True
    words = [at for at in np.flatnonzero(~value[0] & ~gap[0]) if not of_values[at]]
    recurring = [any(row[at].strip() == top[at] for row in body) for at in words]
    if isinstance(options.target, str) and find_name(options.target, [top[at] for at in words]):
        return not all(recurring)
    return bool(words) and not any(recurring) and not value[0].any()


def _numbers_columns(top: Row, body: Sequence[Row]) -> bool:
    """A header such as 0,1,2 or 2019,2020,2021, above rows that do not count like that."""

    def counts(row: Row) -> bool:
        numbers = cells.as_floats(row)
        return len(numbers) >= 3 and all(b - a == 1 for a, b in pairwise(numbers))

    if not (counts(top) and all(cell.isdecimal() for cell in top if cells.as_floats([cell]))):
        return False
    repeated = [any(row[at].strip() == cell for row in body) for at, cell in enumerate(top[:5])]
    return not any(map(counts, body)) and (len(top) > 5 or not all(repeated))


def table_of_rows(name: str, rows: Sequence[Row], options: DatasetOptions) -> Table:
    layout = find_layout(name, rows, options)
    body = [row for row in rows[layout.start :] if len(row) > 1 or _filled(row)]
    for at in range(len(body) - 1, -1, -1):  # footnotes have one cell; `finish` drops them
        if _filled(body[at]) > 1 or cells.as_floats(body[at]) or layout.width <= 2:
            break
        body[at] = [*body[at], *[""] * layout.width][: layout.width]
    fitted = [
        row if len(row) == layout.width else _fit(name, at, row, layout.width)
        for at, row in enumerate(body)
    ]
    grid = as_grid(fitted, layout)
    plain = plain_columns(grid, layout.header, options)
    if (frame := typed_frame(grid, plain)) is None:
        frame, plain = pd.DataFrame(grid, dtype="string[pyarrow]"), Plain()
    return finish(name, frame, layout, plain)


def as_grid(rows: Sequence[Row], layout: Layout) -> np.ndarray:
    return np.array(rows, dtype=object).reshape(len(rows), layout.width)


def _fit(name: str, at: int, row: Row, width: int) -> Row:
    if not _filled(row) or row[0].startswith("#"):
        return [""] * width
    if len(row) > width >= _extent(row):
        return row[:width]
    if _filled(row) == width:  # columns lined up with extra tabs
        return [cell for cell in row if cell.strip()]
    raise InputError(
        f"{name}, data row {at + 1}: the table has {width} columns, but the row has {len(row)} "
        f"(it starts {', '.join(row)[:40]!r}). Add the missing cells, quote any cell that "
        "holds the separator, or set dataset.sep."
    )


def finish(name: str, frame: pd.DataFrame, layout: Layout, plain: Plain) -> Table:
    """Name the columns, and leave out the rows and unnamed columns that are not data."""
    table = named_table(name, frame, layout.header, typed=False, gaps=plain.gaps)
    frame = table.cells
    frame = _without(frame, [""] * layout.width)
    if layout.header:  # files that were joined end to end repeat it
        frame = _without(frame, [cell.strip() for cell in layout.header])
    if frame.empty:
        raise InputError(f"{name} has no rows below its header. Check dataset.path.")
    notes = []
    while len(frame) > 1 and (note := _footnote(frame)):
        notes.append(note)
        frame = frame.iloc[:-1]
    for column in table.names[:0:-1]:
        unnamed = layout.header is None or column.startswith("Unnamed: ")
        if not (unnamed and _holds(frame[column], "").all()):
            break
        frame = frame.drop(columns=column)
    message = f"Rows below the table were left out: {'; '.join(reversed(notes))[:80]!r}."
    notices = [Notice("footer", message)] if notes else []
    if layout.subheaders:
        message = (
            f"The header is taken to be {layout.subheaders + 1} rows; the first has the names."
        )
        notices.append(Notice("subheader", message))
    return replace(table, cells=frame, notices=tuple(notices), decimal=plain.decimal)


def _without(frame: pd.DataFrame, row: Row) -> pd.DataFrame:
    """Without the rows that equal `row`. The first column or two usually rule out all."""
    equal = frame.index
    for name, cell in zip(frame.columns, row, strict=True):
        column = frame[name] if len(equal) == len(frame) else frame[name][equal]
        same = _holds(column, cell)
        if (equal := equal[same.to_numpy(bool)]).empty:
            return frame
    return frame.drop(index=equal)


def _holds(column: pd.Series, cell: str) -> pd.Series:
    if column.dtype.kind == "f":
        return column.isna() & (not cell)
    return column.str.strip() == cell


def _footnote(frame: pd.DataFrame) -> str | None:
    """The text of the last row, if that is a remark or a total."""
    last = cells.as_text(frame.iloc[-1])
    filled = last[last != ""]
    text, above = filled.iloc[0], cells.as_text(frame[filled.index[0]].iloc[-HEAD_ROWS:-1])
    if len(filled) < len(last) and all(_adds_up(frame[name]) for name in filled.index):
        return ", ".join(filled)
    if (above == text).any() or cells.is_number(filled).iloc[0] or is_date(filled).iloc[0]:
        return None
    return text if _TOTAL.fullmatch(text) or (len(filled) == 1 and len(last) > 2) else None


def _adds_up(column: pd.Series) -> bool:
    """Whether the last cell is the sum of the many above it."""
    for part in (column.iloc[-HEAD_ROWS:], column):  # the first look rules out nearly all
        values = pd.to_numeric(part.astype(object), errors="coerce").astype(float)
        total, above = values.iloc[-1], values.iloc[:-1]
        if not (total > 2 * above.max() and (above > 0).sum() >= 10):
            return False
    return bool(np.isclose(total, above.sum()))

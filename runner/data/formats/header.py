"""Where the table starts in rows of text: below any titles, and one or more rows of header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_high

from runner.data.columns.cells import as_floats, missing_markers, value_form
from runner.data.options import DatasetOptions
from runner.data.table import find_name
from runner.messages import InputError

Row = list[str]  # stripped cells

_JUDGED_COLUMNS = 20  # at each end of a row
_JUDGED_CELLS = 20  # of a column
_MOST_SUBHEADERS = 3
_RULER = re.compile(r"[ |+:]*[-=]{3}[-= |+:]*")


@dataclass(frozen=True)
class Header:
    start: int  # the first data row
    width: int  # cells in a data row
    names: Row | None
    subheaders: int = 0  # rows of units, types or questions below the names


@dataclass(frozen=True)
class _Pattern:
    """What a column's cells look like, so that a cell above them can be said to fit or not."""

    seen: Counter[str]
    forms: set[str | None]  # of its values; empty in a column of words

    @classmethod
    def of(cls, cells: Sequence[str], missing: frozenset[str]) -> "_Pattern":
        seen = Counter(cell for cell in cells if cell.lower() not in missing)
        forms = [value_form(cell) for cell in list(filter(seen.get, cells))[-_JUDGED_CELLS:]]
        return cls(
            seen, {"number", *forms} - {None} if forms.count(None) < len(forms) / 5 else set()
        )

    def fits(self, cell: str) -> bool | None:
        if cell in self.seen or self.forms:
            return cell in self.seen or value_form(cell) in self.forms
        # Good and Turing: labels that were seen once tell the chance of meeting a new one.
        return False if 1 + list(self.seen.values()).count(1) <= self.seen.total() / 10 else None


def head_length(width: int) -> int:
    """How many rows `find_header` needs."""
    return max(12, min(300, 100_000 // width))


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def find_header(name: str, rows: Sequence[Row], options: DatasetOptions) -> Header:
    used = [(at, row) for at, row in enumerate(rows) if filled(row)]
    if not used:
        raise InputError(f"{name} is empty. Check the path.")
    later = [row for _, row in used[len(used) // 4 :]]
    later = [row for row in later if not row[0].startswith("# ")] or later
    width = Counter(map(len, later)).most_common(1)[0][0]
    usual = median_high(map(filled, later))
    while len(used) > 1 and _is_title(used[0][1], rows[used[0][0] + 1], later, usual):
        del used[0]
    (start, names), body = used[0], [row for _, row in used[1:] if len(row) == width]
    if not (_is_header(names, body, options) if options.header is None else options.header):
        return Header(start, width, None)
    if names[0] == "#" and len(names) > width:  # as NumPy writes a header
        names = names[1:]
    named_rows = len({row[0] for row in body}) == len(body) and all(row[-1] for row in body)
    if len(names) == width - 1 and named_rows:  # as R writes a table
        names = ["", *names]
    width = len(names) if any(extent(row) > len(names) for row in body) else width
    width = max(width, extent(names))
    below = [row for _, row in used[1 : 1 + _MOST_SUBHEADERS]]
    body = body[_MOST_SUBHEADERS:]
    extra = len(list(takewhile(lambda row: _is_subheader(row, body, options), below)))
    return Header(used[extra][0] + 1, width, [*names, *[""] * width][:width], extra)


def _is_title(row: Row, below: Row, later: Sequence[Row], usual: int) -> bool:
    count, first = filled(row), next(filter(None, row))
    if count >= usual or as_floats([first]) or sum(first in other for other in later) > 1:
        return False
    if count == 1 or first.startswith("#") or not filled(below):
        return True
    return count < usual / 2 and (count <= 2 or len(row) < len(later[-1]))


def _patterns(row: Row, body: Sequence[Row], options: DatasetOptions) -> list[tuple[str, _Pattern]]:
    """The row's cells that are not missing, each with the pattern of the column below it."""
    missing, width = missing_markers(options.na_values), min(len(row), len(body[0]))
    judged = [at for at in range(width) if min(at, width - 1 - at) < _JUDGED_COLUMNS]
    return [
        (row[at], _Pattern.of([other[at] for other in body], missing))
        for at in judged
        if row[at].lower() not in missing
    ]


def _is_subheader(row: Row, body: Sequence[Row], options: DatasetOptions) -> bool:
    """Whether the row is a ruler, or its cells do not fit their columns. A typo is one misfit."""
    if _RULER.fullmatch("".join(row)):
        return True
    if len(body) < 5:
        return False
    fits = [pattern.fits(cell) for cell, pattern in _patterns(row, body, options)]
    return fits.count(False) > 3 * fits.count(True) and (fits.count(False) > 1 or len(fits) == 1)


def _is_header(row: Row, body: Sequence[Row], options: DatasetOptions) -> bool:
    if not body or len(row) == len(body[0]) - 1:
        return not as_floats(row)
    cells = _patterns(row, body, options)
    if any(one.forms and value_form(cell) not in one.forms for cell, one in cells):
        return True
    if _counts_columns(row, body):
        return True
    words = [(cell, pattern) for cell, pattern in cells if not value_form(cell)]
    recurs = [cell in pattern.seen for cell, pattern in words]
    if isinstance(options.target, str) and find_name(options.target, row) and not all(recurs):
        return not value_form(options.target)
    if not words or any(recurs):
        return False
    # Numbers can be names too (genes, years, wavelengths), but only a misfit shows that they are.
    numbers = as_floats(row)
    whole, rising = all(map(float.is_integer, numbers)), numbers[2:] and numbers == sorted(numbers)
    misfit = any(pattern.fits(cell) is False for cell, pattern in words)
    return len(words) == len(cells) or bool(
        misfit and len(set(numbers)) == len(numbers) > 1 and (whole or rising)
    )


def _counts_columns(row: Row, body: Sequence[Row]) -> bool:
    """A header such as 0,1,2 or 2019,2020,2021, above rows that do not count like that."""

    def counts(cells: Row) -> bool:
        numbers = as_floats(cells[: 2 * _JUDGED_COLUMNS])
        return len(numbers) >= 3 and all(b - a == 1 for a, b in pairwise(numbers))

    if not (counts(row) and all(cell.isdecimal() for cell in row if as_floats([cell]))):
        return False
    recurs = (any(other[at : at + 1] == [cell] for other in body) for at, cell in enumerate(row))
    return not any(map(counts, body)) and (len(row) > 5 or not all(recurs))

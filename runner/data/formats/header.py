"""Where the table starts in rows of text: below any titles, and one or more rows of header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from statistics import median_high

from runner.data.columns.cells import as_floats, missing_markers, value_form
from runner.data.columns.types import decimal_mark
from runner.data.options import DatasetOptions
from runner.data.table import find_name
from runner.messages import InputError

Row = list[str]  # stripped cells

_JUDGED_COLUMNS = 20  # at each end of a row
_JUDGED_CELLS = 20  # of a column
_JUDGED_MARKS = 200  # cells with a point or a comma
_MOST_SUBHEADERS = 3
_HEAD_CELLS = 20_000  # that are read beyond the first rows
_RULER = re.compile(r"[ |+:]*[-=]{3}[-= |+:]*")


@dataclass(frozen=True)
class Header:
    start: int  # the first data row
    width: int  # cells in a data row
    names: Row | None
    subheaders: int  # rows of units, types or questions below the names
    sample: list[Row]  # the first data rows
    decimal: str | None  # the decimal mark that is set, or that they show


@dataclass(frozen=True)
class _Pattern:
    """What a column's cells look like, so that a cell above them can be said to fit or not."""

    seen: Counter[str]
    forms: set[str | None]  # of its values; empty in a column of words

    @classmethod
    def of(cls, cells: Sequence[str], missing: frozenset[str]) -> "_Pattern":
        values = [cell for cell in cells if cell.lower() not in missing]
        forms = list(map(value_form, values[-_JUDGED_CELLS:]))
        of_values = forms.count(None) < len(forms) / 5
        seen = Counter(filter(None, cells))
        return cls(seen, {"number", *forms} - {None} if of_values else set())

    def fits(self, cell: str) -> bool | None:
        if cell in self.seen or self.forms:
            return cell in self.seen or value_form(cell) in self.forms
        # Good and Turing: labels that were seen once tell the chance of meeting a new one.
        return False if 1 + list(self.seen.values()).count(1) <= self.seen.total() / 10 else None


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def find_header(name: str, lines: Iterable[Row], options: DatasetOptions) -> Header:
    rows = list(islice(lines := iter(lines), 12))
    rows += islice(lines, min(288, _HEAD_CELLS // max([1, *map(len, rows)])))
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
    marked = (cell for row in body[:50] for cell in row[:100] if "." in cell or "," in cell)
    decimal = options.decimal or decimal_mark(list(islice(marked, _JUDGED_MARKS)))
    if not (_is_header(names, body, options) if options.header is None else options.header):
        return Header(start, width, None, 0, [names, *body], decimal)
    if names[0] == "#" and len(names) > width:  # as NumPy writes a header
        names = names[1:]
    named_rows = len({row[0] for row in body}) == len(body) and all(row[-1] for row in body)
    if len(names) == width - 1 and named_rows:  # as R writes a table
        names = ["", *names]
    width = len(names) if any(extent(row) > len(names) for row in body) else width
    width = max(width, extent(names))
    below = [row for _, row in used[1 : 1 + _MOST_SUBHEADERS]]
    settled = body[_MOST_SUBHEADERS:]
    extra = len(list(takewhile(lambda row: _is_subheader(row, settled, options), below)))
    names = [*names, *[""] * width][:width]
    return Header(used[extra][0] + 1, width, names, extra, body[extra:], decimal)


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
    misfits, sparse = fits.count(False), filled(row) <= 2 * len(row) / 3
    return misfits > 3 * fits.count(True) and (misfits > 1 or sparse)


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
    if not words or any(recurs) or (len(row) == 1 and " " in row[0]):  # a list of sentences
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

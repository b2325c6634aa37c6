"""A column's type, from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

from runner.data.columns import cells
from runner.data.columns.cells import ColumnType

_FEW = 10  # different cells, which may well be labels such as 2nd or 3+
_HALF_HOURS = 48  # so few times of day serve better as categories
_MOST_UNITS = 4  # with more, the endings are parts of codes or names
_TIME_OF_DAY = re.compile(r"(?i)([01]?\d|2[0-3])(:\d\d){1,2}( ?[ap]m)?")


def infer_type(counts: dict[str, int]) -> ColumnType:
    """From the different cells that are not missing, and how often each occurs."""
    texts = list(counts)
    if not any(map(re.compile(r"\d").search, texts)):
        boolean = texts and all(text.lower() in cells.BOOLEANS for text in texts)
        return {"kind": "number" if boolean else "category"}
    if all(map(str.isdecimal, texts)) and len({text.lstrip("0") for text in texts}) < len(texts):
        return {"kind": "category"}  # 007 beside 7 is a code
    if nearly_all(counts, map(cells.is_date, texts)):
        return {"kind": "date"}
    return _duration_type(counts) or _number_type(counts) or {"kind": "category"}


def nearly_all(counts: dict[str, int], fitting: Iterable[object]) -> bool:
    """Whether the cells that do not fit are faults in the column, and not labels of their own."""
    fits = dict(zip(counts, fitting, strict=True))
    good, odd = [text for text in fits if fits[text]], [text for text in fits if not fits[text]]
    rows, odd_rows = sum(counts.values()), sum(counts[text] for text in odd)
    if odd_rows <= rows * (0.05 if len(good) > _FEW or odd_rows == 1 else 0.02):
        return True
    # One marker may fill many rows. But many odd cells among whole numbers make a code.
    amounts = len(odd) <= 5 or not all(map(str.isdecimal, good))
    return amounts and len(good) > 0.85 * len(counts)


def _duration_type(counts: dict[str, int]) -> ColumnType | None:
    fits = [cells.parse_duration(text) is not None for text in counts]
    texts = list(compress(counts, fits))
    numbers = [cells.parse_number(text) for text in texts if text != "0"]
    units = {cells.unit_key(number.unit) for number in numbers if number}
    if (all(numbers) and len(units) < 2) or not nearly_all(counts, fits):
        return None  # numbers of one unit stay as they are written
    times_of_day = all(map(_TIME_OF_DAY.fullmatch, texts))
    if times_of_day and len(texts) <= _HALF_HOURS:
        return {"kind": "category"}
    notation = "h:m"
    if not times_of_day and {1, 2} <= {text.count(":") for text in texts}:
        notation = "m:s"  # 59:30 beside 1:02:10
    elif any(re.search(r"(?i)\d ?y", text) for text in texts):
        notation = "y:m"
    return {"kind": "number", "duration": notation}


def _number_type(counts: dict[str, int]) -> ColumnType | None:
    numbers = [cells.parse_number(text) for text in counts]
    written = Counter(number.unit for number in numbers if number and number.unit)
    unit = written.most_common(1)[0][0] if written.total() >= len(counts) / 2 else ""
    if cells.is_symbol(unit):
        fits = [one if one and cells.is_symbol(one.unit) else None for one in numbers]
    else:  # 12 kg is an amount, but 2nd, 4WD and the seat 12A are labels
        units = Counter(map(cells.unit_key, written.elements()))
        many, measured = len(counts) > _FEW, any(map(re.compile(r"\d[., ]").search, counts))
        one_unit = max(units.values()) > 0.85 * units.total() and len(counts) > 1
        if not (many or measured if one_unit else many and measured and len(units) <= _MOST_UNITS):
            return None
        fits = list(numbers)
    return {"kind": "number", "unit": unit} if nearly_all(counts, fits) else None


def decimal_mark(texts: Sequence[str]) -> str | None:
    """The decimal mark that most of these cells show beyond doubt."""
    numbers = filter(None, map(cells.parse_number, texts))
    marks = Counter(mark for one in numbers if len(one.values) == 1 for mark in one.values)
    return max(".,", key=marks.__getitem__) if marks else None

"""What one cell means: missing, a number or a duration, however it is spelled.

This is the only parser of cells. Saved models hold its functions by value (see `runner.portable`),
so it imports nothing but the standard library.
"""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

# How a column is read, as JSON that jobs store. "kind" is number, date, vector, category or text.
ColumnType = dict[str, Any]

BLANKS = ("", "?")  # missing in any column
EXPORTED_MISSING = {"na", "n/a", "nan", "null", "#n/a"}  # which programs write in any column
_MISSING = (  # only among numbers and dates, in any letter case: NA is also a region
    *("n.a.", "nat", "<na>", "\\n", "none", "nil", "missing", "unknown"),
    *(".", "..", "...", "-", "--", "---", "\u2013", "\u2014"),
    *("#na", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
)

_LONGEST = 100  # characters of a value; on longer text the patterns would be slow
BOOLEANS = {"true": 1.0, "false": 0.0}
_WORDS = BOOLEANS | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_CURRENCY = r"[$€£¥₹]|(?:US|[RCA])[$]|(?:USD|EUR|GBP|CHF|INR|JPY|CAD|AUD|R[sMp][.]?|kr[.]?)(?= )"
_SYMBOL = re.compile(rf"(?i)(?:{_CURRENCY}|%)? ")
_NUMBER = re.compile(
    rf"([+-]?)(?:({_CURRENCY}) ?(-?))?([.,]?\d(?:[\d.,]|[ ']\d{{3}}(?!\d))*)([eE][+-]?\d+)?(-?) ?"
    r"([^\s\d.,:+()-]\D{0,11}(?:(?<=/)\d+\D{1,4}|(?<=m)[23])?)?"  # kg, €, l/100km, m2
)
_WITH_POINT = re.compile(r"\d*\.?\d*|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d*)?")
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_TYPOGRAPHY |= {0xFEE0 + code: code for code in range(33, 127)}  # the full-width forms of ASCII
_SWAPPED_MARKS = str.maketrans(".,", ",.")

_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?(?:([ap])m)?")
_TERM = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-z]+)\.?[ ,]*(?:and )?")
_UNITS = {"s sec second": 1, "m min minute": 60, "h hr hour": 3600, "d day": 86_400, "ms": 0.001}
_UNITS |= {"w wk week": 604_800, "mo month": 2_629_800, "y yr year": 31_557_600}
_SECONDS = {name: seconds for names, seconds in _UNITS.items() for name in names.split()}
_SECONDS |= {f"{name}s": seconds for name, seconds in _SECONDS.items() if len(name) > 1}

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
_DAY = r"\d\d?(st|nd|rd|th|[.])?"
_TIME = r"(,?[ T]+(at )?\d\d?([:.]\d\d.*| ?[apAP][mM]))?"
_PART = r"(0?[1-9]|[12]\d|3[01])"
YEAR_FIRST = re.compile(rf"([12]\d{{3}}|9999)([-/.]\d\d?[-/.]\d\d?{_TIME}|-(0\d|1[012]))")
YEAR_LAST = re.compile(
    rf"({_PART}[-/]{_PART}[-/](\d\d)?\d\d|{_PART}\. ?{_PART}\. ?\d{{4}}"
    rf"|[0-3]\d\.(0[1-9]|1[012])\.\d\d){_TIME}"
)
DATE = re.compile(
    rf"{YEAR_FIRST.pattern}|{YEAR_LAST.pattern}"
    rf"|(?i:([a-z]{{3,9}},? )?({_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY}|{_MONTH}),?[- /]?"
    rf"(\d\d)?\d\d{_TIME})"
    r"|(19|20)\d\d-?Q[1-4]|(0?[1-9]|1[012])/(19|20)\d\d"  # quarters and months
    r"|[12]\d{7}T\d{6}Z?|\d\d/[A-Za-z]{3}/\d{4}:\d\d:.*"  # as in file names and server logs
)


class Number(NamedTuple):
    """A cell's value by each decimal mark that it can have: 1,234 has two, and 1,23 has one."""

    values: dict[str, float]
    unit: str = ""


def cell_text(cell: Any) -> str:
    """Any value as a text file would hold it."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    if isinstance(cell, timedelta) and cell.days <= 0:
        return f"{cell.total_seconds():f}s"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def missing_markers(na_values: Iterable[str] = ()) -> frozenset[str]:
    """The cells that are missing among numbers and dates, in small letters."""
    return frozenset([*BLANKS, *EXPORTED_MISSING, *_MISSING, *map(str.lower, na_values)])


def parse_number(text: str) -> Number | None:
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    text = f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text  # an accountant's minus
    if len(text) > _LONGEST or not (match := _NUMBER.fullmatch(text)):
        word = _WORDS.get(text.lower())
        return None if word is None else Number({".": word, ",": word})
    sign, currency, inner_minus, digits, exponent, last_minus, unit = match.groups("")
    sign, digits = sign or inner_minus or last_minus, digits.replace(" ", "").replace("'", "")
    values = {
        mark: float(sign + written.replace(",", "") + exponent)
        for mark, written in ((".", digits), (",", digits.translate(_SWAPPED_MARKS)))
        if _WITH_POINT.fullmatch(written)
    }
    return Number(values, unit or currency) if values else None


def unit_key(unit: str) -> str:
    """Equal for kg, Kg and kgs."""
    unit = unit.lower().rstrip(".")
    return unit.removesuffix("s") if len(unit) > 2 else unit


def is_symbol(unit: str) -> bool:
    """Whether the unit is none, a currency or per cent, which leave no doubt about a number."""
    return bool(_SYMBOL.fullmatch(f"{unit} "))


def parse_duration(text: str, notation: str = "h:m") -> float | None:
    """Seconds. The `notation` "m:s" makes 1:30 minutes and seconds, and "y:m" makes 3m months."""
    sign, text = -1 if text.startswith("-") else 1, text.lower().removeprefix("-")
    if len(text) > _LONGEST:
        return None
    if clock := _CLOCK.fullmatch(text):
        days, first, second, third, fraction, half = clock.groups("")
        hours = int(first) % 12 + 12 * (half == "p") if half else int(first)
        seconds = 60 * hours + int(second)
        if third or not (fraction or notation == "m:s"):
            seconds = 60 * seconds + int(third or 0)
        return sign * (86_400 * int(days or 0) + seconds + float(f"0.{fraction[1:]}"))
    text = re.sub(r"(?<=h)(\d\d)$", r"\1min", re.sub(r"^p(\d+d)?t", r"\1", text))  # 1h30, PT1H
    terms = [(n, "mo" if notation == "y:m" and u == "m" else u) for n, u in _TERM.findall(text)]
    if not terms or _TERM.sub("", text) or not all(unit in _SECONDS for _, unit in terms):
        return 0.0 if text == "0" else None
    return sign * sum(float(count.replace(",", ".")) * _SECONDS[unit] for count, unit in terms)


def value_form(text: str) -> str | None:
    """number, date or measure (a duration, or a number with a unit); None for a word."""
    number = parse_number(text)
    if number and is_symbol(number.unit):
        return "number"
    if DATE.fullmatch(text):
        return "date"
    return "measure" if number or parse_duration(text) else None


def read_number(text: str, column: ColumnType, missing: frozenset[str]) -> float | None:
    """The cell as a value of a number column: NaN if it is missing, None if it does not fit."""
    unit = column.get("unit", "")
    if text.lower() in missing or text.removesuffix(unit).strip().lower() in missing:
        return math.nan
    if "duration" in column:
        return parse_duration(text, column["duration"])
    if not (number := parse_number(text)):
        return None
    fits = unit_key(number.unit) == unit_key(unit) if unit else is_symbol(number.unit)
    if number.unit and not fits:
        return None
    return number.values.get(column.get("decimal", "."), next(iter(number.values.values())))


def as_floats(texts: Iterable[str]) -> list[float]:
    """Those of `texts` that are numbers without a unit. True and false are none."""
    numbers = (parse_number(text.strip()) for text in texts if text.lower() not in BOOLEANS)
    return [min(one.values.values(), key=abs) for one in numbers if one and not one.unit]

"""What a cell of text means: a gap, a boolean or a number, however it is spelled."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ("", "?")  # gaps in any column
NUMBER_GAPS = (  # gaps only among numbers and dates, in any letter case: NA is also a region
    *BLANKS,
    *("na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n", "none", "nil", "missing"),
    *(".", "..", "...", "-", "--", "---", "\u2013", "\u2014", "unknown"),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
)
EXPORTED_GAPS = {"na", "n/a", "nan", "null", "#n/a"}  # which programs write for any gap

_PLAIN = r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)"
_CURRENCY = "(?:[$€£¥₹]|(?:US|[RCA])[$]|(?:USD|EUR|GBP|CHF|INR|Rs[.]?)[ \u00a0])"
_ORNAMENTS = f"^{_CURRENCY}[ \u00a0]?|[ \u00a0\u202f]?[$€£¥₹%]$"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({0}\d\d)*({0}\d{{3}})+({1}\d*)?"
_EITHER_MARK = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234 can be read both ways
_SPACED = _GROUPED.format("[ '\u2019\u00a0\u202f]", "[.,]")
_WRITTEN_WITH = {
    ".": rf"[+-]?\d*\.\d+([eE][+-]?\d+)?|{_GROUPED.format(',', '[.]')}",
    ",": rf"[+-]?\d*,\d+([eE][+-]?\d+)?|{_GROUPED.format('[.]', ',')}",
}


def as_text(cells: pd.Series) -> pd.Series:
    """Stripped strings, with "" for a gap. Whole floats lose the ".0" that a gap gave them."""
    text = cells.astype("string[pyarrow]").fillna("").str.strip().str.rstrip("\0")
    return text.str.removesuffix(".0") if cells.dtype.kind == "f" else text


@dataclass(frozen=True, eq=False)
class Distinct:
    """A column as its different cells, so that work on text is done once for each."""

    text: pd.Series  # indexed by the row where each is first met
    codes: np.ndarray  # each row's position in `text`
    rows: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> "Distinct":
        coded = column.dtype == "category"  # whose codes are the cheaper to tell apart
        codes, values = pd.factorize(column.array.codes if coded else column, use_na_sentinel=False)
        first = np.zeros(len(values), np.intp)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return cls(as_text(column.iloc[first]), codes, column.index)

    def by_row(self, values: pd.Series) -> pd.Series:
        """From a value for each of `text` to a value for each row."""
        return pd.Series(values.array.take(self.codes), self.rows, copy=False)


def as_floats(texts: Iterable[str]) -> list[float]:
    """Those of `texts` that are finite numbers."""
    numbers = []
    for text in texts:
        with suppress(ValueError):
            numbers.append(float(text.replace(",", ".")))
    return [number for number in numbers if math.isfinite(number)]


def gap_pattern(markers: Iterable[str]) -> str:
    return rf"(?i)^\s*(?:{'|'.join(map(re.escape, markers))})\s*$"


def plain_edits(decimal: str, unit: str) -> dict[str, str]:
    """Patterns and replacements that do for a saved pipeline what `bare` and `to_numbers` do."""
    thousands = re.escape("," if decimal == "." else ".")
    return {
        rf"{_CURRENCY}|[%\s']|{thousands}(?=\d{{3}}(?!\d))|{re.escape(unit)}$": "",
        re.escape(decimal): ".",
        "\u2212": "-",
        "(?i)true": "1",
        "(?i)false": "0",
    }


def number_gaps(text: pd.Series, na_values: Sequence[str] = ()) -> pd.Series:
    return text.str.lower().isin([*NUMBER_GAPS, *(marker.lower() for marker in na_values)])


def matches(text: pd.Series, pattern: str) -> pd.Series:
    found = pc.match_substring_regex(pa.array(text), f"^(?:{pattern})$")
    return pd.Series(found.to_numpy(zero_copy_only=False), text.index, dtype=bool)


def plain_numbers(text: pd.Series) -> np.ndarray | None:
    """The values, if every cell is a number as Python writes it. This is the quick, usual case."""
    try:
        return pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def bare(text: pd.Series) -> pd.Series:
    """Numbers without currency, per cent, spaces between thousands or an accountant's minus."""
    text = text.str.replace("\u2212", "-").str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    text = text.str.replace(f"^([+-]){_CURRENCY}", r"\1", regex=True)
    text = text.str.replace(_ORNAMENTS, "", regex=True)
    text = text.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    return text.mask(matches(text, _SPACED), text.str.replace(r"[^\d.,+-]", "", regex=True))


def unit_of(text: pd.Series) -> str:
    """The "kg" of "12 kg", if that follows every one of many different numbers."""
    unit = (
        re.fullmatch(r"[-+\d.,]+ ?([^\W\d][^\d]{0,7}|°[CF]?)", text.iloc[0])
        if len(text) > 10
        else None
    )
    return unit[1] if unit and text.str.endswith(unit[1]).all() else ""


def is_number(text: pd.Series) -> pd.Series:
    return matches(bare(text), "|".join([f"({_PLAIN})", *_WRITTEN_WITH.values()]))


def is_boolean(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(["true", "false"])


def reads_both_ways(text: pd.Series) -> pd.Series:
    return matches(text, _EITHER_MARK)


def decimal_mark(text: pd.Series) -> str | None:
    """The decimal mark that most of these bare cells show beyond doubt."""
    clear = text[~reads_both_ways(text)]
    points, commas = (int(matches(clear, _WRITTEN_WITH[mark]).sum()) for mark in ".,")
    return None if points == commas == 0 else "," if commas > points else "."


def to_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """Bare cells as floats, NaN where they are none. `decimal` settles only 1,234 and 1.234."""
    comma = matches(text, _WRITTEN_WITH[","])
    point = matches(text, _WRITTEN_WITH["."])
    comma, point = (comma, point & ~comma) if decimal == "," else (comma & ~point, point)
    text = text.mask(point, text.str.replace(",", ""))
    text = text.mask(comma, text.str.replace(".", "").str.replace(",", "."))
    return pd.Series(plain_numbers(text.where(matches(text, _PLAIN))), text.index)

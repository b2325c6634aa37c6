"""Weka's ARFF files."""

import re
from functools import partial
from itertools import takewhile
from pathlib import Path

import pandas as pd

from runner.data.formats.text import open_text, utf8_source
from runner.data.limits import check_size
from runner.data.options import DatasetOptions
from runner.data.table import Table, named_table

# Weka's tokens: quoted text, a brace, a comment, or a word. Commas and blanks only part them.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[{}]|%.*|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {  # Java's, longest first
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"},
    **{"d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f"},
    **{"a": "%p", "EEE": "%a", "XXX": "%z", "Z": "%z", "z": "%Z"},
}


def read_arff(path: Path, options: DatasetOptions) -> Table:
    """SciPy's reader knows neither strings nor sparse rows, and liac-arff knows no dates."""
    lines = filter(None, map(_tokens, open_text(utf8_source(path, options.encoding))))
    head = takewhile(lambda row: row[0].lower() != "@data", lines)
    if not (attributes := [row[1:] for row in head if row[0].lower() == "@attribute" and row[2:]]):
        raise ValueError("it has no @attribute")
    # A sparse row leaves out zeros and first labels.
    zeros = [kind[1] if kind[0] == "{" and kind[1:] else "0" for _, *kind in attributes]
    check_size(path.name, len(written := list(lines)) * len(zeros))
    rows = [_row(number, tokens, zeros) for number, tokens in enumerate(written, 1)]
    cells = pd.DataFrame(rows, columns=range(len(zeros)), dtype=object)
    columns = {at: _column(cells[at], *kind) for at, (_, *kind) in enumerate(attributes)}
    return named_table(path.name, pd.DataFrame(columns), [name for name, *_ in attributes])


def _tokens(line: str) -> list[str]:
    unescaped = partial(re.sub, r"\\(.)", lambda sign: _ESCAPES.get(sign[1], sign[1]))
    tokens = (token for token in _TOKEN.findall(line) if token[0] != "%")
    return [unescaped(token[1:-1]) if token[0] in "'\"" else token for token in tokens]


def _row(number: int, tokens: list[str], zeros: list[str]) -> list[str]:
    tokens = tokens[:-3] if tokens[3:] and tokens[-3::2] == ["{", "}"] else tokens  # its weight
    if tokens[0] == "{":
        given = dict(zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True))
        return [given.get(at, zero) for at, zero in enumerate(zeros)]
    if len(tokens) != len(zeros):
        raise ValueError(f"data row {number} has {len(tokens)} values for {len(zeros)} attributes")
    return tokens


def _column(column: pd.Series, kind: str, *details: str) -> pd.Series:
    column = column.mask(column == "?")
    if kind == "{":
        if len(odd := column[~column.isin(details)].dropna()):
            raise ValueError(f"data row {odd.index[0] + 1} has the undeclared label {odd.iloc[0]}")
        return column.astype("category")
    if kind.lower() == "date":
        field = "|".join(["'(.*?)'", *_DATE_FIELDS])
        form = re.sub(field, lambda one: _DATE_FIELDS.get(one[0], one[1]), " ".join(details))
        return pd.to_datetime(column, format=form or "ISO8601", utc=True)
    return column if kind.lower() == "string" else column.astype(float)

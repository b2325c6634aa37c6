"""CSV, TSV and space-separated text."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow

from runner.data.columns.cells import value_form
from runner.data.formats.body import cell_columns, table_below
from runner.data.formats.header import Row, extent, filled, find_header, head_length
from runner.data.options import DatasetOptions
from runner.data.table import Table
from runner.messages import InputError, Message, Private

_SNIFFED_CHARACTERS = 6000
_COLUMNS_AT_ONCE = 10_000  # Arrow takes 9 kB for each column while it reads
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SPACED_NUMBERS = re.compile(r"(?m)^ *([-+.\d][.\d]*(,\d+)?([eE][-+]?\d+)?( +|\r?$)){3}")


class Dialect(NamedTuple):
    sep: str  # " " for any run of blanks
    quote: str | None
    escape: str | None


def parse_delimited(name: str, text: str, options: DatasetOptions) -> Table:
    dialect = _dialect(text, options.sep)
    if dialect.sep == " ":
        text = "\n".join(" ".join(line.split()) for line in _lines(text))
    elif f'{dialect.sep} "' in text[:_SNIFFED_CHARACTERS]:  # Arrow wants no space before a quote
        text = re.sub(f'(?<={re.escape(dialect.sep)}) +(?="(?!"\\w))', "", text)
    head = list(islice(_rows(name, text, dialect), head_length(_width(text, dialect))))
    header = find_header(name, [row for row, _ in head], options)
    above = "".join(islice(_lines(text), head[header.start - 1][1] if header.start else 0))
    content = pa.py_buffer(text.encode())[len(above.encode()) :]
    if not (dialect.quote and text.find(dialect.quote, len(above)) >= 0):
        dialect = dialect._replace(quote=None)  # Arrow is quicker without
    try:
        body, ragged = _read_rows(content, dialect, header.width)
    except pa.ArrowInvalid:
        _check_quotes(name, text, dialect)
        raise
    del content, head
    line_end = above[-1:] or "\n"
    if dialect.quote and text.count(line_end, len(above)) > len(body) + len(ragged):
        _check_quotes(name, text, dialect)
    table = table_below(name, header, _with_ragged_rows(name, body, ragged, dialect))
    return replace(table, decimal="." if dialect.sep == "," else None)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _width(text: str, dialect: Dialect) -> int:
    return 1 + max((line.count(dialect.sep) for line in islice(_lines(text), 10)), default=0)


def _dialect(text: str, sep: str | None) -> Dialect:
    from clevercsv import Sniffer

    sep = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}.get(sep or "", sep)
    if sep and not (len(sep) == 1 and sep.isascii()):
        raise InputError(f"dataset.sep={sep} is not one ASCII character, tab or space.")
    lines = [line.rstrip("\r\n") for line in islice(_lines(text), 100) if line.strip()]
    lines = [line for line in lines if line[0] != "#"] or lines
    lines = lines[: max(4, _SNIFFED_CHARACTERS * len(lines) // sum(map(len, lines), 1))]
    sample = "\n".join(lines).replace("\0", "")
    if not sep and len(_SPACED_NUMBERS.findall(sample)) > len(lines) / 2:
        sep = " "  # the sniffer knows no runs of blanks
    found = Sniffer().sniff(sample, delimiters=sep or ",;\t|")
    sep = sep or (found and found.delimiter) or " "
    quote, escape = (found.quotechar, found.escapechar) if found else ("", "")
    # Tab-separated text is often written without quoting, and then has stray quotes in it.
    return Dialect(sep, quote or (None if sep == "\t" else '"'), escape or None)


def _rows(name: str, text: str, dialect: Dialect) -> Iterator[tuple[Row, int]]:
    """Each row, with the number of its last line. Raises at a quote that is out of place."""
    reader = csv.reader(
        _lines(text),
        delimiter=dialect.sep,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        skipinitialspace=True,
        strict=True,
    )
    done, limit = 0, csv.field_size_limit(2**30)  # a cell may hold a whole document
    try:
        for row in reader:
            yield [cell.strip() for cell in row], (done := reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{name}, line {done + 1}: a quote is out of place ({error}). Close it, and write a "
            "quote within a quoted cell twice."
        ) from None
    finally:
        csv.field_size_limit(limit)


def _check_quotes(name: str, text: str, dialect: Dialect) -> None:
    """An open quote swallows the lines after it, and only the csv module objects to that."""
    deque(_rows(name, text, dialect), maxlen=0)


def _read_rows(
    content: pa.Buffer, dialect: Dialect, width: int, threads: bool = True
) -> tuple[pa.Table, dict[int, str]]:
    """The rows of `width` cells, as text, and the other rows by their number."""
    ragged: dict[int, str] = {}

    def set_aside(row: arrow.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = list(map(str, range(width)))
    reading = arrow.ReadOptions(use_threads=threads, column_names=names)
    reading.block_size = min(2**30, max(2**22, 2**12 * width))  # many rows, however wide
    parsing = arrow.ParseOptions(
        delimiter=dialect.sep,
        quote_char=dialect.quote or False,
        escape_char=dialect.escape or False,
        newlines_in_values=bool(dialect.quote or dialect.escape),
        invalid_row_handler=set_aside,
    )
    as_text = arrow.ConvertOptions(null_values=[""], strings_can_be_null=True)
    columns, pool = [], pa.system_memory_pool()  # which gives memory back at once
    for start in range(0, width, _COLUMNS_AT_ONCE):
        as_text.include_columns = some = names[start : start + _COLUMNS_AT_ONCE]
        as_text.column_types = dict.fromkeys(some, pa.large_string())
        source = pa.BufferReader(content if content.size else b"\n")
        columns += arrow.read_csv(source, reading, parsing, as_text, pool).columns
    body = pa.table(columns, names)
    # Arrow numbers the rows only on one thread.
    return _read_rows(content, dialect, width, False) if ragged and threads else (body, ragged)


def _with_ragged_rows(
    name: str, body: pa.Table, ragged: dict[int, str], dialect: Dialect
) -> pa.Table:
    if not ragged:
        return body
    regular = np.setdiff1d(np.arange(len(body) + len(ragged)) + 1, list(ragged))
    last, width = regular.max(initial=0), body.num_columns
    rows = {at: next(_rows(name, text, dialect))[0] for at, text in ragged.items() if text.strip()}
    fitted = [_fit(name, at, row, width, at > last) for at, row in rows.items()]
    order = np.argsort(np.array([*regular, *rows]))
    return pa.concat_tables([body, cell_columns(fitted, width)]).take(order)


def _fit(name: str, number: int, row: Row, width: int, below_table: bool) -> Row:
    if not filled(row) or row[0].startswith("#"):
        return []
    if len(row) > width >= extent(row):
        return row[:width]
    if filled(row) == width:  # columns lined up with extra tabs
        return [cell for cell in row if cell]
    if below_table and filled(row) <= (width - 1) / 2 and not any(map(value_form, row)):
        return [" ".join(row)]  # a footnote
    problem = f"{name}, data row {number}: the table has {width} columns, but the row has"
    cure = "Add the missing cells, quote any cell that holds the separator, or set dataset.sep."
    start = Private(repr(", ".join(row)[:40]))
    raise InputError(Message(f"{problem} {len(row)} (it starts ", start, f"). {cure}"))

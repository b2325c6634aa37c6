"""CSV, TSV and space-separated text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from runner.data.columns.cells import BLANKS, as_floats
from runner.data.formats.body import cell_columns, fitted_rows, number_columns, table_below
from runner.data.formats.header import Header, Row, find_header
from runner.data.formats.text import Source, open_text
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name
from runner.messages import InputError

Dialect = dict[str, Any]  # arguments of `csv.reader`; the delimiter " " is any run of blanks

_SNIFFED_CHARACTERS = 1500  # and four times as many to learn how text is quoted
_COLUMNS_AT_ONCE = 10_000  # Arrow takes 9 kB for each column while it reads
_ALIGNED_NUMBERS = re.compile(r" *([-+.\d][.\d]*(,\d+)?([eE][-+]?\d+)?( +|$)){3}")


def parse_delimited(name: str, source: Source, options: DatasetOptions) -> Table:
    lines = [line.rstrip("\r\n") for line in open_text(source).readlines(2**18)[:200]]
    dialect = _dialect([line for line in lines if line.strip()], options)
    if dialect["delimiter"] == " ":
        source = pa.py_buffer("\n".join(map(" ".join, map(str.split, open_text(source)))).encode())
    header = find_header(name, (row for row, _ in _rows(name, source, dialect)), options)
    rows = _rows(name, source, dialect)
    above = max((line for _, line in islice(rows, header.start)), default=0)
    numbers, markers = number_columns(header, options)
    # Numbers are read as such, in half the time and memory, unless a later cell is no number.
    for floats in (numbers, []):
        with suppress(pa.ArrowInvalid):
            body = _read_strictly(source, dialect, header, above, floats, markers)
            break
    else:
        body = cell_columns(fitted_rows(name, (row for row, _ in rows), header.width), header.width)
    table = table_below(name, header, body, "." if dialect["delimiter"] == "," else None)
    return replace(table, markers=tuple(markers))


def _dialect(lines: list[str], options: DatasetOptions) -> Dialect:
    from clevercsv import Sniffer

    sep = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}.get(options.sep or "", options.sep)
    if sep and not (len(sep) == 1 and sep.isascii()):
        raise InputError(f"dataset.sep={sep} is not one ASCII character, tab or space.")
    lines = [line for line in lines if line[0] != "#"] or lines
    size = _SNIFFED_CHARACTERS * (4 if '"' in "".join(lines[1:]) else 1)
    lines = lines[: max(4, size * len(lines) // sum(map(len, lines), 1))]
    if not sep and sum(map(bool, map(_ALIGNED_NUMBERS.match, lines))) > len(lines) / 2:
        sep = " "  # the sniffer knows no runs of blanks
    found = Sniffer().sniff("\n".join(lines).replace("\0", ""), delimiters=sep or ",;\t|")
    sep = sep or (found and found.delimiter) or " "
    quote, escape = (found.quotechar, found.escapechar) if found else ("", "")
    if len(options.model_takes) == 1 and _is_list(lines, sep, *options.model_takes):
        sep, quote, escape = "\x1f", "", ""  # a separator that no text has
    # Tab-separated text is often written without quoting, and then has stray quotes in it.
    quote = quote or (None if sep == "\t" else '"')
    return {"delimiter": sep, "quotechar": quote, "escapechar": escape or None}


def _is_list(lines: list[str], sep: str, feature: str) -> bool:
    """Whether new rows hold nothing but a model's one feature, such as a sentence each."""
    rows = list(csv.reader(lines, delimiter=sep, skipinitialspace=True)) or [[]]
    [(width, count)] = Counter(map(len, rows)).most_common(1)
    is_table = width > 1 and count > 0.8 * len(rows)
    if named := [row for row in rows[:5] if find_name(feature, row) and (is_table or sep != " ")]:
        return len(named[0]) == 1
    return not is_table or (sep == " " and len(as_floats(rows[-1])) < width)


def _rows(name: str, source: Source, dialect: Dialect) -> Iterator[tuple[Row, int]]:
    """Each row, with the number of its last line. Raises at a quote that is out of place."""
    csv.field_size_limit(max(2**30, csv.field_size_limit()))  # a cell may hold a whole document
    reader, done = csv.reader(open_text(source), skipinitialspace=True, strict=True, **dialect), 0
    try:
        for row in reader:
            yield list(map(str.strip, row)), (done := reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{name}, line {done + 1}: a quote is out of place ({error}). Close it, and write a "
            "quote within a quoted cell twice."
        ) from None


def _read_strictly(
    source: Source, dialect: Dialect, header: Header, above: int, floats: list[int], gaps: set[str]
) -> pa.Table:
    """The rows after `above` lines, if all have the header's width and no quote is in doubt."""
    names, quote = list(map(str, range(header.width))), dialect["quotechar"]
    reading = arrow.ReadOptions(column_names=names, skip_rows=above)
    reading.block_size = min(2**30, max(2**22, 2**12 * len(names)))  # many rows, however wide
    parsing = arrow.ParseOptions(delimiter=dialect["delimiter"], quote_char=quote or False)
    parsing.escape_char, parsing.newlines_in_values = dialect["escapechar"] or False, bool(quote)
    missing = [*BLANKS, *gaps, *(f" {gap}" for gap in gaps)]
    cells = arrow.ConvertOptions(null_values=missing, decimal_point=header.decimal or ".")
    types = dict.fromkeys(names, pa.large_string()) | {str(at): pa.float64() for at in floats}
    cells.column_types, columns, pool = types, [], pa.system_memory_pool()  # which frees at once
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        cells.include_columns = names[start : start + _COLUMNS_AT_ONCE]
        columns += arrow.read_csv(pa.input_stream(source), reading, parsing, cells, pool).columns
    # Arrow does not object to an open quote that swallows lines, nor see one after a space.
    for chunk in (part for one in columns if quote and one.type != "double" for part in one.chunks):
        content = bytes(chunk.buffers()[2] or b"")
        spaced = quote.encode() in content and pc.starts_with(chunk, " ").true_count
        if spaced or b"\n" in content or b"\r" in content:
            raise pa.ArrowInvalid
    return pa.table(columns, names)

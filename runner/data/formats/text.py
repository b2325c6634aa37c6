"""Text files, plain or compressed, and the rows of CSV, TSV and space-separated text."""

import bz2
import codecs
import csv
import gzip
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BufferedReader, TextIOWrapper
from itertools import filterfalse, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from runner.data.columns.cells import BLANKS, as_floats, missing_markers, value_form
from runner.data.columns.roles import ID_NAME, POSTAL_NAME
from runner.data.columns.text import as_text
from runner.data.formats.layout import Header, Row, cell_columns, filled, find_header, table_below
from runner.data.limits import check_size
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name, listing, named_table
from runner.messages import InputError, Message, Private

Source: TypeAlias = Path | pa.Buffer  # of UTF-8 text, which can be read more than once
Dialect = dict[str, Any]  # arguments of `csv.reader`; the delimiter " " is any run of blanks

_BLOCK = 2**18
_ENOUGH_TO_REFUSE = 2**26  # unpacked bytes, beside which a decompressor's reading ahead is small
_SNIFFED_CHARACTERS = 1500
_COLUMNS_AT_ONCE = 10_000  # Arrow takes 9 kB for each column while it reads
_USUAL_MARKERS = {"NA", "N/A", "n/a", "null", "NULL"}
_ALIGNED_NUMBERS = re.compile(r" *([-+.\d][.\d]*(,\d+)?([eE][-+]?\d+)?( +|$)){3}")


def _zip_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__|$)", name)]
    if len(names) != 1:
        raise InputError(f"{file.name} holds {listing(names) or 'no file'}. Unpack the one to use.")
    return archive.open(names[0])


UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
UNPACKERS |= {".zst": partial(pa.input_stream, compression="zstd"), ".zip": _zip_member}


def utf8_source(path: Path, encoding: str | None) -> Source:
    """The file itself if it is UTF-8 already, so that it need never be in memory as a whole."""
    with path.open("rb") as file:
        stream = UNPACKERS.get(path.suffix.lower(), lambda plain: plain)(file)
        if not (start := stream.read(_BLOCK if stream is file else _ENOUGH_TO_REFUSE)):
            raise InputError(f"{path.name} is empty. Check the path.")
        block, size = start[:_BLOCK], len(start) * path.stat().st_size / file.tell()
        separators, lines = max(map(block.count, b",;\t|")), block.count(b"\n")
        cells = separators + lines if separators > lines / 2 else len(block.split())
        check_size(path.name, cells * size / len(block))
        source = path if stream is file else pa.py_buffer(start + stream.read())
    if codecs.lookup(encoding := encoding or _encoding(source)).name == "utf-8":
        return source
    return pa.py_buffer(pa.input_stream(source).read().decode(encoding).encode())


def open_text(source: Source) -> TextIOWrapper:
    return TextIOWrapper(pa.input_stream(source), "utf-8-sig", newline="")


def _parts(source: Source, size: int) -> Iterator[Callable[[], Any]]:
    """What opens each part of about this size, in whole lines."""
    with pa.input_stream(source) as stream, BufferedReader(pa.input_stream(source)) as file:
        while (start := file.tell()) < (end := stream.size()):
            stop = file.seek(min(start + size, end)) + len(file.readline())
            yield partial(stream.get_stream, start, stop - start)


def _encoding(source: Source) -> str:
    """Only text that is not ASCII tells encodings apart, so the first block of that is judged."""
    blocks = (part().read() for part in _parts(source, _BLOCK))
    if not (block := next(filterfalse(bytes.isascii, blocks), b"")):
        return "utf-8"
    from bs4 import UnicodeDammit

    block += b"\0" * (-len(block) % 4)  # completes a line break in UTF-16 or UTF-32
    return UnicodeDammit(block, user_encodings=["utf-8", "windows-1252"]).original_encoding or ""


def parse_delimited(name: str, source: Source, options: DatasetOptions) -> Table:
    lines = [line.rstrip("\r\n") for line in open_text(source).readlines(2**18)[:200]]
    dialect = _dialect([line for line in lines if line.strip()], options)
    if dialect["delimiter"] == " ":
        source = pa.py_buffer("\n".join(map(" ".join, map(str.split, open_text(source)))).encode())
    header = find_header(name, (row for row, _ in _rows(name, source, dialect)), options)
    rows = _rows(name, source, dialect)
    above = max((line for _, line in islice(rows, header.start)), default=0)
    numbers, markers = _number_columns(header, options)
    # Numbers are read as such, in half the time and memory, unless a later cell is no number.
    # Mostly that is a usual marker, which may pass unrecorded as long as no label has it too.
    for floats, late in ((numbers, set()), (numbers, _USUAL_MARKERS - markers), ([], set())):
        with suppress(pa.ArrowInvalid):
            parts = _read_strictly(source, dialect, header, above, floats, markers | late)
            body = pd.concat(parts, ignore_index=True)
            labels = (as_text(column) for _, column in body.select_dtypes(exclude=float).items())
            if not (late and any(column.isin(late).any() for column in labels)):
                break
    else:
        body = cell_columns(_fitted_rows(name, rows, header.width), header.width)
    pa.default_memory_pool().release_unused()
    table = table_below(name, header, body, "." if dialect["delimiter"] == "," else None)
    return replace(table, markers=tuple(markers))


def _dialect(lines: list[str], options: DatasetOptions) -> Dialect:
    from clevercsv import Sniffer

    sep = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}.get(options.sep or "", options.sep)
    if sep and not (len(sep) == 1 and sep.isascii()):
        raise InputError(f"dataset.sep={sep} is not one ASCII character, tab or space.")
    lines = [line for line in lines if line[0] != "#"] or lines
    # The sniffer is slow, so it gets a few lines from all over; but a quote may span adjacent ones.
    step = 1 + min(len(lines) // 4, sum(map(len, lines)) // _SNIFFED_CHARACTERS)
    some = lines[: 4 + 4 * len(lines) // step] if '"' in "".join(lines[1:]) else lines[::step]
    if not sep and sum(map(bool, map(_ALIGNED_NUMBERS.match, lines))) > len(lines) / 2:
        sep = " "  # the sniffer knows no runs of blanks
    found = Sniffer().sniff("\n".join(some).replace("\0", ""), delimiters=sep or ",;\t|")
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
) -> Iterator[pd.DataFrame]:
    """The rows after `above` lines, in parts. Raises at a row of another width or an odd cell."""
    names, quote = list(map(str, range(header.width))), dialect["quotechar"]
    reading = arrow.ReadOptions(column_names=names, skip_rows=above)
    reading.block_size = min(2**28, max(2**20, 2**12 * len(names)))  # many rows, however wide
    parsing = arrow.ParseOptions(delimiter=dialect["delimiter"], quote_char=quote or False)
    parsing.escape_char = dialect["escapechar"] or False
    missing = [*BLANKS, *gaps, *(f" {gap}" for gap in gaps)]
    cells = arrow.ConvertOptions(null_values=missing, decimal_point=header.decimal or ".")
    types = dict.fromkeys(names, pa.large_string()) | {str(at): pa.float64() for at in floats}
    cells.column_types = types
    for part in _parts(source, max(2**24, 2 * reading.block_size)):  # Arrow would hold them all
        columns = []
        for start in range(0, len(names), _COLUMNS_AT_ONCE):
            cells.include_columns = names[start : start + _COLUMNS_AT_ONCE]
            columns += arrow.read_csv(part(), reading, parsing, cells).columns
        if any(_is_doubtful(column, quote) for column in columns):
            raise pa.ArrowInvalid
        yield pa.table(columns, names).to_pandas(use_threads=False)
        reading.skip_rows = 0


def _is_doubtful(column: pa.ChunkedArray, quote: str | None) -> bool:
    """Arrow misreads nan as a number, an open quote, and a quote after a space."""
    if column.type == pa.float64():
        return np.isnan(pc.sum(column, min_count=0).as_py())
    content = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
    spaced = quote and quote.encode() in content and pc.any(pc.starts_with(column, " ")).as_py()
    return spaced or b"\n" in content or b"\r" in content


def _fitted_rows(name: str, rows: Iterator[tuple[Row, int]], width: int) -> Iterator[Row]:
    """Rows of any length as rows of this width. Raises at one that lacks cells or has too many."""
    refusal = None  # of a remark, which is in order only below the table
    for number, row in enumerate((row for row, _ in rows if row), 1):
        if len(row) >= width and not any(row[width:]):
            if refusal and any(row):
                raise refusal
            yield row
        elif not any(row) or row[0].startswith("#"):
            yield []
        elif filled(row) == width:  # columns lined up with extra tabs
            yield list(filter(None, row))
        else:
            problem = f"{name}, data row {number}: the table has {width} columns, but the row has "
            cure = "Add the missing cells, quote any that hold the separator, or set dataset.sep."
            start = Private(repr(", ".join(row)[:40]))
            error = InputError(Message(f"{problem}{len(row)} (it starts ", start, f"). {cure}"))
            if filled(row) > (width - 1) / 2 or any(map(value_form, row)):
                raise refusal or error
            refusal = refusal or error
            yield [" ".join(row)]


def _number_columns(header: Header, options: DatasetOptions) -> tuple[list[int], set[str]]:
    """The columns that start with bare numbers and are no labels, and the missing cells in them."""
    table = named_table("", pd.DataFrame(np.empty((0, header.width))), header.names)
    labels = {*filter(ID_NAME.fullmatch, table.names), *filter(POSTAL_NAME.fullmatch, table.names)}
    declared = (*options.time, *options.categorical, *options.text, *options.subgroups)
    for column in {options.target, options.group, options.fold, *declared} - {None}:
        with suppress(InputError):  # which is raised again once the table is read
            labels.add(table.find(column, ""))
    # Neither 007 nor a whole number that a float would round.
    bare = re.compile(rf"(?!0\d+$)[-+]?(\d{{1,15}}|\d*[{header.decimal or '.'}]\d+)([eE][-+]?\d+)?")
    numbers, markers, missing = [], set(), missing_markers(options.na_values)
    for at, (name, *cells) in enumerate(zip(table.names, *header.sample, strict=False)):
        others = set(filterfalse(bare.fullmatch, cells))
        is_number = others != set(cells) and missing.issuperset(map(str.lower, others))
        if is_number and name not in labels and not options.model_takes:
            numbers.append(at)
            markers |= others
    return numbers, markers

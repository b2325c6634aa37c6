"""Text files: CSV, TSV and space-separated, plain or compressed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from runner.config.schema import DatasetConfig
from runner.data.cells import as_text, plain_numbers, reads_both_ways
from runner.data.layout import HEAD_ROWS, Layout, Row, find_layout, finish, table_of_rows
from runner.data.table import Table, listing, named_table
from runner.messages import InputError

_ENCODING_BYTES = 2**22
_DIALECT_CHARACTERS = 10_000
_SPACED_NUMBERS = re.compile(r"(?m)^ *([-+.\deE]+ +){3}")


def _zip_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__|$)", name)]
        if len(names) != 1:
            raise InputError(
                f"{path.name} holds {listing(names) or 'no file'}. Unpack the one to use."
            )
        return archive.open(names[0])


OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
    ".zip": _zip_member,
}


def _open_bytes(path: Path) -> IO[bytes]:
    opener = OPENERS.get(path.suffix.lower())
    return opener(path) if opener else path.open("rb")


def open_text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    encoding = encoding or _encoding(path)
    if re.fullmatch(r"(?i)ascii|utf[-_]?8", encoding):
        encoding = "utf-8-sig"  # the same, but for a byte-order mark
    return io.TextIOWrapper(_open_bytes(path), encoding)


def _encoding(path: Path) -> str:
    with _open_bytes(path) as stream:
        head = stream.read(_ENCODING_BYTES)
    if len(head) == _ENCODING_BYTES and (end := head.rfind(b"\n")) > 0:
        head = head[: end + end % 2]  # whole characters, also in UTF-16
    if (best := from_bytes(head).best()) is None:
        raise InputError(f"{path.name} is not text, or needs dataset.encoding to be set.")
    return best.encoding


def read_delimited(path: Path, options: DatasetConfig) -> Table:
    with open_text(path, options.encoding) as stream:
        lines = list(islice(stream, HEAD_ROWS))
        sep, quote = _dialect(lines, options.sep)
        encoding = stream.encoding
    with open_text(path, encoding) as stream:
        rows = _rows(path.name, stream, sep, quote)
        head = list(islice(rows, HEAD_ROWS + 1))
        table = None
        if len(head) > HEAD_ROWS:
            table = _read_regular(path, encoding, (sep, quote), head, options)
        table = table or table_of_rows(path.name, [*head, *rows], options)
    return replace(table, decimal="." if sep == "," else table.decimal)


def _dialect(lines: list[str], told: str | None) -> tuple[str, str | None]:
    """The separator (" " for any run of blanks) and the quote."""
    from clevercsv import Sniffer

    told = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}.get(told or "", told)
    if told and len(told) != 1:
        raise InputError(f"dataset.sep={told} is not one character. Use one, or tab, or space.")
    lines = [line for line in lines if line.strip()]
    count = max(5, _DIALECT_CHARACTERS * len(lines) // max(1, sum(map(len, lines))))
    sample = "".join(lines[:count])
    dialect = Sniffer().sniff(sample, delimiters=told or ",;\t|")
    sep = told or (dialect and dialect.delimiter) or " "
    if not told and len(_SPACED_NUMBERS.findall(sample)) > sample.count("\n") / 2:
        sep = " "  # what would be one column is really a table
    quote = dialect.quotechar if dialect else ""
    # Tab-separated text is often written without quoting, and then has stray quotes in it.
    return sep, quote or (None if sep == "\t" else '"')


def _rows(name: str, lines: Iterable[str], sep: str, quote: str | None) -> Iterator[Row]:
    if sep == " ":
        lines = (" ".join(line.split()) for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=sep, quotechar=quote, quoting=quoting, skipinitialspace=True, strict=True
    )
    done = 0
    try:
        for row in reader:
            yield row
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {done + 1}: a quote is out of place ({error}). Close it, and write a "
            "quote within a quoted cell twice."
        ) from None


def _read_regular(
    path: Path,
    encoding: str,
    dialect: tuple[str, str | None],
    head: list[Row],
    options: DatasetConfig,
) -> Table | None:
    """Arrow's quick reading, which serves where each line is a row of the same width."""
    from pyarrow import csv as arrow

    layout = find_layout(path.name, head, options)
    sep, quote = dialect
    names = [str(position) for position in range(layout.width)]
    read = arrow.ReadOptions(
        column_names=names, skip_rows=layout.start, encoding=encoding.removesuffix("-sig")
    )
    parse = arrow.ParseOptions(delimiter=sep, quote_char=quote or False)
    for floats in dict.fromkeys([_float_columns(head, layout, options), ()]):
        types = {name: pa.float64() if name in floats else pa.large_string() for name in names}
        convert = arrow.ConvertOptions(column_types=types, null_values=[""])
        try:
            with _open_bytes(path) as stream:
                columns = arrow.read_csv(stream, read, parse, convert)
        except pa.ArrowInvalid:
            continue
        text = {pa.large_string(): pd.StringDtype("pyarrow")}
        frame = columns.to_pandas(types_mapper=text.get, split_blocks=True, self_destruct=True)
        if any(frame[name].str.contains('\n|^ +"').any() for name in names if name not in floats):
            return None
        return replace(finish(path.name, frame, layout), decimal="." if floats else None)
    return None


def _float_columns(head: list[Row], layout: Layout, options: DatasetConfig) -> tuple[str, ...]:
    """Columns of plain fractions, which need not be held as text first. Labels always are."""
    body = [row for row in head[layout.start :] if len(row) == layout.width]
    table = named_table("", pd.DataFrame(body, columns=range(layout.width)), layout.header)
    labels = set()
    for column in (options.target, options.group, *options.categorical, *options.text):
        try:
            labels.add(column is not None and table.find(column, ""))
        except InputError:
            continue  # reported once the table has been read
    fractions = []
    for position, name in enumerate(table.names):
        text = as_text(table.cells[name])
        text = text[text != ""]
        if name in labels or options.decimal == "," or plain_numbers(text) is None:
            continue
        if (text.str.contains(".", regex=False) & ~reads_both_ways(text)).any():
            fractions.append(str(position))
    return tuple(fractions)

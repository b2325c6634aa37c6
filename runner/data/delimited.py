"""Text files: CSV, TSV and space-separated, plain or compressed."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from runner.data.cells import NUMBER_GAPS
from runner.data.layout import HEAD_ROWS, Row, as_grid, find_layout, finish, table_of_rows
from runner.data.options import DatasetOptions
from runner.data.plain import Plain, plain_columns
from runner.data.table import Table, listing
from runner.messages import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits; the last fits most
_ENCODING_BYTES = 2**22
_DIALECT_CHARACTERS = 6000
_SPACED_NUMBERS = re.compile(r"(?m)^ *([-+.\d][.\d]*(,\d+)?([eE][-+]?\d+)?( +|$)){3}")


class Dialect(NamedTuple):
    sep: str  # " " for any run of blanks
    quote: str | None
    escape: str | None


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
    encoding = codecs.lookup(encoding or _encoding(path)).name
    if encoding in {"ascii", "utf-8"}:
        encoding = "utf-8-sig"  # the same, but for a byte-order mark
    return io.TextIOWrapper(_open_bytes(path), encoding)


def _encoding(path: Path) -> str:
    with _open_bytes(path) as stream:
        head = stream.read(_ENCODING_BYTES)
    if len(head) == _ENCODING_BYTES and (end := head.rfind(b"\n")) > 0:
        head = head[: end + end % 2]  # whole characters, also in UTF-16
    # A table has too few words to tell one code page from another, or to be judged as prose.
    if not (possible := from_bytes(head, cp_isolation=_ENCODINGS, threshold=5)):
        raise InputError(
            f"{path.name} is neither Unicode nor Western European text. Set dataset.encoding."
        )
    return min((match.encoding for match in possible), key=_ENCODINGS.index)


def read_delimited(path: Path, options: DatasetOptions) -> Table:
    with open_text(path, options.encoding) as stream:
        lines = list(islice(stream, HEAD_ROWS))
        dialect = _dialect(lines, options.sep)
        encoding = stream.encoding
    with open_text(path, encoding) as stream, _long_cells():
        rows = _rows(path.name, stream, dialect)
        head = list(islice(rows, HEAD_ROWS + 1))
        table = None
        if len(head) > HEAD_ROWS:
            table = _read_regular(path, encoding, dialect, head, options)
        table = table or table_of_rows(path.name, [*head, *rows], options)
    return replace(table, decimal=table.decimal or ("." if dialect.sep == "," else None))


def _dialect(lines: list[str], told: str | None) -> Dialect:
    from clevercsv import Sniffer

    told = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}.get(told or "", told)
    if told and len(told) != 1:
        raise InputError(f"dataset.sep={told} is not one character. Use one, or tab, or space.")
    lines = [line for line in lines if line.strip()]
    count = max(5, _DIALECT_CHARACTERS * len(lines) // max(1, sum(map(len, lines))))
    sample = "".join(lines[:count]).replace("\0", "")
    dialect = Sniffer().sniff(sample, delimiters=told or ",;\t|")
    sep = told or (dialect and dialect.delimiter) or " "
    if not told and len(_SPACED_NUMBERS.findall(sample)) > sample.count("\n") / 2:
        sep = " "  # what would be one column is really a table
    quote, escape = (dialect.quotechar, dialect.escapechar) if dialect else ("", "")
    # Tab-separated text is often written without quoting, and then has stray quotes in it.
    return Dialect(sep, quote or (None if sep == "\t" else '"'), escape or None)


def _single_spaced(line: str) -> str:
    return " ".join(line.split())


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module's limit is shared by the whole process, and too low for a document."""
    before = csv.field_size_limit(2**30)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _rows(name: str, lines: Iterable[str], dialect: Dialect) -> Iterator[Row]:
    reader = csv.reader(
        map(_single_spaced, lines) if dialect.sep == " " else lines,
        delimiter=dialect.sep,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        skipinitialspace=True,
        strict=True,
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
    path: Path, encoding: str, dialect: Dialect, head: list[Row], options: DatasetOptions
) -> Table | None:
    """Arrow's quick reading, which serves where each line is a row of the same width."""
    layout = find_layout(path.name, head, options)
    grid = as_grid([row for row in head[layout.start :] if len(row) == layout.width], layout)
    for plain in dict.fromkeys([plain_columns(grid, layout.header, options), Plain()]):
        try:
            with _open_for_arrow(path, encoding, dialect.sep) as stream:
                frame = _arrow_frame(stream, dialect, layout.start, _types(grid, plain), plain)
        except pa.ArrowInvalid:
            continue
        text = frame.drop(columns=frame.columns[list(plain.positions)])
        if any(column.str.contains('\n|^ +"').any() for _, column in text.items()):
            return None  # quoting that only the strict reader can judge
        return finish(path.name, frame, layout, plain)
    return None


def _open_for_arrow(path: Path, encoding: str, sep: str) -> Any:
    """UTF-8 with one character between cells."""
    if sep == " ":
        with open_text(path, encoding) as lines:
            return pa.BufferReader("\n".join(map(_single_spaced, lines)).encode())
    stream = _open_bytes(path) if path.suffix.lower() in OPENERS else pa.OSFile(str(path))
    return pa.transcoding_input_stream(
        pa.input_stream(stream), encoding.removesuffix("-sig"), "utf-8"
    )


def _types(head: np.ndarray, plain: Plain) -> dict[str, pa.DataType]:
    """Floats where that is safe, and a dictionary for text that repeats."""
    repeating, floats = pa.dictionary(pa.int32(), pa.string()), set(plain.positions)
    return {
        str(at): pa.float64()
        if at in floats
        else repeating
        if len(set(column)) < len(column)
        else pa.large_string()
        for at, column in enumerate(head.T)
    }


def _arrow_frame(
    stream: Any, dialect: Dialect, start: int, types: dict[str, pa.DataType], plain: Plain
) -> pd.DataFrame:
    from pyarrow import csv as arrow

    gaps = [form for gap in NUMBER_GAPS for form in (gap, gap.upper(), f" {gap}")]
    block = max(2**22, 2**11 * len(types))  # many rows, however wide they are
    columns = arrow.read_csv(
        stream,
        arrow.ReadOptions(column_names=list(types), skip_rows=start, block_size=block),
        arrow.ParseOptions(
            delimiter=dialect.sep,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
        ),
        arrow.ConvertOptions(
            column_types=types, null_values=[*gaps, *plain.gaps], decimal_point=plain.decimal or "."
        ),
    )
    text = {pa.large_string(): pd.StringDtype("pyarrow")}
    frame = columns.to_pandas(types_mapper=text.get, split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    return frame

"""The text of a file, plain or compressed."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from functools import partial
from io import BufferedReader, TextIOWrapper
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any, TypeAlias

import pyarrow as pa

from runner.data.limits import check_size
from runner.data.table import listing
from runner.messages import InputError

Source: TypeAlias = Path | pa.Buffer  # of UTF-8 text, which can be read more than once

_BLOCK = 2**18
_ENOUGH_TO_REFUSE = 2**26  # unpacked bytes, beside which a decompressor's reading ahead is small


def _zip_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__|$)", name)]
    if len(names) != 1:
        raise InputError(f"{file.name} holds {listing(names) or 'no file'}. Unpack the one to use.")
    return archive.open(names[0])


UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".zip": _zip_member,
}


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


def _encoding(source: Source) -> str:
    """Only text that is not ASCII tells encodings apart, so the first block of that is judged."""
    with BufferedReader(pa.input_stream(source)) as file:
        blocks = iter(lambda: file.read(_BLOCK) + file.readline(), b"")
        if not (block := next(filterfalse(bytes.isascii, blocks), b"")):
            return "utf-8"
    from bs4 import UnicodeDammit

    block += b"\0" * (-len(block) % 4)  # completes a line break in UTF-16 or UTF-32
    return UnicodeDammit(block, user_encodings=["utf-8", "windows-1252"]).original_encoding or ""

"""The text of a file, plain or compressed."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from runner.data.limits import MAX_DENSE_CELLS, check_size
from runner.data.table import listing
from runner.messages import InputError

_BLOCK = 2**20
_READ_AHEAD = 2**18  # twice what any of the decompressors reads ahead
_ENOUGH_TO_REFUSE = 2**26  # unpacked bytes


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


def read_text(path: Path, encoding: str | None) -> str:
    from bs4 import UnicodeDammit

    unpack = UNPACKERS.get(path.suffix.lower(), lambda file: file)
    with path.open("rb") as file:
        _check_cells(path, file, unpack(file))
    with path.open("rb") as file:
        content = unpack(file).read()
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff")
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _check_cells(path: Path, file: IO[bytes], unpacked: IO[bytes]) -> None:
    """Project the number of cells from the file's start, and read on only while it is in doubt."""
    if not (block := unpacked.read(_BLOCK)):
        raise InputError(f"{path.name} is empty. Check the path.")
    separators, lines = max(map(block.count, b",;\t|")), block.count(b"\n")
    per_byte = (separators + lines if separators > lines / 2 else len(block.split())) / len(block)
    done = 0
    while block:
        done += len(block)
        cells = per_byte * done * path.stat().st_size / file.tell()
        if done >= _ENOUGH_TO_REFUSE:
            check_size(path.name, cells)
        if cells < MAX_DENSE_CELLS / 4 and file.tell() > _READ_AHEAD:
            return
        block = unpacked.read(_BLOCK)

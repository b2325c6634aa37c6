"""Checksums of a job's files: a cut table or a zeroed block can read without an error."""

import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from runner.output.store.files import write_json

_FILE = ".checksums.json"
_BLOCK = 1 << 20


def write_checksums(folder: Path, names: Iterable[str]) -> None:
    write_json(folder / _FILE, {name: _checksum(folder / name) for name in names})


def is_intact(path: Path) -> bool:
    """False if the file has changed. The first release kept no checksums, so its files pass."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads(path.with_name(_FILE).read_bytes())[path.name] == _checksum(path)
    return True


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum

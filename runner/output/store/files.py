"""Writing files that appear whole or not at all, and that a spreadsheet can open safely."""

import errno
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.messages import InputError, JobError

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial-"
RESULT = "result.json"
TICKET = ".tracking.json"

# Apostrophes count as a start too, so that two different cells never come out the same.
_FORMULA = re.compile(r"'*[\t\r]|['\s]*[=+\-@]")
_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_atomically(path: Path, content: str | bytes | Callable[[Path], object]) -> None:
    """Write text, bytes, or whatever a function writes to the path that it is given.

    The content is on the disk before it gets its name, so a power cut leaves no half file either.
    """
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        with explaining_faults(path):
            if callable(content):
                content(partial)
            else:
                partial.write_bytes(content.encode() if isinstance(content, str) else content)
            flush(partial)
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def flush(path: Path) -> None:
    with path.open("r+b") as file:  # Windows flushes only what is open for writing
        os.fsync(file.fileno())


@contextmanager
def explaining_faults(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into a message with a cure."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = "the disk is full. Free some space and run the same command again"
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            cause = "the folder is read-only. Choose one that you may write to"
        else:
            cause = error.strerror or str(error)
        raise JobError(f"Cannot write {path}: {cause}.") from error


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path, cure: str) -> dict[str, Any]:
    """The mapping that `write_json` wrote. `cure` ends the message for a damaged file."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {cure}") from None
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged. {cure}")
    return content


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table as UTF-8, without its index, so that no cell can become a formula."""
    import pyarrow as pa
    from pyarrow import csv

    columns = [_cells(column) for _, column in table.items()]
    safe = pa.table(columns, names=[inert(str(name)) for name in table.columns])
    write_atomically(path, lambda partial: csv.write_csv(safe, partial))


def inert(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would run it. Numbers stay as they are."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _cells(column: "pd.Series") -> Any:
    import pyarrow as pa

    if column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True)
    codes, values = column.factorize()
    texts = pa.array([inert(str(value)) for value in values], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))

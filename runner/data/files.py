"""A file of any supported format as a table."""

import datetime as dt
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from runner.data.delimited import OPENERS, open_text, read_delimited
from runner.data.layout import table_of_rows
from runner.data.memory import as_table, pair_table
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name, listing, named_table
from runner.messages import InputError

_DAMAGED = (OSError, ValueError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)
_FOREIGN = {  # which would otherwise be taken for text, and get a misleading message
    *(".dta", ".sav", ".sas7bdat", ".xpt", ".rds", ".rda", ".rdata", ".mat", ".h5", ".feather"),
    *(".json", ".jsonl", ".xml", ".pkl", ".db", ".sqlite", ".numbers", ".pdf"),
}


def read_table(path: Path, options: DatasetOptions) -> Table:
    plain = path.with_suffix("") if path.suffix.lower() in OPENERS else path
    read = _READERS.get(plain.suffix.lower(), read_delimited)
    if not (path.is_file() or (read is _parquet and path.is_dir())):
        raise InputError(f"There is no file {path}. Check the path.")
    if plain.suffix.lower() in _FOREIGN:
        raise InputError(
            f"{path.name}: {plain.suffix} files are not read. Save the table as CSV or Parquet."
        )
    try:
        table = read(path, options)
    except InputError:
        raise
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name} cannot be decoded ({error}). Set dataset.encoding, such as cp1252."
        ) from None
    except _DAMAGED as error:
        raise _unreadable(path, error) from None
    if table.cells.empty:
        raise InputError(f"{path.name} is empty. Check the path.")
    return table


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path.name} cannot be read ({error}). Check that it is whole and of the format that its "
        "name says."
    )


def _parquet(path: Path, options: DatasetOptions) -> Table:
    return as_table(path.name, pd.read_parquet(path))


def _numpy(path: Path, options: DatasetOptions) -> Table:
    """One matrix, or an archive of a matrix and a vector: X and y."""
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return as_table(path.name, loaded)
    with loaded:
        arrays = dict(loaded)
    if len(arrays) == 1:
        return as_table(path.name, *arrays.values())
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    if len(matrices) != 1:
        raise InputError(
            f"{path.name} holds the arrays {listing(arrays)}. Save one matrix, alone or with "
            "vectors of one value a row: numpy.savez(path, X=X, y=y)."
        )
    matrix = arrays.pop(matrices[0])
    table = as_table(path.name, matrix)
    for name, array in arrays.items():
        if array.size == len(matrix):
            table = pair_table(path.name, table.cells, pd.Series(array.ravel(), name=name))[0]
    return table


def _excel(path: Path, options: DatasetOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = _sheet_names(path, book, options.sheet)
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            values = max(sheets, key=lambda sheet: sheet.height * sheet.width).to_python()
    except CalamineError as error:
        raise _unreadable(path, error) from None
    rows = [[_cell_text(cell) for cell in row] for row in values]
    table = table_of_rows(path.name, rows, options)
    return replace(table, decimal=table.decimal or ".")


def _sheet_names(path: Path, book: Any, wanted: str | int | None) -> list[str]:
    """The sheet that was asked for, or all that are in view."""
    from python_calamine import SheetVisibleEnum

    names = book.sheet_names
    if wanted is None:
        shown = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        return shown or names
    if match := find_name(str(wanted), names):
        return [match]
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return [names[wanted]]
    raise InputError(
        f"dataset.sheet: {path.name} has no sheet {wanted!r}. It has {listing(names)}."
    )


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, dt.timedelta):
        return str(cell).rpartition(" ")[2]
    return str(cell)


def _arff(path: Path, options: DatasetOptions) -> Table:
    import arff

    try:
        with open_text(path, options.encoding) as stream:
            content = arff.load(map(_plain_attribute, stream))
    except arff.ArffException as error:
        raise _unreadable(path, error) from None
    names, types = zip(*content["attributes"], strict=True)
    frame = pd.DataFrame(content["data"], columns=range(len(names)))
    dtypes = {at: "category" if isinstance(kind, list) else float for at, kind in enumerate(types)}
    frame = frame.astype({at: dtypes[at] for at, kind in enumerate(types) if kind != "STRING"})
    return named_table(path.name, frame, names)


def _plain_attribute(line: str) -> str:
    """Weka's dates and ranges, which the library refuses, as plain strings and numbers."""
    if not line.lstrip().lower().startswith("@attribute"):
        return line
    line = re.sub(r"(?i)^\s*@attribute\s+('[^']*'|\"[^\"]*\"|[^\s{]+)\s*", r"@attribute \1 ", line)
    line = re.sub(r"(?i)^(@attribute (?:'[^']*'|\"[^\"]*\"|\S+)) date\b.*", r"\1 string", line)
    return re.sub(r"(?i) (real|integer|numeric)\s*[\[(%].*", r" \1", line)


_READERS: dict[str, Callable[[Path, DatasetOptions], Table]] = {
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".npy", ".npz"], _numpy),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _excel),
    ".arff": _arff,
}

"""A file of any supported format as a table."""

import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from runner.data.formats.arff import read_arff
from runner.data.formats.delimited import parse_delimited
from runner.data.formats.memory import as_table, pair_table
from runner.data.formats.sheets import read_sheet
from runner.data.formats.statistical import STATISTICAL_READERS, read_statistical
from runner.data.formats.text import UNPACKERS, open_text, utf8_source
from runner.data.limits import check_size
from runner.data.options import DatasetOptions
from runner.data.table import Table, listing
from runner.messages import InputError, Message, Private

_DAMAGED = (OSError, ValueError, EOFError, RecursionError, pa.ArrowException)
_BADLY_PACKED = (zipfile.BadZipFile, lzma.LZMAError, zlib.error)
_FOREIGN = {  # which would otherwise be taken for text, and get a misleading message
    *(".rds", ".rda", ".rdata", ".mat", ".h5", ".xml", ".pkl", ".db", ".sqlite", ".numbers", ".pdf")
}
# LIBSVM files often have no extension, but their lines are unmistakable: 1 3:0.5 7:1.2
_LIBSVM = re.compile(r"(?>(#.*|[-+.\d]+ *\r?)\n)*[-+.\de]+( qid:\d+)?( \d+:[-+.\deE]+)+ *[#\r\n]")


def read_table(path: Path, options: DatasetOptions) -> Table:
    suffix = (path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).suffix.lower()
    read = _READERS.get(suffix, _text)
    if not (path.is_file() or (read is _parquet and path.is_dir())):
        close = get_close_matches(path.name, [one.name for one in path.parent.glob("*")], 1, 0.8)
        hint = f"Did you mean {close[0]}?" if close else "Check the path."
        raise InputError(f"There is no file {path}. {hint}")
    if suffix in _FOREIGN:
        raise InputError(f"{path.name}: {suffix} files are not read. Save it as CSV or Parquet.")
    try:
        table = read(path, options)
    except InputError:
        raise
    except (*_DAMAGED, *_BADLY_PACKED, LookupError) as error:
        cure = "Check that it is whole and of the format that its name says."
        if isinstance(error, UnicodeError | LookupError):
            cure = "Set dataset.encoding to the file's encoding, such as cp1252."
        problem = f"{path.name} cannot be read ("
        raise InputError(Message(problem, Private(error), f"). {cure}")) from None
    if table.cells.empty:
        raise InputError(f"{path.name} is empty. Check the path.")
    return table


def _text(path: Path, options: DatasetOptions) -> Table:
    source = utf8_source(path, options.encoding)
    if not _LIBSVM.match("".join(open_text(source).readlines(2**16))):
        return parse_delimited(path.name, source, options)
    from sklearn.datasets import load_svmlight_file

    lines = BytesIO(open_text(source).read().replace("\r", "\n").encode())
    x, y = load_svmlight_file(lines, zero_based=True)
    first = int(0 not in x.indices)  # columns are named by the file's own indices
    cells = as_table(path.name, x[:, first:]).cells.rename(columns=lambda at: f"x{int(at) + first}")
    cells.insert(0, "target", y)
    return Table(path.name, cells, sparse=True, implied={"target": "target"})


def _json(path: Path, options: DatasetOptions) -> Table:
    """Records: in a list, under one key or one to a line. Or the columns that pandas writes."""
    text = open_text(utf8_source(path, options.encoding)).read()
    content: Any = json.loads("[" + re.sub(r"}\s*[\r\n](?=\s*{)", "},\n", text) + "]")
    content = content[0] if len(content) == 1 else content
    if isinstance(content, dict):
        if {"columns", "data"} <= content.keys():
            return as_table(path.name, pd.DataFrame(content["data"], columns=content["columns"]))
        lists = [one for one in content.values() if isinstance(one, list) and _are_records(one)]
        if lists or not all(isinstance(one, list | dict) for one in content.values()):
            content = max(lists, key=len, default=[content])
        elif all(map(str.isdecimal, content)) and _are_records(list(content.values())):
            content = list(content.values())  # by row number
    records = isinstance(content, list) and _are_records(content)
    if not (records or isinstance(content, dict) or np.ndim(content) == 2):
        raise ValueError("it holds no list of records")
    return as_table(path.name, pd.json_normalize(content) if records else content)


def _are_records(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, dict) for item in items)


def _parquet(path: Path, options: DatasetOptions) -> Table:
    from pyarrow import parquet

    # Spark's timestamps would overflow as nanoseconds.
    source = parquet.ParquetDataset(path, coerce_int96_timestamp_unit="us")
    files = [part.metadata for part in source.fragments]
    groups = [file.row_group(at) for file in files for at in range(file.num_row_groups)]
    cells = sum(one.column(at).num_values for one in groups for at in range(one.num_columns))
    check_size(path.name, cells)
    return as_table(path.name, source.read(use_pandas_metadata=True))


def _feather(path: Path, options: DatasetOptions) -> Table:
    from pyarrow import dataset

    source = dataset.dataset(path, format="feather")
    check_size(path.name, source.count_rows() * len(source.schema))
    return as_table(path.name, source.to_table())


def _npy(path: Path, options: DatasetOptions) -> Table:
    check_size(path.name, np.load(path, mmap_mode="r").size)
    return as_table(path.name, np.load(path))


def _npz(path: Path, options: DatasetOptions) -> Table:
    """A matrix, with each vector beside it as a further column."""
    with zipfile.ZipFile(path) as archive:
        for member in map(archive.open, archive.namelist()):
            np.lib.format.read_magic(member)
            check_size(path.name, np.prod(np.lib.format.read_array_header_1_0(member)[0], 0, float))
    with np.load(path) as loaded:
        arrays = dict(loaded)
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    if len(arrays) != 1 and len(matrices) != 1:
        raise InputError(
            f"{path.name} holds the arrays {listing(arrays)}. Save one matrix, alone or with "
            "vectors of one value a row: numpy.savez(path, X=X, y=y)."
        )
    table = as_table(path.name, arrays.pop([*matrices, *arrays][0]))
    for name, array in arrays.items():
        if array.size == len(table.cells):
            column = as_table(name, array.ravel()).cells.set_axis([name], axis="columns")
            table = pair_table(path.name, table.cells, column)
    return replace(table, implied={"target": "y"} if "y" in table.names else {})


_READERS: dict[str, Callable[[Path, DatasetOptions], Table]] = {
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".feather", ".arrow"], _feather),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _json),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_sheet),
    **dict.fromkeys(STATISTICAL_READERS, read_statistical),
    ".arff": read_arff,
    ".npy": _npy,
    ".npz": _npz,
}

"""A file of any supported format as a table: one reader for each format."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from runner.data.columns.cells import cell_text
from runner.data.formats.arff import read_arff
from runner.data.formats.layout import cell_columns, find_header, table_below
from runner.data.formats.memory import as_table, pair_table
from runner.data.formats.text import UNPACKERS, open_text, parse_delimited, utf8_source
from runner.data.limits import check_size
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name, listing
from runner.messages import InputError, Message, Private

# These would otherwise be taken for text, and get a misleading message.
_FOREIGN = re.compile(r"\.(rds|rda|rdata|mat|h5|xml|pkl|db|sqlite|numbers|pdf)")
# LIBSVM files often have no extension, but their lines are unmistakable: 1 3:0.5 7:1.2
_LIBSVM = re.compile(r"(?>(#.*|[-+.\d]+ *\r?)\n)*[-+.\de]+( qid:\d+)?( \d+:[-+.\deE]+)+ *[#\r\n]")


def read_table(path: Path, options: DatasetOptions) -> Table:
    suffix = (path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).suffix.lower()
    read = _READERS.get(suffix, _text)
    if not (path.is_file() or (read is _parquet and path.is_dir())):
        close = get_close_matches(path.name, [one.name for one in path.parent.glob("*")], 1, 0.8)
        hint = f"Did you mean {close[0]}?" if close else "Check the path."
        raise InputError(f"There is no file {path}. {hint}")
    if _FOREIGN.fullmatch(suffix):
        raise InputError(f"{path.name}: {suffix} files are not read. Save it as CSV or Parquet.")
    try:
        table = read(path, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cure = "Check that it is whole and of the format that its name says."
        if isinstance(error, UnicodeError) or type(error) is LookupError:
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
        lists = [one for one in content.values() if _are_records(one)]
        if lists or not all(isinstance(one, list | dict) for one in content.values()):
            content = max(lists, key=len, default=[content])
        elif all(map(str.isdecimal, content)) and _are_records([*content.values()]):
            content = [*content.values()]  # by row number
    return as_table(path.name, pd.json_normalize(content) if _are_records(content) else content)


def _are_records(items: Any) -> bool:
    return isinstance(items, list) and {type(item) for item in items} == {dict}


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


def _numpy(path: Path, options: DatasetOptions) -> Table:
    """A matrix, with each vector beside it in an archive as a further column."""
    if isinstance(loaded := np.load(path, mmap_mode="r"), np.ndarray):
        check_size(path.name, loaded.size)
        return as_table(path.name, np.load(path))
    with loaded:
        for member in map(loaded.zip.open, loaded.zip.namelist()):
            np.lib.format.read_magic(member)
            check_size(path.name, np.prod(np.lib.format.read_array_header_1_0(member)[0], 0, float))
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
            table = pair_table(path.name, table.cells, array.ravel(), name)
    return replace(table, implied={"target": "y"} if "y" in table.names else {})


def _sheet(path: Path, options: DatasetOptions) -> Table:
    """The sheet that is asked for or the largest in view, as the text that a CSV would hold."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        names, wanted, visible = book.sheet_names, options.sheet, SheetVisibleEnum.Visible
        chosen = [one.name for one in book.sheets_metadata if one.visible == visible]
        if wanted is not None:
            by_position: dict[Any, str] = dict(enumerate(2 * names, -len(names)))
            if not (found := find_name(str(wanted), names) or by_position.get(wanted)):
                problem = f"dataset.sheet: {path.name} has no sheet {wanted!r}."
                raise InputError(f"{problem} It has {listing(names)}.")
            chosen = [found]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen or names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = [list(map(cell_text, row)) for row in sheet.to_python()]
    header = find_header(path.name, rows, options)
    return table_below(path.name, header, cell_columns(rows[header.start :], header.width), ".")


def _statistical(path: Path, options: DatasetOptions) -> Table:
    import pyreadstat

    kind = path.suffix.lower()[1:].replace("zsav", "sav").replace("xpt", "xport")
    read = getattr(pyreadstat, f"read_{kind}")
    frame, about = read(path, encoding=options.encoding)
    # SAS keeps its value labels in a catalogue of their own.
    catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next(filter(Path.is_file, catalogues), None)
    sets = pyreadstat.read_sas7bcat(catalogue)[1].value_labels if catalogue else {}
    sets = {name.upper().rstrip("."): labels for name, labels in sets.items()}
    for name, label_set in about.variable_to_label.items():
        without_width = label_set.upper().rstrip(".0123456789")
        if labels := about.value_labels.get(label_set) or sets.get(without_width):
            frame[name] = _labelled(frame[name], labels)
    return as_table(path.name, frame)


def _labelled(column: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """Categories if every value has a label, and otherwise the numbers.

    A labelled code far from the other numbers, such as 99 for "refused", is no amount. It becomes
    its label, which is then missing or refused like any word among numbers.
    """
    others = column[~column.isin(list(labels))].dropna()
    if others.empty or column.dtype.kind not in "iuf":
        return column.map(lambda value: labels.get(value, value)).astype("category")
    low, high = others.min(), others.max()
    margin = max(2, (high - low) / 10)
    lowest = max(0, low - margin) if low >= 0 else low - margin
    codes = (one for one in labels if isinstance(one, str) or not lowest <= one <= high + margin)
    apart = {code: labels[code] for code in codes}
    return column.astype(object).replace(apart) if column.isin(list(apart)).any() else column


_READERS: dict[str, Callable[[Path, DatasetOptions], Table]] = {
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".feather", ".arrow"], _feather),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _json),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _sheet),
    **dict.fromkeys([".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"], _statistical),
    **dict.fromkeys([".npy", ".npz"], _numpy),
    ".arff": read_arff,
}

"""The table that a job is given: a file with or without a test file, data in memory, or a set."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from runner.data.columns.text import as_text
from runner.data.formats.bundled import bundled_table
from runner.data.formats.files import read_table
from runner.data.formats.memory import as_table, pair_table
from runner.data.limits import check_size
from runner.data.options import IN_MEMORY, DatasetOptions
from runner.data.table import Table, listing
from runner.messages import InputError


def read_source(options: DatasetOptions, data: Any) -> tuple[Table, DatasetOptions]:
    """The table, and the settings with what the source itself says filled in."""
    table = _first_table(options, data)
    if table.cells.empty:
        raise InputError(f"{table.name} is empty. Give it rows and columns.")
    implied = dict(table.implied)
    if options.target not in (None, implied.get("target")):
        implied.pop("positive", None)
    unset = {key: value for key, value in implied.items() if getattr(options, key) in (None, ())}
    options = replace(options, **unset)
    if options.test_path:
        alike = replace(options, decimal=options.decimal or table.decimal)
        table = _with_test_rows(table, read_table(options.test_path, alike), options)
    check_size(table.name, table.cells.size)
    return table, options


def source_mark(options: DatasetOptions, data: Any) -> bytes | None:
    """What tells this source from others, whichever of its columns are used. None if nothing."""
    if options.path is None or not options.path.is_file():
        return options.name.encode() if data is None and options.path is None else None
    with options.path.open("rb") as file:
        return b"%d " % options.path.stat().st_size + file.read(2**22)


def _first_table(options: DatasetOptions, data: Any) -> Table:
    if data is None and options.path is None:
        if options.name == IN_MEMORY:
            raise InputError(
                "This study ran on data in memory, which it does not hold. Pass it again with "
                "runner.run(STUDY, data=...), or set dataset.path."
            )
        return bundled_table(options.name)
    if data is None and options.path:
        return read_table(options.path, options)
    if options.path:
        raise InputError("Both data= and dataset.path are given. Leave one out.")
    paired = isinstance(data, tuple | list) and len(data) == 2
    return pair_table("data", *data) if paired else as_table("data", data)


def _with_test_rows(table: Table, test: Table, options: DatasetOptions) -> Table:
    """One table, so that both files are read by the same rules."""
    cells, start = table.cells.copy(deep=False), int(table.cells.index[-1]) + 1
    more = _aligned(table, test, options).set_axis(test.cells.index + start)
    for name in table.names:
        numeric = [part for part in (cells, more) if part[name].dtype.kind in "biuf"]
        if len(numeric) == 1:  # the other file has a cell that must be parsed
            numeric[0][name] = as_text(numeric[0][name]).str.replace(".", table.decimal or ".")
    joined = pd.concat([cells, more])
    joined = joined.astype(dict.fromkeys(cells.columns[cells.dtypes == "category"], "category"))
    both: dict = {"notices": table.notices + test.notices, "markers": table.markers + test.markers}
    return replace(table, cells=joined, test_file=(test.name, start), **both)


def _aligned(table: Table, test: Table, options: DatasetOptions) -> pd.DataFrame:
    """The test file's columns under the names, and in the order, of the training file's."""
    if test.sparse:
        return test.cells.reindex(columns=table.names, fill_value=0.0)
    if not (table.named and test.named):
        if len(test.names) != len(table.names):
            raise InputError(
                f"{test.name} has {len(test.names)} columns, but {table.name} has "
                f"{len(table.names)}. Without a header both need the same columns in one order."
            )
        return test.cells.set_axis(table.names, axis="columns")
    found = test.match(table.names)
    dropped = {table.find(column, "dataset.drop") for column in options.drop}
    if missing := [name for name in table.names if name not in found and name not in dropped]:
        extra = [name for name in test.names if name not in found.values()]
        raise InputError(
            f"{test.name} lacks these columns of {table.name}: {listing(missing)}."
            + (f" It has {listing(extra)} instead." if extra else "")
            + " Give both files the same columns, or leave these out with dataset.drop."
        )
    return pd.DataFrame({name: test.cells.get(found.get(name), np.nan) for name in table.names})

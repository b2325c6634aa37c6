"""From a job's source to its Dataset."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from runner.data.checks import inspect
from runner.data.columns import matrices, rows
from runner.data.columns.reader import Reader
from runner.data.columns.roles import choose_features, declare
from runner.data.columns.target import encode_target, read_target
from runner.data.columns.text import as_text
from runner.data.dataset import Column, Dataset
from runner.data.duplicates import duplicate_codes, row_contents, settle_duplicates
from runner.data.formats.files import read_table
from runner.data.formats.memory import as_table, bundled_table, pair_table
from runner.data.limits import MAX_CATEGORIES, check_size
from runner.data.new_rows import aligned, describe_reading
from runner.data.options import IN_MEMORY, DatasetOptions
from runner.data.table import Table, listing
from runner.messages import InputError, Message, Notice, Private


def load_dataset(options: DatasetOptions, data: Any = None, in_time_order: bool = False) -> Dataset:
    """Read, type and check a job's table.

    Parameters
    ----------
    options : DatasetOptions
        Where the table is, and what is declared about it.
    data : DataFrame or (X, y), optional
        The table itself, in place of a file or a bundled set.
    in_time_order : bool
        Whether the order of the rows stands for time.
    """
    table, options = _read_source(options, data)
    reader = Reader(table, declare(table, options))
    dataset, forward = _assemble(reader), bool(options.time) or in_time_order
    parts = row_contents(dataset, reader)
    hashes = matrices.row_hashes(*parts)
    dataset = replace(dataset, duplicates=duplicate_codes(hashes))
    dataset = settle_duplicates(dataset, parts, options.duplicates, forward)
    notices = (*dataset.notices, *inspect(dataset, reader, forward))
    digest = _content_digest(dataset, hashes)
    origin = _digest(_source_mark(options, data) or digest.encode(), dataset.y, dataset.groups)
    return replace(dataset, digest=digest, origin=origin, notices=notices)


def _assemble(reader: Reader) -> Dataset:
    table, options = reader.table, reader.options
    values, task = read_target(reader)
    features, types, left_out = choose_features(reader)
    used, times = values.dropna().index, None
    if options.time:
        in_order = rows.read_times(reader, options.time, used).sort_values(kind="stable")
        used, times = in_order.index, in_order.to_numpy()
    features, target = features.reindex(used), encode_target(reader, values.reindex(used), task)
    categories, levels = matrices.category_matrix(features, types)
    one_hot = sum(min(len(one), MAX_CATEGORIES) for one in levels.values())
    check_size(table.name, len(used) * (len(matrices.number_names(types)) + one_hot))
    numbers, missing = matrices.number_matrix(table, features, types)
    missing |= {name: int(features[name].isna().sum()) for name in levels}
    columns = left_out | {
        name: _column(name, found, len(levels.get(name, ())), missing.get(name, 0))
        for name, found in types.items()
    }
    ids = [name for name in table.names if columns[name].role in ("id", "group", "time")]
    carried = {name: reader.written(name) for name in (*ids, *options.time)}
    carried |= {name: rows.read_subgroup(reader, name) for name in options.subgroups}
    return Dataset(
        name=table.name,
        columns=tuple(columns[name] for name in table.names),
        reading=describe_reading(reader, types, ids),
        notices=(*table.notices, *_reading_notices(reader, len(table.cells) - len(used))),
        features=features.reset_index(drop=True),
        numbers=numbers,
        sparse=table.sparse and int(np.count_nonzero(numbers)) < numbers.size / 10,
        categories=categories,
        levels=tuple(levels.values()),
        target=options.target,
        **target,
        source_rows=used.to_numpy(),
        given_test=used.to_numpy() >= table.test_file[1] if table.test_file else None,
        groups=rows.read_groups(reader, options.group, used) if options.group else None,
        grouped_by=options.group,
        folds=rows.read_folds(reader, options.fold, used) if options.fold else None,
        times=times,
        carried=pd.DataFrame(carried, used).reset_index(drop=True),
        subgroups=options.subgroups,
    )


def _column(name: str, found: matrices.ColumnType, levels: int, missing: int) -> Column:
    if found["kind"] == "vector":
        return Column(name, "number", f"a vector of {found['size']}")
    reason = f"{levels:,} values" if levels > MAX_CATEGORIES else ""
    return Column(name, found["kind"], "in seconds" if "duration" in found else reason, missing)


def _reading_notices(reader: Reader, lost: int) -> Iterator[Notice]:
    if lost:
        count = "1 row is" if lost == 1 else f"{lost:,} rows are"
        yield Notice("missing_target", f"{count} left out for lack of {reader.options.target!r}.")
    if respelled := {name: strays for name, strays in reader.respelled.items() if strays}:
        merged = [f"{a!r} as {b!r}" for strays in respelled.values() for a, b in strays.items()]
        where = f" in {listing(map(repr, respelled), 3)}."
        yield Notice("spellings", Message("Read ", Private(listing(merged, 3)), where))


def _content_digest(dataset: Dataset, hashes: np.ndarray) -> str:
    """Stored jobs are paired by this, so the same table must keep giving the same digest."""
    names = (len(dataset), dataset.features.columns.tolist(), dataset.levels, dataset.class_names)
    texts = matrices.of_kind(dataset.reading["features"], "text")
    words = ("\0".join(dataset.features[name].tolist()).encode() for name in texts)
    bonds = (dataset.groups, dataset.times, dataset.given_test)
    return _digest(hashes, repr(names).encode(), *bonds, *words)


def _digest(*parts: Any) -> str:
    content = (part.tobytes() if isinstance(part, np.ndarray) else part or b"" for part in parts)
    return hashlib.sha256(b"".join(content)).hexdigest()[:32]


def _read_source(options: DatasetOptions, data: Any) -> tuple[Table, DatasetOptions]:
    """The table, and the settings with what the source itself says filled in."""
    table = _first_table(options, data)
    if table.cells.empty:
        raise InputError(f"{table.name} is empty. Give it rows and columns.")
    implied = {k: value for k, value in table.implied.items() if getattr(options, k) in (None, ())}
    if options.target not in (None, table.implied.get("target")):
        implied.pop("positive", None)
    options = replace(options, **implied)
    if options.test_path:
        alike = replace(options, decimal=options.decimal or table.decimal)
        table = _with_test_rows(table, read_table(options.test_path, alike), options)
    check_size(table.name, table.cells.size)
    return table, options


def _source_mark(options: DatasetOptions, data: Any) -> bytes | None:
    """What tells this source from others, whichever of its columns are used. None if nothing."""
    if options.path is None or not options.path.is_file():
        return options.name.encode() if data is None and options.path is None else None
    with options.path.open("rb") as file:
        return b"%d " % options.path.stat().st_size + file.read(2**22)


def _first_table(options: DatasetOptions, data: Any) -> Table:
    if options.path and data is not None:
        raise InputError("Both data= and dataset.path are given. Leave one out.")
    if options.path:
        return read_table(options.path, options)
    if data is not None:
        paired = isinstance(data, tuple | list) and len(data) == 2
        return pair_table("data", *data) if paired else as_table("data", data)
    if options.name != IN_MEMORY:
        return bundled_table(options.name)
    raise InputError(
        "This study ran on data in memory, which it does not hold. Pass it again with "
        "runner.run(STUDY, data=...), or set dataset.path."
    )


def _with_test_rows(table: Table, test: Table, options: DatasetOptions) -> Table:
    """One table, so that both files are read by the same rules."""
    cells, start = table.cells.copy(deep=False), int(table.cells.index[-1]) + 1
    dropped = {table.find(column, "dataset.drop") for column in options.drop}
    target = table.find(-1 if options.target is None else options.target, "dataset.target")
    layouts = [[name for name in table.names if name not in out] for out in ([], [target], dropped)]
    more = aligned(test, layouts, table.named, f"these columns of {table.name}").cells
    more = more.reindex(columns=table.names).set_axis(more.index + start)
    for name in table.names:
        numeric = [part for part in (cells, more) if part[name].dtype.kind in "biuf"]
        if len(numeric) == 1:  # the other file has a cell that must be parsed
            numeric[0][name] = as_text(numeric[0][name]).str.replace(".", table.decimal or ".")
    joined = pd.concat([cells, more])
    joined = joined.astype(dict.fromkeys(cells.columns[cells.dtypes == "category"], "category"))
    both: dict = {"notices": table.notices + test.notices, "markers": table.markers + test.markers}
    return replace(table, cells=joined, test_file=(test.name, start), **both)

"""From a job's source to its Dataset."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from runner.data.checks import inspect
from runner.data.checks.duplicates import duplicate_codes, row_contents, settle_duplicates
from runner.data.columns import matrices, rows
from runner.data.columns.reader import Reader
from runner.data.columns.roles import choose_features, declare
from runner.data.columns.target import encode_target, read_target
from runner.data.dataset import Column, Dataset
from runner.data.limits import MAX_CATEGORIES, check_size
from runner.data.new_rows import describe_reading
from runner.data.options import DatasetOptions
from runner.data.source import read_source, source_mark
from runner.data.table import listing
from runner.messages import Message, Notice, Private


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
    table, options = read_source(options, data)
    reader = Reader(table, declare(table, options))
    dataset, forward = _assemble(reader), bool(options.time) or in_time_order
    parts = row_contents(dataset, reader)
    hashes = matrices.row_hashes(*parts)
    dataset = replace(dataset, duplicates=duplicate_codes(hashes))
    dataset = settle_duplicates(dataset, parts, options.duplicates, forward)
    notices = (*dataset.notices, *inspect(dataset, reader, forward))
    digest = _content_digest(dataset, hashes)
    origin = _digest(source_mark(options, data) or digest.encode(), dataset.y, dataset.groups)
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
    reading = describe_reading(reader, types, left_out)
    carried = {name: reader.written(name) for name in (*reading["ids"], *options.time)}
    carried |= {name: rows.read_subgroup(reader, name) for name in options.subgroups}
    return Dataset(
        name=table.name,
        columns=tuple(columns[name] for name in table.names),
        reading=reading,
        notices=(*table.notices, *_reading_notices(reader, len(table.cells) - len(used))),
        features=features.reset_index(drop=True),
        numbers=numbers,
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


def _digest(*parts: bytes | np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else part or b"")
    return digest.hexdigest()[:32]

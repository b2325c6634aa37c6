"""From a job's source to its Dataset."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from runner.data.checks import inspect
from runner.data.checks.duplicates import duplicate_codes, row_contents, settle_duplicates
from runner.data.columns import matrices, rows
from runner.data.columns.reader import Reader
from runner.data.columns.roles import Declared, Features, choose_features, declare
from runner.data.columns.target import encode_target, read_target
from runner.data.dataset import Column, Dataset
from runner.data.limits import MAX_CATEGORIES, check_size
from runner.data.new_rows import describe_reading
from runner.data.options import DatasetOptions
from runner.data.source import read_source, source_mark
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
    reader = Reader(*read_source(options, data))
    if reader.table.cells.empty:
        raise InputError(f"{reader.table.name} is empty. Give it rows and columns.")
    check_size(reader.table.name, reader.table.cells.size)
    declared = declare(reader.table, reader.options)
    dataset = _assemble(reader, declared)
    forward = bool(declared.time) or in_time_order
    parts = row_contents(dataset, reader)
    hashes = matrices.row_hashes(*parts)
    dataset = replace(dataset, duplicates=duplicate_codes(hashes))
    dataset = settle_duplicates(dataset, parts, reader.options.duplicates, forward)
    notices = (*dataset.notices, *inspect(dataset, reader.table, declared, forward))
    digest = _digest(dataset, hashes)
    origin = _origin(dataset, source_mark(options, data) or digest.encode())
    return replace(dataset, digest=digest, origin=origin, notices=notices)


def _assemble(reader: Reader, declared: Declared) -> Dataset:
    table, name = reader.table, declared.target
    values, task = read_target(reader, name, name in declared.categorical)
    chosen = choose_features(reader, declared)
    used, times = values.dropna().index, None
    if declared.time:
        in_order = rows.read_times(reader, declared.time, used).sort_values(kind="stable")
        used, times = in_order.index, in_order.to_numpy()
    features = chosen.frame
    if not used.equals(values.index):
        features, values = features.loc[used], values[used]
    if values.dtype.kind == "f":
        matrices.refuse_infinite(table, values.to_numpy(float)[:, None], [name], used)
    target = encode_target(reader, name, values, task)
    numbers, categories, levels = _arrays(table, features, chosen.types)
    reading = describe_reading(reader, declared, chosen)
    carried = table.cells[list(dict.fromkeys([*reading["ids"], *declared.time]))]
    for subgroup in declared.subgroups:
        kind, labels = reader.kind(subgroup), (declared.group, *declared.categorical)
        is_label = subgroup in labels or table.cells[subgroup].dtype.kind == "b"
        is_scale = kind in ("number", "date") and not is_label
        cells = reader.read(subgroup, kind if is_scale else "category")[0]
        carried[subgroup] = cells if is_scale else cells.astype(object).infer_objects()
    return Dataset(
        name=table.name,
        digest="",
        columns=_columns(table, chosen, features, levels),
        reading=reading,
        features=features.reset_index(drop=True),
        numbers=numbers,
        categories=categories,
        levels=levels,
        target=name,
        y=target.y,
        classes=target.classes,
        class_names=target.names,
        positive=target.positive,
        positive_is_guess=target.positive_is_guess,
        source_rows=used.to_numpy(),
        given_test=used.to_numpy() >= table.test_file[1] if table.test_file else None,
        groups=rows.read_groups(reader, declared.group, used) if declared.group else None,
        grouped_by=declared.group,
        folds=rows.read_folds(reader, declared.fold, used) if declared.fold else None,
        duplicates=None,
        times=times,
        carried=carried.loc[used].reset_index(drop=True),
        subgroups=tuple(declared.subgroups),
        notices=(*table.notices, *_reading_notices(reader, len(table.cells) - len(used), name)),
    )


def _reading_notices(reader: Reader, lost: int, target: str) -> Iterator[Notice]:
    if lost:
        rows_are = "1 row is" if lost == 1 else f"{lost:,} rows are"
        yield Notice("missing_target", f"{rows_are} left out for lack of {target!r}.")
    if respelled := {name: strays for name, strays in reader.respelled.items() if strays}:
        merged = [f"{a!r} as {b!r}" for strays in respelled.values() for a, b in strays.items()]
        where = f" in {listing(map(repr, respelled), 3)}."
        yield Notice("spellings", Message("Read ", Private(listing(merged, 3)), where))


def _arrays(
    table: Table, features: pd.DataFrame, types: matrices.ColumnTypes
) -> tuple[np.ndarray, np.ndarray, tuple[tuple[str, ...], ...]]:
    encoded = [matrices.encode(features[name]) for name in matrices.of_kind(types, "category")]
    names = matrices.number_names(types)
    one_hot = sum(min(len(levels), MAX_CATEGORIES) for _, levels in encoded)
    check_size(table.name, len(features) * (len(names) + one_hot))
    categories = np.empty((len(features), len(encoded)), np.int32)
    for position, (codes, _) in enumerate(encoded):
        categories[:, position] = codes
    numbers = matrices.number_matrix(features, types)
    matrices.refuse_infinite(table, numbers, names, features.index)
    return numbers, categories, tuple(levels for _, levels in encoded)


def _columns(
    table: Table, chosen: Features, features: pd.DataFrame, levels: Sequence[Sequence[str]]
) -> tuple[Column, ...]:
    columns = dict(chosen.left_out)
    sizes = dict(zip(matrices.of_kind(chosen.types, "category"), map(len, levels), strict=True))
    for (name, found), missing in zip(chosen.types.items(), features.isna().sum(), strict=True):
        role, reason = found["kind"], ""
        if role == "vector":
            role, reason = "number", f"a vector of {found['size']}"
        elif "duration" in found:
            reason = "in seconds"
        elif sizes.get(name, 0) > MAX_CATEGORIES:
            reason = f"{sizes[name]:,} values"
        columns[name] = Column(name, role, reason, int(missing))
    return tuple(columns[name] for name in table.names)


def _origin(dataset: Dataset, source: bytes) -> str:
    digest = hashlib.sha256(source)
    for array in (dataset.y, dataset.groups):
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()[:32]


def _digest(dataset: Dataset, hashes: np.ndarray) -> str:
    digest = hashlib.sha256(hashes.data)
    names = (len(dataset), dataset.features.columns.tolist(), dataset.levels, dataset.class_names)
    digest.update(repr(names).encode())
    for array in (dataset.groups, dataset.times, dataset.given_test):
        digest.update(b"" if array is None else array.tobytes())
    for name in matrices.of_kind(dataset.reading["features"], "text"):
        digest.update("\0".join(dataset.features[name].fillna("")).encode())
    return digest.hexdigest()[:32]

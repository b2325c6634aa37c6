"""From a job's source to its Dataset."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from runner.data import matrices, rows
from runner.data.bundled import label_names
from runner.data.checks import inspect
from runner.data.dataset import Column, Dataset
from runner.data.limits import MAX_CATEGORIES, check_dense_size
from runner.data.new_rows import describe_reading
from runner.data.options import DatasetOptions
from runner.data.roles import Declared, Features, choose_features, declare
from runner.data.source import read_source, source_mark
from runner.data.table import Table, listing
from runner.data.target import encode_target, read_target
from runner.data.twins import row_contents, settle_twins, twin_codes
from runner.data.values import Reader
from runner.messages import InputError, Notice


def load_dataset(options: DatasetOptions, data: Any = None, in_time_order: bool = False) -> Dataset:
    """Read, type and check the job's table. `data` is a DataFrame or a pair (X, y).

    `in_time_order` says that the order of the rows stands for time.
    """
    reader = Reader(*read_source(options, data))
    if reader.table.cells.empty:
        raise InputError(f"{reader.table.name} is empty. Give it rows and columns.")
    check_dense_size(reader.table.name, *reader.table.cells.shape)
    declared = declare(reader.table, reader.options)
    dataset = _assemble(reader, declared)
    forward = bool(declared.time) or in_time_order
    parts = row_contents(dataset, reader)
    hashes = matrices.row_hashes(*parts)
    dataset = replace(dataset, twins=twin_codes(hashes))
    dataset = settle_twins(dataset, parts, reader.options.duplicates, forward)
    notices = (*dataset.notices, *inspect(dataset, reader.table, declared, forward))
    digest = _digest(dataset, hashes)
    origin = _origin(dataset, source_mark(options, data) or digest.encode())
    return replace(dataset, digest=digest, origin=origin, notices=notices)


def _assemble(reader: Reader, declared: Declared) -> Dataset:
    table, name = reader.table, declared.target
    values, task = read_target(reader, name, name in declared.categorical)
    chosen = choose_features(reader, declared)
    used, times = _usable_rows(reader, declared, values)
    features = chosen.frame
    if not used.equals(values.index):
        features, values = features.loc[used], values[used]
    if values.dtype.kind == "f":
        matrices.refuse_infinite(table, values.to_numpy(float)[:, None], [name], used)
    target = encode_target(reader, name, values, task, label_names(table, name))
    numbers, categories, levels = _arrays(table, features, chosen.rules)
    reading = describe_reading(reader, declared, chosen)
    carried = list(dict.fromkeys([*reading["ids"], *declared.time, *declared.subgroups]))
    return Dataset(
        carried=table.cells[carried].loc[used].reset_index(drop=True),
        subgroups=tuple(declared.subgroups),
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
        source_rows=used.to_numpy(),
        given_test=used.to_numpy() >= table.test_file[1] if table.test_file else None,
        groups=rows.read_groups(reader, declared.group, used) if declared.group else None,
        grouped_by=declared.group,
        folds=rows.read_folds(reader, declared.fold, used) if declared.fold else None,
        twins=None,
        times=times,
        notices=(
            *table.notices,
            *_lost_rows(len(table.cells) - len(used), name),
            *_respelled(reader),
        ),
    )


def _usable_rows(
    reader: Reader, declared: Declared, target: pd.Series
) -> tuple[pd.Index, np.ndarray | None]:
    """The rows that have a target, in time order if there is one, and their times."""
    used = target.dropna().index
    if not declared.time:
        return used, None
    times = rows.read_times(reader, declared.time, used).sort_values(kind="stable")
    return times.index, times.to_numpy()


def _lost_rows(count: int, target: str) -> list[Notice]:
    rows_are = "1 row is" if count == 1 else f"{count:,} rows are"
    return (
        [Notice("missing_target", f"{rows_are} left out for lack of {target!r}.")] if count else []
    )


def _respelled(reader: Reader) -> list[Notice]:
    merged = [
        f"{stray!r} as {usual!r} in {name!r}"
        for name, strays in reader.respelled.items()
        for stray, usual in strays.items()
    ]
    return [Notice("spellings", f"Read {listing(merged, 3)}.")] if merged else []


def _arrays(
    table: Table, features: pd.DataFrame, rules: matrices.Rules
) -> tuple[np.ndarray, np.ndarray, tuple[tuple[str, ...], ...]]:
    encoded = [matrices.encode(features[name]) for name in matrices.of_kind(rules, "category")]
    names = matrices.number_names(rules)
    one_hot = sum(min(len(levels), MAX_CATEGORIES) for _, levels in encoded)
    check_dense_size(table.name, len(features), len(names) + one_hot)
    categories = np.empty((len(features), len(encoded)), np.int32)
    for position, (codes, _) in enumerate(encoded):
        categories[:, position] = codes
    numbers = matrices.number_matrix(features, rules)
    matrices.refuse_infinite(table, numbers, names, features.index)
    return numbers, categories, tuple(levels for _, levels in encoded)


def _columns(
    table: Table, chosen: Features, features: pd.DataFrame, levels: Sequence[Sequence[str]]
) -> tuple[Column, ...]:
    columns = dict(chosen.left_out)
    sizes = dict(zip(matrices.of_kind(chosen.rules, "category"), map(len, levels), strict=True))
    for (name, rule), missing in zip(chosen.rules.items(), features.isna().sum(), strict=True):
        role, reason = rule["kind"], ""
        if role == "vector":
            role, reason = "number", f"a vector of {rule['size']}"
        elif sizes.get(name, 0) > MAX_CATEGORIES:
            reason = f"{sizes[name]:,} values, of which the rare ones are pooled"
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

"""More rows of a table: a test file, or new rows for a model that was fitted on it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.sparse import csr_matrix

from runner.data.columns.matrices import ColumnTypes, number_matrix
from runner.data.columns.reader import Reader
from runner.data.columns.roles import ID_NAME
from runner.data.formats.files import read_table
from runner.data.options import DatasetOptions
from runner.data.table import Table, find_name, listing
from runner.messages import InputError

_OPTIONS = ("sep", "decimal", "header", "encoding", "sheet", "date_format")


def describe_reading(reader: Reader, types: ColumnTypes, ids: list[str]) -> dict[str, Any]:
    """As JSON, which stored jobs keep: its keys must stay. It holds no value of any row."""
    table, options = reader.table, {key: getattr(reader.options, key) for key in _OPTIONS}
    return {
        "options": options | {"na_values": list(reader.options.na_values)},
        "columns": [name for name in table.names if name not in table.index_names],
        "named": table.named,
        "decimal": reader.decimal,
        "aliases": [[old, new] for old, new in table.aliases.items() if isinstance(old, str | int)],
        "target": reader.options.target,
        "ids": ids,
        "gaps": reader.own_markers,
        "features": types,
    }


def read_new_rows(path: Path, reading: dict[str, Any]) -> tuple[Any, pd.DataFrame]:
    """What the model takes, and the columns that identify each row."""
    types, columns = reading["features"], reading.get("columns", [])
    if sparse := [str(at) for at in range(reading.get("sparse_columns", 0))]:
        types, columns = {name: {"kind": "number"} for name in sparse}, [*sparse, reading["target"]]
    named = reading["named"] and not sparse
    target = next(iter(types)) if named else None  # a name that shows the header
    options = DatasetOptions(**reading["options"], target=target, model_takes=tuple(types))
    table = read_table(Path(path), options)
    unlabelled = [name for name in columns if name != reading.get("target")]
    table = aligned(table, [columns, unlabelled, [*types]], named, "columns that the model needs")
    reader = Reader(replace(table, decimal=table.decimal or reading["decimal"]), options)
    rules = types | {k: rule for k, rule in reading.get("as_given", {}).items() if k in table.cells}
    features = pd.DataFrame({k: reader.read(k, rule["kind"], rule)[0] for k, rule in rules.items()})
    numbers, _ = number_matrix(table, features, types)  # which refuses infinity
    others = (name for name in filter(ID_NAME.fullmatch, table.names) if name not in types)
    ids = {name: reader.written(name) for name in (*reading["ids"], *others) if name in table.cells}
    carried = pd.DataFrame(ids, features.index).astype(object).reset_index(drop=True)
    return csr_matrix(numbers) if sparse else features.reset_index(drop=True), carried


def aligned(table: Table, layouts: Sequence[list[str]], named: bool, whose: str) -> Table:
    """The table with its columns named as those of another, which may be `named` by a header.

    `layouts` has all of those names, those without the target, and those that are needed.
    """
    if table.sparse:
        return _with_zeros(table, *layouts[:2])
    found = {
        name if name in table.cells else find_name(name, table.names): name
        for name in (*layouts[0], *layouts[-1])
    }
    missing = sorted(set(layouts[-1]) - {found.get(name) for name in table.names})
    if table.named and not missing:
        return replace(table, cells=table.cells.rename(columns=found))
    if table.named and named:
        raise InputError(
            f"{table.name} lacks {whose}: {listing(missing)}. Add them; their order does "
            f"not matter. It has {listing(table.names, 20)}."
        )
    for names in (one for one in layouts if len(one) == len(table.names)):
        return replace(table, cells=table.cells.set_axis(names, axis="columns"))
    raise InputError(
        f"{table.name} has {len(table.names)} columns, which are matched by position. Give it the "
        f"{len(layouts[0])} columns of the training table."
    )


def _with_zeros(table: Table, columns: list[str], features: list[str]) -> Table:
    """A LIBSVM file leaves out zeros, and may count its columns from 0 or from 1."""
    first, last = int("x0" not in table.names), int(table.names[-1][1:])
    cells = table.cells
    if columns[:2] not in (["target", "x0"], ["target", f"x{first}"]):  # of another format
        if not (last == len(features) if first else last < len(features)):
            raise InputError(
                f"{table.name} has indices up to {last}, but the training table has {len(features)}"
                " features. Count them from 0, and write index 0 in the first row even if it is 0."
            )
        cells = cells.set_axis([*set(columns) - set(features), *features][: cells.shape[1]], axis=1)
    return replace(table, cells=cells.reindex(columns=columns, fill_value=0.0))

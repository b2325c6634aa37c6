"""New rows for a fitted model, read by the rules of the table that it was fitted on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from runner.data.columns.matrices import ColumnTypes, number_matrix
from runner.data.columns.reader import Reader
from runner.data.columns.roles import ID_NAME
from runner.data.dataset import Column
from runner.data.formats.files import read_table
from runner.data.options import DatasetOptions
from runner.data.table import Table, listing
from runner.messages import InputError

_OPTIONS = ("sep", "decimal", "header", "encoding", "sheet", "date_format")


def describe_reading(reader: Reader, types: ColumnTypes, left_out: dict[str, Column]) -> dict:
    """As JSON, which stored jobs keep: its keys must stay. It holds no value of any row."""
    table = reader.table
    ids = {name for name, column in left_out.items() if column.role in ("id", "group", "time")}
    return {
        "options": {key: getattr(reader.options, key) for key in _OPTIONS}
        | {"na_values": list(reader.options.na_values)},
        "columns": [name for name in table.names if name not in table.index_names],
        "named": table.named,
        "decimal": reader.decimal,
        "aliases": [[old, new] for old, new in table.aliases.items() if isinstance(old, str | int)],
        "target": reader.options.target,
        "ids": [name for name in table.names if name in ids],
        "gaps": reader.own_markers,
        "features": types,
    }


def read_new_rows(path: Path, reading: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What the model takes, and the columns that identify each row."""
    types = reading["features"]
    target = next(iter(types)) if reading["named"] else None  # a name that shows the header
    options = DatasetOptions(**reading["options"], target=target, model_takes=tuple(types))
    table = read_table(Path(path), options)
    if table.sparse:
        table = replace(table, cells=table.cells.reindex(columns=list(types), fill_value=0.0))
    found = _by_name(table, reading) if table.named else _by_position(table, reading)
    reader = Reader(replace(table, decimal=table.decimal or reading["decimal"]), options)
    columns = {name: reader.read(found[name], one["kind"], one)[0] for name, one in types.items()}
    features = pd.DataFrame(columns)
    number_matrix(table, features, types)  # which refuses infinity
    for name, source in table.match(list(reading.get("as_given", ()))).items():
        rule = reading["as_given"][name]
        features[name] = reader.read(source, rule["kind"], rule)[0]
    ids = [found[name] for name in reading["ids"] if name in found]
    ids += [name for name in filter(ID_NAME.fullmatch, table.names) if name not in found.values()]
    carried = pd.DataFrame({name: reader.written(name) for name in ids}, features.index)
    return features.reset_index(drop=True), carried.astype(object).reset_index(drop=True)


def _by_name(table: Table, reading: dict[str, Any]) -> dict[str, str]:
    found = table.match([*reading["features"], *reading["ids"]])
    if not (missing := [name for name in reading["features"] if name not in found]):
        return found
    if not reading["named"]:
        return _by_position(table, reading)
    raise InputError(
        f"{table.name} lacks columns that the model needs: {listing(missing)}. Add them; their "
        f"order does not matter. It has {listing(table.names, 20)}."
    )


def _by_position(table: Table, reading: dict[str, Any]) -> dict[str, str]:
    columns = reading["columns"]
    without_target = [name for name in columns if name != reading["target"]]
    for names in (columns, without_target, list(reading["features"])):
        if len(names) == len(table.names):
            return dict(zip(names, table.names, strict=True))
    raise InputError(
        f"{table.name} has {len(table.names)} columns, which are matched by position. Give it the "
        f"{len(columns)} columns of the training table, with or without the target."
    )

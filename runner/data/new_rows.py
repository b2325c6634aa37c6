"""New rows for a fitted model, read by the rules of the table that it was fitted on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from runner.data import matrices
from runner.data.files import read_table
from runner.data.options import DatasetOptions
from runner.data.roles import Declared, Features
from runner.data.table import Table, find_name, is_id_name, listing
from runner.data.values import Reader
from runner.messages import InputError

_OPTIONS = ("sep", "decimal", "header", "encoding", "sheet", "date_format")


def describe_reading(reader: Reader, declared: Declared, features: Features) -> dict[str, Any]:
    """The rules as JSON. They name columns, but hold none of their values."""
    table = reader.table
    carried = [
        name for name, why in features.left_out.items() if why.role in {"id", "group", "time"}
    ]
    return {
        "options": {key: getattr(reader.options, key) for key in _OPTIONS}
        | {"na_values": list(reader.options.na_values)},
        "columns": [name for name in table.names if name not in table.index_names],
        "named": table.named,
        "decimal": table.decimal,
        "aliases": [[old, new] for old, new in table.aliases.items() if isinstance(old, str | int)],
        "target": declared.target,
        "ids": [name for name in table.names if name in carried],
        "gaps": reader.own_gaps,
        "features": features.rules,
    }


def read_new_rows(path: Path, reading: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What the model takes, and the columns that identify each row."""
    rules = reading["features"]
    labels = [name for name, rule in rules.items() if rule["kind"] in {"category", "text"}]
    options = DatasetOptions(
        **reading["options"],
        target=next(iter(rules)) if reading["named"] else None,  # a name that shows the header
        categorical=(*labels, *reading["ids"]),
    )
    table = read_table(Path(path), options)
    found = _by_name(table, reading) if table.named else _by_position(table, reading)
    reader = Reader(replace(table, decimal=table.decimal or reading["decimal"]), options)
    columns = {
        name: reader.read(found[name], rule["kind"], rule)[0] for name, rule in rules.items()
    }
    features = pd.DataFrame(columns)
    numbers, names = matrices.number_matrix(features, rules), matrices.number_names(rules)
    matrices.refuse_infinite(table, numbers, names, features.index)
    ids = [found[name] for name in reading["ids"] if name in found]
    ids += [name for name in table.names if is_id_name(name) and name not in found.values()]
    return features.reset_index(drop=True), table.cells[ids].astype(object).reset_index(drop=True)


def _by_name(table: Table, reading: dict[str, Any]) -> dict[str, str]:
    wanted = [*reading["features"], *reading["ids"]]
    found = {name: match for name in wanted if (match := find_name(name, table.names))}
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

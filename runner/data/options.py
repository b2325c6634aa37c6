"""How a table is to be read. The fields are the `dataset` keys of docs/configuration.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

IN_MEMORY = "in_memory"  # the name of data that was handed over

ColumnRef = str | int
Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class DatasetOptions:
    """Columns are given as `ColumnRef`s, which `roles.declare` turns into names."""

    name: str = IN_MEMORY
    path: Path | None = None
    test_path: Path | None = None
    target: Any = None
    task: Literal["auto", Task] = "auto"
    positive: str | None = None
    features: tuple[Any, ...] | None = None
    drop: tuple[Any, ...] = ()
    categorical: tuple[Any, ...] = ()
    text: tuple[Any, ...] = ()
    group: Any = None
    time: tuple[Any, ...] = ()  # one column, or a date column and a time-of-day column
    fold: Any = None  # `cv.column`
    subgroups: tuple[Any, ...] = ()  # the key `subgroups`
    duplicates: Literal["auto", "keep", "group", "drop"] = "auto"
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    na_values: tuple[str, ...] = ()
    sheet: str | int | None = None
    date_format: str | None = None
    model_takes: tuple[str, ...] = ()  # for new rows: the features of the fitted model

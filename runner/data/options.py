"""How a table is to be read. The fields are the `dataset` keys of docs/configuration.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

IN_MEMORY = "in_memory"  # the name of data that was handed over

ColumnRef = str | int
Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class DatasetOptions:
    name: str = IN_MEMORY
    path: Path | None = None
    test_path: Path | None = None
    target: ColumnRef | None = None
    task: Literal["auto", Task] = "auto"
    positive: str | None = None
    features: tuple[ColumnRef, ...] | None = None
    drop: tuple[ColumnRef, ...] = ()
    categorical: tuple[ColumnRef, ...] = ()
    text: tuple[ColumnRef, ...] = ()
    group: ColumnRef | None = None
    time: tuple[ColumnRef, ...] = ()  # one column, or a date column and a time-of-day column
    fold: ColumnRef | None = None  # `cv.column`
    subgroups: tuple[ColumnRef, ...] = ()  # the key `subgroups`
    duplicates: Literal["auto", "keep", "group", "drop"] = "auto"
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    encoding: str | None = None
    na_values: tuple[str, ...] = ()
    sheet: str | int | None = None
    date_format: str | None = None

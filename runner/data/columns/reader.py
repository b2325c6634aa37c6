"""A table's columns as values, each with the type that reads new cells the same way."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_number

from runner.data.columns import cells, dates
from runner.data.columns.cells import ColumnType
from runner.data.columns.spellings import stray_spellings
from runner.data.columns.text import SAMPLE_ROWS, Distinct, as_text, plain_numbers, spread
from runner.data.columns.types import decimal_mark, infer_type, nearly_all
from runner.data.options import DatasetOptions
from runner.data.table import Table
from runner.messages import Private

_JUDGED_COLUMNS = 100  # for what holds in the whole file: its decimal mark and missing markers


def is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray) and any(map(is_number, cell[:1]))


@dataclass(frozen=True)
class Reader:
    table: Table
    options: DatasetOptions
    respelled: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, so far
    _types: dict[str, ColumnType] = field(default_factory=dict)

    @cached_property
    def plain(self) -> pd.DataFrame:
        """The columns that need no parsing, as numbers. An array stays in one piece."""
        frame, dtypes = self.table.cells, self.table.cells.dtypes.items()
        plain = frame[[n for n, one in dtypes if isinstance(one, np.dtype) and one.kind in "biuf"]]
        if self._text:
            parsed = plain_numbers(frame[self._text], self.decimal or ".", self._missing)
            plain = pd.concat([plain, parsed], axis="columns")
        return self._without_sentinels(plain)

    def plain_type(self, name: str) -> ColumnType:
        """As `_numbers` would give it, without the cost for each of thousands of columns."""
        return {"kind": "number"} | self._plain_notation.get(name, {})

    @cached_property
    def _plain_notation(self) -> dict[str, ColumnType]:
        marked = self.plain.isna().any() | (self.decimal == ",")
        notation = {"gaps": True, "decimal": self.decimal or "."}
        return dict.fromkeys(set(marked.index[marked]) & set(self._text), notation)

    def kind(self, name: str) -> str:
        """number, date, vector, category, or empty."""
        return self._type(name)["kind"]

    def read(self, name: str, kind: str, known: ColumnType | None = None) -> tuple[pd.Series, Any]:
        """The column as `kind`, and its type. `known` is its type in a fitted model."""
        column = self.table.cells[name]
        read = {"number": self._numbers, "date": self._dates, "vector": self._vectors}.get(kind)
        if read:
            return read(name, known or {})
        if kind == "text":
            return as_text(column), {"kind": kind}
        if column.dtype.kind in "biuf":
            column = column.astype(np.float64) if column.dtype.kind == "f" else column
            return self._without_sentinels(column), {"kind": kind}
        return self.labels(name, unify=not known), {"kind": kind}

    def labels(self, name: str, unify: bool = False) -> pd.Series:
        """Cells as typed, as a categorical. With `unify`, stray spellings join the usual one."""
        distinct = Distinct.of(self.table.cells[name])
        missing = [*cells.BLANKS, *self.options.na_values, *self.own_markers]
        text = distinct.text.mask(distinct.text.isin(missing))
        if unify:
            counts = pd.Series(np.bincount(distinct.codes), text.index).groupby(text).sum()
            self.respelled[name] = strays = stray_spellings(counts)
            text = text.replace(strays) if strays else text
        return distinct.by_row(text.astype("category"))

    @cached_property
    def own_markers(self) -> list[str]:
        """How this file writes a missing number. That then means the same among labels."""
        found: set[str] = set()
        for name in self._text[:_JUDGED_COLUMNS]:
            if name in self.plain and self.plain[name].hasnans:
                found.update(as_text(self.table.cells[name][self.plain[name].isna()]).unique())
            elif name not in self.plain and self.kind(name) == "number":
                found.update(self._sample(name))
        return sorted(one for one in found if one.lower() in cells.EXPORTED_MISSING)

    @cached_property
    def _missing(self) -> frozenset[str]:
        return cells.missing_markers(self.options.na_values)

    @cached_property
    def _text(self) -> list[str]:
        dtypes = self.table.cells.dtypes.items()
        return [name for name, dtype in dtypes if isinstance(dtype, pd.StringDtype)]

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that is set, shown by the first rows, or implied by the format."""
        head = self.table.cells[self._text[:_JUDGED_COLUMNS]].iloc[: SAMPLE_ROWS // 40]
        texts = {cell.strip() for cell in head.to_numpy(object, na_value="").flat}
        return self.options.decimal or decimal_mark(list(texts)) or self.table.decimal

    def _sample(self, name: str) -> Counter[str]:
        column = self.table.cells[name]
        return Counter(as_text(column.iloc[spread(len(column))]).tolist())

    def _type(self, name: str) -> ColumnType:
        if name not in self._types:
            self._types[name] = {"kind": "number"} if name in self.plain else self._infer(name)
        return self._types[name]

    def _infer(self, name: str) -> ColumnType:
        column = self.table.cells[name]
        if column.dtype.kind in "biufmM":
            return {"kind": "date" if column.dtype.kind == "M" else "number"}
        if column.dtype == "category":
            return {"kind": "category"}
        if column.dtype == object and column.dropna().iloc[:1].map(is_list_like).any():
            return {"kind": "vector"}
        sample = self._sample(name)
        if all(text.lower() in self._missing for text in sample):
            sample = Counter(Distinct.of(column).text.tolist())
        if sample.keys() <= {*cells.BLANKS, *self.options.na_values}:
            return {"kind": "empty"}
        counts = {text: n for text, n in sample.items() if text.lower() not in self._missing}
        if counts and self.options.date_format:
            told = dates.to_dates(pd.Series([*counts]), {"format": self.options.date_format})
            if nearly_all(counts, told.notna()):
                return {"kind": "date"}
        return infer_type(counts)

    def _without_sentinels(self, values: Any) -> Any:
        sentinels = cells.as_floats(self.options.na_values)
        return values.mask(values.isin(sentinels)) if sentinels else values

    def _numbers(self, name: str, known: ColumnType) -> tuple[pd.Series, ColumnType]:
        column = self.table.cells[name]
        if column.dtype.kind == "m":
            return column.dt.total_seconds().astype(float), {"kind": "number", "duration": "h:m"}
        if column.dtype.kind in "biuf":
            return self._without_sentinels(column.astype(np.float64)), {"kind": "number"}
        if name in self.plain and "duration" not in known and known.get("decimal") != ",":
            return self.plain[name], {"kind": "number"}
        distinct = Distinct.of(column)
        # "gaps" tells an MLflow signature that the source column may hold text.
        found: ColumnType = self._type(name) | {"kind": "number", "gaps": True}
        found = known if "duration" in known or known.get("unit") else found
        found = found | {"decimal": self._decimal_of(name, distinct.text, known)}
        values = [cells.read_number(one, found, self._missing) for one in distinct.text.tolist()]
        if None in values:
            expected = "a duration" if "duration" in found else "a number"
            row, cure = distinct.text.index[values.index(None)], f"dataset.categorical=[{name}]"
            raise self._odd_cell(name, row, expected, cure, found.get("unit", ""))
        return self._without_sentinels(distinct.by_row(pd.Series(values, dtype=float))), found

    def _decimal_of(self, name: str, text: pd.Series, known: ColumnType) -> str:
        marked = text[text.str.contains("[.,]")].iloc[:SAMPLE_ROWS]
        shown = self.options.decimal or decimal_mark(marked.tolist()) or self.decimal
        doubtful = marked[marked.str.contains(r"\d,\d{3}\b")]
        if not (shown or "decimal" in known) and len(doubtful):
            raise self.table.fault(
                name,
                doubtful.index[0],
                *("the comma in ", Private(doubtful.iloc[0]), " could mark decimals or thousands."),
                " Set dataset.decimal=, for decimals or dataset.decimal=. for thousands.",
            )
        return shown or known.get("decimal", ".")

    def _dates(self, name: str, known: ColumnType) -> tuple[pd.Series, ColumnType]:
        column = self.table.cells[name]
        if column.dtype.kind == "M":
            return dates.in_utc(column), {"kind": "date"}
        distinct = Distinct.of(column)
        text, missing = distinct.text, distinct.text.str.lower().isin(self._missing)
        spelling = self._spelling(name, text[~missing], known)
        values = dates.to_dates(text.mask(missing, ""), spelling)
        if (odd := values.isna() & ~missing).any():
            raise self._odd_cell(name, odd.idxmax(), "a date", "dataset.date_format")
        found = {"kind": "date", "spelling": spelling, "gaps": sorted(set(text[missing]))}
        return distinct.by_row(values), found

    def _spelling(self, name: str, text: pd.Series, known: ColumnType) -> dates.Spelling:
        told = {"format": self.options.date_format} if self.options.date_format else None
        for spelling in (told, known.get("spelling")):
            if spelling and dates.to_dates(text, spelling).notna().all():
                return spelling
        dayfirst, doubtful = dates.day_comes_first(text)
        if told and (doubtful is not None or not any(map(cells.is_date, text))):
            return told
        if doubtful is not None:
            raise self.table.fault(
                name,
                doubtful,
                *("the date ", Private(text[doubtful]), " is ambiguous, as the column does not "),
                "settle whether the day or the month comes first. Set dataset.date_format, such as "
                "%d/%m/%Y or %m/%d/%Y.",
            )
        return dates.date_spelling(text, dayfirst) if len(text) else {}

    def _vectors(self, name: str, known: ColumnType) -> tuple[pd.Series, ColumnType]:
        column = self.table.cells[name]
        sizes = column.map(lambda cell: len(cell) if is_vector(cell) else 0)
        size = known.get("size") or max(1, int(sizes.mode()[0]))
        if (odd := sizes != size).any():
            problem = f"the vector has {sizes[odd.idxmax()]} numbers instead of {size}."
            raise self.table.fault(name, odd.idxmax(), f"{problem} Mend it or drop the column.")
        return column, {"kind": "vector", "size": size}

    def _odd_cell(self, name: str, row: Any, expected: str, key: str, unit: str = "") -> Exception:
        cell = cells.cell_text(self.table.cells[name][row])
        problem: list[str | Private] = [f" is not {expected}. Correct it, add it to "]
        problem.append("dataset.na_values if it marks a missing value")
        if unit and (number := cells.parse_number(cell)):
            problem = [" is in ", Private(number.unit), ", but other cells are in ", Private(unit)]
            problem.append(". Convert them to one unit")
        other_way = f", or have the column read another way with {key}."
        return self.table.fault(name, row, Private(repr(cell)), *problem, other_way)

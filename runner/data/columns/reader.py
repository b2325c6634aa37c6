"""A table's columns as values, each with the type that reads new cells the same way."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_number

from runner.data.columns import cells, dates
from runner.data.columns.cells import ColumnType
from runner.data.columns.matrices import ColumnTypes
from runner.data.columns.spellings import stray_spellings
from runner.data.columns.text import Distinct, as_text, decimal_mark, infer_type, plain_numbers
from runner.data.options import DatasetOptions
from runner.data.table import Table, setting
from runner.messages import Private

_JUDGED_COLUMNS = 100  # for the decimal mark and the missing markers of the whole table
_KINDS = {**dict.fromkeys("biufm", "number"), "M": "date", "c": "other", "category": "category"}


def _vector_size(cell: Any) -> int:
    listed = isinstance(cell, list | tuple | np.ndarray)
    return len(cell) if listed and any(map(is_number, cell[:1])) else 0


class Reader:
    def __init__(self, table: Table, options: DatasetOptions) -> None:
        self.table, self.options = table, options
        self.respelled: dict[str, dict[str, str]] = {}  # by column, so far
        self.distinct = distinct = cache(lambda name: Distinct(table.cells[name]))
        self._missing = cells.missing_markers(options.na_values)
        self._inferred = cache(lambda name: infer_type(distinct(name), options))
        dtypes = list(zip(table.names, table.cells.dtypes.tolist(), strict=True))
        self._text = [name for name, dtype in dtypes if isinstance(dtype, pd.StringDtype)]
        typed = [name for name, one in dtypes if isinstance(one, np.dtype) and one.kind in "biuf"]
        head = table.cells[self._text[:_JUDGED_COLUMNS] if table.typed else []][:_JUDGED_COLUMNS]
        shown = decimal_mark(map(str, head.to_numpy().flat))  # as a text file's reader has done
        self.decimal = options.decimal or shown or table.decimal
        mark = self.decimal or "."
        cast = {name: plain_numbers(table.cells[name], mark, self._missing) for name in self._text}
        cast = {name: values for name, values in cast.items() if values is not None}
        parts = [table.cells[typed], pd.DataFrame(cast, table.cells.index, copy=False)]
        # The columns that need no parsing, as numbers. An array stays in one piece.
        self.plain = self._without_sentinels(pd.concat(parts, axis="columns"))
        self.plain_types: ColumnTypes = {name: {"kind": "number"} for name in (*typed, *cast)}
        written = self.plain[list(cast)] if table.typed else self.plain
        for name in written.columns[written.isna().any() | (mark == ",")].tolist():
            # "gaps" tells an MLflow signature that the source column may hold text.
            self.plain_types[name] |= {"gaps": True, "decimal": mark}

    def kind(self, name: str) -> str:
        """number, date, vector, category, empty or other."""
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
        distinct = self.distinct(name)
        missing = {*cells.BLANKS, *self.options.na_values, *self.own_markers}
        labels = [None if label in missing else label for label in distinct.text.tolist()]
        if not known:  # a fitted model knows the stray spellings of its own labels
            self.respelled[name] = strays = stray_spellings(labels, distinct.counts)
            labels = [strays.get(label, label) for label in labels]
        return distinct.by_row(pd.Categorical(pd.array(labels, "str"))), {"kind": kind}

    def written(self, name: str) -> pd.Series:
        """An id, group or time for the output: as text from a text file, and 7 in place of 7.0."""
        column = self.table.cells[name]
        if column.dtype.kind == "f" and ((column == column.round()) | column.isna()).all():
            column = column.astype("Int64") if column.abs().max() < 2**53 else column
        return column if self.table.typed else column.astype("string").replace("", None)

    @cached_property
    def own_markers(self) -> list[str]:
        """How this file writes a missing number. That then means the same among labels."""
        found = set(self.table.markers)
        for name in self._text[:_JUDGED_COLUMNS]:
            if name in self.plain_types:
                found.update(as_text(self.table.cells[name][self.plain[name].isna()]).unique())
            elif name not in self.options.text and self.kind(name) == "number":
                found.update(self.distinct(name).text.tolist())
        return sorted(one for one in found if one.lower() in cells.EXPORTED_MISSING)

    def _type(self, name: str) -> ColumnType:
        if name in self.plain_types:
            return self.plain_types[name]
        column = self.table.cells[name]
        if kind := _KINDS.get("category" if column.dtype == "category" else column.dtype.kind):
            return {"kind": kind}
        if name not in self._text and any(map(is_list_like, column.to_numpy())):
            return {"kind": "vector" if _vector_size(column.dropna().iloc[0]) else "other"}
        return self._inferred(name)

    def _without_sentinels(self, values: Any) -> Any:
        sentinels = cells.as_floats(self.options.na_values)
        return values.mask(values.isin(sentinels)) if sentinels else values

    def _numbers(self, name: str, known: ColumnType) -> tuple[pd.Series, ColumnType]:
        column = self.table.cells[name]
        if column.dtype.kind == "m":
            return column.dt.total_seconds().astype(float), {"kind": "number", "duration": "h:m"}
        if column.dtype.kind in "biuf":
            return self._without_sentinels(column.astype(np.float64)), {"kind": "number"}
        if name in self.plain_types and "duration" not in known and known.get("decimal") != ",":
            return self.plain[name], self.plain_types[name]
        distinct, found = self.distinct(name), self._type(name) | {"kind": "number", "gaps": True}
        found = known if "duration" in known or known.get("unit") else found
        found = found | {"decimal": self._decimal_of(name, known)}
        values = [cells.read_number(one, found, self._missing) for one in distinct.text.tolist()]
        if None in values:
            expected = "a duration" if "duration" in found else "a number"
            cure, unit = setting("categorical", name), str(found.get("unit", ""))
            raise self._odd_cell(name, values.index(None), expected, cure, unit)
        return self._without_sentinels(distinct.by_row(np.array(values, float))), found

    def _decimal_of(self, name: str, known: ColumnType) -> str:
        text = self.distinct(name).text
        shown = self.options.decimal or decimal_mark(text.tolist()) or self.decimal
        doubtful = text.index[text.str.contains(r"\d,\d{3}\b")]
        if not (shown or "decimal" in known) and len(doubtful):
            problem = " could mark decimals or thousands. Set dataset.decimal=, for decimals or "
            problem += "dataset.decimal=. for thousands."
            raise self._fault(name, doubtful[0], "the comma in ", text[doubtful[0]], problem)
        return shown or known.get("decimal", ".")

    def _dates(self, name: str, known: ColumnType) -> tuple[pd.Series, ColumnType]:
        column = self.table.cells[name]
        if column.dtype.kind == "M":
            return dates.in_utc(column), {"kind": "date"}
        distinct = self.distinct(name)
        missing = distinct.text.str.lower().isin(self._missing)
        text = distinct.text[~missing]
        for spelling in self._spellings(name, text, known):
            values = dates.to_dates(text[:1], spelling)  # which rules out most at little cost
            if values.notna().all() and (values := dates.to_dates(text, spelling)).notna().all():
                gaps = sorted(set(distinct.text[missing]))
                found = {"kind": "date", "spelling": spelling, "gaps": gaps}
                return distinct.by_row(values.reindex(missing.index).array), found
        raise self._odd_cell(name, values.isna().idxmax(), "a date", "dataset.date_format")

    def _spellings(self, name: str, text: pd.Series, known: ColumnType) -> Iterator[dates.Spelling]:
        """How these dates may be spelled. Cells are odd if they do not fit the last."""
        told = {"format": self.options.date_format} if self.options.date_format else None
        yield from filter(None, (told, known.get("spelling"), {"format": "ISO8601"}))
        dayfirst, doubtful = dates.day_comes_first(text)
        if told and (doubtful is not None or not any(map(cells.DATE.fullmatch, text))):
            yield told
        elif doubtful is None:
            yield from dates.likely_spellings(text, dayfirst)
        else:
            problem = " is ambiguous, as the column does not settle whether the day or the month "
            problem += "comes first. Set dataset.date_format, such as %d/%m/%Y or %m/%d/%Y."
            raise self._fault(name, doubtful, "the date ", text[doubtful], problem)

    def _vectors(self, name: str, known: ColumnType) -> tuple[pd.Series, ColumnType]:
        column = self.table.cells[name]
        sizes = column.map(_vector_size)
        size = known.get("size") or max(1, int(sizes.mode()[0]))
        if (odd := sizes != size).any():
            problem = f"the vector has {sizes[odd.idxmax()]} numbers instead of {size}."
            raise self.table.fault(name, odd.idxmax(), f"{problem} Mend it or drop the column.")
        return column, {"kind": "vector", "size": size}

    def _odd_cell(self, name: str, at: int, expected: str, key: str, unit: str = "") -> Exception:
        cell = self.distinct(name).text[at]
        problem: list[str | Private] = [f" is not {expected}. Correct it, add it to "]
        problem.append("dataset.na_values if it marks a missing value")
        if unit and (number := cells.parse_number(cell)):
            problem = [" is in ", Private(number.unit), ", but other cells are in ", Private(unit)]
            problem.append(". Convert them to one unit")
        other_way = f", or have the column read another way with {key}."
        return self._fault(name, at, "", repr(cell), *problem, other_way)

    def _fault(self, name: str, at: int, lead: str, cell: str, *rest: str | Private) -> Exception:
        return self.table.fault(name, self.distinct(name).row_of(at), lead, Private(cell), *rest)

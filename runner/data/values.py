"""A column's cells as values of one kind, with the rule that reads new cells the same way."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from runner.data import cells, dates
from runner.data.options import DatasetOptions
from runner.data.spellings import stray_spellings
from runner.data.table import Table

Rule = dict[str, Any]  # JSON; "kind" is number, date, vector, category or text

SAMPLE_ROWS = 2000
_NUMERIC_SHARE = 0.85  # of a column's distinct values; above it the rest are faults, not categories


def spread(rows: int, most: int = SAMPLE_ROWS) -> slice | np.ndarray:
    """Positions of a sample, in order. Drawn, since a fixed step can keep time with the data."""
    if rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _is_declared_or_nested(column: pd.Series) -> bool:
    if column.dtype != object:
        return isinstance(column.dtype, pd.CategoricalDtype)
    return pd.api.types.is_list_like(next((cell for cell in column if cell is not None), 0))


def is_vector(cell: Any) -> bool:
    return np.ndim(cell) == 1 and np.asarray(cell).dtype.kind in "biuf"


def _are_numbers(distinct: pd.Series) -> bool:
    """Whether any other values among these are faults. Among whole numbers, many make a code."""
    distinct = distinct.str.removesuffix(cells.unit_of(distinct)).str.strip()
    number = cells.is_number(distinct)
    amounts = (~number).sum() <= 5 or distinct[number].str.contains("[.,]").any()
    return bool(amounts and number.mean() > _NUMERIC_SHARE)


@dataclass(frozen=True)
class Reader:
    table: Table
    options: DatasetOptions
    respelled: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, so far

    def kind(self, name: str) -> str:
        """number, date, vector, category, or empty."""
        if name in self._samples:
            return self._kinds_of_text[name]
        dtype = self.table.cells[name].dtype
        if dtype.kind in "biufM":
            return "date" if dtype.kind == "M" else "number"
        return "vector" if dtype == np.dtype(object) else "category"

    def read(self, name: str, kind: str, known: Rule | None = None) -> tuple[pd.Series, Rule]:
        """The column as `kind`. `known` is its rule from the table that a model was fitted on."""
        column = self.table.cells[name]
        if kind == "number":
            return self._numbers(name, known or {})
        if kind == "date":
            return self._dates(name, known or {})
        if kind == "vector":
            return self._vectors(name, known or {})
        if kind == "text":
            return cells.as_text(column), {"kind": kind}
        if column.dtype.kind in "biuf":
            column = column.astype(np.float64) if column.dtype.kind == "f" else column
            return self._without_sentinels(column), {"kind": kind}
        return self.labels(name, unify=not known), {"kind": kind}

    def plain_rule(self, name: str) -> Rule:
        """For a column that is numbers already. In a file, its gaps may have been marked."""
        marked = not self.table.typed and self.table.cells[name].hasnans
        return {"kind": "number", "gaps": True} if marked else {"kind": "number"}

    def labels(self, name: str, unify: bool = False) -> pd.Series:
        """Cells as typed, as a categorical. With `unify`, stray spellings join the usual one."""
        distinct = cells.Distinct.of(self.table.cells[name])
        gaps = [*cells.BLANKS, *self.options.na_values, *self.own_gaps]
        text = distinct.text.mask(distinct.text.isin(gaps))
        if unify:
            counts = pd.Series(np.bincount(distinct.codes), text.index).groupby(text).sum()
            self.respelled[name] = strays = stray_spellings(counts)
            text = text.replace(strays) if strays else text
        return distinct.by_row(text.astype("category"))

    @cached_property
    def own_gaps(self) -> list[str]:
        """How this file writes a gap among numbers. It then means the same among labels."""
        found = set(self.table.gaps)
        for name, sample in self._samples.items():
            if self.kind(name) == "number":
                found.update(sample[cells.number_gaps(sample)])
        return sorted(gap for gap in found if gap.lower() in cells.EXPORTED_GAPS)

    @cached_property
    def _samples(self) -> dict[str, pd.Series]:
        """Some distinct values of each column whose dtype does not say what it holds."""
        frame, rows = self.table.cells, spread(len(self.table.cells))
        names = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU"]
        return {
            name: cells.as_text(frame[name].iloc[rows]).drop_duplicates()
            for name in names
            if not (self.table.typed and _is_declared_or_nested(frame[name]))
        }

    @cached_property
    def _kinds_of_text(self) -> dict[str, str]:
        return {name: self._kind_of_text(name, text) for name, text in self._samples.items()}

    def _kind_of_text(self, name: str, text: pd.Series) -> str:
        if cells.number_gaps(text, self.options.na_values).all():
            text = cells.Distinct.of(self.table.cells[name]).text
        if text.isin([*cells.BLANKS, *self.options.na_values]).all():
            return "empty"
        text = text[~cells.number_gaps(text, self.options.na_values)]
        if not cells.matches(text, r"(?is).*\d.*|true|false").any():
            return "category"
        if (numbers := cells.plain_numbers(text)) is not None:
            padded = len(set(numbers)) < len(text) and cells.matches(text, r"\d+").all()
            return "category" if padded else "number"  # 007 beside 7 is a code
        if self._in_date_format(text) or dates.is_date(text).mean() > _NUMERIC_SHARE:
            return "date"
        if dates.are_times_of_day(text):
            return "date"
        return "number" if cells.is_boolean(text).all() or _are_numbers(text) else "category"

    def _in_date_format(self, text: pd.Series) -> bool:
        form = self.options.date_format
        return bool(form) and dates.to_dates(text, {"format": form}).notna().mean() > _NUMERIC_SHARE

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that the file's number columns show."""
        samples = [text for name, text in self._samples.items() if self.kind(name) == "number"]
        shown = cells.decimal_mark(cells.bare(pd.concat(samples))) if samples else None
        return shown or self.table.decimal

    def _numbers(self, name: str, known: Rule) -> tuple[pd.Series, Rule]:
        column, rule = self.table.cells[name], self.plain_rule(name)
        if column.dtype.kind not in "biuf":
            distinct = cells.Distinct.of(column)
            values, rule = self._parse_numbers(name, distinct.text, known)
            column = distinct.by_row(values)
        elif not isinstance(column.dtype, np.dtype):
            column = column.astype(np.float64)
        return self._without_sentinels(column), rule

    def _without_sentinels(self, column: pd.Series) -> pd.Series:
        sentinels = cells.as_floats(self.options.na_values)
        return column.mask(column.isin(sentinels)) if sentinels else column

    def _parse_numbers(self, name: str, text: pd.Series, known: Rule) -> tuple[pd.Series, Rule]:
        plain = cells.plain_numbers(text.mask(text == ""))
        if plain is not None and not self._may_hide_thousands(name):
            return pd.Series(plain, text.index), {"kind": "number"}
        gaps = cells.number_gaps(text, self.options.na_values)
        unit = known.get("unit") or cells.unit_of(text[~gaps].iloc[:SAMPLE_ROWS])
        if (cells.is_boolean(text) | gaps).all():
            values, decimal = (text.str.lower() == "true").astype(float), "."
        else:
            bare = cells.bare(text.str.removesuffix(unit).str.strip())
            decimal = self._decimal_of(name, bare, known)
            values = cells.to_numbers(bare, decimal)
        self._refuse(name, values.isna() & ~gaps, "a number", f"dataset.categorical=[{name}]")
        return values.mask(gaps), {"kind": "number", "decimal": decimal, "unit": unit, "gaps": True}

    def _may_hide_thousands(self, name: str) -> bool:
        """Whether 1.234 could be a whole number here."""
        dotted = name in self._samples and self._samples[name].str.contains(".", regex=False).any()
        return bool(dotted) and (self.options.decimal or self._decimal) == ","

    def _decimal_of(self, name: str, bare: pd.Series, known: Rule) -> str:
        shown = self.options.decimal or cells.decimal_mark(bare) or self._decimal
        doubtful = cells.reads_both_ways(bare) & bare.str.contains(",")
        if not (shown or "decimal" in known) and doubtful.any():
            row = doubtful.idxmax()
            raise self.table.fault(
                name,
                row,
                f"the comma in {bare[row]} could mark decimals or thousands. Set "
                "dataset.decimal=, for decimals or dataset.decimal=. for thousands.",
            )
        return shown or known.get("decimal", ".")

    def _dates(self, name: str, known: Rule) -> tuple[pd.Series, Rule]:
        column = self.table.cells[name]
        if column.dtype.kind == "M":
            return pd.to_datetime(column, utc=True).dt.tz_localize(None), {"kind": "date"}
        distinct = cells.Distinct.of(column)
        text = distinct.text
        gaps = cells.number_gaps(text, self.options.na_values)
        spelling = self._spelling(name, text[~gaps], known)
        values = dates.to_dates(text.mask(gaps, ""), spelling)
        self._refuse(name, values.isna() & ~gaps, "a date", "dataset.date_format")
        rule = {"kind": "date", "spelling": spelling, "gaps": sorted(set(text[gaps]))}
        return distinct.by_row(values), rule

    def _spelling(self, name: str, text: pd.Series, known: Rule) -> dates.Spelling:
        told = {"format": self.options.date_format} if self.options.date_format else None
        for spelling in (told, known.get("spelling")):
            if spelling and dates.to_dates(text, spelling).notna().all():
                return spelling
        dayfirst = dates.day_comes_first(text)
        if told and (dayfirst is None or not dates.is_date(text).any()):
            return told
        if dayfirst is None:
            row = dates.doubtful_date(text)
            raise self.table.fault(
                name,
                row,
                f"the date {text[row]} is ambiguous, as the column does not settle whether the day "
                "or the month comes first. Set dataset.date_format, such as %d/%m/%Y or %m/%d/%Y.",
            )
        return dates.date_spelling(text, dayfirst) if len(text) else {}

    def _vectors(self, name: str, known: Rule) -> tuple[pd.Series, Rule]:
        column = self.table.cells[name]
        sizes = column.map(lambda cell: len(cell) if is_vector(cell) else 0)
        size = known.get("size") or max(1, int(sizes.mode()[0]))
        if (odd := sizes != size).any():
            problem = f"the vector has {sizes[odd.idxmax()]} numbers instead of {size}."
            raise self.table.fault(name, odd.idxmax(), f"{problem} Mend it or drop the column.")
        return column, {"kind": "vector", "size": size}

    def _refuse(self, name: str, faulty: pd.Series, expected: str, setting: str) -> None:
        if faulty.any():
            cell = str(self.table.cells[name][faulty.idxmax()]).strip()
            raise self.table.fault(
                name,
                faulty.idxmax(),
                f"{cell!r} is not {expected}. Correct it, add it to dataset.na_values if it marks "
                f"a gap, or have the column read another way with {setting}.",
            )

"""Cells as a source holds them, before anything is known about what they mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from shlex import quote
from typing import Any
from unicodedata import normalize

import pandas as pd

from runner.data.options import ColumnRef
from runner.messages import InputError, Message, Notice, Private


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    cells: pd.DataFrame  # unique column names; the index is each row's position in the source
    named: bool = True  # False without a header: the names are then positions, "0", "1", ...
    typed: bool = True  # False for text files and sheets, where "7" may well be a number
    decimal: str | None = None  # the decimal mark that a text file or sheet shows or implies
    markers: tuple[str, ...] = ()  # how missing values were written in columns read as numbers
    aliases: dict[Any, str] = field(default_factory=dict)  # other labels that a column goes by
    index_names: tuple[str, ...] = ()  # columns that were the index of a DataFrame
    sparse: bool = False  # a column that the file does not mention is all zeros
    implied: dict[str, Any] = field(default_factory=dict)  # options that the source itself gives
    class_names: dict[int, str] = field(default_factory=dict)  # of the implied target
    test_file: tuple[str, int] | None = None  # its name and first position, if its rows follow on
    notices: tuple[Notice, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns.tolist()

    def find(self, column: ColumnRef, key: str) -> str:
        """The name of the column that the setting `key` refers to, by name or by position."""
        if isinstance(column, str) and column in self.cells:
            return column
        names = self.names
        if isinstance(column, int) and column >= len(names):
            column = str(column)  # a header such as 2024
        if isinstance(column, int) and str(column) in names and names[column] != str(column):
            raise InputError(
                f"{key}: {column} is the name of one column of {self.name} and the position of "
                f"another. Count from the end: {names.index(str(column)) - len(names)} is the one "
                f"named {column}, and {column % len(names) - len(names)} is {names[column]!r}."
            )
        if isinstance(column, str) and (match := find_name(column, names)):
            return match
        if str(column).removeprefix("-").isdecimal() and -len(names) <= int(column) < len(names):
            return names[int(column)]
        close = get_close_matches(str(column), names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its columns: {listing(names, 20)}."
        if not self.named:
            hint = f"It has no header, so give a position from 0 to {len(names) - 1}, or -1 for the"
            hint += " last column. If its first row is a header, set dataset.header=true."
        raise InputError(f"{key}: {self.name} has no column {column!r}. {hint}")

    def fault(self, column: str, row: Any, *problem: str | Private) -> InputError:
        """An error about one cell, which `row` gives as a label of the index."""
        name, start = self.name, 0
        if self.test_file and row >= self.test_file[1]:
            name, start = self.test_file
        place = f"{name}, column {column!r}, data row {row - start + 1}: "
        return InputError(Message(place, *problem))


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """`wanted` among `names`, or the only name that differs from it by case and spacing."""
    if wanted in names:
        return wanted
    alike = [name for name in names if _folded(name) == _folded(wanted)]
    return alike[0] if len(alike) == 1 else None


def _folded(name: str) -> str:
    return "".join(normalize("NFKC", name).replace("_", " ").casefold().split())


def named_table(name: str, cells: pd.DataFrame, header: Sequence[Any] | None, **more: Any) -> Table:
    """Name the columns as pandas does (`Unnamed: 0`, `x.1`), so that its frames fit the model."""
    labels = list(range(cells.shape[1]) if header is None else header)
    names: dict[str, int] = {}  # with how often each was repeated
    for position, label in enumerate(labels):
        text = " ".join(str(label).split()) or f"Unnamed: {position}"
        while text in names:
            names[text] += 1
            text = f"{text}.{names[text]}"
        names[text] = 0
    aliases = {old: new for old, new in zip(labels, names, strict=True) if old not in names}
    cells = cells.set_axis(pd.Index([*names], object), axis="columns").reset_index(drop=True)
    return Table(name, cells, named=header is not None, aliases=aliases, **more)


def listing(items: Iterable[Any], most: int = 6) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def setting(key: str, *values: str) -> str:
    """A `dataset` key with a list, as it can be pasted into a shell."""
    return quote(f"dataset.{key}=[{','.join(values)}]")

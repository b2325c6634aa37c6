"""Which columns are features, and why the others are not."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from runner.data.columns.cells import BLANKS
from runner.data.columns.matrices import ColumnTypes, of_kind
from runner.data.columns.reader import Reader
from runner.data.columns.text import SAMPLE_ROWS, spread
from runner.data.dataset import Column, Role
from runner.data.limits import MAX_CATEGORIES
from runner.data.options import DatasetOptions
from runner.data.table import Table, listing, setting
from runner.messages import InputError

COUNTER, NAMED_ID, MOSTLY_UNIQUE = "a row counter", "named like an id", "most values occur once"

# Names that settle what a column is, where its cells could be either of two things.
ID_NAME = re.compile(
    r"(?i:^|.*[\W_])(?i:id|uuid|guid)|.*[a-z](Id|ID)|(?i:id[\W_].*)"
    r"|(?i:(subject|patient|participant|customer|user|record|sample)(id|[\W_]?(no|nr|number|#)))"
)
POSTAL_NAME = re.compile(r"(?i)(.*[\W_])?(zip([\W_]?code)?|post(al)?[\W_]?code|plz)")
_FOLD_NAME = re.compile(r"(?i)((k|cv)[\W_]?)?fold([\W_]?(id|no|nr|number|index))?")
_SPLIT_NAME = re.compile(r"(?i)(.*[\W_])?(split|partition|set|subset)")
_WEIGHT_NAME = re.compile(r"(?i)(sample|sampling|case|instance|row|survey)[\W_]?(weights?|wg?t)")
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d)?|(?i:index|idx|row[\W_]?(names?|no|number)?)")
_SERIAL_NAME = re.compile(
    r"(?i)(subject|patient|participant|respondent|customer|client|employee|account|case|sample"
    r"|record|serial|invoice|ticket|(tele)?phone)([\W_]?(code|key|no|nr|num|number)\.?)*"
)
_MAYBE_ID = re.compile(f"{_SERIAL_NAME.pattern}|.*id")  # patid, but also lipid
_QUANTITY_NAME = re.compile(
    r"(?i)(.*[\W_])?(years?|yr|age|temp(erature)?|dose|depth|distance|speed)([\W_].*)?"
)
_IF_WANTED = {"empty": "number", "other": "category"}
_FEW = 20  # with fewer values, all being different or in order says nothing
_KEYS = ("target", "group", "time", "features", "drop", "categorical", "text")
_SETTINGS = {key: f"dataset.{key}" for key in _KEYS}
_SETTINGS |= {"fold": "cv.column", "subgroups": "subgroups"}
_CLASHES = [("target", key) for key in ("group", "time", "fold", "features", "drop", "text")]


def declare(table: Table, options: DatasetOptions) -> DatasetOptions:
    """The options, with each column that they refer to given by its name in this table."""
    names, declared = {}, dict[str, Any]()
    for key, spelled in _SETTINGS.items():
        given = getattr(options, key)
        several = isinstance(given, tuple | list)
        columns = given if several else [] if given is None else [given]
        names[key] = found = tuple(dict.fromkeys(table.find(one, spelled) for one in columns))
        declared[key] = found if several else next(iter(found), None)
    for first, second in [*_CLASHES, ("features", "drop"), ("categorical", "text")]:
        if both := set(names[first]) & set(names[second]):
            raise InputError(
                f"Column {min(both)!r} stands in both {_SETTINGS[first]} and {_SETTINGS[second]}. "
                "Take it out of one."
            )
    return replace(options, **declared)


def set_aside(table: Table, options: DatasetOptions) -> dict[str, Column]:
    """The columns that declared options keep from being features."""
    aside: dict[str, tuple[Role, str]] = dict.fromkeys(table.index_names, ("id", "the index"))
    if options.features is not None:
        aside = dict.fromkeys(table.names, ("unused", "not in dataset.features")) | aside
    aside |= dict.fromkeys(options.time, ("time", ""))
    for name in (*(options.features or ()), *options.text):
        aside.pop(name, None)
    aside |= dict.fromkeys(set(options.drop) - set(options.time), ("unused", "in dataset.drop"))
    aside |= {options.fold: ("fold", ""), options.group: ("group", "")}
    aside[options.target] = ("target", "")
    return {name: Column(name, *aside[name]) for name in table.names if name in aside}


def choose_features(reader: Reader) -> tuple[pd.DataFrame, ColumnTypes, dict[str, Column]]:
    """The features, their types, and the columns that are left out."""
    table, options, plain = reader.table, reader.options, reader.plain
    wanted = {*(options.features or ()), *options.categorical, *options.text}
    left_out = set_aside(table, options)
    unwanted = [name for name in table.names if name not in left_out and name not in wanted]
    left_out |= {name: Column(name, "unused", why) for name, why in _about_rows(reader, unwanted)}
    postal = filter(POSTAL_NAME.fullmatch, table.names)
    kinds = {name: "category" for name in postal if not np.any(plain.get(name, 0) % 1 > 0)}
    kinds |= dict.fromkeys(options.categorical, "category") | dict.fromkeys(options.text, "text")
    columns, types = {}, {}
    for name in [name for name in table.names if name not in left_out]:
        kind = kinds.get(name) or reader.kind(name)
        if name in reader.plain_types and name not in kinds:
            types[name] = reader.plain_types[name]
        elif name not in wanted and (unfit := _unfit_text(reader, name, kind)):
            left_out[name] = unfit
        else:
            columns[name], types[name] = reader.read(name, _IF_WANTED.get(kind, kind))
    as_they_are = plain[[name for name in types if name not in columns]]
    frame = pd.concat([as_they_are, pd.DataFrame(columns, plain.index, copy=False)], axis="columns")
    numbers = [name for name in of_kind(types, "number") if name not in wanted]
    # A test file's counter starts again.
    own_rows = frame.loc[: table.test_file[1] - 1] if table.test_file else frame
    for unfit in filter(None, _unfit_numbers(own_rows, numbers)):
        if len(types) > 1 or unfit.reason != COUNTER:  # a lone 1, 2, 3 is the x of a curve
            left_out[unfit.name] = unfit
    if not (types := {name: found for name, found in types.items() if name not in left_out}):
        reasons = [f"{name} ({column.reason or column.role})" for name, column in left_out.items()]
        raise InputError(
            f"{table.name} has no column to predict from: {listing(reasons)}. Name the columns to "
            "use in dataset.features or dataset.text, or check dataset.sep."
        )
    return frame[list(types)], types, left_out


def _about_rows(reader: Reader, names: list[str]) -> Iterator[tuple[str, str]]:
    """Columns that measure nothing: folds, weights, and notes in the margin of a sheet."""
    in_margin = False
    for name in names:
        if in_margin or (name.startswith("Unnamed: ") and not reader.table.typed):
            share = reader.written(name).notna().mean()
            in_margin = share < 0.5 and (in_margin or share == 0)
            if 0 < share < 0.5:
                yield name, "notes beside the table"
        elif (fold := _FOLD_NAME.fullmatch(name)) or _SPLIT_NAME.fullmatch(name):
            labels = reader.distinct(name).text.str.lower()
            parts = "|(train|test|val|dev|hold).*" + (r"|(fold)?[ _]?-?\d+" if fold else "")
            if len(labels) <= _FEW + 1 and labels.str.fullmatch(parts).all():
                yield name, f"folds, which cv.column={name} would use"
        elif _WEIGHT_NAME.fullmatch(name) and not np.any(reader.plain.get(name, -1) < 0):
            yield name, "weights of rows, which are not applied"


def _unfit_text(reader: Reader, name: str, kind: str) -> Column | None:
    """Why a column that is not plain numbers is no feature, if it is none."""
    if kind in ("empty", "other"):
        return Column(name, "unused", kind.replace("other", "neither numbers, labels nor dates"))
    column = reader.table.cells[name]
    named = ID_NAME.fullmatch(name) and column.dtype.kind not in "biuf" and kind != "vector"
    if kind != "category" and not named:
        return None
    distinct = reader.distinct(name)
    present = ~distinct.text.array.isin(BLANKS)
    counts = np.sort(distinct.counts[present])
    if named and len(counts) > min(_FEW, counts.sum() - 1):
        return Column(name, "id", NAMED_ID)
    if len(counts) <= _FEW:
        return None
    words = np.mean([len(text.split()) for text in distinct.text[present][:SAMPLE_ROWS].tolist()])
    mostly_different = len(counts) > counts.sum() / 2
    mostly_pooled = counts[-MAX_CATEGORIES:].sum() < counts.sum() / 2
    if (mostly_different and words >= 2) or (mostly_pooled and words >= 6):
        return Column(name, "unused", f"free text, which {setting('text', name)} would use")
    role: Role = "id" if len(counts) == len(column) else "unused"  # an id tells every row
    return Column(name, role, MOSTLY_UNIQUE) if mostly_different else None


def _unfit_numbers(frame: pd.DataFrame, names: list[str]) -> Iterator[Column | None]:
    """Empty columns, counters and ids. Most columns are cleared by a look at the first rows."""
    head = frame.iloc[: 10 * _FEW][names].to_numpy(float)
    whole = (head == np.rint(head)).mean(axis=0) >= 0.5
    wide = np.fmax.reduce(head) >= np.fmin.reduce(head) + len(head) / 2
    for name, some, many, empty in zip(names, whole, wide, np.isnan(head[0]), strict=True):
        if empty or (some and (many or ID_NAME.fullmatch(name) or _MAYBE_ID.fullmatch(name))):
            yield _unfit_number(name, frame[name].to_numpy(np.float64))


def _unfit_number(name: str, values: np.ndarray) -> Column | None:
    if not len(values := values[~np.isnan(values)]):
        return Column(name, "unused", "empty")
    sample = values[spread(len(values))]
    if (sample == np.rint(sample)).mean() < 0.5:
        return None
    distinct = len(np.unique(sample))
    if ID_NAME.fullmatch(name) and distinct > min(_FEW, len(sample) - 1):
        return Column(name, "id", NAMED_ID)
    if distinct < 0.75 * len(sample):  # an id only if it numbers subjects with a few rows on end
        firsts = values[np.append(True, values[1:] != values[:-1])]
        named: object = distinct > _FEW and _MAYBE_ID.fullmatch(name) and _counts_rows(firsts)
    elif _QUANTITY_NAME.fullmatch(name):
        return None
    elif _INDEX_NAME.fullmatch(name) or (len(values) >= _FEW and _counts_rows(values)):
        return Column(name, "id", COUNTER)
    else:
        named = _SERIAL_NAME.fullmatch(name)
    return Column(name, "id", NAMED_ID) if named and distinct > _FEW else None


def _counts_rows(values: np.ndarray) -> bool:
    """In steps of one, though some rows may have been deleted; or all of 1..n, shuffled."""
    if (np.abs(np.diff(values)) == 1).mean() >= 0.5:
        return True
    return np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)

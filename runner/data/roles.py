"""Which columns are features, and why the others are not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from runner.data.cells import BLANKS, Distinct
from runner.data.dataset import Column, Role
from runner.data.matrices import Rules, of_kind
from runner.data.options import ColumnRef, DatasetOptions
from runner.data.table import Table, is_id_name, is_postal_name, listing
from runner.data.values import SAMPLE_ROWS, Reader, is_vector, spread
from runner.messages import InputError

COUNTER, MOSTLY_UNIQUE = "a row counter", "most values occur once"

# Names that settle what a column of different whole numbers is.
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d)?|(?i:index|idx|row[\W_]?(names?|no|number)?)")
_SERIAL_NAME = re.compile(
    r"(?i)(subject|patient|participant|respondent|customer|client|employee|account|case|sample"
    r"|record|serial|invoice|ticket|(tele)?phone)([\W_]?(code|key|no|nr|num|number)\.?)*"
)
_QUANTITY_NAME = re.compile(
    r"(?i)(.*[\W_])?(years?|yr|age|temp(erature)?|dose|depth|distance|speed)([\W_].*)?"
)
_JUDGED_ROWS = 100_000
_FEW = 20  # with fewer values, all being different or in order says nothing


@dataclass(frozen=True)
class Declared:
    """The `dataset` keys that name columns, as names of this table."""

    target: str
    group: str | None
    time: list[str]
    fold: str | None
    features: list[str] | None
    drop: list[str]
    categorical: list[str]
    text: list[str]
    subgroups: list[str]


@dataclass(frozen=True, eq=False)
class Features:
    frame: pd.DataFrame
    rules: Rules
    left_out: dict[str, Column]


def declare(table: Table, options: DatasetOptions) -> Declared:
    def find(key: str, columns: Sequence[ColumnRef | None]) -> list[str]:
        found = (table.find(column, f"dataset.{key}") for column in columns if column is not None)
        return list(dict.fromkeys(found))

    if options.target is None:
        raise InputError(
            f"Name the column of {table.name} to predict: dataset.target=NAME, or a position such "
            f"as dataset.target=-1 for the last. Its columns: {listing(table.names, 20)}."
        )
    declared = Declared(
        target=table.find(options.target, "dataset.target"),
        group=next(iter(find("group", [options.group])), None),
        time=find("time", options.time),
        fold=None if options.fold is None else table.find(options.fold, "cv.column"),
        features=None if options.features is None else find("features", options.features),
        drop=find("drop", options.drop),
        categorical=find("categorical", options.categorical),
        text=find("text", options.text),
        subgroups=list(dict.fromkeys(table.find(one, "subgroups") for one in options.subgroups)),
    )
    _refuse_conflicts(declared)
    return declared


def _refuse_conflicts(declared: Declared) -> None:
    if declared.fold == declared.target:
        raise InputError(f"cv.column names the target, {declared.target!r}. Name another column.")
    clashes = [("target", key) for key in ("group", "time", "features", "drop", "text")]
    for first, second in [*clashes, ("features", "drop"), ("categorical", "text")]:
        one, other = (np.atleast_1d(getattr(declared, key) or []) for key in (first, second))
        if both := set(one.tolist()) & set(other.tolist()):
            raise InputError(
                f"Column {min(both)!r} stands in both dataset.{first} and dataset.{second}. "
                "Take it out of one."
            )


def choose_features(reader: Reader, declared: Declared) -> Features:
    table = reader.table
    wanted = {*(declared.features or ()), *declared.categorical, *declared.text}
    chosen = _typed(reader, declared, wanted)
    numbers = [name for name in of_kind(chosen.rules, "number") if name not in wanted]
    unfit = _unfit_numbers(table, chosen.frame, numbers)
    if len(chosen.rules) == 1:  # a lone 1, 2, 3, ... was meant as the x of a curve
        unfit = {name: why for name, why in unfit.items() if why.reason != COUNTER}
    rules = {name: rule for name, rule in chosen.rules.items() if name not in unfit}
    _refuse_no_features(table, rules, chosen.left_out | unfit)
    return Features(chosen.frame[list(rules)], rules, chosen.left_out | unfit)


def _typed(reader: Reader, declared: Declared, wanted: set[str]) -> Features:
    """Each column that may be a feature, read as its kind."""
    table, rules = reader.table, {}
    frame, left_out = table.cells.copy(deep=False), _set_aside(table, declared)
    labels = [*declared.categorical, *filter(is_postal_name, table.names)]
    kinds = dict.fromkeys(labels, "category") | dict.fromkeys(declared.text, "text")
    for name, dtype in table.cells.dtypes.items():
        if name in left_out:
            continue
        numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        if numeric and name not in kinds and not reader.options.na_values:
            rules[name] = reader.plain_rule(name)  # untouched, so that an array stays in one piece
            continue
        kind = kinds.get(name) or reader.kind(name)
        if name not in wanted and (unfit := _unfit_text(reader, name, kind)):
            left_out[name] = unfit
        else:
            frame[name], rules[name] = reader.read(name, "number" if kind == "empty" else kind)
    return Features(frame, rules, left_out)


def _set_aside(table: Table, declared: Declared) -> dict[str, Column]:
    """The columns that the settings keep from being features."""
    aside: dict[str, tuple[Role, str]] = dict.fromkeys(table.index_names, ("id", "the index"))
    if declared.features is not None:
        aside = dict.fromkeys(table.names, ("unused", "not in dataset.features")) | aside
    aside |= dict.fromkeys(declared.drop, ("unused", "in dataset.drop"))
    aside |= dict.fromkeys(declared.time, ("time", ""))
    for name in [*(declared.features or ()), *set(declared.text) - set(declared.drop)]:
        aside.pop(name, None)
    if declared.fold:
        aside[declared.fold] = ("fold", "")
    if declared.group:
        aside[declared.group] = ("group", "")
    aside[declared.target] = ("target", "")
    return {name: Column(name, *why) for name, why in aside.items()}


def _unfit_text(reader: Reader, name: str, kind: str) -> Column | None:
    """Why a column that is not yet known to be numbers is no feature, if it is none."""
    column = reader.table.cells[name]
    if kind == "empty":
        return Column(name, "unused", "empty")
    if column.dtype.kind in "mc" or (kind == "vector" and not is_vector(column.dropna().iloc[0])):
        return Column(name, "unused", "neither numbers, labels nor dates")
    if kind != "category" and (column.dtype.kind in "biuf" or not is_id_name(name)):
        return None
    distinct = Distinct.of(column.iloc[:_JUDGED_ROWS])
    used = ~distinct.text.isin(BLANKS).to_numpy()
    return _unfit_labels(name, distinct.text[used], used[distinct.codes])


def _unfit_labels(name: str, distinct: pd.Series, present: np.ndarray) -> Column | None:
    filled, rows = present.sum(), len(present)
    if is_id_name(name) and len(distinct) > min(_FEW, filled - 1):
        return Column(name, "id", "named like an id")
    if len(distinct) <= _FEW:
        return None
    words = distinct.iloc[:SAMPLE_ROWS].str.count(r"\s+").mean() + 1
    mostly_different = len(distinct) > filled / 2
    if (mostly_different and words >= 2) or (len(distinct) > 5 * _FEW and words >= 6):
        return Column(name, "unused", f"free text, which dataset.text=[{name}] would use")
    role: Role = "id" if len(distinct) == filled == rows else "unused"  # an id tells every row
    return Column(name, role, MOSTLY_UNIQUE) if mostly_different else None


def _unfit_numbers(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, Column]:
    """Empty columns, counters and ids. Most columns are cleared by a look at the first rows."""
    if table.test_file:  # whose counter starts again
        frame = frame[frame.index < table.test_file[1]]
    head = frame[names].iloc[:SAMPLE_ROWS].to_numpy(np.float64)
    whole = (head == np.rint(head)).mean(axis=0) >= 0.5
    wide = np.fmax.reduce(head) >= np.fmin.reduce(head) + len(head) / 2
    suspects = (whole & wide) | np.isnan(head[0])
    found = {}
    for name, suspect in zip(names, suspects, strict=True):
        if suspect or is_id_name(name):
            found[name] = _unfit_number(name, frame[name].to_numpy(np.float64))
    return {name: column for name, column in found.items() if column}


def _unfit_number(name: str, values: np.ndarray) -> Column | None:
    values = values[~np.isnan(values)]
    if not len(values):
        return Column(name, "unused", "empty")
    sample = values[spread(len(values))]
    distinct, whole = len(np.unique(sample)), (sample == np.rint(sample)).mean() >= 0.5
    if whole and is_id_name(name) and distinct > min(_FEW, len(sample) - 1):
        return Column(name, "id", "named like an id")
    if not whole or distinct < 0.75 * len(sample) or _QUANTITY_NAME.fullmatch(name):
        return None
    if _INDEX_NAME.fullmatch(name) or (len(values) >= _FEW and _counts_rows(values)):
        return Column(name, "id", COUNTER)
    serial = distinct > _FEW and _SERIAL_NAME.fullmatch(name)
    return Column(name, "id", "named like an id") if serial else None


def _counts_rows(values: np.ndarray) -> bool:
    """In steps of one, though some rows may have been deleted; or all of 1..n, shuffled."""
    if (np.abs(np.diff(values)) == 1).mean() >= 0.5:
        return True
    return np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)


def _refuse_no_features(table: Table, rules: Rules, left_out: dict[str, Column]) -> None:
    if rules:
        return
    reasons = [f"{name} ({column.reason or column.role})" for name, column in left_out.items()]
    raise InputError(
        f"{table.name} has no column to predict from: {listing(reasons)}. Name the columns to use "
        "in dataset.features or dataset.text, or check dataset.sep."
    )

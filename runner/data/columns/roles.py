"""Which columns are features, and why the others are not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from runner.data.columns.cells import BLANKS
from runner.data.columns.matrices import ColumnTypes, of_kind
from runner.data.columns.reader import Reader, is_vector
from runner.data.columns.text import SAMPLE_ROWS, Distinct, as_text, spread
from runner.data.dataset import Column, Role
from runner.data.limits import MAX_CATEGORIES
from runner.data.options import ColumnRef, DatasetOptions
from runner.data.table import Table, listing
from runner.messages import InputError

COUNTER, MOSTLY_UNIQUE = "a row counter", "most values occur once"

# Names that settle what a column is, where its cells could be either of two things.
ID_NAME = re.compile(
    r"(?i:^|.*[\W_])(?i:id|uuid|guid)|.*[a-z](Id|ID)|(?i:id[\W_].*)"
    r"|(?i:(subject|patient|participant|customer|user|record|sample)(id|[\W_]?(no|nr|number|#)))"
)
_POSTAL_NAME = re.compile(r"(?i)(.*[\W_])?(zip([\W_]?code)?|post(al)?[\W_]?code|plz)")
_FOLD_NAME = re.compile(r"(?i)((k|cv)[\W_]?)?fold([\W_]?(id|no|nr|number|index))?")
_SPLIT_NAME = re.compile(r"(?i)(.*[\W_])?(split|partition|set|subset)")
_WEIGHT_NAME = re.compile(r"(?i)(sample|sampling|case|instance|row|survey)[\W_]?(weights?|wg?t)")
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
    types: ColumnTypes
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
    table, plain = reader.table, reader.plain
    wanted = {*(declared.features or ()), *declared.categorical, *declared.text}
    left_out = _set_aside(table, declared)
    unwanted = [name for name in table.names if name not in left_out and name not in wanted]
    left_out |= _not_measurements(reader, unwanted)
    postal = [name for name in filter(_POSTAL_NAME.fullmatch, table.names) if _whole(plain, name)]
    kinds = dict.fromkeys([*declared.categorical, *postal], "category")
    kinds |= dict.fromkeys(declared.text, "text")
    columns, types = {}, {}
    for name in [name for name in table.names if name not in left_out]:
        kind = kinds.get(name) or reader.kind(name)
        if name in plain and name not in kinds:
            types[name] = reader.plain_type(name)
        elif name not in wanted and (unfit := _unfit_text(table.cells[name], name, kind)):
            left_out[name] = unfit
        else:
            columns[name], types[name] = reader.read(name, "number" if kind == "empty" else kind)
    as_they_are = plain[[name for name in types if name not in columns]]
    frame = pd.concat([as_they_are, pd.DataFrame(columns, plain.index, copy=False)], axis="columns")
    numbers = [name for name in of_kind(types, "number") if name not in wanted]
    unfit_numbers = _unfit_numbers(table, frame, numbers)
    if len(types) > 1 or COUNTER not in [why.reason for why in unfit_numbers.values()]:
        left_out |= unfit_numbers  # a lone 1, 2, 3, ... was meant as the x of a curve
    if not (types := {name: found for name, found in types.items() if name not in left_out}):
        reasons = [f"{name} ({column.reason or column.role})" for name, column in left_out.items()]
        raise InputError(
            f"{table.name} has no column to predict from: {listing(reasons)}. Name the columns to "
            "use in dataset.features or dataset.text, or check dataset.sep."
        )
    return Features(frame[list(types)], types, left_out)


def _whole(numbers: pd.DataFrame, name: str) -> bool:
    return name not in numbers or not (numbers[name].astype(float) % 1 > 0).any()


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


def _not_measurements(reader: Reader, names: list[str]) -> dict[str, Column]:
    """Columns that are about the table: folds, weights, and notes in the margin of a sheet."""
    cells, reasons, in_margin = reader.table.cells, {}, False
    for name in names:
        unnamed = name.startswith("Unnamed: ") and not reader.table.typed
        if unnamed or in_margin:
            share = (as_text(cells[name]) != "").mean()
            in_margin = share < 0.5 and (in_margin or share == 0)
            if 0 < share < 0.5:
                reasons[name] = "notes beside the table"
        elif _FOLD_NAME.fullmatch(name) or _SPLIT_NAME.fullmatch(name):
            labels = as_text(cells[name].drop_duplicates()).str.lower()
            folds = r"|(fold)?[ _]?-?\d+" if _FOLD_NAME.fullmatch(name) else ""
            if (
                labels.str.fullmatch(f"|(train|test|val|dev|hold).*{folds}").all()
                and len(labels) <= _FEW + 1
            ):
                reasons[name] = f"folds, which cv.column={name} would use"
        elif (
            _WEIGHT_NAME.fullmatch(name) and name in reader.plain and reader.plain[name].min() >= 0
        ):
            reasons[name] = "weights of rows, which are not applied"
    return {name: Column(name, "unused", reason) for name, reason in reasons.items()}


def _unfit_text(column: pd.Series, name: str, kind: str) -> Column | None:
    """Why a column that is not plain numbers is no feature, if it is none."""
    if kind == "empty":
        return Column(name, "unused", "empty")
    if column.dtype.kind == "c" or (kind == "vector" and not is_vector(column.dropna().iloc[0])):
        return Column(name, "unused", "neither numbers, labels nor dates")
    named = ID_NAME.fullmatch(name) and column.dtype.kind not in "biuf" and kind != "vector"
    if kind != "category" and not named:
        return None
    distinct = Distinct.of(column.iloc[:_JUDGED_ROWS])
    present = ~distinct.text.isin(BLANKS).to_numpy()
    counts = np.sort(np.bincount(distinct.codes)[present])
    if named and len(counts) > min(_FEW, counts.sum() - 1):
        return Column(name, "id", "named like an id")
    if len(counts) <= _FEW:
        return None
    words = distinct.text[present].iloc[:SAMPLE_ROWS].str.count(r"\s+").mean() + 1
    mostly_different = len(counts) > counts.sum() / 2
    mostly_pooled = counts[-MAX_CATEGORIES:].sum() < counts.sum() / 2
    if (mostly_different and words >= 2) or (mostly_pooled and words >= 6):
        return Column(name, "unused", f"free text, which dataset.text=[{name}] would use")
    role: Role = "id" if len(counts) == len(distinct.codes) else "unused"  # an id tells every row
    return Column(name, role, MOSTLY_UNIQUE) if mostly_different else None


def _unfit_numbers(table: Table, frame: pd.DataFrame, names: list[str]) -> dict[str, Column]:
    """Empty columns, counters and ids. Most columns are cleared by a look at the first rows."""
    if not names:
        return {}
    if table.test_file:  # whose counter starts again
        frame = frame[frame.index < table.test_file[1]]
    head = frame.iloc[: max(_FEW, min(SAMPLE_ROWS, 10**6 // frame.shape[1]))][names].to_numpy(float)
    whole = (head == np.rint(head)).mean(axis=0) >= 0.5
    wide = np.fmax.reduce(head) >= np.fmin.reduce(head) + len(head) / 2
    suspects = (whole & wide) | np.isnan(head[0])
    found = {}
    for name, suspect in zip(names, suspects, strict=True):
        if suspect or ID_NAME.fullmatch(name):
            found[name] = _unfit_number(name, frame[name].to_numpy(np.float64))
    return {name: column for name, column in found.items() if column}


def _unfit_number(name: str, values: np.ndarray) -> Column | None:
    values = values[~np.isnan(values)]
    if not len(values):
        return Column(name, "unused", "empty")
    sample = values[spread(len(values))]
    distinct, whole = len(np.unique(sample)), (sample == np.rint(sample)).mean() >= 0.5
    if whole and ID_NAME.fullmatch(name) and distinct > min(_FEW, len(sample) - 1):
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

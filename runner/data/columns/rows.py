"""What ties rows together: their time and their group."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from runner.data.columns.cells import parse_duration
from runner.data.columns.reader import Reader
from runner.data.columns.text import as_text
from runner.messages import InputError, Private

_PIVOT = 2045  # years of two digits lie before it
_TIME_OF_DAY = re.compile(r"(?i)(?:^|[ T])(\d\d?)(?:[:.h](\d\d))?(?:[:.](\d\d[.\d]*))? ?([ap]m)?$")
_NO_TIME = " is not a time, and every row needs one. Fill it in or delete the row."


def read_times(reader: Reader, names: Sequence[str], rows: pd.Index) -> pd.Series:
    """The time of each of `rows`, from one column or from a date and a time of day."""
    if len(names) > 2:
        raise InputError("dataset.time takes one column, or a date and a time of day.")
    counted = reader.kind(names[0]) == "number" and not (reader.options.date_format or names[1:])
    times = reader.read(names[0], "number" if counted else "date")[0][rows]
    _refuse_missing(reader, names[0], ~np.isfinite(times), _NO_TIME)
    # pandas reads the years 68 and 69 as 2068 and 1969, which would put the past last.
    year = 0 if counted or times.empty else times.max().year
    if year >= _PIVOT and str(year) not in str(reader.table.cells[names[0]][times.idxmax()]):
        times = times.mask(times.dt.year >= _PIVOT, times - pd.DateOffset(years=100))
    if len(names) == 1:
        return times
    clock = reader.distinct(names[1])
    seconds = clock.by_row(np.array(list(map(_since_midnight, clock.text)), float))[rows]
    _refuse_missing(reader, names[1], seconds.isna(), _NO_TIME)
    return times.dt.normalize() + pd.to_timedelta(seconds, unit="s")


def _since_midnight(text: str) -> float | None:
    """A column that is known to hold times of day may also say 18.00.00, 6 pm or just 18."""
    clock = _TIME_OF_DAY.search(text)
    if not clock or int(clock[1]) > 24:
        return None if clock else parse_duration(text)
    return parse_duration(f"{clock[1]}:{clock[2] or '00'}:{clock[3] or '00'}{clock[4] or ''}")


def _refuse_missing(reader: Reader, name: str, missing: pd.Series, problem: str) -> None:
    if missing.any():
        cell = as_text(reader.table.cells[name])[missing.idxmax()]
        raise reader.table.fault(name, missing.idxmax(), Private(repr(cell)), problem)


def read_groups(reader: Reader, name: str, rows: pd.Index) -> np.ndarray:
    """Codes in the order of the sorted groups, which is the order that scikit-learn sees."""
    groups = reader.read(name, "category")[0][rows]
    problem = " is a missing group, so the row could belong to any. Fill it in or delete the row."
    _refuse_missing(reader, name, groups.isna(), problem)
    if groups.is_unique:
        raise InputError(
            f"dataset.group: every row has its own {name!r}, so no rows would stay together. Name "
            "a column that repeats for each subject; if the subject is a part of these values, put "
            "that part in a column of its own. Or leave dataset.group out."
        )
    return _sorted_codes(groups)


def _sorted_codes(column: pd.Series) -> np.ndarray:
    codes, labels = pd.factorize(column, sort=True)
    numbers = pd.to_numeric(pd.Series(labels.tolist()), errors="coerce")
    return codes if numbers.hasnans else numbers.rank(method="first").to_numpy(np.int64)[codes] - 1


def read_folds(reader: Reader, name: str, rows: pd.Index) -> np.ndarray:
    """Codes of the sorted folds. As in `PredefinedSplit`, a row in fold -1 is never held out."""
    folds = reader.read(name, "category")[0][rows]
    if reader.table.test_file:  # whose rows are in no fold
        folds = folds.astype(object).mask(rows >= reader.table.test_file[1], "-1")
    problem = " is a missing fold. Fill it in, with -1 for a row that is only trained on."
    _refuse_missing(reader, name, folds.isna(), problem)
    held = ~as_text(folds).isin(["-1", "-1.0"]).to_numpy()
    codes = np.full(len(folds), -1)
    codes[held] = _sorted_codes(folds[held])
    return codes


def read_subgroup(reader: Reader, name: str) -> pd.Series:
    """Numbers or dates where the column is a scale, and otherwise its labels."""
    is_label = name in (reader.options.group, *reader.options.categorical)
    is_label |= reader.table.cells[name].dtype.kind == "b"
    if reader.kind(name) in ("number", "date") and not is_label:
        return reader.read(name, reader.kind(name))[0]
    return reader.read(name, "category")[0].astype(object).infer_objects()

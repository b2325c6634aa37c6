"""What ties rows together: their time and their group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from runner.data.cells import Distinct, as_text
from runner.data.dates import to_time_of_day
from runner.data.values import Reader
from runner.messages import InputError

_PIVOT = 2045


def read_times(reader: Reader, names: Sequence[str], rows: pd.Index) -> pd.Series:
    """The time of each of `rows`, from one column or from a date and a time of day."""
    if len(names) > 2:
        raise InputError("dataset.time takes one column, or a date and a time of day.")
    counted = reader.kind(names[0]) == "number" and not (reader.options.date_format or names[1:])
    times = _complete(
        reader, names[0], reader.read(names[0], "number" if counted else "date")[0][rows]
    )
    if not counted:
        times = _last_century(times, reader.table.cells[names[0]])
    if len(names) == 1:
        return times
    clock = Distinct.of(reader.table.cells[names[1]][rows])
    return times.dt.normalize() + _complete(
        reader, names[1], clock.by_row(to_time_of_day(clock.text))
    )


def _last_century(times: pd.Series, cells: pd.Series) -> pd.Series:
    """pandas reads the years 68 and 69 as 2068 and 1969, which would put the past last."""
    latest = times.max()
    if times.empty or latest.year < _PIVOT or str(latest.year) in str(cells[times.idxmax()]):
        return times
    return times.mask(times.dt.year >= _PIVOT, times - pd.DateOffset(years=100))


def _complete(reader: Reader, name: str, times: pd.Series) -> pd.Series:
    if (gaps := ~np.isfinite(times.to_numpy())).any():
        row = times.index[gaps.argmax()]
        cell = as_text(reader.table.cells[name])[row]
        problem = f"{cell!r} is not a time, and dataset.time needs one for every row."
        raise reader.table.fault(name, row, f"{problem} Fill it in or delete the row.")
    return times


def read_groups(reader: Reader, name: str, rows: pd.Index) -> np.ndarray:
    """Codes in the order of the sorted groups, which is the order that scikit-learn sees."""
    groups = reader.read(name, "category")[0][rows]
    if groups.isna().any():
        problem = "the group is missing, so the row could belong with any other."
        raise reader.table.fault(
            name, groups.isna().idxmax(), f"{problem} Fill it in or delete it."
        )
    return _sorted_codes(groups)


def _sorted_codes(column: pd.Series) -> np.ndarray:
    codes, labels = pd.factorize(column, sort=True)
    numbers = pd.to_numeric(pd.Series(labels.tolist()), errors="coerce")
    if numbers.isna().any():
        return codes
    return numbers.rank(method="first").to_numpy(np.int64)[codes] - 1


def read_folds(reader: Reader, name: str, rows: pd.Index) -> np.ndarray:
    """Codes of the sorted folds. As in `PredefinedSplit`, a row in fold -1 is never held out."""
    folds = reader.read(name, "category")[0][rows]
    if reader.table.test_file:  # whose rows are in no fold
        folds = folds.astype(object).mask(rows >= reader.table.test_file[1], "-1")
    if folds.isna().any():
        problem = "the fold is missing. Fill it in, with -1 for a row that is only trained on."
        raise reader.table.fault(name, folds.isna().idxmax(), problem)
    held = (as_text(folds) != "-1").to_numpy()
    codes = np.full(len(folds), -1)
    codes[held] = _sorted_codes(folds[held])
    return codes

"""The spelling that a column's dates share."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from runner.data.columns.cells import YEAR_FIRST, YEAR_LAST

Spelling = dict[str, Any]  # keyword arguments of `pandas.to_datetime`

_UNGUESSED_FORMATS = ("%d/%b/%Y:%H:%M:%S %z", "%b-%y", "%b %y", "%b/%y")


def day_comes_first(text: pd.Series) -> tuple[bool, Any]:
    """Whether 01/02/2024 is in February here, and the label of a cell that leaves it open."""
    text = text[text.str.fullmatch(YEAR_LAST.pattern)]
    first, second = text.str.extract(r"(\d+)\D+(\d+)").astype(int).to_numpy().T
    if (first > 12).any() != (second > 12).any():
        return bool((first > 12).any()), None
    if len(text) and text.str.match(r"\d+\.").all():  # dotted dates are day first everywhere
        return True, None
    return False, next(iter(text.index[(first != second) & (first <= 12) & (second <= 12)]), None)


def likely_spellings(text: pd.Series, dayfirst: bool) -> list[Spelling]:
    """Formats that all of these dates may share, which is many times quicker; then any."""
    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(text.iloc[0], dayfirst=dayfirst)
    # Jan-08 is a month as spreadsheets write it, unless it runs on as Jan-09, Jan-10, ...
    months, head = text.iloc[:100].str[:3].to_numpy(), text.iloc[:100]
    runs_on = months[0] != months[-1] and (months[1:] == months[:-1]).sum() > 0.7 * len(head)
    are_days = runs_on and head.str.fullmatch(r"[A-Za-z]{3}.([0-2]\d|3[01])").all()
    forms = (guess, *([] if are_days else _UNGUESSED_FORMATS))
    shared = [{"format": form} for form in forms if form and not form.startswith("%Y-%d")]
    return [*shared, {"format": "mixed", "dayfirst": dayfirst}]


def to_dates(text: pd.Series, spelling: Spelling) -> pd.Series:
    """Dates in UTC, NaT where there is none."""
    dates = pd.to_datetime(text, errors="coerce", utc=True, **spelling)
    if spelling.get("dayfirst"):  # which pandas would apply to 2024-01-02 as well
        usual = pd.to_datetime(text, errors="coerce", utc=True, format="mixed")
        dates = dates.mask(text.astype(object).str.fullmatch(YEAR_FIRST), usual)
    return dates.dt.tz_localize(None)


def in_utc(dates: pd.Series) -> pd.Series:
    stamps = pd.DatetimeIndex(pd.to_datetime(dates, utc=True, cache=False))
    return pd.Series(stamps.tz_convert(None), dates.index)


def to_days(dates: pd.Series) -> np.ndarray:
    return (dates.to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")

"""Dates and times of day, however they are spelled."""

import warnings
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from runner.data.cells import matches

Spelling = dict[str, Any]  # keyword arguments of `pandas.to_datetime`

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
_DAY = r"\d\d?(st|nd|rd|th|[.])?"
_CLOCK = r"(,?[ T]+(at )?\d\d?([:.]\d\d.*| ?[ap]m))?"
_YEAR_FIRST = rf"[12]\d{{3}}([-/.]\d\d?[-/.]\d\d?{_CLOCK}|-(0\d|1[012]))"
_PART = r"(0?[1-9]|[12]\d|3[01])"
_YEAR_LAST = (
    rf"({_PART}[-/]{_PART}[-/](\d\d)?\d\d|{_PART}\. ?{_PART}\. ?\d{{4}}"
    rf"|[0-3]\d\.(0[1-9]|1[012])\.\d\d){_CLOCK}"
)
_WORDED = (
    rf"(?i:([a-z]{{3,9}},? )?({_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY}|{_MONTH}),?[- /]?(\d\d)?\d\d"
    rf"{_CLOCK})"
)
_PERIOD = r"(19|20)\d\d-?Q[1-4]|(0?[1-9]|1[012])/(19|20)\d\d"
_STAMP = r"[12]\d{7}T\d{6}Z?|\d\d/[A-Za-z]{3}/\d{4}:\d\d:.*"  # as in file names and server logs

_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
_UNGUESSED_FORMATS = ("%d/%b/%Y:%H:%M:%S %z", "%b-%y", "%b %y", "%b/%y", *_CLOCK_FORMATS)
_HALF_HOURS = 48  # so few times of day serve better as categories


def is_date(text: pd.Series) -> pd.Series:
    return matches(text, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_WORDED}|{_PERIOD}|{_STAMP}")


def are_times_of_day(distinct: pd.Series) -> bool:
    forms = _CLOCK_FORMATS if len(distinct) > _HALF_HOURS and ":" in distinct.iloc[0] else ()
    return any(_fits(distinct, form) for form in forms)


def is_clock(spelling: Spelling) -> bool:
    return spelling.get("format") in _CLOCK_FORMATS


def _fits(text: pd.Series, form: str) -> bool:
    return all(to_dates(part, {"format": form}).notna().all() for part in (text.iloc[:1], text))


def day_comes_first(text: pd.Series) -> bool | None:
    """Whether 01/02/2024 is in February here; None if no cell tells and it would matter."""
    doubtful = text[matches(text, _YEAR_LAST)]
    if doubtful.empty:
        return False
    first, second = doubtful.str.extract(r"(\d+)\D+(\d+)").astype(int).to_numpy().T
    if (first > 12).any() != (second > 12).any():
        return bool((first > 12).any())
    if matches(doubtful, r"\d+\..*").all():  # dotted dates are day first wherever they are used
        return True
    return False if (first == second).all() else None


def doubtful_date(text: pd.Series) -> Any:
    """The index label of the first cell whose day and month could be swapped."""
    parts = text[matches(text, _YEAR_LAST)].str.extract(r"(\d+)\D+(\d+)").astype(int)
    return ((parts[0] != parts[1]) & (parts.max(axis="columns") <= 12)).idxmax()


def date_spelling(text: pd.Series, dayfirst: bool) -> Spelling:
    """One format for these distinct dates if they share one: that is many times quicker."""
    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(text.iloc[0], dayfirst=dayfirst)
    for form in ("ISO8601", guess, *([] if _days_of_one_year(text) else _UNGUESSED_FORMATS)):
        if form and not form.startswith("%Y-%d") and _fits(text, form):
            return {"format": form}
    return {"format": "mixed", "dayfirst": dayfirst}


def _days_of_one_year(text: pd.Series) -> bool:
    """Jan-08 is a month as spreadsheets write it, unless it runs on as Jan-09, Jan-10, ..."""
    head = text.iloc[:100]
    if not matches(head, r"[A-Za-z]{3}.([0-2]\d|3[01])").all():
        return False
    months = head.str[:3].to_numpy()
    return bool(months[0] != months[-1] and (months[1:] == months[:-1]).sum() > 0.7 * len(head))


def to_dates(text: pd.Series, spelling: Spelling) -> pd.Series:
    """Dates in UTC, NaT where there is none."""
    dates = pd.to_datetime(text, errors="coerce", utc=True, **spelling)
    if spelling.get("dayfirst"):  # which pandas would apply to 2024-01-02 as well
        usual = pd.to_datetime(text, errors="coerce", utc=True, format="mixed")
        dates = dates.mask(matches(text, _YEAR_FIRST), usual)
    return dates.dt.tz_localize(None)


def to_time_of_day(text: pd.Series) -> pd.Series:
    """18:00, 18.00.00, 6 pm, or a bare hour, as the time since midnight; NaT for anything else."""
    pattern = r"(?i)(?:^|[ T])(\d\d?)(?:[:.h](\d\d))?(?:[:.](\d\d(?:\.\d+)?))? ?(?:([ap])m)?$"
    parts = text.str.extract(pattern)
    hours, minutes, seconds = (parts[part].astype(float) for part in range(3))
    half = parts[3].str.lower().map({"a": 0, "p": 12}).astype(float)
    hours = (hours % 12 + half).fillna(hours).where(hours <= 24)
    return pd.to_timedelta(3600 * hours + 60 * minutes.fillna(0) + seconds.fillna(0), unit="s")

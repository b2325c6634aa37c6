"""Splits that go forward in time. Cuts fall between distinct time points, never inside one."""

from typing import Any

import numpy as np
import pandas as pd

from runner.messages import InputError
from runner.splits.plan import EXCLUDED, TRAINS, Splits
from runner.splits.rows import Rows


def point_starts(times: np.ndarray) -> np.ndarray:
    """The first row of each distinct time point."""
    return np.flatnonzero(np.concatenate([[True], times[1:] != times[:-1]]))


def last_period(times: np.ndarray, size: int) -> int:
    """Where the last period starts, for it to be as near to `size` rows as time points allow."""
    cuts = point_starts(times)[1:]
    if not len(cuts):
        raise InputError("All rows have the same time, so none is later. Check dataset.time.")
    return int(cuts[np.abs(len(times) - cuts - size).argmin()])


def equal_periods(times: np.ndarray, count: int, key: str) -> np.ndarray:
    """The starts of `count` periods after a first one for training, as in `TimeSeriesSplit`."""
    starts = point_starts(times)
    length = len(starts) // (count + 1)
    if not length:
        fewer = f"{key}={len(starts) - 1} or fewer" if len(starts) > 2 else "more rows"
        raise InputError(
            f"{key}={count} needs {count + 1} time points, but the training rows have "
            f"{len(starts)}. Use {fewer}, or a finer time column."
        )
    return starts[len(starts) - count * length :: length]


def training_spans(
    times: np.ndarray, cuts: np.ndarray, gap: int | str, window: int | str | None
) -> np.ndarray:
    """For each period's first row, the [start, stop) of the rows that may be trained on."""
    stops = _back(times, cuts, gap, "cv.gap")
    if not stops.all():
        raise InputError(
            f"cv.gap={gap} leaves no rows to train on before the first held-out period. Use a "
            "shorter gap or fewer splits."
        )
    if window is None:
        return np.column_stack([np.zeros_like(stops), stops])
    if isinstance(window, int):
        return np.column_stack([_back(times, stops, window, "cv.window"), stops])
    earliest = times[stops - 1] - _duration(times, window, "cv.window")
    return np.column_stack([np.searchsorted(times, earliest, side="right"), stops])


def _back(times: np.ndarray, rows: np.ndarray, length: int | str, key: str) -> np.ndarray:
    """The first row that is at most `length` before each of `rows`."""
    if isinstance(length, str):
        return np.searchsorted(times, times[rows] - _duration(times, length, key))
    starts = point_starts(times)
    return starts[np.maximum(np.searchsorted(starts, rows) - length, 0)]


def _duration(times: np.ndarray, text: str, key: str) -> Any:
    if times.dtype.kind != "M":
        raise InputError(
            f"{key}={text} is a duration, which needs dates in dataset.time. Name a date column, "
            "or give a count of time points."
        )
    try:  # pandas wants capitals for days and weeks
        duration = pd.Timedelta(text[:-1] + text[-1].upper() if text[-1] in "dw" else text)
    except ValueError:
        duration = pd.NaT
    if text[-1] == "m" and text[-2].isdigit():  # which pandas takes for minutes
        raise InputError(f"{key}={text} could be minutes or months. Write it like 90min or 30d.")
    if duration is pd.NaT or duration < pd.Timedelta(0) or (not duration and key == "cv.window"):
        raise InputError(f"{key}={text} is no length of time. Write it like 90min, 24h or 7d.")
    return duration.to_timedelta64()


def forward_splits(
    rows: Rows, cuts: np.ndarray, gap: int | str, window: int | str | None
) -> Splits:
    """Hold out the period from each cut to the next."""
    assert rows.times is not None
    spans = training_spans(rows.times, cuts, gap, window)
    periods = np.searchsorted(cuts, np.arange(len(rows)), side="right") - 1  # TRAINS before all
    if rows.groups is None:
        return Splits(periods.astype(np.int32)[np.newaxis], spans)
    folds = np.full((len(cuts), len(rows)), EXCLUDED, np.int32)
    for split, span in enumerate(spans):
        held_out = np.flatnonzero(periods == split)
        folds[split, apart(np.arange(*span), held_out, rows.groups)] = TRAINS
        folds[split, held_out] = split
    return Splits(folds)


def apart(train: np.ndarray, held_out: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Where the held-out rows are given, groups bind by keeping their other rows from training."""
    if groups is None:
        return train
    train = train[~np.isin(groups[train], groups[held_out])]
    if not len(train):
        raise InputError(
            "Every group in the training rows is also in the held-out period or the test file, so "
            "nothing is left to train on. To predict later rows of known groups, leave "
            "dataset.group out; to predict new groups, declare only dataset.group."
        )
    return train

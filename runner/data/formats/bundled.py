"""The sets that need no file."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from runner.data.formats.memory import pair_table
from runner.data.table import Table
from runner.messages import InputError

_NAMES = ("breast_cancer", "diabetes", "digits", "iris", "series", "wine")


def bundled_table(name: str) -> Table:
    if name not in _NAMES:
        raise InputError(f"No bundled set is called {name!r}. Use one of {', '.join(_NAMES)}.")
    table = pair_table(name, *(_series() if name == "series" else _scikit_learn(name)))
    if name == "series":
        return replace(table, implied=table.implied | {"time": ("time",)})
    if name == "breast_cancer":
        # The classes stay numbers: the words would sort the other way round, and so change every
        # seeded stratified split and tied vote from what scikit-learn gives on its own copy.
        implied = table.implied | {"positive": "malignant"}
        return replace(table, implied=implied, class_names={0: "malignant", 1: "benign"})
    return table


@cache  # a sweep reads its set once
def _scikit_learn(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    y = bunch.target_names[bunch.target] if name == "iris" else bunch.target
    return pd.DataFrame(bunch.data, columns=list(map(str, bunch.feature_names))), y


def _series(hours: int = 1000) -> tuple[pd.DataFrame, pd.Series]:
    """Made-up hourly demand, which follows the time of day and the weather, and drifts."""
    random = np.random.RandomState(0)  # the one stream that NumPy promises never to change
    time = pd.date_range("2024-01-01", periods=hours, freq="h")
    daylight = -np.cos(2 * np.pi * time.hour.to_numpy() / 24)
    temperature = 10 + 4 * daylight + random.normal(0, 2, hours)
    weekend = time.day_of_week >= 5
    drift = random.normal(0, 0.4, hours).cumsum()
    demand = 100 + 20 * daylight - 1.5 * temperature - 12 * weekend + drift
    columns = {"time": time, "hour": time.hour, "weekend": weekend, "temperature": temperature}
    return pd.DataFrame(columns), pd.Series(demand + random.normal(0, 2, hours), name="demand")

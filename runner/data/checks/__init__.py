"""What a user should know about a table before trusting a score on it."""

import re
from collections.abc import Iterator
from shlex import quote

import numpy as np
import pandas as pd

from runner.data.checks.groups import likely_group
from runner.data.checks.leaks import target_leaks
from runner.data.checks.sample import Sample, draw
from runner.data.columns.cells import EXPORTED_MISSING
from runner.data.columns.matrices import of_kind
from runner.data.columns.reader import Reader
from runner.data.dataset import Dataset
from runner.data.table import Table, listing
from runner.messages import InputError, Message, Notice, Private

_TIME_NAME = re.compile(r"(?i)(.*[\W_])?(date|time|datetime|timestamp|ts|year|month|week|day|t)")
_FIRST_ROWS = 50_000
_SENTINEL = re.compile(r"-?9{3,}|-99|-[1-9]0{2,}|-[78]{3,}")


def inspect(dataset: Dataset, reader: Reader, forward: bool) -> Iterator[Notice]:
    """Notices about the table. Raises where no score on it could be right."""
    sample, table = draw(dataset), reader.table
    _refuse_foreign_test_rows(dataset, table)
    yield from target_leaks(dataset, sample, kept=reader.options.features or ())
    yield from _sentinels(dataset, sample)
    yield from _doubtful_labels(dataset)
    if not (reader.options.group or forward):
        yield from likely_group(dataset, table)
    if not forward:
        yield from _likely_time(dataset, table)


def _refuse_foreign_test_rows(dataset: Dataset, table: Table) -> None:
    if dataset.given_test is None or table.test_file is None:
        return
    test, train = dataset.labels[dataset.given_test], dataset.labels[~dataset.given_test]
    if not (len(test) and len(train)):
        name = table.name if len(test) else table.test_file[0]
        raise InputError(f"{name} has no row with a value for the target {dataset.target!r}.")
    if dataset.classes is not None and set(pd.unique(test)).isdisjoint(pd.unique(train)):
        raise InputError(
            f"{table.test_file[0]}, column {dataset.target!r}: the classes "
            f"({listing(pd.unique(test))}) are not those of {table.name} "
            f"({listing(pd.unique(train))}). Spell them alike in both files."
        )


def _sentinels(dataset: Dataset, sample: Sample) -> Iterator[Notice]:
    """A round or all-nines value that recurs, far beyond the rest of its column."""
    names, values = sample.names[: sample.numbers], sample.values[: sample.numbers]
    if dataset.classes is None:
        names, values = [dataset.target, *names], np.vstack([sample.y, values])
    found: dict[str, list[str]] = {}
    for extremes in (np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)):
        recurs = (values == extremes[:, None]).sum(axis=1) >= max(2, values.shape[1] / 100)
        for column in np.flatnonzero(recurs & (np.abs(extremes) >= 99)):
            extreme, spelled = extremes[column], f"{extremes[column]:.15g}"
            near = (values[column] / extreme > 0.5) & (values[column] != extreme)
            if _SENTINEL.fullmatch(spelled) and not near.any():
                found.setdefault(spelled, []).append(names[column])
    for spelled, columns in found.items():
        where = f" recurs far from the other values of {listing(map(repr, columns), 3)}. "
        value, cure = Private(spelled), "If it marks a missing value, set dataset.na_values=["
        yield Notice("sentinel", Message(value, where, cure, value, "]."))


def _likely_time(dataset: Dataset, table: Table) -> Iterator[Notice]:
    advice = "If the model is to predict later rows, shuffled folds flatter it: set"
    types = dataset.reading["features"]
    dated = [name for name in table.index_names if table.cells[name].dtype.kind == "M"]
    dated = [*of_kind(types, "date"), *dated]
    counted = [name for name in of_kind(types, "number") if "duration" not in types[name]]
    for name in [*dated, *filter(_TIME_NAME.fullmatch, counted)]:
        values = dataset.features.get(name, table.cells[name]).iloc[:_FIRST_ROWS].dropna()
        in_order = values.is_monotonic_increasing or values.is_monotonic_decreasing
        if (name in dated and _TIME_NAME.fullmatch(name)) or (in_order and values.nunique() > 3):
            message = f"{name!r} looks like a time. {advice} dataset.time={quote(name)}."
            yield Notice("likely_time", message)
            return
    y = dataset.y[:_FIRST_ROWS]
    steps = np.diff(y)  # which are all of one sign if the rows were sorted by the target
    drifts = len(y) >= 50 and steps.min() < 0 < steps.max() and steps.var() < 0.2 * y.var()
    if dataset.classes is None and dataset.groups is None and drifts:
        message = f"The target drifts from row to row like a series. {advice} cv=time_series."
        yield Notice("likely_time", message)


def _doubtful_labels(dataset: Dataset) -> Iterator[Notice]:
    """Labels stay as typed, but some were probably not meant as classes of their own."""
    names = dataset.class_names
    if markers := [name for name in names if name.lower() in EXPORTED_MISSING]:
        message = f"{markers[0]} is taken for a class. If it marks a missing value, set"
        yield Notice("doubtful_label", f"{message} dataset.na_values=[{markers[0]}].")
    if len({name.casefold() for name in names}) == len(names):
        return
    counts = pd.Series(np.bincount(dataset.y, minlength=len(names)), names)
    for _, alike in counts.groupby(counts.index.str.casefold()):
        if len(alike) > 1 and (len(names) <= 4 or alike.min() < alike.max() / 2):
            yield Notice(
                "doubtful_label",
                f"{alike.index[0]!r} and {alike.index[1]!r} are taken for two classes. If they are "
                "one, spell them alike.",
            )
            return


def dominant_column(dataset: Dataset, scaler: str) -> Iterator[Notice]:
    """For a model that measures distances between rows."""
    if scaler == "standard":
        return
    sample = draw(dataset)
    if not sample.numbers or len(sample.names) < 2:
        return
    numbers = pd.DataFrame(sample.values[: sample.numbers].T)
    spread = numbers.var()
    if scaler != "none":
        low, high = numbers.quantile([0, 1] if scaler == "minmax" else [0.25, 0.75]).to_numpy()
        spread /= np.where(high > low, high - low, 1) ** 2
    one_hot = len(sample.names) - sample.numbers  # each adds a variance of at most 1
    share = spread.max() / max(spread.sum() + one_hot, 1e-300)
    if share > (0.7 if len(sample.names) > 4 else 0.95):
        yield Notice(
            "dominant_column",
            f"{sample.names[spread.idxmax()]!r} makes up {share:.0%} of the squared distance "
            "between rows, so the other columns hardly count. preprocess=standard evens them out.",
        )

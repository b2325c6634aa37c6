"""What a user should know about a table before trusting a score on it."""

import re
from collections.abc import Collection, Iterator
from shlex import quote
from typing import NamedTuple

import numpy as np
import pandas as pd

from runner.data.columns.cells import EXPORTED_MISSING
from runner.data.columns.matrices import number_names, of_kind
from runner.data.columns.reader import Reader
from runner.data.dataset import Dataset
from runner.data.groups import likely_group
from runner.data.table import Table, listing, setting
from runner.messages import InputError, Message, Notice, Private

_TIME_NAME = re.compile(r"(?i)(.*[\W_])?(date|time|datetime|timestamp|ts|year|month|week|day|t)")
_FIRST_ROWS = 50_000
_ROWS, _CELLS, _MOST_CELLS = (300, 2000), 30_000, 2_000_000  # of a sample
_FEWEST_ROWS = 20  # in fewer, a perfect match can be luck
_TELLS_CLASS, _TELLS_AMOUNT = 0.97, 0.99
_WIDEST_SUM, _MOST_TERMS = 60, 12  # columns that are searched, and that a formula may have
_SENTINEL = re.compile(r"-?9{3,}|-99|-[1-9]0{2,}|-[78]{3,}")


def inspect(dataset: Dataset, reader: Reader, forward: bool) -> Iterator[Notice]:
    """Notices about the table. Raises where no score on it could be right."""
    sample, table = _draw(dataset), reader.table
    if table.test_file:
        _refuse_foreign_test_rows(dataset, table.test_file[0])
    yield from _target_leaks(dataset, sample, kept=reader.options.features or ())
    yield from _sentinels(dataset, sample)
    yield from _doubtful_labels(dataset)
    if not (reader.options.group or forward):
        yield from likely_group(dataset, table)
    if not forward:
        yield from _likely_time(dataset, table)


def _refuse_foreign_test_rows(dataset: Dataset, test_file: str) -> None:
    test, train = (pd.unique(dataset.labels[dataset.given_test == one]) for one in (True, False))
    if not (len(test) and len(train)):
        name = dataset.name if len(test) else test_file
        raise InputError(f"{name} has no row with a value for the target {dataset.target!r}.")
    if dataset.classes is not None and set(test).isdisjoint(train):
        raise InputError(
            f"{test_file}, column {dataset.target!r}: the classes ({listing(test)}) are "
            f"not those of {dataset.name} ({listing(train)}). Spell them alike in both files."
        )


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
    names, counts = dataset.class_names, np.bincount(dataset.y if dataset.class_names else [0])
    if markers := [name for name in names if name.lower() in EXPORTED_MISSING]:
        message = f"{markers[0]} is taken for a class. If it marks a missing value, set"
        yield Notice("doubtful_label", f"{message} {setting('na_values', markers[0])}.")
    first: dict[str, int] = {}
    for at, name in enumerate(names):
        other = first.setdefault(name.casefold(), at)
        if other != at and (len(names) <= 4 or not 0.5 <= counts[at] / counts[other] <= 2):
            message = f"{names[other]!r} and {name!r} are taken for two classes."
            yield Notice("doubtful_label", f"{message} If they are one, spell them alike.")
            return


class Sample(NamedTuple):
    """Rows in random order, so that equal values never line up by the file's own order."""

    names: list[str]  # the source column behind each row of `values`
    values: np.ndarray  # (columns, rows): numbers, then the codes of categories
    numbers: np.ndarray  # the first of those
    y: np.ndarray


def _draw(dataset: Dataset) -> Sample:
    types = dataset.reading["features"]
    names = [*number_names(types), *of_kind(types, "category")]
    width = max(1, len(names))
    size = min(len(dataset), int(np.clip(_CELLS // width, *_ROWS)), max(100, _MOST_CELLS // width))
    rows = np.random.default_rng(0).choice(len(dataset), size, replace=False)
    values = np.hstack([dataset.numbers[rows], dataset.categories[rows]], dtype=float).T.copy()
    return Sample(names, values, values[: dataset.numbers.shape[1]], dataset.y[rows])


def _target_leaks(dataset: Dataset, sample: Sample, kept: Collection[str]) -> Iterator[Notice]:
    """Refuse a copy of the target unless it is `kept`; notice what comes close to one."""
    if len(dataset) < _FEWEST_ROWS or np.ptp(sample.y) == 0:
        return
    agreement, whole = _agreement(dataset, sample), [*dataset.numbers.T, *dataset.categories.T]
    for column in np.flatnonzero(agreement > 0.25).tolist():
        pairs = ((sample.values[column], sample.y), (whole[column], dataset.y))
        if (name := sample.names[column]) not in kept and all(_same(dataset, *p) for p in pairs):
            raise InputError(
                f"{dataset.name}: column {name!r} is a copy of the target {dataset.target!r}, so "
                f"any score would be false. Leave it out: {setting('drop', name)}."
            )
    enough = _TELLS_AMOUNT if dataset.classes is None else _TELLS_CLASS
    telling = [sample.names[column] for column in np.flatnonzero(agreement > enough)]
    if names := list(dict.fromkeys(telling or _terms_of_target(dataset, sample))):
        found = f"The target can be read off {listing(map(repr, names))}. If that is not known"
        cure = f"at the time of predicting, leave it out: {setting('drop', *names[:6])}."
        yield Notice("target_leak", f"{found} {cure}")


def _agreement(dataset: Dataset, sample: Sample) -> np.ndarray:
    """For each column, how alike the targets of rows next in value are: 0 by chance, at most 1."""
    order = np.argsort(sample.values, axis=1)
    if dataset.classes is None:
        ranks = pd.Series(sample.y).rank().to_numpy()
        return 1 - (np.diff(ranks[order]) ** 2).mean(axis=1) / (2 * ranks.var())
    counts = np.bincount(sample.y)
    if len(sample.y) - counts.max() < 5:
        return np.full(len(order), 0.5)  # too few of the rarer classes to tell more than a copy
    changes = (np.diff(sample.y[order]) != 0).sum(axis=1)
    fewest, by_chance = np.count_nonzero(counts) - 1, counts.sum() - counts @ counts / counts.sum()
    return 1 - (changes - fewest) / max(1, by_chance - fewest)


def _same(dataset: Dataset, values: np.ndarray, y: np.ndarray) -> bool:
    """Equal amounts, or the same classes under any names, wherever the column has a value."""
    present = ~np.isnan(values)
    values, y = values[present], y[present]
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0:
        return False
    if dataset.classes is None:
        return np.array_equal(values, y.astype(np.result_type(values, np.float32)))
    return np.array_equal(pd.factorize(values)[0], pd.factorize(y)[0])


def _terms_of_target(dataset: Dataset, sample: Sample) -> list[str]:
    """The few columns, if any, of which an amount is the weighted sum or the product."""
    if dataset.classes is not None or not 0 < len(sample.numbers) <= _WIDEST_SUM:
        return []
    both = np.vstack([sample.numbers, sample.y]).T
    both = both[~np.isnan(both).any(axis=1)][:500]
    if len(both) < 3 * len(sample.numbers) + _FEWEST_ROWS:
        return []
    # Rounding to a step adds an error whose variance is a twelfth of the step's square.
    exact = [np.isclose(both, both.round(digits), 1e-7, 0).all(axis=0) for digits in range(7)]
    rounding = np.select(exact, 100.0 ** -np.arange(7), 0) / 12
    positive = (both > 0).all(axis=0)
    safe = np.where(positive, both, 1)
    logarithms = np.log(safe), rounding * (safe**-2.0).mean(axis=0) * positive
    for values, errors in ((both, rounding), logarithms):
        spread = np.maximum(values.std(axis=0), 1e-150)
        values = (values - values.mean(axis=0)) / spread
        weights = np.linalg.lstsq(values[:, :-1], values[:, -1])[0]
        unexplained = np.var(values[:, :-1] @ weights - values[:, -1])
        terms = np.flatnonzero(weights**2 > max(1e-12, unexplained / 4))
        allowed = (np.append(weights, 1) / spread) ** 2 @ errors
        # Counts are not rounded, so their steps excuse only so much.
        close = unexplained < min(1.5 * allowed, 1 - _TELLS_AMOUNT) + 1e-10
        if close and len(terms) <= _MOST_TERMS:
            return [sample.names[term] for term in terms]
    return []


def _sentinels(dataset: Dataset, sample: Sample) -> Iterator[Notice]:
    """A round or all-nines value that recurs, far beyond the rest of its column."""
    names, values = sample.names, sample.numbers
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
        cure = ("If it marks a missing value, set ", Private(setting("na_values", spelled)), ".")
        yield Notice("sentinel", Message(Private(spelled), where, *cure))


def dominant_column(dataset: Dataset, scaler: str) -> Iterator[Notice]:
    """For a model that measures distances between rows."""
    if scaler == "standard" or not dataset.numbers.size:
        return
    sample = _draw(dataset)
    numbers = pd.DataFrame(sample.numbers.T)
    spread = numbers.var()
    if scaler != "none":
        low, high = numbers.quantile([0, 1] if scaler == "minmax" else [0.25, 0.75]).to_numpy()
        spread /= np.where(high > low, high - low, 1) ** 2
    one_hot = len(dataset.levels)  # each adds a variance of at most 1
    share = spread.max() / max(spread.sum() + one_hot, 1e-300)
    if len(sample.names) > 1 and share > (0.7 if len(sample.names) > 4 else 0.95):
        found = f"{sample.names[spread.idxmax()]!r} makes up {share:.0%} of the squared distance"
        effect = "between rows, so the other columns hardly count."
        yield Notice("dominant_column", f"{found} {effect} preprocess=standard evens them out.")

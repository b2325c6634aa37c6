"""What a user should know about a table before trusting a score on it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from runner.data.cells import EXPORTED_GAPS
from runner.data.dataset import Dataset
from runner.data.dependence import likely_group, likely_time
from runner.data.leaks import target_leaks
from runner.data.roles import Declared
from runner.data.sample import Sample, draw
from runner.data.table import Table, listing
from runner.messages import InputError, Notice

_SENTINEL = re.compile(r"-?9{3,}|-99|-[1-9]0{2,}|-[78]{3,}")


def inspect(dataset: Dataset, table: Table, declared: Declared, forward: bool) -> Iterator[Notice]:
    """Notices about the table. Raises where no score on it could be right."""
    sample = draw(dataset)
    _refuse_foreign_test_rows(dataset, table)
    yield from target_leaks(dataset, sample, kept=declared.features or ())
    yield from _sentinels(dataset, sample)
    yield from _doubtful_labels(dataset)
    if not (declared.group or forward):
        yield from likely_group(dataset, sample, table)
    if not forward:
        yield from likely_time(dataset, table)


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
        yield Notice(
            "sentinel",
            f"{spelled} recurs far from the other values of {listing(map(repr, columns), 3)}. "
            f"If it marks a gap, set dataset.na_values=[{spelled}].",
        )


def _doubtful_labels(dataset: Dataset) -> Iterator[Notice]:
    """Labels stay as typed, but some were probably not meant as classes of their own."""
    names = dataset.class_names
    if markers := [name for name in names if name.lower() in EXPORTED_GAPS]:
        message = f"{markers[0]} is taken for a class. If it marks a gap, set dataset.na_values"
        yield Notice("doubtful_label", f"{message}=[{markers[0]}].")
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

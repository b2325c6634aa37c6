"""The target: which task it sets, its classes, and which of two is the positive one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from runner.data.cells import as_floats, is_boolean, matches, number_gaps
from runner.data.options import Task
from runner.data.table import find_name, listing
from runner.data.values import Reader
from runner.messages import InputError

_RATINGS = 11  # from 0 to 10
_FEW_CLASSES = 20
_MANY_VALUES = 50
_POSITIVE_PAIRS = [
    *(("0", "1"), ("-1", "1"), ("-1", "+1"), ("false", "true"), ("no", "yes"), ("n", "y")),
    *(("f", "t"), ("negative", "positive"), ("neg", "pos")),
]


@dataclass(frozen=True, eq=False)
class Target:
    y: np.ndarray
    classes: np.ndarray | None = None
    names: tuple[str, ...] = ()
    positive: int | None = None


def read_target(reader: Reader, name: str, categorical: bool) -> tuple[pd.Series, Task]:
    """Labels or numbers, missing where a row has none, and the task that they set."""
    table, task = reader.table, reader.options.task
    if task == "auto" and (categorical or reader.options.positive is not None):
        task = "classification"
    if (kind := reader.kind(name)) in {"vector", "empty"}:
        problem = "is empty" if kind == "empty" else "holds several values a row"
        raise InputError(f"{table.name}: the target {name!r} {problem}. Check dataset.target.")
    if task == "auto" and kind == "number" and not _is_code(reader, name):
        task = _task_of(table.name, name, reader.read(name, "number")[0].dropna().to_numpy(float))
    if task == "regression":
        return reader.read(name, "number")[0].astype(np.float64), "regression"
    return _labels(reader, name, kind), "classification"


def _is_code(reader: Reader, name: str) -> bool:
    """Whether cells that could be numbers are labels: 007, or true and false."""
    if reader.table.cells[name].dtype.kind in "biuf":
        return False
    labels = pd.Series(reader.labels(name).cat.categories)
    return bool(matches(labels, r"0\d+").any() or is_boolean(labels).any())


def _task_of(source: str, name: str, values: np.ndarray) -> Task:
    if (values != np.rint(values)).any():
        return "regression"
    distinct, counts = np.unique(values, return_counts=True)
    few = len(distinct) <= max(2, min(_FEW_CLASSES, len(values) / 2))
    if (few and not _like_amounts(counts)) or _numbers_classes(distinct, counts):
        return "classification"
    if len(distinct) > min(_MANY_VALUES, len(values) / 4):
        return "regression"
    raise InputError(
        f"{source}: the target {name!r} has {len(distinct)} whole numbers from {distinct[0]:g} to "
        f"{distinct[-1]:g}, which could be classes or amounts. Set dataset.task=classification or "
        "dataset.task=regression."
    )


def _like_amounts(counts: np.ndarray) -> bool:
    """Too many values for a rating, whose counts rise and fall smoothly, as no classes' do."""
    sizes = np.log(counts)
    uneven = len(counts) > _RATINGS and counts.max() > 5 * counts.min()
    return bool(uneven and (np.diff(sizes) ** 2).mean() < sizes.var())


def _numbers_classes(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """0, 1, 2, ... with about as many rows each. Amounts thin out towards their ends."""
    numbered = distinct[0] in (0, 1) and len(distinct) >= 0.95 * (distinct[-1] - distinct[0])
    return (
        numbered
        and counts.mean() >= 4
        and counts.var() <= 1.5 * counts.mean() + (counts.mean() / 4) ** 2
    )


def _labels(reader: Reader, name: str, kind: str) -> pd.Series:
    """In the type that pandas would read them in, unless that changes how one is written."""
    column = reader.table.cells[name]
    if column.dtype == "category" and column.cat.categories.dtype.kind in "biuf":
        return column.astype(object)
    labels = reader.read(name, "category")[0]
    if labels.dtype != "category":
        return labels
    text = pd.Series(labels.cat.categories)
    gaps = text[number_gaps(text) & (text.str.lower() != "none") & (kind == "number")]
    labels, text = labels.cat.remove_categories(gaps), text.drop(gaps.index)
    if reader.table.typed and isinstance(column[labels.first_valid_index()], str):
        return labels
    if matches(text, r"[+-]?(0|[1-9]\d{0,14})([.,]0+)?").all():
        return labels.map(lambda label: float(label.replace(",", ".")), "ignore").astype(float)
    if is_boolean(text).all():
        return labels.map(lambda label: label.lower() == "true", "ignore").astype(object)
    return labels


def encode_target(
    reader: Reader, name: str, values: pd.Series, task: Task, words: dict[int, str]
) -> Target:
    """`values` has no gaps. `words` are names for numbered classes."""
    source = reader.table.name
    if values.empty or (values == values.iloc[0]).all():
        found = "no values" if values.empty else f"only one class or value ({values.iloc[0]})"
        raise InputError(
            f"{source}: the target {name!r} has {found}, so there is nothing to predict. "
            "Check dataset.target."
        )
    if task == "regression":
        return Target(values.to_numpy(np.float64))
    y, distinct = pd.factorize(values, sort=True)
    classes = _as_classes(pd.Series(distinct.tolist()))
    if len(classes) > max(_FEW_CLASSES, 0.75 * len(y)):
        raise InputError(
            f"{source}: the target {name!r} has {len(classes):,} different labels in {len(y):,} "
            f"rows ({listing(classes, 3)}), too many to be classes. Check dataset.target, or set "
            "dataset.task=regression."
        )
    names = tuple(words.get(label, str(label)) for label in classes.tolist())
    return Target(y, classes, names, _positive(reader.options.positive, classes, names, y))


def _as_classes(distinct: pd.Series) -> np.ndarray:
    """In a dtype that scikit-learn takes for classes, which fractions are not."""
    if distinct.dtype.kind == "b":
        return distinct.to_numpy(bool)
    if distinct.dtype.kind in "iuf" and (distinct % 1 == 0).all():
        return distinct.to_numpy(np.int64)
    return distinct.astype(str).to_numpy(object)


def _positive(
    wanted: str | None, classes: np.ndarray, names: Sequence[str], y: np.ndarray
) -> int | None:
    if wanted is not None:
        return _named_positive(wanted, [str(label) for label in classes], names)
    if len(classes) != 2:
        return None
    words = [name.lower() for name in names]
    for negative, positive in _POSITIVE_PAIRS:
        if {negative, positive} == set(words):
            return words.index(positive)
    return int(y.sum() <= len(y) / 2)  # the rarer class, or the second of equals


def _named_positive(wanted: str, labels: Sequence[str], names: Sequence[str]) -> int:
    if len(labels) != 2:
        raise InputError(
            f"dataset.positive={wanted} needs two classes, but the target has {len(labels)}: "
            f"{listing(names)}. Leave it out."
        )
    for spelling in (wanted, *(f"{number:g}" for number in as_floats([wanted]))):
        for choices in (names, labels):
            if match := find_name(spelling, choices):
                return choices.index(match)
    raise InputError(f"dataset.positive={wanted} is not a class. Use {names[0]} or {names[1]}.")

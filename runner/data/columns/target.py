"""The target: which task it sets, its classes, and which of two is the positive one."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from runner.data.columns.cells import BOOLEANS, as_floats, missing_markers
from runner.data.columns.matrices import number_matrix
from runner.data.columns.reader import Reader
from runner.data.options import Task
from runner.data.table import find_name, listing
from runner.messages import InputError, Message, Private

_RATINGS = 11  # from 0 to 10
_FEW_CLASSES = 20
_MANY_VALUES = 50
_RARE = 0.25  # of the rows; a class this rare is taken to be the one that is looked for
_POSITIVE_PAIRS = [("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("f", "t")]
_POSITIVE = {"true", "yes", "positive", "pos", "present", "case", "malignant", "spam", "fraud"}
_DENIALS = ("no", "non", "not", "without")
_NEGATIVE = {"false", "no", "negative", "neg", "absent", "none", "control", "healthy", "normal"}


def read_target(reader: Reader) -> tuple[pd.Series, Task]:
    """Labels or numbers, missing where a row has none, and the task that they set."""
    table, options = reader.table, reader.options
    name, task = options.target, options.task
    if name is None:
        raise InputError(
            f"Name the column of {table.name} to predict: dataset.target=NAME, or a position such "
            f"as dataset.target=-1 for the last. Its columns: {listing(table.names, 20)}."
        )
    if task == "auto" and (name in options.categorical or options.positive is not None):
        task = "classification"
    if (kind := reader.kind(name)) in {"vector", "other", "empty"}:
        problem = "is empty" if kind == "empty" else "holds several values a row"
        raise InputError(f"{table.name}: the target {name!r} {problem}. Check dataset.target.")
    if task == "auto" and kind == "number" and not _is_code(reader, name):
        task = _task_of(table.name, name, reader.read(name, "number")[0].dropna().to_numpy(float))
    if task == "regression":
        return reader.read(name, "number")[0].astype(np.float64), "regression"
    return _labels(reader, name, kind), "classification"


def _is_code(reader: Reader, name: str) -> bool:
    """Whether cells that could be numbers are labels: 007, true and false, or a few doses."""
    if name in reader.plain_types or reader.table.cells[name].dtype.kind in "biufm":
        return False
    labels = {*reader.distinct(name).text.str.lower()} - missing_markers(reader.options.na_values)
    doses = r"|.*\d ?[a-df-z].*" if len(labels) <= _RATINGS else ""
    return any(map(re.compile(rf"0\d+|true|false{doses}").fullmatch, labels))


def _task_of(source: str, name: str, values: np.ndarray) -> Task:
    if (values != np.rint(values)).any():
        return "regression"
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= max(2, min(_RATINGS, len(values) / 2)) or _are_classes(distinct, counts):
        return "classification"
    if len(distinct) > min(_MANY_VALUES, len(values) / 4):
        return "regression"
    raise InputError(
        f"{source}: the target {name!r} has {len(distinct)} different whole numbers, which could "
        "be classes or amounts. Set dataset.task=classification or dataset.task=regression."
    )


def _are_classes(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Numbered from 0 or 1, with counts that do not rise and fall as those of an amount do."""
    if distinct[0] not in (0, 1) or counts.mean() < 4 or len(counts) < 4:
        return False
    complete = len(distinct) / (distinct[-1] - distinct[0])
    even = counts.var() <= 1.5 * counts.mean() + (counts.mean() / 4) ** 2
    sizes = np.log(counts[1:-1])  # amounts pile up at the ends of their scale
    # Unrelated counts differ from their neighbours by twice their variance, in the mean square.
    unrelated = len(distinct) <= _FEW_CLASSES and (np.diff(sizes) ** 2).mean() > 1.3 * sizes.var()
    return bool((complete >= 0.95 and even) or (complete >= 0.75 and unrelated))


def _labels(reader: Reader, name: str, kind: str) -> pd.Series:
    """In the type that pandas would read them in, unless that changes how one is written."""
    column = reader.table.cells[name]
    if column.dtype == "category" and column.cat.categories.dtype.kind in "biuf":
        return column.astype(object)
    labels = reader.read(name, "category")[0]
    if labels.dtype != "category":
        return labels
    markers = missing_markers() - {"none"} if kind == "number" else ()
    text = [label for label in labels.cat.categories.tolist() if label.lower() not in markers]
    labels = labels.cat.set_categories(text)
    if not text or (reader.table.typed and isinstance(column[labels.first_valid_index()], str)):
        return labels
    if all(re.fullmatch(r"[+-]?(0|[1-9]\d{0,14})([.,]0+)?", label) for label in text):
        return labels.map(lambda label: float(label.replace(",", ".")), "ignore").astype(float)
    if all(label.lower() in BOOLEANS for label in text):
        return labels.map(lambda label: label.lower() == "true", "ignore").astype(object)
    return labels


def encode_target(reader: Reader, values: pd.Series, task: Task) -> dict[str, Any]:
    """The fields of a Dataset that describe its target. None of `values` is missing."""
    table, name, wanted = reader.table, reader.options.target, reader.options.positive
    subject = f"{table.name}: the target {name!r} has"
    if values.dtype.kind == "f":
        number_matrix(table, values.to_frame(name), {name: {"kind": "number"}})  # refuses infinity
    if values.empty or (values == values.iloc[0]).all():
        few = "no values" if values.empty else "only one class or value"
        raise InputError(f"{subject} {few}, so there is nothing to predict. Check dataset.target.")
    if task == "regression":
        return {"y": values.to_numpy(np.float64)}
    y, distinct = pd.factorize(values, sort=True)
    found = pd.Series(distinct.tolist())
    if found.dtype.kind in "biuf" and (found % 1 == 0).all():
        classes = found.to_numpy(bool if found.dtype == bool else np.int64)
    else:  # scikit-learn takes no fractions for classes
        classes = found.astype(str).to_numpy(object)
    if len(classes) > max(_FEW_CLASSES, 0.75 * len(y)):
        problem = f"{subject} {len(classes):,} different labels in {len(y):,} rows ("
        cure = "), too many to be classes. Check dataset.target, or set dataset.task=regression."
        raise InputError(Message(problem, Private(listing(classes, 3)), cure))
    words = table.class_names if name == table.implied.get("target") else {}
    names = tuple(words.get(label, str(label)) for label in classes.tolist())
    fields = {"y": y, "classes": classes, "class_names": names}
    if wanted is not None:
        fields["positive"] = _named_positive(wanted, list(map(str, classes)), names)
    elif len(classes) == 2:
        clear, rarer = _positive_by_label(names), int(y.mean() <= 0.5)  # or the second of equals
        fields["positive"] = rarer if clear is None else clear
        fields["positive_is_guess"] = clear is None and bool((y == rarer).mean() > _RARE)
    return fields


def _positive_by_label(names: Sequence[str]) -> int | None:
    words = [re.sub(r"(?<=\w)[\W_]+", "", name.lower()) for name in names]
    found = set()
    for at, (word, other) in enumerate([words, words[::-1]]):
        denied = word not in _NEGATIVE and other in [prefix + word for prefix in _DENIALS]
        if denied or (other, word) in _POSITIVE_PAIRS or word in _POSITIVE or other in _NEGATIVE:
            found.add(at)
    return found.pop() if len(found) == 1 else None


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

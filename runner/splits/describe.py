"""The rows, classes, groups and dates on each side of a split, for people to read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from runner.data.dataset import Dataset
from runner.splits.plan import Plan


@dataclass(frozen=True)
class Side:
    """Some rows. A field that does not apply is None."""

    rows: int
    classes: dict[str, int] | None  # rows for each label
    groups: int | None
    dates: tuple[str, str] | None  # the first and the last


@dataclass(frozen=True)
class SplitSummary:
    name: str  # "test", or "fold 0"
    train: Side
    held_out: Side


def describe(dataset: Dataset, plan: Plan, limit: int = 10) -> list[SplitSummary]:
    """The test split if there is one, then the first `limit` of the main splits."""
    sides = [("test", plan.train, plan.test)] if len(plan.test) else []
    sides += [
        (f"fold {s}", plan.train[plan.splits.train(s)], plan.train[plan.splits.held_out(s)])
        for s in plan.main[:limit]
    ]
    return [SplitSummary(name, side(dataset, a), side(dataset, b)) for name, a, b in sides]


def side(dataset: Dataset, rows: np.ndarray) -> Side:
    classes = groups = dates = None
    if dataset.classes is not None:
        counts = np.bincount(dataset.y[rows], minlength=len(dataset.classes))
        classes = dict(zip(dataset.class_names, counts.tolist(), strict=True))
    if dataset.groups is not None:
        groups = int(np.count_nonzero(np.bincount(dataset.groups[rows])))
    if dataset.times is not None:
        first, last = pd.Index(dataset.times[[rows.min(), rows.max()]]).astype(str)
        dates = (first, last)
    return Side(len(rows), classes, groups, dates)

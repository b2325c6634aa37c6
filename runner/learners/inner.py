"""The splits that a model makes by itself, to calibrate, tune or stop early.

Left alone they would cut through groups and time, and so favour a model that overfits.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.utils.validation import has_fit_parameter

from runner.data.given import count_rows
from runner.learners.estimators import is_a, parts
from runner.splits.given import needs_groups
from runner.splits.holdout import Division
from runner.splits.kfold import kfold
from runner.splits.rows import Rows, time_points

INNER_FOLDS = 5  # scikit-learn's default
_AUTO_STOPPING_ROWS = 10_000  # above which early_stopping="auto" is on

# These need a prediction for every row, which splits that go forward in time do not give.
_CROSS_PREDICT = (
    "sklearn.calibration.CalibratedClassifierCV",
    "sklearn.ensemble.StackingClassifier",
    "sklearn.ensemble.StackingRegressor",
    "sklearn.preprocessing.TargetEncoder",
)


class FixedSplits:
    """A splitter that gives these splits for the rows that they were made for.

    A part that gets other rows, behind a resampler or inside another search, gets plain folds.
    """

    def __init__(self, splits: list[Division], rows: int) -> None:
        self.splits, self.rows = splits, rows

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Division]:
        if count_rows(X) == self.rows:
            return iter(self.splits)
        return KFold(max(len(self.splits), 2), shuffle=True, random_state=0).split(X)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y)) if X is not None else len(self.splits)

    def __repr__(self) -> str:
        return f"FixedSplits({len(self.splits)} splits)"


def bind_inner_splits(estimator: Any, rows: Rows) -> None:
    """Make the `cv` of every part respect the groups, or else the time, of `rows`. In place."""
    for part in parts(estimator) if rows.are_dependent else ():
        cv = getattr(part, "cv", "none")
        already_forward = rows.groups is None and type(cv) is TimeSeriesSplit
        if already_forward or isinstance(cv, str | FixedSplits):
            continue
        if needs_groups(cv):
            splits = list(cv.split(rows.y, rows.y, rows.groups))
        else:
            count = cv if isinstance(cv, int) else getattr(cv, "n_splits", INNER_FOLDS)
            splits = inner_splits(rows, count, forward=not is_a(part, *_CROSS_PREDICT))
        if splits:
            part.cv = FixedSplits(splits, len(rows))


def inner_splits(rows: Rows, count: int, forward: bool) -> list[Division]:
    """Folds of whole groups, or of consecutive time points. Empty if there is only one such."""
    in_time = rows.groups is None and rows.times is not None
    units, forward = time_points(rows.times) if in_time else rows.units, forward and in_time
    count = min(count + forward, units.max() + 1)
    if count < 2:
        return []
    if in_time:
        folds = units * count // (units.max() + 1)
    else:
        folds = kfold(rows, count, rows.has_classes, np.random.RandomState(0))
    sides = ((folds < fold if forward else folds != fold, folds == fold) for fold in range(count))
    return [
        (np.flatnonzero(train), np.flatnonzero(held_out))
        for train, held_out in sides
        if held_out.any() and (not forward or _can_learn(rows, train))
    ]


def _can_learn(rows: Rows, train: np.ndarray) -> bool:
    return bool(train.any()) and (not rows.has_classes or np.ptp(rows.y[train]) > 0)


def early_stopping_split(estimator: Any, rows: Rows) -> Division | None:
    """The rows to fit on and to stop on, where the estimator's own draw of them will not do.

    That draw ignores groups and time, and fails on a class of one row. A part that cannot be
    handed its validation rows does without early stopping.
    """
    if not (rows.are_dependent or (rows.has_classes and (np.bincount(rows.y) == 1).any())):
        return None
    for part in (part for part in parts(estimator) if _stops_early(part, len(rows))):
        if part is estimator and rows.are_dependent and has_fit_parameter(part, "X_val"):
            count = max(2, round(1 / part.validation_fraction))
            for train, held_out in inner_splits(rows, count, forward=True)[-1:]:
                if not rows.has_classes or np.isin(rows.y[held_out], rows.y[train]).all():
                    return train, held_out
        _switch_off_stopping(part)
    return None


def _stops_early(part: Any, rows: int) -> bool:
    if not getattr(part, "validation_fraction", None):
        return False
    stops = getattr(part, "early_stopping", getattr(part, "n_iter_no_change", None))
    return rows > _AUTO_STOPPING_ROWS if stops == "auto" else bool(stops)


def _switch_off_stopping(part: Any) -> None:
    if getattr(part, "early_stopping", None) != "auto":
        why = "its draw of rows cannot respect groups, time or classes"
        warnings.warn(f"early stopping is off, as {why}", stacklevel=1)
    if hasattr(part, "early_stopping"):
        part.set_params(early_stopping=False)
    else:
        part.set_params(n_iter_no_change=None)

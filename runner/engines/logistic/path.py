"""Candidates that differ only in C, fitted in turn from the strongest penalty to the weakest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from runner.engines.answers import values_of
from runner.engines.encoded import Parts, combine
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Loss, Map, Rows
from runner.engines.logistic.solver import Solver
from runner.learners.learner import Learner

_MIN_SINGLE_TOL = 1e-5  # a gradient summed in float32 is good to about 1e-7
_ABSENT = -1e9  # the intercept of a class that a fold lacks


class Path(NamedTuple):
    numbers: list[int]
    cs: np.ndarray  # ascending
    tol: float
    balanced: bool

    @classmethod
    def of(cls, learner: Learner, numbers: Sequence[int]) -> "Path":
        settings, cs = learner.settings[numbers[0]], values_of(learner, "C")[list(numbers)]
        return cls(list(numbers), cs, settings["tol"], settings["class_weight"] == "balanced")

    @property
    def dtype(self) -> type:
        return np.float32 if self.tol >= _MIN_SINGLE_TOL else np.float64


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


def fit(path: Path, rows: Rows, trains: np.ndarray, folds: Folds, each: Map = map) -> np.ndarray:
    """(folds, candidates, outputs, the table's columns), with NaN where the solver failed.

    `trains` is (folds, rows): which rows each fold trains on.
    """
    count = partial(np.bincount, minlength=rows.classes)
    counts = count(rows.y) - np.array([count(rows.y.compress(~mask)) for mask in trains])
    present, sizes = counts > 0, counts.sum(axis=1, keepdims=True)
    kinds, shares, weights = present.sum(axis=1, keepdims=True), counts / sizes, trains
    if path.balanced:
        shares = present / kinds
        weights = (sizes * shares / np.maximum(counts, 1)).astype(path.dtype).take(rows.y, axis=1)
        weights *= trains
    logs = np.log(shares, out=np.full(shares.shape, _ABSENT), where=present)
    if rows.classes == 2:
        intercepts, free, totals = logs[:, 1:] - logs[:, :1], kinds == 2, sizes
    else:
        # Of two classes scikit-learn fits the difference, which doubles the penalty on each.
        intercepts, free, totals = logs, present, sizes / np.where(kinds == 2, 2, 1)
    folds = replace(folds, free=folds.free & free[:, :, None])
    start, outputs = np.zeros(folds.free.shape), outputs_for(rows.classes)
    start[:, :, 0] = intercepts
    loss, curvatures = Loss(rows, weights, sizes[:, 0], each), (shares * (1 - shares))[:, -outputs:]
    with np.errstate(all="ignore"):
        return Solver(loss, folds, start, curvatures, 1 / (totals * path.cs)).solve(path.tol)


def logits(coefficients: np.ndarray, parts: Parts) -> np.ndarray:
    """(candidates, classes, rows), from one fold's part of what `fit` returns."""
    candidates, outputs, width = coefficients.shape
    found = combine(coefficients.reshape(-1, width), parts).reshape(candidates, outputs, -1)
    return found if outputs > 1 else np.concatenate([np.zeros_like(found), found], axis=1)

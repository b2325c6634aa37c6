"""Candidates that differ only in C, fitted in turn from the strongest penalty to the weakest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from runner.engines.encoded import Parts, combine
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Block, Loss, Map
from runner.engines.logistic.solver import Solver
from runner.engines.queries import values_of
from runner.learners.learner import Learner

_MIN_SINGLE_TOL = 1e-5  # a gradient summed in float32 is good to about 1e-7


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


class Rows(NamedTuple):
    """The table in blocks, with its classes."""

    blocks: list[tuple[slice, Parts]]
    y: np.ndarray
    classes: int


class Fitted(NamedTuple):
    """One fold's models. Those that the solver did not reach are NaN."""

    coefficients: np.ndarray  # (candidates, outputs, the table's columns)
    present: np.ndarray  # (classes,): which ones the fold has

    def logits(self, parts: Parts) -> np.ndarray:
        """(candidates, classes, rows)."""
        candidates, outputs, width = self.coefficients.shape
        logits = np.zeros((candidates, len(self.present), parts[0].shape[0]))
        found = combine(self.coefficients.reshape(-1, width), parts)
        logits[:, -outputs:] = found.reshape(candidates, outputs, -1)
        logits[:, ~self.present] = -np.inf
        return logits


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


def fit(path: Path, rows: Rows, trains: np.ndarray, folds: Folds, each: Map = map) -> list[Fitted]:
    """`trains` is (folds, rows): which rows each fold trains on."""
    counts = np.bincount(rows.y, minlength=rows.classes) - np.array(
        [np.bincount(rows.y.take(np.flatnonzero(~mask)), minlength=rows.classes) for mask in trains]
    )
    present, sizes = counts > 0, counts.sum(axis=1, keepdims=True)
    kinds = present.sum(axis=1, keepdims=True)
    shares = present / kinds if path.balanced else counts / sizes
    weights = trains
    if path.balanced:
        by_class = (sizes * shares / np.maximum(counts, 1)).astype(path.dtype)
        weights = by_class.take(rows.y, axis=1)
        weights *= trains
    blocks = [Block(parts, rows.y[own], weights[:, own]) for own, parts in rows.blocks]
    loss = Loss([block for block in blocks if block.weights.any()], sizes[:, 0], rows.classes, each)
    logs = np.log(np.where(present, shares, 1))
    if rows.classes == 2:
        intercepts, free, totals = logs[:, 1:] - logs[:, :1], kinds == 2, sizes
    else:
        # Of two classes scikit-learn fits the difference, which doubles the penalty on each.
        intercepts, free, totals = logs, present, sizes / np.where(kinds == 2, 2, 1)
    folds = replace(folds, free=folds.free & free[:, :, None])
    start, outputs = np.zeros(folds.free.shape), outputs_for(rows.classes)
    start[:, :, 0] = intercepts

    width = sum(part.shape[1] for part in blocks[0].parts)
    found = np.full((len(trains), len(path.cs), outputs, width), np.nan)
    curvatures = (shares * (1 - shares))[:, -outputs:]
    with np.errstate(all="ignore"):
        solver = Solver(loss, folds, start, curvatures, 1 / (totals * path.cs))
        for solved, places, coefficients in solver.solutions(path.tol):
            found[solved, places] = coefficients
    return list(map(Fitted, found, present))

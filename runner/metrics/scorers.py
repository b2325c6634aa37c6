"""The slow road: any scikit-learn scorer, called on the stored predictions."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from runner.engines.predictions import ClassScores
from runner.metrics.held_out import HeldOut, Tally


class _Replay(BaseEstimator):
    """Stands in for the fitted model: its "features" are the stored answers."""

    def predict(self, answers: np.ndarray) -> np.ndarray:
        return answers


class _Regressor(RegressorMixin, _Replay):
    pass


class _Classifier(ClassifierMixin, _Replay):
    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.classes_ = np.arange(n_classes)

    def predict_proba(self, answers: np.ndarray) -> np.ndarray:
        return answers


def call(name: str, n_classes: int) -> Callable[[np.ndarray, np.ndarray], float]:
    """The scorer as a function of truth and answers, with errors as positive numbers."""
    scorer = get_scorer(name)
    model = _Classifier(n_classes) if n_classes else _Regressor()

    def score(y: np.ndarray, answers: np.ndarray) -> float:
        with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
            value = float(scorer(model, answers, y))
        return -value if name.startswith("neg_") else value

    return score


def on_values(name: str, held: HeldOut, values: np.ndarray) -> Tally:
    flip = held.positive == 0  # scikit-learn's scorers take class 1 for the positive one
    y = 1 - held.y if flip else held.y
    columns = (column.astype(y.dtype) for column in values.T)
    return Tally.join([_tally(name, held, y, 1 - said if flip else said) for said in columns])


def on_scores(name: str, held: HeldOut, scores: ClassScores) -> Tally:
    answers = scores.votes if scores.total is None else scores.votes / scores.total[:, None]
    return _tally(name, held, held.y, answers)


def _tally(name: str, held: HeldOut, y: np.ndarray, answers: np.ndarray) -> Tally:
    scorer = call(name, held.n_classes)

    def score(rows: Any) -> float:
        try:
            value = scorer(y[rows], answers[rows])
        except ValueError:  # these rows do not define it
            return np.nan
        return value if np.isfinite(value) else np.nan

    ends = np.cumsum(held.sizes)
    spans = zip((ends - held.sizes)[held.complete], ends[held.complete], strict=True)
    folds = np.array([score(slice(start, stop)) for start, stop in spans])
    pooled = score(slice(None))

    # The jackknife: what the score loses when a unit is left out.
    without = np.array([score(held.units.codes != unit) for unit in range(len(held.units))])
    pull = np.nan_to_num(pooled - without) * (1 - held.units.shares)
    influence = pull - pull.sum() * held.units.shares
    return Tally.of_one(held.complete, folds, pooled, influence, held.units.rows)

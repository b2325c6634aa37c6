"""Calls a scikit-learn scorer on stored predictions, through a stand-in for the fitted model."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from runner.data.dataset import Dataset
from runner.messages import Message, Private
from runner.metrics.fold_scores import FoldScores, Sums
from runner.metrics.held_out import MIN_CASES, HeldOut
from runner.metrics.metric import Response
from runner.splits.rows import source_table

METHODS = ("predict", "predict_proba", "decision_function")
MIN_CLUSTERS_FOR_HALVES = 16


class NeedsModelError(Exception):
    """The scorer wants something that predictions cannot give; the argument says what."""


class StandIn:
    """A model that knows its outputs for one `X`, and notes what it is asked for.

    Parameters
    ----------
    outputs
        By method, as engines give them: class codes, and a column of scores for every class.
    labels
        The label of each class code; None for regression.
    """

    def __init__(self, x: Any, outputs: dict[str, np.ndarray], labels: np.ndarray | None) -> None:
        self._x, self._outputs, self._labels = x, outputs, labels
        self.methods_called: set[str] = set()

    def __sklearn_tags__(self) -> Tags:
        if self._labels is None:
            return Tags("regressor", TargetTags(True), regressor_tags=RegressorTags())
        return Tags("classifier", TargetTags(True), classifier_tags=ClassifierTags())

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and self._labels is not None:
            return np.sort(self._labels)
        if name in self._outputs:
            return self._method(name)
        if name in (*METHODS, "classes_") or name.startswith("_"):
            raise AttributeError(f"the model has no {name}")
        # Not an AttributeError, which `hasattr` would turn into a silently different score.
        raise NeedsModelError(f"reads the model's {name}")

    def __getitem__(self, step: Any) -> Any:
        raise NeedsModelError("reads a step of the model")

    def score(self, x: Any, y: np.ndarray) -> float:
        return (r2_score if self._labels is None else accuracy_score)(y, self.predict(x))

    def _method(self, name: str) -> Callable[[Any], np.ndarray]:
        def method(x: Any) -> np.ndarray:
            if x is not self._x and not _equal(x, self._x):
                raise NeedsModelError("predicts rows other than those it is given")
            self.methods_called.add(name)
            output, labels = self._outputs[name], self._labels
            if labels is None:
                return output
            if name == "predict":
                return labels[output.astype(np.intp)]
            output = output[:, np.argsort(labels)]
            return output[:, 1] if name == "decision_function" and len(labels) == 2 else output

        method.__name__ = name  # scikit-learn reads it
        return method


@dataclass(frozen=True, eq=False)
class Scorer:
    """A callable `(estimator, X, y)`, bound to the table whose predictions it scores."""

    function: Callable[..., Any]
    dataset: Dataset
    labels: np.ndarray | None  # what the scorer sees for each class code
    takes_rows: bool = True  # False spares the copy of X
    sign: int = 1  # -1 turns a negated error into a positive one
    additive: bool = False  # a total over rows, such as a cost, where most scores are means

    def call(
        self, rows: np.ndarray, y: np.ndarray, outputs: dict[str, np.ndarray]
    ) -> tuple[float, set[str]]:
        """What it returns for these rows of the Dataset, and the model's methods that it called."""
        x = source_table(self.dataset, rows) if self.takes_rows else rows
        model, y = StandIn(x, outputs, self.labels), y if self.labels is None else self.labels[y]
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            config_context(assume_finite=True),
        ):
            value = float(self.function(model, x, y))
        if value == 0 and any(each.category is UndefinedMetricWarning for each in caught):
            value = np.nan  # scikit-learn's stand-in for 0/0
        return value, model.methods_called


def on_values(scorer: Scorer, held: HeldOut, values: np.ndarray) -> FoldScores:
    return FoldScores.join([_fold_scores(scorer, held, {"predict": each}) for each in values.T])


def on_scores(scorer: Scorer, method: str, held: HeldOut, response: Response) -> FoldScores:
    """Probabilities are offered as `method`: as decision values to a scorer that only ranks."""
    method = "decision_function" if response.total is None else method
    return _fold_scores(scorer, held, {method: response.scores, "predict": response.y_pred})


def _fold_scores(scorer: Scorer, held: HeldOut, outputs: dict[str, np.ndarray]) -> FoldScores:
    def score(pairs: Any) -> float:
        part = {name: output[pairs] for name, output in outputs.items()}
        try:
            value = scorer.sign * scorer.call(held.rows[pairs], held.y[pairs], part)[0]
        except (ValueError, ArithmeticError):  # these rows do not define it
            return np.nan
        return value if np.isfinite(value) else np.nan

    def pooled(pairs: Any) -> float:
        """A total is brought to the size of one fold."""
        rows = len(held.y[pairs])
        return score(pairs) * (held.sizes.mean() / max(rows, 1) if scorer.additive else 1)

    spans = np.column_stack([held.starts, held.starts + held.sizes])[held.complete]
    folds = np.array([score(slice(start, stop)) for start, stop in spans])
    whole = pooled(slice(None))
    if np.isnan(whole):
        return FoldScores.undefined(held, _why_undefined(scorer, held, outputs))

    # On some of the clusters, a score moves by the sum of their influences over their share.
    codes, shares = held.clusters.codes, held.clusters.shares
    samples = _subsamples(len(shares))
    moved = np.array([0 if own.all() else pooled(own[codes]) - whole for own in samples])
    known = np.isfinite(moved)
    by_cluster = np.linalg.lstsq(1.0 * samples[known], (moved * (samples @ shares))[known])[0]
    influence = by_cluster / (shares * len(codes))
    cases = held.class_sizes[held.class_sizes > 0].min() if held.n_classes else len(codes)
    filled = held.complete.all() and np.isfinite(folds).all() and held.can_average(cases, MIN_CASES)
    return FoldScores.of(held, folds[:, None], whole, filled, Sums.of(held, influence[None, codes]))


def _subsamples(clusters: int) -> np.ndarray:
    """(samples, clusters): balanced halves, or for a few clusters the jackknife's samples.

    With the jackknife, intervals of a median or a 90th percentile covered 0.77 to 0.91 of 1,500
    draws; with halves, 0.88 to 0.95.
    """
    if clusters < MIN_CLUSTERS_FOR_HALVES:
        return ~np.eye(clusters, dtype=bool) | (clusters == 1)
    return hadamard(1 << (clusters - 1).bit_length())[:, :clusters] > 0


def _why_undefined(scorer: Scorer, held: HeldOut, outputs: dict[str, np.ndarray]) -> str:
    def refusal(y_pred: np.ndarray) -> Exception | None:
        try:
            scorer.call(held.rows, held.y, outputs | {"predict": y_pred})
        except (ValueError, ArithmeticError) as error:
            return error
        return None

    y_pred = outputs["predict"]
    if (error := refusal(y_pred)) is None:
        return "the scorer gives no number for the predictions"
    negative = np.count_nonzero(y_pred < 0)
    if negative and refusal(np.abs(y_pred)) is None:
        return f"it cannot take negative predictions, and {negative:,} of {len(y_pred):,} are"
    return Message("the scorer says: ", Private(str(error).rstrip(".")))


def _equal(one: Any, other: Any) -> bool:
    if issparse(one) and issparse(other):
        return one.shape == other.shape and not (one != other).nnz
    one, other = np.asarray(one), np.asarray(other)
    return one.shape == other.shape and bool(np.all((one == other) | pd.isna(one) & pd.isna(other)))

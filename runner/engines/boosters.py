"""LightGBM and XGBoost: a fold's columns are binned once, and each fit is read off round by round.

Binning takes as long as 35 to 60 rounds, and their scikit-learn classes repeat it for every fit.
"""

import threading
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from runner.data.given import take_rows
from runner.engines.per_fold import Fold
from runner.learners import fitting
from runner.learners.estimators import is_a
from runner.learners.labels import EncodedLabelsClassifier
from runner.learners.traits import LIGHTGBM

# Any other parameter of LightGBM may change its bins; even min_child_samples does.
_AFTER_LIGHTGBM_BINS = (
    *("n_estimators", "num_leaves", "max_depth", "learning_rate", "min_child_weight"),
    *("min_split_gain", "reg_alpha", "lambda_l1", "reg_lambda", "lambda_l2", "colsample_bytree"),
    *("feature_fraction", "subsample", "bagging_fraction", "subsample_freq", "bagging_freq"),
)
_XGBOOST_TABLE = ("missing", "feature_types", "feature_weights", "enable_categorical")
_XGBOOST_BINS = (*_XGBOOST_TABLE, "tree_method", "max_bin")
_XGBOOST_HISTOGRAM = (None, "auto", "hist")  # values of tree_method
_LINK_ROWS = 32  # on which a booster's link function is recognised

Outputs = Iterator[np.ndarray]  # after each number of rounds


def shapes_bins(estimator: Any, parameter: str) -> bool:
    if is_a(estimator, LIGHTGBM):
        return parameter not in _AFTER_LIGHTGBM_BINS
    return parameter in _XGBOOST_BINS


def fit(candidate: Any, fold: Fold, counts: list[int], bins: int) -> Iterator[fitting.Predicted]:
    """The predictions after each of `counts` rounds, which never fall.

    Candidates with the same number for `bins` share them.
    """
    estimator, y, labels = deepcopy(candidate), fold.rows.y, None
    if fold.classes is not None:
        is_encoder = isinstance(estimator, EncodedLabelsClassifier)
        encoder = estimator if is_encoder else EncodedLabelsClassifier(estimator)
        y = encoder.encode(fold.classes[y])
        estimator, labels = encoder.estimator_, encoder.classes_[:: encoder.step_]
    is_lightgbm = is_a(estimator, LIGHTGBM)
    thread = threading.get_ident()  # neither library promises that threads can share a table
    # XGBoost's other methods weigh their bins by the first fit's rows, and keep them in the table.
    shares = is_lightgbm or estimator.tree_method in _XGBOOST_HISTOGRAM
    if not shares or fold.kept.get(thread, [None])[0] != bins:
        bin_columns = _lightgbm_bins if is_lightgbm else _xgboost_bins
        fold.kept[thread] = bins, bin_columns(estimator, fold.train, y)
    train = _lightgbm_outputs if is_lightgbm else _xgboost_outputs
    outputs = train(estimator, fold.kept[thread][1], fold.queries, counts)
    outputs = outputs if labels is None else map(_of_each_class, outputs)
    return fitting.from_outputs(outputs, labels, fold.classes, fold.class_scores)


class _Binned(Exception):
    """Its arguments are LightGBM's table and parameters."""


def _lightgbm_bins(estimator: Any, table: Any, y: np.ndarray) -> tuple[Any, ...]:
    """Taken from the first round of `fit`, which sets the weights, objective and aliases."""

    def leave(state: Any) -> None:
        raise _Binned(state.model.train_set, state.params)

    try:
        estimator.fit(table, y, callbacks=[leave])
    except _Binned as binned:
        return binned.args
    raise ValueError("LightGBM made no round")


def _lightgbm_outputs(estimator: Any, binned: Any, queries: Any, counts: list[int]) -> Outputs:
    import lightgbm

    table, first = binned
    params = {name: to for name, to in first.items() if name not in _AFTER_LIGHTGBM_BINS}
    params |= {k: to for k, to in estimator.get_params().items() if k in _AFTER_LIGHTGBM_BINS}
    params["num_iterations"] = params.pop("n_estimators")
    booster = lightgbm.train(params, table, keep_training_booster=True)
    if isinstance(queries, pd.DataFrame):
        queries = queries.to_numpy(float)  # its categories are their own codes
    predict: Any = partial(booster.predict, num_threads=params["num_threads"])
    margins, total = [], 0.0
    for start, stop in pairwise([0, *counts]):
        if start < stop:
            total = total + predict(queries, start, stop - start, raw_score=True)
        margins.append(np.asarray(total))
    return _linked(margins, lambda rows, count: predict(rows, 0, count), queries, counts)


def _table_options(estimator: Any) -> dict[str, Any]:
    return {name: getattr(estimator, name) for name in _XGBOOST_TABLE}


def _xgboost_bins(estimator: Any, table: Any, y: np.ndarray) -> Any:
    import xgboost

    options = _table_options(estimator)
    if estimator.tree_method not in _XGBOOST_HISTOGRAM:
        return xgboost.DMatrix(table, y, **options)
    return xgboost.QuantileDMatrix(table, y, max_bin=estimator.max_bin, **options)


def _xgboost_outputs(estimator: Any, table: Any, queries: Any, counts: list[int]) -> Outputs:
    import xgboost

    params = estimator.get_xgb_params()
    classes = int(table.get_label().max()) + 1 if is_classifier(estimator) else 0
    if classes > 2 or params["objective"] == "multi:softmax":  # which grows the same trees
        params |= {"objective": "multi:softprob", "num_class": classes}
    booster = xgboost.train(params, table, counts[-1])
    matrix = partial(xgboost.DMatrix, **_table_options(estimator))
    running, margins = matrix(queries), []
    for start, stop in pairwise([0, *counts]):
        if start < stop:
            total = booster.predict(running, output_margin=True, iteration_range=(start, stop))
            running.set_base_margin(total)
        margins.append(total)

    def output(rows: Any, count: int) -> np.ndarray:
        return booster.predict(matrix(rows), iteration_range=(0, count))

    return _linked(margins, output, queries, counts)


def _of_each_class(probabilities: np.ndarray) -> np.ndarray:
    """Of two classes, a booster gives only the second's."""
    if probabilities.ndim > 1:
        return probabilities
    return np.column_stack([1 - probabilities, probabilities])


_LINKS = (np.asarray, np.exp, expit, partial(softmax, axis=-1))


def _linked(
    margins: list[np.ndarray],
    output: Callable[[Any, int], np.ndarray],
    queries: Any,
    counts: list[int],
) -> Outputs:
    """Neither library has staged predictions, nor a call for its objective's link function.

    So take the usual link that gives the model's own `output` for some rows, if one does.
    """
    # These run from the lowest margin to the highest, so no other link agrees on them all.
    order = np.argsort(margins[-1].reshape(len(margins[-1]), -1)[:, 0])
    rows = order[np.linspace(0, len(order) - 1, _LINK_ROWS, dtype=int)]
    wanted = output(take_rows(queries, rows), counts[-1])
    rounding = 100 * np.finfo(wanted.dtype).eps
    for link in _LINKS:
        with np.errstate(over="ignore"):
            found = link(margins[-1][rows])
        if found.shape == wanted.shape and np.allclose(found, wanted, rounding, rounding):
            return map(link, margins)
    return (output(queries, count) for count in counts)

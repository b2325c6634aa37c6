"""Boosting and forests: one fit with the most rounds, read off at each smaller number of them."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax

from runner.data.given import take_rows
from runner.engines import refit
from runner.engines.per_fold import Fold, predict_by_fold, sharing_groups
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.estimators import is_a
from runner.learners.labels import EncodedLabelsClassifier
from runner.learners.learner import Learner
from runner.learners.traits import FORESTS, LIGHTGBM, XGBOOST, has_rounds, rounds_parameter
from runner.parallel.workers import Workers

NAME = "rounds"
METHOD = "one fit per fold for all numbers of rounds"
AGREES_WITH_ESTIMATOR = True  # a shorter run is the start of a longer one

_LINK_ROWS = 32  # on which a booster's link function is recognised

# A stage is the regressor's predictions, or the probabilities of the classes that it was fitted on.
Stages = Iterator[np.ndarray]


def supports(problem: Problem) -> bool:
    learner = problem.learner
    return bool(rounds_parameter(learner.estimator)) and len(_groups(learner)) < len(learner)


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner = problem.learner
    groups, threads = _groups(learner), refit.runs_in_threads(problem)
    longest = refit.Fits.of(learner, [group[-1] for group in groups])
    fit_group = partial(_fit, longest, _counts(learner))
    return predict_by_fold(problem, workers, fit_group, groups, METHOD, threads)


def _counts(learner: Learner) -> list[Any]:
    parameter = rounds_parameter(learner.estimator)
    return [settings[parameter] for settings in learner.settings]


def _groups(learner: Learner) -> list[list[int]]:
    def shares(number: int) -> bool:
        return has_rounds(learner.estimator, learner.settings[number])

    parameter = rounds_parameter(learner.estimator)
    return sharing_groups(learner, [parameter], shares, _counts(learner).__getitem__)


def _fit(
    fits: refit.Fits, counts: list[int], fold: Fold, numbers: Sequence[int]
) -> Iterator[fitting.Predicted]:
    if len(numbers) == 1:
        return fits(fold, numbers)
    model, labels = fits.candidates[numbers[-1]], None
    if is_a(model, LIGHTGBM):
        y = fold.rows.y if fold.classes is None else fold.classes[fold.rows.y]
        model, labels = _lightgbm_booster(deepcopy(model), fold.train, y), np.unique(y)
    else:
        model = fits.fitted(fold, numbers[-1])
        labels = getattr(model, "classes_", None)
    if isinstance(model, EncodedLabelsClassifier):
        model, labels = model.estimator_, model.classes_[:: model.step_]
    stages = _stages(model, fold, [counts[number] for number in numbers])
    return fitting.from_outputs(stages, labels, fold.classes, fold.class_scores)


class _Trained(Exception):
    """Its argument is the booster."""


def _lightgbm_booster(estimator: Any, table: Any, y: np.ndarray) -> Any:
    """Leave `fit` after the last round: next it would spend a tenth of its time on a text copy."""

    def leave(state: Any) -> None:
        if state.iteration + 1 == state.end_iteration:
            raise _Trained(state.model)

    try:
        return estimator.fit(table, y, callbacks=[leave]).booster_
    except _Trained as trained:
        return trained.args[0]


def _stages(model: Any, fold: Fold, counts: list[int]) -> Stages:
    """After each of `counts` rounds, which never fall."""
    if is_a(model, *FORESTS):
        return _forest_stages(model, fold.queries, counts)
    if is_a(model, LIGHTGBM, "lightgbm.Booster"):
        return _lightgbm_stages(getattr(model, "booster_", model), fold, counts)
    if is_a(model, XGBOOST):
        return _xgboost_stages(model, fold.queries, counts)
    return _scikit_learn_stages(model, fold.queries, counts)


def _forest_stages(forest: Any, queries: Any, counts: list[int]) -> Stages:
    queries, total = queries.astype(np.float32), 0.0
    checks = sparse.issparse(queries)  # a dense table is now as the trees take it
    for start, stop in pairwise([0, *counts]):
        for tree in forest.estimators_[start:stop]:
            total = total + getattr(tree, "predict_proba", tree.predict)(queries, checks)
        yield np.divide(total, stop)


def _scikit_learn_stages(model: Any, queries: Any, counts: list[int]) -> Stages:
    staged = getattr(model, "staged_predict_proba", model.staged_predict)(queries)
    stage: Any = None
    for start, stop in pairwise([0, *counts]):
        for _ in range(start, stop):
            stage = next(staged, stage)  # a run that stopped early stays as it was
        if is_a(model, "sklearn.ensemble.GradientBoostingClassifier") and stage.shape[1] == 2:
            # Unlike the other classifiers, it gives an even chance to the second class.
            stage[stage[:, 1] == 0.5, 0] = np.nextafter(0.5, 0)
        yield stage


def _lightgbm_stages(booster: Any, fold: Fold, counts: list[int]) -> Stages:
    queries = fold.queries
    if isinstance(queries, pd.DataFrame):
        queries = queries.to_numpy(float)  # its categories are their own codes
    # With 0 it takes as many threads as OpenMP allows, and not those of the whole machine.
    predict = partial(booster.predict, num_threads=0)
    margins, total = [], 0.0
    for start, stop in pairwise([0, *counts]):
        if start < stop:
            total = total + predict(queries, start, stop - start, raw_score=True)
        margins.append(np.asarray(total))
    stages = _linked(margins, lambda rows, count: predict(rows, 0, count), queries, counts)
    return stages if fold.classes is None else map(_of_each_class, stages)


def _xgboost_stages(model: Any, queries: Any, counts: list[int]) -> Stages:
    from xgboost import DMatrix

    table = DMatrix(
        queries, missing=model.missing, feature_types=model.feature_types, enable_categorical=True
    )
    booster, margins = model.get_booster(), []
    for start, stop in pairwise([0, *counts]):
        if start < stop:
            total = booster.predict(table, output_margin=True, iteration_range=(start, stop))
            table.set_base_margin(total)
        margins.append(total)
    predict = getattr(model, "predict_proba", model.predict)
    return _linked(
        margins, lambda rows, count: predict(rows, iteration_range=(0, count)), queries, counts
    )


def _of_each_class(probabilities: np.ndarray) -> np.ndarray:
    """Of two classes, a booster gives only the second's."""
    if probabilities.ndim > 1:
        return probabilities
    return np.column_stack([1 - probabilities, probabilities])


_LINKS = (np.asarray, np.exp, expit, lambda z: _of_each_class(expit(z)), partial(softmax, axis=-1))


def _linked(
    margins: list[np.ndarray],
    output: Callable[[Any, int], np.ndarray],
    queries: Any,
    counts: list[int],
) -> Stages:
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

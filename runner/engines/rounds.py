"""Boosting and forests: one fit with the most rounds, read off at each smaller number of them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax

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

# Predicting each number of rounds afresh may cost this many predictions with all of them. Adding
# up stage by stage costs three, with the check of its link function.
_MOST_PASSES = 3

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
    model = fits.fitted(fold, numbers[-1])
    labels = getattr(model, "classes_", None)
    if isinstance(model, EncodedLabelsClassifier):
        model, labels = model.estimator_, model.classes_[:: model.step_]
    stages = _stages(model, fold.queries, [counts[number] for number in numbers])
    return fitting.from_outputs(stages, labels, fold.classes, fold.class_scores)


def _stages(model: Any, queries: Any, counts: list[int]) -> Stages:
    """After each of `counts` rounds, which never fall."""
    if is_a(model, *FORESTS):
        return _forest_stages(model, queries, counts)
    if is_a(model, LIGHTGBM):
        output = _output(model, queries, lambda count: {"num_iteration": count})
        return _linked(output, _lightgbm_margins(model, queries, counts), counts)
    if is_a(model, XGBOOST):
        output = _output(model, queries, lambda count: {"iteration_range": (0, count)})
        return _linked(output, _xgboost_margins(model, queries, counts), counts)
    return _scikit_learn_stages(model, queries, counts)


def _forest_stages(forest: Any, queries: Any, counts: list[int]) -> Stages:
    queries, total = queries.astype(np.float32), 0.0
    checks = sparse.issparse(queries)  # a dense table is now as the trees take it
    for start, stop in zip([0, *counts], counts, strict=False):
        for tree in forest.estimators_[start:stop]:
            total = total + getattr(tree, "predict_proba", tree.predict)(queries, checks)
        yield np.divide(total, stop)


def _scikit_learn_stages(model: Any, queries: Any, counts: list[int]) -> Stages:
    staged = getattr(model, "staged_predict_proba", model.staged_predict)(queries)
    stage: Any = None
    for start, stop in zip([0, *counts], counts, strict=False):
        for _ in range(start, stop):
            stage = next(staged, stage)  # a run that stopped early stays as it was
        if is_a(model, "sklearn.ensemble.GradientBoostingClassifier") and stage.shape[1] == 2:
            # Unlike the other classifiers, it gives an even chance to the second class.
            stage[stage[:, 1] == 0.5, 0] = np.nextafter(0.5, 0)
        yield stage


def _output(
    model: Any, queries: Any, keywords: Callable[[int], dict[str, Any]]
) -> Callable[[int], np.ndarray]:
    method = getattr(model, "predict_proba", model.predict)
    return lambda count: method(queries, **keywords(count))


def _two_classes(margins: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - expit(margins), expit(margins)])


_LINKS = (np.asarray, np.exp, _two_classes, partial(softmax, axis=-1))


def _linked(output: Callable[[int], np.ndarray], margins: Stages, counts: list[int]) -> Stages:
    """Neither library has staged predictions, nor a call for its objective's link function.

    So take the usual link that gives the model's own output for all rounds, if one does.
    """
    if sum(counts) > _MOST_PASSES * counts[-1]:
        stages, whole = list(margins), output(counts[-1])
        rounding = 100 * np.finfo(whole.dtype).eps
        for link in _LINKS:
            with np.errstate(over="ignore"):
                found = link(stages[-1])
            if found.shape == whole.shape and np.allclose(found, whole, rounding, rounding):
                return map(link, stages)
    return map(output, counts)


def _lightgbm_margins(model: Any, queries: Any, counts: list[int]) -> Stages:
    if isinstance(queries, pd.DataFrame):
        queries = queries.to_numpy(float)  # its categories are their own codes
    booster, total = model.booster_, 0.0
    for start, stop in zip([0, *counts], counts, strict=False):
        if start < stop:
            total = total + booster.predict(queries, start, stop - start, raw_score=True)
        yield np.asarray(total)


def _xgboost_margins(model: Any, queries: Any, counts: list[int]) -> Stages:
    from xgboost import DMatrix

    table = DMatrix(
        queries, missing=model.missing, feature_types=model.feature_types, enable_categorical=True
    )
    booster = model.get_booster()
    for start, stop in zip([0, *counts], counts, strict=False):
        if start < stop:
            total = booster.predict(table, output_margin=True, iteration_range=(start, stop))
            table.set_base_margin(total)
        yield total

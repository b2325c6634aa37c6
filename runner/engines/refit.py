"""The general engine, and the oracle for the others: fit every candidate on every fold."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from runner.engines.per_fold import Fold, predict_by_fold
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.estimators import leaf
from runner.parallel.workers import Workers

NAME = "refit"


def supports(problem: Problem) -> bool:
    return True


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner = problem.learner
    candidates = [learner.candidate(number) for number in range(len(learner))]
    # A user's own steps may write to X, as scikit-learn hands each fit a copy.
    copies = learner.preprocessing.form != "matrix" or any(map(_overwrites, learner.examples))
    each = [[number] for number in range(len(learner))]
    method = "one fit per candidate and fold"
    return predict_by_fold(problem, workers, partial(_fit, candidates, copies), each, method)


def _overwrites(estimator: Any) -> bool:
    params = estimator.get_params().items()
    return any(value is False and leaf(key) in ("copy", "copy_X") for key, value in params)


def _fit(
    candidates: list[Any], copies: bool, fold: Fold, numbers: Sequence[int]
) -> Iterator[fitting.Predicted]:
    for number in numbers:
        train, queries = (
            deepcopy((fold.train, fold.queries)) if copies else (fold.train, fold.queries)
        )
        estimator = deepcopy(candidates[number])  # quicker than `clone`
        estimator = fitting.fit(estimator, train, fold.rows, fold.classes)
        yield fitting.predict(estimator, queries, fold.classes, fold.class_scores)
